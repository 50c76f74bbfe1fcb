"""For ops that hand a gradient to the operands of a comparison."""

from typing import Any

import numpy as np

from .precision import wide


def share(gradient: Any, loses: Any, ties: Any) -> Any:
    """Half of an odd integer rounds toward zero."""
    half = (gradient - np.fmod(gradient, 2)) // 2 if gradient.dtype.kind in "iu" else gradient / 2
    return np.where(loses, 0, np.where(ties, half, gradient))


def summed_like(model: Any, value: Any) -> Any:
    """Sums over the axes along which `model` was broadcast."""
    extra = value.ndim - model.ndim
    axes = [*range(extra), *(extra + axis for axis, size in enumerate(model.shape) if size == 1)]
    if not axes:
        return value
    total = np.sum(value, tuple(axes), dtype=wide(value.dtype))
    return np.reshape(total, model.shape)
