"""Prefetches ahead of a loop that walks through memory. The processor alone looks less far."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import functions as fn
from ...ir.buffers import Role
from ...ir.graph import Node
from ...ir.statements import Block, If, Let, Loop, Statement, Store, access_of, is_over_slices
from .c_copies import Work
from .c_lanes import LaneValues

_MOST = 6  # prefetches in one loop


def prefetched(
    values: LaneValues, loop: Loop, around: Sequence[Loop], has_batches: bool
) -> set[Statement]:
    """One access for each row that a loop on SIMD walks along, unless that is likely cached."""
    if loop.is_short or is_over_slices(loop) or any(isinstance(s, Loop) for s in loop.body):
        return set()
    outer = [each for each in around if not is_over_slices(each)]
    # The steps of a recurrence come back to a slice, which is small only if there are many.
    repeating = {each.counter.number for each in outer if each.is_independent or has_batches}
    rows = dict[object, Statement]()
    for statement in _always_run(loop.body):
        access = access_of(statement.node if isinstance(statement, Let) else statement)
        if not access or values.lanes.strides.get(access.offset) != 1:
            continue
        is_new = access.buffer.loops or bool(outer) or not has_batches
        is_new &= repeating <= access.offset.indices
        if is_new and access.buffer.role is not Role.TEMPORARY:
            rows.setdefault((access.buffer, _row(values, access.offset)), statement)
    return {*[*rows.values()][:_MOST]}


def _always_run(block: Block) -> Block:
    """Its statements, with the last side of each branch, which stores a gradient of its own."""
    found = (s for each in block for s in (each.otherwise if isinstance(each, If) else [each]))
    return [each for each in found if isinstance(each, Let | Store)]


def _row(values: LaneValues, offset: Node) -> Node | None:
    """The part of an offset that the loops around give."""
    fixed = [arg for arg in offset.args if not values.lanes.differs(arg) and arg.indices]
    return fixed[0] if offset.op is fn.ADD and fixed else None


def prefetch(values: LaneValues, statement: Let | Store) -> Work:
    access = access_of(statement.node if isinstance(statement, Let) else statement)
    assert access is not None
    line = f"OG_FETCH_AHEAD({values.name(access.buffer)} + {values.name(access.offset)});"
    if streams := values.streams.get(access.buffer):  # that would bring the line into the cache
        line = f"if (!{streams}) {line}"
    own = *values.axes(access.buffer), *values.axes(access.offset)
    return Work(tuple(each for each in values.copies if each in own), [line])
