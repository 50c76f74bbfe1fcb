"""A function has the same derivatives in a formula as in traced NumPy code, at awkward points."""

import itertools

import numpy as np
import pytest
import scipy.special

from opgen import jvp, vjp
from opgen._core.numpy_ops import UFUNCS
from opgen._numpy.registry import FUNCTIONS as TRACED
from opgen_build.formula.ir.functions import FUNCTIONS, REDUCTIONS

POINTS = [0.0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 2.5, np.inf, -np.inf, np.nan, 1e-200, 1e200, -800]
ELEMENTWISE = {
    name: function
    for name in FUNCTIONS
    if (function := getattr(np, name, None) or getattr(scipy.special, name, None))
    and function.__name__ == name
    and (name in UFUNCS or function in TRACED)
    and name != "isclose"
}
ROWS = [name for name in (*REDUCTIONS, "mean") if not name.startswith("_")]


@pytest.fixture(scope="module")
def formulas(builder):
    specs = ""
    for name in [*ELEMENTWISE, *ROWS]:
        names = "a" if name in ROWS else "abc"[: FUNCTIONS[name].arity]
        kind = '"tensor[..., n]"' if name in ROWS else "tensor"
        specs += f"""
        of_{name}:
          args: {{{", ".join(f"{each}: {kind}" for each in names)}}}
          returns: {{y: "tensor[...]"}}
          dtype_formats: float64
          formula: y = {name}({", ".join(names)})
        """
    return builder(specs, native=False)


def derivatives(f, args, seed):
    """The value, and then both modes in one argument at a time."""
    found = [y := vjp(f, *args)[0]]
    for index, arg in enumerate(args):

        def in_one(x, index=index):
            return f(*args[:index], x, *args[index + 1 :])

        found += vjp(in_one, arg)[1](np.full_like(y, seed))
        found.append(jvp(in_one, (arg,), (np.full_like(arg, seed),))[1])
    return found


def check(formulas, name, points, seed):
    args = [points] if name in ROWS else [*points.T]
    traced = ELEMENTWISE.get(name) or (lambda a: getattr(np, name)(a, -1))
    with np.errstate(all="ignore"):
        found = derivatives(traced, args, seed)
        expected = derivatives(getattr(formulas, f"of_{name}"), args, seed)
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        same = np.isclose(ours, theirs, 1e-12, 1e-300, equal_nan=True).reshape(len(points), -1)
        assert same.all(), f"result {index} differs at {points[~same.all(1)]}"


@pytest.mark.parametrize("name", [*ELEMENTWISE, *ROWS])
def test_a_formula_and_numpy_agree(formulas, name):
    count = 3 if name in ROWS else FUNCTIONS[name].arity
    check(formulas, name, np.array([*itertools.product(POINTS, repeat=count)]), -3.0)


@pytest.mark.parametrize("name", ["power", "hypot", "maximum", "fmin", "heaviside", "max"])
@pytest.mark.parametrize("seed", [0.0, np.inf])
def test_what_is_flat_stays_so_for_any_cotangent(formulas, name, seed):
    check(formulas, name, np.array([*itertools.product([0.0, -0.0, 1, -1], repeat=2)]), seed)


@pytest.mark.parametrize(("a", "b"), [(0, -1), (0, 0), (0, 2), (np.inf, -1), (0.5, np.inf)])
def test_a_power_is_flat_in_its_exponent_where_the_base_or_the_result_is_zero(a, b):
    with np.errstate(divide="ignore"):
        assert vjp(np.power, float(a), float(b))[1](1.0)[1] == 0
