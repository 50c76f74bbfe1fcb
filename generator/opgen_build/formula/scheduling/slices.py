"""How a loop with a slice in each lane gets at their elements, which lie far apart.

It turns a short slice whole into vectors. For a long one that it walks along, it turns a *window*
of neighbouring elements at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..ir.buffers import Buffer, Role
from ..ir.graph import Node
from ..ir.statements import Block, If, Let, Loop, Store, access_of, written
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
    return Windows(reads, [port for port in ports if port.role is not Role.INPUT])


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
        elif isinstance(item, If) and not item.is_rare:
            yield from _walked([*item.then, *item.otherwise], lanes, steps)
