"""Forward mode. A gradient is linear in the cotangents, so its own pullback is its transpose."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from . import builder
from .derive import Seed, pull_back
from .ir import Graph, Level, Node, Program, reachable, rewrite
from .lower import input_node
from .promotion import cast

_LINEAR = (
    "add", "subtract", "negative", "sum", "spread", "where", "cast", "narrow", "_wide", "_rounded",
)  # fmt: skip


def linear_gradients(
    graph: Graph, gradients: Mapping[str, Node], cotangents: Mapping[str, Node]
) -> dict[str, Node]:
    """Those that can be transposed, as one that clips a cotangent cannot."""
    plain = _for_all_cotangents(graph, list(gradients.values()), cotangents)
    bent = _nonlinear(plain, cotangents.values())
    return {name: node for name, node in zip(gradients, plain, strict=True) if node not in bent}


def transpose(
    forward: Program,
    gradients: Mapping[str, Node],
    cotangents: Sequence[Node],
    tangent_names: Mapping[str, str],
) -> list[Node]:
    """Each return's tangent. If there are several arguments' tangents, each may be None."""
    graph, seeds = forward.graph, []
    for name, gradient in gradients.items():
        own, is_row = tangent_names[name], forward.inputs[name].level == Level.ROW
        if len(tangent_names) > 1:
            graph.optional.add(own)
        tangent = input_node(graph, own, graph.real, is_row)
        gradient = graph.spread(gradient) if is_row else gradient
        seeds.append(Seed(gradient, tangent, cast(graph, graph.is_given(tangent), "bool")))
    return [node for node in pull_back(graph, seeds, cotangents) if node]


def _for_all_cotangents(
    graph: Graph, gradients: Sequence[Node], cotangents: Mapping[str, Node]
) -> list[Node]:
    """Every cotangent is given. An op that is called on one counts as its formula."""
    using = set(cotangents.values())

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.op == "uniform" and args[0].op == "given" and args[0].value in cotangents:
            return graph.const(True, "bool")
        if node.op == "rule" and not using.isdisjoint(args):
            return args[0]
        if node.op == "where" and node.level > Level.HOST:
            node = builder.where(graph, *args)
        elif node.op in ("logical_and", "logical_or") and node.level > Level.HOST:
            node = builder.apply(graph, node.op, *args)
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
        if node.op in ("multiply", "divide", "_ratio", "_ldexp"):
            fits = uses == (True, False) or (node.op == "multiply" and uses == (False, True))
        else:
            fits = node.op in _LINEAR
        if not fits or node.kind != "f" or not bent.isdisjoint(node.args):
            bent.add(node)
    return bent
