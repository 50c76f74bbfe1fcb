"""Derivatives of a formula, as more nodes of its graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from . import builder
from .exponentials import rounded
from .expressions import evaluate
from .functions import FUNCTIONS, REDUCTIONS
from .ir import Graph, Level, Node, reachable
from .liveness import Liveness, mixes_row, varying
from .promotion import cast
from .quotients import Cotangent, Quotient, added, can_defer, deferred, divided, passed_on
from .sums import gradient_sum

_PRODUCTS = ("multiply", "divide", "negative")


@dataclass(frozen=True)
class Seed:
    result: Node
    cotangent: Node
    counts: Node  # a condition; an unused result must not spread its NaNs


def _slope(node: Node, position: int) -> str:
    if node.op in FUNCTIONS:
        slopes = FUNCTIONS[node.op].slopes
        return slopes[position] if slopes else ""
    if node.op in REDUCTIONS:
        return REDUCTIONS[node.op].slope
    return "g"  # where, spread, cast and narrow pass it on


def _has_slope(node: Node, position: int) -> bool:
    return position > 0 if node.op == "rule" else bool(_slope(node, position))


def fit_level(
    graph: Graph, cotangent: Node, operand: Node, from_row: bool, counts_if_empty: bool = True
) -> Node:
    """Undoes the repetition of a value along the core dimension."""
    if from_row and operand.level < Level.ROW:
        return gradient_sum(graph, cotangent, counts_if_empty)
    return cotangent


def pull_back(graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]) -> list[Node | None]:
    """The cotangent of each input, or None where a written rule on the way leaves it out.

    A node's cotangent is right only where the node counts. It is set to zero elsewhere when it
    leaves that region, by a choice and not a product, so untaken branches cannot poison it.
    """
    order = reachable(seed.result for seed in seeds)
    active = varying(order, inputs)
    seeds = [seed for seed in seeds if seed.result in active]
    roots: dict[Node, Node] = {}
    for seed in seeds:
        earlier = roots.get(seed.result, seed.counts)
        roots[seed.result] = builder.apply(graph, "logical_or", earlier, seed.counts)

    def follows(node: Node, position: int) -> bool:
        return node.args[position] in active and _has_slope(node, position)

    live = Liveness(graph, roots, order, follows)
    totals: dict[Node, Cotangent] = {}
    unknown: set[Node] = set()
    zero = graph.const(0, graph.real)
    counts_if_empty = any(node.level < Level.ROW for node in inputs)

    def add(node: Node, part: Cotangent) -> None:
        totals[node] = added(graph, totals[node], part) if node in totals else part

    def fitted(part: Cotangent, node: Node, position: int) -> Cotangent:
        operand, edge = node.args[position], live.edges[node, position]
        leaves = live.leaves_region(node, position) and edge is not live.always
        if (
            isinstance(part, Quotient)
            and not leaves
            and not node.level == Level.ROW > operand.level
        ):
            return part
        part = divided(graph, part)
        # A written rule may have summed over the row itself.
        from_row = (part if node.op == "rule" else node).level == Level.ROW
        if leaves:
            part = builder.where(graph, edge, part, zero)
        part = fit_level(graph, part, operand, from_row, counts_if_empty)
        # The cotangent of a weight `v * w` may be too large for a float where w is 0.
        is_weight = part.is_wide and node.op != "_wide" and operand.op in _PRODUCTS
        if operand.is_wide or is_weight:
            return part
        return deferred(graph, rounded(graph, part), node, operand)

    for seed in seeds:
        add(seed.result, seed.cotangent)
    for node in reversed(order):
        positions = [i for i in range(len(node.args)) if (node, i) in live.edges]
        if node in unknown:
            unknown.update(node.args[position] for position in positions)
        if node not in totals or not positions:
            continue
        g = totals[node] if can_defer(node) else divided(graph, totals[node])
        if mixes_row(graph, node):
            g = builder.where(graph, live.nodes[node], divided(graph, g), zero)
        is_square = node.op == "multiply" and node.args[0] is node.args[1]
        if is_square and (isinstance(g, Quotient) or g.level < node.level):
            g, positions = added(graph, g, g), positions[:1]  # once for the row
        for position, part in zip(positions, _parts(graph, node, g, positions), strict=True):
            if part is None:
                unknown.add(node.args[position])
            else:
                add(node.args[position], fitted(part, node, position))
    return [None if node in unknown else divided(graph, totals.get(node, zero)) for node in inputs]


def _parts(
    graph: Graph, node: Node, g: Cotangent, positions: Sequence[int]
) -> Sequence[Cotangent | None]:
    def times_slope(position: int, g: Node) -> Node:
        operands = dict(zip("abc", node.args, strict=False))
        slope = evaluate(graph, _slope(node, position), **operands, g=g, y=node)
        return cast(graph, slope, graph.real)

    if isinstance(g, Quotient):
        return [passed_on(graph, g, node, at, partial(times_slope, at)) for at in positions]
    if rule := graph.rule_of(node):
        written = rule.pull_back(graph.spread(g) if node.level == Level.ROW else g)
        return [written[position - 1] for position in positions]
    return [times_slope(position, g) for position in positions]
