"""Replaces the wide values of a graph (see wide.py) with float arithmetic.

It runs after derivatives are taken.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import Function
from ..ir.graph import Graph, Level, Node, reachable
from ..ir.kinds import Kind
from .wide import Term, Wide, WideMath

_MOST_TERMS = 8  # most terms of a sum that share one shift

# For each function that grows like exp: the condition under which it is far from overflow, and the
# weight and exponent of its wide form elsewhere.
_GROWING = {
    fn.EXPM1: ("not a > 40", "1", "a"),
    fn.COSH: ("not abs(a) > 40", "0.5", "abs(a)"),
    fn.SINH: ("not abs(a) > 40", "0.5 * sign(a)", "abs(a)"),
}
# The logarithm of a wide number. Near 1 it uses the rounded value, as the parts would cancel.
_LOGARITHMS = {
    fn.WIDE_LOG: """(
        log(a if (near := sqrt(tiny) < a < sqrt(huge)) else mantissa) + (0 if near else exponent)
    )""",
    fn.LOG1P: "log(mantissa) + exponent if a > sqrt(huge) else log1p(a)",
}


class Expansion:
    """Builds each wide node both as a wide number and as a float, so its users can take either."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.math = graph, WideMath(graph)
        self.floats: dict[Node, Node] = {}
        self.numbers: dict[Node, Wide] = {}
        self.terms: dict[Node, list[Term]] = {}  # the terms of each sum

    def __call__(self, roots: Sequence[Node]) -> list[Node]:
        for node in reachable(roots):
            if node.is_wide and (number := self.widely(node)):
                self.numbers[node] = number
            value = self.as_float(node)
            # Spread it again: the part that varied along the row may have cancelled.
            self.floats[node] = self.graph.spread(value) if node.level == Level.ROW else value
        return [self.floats[root] for root in roots]

    def number(self, node: Node) -> Wide:
        return self.numbers.get(node) or self.math.of(self.floats[node])

    def as_float(self, node: Node) -> Node:
        if node.op in (fn.WIDE, fn.ROUNDED, fn.MANTISSA) or (node.is_wide and node.op is Kind.RULE):
            return self.floats[node.args[0]]
        if node.is_wide and node.op in (fn.MULTIPLY, fn.DIVIDE, fn.RATIO):
            return self.math.rounded(self.numbers[node])
        if node.op is fn.SHIFT:
            return self.math.shift(self.math.size(self.number(node.args[0])))
        if node.is_wide and node.op in _LOGARITHMS:
            return self.math.logarithm(self.number(node.args[0]), _LOGARITHMS[node.op])
        return self.graph.with_args(node, (self.floats[arg] for arg in node.args))

    def widely(self, node: Node) -> Wide | None:
        """The node as a wide number, or None if its function gives only an ordinary float."""
        math, a = self.math, self.floats[node.args[0]]
        match node.op:
            case fn.EXP:
                return Wide(exponent={a: 1})
            case fn.MANTISSA:
                return Wide(factors={a: 1})
            case fn.SIGMOID:
                below = evaluate(self.graph, "1 + exp(-a if a > 0 else a)", a=a)
                return Wide(None, {below: -1}, {evaluate(self.graph, "0 if a > 0 else a", a=a): 1})
            case Function(name) as function if function in _GROWING:
                near, weight, exponent = _GROWING[function]
                parts = f"{name}(a) if {near} else {weight}", f"0 if {near} else {exponent}"
                size, rest = (evaluate(self.graph, text, a=a) for text in parts)
                return Wide(size, exponent={rest: 1})
            case Kind.RULE | Kind.SPREAD:
                return self.number(node.args[0])
            case fn.NEGATIVE:
                return math.negative(self.number(node.args[0]))
            case fn.MULTIPLY:
                return math.multiply(*map(self.number, node.args))
            case fn.DIVIDE:
                return math.divide(*map(self.number, node.args))
            case fn.RATIO:
                return math.ratio(*map(self.number, node.args))
            case fn.ADD | fn.SUBTRACT | fn.SUM:
                self.terms[node] = self.terms_of(node)
                return math.total(self.terms[node])
            case Kind.WHERE:
                conditions = a, builder.apply(self.graph, "logical_not", a)
                branches = [
                    math.masked(self.number(branch), condition)
                    for branch, condition in zip(node.args[1:], conditions, strict=True)
                    if not (branch.op is Kind.CONST and branch.value == 0)
                ]
                return math.total([*map(Term, branches)]) if branches[1:] else branches[0]
        return None

    def terms_of(self, node: Node) -> list[Term]:
        """The terms of a sum, with nested sums flattened where that keeps the order of adding."""
        if node.op is fn.SUM:
            is_nested = node.args[0].op is fn.SUM and node.args[0] in self.terms
            [inner] = self.terms[node.args[0]] if is_nested else [Term(self.number(node.args[0]))]
            return [inner._replace(sums=(*inner.sums, node))]  # one shift serves all their axes

        def terms(operand: Node, most: int) -> list[Term]:
            found = self.terms.get(operand, [])
            if 0 < len(found) <= most and (operand.level, operand.indices) == (
                node.level,
                node.indices,
            ):
                return found
            return [Term(self.number(operand))]

        left, [right] = terms(node.args[0], _MOST_TERMS - 1), terms(node.args[1], 1)
        if node.op is fn.SUBTRACT:
            right = right._replace(number=self.math.negative(right.number))
        return [*left, right]


def expanded(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    return Expansion(graph)(roots)
