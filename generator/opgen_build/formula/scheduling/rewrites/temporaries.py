"""Drops a temporary array that one nest fills and the next only passes on, as for a `reshape`.

The first nest then stores the second's result, which it sees in its own shape.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...ir.graph import Node, is_reduction, reachable, replaced
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Allocate,
    Block,
    Statement,
    Store,
    nested,
    read_by,
    whole_store,
    with_blocks,
    written,
)


def without_passing_arrays(sizes: Sizes, block: Block) -> Block:
    found: list[Statement] = []
    for at, statement in enumerate(block):
        found.append(with_blocks(statement, partial(without_passing_arrays, sizes)))
        match found[-3:]:
            case [Allocate(array), filling, passing] if (
                (first := whole_store(filling))
                and (second := whole_store(passing))
                and first.buffer is array is not second.buffer
                and (both := _joined(sizes, first, second))
                and array not in read_by(block[at + 1 :]) | written(block[at + 1 :])
            ):
                found[-3:] = nested(both.indices, [both])
    return found


def _joined(sizes: Sizes, first: Store, second: Store) -> Store | None:
    """One store for both, if the second reads the first's array, and all arrays in C order."""
    graph, numbers = sizes.graph, {index.number for index in second.indices}
    if first.adds or not (first.indices and numbers) or second.buffer in read_by([first]):
        return None
    if first.value.type != first.buffer.type or first.value.is_wide:
        return None
    if not sizes.bounds.equal(sizes.product(first.shape), count := sizes.product(second.shape)):
        return None
    if not all(sizes.bounds.at_most(sizes.of(0), size) for size in (*first.shape, *second.shape)):
        return None
    offset, new = sizes.offset(second.indices, second.shape), dict[Node, Node]()

    def is_steady(node: Node) -> bool:
        return numbers.isdisjoint(node.indices)

    for node in reachable([second.value], lambda each: is_steady(each) or each.op is Kind.READ):
        if is_steady(node):
            if any(buffer is first.buffer for buffer, _ in node.reads):
                return None
        elif node.op is Kind.READ and sizes.bounds.equal(sizes.offset(*node.place), offset):
            if not sizes.bounds.equal(sizes.product(node.place[1]), count):
                return None
            moved = graph.read(node.contents, first.indices, first.shape)
            new[node] = first.value if node.buffer is first.buffer else moved
        elif node.op in (Kind.READ, Kind.POSITION) or is_reduction(node):
            return None
    if first.value not in new.values():
        return None
    [value] = replaced(graph, [second.value], new)
    return replace(first, buffer=second.buffer, value=value, adds=second.adds)
