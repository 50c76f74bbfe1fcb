"""Power series in one real variable t, whose terms are computed when they are first needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

Needs = Iterator[tuple["Series", int]]  # each series, and the order up to which it must be known


class Series:
    """`terms[k]` is the coefficient of t ** k, or None for zero. The `step` computes more."""

    __slots__ = "step", "terms"

    def __init__(self, terms: list[Any], step: Step | None = None) -> None:
        self.terms, self.step = terms, step


class Step:
    """The recurrence that gives the terms of some series: those of the results of one call."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.outputs = [Series([value], self) for value in values]

    def extended(self, order: int) -> Needs:
        """Computes the terms up to `order`. It first yields each series that it is about to read.

        One of those may depend on a lower order of this step, which is then entered again.
        """
        raise NotImplementedError

    def missing(self, order: int) -> range:
        return range(len(self.outputs[0].terms), order + 1)

    def append(self, terms: Sequence[Any]) -> None:
        for output, term in zip(self.outputs, terms, strict=True):
            output.terms.append(term)


def extend(wanted: Sequence[Series], order: int) -> None:
    """Computes the terms up to `order`. It keeps its own stack, which grows with the order."""
    pending: list[Needs] = [((series, order) for series in wanted)]
    while pending:
        series, needed = next(pending[-1], (None, 0))
        if series is None:
            pending.pop()
        elif len(series.terms) <= needed:
            assert series.step is not None
            pending.append(series.step.extended(needed))
