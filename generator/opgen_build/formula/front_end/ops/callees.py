"""Matches a call of `ops.name(...)` to that op: its arguments, dtype format and attributes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from ....diagnostics import AlreadyReportedError, misspelt
from ....spec import code
from ....spec.dtypes import DTYPES
from ....spec.model import Argument, DtypeFormat, OpSpec
from ...arrays.values import Items, Value, is_literal
from ...ir import builder
from ...ir.functions import FUNCTIONS
from ...ir.graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    PY_OTHER,
    FormulaError,
    Graph,
    Level,
    Node,
    is_inexact,
    kind_of,
)
from ...ir.kinds import Kind
from ...ir.promotion import promote_types
from .. import hints
from ..arguments import constant
from ..frame import Frame
from ..vocabulary import BUILT_INS
from .results import HOST_TYPES


def reached_from(op: OpSpec, ops: Mapping[str, OpSpec | None]) -> Iterator[OpSpec]:
    """The op, and those that its formula calls, directly or indirectly."""
    seen, pending = {op.name}, [op.name]
    while pending:
        if caller := ops.get(pending.pop()):
            yield caller
            text = caller.formula.value if caller.formula else ""
            called = {*re.findall(r"\bops\.(\w+)", text)} - seen
            seen |= called
            pending += called


def calls_back(frame: Frame, op: OpSpec) -> bool:
    """Whether `op` calls the frame's op, or is that op itself."""
    return any(each.name == frame.op.name for each in reached_from(op, frame.context.ops))


def callee_named(frame: Frame, name: str) -> OpSpec:
    ops = frame.context.ops
    if name not in ops:
        hint = "it must be in the same package"
        if name in BUILT_INS or hints.is_known(name):
            hint = hints.instead_of(name)
        elif near := misspelt(name, ops):
            op = ops[near]
            if op and op.formula and not op.in_place and not calls_back(frame, op):
                hint = f"did you mean '{near}'?"
        raise FormulaError(f"there is no op '{name}'", hint)
    if (callee := ops[name]) is None:
        raise AlreadyReportedError
    if callee.formula is None or callee.in_place:
        why = "works in place" if callee.formula else "has no formula"
        raise FormulaError(f"a formula cannot call '{name}', which {why}", "use a numpy body")
    if callee.as_python or frame.op.as_python:
        message = "an op with `as_python` has rules of its own, so it neither calls nor is called"
        raise FormulaError(message, "copy its formula into a def, or use a numpy body")
    return callee


def bound_arguments(frame: Frame, callee: OpSpec, call: ast.Call) -> dict[str, Value]:
    """A value for each argument. An attribute's is a host value of the attribute's type."""
    graph, names = frame.graph, [arg.name for arg in callee.args]
    axis = names.index(callee.along.value) if callee.along else len(names)
    shown = [*names[:axis], *(f"{name}={name}" for name in names[axis + 1 :])]
    usage = f"write ops.{callee.name}({', '.join(shown)})"
    if len(call.args) > len(names):
        raise FormulaError(f"ops.{callee.name} gets too many arguments", usage)
    given = dict(zip(names, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg not in names or keyword.arg in given:
            problem = "twice" if keyword.arg in given else "but has no such argument"
            raise FormulaError(f"ops.{callee.name} gets '{keyword.arg}' {problem}", usage)
        given[keyword.arg] = keyword.value
    bound = {}
    for position, arg in enumerate(callee.args):
        if arg.name in given:
            value = frame.value(given[arg.name])
        elif arg.default or position == axis:
            value = graph.literal(arg.default.value if arg.default else -1)
        else:
            raise FormulaError(f"ops.{callee.name} lacks its argument '{arg.name}'", usage)
        if position == axis:
            value = graph.literal(constant(value, "an axis"))
        bound[arg.name] = value if arg.type.is_tensor else _as_attribute(frame, callee, arg, value)
    return bound


def _as_attribute(frame: Frame, callee: OpSpec, arg: Argument, node: Value) -> Node:
    """Converts a number to the attribute's type, or refuses it, as a call from Python does."""
    graph = frame.graph
    if arg.type.container and isinstance(node, Items) and all(map(is_literal, node.values)):
        node = graph.literal(constant(node, "an attribute"))
    if not isinstance(node, Node) or node.level > Level.HOST:
        message = f"the attribute '{arg.name}' of ops.{callee.name} gets a tensor"
        raise FormulaError(message, "pass a number or an attribute")
    if arg.type.container and is_literal(node) and not isinstance(node.value, int | float):
        frame.context.items[node] = HOST_TYPES.get(arg.type.base, PY_OTHER)
    if str(arg.type) == "int" and node.type == PY_FLOAT:
        message = f"the attribute '{arg.name}' of ops.{callee.name} is an int, and gets a float"
        raise FormulaError(message, "pass a whole number or an int attribute")
    if str(arg.type) != "float" or node.type not in (PY_INT, PY_BOOL):
        return node
    if arg.optional and node.op is Kind.NAME and node.value in graph.optional:
        return graph.node(Kind.NAME, (), PY_FLOAT, Level.HOST, node.value)  # `is None` still works
    return builder.apply(graph, "multiply", node, graph.literal(1.0))


def chosen_format(graph: Graph, callee: OpSpec, args: Sequence[Node]) -> DtypeFormat:
    """The callee's dtype format for these operands. Its floats become the caller's."""

    def misfit(dtype_format: DtypeFormat) -> tuple[int, int] | None:
        casts = widths = 0
        for node, dtype in zip(args, dtype_format.inputs, strict=True):
            wanted = graph.own_type(dtype)
            if node.level == Level.HOST:
                fits = node.type != PY_FLOAT or is_inexact(wanted)
                casts += kind_of(wanted) == "c"
            else:
                is_float = node.is_inexact and node.type_kind == kind_of(dtype)
                fits = is_float or promote_types([node.type, wanted], graph.real) == wanted
                casts += node.type != wanted
            if not fits:
                return None
            widths += dtype != wanted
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


def result_dtype(graph: Graph, dtype: str, args: Mapping[str, Value]) -> str:
    if dtype in DTYPES:
        return graph.own_type(dtype)
    chosen = constant(args[dtype], "a dtype") if is_literal(args[dtype]) else None
    if chosen not in DTYPES or kind_of(chosen) == "c":
        raise FormulaError(f"'{dtype}' must be a real dtype's name here", "write 'int32'")
    return str(chosen)


def _is_item(op: OpSpec, node: ast.Subscript) -> bool:
    """Whether a subscript may be of a tuple attribute."""
    return isinstance(node.value, ast.Name) and any(arg.type.container for arg in op.attributes)


def is_pointwise(op: OpSpec | None, ops: Mapping[str, OpSpec | None]) -> bool:
    """Whether the op has only scalars and expressions, so that it can run on an array's element."""
    if not (op and op.formula) or any(entry.type.core for entry in (*op.tensors, *op.returns)):
        return False

    def is_plain(node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Name(name)):
                return name in FUNCTIONS or name == "where"
            case ast.Call(ast.Attribute(ast.Name("ops"), name)):
                return is_pointwise(ops.get(name), ops)
            case ast.Subscript(_, index):
                return not isinstance(index, ast.Slice | ast.Tuple | ast.List) and _is_item(
                    op, node
                )
            case ast.stmt():
                return isinstance(node, ast.Assign | ast.AugAssign)
        return not isinstance(node, ast.Call | ast.Subscript | ast.comprehension | ast.MatMult)

    return all(map(is_plain, ast.walk(code.parse_statements(op.formula))))
