"""Replaces spellings that overflow or cancel with equal ones that do not.

It runs before derivatives are taken, so they start from the stable form too.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence

from .exponentials import Exponentials
from .expressions import OPERATORS, evaluate, parsed
from .ir import Graph, Level, Node, reachable
from .promotion import cast

Bindings = dict[str, Node]

# A whole number leaves `a - shift` exact where it matters, and rows that need none get none.
_SHIFT = "(shift := ceil(top) if isfinite(top := _peak(a)) and not 0 <= top <= exp_limit else 0)"
_SHIFTED = f"(weight := exp(a - {_SHIFT}))"
_NEAR_ONE = "log1p(rest) if abs(rest := {0}) < 0.5 else y"

# The first match wins. Operands are rewritten before their users, and + and * commute.
# `n` is the length of the row, and `c` is anything but a sum of exponentials.
# Exponentials rescales the quotients and logarithms that are left, and `y`, the match itself.
_RULES = (
    ("exp(a) - 1", "expm1(a)"),
    ("exp(a) + -1", "expm1(a)"),
    ("1 - exp(a)", "0 - expm1(a)"),
    ("b * exp(a) - b", "b * expm1(a)"),
    ("exp2(a) - 1", f"expm1(a * {math.log(2)}) if abs(a) < 0.5 else exp2(a) - 1"),
    ("2 ** a - 1", f"expm1(a * {math.log(2)}) if abs(a) < 0.5 else 2 ** a - 1"),
    ("10 ** a - 1", f"expm1(a * {math.log(10)}) if abs(a) < 0.5 else 10 ** a - 1"),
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
    ("(0 - expm1(a)) / (1 + exp(a))", "tanh(0 - 0.5 * a)"),
    ("(exp(a) - exp(-a)) / (exp(a) + exp(-a))", "tanh(a)"),
    ("c / (1 + exp(a))", "c * sigmoid(-a)"),
    *(
        row
        for power in ("exp2({})", "2 ** {}", "10 ** {}")
        for up, down in [(power.format("a"), power.format("-a"))]
        for row in (
            (f"{up} / (1 + {up})", f"1 / (1 + {down}) if a > 0 else y"),
            (f"c / (1 + {up})", f"c * ({down} / (1 + {down})) if a > 0 else y"),
        )
    ),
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
    *(
        (f"log(1 {p} a {q} b)", _NEAR_ONE.format(f"{p} a {q} b"))
        for p, q in ("++", "+-", "-+", "--")
    ),
    *(
        (f"log{base}(1 {p} a)", f"log1p(0 {p} a) / {math.log(base)} if abs(a) < 0.25 else y")
        for base in (2, 10) for p in "+-"
    ),
    ("log(cosh(a))", f"abs(a) - {math.log(2)} if abs(a) > 20 else log1p(2 * sinh(0.5 * a) ** 2)"),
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
        self.exponentials = Exponentials(graph)
        self.noted: set[Node] = set()

    def __call__(self, roots: Sequence[Node]) -> list[Node]:
        order = [n for n in reachable(roots, self.stable.__contains__) if n not in self.stable]
        for node in filter(_is_float_tensor, order):
            if any(any(_matches(parsed(text), node, {})) for text in _COMPENSATED):
                self.compensated.update(arg for arg in node.args if arg.op != "const")
        for node in order:
            written = rebuilt = self.graph.with_args(node, (self.stable[arg] for arg in node.args))
            if _is_float_tensor(node) and self.compensated.isdisjoint(node.args):
                rebuilt = self.replacement(written)
            if node.op in ("max", "min") or not self.shifted.isdisjoint(written.args):
                self.shifted.add(rebuilt)
            self.stable[node] = rebuilt
            self.note_exponentials(rebuilt)
        return [self.stable[root] for root in roots]

    def note_exponentials(self, root: Node) -> None:
        for node in reachable([root], self.noted.__contains__):
            is_tame = node.op in ("exp", "expm1") and self.is_tame(node.args[0])
            if node not in self.noted and _is_float_tensor(node) and not is_tame:
                self.exponentials.note(node)
            self.noted.add(node)

    def is_tame(self, exponent: Node) -> bool:
        """An author who has kept it in range should not pay for that again."""
        return exponent in self.shifted or any(_matches(parsed("-absolute(a)"), exponent, {}))

    def replacement(self, node: Node) -> Node:
        size = {"n": cast(self.graph, self.graph.size, self.graph.real)} if self.graph.size else {}
        for pattern, stable in _RULES:
            for bound in _matches(parsed(pattern), node, size):
                if self.suits(stable, bound):
                    if stable.endswith("else y"):
                        bound["y"] = self.exponentials.rescaled(node)
                    node = evaluate(self.graph, stable, **bound)
                    self.note_exponentials(node)
                    return self.exponentials.rescaled(node) if node.op == "log1p" else node
        return self.exponentials.rescaled(node)

    def suits(self, stable: str, bound: Bindings) -> bool:
        if bound.get("c") in self.exponentials.found:
            return False
        return _SHIFT not in stable or bound["a"] not in self.shifted


def _is_float_tensor(node: Node) -> bool:
    return node.kind == "f" and node.level > Level.HOST
