"""Runs a loop's steps backward.

A first run records what each step overwrites. Where that would take too much memory, it keeps
checkpoints, and each stretch between two of them is recorded just before it is needed.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

from ...ir import builder
from ...ir.buffers import Buffer
from ...ir.expressions import evaluate
from ...ir.graph import Node, itemsize
from ...ir.promotion import cast
from ...ir.sizes import is_known
from ...ir.statements import ENDLESS, Block, Loop, Statement, Store, declared, written
from .footprints import Piece, Tape, footprint, unforeseen, whole
from .pruning import pruned
from .undoing import Log, Undo
from .workspace import Workspace, extents_of, only_if

# Bytes of a record, past which there are checkpoints. A small state gets less, since each lane of a
# vector may have a record of its own.
_BUDGET, _SMALL_BUDGET = 32 * 2**20, 2**20
_FEW_STEPS = 1024  # a loop that breaks gets a record for all its steps, if they are no more


class Recording:
    """`forward` stands in for the loop, and `backward` runs `step` for each of its steps."""

    def __init__(
        self, space: Workspace, loop: Loop, step: Block, needs: Collection[Buffer]
    ) -> None:
        """`step` needs those buffers as they were when the loop's own step began."""
        self.logs = [Log(space, buffer) for buffer in unforeseen(space, loop.body, needs)]
        self.pieces = footprint(
            space, loop.body, {*needs} - {log.buffer for log in self.logs}, loop
        )
        self.pieces += (whole(space, log.count.buffer) for log in self.logs)
        for log in self.logs:
            loop = replace(loop, body=log.noting(loop.body))
        self.space, self.loop, self.step = space, loop, step
        self.forward = [each for log in self.logs for each in log.declarations]
        self.backward: list[Statement] = []
        self.widths: dict[Buffer, Node] = {}
        rows = [extents_of(piece.counters) for piece in self.pieces]
        self.is_small = all(map(space.is_few, rows))
        is_brief = self.is_small and space.bounds.range_of(loop.extent)[1] <= _FEW_STEPS
        resized = any(piece.buffer in space.resizing for piece in self.pieces)
        fits = space.is_plain or all(space.fits([loop.extent, *row]) for row in rows)
        is_limited = space.records_whole_breaks and not is_known(loop.extent, ENDLESS)
        has_room = (is_limited if loop.until else fits) and not resized
        if not self.pieces or is_brief or has_room:
            self.record_all()
        else:
            space.counts_steps_first |= bool(loop.until)
            self.record_in_stretches()

    def counting(self) -> tuple[Block, Node]:
        """A statement for each step that counts the steps, and the count."""
        space, counter = self.space, self.loop.counter
        is_short = (
            self.loop.extent.type.startswith("py")
            and space.bounds.range_of(self.loop.extent)[1] < 2**31
        )
        dtype = "int32" if is_short else "int64"
        start, count = space.variable("steps", space.graph.const(0, dtype))
        self.forward += start
        return [Store(count.buffer, cast(space.graph, space.sizes.add(counter, 1), dtype))], count

    def reversed(self, tape: Tape, row: Node, window: tuple[Node, ...]) -> Loop:
        # A step may write over a part of an array again, which earlier steps need as it was.
        again = {piece.buffer for piece in self.pieces if not piece.is_whole} & written(self.step)
        needs = {v for piece in self.pieces if piece.buffer in again for v in piece.needs}
        ends = [self.space.variable("noted", log.count) for log in self.logs]
        undone = [log.undone(log.count, end) for log, (_, end) in zip(self.logs, ends, strict=True)]
        step, read_in_place = tape.read_in_place(self.step, row)
        restored = tape.restores(row, only={p.buffer for p in self.pieces} - read_in_place)
        body = [*(each for start, _ in ends for each in start), *restored, *undone]
        body += [*step, *tape.restores(row, only=again | needs), *undone]
        return Loop(self.loop.counter, body, window=window, is_reversed=True)

    def record_all(self) -> None:
        loop, window = self.loop, tuple[Node, ...]()
        tape = Tape(self.space, self.pieces, [loop.extent])
        body = [*tape.saves(loop.counter), *loop.body]
        if loop.until:
            counted, count = self.counting()
            body, window = [*counted, *body], (self.space.sizes.of(0), count)
        self.forward += [*tape.declarations, replace(loop, body=body)]
        self.backward.append(self.reversed(tape, loop.counter, window))

    def measured(self, resized: Collection[Buffer]) -> Node:
        """The number of steps. A trial run finds that, and the `widths`, if they depend on data."""
        space, loop = self.space, self.loop
        if not (loop.until or resized):
            return loop.extent
        notes, count = self.counting()
        for buffer in resized:
            start, width = space.variable("width", space.sizes.index(0))
            self.forward += start
            self.widths[buffer] = width
            notes = [
                *notes,
                Store(width.buffer, space.sizes.larger(width, space.shapes[buffer][0])),
            ]
        results = {node.buffer for node in (count, *self.widths.values())}
        trial = pruned([replace(loop, body=[*notes, *loop.body])], set(results))
        undo = Undo(space, trial, written(trial) - results)
        self.forward += [*undo.before(trial), *undo.restores()]
        return space.sizes.of(count)

    def bytes_of(self, pieces: Sequence[Piece]) -> Node:
        graph, total = self.space.graph, self.space.graph.const(1, "float64")
        for piece in pieces:
            width = self.widths.get(piece.buffer)
            sizes = [width] if width else extents_of(piece.counters)
            factors = (cast(graph, self.space.sizes.larger(size, 0), "float64") for size in sizes)
            size = graph.const(itemsize(piece.buffer.type), "float64")
            size = reduce(lambda a, b: builder.apply(graph, "multiply", a, b), factors, size)
            total = builder.apply(graph, "add", total, size)
        return total

    def record_in_stretches(self) -> None:
        space, graph, sizes, loop = self.space, self.space.graph, self.space.sizes, self.loop
        logged = {log.buffer for log in self.logs}
        plain, recorded = replace(loop, until=None), {p.buffer for p in self.pieces} | logged
        pruned([plain], state := {*recorded})
        state = (state | recorded) & (written(loop.body) - declared(loop.body))
        kept = [whole(space, buffer) for buffer in state]
        kept += (
            whole(space, v) for v in {v for p in kept for v in p.needs} & written(loop.body) - state
        )
        kept.sort(key=lambda piece: (bool(piece.counters), piece.buffer.number))
        steps = self.measured([piece.buffer for piece in kept if piece.buffer in space.resizing])
        # The record and the checkpoints together are smallest where they are equally large.
        best = evaluate(
            graph,
            "minimum(maximum(budget / step, sqrt(steps * state / step)), steps)",
            budget=graph.const(_SMALL_BUDGET if self.is_small else _BUDGET, "float64"),
            step=self.bytes_of(self.pieces),
            state=self.bytes_of(kept),
            steps=cast(graph, sizes.larger(steps, 0), "float64"),
        )
        start, length = space.variable("stretch", cast(graph, best, "int64"))
        length = sizes.larger(length, 1)
        counted, count = space.variable("stretches", sizes.index(sizes.steps(steps, length)))
        stretch = graph.counter(count, "stretch")
        first = builder.apply(graph, "multiply", stretch, length)
        left = sizes.smaller(length, builder.apply(graph, "subtract", sizes.index(steps), first))
        window = first, builder.apply(graph, "add", first, left)
        row = builder.apply(graph, "subtract", loop.counter, first)
        row = sizes.larger(sizes.smaller(row, sizes.subtract(length, 1)), 0)
        tape = Tape(space, self.pieces, [length], self.widths)
        checkpoints = Tape(space, kept, [sizes.subtract(count, 1)], self.widths)
        is_earlier = sizes.less(stretch, sizes.subtract(count, 1))
        is_last = builder.apply(graph, "logical_not", is_earlier)
        run = replace(plain, body=[*only_if(is_last, tape.saves(row)), *loop.body], window=window)
        self.forward += [*start, *counted, *tape.declarations, *checkpoints.declarations]
        emptied = [Store(log.count.buffer, sizes.index(0)) for log in self.logs]
        saves = only_if(is_earlier, checkpoints.saves(stretch))
        self.forward.append(Loop(stretch, [*emptied, *saves, run]))
        parts = {piece.buffer for piece in self.pieces if not piece.is_whole} | logged
        parts |= {
            each
            for log in self.logs
            for each in (log.places, log.values, log.room.buffer, log.count.buffer)
        }
        again = pruned([replace(run, body=[*tape.saves(row), *loop.body])], tape.buffers | parts)
        body = [*only_if(is_earlier, [*checkpoints.restores(stretch), *again])]
        self.backward.append(
            Loop(stretch, [*body, self.reversed(tape, row, window)], is_reversed=True)
        )
