"""What the NumPy form of a formula with loops calls.

It runs on plain numbers, or on those of `jvp` and `jet`, for the derivatives that are not compiled.
"""

from __future__ import annotations

import copy
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .._core.trace import Traced


class Memory:
    """An array's elements in C order, and where each slice starts among them.

    A slice and an offset may be arrays, with one entry for each of the steps that run together.
    """

    def __init__(self, data: Any, starts: Any = (0,), size: int | None = None) -> None:
        self._data, self._starts, self._size = data, starts, len(data) if size is None else size
        self._is_paired = False  # whether it holds the parts of complex numbers, side by side
        # Once it holds traced values: their trace, and a memory for each of their parts, which are
        # the value and then its derivatives.
        self._traced: tuple[Any, list[Memory]] | None = None

    @classmethod
    def new(cls, dtype: Any, *shape: Any, lanes: Any = (0,)) -> Memory:
        """A temporary array. Each of the `lanes` has a slice, of the largest size among them."""
        size = math.prod(max(int(np.max(each)), 0) for each in shape)
        if size * len(lanes) >= 2**59:
            raise MemoryError("there is no memory for its work arrays")
        return cls(np.zeros(size * len(lanes), dtype), np.asarray(lanes) * size, size)

    @classmethod
    def _of(cls, array: Any, rank: int, loop: Sequence[int]) -> Memory:
        if isinstance(array, Traced):
            trace: Any = array.owner
            value, *others = trace.parts(array)
            memory = cls._of(value, rank, loop)
            if trace.link(array) is not None:
                parts = (memory._zeros() if p is None else cls._of(p, rank, loop) for p in others)
                memory._traced = trace, [copy.copy(memory), *parts]
            return memory
        array = np.asarray(array)
        outer, is_paired = array.ndim - rank, array.dtype.kind == "c"
        array = array[(*(slice(None if step else 1) for step in array.strides[:outer]), ...)]
        if is_paired:
            array = array[..., None].view(array.real.dtype)
        own, size = array.shape[:outer], math.prod(array.shape[outer:])
        starts = np.arange(math.prod(own)).reshape(own) * size
        memory = cls(array.reshape(-1), np.broadcast_to(starts, loop).reshape(-1), size)
        memory._is_paired = is_paired
        return memory

    def _zeros(self) -> Memory:
        zeros = copy.copy(self)
        zeros._data, zeros._traced = np.zeros_like(self._data), None
        return zeros

    def _from(self, position: int) -> _Shifted:
        return _Shifted(self, position * (len(self._starts) > 1))

    def _whole(self, shape: Sequence[int]) -> Any:
        if not self._traced:
            dtype = np.result_type(self._data, 1j) if self._is_paired else self._data.dtype
            return self._data.view(dtype).reshape(shape)
        trace, memories = self._traced
        return trace.joined([memory._whole(shape) for memory in memories])

    def load(self, position: Any, offset: Any) -> Any:
        """An offset that is out of range reads some other element."""
        if self._traced:
            trace, memories = self._traced
            return trace.joined([memory.load(position, offset) for memory in memories])
        if not self._size:
            return np.zeros(np.broadcast(position, offset).shape, self._data.dtype)[()]
        return self._data.take(self._starts[position] + offset, mode="clip")

    def add(self, position: Any, offset: Any, value: Any, mask: Any) -> None:
        self._write(position, offset, value, mask, adds=True)

    def store(self, position: Any, offset: Any, value: Any, mask: Any) -> None:
        self._write(position, offset, value, mask, adds=False)

    def _write(self, position: Any, offset: Any, value: Any, mask: Any, adds: bool) -> None:
        if isinstance(value, Traced) and (
            not self._traced or value.owner.level > self._traced[0].level
        ):
            owner: Any = value.owner
            zeros = (self._zeros() for _ in owner.parts(value)[1:])
            self._traced = owner, [copy.copy(self), *zeros]
        if self._traced:
            trace, memories = self._traced
            for memory, part in zip(memories, trace.parts(value), strict=True):
                memory._write(position, offset, 0.0 if part is None else part, mask, adds)
            return
        at, counts = self._starts[position] + offset, mask & (offset >= 0) & (offset < self._size)
        if not (at.ndim or counts.ndim or np.ndim(value)):
            if counts:
                self._data[at] = self._data[at] + value if adds else value
            return
        at, value, counts = np.broadcast_arrays(at, value, counts)
        if adds:
            np.add.at(self._data, at[counts], value[counts])
        else:
            self._data[at[counts]] = value[counts]


class _Shifted:
    """A memory whose first slice is a later one of another."""

    def __init__(self, memory: Memory, first: int) -> None:
        self.load = lambda at, *rest: memory.load(at + first, *rest)
        self.add = lambda at, *rest: memory.add(at + first, *rest)
        self.store = lambda at, *rest: memory.store(at + first, *rest)


def steps(
    *ends: Any, together: int = 0, is_reversed: bool = False, mask: Any = True
) -> Iterator[Any]:
    """The values of a loop's counter: one by one, or so many `together` as arrays.

    Ends that differ among lanes give the steps that any lane in the `mask` takes.
    """
    first, last = (0, *ends)[-2:]
    if np.ndim(first) or np.ndim(last):
        first, last, mask = np.broadcast_arrays(first, last, mask)
        first, last = (first[mask].min(), last[mask].max()) if mask.any() else (0, 0)
    if not together:
        return map(np.int64, range(first, last)[:: -1 if is_reversed else 1])
    return (np.arange(at, min(at + together, last)) for at in range(first, last, together))


def is_nonzero(value: Any) -> Any:
    """Whether a value, or any derivative that it carries, is not 0."""
    if not (isinstance(value, Traced) and value.is_layer):
        return np.False_ if value is None else value != 0
    trace: Any = value.owner
    return functools.reduce(operator.or_, map(is_nonzero, trace.parts(value)))


def fail(kind: type[Exception], text: str, mask: Any, *numbers: Any) -> NoReturn:
    """Raises an error, with the numbers of the first step where `mask` holds."""
    mask, *values = np.broadcast_arrays(mask, *numbers)
    raise kind(text.format(*(value[mask][0] for value in values)))
