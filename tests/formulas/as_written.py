"""Evaluates and differentiates a formula one operation at a time. It shares no code with opgen.

With NumPy's floats this is the text as written, with the derivative rules that PyTorch has.
With `Exact` numbers it is the right result, and a bound on what rounding alone does to it.
"""

import ast
import functools
import operator

import mpmath as mp
import numpy as np
import scipy.special


class Exact:
    """A number in mpmath, and how far it may be off if each step so far had been rounded."""

    eps = smallest = 0.0

    def __init__(self, value, error=0):
        self.value, self.error = mp.mpf(value), error

    @classmethod
    def rounded(cls, value, error):
        size = abs(value)
        return cls(value, error + cls.eps * size + min(size, cls.smallest) if size < mp.inf else 0)

    def __neg__(self):
        return Exact(-self.value, self.error)

    def __add__(self, other):
        return self.rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other):
        return self + -other

    def __mul__(self, other):
        error = self.error * (abs(other.value) + other.error) + other.error * abs(self.value)
        return self.rounded(self.value * other.value, error)

    def __truediv__(self, other):
        if abs(other.value) <= 2 * other.error:
            return Exact(mp.nan)
        value = self.value / other.value
        return self.rounded(value, 2 * (self.error + abs(value) * other.error) / abs(other.value))

    def through(self, name):
        if abs(self.value) > 1e12 and name in GROWING and mp.isfinite(self.value):
            return Exact(0 if name == "exp" and self.value < 0 else mp.nan)
        # A rewrite may round an exponent once more, as in sigmoid(a - b).
        error = self.error + (self.eps * abs(self.value) / 32 if name == "exp" else 0)
        steps = (0, -error, error) if mp.isfinite(self.value) else (0,)
        value, *ends = (EXACTLY[name](self.value + step) for step in steps)
        if any(isinstance(number, mp.mpc) for number in (value, *ends)):
            return Exact(mp.nan)
        return self.rounded(value, max((abs(end - value) for end in ends), default=0))


GROWING = ("exp", "expm1", "cosh", "sinh", "exp2", "sigmoid", "erf", "tanh")
EXACTLY = vars(mp) | {
    "exp2": lambda a: 2**a,
    "log2": lambda a: mp.log(a, 2),
    "sigmoid": lambda a: 1 / (1 + mp.exp(-a)),
}
IN_FLOATS = vars(np) | {"sigmoid": scipy.special.expit, "erf": scipy.special.erf}


def call(name, a):
    return a.through(name) if isinstance(a, Exact) else IN_FLOATS[name](a)


# The operand's cotangent, from the result's `g`. `k` makes a constant.
SLOPES = {
    "exp": lambda g, a, y, k: g * y,
    "exp2": lambda g, a, y, k: g * y * k(np.log(2)),
    "expm1": lambda g, a, y, k: g * (y + k(1)),
    "log": lambda g, a, y, k: g / a,
    "log2": lambda g, a, y, k: g / (a * k(np.log(2))),
    "log10": lambda g, a, y, k: g / (a * k(np.log(10))),
    "log1p": lambda g, a, y, k: g / (a + k(1)),
    "cosh": lambda g, a, y, k: g * call("sinh", a),
    "sinh": lambda g, a, y, k: g * call("cosh", a),
    "tanh": lambda g, a, y, k: g * (k(1) - y * y),
    "sigmoid": lambda g, a, y, k: g * (k(1) - y) * y,
    "erf": lambda g, a, y, k: k(2 / np.sqrt(np.pi)) * call("exp", -(a * a)) * g,
}


class Value:
    """`sources` has each operand, with the linear map to its cotangent or from its tangent."""

    def __init__(self, tape, number, *sources):
        self.tape, self.number, self.sources = tape, number, sources
        tape.append(self)

    def __neg__(self):
        return Value(self.tape, -self.number, (self, operator.neg))

    def __add__(self, b):
        return Value(self.tape, self.number + b.number, (self, lambda g: g), (b, lambda g: g))

    def __sub__(self, b):
        return self + -b

    def __mul__(self, other):
        a, b = self.number, other.number
        return Value(self.tape, a * b, (self, lambda g: g * b), (other, lambda g: g * a))

    def __truediv__(self, other):
        a, b = self.number, other.number
        return Value(self.tape, a / b, (self, lambda g: g / b), (other, lambda g: -g * (a / b / b)))


OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Run:
    """A formula that ends with y, on one row. Each argument is a list, of one item if it is no row.

    Conditions are arguments that hold bools.
    """

    def __init__(self, formula, number, args):
        self.tape, self.number, self.computed = [], number, {}
        self.inputs = {
            name: [Value(self.tape, number(item)) for item in items]
            for name, items in args.items()
            if not isinstance(items[0], bool)
        }
        self.names = args | self.inputs
        for statement in ast.parse(formula).body:
            self.names[statement.targets[0].id] = self.value(statement.value)
        self.results = self.names["y"]

    def constant(self, value):
        return Value(self.tape, self.number(value))

    def value(self, node):
        match node:
            case ast.Name(name):
                return self.names[name]
            case ast.Constant(value):
                return [self.constant(value)]
            case ast.UnaryOp(_, operand):
                return [-a for a in self.value(operand)]
            case ast.BinOp(left, ast.Pow(), ast.Constant(2)):
                return [a * a for a in self.value(left)]
            case ast.BinOp(left, op, right):
                return self.each(OPERATORS[type(op)], left, right)
            case ast.IfExp(test, yes, no):
                return self.each(lambda c, a, b: a if c else b, test, yes, no)
            case ast.Call(ast.Name("sum" | "mean" as name), [operand]):
                total = functools.reduce(operator.add, row := self.value(operand))
                return [total if name == "sum" else total / self.constant(len(row))]
            case ast.Call(ast.Name(name), [operand]):
                return [self.function(name, a) for a in self.value(operand)]
        raise AssertionError(ast.unparse(node))

    def each(self, function, *operands):
        rows = [self.value(operand) for operand in operands]
        length = max(map(len, rows))
        return [function(*(row[i % len(row)] for row in rows)) for i in range(length)]

    def function(self, name, a):
        y = call(name, a.number)
        return Value(self.tape, y, (a, lambda g: SLOPES[name](g, a.number, y, self.number)))

    def values(self):
        return [result.number for result in self.results]

    def gradients(self, cotangents):
        found = {}

        def add(value, part):
            found[value] = found[value] + part if value in found else part

        for result, g in zip(self.results, cotangents, strict=True):
            add(result, self.number(g))
        for value in reversed(self.tape):
            for operand, slope in value.sources if value in found else ():
                add(operand, slope(found[value]))
        zero = self.number(0)
        return {name: [found.get(v, zero) for v in row] for name, row in self.inputs.items()}

    def tangents(self, name, direction):
        found = dict(zip(self.inputs[name], map(self.number, direction), strict=True))
        for value in self.tape:
            if parts := [slope(found[a]) for a, slope in value.sources if a in found]:
                found[value] = functools.reduce(operator.add, parts)
        return [found.get(result, self.number(0)) for result in self.results]
