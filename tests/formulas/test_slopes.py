"""Every derivative in the table of functions, against mpmath."""

import functools
import itertools

import mpmath as mp
import numpy as np
import pytest

import opgen
from formulas.kit import FLOATS, SPECIAL, assert_close, several
from opgen_build.formula.ir.functions import FUNCTIONS, Typing

pytestmark = pytest.mark.slow

EXACT = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "floor_divide": lambda a, b: mp.floor(a / b),
    "remainder": lambda a, b: a - b * mp.floor(a / b),
    "fmod": lambda a, b: a - b * int(a / b),
    "float_power": mp.power,
    "copysign": lambda a, b: abs(a) * mp.sign(b),
    "nextafter": lambda a, b: a,
    "heaviside": lambda a, b: mp.mpf(a > 0),
    "ldexp": lambda a, b: mp.ldexp(a, int(b)),
    "maximum": max, "fmax": max, "minimum": min, "fmin": min,
    "clip": lambda a, b: min(max(a, b), 1.1),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "logaddexp2": lambda a, b: mp.log(2**a + 2**b, 2),
    "negative": lambda a: -a,
    "positive": lambda a: a, "real": lambda a: a, "conjugate": lambda a: a, "imag": lambda a: a * 0,
    "angle": lambda a: mp.pi * (a < 0),
    "nan_to_num": lambda a: a,
    "spacing": lambda a: a * 0,
    "absolute": abs,
    "trunc": lambda a: mp.mpf(int(a)),
    "round": mp.nint, "rint": mp.nint,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "rsqrt": lambda a: 1 / mp.sqrt(a),
    "cbrt": lambda a: mp.sign(a) * mp.cbrt(abs(a)),
    "exp2": lambda a: 2**a,
    "log2": lambda a: mp.log(a, 2),
    "softplus": lambda a: mp.log1p(mp.exp(a)),
    "relu": lambda a: max(a, 0 * a),
    "silu": lambda a: a * mp.sigmoid(a),
    "sinc": mp.sincpi,
}  # fmt: skip
TESTS = ("isposinf", "isneginf", "isclose")
NAMES = [
    name
    for name, entry in FUNCTIONS.items()
    if entry.name == name and name[0] != "_" and name not in (*TESTS, *SPECIAL)
    if entry.typing in (Typing.SAME, Typing.FLOAT)
]
CALLS = [f"{name}({', '.join(['a', 'b', '1.1'][: FUNCTIONS[name].arity])})" for name in NAMES]
SPECS = {"every": several(CALLS, "a b", FLOATS)}
# No point is a kink of any function, and all are exact in float32.
POINTS = itertools.product(
    [-19.3, -2.6, -0.83, -0.0013, 0.071, 0.37, 0.9991, 1.57, 11.7], [-1.7, 0.61]
)
A, B = np.float32(list(POINTS)).astype(float).T


@functools.cache
def derivative(name, orders):
    """NaN outside the function's domain."""
    function = EXACT.get(name) or getattr(mp, name.replace("arc", "a"))
    unary = FUNCTIONS[name].arity == 1

    def at(a, b):
        exact = (lambda a, b: function(a)) if unary else function
        if isinstance(exact(mp.mpf(a), mp.mpf(b)), mp.mpc):
            return np.nan
        return float(mp.chop(mp.diff(exact, (a, b), orders), 1e-250))

    with mp.workdps(200):
        return np.array([at(a, b) for a, b in zip(A, B, strict=True)])


def check(name, actual, orders, rtol, atol=1e-100):
    expected = derivative(name, orders)
    inside = ~np.isnan(expected)
    assert inside.any()
    assert_close(actual[inside], expected[inside], rtol, atol, f"{name} {orders}")


def gradient_of(ops, index):
    """The other returns hold NaNs, which must stay out of it."""
    return opgen.grad(lambda a, b: ops.every(a, b)[index].sum(), (0, 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_reverse_mode(ops, dtype):
    eps, tiny = np.finfo(dtype).eps, np.finfo(dtype).tiny
    for index, name in enumerate(NAMES):
        found = gradient_of(ops, index)(A.astype(dtype), B.astype(dtype))
        for actual, orders in zip(found, [(1, 0), (0, 1)], strict=True):
            assert actual.dtype == dtype
            # In these, rounding the argument of exp, sin or cos costs digits.
            loose = name in ("erf", "erfc", "sinc")
            check(name, actual, orders, (500 if loose else 16) * eps, max(tiny, 1e-100))


@pytest.mark.parametrize("orders", [(1, 0), (0, 1)])
def test_forward_mode(ops, orders):
    _, tangents = opgen.jvp(lambda a: ops.every(a, B), (A,), (np.ones_like(A),))
    if orders[1]:
        _, tangents = opgen.jvp(lambda b: ops.every(A, b), (B,), (np.ones_like(B),))
    for name, actual in zip(NAMES, tangents, strict=True):
        check(name, actual, orders, 1e-13)


def test_second_order(package_of, request):
    ops = package_of(request.module, True)
    for index, name in enumerate(NAMES):
        for first in range(min(2, FUNCTIONS[name].arity)):

            def slope(a, b, index=index, first=first):
                return gradient_of(ops, index)(a, b)[first].sum()

            found = opgen.grad(slope, (0, 1))(A, B)
            for second, actual in enumerate(found):
                check(name, actual, (2 - first - second, first + second), 1e-11, 1e-15)
