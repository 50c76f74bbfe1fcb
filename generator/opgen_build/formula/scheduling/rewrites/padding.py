"""Pads the rows of a temporary array that a sum walks down.

Rows that are a large power of two apart compete for the same few places in the caches.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...ir.buffers import Buffer
from ...ir.graph import FIRST_COUNTER, Level, Node, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Allocate,
    Block,
    Statement,
    Store,
    expanded_by,
    operands,
    rewritten,
    walk,
)

_ROUND, PADDING = 256, 16  # elements


def with_padded_rows(sizes: Sizes, block: Block) -> Block:
    graph, chosen = sizes.graph, _walked_down(sizes, block)

    def padded(shape: Sequence[Node]) -> tuple[Node, ...]:
        is_round = sizes.less(sizes.divide(shape[-1], _ROUND)[1], 1)
        return *shape[:-1], sizes.add(shape[-1], sizes.where(is_round, PADDING, 0))

    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        is_own = node.op is Kind.READ and node.buffer in chosen
        return graph.read(node.contents, node.place[0], padded(node.place[1])) if is_own else node

    def changed(each: Statement) -> Block:
        if isinstance(each, Allocate | Store) and each.buffer in chosen:
            return [replace(each, shape=padded(each.shape))]
        return [each]

    if not chosen:
        return block
    return expanded_by(rewritten(block, partial(rewrite, rebuild=rebuild)), changed)


def _walked_down(sizes: Sizes, block: Block) -> set[Buffer]:
    """Those arrays, if all accesses see them in one shape, and Python knows a row's length."""
    statements = [*walk(block)]
    nodes = reachable(node for each in statements for node in operands(each))
    reads = [node for node in nodes if node.op is Kind.READ and node.buffer.rank > 1]
    seen = [(each.buffer, each.shape) for each in statements if isinstance(each, Allocate | Store)]
    seen += [(read.buffer, read.place[1]) for read in reads]
    own = {each.buffer for each in statements if isinstance(each, Allocate)}

    def is_steady(buffer: Buffer) -> bool:
        shape, *others = {(*map(sizes.of, shape),) for each, shape in seen if each is buffer}
        is_long = shape[-1].level == Level.HOST and sizes.bounds.range_of(shape[-1])[1] >= _ROUND
        return not others and is_long and not buffer.is_swapped

    def is_summed(index: Node) -> bool:
        return any(number < FIRST_COUNTER for number in index.indices)

    down = (r.buffer for r in reads if [*map(is_summed, r.place[0][-2:])] == [True, False])
    return set(filter(is_steady, own.intersection(down)))
