"""Rewrites a program into the form that is simplest to differentiate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...ir.additions import as_addition
from ...ir.buffers import Buffer
from ...ir.functions import Reduction
from ...ir.graph import (
    FIRST_COUNTER,
    Graph,
    Node,
    depends_on_data,
    is_reduction,
    reachable,
    reduced_lengths,
    replaced,
)
from ...ir.indices import substituted
from ...ir.kinds import Kind, Linearity
from ...ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Loop,
    Statement,
    Store,
    Swap,
    expanded_by,
    nested,
    operands,
    rewritten,
    walk,
    with_blocks,
    written,
)
from ...ir.unrolling import unrolled, with_reductions_unrolled
from .activity import Activity
from .pruning import buffers_in
from .versions import renamed
from .workspace import Workspace, extents_of
from .writes import flat_writes


def without_errors(block: Block) -> Block:
    """The block of an op that has run already, and so raised what it could. A `grad` has not."""

    def kept(statement: Statement) -> Statement:
        if isinstance(statement, If) and statement.rule:
            return replace(statement, then=without_errors(statement.then))
        return with_blocks(statement, without_errors)

    is_error = (isinstance(s, Fail) or (isinstance(s, If) and s.is_rare) for s in block)
    return [kept(each) for each, raises in zip(block, is_error, strict=True) if not raises]


def simplified(graph: Graph, block: Block) -> Block:
    """The block with no versions, its short loops written out, and its additions marked."""

    def simpler(statement: Statement) -> Block:
        if isinstance(statement, Loop):
            return unrolled(graph, statement) or [statement]
        is_float = isinstance(statement, Store) and statement.value.is_inexact
        return [as_addition(graph, statement) if is_float else statement]

    block = expanded_by(renamed(graph, block, {}), simpler)
    return rewritten(block, partial(with_reductions_unrolled, graph, only_sums=True))


def with_lasting_shapes(space: Workspace, block: Block) -> Block:
    """Keeps in variables the sizes that could change, so that `space.shapes` holds everywhere."""
    swaps = [each for each in walk(block) if isinstance(each, Swap)]

    def is_unsteady(buffer: Buffer) -> bool:
        return not all(each.is_fixed for each in buffers_in(space.shapes[buffer]))

    size = -1
    while size < (size := len(space.resizing)):
        for pair in ({swap.first, swap.second} for swap in swaps):
            is_unequal = len({space.shapes[buffer] for buffer in pair}) > 1
            if is_unequal or pair & space.resizing or any(map(is_unsteady, pair)):
                space.resizing |= pair

    def sized(statement: Statement) -> Block:
        if not isinstance(statement, Allocate):
            return [statement]
        buffer, sizes = statement.buffer, space.sizes
        if buffer not in space.resizing and not is_unsteady(buffer):
            return [statement]
        count = sizes.product(sizes.larger(each, 0) for each in statement.shape)
        if buffer not in counts:
            counts[buffer] = space.temporary("size", "int64").buffer
        return [Allocate(counts[buffer]), Store(counts[buffer], sizes.index(count)), statement]

    def swapped(statement: Statement) -> Block:
        if not (isinstance(statement, Swap) and statement.first in space.resizing):
            return [statement]
        first, second = counts[statement.first], counts[statement.second]
        held, size = space.variable("size", space.read(first))
        return [statement, *held, Store(first, space.read(second)), Store(second, size)]

    counts: dict[Buffer, Buffer] = {}
    block = expanded_by(expanded_by(block, sized), swapped)
    space.shapes |= {buffer: (space.read(count),) for buffer, count in counts.items()}
    return block


def with_invariants_stored(space: Workspace, activity: Activity, block: Block) -> Block:
    """Stores before a loop the reductions and the arrays of coefficients that all its steps share.

    Their cotangents are then summed over the steps, and pulled back once.
    """
    found: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop) and flat_writes(space, statement) is None:
            reads = {}
            for node, indices in _invariants(space, activity, statement):
                counters = space.counters(shape := extents_of(indices))
                renaming = {old.number: new for old, new in zip(indices, counters, strict=True)}
                table = space.temporary("t", node.type, shape)
                value = substituted(space.graph, node, renaming)
                found += [table, *nested(counters, [Store(table.buffer, value, counters, shape)])]
                reads[node] = space.read(table.buffer, indices, shape)
                activity.buffers[table.buffer] = activity.of(node)
            if reads:
                [statement] = rewritten([statement], partial(replaced, space.graph, new=reads))
        found.append(with_blocks(statement, partial(with_invariants_stored, space, activity)))
    return found


def _invariants(
    space: Workspace, activity: Activity, loop: Loop
) -> Iterator[tuple[Node, list[Node]]]:
    """Each such value, with the indices that it varies with inside a step."""
    changed, inner = written(loop.body), [s for s in walk(loop.body) if isinstance(s, Loop)]
    numbers, chosen = {each.counter.number for each in inner}, dict[Node, list[Node]]()

    def is_inner(number: int) -> bool:
        return number in numbers or number < FIRST_COUNTER

    def is_chosen(node: Node) -> bool:
        if node.op is Kind.READ or node.is_wide or not activity.of(node):
            return False
        if loop.counter.number in node.indices or changed & buffers_in([node]):
            return False
        free = reachable([node], lambda each: each.indices.isdisjoint(node.indices))
        own = [n for n in free if n.op is Kind.POSITION and n.number in node.indices]
        own = sorted((n for n in own if is_inner(n.number)), key=lambda n: -n.number)
        if not (isinstance(node.op, Reduction) or (own and _is_coefficient(node, own))):
            return False
        is_plain = len({n.number for n in own}) == len(own) and space.fits(extents_of(own))
        if not is_plain or depends_on_data(reduced_lengths(node)):
            return False
        if any(is_inner(number) for size in extents_of(own) for number in size.indices):
            return False
        chosen[node] = own
        return True

    reachable((node for each in walk(loop.body) for node in operands(each)), is_chosen)
    yield from sorted(chosen.items(), key=lambda pair: pair[0].id)


def _is_coefficient(node: Node, indices: Sequence[Node]) -> bool:
    """Whether it is computed element by element from an array, as `speed**2` is."""
    parts = reachable([node], lambda each: each.op is Kind.READ)
    if any(is_reduction(each) or each.is_wide for each in parts):
        return False
    reads = (each for each in parts if each.op is Kind.READ)
    is_spanned = any({*read.place[0]}.issuperset(indices) for read in reads)
    return is_spanned and any(
        each.op.linearity is not Linearity.CONVERSION
        for each in parts
        if each.op is not Kind.READ and each.is_inexact and each.indices
    )
