"""Derivatives of a formula, as more nodes of its graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from . import builder
from .expressions import evaluate
from .functions import FUNCTIONS, REDUCTIONS
from .ir import Graph, Level, Node, reachable
from .liveness import Liveness, varying
from .promotion import cast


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


def fit_level(graph: Graph, cotangent: Node, operand: Node, from_row: bool) -> Node:
    """Undoes the repetition of a value along the core dimension."""
    if from_row and operand.level < Level.ROW:
        return builder.reduce(graph, "sum", graph.spread(cotangent))
    return cotangent


def pull_back(graph: Graph, seeds: Sequence[Seed], inputs: Sequence[Node]) -> list[Node | None]:
    """The cotangent of each input, or None where it is zero.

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

    live = Liveness(graph, roots, order, follows, extremes=True)
    totals: dict[Node, Node] = {}

    def add(node: Node, part: Node) -> None:
        totals[node] = builder.apply(graph, "add", totals[node], part) if node in totals else part

    for seed in seeds:
        add(seed.result, seed.cotangent)
    for node in reversed(order):
        positions = [i for i in range(len(node.args)) if (node, i) in live.edges]
        if node not in totals or not positions:
            continue
        for position, part in zip(
            positions, _parts(graph, node, totals[node], positions), strict=True
        ):
            if part is None:
                continue
            if live.leaves_region(node, position) and live.edges[node, position] is not live.always:
                part = builder.where(graph, live.edges[node, position], part, graph.literal(0))
            # A written rule for a reduction gives a cotangent per element, and is not summed.
            from_row = node.level == Level.ROW or (node.op == "rule" and part.level == Level.ROW)
            add(node.args[position], fit_level(graph, part, node.args[position], from_row))
    return [totals.get(node) for node in inputs]


def _parts(graph: Graph, node: Node, g: Node, positions: Sequence[int]) -> list[Node | None]:
    if node.op == "rule":
        assert isinstance(node.value, int)
        written = graph.rules[node.value](graph.spread(g) if node.level == Level.ROW else g)
        return [written[position - 1] for position in positions]
    names = {**dict(zip("abc", node.args, strict=False)), "g": g, "y": node}
    slopes = (evaluate(graph, _slope(node, position), **names) for position in positions)
    return [cast(graph, slope, graph.real) for slope in slopes]


def transpose(
    graph: Graph, gradient: Node, cotangents: Sequence[Node], tangent: Node
) -> list[Node] | None:
    """Forward mode: the results' tangents, from the gradient of one input and its tangent.

    A gradient is linear in the cotangents, so its own pullback is its transpose. Returns None
    if it is not linear, as when a written rule clips them.
    """
    found = pull_back(graph, [Seed(gradient, tangent, graph.const(True, "bool"))], cotangents)
    tangents = [node or graph.const(0, graph.real) for node in found]
    return None if set(cotangents) & set(reachable(tangents)) else tangents
