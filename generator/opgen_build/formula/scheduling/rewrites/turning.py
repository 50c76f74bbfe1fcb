"""Turns inside out two kinds of nest that only add to an array."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...ir.bounds import split
from ...ir.dependence import shared_sums
from ...ir.graph import Level, names_in
from ...ir.promotion import cast
from ...ir.sizes import Sizes
from ...ir.statements import (
    Block,
    If,
    Loop,
    Statement,
    Store,
    product_in,
    read_by,
    walk,
    with_blocks,
)

_FEW_TAPS, _WIDEST_STRIDE = 16, 4


def with_nests_turned(sizes: Sizes, block: Block, around: Loop | None = None) -> Block:
    def changed(statement: Statement) -> Statement:
        match statement:
            case Loop(body=[Loop(until=None, window=()) as inner], until=None):
                turned = replace(inner, body=[replace(statement, body=inner.body)])
                is_even = sizes.of(inner.extent).level == Level.HOST
                if is_even and _adds_outer_product(statement, inner) and _is_shared(sizes, around):
                    return turned
                if is_even and _adds_windows_apart(sizes, statement, inner):
                    is_short = cast(sizes.graph, sizes.less(inner.extent, _FEW_TAPS + 1), "bool")
                    return If(is_short, [replace(turned, is_short=True)], [statement])
        inside = statement if isinstance(statement, Loop) else around
        return with_blocks(statement, partial(with_nests_turned, sizes, around=inside))

    return [*map(changed, block)]


def _adds_windows_apart(sizes: Sizes, outer: Loop, taps: Loop) -> bool:
    """Whether it adds at `2 * i + tap`, where each step would wait for the last one's stores."""
    match taps.body:
        case [Store(buffer, _, (*_, index), _, True)] if buffer not in read_by(taps.body):
            stride, rest = split(sizes.bounds.polynomial(index), outer.counter)
            is_strided = stride.keys() == {()} and 1 < stride[()] <= _WIDEST_STRIDE
            is_long = names_in([outer.extent]) - names_in([taps.extent])
            return is_strided and bool(is_long) and split(rest, taps.counter)[0] == {(): 1}
    return False


def _is_shared(sizes: Sizes, loop: Loop | None) -> bool:
    """Whether a loop's steps can run side by side, and add to the same places."""
    return bool(loop and shared_sums(sizes.graph, sizes.bounds, loop))


def _adds_outer_product(rows: Loop, columns: Loop) -> bool:
    """Whether it adds one to a matrix.

    Down the columns, steps that run side by side keep their parts of its row in registers.
    """
    statements = [*walk(columns.body)]
    stores = [each for each in statements if isinstance(each, Store)]
    added, counters = [each for each in stores if each.indices], (rows.counter, columns.counter)
    if any(isinstance(each, Loop) for each in statements) or not any(s.adds for s in added):
        return False
    is_whole = all(each.indices == counters for each in added)
    if not is_whole or read_by(columns.body) & {each.buffer for each in added}:
        return False
    product, numbers = product_in(stores[0].value), {each.number for each in counters}
    return product is not None and all(len(a.indices & numbers) == 1 for a in product.args)
