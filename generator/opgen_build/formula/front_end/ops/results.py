"""Runs an op's formula from its arguments to its returns."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from ....diagnostics import suggest
from ....spec import code
from ....spec.document import Text
from ....spec.dtypes import DTYPES
from ....spec.model import Declared, OpSpec, Return
from ...arrays.broadcasting import broadcast_to
from ...arrays.shaping import converted
from ...arrays.values import Array, Numeric, Value, element_of, shaped
from ...arrays.writer import finished
from ...ir.buffers import Role
from ...ir.expressions import CONSTANTS
from ...ir.graph import PY_BOOL, PY_FLOAT, PY_INT, FormulaError, Level, Node
from ...ir.promotion import cast, unmarked, widened_half
from ..body import Body, flow_of
from ..frame import Context, Frame, typed
from ..names import Flow
from ..python.body import PythonBody

HOST_TYPES = {"bool": PY_BOOL, "int": PY_INT, "float": PY_FLOAT, "number": PY_FLOAT}


def row_dimension(op: OpSpec) -> Text | None:
    """The op's core dimension, if every tensor has just that one or none."""
    cores = [entry.type.core for entry in (*op.tensors, *op.returns) if entry.type.core]
    spellings = {tuple("".join(dim.value.split()) for dim in core) for core in cores}
    return cores[0][0] if len(spellings) == 1 == len(cores[0]) else None


def body_of(
    context: Context, op: OpSpec, text: Text, names: Mapping[str, Value], flow: Flow
) -> Body:
    body = (PythonBody if context.writer.follows_python else Body)(context, op, text, flow)
    for name, value in names.items():
        is_updated = isinstance(value, Array) and value.buffer and value.buffer.role is Role.UPDATED
        body.bind(name, value, owns=bool(is_updated))
    return body


def value_of_sizes(
    context: Context, op: OpSpec, text: Text, names: Mapping[str, Value]
) -> Node | None:
    """The value of a dimension or a condition of the spec, if it reads only sizes and attributes.

    Python computes it, unless the op is inlined and a size depends on data.
    """
    tree = code.parse_expression(text)
    if any(isinstance(node, ast.Attribute) for node in ast.walk(tree)):
        return None  # in a spec, `x.shape` has the loop dimensions too
    with context.writer.writing() as draft:
        value = body_of(context, op, text, names, Flow([], (), ())).value(tree)
    sizes = (names.get(name) for name in op.dimensions)
    is_inlined = any(isinstance(size, Node) and size.level > Level.HOST for size in sizes)
    is_plain = isinstance(value, Node) and (value.level == Level.HOST or is_inlined)
    return value if isinstance(value, Node) and is_plain and not finished(draft) else None


def declared_size(context: Context, op: OpSpec, dim: Text, names: Mapping[str, Value]) -> Node:
    size = (
        names.get(dim.value)
        if dim.value in op.dimensions
        else value_of_sizes(context, op, dim, names)
    )
    if not isinstance(size, Node):
        hint = "write it with arithmetic, min and max on dimensions and attributes"
        raise dim.fault("a formula cannot compute this dimension", hint)
    return size if size.type == PY_INT else context.writer.sizes.of(size)


def declared_shape(
    context: Context, op: OpSpec, entry: Declared, names: Mapping[str, Value]
) -> tuple[Node, ...]:
    return tuple(
        context.writer.size(declared_size(context, op, dim, names)) for dim in entry.type.core
    )


def run_formula(
    context: Context,
    op: OpSpec,
    names: Mapping[str, Value],
    dtypes: Sequence[str],
    shapes: Sequence[tuple[Node, ...]],
    caller: Frame | None = None,
) -> dict[str, Numeric]:
    """The value of each return, in its shape, and not yet cast to its dtype."""
    assert op.formula is not None
    graph, returns = context.graph, [ret.name for ret in op.returns]
    body = body_of(context, op, op.formula, names, flow_of(op.formula, names, returns, returns))
    body.caller, body.return_dtypes = caller, dict(zip(returns, dtypes, strict=True))
    for (name, dtype), shape in zip(body.return_dtypes.items(), shapes, strict=True):
        if name not in names and name not in CONSTANTS and name in body.flow.live_first:
            zero = graph.const(0, graph.own_type(dtype) if dtype in DTYPES else graph.real)
            body.bind(name, shaped(shape, zero))
    body.run()
    return {
        ret.name: _result(body, ret, shape) for ret, shape in zip(op.returns, shapes, strict=True)
    }


def _result(body: Body, ret: Return, shape: tuple[Node, ...]) -> Numeric:
    assert body.text is not None
    name, graph = ret.name, body.graph
    if name not in {*body.flow.assigned, *body.flow.lent_in(*body.flow.body)} or not body.home_of(
        name
    ):
        near = suggest(name, [*body.targets], " ").replace("did you mean", "is that")
        hint = near.strip() or f"add `{name} = ...`"
        raise body.text.fault(f"the formula never assigns the return '{name}'", hint)

    def uncast(node: Node) -> Node:
        node = widened_half(graph, unmarked(body.unrounded.get((name, node), node)))
        if node.type_kind == "c" and body.return_dtypes[name] not in DTYPES:
            return cast(graph, node, graph.real)  # raises, since an attribute names a real dtype
        return typed(graph, node, body.return_dtypes[name])

    with body.at(body.targets.get(name) or body.flow.body[-1]):
        value = body.numeric(body.if_set(name, body.current(body.names[name], name)))
        if isinstance(value, Array) and not shape:
            message = f"'{name}' has no core dimension, but its value varies along one"
            raise FormulaError(
                message, "reduce it, as with sum(), or give the return that dimension"
            )
        value = converted(body.writer, value, uncast)
        return broadcast_to(body.writer, value, shape) if shape else element_of(value)
