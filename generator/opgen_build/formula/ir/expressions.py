"""Turns expressions in Python syntax into nodes, for the compiler's own rules and for specs."""

from __future__ import annotations

import ast
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from . import builder
from .functions import FUNCTIONS, REDUCTIONS, Typing
from .graph import PY_BOOL, PY_INT, Graph, Level, Node
from .kinds import Kind
from .promotion import cast

CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide",
    ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power",
    ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift", ast.RShift: "right_shift", ast.USub: "negative",
    ast.UAdd: "positive", ast.Invert: "invert", ast.Not: "logical_not",
    ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal",
    ast.Eq: "equal", ast.NotEq: "not_equal",
}  # fmt: skip
# Limits of each floating type, which only opgen's own expressions can name. `exp_limit` is low
# enough that a long row of exp(exp_limit) still has a finite sum.
_FLOAT_LIMITS = {
    real: {"tiny": tiny, "huge": huge, "log_huge": math.log(huge) // 1, "exp_limit": exp_limit}
    for real, tiny, huge, exp_limit in (
        ("float32", 2.0**-126, (2 - 2.0**-23) * 2.0**127, 60.0),
        ("float64", sys.float_info.min, sys.float_info.max, 680.0),
    )
}


@cache
def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def evaluate(graph: Graph, text: str, **names: Node) -> Node:
    """Builds the nodes for one of the compiler's own expressions, such as a slope."""
    return _TableEvaluator(graph, names).value(parsed(text))


class Evaluator(ABC):
    def __init__(self, graph: Graph, names: Mapping[str, Node]) -> None:
        self.graph = graph
        self.names = dict(names)
        self.guards: list[Node] = []  # the host conditions under which this branch is taken
        self.is_masked = False  # whether this branch also depends on a tensor's condition
        # The operands of comparisons, evaluated once: `a < b < c` and `b in (a, c)` read b twice.
        self.compared: dict[ast.expr, Node] = {}

    def value(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(bool() | int() | float() | str() | None as constant):
                return self.graph.literal(constant)
            case ast.Name(name):
                return self.lookup(name)
            case ast.BinOp(_, op) if type(op) in OPERATORS:
                return self.chain(node)
            case ast.UnaryOp(op, operand):
                return self.apply(OPERATORS[type(op)], [self.value(operand)])
            case ast.BoolOp(op, [first, *rest]):
                return self.logic(isinstance(op, ast.And), self.value(first), rest)
            case ast.Compare(left, ops, rights):
                result = self.compare(left, ops[0], rights[0])
                for link in zip(rights, ops[1:], rights[1:], strict=False):
                    with self.only_if(result, True):
                        test = self.compare(*link)
                    result = self.apply("logical_and", [result, test])
                return result
            case ast.IfExp(test, yes, no) | ast.Call(ast.Name("where"), [test, yes, no], []):
                return self.choose(self.value(test), yes, no)
            case ast.Call(ast.Name(name)):
                return self.call(name, node)
        return self.other(node)

    @abstractmethod
    def other(self, node: ast.expr) -> Node:
        """Evaluates any syntax that `value` does not handle."""

    def lookup(self, name: str) -> Node:
        return self.names[name] if name in self.names else self.graph.literal(CONSTANTS[name])

    def chain(self, node: ast.BinOp) -> Node:
        """Walks a + b + c + ... in a loop, since a long sum nests deeply."""
        steps = [node]
        while isinstance(left := steps[-1].left, ast.BinOp) and type(left.op) in OPERATORS:
            steps.append(left)
        result = self.value(steps[-1].left)
        for step in reversed(steps):
            result = self.apply(OPERATORS[type(step.op)], [result, self.value(step.right)])
        return result

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Node:
        for side in left, right:
            if side not in self.compared:
                self.compared[side] = self.value(side)
        return self.apply(OPERATORS[type(op)], [self.compared[left], self.compared[right]])

    @contextmanager
    def only_if(self, condition: Node, truth: bool) -> Iterator[None]:
        outer = self.guards, self.is_masked
        if condition.level == Level.HOST:
            guard = condition if truth else self.apply("logical_not", [condition])
            self.guards = [*self.guards, guard]
        else:
            self.is_masked = True
        try:
            yield
        finally:
            self.guards, self.is_masked = outer

    def logic(self, conjunction: bool, result: Node, rest: Sequence[ast.expr]) -> Node:
        for operand in rest:
            if result.op is Kind.LITERAL:
                result = self.value(operand) if bool(result.value) == conjunction else result
                continue
            with self.only_if(result, conjunction):
                right = self.value(operand)
            result = self.apply("logical_and" if conjunction else "logical_or", [result, right])
        return result

    def choose(self, condition: Node, yes: ast.expr, no: ast.expr) -> Node:
        if condition.op is Kind.LITERAL:
            return self.value(yes if condition.value else no)
        branches = []
        for truth, branch in (True, yes), (False, no):
            with self.only_if(condition, truth):
                branches.append(self.value(branch))
        for index, truth in enumerate((True, False)):
            if self.meets_integers(branches[index], branches):
                with self.only_if(condition, truth):
                    branches[index] = self.defused(branches[index])
        return builder.where(self.graph, condition, *branches)

    def call(self, name: str, call: ast.Call) -> Node:
        return self.built_in(name, [self.value(arg) for arg in call.args])

    def built_in(self, name: str, args: list[Node]) -> Node:
        if name in REDUCTIONS or name == "mean":
            return builder.reduce(self.graph, name, args[0])
        if name == "arange":
            return self.graph.node(Kind.POSITION, args, "int64", Level.ROW)
        if FUNCTIONS[name].typing is Typing.LOGIC:  # unlike `and` and `or`, these give bools
            args = [builder.truth(self.graph, a) if a.level == Level.HOST else a for a in args]
        return self.apply(name, args)

    def apply(self, name: str, args: list[Node]) -> Node:
        function, graph = FUNCTIONS[name], self.graph
        on_host = all(arg.level == Level.HOST for arg in args)
        if function.macro:
            if function.typing is Typing.FLOAT:
                one = graph.literal(1.0)
                args = [
                    self.apply("multiply", [arg, one]) if on_host else cast(graph, arg, graph.real)
                    for arg in args
                ]
            return evaluate(graph, function.macro, **dict(zip("abc", args, strict=False)))
        if function.float_macro and not on_host and args[0].type_kind == "f":
            return evaluate(graph, function.float_macro, a=args[0])
        if on_host and function.raises:
            args = [self.defused(arg) for arg in args]
        elif function.typing in (Typing.SAME, Typing.WHOLE):
            args = [self.defused(arg) if self.meets_integers(arg, args) else arg for arg in args]
        return builder.call(graph, function, args)

    def meets_integers(self, operand: Node, operands: Sequence[Node]) -> bool:
        """Whether `operand` is a Python integer that must fit in the other operands' dtype."""
        on_host = all(node.level == Level.HOST for node in operands)
        return operand.type == PY_INT and not on_host and all(n.type_kind != "f" for n in operands)

    def defused(self, operand: Node) -> Node:
        """`operand` where this branch is taken, and a harmless 1 where it is not.

        Python computes host values before the kernel runs, even in untaken branches, where they
        must not raise.
        """
        for guard in self.guards if operand.op is not Kind.LITERAL else ():
            operand = builder.where(self.graph, guard, operand, self.graph.literal(1))
        return operand

    def on_host(self, template: str, args: Sequence[Node], dtype: str = PY_BOOL) -> Node:
        return self.graph.node(Kind.PYTHON, args, dtype, Level.HOST, template)


class _TableEvaluator(Evaluator):
    def lookup(self, name: str) -> Node:
        limits = _FLOAT_LIMITS[self.graph.real]
        return self.graph.literal(limits[name]) if name in limits else super().lookup(name)

    def other(self, node: ast.expr) -> Node:
        assert isinstance(node, ast.NamedExpr)
        self.names[node.target.id] = self.value(node.value)
        return self.names[node.target.id]
