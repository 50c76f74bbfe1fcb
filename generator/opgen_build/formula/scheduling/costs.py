"""A rough model of what loops cost, in additions."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import partial, reduce

from ..ir import builder
from ..ir import functions as fn
from ..ir.buffers import Role
from ..ir.dependence import is_addition
from ..ir.graph import Graph, Level, Node, depends_on_data, reachable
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
    only_fills,
    walk,
)
from .lanes import Lanes, fits_in_lanes

# What the model assumes: the lanes of a vector, and the steps of a loop whose extent is not known.
LANES = 8
SHORT_BESIDE_PANEL = 33  # a shorter inner loop is better run in turn, if a panel feeds the lanes
_USUAL_STEPS = 100
_SHORT_STEPS = 3  # of one that a call finds to be shorter than a vector
_USUAL_UNTIL = 8  # of one that can break

_SLOW = 4  # a function this costly is worth a jump that may skip it
_BY_LANE = 64  # a function this costly has no vector form
_FOLDING = 12  # to join the lanes of a total
_PARTIAL = 4  # to load or store a vector that is not full
_TRANSPOSED = 4  # to load or store a vector with an element of each short slice
_SHUFFLED = 4  # the widest stride whose vector is picked from whole ones
_GATHERED, _SCATTERED = 1.5, 4  # for each lane
_UNEVEN = 2  # how much slower a loop is if its extent differs among the lanes
_STALL = 12  # of a load that needs parts of two recent stores
_LATENCY = 3  # of a step that waits for the one before

_BITWISE_AND = fn.FUNCTIONS["bitwise_and"]
_ORDERS = {*fn.COMPARISONS} - {fn.EQUAL, fn.NOT_EQUAL}


def _steps(loop: Loop, short: Collection[Node] = ()) -> float:
    if loop.is_short:
        return _SHORT_STEPS
    usual = _SHORT_STEPS if loop.extent in short else _USUAL_STEPS
    extent = loop.extent.value if loop.extent.op is Kind.CONST else usual
    assert isinstance(extent, int)
    return min(extent, _USUAL_UNTIL) if loop.until else max(extent, 0)


def _own_cost(statement: Statement, lanes: Lanes) -> float:
    item = statement.node if isinstance(statement, Let) else statement
    if access := access_of(item):
        stride = lanes.strides.get(access.offset, 0)
        is_adjacent = stride in (0, 1) and access.offset not in lanes.varying
        if isinstance(item, Node) and item in lanes.panels:
            is_adjacent |= lanes.panels[item].is_repeated
        elif access.buffer in lanes.short_ports and not lanes.differs(access.offset):
            return _TRANSPOSED
        elif lanes.has_own(access.buffer):
            is_adjacent = not access.buffer.rank
        elif access.buffer in lanes.arrays:
            is_adjacent = not lanes.differs(access.offset)
        elif is_addition(statement) and lanes.strides and not lanes.differs(access.offset):
            return _FOLDING
        elif 1 < (stride or 0) <= _SHUFFLED and not is_adjacent:
            return 2 * (stride or 0) * (1 + is_addition(statement))
        is_scatter = isinstance(item, Store) and access.offset in lanes.varying
        apart = LANES * (_SCATTERED if is_scatter else _GATHERED)
        return (1 if is_adjacent else apart) * (1 + is_addition(statement))
    if isinstance(item, Store) and item.adds and lanes.strides and not lanes.is_local(item.buffer):
        return _FOLDING
    if not isinstance(item, Node) or item.op is Kind.READ:
        return 0
    single = item.cost / 4 if item.type in ("int64", "bool") else item.cost
    if item not in lanes.varying:
        return single
    return (single + _GATHERED) * LANES if item.cost >= _BY_LANE else item.cost


def reads_nearby(loop: Loop) -> bool:
    """Whether the lanes of a loop would reach only elements that are at most a few apart."""
    lanes, items = Lanes(loop), (s.node if isinstance(s, Let) else s for s in walk(loop.body))
    offsets = (access.offset for access in map(access_of, items) if access)
    return all(
        abs(lanes.strides.get(each, 0) or 0) <= _SHUFFLED and each not in lanes.varying
        for each in offsets
    )


def compared_extent(test: Node) -> Node | None:
    """The extent by which a test picks a loop's version. Python decides an author's such tests."""
    is_one = test.op is fn.LESS and (test.args[0].op, test.args[1].op) == (Kind.UNIFORM, Kind.CONST)
    return test.args[0] if is_one and test.args[1].value in (LANES, SHORT_BESIDE_PANEL) else None


def short_extent(test: Node) -> Node | None:
    """The extent that such a test finds to be shorter than a vector."""
    return compared_extent(test) if compared_extent(test) and test.args[1].value == LANES else None


def is_seldom_run(branch: If) -> bool:
    """Whether it only fills arrays, in some calls: as for a gradient that slices do not share."""
    return branch.condition.level == Level.UNIFORM and only_fills(branch)


def tests_data(test: Node) -> bool:
    """Whether it tests an array's element or some bits, which a jump would often guess wrong."""
    return any(access_of(node) or node.op is _BITWISE_AND for node in reachable([test]))


def picks_floats_by_data(choice: Node) -> bool:
    """Whether the order of two floats picks a cheap value.

    A test against a variable does not count: a running maximum seldom changes.
    """

    def has_variable(test: Node) -> bool:
        is_running = any(arg.op is Kind.READ and not arg.args for arg in test.args)
        return is_running and all(arg.level > Level.UNIFORM for arg in test.args)

    tested = _near(choice.args[:1])
    orders = (node for node in tested if node.op in _ORDERS and node.args[0].type_kind == "f")
    is_cheap = all(node.cost < _SLOW for node in _near(choice.args[1:]) - tested)
    return is_cheap and not all(map(has_variable, orders))


def _near(nodes: Sequence[Node], depth: int = 6) -> set[Node]:
    """These, and the values a few operations before them, of those that differ within a call."""
    own = {node for node in nodes if node.level > Level.UNIFORM}
    args = [arg for node in own if node.op is not Kind.READ for arg in node.args]
    return own | _near(args, depth - 1) if depth and args else own


def block_cost(block: Block, lanes: Lanes, short: Collection[Node] = ()) -> float:
    """What a block costs with the SIMD loops that it has. Some extents may be taken as `short`."""
    total = 0.0
    for statement in block:
        if isinstance(loop := statement, Loop):
            own = on_vectors(loop, short) if loop.simd else in_turn(loop, lanes, short)
            total += own * (_UNEVEN if lanes.differs(loop.extent) else 1)
        elif isinstance(statement, If) and (extent := compared_extent(statement.condition)):
            total += block_cost(
                statement.then if extent in short else statement.otherwise, lanes, short
            )
        elif isinstance(statement, If) and is_seldom_run(statement):
            total += 1
        elif isinstance(statement, If):
            then = () if statement.is_rare else statement.then
            sides = [block_cost(side, lanes, short) for side in (then, statement.otherwise)]
            total += 1 + (sum(sides) + 2 if lanes.differs(statement.condition) else max(sides))
        else:
            total += _own_cost(statement, lanes)
    return total


def _step_cost(loop: Loop, lanes: Lanes, short: Collection[Node]) -> float:
    waits = loop.totals or not loop.is_independent
    stalls = _STALL * _overlapping_additions(loop, lanes)
    spared = (LANES * _GATHERED - _TRANSPOSED) * _through_windows(loop, lanes)
    return block_cost(loop.body, lanes, short) + stalls - spared + (_LATENCY if waits else 1)


def _through_windows(loop: Loop, lanes: Lanes) -> int:
    """How many of a step's accesses walk along each lane's slice, and so need no gather."""
    if not lanes.is_over_slices or is_over_slices(loop):
        return 0
    reads = (access_of(each.node) for each in loop.body if isinstance(each, Let))
    plain = [*map(access_of, loop.body), *(a for a in reads if a and a.buffer.role is Role.INPUT)]
    own = [access.offset for access in plain if access and lanes.has_own(access.buffer)]
    steps = Lanes(loop).strides if own else {}
    return sum(steps.get(offset) in (1, -1) and not lanes.differs(offset) for offset in own)


def _overlapping_additions(loop: Loop, lanes: Lanes) -> int:
    """How many of a step's vectors lie across those that the step before has just stored."""
    added = (access_of(each) for each in loop.body if is_addition(each))
    offsets = [each.offset for each in added if each and lanes.strides.get(each.offset) == 1]
    is_avoidable = loop.counter not in lanes.strides and _steps(loop) > 2 * LANES
    steps = Lanes(loop).strides if offsets and is_avoidable else {}
    return sum(0 < abs(steps.get(offset) or 0) < LANES for offset in offsets)


def in_turn(loop: Loop, lanes: Lanes, short: Collection[Node] = ()) -> float:
    """The cost of a loop that takes one step after another."""
    return _steps(loop, short) * _step_cost(loop, lanes, short)


def on_vectors(loop: Loop, short: Collection[Node] = (), any_arrays: bool = False) -> float:
    """The cost of a loop with its steps in lanes. It is infinite if they cannot be."""
    arrays = (each for each in walk(loop.body) if isinstance(each, Allocate) and each.shape)
    if not (loop.is_independent and (any_arrays or all(map(fits_in_lanes, arrays)))):
        return math.inf
    extra = _FOLDING * len(loop.totals)
    if loop.is_short or loop.extent in short:
        items = (each.node if isinstance(each, Let) else each for each in walk(loop.body))
        extra += _PARTIAL * max(sum(access_of(item) is not None for item in items), 2)
    vectors = math.ceil(_steps(loop, short) / LANES)
    if depends_on_data([loop.extent]):  # as for a sparse row, whose vectors are seldom full
        vectors *= _UNEVEN
    return vectors * _step_cost(loop, Lanes(loop), short) + extra


def work_of(graph: Graph, block: Block, around: Sequence[Loop] = ()) -> Node:
    """What a block costs in one call, as a float that Python computes from the sizes."""
    own, parts = 1.0, []
    for statement in block:
        if isinstance(loop := statement, Loop):
            each = work_of(graph, loop.body, [*around, loop])
            parts.append(builder.apply(graph, "multiply", _extent(graph, loop, around), each))
        elif isinstance(statement, If):
            blocks = () if statement.is_rare else (statement.then, statement.otherwise)
            sides = [work_of(graph, side, around) for side in blocks]
            test = _on_host(graph, statement.condition)
            if test and len({*sides}) > 1 and any(side.op is not Kind.LITERAL for side in sides):
                sides = [builder.where(graph, test, *sides)]
            parts += dict.fromkeys(sides)
        else:
            own += _own_cost(statement, Lanes())
    own += sum(part.value for part in parts if isinstance(part.value, float))
    varying = (part for part in parts if part.op is not Kind.LITERAL)
    fixed = graph.literal(float(round(min(own, 1e30))))
    return reduce(partial(builder.apply, graph, "add"), varying, fixed)


def _on_host(graph: Graph, test: Node) -> Node | None:
    """The same condition, if Python can decide it before the kernel runs."""
    if test.op is Kind.UNIFORM or test.op is Kind.CONST:
        return test.args[0] if test.args else graph.literal(test.value)
    if test.op not in (fn.LOGICAL_AND, fn.LOGICAL_OR, fn.LOGICAL_NOT, fn.LESS):
        return None
    args = [found for arg in test.args if (found := _on_host(graph, arg))]
    return builder.call(graph, test.function, args) if len(args) == len(test.args) else None


def _extent(graph: Graph, loop: Loop, around: Sequence[Loop]) -> Node:
    """A loop's steps, or a guess. One like `range(i)` counts as long as the loop over `i`."""
    extent = loop.extent
    if loop.is_short:
        return graph.literal(_SHORT_STEPS)
    if extent.op is Kind.UNIFORM:
        return extent.args[0]
    if extent.op is Kind.CONST and extent.value != ENDLESS:
        return graph.literal(extent.value)
    for at, outer in reversed([*enumerate(around)]):
        if outer.counter.number in extent.indices:
            return _extent(graph, outer, around[:at])
    return graph.literal(_USUAL_UNTIL if loop.until else _USUAL_STEPS)
