"""Fits the polynomials of opgen's own math functions, and writes the two files that hold them."""

import textwrap
from pathlib import Path

import mpmath as mp
from mpmath import besseli, besselj, bessely, erfc, exp, log, mpf, pi, sqrt

mp.mp.dps = 120
GENERATOR = Path(__file__).parents[1] / "generator" / "opgen_build"
NOTICE = "Written by scripts/fit_series.py. A polynomial has its lowest power first."
EXP_REST = log(2) / 2 * mpf("1.01")  # an argument is reduced by a rounded quotient
ANGLE_REST = pi / 4 * mpf("1.02")
TOP = ((sqrt(2) - 1) / (sqrt(2) + 1)) ** 2  # of s * s, where a logarithm is 2 atanh(s)
DIGAMMA_ZERO = mp.findroot(mp.digamma, 1.46) - 1


def of_root(function):
    return lambda z: function(sqrt(z))


def of_inverse_root(function):
    return lambda z: function(1 / sqrt(z))


def unsqueezed(function, shift, first=0):
    """As a function of the t that runs from -1 to 1, as 1 / (x + shift) falls from x = first."""
    return lambda t: function(2 * (first + shift) / (1 - t) - shift)


def erfcx(x):
    return exp(x * x) * erfc(x)


def ive(order, x):
    return besseli(order, x) * exp(-x)


def erfinv_ratio(w):
    """erfinv(x) / x, where w = -log(1 - x * x)."""
    x = sqrt(-mp.expm1(-w))
    return mp.findroot(lambda y: log(erfc(y) * (1 + x)) + w, sqrt(w)) / x


def hankel(order, x):
    """The slowly changing amplitude of a Bessel function, as a complex number."""
    wave = mp.mpc(besselj(order, x), bessely(order, x))
    return wave * mp.expj((2 * order + 1) * pi / 4 - x) * sqrt(x / 2)


def stirling_rest(x):
    return mp.loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2


def digamma_rest(x):
    return (log(x) - mp.digamma(x)) * x * x - x / 2


# fmt: off
# A function, its interval, and the number of terms for float32 and for float64.
SERIES = {
    "EXP": (lambda r: mp.hyp1f1(1, 3, r) / 2, (-EXP_REST, EXP_REST), 5, 10),
    "LOG": (of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3), (0, TOP), 3, 7),
    "LOG_TAIL": (of_root(lambda s: 2 * (mp.atanh(s) - s) / s**5 - 2 / s**2 / 3), (0, TOP), 3, 8),
    "SINH": (of_root(lambda x: (mp.sinh(x) - x) / x**3), (0, 1), 3, 7),
    "SIN": (of_root(lambda x: (mp.sin(x) - x) / x**3), (0, ANGLE_REST**2), 3, 6),
    "COS": (of_root(lambda x: (mp.cos(x) - 1) / x**2), (0, ANGLE_REST**2), 4, 7),
    "ARCTAN": (of_root(lambda x: (mp.atan(x) - x) / x**3), (0, 1), 8, 20),
    "ARCSIN": (of_root(lambda x: (mp.asin(x) - x) / x**3), (0, 0.25), 5, 12),
    "ERF": (lambda t: mp.erf(x := sqrt(t + 2)) / x, (-2, 2), 10, 17),
    "ERFCX": (unsqueezed(lambda x: (1 / erfcx(x) - 1) / (2 * x), 3), (-1, 1), 12, 27),
    "ERFINV": (lambda t: erfinv_ratio(t + 3), (-3, 3), 11, 24),
    "STIRLING": (of_inverse_root(lambda x: stirling_rest(x) * x), (0, 0.16), 4, 13),
    "LGAMMA": (lambda t: mp.loggamma(2 + t) / t if t else 1 - mp.euler, (-0.5, 0.5), 9, 18),
    "DIGAMMA": (lambda t: mp.digamma(t + 1.5) / (t + 0.5 - DIGAMMA_ZERO), (-0.5, 0.5), 10, 22),
    "DIGAMMA_TAIL": (of_inverse_root(digamma_rest), (0, 0.25), 5, 17),
    "I0": (of_root(lambda x: (besseli(0, x) - 1) / x**2), (0, 64), 10, 15),
    "I1": (of_root(lambda x: (besseli(1, x) / x - 0.5) / x**2), (0, 64), 9, 14),
    "I0_TAIL": (lambda t: ive(0, x := 16 / (t + 1)) * sqrt(x), (-1, 1), 6, 23),
    "I1_TAIL": (lambda t: ive(1, x := 16 / (t + 1)) * sqrt(x), (-1, 1), 6, 23),
    "J0": (lambda t: (besselj(0, sqrt(t + 8)) - 1) / (t + 8), (-8, 8), 7, 12),
    "J1": (lambda t: (besselj(1, x := sqrt(t + 8)) / x - 0.5) / (t + 8), (-8, 8), 7, 11),
    "J0_P": (of_inverse_root(lambda x: hankel(0, x).real), (0, 1 / 16), 5, 21),
    "J0_Q": (of_inverse_root(lambda x: hankel(0, x).imag * x), (0, 1 / 16), 5, 22),
    "J1_P": (of_inverse_root(lambda x: hankel(1, x).real), (0, 1 / 16), 5, 21),
    "J1_Q": (of_inverse_root(lambda x: hankel(1, x).imag * x), (0, 1 / 16), 5, 22),
}
# The slopes from x = 2 on, each times a power of x + 8, and the number of terms.
TAILS = {
    "ERFCX_SLOPE": (lambda x: (2 * x * erfcx(x) - 2 / sqrt(pi)) * (x + 8) ** 2, 28),
    "I0E_SLOPE": (lambda x: (ive(1, x) - ive(0, x)) * (x + 8) ** 1.5, 40),
    "I1E_SLOPE": (lambda x: (ive(0, x) - ive(1, x) * (1 + 1 / x)) * (x + 8) ** 1.5, 40),
}
# fmt: on


def fitted(function, interval, count, weight=None):
    """Through Chebyshev's points. With a weight for errors, by least squares on more of them."""
    (low, high), size = map(mpf, interval), 200 if weight else count
    points = [
        (low + high + (low - high) * mp.cospi((k + 0.5) / mpf(size))) / 2 for k in range(size)
    ]
    weights = [weight(x) if weight else 1 for x in points]
    rows = [[w * x**k for k in range(count)] for x, w in zip(points, weights, strict=True)]
    goals = [w * function(x) for x, w in zip(points, weights, strict=True)]
    return list(mp.lu_solve(mp.matrix(rows), mp.matrix(goals)))


def fitted_for_erf(last, count):
    """An error counts by what it does to erf."""
    return fitted(lambda t: log(erfc(t + 2)), (0, last - 2), count, lambda t: erfc(t + 2))


def in_parts(number, *digits):
    """Floats of so many binary digits each, whose sum is nearest to the number."""
    parts = []
    for count in digits:
        rest = number - sum(parts)
        with mp.workprec(count):
            parts.append(+rest)
    return parts


def lists(is_wide):
    digits = 53 if is_wide else 24
    yield from ((name, fitted(f, at, counts[is_wide])) for name, (f, at, *counts) in SERIES.items())
    yield "ERF_TAIL", fitted_for_erf(*((6, 13) if is_wide else (4, 5)))
    yield "BERNOULLI", [mp.bernoulli(k) / mp.factorial(k) for k in range(2, 10 + 8 * is_wide, 2)]
    yield "HALF_PI", in_parts(pi / 2, *[digits] * 3)
    yield "HALF_PI_IN_SHORT_PARTS", in_parts(pi / 2, *[digits // 2] * 4, digits)
    yield "TWO_THIRDS", in_parts(mpf(2) / 3, digits, digits)
    yield "STIRLING_CONSTANT", in_parts(log(2 * pi) / 2 - 0.5, digits, digits)
    yield "DIGAMMA_ZERO", in_parts(DIGAMMA_ZERO, digits, digits)


def wrapped(start, numbers, digits):
    text = start + ", ".join(f"{float(number):.{digits}g}" for number in numbers)
    return textwrap.wrap(text, 96, subsequent_indent="    ", break_on_hyphens=False)


def main():
    lines = [f"/* {NOTICE} */"]
    for is_wide, dtype in enumerate(("float32", "float64")):
        lines.append("")
        for name, numbers in lists(is_wide):
            start = f"#define og_{name}_{dtype} "
            lines.append(" \\\n".join(wrapped(start, numbers, 17 if is_wide else 9)))
    (GENERATOR / "native/include/math/series.h").write_text("\n".join([*lines, ""]))
    lines = [f'"""{NOTICE}"""', ""]
    for name, (function, count) in TAILS.items():
        numbers = fitted(unsqueezed(function, 8, 2), (-1, 1), count)
        lines += [f"{name} = (", *wrapped("    ", numbers, 17), ")  # fmt: skip"]
    (GENERATOR / "formula/ir/forms/fits.py").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()
