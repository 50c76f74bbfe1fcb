"""Compares a contestant's results with the float64 reference."""

from typing import Any

import numpy as np

from .cases import Case
from .contestants import as_tuple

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
        if (dtype, shape) != (case.dtype, expected.shape):
            return f"result {index} is {dtype} {shape}, not {case.dtype} {expected.shape}"
        if case.is_16_bit and hasattr(result, "float"):  # NumPy cannot read torch's bfloat16
            result = result.float()
        error = _relative_error(np.asarray(result).ravel(), expected.ravel())
        if not error <= TOLERANCES[case.dtype]:
            return f"result {index} is off by {error:.1e}"
    return None


def _relative_error(result: np.ndarray, expected: np.ndarray) -> float:
    worst = []
    for start in range(0, expected.size, BLOCK):
        block = slice(start, start + BLOCK)
        size = abs(expected[block])
        error = abs(result[block].astype(np.float64) - expected[block])
        worst.append(np.max(error / (size + size.mean())))
    return float(np.max(worst))
