"""Elementwise ops on Polars' series.

Polars' own `__array_ufunc__` is avoided, since it guesses a result's dtype from the inputs, and
reads a date as an integer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .._calls.arguments import unsupported_dtype
from .._core.foreign import described, library_of
from .._engine import packed
from .bound import BoundOp

# The dtypes that NumPy has too, by name, since older versions of Polars lack Float16.
_SHARED_DTYPES = {
    *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
    *("Boolean", "Float16", "Float32", "Float64"),
}


def apply(wrapper: Any, bound: BoundOp, tensors: Sequence[Any]) -> Any:
    if not isinstance(wrapper, pl.Series):  # an expression, which calls back with series
        if bound.nout > 1:
            raise TypeError(
                f"{bound.op.info.name}: {described(wrapper)} cannot stand for several returns; "
                "pass a Series"
            )
        return type(wrapper).__array_ufunc__(wrapper, bound, "__call__", *tensors)
    if any(library_of(value) and not isinstance(value, pl.Series) for value in tensors):
        return NotImplemented
    results = bound(*(_operand(bound.label(at), value) for at, value in enumerate(tensors)))
    return packed([
        _as_series(bound, wrapper.name, result)
        for result in (results if bound.nout > 1 else [results])
    ])  # fmt: skip


def _operand(what: str, value: Any) -> Any:
    """A series becomes an array, which is masked where it has nulls."""
    if not isinstance(value, pl.Series):
        if np.ndim(value) > 1:
            raise ValueError(
                f"{what} must have rank 0 or 1 beside a Polars Series, not the shape {value.shape}"
            )
        return value
    if str(value.dtype) not in _SHARED_DTYPES:
        raise unsupported_dtype(what, value.dtype)
    if not value.null_count():
        return value.to_numpy()
    return np.ma.array(value.fill_null(strategy="zero").to_numpy(), mask=value.is_null().to_numpy())


def _as_series(bound: BoundOp, name: str, result: Any) -> pl.Series:
    if result.dtype.kind not in "biuf" or result.dtype.itemsize > 8:
        raise TypeError(
            f"{bound.op.info.name}: a result is {result.dtype}, which Polars does not have"
        )
    series = pl.Series(name, np.asarray(result))
    if np.ma.is_masked(result):
        return series.scatter(np.flatnonzero(result.mask), None)
    return series
