"""Replaces spellings that overflow or cancel with equal ones that do not.

It runs before derivatives are taken, so they start from the stable form too.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence

from ..ir import functions as fn
from ..ir.expressions import OPERATORS, evaluate, parsed
from ..ir.graph import Graph, Node, reachable
from ..ir.kinds import Kind
from .exponentials import Exponentials, rounded

Bindings = dict[str, Node]

_EXTREMES = fn.MAX, fn.MIN, fn.PEAK, fn.LARGEST, fn.SMALLEST
_NEAR_ONE = "log1p(rest) if abs(rest := {0}) < 0.5 else y"

# Pairs of a pattern and its stable replacement. The first match wins. Operands are rewritten before
# their users, and + and * commute. `c` is anything but a sum of exponentials, and `y` is the
# matched expression itself. exponentials.py keeps `y` in range, as it does the quotients and
# logarithms that are left.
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
        rule
        for power in ("exp2({})", "2 ** {}", "10 ** {}")
        for up, down in [(power.format("a"), power.format("-a"))]
        for rule in (
            (f"{up} / (1 + {up})", f"1 / (1 + {down}) if a > 0 else y"),
            (f"c / (1 + {up})", f"c * ({down} / (1 + {down})) if a > 0 else y"),
        )
    ),
    ("exp(a) / ((1 + exp(a)) * (1 + exp(a)))", "sigmoid(a) * sigmoid(-a)"),
    ("exp(a) / (exp(a) + exp(b))", "sigmoid(_wide(a - b))"),

    ("log1p(exp(-absolute(a)))", "log1p(exp(-absolute(a)))"),  # stable as it is
    ("log1p(exp(a))", "softplus(a)"),
    ("log(1 + exp(a))", "softplus(a)"),
    ("log(sigmoid(a))", "0 - softplus(-a)"),
    ("log(exp(a) + exp(b))", "logaddexp(_wide(a), _wide(b))"),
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

# Patterns that must stay as written. Kahan's log1p and expm1 use a rounded value twice, so that its
# error cancels.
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
            if node.op is Kind.CONST and node.value == ast.literal_eval(pattern):
                yield bound
        case _:
            name, operands = _parts(pattern)
            op = fn.FUNCTIONS[name]
            if op is fn.SIGMOID and node.op is fn.ROUNDED:  # then the replacement is wide too
                node = node.args[0]
            if node.op is not op:
                return
            commutes = op in (fn.ADD, fn.MULTIPLY)
            for args in (node.args, node.args[::-1]) if commutes else (node.args,):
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
        def is_done(node: Node) -> bool:
            return node in self.stable or node.op is fn.ROUNDED

        order = [node for node in reachable(roots, is_done) if not is_done(node)]
        for node in filter(self.is_real_tensor, order):
            if any(any(_matches(parsed(text), node, {})) for text in _COMPENSATED):
                self.compensated.update(arg for arg in node.args if arg.op is not Kind.CONST)
        for node in order:
            written = rebuilt = self.graph.with_args(
                node, (self.stable.get(a, a) for a in node.args)
            )
            if self.is_real_tensor(node) and self.compensated.isdisjoint(node.args):
                rebuilt = self.replacement(written)
            numbers = (arg for arg in written.args if arg.type_kind != "b")
            if node.op in _EXTREMES or not self.shifted.isdisjoint(numbers):
                self.shifted.add(rebuilt)
            self.stable[node] = rebuilt
            self.note_exponentials(rebuilt)
        return [self.stable.get(root, root) for root in roots]

    def note_exponentials(self, root: Node) -> None:
        for node in reachable([root], self.noted.__contains__):
            if node not in self.noted and self.is_real_tensor(node) and not node.is_wide:
                is_tame = node.op in (fn.EXP, fn.EXPM1) and self.is_tame(node.args[0])
                self.exponentials.note(node, is_tame)
            self.noted.add(node)

    def is_tame(self, exponent: Node) -> bool:
        """Whether the author has kept exp(exponent) from overflowing, so it need not be wide."""
        return exponent in self.shifted or any(_matches(parsed("-absolute(a)"), exponent, {}))

    def replacement(self, node: Node) -> Node:
        in_range = self.exponentials.in_range
        for pattern, stable in _RULES:
            for bound in _matches(parsed(pattern), node, {}):
                if not self.exponentials.may_overflow(bound.get("c")):
                    if stable.endswith("else y"):
                        bound["y"] = in_range(node)
                    node = rounded(self.graph, evaluate(self.graph, stable, **bound))
                    self.note_exponentials(node)
                    return in_range(node) if node.op is fn.LOG1P else node
        return in_range(node)

    def is_real_tensor(self, node: Node) -> bool:
        return node.type == self.graph.real
