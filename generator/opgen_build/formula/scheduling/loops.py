"""Cuts a stage into short loops, which run one after another on each block of vectors.

A processor overlaps the iterations of a loop only if each is short. One loop over a whole formula
would wait on its own chain of results, and spill its registers at every call of the C library.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..ir.graph import Level, Node, reachable
from ..ir.kinds import Kind
from .stages import Stage

# Thresholds, in units of Function.cost.
_HEAVY = 16
_LONGEST_LEAD = 2  # the costliest chain that may precede a heavy function in its loop
_LONGEST_CHAIN = 16
_LIGHT = 8

_MOST_UNROLLED = 24  # most steps in an unrolled loop, counting loads and stores

# The most values passed between loops. Each takes one block of stack memory.
_MOST_HELD = 128


class Style(Enum):
    """How a loop goes through its block."""

    WHOLE_VECTORS = auto()  # it touches no array, so a partial vector needs no code of its own
    UNROLLED = auto()  # its steps cost little more than the loop counter does
    PLAIN = auto()


@dataclass(frozen=True)
class Loop:
    """One short loop. The fields are in the order in which it handles each vector."""

    operands: list[Node]  # loaded from memory, or held by an earlier loop
    nodes: list[Node]
    totals: list[Node]  # the reductions that it adds to
    stores: bool  # whether it stores the stage's results
    prefetches: bool
    style: Style


@dataclass(frozen=True)
class LoopPlan:
    loops: list[Loop]
    held: set[Node]  # the values that one loop computes and a later one uses


def plan_loops(
    stage: Stage, loads: Collection[Node], across_rows: bool, prefetches: int
) -> LoopPlan:
    """Splits a stage into loops. `loads` are read from memory for each vector.

    With `across_rows` a vector holds one position of several rows, and else neighbours in one row.
    The costliest loop also prefetches, from `prefetches` arrays.
    """
    results = stage.results
    computed = [n for n in stage.nodes if n.level > Level.UNIFORM and n not in stage.loads]
    groups = _split(computed, results)
    held = _held_between(groups, results)
    costliest = max(groups, key=_cost)

    def loop(nodes: list[Node]) -> Loop:
        is_last, own = nodes is groups[-1], set(nodes)
        used = dict.fromkeys([*(arg for node in nodes for arg in node.args), *results * is_last])
        operands = [node for node in used if node in loads or (node in held and node not in own)]
        totals, stores = stage.totals * is_last, (len(results) - len(stage.totals)) * is_last
        follows_row = not across_rows and (totals or any(n.op is Kind.POSITION for n in nodes))
        steps = len(operands) + len(nodes) + len(own & held) + len(totals) + stores
        steps += sum(n.op is Kind.REFUSAL for n in nodes) + prefetches * (nodes is costliest)
        if not (stores or follows_row or any(node in loads for node in operands)):
            style = Style.WHOLE_VECTORS
        elif _cost(nodes) <= _LIGHT and steps <= _MOST_UNROLLED:
            style = Style.UNROLLED
        else:
            style = Style.PLAIN
        return Loop(operands, nodes, totals, is_last, nodes is costliest, style)

    return LoopPlan([loop(nodes) for nodes in groups], held)


def _cost(nodes: Sequence[Node]) -> int:
    return sum(node.cost for node in nodes)


def _is_heavy(node: Node) -> bool:
    return node.cost >= _HEAVY


def _lazily(nodes: Sequence[Node]) -> list[Node]:
    """Reorders `nodes` so that each comes just before the first heavy function that needs it.

    Few values then have to be held between loops.
    """
    pending = set(nodes)
    order = []
    for goal in filter(_is_heavy, nodes):
        needed = [n for n in reachable([goal], lambda n: n not in pending) if n in pending]
        pending.difference_update(needed)
        order += needed
    return order + [node for node in nodes if node in pending]


def _split(nodes: Sequence[Node], results: Sequence[Node]) -> list[list[Node]]:
    """Groups `nodes`, given in computing order, into loops. The last also uses the `results`."""
    loops: list[list[Node]] = [[]]
    chain: dict[Node, int] = {}  # the cost of the longest chain up to each node of this loop
    has_heavy = False
    for node in _lazily(nodes):
        cost, lead = node.cost, max((chain.get(arg, 0) for arg in node.args), default=0)
        if (has_heavy or lead > _LONGEST_LEAD) if _is_heavy(node) else lead + cost > _LONGEST_CHAIN:
            loops.append([])
            chain, lead, has_heavy = {}, 0, False
        loops[-1].append(node)
        chain[node] = lead + cost
        has_heavy |= _is_heavy(node)
    return loops if len(_held_between(loops, results)) <= _MOST_HELD else [list(nodes)]


def _held_between(loops: Sequence[Sequence[Node]], results: Sequence[Node]) -> set[Node]:
    home = {node: index for index, loop in enumerate(loops) for node in loop}
    uses = [(arg, index) for node, index in home.items() for arg in node.args]
    uses += [(node, len(loops) - 1) for node in results]
    return {node for node, index in uses if home.get(node, index) < index}
