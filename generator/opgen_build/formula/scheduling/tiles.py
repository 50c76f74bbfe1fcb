"""Chooses the loops that run several steps side by side, with their values in registers.

Each step of an inner loop then does the work of all of them. They share what they read, as the
rows and columns of a matrix product do, and none waits for its own last result.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..ir import builder
from ..ir.functions import Function
from ..ir.graph import Graph, Level, Node
from ..ir.kinds import Kind
from ..ir.statements import (
    Allocate,
    Block,
    If,
    Let,
    Loop,
    Statement,
    Store,
    Swap,
    access_of,
    computed_in,
    declared,
    is_over_slices,
    product_in,
    walk,
    with_blocks,
    written,
)
from .costs import short_extent
from .lanes import Lanes, small_size
from .slices import windows_of

# For a processor with 32 registers. A back end may take fewer.
_MOST_TOTALS, _MOST_ROWS, _MOST_VECTORS = 24, 6, 4
_MOST_COST = 400  # of all the steps together; more would overflow the registers, and build slowly


def tiled(graph: Graph, block: Block) -> Block:
    def marked(statement: Statement) -> Statement:
        if isinstance(statement, Loop) and statement.is_short:  # too little work for that much code
            return statement
        if isinstance(statement, Loop) and statement.simd:
            return replace(statement, together=_vectors(statement))
        statement = with_blocks(statement, partial(tiled, graph))
        if isinstance(statement, Loop) and (rows := _rows(statement)) > 1:
            statement = _with_less_work(graph, statement) if rows == _MOST_ROWS else statement
            return replace(statement, together=rows, body=_with_whole_sums(statement.body))
        return statement

    return [*map(marked, block)]


def _with_less_work(graph: Graph, loop: Loop) -> Loop:
    """A full tile takes a fraction of its steps' time, so threads pay only in a longer loop."""
    if not loop.work:
        return loop
    share = graph.literal(1 / 3 if loop.shared_sums else 1 / _MOST_ROWS)  # copies are few anyway
    work = builder.apply(graph, "multiply", loop.work.args[0], share)
    return replace(loop, work=graph.with_args(loop.work, [work]))


def _with_whole_sums(block: Block) -> Block:
    """Rows side by side cannot cut a sum into chunks. So no row does, and all round alike."""

    def whole(statement: Statement) -> Statement:
        statement = with_blocks(statement, _with_whole_sums)
        if isinstance(loop := statement, Loop) and loop.work and (loop.totals or loop.shared_sums):
            return replace(loop, work=None, together=loop.together if loop.simd else 1)
        return statement

    return [*map(whole, block)]


def repeats_unless(loop: Loop) -> set[Node] | None:
    """The choices of a call under which it matters if a step of an independent loop runs twice.

    None if it always may.
    """
    outside, inside = written(loop.body) - declared(loop.body), [*walk(loop.body)]
    read = (s.node.buffer for s in inside if isinstance(s, Let) and s.node.op is Kind.READ)
    if loop.totals or not outside.isdisjoint(read):
        return None
    choices = (s for s in inside if isinstance(s, If) and s.condition.level == Level.UNIFORM)
    guards = {id(each): choice.condition for choice in choices for each in choice.then}
    added = [s for s in inside if isinstance(s, Store) and s.adds and s.buffer in outside]
    found = {guards[id(each)] for each in added if id(each) in guards}
    is_known = all(id(each) in guards for each in added) and found.isdisjoint(computed_in([loop]))
    return found if is_known else None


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
    """Only rows and slices may have arrays of any size, and only outside their inner loops."""
    may_own = not loop.simd or is_over_slices(loop)
    own = [s for s in loop.body if isinstance(s, Allocate) and may_own]
    arrays = (s for s in walk(loop.body) if isinstance(s, Allocate) and s.shape and s not in own)
    has_swaps = any(isinstance(each, Swap) for each in walk(loop.body))
    return loop.is_independent and not (loop.is_short or has_swaps) and all(map(small_size, arrays))


def is_shared_by_rows(store: Store, rows: Lanes) -> bool:
    """Whether a store adds to the same floats for all rows."""
    access, buffer = access_of(store), store.buffer
    if not (access and access.is_proved and store.adds) or store.value.type_kind != "f":
        return False
    return not (rows.differs(access.offset) or rows.has_own(buffer) or buffer in rows.arrays)


def is_ragged(loop: Loop, rows: Lanes) -> bool:
    """Whether rows gain by running a loop together, for as long as all of them take its steps."""
    if not loop.is_independent or loop.is_short or (loop.simd and loop.totals):
        return False
    if not rows.parts_ways(loop) or any(map(rows.differs, loop.window[:1])):
        return False
    return _shares_vectors(loop, rows) if loop.simd else True


def _in_step(block: Block, lanes: Lanes, may_be_ragged: bool = False) -> Iterator[Loop]:
    """The outermost loops that all steps would run together."""
    for statement in block:
        if isinstance(loop := statement, Loop):
            is_together = not lanes.parts_ways(loop) or (may_be_ragged and is_ragged(loop, lanes))
            yield from [loop] * is_together
        elif isinstance(statement, If) and not lanes.differs(statement.condition):
            is_left_out = statement.is_rare or short_extent(statement.condition)
            sides = [*(() if is_left_out else statement.then), *statement.otherwise]
            yield from _in_step(sides, lanes, may_be_ragged)


def _totals(loop: Loop, lanes: Lanes) -> int:
    """The most that are open at once."""
    inner = (_totals(each, lanes) for each in _in_step(loop.body, lanes, may_be_ragged=True))
    return len(loop.totals) + max(inner, default=0)


def _adds_products(loop: Loop) -> bool:
    statements = [*walk(loop.body)]
    stores = [each for each in statements if isinstance(each, Store)]
    return any(each.adds for each in stores) and any(product_in(each.value) for each in stores)


def _vectors(loop: Loop) -> int:
    lanes = Lanes(loop)
    inner = [
        each
        for each in _in_step(loop.body, lanes)
        if each.totals or not each.is_independent or _adds_products(each)
    ]
    if not (inner and _can_be_together(loop)):
        return 1
    if any(map(lanes.unknown_strides, inner)) or loop.has_short_slices:
        return 1
    totals, cost = (max(measure(each, lanes) for each in inner) for measure in (_totals, _cost))
    most = min(
        _MOST_COST // 2 // cost,
        _MOST_COST // _cost(loop, lanes),
        _MOST_TOTALS // 2 // max(totals, 1),
    )
    # The steps of a recurrence wait for one another, which costs more than spilled registers do.
    waits = is_over_slices(loop) and not all(each.is_independent for each in inner)
    is_paired = most >= 2 or (waits and _cost(loop, lanes) <= _MOST_COST)
    has_room = most >= _MOST_VECTORS and not any(windows_of(loop, lanes))  # in the L1 cache, too
    return _MOST_VECTORS if has_room else 1 + is_paired


def _rows(loop: Loop) -> int:
    # Rows that add to the same places change the order of a sum, as threads may too.
    if loop.totals or (loop.shared_sums and not loop.work) or not _can_be_together(loop):
        return 1
    rows = Lanes(loop, on_simd=False)
    inner = [*_in_step(loop.body, rows, may_be_ragged=True)]
    inner += (
        s
        for outer in inner
        if not (outer.simd or outer.is_short) and outer.together == 1
        for s in _in_step(outer.body, rows)
    )
    sharing = [each for each in inner if each.simd and _shares_vectors(each, rows)]
    if not sharing or _cost(loop, rows) > _MOST_COST // 2:
        return 1
    totals = max(each.together * _totals(each, rows) for each in sharing)
    cost = max(each.together * _cost(each, rows) for each in sharing)
    most = _MOST_ROWS if any(each.together > 1 for each in sharing) else _MOST_VECTORS
    return max(1, min(most, _MOST_TOTALS // max(totals, 1), _MOST_COST // cost))


def _shares_vectors(simd: Loop, rows: Lanes) -> bool:
    """Whether a loop on SIMD sums what it reads for all rows, or adds to the same for all."""
    lanes, inside = Lanes(simd), [*walk([simd])]
    sums = (each for each in inside if isinstance(each, Loop) and each.totals)
    reads = (each.node for loop in sums for each in loop.body if isinstance(each, Let))
    return any(
        access_of(node) and lanes.differs(node) and not rows.differs(node) for node in reads
    ) or any(isinstance(each, Store) and is_shared_by_rows(each, rows) for each in inside)
