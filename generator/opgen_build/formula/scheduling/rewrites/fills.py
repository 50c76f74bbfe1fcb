"""Leaves out of `y = zeros(...)` the elements that are stored over before anything reads them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...ir.bounds import Polynomial, constant, plus, split
from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Block,
    Loop,
    Statement,
    Store,
    Swap,
    read_by,
    walk,
    whole_store,
    with_blocks,
)

Box = tuple[tuple[Polynomial, Polynomial], ...]  # on each axis: the first index, and one past last
_MOST_BOXES = 6
_FARTHEST = 64  # statements after a fill that are looked at


def without_dead_fills(sizes: Sizes, block: Block) -> Block:
    found: list[Statement] = []
    for at, statement in enumerate(block):
        fill = whole_store(statement)
        if fill and fill.indices and fill.value.op is Kind.CONST and not fill.adds:
            found += _what_is_left(sizes, statement, fill, block[at + 1 : at + _FARTHEST])
        else:
            found.append(with_blocks(statement, lambda inside: without_dead_fills(sizes, inside)))
    return found


def _what_is_left(sizes: Sizes, statement: Statement, fill: Store, later: Block) -> Block:
    whole: Box = tuple(({}, sizes.bounds.polynomial(size)) for size in fill.shape)
    boxes = [whole]
    for each in later:
        if fill.buffer in read_by([each]) or any(_uses(s, fill.buffer) for s in walk([each])):
            break
        for stored in _stored_boxes(sizes, each, fill, ()):
            rest = [part for box in boxes for part in _outside(sizes, box, stored)]
            boxes = rest if len(rest) <= _MOST_BOXES else boxes
    if boxes == [whole]:
        return [statement]
    return [each for box in boxes for each in _filled(sizes, fill, box, whole)]


def _uses(statement: Statement, buffer: Buffer) -> bool:
    """Whether a statement needs a buffer's contents, though it has no read of it."""
    if isinstance(statement, Swap):
        return buffer in (statement.first, statement.second)
    return isinstance(statement, Store) and statement.adds and statement.buffer is buffer


def _stored_boxes(
    sizes: Sizes, statement: Statement, fill: Store, counters: tuple[Node, ...]
) -> Iterator[Box]:
    """The boxes of the filled array that a statement is certain to store."""
    if isinstance(statement, Loop) and not (statement.window or statement.until):
        for each in statement.body:
            yield from _stored_boxes(sizes, each, fill, (*counters, statement.counter))
    if not (isinstance(statement, Store) and statement.buffer is fill.buffer):
        return
    box, unused, numbers = [], [*counters], {counter.number for counter in counters}
    for index in statement.indices:
        first, length = sizes.bounds.polynomial(index), constant(1)
        if counter := next((c for c in unused if split(first, c)[0] == constant(1)), None):
            unused.remove(counter)
            first, length = split(first, counter)[1], sizes.bounds.polynomial(counter.args[0])
        box.append((first, plus(first, length)))
    atoms = (atom for ends in box for end in ends for term in end for atom in term)
    is_fixed = not any(atom.reads or atom.indices & numbers for atom in atoms)
    if is_fixed and not unused and statement.shape == fill.shape:
        yield tuple(box)


def _outside(sizes: Sizes, box: Box, hole: Box) -> Sequence[Box]:
    """Boxes that cover all of `box` but for the hole. They may overlap, and reach beyond it."""

    def at_most(a: Polynomial, b: Polynomial) -> bool:
        return sizes.bounds.holds(plus(b, a, -1))

    found = []
    for axis, ((first, last), (start, stop)) in enumerate(zip(box, hole, strict=True)):
        if at_most(last, start) or at_most(stop, first):
            return [box]
        for ends in (first, start), (stop, last):
            if not at_most(ends[1], ends[0]):
                found.append((*box[:axis], ends, *box[axis + 1 :]))
    return found


def _filled(sizes: Sizes, fill: Store, box: Box, whole: Box) -> Block:
    inside: Block = [fill]
    for counter, ends, all_of_it in reversed([*zip(fill.indices, box, whole, strict=True)]):
        window = () if ends == all_of_it else (*map(sizes.node_of, ends),)
        inside = [Loop(counter, inside, window=window)]
    return inside
