"""Checks that the parts of one op's definition fit together."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..diagnostics import Report, SpecError, suggest
from ..spec import code
from ..spec.document import Text
from ..spec.dtypes import DTYPES
from ..spec.model import OpSpec
from ..spec.names import ARGUMENT_NAMES, check_name, rename_hint
from ..spec.signature import argument_named
from . import conditions


def _bodies(op: OpSpec) -> Iterator[SpecError]:
    if op.formula and (other := op.cython or op.numpy):
        hint = "a formula gives both the NumPy and the native kernel; remove one of the two"
        yield SpecError(other.location, "an op with a formula has no other body", hint)
    for_cython = {
        "scratch": next(iter(op.scratch), None),
        "extern": next((extern.header for extern in op.externs), None),
        "boundscheck": op.boundscheck,
    }
    for name, part in for_cython.items():
        if part and not op.cython:
            message = f"`{name}` is only for a cython body"
            yield SpecError(part.location, message, "remove it, or add the body")


def _as_python(op: OpSpec) -> Iterator[SpecError]:
    if not op.as_python:
        return
    if not op.formula:
        yield SpecError(op.location, "`as_python` is only for a formula", "remove it")
    if any(d not in DTYPES or d == "bfloat16" for each in op.formats for d in each.dtypes):
        hint = "list NumPy's own dtypes in dtype_formats, and no attribute"
        yield SpecError(op.formats[0].location, "`as_python` has no rules for this dtype", hint)
    for each in op.formats:
        if any(a.written and d == "float16" for a, d in zip(op.tensors, each.inputs, strict=True)):
            hint = "convert it to float32, or return a new array"
            yield SpecError(each.location, "`as_python` cannot write to float16 in place", hint)


def _derivatives(op: OpSpec) -> Iterator[SpecError]:
    if op.derivatives and not op.formula:
        message = "`derivatives` is only for a formula"
        yield SpecError(op.derivatives.location, message, "remove it, or write the body as one")
    if op.differentiable and not op.in_place:
        return
    why = "works in place" if op.in_place else "is marked non-differentiable"
    asking = {"grad": op.grad, "derivatives": op.derivatives if op.compiled_orders else None}
    for name, part in asking.items():
        if part:
            yield part.fault(f"the op {why}, so it has no `{name}`", f"remove `{name}`")


def _argument_dimensions(op: OpSpec) -> Iterator[SpecError]:
    returns = {ret.name for ret in op.returns}
    for dim in (dim for arg in op.tensors for dim in arg.type.core):
        named = op.argument(dim.value)
        if named and (str(named.type) != "int" or named.optional):
            hint = "a dimension has a name of its own, or that of an int attribute"
            yield dim.fault(f"'{dim.value}' is an argument that is not a plain int", hint)
        elif dim.value in returns:
            hint = rename_hint(dim.value, dim.location)
            yield dim.fault(f"'{dim.value}' already names a return", hint)
        elif dim.value.isidentifier():
            check_name(dim.value, dim.location, "a dimension", ARGUMENT_NAMES)
        elif not dim.value.isdigit():
            conditions.dimension(op, dim)  # raises unless it is arithmetic on the others
        elif not re.fullmatch("0|[1-9][0-9]{0,17}", dim.value):
            hint = "write at most 18 digits, with no zero in front"
            yield dim.fault("a dimension is a name, a whole number or arithmetic", hint)


def _returns(op: OpSpec) -> Iterator[SpecError]:
    loops = any(arg.type.loops for arg in op.tensors)
    targets = set()
    for ret in op.returns:
        if op.is_native and loops and not ret.type.loops:
            message = f"'{ret.name}' lacks the loop dimensions that the arguments have"
            yield SpecError(ret.location, message, "start its shape with '...'")
        if ret.inplace in targets:
            message = f"two returns are '{ret.inplace}' in place"
            yield SpecError(ret.location, message, "remove one of them")
        if ret.inplace:
            targets.add(ret.inplace)
        if op.argument(ret.name) and ret.inplace != ret.name and (op.cython or op.grad):
            hint = f"{rename_hint(ret.name, ret.location)}, or list '{ret.name}' under rw_write"
            yield SpecError(ret.location, f"'{ret.name}' also names an argument", hint)
        if ret.result_type and op.formats:
            message = f"dtype_formats already gives the dtype of '{ret.name}'"
            yield SpecError(ret.result_type.location, message, "remove one of the two")
    for arg in op.args:
        if arg.written and op.is_native and (arg.name not in targets or arg.optional):
            message = f"the written argument '{arg.name}' must be required, and a return too"
            yield SpecError(arg.location, message, f"add `{arg.name}: tensor` under returns")
    taken = {*(entry.name for entry in op.args), *(ret.name for ret in op.returns), *op.dimensions}
    for work in op.scratch:
        if work.name in taken:
            message = f"the scratch array '{work.name}' has a name that is in use"
            yield SpecError(work.location, message, rename_hint(work.name, work.location))


def _along(op: OpSpec) -> Iterator[SpecError]:
    if op.along is None:
        return
    axis = argument_named(op.along, op.args)
    if str(axis.type) not in ("int", "tuple[int]") or axis.optional:
        message = f"'{axis.name}' must be an int or a tuple[int], and not optional, to be an axis"
        yield op.along.fault(message, "write `dtype: int` and `default: -1`")
    ranks = [len(entry.type.core) for entry in op.tensors]
    if 1 not in ranks or max(ranks + [len(ret.type.core) for ret in op.returns]) > 1:
        hint = "declare tensors as tensor[..., n], with at most one core dimension each"
        yield op.along.fault("`along` needs exactly one core dimension to place", hint)


def _ranges(example: Text, call: ast.Call) -> Iterator[SpecError]:
    """Checks an example's `in_range` calls. Bounds that are not literals wait until it runs."""
    hint = "write it as in: x=tensor[2, 3].in_range(0, 1)"
    for node in ast.walk(call):
        match node:
            case ast.Call(ast.Attribute(ast.Subscript(ast.Name("tensor")), name), args, keywords):
                if name != "in_range":
                    yield example.fault(f"a tensor in an example has no '{name}'", hint)
                elif not 2 <= len(args) + len(keywords) <= 3:
                    yield example.fault("in_range takes low, high and perhaps a dtype", hint)
                elif _are_out_of_order(args[:2]):
                    yield example.fault("the range is empty, since it stops before `high`", hint)


def _are_out_of_order(bounds: list[ast.expr]) -> bool:
    try:
        low, high = map(ast.literal_eval, bounds)
        return bool(low >= high)
    except (ValueError, TypeError):
        return False


def _examples(op: OpSpec) -> Iterator[SpecError]:
    names = [arg.name for arg in op.args]
    required = [arg.name for arg in op.args if arg.default is None]
    for example in op.examples:
        hint = "write keyword arguments, as in: x=tensor[2, 3], axis=0"
        try:
            call = code.parse_expression(replace(example, value=f"_({example.value}\n)"))
        except SpecError as error:  # report it anew: its location counts the added brackets
            yield example.fault(error.diagnostic.message, example.hint_if_cut(hint))
            continue
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            yield example.fault("an example names each of its arguments", hint)
            continue
        yield from _ranges(example, call)
        given = dict.fromkeys(keyword.arg or "**" for keyword in call.keywords)
        for name in given:
            if not op.argument(name):
                yield example.fault(f"there is no argument '{name}'", suggest(name, names))
        if missing := [name for name in required if name not in given]:
            yield example.fault(
                f"the example lacks '{missing[0]}'", f"add {'=..., '.join(missing)}=..."
            )


_CHECKS: tuple[Callable[[OpSpec], Iterator[SpecError]], ...] = (
    _bodies, _as_python, _derivatives, _argument_dimensions, _returns, _along, _examples,
)  # fmt: skip


def check_structure(op: OpSpec, report: Report) -> None:
    for check in _CHECKS:
        with report.attempt():
            for fault in check(op):
                report.add(fault.diagnostic)
