"""Whether two results agree."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.dtypes import is_inexact
from .._core.trees import leaves
from .failures import shortened
from .report import CheckFailedError

# Errors allowed, relative to the largest expected magnitude. That has a floor, since results may
# cancel to near 0.
TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2, "float32": 1e-4, "complex64": 1e-4}
_DOUBLE_TOLERANCE = 1e-9


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _gaps(actual: Any, expected: Any) -> Any:
    actual, expected = np.asarray(actual).astype(complex), np.asarray(expected).astype(complex)
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0, np.nan_to_num(abs(actual - expected), nan=np.inf, posinf=np.inf))


def error_between(actual: Any, expected: Any) -> float:
    floor = 1 if expected.dtype.itemsize == 2 else 0.01
    sizes = abs(np.asarray(expected).astype(complex).ravel())
    return float(
        _gaps(actual, expected).max(initial=0) / sizes[np.isfinite(sizes)].max(initial=floor)
    )


def agree(
    actual: Any, expected: Any, what: str, reference: str, values: bool = True
) -> dict[str, float]:
    """Raises unless the results agree, and returns the worst error for each floating dtype."""
    ours, theirs = list(leaves(actual)), list(leaves(expected))
    if len(ours) != len(theirs):
        raise CheckFailedError(f"{what} gives {len(ours)} values, and {reference} {len(theirs)}")
    errors: dict[str, float] = {}
    for a, b in zip(ours, theirs, strict=True):
        if not (is_array(a) and is_array(b)):
            same = not values or a == b or a != a
        elif (a.shape, a.dtype) != (b.shape, b.dtype):
            found = (f"{each.dtype}{list(each.shape)}" for each in (a, b))
            raise CheckFailedError(f"{what} gives {next(found)}, and {reference} {next(found)}")
        elif values and is_inexact(b.dtype):
            error = error_between(a, b)
            errors[b.dtype.name] = max(error, errors.get(b.dtype.name, 0))
            same = error <= TOLERANCES.get(b.dtype.name, _DOUBLE_TOLERANCE)
        else:
            same = not values or np.array_equal(a, b)
        if not same:
            raise CheckFailedError(_disagreement(a, b, what, reference))
    return errors


def _disagreement(a: Any, b: Any, what: str, reference: str) -> str:
    """The message for two results that differ. For arrays, it shows the worst element."""
    if not (is_array(a) and is_array(b) and b.ndim):
        return f"{what} gives {shortened(str(a))}, and {reference} gives {shortened(str(b))}"
    gaps = _gaps(a, b) if b.dtype.kind not in "biu" else a != b
    at = np.unravel_index(np.argmax(gaps), gaps.shape)
    return (
        f"{what} gives {a[at]!s}, and {reference} gives {b[at]!s}, "
        f"at {[*map(int, at)]} of a result {b.dtype}{[*b.shape]}"
    )
