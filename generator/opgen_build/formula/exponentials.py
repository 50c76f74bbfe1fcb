"""Keeps a sum of exponentials in range where it is a denominator or under a logarithm.

Every term is divided by exp(shift), for a whole number near the largest exponent. Then
`a - shift` is exact where it matters, and the shift has no derivative.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .expressions import evaluate
from .ir import Graph, Level, Node

_MOST_TERMS = 16  # which keeps the cost linear where sums are reused

# A quotient's derivative divides by the sum twice, hence half of the range.
_SHIFT = "ceil(top) if isfinite(top) and not 0 <= top <= exp_limit / 2 else 0"
_PLAIN = "a * (half := exp(-0.5 * shift)) * half"
_EXPM1 = "exp(top - shift) * ((e := expm1(-a if a > 0 else a)) * (-1 if a > 0 else 1))"
# A term with a weight of 0 must neither set the shift nor overflow.
_WEIGHTED_TOP = "top if c != 0 else -inf"
_WEIGHTED_SHIFT = "shift if c != 0 else maximum(shift, ceil(top - log_huge))"
_LOG1P = "log1p(a) if shift == 0 else log(a + exp(-shift)) + shift"


class _Terms(NamedTuple):
    top: Callable[[], Node]  # about the logarithm of the largest
    scaled: Callable[[Node], Node]  # the value times exp(-shift), for a shift
    size: int


class Exponentials:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.found: dict[Node, _Terms] = {}
        self.compute = partial(evaluate, graph)

    def note(self, node: Node) -> None:
        """Operands are noted before their users."""
        if (terms := self.recognised(node)) and terms.size <= _MOST_TERMS:
            self.found[node] = terms

    def rescaled(self, node: Node) -> Node:
        if node.op not in ("divide", "log", "log1p") or node.args[-1] not in self.found:
            return node
        terms = self.found[node.args[-1]]
        top = self.compute("maximum(top, 0)" if node.op == "log1p" else "top", top=terms.top())
        shift = self.compute(_SHIFT, top=top)
        total = terms.scaled(shift)
        if node.op == "divide":
            return self.compute("a / b", a=self.terms(node.args[0]).scaled(shift), b=total)
        return self.compute(
            _LOG1P if node.op == "log1p" else "log(a) + shift", a=total, shift=shift
        )

    def terms(self, node: Node) -> _Terms:
        return self.found.get(node) or _Terms(
            lambda: self.graph.const(0, node.type),
            lambda shift: self.compute(_PLAIN, a=node, shift=shift),
            1,
        )

    def recognised(self, node: Node) -> _Terms | None:
        if node.op in ("exp", "expm1"):
            return self.exponential(node)
        match node.op, [arg in self.found for arg in node.args]:
            case "add" | "subtract", known if any(known):
                return self.sum_of_two(node)
            case "multiply", [True, True]:
                return self.product(*(self.found[arg] for arg in node.args))
            case ("multiply", [False, True] as known) | (
                "multiply" | "divide",
                [True, False] as known,
            ):
                return self.weighted(node, known.index(True))
            case "negative", [True]:
                terms = self.found[node.args[0]]
                return terms._replace(
                    scaled=lambda shift: self.compute("-a", a=terms.scaled(shift))
                )
            case "sum", [True]:
                return self.row_sum(self.found[node.args[0]])
        return None

    def exponential(self, node: Node) -> _Terms:
        a = node.args[0]
        top = partial(self.compute, "a" if node.op == "exp" else "a if a > 0 else 0", a=a)
        text = "exp(a - shift)" if node.op == "exp" else _EXPM1
        return _Terms(top, lambda shift: self.compute(text, a=a, top=top(), shift=shift), 1)

    def sum_of_two(self, node: Node) -> _Terms:
        a, b = map(self.terms, node.args)
        return _Terms(
            lambda: self.compute("maximum(a, b)", a=a.top(), b=b.top()),
            lambda shift: self.compute(f"{node.op}(a, b)", a=a.scaled(shift), b=b.scaled(shift)),
            a.size + b.size,
        )

    def product(self, a: _Terms, b: _Terms) -> _Terms:
        def scaled(shift: Node) -> Node:
            own = self.compute(_SHIFT, top=a.top())
            rest = self.compute("shift - own", shift=shift, own=own)
            return self.compute("a * b", a=a.scaled(own), b=b.scaled(rest))

        return _Terms(lambda: self.compute("a + b", a=a.top(), b=b.top()), scaled, a.size + b.size)

    def weighted(self, node: Node, position: int) -> _Terms:
        terms, weight = self.found[node.args[position]], node.args[1 - position]
        may_vanish = node.op == "multiply" and not (weight.op == "const" and weight.value)

        def top() -> Node:
            return self.compute(_WEIGHTED_TOP if may_vanish else "top", top=terms.top(), c=weight)

        def scaled(shift: Node) -> Node:
            if may_vanish:
                shift = self.compute(_WEIGHTED_SHIFT, shift=shift, top=terms.top(), c=weight)
            return self.compute(f"{node.op}(a, c)", a=terms.scaled(shift), c=weight)

        return _Terms(top, scaled, terms.size + 1)

    def row_sum(self, terms: _Terms) -> _Terms:
        def top() -> Node:
            return self.compute("_peak(top)", top=self.graph.spread(terms.top()))

        def scaled(shift: Node) -> Node:
            if shift.level < Level.ROW:
                return self.compute("sum(a)", a=terms.scaled(shift))
            own = self.compute(_SHIFT, top=top())
            return self.compute("a * exp(own - shift)", a=scaled(own), own=own, shift=shift)

        return _Terms(top, scaled, terms.size + 1)
