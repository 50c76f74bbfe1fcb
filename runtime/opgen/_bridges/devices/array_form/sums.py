"""Reduces values along axes. A sum of products is a matrix product where that spares memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._calls.operands import cast
from .fields import Axis, Field, in_order, reshaped, shape_of
from .integers import Linear, fits
from .operands import Arithmetic, Operand, bounds_of, from_field, may_hold, varies_along


def reduced(
    arithmetic: Arithmetic,
    step: np.ufunc,
    term: Operand,
    axes: Sequence[Axis],
    in_pairs: bool = False,
) -> Operand:
    """`in_pairs` fixes the order, so that equal terms give equal bits in any layout."""
    field = arithmetic.field(term)
    order = *field.axes, *(axis for axis in axes if axis not in field.axes)
    array, places = arithmetic.stage.spread(field, order), tuple(map(order.index, axes))
    if in_pairs:
        [place] = places
        array = _in_pairs(step, np.moveaxis(array, place, 0))
    else:
        array = step.reduce(array, axis=places)
    kept = tuple(axis for axis in order if axis not in axes)
    bounds = () if step is np.multiply else bounds_of(term)
    if bounds and step is np.add:
        low, high = (math.prod(shape_of(axes)) * bound for bound in bounds)
        bounds = (low, high) if fits(low, high) else ()
    return from_field(Field(cast(array, field.array.dtype), kept), *bounds)


def _in_pairs(step: np.ufunc, array: Any) -> Any:
    while half := len(array) // 2:
        joined = step(array[:half], array[half : 2 * half])
        array = np.concatenate([joined, array[-1:]]) if len(array) % 2 else joined
    return array[0]


def summed(
    arithmetic: Arithmetic, factors: Sequence[Operand], mask: Operand, axes: Sequence[Axis]
) -> Operand:
    """The sum of the factors' product along `axes`, where `mask` holds."""
    if len(factors) == 2 and axes and may_hold(mask):
        for a, b in factors, factors[::-1]:
            if _are_matrices(a, b, mask, axes):
                return _masked_product(arithmetic, a, b, mask, axes)
    term = functools.reduce(functools.partial(arithmetic.apply, np.multiply), factors)
    term = arithmetic.where(mask, term, _zero_like(term))
    return reduced(arithmetic, np.add, term, axes) if axes else term


def _zero_like(operand: Operand) -> Operand:
    if isinstance(operand, Linear):
        return np.int64(0)
    return (operand.array if isinstance(operand, Field) else operand).dtype.type(0)


def _are_matrices(a: Operand, b: Operand, mask: Operand, axes: Sequence[Axis]) -> bool:
    """Whether each has an axis that the other lacks, so that their product is larger than both."""
    left, right, masked = ({*varies_along(each)} for each in (a, b, mask))
    fits = masked <= left or masked.isdisjoint(axes)
    return fits and {*axes} <= left & right and bool(left - right and right - left)


def _masked_product(
    arithmetic: Arithmetic, a: Field, b: Field, mask: Operand, axes: Sequence[Axis]
) -> Operand:
    zero, masked = a.array.dtype.type(0), {*varies_along(mask)}
    if masked.isdisjoint(axes):
        return arithmetic.where(mask, _product(a, b, axes), zero)
    a = arithmetic.where(mask, a, zero)
    if masked <= {*b.axes}:
        return _product(a, arithmetic.where(mask, b, zero), axes)
    # A zero in `a` would not hide a NaN or an infinity of `b`, so those are counted apart.
    is_finite = arithmetic.apply(np.isfinite, b)
    used, wild = (
        arithmetic.cast(each, zero.dtype)
        for each in (mask, arithmetic.apply(np.logical_not, is_finite))
    )
    used = Field(arithmetic.stage.spread(used, order := in_order([*used.axes, *axes])), order)
    is_spoilt = arithmetic.apply(np.greater, _product(used, wild, axes), zero)
    return arithmetic.where(
        is_spoilt, zero + np.nan, _product(a, arithmetic.where(is_finite, b, zero), axes)
    )


def _product(a: Field, b: Field, axes: Sequence[Axis]) -> Field:
    batch = [axis for axis in a.axes if axis in b.axes and axis not in axes]
    rows = [axis for axis in a.axes if axis not in b.axes]
    columns = [axis for axis in b.axes if axis not in a.axes]

    def matrices(field: Field, *groups: Sequence[Axis]) -> Any:
        array = field.along([axis for group in (batch, *groups) for axis in group])
        return reshaped(array, (*shape_of(batch), *(math.prod(shape_of(g)) for g in groups)))

    found = np.matmul(matrices(a, rows, axes), matrices(b, axes, columns))
    return Field(reshaped(found, shape_of(kept := (*batch, *rows, *columns))), kept)
