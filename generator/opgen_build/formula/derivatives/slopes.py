"""Gradients that are a cotangent times a slope, element by element.

The forward pass can then compute the slopes beside the results, with which they share most of
their work, and the backward pass only multiplies.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import Reduction
from ..ir.graph import Graph, Level, Node, reachable, replaced
from ..ir.kinds import Kind, Linearity
from ..stability.expansion import Expansion
from .in_range import pull_back_in_range
from .pullback import Seed

_MOST_RETURNS, _MOST_INPUTS = 4, 16  # each pair of return and input costs a pass over the formula
_MOST_SAVED = 6  # most arrays saved for the backward pass; each may be as large as an argument

# A saved slope of -0 marks an untaken branch, where even an infinite cotangent must give 0.
_MARKED = "slope + 0.0 if counts else -0.0"
_MARKED_PRODUCT = "0.0 if slope == 0 and signbit(slope) else g * slope"


@dataclass(frozen=True)
class Slopes:
    saved: Mapping[str, Node]  # what the forward pass stores, by name
    inputs: Mapping[str, Node]  # the same, as the backward pass reads them
    gradients: Mapping[str, Node]  # by argument


def _scales_each(node: Node, varies: Sequence[bool]) -> bool:
    """Whether `node` is linear in the varying operands, elementwise and with no change of type."""
    linearity = node.op.linearity
    is_plain = linearity is not Linearity.CONVERSION and not isinstance(node.op, Reduction)
    return is_plain and linearity.holds(varies) and not node.is_wide


def _factor(graph: Graph, gradient: Node, cotangent: Node) -> tuple[Node, Node] | None:
    """The gradient for a cotangent of 1, and the condition under which the cotangent counts."""
    one, always, never = graph.const(1, graph.real), *(graph.const(b, "bool") for b in (1, 0))
    slope, counts = {cotangent: one}, {cotangent: always}
    for node in reachable([gradient]):
        linear = [arg in slope for arg in node.args]
        if not any(linear):
            continue
        args = [slope.get(arg, arg) for arg in node.args]
        if not _scales_each(node, linear):
            return None
        if node.op in (fn.ADD, fn.SUBTRACT, Kind.WHERE):
            terms = node.args[-2:]
            if any(linear[:-2]) or not all(t in slope or _is_zero(t) for t in terms):
                return None
            a, b = (counts.get(term, never) for term in terms)
            if node.op is Kind.WHERE:
                counts[node] = a if a is b else builder.where(graph, args[0], a, b)
            elif always in (a, b):
                counts[node] = always
            else:
                counts[node] = builder.apply(graph, "logical_or", a, b)
        else:
            counts[node] = counts[node.args[linear.index(True)]]
        if node.op is Kind.SPREAD or (node.op is fn.MULTIPLY and one in args):
            slope[node] = args[node.op is fn.MULTIPLY and args[0] is one]
        else:
            slope[node] = graph.node(node.op, args, node.type)
    return (slope[gradient], counts[gradient]) if gradient in slope else None


def saved_sums(
    graph: Graph, gradients: Mapping[str, Node], cotangents: Collection[Node], prefix: str
) -> Slopes | None:
    """Chooses what the forward pass stores for wide gradients, whose slopes a float may not hold.

    It stores what their sums computed: the shifts, the totals and the terms' exponentials. None if
    the gradients need an argument too, since a pullback keeps either these values or the arguments.
    """
    expansion = Expansion(graph)
    roots, late = expansion([*gradients.values()]), set(cotangents)
    for node in reachable(roots):
        if not late.isdisjoint(node.args):
            late.add(node)
    early = {node for node in expansion.math.costly - late if node.level >= Level.EACH}
    used = reachable(roots, early.__contains__)
    saved = [node for node in used if node in early]
    if not 0 < len(saved) <= _MOST_SAVED or any(n.op is Kind.INPUT and n not in late for n in used):
        return None
    names = {f"{prefix}{index}": node for index, node in enumerate(saved)}
    read = {name: graph.input(name, n.type, n.level == Level.ROW) for name, n in names.items()}
    graph.optional.update(read)
    roots = replaced(graph, roots, {names[name]: node for name, node in read.items()})
    return Slopes(names, read, dict(zip(gradients, roots, strict=True)))


def _is_zero(node: Node) -> bool:
    node = node.args[0] if node.op is Kind.SPREAD else node
    return node.op is Kind.CONST and node.value == 0


def find_slopes(
    graph: Graph, seeds: Sequence[Seed], inputs: Mapping[str, Node], prefix: str
) -> Slopes | None:
    """Writes each gradient as cotangents times slopes that the forward pass can store.

    None if a gradient mixes the positions of a row, or is not linear in the cotangents.
    """
    if len(seeds) > _MOST_RETURNS or len(inputs) > _MOST_INPUTS:
        return None
    always, zero = graph.const(True, "bool"), graph.const(0, graph.real)
    names: dict[Node, str] = {}
    read: dict[str, Node] = {}
    gradients = dict.fromkeys(inputs, zero)
    for seed in seeds:
        alone = [Seed(seed.result, seed.cotangent, always)]
        found = pull_back_in_range(graph, alone, [*inputs.values()])
        for name, gradient in zip(inputs, found, strict=True):
            if gradient and _is_zero(gradient):
                continue
            if not gradient or not (factors := _factor(graph, gradient, seed.cotangent)):
                return None
            slope, counts = factors
            negated = slope.op is fn.NEGATIVE  # so that a - b stores one slope for both
            slope = slope.args[0] if negated else slope
            if counts is not always:
                slope = evaluate(graph, _MARKED, slope=slope, counts=counts)
            if slope.level > Level.UNIFORM:
                own = names.setdefault(slope, f"{prefix}{len(names)}")
                slope = read[own] = graph.input(own, graph.real, slope.level == Level.ROW)
            product = "g * slope" if counts is always else _MARKED_PRODUCT
            part = evaluate(graph, "-" * negated + f"({product})", g=seed.cotangent, slope=slope)
            part = builder.where(graph, seed.counts, part, zero)
            total = gradients[name]
            gradients[name] = part if total is zero else builder.apply(graph, "add", total, part)
    graph.optional.update(read)  # the slopes of unwanted gradients are never stored
    return Slopes({name: node for node, name in names.items()}, read, gradients)
