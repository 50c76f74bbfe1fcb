"""Parts of gradients. They use only what can be traced, so that higher orders work."""

import math
from typing import Any, NoReturn

import numpy as np


def missing(ufunc: np.ufunc) -> NoReturn:
    raise TypeError(
        f"opgen knows no gradient for the ufunc {ufunc.__name__} on these dtypes; "
        "call it from an op whose spec has `grad`"
    )


def gap(a: Any, b: Any) -> Any:
    """a - b, where equal infinities tie."""
    return np.where(np.isinf(a) & (a == b), 0, a - b)


def summed_products(left: Any, right: Any) -> Any:
    """The sum of left.mT @ right over a stack, without the stack of products."""
    rows = math.prod(left.shape[:-1])
    return left.reshape(rows, left.shape[-1]).T @ right.reshape(rows, right.shape[-1])


def kept(value: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    return value if keepdims else np.expand_dims(value, axes)


def shares(x: Any, extreme: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Ties split the gradient evenly."""
    ties = x == kept(extreme, axes, keepdims)
    return (ties / np.sum(ties, axes, keepdims=True)).astype(x.dtype)


def other_factors(x: Any, axes: tuple[int, ...]) -> Any:
    """For each element, the product of the others. It divides by nothing, so zeros are exact."""
    result = np.ones_like(x)
    for axis in axes:
        rows = np.moveaxis(x, axis, -1)
        before, after = (_shifted(np.cumprod(r, -1), 1, 1) for r in (rows, rows[..., ::-1]))
        result = result * np.moveaxis(before * after[..., ::-1], -1, axis)
        x = np.prod(x, axis, keepdims=True)
    return result


def _shifted(rows: Any, steps: int, fill: int) -> Any:
    return np.concatenate([np.full_like(rows[..., :steps], fill), rows[..., :-steps]], -1)


def through_cumprod(x: Any, y: Any, cotangent: Any) -> Any:
    """Solves t[i] = cotangent[i] + x[i + 1] * t[i + 1] by doubling, again without dividing."""
    total, factor, steps = cotangent[..., ::-1], _shifted(x[..., ::-1], 1, 0), 1
    while isinstance(x.shape[-1], int) and steps < x.shape[-1]:
        total = total + factor * _shifted(total, steps, 0)
        factor, steps = factor * _shifted(factor, steps, 0), 2 * steps
    return total[..., ::-1] * _shifted(y, 1, 1)
