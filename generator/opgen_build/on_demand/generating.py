"""The files of a package whose kernels are compiled on first use."""

from __future__ import annotations

import bisect
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import files
from ..analysis.package import analyse
from ..diagnostics import BuildError, Location, Report, Source
from ..manifest import with_manifest
from ..native.one_kernel import current_toolchain
from ..render.native_files import render_each_kernel
from ..render.python_files import render_package
from ..render.views import PackageView
from ..spec.document import Text
from ..spec.library import read_library
from ..spec.model import OpSpec
from .store import NotOnDemandError


@dataclass(frozen=True)
class PlacedText(Text):
    """A formula whose lines come from elsewhere, where its errors then point."""

    places: tuple[Location, ...] = ()

    def at(self, offset: int) -> Location:
        line = bisect.bisect(self._line_starts, offset)
        return self.places[min(max(line, 1), len(self.places)) - 1]


def _needs_other_files(op: OpSpec) -> bool:
    return bool(op.cython or op.imports or (op.vmap and "." in op.vmap.value))


def _placed(op: OpSpec, places: Sequence[tuple[str, int]]) -> OpSpec:
    assert op.formula is not None
    found = tuple(Location(Source(Path(file), file, ""), line, 1) for file, line in places)
    return replace(op, formula=PlacedText(op.formula.value, found[-1], "|", places=found))


def generated(
    texts: Mapping[str, str], places: Sequence[tuple[str, int]], derivatives_of: str
) -> dict[str, bytes]:
    """It has all the ops, or else one with its derivatives."""
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        for label, text in texts.items():
            files.write(Path(folder, label), text.encode(errors="surrogateescape"))
        # A file that is named by itself may have any suffix.
        named = [Path(folder, label) for label in texts if "/" not in label]
        library = read_library([*named, Path(folder)], report)
        if any(map(_needs_other_files, library.ops)):
            raise NotOnDemandError
        if places:
            library = replace(library, ops=tuple(_placed(op, places) for op in library.ops))
        package = analyse(library, "loaded", True, report, not derivatives_of, derivatives_of)
    if found := report.diagnostics():
        raise NotOnDemandError("\n".join(map(str, found)).replace(f"{folder}/", ""))
    view = PackageView(replace(package, is_on_demand=True))
    sources = {name: text.encode() for name, text in render_each_kernel(view).items()}
    try:
        if sources:
            current_toolchain()
    except BuildError as error:
        raise RuntimeError(str(error)) from None
    return with_manifest(render_package(view), has_binary=False) | sources
