"""Computes with the values of an array form, and leaves out what is known beforehand."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._calls.operands import cast
from .fields import Axis, Field, Stage, elementwise, in_order
from .integers import LOWEST, ZERO, Linear, Term, fits

# A NumPy scalar if it is known. Else a Linear if it is an int64, and a Field if not.
Operand = Any

_MOST_TERMS = 6  # of a sum that is left undone; a running count would grow with each step
# For each order: the sign of `a - b`, and what is added to it, to be at least 0 where it holds.
_ORDERS: dict[object, tuple[int, int]] = {
    np.less: (-1, -1),
    np.less_equal: (-1, 0),
    np.greater: (1, -1),
    np.greater_equal: (1, 0),
}


def is_known(operand: Operand) -> bool:
    return isinstance(operand, np.generic)


def may_hold(condition: Operand) -> bool:
    return not is_known(condition) or bool(condition)


def as_linear(operand: Operand) -> Linear:
    return operand if isinstance(operand, Linear) else Linear(int(operand), {})


def from_linear(linear: Linear) -> Operand:
    return linear if linear.terms else np.int64(linear.start)


def from_field(field: Field, *bounds: Any, **facts: Any) -> Operand:
    """The other arguments say what is known of an int64, as for a `Term`."""
    if is_known(field.array):
        return field.array
    is_index = field.array.dtype == np.int64
    return Linear(0, {Term(field, *bounds, **facts): 1}) if is_index else field


def bounds_of(*operands: Operand) -> tuple[int, ...]:
    """Bounds that hold for them all, if they are int64."""
    if not _is_index(operands[0]):
        return ()
    lows, highs = zip(*(as_linear(each).bounds() for each in operands), strict=True)
    return min(lows), max(highs)


def varies_along(operand: Operand) -> tuple[Axis, ...]:
    if not isinstance(operand, Linear):
        return () if is_known(operand) else operand.axes
    sources = (term.source for term in operand.terms)
    return in_order(
        a for each in sources for a in ([each] if isinstance(each, Axis) else each.axes)
    )


def _is_index(operand: Operand) -> bool:
    return isinstance(operand, Linear | np.int64)


class Arithmetic:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def field(self, operand: Operand) -> Field:
        """The operand's values. They are not cached: an array made in JAX's loop ends with it."""
        if not isinstance(operand, Linear):
            return Field(operand) if is_known(operand) else operand
        parts = [Field(np.int64(operand.start))] if operand.start else []
        for term, factor in operand.terms.items():
            part = self.stage.steps(term.source) if isinstance(term.source, Axis) else term.source
            parts.append(part if factor == 1 else Field(part.array * factor, part.axes))
        return functools.reduce(functools.partial(elementwise, np.add), parts)

    def computed(self, function: Callable[..., Any], *operands: Operand) -> Field:
        return elementwise(function, *map(self.field, operands))

    def apply(self, function: Callable[..., Any], *operands: Operand) -> Operand:
        if all(map(is_known, operands)):
            return function(*operands)[()]
        if function in (np.logical_and, np.logical_or) and any(map(is_known, operands)):
            known, other = operands if is_known(operands[0]) else operands[::-1]
            return other if known == (function is np.logical_and) else known
        if all(map(_is_index, operands)):
            return self.on_indices(function, operands)
        return from_field(self.computed(function, *operands))

    def on_indices(self, function: Callable[..., Any], operands: Any) -> Operand:
        a, b = as_linear(operands[0]), as_linear(operands[-1])

        def unknown(*bounds: int, **facts: Any) -> Operand:
            return from_field(self.computed(function, *operands), *bounds, **facts)

        if exact := _linear_result(function, a, b):
            numbers = exact.start, *exact.terms.values(), *exact.bounds()
            if not fits(min(numbers), max(numbers)):
                return unknown(unwrapped=exact)
            return (
                unknown(*exact.bounds()) if len(exact.terms) > _MOST_TERMS else from_linear(exact)
            )
        if function in _ORDERS:
            sign, shift = _ORDERS[function]
            low, high = (fact := Linear(shift, {}).plus(a.plus(b, -1), sign)).bounds()
            return np.bool_(low >= 0) if low >= 0 or high < 0 else unknown()._replace(fact=fact)
        if function in (np.equal, np.not_equal):
            low, high = a.plus(b, -1).bounds()
            is_decided = low == high or low > 0 or high < 0
            return function(low == high == 0, True) if is_decided else unknown()
        if function in (np.minimum, np.maximum):
            (low, high), picks = a.plus(b, -1).bounds(), min if function is np.minimum else max
            if low >= 0 or high <= 0:
                return operands[(low >= 0) == (picks is min)]
            return unknown(*map(picks, a.bounds(), b.bounds()), choices=(a, b), picks=picks)
        if function is np.remainder and b.low() > 0:
            return operands[0] if a.low() >= 0 and a.high() < b.low() else unknown(0, b.high() - 1)
        if function is np.multiply or (function is np.floor_divide and b.low() > 0):
            combined = operator.mul if function is np.multiply else operator.floordiv
            ends = sorted(combined(x, y) for x in a.bounds() for y in b.bounds())
            return unknown(ends[0], ends[-1]) if fits(ends[0], ends[-1]) else unknown()
        if function is np.absolute and a.low() > LOWEST:
            return unknown(0, max(-a.low(), a.high()))
        return unknown()

    def where(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        if is_known(condition):
            return a if condition else b
        found = self.computed(np.where, condition, a, b)
        if not _is_index(a):
            return found
        sides, fact = (as_linear(a), as_linear(b)), condition.fact
        opposite = fact and Linear(-1, {}).plus(fact, -1)
        lows, highs = zip(*map(Linear.bounds, sides, (fact, opposite)), strict=True)
        return from_field(found, min(lows), max(highs), choices=sides)

    def cast(self, operand: Operand, dtype: Any) -> Operand:
        field = self.field(operand)
        facts = (0, 1) if field.array.dtype == bool else ()
        return from_field(Field(cast(field.array, np.dtype(dtype)), field.axes), *facts)

    def all_of(self, *conditions: Operand) -> Operand:
        return functools.reduce(functools.partial(self.apply, np.logical_and), conditions, np.True_)

    def clamped(self, index: Operand, low: Operand, high: Operand) -> Operand:
        return self.apply(np.minimum, self.apply(np.maximum, index, low), high)


def _linear_result(function: Callable[..., Any], a: Linear, b: Linear) -> Linear | None:
    if function in (np.add, np.subtract):
        return a.plus(b, 1 if function is np.add else -1)
    if function is np.multiply and not (a.terms and b.terms):
        return a.times(b.start) if a.terms else b.times(a.start)
    return ZERO.plus(a, -1) if function is np.negative else None
