"""Each complex function and its derivatives against mpmath, on each instruction set."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest

import opgen
from formulas.kit import assert_close, constant, several

pytestmark = pytest.mark.slow
OPTIMISATION = "-O0"

DTYPES = ["complex64", "complex128"]
# A call, its value, and its derivative in each operand. A function that is not holomorphic has
# a pair there: its derivatives in a and in conj(a).
EXACT = {
    "negative(a)": ("-a", "-1"),
    "conj(a)": ("conj(a)", "0, 1"),
    "real(a)": ("a.real", "0.5, 0.5"),
    "imag(a)": ("a.imag", "-0.5j, 0.5j"),
    "abs(a)": ("abs(a)", "conj(a) / (2 * y), a / (2 * y)"),
    "angle(a)": ("arg(a)", "-0.5j / a, 0.5j / conj(a)"),
    "square(a)": ("a * a", "2 * a"),
    "reciprocal(a)": ("1 / a", "-y * y"),
    "sqrt(a)": ("sqrt(a)", "0.5 / y"),
    "rsqrt(a)": ("1 / sqrt(a)", "-0.5 * y / a"),
    "exp(a)": ("exp(a)", "y"),
    "exp2(a)": ("2**a", "y * ln2"),
    "expm1(a)": ("expm1(a)", "exp(a)"),
    "log(a)": ("log(a)", "1 / a"),
    "log2(a)": ("log(a) / ln2", "1 / (a * ln2)"),
    "log10(a)": ("log(a) / ln10", "1 / (a * ln10)"),
    "log1p(a)": ("log(1 + a)", "1 / (1 + a)"),
    "sin(a)": ("sin(a)", "cos(a)"),
    "cos(a)": ("cos(a)", "-sin(a)"),
    "tan(a)": ("tan(a)", "cos(a) ** -2"),
    "sinh(a)": ("sinh(a)", "cosh(a)"),
    "cosh(a)": ("cosh(a)", "sinh(a)"),
    "tanh(a)": ("tanh(a)", "cosh(a) ** -2"),
    "arcsin(a)": ("asin(a)", "1 / sqrt(1 - a * a)"),
    "arccos(a)": ("acos(a)", "-1 / sqrt(1 - a * a)"),
    "arctan(a)": ("atan(a)", "1 / (1 + a * a)"),
    "arcsinh(a)": ("asinh(a)", "1 / sqrt(1 + a * a)"),
    "arccosh(a)": ("log(a + sqrt(a - 1) * sqrt(a + 1))", "1 / (sqrt(a - 1) * sqrt(a + 1))"),
    "arctanh(a)": ("atanh(a)", "1 / (1 - a * a)"),
    "a + b": ("a + b", "1", "1"),
    "a - b": ("a - b", "1", "-1"),
    "a * b": ("a * b", "b", "a"),
    "a / b": ("a / b", "1 / b", "-y / b"),
    "a ** b": ("a**b", "b * y / a", "y * log(a)"),
    "a ** 5": ("a**5", "5 * a**4"),
    "a ** -2": ("a**-2", "-2 * a**-3"),
    "2.5 ** a": ("2.5**a", "y * log(2.5)"),
}
CALLS = [*EXACT]
IN_NUMPY = [call for call in CALLS if call != "rsqrt(a)"]
CUTS = ["sqrt(1 - a)", "sqrt(-1 * a)", "log(a * a - 4)", "sqrt(2 / a)", "a ** 0.5"]
SPECS = {"every": several(CALLS, "a b", DTYPES), "cuts": several(CUTS, "a", DTYPES, make=constant)}
VALUE_BOUND, SLOPE_BOUND, POWER_BOUND = 6, 16, 16  # in ε of the magnitude
SEED = 0.75 - 0.5j


def drawn(*shape, dtype="complex128", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1]).astype(dtype)


def from_parts(real, imag, dtype):
    return np.array([*itertools.starmap(complex, itertools.product(real, imag))], dtype)


@functools.cache
def operands(dtype, count=144):
    """Every magnitude, also with parts of unlike size, near ±1 and ±j, and on the axes."""
    random, info = np.random.default_rng(1), np.finfo(dtype)
    reach = random.choice([0.9, 2, 6, 20, info.maxexp - 3], (2, count))
    a, b = drawn(2, count) * np.exp2(random.uniform(-1, 1, (2, count)) * reach)
    small, part = np.exp2(random.uniform(-info.nmant, 0, count)), count // 6
    a[:part] = (1j ** np.arange(count) + small * drawn(count, seed=2))[:part]
    a[-part:] = (1j ** np.arange(count) * (a.real + 1j * small * a.imag))[-part:]
    a, b = np.append(a, on_cuts(dtype)), np.append(b, np.full_like(on_cuts(dtype), 0.25))
    return a.astype(dtype), b.astype(dtype)


def on_cuts(dtype):
    along, zeros = [-3, -1.5, -0.25, 0.25, 1.5, 3], [0.0, -0.0]
    return np.concatenate([from_parts(along, zeros, dtype), from_parts(zeros, along, dtype)])


def beside(z):
    """mpmath has no signed zero, so this moves a number off the axes, to the side of its zero."""
    return mp.mpc(*(part or mp.ldexp(math.copysign(1, part), -1200) for part in (z.real, z.imag)))


def exact(call, a, b):
    """The value, and for each operand the derivatives in it and in its conjugate."""
    value, *slopes = map(compiled, EXACT[call])
    names = {"a": beside(a), "b": mp.mpc(b)}
    names["y"] = eval(value, vars(mp), names)
    found = (eval(slope, vars(mp), names) for slope in slopes)
    return names["y"], *(each if isinstance(each, tuple) else (each, 0) for each in found)


@functools.cache
def compiled(text):
    return compile(text, "", "eval")


@functools.cache
def sample(call, dtype):
    """The places that count, and the exact results there."""
    a, b = (each.astype(complex) for each in operands(dtype))
    places = np.arange(len(a))
    if "**" in call or call == "exp2(a)":  # these round an exponent or a power on the way
        places = places[(abs(np.log(abs(a))) < 1) & (abs(b) < 2)]
    rows = []
    for at in places:
        with mp.workprec(100 + 2 * abs(mp.mag(a[at])) * ("arc" in call or "log1p" in call)):
            rows.append(exact(call, a[at], b[at]))
    return places, rows


def worst(actual, expected, sizes):
    """The largest error in ε of its size, and its place. What is out of range does not count."""
    info, errors = np.finfo(actual.dtype), [0.0] * len(actual)
    for at, (found, wanted, size) in enumerate(zip(actual, expected, sizes, strict=True)):
        if size < float(info.max) / 16:
            error = abs(complex(found) - wanted) / (float(info.eps) * size + float(info.tiny))
            errors[at] = float(error) if np.isfinite(found) else np.inf
    return max(errors), np.argmax(errors)


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_and_slopes_against_mpmath(ops, dtype):
    args, faults = operands(dtype), []
    seed = np.full_like(args[0], SEED)
    values = ops.every(*args)
    tangents = [
        opgen.jvp(lambda a: ops.every(a, args[1]), args[:1], [seed])[1],
        opgen.jvp(lambda b: ops.every(args[0], b), args[1:], [seed])[1],
    ]
    for index, call in enumerate(CALLS):
        places, rows = sample(call, dtype)
        y, *slopes = zip(*rows, strict=True)
        gradients = opgen.vjp(lambda *args, at=index: ops.every(*args)[at], *args)[1](seed)
        checks = [("value", values[index], y, map(abs, y), VALUE_BOUND)]
        for at, pairs in enumerate(slopes):
            sizes = [abs(SEED) * (abs(p) + abs(q)) for p, q in pairs]
            pushed = [p * SEED + q * mp.conj(SEED) for p, q in pairs]
            pulled = [p * SEED + mp.conj(q * SEED) for p, q in pairs]
            checks.append((f"tangent {at}", tangents[at][index], pushed, sizes, SLOPE_BOUND))
            checks.append((f"gradient {at}", gradients[at], pulled, sizes, SLOPE_BOUND))
        for kind, actual, expected, sizes, bound in checks:
            error, at = worst(actual[places], expected, sizes)
            if error > (POWER_BOUND if "**" in call else bound):
                faults.append((call, kind, error, *(complex(each[places[at]]) for each in args)))
    assert not faults, "\n".join(map(str, faults))


def test_second_derivatives_hold_where_the_numpy_forms_change(package_of, request):
    """That is on the axes. An order that is not compiled traces the forms of the one below."""
    every = package_of(request.module, False).every
    a, b = np.concatenate([drawn(5), [0.4, 0.1 - 0.3j, 0.6j]]), drawn(8, seed=1)
    steps = drawn(8, seed=2) + 4j, drawn(8, seed=3)  # upward, since 0.4 is on the cut of arccosh

    def curvature(call, a, b, of_a, of_b):
        return complex(
            mp.diff(lambda t: exact(call, a + t * of_a, b + t * of_b)[0], 0, 2, direction=1)
        )

    points = [*zip(a, b, *steps, strict=True)]
    expected = np.array([[curvature(call, *at) for at in points] for call in CALLS])
    found = opgen.jvp(lambda *args: opgen.jvp(every, args, steps)[1], (a, b), steps)[1]
    assert_close(found, expected, 1e-10, 1e-12)
    gradient = opgen.grad(lambda *args: (SEED * sum(every(*args))).real.sum(), (0, 1))
    found = np.multiply(opgen.jvp(gradient, (a, b), steps)[1], steps)
    assert_close(found.sum(0).real, (SEED * expected).sum(0).real, 1e-10)


def in_numpy(call, *args):
    with np.errstate(all="ignore"):
        return eval(call, vars(np), dict(zip("ab", map(np.clongdouble, args), strict=False)))


def assert_near(actual, expected, units, note):
    """Relative to the magnitude, since one part may be the difference of larger terms."""
    info = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        counts = abs(expected) < info.max
        wrong = counts & ~(abs(actual - expected) <= units * (info.eps * abs(expected) + info.tiny))
    assert not wrong.any(), (
        note,
        np.flatnonzero(wrong)[:3],
        actual[wrong][:3],
        expected[wrong][:3],
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_arithmetic_gives_a_zero_its_usual_sign(ops, dtype):
    for call, actual in zip(CUTS, ops.cuts(on_cuts(dtype)), strict=True):
        assert_near(actual, in_numpy(call, on_cuts(dtype)), POWER_BOUND, call)


@pytest.mark.parametrize("dtype", DTYPES)
def test_abs_division_and_roots_stay_in_range(ops, dtype):
    info = np.finfo(dtype)
    sizes = [0, 3 * info.smallest_subnormal, info.tiny, 1, -0.7 * info.max, info.max]
    a, b = np.array([*itertools.product(from_parts(sizes, sizes, dtype)[1:], repeat=2)]).T
    results = dict(zip(CALLS, ops.every(a, b), strict=True))
    for call in "abs(a)", "a / b", "sqrt(a)", "log(a)":
        assert_near(results[call], in_numpy(call, a, b), VALUE_BOUND, call)


def test_division_by_zero(ops):
    a = np.array([0, 1j])
    with np.errstate(all="ignore"):
        quotient = ops.every(a, np.zeros(2, complex))[CALLS.index("a / b")]
        np.testing.assert_array_equal(quotient.view(float), (a / 0j).view(float))


@pytest.mark.parametrize("dtype", DTYPES)
def test_traced_numpy_has_the_same_slopes(dtype):
    a = operands(dtype)[0]
    for call in (call for call in CALLS if call.startswith(("arc", "tan"))):
        with np.errstate(all="ignore"):
            found = opgen.jvp(getattr(np, call[:-3]), [a], [np.ones_like(a)])[1]
        slopes = [row[1][0] for row in sample(call, dtype)[1]]
        assert worst(found, slopes, map(abs, slopes))[0] <= SLOPE_BOUND, call
