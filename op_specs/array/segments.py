"""Brings the segment ops' tensors into the form that their formulas take."""

import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np


def reduced(op: Callable[..., Any], x: Any, ids: Any, count: Any, *more: Any) -> Any:
    """Calls `op` on a matrix that has a row for each id."""
    inner = x.shape[ids.ndim :]
    rows = x.reshape(math.prod(x.shape[: ids.ndim]), math.prod(inner))
    if 0 in inner:  # a formula checks only the ids that it has a use for
        y = op(np.pad(rows, ((0, 0), (0, 1))), ids.ravel(), count, *more)[:, :0]
    else:
        y = op(rows, ids.ravel(), count, *more)
    return y.reshape(count, *inner)


def limit(dtype: np.dtype[Any], end: str) -> Any:
    """The dtype's finite "min" or "max"."""
    return dtype.type(getattr((np.iinfo if dtype.kind in "iu" else ml_dtypes.finfo)(dtype), end))
