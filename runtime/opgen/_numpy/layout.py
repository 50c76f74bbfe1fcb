"""Reshaping, moving axes, broadcasting, joining and splitting."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import Dim, TraceError, broadcast_shapes, differ, has_unknown
from .._core.dtypes import as_dtype
from .._core.numpy_ops import ops
from .._core.trace import as_scalar, unchecked
from .arithmetic import promoted
from .registry import FUNCTIONS, axes_of, axis_of, implements, lacks_rank, rearranges, tensor

FUNCTIONS[np.shape] = lambda a: a.shape
FUNCTIONS[np.ndim] = lambda a: a.ndim
FUNCTIONS[np.size] = lambda a, axis=None: math.prod(a.shape[i] for i in axes_of(axis, a.ndim))


def _as_shape(shape: Any) -> tuple[Any, ...]:
    is_several = isinstance(shape, Sequence) or getattr(shape, "ndim", 0) > 0
    sizes = shape if is_several else (shape,)
    return tuple(size if isinstance(size, Dim) else operator.index(size) for size in sizes)


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The key that takes `part` of one axis."""
    return (*[slice(None)] * axis, part)


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    a, shape = tensor(a), _as_shape(shape)
    a = ops.copy(a) if copy else a
    if order not in ("C", "F"):
        raise TraceError(f"a traced array has no memory order, so order cannot be {order!r}")
    if order == "F":
        return transpose(reshape(transpose(a), shape[::-1]))
    size = Dim.named() if lacks_rank(a) else a.size
    rest = math.prod(each for each in shape if each != -1)
    resolved = tuple(size // rest if each == -1 and rest != 0 else each for each in shape)
    total = math.prod(resolved)
    if (
        shape.count(-1) > 1
        or any(not isinstance(s, Dim) and s < 0 for s in resolved)
        or differ(size, total)
    ):
        raise ValueError(f"cannot reshape an array of the shape {a.shape} into {shape}")
    return ops.reshape(a, resolved)


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> Any:
    return reshape(a, -1, order)


@implements(np.transpose)
@rearranges
def transpose(a: Any, axes: Any = None) -> Any:
    order = tuple(reversed(range(a.ndim))) if axes is None else axes_of(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"the axes {axes} do not match an array of rank {a.ndim}")
    return a if order == tuple(range(a.ndim)) else ops.transpose(a, order)


@implements(np.moveaxis)
@rearranges
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    sources, destinations = axes_of(source, a.ndim), axes_of(destination, a.ndim)
    if len(sources) != len(destinations):
        raise ValueError("moveaxis needs as many destinations as sources")
    moved = dict(zip(destinations, sources, strict=True))
    staying = (axis for axis in range(a.ndim) if axis not in sources)
    return transpose(a, [moved[axis] if axis in moved else next(staying) for axis in range(a.ndim)])


@implements(np.swapaxes)
@rearranges
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    first, second = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    return transpose(a, [{first: second, second: first}.get(i, i) for i in range(a.ndim)])


FUNCTIONS[np.matrix_transpose] = lambda x: swapaxes(x, -1, -2)


@implements(np.expand_dims)
@rearranges
def expand_dims(a: Any, axis: Any) -> Any:
    rank = a.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    new = axes_of(axis, rank)
    return ops.slice(a, tuple(None if i in new else slice(None) for i in range(rank)))


@implements(np.squeeze)
@rearranges
def squeeze(a: Any, axis: Any = None) -> Any:
    if axis is None:
        axis = [index for index, size in enumerate(a.shape) if operator.index(size) == 1]
    # NumPy allows the axes 0 and -1 for a 0-d array.
    gone = () if a.ndim == 0 and axis in (0, -1) else axes_of(axis, a.ndim)
    if any(differ(a.shape[index], 1) for index in gone):
        raise ValueError(f"cannot squeeze the axes {gone} out of the shape {a.shape}")
    return ops.slice(a, tuple(0 if i in gone else slice(None) for i in range(a.ndim)))


def _at_least(rank: int) -> Any:
    def padded(*arrays: Any) -> Any:
        results = [
            a[(None,) * (rank - a.ndim)] if a.ndim < rank else a for a in map(tensor, arrays)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    return padded


atleast_1d = FUNCTIONS[np.atleast_1d] = _at_least(1)
atleast_2d = FUNCTIONS[np.atleast_2d] = _at_least(2)


@implements(np.flip)
@rearranges
def flip(m: Any, axis: Any = None) -> Any:
    flipped = axes_of(axis, m.ndim)
    key = tuple(slice(None, None, -1 if i in flipped else None) for i in range(m.ndim))
    return as_scalar(ops.slice(m, key))


FUNCTIONS[np.fliplr] = lambda m: flip(m, 1)
FUNCTIONS[np.flipud] = lambda m: flip(m, 0)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    return ops.broadcast_to(tensor(array), _as_shape(shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    arrays = [*map(tensor, args)]
    shape = broadcast_shapes(*(array.shape for array in arrays))
    return tuple(array if array.shape == shape else broadcast_to(array, shape) for array in arrays)


@implements(np.tile)
@rearranges
def tile(A: Any, reps: Any) -> Any:
    array, counts = A, _as_shape(reps)
    counts, shape = (1,) * (array.ndim - len(counts)) + counts, array.shape
    pairs = list(zip(counts, (1,) * (len(counts) - len(shape)) + shape, strict=True))
    spaced = reshape(array, [each for _, size in pairs for each in (1, size)])
    repeated = ops.copy(broadcast_to(spaced, [*itertools.chain(*pairs)]))
    return reshape(repeated, [*map(math.prod, pairs)])


@implements(np.meshgrid)
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    places = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    lines = [
        reshape(x, [-1 if axis == place else 1 for axis in range(len(xi))])
        for x, place in zip(xi, places, strict=True)
    ]
    grids = lines if sparse else broadcast_arrays(*lines)
    return tuple(map(ops.copy, grids) if copy else grids)


def _joinable(arrays: Any, dtype: Any, casting: Any) -> list[Any]:
    given = [*map(tensor, arrays)]
    parts = promoted(*given) if dtype is None else [cast(p, as_dtype(dtype)) for p in given]
    for part in given if casting else ():
        np.empty(0, part.dtype).astype(parts[0].dtype, casting=casting)  # raises if not allowed
    return parts


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: int | None = 0, *, dtype: Any = None, casting: Any = None
) -> Any:
    parts = _joinable(arrays, dtype, casting)
    if axis is None:
        parts, axis = [*map(ravel, parts)], 0
    if unranked := [*filter(lacks_rank, parts)]:
        return unranked[0]
    return ops.concatenate(tuple(parts), axis_of(axis, parts[0].ndim) - parts[0].ndim)


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: Any = None) -> Any:
    parts = _joinable(arrays, dtype, casting)
    if unranked := [*filter(lacks_rank, parts)]:
        return unranked[0]
    return ops.stack(tuple(parts), axis_of(axis, parts[0].ndim + 1) - parts[0].ndim - 1)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = None) -> Any:
    parts = [*map(atleast_1d, tup)]
    return concatenate(parts, min(1, parts[0].ndim - 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = None) -> Any:
    return concatenate([*map(atleast_2d, tup)], dtype=dtype, casting=casting)


FUNCTIONS[np.dstack] = lambda tup: concatenate(
    [part if part.ndim > 2 else part[..., None] for part in map(atleast_2d, tup)], 2
)
FUNCTIONS[np.column_stack] = lambda tup: concatenate(
    [part if part.ndim > 1 else reshape(part, (-1, 1)) for part in map(tensor, tup)], 1
)
FUNCTIONS[np.append] = lambda arr, values, axis=None: concatenate((arr, values), axis)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    if lacks_rank(ary):
        count = (
            len(indices_or_sections) + 1 if np.ndim(indices_or_sections) else indices_or_sections
        )
        return [ary] * operator.index(count)
    axis = axis_of(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = [None, *map(operator.index, indices_or_sections), None]
    else:
        count, size = operator.index(indices_or_sections), ary.shape[axis]
        if count < 1:
            raise ValueError(f"the number of sections must be at least 1, not {count}")
        longer = 0 if has_unknown(size) else size % count
        cuts = [index * (size // count) + min(index, longer) for index in range(count + 1)]
    return [ary[along(axis, slice(start, stop))] for start, stop in itertools.pairwise(cuts)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    parts = array_split(ary, indices_or_sections, axis)
    is_count = not (lacks_rank(ary) or np.ndim(indices_or_sections))
    if is_count and differ(ary.shape[axis] % len(parts), 0):
        raise ValueError(f"{ary.shape[axis]} elements do not split into {len(parts)} equal parts")
    return parts


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return split(ary, indices_or_sections, min(1, ary.ndim - 1))


FUNCTIONS[np.vsplit] = lambda ary, indices_or_sections: split(ary, indices_or_sections, 0)


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    axis = axis_of(axis, x.ndim)
    gives_views = x.ndim > 1  # a vector gives scalars
    parts: tuple[Any, ...] = ops.unstack(unchecked(x) if gives_views else x, axis - x.ndim)
    whole, before = x.region(), (slice(None),) * axis
    for index, part in enumerate(parts) if gives_views else ():
        part.memory = whole.view(operator.getitem, (*before, index))
    return parts


@implements(np.roll)
@rearranges
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return reshape(roll(ravel(a), shift, 0), a.shape)
    given = a
    for steps, each in np.broadcast(shift, axis):
        index = axis_of(each, a.ndim)
        if has_unknown(a.shape[index]):
            continue  # only inference has unknown sizes, and the shape stays
        cut = -int(steps) % max(1, a.shape[index])
        a = concatenate([a[along(index, slice(cut, None))], a[along(index, slice(cut))]], index)
    return ops.copy(a) if a is given else a


@implements(np.diff)
@rearranges
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n == 0:
        return a
    axis = axis_of(axis, a.ndim)
    if prepend is not None or append is not None:
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = (tensor(part) for part in (prepend, a, append) if part is not None)
        a = concatenate([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    for _ in range(n):
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a
