"""The backward pass of a formula op. derived_ops.py declares it as a private op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..formula.derivatives.in_range import pull_back_in_range
from ..formula.derivatives.pullback import Seed
from ..formula.derivatives.shortcuts import with_shortcuts
from ..formula.derivatives.slopes import Slopes, find_slopes, saved_sums
from ..formula.derivatives.sums import gradient_sum
from ..formula.front_end.frame import rounded
from ..formula.front_end.ops.lower import Lowered
from ..formula.front_end.ops.optional import check_optional_uses
from ..formula.front_end.ops.rows import run_grad, with_written_grad
from ..formula.ir.graph import Graph, Level, Node, Program, is_inexact, reachable, replaced
from ..formula.ir.promotion import cast
from ..formula.scheduling.stages import weight_of
from ..spec.dtypes import DTYPES
from ..spec.model import DtypeFormat, OpSpec
from .derived_ops import can_store_slopes, cotangent_name, result_name, slope_prefix

# The least cost that storing slopes must save the backward pass, since it slows the forward one.
_STORING_COST = 16
_MOST_SAVED = 8  # most returns to consider saving; each costs a pass over the formula


def _is_float(dtype: str) -> bool:
    return dtype not in DTYPES or is_inexact(dtype)  # an attribute may name a float


def has_floats(dtype_format: DtypeFormat) -> bool:
    """Whether floats go both in and out, so that there is a derivative."""
    return any(map(_is_float, dtype_format.inputs)) and any(map(_is_float, dtype_format.outputs))


@dataclass(frozen=True)
class Backward:
    forward: Program
    cotangents: Mapping[str, Node]  # by the backward op's argument
    gradients: Mapping[str, Node]  # by the forward op's argument
    results: Mapping[str, Node]  # the returns that cost less to read than to compute again
    slopes: Slopes | None  # set if storing slopes costs even less

    def from_results(
        self, op: OpSpec, spec: OpSpec, wrt: Sequence[str], saved: Sequence[str]
    ) -> Program:
        """The program of the backward op `spec`, which gets the `saved` returns of `op`."""
        graph, inputs, read = self.forward.graph, {}, {}
        for name in saved:
            own = result_name(op, name)
            inputs[own] = _result_input(graph, op, name, self.forward.outputs[name])
            if name in self.results:
                read[self.results[name]] = inputs[own]
        zero = graph.const(0, graph.real)
        gradients = replaced(graph, [self.gradients.get(name, zero) for name in wrt], read)
        return self._program(spec, inputs, gradients)

    def with_slopes(self) -> Program:
        assert self.slopes is not None
        return replace(self.forward, outputs={**self.forward.outputs, **self.slopes.saved})

    def from_slopes(self, spec: OpSpec, wrt: Sequence[str]) -> Program:
        assert self.slopes is not None
        return self._program(spec, self.slopes.inputs, [self.slopes.gradients[n] for n in wrt])

    def _program(self, spec: OpSpec, saved: Mapping[str, Node], found: list[Node]) -> Program:
        graph = self.forward.graph
        outputs = {
            ret.name: graph.spread(node) if ret.type.core else node
            for ret, node in zip(spec.returns, found, strict=True)
        }
        return Program(graph, {**self.forward.inputs, **saved, **self.cotangents}, outputs)


def _result_input(graph: Graph, op: OpSpec, name: str, result: Node) -> Node:
    return graph.input(result_name(op, name), graph.real, result.level == Level.ROW)


def _cheapest(
    op: OpSpec,
    dtype_format: DtypeFormat,
    program: Program,
    seeds: list[Seed],
    gradients: Mapping[str, Node],
    stores_slopes: bool,
) -> tuple[dict[str, Node], Slopes | None]:
    """What the forward pass should leave for the backward one: returns, or else slopes."""
    graph, roots, chosen = program.graph, list(gradients.values()), {}
    inputs = {name: node for name, node in program.inputs.items() if node.type_kind == "f"}
    can_store = len(gradients) == len(inputs) and can_store_slopes(op, dtype_format)
    can_store &= stores_slopes
    used = set(reachable(roots))
    if any(node.is_wide for node in used):
        cotangents = [seed.cotangent for seed in seeds]
        return {}, saved_sums(graph, gradients, cotangents, slope_prefix(op)) if can_store else None
    weight = weight_of(graph, roots)
    floats = [
        (r.name, d) for r, d in zip(op.returns, dtype_format.outputs, strict=True) if _is_float(d)
    ]
    for (name, dtype), seed in zip(floats[:_MOST_SAVED], seeds, strict=False):
        node = seed.result
        # A return of a narrower type has lost digits, so it is not reused.
        is_exact = node.level >= Level.EACH and dtype == graph.real == node.type
        if node in used and is_exact:
            reading = replaced(graph, roots, {node: _result_input(graph, op, name, node)})
            if (lighter := weight_of(graph, reading)) < weight:
                chosen[name], weight = node, lighter
    if not can_store:
        return chosen, None
    slopes = find_slopes(graph, seeds, inputs, slope_prefix(op))
    if slopes and weight_of(graph, list(slopes.gradients.values())) + _STORING_COST <= weight:
        return chosen, slopes
    return chosen, None


def _written_gradients(
    op: OpSpec, dtype_format: DtypeFormat, lowered: Lowered, cotangents: Sequence[Node]
) -> dict[str, Node]:
    program, context, graph = lowered.program, lowered.context, lowered.program.graph
    values = {
        name: node if _is_float(dtype) else rounded(graph, node, dtype)
        for (name, node), dtype in zip(program.outputs.items(), dtype_format.outputs, strict=True)
    }
    results = with_written_grad(context, op, dtype_format, lowered.names, values)
    seen = dict(zip(results, cotangents, strict=True))
    gradients = {}
    for name, node in run_grad(context, op, {**lowered.names, **results}, seen).items():
        if program.inputs[name].type_kind == "f":
            is_repeated = node.level == Level.ROW > program.inputs[name].level
            gradients[name] = gradient_sum(graph, node, True) if is_repeated else node
    required = [node for name, node in gradients.items() if name not in graph.optional]
    check_optional_uses(
        context, dict.fromkeys(required, frozenset()), {arg.name for arg in op.args}
    )
    return gradients


def _seeds(dtype_format: DtypeFormat, program: Program, cotangents: Sequence[Node]) -> list[Seed]:
    graph = program.graph
    results = with_shortcuts(graph, [*program.outputs.values()])
    return [
        Seed(result, cotangent, cast(graph, graph.is_given(cotangent), "bool"))
        for result, cotangent, dtype in zip(results, cotangents, dtype_format.outputs, strict=True)
        if _is_float(dtype)
    ]


def differentiate(
    op: OpSpec, dtype_format: DtypeFormat, lowered: Lowered, stores_slopes: bool
) -> Backward | None:
    """Builds the backward pass. None if the dtype format has no floats to differentiate."""
    program, graph = lowered.program, lowered.program.graph
    inputs = {name: node for name, node in program.inputs.items() if node.type_kind == "f"}
    if not has_floats(dtype_format):
        return None
    is_row = {cotangent_name(op, ret.name): bool(ret.type.core) for ret in op.returns}
    cotangents = {name: graph.input(name, graph.real, is_row[name]) for name in is_row}
    if len(cotangents) > 1:
        graph.optional.update(cotangents)
    if op.grad:
        gradients = _written_gradients(op, dtype_format, lowered, [*cotangents.values()])
        return Backward(program, cotangents, gradients, {}, None) if gradients else None
    seeds = _seeds(dtype_format, program, [*cotangents.values()])
    found = pull_back_in_range(graph, seeds, list(inputs.values()))
    gradients = {name: node for name, node in zip(inputs, found, strict=True) if node}
    if not gradients:
        return None
    kept = _cheapest(op, dtype_format, program, seeds, gradients, stores_slopes)
    return Backward(program, cotangents, gradients, *kept)
