"""Gradients that are a cotangent times a slope, element by element.

The forward pass can then compute the slopes beside the results, with which they share most of
their work, and the backward pass only multiplies.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from . import builder
from .derive import Seed, pull_back
from .expansion import Expansion
from .expressions import evaluate
from .ir import Graph, Level, Node, reachable, replaced
from .lower import input_node

_MOST_RETURNS, _MOST_INPUTS = 4, 16  # each pair takes a pass over the formula
_MOST_SAVED = 6  # each may be as large as an argument

# In an untaken branch, even an infinite cotangent must give 0. A slope of -0 marks those places.
_MARKED = "slope + 0.0 if counts else -0.0"
_MARKED_PRODUCT = "0.0 if slope == 0 and signbit(slope) else g * slope"


@dataclass(frozen=True)
class Slopes:
    saved: Mapping[str, Node]  # what the forward pass stores, by name
    inputs: Mapping[str, Node]  # the same, as the backward pass reads them
    gradients: Mapping[str, Node]  # by argument


def _factor(graph: Graph, gradient: Node, cotangent: Node) -> tuple[Node, Node] | None:
    """The gradient for a cotangent of 1, and the condition under which the cotangent counts."""
    one, always, never = graph.const(1, graph.real), *(graph.const(b, "bool") for b in (1, 0))
    slope, counts = {cotangent: one}, {cotangent: always}
    for node in reachable([gradient]):
        linear = [arg in slope for arg in node.args]
        if not any(linear):
            continue
        args = [slope.get(arg, arg) for arg in node.args]
        if node.op in ("add", "subtract", "where"):
            terms = node.args[-2:]
            if any(linear[:-2]) or not all(t in slope or _is_zero(t) for t in terms):
                return None
            a, b = (counts.get(term, never) for term in terms)
            if node.op == "where":
                counts[node] = a if a is b else builder.where(graph, args[0], a, b)
            else:
                counts[node] = (
                    always if always in (a, b) else builder.apply(graph, "logical_or", a, b)
                )
        elif node.op in ("negative", "spread", "divide", "_ldexp", "multiply"):
            if sum(linear) > 1 or not (linear[0] or node.op == "multiply"):
                return None
            counts[node] = counts[node.args[linear.index(True)]]
        else:
            return None
        if node.op == "spread" or (node.op == "multiply" and one in args):
            slope[node] = args[node.op == "multiply" and args[0] is one]
        else:
            slope[node] = graph.node(node.op, args, node.type)
    return (slope[gradient], counts[gradient]) if gradient in slope else None


def saved_sums(
    graph: Graph, gradients: Mapping[str, Node], cotangents: Collection[Node], prefix: str
) -> Slopes | None:
    """What the forward pass stores for wide gradients, whose slopes a float may not hold.

    It is what their sums computed: the shifts, the totals and the terms' exponentials.
    None if the gradients need an argument too, since a pullback keeps either the one or the other.
    """
    expansion = Expansion(graph)
    roots, late = expansion([*gradients.values()]), set(cotangents)
    for node in reachable(roots):
        if not late.isdisjoint(node.args):
            late.add(node)
    early = {node for node in expansion.math.costly - late if node.level >= Level.EACH}
    used = reachable(roots, early.__contains__)
    saved = [node for node in used if node in early]
    if not 0 < len(saved) <= _MOST_SAVED or any(n.op == "input" and n not in late for n in used):
        return None
    names = {f"{prefix}{index}": node for index, node in enumerate(saved)}
    read = {
        name: input_node(graph, name, n.type, n.level == Level.ROW) for name, n in names.items()
    }
    graph.optional.update(read)
    roots = replaced(graph, roots, {names[name]: node for name, node in read.items()})
    return Slopes(names, read, dict(zip(gradients, roots, strict=True)))


def _is_zero(node: Node) -> bool:
    node = node.args[0] if node.op == "spread" else node
    return node.op == "const" and node.value == 0


def find_slopes(
    graph: Graph, seeds: Sequence[Seed], inputs: Mapping[str, Node], prefix: str
) -> Slopes | None:
    """None if a gradient mixes the positions of a row, or is not linear in the cotangents."""
    if len(seeds) > _MOST_RETURNS or len(inputs) > _MOST_INPUTS:
        return None
    always, zero = graph.const(True, "bool"), graph.const(0, graph.real)
    names: dict[Node, str] = {}
    read: dict[str, Node] = {}
    gradients = dict.fromkeys(inputs, zero)
    for seed in seeds:
        alone = [Seed(seed.result, seed.cotangent, always)]
        for name, gradient in zip(inputs, pull_back(graph, alone, [*inputs.values()]), strict=True):
            if gradient and _is_zero(gradient):
                continue
            if not gradient or not (factors := _factor(graph, gradient, seed.cotangent)):
                return None
            slope, counts = factors
            negated = slope.op == "negative"  # so that a - b stores one slope for both
            slope = slope.args[0] if negated else slope
            if counts is not always:
                slope = evaluate(graph, _MARKED, slope=slope, counts=counts)
            if slope.level > Level.UNIFORM:
                own = names.setdefault(slope, f"{prefix}{len(names)}")
                slope = read[own] = input_node(graph, own, graph.real, slope.level == Level.ROW)
            product = "g * slope" if counts is always else _MARKED_PRODUCT
            part = evaluate(graph, "-" * negated + f"({product})", g=seed.cotangent, slope=slope)
            part = builder.where(graph, seed.counts, part, zero)
            total = gradients[name]
            gradients[name] = part if total is zero else builder.apply(graph, "add", total, part)
    graph.optional.update(read)  # those of unwanted gradients are never stored
    return Slopes({name: node for node, name in names.items()}, read, gradients)
