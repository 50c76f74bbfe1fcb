"""Parts of gradients. They use only what can be traced, so that higher orders work."""

import math
from typing import Any, NoReturn

import numpy as np

from . import ops, precision


def missing(ufunc: np.ufunc) -> NoReturn:
    raise TypeError(
        f"opgen knows no gradient for the ufunc {ufunc.__name__} on these dtypes; "
        "write it with functions that have one, or wrap it in an op that gives its derivative"
    )


def gap(a: Any, b: Any) -> Any:
    """a - b, where equal infinities tie."""
    return np.where(np.isinf(a) & (a == b), 0, a - b)


def wide(x: Any) -> Any:
    return x.astype(precision.wide(x.dtype), copy=False)


def power_in_base(cotangent: Any, a: Any, b: Any) -> Any:
    """For b <= 0 it divides by a, since a ** (b - 1) leaves the range before the gradient does."""
    if isinstance(b, np.ndarray) and (b > 0).all():
        return cotangent * b * a ** (b - 1)
    divides, is_flat = b <= 0, (b == 0) & np.isinf(1 / a)
    product = np.where(is_flat, 0, cotangent) * b * a ** np.where(divides, b, b - 1)
    return product / np.where(divides & ~is_flat, a, 1)


def power_in_exponent(cotangent: Any, a: Any, y: Any) -> Any:
    """It is 0 where the base or the result is, though the logarithm may not be finite there."""
    is_flat = (a == 0) | (y == 0)
    size = np.where(is_flat, 0, cotangent) * np.where(is_flat, 0, y)
    return size * np.log(np.where(is_flat, 1, a))


def hypot_in_side(cotangent: Any, side: Any, length: Any) -> Any:
    """At the origin it is 0, and so are its derivatives."""
    is_flat = length == 0
    return np.where(is_flat, 0, cotangent) * (side / np.where(is_flat, np.inf, length))


def summed_products(left: Any, right: Any) -> Any:
    """The sum of left.mT @ right over a stack, without the stack of products."""
    rows = math.prod(left.shape[:-1])
    return ops._matmul(left.reshape(rows, left.shape[-1]).T, right.reshape(rows, right.shape[-1]))


def kept(value: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    return value if keepdims else np.expand_dims(value, axes)


def shares(x: Any, extreme: Any, cotangent: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Ties split it evenly, and the others get none, even of an infinite one. NaN spreads."""
    extreme = kept(extreme, axes, keepdims)
    ties = x == extreme
    count = np.where(np.isnan(extreme), np.nan, np.sum(ties, axes, keepdims=True))
    share = (kept(cotangent, axes, keepdims) / count).astype(x.dtype)
    return np.where(ties | np.isnan(extreme), share, 0)


def other_factors(x: Any, axes: tuple[int, ...]) -> Any:
    """For each element, the product of the others. It divides by nothing, so zeros are exact.

    As in a formula, a NaN gets NaN, and two other zeros give 0 whatever else there is.
    """
    has_two_zeros = np.sum(x == 0, axes, keepdims=True) - (x == 0) > 1
    result = np.where(np.isnan(x), x, 1)
    for axis in axes:
        rows = np.moveaxis(x, axis, -1)
        before, after = (_shifted(np.cumprod(r, -1), 1, 1) for r in (rows, rows[..., ::-1]))
        result = result * np.moveaxis(before * after[..., ::-1], -1, axis)
        x = np.prod(x, axis, keepdims=True)
    return np.where(has_two_zeros & np.isnan(result), 0, result)


def _shifted(rows: Any, steps: int, fill: int) -> Any:
    return np.concatenate([np.full_like(rows[..., :steps], fill), rows[..., :-steps]], -1)


def through_cumprod(x: Any, cotangent: Any) -> Any:
    """Solves t[i] = cotangent[i] + x[i + 1] * t[i + 1] by doubling, again without dividing."""
    total, factor, steps = cotangent[..., ::-1], _shifted(x[..., ::-1], 1, 0), 1
    while isinstance(x.shape[-1], int) and steps < x.shape[-1]:
        total = total + factor * _shifted(total, steps, 0)
        factor, steps = factor * _shifted(factor, steps, 0), 2 * steps
    return total[..., ::-1] * _shifted(np.cumprod(x, -1), 1, 1)
