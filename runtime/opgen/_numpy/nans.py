"""Reductions that pass over NaN.

Each NaN is replaced before any arithmetic, and a slice that has no result gets its NaN last. So a
NaN has a gradient of 0, and spoils no other.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dtypes import as_dtype, is_float
from .._core.trace import ambient, for_any_item
from . import reductions
from .arithmetic import where
from .reductions import all_, safe_root, squared, sum_
from .registry import FUNCTIONS, implements, tensor


def _is_inexact(a: Any) -> bool:
    return a.dtype.kind in "fc"  # NumPy leaves the NaN of a bfloat16 in, but for nanmax and nanmin


def _replacing(reduce: Callable[..., Any], neutral: int) -> Callable[..., Any]:
    @functools.wraps(reduce)  # for its signature
    def without_nan(a: Any, *args: Any, **options: Any) -> Any:
        return reduce(where(np.isnan(a), neutral, a) if _is_inexact(a) else a, *args, **options)

    return without_nan


FUNCTIONS[np.nansum] = _replacing(sum_, 0)
FUNCTIONS[np.nanprod] = _replacing(reductions.prod, 1)
FUNCTIONS[np.nancumsum] = _replacing(reductions.cumsum, 0)
FUNCTIONS[np.nancumprod] = _replacing(reductions.cumprod, 1)
FUNCTIONS[np.nanargmax] = reductions.position_by("nanargmax")
FUNCTIONS[np.nanargmin] = reductions.position_by("nanargmin")


def _warn(condition: Any, message: str) -> None:
    """Warns in NumPy's words, so that a filter for a plain call also serves a traced one."""
    if ambient.get() is None and for_any_item(condition):
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _extreme(reduce: Callable[..., Any], join: np.ufunc, neutral: float) -> Callable[..., Any]:
    def extreme(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
        if not (_is_inexact(a) or is_float(a.dtype)):
            return reduce(a, axis, keepdims=keepdims, initial=initial)
        missing, start = np.isnan(a), None if initial is None else neutral
        present = where(missing, cast(neutral, a.dtype), a)
        found = reduce(present, axis, keepdims=keepdims, initial=start)
        found = where(all_(missing, axis, keepdims=keepdims), cast(np.nan, a.dtype), found)
        if initial is not None:
            found = join(found, cast(tensor(initial), a.dtype))
        _warn(np.isnan(found), "All-NaN slice encountered")
        return found

    return extreme


FUNCTIONS[np.nanmax] = _extreme(reductions.max_, np.fmax, -np.inf)
FUNCTIONS[np.nanmin] = _extreme(reductions.min_, np.fmin, np.inf)


def _average(
    terms: Any, missing: Any, axis: Any, dtype: Any, keepdims: bool, ddof: float = 0
) -> tuple[Any, Any]:
    """The sum of the terms that are there over their count less ddof, and where that has no value.

    The average is finite there too.
    """
    if dtype is not None and as_dtype(dtype).kind not in "fc":
        raise TypeError(f"the dtype must be inexact, as the array is, and not {as_dtype(dtype)}")
    total = sum_(where(missing, 0, terms), axis, dtype, keepdims=keepdims)
    count = sum_(~missing, axis, keepdims=keepdims) - ddof
    is_void = count <= 0
    return cast(total / where(is_void, 1, count), total.dtype), is_void


@implements(np.nanmean)
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    if not _is_inexact(a):
        return reductions.mean(a, axis, dtype, keepdims=keepdims)
    found, is_void = _average(a, np.isnan(a), axis, dtype, keepdims)
    _warn(is_void, "Mean of empty slice")
    return where(is_void, np.nan, found)


def _spread(finish: Callable[[Any], Any]) -> Callable[..., Any]:
    """The function that gives finish(variance)."""

    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        if correction is not None and ddof != 0:
            raise ValueError("give ddof or correction, and not both")
        ddof = correction or ddof
        if not _is_inexact(a):
            return finish(reductions.var(a, axis, dtype, ddof=ddof, keepdims=keepdims, mean=mean))
        missing = np.isnan(a)
        centre = _average(a, missing, axis, dtype, True)[0] if mean is None else mean
        squares = squared(where(missing, 0, cast(a - centre, a.dtype)))
        variance, is_void = _average(squares, missing, axis, dtype, keepdims, ddof)
        _warn(is_void, "Degrees of freedom <= 0 for slice.")
        return where(is_void, np.nan, finish(variance))

    return spread


FUNCTIONS[np.nanvar] = _spread(lambda variance: variance)
FUNCTIONS[np.nanstd] = _spread(lambda variance: safe_root(variance, 2))
