"""Elementwise ops on pandas objects. pandas does the work, except where it would lose something."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.foreign import is_masked, library_of
from .._engine import packed
from .bound import BoundOp

NULLABLE = pd.arrays.BooleanArray, pd.arrays.IntegerArray, pd.arrays.FloatingArray
_KEEP_MISSING = *NULLABLE, pd.arrays.NumpyExtensionArray, pd.arrays.SparseArray


def apply(wrapper: Any, bound: BoundOp, tensors: Sequence[Any]) -> Any:
    frames = [value for value in tensors if isinstance(value, pd.DataFrame)]
    for position, value in enumerate(tensors):
        if why := fault(value, bool(frames)):
            raise TypeError(f"{bound.label(position)} {why}")
    if any(library_of(value) == "xarray" for value in tensors):
        return NotImplemented
    if any(map(_has_own_dtypes, frames)) and "other" not in map(library_of, tensors):
        return _by_column(bound, tensors, frames)
    has_series = any(isinstance(value, pd.Series) for value in tensors)
    if isinstance(wrapper, pd.Index) and bound.nout > 2 and not has_series:
        # An Index expects no more returns than NumPy's own ufuncs have.
        unwrapped = (
            pd.Series(value, name=value.name) if isinstance(value, pd.Index) else value
            for value in tensors
        )
        return tuple(map(pd.Index, bound(*unwrapped)))
    return type(wrapper).__array_ufunc__(wrapper, bound, "__call__", *tensors)


def fault(value: Any, beside_frame: bool) -> str:
    """Why a tensor cannot take part in a call on pandas objects, or "" if it can."""
    if library_of(value) == "dask":
        return "is lazy, and pandas would compute it; call its .compute() first"
    if is_masked(value):
        return "is a masked array, and pandas could drop its mask; use a nullable pandas dtype"
    if beside_frame and isinstance(value, pd.Series):
        return (
            "is a Series beside a DataFrame, which a ufunc does not align; "
            "use frame.apply, or reindex the Series and pass its .to_numpy()"
        )
    dtype = getattr(value, "dtype", None) if not isinstance(value, pd.DataFrame) else None
    if beside_frame and isinstance(dtype, pd.api.extensions.ExtensionDtype):
        return f"is {dtype} beside a DataFrame; make it a DataFrame too, or a plain array"
    if (
        isinstance(value, pd.api.extensions.ExtensionArray)
        and not isinstance(value, _KEEP_MISSING)
        and value.isna().any()
    ):
        return f"has missing values, which {value.dtype} would not keep; convert it to Float64"
    return ""


def _has_own_dtypes(frame: Any) -> bool:
    """Whether a frame has mixed or extension dtypes, and so must go column by column.

    pandas would make one array of it, which rounds integers and loses pd.NA.
    """
    dtypes = set(frame.dtypes)
    return len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes)


def _aligned(frames: Sequence[Any]) -> list[Any]:
    """Aligns the frames as pandas aligns the inputs of a ufunc."""
    if len(frames) == 2:
        return [*frames[0].align(frames[1], join="outer")]
    index, columns = frames[0].axes
    for frame in frames[1:]:
        index, columns = index.union(frame.index), columns.union(frame.columns)
    return [frame.reindex(index=index, columns=columns) for frame in frames]


def _by_column(bound: BoundOp, tensors: Sequence[Any], frames: Sequence[Any]) -> Any:
    frames = _aligned(frames)
    model, remaining = frames[0], iter(frames)

    def columns_of(position: int, value: Any) -> list[Any]:
        if isinstance(value, pd.DataFrame):
            return [column.reset_index(drop=True) for _, column in next(remaining).items()]
        if not np.ndim(value):
            return [value] * model.shape[1]
        try:
            return [*np.broadcast_to(value, model.shape).T]
        except ValueError:
            raise ValueError(
                f"{bound.label(position)} must broadcast to the DataFrame's shape, "
                f"{model.shape}, but has {np.shape(value)}"
            ) from None

    def joined(columns: Sequence[Any]) -> Any:
        frame = model._constructor(dict(enumerate(columns)))
        frame.index, frame.columns = model.axes
        return frame.__finalize__(model) if len(frames) == 1 else frame

    inputs = zip(*(columns_of(*pair) for pair in enumerate(tensors)), strict=True)
    results = [bound(*columns) for columns in inputs]
    by_return = [results] if bound.nout == 1 else zip(*results, strict=True)
    return packed([*map(joined, by_return)])
