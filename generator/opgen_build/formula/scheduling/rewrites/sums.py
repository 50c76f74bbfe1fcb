"""Makes a sum of a loop that only adds to an element, as in `y[i, j] += a[i, k] * b[k, j]`.

A sum stays in a register, and can run in tiles.
"""

from __future__ import annotations

from dataclasses import replace

from ...ir import builder
from ...ir import functions as fn
from ...ir.indices import reduced
from ...ir.sizes import Sizes, is_known
from ...ir.statements import Block, If, Loop, Statement, Store, read_by, with_blocks, written


def with_additions_as_sums(
    sizes: Sizes, block: Block, around: frozenset[int] = frozenset()
) -> Block:
    def changed(statement: Statement) -> Block:
        inside = around | {statement.counter.number} if isinstance(statement, Loop) else around
        statement = with_blocks(statement, lambda body: with_additions_as_sums(sizes, body, inside))
        return (isinstance(statement, Loop) and _as_sums(sizes, statement, around)) or [statement]

    return [new for statement in block for new in changed(statement)]


def _as_sums(sizes: Sizes, loop: Loop, around: frozenset[int]) -> Block | None:
    number = loop.counter.number
    if loop.until or loop.window or read_by([loop]) & written(loop.body):
        return None
    match loop.body:
        # The sum moves inside a loop along a row only if there are other rows, to share its reads.
        case [Loop(body=[Store(indices=indices)]) as row] if number not in row.extent.indices:
            has_rows = any(not around.isdisjoint(index.indices) for index in indices)
            is_plain = has_rows and not (row.until or row.window)
            sums = _as_sums(sizes, replace(loop, body=row.body), around) if is_plain else None
            return sums and [replace(row, body=sums)]
    stores = _additions(sizes, loop.body) or ()
    if any(number in node.indices for each in stores for node in (*each.indices, *each.shape)):
        return None
    return [replace(s, value=reduced(sizes.graph, fn.SUM, s.value, loop.counter)) for s in stores]


def _additions(sizes: Sizes, block: Block) -> list[Store] | None:
    """A block as additions with no branch around them, if it has nothing else."""
    graph, found = sizes.graph, list[Store]()
    for each in block:
        if isinstance(each, If) and not (each.is_rare or each.otherwise):
            if not (stores := _additions(sizes, each.then)):
                return None
            for store in stores:
                zero = graph.const(0, store.value.type)
                found.append(
                    replace(store, value=builder.where(graph, each.condition, store.value, zero))
                )
        elif isinstance(each, Store) and each.adds and _is_always_safe(sizes, each):
            found.append(each)
        else:
            return None
    return found


def _is_always_safe(sizes: Sizes, store: Store) -> bool:
    """Whether it may also run where the loop or the branch would not have, and then add 0."""
    places = zip(store.indices, store.shape, strict=True)
    tests = (sizes.less(*ends) for index, size in places for ends in ((-1, index), (index, size)))
    is_float = store.value.type_kind == "f" and not store.value.is_wide
    return is_float and all(is_known(test, True) for test in tests)
