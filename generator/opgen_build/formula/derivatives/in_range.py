"""Reverse mode that avoids overflow and underflow wherever the gradient itself is in range.

It gives the values of pullback.py in another order of arithmetic: divisions wait (quotients.py),
constant factors leave sums (sums.py), and wide cotangents are rounded late.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..ir import functions as fn
from ..ir.graph import Graph, Level, Node
from ..stability.exponentials import rounded
from .pullback import Pullback, Seed, is_square, plus
from .quotients import Cotangent, Quotient, added, can_defer, deferred, divided, passed_on
from .sums import gradient_sum

_PRODUCTS = (fn.MULTIPLY, fn.DIVIDE, fn.NEGATIVE)


def pull_back_in_range(
    graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]
) -> list[Node | None]:
    return InRange(graph, seeds, inputs).run()


class InRange(Pullback):
    def __init__(self, graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]) -> None:
        super().__init__(graph, seeds, inputs)
        self.waiting: dict[Node, Quotient] = {}  # cotangents that are not yet divided
        self.counts_if_empty = any(node.level < Level.ROW for node in inputs)

    def add(self, node: Node, part: Cotangent) -> None:
        earlier = self.waiting.pop(node, None) or self.totals.pop(node, None)
        total = added(self.graph, earlier, part) if earlier else part
        if isinstance(total, Quotient):
            self.waiting[node] = total
        else:
            self.totals[node] = total

    def total(self, node: Node) -> Node | None:
        waiting = self.waiting.get(node)
        return divided(self.graph, waiting) if waiting else super().total(node)

    def visit(self, node: Node, positions: Sequence[int]) -> None:
        graph, g = self.graph, self.waiting.get(node)
        if g is None or not can_defer(node):
            super().visit(node, positions)
            return
        if is_square(node):
            g, positions = g._replace(scale=plus(graph, g.scale, g.scale)), positions[:1]
        parts = [
            passed_on(graph, g, node, position, partial(self.times_slope, node, position))
            for position in positions
        ]
        for position, part in zip(positions, parts, strict=True):
            self.give(part, node, position)

    def give(self, part: Cotangent, node: Node, position: int) -> None:
        graph, operand = self.graph, node.args[position]
        must_fit = self.leaves_region(node, position) or node.level == Level.ROW > operand.level
        if isinstance(part, Node) or must_fit:
            part = self.fitted(divided(graph, part), node, position)
            # The cotangent of a weight `v * w` may be too large for a float where w is 0.
            is_weight = part.is_wide and node.op is not fn.WIDE and operand.op in _PRODUCTS
            if not (operand.is_wide or is_weight):
                part = deferred(graph, rounded(graph, part), node, operand)
        self.add(operand, part)

    def row_sum(self, terms: Node) -> Node:
        return gradient_sum(self.graph, terms, self.counts_if_empty)
