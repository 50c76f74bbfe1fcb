"""The value of every function, on every kind of operand."""

import itertools
import re
import shutil
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.special

from formulas.kit import FLOATS, INTEGERS, ROW, SPECIAL, constant, several, ulps
from opgen_build.formula.ir.functions import FUNCTIONS, Typing

pytestmark = pytest.mark.slow

PUBLIC = {name: entry for name, entry in FUNCTIONS.items() if name[0] != "_"}
PUBLIC = {name: entry for name, entry in PUBLIC.items() if entry.name not in SPECIAL}
NAMES = [name for name, entry in PUBLIC.items() if entry.name == name]
ON_FLOATS = [name for name in NAMES if PUBLIC[name].typing is not Typing.WHOLE]
# These convert their operands and are then the same kernel, so a few stand for all.
ON_INTEGERS = [
    name
    for name in NAMES
    if PUBLIC[name].typing is not Typing.FLOAT or name in ("divide", "sqrt", "float_power")
]
GIVE_FLOATS = ("divide", "sqrt", "float_power", "reciprocal", "radians", "degrees")
NOT_IN_NUMPY = {
    "erf": scipy.special.erf,
    "erfc": np.vectorize(lambda a: float(mpmath.erfc(np.clip(a, -30, 30)))),  # SciPy's drifts
    "sigmoid": lambda a: np.where(a < -700, np.exp(a), scipy.special.expit(a)),
    "expit": scipy.special.expit,
    "relu": lambda a: np.where(a <= 0, 0, a),
    "silu": lambda a: a * NOT_IN_NUMPY["sigmoid"](a),
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "softplus": lambda a: np.logaddexp(a, 0),
    "reciprocal": lambda a: 1 / a,
    "ldexp": lambda a, b: np.where(
        np.isnan(b), b, np.ldexp(a, np.nan_to_num(b).clip(-9999, 9999).astype(np.int32))
    ),
}
# Their exact results depend on the precision, so the reference runs in the same one.
IN_OWN_PRECISION = ("nextafter", "spacing", "nan_to_num", "floor_divide", "isclose", "sinc")
EITHER_ZERO = ("maximum", "minimum", "fmax", "fmin", "clip", "sinc")


def call(name):
    operands = ["a", "b & 63" if name == "power" else "b", "c"]
    return f"{name}({', '.join(operands[: PUBLIC[name].arity])})"


def whole_row(dtype):
    returns = ("float64" if name in GIVE_FLOATS else "int64" for name in ON_INTEGERS)
    return f"{dtype}, {dtype}, {dtype} -> {', '.join(returns)}"


SPECS = {
    "on_floats": several(
        [call(name).replace(" & 63", "") for name in ON_FLOATS], "a b c", FLOATS, make=constant
    ),
    "on_integers": several(
        [call(name) for name in ON_INTEGERS],
        "a b c",
        [whole_row(dtype) for dtype in (*INTEGERS, "bool")],
        make=constant,
    ),
}


def one_by_one(spec):
    """The same op as a loop that takes its steps in turn, and so computes single numbers."""
    lines = [re.sub(r"\b([abc]|y\d+)\b", r"\1[i]", line) for line in spec["formula"].split("\n")]
    formula = "\n    ".join(["i = 0\nwhile i < n:", *lines, "i += 1"])
    return (
        spec | {"formula": formula} | {k: dict.fromkeys(spec[k], ROW) for k in ("args", "returns")}
    )


SPECS |= {f"{name}_one_by_one": one_by_one(spec) for name, spec in SPECS.items()}
each_form = pytest.mark.parametrize("form", ["", "_one_by_one"], ids=["vectors", "numbers"])


def reference(name, *operands):
    function = NOT_IN_NUMPY.get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        return function(*operands[: PUBLIC[name].arity])


def float_operands(dtype):
    info, random = np.finfo(dtype), np.random.default_rng(0)
    sizes = [0, info.smallest_subnormal, info.tiny / 8, info.tiny, 1e-20, 1e-5, 0.1, 0.5]
    sizes += [1 - info.eps, 1, 1 + info.eps, 1.5, 2, 2.5, 3, 9.5, 27, 88, 95, 700, 720, 1e9, 1e20]
    sizes += [info.max, np.inf]
    special = np.array([*sizes, *(-np.array(sizes, float)), np.nan], dtype)
    pairs = np.array(list(itertools.product(special, repeat=2))).T
    drawn = random.normal(size=(2, 3000)) * 10 ** random.uniform(-2, 2, (2, 3000))
    a, b = np.concatenate([pairs, drawn], axis=1).astype(dtype)
    return a, b, random.permutation(b)


@each_form
@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_on_floats(ops, dtype, form):
    operands = float_operands(dtype)
    a, b, _ = operands
    faults = []
    for name, actual in zip(ON_FLOATS, getattr(ops, f"on_floats{form}")(*operands), strict=True):
        wide = dtype if name in IN_OWN_PRECISION else np.float64
        expected = reference(name, *(x.astype(wide) for x in operands)).astype(np.float64)
        wrong = ulps(actual, expected) > 4
        if name in ("logaddexp", "logaddexp2", "sinc"):  # they cross zero, where the terms cancel
            with np.errstate(all="ignore"):
                wrong &= ~(np.abs(actual - expected) < 2 * np.finfo(dtype).eps)
        if name == "silu":  # it has only the digits that its sigmoid has
            wrong &= reference("sigmoid", a.astype(np.float64)) >= np.finfo(dtype).tiny
        if name not in EITHER_ZERO:
            wrong |= (expected == 0) & (actual == 0) & (np.signbit(actual) != np.signbit(expected))
        if form and name in ("power", "float_power"):  # NumPy takes a single 0.5 as sqrt
            wrong &= ~((b == 0.5) & ((a == 0) | (a == -np.inf)))
        faults += [(name, a[i], b[i], actual[i], expected[i]) for i in np.flatnonzero(wrong)[:2]]
    assert not faults


@each_form
@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_functions_on_integers_and_bools(ops, dtype, form):
    if dtype == "bool":
        values = np.array([False, True])
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [low, low + 1, -64, -7, -2, -1, 0, 1, 2, 3, 7, 8, 12, 31, 32, 63, 64, high - 1, high]
        values = np.array([value for value in near if value >= low], dtype)
    a, b, c = np.array(list(itertools.product(values, values, values[::3]))).T
    results = getattr(ops, f"on_integers{form}")(a, b, c)
    for name, actual in zip(ON_INTEGERS, results, strict=True):
        operands = (a, b & 63, c) if name == "power" else (a, b, c)
        if name in GIVE_FLOATS:
            expected = reference(name, *(x.astype(np.float64) for x in operands))
            assert ulps(actual, expected).max() <= 4, name
            continue
        if dtype == "bool" and name in ("subtract", "negative", "positive", "sign", "gcd", "lcm"):
            operands = [x.astype(np.int8) for x in operands]  # NumPy refuses these
        expected = reference(name, *operands).astype(np.int64)
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def test_a_value_does_not_depend_on_its_position(ops):
    operands = [x[-67:] for x in float_operands("float32")]
    whole = np.array(ops.on_floats(*operands))
    for start in 1, 5, 60, 66:
        np.testing.assert_array_equal(
            ops.on_floats(*(x[start:] for x in operands)), whole[:, start:]
        )


@pytest.mark.parametrize("name", sorted(set(PUBLIC) - set(NAMES)))
@pytest.mark.filterwarnings("ignore:numpy.fix is deprecated")
def test_a_synonym_means_the_same_in_numpy(name):
    operands = np.array([[1, 0], [2, 1]]) if "bitwise" in name else np.array([[0.3, 1.7], [2, 1]])
    np.testing.assert_array_equal(
        reference(name, *operands), reference(PUBLIC[name].name, *operands)
    )


@pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")
def test_no_transcendental_function_comes_from_the_c_library(request, package_of):
    """But for those of huge angles."""
    ops = package_of(request.module, True)
    binary = sys.modules[f"{ops.__name__}._native"].__file__
    listed = subprocess.run(["nm", "-u", binary], capture_output=True, text=True, check=True)
    pattern = r"\b(_ZGV\w+|(?:exp|log|pow|erf|cbrt|hypot|a?(?:sin|cos|tan))\w{0,3})\b"
    assert set(re.findall(pattern, listed.stdout)) - {"sincos"} == {"sin", "cos", "tan"}
