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
from .ir import PY_BOOL, Level, Node, Program, kind_of, reachable, rewrite
from .lower import Lowered, check_optional_uses, input_node, real_type
from .promotion import cast
from .schedule import weight_of
from .shortcuts import with_shortcuts

_MOST_SAVED = 8  # weighing each takes a pass over the formula


def _unused(op: OpSpec, name: str) -> str:
    while name in op.dimensions or op.argument(name):
        name += "_"
    return name


def _cotangent_name(op: OpSpec, ret: Return) -> str:
    return _unused(op, f"{ret.name}_cotangent")


def _result_name(op: OpSpec, name: str) -> str:
    return _unused(op, f"{name}_result")


def _is_float(dtype: str) -> bool:
    return dtype not in DTYPES or kind_of(dtype) == "f"  # an attribute may name a float


@dataclass(frozen=True)
class Backward:
    forward: Program
    cotangents: Mapping[str, Node]  # by the backward op's argument
    gradients: Mapping[str, Node]  # by the forward op's argument
    tangent_name: str
    results: Mapping[str, Node]  # the returns that cost less to read than to compute again

    def program(
        self, op: OpSpec, spec: OpSpec, wrt: Sequence[str], saved: Sequence[str]
    ) -> Program:
        """For the backward op `spec`, which gets the `saved` returns of `op`."""
        graph, inputs, read = self.forward.graph, dict(self.forward.inputs), {}
        for name in saved:
            own, is_row = _result_name(op, name), self.forward.outputs[name].level == Level.ROW
            inputs[own] = input_node(graph, own, graph.real, is_row)
            if name in self.results:
                read[self.results[name]] = inputs[own]
        zero = graph.const(0, graph.real)
        gradients = _replaced(graph, [self.gradients.get(name, zero) for name in wrt], read)
        outputs = {
            ret.name: graph.spread(node) if ret.type.core else node
            for ret, node in zip(spec.returns, gradients, strict=True)
        }
        return Program(graph, {**inputs, **self.cotangents}, outputs)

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


def _replaced(graph: Graph, roots: list[Node], new: Mapping[Node, Node]) -> list[Node]:
    return rewrite(roots, lambda node, args: new.get(node) or graph.with_args(node, args))


def _worth_reading(
    graph: Graph, op: OpSpec, results: Mapping[str, Node], gradients: list[Node]
) -> dict[str, Node]:
    used, chosen = set(reachable(gradients)), {}
    candidates = [(n, node) for n, node in results.items() if node in used and node.level >= Level.EACH]
    for name, node in candidates[:_MOST_SAVED]:
        read = input_node(graph, _result_name(op, name), graph.real, node.level == Level.ROW)
        reading = _replaced(graph, gradients, {node: read})
        if weight_of(graph, reading) < weight_of(graph, gradients):
            chosen[name] = node
    return chosen


def differentiate(op: OpSpec, row: DtypeRow, lowered: Lowered) -> Backward | None:
    """None if the row has no floats to differentiate."""
    program, graph = lowered.program, lowered.program.graph
    inputs = {name: node for name, node in program.inputs.items() if node.kind == "f"}
    if not inputs or not any(map(_is_float, row.outputs)):
        return None
    cotangents, seeds, exact, saved = {}, [], {}, {}
    outputs = dict(zip(program.outputs, with_shortcuts(graph, [*program.outputs.values()]), strict=True))
    for ret, dtype in zip(op.returns, row.outputs, strict=True):
        name = _cotangent_name(op, ret)
        cotangents[name] = input_node(graph, name, graph.real, bool(ret.type.core))
        counts = graph.literal(True)
        if len(op.returns) > 1:
            graph.optional |= {name}
            counts = graph.node("given", (), PY_BOOL, Level.HOST, name)
        if _is_float(dtype):
            seeds.append(Seed(outputs[ret.name], cotangents[name], cast(graph, counts, "bool")))
        if dtype == graph.real == outputs[ret.name].type:  # else storing it loses digits
            exact[ret.name] = outputs[ret.name]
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
        saved = _worth_reading(graph, op, exact, list(gradients.values()))
    if not gradients:
        return None
    return Backward(program, cotangents, gradients, _unused(op, "tangent"), saved)


def can_save(op: OpSpec, index: int, rows: Sequence[int]) -> bool:
    """True if the return is a float in each of these rows, so that one column can take it."""
    dtypes = (op.rows[row].outputs[index] for row in rows)
    return all(dtype in DTYPES and kind_of(dtype) == "f" for dtype in dtypes)


def backward_spec(
    op: OpSpec, wrt: Sequence[str], saved: Sequence[str], rows: Sequence[int]
) -> OpSpec:
    """It takes the op's arguments, its `saved` returns, and each return's cotangent.

    The core dimension is last. Results have the whole loop shape; the runtime sums over what was
    broadcast.
    """
    size = next(
        (d for a in op.tensors for d in a.type.core), Text(_unused(op, "size"), op.location)
    )

    def looping(kind: ValueType) -> ValueType:
        return replace(kind, dims=(Text(LOOP, op.location), *([size] if kind.core else [])))

    args = [replace(arg, type=looping(arg.type)) if arg.type.is_tensor else arg for arg in op.args]
    kept = [(index, ret) for index, ret in enumerate(op.returns) if ret.name in saved]
    args += [Argument(_result_name(op, r.name), r.location, looping(r.type), None) for _, r in kept]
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
        inputs = (*row.inputs, *(row.outputs[index] for index, _ in kept), *cotangents)
        table.append(DtypeRow(inputs, results, row.location))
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
