"""Turns a nest such as `y[i + j] += x[i] * h[j]` into one where each element sums its own terms.

As written, each step would wait for the stores of the last. A backward pass does the same.
"""

from __future__ import annotations

from dataclasses import replace

from ...derivatives.loops.cotangents import Cotangent
from ...derivatives.loops.reads.gathers import additions
from ...derivatives.loops.workspace import Workspace, is_slow
from ...derivatives.loops.writes import Placed, flat_writes, placed
from ...ir import functions as fn
from ...ir.bounds import constant, split
from ...ir.graph import is_reduction, reachable
from ...ir.indices import reduced
from ...ir.statements import Block, Loop, LoopProgram, Statement, Store, walk, with_blocks


def with_additions_gathered(program: LoopProgram) -> Block:
    space = Workspace(program)

    def changed(statement: Statement) -> Statement:
        found = _gathered(space, statement) if isinstance(statement, Loop) else None
        return found or with_blocks(statement, lambda block: [*map(changed, block)])

    return [*map(changed, program.body)]


def _gathered(space: Workspace, nest: Loop) -> Statement | None:
    stores = [each for each in walk(nest.body) if isinstance(each, Store)]
    if len(stores) != 1 or not stores[0].adds or stores[0].value.type_kind != "f":
        return None
    if all(len(index.indices) < 2 for index in stores[0].indices):
        return None
    if not (writes := flat_writes(space, nest)) or not _overlaps(
        space, write := placed(space, *writes)
    ):
        return None
    store, counters, condition = write
    read = space.read(store.buffer, store.indices, store.shape)
    value, own = (
        space.masked(condition, store.value),
        [c for c in counters if c.number in read.indices],
    )
    for counter in reversed([each for each in counters if each not in own]):
        value = reduced(space.graph, fn.SUM, value, counter)
    match additions(space, {read: Cotangent(value, space.always, (*own,))}):
        case [found] if found.indices != store.indices and found.condition is space.always:
            return found.around([replace(store, value=found.value, indices=found.indices)])[0]
    return None


def _overlaps(space: Workspace, write: Placed) -> bool:
    """Whether its indices are sums of counters, and its value is cheap to compute for each pair."""
    store, counters, _ = write
    nodes = reachable([store.value])
    if space.is_ragged(counters) or any(is_reduction(n) or is_slow(n) or n.is_wide for n in nodes):
        return False
    places = map(space.bounds.polynomial, store.indices)
    factors = [[*filter(None, (split(each, c)[0] for c in counters))] for each in places]
    are_ones = all(each in (constant(1), constant(-1)) for own in factors for each in own)
    return are_ones and max(map(len, factors)) == 2
