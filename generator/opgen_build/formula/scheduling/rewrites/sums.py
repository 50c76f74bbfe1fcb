"""Makes a sum of a loop that only adds to an element, as in `y[i, j] += a[i, k] * b[k, j]`.

A sum stays in a register, and can run in tiles.
"""

from __future__ import annotations

from dataclasses import replace

from ...ir import functions as fn
from ...ir.graph import Graph
from ...ir.indices import reduced
from ...ir.statements import Block, Loop, Statement, Store, read_by, with_blocks, written


def with_additions_as_sums(
    graph: Graph, block: Block, around: frozenset[int] = frozenset()
) -> Block:
    def changed(statement: Statement) -> Block:
        inside = around | {statement.counter.number} if isinstance(statement, Loop) else around
        statement = with_blocks(statement, lambda body: with_additions_as_sums(graph, body, inside))
        return (isinstance(statement, Loop) and _as_sums(graph, statement, around)) or [statement]

    return [new for statement in block for new in changed(statement)]


def _as_sums(graph: Graph, loop: Loop, around: frozenset[int]) -> Block | None:
    number = loop.counter.number
    if loop.until or loop.window or read_by([loop]) & written(loop.body):
        return None
    match loop.body:
        # The sum moves inside a loop along a row only if there are other rows, to share its reads.
        case [Loop(body=[Store(indices=indices)]) as row] if number not in row.extent.indices:
            has_rows = any(not around.isdisjoint(index.indices) for index in indices)
            is_plain = has_rows and not (row.until or row.window)
            sums = _as_sums(graph, replace(loop, body=row.body), around) if is_plain else None
            return sums and [replace(row, body=sums)]
    found = []
    for store in loop.body:
        if not (isinstance(store, Store) and store.adds and store.value.type_kind == "f"):
            return None
        if store.value.is_wide or any(number in n.indices for n in (*store.indices, *store.shape)):
            return None
        found.append(replace(store, value=reduced(graph, fn.SUM, store.value, loop.counter)))
    return found
