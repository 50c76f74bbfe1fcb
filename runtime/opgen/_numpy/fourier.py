"""Discrete Fourier transforms along one axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.numpy_ops import ops
from .layout import moveaxis
from .registry import implements, lacks_rank, tensor


def _register(original: Callable[..., Any], length_for: Callable[[Any], Any]) -> None:
    """`length_for` gives the default number of points, from the size of the axis."""

    @implements(original)
    def transform(a: Any, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
        a = tensor(a)
        dtype = original(np.zeros(2, a.dtype), norm=norm).dtype  # or NumPy's error for these
        if lacks_rank(a):
            return cast(a, dtype)
        rows = moveaxis(a, axis, -1)
        points = length_for(rows.shape[-1]) if n is None else n
        result = getattr(ops, original.__name__)(rows, points, norm or "backward", dtype)
        return moveaxis(result, -1, axis)


_register(np.fft.fft, lambda size: size)
_register(np.fft.ifft, lambda size: size)
_register(np.fft.rfft, lambda size: size)
_register(np.fft.irfft, lambda size: 2 * (size - 1))
