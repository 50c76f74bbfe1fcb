"""A formula's arrays and variables, and how to read and write them for many steps at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..framework import Key
from .fields import Axis, Field, in_order, reshaped, shape_of
from .operands import Arithmetic, Operand, as_linear, bounds_of, from_field, is_known, varies_along

_ZERO = np.int64(0)


class Buffer:
    def __init__(
        self, dtype: Any, shape: Sequence[Operand], outer: Sequence[Axis], depth: int = 0
    ) -> None:
        """Each step of the `outer` axes has its own. `depth` counts the conditions around it."""
        self.dtype, self.outer, self.depth = np.dtype(dtype), tuple(outer), depth
        # Where a size varies, the dimension has room for the largest.
        self.shape, self.dims = shape, tuple(Axis(max(as_linear(s).high(), 0)) for s in shape)
        self.contents: Operand = self.dtype.type(0)
        self.is_private = False  # whether nothing else has its memory, which may then change

    def assign(self, contents: Operand, is_private: bool = False) -> None:
        self.contents, self.is_private = contents, is_private

    def picks(self, indices: Sequence[Operand]) -> dict[Axis, Operand]:
        return dict(zip(self.dims, indices, strict=True))


def have_one_shape(a: Buffer, b: Buffer) -> bool:
    are_known = all(map(is_known, (*a.shape, *b.shape)))
    return a.shape is b.shape or (are_known and [*a.shape] == [*b.shape])


def pour(arithmetic: Arithmetic, source: Buffer, target: Buffer) -> None:
    """Gives a buffer the elements of another that has as many, in C order."""
    varying = varies_along(source.contents)
    if {*varying}.isdisjoint(source.dims):
        return target.assign(source.contents)
    outer = tuple(axis for axis in source.outer if axis in varying)
    array = arithmetic.stage.spread(arithmetic.field(source.contents), outer + source.dims)
    field = Field(reshaped(array, shape_of(outer + target.dims)), outer + target.dims)
    return target.assign(from_field(field), source.is_private)


def own_indices(
    arithmetic: Arithmetic, buffer: Buffer, indices: Sequence[Operand], shape: Sequence[Operand]
) -> list[Operand]:
    """The buffer's indices for the element that `indices` reach in an array of that `shape`."""
    offset, found = indices[0], []
    for index, size in zip(indices[1:], shape[1:], strict=True):
        offset = arithmetic.apply(np.add, arithmetic.apply(np.multiply, offset, size), index)
    for size in buffer.shape[:0:-1]:
        size = arithmetic.apply(np.maximum, size, np.int64(1))
        found.append(arithmetic.apply(np.remainder, offset, size))
        offset = arithmetic.apply(np.floor_divide, offset, size)
    return [offset, *found[::-1]]


class _Place(NamedTuple):
    key: Key
    axes: list[Axis | None]  # of `array[key]`, with None for one of size 1 that means nothing
    looked_up: list[Axis]  # the array's axes that have an array of indices


def _place(arithmetic: Arithmetic, axes: Sequence[Axis], picks: dict[Axis, Operand]) -> _Place:
    """How to index an array with these `axes`, by slices as far as that can be done."""
    stage, slices = arithmetic.stage, dict[Axis, tuple[Axis | None, slice]]()
    slices |= {axis: (axis, slice(None)) for axis in axes if axis not in picks}
    for dim, index in picks.items():
        if is_known(index):
            slices[dim] = None, slice(int(index), int(index) + 1)
        elif (found := index.as_slice(dim.size)) and all(
            a is not found[0] for a, _ in slices.values()
        ):
            slices[dim] = found
    shared = in_order(a for dim in picks.keys() - slices.keys() for a in varies_along(picks[dim]))
    looked_up = [axis for axis in axes if axis not in slices or slices[axis][0] in shared]
    # torch would read an index of rank 0 on the host.
    block: list[Axis | None] = [*shared] or [None]

    def entry(axis: Axis) -> Any:
        if axis not in looked_up:
            return slices[axis][1]
        field = arithmetic.field(picks[axis]) if axis in picks else stage.steps(axis)
        return stage.trace.array_of(field.along(block))

    found_axes = [slices[axis][0] for axis in axes if axis not in looked_up]
    if looked_up:  # NumPy's rule: their axes stay in place only if they are neighbours
        first, last = axes.index(looked_up[0]), axes.index(looked_up[-1])
        at = first if last - first < len(looked_up) else 0
        found_axes[at:at] = block
    return _Place(tuple(map(entry, axes)), found_axes, looked_up)


def nearest(arithmetic: Arithmetic, picks: dict[Axis, Operand]) -> dict[Axis, Operand]:
    return {dim: arithmetic.clamped(at, _ZERO, np.int64(dim.size - 1)) for dim, at in picks.items()}


def _covering(picks: dict[Axis, Operand], others: Sequence[Axis]) -> dict[Axis, Axis] | None:
    """The axis that runs along each dimension, if together they reach each element once."""
    found: dict[Axis, Axis] = {}
    for dim, index in picks.items():
        axis, part = as_linear(index).as_slice(dim.size) or (None, None)
        if axis is None or part != slice(0, dim.size, 1) or axis in (*others, *found.values()):
            return None
        found[dim] = axis
    return found


def load(arithmetic: Arithmetic, buffer: Buffer, indices: Sequence[Operand]) -> Operand:
    """An index that is out of range reads the nearest element."""
    stage, axes = arithmetic.stage, varies_along(buffer.contents)
    picks = {dim: index for dim, index in buffer.picks(indices).items() if dim in axes}
    if 0 in shape_of(buffer.dims):
        return buffer.dtype.type(0)
    if not picks:
        return buffer.contents
    field, bounds = arithmetic.field(buffer.contents), bounds_of(buffer.contents)
    if (names := _covering(picks, axes)) and not buffer.is_private:
        return from_field(field.renamed(names), *bounds)
    place = _place(arithmetic, field.axes, nearest(arithmetic, picks))
    is_exposed = buffer.is_private and not place.looked_up  # a slice would see later writes

    def picked(array: Any) -> Any:
        return stage.framework.copy(array[place.key]) if is_exposed else array[place.key]

    kept = tuple(axis for axis in place.axes if axis)
    return from_field(
        Field(reshaped(stage.linear(picked, field.array), shape_of(kept)), kept), *bounds
    )


def inside(arithmetic: Arithmetic, buffer: Buffer, indices: Sequence[Operand]) -> Operand:
    tests = (
        arithmetic.apply(order, index, np.int64(end))
        for dim, index in buffer.picks(indices).items()
        for order, end in ((np.greater_equal, 0), (np.less, dim.size))
    )
    return arithmetic.all_of(*tests) if all(shape_of(buffer.dims)) else np.False_


def write(
    arithmetic: Arithmetic,
    buffer: Buffer,
    indices: Sequence[Operand],
    value: Operand,
    mask: Operand,
    adds: bool,
) -> None:
    """Stores or adds where `mask` holds, which it must not for an index that is out of range."""
    picks = buffer.picks(indices)
    if (names := _covering(picks, buffer.outer)) is not None:
        if adds or not is_known(mask):
            old = load(arithmetic, buffer, indices)
            is_zero = is_known(old) and old == 0
            value = arithmetic.apply(np.add, old, value) if adds and not is_zero else value
            value = arithmetic.where(mask, value, old)
        if names and not is_known(value):
            field = arithmetic.field(value).renamed({axis: dim for dim, axis in names.items()})
            value = from_field(field, *bounds_of(value))
        return buffer.assign(value)
    stage, picks, spare = arithmetic.stage, nearest(arithmetic, picks), None
    if not is_known(mask):
        if spare := _crowded(buffer, picks, mask):  # those steps then go past its end
            picks[spare] = arithmetic.where(mask, picks[spare], np.int64(spare.size))
        else:
            value = arithmetic.where(mask, value, load(arithmetic, buffer, indices))
    field = _writable(arithmetic, buffer, [value, *picks.values()])
    place = _place(arithmetic, field.axes, picks)
    past = field.axes.index(spare) if spare else None

    def updated(array: Any, new: Any) -> Any:
        return stage.framework.updated(array, place.key, new, adds, past)

    new = arithmetic.field(value)
    new = Field(stage.traced(new.array), new.axes).along(place.axes)
    return buffer.assign(
        from_field(Field(stage.linear(updated, field.array, new), field.axes)), True
    )


def _crowded(buffer: Buffer, picks: dict[Axis, Operand], mask: Operand) -> Axis | None:
    """A dimension along which a masked step may have the place of one that is not."""
    apart = {*buffer.outer}
    for dim, index in picks.items():
        if not (as_linear(index).as_slice(dim.size) or {*varies_along(index)} <= {*buffer.outer}):
            return dim
        apart.update(varies_along(index))
    return None if {*varies_along(mask)} <= apart else buffer.dims[0]


def _writable(arithmetic: Arithmetic, buffer: Buffer, operands: Sequence[Operand]) -> Field:
    """The contents in memory of their own, with each axis along which a write makes them differ."""
    field, stage = arithmetic.field(buffer.contents), arithmetic.stage
    varying = {axis for each in (buffer.contents, *operands) for axis in varies_along(each)}
    axes = *(axis for axis in buffer.outer if axis in varying), *buffer.dims
    if buffer.is_private and len(axes) == len(field.axes):
        return field
    return Field(stage.linear(stage.framework.copy, stage.spread(field, axes)), axes)
