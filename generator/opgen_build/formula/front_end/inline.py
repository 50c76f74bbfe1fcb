"""Expands a call of one formula op inside another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from ...diagnostics import SpecError
from ...spec import code
from ...spec.document import Text
from ...spec.dtypes import DTYPES
from ...spec.model import Argument, DtypeFormat, OpSpec
from ..ir import builder
from ..ir.graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    FormulaError,
    Graph,
    Level,
    Node,
    OpResult,
    Rule,
    kind_of,
)
from ..ir.kinds import Kind
from ..ir.promotion import cast, promote_types
from .body import Body, Context, core_dimension, run_formula, run_grad, stored


def _choose_format(graph: Graph, callee: OpSpec, args: Sequence[Node]) -> DtypeFormat:
    """The callee's dtype format for these operands. Its floats become the caller's."""

    def misfit(dtype_format: DtypeFormat) -> tuple[int, int] | None:
        casts = widths = 0
        for node, dtype in zip(args, dtype_format.inputs, strict=True):
            wanted = graph.real if kind_of(dtype) == "f" else dtype
            if node.level == Level.HOST:
                fits = node.type != PY_FLOAT or wanted == graph.real
            else:
                fits = promote_types([node.type, wanted], graph.real) == wanted
                casts += node.type != wanted
            if not fits:
                return None
            widths += kind_of(dtype) == "f" and dtype != graph.real
        return casts, widths

    fitting = [
        (found, index)
        for index, dtype_format in enumerate(callee.formats)
        if (found := misfit(dtype_format))
    ]
    if not fitting:
        types = ", ".join(node.type.removeprefix("py-") for node in args)
        hint = "add one to its dtype_formats"
        raise FormulaError(f"ops.{callee.name} has no dtype format for ({types})", hint)
    return callee.formats[min(fitting)[1]]


def checked_call(
    caller: Body, callee: OpSpec, args: dict[str, Node]
) -> tuple[DtypeFormat, dict[str, Node], list[Node]]:
    """Checks a call of another op.

    Returns the callee's dtype format, the names that its body sees, and the checks left to the
    kernel.
    """
    context, graph, guards, names = caller.context, caller.graph, caller.guards, dict(args)
    dimension = core_dimension(callee)
    dtype_format = _choose_format(graph, callee, [args[arg.name] for arg in callee.tensors])
    for arg in callee.attributes:
        if args[arg.name].level > Level.HOST:
            message = f"the attribute '{arg.name}' of ops.{callee.name} gets a tensor"
            raise FormulaError(message, "pass a number or an attribute")
        names[arg.name] = _as_attribute(graph, callee, arg, args[arg.name])
    for arg, dtype in zip(callee.tensors, dtype_format.inputs, strict=True):
        node = args[arg.name]
        if node is graph.literal(None) and arg.optional:
            continue
        if dimension and bool(arg.type.core) != (node.level == Level.ROW):
            problem = "has none" if arg.type.core else "varies along one"
            needs = "needs a" if arg.type.core else "takes no"
            message = f"'{arg.name}' of ops.{callee.name} {needs} core dimension, but the value "
            raise FormulaError(message + problem, "declare the caller's tensors to match")
        names[arg.name] = cast(graph, node, graph.real if kind_of(dtype) == "f" else dtype)
    if dimension:
        if graph.size is None:
            message = f"ops.{callee.name} needs a core dimension, and this op has none"
            raise FormulaError(message, "declare a tensor[..., n]")
        names |= dict.fromkeys(callee.dimensions, graph.size)
        size = Body(context, callee, dimension, names).value(code.parse_expression(dimension))
        if size is not graph.size:
            same = builder.apply(graph, "equal", size, graph.size)
            context.checks.append(
                (same, f"a core dimension of {dimension.value} for {callee.name}")
            )
    required = []
    for condition in callee.requires:
        test = _inlined_condition(context, callee, condition, names)
        for guard in guards:
            test = builder.where(graph, guard, test, graph.literal(True))
        if met := caller.require(test, f"{condition.value} for {callee.name}"):
            required.append(met)
    return dtype_format, names, required


def inline(caller: Body, callee: OpSpec, args: dict[str, Node]) -> list[Node]:
    context, graph, guards = caller.context, caller.graph, caller.guards
    dtype_format, names, required = checked_call(caller, callee, args)
    dtypes = [_result_dtype(graph, dtype, args) for dtype in dtype_format.outputs]
    values = run_formula(
        context,
        callee,
        names,
        DtypeFormat(dtype_format.inputs, tuple(dtypes), dtype_format.location),
        caller,
    )
    results = {
        name: stored(graph, node, dtype)
        for (name, node), dtype in zip(values.items(), dtypes, strict=True)
    }
    gets_rows = any(names[arg.name].level == Level.ROW for arg in callee.tensors)
    if gets_rows and not core_dimension(callee):
        # A real call of the op would broadcast its results too.
        results = {name: graph.spread(node) for name, node in results.items()}
    if not callee.differentiable:
        results = {name: graph.constant(node) for name, node in results.items()}
    elif callee.grad:
        results = with_written_grad(
            context, callee, dtype_format, names, results, [*guards, *required]
        )
    for met in required:
        results = {
            n: builder.where(graph, met, v, graph.const(0, v.type)) for n, v in results.items()
        }
    return list(results.values())


def _as_attribute(graph: Graph, callee: OpSpec, arg: Argument, node: Node) -> Node:
    """Converts a number to the attribute's type, or refuses it, as a call from Python does."""
    if str(arg.type) == "int" and node.type == PY_FLOAT:
        message = f"the attribute '{arg.name}' of ops.{callee.name} is an int, and gets a float"
        raise FormulaError(message, "pass a whole number or an int attribute")
    if str(arg.type) != "float" or node.type not in (PY_INT, PY_BOOL):
        return node
    if arg.optional and node.op is Kind.NAME and node.value in graph.optional:
        return graph.node(Kind.NAME, (), PY_FLOAT, Level.HOST, node.value)  # `is None` still works
    return builder.apply(graph, "multiply", node, graph.literal(1.0))


def _inlined_condition(
    context: Context, callee: OpSpec, condition: Text, names: Mapping[str, Node]
) -> Node:
    try:
        test = Body(context, callee, condition, names).value(code.parse_expression(condition))
        if test.level == Level.HOST:
            return test
    except SpecError:
        pass
    message = f"ops.{callee.name} requires `{condition.value}`, which a formula cannot check"
    raise FormulaError(message, "call it from a numpy body")


def _result_dtype(graph: Graph, dtype: str, args: Mapping[str, Node]) -> str:
    if dtype in DTYPES:
        return graph.real if kind_of(dtype) == "f" else dtype
    chosen = args[dtype].value
    if args[dtype].op is not Kind.LITERAL or chosen not in DTYPES or kind_of(str(chosen)) == "c":
        raise FormulaError(f"'{dtype}' must be a real dtype's name here", "write 'int32'")
    return str(chosen)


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

    results, mixes_row = dict(values), core_dimension(op) is not None
    for index, (name, value) in enumerate(values.items()):
        if value.type_kind == "f":
            result = OpResult(op.name, op.formats.index(dtype_format), index)
            rule = Rule(partial(pull_back, name), mixes_row, result)
            results[name] = graph.ruled(value, operands, rule)
    return results
