"""How a loop with a slice in each lane gets at their elements, which lie far apart.

It turns a short slice whole into vectors. For a long one that it walks along, it turns a *window*
of neighbouring elements at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..ir.buffers import Buffer, Role
from ..ir.graph import Level, Node
from ..ir.statements import Block, If, Let, Loop, Store, access_of, loops_in, walk, written
from .costs import is_seldom_run
from .lanes import Lanes

_FARTHEST = 8  # elements from one step of a walk to the next


class Windows(NamedTuple):
    reads: list[Node]  # each has its own
    ports: list[Buffer]  # those that are written have one for all accesses


def windows_of(slices: Loop, lanes: Lanes) -> Windows:
    walked = dict.fromkeys(_walked(slices.body, lanes, Lanes()) if lanes.is_over_slices else ())
    changed = written(slices.body)
    reads = [each for each in walked if isinstance(each, Node) and each.buffer not in changed]
    ports = {each.buffer: None for each in walked if isinstance(each, Store)}
    own = (port for port in ports if port.role is not Role.INPUT and not port.is_usually_summed)
    return Windows(reads, [*own])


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
