"""Chooses the loops that run on SIMD and on threads, by a rough model of their costs."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ..ir import builder
from ..ir import functions as fn
from ..ir.graph import Graph, Level, Node
from ..ir.kinds import Kind
from ..ir.statements import (
    ENDLESS,
    Allocate,
    Block,
    If,
    Let,
    Loop,
    Statement,
    Store,
    access_of,
    is_over_slices,
    walk,
)
from .lanes import Lanes
from .stages import cost_of

# What the model assumes: the lanes of a vector, and the steps of a loop whose extent is not known.
_LANES = 8
_USUAL_STEPS = 100
_SHORT_STEPS = 3  # of one that a call finds to be shorter than a vector
_USUAL_UNTIL = 8  # of a loop that can break
# Its costs, in additions.
_BY_LANE = 64  # a function this costly has no vector form
_FOLDING = 12  # to join the lanes of a total
_PARTIAL = 30  # to load and store a vector that is not full
_LATENCY = 3  # of a step that waits for the one before
_FEW_SLICES = 4  # fewer do not fill enough of a vector
_LEAST_SHARED = 2**17  # a loop that is known to cost less never runs on threads
_MOST_LEVELS = 2  # of threaded loops inside one another; the inner ones serve if the outer is short


def in_parallel(graph: Graph, block: Block) -> Block:
    """The program's block, which ends in the loop over slices, with its loops marked."""
    *before, slices = block
    assert isinstance(slices, Loop)

    def scheduled(block: Block, reorders: bool) -> tuple[Block, float]:
        block, cost = _best(graph, block, reorders)
        return _threaded(graph, block, reorders, 0), cost

    before, (body, cost) = [*scheduled(before, True)[0]], scheduled(slices.body, True)
    if _on_vectors(slices) > 0.7 * cost * _USUAL_STEPS:
        return [*before, replace(slices, body=body)]
    # A slice must give the same bits alone as among many, so neither version reorders a total.
    alone = replace(slices, body=scheduled(slices.body, False)[0])
    are_few = graph.node(fn.LESS, (slices.extent, graph.const(_FEW_SLICES, "int64")), "bool")
    return [*before, Let(are_few), If(are_few, [alone], [replace(slices, simd=True)])]


def _steps(loop: Loop, short: Collection[Node] = ()) -> float:
    usual = _SHORT_STEPS if loop.extent in short else _USUAL_STEPS
    extent = loop.extent.value if loop.extent.op is Kind.CONST else usual
    assert isinstance(extent, int)
    return min(extent, _USUAL_UNTIL) if loop.until else max(extent, 0)


def _own_cost(statement: Statement, lanes: Lanes) -> float:
    item = statement.node if isinstance(statement, Let) else statement
    if access := access_of(item):
        stride = lanes.strides.get(access.offset, 0)
        is_adjacent = stride in (0, 1) and access.offset not in lanes.varying
        if lanes.has_own(access.buffer):
            is_adjacent = access.buffer.rank == 1
        return 1 if is_adjacent else 1.5 * _LANES
    if not isinstance(item, Node) or item.op is Kind.READ:
        return 0
    cost = cost_of(item) / (4 if item.type == "int64" and item not in lanes.varying else 1)
    return cost * _LANES if cost >= _BY_LANE and item in lanes.varying else cost


def _cost(block: Block, lanes: Lanes, short: Collection[Node] = ()) -> float:
    """What a block costs with the SIMD loops that it has. Some extents may be taken as `short`."""
    total = 0.0
    for statement in block:
        if isinstance(loop := statement, Loop):
            total += _on_vectors(loop, short) if loop.simd else _in_turn(loop, lanes, short)
        elif isinstance(statement, If):
            then = () if statement.is_rare else statement.then
            sides = [_cost(side, lanes, short) for side in (then, statement.otherwise)]
            total += 1 + (sum(sides) + 2 if lanes.differs(statement.condition) else max(sides))
        else:
            total += _own_cost(statement, lanes)
    return total


def _step_cost(loop: Loop, body: float) -> float:
    return body + (1 if loop.is_independent and not loop.total else _LATENCY)


def _in_turn(loop: Loop, lanes: Lanes, short: Collection[Node] = ()) -> float:
    return _steps(loop, short) * _step_cost(loop, _cost(loop.body, lanes, short))


def _on_vectors(loop: Loop, short: Collection[Node] = ()) -> float:
    """The cost of a loop with its steps in lanes. It is infinite if they cannot be."""
    inside = [*walk(loop.body)]
    if not loop.is_independent or any(isinstance(s, Allocate) and s.shape for s in inside):
        return math.inf
    each = _step_cost(loop, _cost(loop.body, Lanes(loop), short))
    extra = _FOLDING * bool(loop.total) + _PARTIAL * (loop.extent in short)
    return math.ceil(_steps(loop, short) / _LANES) * each + extra


def _keeps_bits(loop: Loop) -> bool:
    """Whether the order of a loop's steps has no effect on its result."""
    total = loop.total
    return not total or total.reduction not in (fn.SUM, fn.PROD) or total.operand.type_kind != "f"


def _best(graph: Graph, block: Block, reorders: bool) -> tuple[Block, float]:
    """The block with the cheapest choice of SIMD loops, and its cost."""
    found, total = list[Statement](), 0.0
    for statement in block:
        if isinstance(statement, Loop):
            body, cost = _best(graph, statement.body, reorders)
            plain = _steps(statement) * _step_cost(statement, cost)
            vector = _on_vectors(statement) if reorders or _keeps_bits(statement) else math.inf
            if vector < plain:
                found.append(replace(statement, simd=True))
            else:
                inside = replace(statement, body=body)
                chosen = _or_if_short(graph, statement, inside) if vector < math.inf else [inside]
                found += (each for each in chosen if not (isinstance(each, Let) and each in found))
            total += min(vector, plain)
        elif isinstance(statement, If) and not statement.is_rare:
            (then, yes), (otherwise, no) = (
                _best(graph, side, reorders) for side in (statement.then, statement.otherwise)
            )
            found.append(replace(statement, then=then, otherwise=otherwise))
            total += 1 + max(yes, no)
        else:
            found.append(statement)
            total += _cost([statement], Lanes())
    return found, total


def _or_if_short(graph: Graph, loop: Loop, inside: Loop) -> list[Statement]:
    """A loop with SIMD loops `inside`, and a version with its own steps in lanes for short ones.

    Such a short extent is the 3 of points in space, or the 2 of a pooling window.
    """
    statements = [*walk(inside.body)]
    extents = {each.extent for each in statements if isinstance(each, Loop) and each.simd}
    local = {each.node for each in statements if isinstance(each, Let)}
    has_versions = any(
        isinstance(s, If) and s.condition.args[1:] == (graph.const(_LANES, "int64"),)
        for s in statements
    )
    if (
        len(extents) != 1
        or (extent := min(extents, key=id)).op is not Kind.UNIFORM
        or extent in local
        or has_versions
    ):
        return [inside]
    if loop.extent is extent or _on_vectors(loop, extents) > 0.7 * _in_turn(
        inside, Lanes(), extents
    ):
        return [inside]
    is_short = graph.node(fn.LESS, (extent, graph.const(_LANES, "int64")), "bool")
    return [Let(is_short), If(is_short, [replace(loop, simd=True)], [inside])]


def _threaded(graph: Graph, block: Block, reorders: bool, levels: int) -> Block:
    """Marks the outermost loops whose steps threads can share."""

    def marked(statement: Statement) -> Statement:
        if isinstance(statement, If) and not statement.is_rare:
            then, otherwise = (
                _threaded(graph, s, reorders, levels) for s in (statement.then, statement.otherwise)
            )
            return replace(statement, then=then, otherwise=otherwise)
        if not isinstance(loop := statement, Loop):
            return statement
        is_scaled = loop.total and loop.total.reduction is fn.PROD
        has_loops = any(isinstance(each, Loop) for each in walk(loop.body))
        work, whole = work_of(graph, loop.body, loop), work_of(graph, [loop])
        is_small = isinstance(whole.value, float) and whole.value < _LEAST_SHARED
        can_share = loop.is_independent and (reorders or _keeps_bits(loop)) and not is_scaled
        if can_share and not is_small and levels < _MOST_LEVELS and (has_loops or not levels):
            loop = replace(loop, work=graph.node(Kind.UNIFORM, [work], "float64", Level.UNIFORM))
        inner = levels + bool(loop.work)
        return (
            loop if loop.simd else replace(loop, body=_threaded(graph, loop.body, reorders, inner))
        )

    return [*map(marked, block)]


def work_of(graph: Graph, block: Block, around: Loop | None = None) -> Node:
    """About how many additions a block costs, as a float that Python computes from the sizes."""
    apply, own, parts = partial(builder.apply, graph), 1.0, []
    for statement in block:
        if isinstance(statement, Loop):
            inside = work_of(graph, statement.body, statement)
            parts.append(
                inside
                if is_over_slices(statement)
                else apply("multiply", _extent(graph, statement, around), inside)
            )
        elif isinstance(statement, If) and not statement.is_rare:
            parts += (
                work_of(graph, side, around) for side in (statement.then, statement.otherwise)
            )
        elif isinstance(statement, Let | Store):
            own += _own_cost(statement, Lanes())
    own += sum(part.value for part in parts if isinstance(part.value, float))
    total = graph.literal(float(round(min(own, 1e30))))
    for part in (part for part in parts if part.op is not Kind.LITERAL):
        total = apply("add", total, part)
    return total


def _extent(graph: Graph, loop: Loop, around: Loop | None) -> Node:
    extent = loop.extent
    if extent.op is Kind.UNIFORM:
        return extent.args[0]
    if extent.op is Kind.CONST and extent.value != ENDLESS:
        return graph.literal(extent.value)
    follows = around and around.counter.number in extent.indices and not is_over_slices(around)
    return (
        _extent(graph, around, None)
        if around and follows
        else graph.literal(_USUAL_UNTIL if loop.until else _USUAL_STEPS)
    )


def slice_work(graph: Graph, block: Block) -> tuple[Node, bool]:
    """The cost of one slice, for the kernel, and whether threads can share most of it."""
    loop = next(each for each in walk(block) if isinstance(each, Loop) and is_over_slices(each))

    def alone(block: Block) -> Block:
        kept = (s for s in block if not (isinstance(s, Loop) and s.work))
        return [
            replace(s, body=alone(s.body)) if isinstance(s, Loop)
            else replace(s, then=alone(s.then), otherwise=alone(s.otherwise)) if isinstance(s, If)
            else s
            for s in kept
        ]  # fmt: skip

    is_shared = _cost(alone(loop.body), Lanes()) < 0.25 * _cost(loop.body, Lanes())
    work = work_of(graph, loop.body)
    return graph.node(Kind.UNIFORM, [work], "float64", Level.UNIFORM), is_shared
