"""Finds the elements that some statements may overwrite, and saves and restores them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ...ir.buffers import Buffer
from ...ir.graph import Node, depends_on_data, reachable, rewrite
from ...ir.indices import substituted
from ...ir.kinds import Kind
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    Swap,
    declared,
    nested,
    rewritten,
    walk,
    written,
)
from .pruning import buffers_in
from .workspace import FEW, Counters, Workspace, extents_of, only_if


class Piece(NamedTuple):
    """Some elements of a buffer: one for each value of the counters."""

    buffer: Buffer
    counters: Counters
    indices: tuple[Node, ...]
    shape: tuple[Node, ...]

    @property
    def is_whole(self) -> bool:
        return self.indices == self.counters and self.shape == extents_of(self.counters)

    @property
    def needs(self) -> set[Buffer]:
        """The variables that say which elements it has."""
        return buffers_in([*self.counters, *self.indices, *self.shape])


def whole(space: Workspace, buffer: Buffer) -> Piece:
    counters, shape = space.whole(buffer)
    return Piece(buffer, counters, counters, shape)


def footprint(
    space: Workspace, block: Block, buffers: Iterable[Buffer], around: Loop | None = None
) -> list[Piece]:
    """Pieces that cover what a block writes of these buffers, in terms of the state before it.

    The variables that they need come first. In the body of a loop, `around`, their sizes are the
    same at each step, unless their buffer is resized.
    """
    changed = written(block) - declared(block)
    finder = _Finder(space, changed, around)
    finder.visit(block, set(), [])
    chosen = changed.intersection(buffers)
    pieces = {buffer: finder.pieces(buffer) for buffer in chosen}
    needed = {v for own in pieces.values() for piece in own for v in piece.needs & changed}
    pieces |= {variable: [whole(space, variable)] for variable in needed}
    order = sorted(pieces, key=lambda buffer: (bool(space.shapes[buffer]), buffer.number))
    return [piece for buffer in order for piece in pieces[buffer]]


def unforeseen(space: Workspace, block: Block, buffers: Iterable[Buffer]) -> list[Buffer]:
    """The large arrays in which a block writes a few elements that it finds as it runs."""
    changed = written(block) - declared(block)
    finder = _Finder(space, changed, None)
    finder.visit(block, set(), [])
    chosen = (finder.unforeseen - finder.swept).intersection(changed, buffers)
    plain = (
        each for each in chosen if not (each.is_swapped or buffers_in(space.shapes[each]) & changed)
    )
    return sorted(plain, key=lambda buffer: buffer.number)


def _is_over_segment(loop: Loop, store: Store) -> bool:
    """Whether data gives both ends of what a loop stores, as for `y[ptr[s]:ptr[s + 1]]`."""
    indices = (index for index in store.indices if loop.counter.number in index.indices)
    parts = reachable(indices, lambda node: node.op is Kind.POSITION)
    return depends_on_data([loop.extent]) and any(node.op is Kind.READ for node in parts)


class _Finder:
    def __init__(self, space: Workspace, changed: Collection[Buffer], around: Loop | None) -> None:
        self.space, self.changed, self.around = space, changed, around
        self.found: dict[Buffer, dict[Piece | None, None]] = {}  # None stands for all elements
        self.unforeseen: set[Buffer] = set()  # those with an index that the block computes
        self.swept: set[Buffer] = set()  # those that it stores in a loop over a whole array

    def pieces(self, buffer: Buffer) -> list[Piece]:
        space, own = self.space, self.found.get(buffer, {None: None})
        is_all = any(piece is None or piece.is_whole for piece in own)
        if (
            is_all
            or space.is_few(space.shapes[buffer])
            or len(own) > FEW
            or buffer in space.resizing
        ):
            return [whole(space, buffer)]
        return [piece for piece in own if piece]

    def visit(self, block: Block, earlier: set[Buffer], loops: Sequence[Loop]) -> None:
        """`earlier` collects the buffers that may have been written since the start."""
        for statement in block:
            match statement:
                case Store(buffer):
                    self.found.setdefault(buffer, {})[self.piece(statement, earlier, loops)] = None
                case Swap(first, second):
                    self.found |= {first: {None: None}, second: {None: None}}
                case Loop(_, body):
                    earlier |= written(body)
                    self.visit(body, earlier, [*loops, statement])
                case If(_, then, otherwise):
                    self.visit([*then, *otherwise], earlier, loops)
            earlier |= written([statement])

    def piece(self, store: Store, earlier: set[Buffer], loops: Sequence[Loop]) -> Piece | None:
        space, inner = self.space, {loop.counter.number: loop for loop in loops}

        def is_known(node: Node) -> bool:
            """Whether the state before the block gives it, once the variables are restored."""
            read = buffers_in([node])
            return not any(b in earlier or (b in self.changed and b.rank) for b in read)

        def is_steady(size: Node) -> bool:
            numbers = {*inner, *([self.around.counter.number] if self.around else [])}
            read = buffers_in([size])
            return size.indices.isdisjoint(numbers) and not any(
                b in earlier or b in self.changed for b in read
            )

        def can_run(number: int) -> bool:
            return is_steady(inner[number].extent) and space.fits([inner[number].extent])

        if any(_is_over_segment(loop, store) for loop in loops) and not space.is_few(store.shape):
            self.unforeseen.add(store.buffer)
        elif any(
            not (loop.until or space.is_few([loop.extent])) and is_steady(loop.extent)
            for loop in loops
        ):
            self.swept.add(store.buffer)
        if not all(map(is_steady, store.shape)):
            return None
        counters, values, indices = list[Node](), dict[int, Node](), []
        for index, size in zip(store.indices, store.shape, strict=True):
            own = index.indices.intersection(inner)
            if is_known(index) and len(own - values.keys()) <= 1 and all(map(can_run, own)):
                for number in own - values.keys():
                    values[number] = space.counter(inner[number].extent, counters)
                    counters.append(values[number])
                indices.append(substituted(space.graph, index, values))
            else:
                is_found = not is_known(index) or any(inner[number].until for number in own)
                self.unforeseen.update([store.buffer] * (is_found and not space.is_few([size])))
                counters.append(space.counter(size, counters))
                indices.append(counters[-1])
        return Piece(store.buffer, tuple(counters), tuple(indices), store.shape)


class Tape:
    """Memory for copies of some pieces: one of each, or one for each of `rows` steps."""

    def __init__(
        self,
        space: Workspace,
        pieces: Sequence[Piece],
        rows: Sequence[Node] = (),
        widths: dict[Buffer, Node] | None = None,
    ) -> None:
        """`widths` has the largest size of each buffer that the steps resize."""
        self.space, self.pieces, self.declarations = space, pieces, list[Allocate]()
        for piece in pieces:
            width = widths and widths.get(piece.buffer)
            shape = *rows, *([width] if width else extents_of(piece.counters))
            self.declarations.append(
                space.temporary(f"{piece.buffer.name}_saved", piece.buffer.type, shape)
            )
            self.declarations[-1].buffer.fits_lanes = True

    @property
    def buffers(self) -> set[Buffer]:
        return {each.buffer for each in self.declarations}

    def saves(self, *row: Node) -> list[Statement]:
        found: list[Statement] = []
        for piece, tape in zip(self.pieces, self.declarations, strict=True):
            value = self.space.read(piece.buffer, piece.indices, piece.shape)
            found += self.over(
                piece, Store(tape.buffer, value, (*row, *piece.counters), tape.shape)
            )
        return found

    def restores(self, *row: Node, only: Collection[Buffer] | None = None) -> list[Statement]:
        return [
            statement
            for piece, tape in zip(self.pieces, self.declarations, strict=True)
            if only is None or piece.buffer in only
            for statement in self.restored(piece, tape, row)
        ]

    def read_in_place(self, block: Block, row: Node) -> tuple[Block, set[Buffer]]:
        """A block that reads from one row the whole arrays that it leaves alone, and those."""
        space, changed = self.space, written(block) | self.space.resizing
        if any(isinstance(each, If) and each.rule for each in walk(block)):  # it names buffers
            return block, set()
        tapes = {
            piece.buffer: tape
            for piece, tape in zip(self.pieces, self.declarations, strict=True)
            if piece.is_whole and piece.buffer not in changed and not space.is_few(piece.shape)
        }

        def rebuild(node: Node, args: list[Node]) -> Node:
            node = space.graph.with_args(node, args)
            if node.op is not Kind.READ or not (tape := tapes.get(node.buffer)):
                return node
            indices, shape = node.place
            return space.read(tape.buffer, (row, *indices), (tape.shape[0], *shape))

        return rewritten(block, partial(rewrite, rebuild=rebuild)), {*tapes}

    def restored(self, piece: Piece, tape: Allocate, row: Sequence[Node]) -> Iterator[Statement]:
        space, buffer = self.space, piece.buffer
        value = space.read(tape.buffer, (*row, *piece.counters), tape.shape)
        if buffer in space.resizing:  # its memory may have another size by now
            buffer = space.twin(piece.buffer, "t")
            yield Allocate(buffer, piece.shape)
        yield from self.over(piece, Store(buffer, value, piece.indices, piece.shape))
        if buffer is not piece.buffer:
            yield Swap(piece.buffer, buffer)

    def over(self, piece: Piece, store: Store) -> Block:
        is_there = self.space.in_range(piece.indices, piece.shape)
        return nested(piece.counters, only_if(is_there, [store]))
