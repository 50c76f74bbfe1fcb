"""Leaves out of `zeros(...)` or a copy the elements that are stored over before they are read.

The first addition to an element counts too, since it can store its sum without reading the zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...ir import functions as fn
from ...ir.bounds import constant, plus
from ...ir.buffers import Buffer
from ...ir.graph import Graph, Level, Node, joined_by, reachable, reduced_lengths
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    Swap,
    expanded_by,
    read_by,
    walk,
    whole_store,
    with_blocks,
)
from ...ir.unrolling import is_short
from .boxes import Box, Cover, covers, outside

_MOST_BOXES = 6
_FEW = 4  # elements of a border
_FARTHEST = 64  # statements after a fill that are looked at


def without_dead_fills(sizes: Sizes, block: Block) -> Block:
    found, block = list[Statement](), [*block]
    for at, statement in enumerate(block):
        inner, tests = statement, []
        match statement:
            case If(test, [only], []) if test.level == Level.UNIFORM:
                inner, tests = only, joined_by(test, fn.LOGICAL_AND)
        fill = whole_store(inner)
        if not (fill and fill.indices and _is_plain(fill)):
            found.append(with_blocks(statement, partial(without_dead_fills, sizes)))
            continue
        later = slice(at + 1, at + _FARTHEST)  # this loop comes to them in their new form
        left, block[later] = _what_is_left(sizes, fill, tests, block[later])
        found += [replace(statement, then=left)] if isinstance(statement, If) and left else left
    return found


def _is_plain(fill: Store) -> bool:
    """Whether it stores a constant, or copies another array."""
    is_copy = fill.value.op is Kind.READ and fill.buffer not in read_by([fill])
    return not fill.adds and (is_copy or fill.value.op is Kind.CONST)


def _what_is_left(
    sizes: Sizes, fill: Store, tests: Sequence[Node], later: Block
) -> tuple[Block, Block]:
    """Of a fill that runs if all `tests` hold, and the later statements as they then must be."""
    graph, bounds, later = sizes.graph, sizes.bounds, [*later]
    whole: Box = tuple(({}, bounds.polynomial(size)) for size in fill.shape)
    boxes, is_constant = [whole], fill.value.op is Kind.CONST
    for at, each in enumerate(later):
        own = [s for s in walk([each]) if _changes(s, fill.buffer)]
        if fill.buffer in read_by([each]) or any(isinstance(s, Swap) for s in own):
            break
        found = [*covers(bounds, [each], fill.buffer, tests)] if own else []
        found = [cover for cover in found if cover.stores[0].shape == fill.shape]
        if any(isinstance(s, Store) and s.adds for s in own):
            if not (is_constant and found and len(found[0].stores) == len(own)):
                break
            rest = outside(bounds, whole, found[0].box)
            storing = _storing(graph, fill, tests, found[0])
            if storing and whole not in rest:
                boxes = [*rest]
                [later[at]] = expanded_by([each], storing)
            break
        for cover in found:
            rest = [part for box in boxes for part in outside(bounds, box, cover.box)]
            boxes = rest if len(rest) <= _MOST_BOXES else boxes
        is_constant &= not own
    return [each for box in boxes for each in _filled(sizes, fill, box, whole)], later


def _changes(statement: Statement, buffer: Buffer) -> bool:
    if isinstance(statement, Swap):
        return buffer in (statement.first, statement.second)
    return isinstance(statement, Store) and statement.buffer is buffer


def _storing(
    graph: Graph, fill: Store, tests: Sequence[Node], cover: Cover
) -> Callable[[Statement], Block] | None:
    """What turns a cover's additions into stores. They still add where the fill does not run."""
    match [test for test in tests if test not in cover.tests]:
        case []:
            skips = None
        case [test] if test.op is fn.LOGICAL_NOT:  # that of a gradient which slices may share
            skips = test.args[0]
        case _:
            return None
    held = {id(each): graph.buffer("t", each.value.type, 0) for each in cover.stores}

    def first(store: Store) -> Store:
        value = graph.node(fn.ADD, (fill.value, store.value), store.value.type)
        return replace(store, value=value, adds=False)

    def changed(each: Statement) -> Block:
        match each:
            case Loop(body=[If(test, then, otherwise)]) if test is skips and is_short(each.extent):
                return [If(test, [replace(each, body=then)], [replace(each, body=otherwise)])]
        if not (isinstance(each, Store) and id(each) in held):
            return [each]
        if not skips:
            return [first(each)]
        if not cover.stores[1:] and _fills_vectors(each):
            return [If(skips, [each], [first(each)])]
        start: Block = [Allocate(held[id(each)]), Store(held[id(each)], each.value)]
        if each is not cover.stores[-1]:
            return start
        added = [replace(s, value=graph.read((held[id(s)], 0), (), ())) for s in cover.stores]
        return [*start, If(skips, added, [*map(first, added)])]

    return changed


def _fills_vectors(store: Store) -> bool:
    """Whether a short loop stores at `2 * i + j`. It is written out, if it holds no branch."""
    parts = reachable(store.indices[-1:], lambda node: node.op is Kind.POSITION)
    are_short = {is_short(node.args[0]) for node in parts if node.op is Kind.POSITION}
    return len(are_short) == 2 and all(map(is_short, reduced_lengths(store.value)))


def _filled(sizes: Sizes, fill: Store, box: Box, whole: Box) -> Block:
    inside: Block = [fill]
    for counter, ends, all_of_it in reversed([*zip(fill.indices, box, whole, strict=True)]):
        window = () if ends == all_of_it else (*map(sizes.node_of, ends),)
        is_few = sizes.bounds.holds(plus(plus(ends[0], constant(_FEW)), ends[1], -1))
        inside = [Loop(counter, inside, window=window, is_short=bool(window) and is_few)]
    return inside
