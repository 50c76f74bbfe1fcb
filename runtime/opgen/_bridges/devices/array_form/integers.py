"""What is known of an integer without running anything: its form, and its bounds.

So an index such as `i + 1` makes a slice, a test that always holds is dropped, and a loop whose
length varies gets an axis no longer than it needs.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .fields import Axis, Field

LOWEST, HIGHEST = -(2**63), 2**63 - 1
_DEEPEST = 4  # choices inside one another that a bound looks into; each triples its cost


@dataclass(eq=False)
class Term:
    """An integer that is no sum of others: a loop's counter, or what some operation gave."""

    source: Axis | Field
    low: int = LOWEST
    high: int = HIGHEST
    choices: Sequence[Linear] = ()  # it may be one of these
    picks: Callable[..., int] | None = None  # `min` or `max`, if no condition chooses among them
    unwrapped: Linear | None = None  # what it is, wherever that fits in 64 bits
    number: int = field(default_factory=itertools.count().__next__)


class Linear(NamedTuple):
    """A constant plus multiples of terms."""

    start: int
    terms: Mapping[Term, int]

    def plus(self, other: Linear, times: int = 1) -> Linear:
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + times * factor
        return Linear(self.start + times * other.start, {t: f for t, f in terms.items() if f})

    def times(self, factor: int) -> Linear:
        return ZERO.plus(self, factor)

    def low(self) -> int:
        return -self.times(-1).high()

    def high(self, depth: int = _DEEPEST) -> int:
        pairs = self.terms.items()
        plain = self.start + sum(f * (term.high if f > 0 else term.low) for term, f in pairs)
        open_terms = [term for term in self.terms if term.choices]
        if not (depth and open_terms and len(self.terms) > 1):
            return plain
        # Its choices may cancel against the other terms, as in min(i + 3, n) - i.
        term = max(open_terms, key=lambda each: each.number)
        factor = self.terms[term]
        rest = self.plus(Linear(0, {term: factor}), -1)
        found = [rest.plus(choice, factor).high(depth - 1) for choice in term.choices]
        is_least = term.picks is (min if factor > 0 else max)
        return min(plain, min(found) if is_least else max(found))

    def bounds(self, fact: Linear | None = None) -> tuple[int, int]:
        """Its least and its greatest value, where `fact >= 0`."""
        low, high = self.low(), self.high()
        if fact is None:
            return low, high
        low, high = max(low, self.plus(fact, -1).low()), min(high, self.plus(fact).high())
        term = next(iter(self.terms), None)
        if term and term.unwrapped and self == (0, {term: 1}):
            inner = term.unwrapped.bounds(fact)
            return (max(low, inner[0]), min(high, inner[1])) if fits(*inner) else (low, high)
        return low, high

    def as_slice(self, size: int) -> tuple[Axis, slice] | None:
        """The axis and the slice, if it rises evenly along one axis and stays below `size`."""
        if len(self.terms) != 1:
            return None
        [(term, step)], last = self.terms.items(), self.high()
        if isinstance(term.source, Axis) and step > 0 and self.start >= 0 and last < size:
            return term.source, slice(self.start, last + 1, step)
        return None


ZERO = Linear(0, {})


def fits(low: int, high: int) -> bool:
    """Whether an int64 with these bounds has not wrapped around."""
    return low >= LOWEST and high <= HIGHEST


def counter(axis: Axis) -> Linear:
    return Linear(0, {Term(axis, 0, axis.size - 1): 1} if axis.size > 1 else {})
