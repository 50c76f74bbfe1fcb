"""Forward mode, by transposing the gradients.

A gradient is linear in the cotangents, so its own pullback is its transpose.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..ir import builder
from ..ir import functions as fn
from ..ir.graph import Graph, Level, Node, Program, reachable, rewrite
from ..ir.kinds import Kind
from ..ir.promotion import cast
from .in_range import pull_back_in_range
from .pullback import Seed


def linear_gradients(
    graph: Graph, gradients: Mapping[str, Node], cotangents: Mapping[str, Node]
) -> dict[str, Node]:
    """The gradients that are linear in the cotangents, and so can be transposed.

    One that clips a cotangent, for example, is left out.
    """
    plain = _for_all_cotangents(graph, list(gradients.values()), cotangents)
    bent = _nonlinear(plain, cotangents.values())
    return {name: node for name, node in zip(gradients, plain, strict=True) if node not in bent}


def transpose(
    forward: Program,
    gradients: Mapping[str, Node],
    cotangents: Sequence[Node],
    tangent_names: Mapping[str, str],
) -> Program:
    """The program of the returns' tangents. If it takes several tangents, each may be None."""
    graph, seeds, inputs = forward.graph, [], dict(forward.inputs)
    graph.optional.update(tangent_names.values() if len(tangent_names) > 1 else ())
    for name, own in tangent_names.items():
        is_row = forward.inputs[name].level == Level.ROW
        inputs[own] = tangent = graph.input(own, graph.real, is_row)
        if gradient := gradients.get(name):
            gradient = graph.spread(gradient) if is_row else gradient
            seeds.append(Seed(gradient, tangent, cast(graph, graph.is_given(tangent), "bool")))
    found = zip(
        forward.outputs, cotangents, pull_back_in_range(graph, seeds, cotangents), strict=True
    )
    outputs = {
        name: graph.spread(node) if model.level == Level.ROW else node
        for name, model, node in found
        if node
    }
    return Program(graph, inputs, outputs)


def _for_all_cotangents(
    graph: Graph, gradients: Sequence[Node], cotangents: Mapping[str, Node]
) -> list[Node]:
    """The gradients, simplified for the case where every cotangent is given.

    An op that is called on a cotangent loses its written `grad`, and counts as its formula.
    """
    using = set(cotangents.values())

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.op is Kind.UNIFORM and args[0].op is Kind.GIVEN and args[0].value in cotangents:
            return graph.const(True, "bool")
        if node.op is Kind.RULE and not using.isdisjoint(args):
            return args[0]
        if node.op is Kind.WHERE and node.level > Level.HOST:
            node = builder.where(graph, *args)
        elif node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR) and node.level > Level.HOST:
            node = builder.call(graph, node.function, args)
        else:
            node = graph.with_args(node, args)
        if not using.isdisjoint(node.args):
            using.add(node)
        return node

    return rewrite(gradients, rebuild)


def _nonlinear(roots: Sequence[Node], sources: Collection[Node]) -> set[Node]:
    using, bent = set(sources), set[Node]()
    for node in reachable(roots):
        uses = tuple(arg in using for arg in node.args)
        if not any(uses):
            continue
        using.add(node)
        is_linear = node.op.linearity.holds(uses) and node.type_kind == "f"
        if not is_linear or not bent.isdisjoint(node.args):
            bent.add(node)
    return bent
