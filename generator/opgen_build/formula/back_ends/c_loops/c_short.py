"""Writes the loops that a call has found to be shorter than a vector."""

from __future__ import annotations

from ...ir.graph import reachable
from ...ir.statements import (
    Loop,
    Store,
    access_of,
)
from ...scheduling.slices import rows_stored
from ..c_functions import Nest
from .c_copies import Code, Work, dimensions, joined, subscripts
from .c_state import Writing


def held_in_row(writer: Writing, store: Store) -> list[Work]:
    """A store in a short loop along each lane's row, which goes to memory after that loop."""
    values, access = writer.values, access_of(store)
    if not access or store.buffer not in writer.short_rows or values.mask:
        return []
    row, counter = writer.short_rows[store.buffer]
    place = f"{values.name(store.buffer)} + {values.name(access.offset)} - {counter}"
    given = f"{counter}, {place}, {values.stride(access.offset)}, {values.vector(store.value)}"
    line = f"OG_HOLD_IN_ROW({row}{subscripts(values.copies)}, {given}, {store.adds:d});"
    return [Work(values.copies, [line])]


def with_short_rows(writer: Writing, loop: Loop) -> Code:
    values, before, after = writer.values, list[Work](), list[Work]()
    is_short = loop.extent in writer.short_extents and not values.mask
    for buffer in rows_stored(loop, values.lanes) if is_short else ():
        name, own = f"row{next(writer.numbers)}", subscripts(values.copies)
        writer.short_rows[buffer] = name, values.stem(loop.counter)
        values.transposing(buffer.type)
        sizes = dimensions(values.copies)
        start = f"og_row_{buffer.type} {name}{sizes};"
        before.append(Work(values.copies, [f"{name}{own}.held = 0;"], [start]))
        size = values.name(loop.extent) if loop.extent is writer.known_extent else 0
        given = f"{buffer.type}, {name}{own}, {size}, {values.streams.get(buffer, 0)}"
        after.append(Work(values.copies, [f"OG_STORE_ROW({given});"]))
    found = writer.whole_loop(loop)
    writer.short_rows = {} if before else writer.short_rows
    return [*joined(before, values.copies), *found, *joined(after, values.copies)]


def for_each_size(writer: Writing, loop: Loop, first: str, last: str, parts: str) -> Code:
    """A loop on SIMD, and copies for the commonest values of a short stride between lanes."""
    values = writer.values

    def written_out() -> Code:
        with writer.scope():
            return writer.on_vectors(loop, first, last, writer.accumulators(loop, parts))

    terms = reachable(values.lanes.unknown_strides(loop), lambda n: not values.lanes.differs(n))
    if len(sizes := [each for each in writer.short_extents if each in terms]) != 1:
        return written_out()
    name, writer.known_extent = values.name(sizes[0]), sizes[0]
    known, writer.known_extent = written_out(), None
    return [Nest(f"OG_FOR_COMMON_SIZES({name},", known, ")"), Nest("{", written_out())]
