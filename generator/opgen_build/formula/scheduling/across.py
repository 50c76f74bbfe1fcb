"""Decides whether a kernel also gets a version with a slice in each lane, and when that runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.graph import Graph, Node, depends_on_data, itemsize, reachable
from ..ir.kinds import Kind
from ..ir.sizes import is_known
from ..ir.statements import (
    Allocate,
    Block,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    Swap,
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
_FAR_AHEAD, _LARGEST_IF_FAR_AHEAD = 0.3, 2**16  # at that share of the cost, lanes outweigh caches
_MOST_FOR_SHORT, _MOST_IF_WAITING = 100, 1500  # statements that get a version for short slices
_MOST_STEPS = 4096  # of a recurrence in that version, where each lane may keep a record of them
_GENTLE = Kind.POSITION, fn.ADD, fn.SUBTRACT, fn.NEGATIVE, fn.MAXIMUM, fn.MINIMUM


def in_parallel(program: LoopProgram) -> Block:
    """The program's block, which ends in the loop over slices, with its loops marked."""
    graph, (*before, slices) = program.graph, program.body
    assert isinstance(slices, Loop)
    free, strict = (Choices(program, reorders) for reorders in (not program.keeps_order, False))
    start, within = free.marked(before), replace(slices, body=free.marked(slices.body))
    arrays = _arrays_of_lanes(graph, slices)
    if arrays is not None and graph.has_batches and not program.is_spare:
        share = on_vectors(slices, any_arrays=True) / in_turn(within, Lanes())
        # With no loops, a second version is little code, and scalars would branch at each choice.
        enough = 1 if all(map(only_fills, loops_in(slices))) else CLEAR_GAIN
        if share <= enough and not _has_swaps(slices):
            # A slice must give the same bits alone as among many, so neither reorders a total.
            alone = replace(slices, body=strict.marked(slices.body))
            is_few = is_below(graph, slices.extent, _FEW_SLICES)
            largest = _LARGEST_IF_FAR_AHEAD if share <= _FAR_AHEAD else _LARGEST_IN_LANES
            is_large = (_exceeds(graph, shape, largest) for shape in arrays)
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


def _arrays_of_lanes(graph: Graph, slices: Loop) -> list[tuple[Node, ...]] | None:
    """The shapes that a call must check, for lanes to have their own arrays. None if it cannot."""
    inside, statements = computed_in([slices]), walk(slices.body)
    arrays = [s for s in statements if isinstance(s, Allocate) and s.shape and not fits_in_lanes(s)]
    if not all(is_foreseen(size) for each in arrays for size in each.shape if size in inside):
        return None
    if not _swap_alike(slices, {each.buffer: each.shape for each in arrays}, inside):
        return None
    shapes = (tuple(_largest(graph, inside, size) for size in each.shape) for each in arrays)
    return [*dict.fromkeys(shapes)]


def is_foreseen(size: Node) -> bool:
    """Whether a size stays near those that a call knows, as `n - i` does. `i * i` does not."""

    def is_gentle(node: Node) -> bool:
        is_negation = node.op is fn.MULTIPLY and any(is_known(arg, -1) for arg in node.args)
        return node.op in _GENTLE or is_negation

    varying = (node for node in reachable([size]) if node.indices)
    return not depends_on_data([size]) and all(map(is_gentle, varying))


def _largest(graph: Graph, inside: Collection[Node], size: Node) -> Node:
    """About the most that such a size gets, as `n` for `i + 1` with i in range(n)."""
    ends = (node for node in reachable([size], lambda n: n not in inside) if node not in inside)
    counts = [node for node in ends if node.type == "int64"] or [graph.const(1, "int64")]
    return reduce(lambda a, b: graph.node(fn.MAXIMUM, (a, b), "int64"), counts)


def _has_swaps(statement: Statement) -> bool:
    return any(isinstance(each, Swap) for each in walk([statement]))


def _swap_alike(slices: Loop, shapes: Mapping[Buffer, Sequence[Node]], inside: set[Node]) -> bool:
    """Whether all lanes make each swap at once, between arrays of one lasting shape."""
    lanes = Lanes(slices)
    for each in walk(slices.body):
        if isinstance(each, Swap):
            shape = shapes.get(each.first)
            if not shape or shape != shapes.get(each.second) or inside.intersection(shape):
                return False
        is_masked = lanes.differs(each.condition) if isinstance(each, If) else False
        is_masked |= isinstance(each, Loop) and lanes.parts_ways(each)
        if is_masked and _has_swaps(each):
            return False
    return True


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
    graph, sizes, inside = program.graph, port_sizes(slices).values(), computed_in([slices])
    loops = [each for each in loops_in(slices) if not only_fills(each)]
    extents = dict.fromkeys(each.extent for each in loops)
    if not _is_worth_a_short_version(slices, program.is_tangent):
        return []
    if any(size is None or size in inside for size in sizes):
        return []
    if any(map(Lanes(slices).differs, extents)) or all(e.op is Kind.CONST for e in extents):
        return []
    most = dict.fromkeys([*((size,) for size in sizes if size), *map(tuple, arrays)], LONGEST_SHORT)
    for extent, steps in _most_steps(graph, slices, loops):
        most[extent,] = min(steps, most.get((extent,), steps))
    ranges = {shape: program.bounds.range_of(shape[0]) for shape in most if len(shape) == 1}
    if any(least > most[shape] for shape, (least, _) in ranges.items()):
        return []
    short_anyway = {shape for shape, (_, largest) in ranges.items() if largest <= most[shape]}
    return [_exceeds(graph, *pair) for pair in most.items() if pair[0] not in short_anyway]


def _most_steps(graph: Graph, slices: Loop, loops: Sequence[Loop]) -> Iterator[tuple[Node, int]]:
    """For each loop, a size that bounds its steps, and how large that may be for short slices."""
    inside, area = computed_in([slices]), LONGEST_SHORT if _has_waiting_steps(slices) else 2 * LANES
    for loop in loops:
        if loop.extent in inside:
            yield from [(_largest(graph, inside, loop.extent), LONGEST_SHORT)] * loop.is_independent
        elif loop.is_independent:
            yield loop.extent, area if _is_area(loop.extent) else LANES
        else:
            yield loop.extent, _MOST_STEPS


def _is_worth_a_short_version(slices: Loop, is_tangent: bool) -> bool:
    statements = [*walk(slices.body)]
    if _has_waiting_steps(slices):
        return len(statements) <= _MOST_IF_WAITING
    return len(statements) <= _MOST_FOR_SHORT and not (is_tangent or _has_swaps(slices))


def _has_waiting_steps(slices: Loop) -> bool:
    """Whether a recurrence has sums or goes through a triangle, as a factorisation does.

    Without a slice in each lane, every step then waits for a few lanes of the last.
    """
    ordered = (each for each in loops_in(slices) if not each.is_independent)
    return any(
        b.totals or a.counter.number in b.extent.indices for a in ordered for b in loops_in(a)
    )


def _is_area(extent: Node) -> bool:
    """Whether a loop goes through several axes at once."""
    return extent.op is Kind.UNIFORM and extent.args[0].op is fn.MULTIPLY


def _if_any(graph: Graph, before: Block, tests: Sequence[Node], then: Loop, other: Loop) -> Block:
    test = reduce(lambda a, b: graph.node(fn.LOGICAL_OR, (a, b), "bool"), tests)
    known = computed_in(before)
    new = reachable([test], lambda node: node in known or node.op is Kind.CONST)
    lets = (Let(node) for node in new if node not in known and node.op is not Kind.CONST)
    return [*lets, If(test, [then], [other])]
