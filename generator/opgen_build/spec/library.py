"""Reads spec files into one set of ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .. import limits
from ..diagnostics import Location, Report, Source, suggest
from .document import Node, Text, as_table
from .finding import spec_files, spec_folders
from .model import OpSpec
from .names import rename_hint
from .operator import read_doc, read_op
from .yaml_reader import read_documents


@dataclass(frozen=True)
class Library:
    ops: tuple[OpSpec, ...]  # in order of name
    unreadable: frozenset[str]  # ops whose faults are in the report
    folders: tuple[Path, ...]

    @cached_property
    def callees(self) -> dict[str, OpSpec]:
        """What `ops.name` means: a function's name comes before an op's."""
        return {op.name: op for op in self.ops} | {op.function.name: op for op in self.ops}


def _entries(paths: Sequence[Path], report: Report) -> Iterator[tuple[Text, Node]]:
    for path, label in spec_files(paths):
        with report.attempt():
            documents = read_documents(path, label, report)
            if not documents:
                start = Location(Source(path, label, ""), 1, 1)
                report.warn(start, "the file defines no op", "add one, or remove the file")
            for document in documents:
                yield from as_table(document, "a spec file").entries.values()


def _claim(
    seen: dict[str, Location], name: str, at: Location, what: str, report: Report, hint: str = ""
) -> bool:
    if name in seen:
        message = f"{what} '{name}' is defined twice; the other is at {seen[name]}"
        report.error(at, message, hint or "rename or remove one of them")
        return False
    seen[name] = at
    return True


def _check_exports(ops: Iterable[OpSpec], report: Report) -> None:
    seen: dict[str, Location] = {}
    for op in ops:
        exports = {"function": op.function}
        if op.primitive.public:
            exports["class"] = op.primitive
        for key, export in exports.items():
            hint = ""
            if export.name in seen:
                hint = f"{rename_hint(export.name, export.location)}, with `name` under `{key}`"
            _claim(seen, export.name, export.location, "the name", report, hint)


def read_library(paths: Sequence[Path], report: Report) -> Library:
    ops: dict[str, OpSpec] = {}
    defined: dict[str, Location] = {}
    described: dict[str, Location] = {}
    docs: dict[str, str] = {}
    dtypes: Counter[Source] = Counter()
    for key, node in _entries(paths, report):
        with report.attempt():
            table = as_table(node, f"the op '{key.value}'")
            if list(table.entries) == ["description"]:
                if _claim(described, key.value, key.location, "the description of", report):
                    docs[key.value] = read_doc(table.entries["description"][1], "description")
            elif _claim(defined, key.value, key.location, "the op", report):
                if dtypes[source := key.location.source] > limits.FILE_DTYPES:
                    continue
                op = read_op(key, table, report)
                dtypes[source] += len(op.formats) * (len(op.args) + len(op.returns))
                if dtypes[source] > limits.FILE_DTYPES:
                    message = f"the file's dtype tables have more than {limits.FILE_DTYPES:,} cells"
                    raise key.fault(message, "use fewer dtype groups, or split the file")
                ops[key.value] = op

    ops = {name: op for name, op in ops.items() if dtypes[op.location.source] <= limits.FILE_DTYPES}
    functions = {op.function.name for op in ops.values()}
    for name, location in described.items():
        if name not in defined and name not in functions:
            hint = suggest(name, defined, "remove it, or add the op")
            report.warn(location, f"the description of '{name}' has no op", hint)
    _check_exports(ops.values(), report)
    documented = (
        replace(op, doc=op.doc or docs.get(name) or docs.get(op.function.name, ""))
        for name, op in sorted(ops.items())
    )
    return Library(tuple(documented), frozenset(defined.keys() - ops.keys()), spec_folders(paths))
