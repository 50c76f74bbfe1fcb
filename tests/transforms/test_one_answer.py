"""A function has the same derivatives in a formula as in traced NumPy code, at awkward points."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.special
import yaml

from opgen import grad, jvp, vjp
from opgen._core.numpy_ops import UFUNCS
from opgen._numpy.registry import all_functions
from opgen_build.formula.ir.functions import FUNCTIONS, REDUCTIONS
from support import ROOT

POINTS = [0.0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 2.5, np.inf, -np.inf, np.nan, 1e-200, 1e200, -800]
ELEMENTWISE = {
    name: function
    for name in FUNCTIONS
    if (function := getattr(np, name, None) or getattr(scipy.special, name, None))
    and function.__name__ == name
    and (name in UFUNCS or function in all_functions())
    and name not in ("isclose", "polygamma")  # SciPy's is no ufunc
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
    # Far out, the slopes of betaln cancel in NumPy, as docs/formulas.md says.
    points = [each for each in POINTS if name != "betaln" or each not in (1e-200, 1e200)]
    check(formulas, name, np.array([*itertools.product(points, repeat=count)]), -3.0)


@pytest.mark.parametrize("name", ["power", "hypot", "maximum", "fmin", "heaviside", "max"])
@pytest.mark.parametrize("seed", [0.0, np.inf])
def test_what_is_flat_stays_so_for_any_cotangent(formulas, name, seed):
    check(formulas, name, np.array([*itertools.product([0.0, -0.0, 1, -1], repeat=2)]), seed)


@pytest.mark.parametrize("x", [[0.0, 0, 0, 2], [0.0, 3, 0, 2], [5.0, 3, 0, 2], [0.0, 0, 0, 0]])
def test_every_derivative_of_a_product_is_exact_at_zeros(formulas, x):
    x = np.array(x)
    for f in np.prod, formulas.of_prod:
        for order in range(4):
            f = functools.partial(lambda x, f, index: grad(f)(x)[index], f=f, index=order)
            assert f(x) == np.prod(x[order + 1 :])


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32"])
@pytest.mark.parametrize("name", [*ELEMENTWISE, *ROWS])
def test_narrow_floats_get_the_same_gradients(name, dtype):
    count = 1 if name in ROWS else FUNCTIONS[name].arity
    args = [np.array([0.75, 0.5, 1.5]) + index / 8 for index in range(count)]
    f = ELEMENTWISE.get(name) or getattr(np, name)
    gradient = grad(lambda *args: f(*args).astype(float).sum(), tuple(range(count)))
    with np.errstate(all="ignore"):
        found, expected = gradient(*(arg.astype(dtype) for arg in args)), gradient(*args)
    assert [each.dtype for each in found] == [np.dtype(dtype)] * count
    np.testing.assert_allclose(np.array(found, float), expected, 0.03, 0.01)


def test_reductions_of_long_doubles_have_gradients():
    x = np.array([2, 3, 3], np.longdouble)
    np.testing.assert_array_equal(grad(np.max)(x), np.array([0, 0.5, 0.5], x.dtype), strict=True)
    np.testing.assert_array_equal(grad(np.prod)(x), np.array([9, 6, 6], x.dtype), strict=True)


def test_the_library_writes_no_gradient_of_a_ufunc():
    specs = yaml.safe_load((ROOT / "op_specs/numpy/ufuncs.yaml").read_text())
    # The gradient of `_ldexp` is the op itself, since an integer exponent is no float operand.
    written = [name for name, spec in specs.items() if "grad" in spec]
    assert written == ["_ufunc", "_real", "_imag", "_ldexp"]  # the parts are no ufuncs


def test_a_body_that_is_one_call_has_the_gradient_that_tracing_gives(builder):
    bodies = {
        "angle": ("a b", "y = np.arctan2(a, b)"),
        "swapped": ("a b", "y = np.arctan2(b, a)"),
        "twice": ("a b", "y = np.multiply(a, a)"),
        "clashing": ("special a_grad", "y = np.power(special, a_grad)"),
        "shadowing": ("t0 t1", "y = np.hypot(t0, t1)"),
        "soft": ("a b", "y = np.logaddexp(a, b)"),
        "bounded": ("a b c", "y = np.clip(a, b, c)"),
    }
    specs = {
        name: {
            "args": dict.fromkeys(names.split(), "tensor[...]"),
            "returns": {"y": "tensor[...]"},
            "dtype_formats": "floating",
            "numpy": body,
        }
        for name, (names, body) in bodies.items()
    }
    ops = builder(yaml.safe_dump(specs, sort_keys=False), native=False)
    for name, (names, body) in bodies.items():
        plain = eval(f"lambda {', '.join(names.split())}: {body[4:]}")
        args = [*np.array([[0.5, 2, 3], [1.5, 1, 2], [2, 4, 2.5]])[: len(names.split())]]
        found = vjp(getattr(ops, name), *args)[1](np.ones(3))
        for index, step in enumerate(1e-6 * np.eye(len(args))):
            ends = [plain(*(np.array(args) + sign * step[:, None])) for sign in (1, -1)]
            np.testing.assert_allclose(found[index], (ends[0] - ends[1]) / 2e-6, 1e-6, 1e-8)


@pytest.mark.parametrize(("a", "b"), [(0, -1), (0, 0), (0, 2), (np.inf, -1), (0.5, np.inf)])
def test_a_power_is_flat_in_its_exponent_where_the_base_or_the_result_is_zero(a, b):
    with np.errstate(divide="ignore"):
        assert vjp(np.power, float(a), float(b))[1](1.0)[1] == 0
