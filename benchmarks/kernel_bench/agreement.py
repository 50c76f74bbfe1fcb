"""Compares a contestant's results with the float64 reference."""

from typing import Any

import numpy as np

from .case import Case, as_tuple, is_float

# Relative to an element's size plus its array's mean size. Loose enough for a peer that sums a
# million terms one by one, or rounds every step to 16 bits; a wrong formula is far outside.
TOLERANCES = {"float64": 1e-9, "float32": 1e-3, "float16": 1e-2, "bfloat16": 8e-2}
BLOCK = 1 << 15  # keeps the comparison's temporaries in cache


def disagreement(case: Case, results: Any, reference: tuple[np.ndarray, ...]) -> str | None:
    """Says what is wrong with `results`, if anything."""
    results = as_tuple(results)
    if len(results) != len(reference):
        return f"{len(results)} results instead of {len(reference)}"
    for index, (result, expected) in enumerate(zip(results, reference, strict=True)):
        dtype, shape = str(result.dtype).removeprefix("torch."), tuple(result.shape)
        wanted = case.dtype if is_float(expected) else expected.dtype.name
        if (dtype, shape) != (wanted, expected.shape):
            return f"result {index} is {dtype} {shape}, not {wanted} {expected.shape}"
        if hasattr(result, "detach"):  # NumPy cannot read torch's bfloat16
            result = result.detach().float() if case.is_16_bit else result.detach()
        tolerance = TOLERANCES[case.dtype]
        worst, wrong = _errors(np.asarray(result).ravel(), expected.ravel(), tolerance)
        if not np.isfinite(worst) or wrong > case.outliers * expected.size:
            return (
                f"result {index} is off in {wrong} of {expected.size} places, by up to {worst:.1e}"
            )
    return None


def _errors(result: np.ndarray, expected: np.ndarray, tolerance: float) -> tuple[float, int]:
    """The largest relative error, and how many are beyond the tolerance."""
    worst, wrong = [], 0
    for start in range(0, expected.size, BLOCK):
        wanted = expected[start : start + BLOCK].astype(np.float64, copy=False)
        size = abs(wanted)
        error = abs(result[start : start + BLOCK].astype(np.float64) - wanted)
        error /= size + (size.mean() or 1)
        worst.append(error.max())
        wrong += error.size - np.count_nonzero(error <= tolerance)
    return float(np.max(worst)), wrong
