"""The row form: a formula that is only elementwise, or reduces along one core dimension.

It is a graph with no statements. Such a formula runs as sweeps along rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce

from ....spec.model import DtypeFormat, OpSpec
from ...arrays.values import Array, Numeric, Value, element_of, shape_of
from ...arrays.writer import finished
from ...ir import builder
from ...ir import functions as fn
from ...ir.functions import Function, Reduction
from ...ir.graph import Graph, Level, Node, OpResult, Rule, is_half, reachable
from ...ir.indices import MOVED
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ..frame import Context
from .results import row_dimension
from .written_grad import assigned_gradients


class NeedsLoopsError(Exception):
    """A formula, or a `grad` that its derivative needs, has no row form."""


def _fits(graph: Graph, node: Node) -> bool:
    if node.op in (Kind.READ, Kind.CHECKED, fn.LARGEST, fn.SMALLEST) or is_half(node.type):
        return False
    if node.type_kind == "c":
        return False
    if node.op is Kind.POSITION:
        return not node.number and node.args[0] is graph.size
    is_other_float = node.level > Level.HOST and node.type_kind == "f" and node.type != graph.real
    if is_other_float and (isinstance(node.op, Function | Reduction) or node.op is Kind.WHERE):
        return False
    is_along_other_axis = isinstance(node.op, Reduction) and node.args[1:]
    return not is_along_other_axis and (node.op, node.value) != (Kind.RULE, MOVED)


def is_row_shaped(graph: Graph, values: Iterable[Numeric]) -> bool:
    return all(shape_of(value) in ((), (graph.size,)) for value in values)


def as_rows(context: Context, values: Mapping[str, Numeric]) -> dict[str, Node]:
    """Each value as one node, which is of level ROW if it is an array."""
    graph, known = context.graph, context.row_nodes
    nodes = reachable(map(element_of, values.values()), known.__contains__)
    if not is_row_shaped(graph, values.values()) or not all(_fits(graph, node) for node in nodes):
        raise NeedsLoopsError
    known.update(nodes)
    return {n: graph.spread(v.element) if isinstance(v, Array) else v for n, v in values.items()}


def run_grad(
    context: Context, op: OpSpec, names: Mapping[str, Node], cotangents: Mapping[str, Node]
) -> dict[str, Node]:
    """The cotangents that a written `grad` assigns. `names` holds the returns too."""
    graph, rows = context.graph, {e.name for e in (*op.tensors, *op.returns) if e.type.core}
    given = {**names, **{f"{name}.grad": node for name, node in cotangents.items()}}
    values: dict[str, Value] = dict(given)
    for name, node in given.items():
        if graph.size and name.removesuffix(".grad") in rows and node.level > Level.HOST:
            values[name] = Array((graph.size,), node)
    with context.writer.writing() as draft:
        found = assigned_gradients(context, op, values)
    if finished(draft):
        raise NeedsLoopsError
    nodes = [cast(graph, node, graph.real) for node in as_rows(context, found).values()]
    return dict(zip(found, context.stabilize(nodes), strict=True))


def with_written_grad(
    context: Context,
    op: OpSpec,
    dtype_format: DtypeFormat,
    names: Mapping[str, Node],
    values: Mapping[str, Node],
    guards: Sequence[Node] = (),
) -> dict[str, Node]:
    """The `values` of the op's returns, with its `grad` as their derivative at every order."""
    graph, args = context.graph, [names[arg.name] for arg in op.args]
    is_called = reduce(
        partial(builder.apply, graph, "logical_and"), guards or [graph.literal(True)]
    )
    operands = is_called, *args, *map(graph.is_given, args)

    def pull_back(name: str, cotangent: Node) -> list[Node | None]:
        zero = graph.const(0, graph.real)
        zeros = {n: graph.spread(zero) if v.level == Level.ROW else zero for n, v in values.items()}
        found = run_grad(context, op, {**names, **results}, zeros | {name: cotangent})
        return [None, *(found.get(arg.name) for arg in op.args)]

    results, mixes_row = dict(values), row_dimension(op) is not None
    for index, (name, value) in enumerate(values.items()):
        if value.type_kind == "f":
            result = OpResult(op.name, op.formats.index(dtype_format), index)
            rule = Rule(partial(pull_back, name), mixes_row, result)
            results[name] = graph.ruled(value, operands, rule)
    return results
