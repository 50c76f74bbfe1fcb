"""Parts of gradients. They use only what can be traced, so that higher orders work."""

import math
from typing import Any, NoReturn

import numpy as np

# isort: split
import opgen

from . import ops, precision


def missing(ufunc: np.ufunc) -> NoReturn:
    raise TypeError(
        f"opgen knows no gradient for the ufunc {ufunc.__name__} on these dtypes; "
        "write it with functions that have one, or wrap it in an op that gives its derivative"
    )


def wide(x: Any) -> Any:
    return x.astype(precision.wide(x.dtype), copy=False)


def summed_products(left: Any, right: Any) -> Any:
    """The sum of left.mT @ right over a stack, without the stack of products."""
    rows = math.prod(left.shape[:-1])
    return ops._matmul(left.reshape(rows, left.shape[-1]).T, right.reshape(rows, right.shape[-1]))


def resized(rows: Any, size: int) -> Any:
    """The rows, cut or padded with zeros."""
    return np.pad(
        rows[..., :size], [*[(0, 0)] * (rows.ndim - 1), (0, max(size - rows.shape[-1], 0))]
    )


def row_product(rows: Any) -> Any:
    """The formula, whose gradient stays in range, is for floats."""
    if rows.dtype.kind != "c":
        return ops._row_prod(rows)
    ones = np.ones((*rows.shape[:-1], 1), rows.dtype)  # for an empty row
    return np.cumprod(np.concatenate([ones, rows], -1), -1)[..., -1]


def through_rows(reduce_row: Any, x: Any, cotangent: Any, axes: tuple[int, ...]) -> Any:
    """The gradient of a reduction over `axes`, given the op that reduces one row."""
    if axes != (last := tuple(range(-len(axes), 0))):
        found = through_rows(reduce_row, np.moveaxis(x, axes, last), cotangent, last)
        return np.moveaxis(found, last, axes)
    outer = x.shape[: x.ndim - len(axes)]
    rows = x.reshape(*outer, math.prod(x.shape[len(outer) :]))
    if x.dtype == np.longdouble:  # formulas have no long double
        rows, cotangent = rows.astype(np.float64), cotangent.astype(np.float64)
    return opgen.vjp(reduce_row, rows)[1](cotangent.reshape(outer))[0].reshape(x.shape)


def through_extremes(x: Any, cotangent: Any, axes: tuple[int, ...], sign: int) -> Any:
    if x.dtype.kind == "c":
        raise TypeError("complex numbers have no order, and so their extreme has no derivative")
    return through_rows(lambda rows: ops._row_extreme(rows, sign), x, cotangent, axes)


def _shifted(rows: Any, steps: int, fill: int) -> Any:
    return np.concatenate([np.full_like(rows[..., :steps], fill), rows[..., :-steps]], -1)


def through_cumprod(x: Any, cotangent: Any) -> Any:
    """Solves t[i] = cotangent[i] + x[i + 1] * t[i + 1] by doubling, again without dividing."""
    total, factor, steps = cotangent[..., ::-1], _shifted(x[..., ::-1], 1, 0), 1
    while isinstance(x.shape[-1], int) and steps < x.shape[-1]:
        total = total + factor * _shifted(total, steps, 0)
        factor, steps = factor * _shifted(factor, steps, 0), 2 * steps
    return total[..., ::-1] * _shifted(np.cumprod(x, -1), 1, 1)
