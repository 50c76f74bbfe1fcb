"""Prefetches ahead of a loop that walks through memory. The processor alone looks less far.

A loop that walks through a slice again finds it cached, and prefetches the next slice instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...ir import functions as fn
from ...ir.buffers import Buffer, Role
from ...ir.graph import Level, Node
from ...ir.kinds import Kind
from ...ir.statements import (
    Access,
    Block,
    If,
    Let,
    Loop,
    access_of,
    computed_in,
    is_over_slices,
    parts_among,
    product_in,
    walk,
)
from ...scheduling.lanes import Lanes
from ...scheduling.panels import Path
from .c_copies import Work
from .c_lanes import LaneValues
from .c_state import Writing

_MOST = 6  # prefetches in one loop


def prefetches(writer: Writing, loop: Loop, around: Sequence[Loop]) -> list[Work]:
    """One for each row that a loop on SIMD walks along, unless that is likely to be cached."""
    values, has_batches = writer.values, writer.graph.has_batches
    if not loop.simd:
        return _down_columns(values, loop) if writer.is_in_rows else []
    if loop.is_short or is_over_slices(loop):
        return []
    if any(each.lanes.is_over_slices for each in values.copies):  # they share what they walk along
        return []
    # A sum of products has no time to spare for loads that the processor makes anyway.
    is_busy = any(product_in(total.operand) for total in loop.totals)
    cached = (has_batches and around and _walked_before(around[0].body, loop)) or ()
    outer = [each for each in around if not is_over_slices(each)]
    # The steps of a recurrence come back to a slice, which is small only if there are many.
    repeating = {each.counter.number for each in outer if each.is_independent or has_batches}
    inside = computed_in([each for each in loop.body if not isinstance(each, Let)])
    rows, own = dict[object, Work](), computed_in(loop.body)
    for access, path in _accesses(loop.body, ()):
        buffer, offset = access.buffer, access.offset
        is_new = (buffer.loops or bool(outer) or not has_batches) and repeating <= offset.indices
        if buffer.role is Role.TEMPORARY or not is_new or values.lanes.strides.get(offset) != 1:
            continue
        if buffer in values.halves:
            continue
        inner = [each for each in path if isinstance(each, Loop)]
        tests = [each for each in path if isinstance(each, Node)]
        if not own.isdisjoint(tests):
            continue
        is_steady = all(each.extent.level <= Level.UNIFORM for each in inner)
        if not is_steady or any(node.op is Kind.READ for node in parts_among(inside, offset)):
            continue
        last = {each.counter: f"({values.name(each.extent)} - 1)" for each in inner}
        place = f"{values.name(buffer)}, {values.spelled_out(offset, last, inside)}"
        if buffer in cached:
            line = f"OG_FETCH_NEXT_SLICE({place}, {writer.slots[buffer]});"
        elif is_busy:
            continue
        else:
            line = f"OG_FETCH_AHEAD({place});"
        guards = [*map(values.name, tests)]
        if streams := values.streams.get(buffer):  # that would bring the line into the cache
            guards.append(f"!{streams}")
        line = f"if ({' && '.join(guards)}) {line}" if guards else line
        axes = (c for c in values.copies if c.lanes.differs(offset) or c in values.axes(buffer))
        rows.setdefault((buffer, _row(values, offset)), Work((*axes,), [line]))
    return [*rows.values()][:_MOST]


def _down_columns(values: LaneValues, loop: Loop) -> list[Work]:
    """For a tile's sum, whose vectors come from one row after another, far apart."""
    lanes = values.lanes
    if not (loop.totals and lanes.strides) or lanes.is_over_slices or values.mask or loop.is_short:
        return []
    steps, own, found = Lanes(loop, on_simd=False), computed_in(loop.body), []
    for read in (each.node for each in loop.body if isinstance(each, Let)):
        if not (access := access_of(read)) or steps.strides.get(access.offset, 0) is not None:
            continue
        later = f"({values.name(loop.counter)} + OG_ROWS_AHEAD)"
        if lanes.panels.get(read) in values.panels:
            place = ", ".join(values.in_panel(read, {loop.counter: later}))
        elif lanes.strides.get(access.offset) == 1 and access.buffer.role is Role.INPUT:
            if any(node.op is Kind.READ for node in parts_among(own, access.offset)):
                continue
            offset = values.spelled_out(access.offset, {loop.counter: later}, own)
            place = f"{values.name(access.buffer)}, {offset}"
        else:
            continue
        axes = values.axes(read)
        copy = next((each.name for each in axes if each.lanes is lanes), "0")
        found.append(Work(axes, [f"OG_FETCH_BELOW({place}, {copy});"]))
    return found[:2]


def _walked_before(block: Block, loop: Loop) -> set[Buffer] | None:
    """The arguments that a block reads on SIMD before a loop. None if the loop is not in it."""
    found = set[Buffer]()
    for statement in block:
        inside = [*walk([statement])]
        if any(each is loop for each in inside):
            sides = (statement.then, statement.otherwise) if isinstance(statement, If) else ()
            return found.union(*filter(None, (_walked_before(side, loop) for side in sides)))
        passes = (s for s in inside if isinstance(s, Loop) and s.simd and not s.is_short)
        reads = (access_of(s.node) for own in passes for s in walk(own.body) if isinstance(s, Let))
        found |= {a.buffer for a in reads if a and a.buffer.loops and a.buffer.role is Role.INPUT}
    return None


def _accesses(block: Block, path: Path) -> Iterator[tuple[Access, Path]]:
    """Each with the loops around it, and the choices of the call that lead to it.

    Of two sides, the last stores a gradient of its own.
    """
    for statement in block:
        if isinstance(statement, Loop):
            yield from _accesses(statement.body if statement.totals else (), (*path, statement))
        elif isinstance(statement, If):
            if statement.condition.level == Level.UNIFORM and not statement.otherwise:
                yield from _accesses(statement.then, (*path, statement.condition))
            yield from _accesses(statement.otherwise, path)
        elif access := access_of(statement.node if isinstance(statement, Let) else statement):
            yield access, path


def _row(values: LaneValues, offset: Node) -> Node | None:
    """The part of an offset that the loops around give."""
    fixed = [arg for arg in offset.args if not values.lanes.differs(arg) and arg.indices]
    return fixed[0] if offset.op is fn.ADD and fixed else None
