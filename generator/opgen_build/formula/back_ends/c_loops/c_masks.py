"""Writes the loops at which the lanes of a vector part ways."""

from __future__ import annotations

from ...ir.statements import Loop
from ..c_functions import Nest
from . import c_totals
from .c_copies import Code
from .c_state import Writing


def until_all_end(writer: Writing, loop: Loop) -> Code:
    """A loop that ends at another step in each lane."""
    values, counter, active = writer.values, writer.values.name(loop.counter), writer.values.active
    goes_on = f"og_splat_bool({counter} < {values.name(loop.extent)})"
    if values.lanes.differs(loop.extent):
        goes_on = f"OG_TEST({values.vector(loop.extent)} > {counter})"
    totals = writer.accumulators(loop)
    with writer.masked() as mask:
        start = f"og_bool {mask} = {active};"
        body = writer.steps(loop, last=lambda: [each.step(mask) for each in totals])
    head = f"for (int64_t {counter} = 0; og_any({mask} &= {goes_on}); {counter}++) {{"
    if totals:
        return [start, *c_totals.in_turn_masked(totals, head, counter, [*body, "OG_STEP"])]
    if loop.until:
        body.append(f"{mask} &= ~{values.vector(loop.until)};")
    return [start, Nest(head, body)]


def in_windows(writer: Writing, loop: Loop) -> Code:
    """A loop over the steps that any lane takes, so that its counter is the same in each."""
    values, counter, active = writer.values, writer.values.name(loop.counter), writer.values.active
    first, last = loop.window or (writer.graph.const(0, "int64"), loop.extent)
    low, high = values.extreme(first, "<"), values.extreme(last, ">")
    here = values.splat(last.type, counter)
    tests = (
        f"OG_TEST({values.vector(end)} {comparison} {here})"
        for end, comparison in ((first, "<="), (last, ">"))
        if values.lanes.differs(end)
    )
    counts = " & ".join([active, *tests])
    with writer.masked() as mask:
        body = [f"const og_bool {mask} = {counts};", f"if (!og_any({mask})) continue;"]
        steps: Code = [*body, *writer.steps(loop)]
    end = f"{counter}_end"
    head = f"{counter} = {low}, {end} = {high}; {counter} < {end}; {counter}++"
    if loop.is_reversed:
        head = f"{counter} = {high}, {end} = {low}; {counter}-- > {end};"
    return [Nest(f"for (int64_t {head}) {{", steps)]
