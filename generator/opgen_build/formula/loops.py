"""Cuts a stage into short loops, which take turns on a block of vectors.

A processor overlaps the turns of a loop only if each is short. One loop over a whole formula
would wait on its own chain of results, and spill its registers at every call of the C library.
"""

from __future__ import annotations

from collections.abc import Sequence

from .ir import Node, reachable
from .schedule import cost_of

# In units of Function.cost.
_HEAVY = 16
_LONGEST_LEAD = 2  # before a heavy function in its loop
_LONGEST_CHAIN = 16

# Each takes a block of the stack.
_MOST_HELD = 128


def _is_heavy(node: Node) -> bool:
    return cost_of(node) >= _HEAVY


def _lazily(nodes: Sequence[Node]) -> list[Node]:
    """A value comes just before the first heavy function that needs it, so that few are held."""
    pending = set(nodes)
    order = []
    for goal in filter(_is_heavy, nodes):
        needed = [n for n in reachable([goal], lambda n: n not in pending) if n in pending]
        pending.difference_update(needed)
        order += needed
    return order + [node for node in nodes if node in pending]


def split_into_loops(nodes: Sequence[Node], results: Sequence[Node]) -> list[list[Node]]:
    """`nodes` are in order of computing. The last loop also uses the `results`."""
    loops: list[list[Node]] = [[]]
    chain: dict[Node, int] = {}  # of the current loop's nodes
    has_heavy = False
    for node in _lazily(nodes):
        cost, lead = cost_of(node), max((chain.get(arg, 0) for arg in node.args), default=0)
        if (has_heavy or lead > _LONGEST_LEAD) if _is_heavy(node) else lead + cost > _LONGEST_CHAIN:
            loops.append([])
            chain, lead, has_heavy = {}, 0, False
        loops[-1].append(node)
        chain[node] = lead + cost
        has_heavy |= _is_heavy(node)
    return loops if len(held_between(loops, results)) <= _MOST_HELD else [list(nodes)]


def held_between(loops: Sequence[Sequence[Node]], results: Sequence[Node]) -> set[Node]:
    """The values that a later loop than their own uses."""
    home = {node: index for index, loop in enumerate(loops) for node in loop}
    uses = [(arg, index) for node, index in home.items() for arg in node.args]
    uses += [(node, len(loops) - 1) for node in results]
    return {node for node, index in uses if home.get(node, index) < index}
