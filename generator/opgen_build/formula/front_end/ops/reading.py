"""What a formula starts from: a graph, and the values of its op's arguments and dimensions."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from ....diagnostics import Report, SpecError
from ....spec.model import DtypeFormat, OpSpec
from ...arrays.shaping import converted
from ...arrays.values import Array, Value
from ...arrays.writer import Writer
from ...back_ends.formula_text import size_text
from ...ir.buffers import Buffer, Role
from ...ir.graph import PY_INT, PY_OTHER, Graph, Level, Node, is_half
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ...stability.spellings import Stabilizer
from ..frame import Context
from .inline import calls_op, suggests_op
from .results import HOST_TYPES, declared_shape, declared_size, row_dimension, value_of_sizes

# Integer attributes, with their lowest and highest values.
Ranges = tuple[tuple[str, int, int], ...]


class Reading:
    def __init__(
        self,
        op: OpSpec,
        dtype_format: DtypeFormat,
        whole: bool,
        ops: Mapping[str, OpSpec | None],
        report: Report,
        real: str,
        ranges: Ranges = (),
    ) -> None:
        self.op, self.graph = op, Graph(real)
        self.graph.optional.update(arg.name for arg in op.args if arg.optional)
        self.writer = Writer(self.graph, partial(size_text, self.graph))
        self.graph.as_python = self.writer.follows_python = op.as_python
        self.context = Context(
            self.writer, report, ops, calls_op, suggests_op, Stabilizer(self.graph)
        )
        self.names: dict[str, Value] = {}
        self.ports: dict[Buffer, tuple[Node, ...]] = {}
        for name, *ends in ranges:
            self.writer.bounds.limit(
                self.graph.node(Kind.NAME, (), PY_INT, Level.HOST, name), *ends
            )
        self.add_arguments(dtype_format, whole, {n: low for n, low, high in ranges if low == high})

    def add_arguments(
        self, dtype_format: DtypeFormat, whole: bool, fixed: Mapping[str, int]
    ) -> None:
        op, graph, writer, names = self.op, self.graph, self.writer, self.names
        context, graph.has_batches = self.context, any(arg.type.loops for arg in op.tensors)
        for arg, dtype in zip(op.tensors, dtype_format.inputs, strict=True):
            dtype = graph.own_type(dtype)
            buffer = graph.arguments[arg.name] = graph.buffer(arg.name, dtype, len(arg.type.core))
            buffer.role = Role.UPDATED if arg.written else Role.INPUT
            # With one slice, what is computed once for all slices would only cost a copy.
            buffer.loops = arg.type.loops or not graph.has_batches
            graph.input(arg.name, dtype, bool(arg.type.core))  # so that they are the first nodes
        writer.dimensions = [
            graph.node(Kind.NAME, (), PY_INT, Level.HOST, n) for n in op.dimensions
        ]
        names |= zip(op.dimensions, writer.dimensions, strict=True)
        for arg in op.attributes:
            dtype = HOST_TYPES.get(arg.passed_type.base, PY_OTHER)
            dtype = PY_INT if whole and arg.type.base == "number" else dtype
            node = graph.node(
                Kind.NAME, (), PY_OTHER if arg.type.container else dtype, Level.HOST, arg.name
            )
            if op.along and op.along.value == arg.name:  # a call moves that axis to the end
                node = graph.literal((-1,) if arg.type.container else -1)
            names[arg.name] = graph.literal(fixed[arg.name]) if arg.name in fixed else node
            if arg.type.container:
                context.items[node] = dtype
        if dimension := row_dimension(op):
            graph.size = declared_size(context, op, dimension, names)
        dims = [dim for entry in (*op.tensors, *op.returns) for dim in entry.type.core]
        for dim in sorted(dims, key=lambda dim: not dim.value.isidentifier()):
            writer.bounds.declare(declared_size(context, op, dim, names))
        for arg, dtype in zip(op.tensors, dtype_format.inputs, strict=True):
            buffer = graph.arguments[arg.name]
            self.ports[buffer] = declared_shape(context, op, arg, names)
            value = writer.contents(buffer, self.ports[buffer])
            if op.as_python and is_half(dtype):
                value = converted(writer, value, partial(cast, graph, dtype=dtype))
            names[arg.name] = value
            if isinstance(value, Array) and not any(
                r.name == r.inplace == arg.name for r in op.returns
            ):
                context.arguments[arg.name] = value.memory
        for condition in op.requires:
            with suppress(SpecError):  # a call checks it, even if a formula could not
                if test := value_of_sizes(context, op, condition, names):
                    writer.bounds.facts += writer.sizes.required(test)
        writer.bounds.settle()
        writer.checks, writer.certain = [], set()
        context.uses.clear()
