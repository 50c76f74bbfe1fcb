"""Finds the reads that a loop on SIMD would do better to take from a copy, a *panel*.

A panel has the lanes' elements side by side and aligned, as `b` needs in `a @ b.T`. It is made
before an outer loop that reads it again at each step, and changes no result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..ir import functions as fn
from ..ir.bounds import Bounds
from ..ir.graph import Level, Node, reachable
from ..ir.kinds import Kind
from ..ir.statements import (
    Block,
    If,
    Let,
    Loop,
    Panel,
    Statement,
    access_of,
    computed_in,
    is_over_slices,
    walk,
    with_blocks,
    written,
)
from .lanes import Lanes
from .rewrites.padding import PADDING

Path = tuple[Loop | Node, ...]  # the loops around a statement, and the tests of its branches
_LINEAR = fn.ADD, fn.SUBTRACT, fn.MULTIPLY, fn.NEGATIVE


def with_panels(bounds: Bounds, block: Block, path: Path = ()) -> Block:
    """Gives each independent loop the panels that it has if it runs on SIMD."""

    def marked(statement: Statement) -> Statement:
        if isinstance(loop := statement, Loop):
            panels = (
                _panels(bounds, loop, path) if loop.is_independent and not loop.is_short else ()
            )
            return replace(loop, body=with_panels(bounds, loop.body, (*path, loop)), panels=panels)
        if isinstance(statement, If) and not statement.is_rare:
            then = with_panels(bounds, statement.then, (*path, statement.condition))
            return replace(statement, then=then, otherwise=with_panels(bounds, statement.otherwise))
        return with_blocks(statement, partial(with_panels, bounds))

    return [*map(marked, block)]


def _reads(block: Block, path: Path) -> Iterator[tuple[Node, Path]]:
    for statement in block:
        if isinstance(statement, Let) and (access := access_of(statement.node)):
            yield from [(statement.node, path)] * access.is_proved
        elif isinstance(statement, Loop):
            yield from _reads(statement.body, (*path, statement))
        elif isinstance(statement, If) and not statement.is_rare:
            yield from _reads(statement.then, (*path, statement.condition))


def _panels(bounds: Bounds, loop: Loop, around: Path) -> tuple[Panel, ...]:
    found, lanes = dict[Node, Panel](), None
    # A panel is made under the tests that lead to one read, so no other branch may count on it.
    places = Counter(each.node for each in walk(loop.body) if isinstance(each, Let))
    for read, inside in _reads(loop.body, ()) if around and not is_over_slices(loop) else ():
        if places[read] > 1 or read.type == "bool" or loop.counter.number not in read.indices:
            continue
        lanes = lanes or Lanes(loop)
        if read.args[0] in lanes.strides:
            path, is_adjacent = (*around, loop, *inside), lanes.strides[read.args[0]] == 1
            homes = (
                _panel(bounds, read, loop, path[at:], is_adjacent) for at in range(len(around))
            )
            if panel := next(filter(None, homes), None):
                found[read] = panel
    return (*found.values(),)


def _panel(bounds: Bounds, read: Node, loop: Loop, path: Path, is_adjacent: bool) -> Panel | None:
    """The panel that is made before the first loop of `path`, if there can be one."""
    home, (offset, size, _) = path[0], read.args
    terms = set(reachable([offset], lambda node: node.op is Kind.POSITION))
    if not isinstance(home, Loop) or home.is_short or home.counter in terms:
        return None
    if read.buffer in written(home.body) or (read.buffer.loops and is_over_slices(home)):
        return None
    loops = [each for each in path if isinstance(each, Loop)]
    tests = [each for each in path if isinstance(each, Node)]
    rows = [each for each in loops if each.counter in terms and each is not loop]
    inside = computed_in([home])
    if rows[1:] or size in inside or any(t in inside or t.level > Level.UNIFORM for t in tests):
        return None
    counters = [loop.counter, *(each.counter for each in rows)]
    if not _is_linear(offset, counters, inside) or any(each.until for each in rows):
        return None
    if not all(_is_linear(each.args[0], [home.counter], inside) for each in counters):
        return None
    if is_adjacent and not rows:
        return None
    if not is_adjacent:  # it must hold whole rows of the array, or it could be far larger
        is_short = any(each.window for each in rows)
        if is_short or not all(_is_last_axis(bounds, offset, each) for each in rows):
            return None
    repeats = (each for each in loops if each.counter not in terms)
    is_repeated = any(
        not (is_over_slices(each) or each.is_short)
        for each in repeats
        if loops.index(each) < loops.index(loop)
    )
    return Panel(read, home.counter, (*counters,), (*tests,), is_adjacent, is_repeated)


def _is_last_axis(bounds: Bounds, offset: Node, row: Loop) -> bool:
    """Whether an offset is `... * extent + counter`, for a loop's counter and padded extent."""
    first = offset.args[0]
    is_sum = offset.op is fn.ADD and offset.args[1] is row.counter
    if not (is_sum and first.op is fn.MULTIPLY):
        return False
    return first.args[1] is row.extent or bounds.at_most(first.args[1], row.extent, gap=-PADDING)


def _is_linear(root: Node, counters: Sequence[Node], inside: set[Node]) -> bool:
    """Whether an integer is a sum of multiples of some counters, and of values from outside."""
    nodes = reachable([root], lambda node: node in counters or node not in inside)
    return all(
        node.op in _LINEAR and not (node.op is fn.MULTIPLY and inside.issuperset(node.args))
        for node in nodes
        if node in inside and node not in counters and node.op is not Kind.CONST
    )
