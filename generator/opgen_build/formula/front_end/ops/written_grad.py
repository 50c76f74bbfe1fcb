"""Reads a written `grad`, and writes it as statements beside those of the op's formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ....spec.model import OpSpec
from ...arrays.broadcasting import broadcast_to
from ...arrays.shaping import converted
from ...arrays.storing import fill
from ...arrays.values import Array, Numeric, Value, element_of, shape_of, shaped
from ...arrays.writer import Writer, finished
from ...ir import builder
from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.graph import Node, is_inexact
from ...ir.indices import reduced
from ...ir.promotion import cast
from ...ir.statements import Allocate, Block, If, Statement, WrittenRule
from ..body import flow_of
from ..frame import Context
from .results import body_of


def assigned_gradients(
    context: Context,
    op: OpSpec,
    names: Mapping[str, Value],
    fitted: Callable[[str, Numeric], Numeric] = lambda _, value: value,
) -> dict[str, Numeric]:
    """What a `grad` gives each argument. `names` holds the returns and their cotangents too."""
    assert op.grad is not None
    wanted, found = {f"{arg.name}.grad": arg.name for arg in op.tensors}, {}
    body = body_of(context, op, op.grad, names, flow_of(op.grad, names, wanted))
    for name, arg in wanted.items():
        if (
            name in body.flow.live_first and name in body.flow.assigned
        ):  # like a return, it starts as zeros
            value, graph = body.numeric(names[arg]), context.graph
            zero = graph.const(0, graph.own_type(graph.wider(element_of(value).type)))
            body.bind(name, shaped(shape_of(value), zero))
    body.run()
    for name, arg in wanted.items():
        if name in body.flow.assigned and body.home_of(name):
            with body.at(body.targets.get(name) or body.flow.body[-1]):
                found[arg] = fitted(arg, body.numeric(body.lookup(name)))
    if not found:
        raise op.grad.fault("`grad` assigns no gradient", "write `x.grad = ...`")
    return found


def with_rule(
    context: Context,
    op: OpSpec,
    names: Mapping[str, Value],
    compute: Callable[[], Sequence[Numeric]],
) -> list[Numeric]:
    """The results of `compute`, the op's formula, from statements that hold its `grad` too."""
    writer, graph = context.writer, context.graph
    given = {arg.name: names[arg.name] for arg in op.tensors}
    floats = {
        name: value
        for name, value in given.items()
        if isinstance(value, Node | Array) and element_of(value).is_inexact
    }
    # Only derivatives pass through these copies, so they are never stored.
    inputs = [_like(writer, name, value) for name, value in floats.items()]
    for copy, value in zip(inputs, floats.values(), strict=True):
        writer.emit(copy)
        fill(writer, copy.buffer, copy.shape, _where_given(writer, value, value))
    with _block(context, 0) as formula:
        values = compute()
        outputs = [_like(writer, r.name, v) for r, v in zip(op.returns, values, strict=True)]
        for output, value in zip(outputs, values, strict=True):
            fill(writer, output.buffer, output.shape, value)
    writer.touch(output.buffer for output in outputs)
    results = [_read(writer, output) for output in outputs]
    cotangents = [_like(writer, "cotangent", result, is_derivative=True) for result in results]
    seen = {**names, **{ret.name: result for ret, result in zip(op.returns, results, strict=True)}}
    for ret, output, cotangent in zip(op.returns, outputs, cotangents, strict=True):
        zeros = shaped(output.shape, graph.const(0, graph.real))
        seen[f"{ret.name}.grad"] = (
            _read(writer, cotangent) if is_inexact(output.buffer.type) else zeros
        )

    def fitted(name: str, gradient: Numeric) -> Numeric:
        return _fitted(writer, gradient, floats[name]) if name in floats else gradient

    with _block(context, context.rule_depth - 1) as grad:
        found = assigned_gradients(context, op, seen, fitted)
        gradients = {
            name: _like(writer, f"{name}_grad", value, is_derivative=True)
            for name, value in floats.items()
            if name in found
        }
        for name, gradient in gradients.items():
            fill(writer, gradient.buffer, gradient.shape, found[name])
    rule = WrittenRule(
        _buffers(inputs),
        _buffers(outputs),
        _buffers(cotangents),
        tuple(gradients[name].buffer if name in gradients else None for name in floats),
    )
    call = If(graph.const(True, "bool"), formula, grad, rule=rule)
    writer.emit(*outputs, *cotangents, *gradients.values(), call)
    return results


@contextmanager
def _block(context: Context, rule_depth: int) -> Iterator[Block]:
    block, outer, context.rule_depth = list[Statement](), context.rule_depth, rule_depth
    try:
        with context.writer.writing() as draft:
            yield block
    finally:
        context.rule_depth = outer
    block += finished(draft)


def _like(writer: Writer, name: str, value: Numeric, is_derivative: bool = False) -> Allocate:
    dtype, shape = writer.strong(element_of(value)).type, shape_of(value)
    dtype = writer.graph.wider(dtype) if is_derivative else dtype
    return Allocate(writer.graph.buffer(name, dtype, len(shape)), shape)


def _buffers(declarations: Sequence[Allocate]) -> tuple[Buffer, ...]:
    return tuple(each.buffer for each in declarations)


def _read(writer: Writer, declaration: Allocate) -> Numeric:
    """A buffer's contents, which a write to them must copy."""
    value = writer.contents(declaration.buffer, declaration.shape)
    return replace(value, buffer=None) if isinstance(value, Array) else value


def _where_given(writer: Writer, value: Numeric, arg: Numeric) -> Numeric:
    graph, element = writer.graph, writer.strong(element_of(value))
    is_given = graph.is_given(element_of(arg))
    return shaped(shape_of(value), builder.where(graph, is_given, element, graph.literal(0)))


def _fitted(writer: Writer, gradient: Numeric, arg: Numeric) -> Numeric:
    """A gradient in the shape of its argument. That of a scalar is summed."""
    if element_of(gradient).type_kind == "c" != element_of(arg).type_kind:
        gradient = converted(writer, gradient, partial(builder.apply, writer.graph, "real"))
    if shape := shape_of(arg):
        return _where_given(writer, broadcast_to(writer, gradient, shape), arg)
    total = element_of(gradient)
    total = cast(writer.graph, total, writer.graph.wider(total.type))
    for axis in reversed(writer.axes(shape_of(gradient))):
        total = reduced(writer.graph, fn.SUM, total, axis)
    return _where_given(writer, total, arg)
