"""Tracks which traced values would share memory as arrays, and which parts are out of date.

A traced value never changes: `a += b` gives a new one. In a plain call, every other name and view
of `a` would see the write. So the elements of `a` are marked, and reading a marked one raises.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .dims import UnknownSizeError

# While one side of a branch runs: the marks that each memory had before that side wrote to it.
_before: ContextVar[dict[Memory, Any] | None] = ContextVar("opgen_marks_before", default=None)


class Memory:
    """The memory of one array and its views."""

    marks: Any = None  # the overwritten elements: None, True for all, or a flat mask
    # Memories that this one may be a part of, at an unknown place, and those that may be its parts.
    sources: tuple[Memory, ...] = ()
    parts: list[Memory] | None = None

    def __init__(self, shape: Any) -> None:
        self.shape = shape

    def mark(self, elements: Any) -> None:
        """Marks elements as overwritten: True for all, or an index into the flat array."""
        if self.marks is True:
            return
        before = _before.get()
        if before is not None and self not in before:
            before[self] = None if self.marks is None else self.marks.copy()
        if elements is True:
            self.marks = True
            return
        if self.marks is None:
            self.marks = np.zeros(math.prod(self.shape), bool)
        self.marks[elements] = True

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

    Their positions are worked out only after a write to a view, so other code pays nothing.
    """

    __slots__ = ("argument", "is_writable", "memory", "parent", "pick", "positions")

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
        self.positions: Any = None

    def view(self, pick: Callable[[Any, Any], Any], argument: Any, writable: bool = True) -> Region:
        return Region(self.memory, self, pick, argument, writable and self.is_writable)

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
        """Whether any element is marked. The engine asks this of every value that an op reads."""
        marks = self.memory.marks
        if marks is None or marks is True:
            return marks is True
        try:
            return self.parent is None or bool(marks[self.located()].any())
        except UnknownSizeError:  # inference has no values for it, so none can be out of date
            return False

    def overwrite(self) -> None:
        if self.parent is None or self.located().size:
            self.memory.mark(self.parent is None or self.located())
            if self.memory.sources or self.memory.parts:
                self.memory.mark_relatives()


@contextmanager
def writes_held_back(held: list[tuple[Memory, Any]]) -> Iterator[None]:
    """Undoes the marks made in this context, and collects them in `held` for `release`.

    It wraps one side of a branch, whose writes the other side must not see.
    """
    before: dict[Memory, Any] = {}
    token = _before.set(before)
    try:
        yield
    finally:
        _before.reset(token)
        for memory, marks in before.items():
            held.append((memory, memory.marks))
            memory.marks = marks


def release(held: list[tuple[Memory, Any]]) -> None:
    for memory, marks in held:
        memory.mark(marks)
