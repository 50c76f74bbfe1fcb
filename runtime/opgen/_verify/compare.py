"""Whether two results agree."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._dtypes import is_float
from .._transforms.trees import leaves
from .report import CheckFailedError

# Relative to the largest expected magnitude, with a floor, since results may cancel to near 0.
TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2, "float32": 1e-4, "complex64": 1e-4}
_DOUBLE_TOLERANCE = 1e-9


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def error_between(actual: Any, expected: Any) -> float:
    floor = 1 if expected.dtype.itemsize == 2 else 0.01
    actual, expected = np.asarray(actual).astype(complex), np.asarray(expected).astype(complex)
    finite = np.isfinite(expected)
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    gaps = np.where(same, 0, np.nan_to_num(abs(actual - expected), nan=np.inf, posinf=np.inf))
    return float(gaps.max(initial=0) / abs(expected[finite]).max(initial=floor))


def agree(
    actual: Any, expected: Any, what: str, reference: str, values: bool = True
) -> dict[str, float]:
    """Returns the worst error for each floating dtype."""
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
        elif values and (is_float(b.dtype) or b.dtype.kind == "c"):
            error = error_between(a, b)
            errors[b.dtype.name] = max(error, errors.get(b.dtype.name, 0))
            same = error <= TOLERANCES.get(b.dtype.name, _DOUBLE_TOLERANCE)
        else:
            same = not values or np.array_equal(a, b)
        if not same:
            raise CheckFailedError(f"{what} gives\n{a}\n  and {reference} gives\n{b}")
    return errors
