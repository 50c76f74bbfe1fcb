"""Writes out very short loops and reductions, such as those over the 3 of a point in space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from . import functions as fn
from .functions import FUNCTIONS, Reduction
from .graph import Graph, Node, reachable, rewrite
from .indices import substituted, term_at
from .sizes import is_known
from .statements import Allocate, Block, If, Loop, Swap, read_by, walk, with_operands, written

_SHORT = 4  # steps
_MOST_STATEMENTS = 64  # for one loop, where an inner loop that stays counts as a quarter of these
_MOST_NODES = 2000  # for one reduction


def is_short(extent: Node) -> bool:
    return any(is_known(extent, count) for count in range(_SHORT + 1))


def _steps(graph: Graph, extent: Node) -> list[Node]:
    """The values of a counter, if they are few and known. Else none."""
    count = next((count for count in range(_SHORT + 1) if is_known(extent, count)), 0)
    return [graph.const(step, "int64") for step in range(count)]


def _size(graph: Graph, block: Block) -> int:
    total = 0
    for statement in block:
        if isinstance(statement, Loop):
            unrolled = len(_steps(graph, statement.extent)) * _size(graph, statement.body)
            total += unrolled or 1 + _MOST_STATEMENTS // _SHORT
        elif isinstance(statement, If) and not statement.is_rare:
            total += 1 + _size(graph, [*statement.then, *statement.otherwise])
        else:
            total += 1
    return total


def unrolled(graph: Graph, loop: Loop) -> Block | None:
    """A short loop's steps, one after another.

    It must not read what it writes, since equal reads are one node.
    """
    steps = _steps(graph, loop.extent)
    if not steps or loop.until or loop.window or _size(graph, [loop]) > _MOST_STATEMENTS:
        return None
    has_memory = any(isinstance(each, Allocate | Swap) for each in walk(loop.body))
    if has_memory or read_by(loop.body) & written(loop.body):
        return None
    steps = steps[:: -1 if loop.is_reversed else 1]
    changes = (partial(substituted, graph, values={loop.counter.number: step}) for step in steps)
    return [with_operands(statement, change) for change in changes for statement in loop.body]


def with_reductions_unrolled(
    graph: Graph, roots: Sequence[Node], only_sums: bool = False
) -> list[Node]:
    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        is_scaled = node.op is fn.PROD and node.type_kind == "f"  # so that no part overflows
        if not isinstance(node.op, Reduction) or is_scaled or (only_sums and node.op is not fn.SUM):
            return node
        if not (steps := _steps(graph, args[1])):
            return node
        term = reachable(args[:1], lambda each: node.number not in each.indices)
        if len(steps) * len(term) > _MOST_NODES:
            return node
        join, terms = FUNCTIONS[node.op.step], (term_at(graph, node, step) for step in steps)
        return reduce(lambda a, b: graph.node(join, (a, b), node.type), terms)

    return rewrite(roots, rebuild)
