"""Tidies the arithmetic that the chain rule leaves, in ways that round no differently."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import functions as fn
from ...ir.graph import Graph, Node, rewrite
from ...ir.kinds import Kind
from ...ir.sizes import is_known


def with_plain_terms(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Takes the exact factors -1 and 2 out of sums, which often leaves a sum of products.

    It also drops the choice in `g if g != 0 else 0`, and a 2 that undoes a 0.5.
    """

    def rebuild(node: Node, args: list[Node]) -> Node:
        is_mask = node.op is Kind.WHERE and args[0].op is fn.NONZERO and is_known(args[2], 0)
        if is_mask and args[0].args[0] is args[1]:
            return args[1]
        term = args[0] if node.op is fn.SUM and node.type_kind == "f" else None
        if term and (term.op is fn.NEGATIVE or _is_double(term)):
            total = rebuild(node, [term.args[0], args[1]])
            parts = [graph.const(0, node.type), total] if term.op is fn.NEGATIVE else [total, total]
            return graph.node(fn.SUBTRACT if term.op is fn.NEGATIVE else fn.ADD, parts, node.type)
        node = graph.with_args(node, args)
        if _is_double(node) and args[0].op is fn.MULTIPLY:
            factor, whole = args[0].args
            if factor.op is Kind.CONST and factor.value in (0.5, -0.5):
                return whole if factor.value == 0.5 else graph.node(fn.NEGATIVE, [whole], node.type)
        return node

    return rewrite(roots, rebuild)


def _is_double(node: Node) -> bool:
    return node.op is fn.ADD and node.args[0] is node.args[1]
