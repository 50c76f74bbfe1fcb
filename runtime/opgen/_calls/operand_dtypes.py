"""Decides the dtype format that a call takes, and the dtype of each of its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.dtypes import Entry, as_dtype, casts_within_kind, choose_format, fits, name_of, promote
from .._core.info import OpInfo
from .._core.op_parts import OpParts
from .._core.tensor_spec import Shaped, sizes_of
from .._core.trace import each_tensor, tensors_in
from .arguments import dtype_or_scalar, is_weak

_FORMATS_SHOWN = 24
_FORMATS_REMEMBERED = 4096

# The dtypes of a call's tensors, by position: a dtype, a Python scalar (which adapts to the arrays'
# dtypes), or a tuple of these.
_Given = dict[int, Any]


def typed_operands(op: OpParts[Any], args: Sequence[Any]) -> tuple[int | None, list[Any]]:
    """The index of the format, if the op has any, and `args` as the kernel will see them."""
    info, format_index, operands = op.info, None, list(args)
    given = {i: each_tensor(dtype_or_scalar, args[i]) for i in info._tensors if args[i] is not None}
    for group in info.dtype_groups:
        _promote_group(info, [i for name in group if (i := info._positions[name]) in given], given)
    if info.dtype_formats:
        format_index = _format_for_ints(info, _format_for(op, given), args)
    arrays = [dtype for dtype in tensors_in([*given.values()]) if isinstance(dtype, np.dtype)]

    def describe(index: int, value: Any, dtype: Any) -> Shaped:
        if format_index is not None:
            dtype = as_dtype(info.dtype_formats[format_index][index])
        elif type(dtype) is bool:  # a Python bool stays one: it widens nothing, and may be a mask
            dtype = as_dtype(bool)
        elif not isinstance(dtype, np.dtype):
            dtype = promote([*(arrays or tensors_in([*given.values()])), dtype])
        if type(value) is int and not fits(value, dtype):
            came = value if value.bit_length() < 200 else f"an int of {value.bit_length()} bits"
            name = info.args[index].name
            raise ValueError(f"{info.name}: '{name}' must fit in {dtype}, not {came}")
        return Shaped(() if is_weak(value) else sizes_of(value), dtype)

    for index, dtypes in given.items():
        operands[index] = each_tensor(
            lambda value, dtype, index=index: describe(index, value, dtype), args[index], dtypes
        )
    return format_index, operands


def _promote_group(info: OpInfo, members: list[int], given: _Given) -> None:
    dtypes = tensors_in([given[index] for index in members])
    if info.dtype_formats and not any(isinstance(dtype, np.dtype) for dtype in dtypes):
        return  # scalars stay weak, and take the dtype of their column
    if not dtypes:
        return
    common, args = promote(dtypes), info.args
    written = [
        (args[i].name, d) for i in members if args[i].written for d in tensors_in([given[i]])
    ]
    if written:  # written arguments are never cast, so the others take their dtype
        name, own = written[0]
        for other, dtype in written:
            if dtype != own:
                raise TypeError(
                    f"{info.name}: '{other}' must be {own} like '{name}', not {dtype}: "
                    "both are written"
                )
        if not casts_within_kind(common, own):
            raise TypeError(
                f"{info.name}: '{name}' is {own} and is never cast, so it cannot hold {common}"
            )
        common = own
    for index in members:
        given[index] = each_tensor(lambda _: common, given[index])


def _format_for(op: OpParts[Any], given: _Given) -> int:
    info = op.info
    entries: list[Entry] = [
        (i, name_of(dtype) if isinstance(dtype, np.dtype) else type(dtype), info.args[i].written)
        for i, dtypes in given.items()
        for dtype in tensors_in([dtypes])
    ]
    key = tuple(dict.fromkeys(entries))  # no duplicates, so many tensors give a short key
    format_index = op.chosen_formats.get(key)
    if format_index is None:
        format_index = choose_format(info.dtype_formats, key)
        if format_index is None:
            raise _no_format_fits(info, key)
        if len(op.chosen_formats) >= _FORMATS_REMEMBERED:
            op.chosen_formats.clear()
        op.chosen_formats[key] = format_index
    return format_index


def _no_format_fits(info: OpInfo, entries: Sequence[Entry]) -> TypeError:
    names = ", ".join(info.args[index].name for index in info._tensors)
    came = ", ".join(
        f"'{info.args[i].name}' is {getattr(dtype, '__name__', dtype)}"
        + " (written, so never cast)" * exact
        for i, dtype, exact in entries
    )
    formats = [f"({', '.join(each[i] for i in info._tensors)})" for each in info.dtype_formats]
    listed = ", ".join(formats[:_FORMATS_SHOWN]) + (", ..." if formats[_FORMATS_SHOWN:] else "")
    return TypeError(
        f"{info.name}: no dtype format fits: {came}; ({names}) must be one of {listed}"
    )


def _format_for_ints(info: OpInfo, format_index: int, args: Sequence[Any]) -> int:
    """Switches format if a Python int does not fit in the chosen one.

    The new format differs only in the dtypes of those ints, so a value never decides the dtype of
    an array or of a result.
    """
    ints = {index: args[index] for index in info._tensors if type(args[index]) is int}

    def holds_them(dtypes: Sequence[str]) -> bool:
        return all(fits(value, as_dtype(dtypes[index])) for index, value in ints.items())

    chosen = info.dtype_formats[format_index]
    if not ints or holds_them(chosen):
        return format_index
    for number, other in enumerate(info.dtype_formats):
        changed = [(column, name) for column, name in enumerate(other) if name != chosen[column]]
        if all(column in ints and "int" in name for column, name in changed) and holds_them(other):
            return number
    return format_index
