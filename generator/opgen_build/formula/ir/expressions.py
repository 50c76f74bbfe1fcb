"""Applies the table's functions to nodes, and reads the compiler's own expressions."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from . import builder
from .functions import FUNCTIONS, NO_OTHER_ZERO, REDUCTIONS, Typing
from .graph import PY_BOOL, PY_INT, Graph, Level, Node, is_half, part_type
from .indices import reduced, substituted
from .kinds import Kind
from .promotion import cast, common_type, float_type, widened_half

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
# enough that a long row of exp(exp_limit) still has a finite sum. The squares of numbers between
# `small` and `large` are in range, and `growing` and `shrinking` bring the others there.
_FLOAT_LIMITS = {
    real: {
        "tiny": tiny, "huge": huge, "log_huge": math.log(huge) // 1, "exp_limit": exp_limit,
        "small": 2.0**small, "large": 2.0**large, "growing": 2.0**step, "shrinking": 2.0**-step,
    }
    for real, tiny, huge, exp_limit, small, large, step in (
        ("float32", 2.0**-126, (2 - 2.0**-23) * 2.0**127, 60.0, -36, 44, 83),
        ("float64", sys.float_info.min, sys.float_info.max, 680.0, -400, 400, 600),
    )
}  # fmt: skip


# `_others` in loops. Only its derivatives need `units`, a product of its own for each element. A
# kernel takes just one derivative, in which dividing by an element loses digits only if its
# reciprocal outweighs the others'. At most 8 do, zeros included, so the cost stays linear.
_UNIT = "((a if isfinite(a) else 1.0) / _stop(a if isfinite(a) and a != 0 else 1.0))"
_OTHERS = f"""(
    (
        units if _is_traced(a) or 9 * (weight := 1 / maximum(abs(a), small)) > sum(weight)
        else prod({_UNIT}) / {_UNIT} if a != 0 else 0.0
    )
    if _any(_nonzero(a - _stop(a)) and isfinite(a)) else {NO_OTHER_ZERO}
)"""


@cache
def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def evaluate(graph: Graph, text: str, **names: Node) -> Node:
    """Builds the nodes for one of the compiler's own expressions, such as a slope."""
    return _TableEvaluator(graph, names).value(parsed(text))


def evaluate_over(graph: Graph, text: str, counters: Sequence[Node], **names: Node) -> Node:
    """Like `evaluate`, with reductions that run over `counters` in place of the row."""
    return _TableEvaluator(graph, names, counters).value(parsed(text))


class Arithmetic:
    """Applies functions to nodes, in a branch that may not be taken."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.guards: list[Node] = []  # the host conditions under which this branch is taken
        self.is_masked = False  # whether this branch also depends on a tensor, or is in a loop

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

    def where(self, condition: Node, yes: Node, no: Node) -> Node:
        branches = [yes, no]
        for index, truth in enumerate((True, False)):
            if self.meets_integers(branches[index], branches):
                with self.only_if(condition, truth):
                    branches[index] = self.defused(branches[index])
        return builder.where(self.graph, condition, *branches)

    def call(self, name: str, args: Sequence[Node]) -> Node:
        """Like `apply`, for a function that is called by name."""
        if FUNCTIONS[name].typing is Typing.LOGIC:  # unlike `and` and `or`, these give bools
            args = [builder.truth(self.graph, a) if a.level == Level.HOST else a for a in args]
        return self.apply(name, args)

    def apply(self, name: str, args: Sequence[Node]) -> Node:
        function, graph = FUNCTIONS[name], self.graph
        on_host = all(arg.level == Level.HOST for arg in args)
        if any(is_half(arg.type) for arg in args):
            return self.on_halves(name, args)
        if function.macro:
            if function.typing is Typing.FLOAT:
                one, dtype = graph.literal(1.0), float_type(graph, args)
                args = [
                    self.apply("multiply", [arg, one]) if on_host else cast(graph, arg, dtype)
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

    def on_halves(self, name: str, args: Sequence[Node]) -> Node:
        """A function of 16-bit floats. As in NumPy, it is computed in float32 and rounded."""
        graph, dtype = self.graph, common_type(self.graph, args)
        result = self.apply(name, [widened_half(graph, cast(graph, arg, dtype)) for arg in args])
        return cast(graph, result, dtype) if result.type_kind == "f" else result

    def meets_integers(self, operand: Node, operands: Sequence[Node]) -> bool:
        """Whether `operand` is a Python integer that must fit in the other operands' dtype."""
        on_host = all(node.level == Level.HOST for node in operands)
        return operand.type == PY_INT and not on_host and not any(n.is_inexact for n in operands)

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


class _TableEvaluator(Arithmetic):
    """Reads the little that the compiler's own expressions need: they have no arrays."""

    def __init__(
        self, graph: Graph, names: Mapping[str, Node], counters: Sequence[Node] = ()
    ) -> None:
        super().__init__(graph)
        self.names, self.counters = dict(names), counters

    def value(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(constant):
                return self.graph.literal(constant)
            case ast.Name(name):
                return self.lookup(name)
            case ast.Tuple(steps):
                return [*map(self.value, steps)][-1]
            case ast.NamedExpr(ast.Name(name), value):
                self.names[name] = self.value(value)
                return self.names[name]
            case ast.BinOp(left, op, right):
                return self.apply(OPERATORS[type(op)], [self.value(left), self.value(right)])
            case ast.UnaryOp(op, operand):
                return self.apply(OPERATORS[type(op)], [self.value(operand)])
            case ast.Compare(left, [op], [right]):
                return self.apply(OPERATORS[type(op)], [self.value(left), self.value(right)])
            case ast.Compare(left, ops, rights):
                links = zip([left, *rights], ops, rights, strict=False)
                return self.logic(True, [ast.Compare(a, [op], [b]) for a, op, b in links])
            case ast.BoolOp(op, operands):
                return self.logic(isinstance(op, ast.And), operands)
            case ast.IfExp(test, yes, no) | ast.Call(ast.Name("where"), [test, yes, no]):
                return self.choose(self.value(test), yes, no)
            case ast.Call(ast.Name(name), [operand]) if name in REDUCTIONS:
                return self.total(name, self.value(operand))
            case ast.Call(ast.Name(name), [operand]) if self.counters and FUNCTIONS[name].mixes_row:
                return self.others(self.value(operand))
            case ast.Call(ast.Name(name), args):
                return self.call(name, [self.value(arg) for arg in args])
        raise AssertionError(ast.unparse(node))

    def total(self, name: str, operand: Node) -> Node:
        if not self.counters:
            return builder.reduce(self.graph, name, operand)
        for counter in reversed(self.counters):
            operand = reduced(self.graph, REDUCTIONS[name], operand, counter)
        return operand

    def others(self, a: Node) -> Node:
        """`_others` along a counter, as a product, so that it has derivatives."""
        graph, [counter] = self.graph, self.counters
        other = graph.counter(counter.args[0])
        b = substituted(graph, a, {counter.number: other})
        factor = evaluate(graph, f"{_UNIT} if j != k else 1.0", a=b, j=counter, k=other)
        units = reduced(graph, REDUCTIONS["prod"], factor, other)
        return evaluate_over(graph, _OTHERS, [counter], a=a, units=units)

    def lookup(self, name: str) -> Node:
        if name in self.names:
            return self.names[name]
        real = part_type(self.names["a"].type) if "a" in self.names else ""
        if (limits := _FLOAT_LIMITS.get(real)) and name in ("growing", "shrinking"):
            return self.graph.const(limits[name], real)
        return self.graph.literal((CONSTANTS | (limits or _FLOAT_LIMITS[self.graph.real]))[name])

    def logic(self, conjunction: bool, operands: Sequence[ast.expr]) -> Node:
        result = self.value(operands[0])
        for operand in operands[1:]:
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
        return self.where(condition, *branches)
