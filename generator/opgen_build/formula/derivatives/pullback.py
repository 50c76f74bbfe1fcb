"""Reverse mode: the chain rule, from a formula's results back to its inputs.

A node's cotangent is right only where the node counts (see ir/liveness.py). It is set to zero
elsewhere when it leaves that region, with `where` and not by multiplying, so a NaN in an untaken
branch cannot spread.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.graph import Graph, Level, Node, reachable
from ..ir.kinds import Kind
from ..ir.liveness import Liveness, mixes_row, varying
from ..ir.promotion import as_derivative


@dataclass(frozen=True)
class Seed:
    result: Node
    cotangent: Node
    counts: Node  # where the result is used; an unused one must not spread its NaNs


def pull_back(graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]) -> list[Node | None]:
    """The cotangent of each input, or None where a written rule on the way leaves it out."""
    return Pullback(graph, seeds, inputs).run()


def plus(graph: Graph, a: Node, b: Node) -> Node:
    if b.op is fn.NEGATIVE:
        return evaluate(graph, "a - b", a=a, b=b.args[0])
    return evaluate(graph, "a + b", a=a, b=b)


def is_square(node: Node) -> bool:
    return node.op is fn.MULTIPLY and node.args[0] is node.args[1]


def _is_cube(node: Node) -> bool:
    is_plain = node.op is fn.MULTIPLY and node.type_kind == "f" and not node.is_wide
    return is_plain and is_square(node.args[0]) and node.args[0].args[0] is node.args[1]


def has_slope(node: Node, position: int) -> bool:
    if node.op is Kind.RULE:
        return position > 0
    return bool(node.op.slopes and node.op.slopes[position])


class Pullback:
    def __init__(self, graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]) -> None:
        self.graph, self.inputs = graph, inputs
        leaves = set(inputs)
        self.order = reachable((seed.result for seed in seeds), leaves.__contains__)
        active = varying(self.order, inputs)
        self.seeds = [seed for seed in seeds if seed.result in active]
        roots: dict[Node, Node] = {}
        for seed in self.seeds:
            earlier = roots.get(seed.result, seed.counts)
            roots[seed.result] = builder.apply(graph, "logical_or", earlier, seed.counts)

        def follows(node: Node, position: int) -> bool:
            return node.args[position] in active and has_slope(node, position)

        self.live = Liveness(graph, roots, self.order, follows, leaves=leaves)
        self.zero = graph.const(0, graph.real)
        self.totals: dict[Node, Node] = {}
        self.unknown: set[Node] = set()

    def run(self) -> list[Node | None]:
        for seed in self.seeds:
            self.add(seed.result, seed.cotangent)
        for node in reversed(self.order):
            positions = [i for i in range(len(node.args)) if (node, i) in self.live.edges]
            if node in self.unknown:
                self.unknown.update(node.args[position] for position in positions)
            if positions:
                self.visit(node, positions)
        return [None if n in self.unknown else self.total(n) or self.zero for n in self.inputs]

    def add(self, node: Node, part: Node) -> None:
        earlier = self.totals.get(node)
        self.totals[node] = plus(self.graph, earlier, part) if earlier else part

    def total(self, node: Node) -> Node | None:
        """The node's cotangent, once all its users are visited. None if they gave it nothing."""
        return self.totals.get(node)

    def visit(self, node: Node, positions: Sequence[int]) -> None:
        """Gives the operands at these positions their parts of the node's cotangent."""
        graph, g = self.graph, self.total(node)
        if g is None:
            return
        if mixes_row(graph, node):
            g = builder.where(graph, self.live.nodes[node], g, self.zero)
        if is_square(node) and g.level < node.level:  # x * x: double g once per row
            g, positions = plus(graph, g, g), positions[:1]
        if rule := graph.rule_of(node):
            written = rule.pull_back(graph.spread(g) if node.level == Level.ROW else g)
            parts = [written[position - 1] for position in positions]
        elif _is_cube(node) and positions[1:]:
            parts, positions = [evaluate(graph, "g * (3 * a)", g=g, a=node.args[0])], [1]
        else:
            parts = [self.times_slope(node, position, g) for position in positions]
        for position, part in zip(positions, parts, strict=True):
            if part is None:
                self.unknown.add(node.args[position])
            else:
                self.give(part, node, position)

    def times_slope(self, node: Node, position: int, g: Node) -> Node:
        part = evaluate(self.graph, node.slopes[position], **node.operands, g=g, y=node)
        return as_derivative(self.graph, part, node.args[position].type)

    def give(self, part: Node, node: Node, position: int) -> None:
        self.add(node.args[position], self.fitted(part, node, position))

    def leaves_region(self, node: Node, position: int) -> bool:
        is_partial = self.live.edges[node, position] is not self.live.always
        return is_partial and self.live.leaves_region(node, position)

    def fitted(self, part: Node, node: Node, position: int) -> Node:
        """Adapts a part of a cotangent to the operand at `position`, which receives it.

        It is zero where this use does not count, and is summed along the row if the operand was
        broadcast along it.
        """
        # A written rule may have summed over the row itself.
        is_row = self.graph.size and (part if node.op is Kind.RULE else node).level == Level.ROW
        if self.leaves_region(node, position):
            part = builder.where(self.graph, self.live.edges[node, position], part, self.zero)
        return self.row_sum(part) if is_row and node.args[position].level < Level.ROW else part

    def row_sum(self, terms: Node) -> Node:
        return builder.reduce(self.graph, "sum", self.graph.spread(terms))
