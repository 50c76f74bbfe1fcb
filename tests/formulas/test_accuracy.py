"""Each transcendental function against mpmath, across its range and on every path."""

import functools

import mpmath
import numpy as np
import pytest

from formulas.kit import FLOATS, constant, several, ulps

pytestmark = pytest.mark.slow

ANYWHERE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (-1, 1)
EXPONENT = (-1100, 1100)
UNARY = {
    "sqrt": (mpmath.sqrt, POSITIVE),
    "rsqrt": (lambda a: 1 / mpmath.sqrt(a), POSITIVE),
    "cbrt": (lambda a: mpmath.sign(a) * mpmath.cbrt(abs(a)), ANYWHERE),
    "exp": (mpmath.exp, EXPONENT),
    "exp2": (lambda a: 2**a, EXPONENT),
    "expm1": (mpmath.expm1, EXPONENT),
    "log": (mpmath.log, POSITIVE),
    "log2": (lambda a: mpmath.log(a, 2), POSITIVE),
    "log10": (mpmath.log10, POSITIVE),
    "log1p": (mpmath.log1p, (-1, np.inf)),
    "sin": (mpmath.sin, ANYWHERE),
    "cos": (mpmath.cos, ANYWHERE),
    "tan": (mpmath.tan, ANYWHERE),
    "arcsin": (mpmath.asin, UNIT),
    "arccos": (mpmath.acos, UNIT),
    "arctan": (mpmath.atan, ANYWHERE),
    "sinh": (mpmath.sinh, EXPONENT),
    "cosh": (mpmath.cosh, EXPONENT),
    "tanh": (mpmath.tanh, EXPONENT),
    "arcsinh": (mpmath.asinh, ANYWHERE),
    "arccosh": (mpmath.acosh, (1, np.inf)),
    "arctanh": (mpmath.atanh, UNIT),
    "erf": (mpmath.erf, (-30, 30)),
    "erfc": (mpmath.erfc, (-30, 30)),
    "sigmoid": (lambda a: 1 / (1 + mpmath.exp(-a)), EXPONENT),
    "softplus": (lambda a: mpmath.log1p(mpmath.exp(a)), EXPONENT),
}
BINARY = {
    "power": (mpmath.power, POSITIVE, (-40, 40)),
    "hypot": (mpmath.hypot, ANYWHERE, ANYWHERE),
    "arctan2": (mpmath.atan2, ANYWHERE, ANYWHERE),
}
FUNCTIONS = UNARY | BINARY
CALLS = [f"{name}(a)" for name in UNARY] + [f"{name}(a, b)" for name in BINARY]
IN_NUMPY = [name for name in UNARY if hasattr(np, name)]
SPECS = {
    "every": several(CALLS, "a b", FLOATS, make=constant),
    # With no float64 beside it, a vector has twice the lanes.
    "narrow": several([f"{name}(a)" for name in IN_NUMPY], "a", "float32", make=constant),
}


def spread_over(limits, dtype, random, count=800):
    """Every magnitude, the working range, and the neighbourhood of 1."""
    info = np.finfo(dtype)
    sizes = np.exp2(random.uniform(np.log2(info.smallest_subnormal), info.maxexp - 1e-3, 8 * count))
    steps = np.exp2(random.uniform(-info.nmant, 0, 8 * count))
    scales = random.choice([1, 5, 30, 110, 750], 8 * count)
    drawn = np.concatenate([sizes, 1 + steps, 1 - steps, scales * random.random(8 * count)])
    drawn = (drawn * random.choice([-1, 1], drawn.size)).astype(dtype)
    return random.choice(drawn[(limits[0] < drawn) & (drawn < limits[1]) & (drawn != 0)], count)


@functools.cache
def sample(name, dtype):
    function, *ranges = FUNCTIONS[name]
    random = np.random.default_rng(0)
    operands = [spread_over(limits, dtype, random) for limits in ranges]
    with mpmath.workprec(120):
        exact = [function(*map(mpmath.mpf, map(float, row))) for row in zip(*operands, strict=True)]
    return operands, exact


def exact_ulps(actual, exact):
    """Rounding the reference first would hide up to half a unit."""
    info = np.finfo(actual.dtype)
    if abs(exact) > float(info.max) or not np.isfinite(actual):
        return ulps(actual, float(exact))
    unit = np.spacing(min(actual.dtype.type(abs(exact)), info.max / 2))
    return float(abs(mpmath.fsub(float(actual), exact, exact=False, prec=120)) / float(unit))


@pytest.mark.parametrize("dtype", FLOATS)
def test_within_four_units_of_mpmath(ops, dtype):
    faults = []
    for index, name in enumerate(FUNCTIONS):
        operands, exact = sample(name, dtype)
        errors = list(map(exact_ulps, ops.every(operands[0], operands[-1])[index], exact))
        if max(errors) > 4:
            faults.append((name, [x[np.argmax(errors)] for x in operands], max(errors)))
    assert not faults


def test_a_dense_sweep_of_float32(ops):
    a = np.arange(0, 2**32, 16411).astype(np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        expected = [getattr(np, name)(a.astype(np.float64)) for name in IN_NUMPY]
    for name, actual, exact in zip(IN_NUMPY, ops.narrow(a), expected, strict=True):
        assert ulps(actual, exact).max() <= 4, name


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_result_that_a_float_holds_is_exact(package_of, request, dtype):
    def found(name, a, b=0):
        every = package_of(request.module, True).every
        return every(np.array(a, dtype), np.array(b, dtype))[[*FUNCTIONS].index(name)].tolist()

    whole, digits = range(1, 200), range(11 if dtype == "float32" else 23)
    assert found("log10", [10.0**k for k in digits]) == [*digits]
    assert found("power", 10, digits) == [10.0**k for k in digits]
    assert found("log2", [2.0**k for k in range(-140, 128)]) == [*range(-140, 128)]
    assert found("exp2", range(-140, 128)) == [2.0**k for k in range(-140, 128)]
    assert found("cbrt", [k**3 for k in whole]) == [*whole]
    assert found("power", whole, 3) == [k**3 for k in whole]
    assert found("power", [k * k for k in whole], 0.5) == [*whole]
    assert found("hypot", [3 * k for k in whole], [4 * k for k in whole]) == [5 * k for k in whole]


@pytest.mark.parametrize("dtype", FLOATS)
def test_angles_next_to_the_multiples_of_a_right_one(ops, dtype):
    counts = np.unique(np.geomspace(1, 2.0 ** np.finfo(dtype).nmant, 300).round())
    with mpmath.workprec(200):
        a = np.array([float(mpmath.pi / 2 * int(count)) for count in counts], dtype)
        results = dict(zip(FUNCTIONS, ops.every(a, a), strict=True))
        for name in "sin", "cos", "tan":
            exact = (UNARY[name][0](float(angle)) for angle in a)
            assert max(map(exact_ulps, results[name], exact)) <= 4, name
