"""Finds the ports whose 16-bit floats a second version of a kernel converts as it goes.

The engine would convert them in a pass of its own, which can take longer than a light kernel.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...ir.buffers import Buffer, Role
from ...ir.statements import (
    Block,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    access_of,
    expanded_by,
    has_short_version,
    is_over_slices,
    walk,
)
from .c_streams import added_to

_MOST_STATEMENTS = 150  # a longer kernel spends little of its time on converting
_MOST_SLOTS = 64  # each has a bit of one word


def for_long_slices(block: Block) -> Block:
    """The block without its version for short slices, which the engine converts beforehand."""

    def chosen(each: Statement) -> Block:
        return each.then if isinstance(each, If) and has_short_version(each) else [each]

    return expanded_by(block, chosen)


def half_candidates(program: LoopProgram, block: Block) -> set[Buffer]:
    """The float32 arrays that it walks through once for each pass. A result must only be set."""
    statements = [*walk(block)]
    loops = (each for each in statements if isinstance(each, Loop))
    if len(statements) > _MOST_STATEMENTS or any(s.simd and is_over_slices(s) for s in loops):
        return set()
    accesses = (access_of(each.node) for each in statements if isinstance(each, Let))
    read = {access.buffer for access in accesses if access}
    changed = {*added_to(block, is_in_loop=True, has_sums=program.is_derivative)}
    has_two_versions = any(map(has_short_version, walk(program.body)))
    depths: dict[Buffer, int] = {}
    for buffer, depth in _on_simd(block, 0, False):
        depths[buffer] = max(depth, depths.get(buffer, 0))
    if max(depths.values(), default=0) > max(map(len, program.ports.values())):
        return set()  # it does much more work than there are elements
    return {
        port
        for port, shape in [*program.ports.items()][:_MOST_SLOTS]
        if port.stored_type == "float32" and 0 < depths.get(port, 0) <= len(shape)
        if port.loops or not has_two_versions  # the engine tells by their sizes when that runs
        if port.role is Role.INPUT or (port.role is Role.OUTPUT and port not in read | changed)
    }


def _on_simd(block: Block, depth: int, is_on_simd: bool) -> Iterator[tuple[Buffer, int]]:
    """For each access inside a loop on SIMD: its array, and how many loops are around it."""
    for each in block:
        if isinstance(each, Loop):
            inner = depth + (not is_over_slices(each))
            yield from _on_simd(each.body, inner, is_on_simd or each.simd)
        elif isinstance(each, If):
            yield from _on_simd([*each.then, *each.otherwise], depth, is_on_simd)
        elif is_on_simd and (access := access_of(each.node if isinstance(each, Let) else each)):
            yield access.buffer, depth
