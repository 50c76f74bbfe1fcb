"""Joins neighbouring loops and branches, of which a derivative has one for each part of a sum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from ...ir import functions as fn
from ...ir.bounds import Bounds
from ...ir.buffers import Buffer
from ...ir.dependence import shared_sums
from ...ir.graph import Graph, Level, Node, is_reduction, reachable, replaced
from ...ir.kinds import Kind
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    declared,
    only_fills,
    operands,
    read_by,
    rewritten,
    walk,
    with_blocks,
    written,
)
from .workspace import is_slow

_MOST_STORES = 12  # in one loop, which must still fit the registers


def fused(graph: Graph, bounds: Bounds, block: Block) -> Block:
    found: list[Statement] = []
    for statement in block:
        is_movable = isinstance(statement, Allocate) and not any(n.reads for n in statement.shape)
        if is_movable and found and not isinstance(found[-1], Allocate):
            found.insert(-1, statement)  # so that it parts no two loops
        elif found and (joined := _joined(graph, bounds, found[-1], statement)):
            found[-1] = joined
        else:
            found.append(statement)
    carried: list[Statement] = []
    for statement in found:
        statement = with_blocks(statement, partial(fused, graph, bounds))
        carried = _carried(graph, carried, statement) or [*carried, statement]
    return carried


def _is_choice_of_call(statement: Statement) -> bool:
    """Whether it is a branch that is the same throughout a call, such as on a wanted gradient."""
    return (
        isinstance(statement, If)
        and statement.condition.level == Level.UNIFORM
        and not statement.is_rare
    )


def _joined(graph: Graph, bounds: Bounds, first: Statement, second: Statement) -> Statement | None:
    is_alike = (
        isinstance(first, If) and isinstance(second, If) and first.condition is second.condition
    )
    if is_alike and _is_choice_of_call(first) and _is_choice_of_call(second):
        assert isinstance(first, If) and isinstance(second, If)
        return If(
            first.condition, [*first.then, *second.then], [*first.otherwise, *second.otherwise]
        )
    a, b = as_loop(first), as_loop(second)
    if not (a and b) or replace(a, body=()) != replace(b, body=()):
        return None
    sums = [_sums_in(each.body) for each in (a, b)]
    read_alike = _reads(sums[0]) == _reads(sums[1])
    if any(sums) and not read_alike and _costly(sums[0]).isdisjoint(_costly(sums[1])):
        return None
    both = replace(a, body=[*a.body, *b.body])
    is_small = sum(isinstance(each, Store) for each in walk(both.body)) <= _MOST_STORES
    if not is_small or _depth(a) != _depth(b):
        return None
    if shared := shared_sums(graph, bounds, both):  # which is no loss if each adds there anyway
        is_alike = all(shared_sums(graph, bounds, each) == shared for each in (a, b))
        return both if is_alike and _costly_in(a) & _costly_in(b) else None
    return None if shared is None else both


def _carried(graph: Graph, before: Block, statement: Statement) -> list[Statement]:
    """The statements, with one gradient's sums in the loop of another that does their costly work.

    Empty if that does not serve. Zeros that are stored between the two loops come first.
    """
    fills = [each for each in before[-1:] if _is_choice_of_call(each) and only_fills(each)]
    if len(before) == len(fills):
        return []
    *rest, first = before[: len(before) - len(fills)]
    both = _riding(graph, first, statement) or _riding(graph, statement, first)
    return [*rest, *fills, both] if both and _are_unrelated([first], [*fills, statement]) else []


def _are_unrelated(a: Block, b: Block) -> bool:
    changed = [written(each) - declared(each) for each in (a, b)]
    return changed[0].isdisjoint(read_by(b) | changed[1]) and changed[1].isdisjoint(read_by(a))


def _riding(graph: Graph, rider: Statement, host: Statement) -> If | None:
    match rider, host:
        case If(wanted, [Loop() as a], ()), If(other, [Loop() as b], ()) if wanted is not other:
            are_alike = as_loop(rider) and as_loop(host) and _depth(a) == _depth(b) == 1
            if not are_alike or replace(a, body=()) != replace(b, body=()):
                return None
            sums, hosts = _sums_in(a.body), _sums_in(b.body)
            costly, shared = _costly(sums), set(reachable(hosts))
            inner = filter(is_reduction, reachable(each.args[0] for each in sums))
            is_cheap = costly <= _costly(hosts) and shared.issuperset(inner)
            if not (costly and is_cheap and len(sums) < len(hosts)):
                return None
            if not written(a.body).isdisjoint(b for each in sums for b, _ in each.reads):
                return None
            held = {each: graph.buffer("t", each.type, 0) for each in sums}
            start = [s for each, own in held.items() for s in (Allocate(own), Store(own, each))]
            reads = {each: graph.read((own, 0), (), ()) for each, own in held.items()}
            stores = rewritten(a.body, partial(replaced, graph, new=reads))
            return If(other, [replace(b, body=[*start, *b.body, If(wanted, stores)])], [rider])
    return None


def _costly_in(loop: Loop) -> set[Node]:
    nodes = reachable(node for each in walk(loop.body) for node in operands(each))
    return {node for node in nodes if _is_costly_for(loop.counter.number, node)}


def _is_costly_for(index: int, node: Node) -> bool:
    return index in node.indices and is_slow(node)


def as_loop(statement: Statement) -> Loop | None:
    """A nest, with any choice of the call moved inside its first loop."""
    if isinstance(statement, If) and _is_choice_of_call(statement) and not statement.otherwise:
        loop = as_loop(statement.then[0]) if len(statement.then) == 1 else None
        return loop and replace(loop, body=[replace(statement, then=loop.body)])
    if not isinstance(statement, Loop) or any(node.reads for node in operands(statement)):
        return None
    return statement


def _depth(statement: Statement) -> int:
    if isinstance(statement, Loop):
        return 1 + max(map(_depth, statement.body), default=0)
    return max(map(_depth, statement.then), default=0) if isinstance(statement, If) else 0


def _sums_in(block: Block) -> list[Node]:
    """The outermost reductions of some statements."""
    roots = (node for each in walk(block) for node in operands(each))
    return [node for node in reachable(roots, is_reduction) if is_reduction(node)]


def _reads(sums: Iterable[Node]) -> set[tuple[Buffer, Node]]:
    """The arrays that each term reads along, with the extent of its sum."""
    return {
        (node.buffer, total.args[1])
        for total in sums
        for node in reachable(total.args[:1])
        if node.op is Kind.READ and total.number in node.indices
    }


def _costly(sums: Iterable[Node]) -> set[tuple[Node, Node]]:
    """The costly nodes of each term, with the extent of its sum."""
    return {
        (node, total.args[1])
        for total in sums
        if total.op is fn.SUM and total.is_inexact and not total.is_wide
        for node in reachable(total.args[:1], is_reduction)
        if _is_costly_for(total.number, node)
    }
