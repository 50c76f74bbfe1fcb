"""Copies of the arrays that a transform reads later, since the caller may write to them first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._calls.reach import may_reach
from ..._core.dtypes import is_inexact
from ..._core.trace import Traced
from ..._engine import copied
from ..batching import Batched

_WORTH_SHARING = 4096  # bytes; a smaller array is copied each time
_WORTH_DEFERRING = 2**15  # bytes; a smaller primal is copied before the function starts
_WORTH_BORROWING = 2**21  # bytes; a smaller primal is copied sooner than a function is searched


def _is_writable_item(value: Any) -> bool:
    """Whether `value` is a mapped array, which an in-place op can write to, and not a number."""
    return type(value) is Batched and value.stand_in is None


def snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not (value.size and 0 in value.strides):
        return copied(value)
    if _is_writable_item(value):
        return Batched(value.owner, snapshot(value.value))
    if not isinstance(value, np.ndarray):
        can_change = isinstance(value, Traced) and (value.sizes != () or value.memory is not None)
        return value.detached() if can_change else value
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


class Loans:
    """The primals that a transform works on in place, for good or at first.

    One that its function cannot write to is *borrowed*: it is copied only if something that
    outlasts the transform needs its values. Any other is *deferred*: it is copied when an op first
    takes it. A sparse gather does not count, so a table that has no other use is never copied.
    """

    def __init__(self, primals: Sequence[Any], function: Sequence[Any]) -> None:
        """`function` has the function, and the arguments that it gets beside the primals."""
        large = [
            each
            for each in primals
            if type(each) is np.ndarray
            and each.dtype.kind == "f"  # any other goes to the function as it is, to write to
            and each.nbytes >= _WORTH_BORROWING
            and each.flags.c_contiguous
        ]
        self.arrays = large if large and not may_reach(function, large) else []
        self.copies: dict[int, Any] = {}
        # By the id of a deferred primal's view: the view, until its copy takes its place.
        self.deferred: dict[int, Any] = {}
        self.tables: set[int] = set()  # the ids of the arrays that a sparse gather has taken

    def taken(self, primal: Any) -> Any:
        """What the transform works on: a view, which the caller cannot reshape, or a copy."""
        if type(primal) is not np.ndarray or primal.nbytes < _WORTH_DEFERRING:
            return snapshot(primal)
        if not is_inexact(primal.dtype):  # it goes to the function as it is, to write to
            return snapshot(primal)
        view = primal.view()
        if id(primal) not in map(id, self.arrays):
            self.deferred[id(view)] = view
        return view

    def current(self, value: Any) -> Any:
        """The copy of a deferred primal, if it has one yet. Else the value."""
        return self.deferred.get(id(value), value)

    def settled(self, value: Any) -> Any:
        """The copy of a deferred primal, which is made only once. Else the value."""
        if self.deferred.get(id(value)) is value is not None:
            self.deferred[id(value)] = snapshot(value)
        return self.current(value)

    def returned(self, value: Any) -> Any:
        """The value, or the same part of a copy if it lies in a borrowed array."""
        if not isinstance(value, np.ndarray):
            return value
        for at, array in enumerate(self.arrays):
            if not np.may_share_memory(value, array):
                continue
            low, high = np.lib.array_utils.byte_bounds(value)
            if not 0 <= low - (start := array.ctypes.data) <= high - start <= array.nbytes:
                continue  # it lies in another one, which overlaps this
            if at not in self.copies:
                self.copies[at] = copied(array)
            offset = value.ctypes.data - start
            return np.ndarray(value.shape, value.dtype, self.copies[at], offset, value.strides)
        return value
