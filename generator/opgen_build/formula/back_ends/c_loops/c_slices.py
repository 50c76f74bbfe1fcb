"""Writes how a loop with a slice in each lane gets at them (see scheduling/slices.py)."""

from __future__ import annotations

from functools import partial

from ...ir.buffers import Buffer, Role
from ...ir.graph import Node
from ...ir.kinds import Kind
from ...ir.statements import Loop, computed_in, written
from ...scheduling.lanes import LONGEST_SHORT
from ...scheduling.slices import sweeps, windows_of
from ..c_functions import Nest
from ..c_values import c_type
from .c_copies import Code, Work, declared, dimensions, for_each, subscripts
from .c_lanes import LaneValues, in_memory
from .c_state import Writing


def short_slices(
    values: LaneValues, port: Buffer, address: str, step: str, is_written: bool
) -> tuple[list[Work], list[Work]]:
    """What makes a short port an array of the lanes' own, and what stores that in the end."""
    dtype, count, axes = in_memory(port.type), values.lanes.short_ports[port], values.copies
    size, room = values.name(count), count.value if count.op is Kind.CONST else LONGEST_SHORT
    name, kind, length = values.declare(port, axes), c_type(dtype), f"{room} * OG_LANES"
    own, sizes = values.name(port), dimensions(axes)
    values.transposing(dtype)
    arrays = [f"OG_ALIGNED {kind} {name}{sizes}[{length}], {name}_copy[{length}];"]
    arrays.append(f"const int64_t {name}_size = {size};")
    start = f"og_load_slices_{dtype}({own}, {name}_copy, {address}, {step}, {size}, lanes);"
    if port.role is Role.OUTPUT:  # it is stored whole, or else only added to
        start = f"OG_CLEAR_VECTORS({dtype}, {own}, {size});"
    before = [Work(axes, [start], arrays)]
    if not is_written:
        return before, []
    before.append(declared("int", f"{name}_adds", (), f"{port.role is Role.OUTPUT:d}", False))
    place = f"{address}, {step}, {own}, {name}_copy, {size}, lanes, {name}_adds"
    place += f", {values.streams.get(port, 0)}"
    return before, [Work(axes, [f"if ({address}) og_store_slices_{dtype}({place});"])]


def windows(values: LaneValues, slices: Loop) -> tuple[list[Work], list[Work]]:
    """What declares the loop's windows, and what empties them in the end."""
    found, axes = windows_of(slices, values.lanes), values.copies
    before, after, values.windows = list[Work](), list[str](), {}
    items: list[Node | Buffer] = [*found.reads, *found.ports]
    for item in items:
        buffer = item if isinstance(item, Buffer) else item.buffer
        name, dtype = f"window{len(values.windows)}", in_memory(buffer.type)
        values.windows[item] = f"&{name}{subscripts(axes)}, &{name}_lines{subscripts(axes)}"
        values.transposing(dtype)
        start = f"(og_window){{OG_NO_WINDOW, .streams = {values.streams.get(buffer, 0)}}}"
        before.append(declared("og_window", name, axes, start, False))
        before.append(Work((), (), [f"og_lines_{dtype} {name}_lines{dimensions(axes)};"]))
        after += [values.flush(buffer)] if buffer in written(slices.body) else []
    return before, [Work(axes, after)]


def in_sweeps(writer: Writing, loop: Loop, first: str, last: str) -> Code:
    """A loop in stretches, around each of which it turns its windows. Empty if it sweeps none."""
    values, counter, inside = writer.values, writer.values.name(loop.counter), computed_in([loop])
    found = {} if values.mask else sweeps(loop, values.windows)
    found = {item: own for item, own in found.items() if not values.lanes.differs(own.offset)}
    if not found:
        return []
    before, start, end, after = list[str](), list[str](), list[str](), list[str]()
    for item, (offset, falls) in found.items():
        low = values.spelled_out(offset, {loop.counter: "(end - 1)" if falls else "block"}, inside)
        window = values.windows[item].partition(",")[0]
        if isinstance(item, Buffer):
            before.append(values.flush(item))
            start.append(f"({window})->first = {low};")
            end.append(values.flush(item))
        else:
            dtype, data = in_memory(item.buffer.type), values.name(item.buffer)
            place = f"{values.windows[item]}, {data}, {values.stem(item.buffer)}_step, {low}"
            is_down = falls != loop.is_reversed
            start.append(f"og_look_{dtype}({place}, end - block, {is_down:d}, lanes);")
            after.append(f"({window})->first = OG_NO_WINDOW;")
    values.swept = {*found}
    steps = Nest(loop_head(loop, counter, "block", "end"), writer.steps(loop, spends_fuel=False))
    values.swept = set()
    each = partial(for_each, values.copies)
    head = f"OG_IN_WINDOWS({first}, {last}, {loop.is_reversed:d},"
    return [*each(before), Nest(head, [*each(start), steps, *each(end)], ")"), *each(after)]


def loop_head(loop: Loop, counter: str, first: str, last: str) -> str:
    if loop.is_reversed:
        return f"for (int64_t {counter} = {last}; {counter}-- > {first};) {{"
    return f"for (int64_t {counter} = {first}; {counter} < {last}; {counter}++) {{"
