"""How a loop with a slice in each lane gets at their elements, which lie far apart.

It turns a short slice whole into vectors. For a long one that it walks along, it turns a *window*
of neighbouring elements at a time.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from ..ir.buffers import Buffer, Role
from ..ir.graph import Level, Node
from ..ir.kinds import Kind
from ..ir.statements import (
    Access,
    Block,
    Fail,
    If,
    Let,
    Loop,
    Statement,
    Store,
    access_of,
    computed_in,
    loops_in,
    parts_among,
    walk,
    written,
)
from .costs import is_seldom_run
from .lanes import Lanes

_FARTHEST = 8  # elements from one step of a walk to the next


class Windows(NamedTuple):
    reads: list[Node]  # each has its own
    ports: list[Buffer]  # those that are written have one for all accesses


class Sweep(NamedTuple):
    offset: Node
    falls: bool  # whether it does as the counter rises


def windows_of(slices: Loop, lanes: Lanes) -> Windows:
    walked = dict.fromkeys(_walked(slices.body, lanes, Lanes()) if lanes.is_over_slices else ())
    changed = written(slices.body)
    reads = [each for each in walked if isinstance(each, Node) and each.buffer not in changed]
    ports = {each.buffer: None for each in walked if isinstance(each, Store)}
    own = (port for port in ports if port.role is not Role.INPUT and not port.is_usually_summed)
    return Windows(reads, [*own])


def sweeps(loop: Loop, windows: Container[Node | Buffer]) -> dict[Node | Buffer, Sweep]:
    """The windows that an innermost loop goes through in order, one element at every step.

    Each can be turned once for a stretch of steps, and no step need test whether it must be.
    """
    statements, inside, strides = [*walk(loop.body)], computed_in([loop]), Lanes(loop).strides
    if loop.until or any(isinstance(each, Loop | Fail) for each in statements):
        return {}
    read = {s.node.buffer for s in statements if isinstance(s, Let) and access_of(s.node)}
    accesses: dict[Node | Buffer, set[Access | None]] = {
        each.node: {access_of(each.node)} for each in loop.body if isinstance(each, Let)
    }
    certain = [*_at_every_step(loop.body)]
    for store in (each for each in statements if isinstance(each, Store)):
        is_plain = store in certain and _most_stores(loop.body, store.buffer) == 1
        own = access_of(store) if is_plain and store.buffer not in read else None
        accesses.setdefault(store.buffer, set()).add(own)
    return {
        item: Sweep(access.offset, strides[access.offset] == -1)
        for item, (access, *others) in accesses.items()
        if item in windows and access and access.is_proved and not others
        if strides.get(access.offset) in (1, -1)
        if all(node.op is not Kind.READ for node in parts_among(inside, access.offset))
    }


def _at_every_step(block: Block) -> Iterator[Statement]:
    """The statements that a call runs at all steps of a loop, or at none."""
    for each in block:
        yield each
        if isinstance(each, If) and each.condition.level == Level.UNIFORM:
            yield from _at_every_step([*each.then, *each.otherwise])


def rows_stored(loop: Loop, lanes: Lanes) -> list[Buffer]:
    """The arrays that a loop stores along a row for each lane, one element a step, and no more."""
    statements = [*walk(loop.body)]
    if not lanes.strides or loop.window or lanes.parts_ways(loop) or lanes.is_over_slices:
        return []
    if loops_in(loop):
        return []
    if any(isinstance(s, If) and s.condition.level > Level.UNIFORM for s in statements):
        return []
    steps = Lanes(loop, on_simd=False)

    def is_along_rows(buffer: Buffer) -> bool:
        own = {access_of(s) for s in statements if isinstance(s, Store) and s.buffer is buffer}
        [access, *others] = own
        if others or not (access and access.is_proved) or _most_stores(loop.body, buffer) > 1:
            return False
        is_apart = lanes.strides.get(access.offset, 1) != 1 and buffer not in lanes.arrays
        return is_apart and steps.strides.get(access.offset) == 1 and buffer.type != "bool"

    stored = dict.fromkeys(each.buffer for each in statements if isinstance(each, Store))
    read = {s.node.buffer for s in statements if isinstance(s, Let) and access_of(s.node)}
    return [buffer for buffer in stored if buffer not in read and is_along_rows(buffer)]


def _most_stores(block: Block, buffer: Buffer) -> int:
    """On any path through a block."""
    return sum(
        max(_most_stores(each.then, buffer), _most_stores(each.otherwise, buffer))
        if isinstance(each, If)
        else isinstance(each, Store) and each.buffer is buffer
        for each in block
    )


def _walked(block: Block, lanes: Lanes, steps: Lanes) -> Iterator[Node | Store]:
    """The accesses that go on by a few elements at each of the `steps` of the loop around them."""
    for statement in block:
        item = statement.node if isinstance(statement, Let) else statement
        if isinstance(item, Node | Store) and (access := access_of(item)):
            is_near = 0 < abs(steps.strides.get(access.offset) or 0) <= _FARTHEST
            if is_near and lanes.has_own(access.buffer) and not lanes.differs(access.offset):
                yield item
        elif isinstance(item, Loop) and not item.is_short:
            yield from _walked(item.body, lanes, Lanes(item))
        elif isinstance(item, If) and not (item.is_rare or is_seldom_run(item)):
            yield from _walked([*item.then, *item.otherwise], lanes, steps)
