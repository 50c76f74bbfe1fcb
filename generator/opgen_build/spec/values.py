"""Defaults, labels and metadata: YAML or Python text, read as the type that is wanted."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from .. import limits
from ..diagnostics import SpecError, suggest
from . import code
from .document import Items, Node, Table, Text
from .dtypes import DTYPES
from .model import Argument
from .types import check_length, split_at_commas

_INTEGER = re.compile(r"[-+]?(\d[\d_]{0,999}|0x[\da-f_]{1,999}|0[ob][0-7_]{1,999})", re.IGNORECASE)
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "number": "a number",
    "bool": "true or false",
    "tensor": "None or a number",
}
_ACCEPTED: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "number": (bool, int, float),
    "bool": (bool,),
    "tensor": (bool, int, float),
}


def untyped_value(node: Node) -> object:
    """Reads a value that has no declared type: a number, a bool, None, text, or a container."""
    if isinstance(node, Items):
        return [untyped_value(item) for item in node.items]
    if isinstance(node, Table):
        return {key: untyped_value(value) for key, (_, value) in node.entries.items()}
    if node.style:
        return _unquoted(node.value)
    if node.value.startswith("(") and len(node.value) <= limits.LIST_CHARACTERS:
        try:
            literal = ast.literal_eval(code.parse_expression(node))
        except (SpecError, ValueError, TypeError):
            return node.value
        return literal if _is_plain(literal) else node.value
    return None if _is_none(node) else _scalar(node.value)


def _is_plain(value: object, depth: int = 0) -> bool:
    if isinstance(value, tuple | list):
        return depth < limits.NESTING and all(_is_plain(item, depth + 1) for item in value)
    if isinstance(value, int):
        return value.bit_length() <= limits.CONSTANT_BITS
    return value is None or isinstance(value, float | str)


def read_default(node: Node, arg: Argument) -> object:
    kind = arg.passed_type
    if isinstance(node, Text):
        if not node.value and not node.style:
            raise node.fault("the default is empty", "write None to make the argument optional")
        if _is_none(node) or (node.value == "None" and kind.base != "str"):
            return None
    if str(kind) == "any":
        return untyped_value(node)
    items = _items(node) if kind.container else None
    if items is not None:
        return tuple(_typed(item, kind.base, arg.name) for item in items)
    value = _typed(node, kind.base, arg.name)
    takes_one = not kind.container or arg.handler or kind.base in arg.type_cast
    return value if takes_one else (value,)


def _is_none(text: Text) -> bool:
    return text.is_null or (text.value == "None" and not text.style)


def _unquoted(value: str) -> str:
    """Strips inner quotes: MindSpore writes some text as a Python literal inside YAML's quotes."""
    return value[1:-1] if re.fullmatch(r"""'[^'\\]*'|"[^"\\]*\"""", value) else value


def _scalar(value: str) -> object:
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    try:
        if _INTEGER.fullmatch(value):
            return int(value, 10 if value.lstrip("+-").replace("_", "").isdigit() else 0)
        return float(re.sub(r"\.(?=inf$|nan$)", "", value.lower()))
    except ValueError:
        return value


def _items(node: Node) -> tuple[Node, ...] | None:
    if isinstance(node, Items):
        return node.items
    if isinstance(node, Text) and re.fullmatch(r"(?s)(\(.*\)|\[.*\])\s*", node.value):
        check_length(node, "the default", limits.LIST_CHARACTERS, "write it as a YAML list")
        parts = split_at_commas(node, 1, len(node.value.rstrip()) - 1)
        return tuple(
            replace(part, style="'") if part.value[0] in "'\"" else part
            for part in parts
            if part.value
        )
    return None


def _typed(node: Node, base: str, name: str) -> object:
    if base == "any":
        return untyped_value(node)
    if not isinstance(node, Text):
        message = f"the default of '{name}' must be one {base}"
        raise SpecError(node.location, message, f"for several, use the type tuple[{base}]")
    if base == "str":
        return _unquoted(node.value)
    if base == "TypeId":
        dtype = _unquoted(node.value).rpartition(".")[2].rstrip("_")
        if dtype not in DTYPES:
            raise node.fault(f"unknown dtype '{node.value}'", suggest(dtype, DTYPES))
        return dtype
    value = _scalar(node.value.strip())
    if type(value) not in _ACCEPTED[base]:
        message = f"the default of '{name}' must be {_EXPECTED[base]}, not '{node.value}'"
        hint = f"change the default, or the type '{base}'"
        raise node.fault(message, node.hint_if_cut(hint) if "(" in node.value else hint)
    if base == "int" and isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise node.fault(f"the default of '{name}' does not fit in 64 bits", "use the type float")
    return float(str(value)) if base == "float" else value
