"""Writes the loops whose steps, the *rows*, run side by side (see scheduling/tiles.py)."""

from __future__ import annotations

from dataclasses import replace

from ...ir.statements import (
    Block,
    If,
    Let,
    Loop,
    Store,
    access_of,
    computed_in,
    is_over_slices,
    walk,
)
from ...scheduling.costs import LANES, short_extent
from ...scheduling.lanes import Lanes
from ...scheduling.tiles import is_ragged, is_shared_by_rows, repeats_unless
from ..c_functions import Nest
from ..c_values import c_type
from . import c_totals
from .c_copies import ROW, Axes, Code, Copies, Work, declared, for_each, one_by_one, subscripts
from .c_panels import panels_before
from .c_state import Writing
from .c_stores import store_line
from .c_totals import Rest


def in_bands(writer: Writing, loop: Loop, first: str, last: str) -> Code:
    """Rows side by side. All of them use one band of a panel before any uses the next."""
    inner = [each for each in loop.body if not isinstance(each, Let)]
    while len(inner) == 1 and isinstance(inner[0], If) and not inner[0].otherwise:
        inner = [each for each in inner[0].then if not isinstance(each, Let)]
    simd, panels = inner[0], [each for each in panels_before(loop) if each in writer.values.panels]
    if inner[1:] or not (isinstance(simd, Loop) and simd.simd and panels):
        return in_rows(writer, loop, first, last)
    if simd.totals or simd.window or simd.shared_sums or simd.extent in computed_in([loop]):
        return in_rows(writer, loop, first, last)
    read, extent = panels[0].read, writer.values.name(simd.extent)
    rows, is_made = (
        writer.values.use(f"{writer.values.panels[panels[0]]}_{each}", "int64_t ")
        for each in ("rows", "is_made")
    )
    writer.in_band = simd.counter
    end = f"const int64_t band_end = {extent} - band > width ? band + width : {extent};"
    body = [end, *in_rows(writer, loop, first, last)]
    writer.in_band = None
    width = f"const int64_t width = {is_made} ? OG_BAND({c_type(read.type)}, {rows}) : {extent};"
    return [width, Nest(f"for (int64_t band = 0; band < {extent}; band += width) {{", body)]


def fewest_in_group(writer: Writing, loop: Loop) -> str:
    """The fewest rows that run side by side. If steps may run twice, the last fills a group."""
    count = f"OG_TOGETHER({loop.together})"
    may_fill = "1" if _skipped_additions(loop) else writer.may_repeat(loop)
    return f"({may_fill} ? {max(2, loop.together // 2)} : {count})"


def _skipped_additions(loop: Loop) -> list[If]:
    """The branches that a row must skip if it only fills a group. Empty if that is not enough."""
    choices = repeats_unless(loop) if not (loop.shared_sums or is_over_slices(loop)) else None
    found = [s for s in walk(loop.body) if isinstance(s, If) and s.condition in (choices or ())]
    return found if all(isinstance(s, Store) for each in found for s in each.then) else []


def without_spare_rows(writer: Writing, branch: If) -> Code:
    """One of those branches, for each row by itself."""
    values, copies = writer.values, writer.values.copies
    rows = tuple(each for each in copies if each.name == ROW)  # unless they have parted already
    with writer.side_by_side(copies[len(rows) :]):
        then = Nest(f"if ({writer.skipping[id(branch)]}) {{", writer.block(branch.then))
    with writer.scope():
        otherwise = Nest("else {", writer.block(branch.otherwise))
    return [Nest(f"if ({values.test(branch.condition)}) {{", for_each(rows, [then])), otherwise]


def in_rows(writer: Writing, loop: Loop, first: str, last: str) -> Code:
    """Runs steps side by side, unless they are so few that threads had better share each."""
    values, count = writer.values, f"OG_TOGETHER({loop.together})"
    fewest, row = fewest_in_group(writer, loop), "row + r"
    if repeats_unless(loop) is not None:
        row = f"{row} < {last} ? {row} : {last} - 1"
    writer.is_in_rows = True
    writer.skipping = {id(each): f"row + r < {last}" for each in _skipped_additions(loop)}
    with writer.side_by_side(axes := (Copies(ROW, count, Lanes(loop, on_simd=False)),)):
        groups = writer.steps(
            loop, [declared("int64_t", values.declare(loop.counter, axes), axes, row)]
        )
    writer.is_in_rows, writer.skipping = False, {}
    rest = writer.steps(loop, [declared("int64_t", values.declare(loop.counter), (), "row")])
    tests = (each.condition for each in walk(loop.body) if isinstance(each, If))
    extents = dict.fromkeys(filter(None, map(short_extent, tests)))
    is_worth_it = " && ".join([f"{count} > 1", *(f"{values.name(e)} >= {LANES}" for e in extents)])
    if _has_threads(loop.body) and not loop.shared_sums:
        is_worth_it += f" && {last} - {first} >= {fewest} * tile->threads"
    head = f"for (; {is_worth_it} && row <= {last} - {fewest}; row += {count}) {{"
    return [
        f"int64_t row = {first};",
        Nest(head, groups),
        Nest(f"for (; row < {last}; row++) {{", rest),
    ]


def runs_ragged(writer: Writing, loop: Loop, apart: Axes) -> bool:
    """Whether only the rows part ways at a loop, and still run a part of it together."""
    values = writer.values
    if not writer.is_in_rows or [each.name for each in apart] != [ROW] or values.mask:
        return False
    return is_ragged(loop, apart[0].lanes) and not values.lanes.parts_ways(loop)


def ragged(writer: Writing, loop: Loop) -> Code:
    """Rows side by side run the steps that all of them take. Each then runs its own rest."""
    values, (first, last) = writer.values, writer.ends(loop)
    common = f"common{next(writer.numbers)}"
    rows, *others = values.copies
    unit = "OG_LANES" if loop.simd else "1"
    least = f"OG_AMONG({ROW}, {last}, {rows.amount}, <)"
    found: Code = [f"const int64_t {common} = OG_ROUNDED_DOWN({first}, {least}, {unit});"]
    if loop.totals:
        totals, counter = writer.accumulators(loop), values.declare(loop.counter)
        with writer.scope():
            body = writer.steps(loop, last=lambda: [each.step() for each in totals])
        with writer.side_by_side((*others,)):
            own = writer.steps(loop, last=lambda: [each.step() for each in totals])
        return found + c_totals.in_turn(totals, counter, (first, common), body, Rest(last, own))
    with writer.scope():
        found.append(Nest("{", writer.loop(loop, first, common)))
    with writer.side_by_side((*others,)):
        each_row = for_each if values.lanes.strides else one_by_one  # vectors need constant rows
        return found + each_row((rows,), writer.loop(replace(loop, together=1), common, last))


def added_for_all_rows(writer: Writing, store: Store) -> list[Work]:
    """Rows side by side that add to one vector load it once, and store it once."""
    values, access = writer.values, access_of(store)
    if not (access and values.copies and is_shared_by_rows(store, values.copies[0].lanes)):
        return []
    rows, *own = values.copies
    if values.lanes is rows.lanes or values.mask or values.lanes.strides.get(access.offset) != 1:
        return []
    name, (dtype, data, _) = f"sum{next(writer.numbers)}", values.place(access)
    place, total = f"{data} + {values.name(access.offset)}", name + subscripts((*own,))
    return [
        declared(f"og_{dtype}", name, (*own,), f"og_load_{dtype}({place}, lanes)", False),
        Work(values.copies, [f"{total} = {values.sum_with(total, store.value)};"]),
        Work((*own,), [f"og_store_{dtype}({place}, {total}, lanes);"], is_last=True),
    ]


def added_for_all_slices(writer: Writing, store: Store) -> list[Work]:
    """The same for slices side by side, if the call gives all of them one gradient to add to."""
    values, access = writer.values, access_of(store)
    if not (access and access.is_proved and store.adds and values.copies):
        return []
    if store.buffer not in writer.gradients:
        return []
    rows, *own = values.copies
    if not (writer.is_in_rows and rows.name == ROW and rows.lanes.is_over_slices) or values.mask:
        return []
    if rows.lanes.differs(access.offset) or values.lanes.strides.get(access.offset) != 1:
        return []
    apart, (dtype, data, _) = store_line(values, store), values.place(access)
    place, first = f"{data} + {values.name(access.offset)}", f"const int {ROW} = 0;"
    together = [
        first,
        f"og_{dtype} sum = og_load_{dtype}({place}, lanes);",
        *for_each((rows,), [f"sum += {values.vector(store.value)};"]),
        f"og_store_{dtype}({place}, sum, lanes);",
    ]
    is_shared = Nest(f"if (!tile->step[{writer.slots[store.buffer]}]) {{", together)
    return [Work((*own,), [is_shared, Nest("else {", for_each((rows,), [apart]))], is_last=True)]


def _has_threads(block: Block) -> bool:
    return any(isinstance(each, Loop) and each.work for each in walk(block))
