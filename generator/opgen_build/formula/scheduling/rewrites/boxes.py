"""Finds the *box* of an array that the stores of a nest cover, each element exactly once.

A box has a range of indices on each axis. `y[i, j]` covers one, and so do `y[i * k + j]` for j
below k, `y[n - 1 - i]`, and `y[2 * i]` together with `y[2 * i + 1]`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...ir.bounds import Bounds, Polynomial, constant, plus, split, times
from ...ir.buffers import Buffer
from ...ir.graph import Node, depends_on_data
from ...ir.statements import Block, If, Loop, Store

Box = tuple[tuple[Polynomial, Polynomial], ...]  # on each axis: the first index, and one past last


class Cover(NamedTuple):
    box: Box
    stores: Sequence[Store]  # of one block, in their order
    tests: frozenset[Node]  # of the branches around them


def covers(
    bounds: Bounds,
    block: Block,
    buffer: Buffer,
    true: Collection[Node],
    counters: tuple[Node, ...] = (),
    tests: frozenset[Node] = frozenset(),
) -> Iterator[Cover]:
    """Those that a block is certain to store, if the conditions in `true` hold."""
    alike = defaultdict[object, list[Store]](list)
    for each in block:
        if isinstance(each, Loop) and not (each.window or each.until):
            yield from covers(bounds, each.body, buffer, true, (*counters, each.counter), tests)
        elif isinstance(each, If) and each.condition in true:
            yield from covers(bounds, each.then, buffer, true, counters, tests | {each.condition})
        elif isinstance(each, Store) and each.buffer is buffer:
            terms = (bounds.polynomial(index) | {(): 0} for index in each.indices)
            alike[each.shape, each.adds, *(frozenset(t.items()) for t in terms)].append(each)
    for stores in alike.values():
        if box := _box(bounds, stores, counters):
            yield Cover(box, stores, tests)
        elif stores[1:]:
            boxes = ((_box(bounds, [store], counters), [store]) for store in stores)
            yield from (Cover(box, own, tests) for box, own in boxes if box)


def _box(bounds: Bounds, stores: Sequence[Store], counters: Sequence[Node]) -> Box:
    """For stores whose indices differ by constants. Empty if they leave gaps, or overlap."""
    shifts = {tuple(bounds.polynomial(i).get((), 0) for i in each.indices) for each in stores}
    ends = [(min(axis), max(axis) + 1) for axis in zip(*shifts, strict=True)]
    if not len(stores) == len(shifts) == math.prod(high - low for low, high in ends):
        return ()
    box, unused, numbers = [], [*counters], {counter.number for counter in counters}
    for index, (low, high) in zip(stores[0].indices, ends, strict=True):
        first, length = bounds.polynomial(index), constant(high - low)
        first = plus(first, constant(low - first.get((), 0)))
        while counter := next((c for c in unused if _steps_by(first, c, length)), None):
            if not (length and bounds.holds(length)):
                return ()
            unused.remove(counter)
            (stride, first), count = split(first, counter), bounds.polynomial(counter.args[0])
            if stride != length:  # it counts down, so its last step has the first index
                first = plus(first, times(stride, plus(count, constant(-1))))
            length = times(length, count)
        box.append((first, plus(first, length)))
    atoms = [atom for pair in box for end in pair for term in end for atom in term]
    atoms += (counter.args[0] for counter in counters)
    is_fixed = not any(atom.reads or atom.indices & numbers for atom in atoms)
    # A few elements at a place that data picks are not worth the loops around them.
    is_picked = not counters and depends_on_data(atoms)
    return tuple(box) if is_fixed and not (unused or is_picked) else ()


def _steps_by(index: Polynomial, counter: Node, length: Polynomial) -> bool:
    return split(index, counter)[0] in (length, plus({}, length, -1))


def outside(bounds: Bounds, box: Box, hole: Box) -> Sequence[Box]:
    """Boxes that cover all of `box` but for the hole. They may reach beyond it."""

    def at_most(a: Polynomial, b: Polynomial) -> bool:
        return bounds.holds(plus(b, a, -1))

    found = []
    for axis, ((first, last), (start, stop)) in enumerate(zip(box, hole, strict=True)):
        if at_most(last, start) or at_most(stop, first):
            return [box]
        for ends in (first, start), (stop, last):
            if not at_most(ends[1], ends[0]):
                found.append((*hole[:axis], ends, *box[axis + 1 :]))
    return found
