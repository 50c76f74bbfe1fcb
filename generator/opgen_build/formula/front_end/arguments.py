"""Reads the arguments of built-in functions: axes, dtypes, shapes and other constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...spec.dtypes import DTYPES
from ..arrays import shaping
from ..arrays.broadcasting import item_at
from ..arrays.shaping import axis_number, check_rank
from ..arrays.subscripts import whole_number
from ..arrays.values import (
    Array,
    Items,
    Value,
    is_literal,
)
from ..ir.graph import FormulaError, Node
from .frame import Frame

_MOST_ELEMENTS = 2**62


def constant(value: Value | None, what: str) -> Any:
    """The Python value of an argument that decides a rank or a dtype."""
    if isinstance(value, Items):
        return tuple(constant(item, what) for item in value.values)
    if value is None or (isinstance(value, Node) and is_literal(value)):
        return value and value.value
    hint = "write it out; to let the caller choose an axis, give the op `along`"
    raise FormulaError(f"{what} must be known when the op is built", hint)


def as_axis(value: Any, rank: int) -> int:
    if type(value) is not int:
        raise FormulaError("an axis must be an integer", "write axis=0 or axis=-1")
    return axis_number(value, rank)


def as_axes(axis: Value | None, rank: int) -> list[int]:
    found = constant(axis, "an axis")
    given = range(rank) if found is None else found if isinstance(found, tuple) else [found]
    if len({*(axes := [as_axis(each, rank) for each in given])}) < len(axes):
        raise FormulaError("an axis is named twice", "name it once")
    return axes


def as_dtype(value: Value | None) -> str:
    name = constant(value, "a dtype")
    if name is not None and name not in DTYPES:
        raise FormulaError("this is not a dtype", "write one such as int32, or x.dtype")
    return name or ""


def as_array(frame: Frame, value: Value, name: str) -> Array:
    return shaping.as_array(frame.writer, frame.numeric(value), f"{name}()")


def as_scalar(frame: Frame, value: Value, name: str) -> Node:
    if isinstance(found := frame.numeric(value), Array):
        raise FormulaError(
            f"{name}() needs a scalar", "index the array, or convert it with .astype()"
        )
    return found


def as_items(frame: Frame, value: Value) -> Sequence[Value]:
    """The items of a tuple, or of a vector of known length. Any other value is the one item."""
    if isinstance(value, Items):
        return value.values
    if isinstance(value := frame.numeric(value), Array) and is_literal(length := value.shape[0]):
        count = min(constant(length, "a length"), 64)  # enough for any limit to refuse it
        return [item_at(frame.writer, value, [frame.writer.sizes.of(at)]) for at in range(count)]
    return [value]


def as_sizes(frame: Frame, shape: Value) -> list[Node]:
    items = [*map(frame.numeric, as_items(frame, shape))]
    if len(nodes := [item for item in items if isinstance(item, Node)]) < len(items):
        hint = "write each size out, as in (t[0], t[1])"
        raise FormulaError("the length of a shape must be known when the op is built", hint)
    check_rank(len(sizes := [whole_number(frame.writer, node, "a size") for node in nodes]))
    return sizes


def valid_size(frame: Frame, size: Node) -> Node:
    """The size for a new axis. A negative one raises."""
    writer = frame.writer
    if is_literal(size) and not 0 <= constant(size, "a size") <= _MOST_ELEMENTS:
        raise FormulaError("an array cannot have this size", "use a size from 0 up")
    is_negative = writer.sizes.less(size, 0)
    wanted = f"{writer.describe(size)} >= 0"
    writer.raise_now(writer.demand(is_negative, lambda: wanted, "the size {} is negative", size))
    return writer.size(writer.sizes.larger(size, 0))
