"""Reads the definition of one op."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from .. import limits
from ..diagnostics import AlreadyReportedError, Report
from . import signature
from .document import Node, Table, Text, as_flag, as_items, as_table, as_text
from .dtypes import expand, read_patterns
from .model import Export, Extern, OpSpec, Return
from .names import ARGUMENT_NAMES, NUMPY_BODY_NAMES, PACKAGE_NAMES, check_name, class_name
from .values import untyped_value

METADATA_KEYS = ("dispatch", "graph_view", "bprop_expander", "composite")
OP_KEYS = (
    "doc", "description", "args", "returns", "args_signature", "dtype_formats", "along",
    "requires", "formula", "cython", "numpy", "imports", "scratch", "extern", "grad", "vmap",
    "non-differentiable", "derivatives", "examples", "function", "class", "labels", "view",
    "boundscheck", "as_python", *METADATA_KEYS,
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
    fields["formats"] = expand(fields.pop("patterns", ()))
    metadata = [(name, table.entries[name][1]) for name in METADATA_KEYS if name in table.entries]
    fields["metadata"] = tuple((name, untyped_value(node)) for name, node in metadata)
    return OpSpec(key.value, key.location, **fields)


def _each(
    table: Table, key: str, read: Callable[[Text, Node], _Entry], report: Report
) -> tuple[_Entry, ...]:
    found = []
    if node := table.get(key):
        with report.attempt():
            for count, (name, value) in enumerate(as_table(node, key).entries.values()):
                if count == limits.ENTRIES:
                    message = f"`{key}` has more than {limits.ENTRIES} entries"
                    raise name.fault(message, "join some in a tuple, or in one tensor")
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
    faulty_args = report.failures > failures

    def read_return(name: Text, node: Node) -> Return:
        if faulty_args and isinstance(node, Table) and "inplace" in node.entries:
            raise AlreadyReportedError
        return signature.read_return(name, node, args, native, report)

    returns = _each(table, "returns", read_return, report)
    written |= {ret.inplace for ret in returns}
    args = tuple(replace(arg, written=arg.name in written) for arg in args)
    fields: dict[str, Any] = {"args": args, "returns": returns, "dtype_groups": groups}
    if report.failures > failures:
        return fields
    with report.attempt():
        if not returns and "numpy" not in table.entries:
            hint = "add `returns:` with an entry such as `y: tensor`"
            raise key.fault(f"'{key.value}' has no returns", hint)
        if node := table.get("dtype_formats"):
            fields["patterns"] = read_patterns(node, args, returns, report)
        elif native and not any(arg.type.is_tensor for arg in args):
            hint = "add dtype_formats, such as float64"
            raise key.fault("no tensor argument decides the dtype of the result", hint)
        elif native:
            fields["patterns"] = read_patterns(
                replace(key, value="floating"), args, returns, report
            )
    return fields


def _export(op: Text, part: str, parent: Table, report: Report) -> Export:
    table = as_table(parent.get(part) or Table({}, op.location), part)
    table.check_keys(EXPORT_KEYS, report)
    name = replace(op, value=op.value if part == "function" else class_name(op.value))
    if given := table.get("name"):
        name = as_text(given, f"the {part}'s name")
    public = not as_flag(table.get("disable"), "disable") and not op.value.startswith("_")
    if part == "class" and not given and (keyword.iskeyword(name.value) or name.value == op.value):
        if public and (name.value != op.value or "function" not in parent.entries):
            hint = f"name the class yourself, with `class: {{name: {name.value}Op}}`"
            raise op.fault(f"the class of '{op.value}' cannot be called '{name.value}'", hint)
    else:
        check_name(name.value, name.location, f"a {part}", PACKAGE_NAMES)
    return Export(name.value, name.location, public)


def read_doc(node: Node, what: str) -> str:
    if isinstance(node, Text):
        return "" if node.is_null else node.value
    return as_text(node, what).value


def _texts(node: Node, what: str) -> tuple[Text, ...]:
    return tuple(as_text(item, f"each item of {what}") for item in as_items(node))


def _check_dotted(text: Text, message: str, hint: str) -> None:
    """Checks a dotted module name, whose first part becomes a variable and may name a file."""
    parts = text.value.split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise text.fault(message, hint)
    check_name(parts[0], text.location, "a module", ARGUMENT_NAMES)


def _imports(node: Node, what: str) -> tuple[Text, ...]:
    modules = tuple(signature.listed(node, what))
    for module in modules:
        if module.value in NUMPY_BODY_NAMES:
            hint = "remove it; a body always has np and ops"
            raise module.fault(f"'{module.value}' is not a module to import", hint)
        hint = "give a module's dotted name, such as scipy.special"
        _check_dotted(module, f"'{module.value}' is not a module name", hint)
    return modules


def _vmap(node: Node, what: str) -> Text:
    text = as_text(node, what)
    if text.value not in VMAP_WORDS:
        message = f"unknown vmap rule '{text.value}'"
        hint = "write elementwise, loop, unsupported, or a function's name as module.function"
        if "." not in text.value:
            raise text.fault(message, hint)
        _check_dotted(text, message, hint)
    return text


def _externs(node: Node, what: str) -> tuple[Extern, ...]:
    externs = []
    for header, declarations in as_table(node, what).entries.values():
        if not re.fullmatch(r"\w[\w./+ -]*", header.value):
            hint = "give the header as the key, and the declarations from it as the value"
            raise header.fault(f"'{header.value}' is not the name of a header", hint)
        externs.append(Extern(header, as_text(declarations, "the declarations")))
    return tuple(externs)


def _located_flag(node: Node, what: str) -> Text:
    as_flag(node, what)
    return as_text(node, what)


def _orders(node: Node, what: str) -> Text:
    if (text := as_text(node, what)).value not in ("0", "1", "2"):
        hint = "it says how many orders are compiled; higher ones work too, more slowly"
        raise text.fault("`derivatives` must be 0, 1 or 2", hint)
    return text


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
    "boundscheck": ("boundscheck", _located_flag),
    "grad": ("grad", as_text),
    "vmap": ("vmap", _vmap),
    "non-differentiable": ("differentiable", lambda node, what: not as_flag(node, what)),
    "derivatives": ("derivatives", _orders),
    "as_python": ("as_python", as_flag),
    "view": ("view", as_flag),
    "examples": ("examples", _texts),
    "labels": ("labels", _labels),
}
