"""Chooses the loops that run several steps side by side, with their values in registers.

Each step of an inner loop then does the work of all of them. They share what they read, as the
rows and columns of a matrix product do, and none waits for its own last result.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..ir.functions import Function
from ..ir.statements import (
    Allocate,
    Block,
    If,
    Let,
    Loop,
    Statement,
    Swap,
    access_of,
    walk,
    with_blocks,
)
from .lanes import Lanes, small_size
from .slices import windows_of

# For a processor with 32 registers. A back end may take fewer.
_MOST_TOTALS, _MOST_ROWS, _MOST_VECTORS = 24, 6, 4
_MOST_COST = 400  # of all the steps together; more would overflow the registers, and build slowly


def tiled(block: Block) -> Block:
    def marked(statement: Statement) -> Statement:
        if isinstance(statement, Loop) and statement.simd:
            return replace(statement, together=_vectors(statement))
        statement = with_blocks(statement, tiled)
        if isinstance(statement, Loop):
            return replace(statement, together=_rows(statement))
        return statement

    return [*map(marked, block)]


def _running(block: Block) -> Iterator[Statement]:
    """Like `walk`, without what only raises an error."""
    for statement in block:
        yield statement
        if isinstance(statement, Loop):
            yield from _running(statement.body)
        elif isinstance(statement, If) and not statement.is_rare:
            yield from _running([*statement.then, *statement.otherwise])


def _cost(loop: Loop, lanes: Lanes) -> int:
    """About how much code one step adds, of what differs among `lanes`."""
    nodes = (each.node for each in _running(loop.body) if isinstance(each, Let))
    own = (node for node in nodes if lanes.differs(node) and node.type != "int64")
    return 1 + sum(node.cost if isinstance(node.op, Function) else 1 for node in own)


def _can_be_together(loop: Loop) -> bool:
    arrays = (each for each in walk(loop.body) if isinstance(each, Allocate) and each.shape)
    has_swaps = any(isinstance(each, Swap) for each in walk(loop.body))
    return loop.is_independent and not (loop.is_short or has_swaps) and all(map(small_size, arrays))


def _in_step(block: Block, lanes: Lanes) -> Iterator[Loop]:
    """The outermost loops that all steps would run together."""
    for statement in block:
        if isinstance(statement, Loop) and not lanes.parts_ways(statement):
            yield statement
        elif isinstance(statement, If) and not lanes.differs(statement.condition):
            sides = [*(() if statement.is_rare else statement.then), *statement.otherwise]
            yield from _in_step(sides, lanes)


def _totals(loop: Loop, lanes: Lanes) -> int:
    """The most that are open at once."""
    inner = (_totals(each, lanes) for each in _in_step(loop.body, lanes))
    return len(loop.totals) + max(inner, default=0)


def _vectors(loop: Loop) -> int:
    lanes = Lanes(loop)
    inner = [each for each in _in_step(loop.body, lanes) if each.totals or not each.is_independent]
    if not (inner and _can_be_together(loop)) or any(windows_of(loop, lanes)):
        return 1
    totals = max(_totals(each, lanes) for each in inner)
    most = min(_MOST_COST // 2 // _cost(loop, lanes), _MOST_TOTALS // 2 // max(totals, 1))
    return _MOST_VECTORS if most >= _MOST_VECTORS else 2 if most >= 2 else 1


def _rows(loop: Loop) -> int:
    if loop.totals or loop.shared_sums or not _can_be_together(loop):
        return 1
    rows = Lanes(loop)
    inner = [each for each in _in_step(loop.body, rows) if each.simd]
    if len(inner) != 1 or not _shares_vectors(inner[0], rows):
        return 1
    [simd] = inner
    totals, cost = simd.together * _totals(simd, rows), simd.together * _cost(loop, rows)
    most = _MOST_ROWS if simd.together > 1 else _MOST_VECTORS
    return max(1, min(most, _MOST_TOTALS // max(totals, 1), _MOST_COST // cost))


def _shares_vectors(simd: Loop, rows: Lanes) -> bool:
    """Whether a sum in or over a loop on SIMD reads a vector that is the same for all rows."""
    lanes = Lanes(simd)
    sums = (each for each in walk([simd]) if isinstance(each, Loop) and each.totals)
    reads = (each.node for loop in sums for each in loop.body if isinstance(each, Let))
    return any(access_of(node) and lanes.differs(node) and not rows.differs(node) for node in reads)
