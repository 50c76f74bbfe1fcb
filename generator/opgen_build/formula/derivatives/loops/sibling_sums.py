"""Computes in one loop the sums whose terms share costly work, as the 3 parts of a force do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ...ir import functions as fn
from ...ir.functions import Reduction
from ...ir.graph import Node, reachable, replaced
from ...ir.indices import term_at
from ...ir.kinds import Kind
from ...ir.statements import Block, Loop, Statement, Store, operands, rewritten, walk, written
from .pruning import buffers_in
from .workspace import Workspace

_COSTLY = 4  # an operation that takes longer than a few additions
_BLOCK = 128  # terms that are added plainly, before they join the total


def sums_in(block: Block) -> list[Node]:
    """The outermost reductions of some statements."""
    roots = (node for each in walk(block) for node in operands(each))
    return [node for node in reachable(roots, _is_reduction) if _is_reduction(node)]


def _is_reduction(node: Node) -> bool:
    return isinstance(node.op, Reduction)


def _costly(sums: Iterable[Node]) -> set[tuple[Node, Node]]:
    """The costly nodes of each term, with the extent of its sum."""
    return {
        (node, total.args[1])
        for total in sums
        if total.op is fn.SUM and total.type_kind == "f" and not total.is_wide
        for node in reachable(total.args[:1], _is_reduction)
        if total.number in node.indices and node.type_kind == "f" and node.cost >= _COSTLY
    }


def share_work(first: Iterable[Node], second: Iterable[Node]) -> bool:
    return not _costly(first).isdisjoint(_costly(second))


def with_sums_joined(space: Workspace, statement: Statement) -> Block:
    """If it is a loop of nothing but stores, the loop with such sums computed first."""
    if not (isinstance(statement, Loop) and all(isinstance(s, Store) for s in statement.body)):
        return [statement]
    roots, changed = [n for s in statement.body for n in operands(s)], written(statement.body)
    # A sum in a branch may be there to be skipped.
    certain = reachable(roots, lambda node: _is_reduction(node) or node.op is Kind.WHERE)
    groups: list[list[Node]] = []
    for node in (n for n in certain if _is_reduction(n) and not changed & buffers_in([n])):
        if near := next((group for group in groups if share_work(group, [node])), None):
            near.append(node)
        else:
            groups.append([node])
    before, reads = list[Statement](), dict[Node, Node]()
    for group in (group for group in groups if group[1:]):
        statements, totals = _together(space, group)
        before += statements
        reads |= zip(group, totals, strict=True)
    body = rewritten(statement.body, partial(replaced, space.graph, new=reads))
    return [replace(statement, body=[*before, *body])]


def _together(space: Workspace, sums: Sequence[Node]) -> tuple[Block, list[Node]]:
    graph, sizes, extent = space.graph, space.sizes, sums[0].args[1]
    block, counter = graph.counter(sizes.steps(extent, _BLOCK)), graph.counter(extent)
    totals, parts = ([space.variable("t", graph.const(0, n.type)) for n in sums] for _ in range(2))
    first = sizes.multiply(block, _BLOCK)
    terms = [
        Store(part.buffer, term_at(graph, node, counter), adds=True)
        for node, (_, part) in zip(sums, parts, strict=True)
    ]
    inside = [
        *(statement for start, _ in parts for statement in start),
        Loop(counter, terms, window=(first, sizes.add(first, _BLOCK))),
        *(Store(a.buffer, b, adds=True) for (_, a), (_, b) in zip(totals, parts, strict=True)),
    ]
    starts = (statement for start, _ in totals for statement in start)
    return [*starts, Loop(block, inside)], [total for _, total in totals]
