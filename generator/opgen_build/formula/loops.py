"""Cuts a stage into short loops, which take turns on a block of vectors.

A processor overlaps the turns of a loop only if each is short. One loop over a whole formula
would wait on its own chain of results, and spill its registers at every call of the C library.
"""

from __future__ import annotations

from collections.abc import Sequence

from .ir import Node
from .schedule import cost_of

# In units of Function.cost.
_HEAVY = 16
_LONGEST_LEAD = 2  # before a heavy function in its loop
_LONGEST_CHAIN = 18

# Each takes a block of the stack.
_MOST_HELD = 128


def split_into_loops(nodes: Sequence[Node], results: Sequence[Node]) -> list[list[Node]]:
    """`nodes` are in order of computing. The last loop also uses the `results`."""
    loops: list[list[Node]] = [[]]
    chain: dict[Node, int] = {}  # of the current loop's nodes
    has_heavy = False
    for node in nodes:
        cost, lead = cost_of(node), max((chain.get(arg, 0) for arg in node.args), default=0)
        is_heavy = cost >= _HEAVY
        if (has_heavy or lead > _LONGEST_LEAD) if is_heavy else lead + cost > _LONGEST_CHAIN:
            loops.append([])
            chain, lead, has_heavy = {}, 0, False
        loops[-1].append(node)
        chain[node] = lead + cost
        has_heavy |= is_heavy
    return loops if len(held_between(loops, results)) <= _MOST_HELD else [list(nodes)]


def held_between(loops: Sequence[Sequence[Node]], results: Sequence[Node]) -> set[Node]:
    """The values that a later loop than their own uses."""
    home = {node: index for index, loop in enumerate(loops) for node in loop}
    uses = [(arg, index) for node, index in home.items() for arg in node.args]
    uses += [(node, len(loops) - 1) for node in results]
    return {node for node, index in uses if home.get(node, index) < index}
