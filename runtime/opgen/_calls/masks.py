"""Masked arrays: an elementwise op computes on their data, and masks its results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._core.foreign import is_masked
from .._core.info import is_tensor
from .._core.op_parts import OpParts
from .._core.trace import tensors_in


def masked_among(op: OpParts[Any], tensors: Sequence[Any], out: Any) -> list[Any]:
    """The masked arrays among the arguments. Raises if the call could not keep their masks."""
    masked = [value for value in tensors_in([*tensors, out]) if is_masked(value)]
    if not masked:
        return masked
    info = op.info
    gives_arrays = info.returns and all(map(is_tensor, info.returns))
    if not (op.is_elementwise and gives_arrays) or info._written or out is not None:
        raise TypeError(
            f"{info.name}: a masked array needs an elementwise op, and cannot be used with "
            "out= or in place; say what its masked elements count as with .filled(value)"
        )
    return masked


def with_masks(result: Any, masked: Sequence[Any]) -> Any:
    if isinstance(result, tuple):
        return tuple(with_masks(item, masked) for item in result)
    if result is None:
        return None
    mask = reduce(np.logical_or, map(np.ma.getmaskarray, masked), np.zeros(result.shape, bool))
    return np.ma.MaskedArray(result, mask, fill_value=_chosen_fill(masked[0], result.dtype))


def _chosen_fill(array: Any, dtype: np.dtype[Any]) -> Any:
    """The fill value that the user set on `array`, if it suits `dtype`; else None.

    NumPy's default is not passed on, since it may not fit in the dtype.
    """
    if array is np.ma.masked or array.dtype != dtype or dtype.kind not in "biufc":
        return None
    fill = array.fill_value
    return None if fill.item() == np.ma.default_fill_value(dtype) else fill
