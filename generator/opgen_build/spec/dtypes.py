"""Dtype names, their groups, and the expansion of the groups in `dtype_formats`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import limits
from ..diagnostics import Location, Report, SpecError, counted, suggest
from .document import Items, Node, Text, as_items, as_text
from .model import Argument, DtypeFormat, Return
from .types import check_length, split_at_commas

FLOATING = ("float16", "bfloat16", "float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
COMPLEX = ("complex64", "complex128")
GROUPS = {
    "floating": FLOATING,
    "signed": SIGNED,
    "unsigned": UNSIGNED,
    "integer": SIGNED + UNSIGNED,
    "index": ("int32", "int64"),
    "complex": COMPLEX,
    "real": SIGNED + UNSIGNED + FLOATING,
    "numeric": SIGNED + UNSIGNED + FLOATING + COMPLEX,
    "any": ("bool", *SIGNED, *UNSIGNED, *FLOATING, *COMPLEX),
}
DTYPES = GROUPS["any"]


@dataclass(frozen=True)
class Pattern:
    """A dtype format as it was written, with its groups."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    location: Location

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        return {name: GROUPS[name] for name in self.inputs if name in GROUPS}

    def formats(self) -> Iterator[DtypeFormat]:
        groups = self.groups
        for members in itertools.product(*groups.values()):
            chosen = dict(zip(groups, members, strict=True))
            inputs = tuple(chosen.get(name, name) for name in self.inputs)
            outputs = tuple(chosen.get(name, name) for name in self.outputs)
            yield DtypeFormat(inputs, outputs, self.location)


def read_patterns(
    node: Node, args: Sequence[Argument], returns: Sequence[Return], report: Report
) -> list[Pattern]:
    items = as_items(node)
    if not items:
        raise SpecError(node.location, "dtype_formats is empty", "give one, such as floating")
    patterns, formats = [], 0
    for item in items:
        with report.attempt():
            patterns.append(_pattern(item, args, returns))
            formats += math.prod(map(len, patterns[-1].groups.values()))
        if formats > limits.DTYPE_ROWS:
            message = f"the dtype table has more than {limits.DTYPE_ROWS:,} formats"
            hint = "use the same group for tensors whose dtypes agree"
            raise SpecError(item.location, message, hint)
    return patterns


def expand(patterns: Sequence[Pattern]) -> tuple[DtypeFormat, ...]:
    formats: dict[tuple[str, ...], DtypeFormat] = {}
    for each in (each for pattern in patterns for each in pattern.formats()):
        formats.setdefault(each.inputs, each)  # a call always takes the first with these inputs
    return tuple(formats.values())


def _entries(dtype_format: Node, inputs: int, outputs: int) -> list[Text]:
    """An entry for every tensor, arguments first."""
    shape = f"{counted(inputs, 'tensor argument')} and {counted(outputs, 'tensor return')}"
    example = f"{', '.join(['floating'] * inputs)} -> {', '.join(['floating'] * outputs)}"
    hint = f"give one dtype for all tensors, or one for each: {example.strip()}"
    if isinstance(dtype_format, Items):
        entries = [as_text(item, "a dtype") for item in dtype_format.items]
    else:
        text = as_text(dtype_format, "a dtype format")
        check_length(text, "the format", limits.LIST_CHARACTERS, hint)
        hint = f"{hint}; {text.hint_if_cut('')}".rstrip("; ")
        arrow = text.value.find("->")
        if arrow >= 0:
            left = [part for part in split_at_commas(text, 0, arrow) if part.value]
            right = [part for part in split_at_commas(text, arrow + 2) if part.value]
            if (len(left), len(right)) != (inputs, outputs):
                message = (
                    f"the format has {len(left)} -> {len(right)} dtypes, for an op with {shape}"
                )
                raise text.fault(message, hint)
            return left + right
        entries = list(split_at_commas(text))
    if len(entries) == 1:
        return entries * (inputs + outputs)
    if len(entries) != inputs + outputs:
        message = f"the format has {counted(len(entries), 'dtype')}, for an op with {shape}"
        raise SpecError(dtype_format.location, message, hint)
    return entries


def _pattern(node: Node, args: Sequence[Argument], returns: Sequence[Return]) -> Pattern:
    inputs = [arg.name for arg in args if arg.type.is_tensor]
    outputs = [ret for ret in returns if ret.type.is_tensor]
    type_ids = [arg.name for arg in args if str(arg.type) == "TypeId"]
    entries = _entries(node, len(inputs), len(outputs))
    for position, entry in enumerate(entries):
        known = [*DTYPES, *GROUPS, *(type_ids if position >= len(inputs) else ())]
        if entry.value not in known:
            raise entry.fault(f"unknown dtype '{entry.value}'", suggest(entry.value, known))
    names = tuple(entry.value for entry in entries)
    for ret, entry in zip(outputs, entries[len(inputs) :], strict=True):
        if ret.inplace in inputs and entry.value != names[inputs.index(ret.inplace)]:
            message = f"'{ret.name}' is '{ret.inplace}' in place, so their dtypes cannot differ"
            raise entry.fault(message, f"write {names[inputs.index(ret.inplace)]}")
        if entry.value in GROUPS and entry.value not in names[: len(inputs)]:
            message = f"no argument in this format decides which '{entry.value}' dtype is returned"
            raise entry.fault(message, "name one dtype, a group used left of ->, or a TypeId")
    return Pattern(names[: len(inputs)], names[len(inputs) :], node.location)
