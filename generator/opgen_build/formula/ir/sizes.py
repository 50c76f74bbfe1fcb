"""Arithmetic on sizes and indices, simplified by what can be proved about them.

Its results are host integers where Python can compute them, and int64 values otherwise.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from . import builder
from . import functions as fn
from .bounds import Bounds, Polynomial, constant, plus, split, times
from .graph import PY_INT, Graph, Level, Node
from .kinds import Kind
from .promotion import cast

Integer = Node | int


def is_known(size: Node, value: int) -> bool:
    return size.op in (Kind.LITERAL, Kind.CONST) and size.value == value


class Sizes:
    def __init__(self, graph: Graph, bounds: Bounds) -> None:
        self.graph, self.bounds = graph, bounds

    def of(self, value: Integer) -> Node:
        """An integer or a bool, as a size."""
        graph = self.graph
        if isinstance(value, int):
            return graph.literal(value)
        if value.op is Kind.CONST and isinstance(value.value, int):
            return graph.literal(int(value.value))
        if value.op is Kind.UNIFORM and value.args[0].type == PY_INT:
            return value.args[0]
        return value if value.type == PY_INT else cast(graph, value, "int64")

    def index(self, value: Integer) -> Node:
        """An integer or a bool, as an int64."""
        return cast(self.graph, self.of(value), "int64")

    def _apply(self, function: fn.Function, *args: Integer) -> Node:
        return builder.call(self.graph, function, [*map(self.of, args)])

    def simplest(self, node: Integer) -> Node:
        """One node for all the ways to write a polynomial. What Python can add comes last."""
        node = self.of(node)
        if node.may_fail:  # a polynomial leaves out the checks
            return node
        return self.node_of(self._undivided(self.bounds.polynomial(node)))

    def _undivided(self, polynomial: Polynomial) -> Polynomial:
        """Puts `a` in place of `a // b * b + a % b`, as a reshaped array's offset has it."""
        for term, count in polynomial.items():
            if len(term) == 1 and term[0].op is fn.REMAINDER:
                a, b = map(self.bounds.polynomial, term[0].args)
                quotient = self.graph.node(fn.FLOOR_DIVIDE, term[0].args, term[0].type)
                if split(polynomial, quotient)[0] == plus({}, b, count) and self._is_divisor(b):
                    whole = plus(times({(quotient,): 1}, b), {term: 1})
                    return plus(polynomial, plus(a, whole, -1), count)
        return polynomial

    def _is_divisor(self, size: Polynomial) -> bool:
        return self.bounds.holds(plus(size, constant(-1)))

    def node_of(self, polynomial: Polynomial) -> Node:
        def total(terms: Iterable[tuple[Node, ...]]) -> Node | None:
            found = None
            for term in sorted(terms, key=lambda t: (polynomial[t] < 0, not t, [a.id for a in t])):
                count = abs(polynomial[term]) if found else polynomial[term]
                factors = [*sorted(term, key=lambda atom: atom.level)]
                factors[:0] = [self.of(count)] if count != 1 or not term else []
                part = reduce(lambda a, b: self._apply(fn.MULTIPLY, a, b), factors)
                sign = fn.ADD if polynomial[term] > 0 else fn.SUBTRACT
                found = self._apply(sign, found, part) if found else part
            return found

        on_host = {term for term in polynomial if all(atom.level == Level.HOST for atom in term)}
        varying, fixed = total(polynomial.keys() - on_host), total(on_host)
        if varying and fixed:
            return self._apply(fn.ADD, varying, fixed)
        return varying or fixed or self.of(0)

    def add(self, a: Integer, b: Integer) -> Node:
        return self.simplest(self._apply(fn.ADD, a, b))

    def subtract(self, a: Integer, b: Integer) -> Node:
        return self.simplest(self._apply(fn.SUBTRACT, a, b))

    def multiply(self, a: Integer, b: Integer) -> Node:
        if is_known(self.of(a), 1):
            return self.of(b)
        return self.simplest(self._apply(fn.MULTIPLY, a, b))

    def product(self, sizes: Iterable[Node]) -> Node:
        return reduce(self.multiply, sizes, self.of(1))

    def divide(self, a: Integer, b: Integer) -> tuple[Node, Node]:
        """The quotient and the remainder for b >= 0. They never raise: 0 divides as 1 does."""
        a, b = self.of(a), self.larger(b, 1)
        if is_known(b, 1):
            return a, self.of(0)
        return self._apply(fn.FLOOR_DIVIDE, a, b), self._apply(fn.REMAINDER, a, b)

    def less(self, a: Integer, b: Integer) -> Node:
        a, b = self.of(a), self.of(b)
        if self.bounds.at_most(a, b, gap=1):
            return self.graph.literal(True)
        if self.bounds.at_most(b, a):
            return self.graph.literal(False)
        return self._apply(fn.LESS, a, b)

    def required(self, test: Node) -> list[Polynomial]:
        """The facts that follow from a condition. With `a % b == 0`, `a // b * b` is `a`."""
        facts = self.bounds.implied(test)
        if test.op is fn.EQUAL and test.args[0].op is fn.REMAINDER and is_known(test.args[1], 0):
            a, b = test.args[0].args
            whole = self._apply(fn.MULTIPLY, self._apply(fn.FLOOR_DIVIDE, a, b), b)
            facts += self.bounds.implied(self._apply(fn.EQUAL, a, whole))
        return facts

    def differ(self, a: Integer, b: Integer) -> Node:
        a, b = self.of(a), self.of(b)
        if self.bounds.equal(a, b):
            return self.graph.literal(False)
        return self._apply(fn.NOT_EQUAL, a, b)

    def either(self, a: Node, b: Node) -> Node:
        """`a or b`, for conditions."""
        for one, other in (a, b), (b, a):
            if one.op is Kind.LITERAL:
                return one if one.value else other
        return builder.call(self.graph, fn.LOGICAL_OR, (a, b))

    def where(self, condition: Node, yes: Integer, no: Integer) -> Node:
        yes, no = self.of(yes), self.of(no)
        if condition.op is Kind.LITERAL or yes is no:
            return yes if condition.value else no
        return builder.where(self.graph, condition, yes, no)

    def larger(self, a: Integer, b: Integer) -> Node:
        a, b = self.of(a), self.of(b)
        terms = self.bounds.polynomial(a)
        match [term for term in terms if term] if is_known(b, 0) and not a.may_fail else []:
            # A slice of a slice: max(max(n, 0) - 1, 0) is max(n - 1, 0).
            case [(inner,)] if inner.op is fn.MAXIMUM and is_known(inner.args[1], 0):
                if terms[inner,] == 1 and terms.get((), 0) < 0:
                    a = self.add(inner.args[0], terms[()])
        return self._extreme(fn.MAXIMUM, a, b)

    def smaller(self, a: Integer, b: Integer) -> Node:
        return self._extreme(fn.MINIMUM, self.of(a), self.of(b))

    def _extreme(self, function: fn.Function, a: Node, b: Node) -> Node:
        for low, high in (a, b), (b, a):
            chosen, other = (high, low) if function is fn.MAXIMUM else (low, high)
            if not other.may_fail and self.bounds.at_most(low, high):
                return chosen
        return self._apply(function, a, b)

    def within(self, first: Node, last: Node, extent: Node) -> tuple[Node, ...]:
        """The ends of a window, cut to a loop's extent. An int32 stays one, to take less room."""
        if last.type == "int32" and extent.op is Kind.LITERAL and is_known(first, 0):
            return self.graph.const(0, "int32"), builder.call(
                self.graph, fn.MINIMUM, [last, extent]
            )
        return self.index(self.larger(first, 0)), self.index(self.smaller(last, extent))

    def steps(self, distance: Integer, step: Integer) -> Node:
        """How many of 0, step, 2 * step, ... lie below `distance`, for a positive step."""
        if is_known(self.of(step), 1):
            return self.larger(distance, 0)
        quotient = self.divide(self.subtract(self.larger(distance, 0), 1), step)[0]
        return self.add(quotient, 1)

    def offset(self, indices: Iterable[Node], shape: Iterable[Node]) -> Node:
        """The place of an element in C order."""
        total = self.of(0)
        for index, size in zip(indices, shape, strict=True):
            total = self.add(self.multiply(total, size), index)
        return total
