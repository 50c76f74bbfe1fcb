"""Replaces spellings that overflow or cancel with equal ones that do not.

It runs before derivatives are taken, so they start from the stable form too.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from .expressions import OPERATORS, evaluate, parsed
from .ir import Graph, Level, Node, reachable
from .promotion import cast

Bindings = dict[str, Node]

# A whole number leaves `a - shift` exact where it matters, and rows that need none get none.
_SHIFT = "(shift := ceil(top) if isfinite(top := _peak(a)) and not 0 <= top <= exp_limit else 0)"
_SHIFTED = f"(weight := exp(a - {_SHIFT}))"

# The first match wins. Operands are rewritten before their users, and + and * commute.
# `n` is the length of the row.
_RULES = (
    ("exp(a) - 1", "expm1(a)"),
    ("exp(a) + -1", "expm1(a)"),
    ("1 - exp(a)", "0 - expm1(a)"),
    ("c * exp(a) - c", "c * expm1(a)"),
    ("1 - sigmoid(a)", "sigmoid(-a)"),
    ("1 + tanh(a)", "2 * sigmoid(2 * a)"),
    ("1 - tanh(a)", "2 * sigmoid(-2 * a)"),
    ("0.5 + 0.5 * tanh(a)", "sigmoid(2 * a)"),
    ("0.5 + tanh(a) / 2", "sigmoid(2 * a)"),
    ("1 + erf(a)", "erfc(-a)"),
    ("1 - erf(a)", "erfc(a)"),
    ("0.5 + 0.5 * erf(a)", "0.5 * erfc(-a)"),

    ("1 / (1 + exp(a))", "sigmoid(-a)"),
    ("exp(a) / (1 + exp(a))", "sigmoid(a)"),
    ("c * exp(a) / (1 + exp(a))", "c * sigmoid(a)"),
    ("expm1(a) / (1 + exp(a))", "tanh(0.5 * a)"),
    ("c / (1 + exp(a))", "c * sigmoid(-a)"),
    ("exp(a) / ((1 + exp(a)) * (1 + exp(a)))", "sigmoid(a) * sigmoid(-a)"),
    ("exp(a) / (exp(a) + exp(b))", "sigmoid(a - b)"),
    ("exp(a) / sum(exp(a))", f"{_SHIFTED} / sum(weight)"),
    ("c * exp(a) / sum(exp(a))", f"c * ({_SHIFTED} / sum(weight))"),

    ("log1p(exp(-absolute(a)))", "log1p(exp(-absolute(a)))"),  # stable as it is
    ("log1p(exp(a))", "softplus(a)"),
    ("log(1 + exp(a))", "softplus(a)"),
    ("log(sigmoid(a))", "0 - softplus(-a)"),
    ("log(exp(a) + exp(b))", "logaddexp(a, b)"),
    ("log(sum(exp(a)))", f"log(sum({_SHIFTED})) + shift"),
    ("log(sum(exp(a)) / n)", f"log(mean({_SHIFTED})) + shift"),
    ("log(exp(a) / sum(exp(a)))",
     "log(share) if (share := exp(a) / sum(exp(a))) >= tiny else a - log(sum(exp(a)))"),
    ("log(expm1(a))", "a + log1p(-exp(-a)) if a > 1 else log(expm1(a))"),
    ("log(0 - expm1(a))", "log1p(0 - exp(a)) if a < -1 else log(0 - expm1(a))"),
    ("log(1 + a)", "log1p(a)"),
    ("log(1 - a)", "log1p(0 - a)"),
)  # fmt: skip

# Kahan's log1p and expm1 use a rounded value twice, so that its error cancels.
_COMPENSATED = ("(1 + a) - 1", "1 - (1 - a)", "(1 - a) - 1", "log(exp(a))")


def _parts(pattern: ast.expr) -> tuple[str, list[ast.expr]]:
    match pattern:
        case ast.BinOp(left, op, right):
            return OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand):
            return OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(name), args):
            return name, args
    raise AssertionError(ast.unparse(pattern))


def _matches(pattern: ast.expr, node: Node, bound: Bindings) -> Iterator[Bindings]:
    match pattern:
        case ast.Name(name):
            if bound.get(name, node) is node:
                yield {**bound, name: node}
        case ast.Constant() | ast.UnaryOp(_, ast.Constant()):
            if node.op == "const" and node.value == ast.literal_eval(pattern):
                yield bound
        case _:
            op, operands = _parts(pattern)
            if node.op != op:
                return
            for args in (node.args, node.args[::-1]) if op in ("add", "multiply") else (node.args,):
                for found in _matches(operands[0], args[0], bound):
                    yield from _matches(operands[1], args[1], found) if args[1:] else (found,)


class Stabilizer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.stable: dict[Node, Node] = {}
        self.compensated: set[Node] = set()
        self.shifted: set[Node] = set()  # values that depend on a row's max or min

    def __call__(self, roots: Sequence[Node]) -> list[Node]:
        order = [n for n in reachable(roots, self.stable.__contains__) if n not in self.stable]
        for node in filter(_is_float_tensor, order):
            if any(any(_matches(parsed(text), node, {})) for text in _COMPENSATED):
                self.compensated.update(arg for arg in node.args if arg.op != "const")
        for node in order:
            rebuilt = self.graph.with_args(node, (self.stable[arg] for arg in node.args))
            if _is_float_tensor(node) and self.compensated.isdisjoint(node.args):
                rebuilt = self.replacement(rebuilt)
            if node.op in ("max", "min") or any(self.stable[a] in self.shifted for a in node.args):
                self.shifted.add(rebuilt)
            self.stable[node] = rebuilt
        return [self.stable[root] for root in roots]

    def replacement(self, node: Node) -> Node:
        size = {"n": cast(self.graph, self.graph.size, self.graph.real)} if self.graph.size else {}
        for pattern, stable in _RULES:
            for bound in _matches(parsed(pattern), node, size):
                # An author who has shifted the row already should not pay for another sweep.
                if _SHIFT not in stable or bound["a"] not in self.shifted:
                    return evaluate(self.graph, stable, **bound)
        return node


def _is_float_tensor(node: Node) -> bool:
    return node.kind == "f" and node.level > Level.HOST
