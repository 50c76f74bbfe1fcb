"""Reads the specs as `opgen build` does, and finds an op among them by any of its names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..analysis.package import Package, analyse
from ..config import load_config
from ..diagnostics import AlreadyReportedError, BuildError, Report, suggest
from ..spec.library import Library, read_library
from ..spec.model import OpSpec


def _read(specs: Sequence[Path], report: Report) -> Library:
    return read_library(load_config(specs=specs, package="unnamed").specs, report)


def sound_library(specs: Sequence[Path], report: Report, warns: bool = True) -> Library:
    found = Report()
    library = _read(specs, found)
    for diagnostic in found.diagnostics() if warns or found.failures else ():
        report.add(diagnostic)
    if found.failures:
        raise AlreadyReportedError
    return library


def sound_package(library: Library, name: str, report: Report, only: str = "") -> Package:
    package = analyse(library, name, True, report, only=only)
    if report.failures:
        raise AlreadyReportedError
    return package


def ops_by_name(library: Library) -> dict[str, OpSpec]:
    """The ops by spec, function and class name. In a collision, the exported name wins."""
    names = {op.primitive.name: op for op in library.ops}
    names |= {op.name: op for op in library.ops}
    exports = ((export, op) for op in library.ops for export in (op.primitive, op.function))
    return names | {export.name: op for export, op in exports if export.public}


def find_op(name: str, library: Library) -> OpSpec:
    names = ops_by_name(library) | {op.function.name: op for op in library.ops}
    if name in names:
        return names[name]
    if os.path.exists(name):
        raise BuildError(f"{name!r} is a path; name the op first, and then the specs")
    # Of names that differ only in case, `suggest` offers the last.
    choices = sorted(names, key=lambda choice: choice[:1].isupper() == name[:1].isupper())
    raise BuildError(f"there is no op {name!r}; {suggest(name, choices, 'see opgen list')}")


def completions(start: str) -> list[str]:
    """Op names for shell completion. Faults in the specs are ignored.

    Classes and private ops are offered once their first letter is typed.
    """
    try:
        library = _read((), Report())
    except (BuildError, OSError):
        return []
    names = {op.function.name for op in library.ops} | set(library.unreadable)
    if start:
        names |= ops_by_name(library).keys()
    shown = (name for name in names if start or not name.startswith("_"))
    return sorted(name for name in shown if name.startswith(start) and name.isidentifier())
