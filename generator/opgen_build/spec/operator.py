"""Reads the definition of one op."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ..diagnostics import AlreadyReportedError, Report
from . import signature
from .document import Node, Table, Text, as_flag, as_items, as_table, as_text
from .dtypes import default_rows, read_rows
from .model import Export, Extern, OpSpec
from .names import PACKAGE_NAMES, check_name, class_name
from .values import untyped_value

METADATA_KEYS = ("dispatch", "graph_view", "bprop_expander", "composite")
OP_KEYS = (
    "doc", "description", "args", "returns", "args_signature", "dtype_formats", "along",
    "requires", "formula", "cython", "numpy", "imports", "scratch", "extern", "grad", "vmap",
    "non-differentiable", "examples", "function", "class", "labels", "view", *METADATA_KEYS,
)  # fmt: skip
EXPORT_KEYS = ("name", "disable")
VMAP_WORDS = ("elementwise", "loop", "unsupported")

_Entry = TypeVar("_Entry")


def read_op(key: Text, table: Table, report: Report) -> OpSpec:
    """Reports each faulty part. Parts that need the signature are read only if it is sound."""
    table.check_keys(OP_KEYS, report)
    failures = report.failures
    fields: dict[str, Any] = {}
    for name, (field, read) in _INDEPENDENT.items():
        if node := table.get(name):
            with report.attempt():
                fields[field] = read(node, name)
    with report.attempt():
        check_name(key.value, key.location, "an op", PACKAGE_NAMES)
        for part, field in ("function", "function"), ("class", "primitive"):
            with report.attempt():
                fields[field] = _export(key, part, table, report)
    fields["scratch"] = _each(table, "scratch", signature.read_scratch, report)
    fields.update(_signature(key, table, report))
    if report.failures > failures:
        raise AlreadyReportedError
    metadata = [(name, table.entries[name][1]) for name in METADATA_KEYS if name in table.entries]
    fields["metadata"] = tuple((name, untyped_value(node)) for name, node in metadata)
    return OpSpec(key.value, key.location, **fields)


def _is_private(key: Text) -> bool:
    return key.value.startswith("_")


def _each(
    table: Table, key: str, read: Callable[[Text, Node], _Entry], report: Report
) -> tuple[_Entry, ...]:
    found = []
    if node := table.get(key):
        with report.attempt():
            for name, value in as_table(node, key).entries.values():
                with report.attempt():
                    found.append(read(name, value))
    return tuple(found)


def _signature(key: Text, table: Table, report: Report) -> dict[str, Any]:
    native = "formula" in table.entries or "cython" in table.entries
    failures = report.failures
    args = _each(table, "args", lambda k, v: signature.read_argument(k, v, native, report), report)
    written: set[str] = set()
    groups: tuple[tuple[str, ...], ...] = ()
    if report.failures == failures and (node := table.get("args_signature")):
        with report.attempt():
            written, groups = signature.read_args_signature(node, args, report)
    args = tuple(replace(arg, written=arg.name in written) for arg in args)
    # A fault in the arguments would make every `inplace` look wrong too.
    scope = report if report.failures == failures else None

    def read_return(name: Text, node: Node) -> Any:
        if scope is None and isinstance(node, Table) and "inplace" in node.entries:
            raise AlreadyReportedError
        return signature.read_return(name, node, args, native, report)

    returns = _each(table, "returns", read_return, report)
    written |= {ret.inplace for ret in returns}
    args = tuple(replace(arg, written=arg.name in written) for arg in args)
    fields = {"args": args, "returns": returns, "dtype_groups": groups}
    if report.failures > failures:
        return fields
    with report.attempt():
        if not returns and "numpy" not in table.entries:
            hint = "add `returns:` with an entry such as `y: tensor`"
            raise key.fault(f"'{key.value}' has no returns", hint)
        if node := table.get("dtype_formats"):
            fields["rows"] = read_rows(node, args, returns, report)
        elif native and not any(arg.type.is_tensor for arg in args):
            hint = "add dtype_formats, such as float64"
            raise key.fault("no tensor argument decides the dtype of the result", hint)
        elif native:
            fields["rows"] = default_rows(args, returns, key.location)
    return fields


def _export(op: Text, part: str, parent: Table, report: Report) -> Export:
    table = as_table(parent.get(part) or Table({}, op.location), part)
    table.check_keys(EXPORT_KEYS, report)
    name = replace(op, value=op.value if part == "function" else class_name(op.value))
    if given := table.get("name"):
        name = as_text(given, f"the {part}'s name")
    public = not as_flag(table.get("disable"), "disable") and not _is_private(op)
    if part == "class" and not given and (keyword.iskeyword(name.value) or name.value == op.value):
        if public and (name.value != op.value or "function" not in parent.entries):
            hint = f"name the class yourself, with `class: {{name: {name.value}Op}}`"
            raise op.fault(f"the class of '{op.value}' cannot be called '{name.value}'", hint)
    else:
        check_name(name.value, name.location, f"a {part}", PACKAGE_NAMES)
    return Export(name.value, name.location, public)


def read_doc(node: Node, what: str) -> str:
    return node.value if isinstance(node, Text) else as_text(node, what).value


def _texts(node: Node, what: str) -> tuple[Text, ...]:
    return tuple(as_text(item, f"each item of {what}") for item in as_items(node))


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))


def _imports(node: Node, what: str) -> tuple[Text, ...]:
    modules = tuple(signature.listed(node, what))
    for module in modules:
        if module.value in ("np", "ops", "rt"):
            hint = "remove it; a body always has np and ops"
            raise module.fault(f"'{module.value}' is not a module to import", hint)
        if not _is_dotted(module.value):
            hint = "give a module's dotted name, such as scipy.special"
            raise module.fault(f"'{module.value}' is not a module name", hint)
    return modules


def _vmap(node: Node, what: str) -> Text:
    text = as_text(node, what)
    if text.value not in VMAP_WORDS and not ("." in text.value and _is_dotted(text.value)):
        hint = "write elementwise, loop, unsupported, or a function's name as module.function"
        raise text.fault(f"unknown vmap rule '{text.value}'", hint)
    return text


def _externs(node: Node, what: str) -> tuple[Extern, ...]:
    externs = []
    for header, declarations in as_table(node, what).entries.values():
        if not re.fullmatch(r"\w[\w./+ -]*", header.value):
            hint = "give the header as the key, and the declarations from it as the value"
            raise header.fault(f"'{header.value}' is not the name of a header", hint)
        externs.append(Extern(header, as_text(declarations, "the declarations")))
    return tuple(externs)


def _labels(node: Node, what: str) -> tuple[tuple[str, object], ...]:
    entries = as_table(node, what).entries
    return tuple((name, untyped_value(value)) for name, (_, value) in entries.items())


# Keys that can be read on their own: the model's field, and its reader.
_INDEPENDENT: dict[str, tuple[str, Callable[[Node, str], object]]] = {
    "description": ("doc", read_doc),
    "doc": ("doc", read_doc),
    "along": ("along", as_text),
    "requires": ("requires", _texts),
    "formula": ("formula", as_text),
    "cython": ("cython", as_text),
    "numpy": ("numpy", as_text),
    "imports": ("imports", _imports),
    "extern": ("externs", _externs),
    "grad": ("grad", as_text),
    "vmap": ("vmap", _vmap),
    "non-differentiable": ("differentiable", lambda node, what: not as_flag(node, what)),
    "view": ("view", as_flag),
    "examples": ("examples", _texts),
    "labels": ("labels", _labels),
}
