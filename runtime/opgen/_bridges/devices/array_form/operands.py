"""Computes with the values of an array form, and leaves out what is known beforehand."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._calls.operands import cast
from .fields import Axis, Field, Stage, elementwise, in_order
from .integers import HIGHEST, LOWEST, ZERO, Linear, Term

# A NumPy scalar if it is known. Else a Linear if it is an int64, and a Field if not.
Operand = Any

_ORDERS: dict[object, Callable[[int, int], bool]] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def is_known(operand: Operand) -> bool:
    return isinstance(operand, np.generic)


def may_hold(condition: Operand) -> bool:
    return not is_known(condition) or bool(condition)


def as_linear(operand: Operand) -> Linear:
    return operand if isinstance(operand, Linear) else Linear(int(operand), {})


def from_linear(linear: Linear) -> Operand:
    return linear if linear.terms else np.int64(linear.start)


def from_field(field: Field, *facts: Any) -> Operand:
    """The `facts` about an int64 are those that `Term` takes."""
    if is_known(field.array):
        return field.array
    return Linear(0, {Term(field, *facts): 1}) if field.array.dtype == np.int64 else field


def varies_along(operand: Operand) -> tuple[Axis, ...]:
    if not isinstance(operand, Linear):
        return () if is_known(operand) else operand.axes
    sources = (term.source for term in operand.terms)
    return in_order(
        a for each in sources for a in ([each] if isinstance(each, Axis) else each.axes)
    )


def _is_index(operand: Operand) -> bool:
    return isinstance(operand, Linear | np.int64)


def _fits(low: int, high: int) -> bool:
    """Whether an int64 with these bounds has not wrapped around."""
    return low >= LOWEST and high <= HIGHEST


class Arithmetic:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def field(self, operand: Operand) -> Field:
        """It keeps nothing for another call, as an array made inside a loop of JAX ends with it."""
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
            return from_field(self.computed(function, *operands))
        if function in (np.logical_and, np.logical_or) and any(map(is_known, operands)):
            known, other = operands if is_known(operands[0]) else operands[::-1]
            return other if known == (function is np.logical_and) else known
        if all(map(_is_index, operands)):
            return self.on_indices(function, operands)
        return from_field(self.computed(function, *operands))

    def on_indices(self, function: Callable[..., Any], operands: Any) -> Operand:
        a, b = as_linear(operands[0]), as_linear(operands[-1])
        facts: tuple[Any, ...] = ()
        if (exact := _linear_result(function, a, b)) and _fits(exact.low(), exact.high()):
            numbers = exact.start, *exact.terms.values()
            if _fits(min(numbers), max(numbers)):
                return from_linear(exact)
        elif function in (*_ORDERS, np.equal, np.not_equal, np.minimum, np.maximum):
            gap = a.plus(b, -1)
            low, high = gap.low(), gap.high()
            if function in _ORDERS:
                if (holds := _ORDERS[function](low, 0)) == _ORDERS[function](high, 0):
                    return np.bool_(holds)
            elif function in (np.equal, np.not_equal):
                if low == high or low > 0 or high < 0:
                    return function(low == high == 0, True)
            elif low >= 0 or high <= 0:
                return operands[(low >= 0) == (function is np.minimum)]
            else:
                picks = min if function is np.minimum else max
                facts = picks(a.low(), b.low()), picks(a.high(), b.high()), (a, b), picks
        elif function is np.remainder and b.low() > 0:
            if a.low() >= 0 and a.high() < b.low():
                return operands[0]
            facts = 0, b.high() - 1
        elif function is np.multiply or (function is np.floor_divide and b.low() > 0):
            combined = operator.mul if function is np.multiply else operator.floordiv
            ends = [combined(x, y) for x in (a.low(), a.high()) for y in (b.low(), b.high())]
            facts = (min(ends), max(ends)) if _fits(min(ends), max(ends)) else ()
        elif function is np.absolute and a.low() > LOWEST:
            facts = 0, max(-a.low(), a.high())
        return from_field(self.computed(function, *operands), *facts)

    def where(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        if is_known(condition):
            return a if condition else b
        facts: tuple[Any, ...] = ()
        if _is_index(a):
            sides = as_linear(a), as_linear(b)
            facts = min(map(Linear.low, sides)), max(map(Linear.high, sides)), sides
        return from_field(self.computed(np.where, condition, a, b), *facts)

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
