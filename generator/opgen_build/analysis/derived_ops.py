"""Declares the private ops that compute a formula's derivatives, with the core dimension last."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..formula.front_end.ops.lower import real_type
from ..formula.ir.graph import kind_of
from ..python_text import unused
from ..spec.document import Text
from ..spec.dtypes import DTYPES
from ..spec.model import LOOP, Argument, Default, DtypeFormat, Export, OpSpec, Return, ValueType


def _unused_name(op: OpSpec, name: str) -> str:
    return unused(name.replace(".", "_"), op.parameters)


def cotangent_name(op: OpSpec, name: str) -> str:
    return _unused_name(op, f"{name}_cotangent")


def tangent_name(op: OpSpec, name: str) -> str:
    return _unused_name(op, f"{name}_tangent")


def result_name(op: OpSpec, name: str) -> str:
    return _unused_name(op, f"{name}_result")


def slope_prefix(op: OpSpec) -> str:
    prefix, names = "slope", (*op.parameters, *(ret.name for ret in op.returns))
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    return prefix


def is_backward(op: OpSpec) -> bool:
    return op.name.endswith(".backward")


def is_derivative(op: OpSpec) -> bool:
    return op.name.endswith((".backward", ".tangent"))


def _as_float(dtype: str, real: str) -> str:
    return dtype if dtype in DTYPES and kind_of(dtype) == "f" else real


def _argument(op: OpSpec, name: str, is_row: object, optional: bool = False) -> Argument:
    default = Default(None, op.location) if optional else None
    return Argument(name, op.location, _tensor(op, bool(is_row)), default)


def can_save(op: OpSpec, index: int, formats: Sequence[int]) -> bool:
    """Whether the return is a float in all these formats, so the backward op can take it."""
    dtypes = (op.formats[each].outputs[index] for each in formats)
    return all(dtype in DTYPES and kind_of(dtype) == "f" for dtype in dtypes)


def can_store_slopes(op: OpSpec, dtype_format: DtypeFormat) -> bool:
    """Whether the tensors alone decide the returns' shapes and dtypes, as storing slopes needs."""
    sized = any(arg.type.core and not arg.optional for arg in op.tensors)
    has_rows = any(entry.type.core for entry in (*op.tensors, *op.returns))
    return sized == has_rows and all(dtype in DTYPES for dtype in dtype_format.outputs)


def _tensor(op: OpSpec, is_row: bool) -> ValueType:
    cores = (dim for arg in op.tensors for dim in arg.type.core)
    size = next(cores, Text(_unused_name(op, "size"), op.location))
    return replace(op.tensors[0].type, dims=(Text(LOOP, op.location), *[size] * is_row))


def _derived(
    op: OpSpec,
    suffix: str,
    extra: Sequence[Argument],
    returns: Mapping[str, bool],
    formats: Sequence[int],
    columns: Callable[[DtypeFormat, str], tuple[tuple[str, ...], tuple[str, ...]]],
) -> OpSpec:
    """A private op that takes the op's arguments and `extra`. `columns` gives the new dtypes."""
    args = [
        replace(arg, type=_tensor(op, bool(arg.type.core))) if arg.type.is_tensor else arg
        for arg in op.args
    ]
    table = []
    for dtype_format in (op.formats[index] for index in formats):
        inputs, outputs = columns(dtype_format, real_type(dtype_format, op))
        table.append(DtypeFormat(dtype_format.inputs + inputs, outputs, dtype_format.location))
    hidden = Export("", op.location, public=False)
    return OpSpec(
        f"{op.name}.{suffix}",
        op.location,
        hidden,
        hidden,
        (*args, *extra),
        tuple(Return(name, op.location, _tensor(op, is_row)) for name, is_row in returns.items()),
        formats=tuple(table),
        formula=op.formula,
    )


def slopes_spec(op: OpSpec, slopes: Mapping[str, bool], formats: Sequence[int]) -> OpSpec:
    """The op that gives the op's returns and then its slopes. `slopes` says which are rows."""
    returns = {**{ret.name: bool(ret.type.core) for ret in op.returns}, **slopes}
    return _derived(
        op,
        "slopes",
        (),
        returns,
        formats,
        lambda dtype_format, real: ((), dtype_format.outputs + (real,) * len(slopes)),
    )


def backward_spec(
    op: OpSpec,
    wrt: Sequence[str],
    saved: Sequence[str],
    slopes: Mapping[str, bool],
    formats: Sequence[int],
) -> OpSpec:
    """The backward op: it takes the op's arguments, `saved` returns, `slopes` and cotangents.

    Its results have the whole loop shape; the runtime sums over what was broadcast.
    """

    def columns(dtype_format: DtypeFormat, real: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        as_float = partial(_as_float, real=real)
        kept = (
            d for d, ret in zip(dtype_format.outputs, op.returns, strict=True) if ret.name in saved
        )
        wanted = (
            d for d, arg in zip(dtype_format.inputs, op.tensors, strict=True) if arg.name in wrt
        )
        inputs = (*kept, *[real] * len(slopes), *map(as_float, dtype_format.outputs))
        return inputs, tuple(map(as_float, wanted))

    several, argument = len(op.returns) > 1, partial(_argument, op)
    extra = [argument(result_name(op, r.name), r.type.core) for r in op.returns if r.name in saved]
    extra += [argument(name, is_row, optional=True) for name, is_row in slopes.items()]
    extra += [argument(cotangent_name(op, r.name), r.type.core, several) for r in op.returns]
    returns = {f"{arg.name}.grad": bool(arg.type.core) for arg in op.tensors if arg.name in wrt}
    return _derived(op, "backward", extra, returns, formats, columns)


def tangent_spec(op: OpSpec, names: Mapping[str, str], formats: Sequence[int]) -> OpSpec:
    """The op for forward mode. After the op's arguments it takes the tangents that `names` has."""

    def columns(dtype_format: DtypeFormat, real: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        as_float, pairs = (
            partial(_as_float, real=real),
            zip(dtype_format.inputs, op.tensors, strict=True),
        )
        tangents = (dtype for dtype, arg in pairs if arg.name in names)
        return tuple(map(as_float, tangents)), tuple(map(as_float, dtype_format.outputs))

    given = (arg for arg in op.tensors if arg.name in names)
    extra = [_argument(op, names[arg.name], arg.type.core, len(names) > 1) for arg in given]
    # No argument need have a return's core dimension, so each keeps its own.
    returns = tuple(
        Return(
            ret.name, op.location, replace(ret.type, dims=(Text(LOOP, op.location), *ret.type.core))
        )
        for ret in op.returns
    )
    return replace(_derived(op, "tangent", extra, {}, formats, columns), returns=returns)
