"""Finds the statements whose stores can be seen as all happening at once.

Such a *region* is a formula with no order, and so is its derivative: whole sums and shifted reads.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...ir import builder
from ...ir.buffers import Buffer
from ...ir.dependence import conflicts, shared_sums
from ...ir.graph import Node
from ...ir.indices import substituted
from ...ir.statements import Block, If, Loop, Statement, Store, operands, read_by, walk, written
from .pruning import buffers_in
from .workspace import Counters, Workspace

_MOST_WRITES = 128  # in a region, since they are compared in pairs


class Write(NamedTuple):
    """A store, with the loops and the sides of branches around it."""

    store: Store
    path: tuple[tuple[Loop | If, bool], ...]

    @property
    def reads(self) -> set[Buffer]:
        around = (each for each, _ in self.path)
        return buffers_in(node for each in (self.store, *around) for node in operands(each))


class Placed(NamedTuple):
    """A write in terms of the workspace's counters."""

    store: Store
    counters: Counters
    condition: Node


def writes_in(block: Block, path: tuple[tuple[Loop | If, bool], ...] = ()) -> Iterator[Write]:
    for statement in block:
        if isinstance(statement, Store):
            yield Write(statement, path)
        elif isinstance(statement, Loop):
            yield from writes_in(statement.body, (*path, (statement, True)))
        elif isinstance(statement, If):
            yield from writes_in(statement.then, (*path, (statement, True)))
            yield from writes_in(statement.otherwise, (*path, (statement, False)))


def placed(space: Workspace, write: Write) -> Placed:
    graph, values, tests = space.graph, dict[int, Node](), []

    def moved(*nodes: Node) -> tuple[Node, ...]:
        return tuple(substituted(graph, node, values) for node in nodes)

    for statement, side in write.path:
        if isinstance(statement, Loop):
            [extent] = moved(statement.extent)
            values[statement.counter.number] = space.counter(extent, values.values())
        else:
            [test] = moved(statement.condition)
            tests.append(test if side else builder.apply(graph, "logical_not", test))
    old = write.store
    store = Store(old.buffer, moved(old.value)[0], moved(*old.indices), moved(*old.shape), old.adds)
    return Placed(store, (*values.values(),), space.all_of(tests))


def flat_writes(space: Workspace, statement: Statement) -> list[Write] | None:
    """The writes of a statement that is a region by itself. Else None."""
    inside = [*walk([statement])]
    if not all(isinstance(s, Store | Loop) or (isinstance(s, If) and not s.rule) for s in inside):
        return None
    if any(isinstance(s, If) and s.is_rare for s in inside):
        return None
    writes = [*writes_in([statement])]
    if not can_join(space, [], writes):
        return None
    loops = (each for each in inside if isinstance(each, Loop))
    is_free = (
        not s.window and shared_sums(space.graph, space.bounds, s) is not None for s in loops
    )
    return writes if all(is_free) else None


def can_join(space: Workspace, earlier: Sequence[Write], later: Sequence[Write]) -> bool:
    """Whether no later write reads or replaces what one before it has stored."""
    writes = [*earlier, *later]
    return len(writes) <= _MOST_WRITES and not any(
        (before.store.buffer in reads and not _are_exclusive(before, write))
        or _replaces(space, write, before)
        for at, write in enumerate(later, len(earlier))
        for reads in [write.reads]
        for before in writes[:at]
    )


def _shared_path(a: Write, b: Write) -> int:
    pairs = zip(a.path, b.path, strict=False)
    same = [one is other and side == its for (one, side), (other, its) in pairs]
    return [*same, False].index(False)


def _are_exclusive(a: Write, b: Write) -> bool:
    """Whether two writes are on different sides of one branch."""
    shared = _shared_path(a, b)
    return bool(a.path[shared:] and b.path[shared:]) and a.path[shared][0] is b.path[shared][0]


def _replaces(space: Workspace, later: Write, earlier: Write) -> bool:
    """Whether a write may store over an earlier one, in the same step of the loops around both."""
    a, b, graph = later.store, earlier.store, space.graph
    if a.buffer is not b.buffer or a.adds or _are_exclusive(later, earlier):
        return False
    values: dict[int, Node] = {}
    for statement, _ in later.path[_shared_path(later, earlier) :]:
        if isinstance(statement, Loop):
            values[statement.counter.number] = graph.counter(
                substituted(graph, statement.extent, values)
            )
    if a.shape != b.shape or not all(
        each.is_fixed for each in buffers_in([*a.indices, *b.indices])
    ):
        return True
    pairs = zip((substituted(graph, index, values) for index in a.indices), b.indices, strict=True)
    loops = (each for each, _ in earlier.path if isinstance(each, Loop))
    have_steps = (space.bounds.implied(space.sizes.less(0, loop.extent)) for loop in loops)
    with space.bounds.assuming(fact for facts in have_steps for fact in facts):
        return not any(
            space.bounds.at_most(*ends, gap=1) for pair in pairs for ends in (pair, pair[::-1])
        )


def is_written_once(
    space: Workspace, block: Block, buffer: Buffer, writes: Sequence[Write]
) -> bool:
    """Whether a buffer is never read, and none of `writes` is replaced by a later store."""
    if buffer in read_by(block) or len(writes) > _MOST_WRITES:
        return False
    own = [write for write in writes_in(block) if write.store.buffer is buffer]
    places = [at for at, write in enumerate(own) if any(write.store is w.store for w in writes)]
    if any(_replaces(space, later, own[at]) for at in places for later in own[at + 1 :]):
        return False
    loops = {id(s): s for write in writes for s, _ in write.path if isinstance(s, Loop)}
    return not any(
        any(not w.store.adds for w in writes_in(loop.body) if w.store.buffer is buffer)
        and buffer in conflicts(space.graph, space.bounds, loop)
        for loop in loops.values()
        if buffer in written(loop.body)
    )
