"""The backward pass of a formula op. It is itself a private op with a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..spec.document import Text
from ..spec.dtypes import DTYPES
from ..spec.model import LOOP, Argument, Default, DtypeRow, Export, OpSpec, Return, ValueType
from . import builder
from .body import run_grad, stored
from .derive import Seed, fit_level, pull_back, transpose
from .ir import PY_BOOL, Level, Node, Program, kind_of, rewrite
from .lower import Lowered, check_optional_uses, input_node, real_type
from .promotion import cast


def _unused(op: OpSpec, name: str) -> str:
    while name in op.dimensions or op.argument(name):
        name += "_"
    return name


def _cotangent_name(op: OpSpec, ret: Return) -> str:
    return _unused(op, f"{ret.name}_cotangent")


def _is_float(dtype: str) -> bool:
    return dtype not in DTYPES or kind_of(dtype) == "f"  # an attribute may name a float


@dataclass(frozen=True)
class Backward:
    forward: Program
    cotangents: Mapping[str, Node]  # by the backward op's argument
    gradients: Mapping[str, Node]  # by the forward op's argument
    tangent_name: str

    def program(self, spec: OpSpec, wrt: Sequence[str]) -> Program:
        graph, outputs = self.forward.graph, {}
        for name, ret in zip(wrt, spec.returns, strict=True):
            node = self.gradients.get(name) or graph.const(0, graph.real)
            outputs[ret.name] = graph.spread(node) if ret.type.core else node
        return Program(graph, {**self.forward.inputs, **self.cotangents}, outputs)

    def tangents(self, name: str) -> list[Node] | None:
        """Each return's tangent, given that of the argument `name`."""
        graph, is_row = self.forward.graph, self.forward.inputs[name].level == Level.ROW
        tangent = input_node(graph, self.tangent_name, graph.real, is_row)
        gradient = graph.spread(self.gradients[name]) if is_row else self.gradients[name]

        def all_given(node: Node, args: list[Node]) -> Node:
            if node.op == "uniform" and args[0].op == "given" and args[0].value in self.cotangents:
                return graph.const(True, "bool")
            if node.op == "where" and node.level > Level.HOST:
                return builder.where(graph, *args)
            if node.op in ("logical_and", "logical_or") and node.level > Level.HOST:
                return builder.apply(graph, node.op, *args)
            return graph.with_args(node, args)

        (gradient,) = rewrite([gradient], all_given)
        return transpose(graph, gradient, list(self.cotangents.values()), tangent)


def differentiate(op: OpSpec, row: DtypeRow, lowered: Lowered) -> Backward | None:
    """None if the row has no floats to differentiate."""
    program, graph = lowered.program, lowered.program.graph
    inputs = {name: node for name, node in program.inputs.items() if node.kind == "f"}
    if not inputs or not any(map(_is_float, row.outputs)):
        return None
    cotangents, seeds = {}, []
    for ret, dtype in zip(op.returns, row.outputs, strict=True):
        name = _cotangent_name(op, ret)
        cotangents[name] = input_node(graph, name, graph.real, bool(ret.type.core))
        counts = graph.literal(True)
        if len(op.returns) > 1:
            graph.optional |= {name}
            counts = graph.node("given", (), PY_BOOL, Level.HOST, name)
        if _is_float(dtype):
            seeds.append(
                Seed(program.outputs[ret.name], cotangents[name], cast(graph, counts, "bool"))
            )
    if op.grad:
        results = {
            name: stored(graph, node, dtype) if dtype in DTYPES and kind_of(dtype) != "f" else node
            for (name, node), dtype in zip(program.outputs.items(), row.outputs, strict=True)
        }
        seen = dict(zip(results, cotangents.values(), strict=True))
        written = run_grad(lowered.context, op, {**lowered.names, **results}, seen)
        gradients = {
            name: fit_level(graph, node, inputs[name], node.level == Level.ROW)
            for name, node in written.items()
            if name in inputs
        }
        required = [node for name, node in gradients.items() if name not in graph.optional]
        check_optional_uses(lowered.context, required, {arg.name for arg in op.args})
    else:
        found = pull_back(graph, seeds, list(inputs.values()))
        gradients = {name: node for name, node in zip(inputs, found, strict=True) if node}
    return Backward(program, cotangents, gradients, _unused(op, "tangent")) if gradients else None


def backward_spec(op: OpSpec, wrt: Sequence[str], rows: Sequence[int]) -> OpSpec:
    """It takes the op's arguments and each return's cotangent, with the core dimension last.

    Its results have the whole loop shape; the runtime sums over what was broadcast.
    """
    size = next(
        (d for a in op.tensors for d in a.type.core), Text(_unused(op, "size"), op.location)
    )

    def looping(kind: ValueType) -> ValueType:
        return replace(kind, dims=(Text(LOOP, op.location), *([size] if kind.core else [])))

    args = [replace(arg, type=looping(arg.type)) if arg.type.is_tensor else arg for arg in op.args]
    absent = Default(None, op.location) if len(op.returns) > 1 else None
    args += [
        Argument(_cotangent_name(op, r), r.location, looping(r.type), absent) for r in op.returns
    ]
    wanted = [(index, arg) for index, arg in enumerate(op.tensors) if arg.name in wrt]
    table = []
    for row in (op.rows[index] for index in rows):
        real = real_type(row, op)
        cotangents = tuple(d if d in DTYPES and kind_of(d) == "f" else real for d in row.outputs)
        dtypes = (row.inputs[index] for index, _ in wanted)
        results = tuple(dtype if kind_of(dtype) == "f" else real for dtype in dtypes)
        table.append(DtypeRow(row.inputs + cotangents, results, row.location))
    name = f"{op.name}.backward"
    hidden = Export("", op.location, public=False)
    returns = tuple(Return(f"{a.name}.grad", a.location, looping(a.type)) for _, a in wanted)
    return OpSpec(
        name,
        op.location,
        hidden,
        hidden,
        tuple(args),
        returns,
        rows=tuple(table),
        formula=op.formula,
    )
