"""Reductions over rows that share an id. Dropped rows go to a spare segment, the last."""

import math
from typing import Any

import numpy as np

from . import ops


def reduced(x: Any, ids: Any, count: Any, ufunc: str) -> Any:
    inner = x.shape[ids.ndim :]
    rows = x.reshape(math.prod(x.shape[: ids.ndim]), math.prod(inner))
    return ops._reduce_rows(rows, ids.ravel(), count, ufunc).reshape(count, *inner)


def _identity(ufunc: str, dtype: np.dtype[Any]) -> Any:
    if ufunc in ("add", "multiply"):
        return getattr(np, ufunc).identity
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if ufunc == "maximum" else np.iinfo(dtype).max
    largest = np.nextafter(dtype.type(np.inf), dtype.type(0))  # np.finfo refuses bfloat16
    return -largest if ufunc == "maximum" else largest


def reduce_rows(x: Any, ids: Any, count: int, ufunc: str) -> Any:
    if ids.size and ids.max() >= count:
        raise IndexError(f"the segment id {ids.max()} is out of range for {count} segments")
    loop, width = np.broadcast_shapes(x.shape[:-2], ids.shape[:-1]), x.shape[-1]
    wide = x.dtype if x.dtype.kind in "iu" else np.promote_types(x.dtype, np.float64)
    totals = np.full((*loop, count + 1, width), _identity(ufunc, x.dtype), wide)
    # ufunc.at is fast only on flat arrays of one dtype.
    rows = np.arange(math.prod(loop)).reshape(*loop, 1) * (count + 1) + np.where(
        ids < 0, count, ids
    )
    places = rows[..., None] * width + np.arange(width)
    values = np.broadcast_to(x, places.shape).astype(wide, order="C", copy=False)
    with np.errstate(all="ignore"):  # dropped rows must not warn
        getattr(np, ufunc).at(totals.ravel(), places.ravel(), values.ravel())
    return totals[..., :count, :].astype(x.dtype)


def gradient(x: Any, ids: Any, y: Any, cotangent: Any, ufunc: str) -> Any:
    x = np.broadcast_to(x, (*y.shape[:-2], *x.shape[-2:]))
    column = np.broadcast_to(np.maximum(ids, -1), x.shape[:-1])[..., None]

    def per_row(totals: Any) -> Any:
        spare = [*[(0, 0)] * (totals.ndim - 2), (0, 1), (0, 0)]
        return np.take_along_axis(np.pad(totals, spare), column, -2)

    if ufunc == "add":
        return per_row(cotangent)
    if ufunc == "multiply":
        return per_row(cotangent) * _other_factors(np.where(column < 0, 1, x), column)
    ties = x == per_row(y)
    counts = ops._reduce_rows(ties.astype(np.int64), ids, y.shape[-2], "add")
    return np.where(ties, per_row(cotangent / np.maximum(counts, 1)), 0)


def _other_factors(x: Any, ids: Any) -> Any:
    """For each row, the product of the others in its segment. Zeros are exact: nothing divides."""
    order = np.argsort(ids, -2)
    x, ids = np.take_along_axis(x, order, -2), np.take_along_axis(ids, order, -2)
    after = np.flip(_product_before(np.flip(x, -2), np.flip(ids, -2)), -2)
    return np.take_along_axis(_product_before(x, ids) * after, np.argsort(order, -2), -2)


def _product_before(x: Any, ids: Any) -> Any:
    """A running product within each run of equal ids, by doubling."""
    size = x.shape[-2]

    def shifted(rows: Any, steps: int) -> Any:
        same = (np.roll(ids, steps, -2) == ids) & (ops._arange(size)[:, None] >= steps)
        return np.where(same, np.roll(rows, steps, -2), 1)

    total, steps = shifted(x, 1), 1
    while isinstance(size, int) and steps < size:
        total, steps = total * shifted(total, steps), 2 * steps
    return total
