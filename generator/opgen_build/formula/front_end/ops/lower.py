"""Lowers an op's formula to a program, for one of its dtype formats."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from ....diagnostics import Report
from ....spec.dtypes import COMPLEX, DTYPES
from ....spec.model import DtypeFormat, OpSpec
from ...arrays.shaping import converted
from ...arrays.storing import fill, stored
from ...arrays.subscripts import view_of, write
from ...arrays.values import Array, Numeric, element_of, shape_of
from ...arrays.writer import finished
from ...ir.buffers import Buffer, Role
from ...ir.graph import (
    Node,
    Program,
    is_inexact,
    kind_of,
    part_type,
    reachable,
)
from ...ir.promotion import cast
from ...ir.statements import Allocate, LoopProgram, Store, operands, walk
from ..frame import Context, rounded
from .optional import check_optional_uses, statement_roots
from .reading import Ranges, Reading
from .results import (
    declared_shape,
    run_formula,
)
from .rows import NeedsLoopsError, as_rows
from .written_grad import with_rule

# After lowering, the graph's node limit is multiplied by this. Later passes add a bounded number of
# nodes for each written one.
_GROWTH_LIMIT = 1000
_RULE_DEPTH = 2  # the second derivative follows the `grad` of an op that a `grad` calls


@dataclass(frozen=True)
class Lowered:
    program: Program
    context: Context
    names: Mapping[str, Node]  # the arguments and dimensions, as the body saw them


def real_type(dtype_format: DtypeFormat, op: OpSpec) -> str:
    attributes = {arg.name for arg in op.attributes}
    dtypes = [dtype for dtype in dtype_format.dtypes if dtype not in attributes]
    floats = {part_type(dtype) for dtype in dtypes if is_inexact(dtype)}
    return "float32" if floats and "float64" not in floats else "float64"


class Lowering(Reading):
    """Reads a formula. With `whole`, attributes of type `number` are integers.

    `for_derivatives` of loops, each written `grad` becomes statements too, and a running maximum
    stays a loop. The program holds only for attributes in the `ranges`.
    """

    def __init__(
        self,
        op: OpSpec,
        dtype_format: DtypeFormat,
        whole: bool,
        ops: Mapping[str, OpSpec | None],
        report: Report,
        for_derivatives: bool = False,
        ranges: Ranges = (),
    ) -> None:
        self.dtypes = {r.name: t for r, t in zip(op.returns, dtype_format.outputs, strict=True)}
        real = real_type(dtype_format, op)
        # Python's rules are a float64 formula's. Float32 gives the same types if none is float64.
        for each in dict.fromkeys(["float64", real] if op.as_python else [real]):
            super().__init__(op, dtype_format, whole, ops, report, each, ranges)
            self.read(dtype_format, for_derivatives)
            if each == real or self.has_float64():
                break
        floats = {part_type(dtype) for dtype in dtype_format.dtypes if is_inexact(dtype)}
        self.needs_loops = not set(COMPLEX).isdisjoint(dtype_format.dtypes)
        self.needs_loops |= op.as_python and bool(floats - {self.graph.real})
        self.graph.node_limit *= _GROWTH_LIMIT

    def read(self, dtype_format: DtypeFormat, for_derivatives: bool) -> None:
        op = self.op
        shapes = [declared_shape(self.context, op, ret, self.names) for ret in op.returns]
        run = partial(run_formula, self.context, op, self.names, dtype_format.outputs, shapes)
        self.context.is_for_derivatives = for_derivatives
        self.context.rule_depth = _RULE_DEPTH * for_derivatives
        self.results = self.ruled(run, dtype_format) if for_derivatives and op.grad else run()

    def has_float64(self) -> bool:
        roots = [node for each in walk(finished(self.writer.draft)) for node in operands(each)]
        roots += map(element_of, self.results.values())
        return any(part_type(node.type) == "float64" for node in reachable(roots))

    def ruled(
        self, run: Callable[[], dict[str, Numeric]], dtype_format: DtypeFormat
    ) -> dict[str, Numeric]:
        def compute() -> list[Numeric]:
            return [
                converted(self.writer, value, partial(rounded, self.graph, dtype=dtype))
                if dtype in DTYPES and not is_inexact(dtype)
                else value
                for value, dtype in zip(run().values(), dtype_format.outputs, strict=True)
            ]

        results = with_rule(self.context, self.op, self.names, compute)
        return {ret.name: value for ret, value in zip(self.op.returns, results, strict=True)}

    @property
    def checks(self) -> tuple[tuple[Node, str], ...]:
        always = self.graph.literal(True)
        return tuple(dict.fromkeys(each for each in self.writer.checks if each[0] is not always))

    def rows(self) -> Lowered:
        """The row form. It raises NeedsLoopsError if there is none."""
        graph, context = self.graph, self.context
        if finished(self.writer.draft) or (any(self.ports.values()) and not graph.size):
            raise NeedsLoopsError
        if self.needs_loops:
            raise NeedsLoopsError
        if context.has_running_extremes and self.op.differentiable and not self.op.grad:
            raise NeedsLoopsError
        outputs = as_rows(context, self.results)
        check_optional_uses(context, dict.fromkeys(outputs.values(), frozenset()), graph.optional)
        outputs = dict(zip(outputs, context.stabilize([*outputs.values()]), strict=True))
        names = {n: element_of(v) for n, v in self.names.items() if isinstance(v, Node | Array)}
        inputs = {arg.name: names[arg.name] for arg in self.op.tensors}
        return Lowered(Program(graph, inputs, outputs, self.checks), context, names)

    def loops(self) -> LoopProgram:
        writer, ports = self.writer, dict(self.ports)
        ports |= {
            array.buffer: array.shape for array in self.context.tuples.values() if array.buffer
        }
        taken = self.add_outputs(ports)
        self.update_arguments()
        body = [
            s for s in finished(writer.draft) if not (isinstance(s, Allocate) and s.buffer in taken)
        ]
        check_optional_uses(self.context, statement_roots(body), self.graph.optional)
        certain = frozenset(writer.certain)
        return LoopProgram(
            self.graph, body, ports, writer.bounds, self.checks, certain, self.graph.size
        )

    def add_outputs(self, ports: dict[Buffer, tuple[Node, ...]]) -> set[Buffer]:
        """Gives each new return a port. The result is the temporaries that have become ports."""
        writer, taken = self.writer, set()
        whole = {s.buffer: s.shape for s in finished(writer.draft) if isinstance(s, Allocate)}
        for ret in (ret for ret in self.op.returns if not ret.inplace):
            value, dtype = self.results[ret.name], self.dtypes[ret.name]
            if dtype in DTYPES and kind_of(dtype) in "iu" and element_of(value).type_kind == "f":
                value = converted(writer, value, partial(cast, self.graph, dtype=dtype))
            if dtype in COMPLEX and element_of(value).type_kind != "c":
                value = converted(
                    writer, value, partial(cast, self.graph, dtype=self.graph.own_type(dtype))
                )
            buffer, shape = value.buffer if isinstance(value, Array) else None, shape_of(value)
            if buffer and whole.get(buffer) == shape and not (buffer.is_swapped or buffer in taken):
                taken.add(buffer)
            else:
                buffer = self.graph.buffer(ret.name, element_of(value).type, len(shape))
                fill(writer, buffer, shape, value)
            buffer.name, buffer.role, buffer.loops = ret.name, Role.OUTPUT, True
            ports[buffer] = shape
        return taken

    def update_arguments(self) -> None:
        writer, changes = self.writer, dict[Buffer, Numeric]()
        for ret in (ret for ret in self.op.returns if ret.inplace):
            buffer, value = self.graph.arguments[ret.inplace], self.results[ret.name]
            if element_of(value) is not element_of(writer.contents(buffer, self.ports[buffer])):
                changes[buffer] = converted(
                    writer, value, partial(cast, self.graph, dtype=buffer.type)
                )
        if len(changes) > 1:  # each may read what another one replaces
            changes = {buffer: stored(writer, value) for buffer, value in changes.items()}
        for buffer, value in changes.items():
            if isinstance(target := writer.contents(buffer, self.ports[buffer]), Array):
                write(writer, target, view_of(writer, target.shape, []), value)
            else:
                writer.emit(Store(buffer, element_of(value)))
