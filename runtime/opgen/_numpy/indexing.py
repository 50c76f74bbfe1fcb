"""Indexing, and the functions that pick or place elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import Dim, TraceError
from .._core.numpy_ops import ops
from .._core.trace import Traced, as_scalar, unchecked
from .arithmetic import where
from .keys import Key, as_indices, is_mask, parsed
from .layout import along, broadcast_to, concatenate, moveaxis, ravel, reshape
from .registry import FUNCTIONS, axis_of, implements, lacks_rank, rearranges, tensor, with_axis


@rearranges
def getitem(x: Any, key: Any) -> Any:
    return _picked(x, parsed(key, x.shape))


@rearranges
def subscript(x: Any, given: Any) -> Any:
    """`x[given]` for a traced `x`. A view remembers its origin, so that a write can go back."""
    key = parsed(given, x.shape)
    result = _picked(x, key)
    if key.gives_view and (result.sizes != () or key.has_ellipsis):
        result.memory = key.region_in(x.region()) if key.arrays else result.memory
        result.memory.origin = x, key
    return result


def _picked(x: Any, key: Key) -> Any:
    """Slices first, and then gathers along the axes that arrays index."""
    if not key.arrays:
        view = ops.slice(x, key.basic)
        return view if key.has_ellipsis else as_scalar(view)
    result = ops.gather(indexed_axes_first(x, key), index_arrays(key))
    rank = result.ndim - key.sliced_rank + len(key.axes)
    return moveaxis(result, range(rank), range(key.place, key.place + rank))


def indexed_axes_first(x: Any, key: Key) -> Any:
    """`x` sliced, with the axes that arrays index in front."""
    part = ops.slice(x, key.basic) if key.slices else x
    return moveaxis(part, key.axes, range(len(key.axes)))


def index_arrays(key: Key) -> tuple[Any, ...]:
    """An array of integers for each axis that arrays index."""
    groups = (nonzero(each) if is_mask(each) else [tensor(each)] for each in key.arrays)
    return tuple(index for group in groups for index in group)


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[Any, ...]:
    if not isinstance(a, Traced):
        return np.nonzero(a)
    if a.ndim == 0:
        raise ValueError("nonzero needs an array of rank 1 or more")
    try:
        return tuple(ops.nonzero(a))
    except TraceError:
        raise TraceError(
            "under vmap, a mask or np.nonzero would give sizes that depend on the item; "
            "keep the shape with np.where(mask, x, 0)"
        ) from None


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a, axis = with_axis(a, axis)
    if lacks_rank(a):
        return a
    axis, indices = axis_of(axis, a.ndim), as_indices(indices)
    if indices.dtype.kind not in "biu":
        raise IndexError(f"the indices must be integers, not {indices.dtype}")
    indices = cast(indices, np.dtype(np.intp))
    if mode == "wrap":
        indices = indices % a.shape[axis]
    elif mode == "clip":
        indices = np.minimum(np.maximum(indices, 0), a.shape[axis] - 1)
    elif mode != "raise":
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return getitem(a, along(axis, tensor(indices)))  # as an array, so that the result is a copy


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    arr, axis = with_axis(arr, axis)
    axis, indices = axis_of(axis, arr.ndim), tensor(indices)
    if indices.dtype.kind not in "iu":
        raise IndexError(f"the indices must be integers, not {indices.dtype}")
    if indices.ndim != arr.ndim:
        raise ValueError(f"the indices must have rank {arr.ndim}, not {indices.ndim}")
    key = [
        indices if each == axis else reshape(ops.arange(size), [-1, *[1] * (arr.ndim - each - 1)])
        for each, size in enumerate(arr.shape)
    ]
    return getitem(arr, tuple(key))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    a, axis = with_axis(a, axis)
    axis = axis_of(axis, a.ndim)
    if not isinstance(repeats, Dim) and np.size(repeats) == 1:
        repeats = np.ravel(repeats)[0]
    elif not isinstance(repeats, Dim):
        return take(a, np.repeat(np.arange(a.shape[axis]), np.asarray(repeats)), axis)
    before, size, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    copies = broadcast_to(reshape(a, (*before, size, 1, *after)), (*before, size, repeats, *after))
    return reshape(ops.copy(copies), (*before, size * copies.shape[axis + 1], *after))


@implements(np.pad)
@rearranges
def pad(
    array: Any,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = 0,
    reflect_type: str = "even",
) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise TraceError(f"np.pad cannot be traced with mode={mode!r}")
    if reflect_type != "even":
        raise TraceError(f"np.pad cannot be traced with reflect_type={reflect_type!r}")
    if isinstance(pad_width, dict):
        by_axis = {axis_of(axis, array.ndim): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(array.ndim)]
    widths = np.broadcast_to(np.asarray(pad_width), (array.ndim, 2))
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"pad_width must hold integers that are not negative, not {pad_width}")
    fills = cast(tensor(constant_values), array.dtype)
    for axis, pair in enumerate(widths.tolist()):
        size = array.shape[axis]
        if mode != "constant" and not isinstance(size, Dim) and any(pair):
            outside = np.arange(-pair[0], 0), np.arange(size, size + pair[1])
            before, after = (take(array, _folded(each, size, mode), axis) for each in outside)
            array = concatenate([before, array, after], axis)
        elif any(pair):  # with an unknown size only the shape counts, so any mode will do
            margins = [
                broadcast_to(
                    broadcast_to(fills, widths.shape)[axis, side] if fills.ndim else fills,
                    (*array.shape[:axis], width, *array.shape[axis + 1 :]),
                )
                for side, width in enumerate(pair)
            ]
            array = concatenate([margins[0], array, margins[1]], axis)
    return array if widths.any() else ops.copy(array)


def _folded(positions: Any, size: int, mode: str) -> Any:
    """Maps positions outside an axis to the ones inside it that padding repeats."""
    if size == 0:
        raise ValueError(f"an empty axis cannot be padded with mode={mode!r}")
    if mode in ("edge", "wrap"):
        return positions.clip(0, size - 1) if mode == "edge" else positions % size
    period = 2 * size if mode == "symmetric" else max(1, 2 * size - 2)
    phase = positions % period
    return np.where(phase < size, phase, period - phase - (mode == "symmetric"))


@implements(np.diagonal)
@rearranges
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    first_row, first_column = max(0, -offset), max(0, offset)
    rows, columns = a.shape[-2] - first_row, a.shape[-1] - first_column
    if isinstance(rows - columns, Dim) or (offset and isinstance(rows, Dim)):
        steps = ops.arange(Dim.named())
    else:
        steps = ops.arange(max(0, min(rows, columns)) if offset or rows != columns else rows)
    if not isinstance(a, Traced):
        return getitem(a, (..., steps + first_row, steps + first_column))
    view = getitem(unchecked(a), (..., steps + first_row, steps + first_column))
    view.memory = a.region().view(_last_diagonal, offset, writable=False)
    return view


def _last_diagonal(array: Any, offset: int) -> Any:
    return np.diagonal(array, offset, -2, -1)


@implements(np.diag)
@rearranges
def diag(v: Any, k: int = 0) -> Any:
    if v.ndim not in (1, 2):
        raise ValueError(f"np.diag needs rank 1 or 2, not {v.ndim}")
    if v.ndim == 2:
        return diagonal(v, k)
    row = pad(v, (max(0, k), max(0, -k)))
    return where(_offsets(row.size, row.size) == k, row, np.zeros((), v.dtype))


def _offsets(rows: Any, columns: Any) -> Any:
    return ops.arange(columns) - ops.arange(rows)[:, None]


@implements(np.tril)
@rearranges
def tril(m: Any, k: int = 0) -> Any:
    return where(_offsets(m.shape[-2:][0], m.shape[-1]) <= k, m, np.zeros((), m.dtype))


@implements(np.triu)
@rearranges
def triu(m: Any, k: int = 0) -> Any:
    return where(_offsets(m.shape[-2:][0], m.shape[-1]) >= k, m, np.zeros((), m.dtype))


FUNCTIONS[np.flatnonzero] = lambda a: nonzero(ravel(a))[0]
