"""Writes as whole vectors the stores that together fill a stretch, as `y[i, 0:3]` do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...ir import functions as fn
from ...ir.bounds import Polynomial, constant, plus, times
from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.kinds import Kind
from ...ir.statements import Block, If, Let, Store, access_of, walk
from .c_lanes import transposing_lines
from .c_state import Writing

_WIDEST = 4  # elements from one lane's store to the next lane's


def groups_in(writer: Writing, block: Block) -> dict[int, Sequence[Store]]:
    """For the position of each such store: all of its group if it is the last, and else none.

    A group is in order of address, and nothing between its stores uses their array.
    """
    found, runs = dict[int, Sequence[Store]](), defaultdict[Buffer, list[int]](list)
    for at, statement in enumerate(block):
        if isinstance(statement, Store) and (stride := _stride(writer, statement)):
            run = runs[statement.buffer] = [*runs[statement.buffer], at][-stride:]
            if len(run) == stride and (group := _in_order([block[i] for i in run])):
                found |= dict.fromkeys(runs.pop(statement.buffer), ()) | {at: group}
        elif not (isinstance(statement, If) and statement.is_rare):
            items = (each.node if isinstance(each, Let) else each for each in walk([statement]))
            for access in filter(None, map(access_of, items)):
                runs.pop(access.buffer, None)
    return found


def _stride(writer: Writing, store: Store) -> int:
    """The elements between neighbouring lanes, if a store could be one of a group. Else 0."""
    lanes, access = writer.values.lanes, access_of(store)
    if not (access and access.is_proved) or writer.values.mask or store.value.type_kind == "b":
        return 0
    if lanes.is_over_slices or store.buffer in lanes.arrays or store.buffer.is_swapped:
        return 0
    stride = lanes.strides.get(access.offset) or 0
    return stride if 1 < stride <= _WIDEST else 0


def _terms(offset: Node) -> Polynomial:
    """An offset as a sum. `Bounds` gives up on one that may wrap, but a gap still holds then."""
    if offset.op is Kind.CONST:
        return constant(offset.value)
    if offset.op in (fn.ADD, fn.SUBTRACT):
        a, b = map(_terms, offset.args)
        return plus(a, b, 1 if offset.op is fn.ADD else -1)
    if offset.op is fn.MULTIPLY and any(arg.op is Kind.CONST for arg in offset.args):
        return times(*map(_terms, offset.args))
    return {(offset,): 1}


def _in_order(statements: Block) -> Sequence[Store]:
    stores = [each for each in statements if isinstance(each, Store)]
    gaps = [plus(_terms(each.indices[0]), _terms(stores[0].indices[0]), -1) for each in stores]
    if any(gap.keys() - {()} for gap in gaps) or len({each.adds for each in stores}) > 1:
        return ()
    places = {gap.get((), 0): store for gap, store in zip(gaps, stores, strict=True)}
    is_whole = len(places) == len(stores) == max(places) - min(places) + 1
    return [places[each] for each in sorted(places)] if is_whole else ()


def stored(writer: Writing, group: Sequence[Store]) -> str:
    values, access = writer.values, access_of(group[0])
    assert access is not None
    (dtype, data, _), lines = values.place(access), (values.vector(each.value) for each in group)
    values.math.update(transposing_lines(dtype)[:-1])
    how = f"{len(group)}, lanes, {group[0].adds:d}, {values.streams.get(access.buffer, 0)}"
    place = f"{data} + {values.name(access.offset)}"
    return f"og_interleave_{dtype}({place}, (og_{dtype}[]){{{', '.join(lines)}}}, {how});"
