"""A program as the statements of a Python function on NumPy arrays."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..python_text import expression, filled, literal
from .functions import FUNCTIONS, REDUCTIONS
from .ir import PY_BOOL, PY_FLOAT, Graph, Level, Node, OpResult, Program, reachable, rewrite

_INLINE_NODES = 6  # a larger subexpression gets a line of its own
_CONDITION_NODES = 200
_RESERVED = {
    "np", "rt", "_ops", "real", "abs", "bool", "float", "int", "isinstance", "len",
    "ArithmeticError", "ValueError",
}  # fmt: skip


@dataclass(frozen=True)
class PythonFunction:
    parameters: tuple[str, ...]
    lines: tuple[str, ...]


def emit_numpy(program: Program, roots: Sequence[Node], names: Sequence[str]) -> PythonFunction:
    """The function takes the floating type, then `names`, and returns the values of `roots`."""
    graph, writer = program.graph, _Writer(program, names)
    roots = rewrite(roots, lambda node, args: _plain(graph, node, args))
    return writer.function(roots, ("real", *writer.names.values()))


def emit_scalars(
    program: Program, uniforms: Sequence[Node], names: Sequence[str]
) -> PythonFunction:
    """The function takes `names`, and returns the Python numbers that a C kernel needs."""
    writer = _Writer(program, names, for_c=True)
    return writer.function(uniforms, tuple(writer.names.values()))


def emit_conditions(program: Program, names: Sequence[str]) -> list[tuple[str, str]] | None:
    """Each check as one expression with its text, for inference. None if one cannot be so."""
    writer, size = _Writer(program, names), dict[Node, int]()
    for node in reachable(test for test, _ in program.checks):
        size[node] = 1 + sum(size[arg] for arg in node.args)
        if size[node] > _CONDITION_NODES or not _RESERVED.isdisjoint(names):
            return None
        writer.values[node] = writer.spelled(node)
    return [(_text(writer.values[test]), text) for test, text in program.checks]


def _plain(graph: Graph, node: Node, args: list[Node]) -> Node:
    """Beside a typed operand a Python number is weak, so it needs no conversion."""

    def weak(arg: Node) -> Node:
        if arg.op == "const":
            return graph.literal(arg.value)
        if arg.op != "uniform":
            return arg
        # np.where does not take every Python integer as a float.
        converts = arg.kind == "f" and node.op != "where"
        return arg.args[0] if converts or arg.kind == arg.args[0].kind in "fb" else arg

    def weakened(operands: list[Node]) -> list[Node]:
        found = [weak(arg) for arg in operands]
        return found if any(arg.level > Level.HOST for arg in found) else [operands[0], *found[1:]]

    if node.level == Level.HOST:
        return node
    if node.op == "where":
        args = [weak(args[0]), *(args[1:] if _is_branch(node) else weakened(args[1:]))]
    elif node.op in FUNCTIONS:
        args = weakened(args)
    elif node.op == "input" and node.level == Level.ROW and node.value in graph.optional:
        assert graph.size is not None
        args = [graph.size]  # the length of its stand-in
    return graph.with_args(node, args)


def _is_branch(where: Node) -> bool:
    """True if Python can make the choice, as the same one holds everywhere."""
    condition, *branches = where.args
    rows = {branch.level == Level.ROW for branch in branches}
    return condition.level <= Level.UNIFORM and len(rows) == 1


def _code(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _text(tree: ast.expr) -> str:
    text = ast.unparse(tree)
    return expression(tree) if "'" in text else text  # respelling is slow, and is for the quotes


def _as_float(node: Node, code: ast.expr) -> ast.expr:
    if node.op == "literal" and isinstance(node.value, int | float) and abs(node.value) < 2**63:
        return _code(literal(float(node.value)))
    return code if node.op == "literal" and node.type == PY_FLOAT else filled("float(a)", code)


def _op_result(result: OpResult, value: ast.expr, called: ast.expr, *rest: ast.expr) -> ast.expr:
    def unless(test: ast.expr, code: ast.expr, otherwise: ast.expr) -> ast.expr:
        always = isinstance(test, ast.Constant) and test.value
        return code if always else ast.IfExp(test, code, otherwise)

    pairs = zip(rest[len(rest) // 2 :], rest, strict=False)
    args = ast.Tuple([unless(given, arg, _code("None")) for given, arg in pairs])
    call = f"rt.traced_as(a, _ops.{result.op}, b, row={result.row}, index={result.index})"
    return unless(called, filled(call, value, args), value)


class _Writer:
    def __init__(self, program: Program, names: Sequence[str], for_c: bool = False) -> None:
        self.program, self.for_c = program, for_c
        self.taken = _RESERVED | set(names)
        self.names = {name: self.fresh(name) if name in _RESERVED else name for name in names}
        self.values: dict[Node, ast.expr] = {}
        self.lines: list[str] = []

    def fresh(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def function(self, roots: Sequence[Node], parameters: tuple[str, ...]) -> PythonFunction:
        checks = self.program.checks
        wanted = [*(test for test, _ in checks), *roots]
        order = reachable(wanted)
        uses = Counter([*wanted, *(arg for node in order for arg in node.args)])
        uses.update(node.args[0] for node in order if node.op == "rule" and node.args[1:])
        uses.update(node.args[1] for node in order if node.op == "refusal")
        attempted = {node.args[0] for node in order if node.op == "attempt"}
        size: dict[Node, int] = {}
        for node in order:
            self.values[node] = self.spelled(node)
            is_leaf = isinstance(self.values[node], ast.Name) or node.op in ("const", "literal")
            size[node] = 0 if is_leaf else 1 + sum(size[arg] for arg in node.args)
            is_shared = uses[node] > 1 or (len(roots) > 1 and node in roots)
            is_long = size[node] >= _INLINE_NODES and node not in roots and node not in attempted
            if node.op == "attempt" or (size[node] and (is_shared or is_long)):
                self.assign(node)
                size[node] = 0
            if node.op == "refusal":  # a traced value has been through the plain call already
                refused = _text(self.values[node.args[1]])
                self.lines += [
                    f"if isinstance({refused}, np.ndarray | np.generic) and {refused}.any():",
                    f"    raise ValueError({literal(node.value)})",
                ]
            for test, text in checks:
                if test is node:
                    condition = _text(self.values[node])
                    self.lines.append(f"rt.require(lambda: {condition}, {literal(text)})")
        results = _text(ast.Tuple([self.values[root] for root in roots]))
        return PythonFunction(parameters, (*self.lines, f"return {results}"))

    def assign(self, node: Node) -> None:
        name = self.fresh(f"t{len(self.lines)}")
        line = f"{name} = {_text(self.values[node])}"
        if node.op == "attempt":
            failed = "except (ArithmeticError, ValueError):", f"    {name} = None"
            self.lines += ["try:", f"    {line}", *failed]
        else:
            self.lines.append(line)
        self.values[node] = ast.Name(name)

    def dtype(self, dtype: str) -> str:
        return (
            "real" if dtype == self.program.graph.real else f"np.{dtype}".replace("bool", "bool_")
        )

    def spelled(self, node: Node) -> ast.expr:
        args = [self.values[arg] for arg in node.args]
        if node.op in FUNCTIONS:
            return self.call(node, args)
        if node.op in REDUCTIONS:
            return filled(REDUCTIONS[node.op].numpy, *args)
        if (rule := self.program.graph.rule_of(node)) and rule.result:
            return _op_result(rule.result, *args)
        name = self.names.get(str(node.value), "")
        match node.op:
            case "literal":
                return _code(literal(node.value))
            case "const":
                return _code(f"{self.dtype(node.type)}({literal(node.value)})")
            case "name" | "input" if name and node.value in self.program.graph.optional:
                return ast.IfExp(_code(f"{name} is None"), self.stand_in(node, args), _code(name))
            case "name" | "input":
                return ast.Name(name)
            case "given":
                return _code(f"{name} is not None")
        return filled(self.template(node), *args)

    def stand_in(self, node: Node, size: Sequence[ast.expr]) -> ast.expr:
        """A missing argument is only read in untaken branches, but those are computed too."""
        if node.level == Level.HOST:
            return _code("1")
        dtype = self.dtype(node.type)
        return filled(f"np.zeros(a, {dtype})" if size else f"{dtype}(0)", *size)

    def template(self, node: Node) -> str:
        dtype = self.dtype(node.type)
        match node.op:
            case "python":
                return str(node.value)
            case "where":
                return "b if a else c" if _is_branch(node) else "np.where(a, b, c)"
            case "uniform" if node.kind in "iu":
                whole = f"rt.whole(a, '{node.type}')"
                return whole if self.for_c else f"{dtype}({whole})"
            case "uniform" if node.kind == "b":
                truth = "a" if node.args[0].type == PY_BOOL else "bool(a)"
                return truth if self.for_c else f"np.bool_({truth})"
            case "uniform":
                return "float(a)" if self.for_c else f"{dtype}(a)"
            case "require":
                return f"rt.require(lambda: a, {literal(node.value)}) is None"
            case "attempt" | "refusal":
                return "a"
            case "position":
                return "np.arange(a)"
            case "spread":
                return "rt.spread(a, b)"
            case "cast":
                return f"a.astype({dtype})"
            case "narrow":
                return f"rt.narrow(a, '{node.value}')"
        return "rt.stop_gradient(a)"  # the result of a non-differentiable op

    def call(self, node: Node, args: list[ast.expr]) -> ast.expr:
        function = FUNCTIONS[node.op]
        if node.level == Level.HOST:
            if function.python:
                return filled(function.python, *args)
            if node.kind == "f":
                pairs = zip(node.args, args, strict=True)
                args = [_as_float(arg, code) for arg, code in pairs]
            return filled("a.item()", filled(function.numpy, *args))
        return filled(function.numpy, *args)
