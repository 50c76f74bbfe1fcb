"""Puts back what some statements overwrote.

Where it is known before which elements they write, those are copied first (see footprints.py).
Otherwise, as for a stack that an inner `while` works on, each store notes what it replaces.
"""

from __future__ import annotations

from collections.abc import Collection

from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.statements import Allocate, Block, If, Loop, Statement, Store, Swap, expanded_by
from .footprints import Tape, footprint, unforeseen
from .workspace import FEW, Workspace


class Log:
    """The place and the old value of each store to a buffer, in arrays that grow as needed."""

    def __init__(self, space: Workspace, buffer: Buffer) -> None:
        self.space, self.buffer, sizes = space, buffer, space.sizes
        self.size = sizes.product(sizes.larger(each, 0) for each in space.shapes[buffer])
        counted, self.count = space.variable("noted", sizes.index(0))
        sized, self.room = space.variable("room", sizes.index(FEW))
        arrays = [self.array("places", "int64"), self.array("old", buffer.type)]
        self.places, self.values = (each.buffer for each in arrays)
        self.declarations = [*counted, *sized, *arrays]

    def array(self, name: str, dtype: str) -> Allocate:
        found = self.space.temporary(f"{self.buffer.name}_{name}", dtype, [self.room])
        found.buffer.is_swapped = True
        return found

    def grown(self) -> Block:
        space, step = self.space, self.space.graph.counter(self.count)
        found: list[Statement] = [Store(self.room.buffer, space.sizes.multiply(2, self.room))]
        for old in self.places, self.values:
            new, value = self.array("more", old.type), space.read(old, [step], [self.count])
            copy = Store(new.buffer, value, (step,), (self.count,))
            found += [new, Loop(step, [copy]), Swap(old, new.buffer)]
        return found

    def noting(self, block: Block) -> Block:
        space, sizes, entry = self.space, self.space.sizes, ((self.count,), (self.room,))

        def noted(each: Statement) -> Block:
            if not (isinstance(each, Store) and each.buffer is self.buffer):
                return [each]
            return [
                If(sizes.less(sizes.subtract(self.room, 1), self.count), self.grown()),
                Store(self.places, sizes.index(sizes.offset(each.indices, each.shape)), *entry),
                Store(self.values, space.read(self.buffer, each.indices, each.shape), *entry),
                Store(self.count.buffer, sizes.add(self.count, 1)),
                each,
            ]

        return expanded_by(block, noted)

    def undone(self, first: Node, last: Node) -> Loop:
        """Puts back what the entries from `first` up to `last` replaced."""
        space, step = self.space, self.space.graph.counter(self.room)
        place, value = (space.read(b, [step], [self.room]) for b in (self.places, self.values))
        store = Store(self.buffer, value, (place,), (self.size,))
        return Loop(step, [store], window=(first, last), is_reversed=True)


class Undo:
    """For statements that write no more of these buffers than `model` does."""

    def __init__(self, space: Workspace, model: Block, buffers: Collection[Buffer]) -> None:
        self.space, logged = space, unforeseen(space, model, buffers)
        self.logs = [Log(space, buffer) for buffer in logged]
        self.tape = Tape(space, footprint(space, model, set(buffers).difference(logged)))

    def before(self, block: Block) -> Block:
        """The block, with all that `restores` will need."""
        for log in self.logs:
            block = [*log.declarations, *log.noting(block)]
        return [*self.tape.declarations, *self.tape.saves(), *block]

    def restores(self) -> Block:
        undone = (log.undone(self.space.sizes.of(0), log.count) for log in self.logs)
        return [*self.tape.restores(), *undone]
