"""The value that an array has after `x[key] = value`, as a new array."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._calls.arguments import is_weak
from .._calls.operands import cast
from .._core.dims import Shape, TraceError, broadcast_shapes, differ
from .._core.numpy_ops import ops
from .._core.trace import Traced, ambient, for_any_item, is_mapped
from .indexing import index_arrays, indexed_axes_first
from .keys import Key, is_mask
from .layout import broadcast_to, concatenate, moveaxis, ravel, reshape
from .registry import lacks_rank, tensor


def assigned(x: Any, key: Key, value: Any) -> Any:
    if key.gives_view and x.dtype.kind == "i":
        _check_range(value, x.dtype)
    value = _in_dtype(value, x.dtype)
    if lacks_rank(value):
        value = np.sum(value, dtype=x.dtype)  # only under infer, where a scalar does as well
    shape = ops.slice(x, key.basic).shape
    if key.arrays:
        part = _with_picked(indexed_axes_first(x, key), key, value)
        part = moveaxis(part, range(len(key.axes)), key.axes)
        if not key.slices:
            return part
    else:
        if value.ndim and not shape and not key.has_ellipsis:
            raise ValueError(f"one element cannot take an array of the shape {value.shape}")
        part = _lined_up(value, shape) if value.ndim else value

    def placed(inner: Any) -> Any:
        return ops.unslice((broadcast_to(inner, shape),), (key.basic,), x.shape)

    return ops.where(placed(True), placed(part) if part.ndim else part, x)


def _check_range(value: Any, dtype: Any) -> None:
    """Raises for a scalar that signed integers cannot hold, as NumPy does unless arrays index."""
    if not isinstance(value, Traced | np.generic) or getattr(value, "memory", None) is not None:
        return
    if ambient.get() or value.ndim or value.dtype.kind == "c" or np.can_cast(value.dtype, dtype):
        return
    whole, limit = np.trunc(cast(value, np.dtype(float))), -float(np.iinfo(dtype).min)
    if for_any_item(np.isnan(whole)):
        raise ValueError(f"cannot assign NaN to items of {dtype}")
    if for_any_item((whole < -limit) | (whole >= limit)):
        raise OverflowError(f"cannot assign a number that is out of bounds for {dtype}")


def _in_dtype(value: Any, dtype: Any) -> Any:
    array = tensor(value)
    # NumPy checks that Python's numbers fit, and casts arrays without a check.
    has_numbers = is_weak(value) or isinstance(value, tuple | list)
    return cast(value if has_numbers and not isinstance(array, Traced) else array, dtype)


def _lined_up(value: Any, shape: Shape) -> Any:
    """`value` at the rank of `shape`. Unlike arithmetic, assignment drops leading axes of 1."""
    extra = value.ndim - len(shape)
    sizes = (1,) * -extra + value.shape
    pairs = zip(sizes, (1,) * extra + shape, strict=True)
    if any(differ(size, 1) and differ(size, wanted) for size, wanted in pairs):
        raise ValueError(f"cannot assign the shape {value.shape} to items of the shape {shape}")
    return reshape(value, sizes[max(extra, 0) :]) if extra else value


def _with_picked(x: Any, key: Key, value: Any) -> Any:
    """`x`, whose first axes the key's arrays index, with `value` in the rows that they pick."""
    grid, row = x.shape[: len(key.axes)], x.shape[len(key.axes) :]

    def by_pick(picks: Shape) -> Any:
        """`value` with the axes of the picks first."""
        lined_up = _lined_up(value, (*row[: key.place], *picks, *row[key.place :]))
        return moveaxis(lined_up, range(key.place, key.place + len(picks)), range(len(picks)))

    if (is_picked := _mapped_mask(key, grid)) is not None:
        try:
            rows = by_pick((1,))[0]
        except ValueError as error:
            raise TraceError(
                "under vmap, a mask picks a different number of elements for each item, so they "
                f"must all get one value ({error}); write np.where(mask, new, x)"
            ) from None
    else:
        indices = index_arrays(key)
        try:
            picks = broadcast_shapes(*(index.shape for index in indices))
        except ValueError as error:
            raise IndexError(f"the indices do not fit together: {error}") from None
        rows, count = by_pick(picks), math.prod(picks)
        if count == 0 or rows.shape[: len(picks)] == (1,) * len(picks):  # order does not matter
            is_picked = ops.scatter_add(broadcast_to(True, picks), indices, grid)
            rows = rows[(0,) * len(picks)] if count != 0 else x
        else:
            last = _last_picks(indices, grid)
            rows = reshape(broadcast_to(rows, picks + row), (count, *row))
            is_picked, rows = last >= 0, ops.gather(rows, (last,))
    return ops.where(reshape(is_picked, grid + (1,) * len(row)), rows, x)


def _mapped_mask(key: Key, grid: Shape) -> Any:
    """Which rows are picked, if the key has one mapped mask, and else only scalars; or None.

    The positions in such a mask cannot be listed, since their number differs between the items.
    """
    arrays = [each for each in key.arrays if each.ndim]
    if len(arrays) != 1 or not is_mask(mask := arrays[0]) or not is_mapped(mask):
        return None
    scalars = tuple(tensor(each) for each in key.arrays if each is not mask)
    if not scalars:
        return mask
    first = [each is mask for each in key.arrays].index(True)
    others = grid[:first] + grid[first + mask.ndim :]
    is_picked = ops.scatter_add(mask, scalars, others + mask.shape)
    return moveaxis(is_picked, range(-mask.ndim, 0), range(first, first + mask.ndim))


def _last_picks(indices: tuple[Any, ...], grid: Shape) -> Any:
    """For each place in `grid`, the number of the last pick of it, or -1.

    A stable sort brings the picks of one place together, and leaves the last at their end.
    """
    size = math.prod(grid)
    places = ravel(ops.gather(reshape(ops.arange(size), grid), indices))
    order = ops.argsort(places)
    places = ops.gather(places, (order,))
    is_last = places != concatenate([places[1:], np.array([-1])])
    return reshape(ops.scatter_add((order + 1) * is_last, (places,), (size,)) - 1, grid)
