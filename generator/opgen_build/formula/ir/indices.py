"""Puts values in place of indices, and binds an index by a reduction.

An index is a number, and a POSITION node is its value. The axes of an array are numbered from 0,
the last one first. Loops and generators have counters, whose numbers are higher and unique.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import functions as fn
from .functions import Reduction
from .graph import Graph, Level, Node, reachable
from .kinds import Kind
from .promotion import cast, holds, mark_of, marked, unmarked

MOVED = "moved"  # the `value` of a RULE whose written derivative is for other positions
_FOLDS: dict[object, Callable[..., Any]] = {
    fn.ADD: operator.add, fn.SUBTRACT: operator.sub, fn.MULTIPLY: operator.mul,
    fn.LESS: operator.lt, fn.EQUAL: operator.eq,
}  # fmt: skip


def substituted(graph: Graph, root: Node, values: Mapping[int, Node]) -> Node:
    """`root`, with each index in `values` replaced by its int64 value, all at once."""
    values = {number: values[number] for number in sorted(root.indices.intersection(values))}
    key = root, *values.items()
    if not values or key in graph.substitutions:
        return graph.substitutions.get(key, root)

    def is_kept(node: Node) -> bool:
        return node.indices.isdisjoint(values)

    def is_leaf(node: Node) -> bool:
        is_replaced = node.op is Kind.POSITION and node.number in values
        return is_kept(node) or is_replaced or isinstance(node.op, Reduction)

    new: dict[Node, Node] = {}
    for node in reachable([root], is_leaf):
        if is_kept(node):
            new[node] = node
        elif isinstance(node.op, Reduction):
            new[node] = _reduction(graph, node, values)
        elif is_leaf(node):
            new[node] = values[node.number]
        else:
            new[node] = _rebuilt(graph, node, [new[arg] for arg in node.args], values)
    return graph.substitutions.setdefault(key, new[root])


def _rebuilt(graph: Graph, node: Node, args: Sequence[Node], values: Mapping[int, Node]) -> Node:
    match node.op:
        case Kind.CAST if unmarked(node) is not node:
            return marked(graph, args[0], mark_of(node))
        case Kind.INPUT:
            assert graph.size is not None
            return graph.read((graph.argument(node), 0), [values[0]], [graph.size])
        case Kind.READ:
            return graph.read(node.contents, args[: len(args) // 2], args[len(args) // 2 :])
        case Kind.POSITION:
            return graph.position(node.number, args[0])
        case Kind.SPREAD:
            stays = 0 not in values or values[0] is graph.position(0, args[1])
            return graph.spread(args[0]) if stays else args[0]
        case Kind.RULE if node.value != 0:
            return (
                node
                if args[0] is node.args[0]
                else graph.node(Kind.RULE, args[:1], node.type, value=MOVED)
            )
        case Kind.WHERE if args[0].op is Kind.CONST:
            return args[1] if args[0].value else args[2]
        case Kind.CAST if args[0].type == "int64":
            return cast(graph, args[0], node.type)
    if node.op in _FOLDS and all(arg.op is Kind.CONST and arg.type == "int64" for arg in args):
        value = _FOLDS[node.op](*(arg.value for arg in args))
        if holds("int64", value):
            return graph.const(value, node.type)
    level = max(Level.UNIFORM, *(arg.level for arg in args))
    return graph.node(node.op, args, node.type, level, node.value)


def _lowest_unused(used: frozenset[int]) -> int:
    return next(number for number in itertools.count() if number not in used)


def _reduction(graph: Graph, node: Node, values: Mapping[int, Node]) -> Node:
    extent = substituted(graph, graph.extent_of(node), values)
    free = (values[number].indices if number in values else {number} for number in node.indices)
    bound = graph.position(_lowest_unused(extent.indices.union(*free)), extent)
    operand = substituted(graph, node.args[0], {**values, node.number: bound})
    return graph.reduction(node.reduction, operand, bound)


def reduced(graph: Graph, op: Reduction, operand: Node, index: Node) -> Node:
    """The reduction of `operand` over `index`, a POSITION.

    The index gets the lowest number that is not in use, so that equal reductions are one node.
    """
    extent = index.args[0]
    bound = graph.position(
        _lowest_unused(operand.indices - {index.number} | extent.indices), extent
    )
    if bound is not index:
        operand = substituted(graph, operand, {index.number: bound})
    return graph.reduction(op, operand, bound)


def term_at(graph: Graph, reduction: Node, index: Node) -> Node:
    """What a reduction takes in at one value of its index."""
    return substituted(graph, reduction.args[0], {reduction.number: index})
