"""What the table's functions are for complex operands, in terms of floats.

A form calls the operands `a` and `b`, as the table does. It has their parts too: a = x + yj and
b = u + vj. In a tuple, the last item is the value.

A zero's sign chooses the side of a branch cut, so the forms keep it as NumPy's do. Each branch of
a form is also right a little beyond its own side, since higher derivatives are taken through it.
"""

from __future__ import annotations

import math


def _times(large: str, small: str) -> str:
    """A product that is 0 where `small` is, though `large` has overflowed."""
    return f"((1 if {small} == 0 and not isfinite({large}) else {large}) * {small})"


def _by_parts(function: str, factor: float) -> str:
    return f"w := {function}(a), _complex(real(w) * {factor}, imag(w) * {factor})"


def _mirrored(function: str) -> str:
    """The function with the roles of the two axes exchanged."""
    return f"w := {function}(_complex(y, x)), _complex(imag(w), real(w))"


# Smith's method, on operands that are scaled so that no sum overflows and no product is subnormal.
_DIVIDE = """
    swaps := abs(u) < abs(v), p := v if swaps else u, q := u if swaps else v,
    is_large := abs(p) > huge / 2 or abs(x) > huge / 2 or abs(y) > huge / 2,
    s := 0.5 if is_large and abs(p) >= tiny else 2.0**60 if abs(p) < tiny else 1.0,
    r := q / (1 if p == 0 else p), divisor := p * s + q * s * r + 0,
    m := (y if swaps else x) * s, n := (x if swaps else y) * s,
    _complex((m + n * r) / divisor, (m * r - n if swaps else n - m * r) / divisor)
"""
_SQRT = """
    size := maximum(abs(x), abs(y)),
    r := 2.0 if size > huge / 4 else 2.0**-30 if size < 4 * tiny else 1.0,
    s := 0.25 if size > huge / 4 else 2.0**60 if size < 4 * tiny else 1.0,
    t := inf if isinf(y) else sqrt(((-x if x < 0 else x) * s + hypot(x * s, y * s)) * 0.5) * r,
    other := y if t == 0 or isinf(y) else y / (t + t), side := copysign(1, y),
    _complex(side * other if x < 0 else t, side * t if x < 0 else other)
"""
_LOG = """
    size := maximum(abs(x), abs(y)),
    s := shrinking if size > large else growing if size < small else 1.0,
    square := (x * s) ** 2 + (y * s) ** 2,
    shift := log(growing) if s > 1 else log(shrinking) if s < 1 else 0,
    near := s == 1 and 0.5 < square < 2,
    _complex(
        0.5 * log1p((x - 1) * (x + 1) + y * y) if near else 0.5 * log(square) - shift, arctan2(y, x)
    )
"""
_LOG1P = """
    w := log(_complex(1 + x, y)),
    _complex(0.5 * log1p(x * (2 + x) + y * y) if abs(x) + abs(y) < 0.5 else real(w), imag(w))
"""
_EXPM1 = """
    w := exp(a),
    _complex(expm1(x) * cos(y) - 2 * sin(0.5 * y) ** 2 if x < 1 else real(w) - 1, imag(w))
"""
_POWER = """
    (1 if b == 0 else a if b == 1 else 0 if u > 0 else _complex(nan, nan))
    if a == 0 else exp(b * log(a))
"""
_TANH = """
    is_far := abs(x) > 20, divisor := sinh(x) ** 2 + cos(y) ** 2,
    _complex(
        copysign(1, x) if is_far else sinh(x) * cosh(x) / divisor,
        sin(y) * cos(y) * (4 * exp(-2 * abs(x)) if is_far else 1 / divisor),
    )
"""
# Kahan's forms of the inverses, from the roots of 1 - a and 1 + a.
_ROOTS = """
    w := sqrt(_complex({}, {})), p := real(w), q := imag(w),
    w := sqrt(_complex(1 + x, y)), r := real(w), s := imag(w),
"""
_ARCTANH = """
    side := copysign(1, x), gap := hypot(1 - side * x, y),
    _complex(
        side * (
            0.25 * log1p(side * x / gap * (4 / gap)) if gap > 0.5
            else 0.5 * (log(hypot(1 + side * x, y)) - log(gap))
        ),
        0.5 * arctan2(y, 0.5 * ((1 - x) * (1 + x) - y * y)),
    )
"""

FORMS = {
    "real": "x",
    "imag": "y",
    "conjugate": "_complex(x, -y)",
    "absolute": "hypot(x, y)",
    "negative": "_complex(-x, -y)",
    "add": "_complex(x + u, y + v)",
    "subtract": "_complex(x - u, y - v)",
    "multiply": "_complex(x * u - y * v, x * v + y * u)",
    "divide": _DIVIDE,
    "power": _POWER,
    "sqrt": _SQRT,
    "rsqrt": "1 / sqrt(a)",
    "exp": f"_complex(exp(x) * cos(y), {_times('exp(x)', 'sin(y)')})",
    "exp2": f"exp(_complex(x * {math.log(2)}, y * {math.log(2)}))",
    "expm1": _EXPM1,
    "log": _LOG,
    "log2": _by_parts("log", 1 / math.log(2)),
    "log10": _by_parts("log", 1 / math.log(10)),
    "log1p": _LOG1P,
    "sin": f"_complex({_times('cosh(y)', 'sin(x)')}, sinh(y) * cos(x))",
    "cos": f"_complex(cosh(y) * cos(x), -{_times('sinh(y)', 'sin(x)')})",
    "tan": _mirrored("tanh"),
    "sinh": f"_complex(sinh(x) * cos(y), {_times('cosh(x)', 'sin(y)')})",
    "cosh": f"_complex(cosh(x) * cos(y), {_times('sinh(x)', 'sin(y)')})",
    "tanh": _TANH,
    "arcsin": _ROOTS.format("1 - x", "-y")
    + "_complex(arctan2(x, p * r - q * s), arcsinh(p * s - q * r))",
    "arccos": _ROOTS.format("1 - x", "-y") + "_complex(2 * arctan2(p, r), arcsinh(r * q - s * p))",
    "arctan": _mirrored("arctanh"),
    "arcsinh": _mirrored("arcsin"),
    "arccosh": _ROOTS.format("x - 1", "y") + "_complex(arcsinh(p * r + q * s), 2 * arctan2(q, r))",
    "arctanh": _ARCTANH,
    "equal": "x == u and y == v",
    "not_equal": "x != u or y != v",
    "isnan": "isnan(x) or isnan(y)",
    "isinf": "isinf(x) or isinf(y)",
    "isfinite": "isfinite(x) and isfinite(y)",
    "_stop": "_complex(_stop(x), _stop(y))",
    "_nonzero": "_nonzero(x) or _nonzero(y)",
}

# 1 / cosh(z) ** 2. Far out, where the square may overflow, one exponential is all of it.
_SECH_SQUARED = """g * (
    4 * exp(2 * ({0} if real({0}) < 0 else -({0}))) if abs(real({0})) > 20 else 1 / cosh({0}) ** 2
)"""

# Division by the roots of a number and of 1 + a. Their product would cancel near ±1, or overflow.
# Subtracting 1 keeps the sign of a zero imaginary part, which adding it would lose.
_BY_ROOTS = "g / sqrt({}) / sqrt(-(-a - 1))"
# A product with 1j loses that sign too, so on the cut the result tells the side.
_ARCSINH_SLOPE = """g * (
    -s if imag(s := 1 / (sqrt(1 + 1j * a) * sqrt(1 - 1j * a))) * real(y) * imag(y) > 0
    and real(a) == 0 else s
)"""

# The slopes that differ from those for floats.
SLOPES = {
    "real": ("g",),
    "imag": ("g * -1j",),
    "conjugate": ("conjugate(g)",),
    "absolute": ("0 if y == 0 else g * (conjugate(a) / y)",),
    "power": ("0 if b == 0 else g * b * a ** (b - 1)", "0 if a == 0 else g * y * log(a)"),
    "tan": (_SECH_SQUARED.format("1j * a"),),
    "tanh": (_SECH_SQUARED.format("a"),),
    "arcsin": (_BY_ROOTS.format("-(a - 1)"),),
    "arccos": ("-" + _BY_ROOTS.format("-(a - 1)"),),
    "arctan": ("g / (a - 1j) / (a + 1j)",),
    "arcsinh": (_ARCSINH_SLOPE,),
    "arccosh": (_BY_ROOTS.format("a - 1"),),
    "arctanh": ("g / (1 - a) / (1 + a)",),
}
