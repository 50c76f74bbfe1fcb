"""Seeded random formulas that are rich in the stable spellings, and extreme inputs for them."""

import ast
import functools
import random
import re

import numpy as np

import opgen
from formulas.kit import FLOATS, op

# A and B are exponents, R and S are exponents along the row, W and V are weights, and P and Q are
# positive. A letter stands for the same text throughout its entry.
GRAMMAR = {
    "AB": ["a", "b", "x", "z", "-a", "-x", "2 * x", "a / 2", "x - a", "a + z", "L"],
    "RS": ["x", "x", "z", "-x", "x / 2", "x - a", "x + z", "log(exp(x) / sum(exp(x)))"],
    "WV": ["w", "w", "v", "c", "c", "1.0 if keep else 0.0", "3", "0.5", "w * v", "1 - c"],
    "PQ": [
        "exp(A)", "exp(A)", "W * exp(A)", "exp(A) + exp(B)", "1 + exp(A)", "W + exp(A)",
        "W * exp(A) + V * exp(B)", "exp(A) + exp(B) + exp(a)", "exp(A) if keep else 0", "cosh(A)",
        "sum(exp(R))", "mean(exp(R))", "sum(W * exp(R))", "sum(exp(R) if keep else 0)",
        "sum(exp(R)) + W", "exp(A) + sum(exp(R))", "exp(R) / sum(exp(R))", "exp(R) / sum(exp(R))",
        "W * exp(R) / sum(W * exp(R))", "W * exp(R) / sum(exp(R))", "exp(R) / (sum(exp(R)) + c)",
        "1 / (1 + exp(A))", "W / (1 + exp(A))", "exp(A) / (1 + exp(A))", "sigmoid(A)",
        "W * exp(A) / (1 + exp(A))", "exp(A) / (exp(A) + exp(B))", "exp(A) / (1 + exp(A)) ** 2",
        "1 / (1 + W * exp(A))", "1 / cosh(A) ** 2", "1 + tanh(A)", "1 - sigmoid(A)", "1 - erf(A)",
        "1 / (1 + exp2(A))", "P / Q", "P / Q", "P * Q", "P + Q", "P / (P + Q)", "P if keep else Q",
        "-P / -Q", "-P * -Q", "exp(R) / sum(W * exp(R)) * W", "W + (1 - W) * exp(A)",
    ],
    "L": [
        "log(P)", "log(P)", "log(P)", "log(P / Q)", "log(1 + P)", "log1p(P)", "log2(P)",
        "log10(1 + P)", "log(1 + W + P)", "log(exp(A) - 1)", "log(1 - exp(A))",
    ],
    "Y": [
        "P", "P", "L", "L", "L", "P * log(P / Q)", "W * L", "V * P", "L if keep else W", "W / P",
        "(exp(A) - 1) / P", "(exp(A) - exp(B)) / P", "sinh(A) / P", "1 - exp(A)", "exp2(A) - 1",
        "(exp(A) - 1) / (exp(A) + 1)", "W * exp(A) - W", "sum(V * W * exp(R)) / sum(W * exp(R))",
        "P - Q", "-W / (P - Q)",
    ],
}  # fmt: skip
ROWS = ("x", "z", "w", "v", "keep")


@functools.cache
def formula(seed):
    draw = random.Random(seed)

    def spelled(letter, depth):
        choices = next(texts for letters, texts in GRAMMAR.items() if letter in letters)
        text = draw.choice([t for t in choices if depth > 0 or not re.search("[LPQ]", t)])
        inner = {c: spelled(c, depth - 1) for c in sorted(set(re.findall("[A-Z]", text)))}
        return re.sub("[A-Z]", lambda found: f"({inner[found[0]]})", text)

    text = spelled("Y", 3)
    if is_row(text) and draw.random() < 0.4:
        text = f"sum({text})"
    return ast.unparse(ast.parse(f"y = {text}"))


def is_row(text):
    node = ast.parse(text).body[0].value if isinstance(text, str) else text
    if isinstance(node, ast.Call) and node.func.id in ("sum", "mean"):
        return False
    return getattr(node, "id", "") in ROWS or any(map(is_row, ast.iter_child_nodes(node)))


def arguments(text):
    return [name for name in ("a", "b", "c", *ROWS) if re.search(rf"\b{name}\b", text)]


def spec(text, dtypes=FLOATS):
    """Its arguments are the names in the text."""
    names = arguments(text)
    rows = [", ".join("bool" if n == "keep" else t for n in names) + f" -> {t}" for t in dtypes]
    return op(text, " ".join(n + ":" * (n in ROWS) for n in names), "y" + ":" * is_row(text), rows)


class Points:
    """Arguments and cotangents, each from the ordinary to the edge of the type's range."""

    def __init__(self, seed, dtype):
        self.draw, self.dtype = random.Random(f"{seed} {dtype}"), dtype
        self.limit = float(np.log(np.finfo(dtype).max))

    def exponents(self, length):
        draw = self.draw
        centre = draw.choice([0, 0, 0, draw.uniform(-1.3, 1.3) * self.limit])
        spread = draw.choice([1e-6, 1, 1, 10, self.limit / 2, self.limit])
        special = [0, -np.inf, -1e9]
        return [
            draw.choice(special) if draw.random() < 0.08 else centre + draw.uniform(-1, 1) * spread
            for _ in range(length)
        ]

    def weights(self, length, reach):
        draw = self.draw
        size = np.exp(draw.choice([0, draw.uniform(-1, 1) * reach * self.limit]))
        return [size * draw.uniform(0.1, 2) * (draw.random() > 0.15) for _ in range(length)]

    def signed(self, length):
        return [self.draw.choice([-1, 1]) * item for item in self.weights(length, 0.9)]

    def argument(self, name, length):
        if name == "keep":
            return [self.draw.random() < 0.7 for _ in range(length)]
        return self.exponents(length) if name in "abxz" else self.weights(length, 0.8)

    def array(self, count, make, *args):
        values = np.array([make(*args) for _ in range(count)])
        return values if values.dtype == bool else values.astype(self.dtype)


def derivatives(run, cotangent, directions):
    """The value, each gradient and each tangent of one row."""
    found = {"value": run.values()}
    found |= {f"gradient in {name}": row for name, row in run.gradients(cotangent).items()}
    return found | {f"tangent of {name}": run.tangents(name, d) for name, d in directions.items()}


def opgen_derivatives(function, args, cotangent, directions):
    """The same from an op, for arrays that have a row for each point."""

    def declared(name, array):
        return array if name in ROWS else array[:, 0]

    given = {name: declared(name, array) for name, array in args.items()}
    value, pull_back = opgen.vjp(
        lambda *floats: function(**given | dict(zip(directions, floats, strict=True))),
        *(given[name] for name in directions),
    )
    found = {"value": function(**given)}
    np.testing.assert_array_equal(value, found["value"])
    gradients = pull_back(cotangent.reshape(value.shape))
    for (name, direction), gradient in zip(directions.items(), gradients, strict=True):
        found[f"gradient in {name}"] = gradient
        found[f"tangent of {name}"] = opgen.jvp(
            lambda a, name=name: function(**given | {name: a}),
            (given[name],),
            (declared(name, direction),),
        )[1]
    return {what: array.reshape(len(cotangent), -1) for what, array in found.items()}
