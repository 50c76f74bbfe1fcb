"""Copies of the arrays that a transform reads later, since the caller may write to them first."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.trace import Traced, is_scalar
from ..._engine import copied
from ..batching import Batched

_WORTH_SHARING = 4096  # bytes; a smaller array is copied each time


def _is_writable_item(value: Any) -> bool:
    """Whether `value` is a mapped array, which an in-place op can write to, and not a number."""
    return type(value) is Batched and value.stand_in is None


def snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not (value.size and 0 in value.strides):
        return copied(value)
    if _is_writable_item(value):
        return Batched(value.owner, snapshot(value.value))
    if not isinstance(value, np.ndarray):
        return value.detached() if isinstance(value, Traced) and not is_scalar(value) else value
    distinct = tuple(slice(None if stride else 1) for stride in value.strides)
    return np.broadcast_to(value[distinct].copy("K"), value.shape)


class Snapshots:
    """A cache of snapshots, so that a loop's steps share one copy of an unchanged array."""

    def __init__(self) -> None:
        self.latest: dict[object, Any] = {}  # by the array's address and layout

    def of(self, value: Any) -> Any:
        if _is_writable_item(value):
            return Batched(value.owner, self.of(value.value))
        if type(value) is not np.ndarray or value.nbytes < _WORTH_SHARING or 0 in value.strides:
            return snapshot(value)
        place = value.ctypes.data, value.shape, value.strides, value.dtype
        earlier, bits = self.latest.get(place), f"u{min(8, value.itemsize)}"
        if earlier is None or value.itemsize > 8 or (earlier.view(bits) != value.view(bits)).any():
            earlier = self.latest[place] = snapshot(value)
        return earlier
