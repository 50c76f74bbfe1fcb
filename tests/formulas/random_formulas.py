"""Seeded random formulas, and an interpreter for them in mpmath that shares no code with opgen."""

import ast
import random
import re

import mpmath as mp
import numpy as np

from formulas.kit import op

# Each keeps its operands in its domain, or leaves it only in an untaken branch. The odd
# constants keep a comparison of two equal values off its edge.
ELEMENTWISE = [
    "A + B", "A - B", "A * B", "-A", "A * s", "A / k", "A + 0.3", "2 - A", "A * (s - 1 / k)",
    "A / (1.5 + cos(B))", "A / (1 + exp(-tanh(B)))", "tanh(A) ** 2", "sin(A) ** 3", "cos(A) ** k",
    "(2 + sin(A)) ** cos(B)", "(1.2 + sin(A)) ** -1.5", "tanh(A)", "sin(A)", "arctan(A)", "erf(A)",
    "sigmoid(A)", "softplus(A)", "arcsinh(A)", "exp(sin(A)) - 1", "log(1 + exp(A))",
    "log(1 + A * A)", "rsqrt(A * A + s)", "hypot(A, 2 + sin(B))", "arctan2(A, 2 + cos(B))",
    "logaddexp(A, B)", "abs(A + 0.113)", "maximum(A, B + 0.071)", "minimum(A, 0.419)",
    "clip(A, -0.613, 0.827)", "floor(A + 0.137) * B", "(A + 0.137) % 1.5", "(A > 0.211) * B",
    "A if B > C + 0.137 else C", "where(A < 0.319, B, 1)", "A if flag else B",
    "sqrt(A) if A > 0.213 else B", "log(A - 0.1) if A > 0.413 and B < 0.717 else C",
    "B if A > -0.311 or not flag else 1 / sqrt(-A)", "arcsin(A) * B if -0.811 < A < 0.813 else C",
    "A if w is None else A * w", "A / (1 + B * B * s)", "1 / (2 + (A * B) ** 2 + A**6 / k)",
    "1 / (1 + 2 / (1 + A * A))", "A / (B * B * B) if B > 0.713 else C", "ops.wave(A)",
    "A / (2 + s * exp(B))", "log(exp(A) + exp(B) + (C > 0.211) * exp(C))",
    "(exp(A) - 1) / (1 + exp(B)) ** 2", "log(1 + exp(A) + B * B)",
]  # fmt: skip
OVER_A_ROW = [
    "sum(R) / n", "mean(R)", "max(R)", "min(R)", "prod(1 + sin(R) / 2)", "log(sum(exp(R)))",
    "mean(R * arange(n))", "sum(R > 0.117) * A / n", "R - mean(R)", "exp(R) / sum(exp(R))",
    "R * rsqrt(mean(R * R) + s)", "mean(sqrt(R) if R > 0.213 else A)",
    "R / sqrt(mean(R)) if mean(R) > 0.313 and R > 0.117 else A",
    "R / (1 + sum(R * R))", "log(1 + sum(A * A * exp(R)))", "exp(A) / (exp(R) + mean(exp(R)))",
    "ops.spread(R)",
]  # fmt: skip
# Their written gradients are the true ones.
CALLEES = {
    "wave": op("y = exp(sin(x))", grad="x.grad = y.grad * y * cos(x)"),
    "spread": op(
        "y = (x - mean(x)) ** 2", "x:", "y:",
        grad="t = 2 * (x - mean(x)) * y.grad\nx.grad = t - mean(t)",
    ),
}  # fmt: skip


def random_formula(seed, has_rows):
    """Statements over x, b, optional w, and the attributes s, k and flag, that end with y.

    With `has_rows`, x and w have a core dimension, and z is a return without one.
    """
    draw = random.Random(seed)
    names = ["x", "x", "b"]

    def expression(depth):
        if depth == 0 or draw.random() < 0.1:
            return draw.choice(names[-3:] if draw.random() < 0.5 else names)
        text = draw.choice(OVER_A_ROW if has_rows and draw.random() < 0.35 else ELEMENTWISE)
        operands = {letter: f"({expression(depth - 1)})" for letter in "ABCR" if letter in text}
        if "R" in operands:
            operands["R"] = f"({operands['R']} + x / 3)"
        return "".join(operands.get(letter, letter) for letter in text)

    lines = []
    for name in "t", "u", "v":
        lines.append(f"{name} = {expression(2)}")
        names.append(name)
    lines.append(f"y = ({expression(2)}) + t * u")
    last = f"({expression(1)}) + v"
    lines.append(f"z = mean({last} + x)" if has_rows else f"z = {last}")
    return ast.unparse(ast.parse("\n".join(lines)))


FUNCTIONS = {
    **vars(mp),
    "arctan": mp.atan, "arcsin": mp.asin, "arcsinh": mp.asinh, "arctan2": mp.atan2, "abs": abs,
    "maximum": max, "minimum": min,
    "clip": lambda a, low, high: min(max(a, low), high),
    "where": lambda condition, a, b: a if condition else b,
    "sigmoid": lambda a: 1 / (1 + mp.exp(-a)),
    "softplus": lambda a: mp.log(1 + mp.exp(a)),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "rsqrt": lambda a: 1 / mp.sqrt(a),
}  # fmt: skip
REDUCTIONS = {
    "sum": sum,
    "max": max,
    "min": min,
    "prod": mp.fprod,
    "mean": lambda r: sum(r) / len(r),
}


class _Reductions(ast.NodeTransformer):
    """Lets a reduction evaluate its operand at each position, and remember the result."""

    def visit_Call(self, node):
        if isinstance(node.func, ast.Attribute):
            body = CALLEES[node.func.attr]["formula"].removeprefix("y = ")
            text = re.sub(r"\bx\b", f"({ast.unparse(node.args[0])})", body)
            return self.visit(ast.parse(text, mode="eval").body)
        self.generic_visit(node)
        if node.func.id == "arange":
            return ast.Name("position")
        if node.func.id not in REDUCTIONS:
            return node
        return ast.parse(f"reduced({node.func.id!r}, {ast.unparse(node.args[0])!r})").body[0].value


def interpreter(formula):
    """A function of one row of x and w, and of the other arguments, that gives y and z."""
    statements = ast.unparse(_Reductions().visit(ast.parse(formula))).split("\n")
    statements = [compile(statement, "<formula>", "exec") for statement in statements]

    def run(x, b, w, **attributes):
        totals = {}

        def reduced(name, text):
            if (name, text) not in totals:
                totals[name, text] = REDUCTIONS[name]([eval(text, scope) for scope in scopes])
            return totals[name, text]

        shared = {**FUNCTIONS, **attributes, "b": b, "n": len(x), "reduced": reduced}
        scopes = [
            {**shared, "position": i, "x": x[i], "w": None if w is None else w[i]}
            for i in range(len(x))
        ]
        for statement in statements:
            for scope in scopes:
                exec(statement, scope)
        return np.array([[mp.mpf(scope[name]) for scope in scopes] for name in "yz"])

    return run
