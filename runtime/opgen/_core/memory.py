"""Tracks which traced values would share memory as arrays, and which parts are out of date.

A write computes a new value, which only the array that was written to gets. In a plain call, every
view of those elements would see it too. So they are marked with the time of the write, and reading
them through an older value raises.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import numpy as np

from .dims import TraceError, UnknownSizeError

# A mark that can be undone: its memory, its elements, their marks before, and its time.
_Undo = tuple["Memory", Any, Any, int]
# While one side of a branch runs: the marks that it has made.
_undo: ContextVar[list[_Undo] | None] = ContextVar("opgen_marks_to_undo", default=None)


class Memory:
    """The memory of one array and its views."""

    time = 0  # counts the writes
    # The time of the last write to each element, as a flat array. None before any write, and True
    # once no value of this memory can be read.
    marks: Any = None
    inference: object = None  # the trace of the infer that follows its writes, if any
    # Memories that this one may be a part of, at an unknown place, and those that may be its parts.
    sources: tuple[Memory, ...] = ()
    parts: list[Memory] | None = None
    has_copies = False  # whether one of its views may hold a copy of its elements
    lent: WeakSet[object] | None = None  # stands for the plain views of it that can be written to

    def __init__(self, shape: Any) -> None:
        self.shape = shape

    @property
    def is_one_array(self) -> bool:
        """Whether all its values really lie in one array, and would see a write to that."""
        return self.marks is None and not (self.has_copies or self.sources or self.parts)

    def mark(self, elements: Any, lasts: bool = False) -> None:
        """Marks elements as overwritten: True for all, or positions in the flat array.

        `writes_held_back` leaves alone a mark that `lasts`.
        """
        if self.marks is True:
            return
        if self.lent:
            raise TraceError(
                "an array cannot take a traced value while a plain view of it exists, as from "
                "np.asarray or .flat; take a copy with np.array instead"
            )
        self.time += 1
        if self.marks is None and elements is not True:
            self.marks = np.zeros(math.prod(self.shape), np.intp)
        if (undo := _undo.get()) is not None and not lasts:
            before = self.marks if elements is True else self.marks[elements]
            undo.append((self, elements, before, self.time))
        if elements is True:
            self.marks = True
        else:
            self.marks[elements] = self.time

    def may_lie_in(self, source: Memory) -> None:
        """Records that this may be a part of `source`. A write to either marks all the other."""
        self.sources += (source,)
        source.parts = source.parts or []
        source.parts.append(self)

    def mark_relatives(self) -> None:
        # Memories to visit, each with whether the write may lie in it and not only be seen by it.
        pending = [(self, True)]
        while pending:
            memory, holds = pending.pop()
            found = [(source, True) for source in memory.sources if holds]
            for other, other_holds in found + [(part, False) for part in memory.parts or ()]:
                if other is not self and other.marks is not True:
                    other.mark(True)
                    pending.append((other, other_holds))


class Region:
    """The elements of a memory that a value stands for: all, or `pick(parent's, argument)`.

    Their positions are worked out only after a write, so other code pays nothing.
    """

    __slots__ = (
        "argument", "is_exact", "is_writable", "memory", "origin", "parent", "pick", "positions",
        "time",
    )  # fmt: skip

    def __init__(
        self,
        memory: Memory,
        parent: Region | None = None,
        pick: Callable[[Any, Any], Any] | None = None,
        argument: Any = None,
        is_writable: bool = True,
    ) -> None:
        self.memory, self.parent, self.pick, self.argument = memory, parent, pick, argument
        self.is_writable = is_writable
        self.time: int = parent.time if parent else 0  # of the last write that the value has seen
        self.is_exact = True  # False if the value is only some part of these elements
        self.origin: tuple[Any, Any] | None = None  # the array and key, if indexing gave the view
        self.positions: Any = None

    def view(
        self,
        pick: Callable[[Any, Any], Any],
        argument: Any,
        writable: bool = True,
        may_be_a_copy: bool = True,
    ) -> Region:
        self.memory.has_copies |= may_be_a_copy
        pick = pick if self.is_exact else everything
        view = Region(self.memory, self, pick, argument, writable and self.is_writable)
        view.is_exact = self.is_exact
        return view

    def renewed(self) -> Region:
        """The same elements, for a value that has seen every write so far."""
        region = Region(self.memory, self.parent, self.pick, self.argument, self.is_writable)
        region.is_exact, region.origin = self.is_exact, self.origin
        region.positions, region.time = self.positions, self.memory.time
        return region

    def located(self) -> Any:
        """An array of each element's position in the flat memory."""
        chain = [self]  # a loop, not recursion, since chains of views can be long
        while chain[-1].positions is None and chain[-1].parent:
            chain.append(chain[-1].parent)
        if chain[-1].positions is None:
            chain[-1].positions = np.arange(math.prod(self.memory.shape)).reshape(self.memory.shape)
        for region in reversed(chain[:-1]):
            assert region.pick and region.parent
            region.positions = region.pick(region.parent.positions, region.argument)
        return self.positions

    @property
    def overwritten(self) -> bool:
        """Whether any element is out of date. The engine asks this of every value an op reads."""
        return self.time != self.memory.time and self.overwritten_outside(None)

    def overwritten_outside(self, part: Region | None) -> bool:
        """Whether any element that is not in `part` is out of date."""
        marks = self.memory.marks
        if marks is True:
            return True
        if marks is None or self.time == self.memory.time:
            return False
        try:
            if part is not None:
                marks = marks.copy()
                marks[part.located()] = 0
            return bool((marks[self.located()] > self.time).any())
        except UnknownSizeError:  # inference has no values for it, so none can be out of date
            return False

    def overwrite(self, lasts: bool = False) -> None:
        try:
            elements = self.parent is None or np.ravel(self.located())
        except UnknownSizeError:  # they may be any
            elements = np.arange(math.prod(self.memory.shape))
        if elements is True or elements.size:
            self.memory.mark(elements, lasts)
            if self.memory.sources or self.memory.parts:
                self.memory.mark_relatives()


def everything(positions: Any, _: object) -> Any:
    """The `pick` of a view that covers all of its parent."""
    return positions


@contextmanager
def writes_held_back(held: list[tuple[Memory, Any]]) -> Iterator[None]:
    """Undoes the marks made in this context, and collects them in `held` for `release`.

    It wraps one side of a branch, whose writes the other side must not see.
    """
    undo: list[_Undo] = []
    token = _undo.set(undo)
    try:
        yield
    finally:
        _undo.reset(token)
        for memory, elements, before, time in reversed(undo):
            if elements is True:
                memory.marks = before
                held.append((memory, True))
            elif (remains := memory.marks[elements] == time).any():
                memory.marks[elements[remains]] = before[remains]
                held.append((memory, elements[remains]))


def release(held: list[tuple[Memory, Any]]) -> None:
    """Makes the marks that `writes_held_back` has collected."""
    for memory, elements in held:
        memory.mark(elements)
