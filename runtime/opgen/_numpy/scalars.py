"""Makes traced values act as the Python numbers that they stand for, which adapt to any dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls.arguments import is_weak
from .._core.trace import Traced, as_array


def weak_like(value: Any, *sources: Any) -> Any:
    """Marks a traced number as a Python scalar, if all its `sources` are Python scalars."""
    if all(map(is_weak, sources)) and isinstance(value, Traced) and value.dtype in (float, int):
        value.stand_in = 1.0 if value.dtype == float else 1
    return value


def as_argument(value: Any, given: Any) -> Any:
    """Makes the traced `value` act as `given` does: as a Python number, a scalar or an array."""
    if isinstance(given, np.ndarray) or (isinstance(given, Traced) and given.memory is not None):
        return as_array(value)
    return weak_like(value, given)


def as_python_would(result: Any, *operands: Any) -> Any:
    """Makes `result` a Python number if all the operands are. A bool stays NumPy's."""
    if not all(map(is_weak, operands)):
        return result
    if isinstance(result, tuple):
        return tuple(as_python_would(item) for item in result)
    if isinstance(result, Traced):
        return weak_like(result)
    return result.item() if result.dtype in (float, int) else result
