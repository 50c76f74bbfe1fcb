"""Turns a nest that adds an outer product to a matrix at each step of a loop, to run down columns.

Steps that run side by side can then keep their parts of the product's row in registers.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...ir.statements import Block, Loop, Statement, Store, product_in, walk, with_blocks


def with_outer_products_turned(block: Block, around: Loop | None = None) -> Block:
    def turned(statement: Statement) -> Statement:
        match statement:
            case Loop(body=[Loop() as inner], until=None) if _adds_outer_product(
                around, statement, inner
            ):
                return replace(inner, body=[replace(statement, body=inner.body)])
        inside = statement if isinstance(statement, Loop) else around
        return with_blocks(statement, partial(with_outer_products_turned, around=inside))

    return [*map(turned, block)]


def _adds_outer_product(around: Loop | None, rows: Loop, columns: Loop) -> bool:
    statements = [*walk(columns.body)]
    stores = [each for each in statements if isinstance(each, Store)]
    if columns.window or columns.until or any(isinstance(each, Loop) for each in statements):
        return False
    if not stores or not (product := product_in(stores[0].value)) or columns.extent.indices:
        return False
    added = [each for each in stores if each.indices]
    is_again = all(
        each.indices == (rows.counter, columns.counter)
        and (around or each.buffer.is_usually_summed)
        for each in added
    )
    numbers = {rows.counter.number, columns.counter.number}
    return bool(added) and is_again and all(len(a.indices & numbers) == 1 for a in product.args)
