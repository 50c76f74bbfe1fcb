"""Where an array form is: inside which loops, and under which conditions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .fields import Axis, Stage
from .operands import Arithmetic, Operand, is_known


class Scope(Arithmetic):
    def __init__(self, stage: Stage, axes: Sequence[Axis]) -> None:
        """It starts with the `axes` of the loop dimensions."""
        super().__init__(stage)
        self.axes, self.conditions = [*axes], list[Operand]()

    @contextmanager
    def only_where(self, condition: Operand, *axes: Axis) -> Iterator[None]:
        before = self.axes, self.conditions
        self.axes = [*self.axes, *axes]
        self.conditions = self.conditions + [condition] * (not is_known(condition))
        yield
        self.axes, self.conditions = before
