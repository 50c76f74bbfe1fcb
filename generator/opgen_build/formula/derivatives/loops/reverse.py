"""Reverse mode for statements.

A block's backward pass first runs those of its statements whose results it needs. It then goes
through all of them from the last, and puts back what each overwrote before it pulls back.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.dependence import conflicts
from ...ir.expressions import evaluate
from ...ir.graph import Node
from ...ir.indices import reduced
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Swap,
    WrittenRule,
    declared,
    read_by,
    written,
)
from . import regions
from .activity import Activity
from .adjoints import Adjoints, Target
from .preparing import with_invariants_stored, with_lasting_shapes
from .pruning import buffers_in, pruned
from .reads.gathers import Addition
from .recording import Recording
from .undoing import Undo
from .workspace import Workspace, only_if
from .writes import Write, can_join, flat_writes, is_written_once, writes_in


class Given(NamedTuple):
    """The cotangent of a result."""

    buffer: Buffer
    is_there: Node


def pulled_back(
    space: Workspace,
    block: Block,
    seeds: Mapping[Buffer, Given],
    targets: Mapping[Buffer, Target],
    saved: Mapping[Buffer, Buffer],
) -> Block:
    """The statements that give each target its gradient.

    `seeds` is keyed by the block's results, and so is `saved`, which has their values.
    """
    block = with_lasting_shapes(space, block)
    activity = Activity(block, targets)
    block = with_invariants_stored(space, activity, block)
    adjoints, final = Adjoints(space, activity, targets), {}
    start, end = list[Statement](), list[Statement]()
    stores = [*writes_in(block)]
    for result, (cotangent, is_there) in seeds.items():
        own = [write for write in stores if write.store.buffer is result]
        if is_written_once(space, block, result, [w for w in own if activity.of(w.store.value)]):
            adjoints.buffers[result], adjoints.given[cotangent] = cotangent, is_there
            if result in saved and not any(write.store.adds for write in own):
                final[result] = saved[result]
        elif adjoints.is_active(result):
            adjoint = adjoints.of(result)
            start += [Allocate(adjoint, space.shapes[result]), *space.copied(cotangent, adjoint)]
    # The gradient of a very small argument is summed in a temporary, which can stay in registers.
    small = [source for source in targets if space.is_few(space.shapes[source])]
    for source in small:
        del adjoints.buffers[source]
        start += [
            Allocate(adjoints.of(source), space.shapes[source]),
            *adjoints.cleared(adjoints.of(source)),
        ]
    body = _Reversal(adjoints, final).block(block, is_outermost=True)
    for source in small:
        end += adjoints.settled([adjoints.of(source)])
        end += _passed_on(
            adjoints, adjoints.of(source), targets[source].port, targets[source].is_wanted
        )
    return [*start, *body, *end, *adjoints.settled(adjoints.ports)]


def _passed_on(adjoints: Adjoints, source: Buffer, adjoint: Buffer, wanted: Node) -> Block:
    """Adds all of a buffer to an adjoint."""
    space = adjoints.space
    counters, shape = space.whole(adjoint)
    value, loops = space.read(source, counters, shape), [Loop(each, ()) for each in counters]
    addition = Addition(loops, value, counters, shape, space.always, True)
    return adjoints.add(adjoint, [addition], lambda _: wanted)


class _Step(NamedTuple):
    """Some statements, and their backward pass."""

    forward: Block
    backward: Block
    needs_results: bool = False  # whether that starts from the state after them, and not before


class _Reversal:
    def __init__(self, adjoints: Adjoints, saved: Mapping[Buffer, Buffer]) -> None:
        self.adjoints, self.space, self.saved = adjoints, adjoints.space, saved

    def units(self, block: Block) -> Iterator[tuple[Block, Sequence[Write]]]:
        """The block's regions with their writes, and each other statement with none."""
        statements, region = list[Statement](), list[Write]()
        for statement in block:
            if isinstance(statement, Allocate) and not buffers_in(statement.shape) & written(
                statements
            ):
                yield [statement], ()  # it may as well come before the open region
                continue
            writes = flat_writes(self.space, statement)
            if statements and not (writes and can_join(self.space, region, writes)):
                yield statements, region
                statements, region = [], []
            if writes:
                statements.append(statement)
                region += writes
            else:
                yield [statement], ()
        if statements:
            yield statements, region

    def block(self, block: Block, is_outermost: bool = False) -> Block:
        space, adjoints = self.space, self.adjoints
        own = [s.buffer for s in block if isinstance(s, Allocate) and adjoints.is_active(s.buffer)]
        backward: list[Statement] = [Allocate(adjoints.of(b), space.shapes[b]) for b in own]
        backward += (each for buffer in own for each in adjoints.cleared(adjoints.of(buffer)))
        forward, needed = list[Statement](), read_by(backward)
        for statements, region in reversed([*self.units(block)]):
            if region:
                step = _Step(statements, regions.pulled_back(adjoints, region, self.saved))
            else:
                step = self.statement(statements[0])
            before, after = self.with_undoing(statements, step, needed)
            forward[:0] = before
            backward += after
        adjoints.fresh -= {adjoints.of(buffer) for buffer in own}
        return [*forward, *backward, *([] if is_outermost else adjoints.settled([*adjoints.fresh]))]

    def with_undoing(
        self, original: Block, step: _Step, needed: set[Buffer]
    ) -> tuple[Block, Block]:
        """The step's two parts, which save and restore what it overwrites.

        `needed` has what later statements read, and is changed to what must be there before it.
        """
        own: set[Buffer] = written(step.backward) - declared(step.backward)
        backward = pruned(step.backward, own)
        if step.needs_results:
            needed |= own
        forward = pruned(step.forward, needed)
        changed = written([*forward, *backward] if step.needs_results else forward)
        undo = Undo(self.space, original if step.needs_results else forward, changed)
        needed |= {need for piece in undo.tape.pieces for need in piece.needs}
        needed |= {piece.buffer for piece in undo.tape.pieces if piece.buffer.is_swapped}
        if step.needs_results:
            return undo.before(forward), [*backward, *undo.restores()]
        needed |= own
        return undo.before(forward), [*undo.restores(), *backward]

    def statement(self, statement: Statement) -> _Step:
        adjoints = self.adjoints
        if isinstance(statement, Swap) and adjoints.is_active(statement.first):
            first, second = map(adjoints.of, (statement.first, statement.second))
            if (first in adjoints.fresh) != (second in adjoints.fresh):
                adjoints.fresh ^= {first, second}
            return _Step([statement], [Swap(first, second)])
        outside = written([statement]) - declared([statement])
        if not isinstance(statement, If | Loop) or not any(map(adjoints.counts, outside)):
            return _Step([statement], [])
        if isinstance(statement, If) and statement.rule:
            return _Step([statement], self.by_rule(statement, statement.rule), needs_results=True)
        blocks = (
            [statement.body]
            if isinstance(statement, Loop)
            else [statement.then, statement.otherwise]
        )
        with adjoints.unknown():
            blocks = [*map(self.block, blocks)]
        if isinstance(statement, Loop) and not statement.until:
            blocks = [adjoints.with_first_stores(statement, blocks[0])]
        inside = [each for block in blocks for each in block]
        zeros = adjoints.settled(written(inside) | read_by(inside))
        if isinstance(statement, If):
            return _Step(
                [statement], [*zeros, replace(statement, then=blocks[0], otherwise=blocks[1])]
            )
        needs = (written(inside) - declared(inside)).intersection(adjoints.buffers.values())
        step = pruned(inside, needs)
        if self.has_own_places(statement, needs & outside):
            undo = Undo(self.space, [statement], written(step) & outside)
            loop = replace(statement, body=step, is_reversed=True)
            return _Step([statement], [*zeros, *undo.before([loop]), *undo.restores()])
        recording = Recording(self.space, statement, step, needs)
        return _Step(recording.forward, [*zeros, *recording.backward], needs_results=True)

    def has_own_places(self, loop: Loop, needed: set[Buffer]) -> bool:
        """Whether each step overwrites only its own part of the arrays that its pullback reads.

        It then finds that part as it was before the loop, with no record.
        """
        space = self.space
        if not needed or loop.until or any(buffer.is_swapped for buffer in needed):
            return False
        return needed.isdisjoint(conflicts(space.graph, space.bounds, loop))

    def by_rule(self, call: If, rule: WrittenRule) -> Block:
        space, adjoints = self.space, self.adjoints
        found, tests = list[Statement](), []
        for output, cotangent in zip(rule.outputs, rule.cotangents, strict=True):
            if not adjoints.counts(output):
                found += space.cleared(cotangent)
                continue
            found += space.copied(adjoints.of(output), cotangent)
            counters, shape = space.whole(cotangent)
            tests.append(
                evaluate(space.graph, "_nonzero(a)", a=space.read(cotangent, counters, shape))
            )
            for counter in reversed(counters):
                tests[-1] = reduced(space.graph, fn.ANY, tests[-1], counter)
        inside = [*call.otherwise]
        for given, gradient in zip(rule.inputs, rule.gradients, strict=True):
            if gradient and adjoints.is_active(given):
                found += adjoints.settled([adjoints.of(given)])
                inside += _passed_on(adjoints, gradient, adjoints.of(given), space.always)
        # In an untaken branch all cotangents are 0, and the `grad` must not spread a NaN.
        return [*found, *only_if(space.any_of(tests), inside)]
