"""Keeps in variables the elements that a recurrence has just passed, as `y[i - 1]` and `x[i - 1]`.

A step then waits for no memory, and goes to one place in each array. An array that is only written
needs no zeros first, and a gradient gets one addition for each element.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...ir.additions import as_addition
from ...ir.bounds import Bounds, constant, plus, split
from ...ir.buffers import Buffer
from ...ir.dependence import shared_sums
from ...ir.graph import Node, is_reduction, reachable, replaced
from ...ir.indices import substituted
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    declared,
    expanded_by,
    loops_in,
    operands,
    rewritten,
    walk,
    whole_store,
    with_blocks,
    written,
)
from .choices import as_choices

_MOST_LAG = 4  # steps for which a variable keeps an element
_FARTHEST = 32  # statements before a loop that are looked at
_MOST_ARRAYS = 8  # that one loop carries, of those that it writes and of those that it reads


class _Before(NamedTuple):
    """What comes before a loop in its block. If that is a loop's body: that loop, and so on."""

    block: Block
    around: tuple[Loop, _Before] | None

    def loops(self) -> list[Loop]:
        return [self.around[0], *self.around[1].loops()] if self.around else []


def with_elements_carried(
    sizes: Sizes, block: Block, around: tuple[Loop, _Before] | None = None
) -> Block:
    found: list[Statement] = []
    for statement in block:
        before = _Before(found[-_FARTHEST:], around if len(found) <= _FARTHEST else None)
        inner = (statement, before) if isinstance(statement, Loop) else None
        statement = with_blocks(statement, partial(with_elements_carried, sizes, around=inner))
        if not isinstance(statement, Loop) or loops_in(statement):
            found += as_choices(sizes.graph, statement)
            continue
        carrier = _Carrier(sizes, statement)
        stores = (each for each in walk(statement.body) if isinstance(each, Store) and each.indices)
        for buffer in [*dict.fromkeys(each.buffer for each in stores)][:_MOST_ARRAYS]:
            carrier.carry_stored(buffer, before)
        carrier.carry_read()
        found += *carrier.start, carrier.loop
    return found


class _Carrier:
    """Changes an innermost loop. The statements in `start` give its new variables their values."""

    def __init__(self, sizes: Sizes, loop: Loop) -> None:
        assert not (loop.window or loop.is_reversed)  # only later passes make those
        self.sizes, self.graph, self.bounds = sizes, sizes.graph, sizes.bounds
        self.loop, self.start = loop, list[Statement]()

    def reads(self) -> list[Node]:
        """Those of one element in each step, and so not along the index of a reduction."""
        nodes = reachable(node for each in walk(self.loop.body) for node in operands(each))
        bound = {node.number for node in nodes if is_reduction(node)}
        return [n for n in nodes if n.op is Kind.READ and n.args and bound.isdisjoint(n.indices)]

    def lags(
        self, buffer: Buffer, indices: Sequence[Node], shape: Sequence[Node]
    ) -> dict[Node, int]:
        """The reads of the element at this place, or where it was a few steps earlier."""
        if not (stride := _stride(self.bounds, self.loop, indices, shape)):
            return {}
        (axis, step), found = stride, {}
        for node in self.reads():
            if node.buffer is buffer and node.place[1] == tuple(shape):
                gaps = [*map(self.bounds.difference, indices, node.place[0])]
                gap = gaps[axis].get((), 0)
                gaps[axis] = plus(gaps[axis], constant(-gap))
                if not any(gaps) and 0 <= gap * step <= _MOST_LAG:
                    found[node] = gap * step
        return found

    def at_step(self, step: int, node: Node) -> Node:
        return substituted(self.graph, node, {self.loop.counter.number: self.sizes.index(step)})

    def carry(
        self, at: int, value: Node, lags: Mapping[Node, int], first: Callable[[int], Node]
    ) -> Node:
        """Holds a value before the statement `at`, and gives its read. Later steps get it too.

        `first` gives what stands for the value of a step before the first.
        """
        graph, body, name = self.graph, self.loop.body, next(iter(lags)).buffer.name
        count = max(lags.values())
        held, *kept = (graph.buffer(f"{name}_{lag}", value.type, 0) for lag in range(count + 1))
        reads = [graph.read((each, 1), (), ()) for each in (held, *kept)]
        for lag, each in enumerate(kept, 1):
            self.start += Allocate(each), Store(each, first(-lag))
        body = [*body[:at], Allocate(held), Store(held, value), *body[at:]]
        body += reversed([*map(Store, kept, reads)])
        new = {node: reads[lag] for node, lag in lags.items() if lag}
        self.loop = replace(self.loop, body=rewritten(body, partial(replaced, graph, new=new)))
        return reads[0]

    def carry_stored(self, buffer: Buffer, before: _Before) -> None:
        """For an array in which each step stores one element, next to the last."""
        graph, body, store = self.graph, self.loop.body, _only_store(self.loop, buffer)
        if not store:
            return
        if store.value.type != buffer.type or not _stride(
            self.bounds, self.loop, store.indices, store.shape
        ):
            return
        lags = self.lags(buffer, store.indices, store.shape)
        is_recurrence = any(lags.values())
        contents = partial(_contents, self.sizes, before, store)
        old = (is_recurrence or store not in body) and contents(store.indices, written(body))
        if old:
            early = reachable(_operands_up_to(store, body))
            new = {node: old for node in early if lags.get(node) == 0}
            if _is_in_range(self.sizes, store, [self.loop, *before.loops()]):
                body = [_with_both_sides(each, store, old) for each in body]
            body = rewritten(body, partial(replaced, graph, new=new))
            body = [own for each in body for own in as_choices(graph, each)]
        places = [at for at, s in enumerate(body) if isinstance(s, Store) and s.buffer is buffer]
        if not places:
            return
        self.loop = replace(self.loop, body=body)
        if not is_recurrence:
            return

        def first(step: int) -> Node:
            indices = [self.at_step(step, index) for index in store.indices]
            unseen = buffer, -graph.new_number()  # a version that no other read has
            return contents(indices, set()) or graph.read(unseen, indices, store.shape)

        [at] = places
        held = self.carry(at, operands(body[at])[0], lags, first)
        body = [*self.loop.body]
        body[at + 2] = replace(store, value=held)
        self.loop = replace(self.loop, body=body)

    def carry_read(self) -> None:
        """For each array that a recurrence only reads, at neighbouring places."""
        graph, changed = self.graph, written(self.loop.body)
        adding = expanded_by(self.loop.body, lambda each: [as_addition(graph, each)])
        if shared_sums(graph, self.bounds, replace(self.loop, body=adding)) is not None:
            return
        for buffer in [*dict.fromkeys(node.buffer for node in self.reads())][:_MOST_ARRAYS]:
            own = [node for node in self.reads() if node.buffer is buffer][: 2 * _MOST_LAG]
            ways = {node: self.lags(buffer, *node.place) for node in own if buffer not in changed}
            lead = max(ways, key=lambda node: len({*ways[node].values()}), default=None)
            if lead and any(ways[lead].values()):
                self.carry(0, lead, ways[lead], partial(self.at_step, node=lead))


def _stride(
    bounds: Bounds, loop: Loop, indices: Sequence[Node], shape: Sequence[Node]
) -> tuple[int, int] | None:
    """The one axis along which a place moves at each step, and 1 or -1 for its direction."""
    counter, changed = loop.counter, written(loop.body)
    axes = [at for at, index in enumerate(indices) if counter.number in index.indices]
    if len(axes) != 1 or any(b in changed for node in (*indices, *shape) for b, _ in node.reads):
        return None
    step, start = split(bounds.polynomial(indices[axes[0]]), counter)
    numbers = {each.counter.number for each in (loop, *loops_in(loop))}
    is_even = all(numbers.isdisjoint(atom.indices) for term in start for atom in term)
    return (axes[0], step[()]) if is_even and step in (constant(1), constant(-1)) else None


def _only_store(loop: Loop, buffer: Buffer) -> Store | None:
    """The one statement by which a loop changes an array from outside it."""
    stores = [each for each in walk(loop.body) if isinstance(each, Store) and each.buffer is buffer]
    is_plain = len(stores) == 1 and not (buffer.is_swapped or buffer in declared(loop.body))
    return stores[0] if is_plain and not stores[0].adds else None


def _is_in_range(sizes: Sizes, store: Store, loops: Sequence[Loop]) -> bool:
    """Whether its place is at every step, and not only where a branch lets it store."""
    bounds, zero = sizes.bounds, sizes.index(0)
    with bounds.assuming(f for loop in loops for f in bounds.implied(sizes.less(0, loop.extent))):
        pairs = zip(store.indices, store.shape, strict=True)
        return all(bounds.at_most(zero, at) and bounds.at_most(at, size, 1) for at, size in pairs)


def _with_both_sides(statement: Statement, store: Store, old: Node) -> Statement:
    """A branch whose other side stores what is there already."""
    if isinstance(statement, If) and store in statement.then:
        return replace(statement, otherwise=[*statement.otherwise, replace(store, value=old)])
    if isinstance(statement, If) and store in statement.otherwise:
        return replace(statement, then=[*statement.then, replace(store, value=old)])
    return statement


def _contents(
    sizes: Sizes, before: _Before, model: Store, indices: Sequence[Node], changed: set[Buffer]
) -> Node | None:
    """What some statements leave at a place in the array of `model`, if that is plain to see.

    The value reads none of the buffers that are `changed` after them.
    """
    bounds, changed = sizes.bounds, set(changed)
    for each in reversed(before.block):
        changed |= written([each])
        if model.buffer not in written([each]):
            continue
        store = each if isinstance(each, Store) else whole_store(each)
        if not store or store.adds or store.shape != model.shape:
            return None
        is_stale = any(own in changed for node in operands(store) for own, _ in node.reads)
        if is_stale or store.value.type != model.buffer.type:
            return None
        pairs = [*zip(store.indices, indices, strict=True)]
        if store is not each:
            is_plain = store.value.op in (Kind.CONST, Kind.READ)
            places = {counter.number: index for counter, index in pairs}
            return substituted(sizes.graph, store.value, places) if is_plain else None
        if all(bounds.equal(*pair) for pair in pairs):
            return store.value
        if not any(bounds.at_most(a, b, 1) or bounds.at_most(b, a, 1) for a, b in pairs):
            return None
    if not before.around:
        return None
    loop, earlier = before.around
    # Other steps of the loop around store to other rows.
    if _only_store(loop, model.buffer) and _stride(bounds, loop, model.indices, model.shape):
        return _contents(sizes, earlier, model, indices, changed | written(loop.body))
    return None


def _operands_up_to(store: Store, block: Block) -> Iterator[Node]:
    for each in walk(block):
        yield from operands(each)
        if each is store:
            return
