"""Decides whether a kernel also gets a version with a slice in each lane, and when that runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

from ..ir import functions as fn
from ..ir.graph import Graph, Node, itemsize, reachable
from ..ir.kinds import Kind
from ..ir.statements import (
    Allocate,
    Block,
    If,
    Let,
    Loop,
    LoopProgram,
    computed_in,
    loops_in,
    only_fills,
    walk,
)
from .costs import LANES, in_turn, on_vectors
from .lanes import LONGEST_SHORT, Lanes, fits_in_lanes, port_sizes
from .parallel import CLEAR_GAIN, Choices, is_below

_FEW_SLICES = 4  # fewer do not fill enough of a vector
_LARGEST_IN_LANES = 4096  # elements of a temporary that each lane has its own of
_MOST_FOR_SHORT = 100  # statements of a loop that gets a version for short slices


def in_parallel(program: LoopProgram) -> Block:
    """The program's block, which ends in the loop over slices, with its loops marked."""
    graph, (*before, slices) = program.graph, program.body
    assert isinstance(slices, Loop)
    free, strict = (Choices(program, reorders) for reorders in (not program.keeps_order, False))
    start, within = free.marked(before), replace(slices, body=free.marked(slices.body))
    arrays = _arrays_of_lanes(slices)
    if arrays is not None and graph.has_batches:
        if on_vectors(slices, any_arrays=True) <= CLEAR_GAIN * in_turn(within, Lanes()):
            # A slice must give the same bits alone as among many, so neither reorders a total.
            alone = replace(slices, body=strict.marked(slices.body))
            is_few = is_below(graph, slices.extent, _FEW_SLICES)
            is_large = (_exceeds(graph, shape, _LARGEST_IN_LANES) for shape in arrays)
            across = replace(slices, simd=True)
            return [*start, *_if_any(graph, before, [is_few, *is_large], alone, across)]
        if tests := _tests_of_length(program, slices, arrays):
            across = replace(slices, simd=True, has_short_slices=True)
            short = {each.extent for each in walk(slices.body) if isinstance(each, Loop)}
            gains = on_vectors(across, short, True) <= CLEAR_GAIN * in_turn(within, Lanes(), short)
            if gains and _widest([across]) <= _widest([within]):
                return [*start, *_if_any(graph, before, tests, within, across)]
    return [*start, within]


def _widest(block: Block) -> int:
    """The bytes of the widest value in a vector. That sets the lanes of the whole kernel."""
    loops = (each for each in walk(block) if isinstance(each, Loop) and each.simd)
    return max([4, *(itemsize(node.type) for loop in loops for node in Lanes(loop).varying)])


def _arrays_of_lanes(slices: Loop) -> list[tuple[Node, ...]] | None:
    """The shapes that a call must check, for lanes to have their own arrays. None if it cannot."""
    inside, statements = computed_in([slices]), walk(slices.body)
    arrays = [s for s in statements if isinstance(s, Allocate) and s.shape and not fits_in_lanes(s)]
    shapes = [tuple(_largest(size, inside) for size in each.shape) for each in arrays]
    if any(each.buffer.is_swapped for each in arrays) or not all(map(all, shapes)):
        return None
    return [*dict.fromkeys((*filter(None, shape),) for shape in shapes)]


def _largest(size: Node, inside: Collection[Node]) -> Node | None:
    """About the most that a size gets, if that is known beforehand: `n` for `i + 1` in range(n)."""
    if size not in inside:
        return size
    if size.op is Kind.POSITION or (size.op is fn.ADD and size.args[1].op is Kind.CONST):
        return _largest(size.args[0], inside)
    return None


def _exceeds(graph: Graph, shape: Sequence[Node], most: int) -> Node:
    sizes = (graph.node(Kind.CAST, [size], "float32") for size in shape)
    size = reduce(lambda a, b: graph.node(fn.MULTIPLY, (a, b), "float32"), sizes)
    return graph.node(fn.GREATER, (size, graph.const(most, "float32")), "bool")


def _tests_of_length(
    program: LoopProgram, slices: Loop, arrays: Sequence[Sequence[Node]]
) -> list[Node]:
    """Tests of which none holds if all sizes are as short as those of 3 x 3 matrices.

    There are none if a version for that is not worth its code.
    """
    graph, statements, sizes = program.graph, [*walk(slices.body)], port_sizes(slices).values()
    loops = (each for each in statements if isinstance(each, Loop) and not only_fills(each))
    extents = dict.fromkeys(each.extent for each in loops)
    inside = computed_in([slices])
    # Without that version, each step of a nest of recurrences would wait for the last.
    ordered = (each for each in statements if isinstance(each, Loop) and not each.is_independent)
    is_serial = any(not inner.is_independent for each in ordered for inner in loops_in(each))
    if program.is_tangent or len(statements) > _MOST_FOR_SHORT * (1 + is_serial):
        return []
    if any(size is None or size in inside for size in sizes):
        return []
    if any(map(Lanes(slices).differs, extents)) or all(e.op is Kind.CONST for e in extents):
        return []
    most = dict.fromkeys([*((size,) for size in sizes if size), *map(tuple, arrays)], LONGEST_SHORT)
    area = LONGEST_SHORT if is_serial else 2 * LANES
    most |= {(each,): area if _is_area(each) else LANES for each in extents if each not in inside}
    return [
        _exceeds(graph, shape, bound)
        for shape, bound in most.items()
        if not (len(shape) == 1 and program.bounds.range_of(shape[0])[1] <= bound)
    ]


def _is_area(extent: Node) -> bool:
    """Whether a loop goes through several axes at once."""
    return extent.op is Kind.UNIFORM and extent.args[0].op is fn.MULTIPLY


def _if_any(graph: Graph, before: Block, tests: Sequence[Node], then: Loop, other: Loop) -> Block:
    test = reduce(lambda a, b: graph.node(fn.LOGICAL_OR, (a, b), "bool"), tests)
    known = computed_in(before)
    new = reachable([test], lambda node: node in known or node.op is Kind.CONST)
    lets = (Let(node) for node in new if node not in known and node.op is not Kind.CONST)
    return [*lets, If(test, [then], [other])]
