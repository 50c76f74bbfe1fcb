"""Reductions, running totals and sorting."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import TraceError, UnknownNumber, differ
from .._core.dtypes import DType, as_dtype, is_float
from .._core.numpy_ops import ops
from .._core.trace import ambient, as_scalar, for_any_item
from .arithmetic import common_dtype
from .indexing import diagonal, take_along_axis
from .layout import expand_dims, moveaxis, ravel, squeeze
from .registry import FUNCTIONS, axes_of, implements, lacks_rank, tensor, with_axis
from .scalars import weak_like


@functools.cache
def _accumulator(own: DType, asked: Any) -> DType:
    return as_dtype(np.sum(np.zeros(0, own)).dtype if asked is None else asked)


def _reduce(op: Callable[..., Any], a: Any, axis: Any, keepdims: bool, *dtype: DType) -> Any:
    """Applies a reducing op, with axes counted from the end so that a batch axis can be added."""
    if lacks_rank(a):
        if axis is not None or keepdims:
            return cast(a, dtype[0]) if dtype else a
        a = ravel(a)
    return op(a, _from_the_end(axis, a.ndim), bool(keepdims), *dtype)


def _from_the_end(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None or (ndim == 0 and axis in (0, -1)):  # NumPy allows 0 and -1 at rank 0
        return tuple(range(-ndim, 0))
    return tuple(sorted([each - ndim for each in axes_of(axis, ndim)]))


@implements(np.sum)
def sum_(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None
) -> Any:
    total = _reduce(ops.sum, a, axis, keepdims, _accumulator(a.dtype, dtype))
    return total if initial is None else total + cast(tensor(initial), total.dtype)


@implements(np.prod)
def prod(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None
) -> Any:
    product = _reduce(ops.prod, cast(a, _accumulator(a.dtype, dtype)), axis, keepdims)
    return product if initial is None else product * cast(tensor(initial), product.dtype)


def _extreme(name: str, join: np.ufunc) -> Callable[..., Any]:
    def extreme(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
        if initial is None:
            return _reduce(getattr(ops, name), a, axis, keepdims)
        start = cast(tensor(initial), a.dtype)
        if _count(a, axis) == 0:
            return np.full_like(sum_(a, axis, a.dtype, keepdims=keepdims), start)
        return join(extreme(a, axis, keepdims=keepdims), start)

    return extreme


max_ = implements(np.max, np.amax)(_extreme("max", np.maximum))
min_ = implements(np.min, np.amin)(_extreme("min", np.minimum))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return max_(a, axis, keepdims=keepdims) - min_(a, axis, keepdims=keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = sum_(cast(a, np.dtype(bool)), axis, keepdims=keepdims)
    # NumPy 2.2 gives a Python int for a whole array.
    is_python_int = axis is None and not keepdims and not hasattr(np.count_nonzero(0), "dtype")
    return weak_like(count) if is_python_int else count


@implements(np.any)
def any_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum_(cast(a, np.dtype(bool)), axis, bool, keepdims=keepdims)


@implements(np.all)
def all_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return ~any_(np.logical_not(a), axis, keepdims=keepdims)


def _count(a: Any, axis: Any) -> Any:
    return 1 if lacks_rank(a) else math.prod(a.shape[i] for i in _from_the_end(axis, a.ndim))


def _sum_over(a: Any, count: Any, axis: Any, result: DType, keepdims: bool) -> Any:
    """sum / count, in float32 for a 16-bit float, which may hold neither of them."""
    wide = np.float32 if is_float(result) and result.itemsize == 2 else result
    return cast(sum_(a, axis, wide, keepdims=keepdims) / count, result)


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    result = as_dtype(dtype or (np.float64 if a.dtype.kind in "biu" else a.dtype))
    return _sum_over(a, _count(a, axis), axis, result, keepdims)


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = tensor(a)
    if weights is None:
        result, total = np.mean(a, axis, keepdims=keepdims), _count(a, axis)
    else:
        at_least = [np.float64(0)] if a.dtype.kind in "biu" else []
        weights = _lined_up(tensor(weights), a, axis)
        weights = np.broadcast_to(cast(weights, common_dtype(a, weights, *at_least)), a.shape)
        total = np.sum(weights, axis, keepdims=keepdims)
        if ambient.get() is None and for_any_item(total == 0):
            raise ZeroDivisionError("the weights of an average sum to zero")
        result = np.sum(a * weights, axis, keepdims=keepdims) / total
    if not returned:
        return result
    return result, np.full_like(result, total)[()] if weights is None else total


def _lined_up(weights: Any, a: Any, axis: Any) -> Any:
    """Lines up weights with `a`. They have its shape, or its sizes along `axis` in that order."""
    axes = axes_of(axis, a.ndim)
    if weights.ndim == a.ndim and not any(map(differ, weights.shape, a.shape)):
        return weights
    sizes = [a.shape[each] for each in axes]
    if weights.ndim == a.ndim and (len(axes) < a.ndim or any(map(differ, weights.shape, sizes))):
        return weights  # they may still broadcast
    if axis is None or weights.ndim != len(axes):
        raise ValueError(f"weights of the shape {weights.shape} do not fit {a.shape} along {axis}")
    return moveaxis(weights[(None,) * (a.ndim - weights.ndim)], range(-len(axes), 0), axes)


@implements(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    if correction is not None and ddof != 0:
        raise ValueError("give ddof or correction, and not both")
    if dtype is None and a.dtype.kind in "biu":
        dtype = np.float64
    squares = squared(a - (np.mean(a, axis, dtype, keepdims=True) if mean is None else mean))
    freedom = _count(a, axis) - (correction or ddof)
    freedom = freedom if isinstance(freedom, UnknownNumber) else max(0.0, float(freedom))
    return _sum_over(squares, freedom, axis, as_dtype(dtype or squares.dtype), keepdims)


@implements(np.std)
@functools.wraps(var)  # for its signature
def std(*args: Any, **options: Any) -> Any:
    return safe_root(var(*args, **options), 2)


def squared(x: Any) -> Any:
    """abs(x) ** 2. It skips abs, whose slope of 0 at 0 would lose the second derivative."""
    return np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x)


def safe_root(total: Any, order: float) -> Any:
    """total ** (1 / order), with a slope of 0 at 0, so a norm has the gradient of abs and hypot."""
    is_zero = total == 0
    safe = np.where(is_zero, 1, total)
    return np.where(is_zero, 0, np.sqrt(safe) if order == 2 else safe ** (1 / order))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axis, keepdims=keepdims)
    if len(axes := axes_of(axis, x.ndim)) == 1:
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2 or ord not in (1, -1, np.inf, -np.inf):
        raise TraceError(f"the norm with ord={ord!r} over {len(axes)} axes cannot be traced")
    summed, compared = axes if abs(ord) == 1 else axes[::-1]
    sums = vector_norm(x, axis=summed, keepdims=True, ord=1)
    extreme = vector_norm(sums, axis=compared, keepdims=True, ord=ord * np.inf)
    return extreme if keepdims else as_scalar(squeeze(extreme, axes))


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = x if x.dtype.kind in "fc" else cast(x, np.dtype(np.float64))
    order = 2 if ord is None else float(ord)
    if order == np.inf:
        is_empty = _count(x, axis) == 0
        return max_(abs(x), axis, keepdims=keepdims, initial=0 if is_empty else None)
    if order == -np.inf:
        return min_(abs(x), axis, keepdims=keepdims)
    if order == 0:
        return sum_(x != 0, axis, abs(x).dtype, keepdims=keepdims)
    is_even = order % 2 == 0 and x.dtype.kind != "c"
    powers = squared(x) if order == 2 else (x if is_even else abs(x)) ** order
    total = sum_(powers, axis, keepdims=keepdims)
    return safe_root(total, order) if order > 1 else total ** (1 / order)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return sum_(diagonal(a, offset, axis1, axis2), -1, dtype)


def position_by(name: str) -> Callable[..., Any]:
    def position(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        found = getattr(ops, name)(moveaxis(*with_axis(a, axis), -1))
        return expand_dims(found, axes_of(axis, a.ndim)) if keepdims and a.sizes != () else found

    return position


FUNCTIONS[np.argmax], FUNCTIONS[np.argmin] = position_by("argmax"), position_by("argmin")


def _along_rows(op: Callable[[Any], Any], a: Any, axis: int | None) -> Any:
    a, axis = with_axis(a, axis)
    return moveaxis(op(moveaxis(a, axis, -1)), -1, axis)


@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return _along_rows(ops.cumsum, cast(a, _accumulator(a.dtype, dtype)), axis)


@implements(np.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return _along_rows(ops.cumprod, cast(a, _accumulator(a.dtype, dtype)), axis)


@implements(np.argsort)
def argsort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: Any = None) -> Any:
    return _along_rows(ops.argsort, a, axis)


@implements(np.sort)
def sort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: Any = None) -> Any:
    return a if lacks_rank(a) else take_along_axis(a, argsort(a, axis), axis)
