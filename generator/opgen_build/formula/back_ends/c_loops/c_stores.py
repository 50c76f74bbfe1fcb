"""Writes a store of the loop IR in C: of one number, or of the lanes of a vector."""

from __future__ import annotations

from ...ir.kinds import Kind
from ...ir.sizes import is_known
from ...ir.statements import Access, Store, access_of
from ..c_values import c_type
from .c_lanes import LaneValues


def store_line(values: LaneValues, statement: Store) -> str:
    buffer, access, lanes = statement.buffer, access_of(statement), values.lanes
    if not access:
        return _assignment(values, statement)
    if line := _maybe_half(values, statement, access):
        return line
    if not lanes.strides:
        offset, size = values.name(access.offset), values.name(access.size)
        value = "-" * (buffer.type == "bool") + values.name(statement.value)
        line = f"{values.name(buffer)}[{offset}] {'+' * statement.adds}= {value};"
        return line if access.is_proved else f"if (og_within({offset}, {size})) {line}"
    (dtype, data, step), value = values.place(access), values.vector(statement.value)
    value = f"OG_CONVERTED(uint8, -{value})" if buffer.type == "bool" else value
    if buffer in lanes.arrays:
        is_whole = buffer in lanes.short_ports and not statement.adds
        note = f"{values.stem(buffer)}_adds = 0; " * is_whole
        return note + _own_store(values, access, dtype, value, statement.adds)
    offset, size = values.name(access.offset), values.name(access.size)
    if buffer in values.windows and not (values.mask or lanes.differs(access.offset)):
        place = f"{values.windows[buffer]}, {data}, {step}, {offset}"
        if buffer in values.swept:
            return f"og_set_line_{dtype}({place}, {value}, end - block, {statement.adds:d});"
        line = f"og_hold_{dtype}({place}, {value}, lanes, {statement.adds:d});"
        return line if access.is_proved else f"if (og_within({offset}, {size})) {line}"
    return values.flush(buffer) + _direct_store(values, statement, access, value)


def mask_of_costly_addition(values: LaneValues, statement: Store) -> str:
    """The lanes that add more than a 0, if it pays to look whether there are any."""
    access, value, lanes = access_of(statement), statement.value, values.lanes
    is_masked = value.op is Kind.WHERE and is_known(value.args[2], 0)
    if not (access and statement.adds and is_masked and value.args[0] in lanes.varying):
        return ""
    is_apart = lanes.strides.get(access.offset) != 1 and not lanes.is_over_slices
    return values.name(value.args[0]) if is_apart else ""


def _maybe_half(values: LaneValues, statement: Store, access: Access) -> str:
    """A plain store to a port that may have 16 bits. Empty for any other."""
    strides = values.lanes.strides
    is_plain = access.is_proved and not values.mask and (not strides or access.offset in strides)
    if not (is_plain and (place := values.maybe_half(access))):
        return ""
    if not strides:
        value = f"og_one_as({place}) + " * statement.adds + values.name(statement.value)
        return f"og_set_one_as({place}, {value});"
    value = f"og_load_as({place}, lanes) + " * statement.adds + values.vector(statement.value)
    return f"og_store_as({place}, {value}, lanes);"


def _direct_store(values: LaneValues, statement: Store, access: Access, value: str) -> str:
    (dtype, data, step), lanes = values.place(access), values.lanes
    offset, size = values.name(access.offset), values.name(access.size)
    if access.offset in lanes.varying:
        given = f"{data}, {step}, {offset}, {size}, {value}, {values.active}, {statement.adds:d}"
        return f"og_scatter_{dtype}_{access.offset.type}({given});"
    stride, action = values.stride(access.offset), "add" if statement.adds else "put"
    values.math.update([f"OG_ADDING({dtype}, {c_type(dtype)})"] * statement.adds)
    if (action, stride, step) == ("add", "0", "0") and values.mask:
        total = f"og_lane_sum_{dtype}({value}, {values.mask})"
        return f"if (og_within({offset}, {size})) {data}[{offset}] += {total};"
    if access.is_proved and not values.mask:
        streams = values.streams.get(access.buffer)
        if streams and (action, stride, step) == ("put", "1", "0"):
            return f"og_stream_{dtype}({data} + {offset}, {value}, lanes, {streams});"
        return f"og_{action}_{dtype}({data} + {offset}, {stride} + {step}, {value}, lanes);"
    if access.is_proved and (stride, step) == ("1", "0"):  # for the lanes of the mask, at least
        place = f"OG_MOVED({c_type(dtype)}, {data}, {offset})"
        old = f"og_load_where_{dtype}({place}, {values.mask}) + " * statement.adds
        return f"og_store_where_{dtype}({place}, {old}{value}, {values.mask});"
    place = f"{data}, {step}, {offset}, {stride}, {size}"
    return f"og_{action}_where_{dtype}({place}, {value}, {values.active});"


def _assignment(values: LaneValues, statement: Store) -> str:
    """A store to a variable."""
    buffer, name = statement.buffer, values.name(statement.buffer)
    if buffer in values.lanes.variables:
        value = f"{name} + " * statement.adds + values.vector(statement.value)
        value = f"og_where_{buffer.type}({values.mask}, {value}, {name})" if values.mask else value
        return f"{name} = {value};"
    if statement.adds and values.lanes.strides and not values.lanes.is_local(buffer):
        values.math.update(
            f"OG_{kind}({buffer.type}, {c_type(buffer.type)})" for kind in ("ACCESS", "ADDING")
        )
        value = values.vector(statement.value)
        return f"{name} += og_lane_sum_{buffer.type}({value}, {values.active});"
    return f"{name} {'+' * statement.adds}= {values.name(statement.value)};"


def _own_store(values: LaneValues, access: Access, dtype: str, value: str, adds: bool) -> str:
    if values.lanes.differs(access.offset):
        place = values.among_lanes(access)
        return f"og_scatter_{dtype}_int64({place}, {value}, {values.active}, {adds:d});"
    place, guard = values.own_place(access)
    old = f"og_load_{dtype}({place}, OG_LANES)"
    value = f"{old} + {value}" if adds else value
    value = f"og_where_{dtype}({values.mask}, {value}, {old})" if values.mask else value
    return f"if ({guard}) " * bool(guard) + f"og_store_{dtype}({place}, {value}, OG_LANES);"
