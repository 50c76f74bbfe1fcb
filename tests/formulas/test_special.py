"""Special functions and their derivatives, against mpmath across their range and SciPy at ends."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import opgen
from formulas.kit import FLOATS, SPECIAL, assert_close, several, ulps
from formulas.test_accuracy import spread_over

pytestmark = pytest.mark.slow


def lgamma(a):
    return mp.loggamma(a).real


def erfcx(a):
    return mp.exp(a * a) * mp.erfc(a) if a < 30 else mp.hyperu(0.5, 0.5, a * a) / mp.sqrt(mp.pi)


def erfcx_slope(a):
    if a < 30:
        return 2 * a * erfcx(a) - 2 / mp.sqrt(mp.pi)
    return -mp.hyperu(1, 0.5, a * a) / mp.sqrt(mp.pi)


def log_ndtr(a):
    if a < 0:
        return mp.log(erfcx(-a / mp.sqrt(2)) / 2) - a * a / 2
    return mp.log1p(-mp.ncdf(-a))


def ndtri(a):
    tail = min(a, 1 - a)
    start = scipy.special.ndtri(float(tail))
    return mp.sign(0.5 - a) * mp.findroot(lambda y: log_ndtr(y) - mp.log(tail), start)


def scaled_bessel(order, a):
    """The derivative of i0e of that order, for a >= 0."""
    return (
        (-2) ** order
        * mp.rf(0.5, order)
        / mp.factorial(order)
        * mp.hyp1f1(order + 0.5, order + 1, -2 * a)
    )


def i1e(a):
    return a / 2 * mp.hyp1f1(1.5, 3, -2 * abs(a))


def with_all_digits(function):
    """For the differences of terms that may be far larger than the result."""

    def precise(*operands):
        with mp.extraprec(2 * max(abs(mp.mag(each)) for each in operands)):
            return function(*operands)

    return precise


def j1(a):
    return mp.j1(a) if abs(a) > 1 else a / 2 * mp.hyp0f1(2, -a * a / 4)


ANYWHERE, POSITIVE, SHARE = (-np.inf, np.inf), (0, np.inf), (0, 1)
# A call, the ranges of its operands, and its value and slopes.
# fmt: off
EXACT = {
    "lgamma(a)": ([(-1e6, np.inf)], lgamma, mp.digamma),
    "gamma(a)": ([(-200, 200)], mp.gamma, lambda a: mp.gamma(a) * mp.digamma(a)),
    "digamma(a)": ([(-1e6, np.inf)], mp.digamma, lambda a: polygamma(1, a)),
    "polygamma(1, a)": ([(-1e6, np.inf)], lambda a: polygamma(1, a), lambda a: polygamma(2, a)),
    "polygamma(4, a)": ([POSITIVE], lambda a: mp.psi(4, a), lambda a: mp.psi(5, a)),
    "betaln(a, b)": (
        [(0, 1e36), (0, 1e36)],
        with_all_digits(lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b)),
        with_all_digits(lambda a, b: mp.digamma(a) - mp.digamma(a + b)),
        with_all_digits(lambda a, b: mp.digamma(b) - mp.digamma(a + b)),
    ),
    "erfinv(a)": ([(-1, 1)], mp.erfinv, lambda a: mp.sqrt(mp.pi) / 2 * mp.exp(mp.erfinv(a) ** 2)),
    "erfcx(a)": ([(-30, np.inf)], erfcx, erfcx_slope),
    "ndtr(a)": ([(-50, 50)], mp.ncdf, mp.npdf),
    "log_ndtr(a)": (
        [(-np.inf, 50)], log_ndtr, lambda a: mp.sqrt(2 / mp.pi) / erfcx(-a / mp.sqrt(2))
    ),
    "ndtri(a)": ([SHARE], ndtri, lambda a: 1 / mp.npdf(ndtri(a))),
    "logit(a)": ([SHARE], lambda a: mp.log(a / (1 - a)), lambda a: 1 / (a * (1 - a))),
    "xlogy(a, b)": (
        [ANYWHERE, POSITIVE], lambda a, b: a * mp.log(b), lambda a, b: mp.log(b), lambda a, b: a / b
    ),
    "xlog1py(a, b)": (
        [ANYWHERE, (-1, np.inf)],
        lambda a, b: a * mp.log1p(b), lambda a, b: mp.log1p(b), lambda a, b: a / (1 + b),
    ),
    "i0e(a)": (
        [ANYWHERE],
        lambda a: scaled_bessel(0, abs(a)),
        lambda a: mp.sign(a) * scaled_bessel(1, abs(a))
    ),
    "i1e(a)": ([ANYWHERE], i1e, lambda a: scaled_bessel(1, abs(a)) + scaled_bessel(2, abs(a))),
    "j0(a)": ([ANYWHERE], mp.j0, lambda a: -j1(a)),
    "j1(a)": ([ANYWHERE], j1, lambda a: mp.j0(a) - j1(a) / a),
}
# fmt: on
SPECS = {"every": several(EXACT, "a b", FLOATS)}
VALUE_BOUND, SLOPE_BOUND = 8, 32  # in units of the last place


def polygamma(order, a):
    if a > 0:
        return mp.psi(order, a)
    cotangent = mp.cospi(a) / mp.sinpi(a)
    if order == 1:
        return mp.pi**2 * (1 + cotangent**2) - mp.psi(1, 1 - a)
    return mp.psi(2, 1 - a) - 2 * mp.pi**3 * cotangent * (1 + cotangent**2)


def scale_near_zeros(call, is_slope, a):
    """Where a function crosses zero between larger terms, errors count in units of this size."""
    name = call.partition("(")[0]
    if name in ("j0", "j1"):
        return abs(a) ** -0.5 if abs(a) > 1 else 0
    if name == "i1e":
        return 0.1 if is_slope and 1 < abs(a) < 3 else 0
    if name == "betaln":
        return 0 if is_slope else 1
    if a >= 0 or name not in ("lgamma", "gamma", "digamma", "polygamma"):
        return 0
    if name == "gamma":
        return abs(mp.gamma(a)) * mp.log(3 - a) * is_slope
    return {"polygamma": 16, "lgamma": (1 - a) * mp.log(3 - a)}.get(
        "digamma" if is_slope and name == "lgamma" else name, mp.log(3 - a)
    )


@functools.cache
def sample(call, dtype, count=160):
    ranges, *functions = EXACT[call]
    random = np.random.default_rng(0)
    operands = [spread_over(limits, dtype, random, count) for limits in ranges]
    if "gamma" in call:  # next to the poles, and not on them
        a = operands[0]
        a[:20] = np.maximum(-np.arange(20), ranges[0][0] + 1)
        operands[0] = np.where((a <= 0) & (a == np.round(a)), np.nextafter(a - 1, 0), a)
    rows = [[*map(mp.mpf, map(float, row))] for row in zip(*operands, strict=True)]
    with mp.workprec(100):
        return operands, [[function(*row) for row in rows] for function in functions]


def worst(call, is_slope, actual, exact, operands):
    info, errors = np.finfo(actual.dtype), []
    for found, wanted, a in zip(actual, exact, map(float, operands[0]), strict=True):
        size = max(abs(wanted), scale_near_zeros(call, is_slope, a))
        if size > float(info.max) / 16:  # a factor of it may be out of range
            errors.append(0 if found * mp.sign(wanted) > float(info.max) / 32 else np.inf)
        else:
            unit = float(np.spacing(actual.dtype.type(size)))
            errors.append(float(abs(float(found) - wanted) / unit) if found == found else np.inf)
    return max(errors), [each[np.argmax(errors)] for each in operands]


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_and_slopes_against_mpmath(ops, dtype, request):
    is_numpy, faults = request.node.callspec.params["ops"] == "numpy", []
    for index, call in enumerate(EXACT):
        operands, (values, *slopes) = sample(call, dtype)
        value, pullback = opgen.vjp(
            lambda a, b, at=index: ops.every(a, b)[at], operands[0], operands[-1]
        )
        found = [("value", worst(call, False, value, values, operands), VALUE_BOUND)]
        for actual, exact in zip(pullback(np.ones_like(value)), slopes, strict=False):
            found.append(("slope", worst(call, True, actual, exact, operands), SLOPE_BOUND))
        if is_numpy and call.startswith(("betaln", "ndtr", "log_ndtr")):  # see docs/formulas.md
            del found[1:]
        faults += [(call, kind, error) for kind, error, bound in found if error[0] > bound]
    assert not faults


def with_scipy(call, a, b):
    names = {name: getattr(scipy.special, own) for name, own in SPECIAL.items()}
    return eval(call, names, {"a": a, "b": b})


@pytest.mark.parametrize("dtype", FLOATS)
def test_poles_ends_and_whole_numbers_are_scipys(ops, dtype):
    sizes = np.array([0, 1, 2, 3, 5, np.inf])
    a, b = np.array([*itertools.product([*sizes, *-sizes, 0.5, -0.5, np.nan], repeat=2)]).T
    for call, actual in zip(EXACT, ops.every(a.astype(dtype), b.astype(dtype)), strict=True):
        with np.errstate(all="ignore"):
            expected = with_scipy(call, a, b)
            is_usual = np.isfinite(a + b) & (a * b != 0) & (a + b != 0)
        # SciPy has no rule at the others, and gives whatever its steps come to.
        counts = is_usual if "betaln" in call else a == a
        if "polygamma" in call:
            counts = (a >= 0) | ((a == -0.5) & ("1" in call))
        assert_close(actual[counts], expected[counts], 32 * np.finfo(dtype).eps, 1e-15, call)
        assert np.isnan(actual[np.isnan(a)]).all(), call


@pytest.mark.parametrize("dtype", FLOATS)
def test_gamma_gives_exact_factorials(ops, dtype):
    whole = range(1, 15 if dtype == "float32" else 24)
    a = np.array(whole, dtype)
    assert ops.every(a, a)[1].tolist() == [math.factorial(k - 1) for k in whole]


def test_a_value_does_not_depend_on_its_neighbours(ops):
    random = np.random.default_rng(1)
    a, b = (spread_over(ANYWHERE, "float32", random, 150) for _ in range(2))
    alone = [ops.every(*pair) for pair in zip(a, b, strict=True)]
    assert ulps(np.array(ops.every(a, b)), np.transpose(alone)).max() == 0


@pytest.mark.parametrize("call", EXACT)
def test_derivatives_up_to_the_fourth(call):
    """SciPy's ufuncs take the derivatives of the formula functions."""
    if "polygamma" in call:
        call, skipped = "digamma(a)", int(call[10])  # SciPy's is no ufunc
    else:
        skipped = 0
    ranges, exact, *_ = EXACT[call]
    points = [
        a for a in (-31.3, -2.6, -0.3, 0.02, 0.5, 1.7, 2.2, 40) if ranges[0][0] < a < ranges[0][1]
    ]
    points += [0.0] * (call[0] in "jen" and call != "ndtri(a)")

    def function(a):
        return with_scipy(call, a, 1.25)

    def summed_slope(inner):
        return opgen.grad(lambda a: inner(a).sum())

    for order in range(1, 5 if not skipped else 2 + skipped):
        function = summed_slope(function)
        with mp.workprec(120):
            at = lambda a: exact(*(a, mp.mpf(1.25))[: len(ranges)])  # noqa: E731
            expected = [float(mp.diff(at, a, order)) for a in points]
        assert_close(
            function(np.array(points)), expected, 1e-8, 1e-15 * 8 ** (order - 1), f"order {order}"
        )


def test_scipys_ufuncs_under_the_other_transforms():
    x = np.float32([[0.2, 0.7], [0.4, 0.9]])
    for name in set(SPECIAL.values()) - {"polygamma"}:
        ufunc = getattr(scipy.special, name)

        def function(a, ufunc=ufunc):
            return ufunc(*(a, a + 1)[: ufunc.nin])

        assert opgen.infer(function, x) == opgen.TensorSpec((2, 2), "float32")
        assert_close(opgen.vmap(function)(x), function(x), 1e-5, 1e-6, name)
        wide, step = x.astype(float), 1e-6
        slope = (function(wide + step) - function(wide - step)) / (2 * step)
        assert_close(opgen.jvp(function, (x,), (np.ones_like(x),))[1], slope, 1e-4, 1e-6, name)


def test_a_zero_factor_hides_a_logarithm_from_gradients_too(package_of, request):
    at = [*EXACT].index("xlogy(a, b)")
    every = package_of(request.module, True).every
    found = opgen.grad(lambda a, b: every(a, b)[at].sum(), (0, 1))(np.zeros(2), np.array([0, 2.0]))
    assert_close(found, [[0, math.log(2)], [0, 0]])
