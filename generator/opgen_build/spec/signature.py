"""Reads an op's arguments and returns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from .. import limits
from ..diagnostics import Report, SpecError, suggest
from .document import Node, Table, Text, as_flag, as_items, as_table, as_text
from .dtypes import DTYPES
from .model import LOOP, Argument, Declared, Default, Return, ValueType
from .names import ARGUMENT_NAMES, PRIMITIVE_MEMBERS, check_name
from .types import check_length, parse_type, split_at_commas
from .values import read_default

ARGUMENT_KEYS = (
    "dtype", "default", "prim_init", "type_cast", "arg_handler", "disable_tensor_to_scalar",
)  # fmt: skip
RETURN_KEYS = ("dtype", "inplace", "shape", "result_type", "type_cast")
SIGNATURE_KEYS = ("rw_write", "rw_read", "rw_ref", "dtype_group")
HANDLERS = (
    "dtype_to_type_id", "str_to_enum", "to_pair", "to_2d_paddings", "to_3d_paddings",
    "to_kernel_size", "to_strides", "to_dilations", "to_rates", "to_output_padding",
)  # fmt: skip


def _declaration(
    key: Text, node: Node, known: Collection[str], native: bool, report: Report
) -> tuple[Table, ValueType]:
    table = node if isinstance(node, Table) else Table({"dtype": (key, node)}, node.location)
    table.check_keys(known, report)
    dtype = table.get("dtype")
    if dtype is None:
        raise key.fault(f"'{key.value}' has no dtype", "add one, such as `dtype: tensor`")
    text = as_text(dtype, f"the type of '{key.value}'")
    kind = parse_type(text)
    if native and kind.is_tensor and kind.container:
        message = f"a formula or cython body cannot take or return a {kind}"
        raise text.fault(message, "use a numpy body, or a tensor for each item")
    if native and kind.is_tensor and kind.dims is None:
        kind = replace(kind, dims=(Text(LOOP, text.location),))
    return table, kind


def listed(node: Node | None, what: str) -> list[Text]:
    """Words separated by commas, or given as a list."""
    texts = [as_text(item, what) for item in as_items(node)] if node else []
    for text in texts:
        check_length(text, what, limits.LIST_CHARACTERS, "write it as a list")
    return [part for text in texts for part in split_at_commas(text) if part.value]


def read_argument(key: Text, node: Node, native: bool, report: Report) -> Argument:
    table, kind = _declaration(key, node, ARGUMENT_KEYS, native, report)
    prim_init = as_flag(table.get("prim_init"), "prim_init")
    taken = ARGUMENT_NAMES | PRIMITIVE_MEMBERS if prim_init else ARGUMENT_NAMES
    check_name(key.value, key.location, "an argument", taken)
    if prim_init and kind.is_tensor:
        message = f"the tensor '{key.value}' cannot be prim_init"
        raise table.entries["prim_init"][0].fault(message, "only attributes go to the constructor")
    casts = tuple(str(parse_type(text)) for text in listed(table.get("type_cast"), "type_cast"))
    arg = Argument(key.value, key.location, kind, prim_init=prim_init, type_cast=casts)
    if handler_node := table.get("arg_handler"):
        handler = as_text(handler_node, "arg_handler")
        if handler.value not in HANDLERS:
            hint = suggest(handler.value, HANDLERS)
            raise handler.fault(f"unknown arg_handler '{handler.value}'", hint)
        if kind.is_tensor:
            raise handler.fault("a tensor has no arg_handler", "remove the key")
        arg = replace(arg, handler=handler.value)
    if default := table.get("default"):
        arg = replace(arg, default=Default(read_default(default, arg), default.location))
    return arg


def read_return(
    key: Text, node: Node, args: Sequence[Argument], native: bool, report: Report
) -> Return:
    table, kind = _declaration(key, node, RETURN_KEYS, native, report)
    check_name(key.value, key.location, "a return", ARGUMENT_NAMES)
    if native and not kind.is_tensor:
        message = f"a formula or cython body returns tensors, not {kind}"
        raise key.fault(message, "write tensor; a 0-d result comes as a NumPy scalar")
    shape, result_type = (
        as_text(found, name) if (found := table.get(name)) else None
        for name in ("shape", "result_type")
    )
    if shape and kind.dims is not None:
        hint = "give its dimensions in the type, as in tensor[..., n], and remove `shape`"
        raise shape.fault(f"the shape of '{key.value}' already follows from its type", hint)
    if (rule := shape or result_type) and not kind.is_tensor:
        raise rule.fault(f"'{key.value}' is not a tensor", "remove this rule")
    target = next((arg for arg in args if arg.written and arg.name == key.value), None)
    if inplace := table.get("inplace"):
        target = tensor_named(as_text(inplace, "inplace"), args)
    if target is None:
        return Return(key.value, key.location, kind, "", shape, result_type)
    core = [dim.value for dim in kind.core]
    if kind.is_tensor and core and core != [dim.value for dim in target.type.core]:
        message = f"'{key.value}' is '{target.name}' in place, so their shapes cannot differ"
        raise key.fault(message, "write plain `tensor` here")
    return Return(key.value, key.location, target.type, target.name)


def read_scratch(key: Text, node: Node) -> Declared:
    check_name(key.value, key.location, "a scratch array")
    text = as_text(node, f"the type of '{key.value}'")
    dtype = re.match(r"\s*(bool|(?:u?int|float|complex)\d+)(?=\s*\[)", text.value)
    if dtype:  # a work array of its own dtype, as in `order: int64[n]`
        if dtype[1] not in DTYPES:
            raise text.fault(f"unknown dtype '{dtype[1]}'", suggest(dtype[1], DTYPES))
        kind = parse_type(text, also=dtype[1])
    else:
        kind = parse_type(text)
    if not kind.core or kind.loops:
        raise text.fault("a scratch array has only core dimensions", "write tensor[n] or int64[n]")
    return Declared(key.value, key.location, kind)


def argument_named(name: Text, args: Sequence[Argument]) -> Argument:
    for arg in args:
        if arg.name == name.value:
            return arg
    hint = suggest(name.value, [arg.name for arg in args])
    raise name.fault(f"there is no argument '{name.value}'", hint)


def tensor_named(name: Text, args: Sequence[Argument]) -> Argument:
    arg = argument_named(name, args)
    if not arg.type.is_tensor:
        raise name.fault(f"'{arg.name}' is not a tensor", "only tensors are updated in place")
    return arg


def read_args_signature(
    node: Node, args: Sequence[Argument], report: Report
) -> tuple[set[str], tuple[tuple[str, ...], ...]]:
    """The written arguments, and the groups that share a dtype."""
    table = as_table(node, "args_signature")
    table.check_keys(SIGNATURE_KEYS, report)
    written, groups = set(), []
    for key in SIGNATURE_KEYS:
        entries = listed(table.get(key), key)
        if key == "dtype_group" and not any(entry.value.startswith("(") for entry in entries):
            groups.append(_group(entries, args, report))
            continue
        for entry in entries:
            with report.attempt():
                if key == "rw_write":
                    written.add(tensor_named(entry, args).name)
                elif key != "dtype_group":
                    argument_named(entry, args)
                elif re.fullmatch(r"\(.*\)", entry.value, re.DOTALL):
                    names = split_at_commas(entry, 1, len(entry.value) - 1)
                    groups.append(_group([name for name in names if name.value], args, report))
                else:
                    hint = entry.hint_if_cut("write (a, b), (c, d)")
                    raise SpecError(entry.location, "a dtype_group is names in parentheses", hint)
    return written, tuple(group for group in groups if len(group) > 1)


def _group(names: Sequence[Text], args: Sequence[Argument], report: Report) -> tuple[str, ...]:
    members = []
    for name in names:
        with report.attempt():
            if argument_named(name, args).type.is_tensor:  # attributes never promote
                members.append(name.value)
    return tuple(members)
