"""Writes a program as the statements of a Python function on NumPy arrays."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

from ...python_text import expression, filled, literal, unused
from ..ir import functions as fn
from ..ir.functions import Function, Reduction
from ..ir.graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    Graph,
    Level,
    Node,
    OpResult,
    Program,
    reachable,
    rewrite,
)
from ..ir.kinds import Kind

_INLINE_NODES = 6  # a larger subexpression gets a line of its own
_CONDITION_NODES = 200
RESERVED = {
    "np", "rt", "_ops", "real", "abs", "bool", "float", "int", "isinstance", "len",
    "ArithmeticError", "ValueError",
}  # fmt: skip


@dataclass(frozen=True)
class PythonFunction:
    parameters: tuple[str, ...]
    lines: tuple[str, ...]
    is_typed: bool = True  # whether each local keeps one type, as a type checker expects


def emit_numpy(program: Program, roots: Sequence[Node], names: Sequence[str]) -> PythonFunction:
    """A function that takes the floating type, then `names`, and returns the `roots`."""
    graph, writer = program.graph, _Writer(program, names)
    roots = rewrite(roots, lambda node, args: _plain(graph, node, args))
    return writer.function(roots, ("real", *writer.names.values()))


def emit_assignment(program: Program, target: str, root: Node, names: Sequence[str]) -> list[str]:
    """Statements that leave the value in `target`. No name may be one of RESERVED."""
    writer = _Writer(program, [*names, target])
    plain = rewrite([root], lambda node, args: _plain(program.graph, node, args))
    return [*writer.statements(plain), f"{target} = {_text(writer.values[plain[0]])}"]


def emit_scalars(
    program: Program, uniforms: Sequence[Node], names: Sequence[str]
) -> PythonFunction:
    """A function that takes `names`, and returns the Python numbers that a C kernel needs."""
    writer = _Writer(program, names, for_c=True)
    return writer.function(uniforms, tuple(writer.names.values()))


def emit_conditions(program: Program, names: Sequence[str]) -> list[tuple[str, str]] | None:
    """The program's checks as (Python expression, text) pairs, for shape inference.

    None if a check is too long for one expression, or if a name is reserved.
    """
    writer, size = _Writer(program, names), dict[Node, int]()
    for node in reachable(test for test, _ in program.checks):
        size[node] = 1 + sum(size[arg] for arg in node.args)
        if size[node] > _CONDITION_NODES or not RESERVED.isdisjoint(names):
            return None
        writer.values[node] = writer.spelled(node)
    return [(_text(writer.values[test]), text) for test, text in program.checks]


def dtype_text(name: str) -> str:
    return "np.bool_" if name == "bool" else f"np.{name}"


def _plain(graph: Graph, node: Node, args: list[Node]) -> Node:
    """Rebuilds `node` with plain Python numbers in place of typed constants, where it can.

    NumPy converts a Python number to the type of the operand beside it, so it needs no cast.
    """

    def weak(arg: Node) -> Node:
        if arg.op is Kind.CONST and isinstance(arg.value, complex):
            return graph.node(Kind.LITERAL, (), PY_FLOAT, Level.HOST, arg.value)
        if arg.op is Kind.CONST:
            return graph.literal(arg.value)
        if arg.op is not Kind.UNIFORM:
            return arg
        # np.where does not take every Python integer as a float.
        converts = arg.type_kind == "f" and node.op is not Kind.WHERE
        return arg.args[0] if converts or arg.type_kind == arg.args[0].type_kind in "fb" else arg

    def weakened(operands: list[Node]) -> list[Node]:
        found = [weak(arg) for arg in operands]
        return found if any(arg.level > Level.HOST for arg in found) else [operands[0], *found[1:]]

    if node.level == Level.HOST:
        return node
    if node.op is Kind.WHERE:
        args = [weak(args[0]), *(args[1:] if _is_branch(node) else weakened(args[1:]))]
    elif isinstance(node.op, Function):
        args = weakened(args)
    elif node.op is Kind.INPUT and node.level == Level.ROW and node.value in graph.optional:
        assert graph.size is not None
        args = [graph.size]  # the length of the zeros that replace a missing argument
    return graph.with_args(node, args)


def _is_branch(where: Node) -> bool:
    """Whether a WHERE can be a Python `if`, since its condition is the same for all elements."""
    condition, *branches = where.args
    rows = {branch.level == Level.ROW for branch in branches}
    return condition.level <= Level.UNIFORM and len(rows) == 1


def _code(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _text(tree: ast.expr) -> str:
    text = ast.unparse(tree)
    return expression(tree) if "'" in text else text  # `expression` is slow, and only fixes quotes


def _as_float(node: Node, code: ast.expr) -> ast.expr:
    if node.op is Kind.LITERAL and isinstance(node.value, int | float) and abs(node.value) < 2**63:
        return _code(literal(float(node.value)))
    return code if node.op is Kind.LITERAL and node.type == PY_FLOAT else filled("float(a)", code)


def _call(node: Node, args: list[ast.expr]) -> ast.expr:
    function = node.function
    if node.level > Level.HOST:
        return filled(function.numpy, *args)
    if function.python:
        return filled(function.python, *args)
    if function in (fn.MAXIMUM, fn.MINIMUM) and all(arg.type == PY_INT for arg in node.args):
        return filled(f"rt.builtins.{function.name[:3]}(a, b)", *args)
    if node.type_kind == "f":
        args = [_as_float(arg, code) for arg, code in zip(node.args, args, strict=True)]
    return filled("a.item()", filled(function.numpy, *args))


def _op_result(result: OpResult, value: ast.expr, called: ast.expr, *rest: ast.expr) -> ast.expr:
    def unless(test: ast.expr, code: ast.expr, otherwise: ast.expr) -> ast.expr:
        always = isinstance(test, ast.Constant) and test.value
        return code if always else ast.IfExp(test, code, otherwise)

    pairs = zip(rest[len(rest) // 2 :], rest, strict=False)
    args = ast.Tuple([unless(given, arg, _code("None")) for given, arg in pairs])
    keywords = f"row={result.format_index}, index={result.index}"
    call = f"rt.traced_as(a, _ops.{result.op}, b, {keywords})"
    return unless(called, filled(call, value, args), value)


class _Writer:
    def __init__(self, program: Program, names: Sequence[str], for_c: bool = False) -> None:
        self.program, self.for_c = program, for_c
        self.taken = RESERVED | set(names)
        self.names = {name: self.fresh(name) if name in RESERVED else name for name in names}
        self.values: dict[Node, ast.expr] = {}
        self.lines: list[str] = []

    def fresh(self, name: str) -> str:
        self.taken.add(name := unused(name, self.taken))
        return name

    def function(self, roots: Sequence[Node], parameters: tuple[str, ...]) -> PythonFunction:
        lines = self.statements(roots)
        results = _text(ast.Tuple([self.values[root] for root in roots]))
        return PythonFunction(parameters, (*lines, f"return {results}"))

    def statements(self, roots: Sequence[Node]) -> list[str]:
        """The statements that must run before `self.values` of the roots can be evaluated."""
        checks = self.program.checks
        wanted = [*(test for test, _ in checks), *roots]
        order = reachable(wanted)
        uses = Counter([*wanted, *(arg for node in order for arg in node.args)])
        uses.update(node.args[0] for node in order if node.op is Kind.RULE and node.args[1:])
        uses.update(node.args[1] for node in order if node.op is Kind.REFUSAL)
        uses.update(n.args[0] for n in order if isinstance(n.op, Function) and n.op.mixes_row)
        attempted = {node.args[0] for node in order if node.op is Kind.ATTEMPT}
        size: dict[Node, int] = {}
        for node in order:
            self.values[node] = self.spelled(node)
            is_number = node.op in (Kind.CONST, Kind.LITERAL)
            is_leaf = is_number or isinstance(self.values[node], ast.Name)
            size[node] = 0 if is_leaf else 1 + sum(size[arg] for arg in node.args)
            is_shared = uses[node] > 1 or (len(roots) > 1 and node in roots)
            is_long = size[node] >= _INLINE_NODES and node not in roots and node not in attempted
            if node.op is Kind.ATTEMPT or (size[node] and (is_shared or is_long)):
                self.assign(node)
                size[node] = 0
            if node.op is Kind.REFUSAL:  # traced values are skipped: the plain call checked them
                refused = _text(self.values[node.args[1]])
                self.lines += [
                    f"if isinstance({refused}, np.ndarray | np.generic) and {refused}.any():",
                    f"    raise ValueError({literal(node.value)})",
                ]
            for test, text in checks:
                if test is node:
                    condition = _text(self.values[node])
                    self.lines.append(f"rt.require(lambda: {condition}, {literal(text)})")
        return self.lines

    def assign(self, node: Node) -> None:
        name = self.fresh(f"t{len(self.lines)}")
        line = f"{name} = {_text(self.values[node])}"
        if node.op is Kind.ATTEMPT:
            failed = "except (ArithmeticError, ValueError):", f"    {name} = None"
            self.lines += ["try:", f"    {line}", *failed]
        else:
            self.lines.append(line)
        self.values[node] = ast.Name(name)

    def dtype(self, dtype: str) -> str:
        return "real" if dtype == self.program.graph.real else dtype_text(dtype)

    def spelled(self, node: Node) -> ast.expr:
        args, dtype = [self.values[arg] for arg in node.args], self.dtype(node.type)
        match node.op:
            case Function():
                return _call(node, args)
            case Reduction(numpy=template):
                pass
            case Kind.LITERAL:
                return _code(literal(node.value))
            case Kind.CONST:
                return _code(f"{dtype}({literal(node.value)})")
            case Kind.NAME | Kind.INPUT:
                name = self.names.get(str(node.value), "")
                if not name or node.value not in self.program.graph.optional:
                    return ast.Name(name)
                return ast.IfExp(_code(f"{name} is None"), self.stand_in(node, args), _code(name))
            case Kind.GIVEN:
                return _code(f"{self.names.get(str(node.value), '')} is not None")
            case Kind.RULE:
                if (rule := self.program.graph.rule_of(node)) and rule.result:
                    return _op_result(rule.result, *args)
                template = "rt.stop_gradient(a)"  # guard_branches leaves no other rule
            case Kind.PYTHON:
                template = str(node.value)
            case Kind.WHERE:
                template = "b if a else c" if _is_branch(node) else "np.where(a, b, c)"
            case Kind.UNIFORM:
                template = self.uniform(node)
            case Kind.REQUIRE:
                template = f"rt.require(lambda: a, {literal(node.value)}) is None"
            case Kind.ATTEMPT | Kind.REFUSAL:
                template = "a"
            case Kind.POSITION:
                template = "np.arange(a)"
            case Kind.SPREAD:
                template = "rt.spread(a, b)"
            case Kind.CAST:
                template = f"a.astype({dtype})"
            case Kind.NARROW:
                template = f"rt.narrow(a, '{node.value}')"
            case Kind.READ | Kind.SLICES | Kind.CHECKED:
                raise AssertionError(f"only loops have {node.op.name}")
            case _:
                assert_never(node.op)
        return filled(template, *args)

    def stand_in(self, node: Node, size: Sequence[ast.expr]) -> ast.expr:
        """A placeholder for an optional argument that is None.

        Only untaken branches read it, but those are computed too.
        """
        if node.level == Level.HOST:
            return _code("1")
        dtype = self.dtype(node.type)
        return filled(f"np.zeros(a, {dtype})" if size else f"{dtype}(0)", *size)

    def uniform(self, node: Node) -> str:
        """The template that converts a Python number, for NumPy or else for a C kernel."""
        dtype = self.dtype(node.type)
        if node.type_kind in "iu":
            whole = f"rt.whole(a, '{node.type}')"
            return whole if self.for_c else f"{dtype}({whole})"
        if node.type_kind == "b":
            truth = "a" if node.args[0].type == PY_BOOL else "bool(a)"
            return truth if self.for_c else f"np.bool_({truth})"
        if self.for_c and node.args[0].op is Kind.LITERAL and node.args[0].type == PY_FLOAT:
            return "a"
        return "float(a)" if self.for_c else f"{dtype}(a)"
