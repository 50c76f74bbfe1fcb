"""Finds spec files and reads them into one set of ops."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..diagnostics import BuildError, Location, Report, Source, suggest
from .document import Node, Text, as_table, read_documents
from .model import OpSpec
from .operator import read_doc, read_op

_SUFFIXES = (".yaml", ".yml")
_SUGGESTIONS = 10  # each one searches every op's name, so more would take quadratic time


@dataclass(frozen=True)
class Library:
    ops: tuple[OpSpec, ...]  # in order of name
    unreadable: frozenset[str]  # ops whose faults are in the report
    folders: tuple[Path, ...]


def spec_files(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each file once, with the label that generated headers give it."""
    seen = set()
    for given in paths:
        if not given.exists():
            raise BuildError(f"there is no spec file or folder '{given}'")
        found = [(given, Path(given.name))]
        if given.is_dir():
            files = (path for path in given.rglob("*") if path.suffix.lower() in _SUFFIXES)
            found = [(path, path.relative_to(given)) for path in sorted(files) if not path.is_dir()]
            found = [pair for pair in found if not any(p.startswith(".") for p in pair[1].parts)]
        for path, label in found:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path, label.as_posix()
    if not seen:
        raise BuildError(f"there is no .yaml or .yml file in {', '.join(map(str, paths))}")


def spec_folders(paths: Sequence[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(path if path.is_dir() else path.parent for path in paths))


def _entries(paths: Sequence[Path], report: Report) -> Iterator[tuple[Text, Node]]:
    for path, label in spec_files(paths):
        with report.attempt():
            documents = read_documents(path, label, report)
            if not documents:
                start = Location(Source(path, label, ""), 1, 1)
                report.warn(start, "the file defines no op", "add one, or remove the file")
            for document in documents:
                yield from as_table(document, "a spec file").entries.values()


def _claim(seen: dict[str, Location], name: str, at: Location, what: str, report: Report) -> bool:
    if name in seen:
        message = f"{what} '{name}' is defined twice; the other is at {seen[name]}"
        report.error(at, message, "rename or remove one of them")
        return False
    seen[name] = at
    return True


def read_library(paths: Sequence[Path], report: Report) -> Library:
    ops: dict[str, OpSpec] = {}
    defined: dict[str, Location] = {}
    described: dict[str, Location] = {}
    docs: dict[str, str] = {}
    for key, node in _entries(paths, report):
        with report.attempt():
            table = as_table(node, f"the op '{key.value}'")
            if list(table.entries) == ["description"]:
                if _claim(described, key.value, key.location, "the description of", report):
                    docs[key.value] = read_doc(table.entries["description"][1], "description")
            elif _claim(defined, key.value, key.location, "the op", report):
                ops[key.value] = read_op(key, table, report)

    functions = {op.function.name for op in ops.values()}
    orphans = (name for name in described if name not in defined and name not in functions)
    for count, name in enumerate(orphans):
        hint = suggest(name, defined if count < _SUGGESTIONS else (), "remove it, or add the op")
        report.warn(described[name], f"the description of '{name}' has no op", hint)
    exported: dict[str, Location] = {}
    for op in ops.values():
        for export in op.function, op.primitive:
            if export.public or export is op.function:
                _claim(exported, export.name, export.location, "the name", report)
    documented = (
        replace(op, doc=op.doc or docs.get(name) or docs.get(op.function.name, ""))
        for name, op in sorted(ops.items())
    )
    return Library(tuple(documented), frozenset(defined.keys() - ops.keys()), spec_folders(paths))
