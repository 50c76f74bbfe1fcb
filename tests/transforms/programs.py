"""Runs a few lines of NumPy under each transform, and in plain calls to compare with."""

import textwrap

import numpy as np

import opgen
import opgen_ops
from opgen import grad, infer, jvp, vjp, vmap

X = np.array([[1.0, 2, 4], [3, 7, 5]])
BATCH = np.stack([X, -X, X + 1])
STALE = "another name or view"


def program(text, views=None):
    """`text` starts from y, a new array with the values of the argument x."""
    names = {"np": np, "ops": opgen_ops, "opgen": opgen, "views": views}
    exec(
        "def bumped(a):\n    a += 1\n    return a\n"
        f"def f(x):\n    y = x * 1\n{textwrap.indent(textwrap.dedent(text), '    ')}",
        names,
    )
    return names["f"]


def slope(f, x):
    """Of a plain call, along x."""
    return (f(x * (1 + 1e-6)) - f(x * (1 - 1e-6))) / 2e-6


def each_plain(f):
    return np.stack([f(x.copy()) for x in BATCH])


def slope_by_vjp(f):
    return lambda x: (grad(lambda x: f(x).sum())(x) * x).sum()


def slope_of_sum(f, x):
    return slope(f, x).sum()


# Each gives what the transform finds, and then what plain calls find.
CHECKS = {
    "vmap": lambda f: (vmap(f)(BATCH), each_plain(f)),
    "vmap across": lambda f: (vmap(f, 1)(np.stack([*BATCH], 1)), each_plain(f)),
    "vjp": lambda f: (vjp(f, X)[0], f(X.copy())),
    "grad": lambda f: (slope_by_vjp(f)(X), slope_of_sum(f, X)),
    "jvp": lambda f: (jvp(f, (X,), (X,))[1], slope(f, X)),
    "infer": lambda f: (infer(f, X).value, f(X.copy())),
    "vmap of grad": lambda f: (vmap(slope_by_vjp(f))(BATCH), [slope_of_sum(f, x) for x in BATCH]),
    "jvp of vmap": lambda f: (jvp(vmap(f), (BATCH,), (BATCH,))[1], [slope(f, x) for x in BATCH]),
}
