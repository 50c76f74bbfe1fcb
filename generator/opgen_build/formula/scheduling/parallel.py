"""Chooses the loops of a slice that run on SIMD and on threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.dependence import used_otherwise
from ..ir.graph import Graph, Level, Node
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
    access_of,
    is_over_slices,
    loops_in,
    only_fills,
    walk,
    with_blocks,
)
from .costs import (
    LANES,
    SHORT_BESIDE_PANEL,
    block_cost,
    compared_extent,
    in_turn,
    on_vectors,
    reads_nearby,
    work_of,
)
from .lanes import Lanes
from .tails import with_tails_apart

CLEAR_GAIN = 0.7  # a second version of a loop must cost at most this share of the first
_PARTLY_FULL = 3  # how much slower the loops inside a vector are, if that is not full
_TURNED = 3  # and a product is, with its lanes across its rows, which then share nothing
_LEAST_SHARED = 2**17  # a loop that is known to cost less never runs on threads
_MOST_LEVELS = 2  # of threaded loops inside one another; the inner ones serve if the outer is short


def is_below(graph: Graph, extent: Node, bound: int) -> Node:
    return graph.node(fn.LESS, (extent, graph.const(bound, "int64")), "bool")


def _if_below(graph: Graph, extent: Node, bound: int, then: Loop, otherwise: Loop) -> Block:
    return [Let(test := is_below(graph, extent, bound)), If(test, [then], [otherwise])]


def _unswitched(block: Block) -> Block:
    found: list[Statement] = []
    for statement in block:
        *tests, last = _as_versions(with_blocks(statement, _unswitched))
        is_repeated = isinstance(last, Let) and compared_extent(last.node) and last in found
        found += [*(test for test in tests if test not in found), *[last] * (not is_repeated)]
    return found


def _as_versions(statement: Statement) -> Block:
    """A loop around nothing but two versions of another, as two versions of itself."""
    if not isinstance(loop := statement, Loop) or loop.simd:
        return [statement]
    match [each for each in loop.body if not isinstance(each, Let | Allocate)]:
        case [If(test) as choice] if compared_extent(test) and Let(test) in loop.body:
            at, own = loop.body.index(choice), Let(test)
            before = [each for each in loop.body[:at] if each != own]
            then, otherwise = (
                replace(loop, body=[*before, *side, *loop.body[at + 1 :]])
                for side in (choice.then, choice.otherwise)
            )
            return [own, If(test, [then], [otherwise])]
    return [statement]


def _is_over_taps(loop: Loop) -> bool:
    """Whether its steps shift what its sums on SIMD read. Those then beat a few vectors."""
    steps, sums = Lanes(loop), (each for each in loops_in(loop) if each.simd and each.totals)
    return any(
        steps.strides.get(access.offset) in (1, -1)
        and Lanes(each).strides.get(access.offset) in (1, 2)
        for each in sums
        for access in (access_of(s.node) for s in each.body if isinstance(s, Let))
        if access
    )


def _may_round(term: Node) -> bool:
    """Whether it is a float that is not always 0 or 1. Each chunk of a count is exact."""
    sides = term.args[1:] if term.op is Kind.WHERE else [term]
    return term.type_kind == "f" and not all(is_known(s, 0) or is_known(s, 1) for s in sides)


def _for_kernel(graph: Graph, work: Node) -> Node:
    return graph.node(Kind.UNIFORM, [work], "float64", Level.UNIFORM)


class Choices:
    def __init__(self, program: LoopProgram, reorders: bool) -> None:
        """Unless it `reorders`, sums and products of floats take their terms in turn."""
        self.graph, self.is_derivative = program.graph, program.is_derivative
        self.reorders, self.is_spare = reorders, program.is_spare
        self.on_lanes: set[int] = set()  # the counters of split nests whose middles run on SIMD

    def marked(self, block: Block) -> Block:
        block = with_tails_apart(self.graph, _unswitched(self.on_simd(block)), self.may_split)
        return self.on_threads(block, ())

    def may_split(self, loop: Loop) -> bool:
        floats = (total.reduction for total in loop.totals if _may_round(total.operand))
        rounds = not {fn.SUM, fn.PROD}.isdisjoint(floats)
        return loop.is_independent and (self.reorders or not (rounds or loop.shared_sums))

    def on_simd(self, block: Block, is_in_edge: bool = False) -> Block:
        found: list[Statement] = []
        for statement in block:
            is_minor = is_in_edge or (isinstance(statement, Loop) and statement.is_short)
            inside = with_blocks(statement, partial(self.on_simd, is_in_edge=is_minor))
            chosen: Block = [inside]
            if isinstance(statement, Loop) and not (is_minor and self.halves_lanes(statement)):
                chosen = self.versions(statement, inside)
                [usual] = chosen[-1].otherwise if isinstance(chosen[-1], If) else chosen
                if isinstance(usual, Loop) and usual.simd and usual.window and loops_in(usual):
                    self.on_lanes.add(usual.counter.number)
            found += (each for each in chosen if not (chosen[1:] and each in found))
        return found

    def halves_lanes(self, loop: Loop) -> bool:
        """Whether its vectors of indices would halve the lanes of a whole kernel of float32."""
        return self.graph.real == "float32" and any(n.type == "int64" for n in Lanes(loop).varying)

    def versions(self, loop: Loop, inside: Statement) -> Block:
        """The loop on SIMD, or with SIMD loops `inside`, or both if a call must decide.

        It must where the inner loops may be short, like the 3 of points in space. A derivative
        turns such loops inside out, so there the outer one may be.
        """
        assert isinstance(inside, Loop)
        is_over_edges = loop.is_short and any(s.is_short and not s.totals for s in loops_in(loop))
        is_margin = any(each.window for each in (loop, *loops_in(loop))) and only_fills(loop)
        if is_over_edges or (is_margin and loops_in(loop)) or not self.may_split(loop):
            return [inside]
        if loop.is_short and loop.counter.number in self.on_lanes and on_vectors(loop) < math.inf:
            return [replace(loop, simd=True)]  # an edge, which then wastes a vector at most
        if self.is_spare:
            return [inside if loops_in(loop) else replace(loop, simd=on_vectors(loop) < math.inf)]
        loops = loops_in(inside)
        extents = {each.extent for each in loops if each.simd}
        is_product = any(s.totals for each in loops if each.simd for s in loops_in(each))
        is_turned = is_product and Lanes(loop).unknown_strides(loop)
        if on_vectors(loop) * (_TURNED if is_turned else 1) < in_turn(inside, Lanes()):
            may_turn = self.is_derivative or not all(each.is_adjacent for each in loop.panels)
            if not (may_turn and extents and self.may_be_short(loop, inside)):
                return [replace(loop, simd=True)]
            bound = SHORT_BESIDE_PANEL if self.is_derivative and _is_over_taps(inside) else LANES
            return _if_below(self.graph, loop.extent, bound, inside, replace(loop, simd=True))
        tests = (each.condition for each in walk(inside.body) if isinstance(each, If))
        if len(extents) != 1 or any(map(compared_extent, tests)):  # versions are not nested
            return [inside]
        [extent] = extents
        is_known = extent.op is Kind.UNIFORM and Let(extent) not in walk(inside.body)
        gains = on_vectors(loop, extents) <= CLEAR_GAIN * in_turn(inside, Lanes(), extents)
        if not (is_known and gains) or loop.extent is extent:
            return [inside]
        is_fed = any(not panel.is_adjacent for panel in loop.panels)
        is_fed |= any(each.totals for each in loops if each.simd) and reads_nearby(loop)
        bound = SHORT_BESIDE_PANEL if is_fed and not Lanes(loop).unknown_strides(loop) else LANES
        return _if_below(self.graph, extent, bound, replace(loop, simd=True), inside)

    def may_be_short(self, loop: Loop, inside: Loop) -> bool:
        """Whether a loop is over a dimension of its own, and would then do better `inside`."""
        extent, short = loop.extent, [loop.extent]
        is_named = extent.op is Kind.UNIFORM and extent.args[0].op is Kind.NAME and not loop.window
        gains = in_turn(inside, Lanes(), short) <= _PARTLY_FULL * on_vectors(loop, short)
        others = (each.extent for each in loops_in(loop))
        return is_named and gains and extent not in others

    def on_threads(self, block: Block, around: Sequence[Loop]) -> Block:
        """Marks the outermost loops whose steps threads can share."""
        return [self.threaded(statement, around) for statement in block]

    def threaded(self, statement: Statement, around: Sequence[Loop]) -> Statement:
        if isinstance(loop := statement, Loop):
            if self.is_worth_threads(loop, around):
                work = work_of(self.graph, loop.body, [*around, loop])
                statement = loop = replace(loop, work=_for_kernel(self.graph, work))
            if loop.simd:
                return statement
            around = [*around, loop]
        return with_blocks(statement, lambda block: self.on_threads(block, around))

    def is_worth_threads(self, loop: Loop, around: Sequence[Loop]) -> bool:
        levels = sum(each.work is not None for each in around)
        is_scaled = any(each.reduction is fn.PROD for each in loop.totals)  # a part may overflow
        if is_scaled or not self.may_split(loop) or levels == _MOST_LEVELS:
            return False
        if loop.is_short or not all(copied_sizes(loop).values()):
            return False
        if loop.shared_sums and used_otherwise(loop).intersection(loop.shared_sums):
            return False  # a thread's own copy would hold only what it adds
        is_nest = bool(loops_in(loop))
        # Outer extents count only for an outermost nest. A lone `range(i)` is too little to share.
        whole = work_of(self.graph, [loop], around if is_nest and not levels else ()).value
        if isinstance(whole, float) and whole < _LEAST_SHARED:
            return False
        return not levels or is_nest


def copied_sizes(loop: Loop) -> dict[Buffer, Node | None]:
    """The size of each array among the loop's shared sums, of which each chunk needs a copy.

    It is None where that is not known before the loop.
    """
    statements = [*walk(loop.body)]
    inside = {each.node for each in statements if isinstance(each, Let)}
    return {
        access.buffer: None if access.size in inside else access.size
        for access in map(access_of, statements)
        if access and access.buffer in loop.shared_sums
    }


def slice_work(graph: Graph, block: Block) -> tuple[Node, bool]:
    """The cost of one slice, for the kernel, and whether threads can share most of it."""
    body = next(
        each for each in walk(block) if isinstance(each, Loop) and is_over_slices(each)
    ).body

    def unshared(block: Block) -> Block:
        kept = (each for each in block if not (isinstance(each, Loop) and each.work))
        return [with_blocks(each, unshared) for each in kept]

    is_shared = block_cost(unshared(body), Lanes()) < 0.25 * block_cost(body, Lanes())
    return _for_kernel(graph, work_of(graph, body)), is_shared
