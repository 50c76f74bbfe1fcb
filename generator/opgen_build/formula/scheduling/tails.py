"""Moves the costly *tail* of a step, such as the `tanh` of `tanh(w[i] @ x)`, to a loop of its own.

Where a step's sums have the lanes, its tail would take a whole vector for one number. The sums go
to temporary arrays instead, and the new loop runs on SIMD.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from ..ir.graph import Graph, Level, Node, itemsize, reachable
from ..ir.kinds import Kind
from ..ir.statements import (
    Allocate,
    Block,
    If,
    Let,
    Loop,
    Statement,
    Store,
    access_of,
    computed_in,
    declared,
    loops_in,
    operands,
    products_in,
    walk,
    with_blocks,
    with_operands,
)
from .costs import compared_extent
from .lanes import Lanes

_COSTLY = 10  # in additions; a cheaper tail takes less than the trip through memory


def with_tails_apart(graph: Graph, block: Block, may_split: Callable[[Loop], bool]) -> Block:
    found: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop) and statement.simd:
            found.append(statement)
        elif isinstance(statement, Loop) and may_split(statement) and _has_tail(graph, statement):
            found += _split(graph, statement)
        else:
            changed = with_blocks(statement, lambda own: with_tails_apart(graph, own, may_split))
            found += _with_arrays_first(changed, statement)
    return found


def _with_arrays_first(new: Statement, old: Statement) -> Block:
    """Takes new arrays out of a choice of versions, where they would keep rows from tiles."""
    if not (isinstance(new, If) and compared_extent(new.condition)):
        return [new]
    known = declared([old])
    arrays = [s for s in (*new.then, *new.otherwise) if isinstance(s, Allocate)]
    arrays = [each for each in arrays if each.buffer not in known]
    return [*arrays, with_blocks(new, lambda side: [s for s in side if s not in arrays])]


def _tail(loop: Loop) -> list[Statement]:
    def is_plain(each: Statement) -> bool:
        return isinstance(each, Let) or (isinstance(each, Store) and bool(each.indices))

    return [*takewhile(is_plain, reversed(loop.body))][::-1]


def _roots(loop: Loop) -> list[Node]:
    return [*(n for each in _tail(loop) for n in operands(each)), *(t.operand for t in loop.totals)]


def _has_tail(graph: Graph, loop: Loop) -> bool:
    tail, local = _tail(loop), declared(loop.body)
    nodes = [each.node for each in tail if isinstance(each, Let)]
    if loop.window or loop.is_short or loop.shared_sums or loop.extent.level != Level.UNIFORM:
        return False
    if sum(node.cost for node in nodes if node.is_inexact and node.cost > 1) < _COSTLY:
        return False
    accesses, strides = filter(None, map(access_of, [*nodes, *tail])), Lanes(loop).strides
    if any(each.buffer in local or strides.get(each.offset) != 1 for each in accesses):
        return False
    carried = _carried(loop)
    # Wider values would halve the lanes of the whole kernel.
    widths = (itemsize(n.type) for n in (*nodes, *carried) if not _is_index(loop, n))
    if max(widths, default=0) > itemsize(graph.real) or any(n.type == "bool" for n in carried):
        return False
    # It must go along an array, so that the temporaries are no longer than that.
    reads = (access_of(each.node) for each in walk(loop.body) if isinstance(each, Let))
    is_along = any(a and a.is_proved and loop.counter.number in a.offset.indices for a in reads)
    return is_along and any(each.simd and each.totals for each in loops_in(loop))


def _is_index(loop: Loop, node: Node) -> bool:
    """Whether it is an integer that a step can compute again from its counter."""
    inside = computed_in(loop.body)
    parts = reachable([node], lambda each: each not in inside)
    return all(n.type == "int64" and n.op is not Kind.READ for n in parts if n in inside)


def _carried(loop: Loop) -> list[Node]:
    """What the tail takes from the rest of a step: its values, and the variables that it sets."""
    tail, local = _tail(loop), declared(loop.body)
    own, before = computed_in(tail), computed_in(loop.body[: -len(tail)])
    return [
        node
        for node in reachable(_roots(loop), lambda each: each not in own)
        if node in before or (node in own and node.op is Kind.READ and node.buffer in local)
        if not _is_index(loop, node)
    ]


def _split(graph: Graph, loop: Loop) -> Block:
    tail, place = _tail(loop), (loop.counter, loop.extent, graph.const(True, "bool"))
    head = loop.body[: -len(tail)]
    arrays = {node: graph.buffer("t", node.type, 1) for node in _carried(loop)}
    new = {
        node: graph.node(Kind.READ, place, node.type, Level.EACH, (array, 0))
        for node, array in arrays.items()
    }
    first = [*head, *(each for each in tail if isinstance(each, Let) and each.node in arrays)]
    first += (Store(array, node, place) for node, array in arrays.items())
    used = set(reachable(_roots(loop), arrays.__contains__))
    second: list[Statement] = [*map(Let, new.values())]
    second += (s for s in head if isinstance(s, Let) and s.node in used and s.node not in arrays)
    for each in tail:
        if isinstance(each, Let) and each.node not in arrays:
            new[each.node] = graph.with_args(each.node, [new.get(a, a) for a in each.node.args])
        if not (isinstance(each, Let) and each.node in arrays):
            second.append(with_operands(each, lambda node: new.get(node, node)))
    terms = ((total, new.get(total.operand, total.operand)) for total in loop.totals)
    totals = tuple(
        replace(total, operand=term, is_loose=total.is_loose and bool(products_in(term)))
        for total, term in terms
    )
    return [
        *(Allocate(array, (loop.extent,)) for array in arrays.values()),
        replace(loop, body=first, totals=()),
        Loop(loop.counter, second, totals=totals, is_independent=True, simd=True),
    ]
