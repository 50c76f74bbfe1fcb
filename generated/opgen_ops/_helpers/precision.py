"""For ops that combine many elements and keep their dtype."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

_FEW_TERMS = 32
_BLOCK = 2**14  # terms


def wide(dtype: np.dtype[Any]) -> Any:
    """The dtype to accumulate in. NumPy's own narrow sums stall on all but the last axis."""
    return dtype if dtype.kind in "biu" else np.promote_types(dtype, np.float64)


def for_terms(dtype: np.dtype[Any], count: int) -> Any:
    """The dtype to add that many terms in, one by one. A few are not worth a wide copy."""
    return dtype if count <= (2 if dtype.itemsize == 2 else _FEW_TERMS) else wide(dtype)


def in_blocks(a: Any, b: Any) -> Any:
    """a @ b. For a vector, or a broadcast matrix, NumPy may add all the terms one by one."""
    terms = a.shape[-1]
    if terms <= _BLOCK or wide(a.dtype) == a.dtype:
        return a @ b
    blocks = (slice(start, start + _BLOCK) for start in range(0, terms, _BLOCK))
    products = (a[..., block] @ b[..., block, :] for block in blocks)
    first = next(products)
    return sum(products, first.astype(wide(first.dtype))).astype(first.dtype)


def axes(x: Any, axis: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """None for all of them. A tensor of rank 0 takes the axis 0 or -1, as in np.sum."""
    return None if not axis or (axis in ((0,), (-1,)) and x.ndim == 0) else axis


def matmul(a: Any, b: Any) -> Any:
    """BLAS has no 16-bit floats."""
    narrow = a.dtype.name in ("float16", "bfloat16")
    return a.astype("float32") @ b.astype("float32") if narrow else a @ b


def integer_mean(x: Any, over: tuple[int, ...] | None, keepdims: bool) -> Any:
    """Rounds toward zero. Dividing before summing keeps the total in range."""
    count = math.prod(x.shape[axis] for axis in normalize_axis_tuple(over or range(x.ndim), x.ndim))
    if count == 0:
        raise ValueError("there are no elements, and an integer mean cannot be NaN")
    parts = np.divmod(x.astype(f"{x.dtype.kind}8"), count)
    whole, rest = (part.sum(over, keepdims=keepdims) for part in parts)
    floor = np.add(whole, rest // count)
    return floor + ((floor < 0) & (rest % count != 0))


def wrapping(x: Any) -> Any:
    """Integers as int64. Its sums and products wrap to those of any other, so one kernel serves."""
    return x.astype(np.int64, copy=False) if x.dtype.kind in "iu" else x
