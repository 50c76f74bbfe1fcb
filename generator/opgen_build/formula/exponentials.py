"""Keeps a sum of exponentials in range where it is a denominator or under a logarithm.

Every term is divided by exp(shift), for a whole number near the largest exponent. Then
`a - shift` is exact where it matters, and the shift has no derivative. The shift does not know
how large the weights are, so a weighted sum stays as written wherever that is in range.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .expressions import evaluate
from .ir import Graph, Level, Node
from .promotion import is_moderate

_MOST_TERMS = 16  # which keeps the cost linear where sums are reused

# A quotient's derivative divides by the sum twice, hence half of the range.
_SHIFT = "ceil(top) if isfinite(top) and not 0 <= top <= exp_limit / 2 else 0"
_PLAIN = "a * (half := exp(-0.5 * shift)) * half"
_EXPM1 = "exp(top - shift) * ((e := expm1(-a if a > 0 else a)) * (-1 if a > 0 else 1))"
_HYPERBOLIC = "near if abs(a) < 20 else exp(abs(a) - shift) * {half}"
_HALVES = {"cosh": "0.5", "sinh": "(0.5 * sign(a))"}
# A term with a weight of 0 must neither set the shift nor overflow.
_WEIGHTED_TOP = "top if c != 0 else -inf"
_WEIGHTED_SHIFT = "shift if c != 0 else maximum(shift, ceil(top - log_huge))"
_LOGARITHMS = {
    "log": "log(total) + shift",
    "log1p": "log1p(total) if shift == 0 else log(total + exp(-shift)) + shift",
    "log2": f"log2(total) + shift / {math.log(2)}",
    "log10": f"log10(total) + shift / {math.log(10)}",
}
# In the outer half of the range a shift still helps the gradient, if it brings the sum near 1.
_NEEDS_NO_SHIFT = """(
    tiny <= abs(b) <= huge
    and (tiny <= b * b <= huge or not (1e-3 <= abs(total) <= 1e6 and tiny <= abs(scaled) <= huge))
)"""


class _Terms(NamedTuple):
    top: Callable[[], Node]  # about the logarithm of the largest
    scaled: Callable[[Node], Node]  # the value times exp(-shift), for a shift
    size: int
    is_weighted: bool = False  # by something that may be far from 1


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
        if node.op not in ("divide", *_LOGARITHMS) or node.args[-1] not in self.found:
            return node
        terms = self.found[node.args[-1]]
        top = self.compute("maximum(top, 0)" if node.op == "log1p" else "top", top=terms.top())
        shift = self.compute(_SHIFT, top=top)
        total = terms.scaled(shift)
        above = self.terms(node.args[0])
        if node.op == "divide":
            scaled = above.scaled(shift)
            result = self.compute("a / b", a=scaled, b=total)
        else:
            scaled, result = total, self.compute(_LOGARITHMS[node.op], total=total, shift=shift)
        if not (terms.is_weighted or above.is_weighted):
            return result
        keeps = self.compute(_NEEDS_NO_SHIFT, b=node.args[-1], total=total, scaled=scaled)
        if node.op == "divide" and node.args[0] in self.found:
            text = "keeps and (tiny <= abs(a) <= huge or a == scaled)"
            keeps = self.compute(text, keeps=keeps, a=node.args[0], scaled=scaled)
        return self.compute("a if keeps else b", keeps=keeps, a=node, b=result)

    def terms(self, node: Node) -> _Terms:
        return self.found.get(node) or _Terms(
            lambda: self.graph.const(0, node.type),
            lambda shift: self.compute(_PLAIN, a=node, shift=shift),
            1,
        )

    def recognised(self, node: Node) -> _Terms | None:
        if node.op in ("exp", "expm1"):
            return self.exponential(node)
        if node.op in _HALVES:
            return self.hyperbolic(node)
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

    def hyperbolic(self, node: Node) -> _Terms:
        a, text = node.args[0], _HYPERBOLIC.format(half=_HALVES[node.op])

        def scaled(shift: Node) -> Node:
            near = self.compute(_PLAIN, a=node, shift=shift)
            return self.compute(text, a=a, near=near, shift=shift)

        return _Terms(partial(self.compute, "abs(a)", a=a), scaled, 1)

    def sum_of_two(self, node: Node) -> _Terms:
        a, b = map(self.terms, node.args)
        return _Terms(
            lambda: self.compute("maximum(a, b)", a=a.top(), b=b.top()),
            lambda shift: self.compute(f"{node.op}(a, b)", a=a.scaled(shift), b=b.scaled(shift)),
            a.size + b.size,
            a.is_weighted or b.is_weighted,
        )

    def product(self, a: _Terms, b: _Terms) -> _Terms:
        def scaled(shift: Node) -> Node:
            own = self.compute(_SHIFT, top=a.top())
            rest = self.compute("shift - own", shift=shift, own=own)
            counts = self.compute("top != -inf", top=a.top())
            rest = self.compute(_WEIGHTED_SHIFT, shift=rest, top=b.top(), c=counts)
            return self.compute("a * b", a=a.scaled(own), b=b.scaled(rest))

        def top() -> Node:
            return self.compute("a + b", a=a.top(), b=b.top())

        return _Terms(top, scaled, a.size + b.size, is_weighted=True)

    def weighted(self, node: Node, position: int) -> _Terms:
        terms, weight = self.found[node.args[position]], node.args[1 - position]
        may_vanish = node.op == "multiply" and not (weight.op == "const" and weight.value)

        def top() -> Node:
            return self.compute(_WEIGHTED_TOP if may_vanish else "top", top=terms.top(), c=weight)

        def scaled(shift: Node) -> Node:
            if may_vanish:
                shift = self.compute(_WEIGHTED_SHIFT, shift=shift, top=terms.top(), c=weight)
            return self.compute(f"{node.op}(a, c)", a=terms.scaled(shift), c=weight)

        is_weighted = terms.is_weighted or not is_moderate(self.graph, weight)
        return _Terms(top, scaled, terms.size + 1, is_weighted)

    def row_sum(self, terms: _Terms) -> _Terms:
        def top() -> Node:
            return self.compute("_peak(top)", top=self.graph.spread(terms.top()))

        def scaled(shift: Node) -> Node:
            if shift.level < Level.ROW:
                return self.compute("sum(a)", a=terms.scaled(shift))
            own = self.compute(_SHIFT, top=top())
            return self.compute("a * exp(own - shift)", a=scaled(own), own=own, shift=shift)

        return _Terms(top, scaled, terms.size + 1, terms.is_weighted)
