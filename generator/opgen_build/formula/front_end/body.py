"""Evaluates the statements of a formula."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce

from ...diagnostics import (
    AlreadyReportedError,
    Location,
    Report,
    SpecError,
    counted,
    misspelt,
    suggest,
)
from ...spec import code
from ...spec.document import Text
from ...spec.dtypes import DTYPES
from ...spec.model import DtypeFormat, OpSpec, Return
from ..ir.expressions import CONSTANTS
from ..ir.functions import BUILT_INS
from ..ir.graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    PY_OTHER,
    FormulaError,
    Graph,
    Level,
    Node,
    compute_type,
    kind_of,
)
from ..ir.kinds import Kind
from ..ir.promotion import cast
from ..stability.spellings import Stabilizer
from . import hints
from .authored import AuthoredEvaluator

HOST_TYPES = {"bool": PY_BOOL, "int": PY_INT, "float": PY_FLOAT, "number": PY_FLOAT}


@dataclass
class Context:
    """State shared by a formula and all the formulas inlined into it."""

    graph: Graph
    report: Report
    ops: Mapping[str, OpSpec | None]  # None where the op's own spec is faulty
    inline: Callable[[Body, OpSpec, dict[str, Node]], list[Node]]
    # Raises the errors that `inline` would, without inlining.
    check_call: Callable[[Body, OpSpec, dict[str, Node]], object]
    stabilize: Stabilizer
    items: dict[Node, str] = field(default_factory=dict)  # the item type of tuple attributes
    uses: dict[Node, Location] = field(default_factory=dict)  # first uses of optional arguments
    checks: list[tuple[Node, str]] = field(default_factory=list)
    inlined: dict[tuple[object, ...], list[Node]] = field(default_factory=dict)


def stored(graph: Graph, node: Node, dtype: str) -> Node:
    """What a return of `dtype` holds once `node` is assigned to it."""
    if dtype in ("float16", "bfloat16"):
        return graph.node(Kind.NARROW, (cast(graph, node, graph.real),), graph.real, value=dtype)
    if kind_of(dtype) == "f":
        return cast(graph, cast(graph, node, dtype), graph.real)
    return cast(graph, typed(graph, node, dtype), dtype)


def typed(graph: Graph, node: Node, dtype: str) -> Node:
    """Gives a host value the type nearest to `dtype` that loses nothing. Tensors are unchanged."""
    if node.level > Level.HOST:
        return node
    if node.type == PY_BOOL or (node.type == PY_INT and dtype in DTYPES and kind_of(dtype) in "iu"):
        return cast(graph, node, compute_type(dtype) if node.type == PY_INT else "bool")
    return cast(graph, node, "int64" if node.type == PY_INT and dtype not in DTYPES else graph.real)


class Body(AuthoredEvaluator):
    def __init__(self, context: Context, op: OpSpec, text: Text, names: Mapping[str, Node]) -> None:
        super().__init__(context.graph, names)
        self.context, self.op, self.text = context, op, text
        self.return_dtypes: dict[str, str] = {}
        self.assigned: dict[str, tuple[Node, ast.expr]] = {}
        self.failed: set[str] = set()

    def run(self) -> None:
        """Executes the statements, reporting each faulty one and skipping its dependents."""
        failures = self.context.report.failures
        for statement in code.parse_statements(self.text).body:
            before = self.context.report.failures
            with self.context.report.attempt():
                try:
                    self.execute(statement)
                except FormulaError as error:
                    raise code.fault(self.text, statement, error.message, error.hint) from None
                except RecursionError:
                    raise code.too_deep(self.text) from None
            if self.context.report.failures > before:
                self.failed |= {
                    ast.unparse(node)
                    for node in ast.walk(statement)
                    if isinstance(node, ast.Name | ast.Attribute) and type(node.ctx) is ast.Store
                }
                if self.graph.is_full:
                    break
        if self.context.report.failures > failures:
            raise AlreadyReportedError

    def execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, value):
                values = self.several(value)
                for target in targets:
                    names = target.elts if isinstance(target, ast.Tuple) else [target]
                    if len(names) != len(values):
                        message = f"{counted(len(values), 'value')} cannot go to "
                        raise FormulaError(message + counted(len(names), "name"), "name each value")
                    for name, node in zip(names, values, strict=True):
                        self.assign(name, node)
            case ast.AugAssign(target, op, value):
                self.assign(
                    target, self.value(ast.copy_location(ast.BinOp(target, op, value), target))
                )
            case _:
                hint = "write `y = ...`; for a branch, write `a if condition else b`"
                raise FormulaError("a formula holds only assignments", hint)

    def assign(self, target: ast.expr, node: Node) -> None:
        name = ast.unparse(target)
        if not self.may_assign(target):
            hint = "assign to a return or a temporary; only `grad` assigns to x.grad"
            raise code.fault(self.text, target, f"cannot assign to '{name}'", hint)
        self.failed.discard(name)
        self.assigned[name] = node, target
        dtype = self.return_dtypes.get(name)
        self.names[name] = stored(self.graph, node, dtype) if dtype in DTYPES else node

    def may_assign(self, target: ast.expr) -> bool:
        return isinstance(target, ast.Name)

    def several(self, node: ast.expr) -> list[Node]:
        match node:
            case ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.Call(ast.Attribute(ast.Name("ops"), name)):
                try:
                    return self.inline(name, node)
                except FormulaError as error:
                    raise code.fault(self.text, node, error.message, error.hint) from None
        return [self.value(node)]

    def value(self, node: ast.expr) -> Node:
        try:
            result = super().value(node)
        except FormulaError as error:
            raise code.fault(self.text, node, error.message, error.hint) from None
        if result.op in (Kind.INPUT, Kind.NAME) and result not in self.context.uses:
            self.context.uses[result] = code.locate(self.text, node)
        return result

    def lookup(self, name: str) -> Node:
        if name in self.failed:
            raise AlreadyReportedError
        if name in self.assigned and self.return_dtypes.get(name, "bool") not in DTYPES:
            message = f"'{name}' takes its dtype from an attribute, so it cannot be read back"
            raise FormulaError(message, "compute a temporary, and assign that to it")
        return super().lookup(name)

    def instead_of(self, name: str, call: ast.Call) -> str:
        """The hint for an unknown function. It suggests `ops.<name>` if that call would work."""
        if self.context.ops.get(name) is None or name in BUILT_INS:
            return super().instead_of(name, call)
        try:
            callee = self.callee(name)
            if self.is_called_by(callee):
                raise FormulaError(f"ops.{name} would call this op without end", "")
            self.context.check_call(self, callee, self.bind(callee, call))
        except FormulaError as error:
            return hints.instead_of(name) if hints.is_known(name) else error.message
        return f"call the op as ops.{name}(...)"

    def is_called_by(self, op: OpSpec) -> bool:
        """Whether `op` calls this body's op, directly or indirectly, or is that op itself."""
        seen, pending = {op.name}, [op.name]
        while pending:
            if (caller := self.context.ops.get(pending.pop())) and caller.formula:
                called = {*re.findall(r"\bops\.(\w+)", caller.formula.value)} - seen
                seen |= called
                pending += called
        return self.op.name in seen

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Node:
        if isinstance(op, ast.Is | ast.IsNot):
            if not (isinstance(right, ast.Constant) and right.value is None):
                hint = "write !=" if isinstance(op, ast.IsNot) else "write =="
                if isinstance(left, ast.Constant) and left.value is None:
                    hint = "put None last"
                raise FormulaError("`is` only tests for None", hint)
            if not isinstance(left, ast.Name):
                raise FormulaError("only an argument can be None", "test the argument's name")
            test = self.graph.is_given(self.lookup(left.id))
            return test if isinstance(op, ast.IsNot) else self.apply("logical_not", [test])
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List) or not right.elts:
                raise FormulaError("`in` needs a list of values", "write mode in ('a', 'b')")
            test, *others = (self.compare(left, ast.Eq(), item) for item in right.elts)
            for other in others:
                test = self.apply("logical_or", [test, other])
            return test if isinstance(op, ast.In) else self.apply("logical_not", [test])
        return super().compare(left, op, right)

    def other(self, node: ast.expr) -> Node:
        match node:
            case ast.Call(ast.Attribute(ast.Name("ops"), name)):
                results = self.inline(name, node)
                if len(results) != 1:
                    message = f"ops.{name} has {len(results)} returns"
                    targets = ", ".join(ret.name for ret in self.callee(name).returns)
                    raise FormulaError(message, f"unpack them: {targets} = ops.{name}(...)")
                return results[0]
            case ast.Call(ast.Attribute(owner, name)):
                qualified = f"{ast.unparse(owner)}.{name}"
                hint = self.instead_of(qualified if hints.is_known(qualified) else name, node)
                raise FormulaError("a formula uses bare names", hint)
            case ast.Attribute(ast.Name("np" | "numpy" | "math"), name):
                text = name if name in CONSTANTS else hints.NUMBERS.get(name)
                hint = f"write {text}" if text else "the constants are pi, inf and nan"
                raise FormulaError("a formula uses bare names", hint)
            case ast.Subscript(ast.Name(name), index) if self.lookup(name) in self.context.items:
                items, position = self.value(node.value), self.value(index)
                if position.type == PY_INT:
                    return self.item(items, position, ast.unparse(node))
        return super().other(node)

    def item(self, items: Node, position: Node, text: str) -> Node:
        """Indexes a tuple attribute.

        An untaken branch must not raise, even if the tuple is short or absent.
        """
        args, exists, template = [items, position], "-len(a) <= b < len(a)", "a[b]"
        if self.guards:
            args.append(reduce(lambda *pair: self.apply("logical_and", list(pair)), self.guards))
            exists, template = f"not c or {exists}", "a[b] if c else 1"
        if met := self.require(self.on_host(exists, args), f"an item {text}"):
            met = self.apply("logical_and", [met, args[2]]) if self.guards else met
            args, template = [items, position, met], "a[b] if c else 1"
        return self.on_host(template, args, self.context.items[items])

    def require(self, test: Node, text: str) -> Node | None:
        """Records that `test` must hold.

        Under a tensor's condition it returns a node instead, which is checked only where it is
        used.
        """
        if self.is_masked and test is not self.graph.literal(True):
            return self.graph.node(Kind.REQUIRE, (test,), PY_BOOL, value=text)
        self.context.checks.append((test, text))
        return None

    def inline(self, name: str, call: ast.Call) -> list[Node]:
        callee = self.callee(name)
        args = self.bind(callee, call)
        key = (callee.name, *args.values(), *self.guards, self.is_masked)
        if key not in self.context.inlined:
            self.context.inlined[key] = self.context.inline(self, callee, args)
        return self.context.inlined[key]

    def callee(self, name: str) -> OpSpec:
        if name not in self.context.ops:
            hint = "it must be in the same package"
            if name in BUILT_INS or hints.is_known(name):
                hint = hints.instead_of(name)
            elif near := misspelt(name, self.context.ops):
                op = self.context.ops[near]
                if op and op.formula and not op.in_place and not self.is_called_by(op):
                    hint = f"did you mean '{near}'?"
            raise FormulaError(f"there is no op '{name}'", hint)
        callee = self.context.ops[name]
        if callee is None:
            raise AlreadyReportedError
        if callee.formula is None or callee.in_place:
            why = "works in place" if callee.formula else "has no formula"
            raise FormulaError(f"a formula cannot call '{name}', which {why}", "use a numpy body")
        return callee

    def bind(self, callee: OpSpec, call: ast.Call) -> dict[str, Node]:
        names = [arg.name for arg in callee.args]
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
        for arg in callee.args:
            is_axis = callee.along is not None and arg.name == callee.along.value
            if is_axis and arg.name in given and ast.unparse(given[arg.name]) not in self.axes():
                message = f"in a formula, ops.{callee.name} runs along the caller's core dimension"
                raise FormulaError(message, f"leave out '{arg.name}'")
            if is_axis:
                bound[arg.name] = self.graph.literal(-1)
            elif arg.name in given:
                bound[arg.name] = self.argument(given[arg.name], bool(arg.type.container))
            elif arg.default:
                bound[arg.name] = self.graph.literal(arg.default.value)
            else:
                raise FormulaError(f"ops.{callee.name} lacks its argument '{arg.name}'", usage)
            if arg.type.container and bound[arg.name].op is Kind.LITERAL:
                self.context.items[bound[arg.name]] = HOST_TYPES.get(arg.type.base, PY_OTHER)
        return bound

    def argument(self, node: ast.expr, is_tuple: bool) -> Node:
        if is_tuple and isinstance(node, ast.Tuple | ast.List):
            items = [self.value(item) for item in node.elts]
            if all(item.op is Kind.LITERAL for item in items):
                return self.graph.literal(tuple(item.value for item in items))
        return self.value(node)

    def axes(self) -> tuple[str, ...]:
        return ("-1", self.op.along.value) if self.op.along else ("-1",)


class GradBody(Body):
    """A formula under `grad`, where `y.grad` is read and `x.grad` is assigned."""

    def may_assign(self, target: ast.expr) -> bool:
        match target:
            case ast.Attribute(ast.Name(name), "grad"):
                return any(arg.name == name for arg in self.op.tensors)
        return super().may_assign(target)

    def other(self, node: ast.expr) -> Node:
        if isinstance(node, ast.Attribute) and node.attr == "grad":
            return self.lookup(ast.unparse(node))
        return super().other(node)


def run_formula(
    context: Context,
    op: OpSpec,
    names: Mapping[str, Node],
    dtype_format: DtypeFormat,
    caller: Body | None = None,
) -> dict[str, Node]:
    """Evaluates an op's formula, and gives the value of each return, before it is cast."""
    assert op.formula is not None
    body = Body(context, op, op.formula, names)
    if caller:
        body.guards, body.is_masked = caller.guards, caller.is_masked
    body.return_dtypes = dict(
        zip((ret.name for ret in op.returns), dtype_format.outputs, strict=True)
    )
    body.run()
    return {ret.name: _result(body, ret) for ret in op.returns}


def _result(body: Body, ret: Return) -> Node:
    if ret.name not in body.assigned:
        near = suggest(ret.name, body.assigned, " ").replace("did you mean", "is that")
        hint = near.strip() or f"add `{ret.name} = ...`"
        raise body.text.fault(f"the formula never assigns the return '{ret.name}'", hint)
    node, target = body.assigned[ret.name]
    try:
        node = typed(body.graph, node, body.return_dtypes[ret.name])
    except FormulaError as error:
        raise code.fault(body.text, target, error.message, error.hint) from None
    if ret.type.core:
        return body.graph.spread(node)
    if node.level == Level.ROW and core_dimension(body.op):
        message = f"'{ret.name}' has no core dimension, but its value varies along one"
        hint = "reduce it, as with sum(), or give the return that dimension"
        raise code.fault(body.text, target, message, hint)
    return node


def run_grad(
    context: Context, op: OpSpec, names: Mapping[str, Node], cotangents: Mapping[str, Node]
) -> dict[str, Node]:
    """The cotangents that a written `grad` assigns. `names` holds the returns too."""
    assert op.grad is not None
    seeds = {f"{name}.grad": node for name, node in cotangents.items()}
    body = GradBody(context, op, op.grad, {**names, **seeds})
    body.run()
    assigned = ((arg.name, body.assigned.get(f"{arg.name}.grad")) for arg in op.tensors)
    graph = context.graph
    found = {name: cast(graph, entry[0], graph.real) for name, entry in assigned if entry}
    if not found:
        raise op.grad.fault("`grad` assigns no gradient", "write `x.grad = ...`")
    return dict(zip(found, context.stabilize(list(found.values())), strict=True))


def core_dimension(op: OpSpec) -> Text | None:
    dims = [dim for tensor in (*op.tensors, *op.returns) for dim in tensor.type.core]
    for tensor in (*op.tensors, *op.returns):
        for position, dim in enumerate(tensor.type.core):
            if position or "".join(dim.value.split()) != "".join(dims[0].value.split()):
                message = "an op with a formula has at most one core dimension"
                raise SpecError(dim.location, message, "use a cython or numpy body")
    return dims[0] if dims else None
