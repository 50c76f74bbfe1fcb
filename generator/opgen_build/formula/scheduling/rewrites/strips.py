"""Runs a nest that fills arrays and a stencil that reads them in turns, a strip of rows at a time.

The arrays then hold only one strip and stay in the cache. Neighbouring strips share a few rows,
which both compute.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...derivatives.loops.fusion import as_loop
from ...ir.buffers import Buffer
from ...ir.dependence import shared_sums
from ...ir.graph import Level, Node, reachable, rewrite
from ...ir.indices import substituted
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Allocate,
    Block,
    Fail,
    Loop,
    Statement,
    Store,
    Swap,
    declared,
    expanded_by,
    operands,
    read_by,
    rewritten,
    walk,
    with_blocks,
    with_operands,
    written,
)

_ROWS, _MOST_SHARED = 32, 8  # of a strip, and of two neighbours


def in_strips(sizes: Sizes, block: Block) -> Block:
    found, own = list[Statement](), dict[Buffer, Allocate]()
    for at, statement in enumerate(block):
        own |= {statement.buffer: statement} if isinstance(statement, Allocate) else {}
        filler, reader = (as_loop(found[-1]), as_loop(statement)) if found else (None, None)
        arrays = _filled(sizes, filler, own) if filler and reader else {}
        if filler and reader and arrays and (shifts := _shifts(sizes, arrays, filler, reader)):
            before = [each for each in found[:-1] if each not in arrays.values()]
            others = [*before, *block[at + 1 :]]
            if arrays.keys().isdisjoint(read_by(others) | written(others)):
                found = [*before, _by_strips(sizes, arrays, filler, reader, shifts)]
                continue
        found.append(with_blocks(statement, partial(in_strips, sizes)))
    return found


def _filled(sizes: Sizes, loop: Loop, own: Mapping[Buffer, Allocate]) -> dict[Buffer, Allocate]:
    """The arrays of which each step sets its own row, if the loop does nothing else."""
    found, local = dict[Buffer, Allocate](), declared(loop.body)
    for each in walk(loop.body):
        if isinstance(each, Fail | Swap):
            return {}
        if isinstance(each, Store) and each.buffer not in local:
            array = own.get(each.buffer)
            if not (array and _has_shape(sizes, array, each.shape)) or each.adds:
                return {}
            if each.indices[0] is not loop.counter or not sizes.bounds.equal(
                each.shape[0], loop.extent
            ):
                return {}
            found[each.buffer] = array
    return found


def _has_shape(sizes: Sizes, array: Allocate, shape: Sequence[Node]) -> bool:
    """Whether an access sees an array as it was made, with rows and with sizes that last."""
    own = [*map(sizes.of, array.shape)]
    is_steady = all(size.level == Level.HOST for size in own)
    return len(own) > 1 and is_steady and own == [*map(sizes.of, shape)]


def _shifts(sizes: Sizes, arrays: Mapping[Buffer, Allocate], filler: Loop, reader: Loop) -> range:
    """How far from its own row a step of the reader reads. Empty if strips would not serve."""
    nothing, found = range(0), set[int]()
    for node in reachable(node for each in walk(reader.body) for node in operands(each)):
        if node.op is Kind.READ and node.buffer in arrays:
            indices, shape = node.place
            if not _has_shape(sizes, arrays[node.buffer], shape):
                return nothing
            if (gap := sizes.bounds.difference(indices[0], reader.counter)).keys() - {()}:
                return nothing
            found.add(gap.get((), 0))
    if len(found) < 2 or max(found) - min(found) > _MOST_SHARED:
        return nothing
    changed = written(reader.body)
    if changed & arrays.keys() or read_by(filler.body) & (changed | arrays.keys()):
        return nothing
    for loop in filler, reader:
        extent = sizes.of(loop.extent)
        if loop.window or extent.level != Level.HOST or extent.op is Kind.LITERAL:
            return nothing
        if shared_sums(sizes.graph, sizes.bounds, loop) != ():
            return nothing
    return range(min(found), max(found) + 1)


def _by_strips(
    sizes: Sizes, arrays: Mapping[Buffer, Allocate], filler: Loop, reader: Loop, shifts: range
) -> Loop:
    graph, height = sizes.graph, sizes.of(_ROWS + len(shifts) - 1)
    strip = graph.counter(sizes.steps(reader.extent, _ROWS), "strip")
    start = sizes.multiply(strip, _ROWS)
    top = sizes.add(start, shifts[0])  # the row that comes first in the arrays

    def place(indices: Sequence[Node], shape: Sequence[Node]) -> tuple[tuple[Node, ...], ...]:
        return (sizes.index(sizes.subtract(indices[0], top)), *indices[1:]), (height, *shape[1:])

    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        is_own = node.op is Kind.READ and node.buffer in arrays
        return graph.read(node.contents, *place(*node.place)) if is_own else node

    def moved(each: Statement) -> Block:
        if not (isinstance(each, Store) and each.buffer in arrays):
            return [each]
        indices, shape = place(each.indices, each.shape)
        return [replace(each, indices=indices, shape=shape)]

    def part(loop: Loop, first: Node, count: Node) -> Loop:
        row = graph.counter(count)
        values = {loop.counter.number: sizes.index(sizes.add(first, row))}
        body = [with_operands(s, partial(substituted, graph, values=values)) for s in loop.body]
        body = expanded_by(rewritten(body, partial(rewrite, rebuild=rebuild)), moved)
        return Loop(
            row, body, window=(sizes.subtract(0, first), sizes.subtract(loop.extent, first))
        )

    small = [replace(each, shape=(height, *each.shape[1:])) for each in arrays.values()]
    return Loop(strip, [*small, part(filler, top, height), part(reader, start, sizes.of(_ROWS))])
