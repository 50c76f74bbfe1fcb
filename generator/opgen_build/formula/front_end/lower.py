"""Lowers an op's formula to a program, for one of its dtype formats."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ...diagnostics import Report, SpecError
from ...spec import code
from ...spec.dtypes import COMPLEX
from ...spec.model import DtypeFormat, OpSpec
from ..ir import functions as fn
from ..ir.graph import PY_INT, PY_OTHER, Graph, Level, Node, Program, kind_of, reachable
from ..ir.kinds import Kind
from ..stability.spellings import Stabilizer
from .body import HOST_TYPES, Body, Context, core_dimension, run_formula
from .inline import checked_call, inline

# After lowering, the graph's node limit is multiplied by this. Later passes add a bounded number of
# nodes for each written one.
_GROWTH_LIMIT = 1000


@dataclass(frozen=True)
class Lowered:
    program: Program
    context: Context
    names: Mapping[str, Node]  # the arguments and dimensions, as the body saw them


def real_type(dtype_format: DtypeFormat, op: OpSpec) -> str:
    attributes = {arg.name for arg in op.attributes}
    dtypes = [dtype for dtype in dtype_format.dtypes if dtype not in attributes]
    floats = {dtype for dtype in dtypes if kind_of(dtype) == "f"}
    return "float32" if floats and "float64" not in floats else "float64"


def lower(
    op: OpSpec,
    dtype_format: DtypeFormat,
    whole: bool,
    ops: Mapping[str, OpSpec | None],
    report: Report,
) -> Lowered:
    """Builds the program. With `whole`, attributes of type `number` are integers."""
    if complex_dtypes := set(COMPLEX) & set(dtype_format.dtypes):
        message = f"a formula cannot compute in {min(complex_dtypes)}"
        raise SpecError(dtype_format.location, message, "use `real` or `floating`, or a numpy body")
    graph = Graph(real_type(dtype_format, op))
    graph.optional.update(arg.name for arg in op.args if arg.optional)
    context = Context(graph, report, ops, inline, checked_call, Stabilizer(graph))
    inputs = {
        arg.name: graph.input(arg.name, dtype, bool(arg.type.core))
        for arg, dtype in zip(op.tensors, dtype_format.inputs, strict=True)
    }
    names = dict(inputs)
    for name in op.dimensions:
        names[name] = graph.node(Kind.NAME, (), PY_INT, Level.HOST, name)
    for arg in op.attributes:
        dtype = HOST_TYPES.get(arg.passed_type.base, PY_OTHER)
        dtype = PY_INT if whole and arg.type.base == "number" else dtype
        own = PY_OTHER if arg.type.container else dtype
        names[arg.name] = graph.node(Kind.NAME, (), own, Level.HOST, arg.name)
        if arg.type.container:
            context.items[names[arg.name]] = dtype
    if dimension := core_dimension(op):
        graph.size = Body(context, op, dimension, names).value(code.parse_expression(dimension))
    outputs = run_formula(context, op, names, dtype_format)
    check_optional_uses(context, list(outputs.values()), graph.optional)
    graph.node_limit *= _GROWTH_LIMIT
    outputs = dict(zip(outputs, context.stabilize(list(outputs.values())), strict=True))
    checks = (check for check in context.checks if check[0] is not graph.literal(True))
    return Lowered(Program(graph, inputs, outputs, tuple(dict.fromkeys(checks))), context, names)


def _implied(condition: Node, truth: bool) -> frozenset[object]:
    """The optional arguments that must be present for `condition` to have this truth."""
    found, pending, seen = set(), [(condition, truth)], set()
    while pending:
        node, truth = entry = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        if node.op is Kind.GIVEN and truth:
            found.add(node.value)
        elif node.op is fn.LOGICAL_NOT:
            pending.append((node.args[0], not truth))
        elif node.op in (Kind.UNIFORM, fn.LOGICAL_AND if truth else fn.LOGICAL_OR):
            pending += [(arg, truth) for arg in node.args]
    return frozenset(found)


def check_optional_uses(context: Context, roots: list[Node], names: Collection[str]) -> None:
    """Raises if an optional argument is used where it has not been tested for None."""
    optional = context.graph.optional.intersection(names)
    if not optional:
        return
    present: dict[Node, frozenset[object]] = dict.fromkeys(roots, frozenset())
    for node in reversed(reachable(roots)):
        if node not in present:  # only a rule's derivative reads it
            continue
        is_argument = node.op in (Kind.INPUT, Kind.NAME) and node.value in optional
        if is_argument and node.value not in present[node] and node in context.uses:
            hint = f"write `... if {node.value} is not None else ...`"
            raise SpecError(context.uses[node], f"'{node.value}' may be None here", hint)
        for position, arg in enumerate(node.args[:1] if node.op is Kind.RULE else node.args):
            known = present[node]
            if position and node.op in (Kind.WHERE, fn.LOGICAL_AND, fn.LOGICAL_OR):
                known |= _implied(node.args[0], node.op is not fn.LOGICAL_OR and position == 1)
            present[arg] = present.get(arg, known) & known
