"""Writes out very short loops and reductions, such as those over the 3 of a point in space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from ..ir import functions as fn
from ..ir.functions import FUNCTIONS, Reduction
from ..ir.graph import Graph, Node, reachable, rewrite
from ..ir.indices import substituted, term_at
from ..ir.sizes import is_known
from ..ir.statements import Allocate, Block, If, Loop, Swap, operands, walk, with_operands, written

_SHORT = 4  # steps
_MOST_STATEMENTS = 64  # for one loop, where an inner loop that stays counts as a quarter of these
_MOST_NODES = 2000  # for one reduction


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
    if not steps or loop.until or _size(graph, [loop]) > _MOST_STATEMENTS:
        return None
    inside = [*walk(loop.body)]
    reads = {buffer for each in inside for node in operands(each) for buffer, _ in node.reads}
    if reads & written(loop.body) or any(isinstance(each, Allocate | Swap) for each in inside):
        return None
    changes = (partial(substituted, graph, values={loop.counter.number: step}) for step in steps)
    return [with_operands(statement, change) for change in changes for statement in loop.body]


def with_reductions_unrolled(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        is_scaled = node.op is fn.PROD and node.type_kind == "f"  # so that no part overflows
        if not isinstance(node.op, Reduction) or is_scaled or not (steps := _steps(graph, args[1])):
            return node
        term = reachable(args[:1], lambda each: node.number not in each.indices)
        if len(steps) * len(term) > _MOST_NODES:
            return node
        join, terms = FUNCTIONS[node.op.step], (term_at(graph, node, step) for step in steps)
        return reduce(lambda a, b: graph.node(join, (a, b), node.type), terms)

    return rewrite(roots, rebuild)
