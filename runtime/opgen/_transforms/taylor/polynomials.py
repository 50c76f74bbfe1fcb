"""Ops that are polynomials, written with products and sums alone.

Their gradient rules divide, or take time exponential in the order. A quotient's series would
magnify its rounding errors with each order, where the divisor is small.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.numpy_ops import ops
from ..forward import jvp
from ..tape.trace import linearized

_MOST_ROWS = 12  # of a matrix whose determinant is expanded; its minors number 2 ** rows


def _prod(x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    shape = [1 if axis - x.ndim in axes else size for axis, size in enumerate(x.shape)]
    rows = np.moveaxis(x, axes, range(len(axes)))
    rows = rows.reshape(math.prod(rows.shape[: len(axes)]), *rows.shape[len(axes) :])
    if not len(rows):
        return None
    while half := len(rows) // 2:
        rows = np.concatenate([rows[:half] * rows[half : 2 * half], rows[2 * half :]])
    return rows.reshape(shape) if keepdims else rows[0]


def _determinant(a: Any) -> Any:
    """Finds the minors of the first rows, for each choice of columns, and adds a row at a time."""
    size, minors = a.shape[-1], a[..., 0, :]
    places: dict[tuple[int, ...], int] = {(at,): at for at in range(size)}
    for row in range(1, size):
        choices = [*itertools.combinations(range(size), row + 1)]
        others = [[places[each[:at] + each[at + 1 :]] for at in range(row + 1)] for each in choices]
        signs = ((-1) ** (row + np.arange(row + 1))).astype(a.dtype)
        terms = a[..., row, :][..., np.array(choices)] * minors[..., np.array(others)]
        minors, places = np.sum(terms * signs, -1), {each: at for at, each in enumerate(choices)}
    return minors[..., 0]


def _cofactors(a: Any, directions: tuple[Any, ...]) -> Any:
    if directions:
        a, last = np.broadcast_arrays(a, directions[-1])
        return jvp(lambda a: _cofactors(a, directions[:-1]), [a], [last])[1]
    if not a.size:
        return None
    if a.shape[-1] > _MOST_ROWS:
        return ops.det(a)[..., None, None] * np.linalg.inv(a).mT
    pullback = linearized(lambda a: [_determinant(a)], [a])[1]
    return pullback([np.ones(a.shape[:-2], a.dtype)])[0]


# Each takes the op's arguments. It may give None for a constant.
POLYNOMIALS: dict[str, Callable[..., Any]] = {"prod": _prod, "cofactors": _cofactors}
