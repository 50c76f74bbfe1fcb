"""The type of an argument or return: `tensor[..., n]`, `tuple[int]`, `TypeId`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from .. import limits
from ..diagnostics import suggest
from .document import Text
from .model import LOOP, ValueType

BASES = ("tensor", "int", "float", "bool", "number", "str", "TypeId", "any")
CONTAINERS = ("tuple", "list")
_BY_FOLDED = {base.lower(): base for base in BASES}
_MARKS = re.compile(r"""'[^']*'|"[^"]*"|[][(),]""")


def check_length(text: Text, what: str, limit: int, hint: str) -> None:
    if len(text.value) > limit:
        raise text.fault(f"{what} is longer than {limit:,} characters", hint)


def split_at_commas(text: Text, start: int = 0, end: int | None = None) -> Iterator[Text]:
    """The located parts of `text[start:end]` between commas that no bracket or quote holds."""
    depth, value = 0, text.value[:end] + ","
    for mark in _MARKS.finditer(value, start):
        index = mark.start()
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] == "," and (depth == 0 or index == len(value) - 1):
            part = value[start:index]
            location = text.at(start + len(part) - len(part.lstrip()))
            cut = text.in_flow and not text.style
            yield Text(part.strip(), location, in_flow=cut)
            start = index + 1


def parse_type(text: Text, also: str = "") -> ValueType:
    """`also` is one more name that takes dimensions, as tensor does."""
    check_length(text, "the type", limits.TYPE_CHARACTERS, "shorten its dimensions")
    match = re.fullmatch(r"\s*(\w+)\s*(?:\[(.*)\]\s*)?", text.value, re.DOTALL)
    if not match:
        hint = text.hint_if_cut("write a type such as int, tuple[int] or tensor[..., n]")
        raise text.fault(f"'{text.value}' is not a type", hint)
    head, inner = match[1].lower(), match[2]
    if head in CONTAINERS:
        item = "any" if inner is None else inner.strip()
        if "[" in item or "," in item:
            hint = f"write {head}[tensor], {head}[int] or {head}[any]"
            raise text.fault(f"a {head} holds one plain type", hint, match.start(2))
        return ValueType(_base(item, text, match.start(2)), head)
    base = also or _base(match[1], text, match.start(1))
    if inner is None:
        return ValueType(base)
    if base not in ("tensor", also):
        raise text.fault(f"{base} has no dimensions", f"for several, write tuple[{base}]")
    dims = tuple(split_at_commas(text, *match.span(2))) if inner.strip() else ()
    return ValueType(base, dims=_checked(dims))


def _base(name: str, text: Text, offset: int) -> str:
    if name.lower() in _BY_FOLDED:
        return _BY_FOLDED[name.lower()]
    hint = suggest(name, BASES + CONTAINERS)
    if re.fullmatch(r"(u?int|b?float|complex)\d+", name):
        hint = "write tensor here, and list its dtypes under dtype_formats"
    raise text.fault(f"unknown type '{name}'", hint, offset)


def _checked(dims: tuple[Text, ...]) -> tuple[Text, ...]:
    dims = tuple(replace(dim, value=LOOP) if dim.value == "…" else dim for dim in dims)
    for position, dim in enumerate(dims):
        if not dim.value:
            raise dim.fault("a dimension is missing", "remove the extra comma")
        if dim.value == LOOP and position:
            hint = "write tensor[..., n]; `along` puts a core dimension on another axis"
            raise dim.fault("'...' can only come first", hint)
    if sum(dim.value != LOOP for dim in dims) > limits.CORE_DIMENSIONS:
        message = f"a tensor has at most {limits.CORE_DIMENSIONS} core dimensions"
        raise dims[-1].fault(message, "let '...' stand for the leading ones")
    return dims
