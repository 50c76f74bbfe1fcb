"""Finds the results that may be *streamed*: stored past the caches, if a call is large.

That saves reading each line from memory before it is written over.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from ...ir.buffers import Buffer, Role
from ...ir.graph import Node, itemsize
from ...ir.kinds import Kind
from ...ir.statements import (
    Block,
    If,
    Let,
    Loop,
    Store,
    access_of,
    computed_in,
    is_over_slices,
    parts_among,
    walk,
)
from .c_lanes import LaneValues


def streamed_ports(block: Block) -> set[Buffer]:
    """The results that loops set, and never read or add to."""
    statements = [*walk(block)]
    lets = (each.node for each in statements if isinstance(each, Let))
    used = {node.buffer for node in lets if node.op is Kind.READ} | {*added_to(block)}
    return {
        each.buffer
        for each in statements
        if isinstance(each, Store) and not each.adds and each.value.op is not Kind.CONST
        if each.buffer.role is Role.OUTPUT and itemsize(each.buffer.type) >= 4
    } - used


def _adds_or_sets(then: Block, otherwise: Block) -> bool:
    """Whether one side only adds to the arrays that the other only sets."""
    sides = ([s for s in side if not isinstance(s, Let)] for side in (then, otherwise))
    return all(
        isinstance(a, Store)
        and isinstance(b, Store)
        and a.adds
        and not b.adds
        and a.buffer is b.buffer
        for a, b in zip_longest(*sides)
    )


def added_to(block: Block, is_in_loop: bool = False, has_sums: bool = True) -> Iterator[Buffer]:
    """The arrays that loops add to. If it `has_sums`, a gradient is added to where it is shared."""
    for statement in block:
        match statement:
            case If(_, then, otherwise) if has_sums and _adds_or_sets(then, otherwise):
                pass  # a gradient that slices may share, and that a call then does not stream
            case If(_, then, otherwise):
                yield from added_to([*then, *otherwise], is_in_loop, has_sums)
            case Loop(_, body):
                yield from added_to(body, is_in_loop or not is_over_slices(statement), has_sums)
            case Store(buffer, adds=True) if is_in_loop:
                yield buffer


def steps_to_a_line(values: LaneValues, loop: Loop, first: str) -> str:
    """The steps of a loop on SIMD before its stores are aligned. Empty if it has none.

    Streaming needs that, and the other accesses of a stencil's centre are then aligned too.
    """
    if loop.totals or loop.shared_sums:  # their rounding would then depend on an address
        return ""
    if values.copies or loop.is_short or is_over_slices(loop):
        return ""
    inside = computed_in(loop.body)

    def is_known_before(offset: Node) -> bool:
        return all(
            node.op not in (Kind.READ, Kind.POSITION) for node in parts_among(inside, offset)
        )

    stores = [each for each in walk(loop.body) if isinstance(each, Store)]
    for store in sorted(stores, key=lambda each: each.buffer not in values.streams):
        if not (access := access_of(store)) or store.buffer in values.lanes.arrays:
            continue
        if values.lanes.strides.get(access.offset) == 1 and is_known_before(access.offset):
            offset = values.spelled_out(access.offset, {loop.counter: first}, inside)
            return f"OG_TO_A_LINE({values.pointer(store.buffer)}, {offset})"
    return ""
