"""Every function of the formula language, one entry each.

An entry's expressions call the operands `a`, `b` and `c`, the result `y`, and the result's
cotangent `g`. In C, `{t}` is the operands' type and `{f}` is libm's suffix for it; c_values.py
fills in `{test}`, `{each}` and `{j}`, so that one form serves a vector and a single number.
Formulas here may also use `:=`, private entries, and the floating type's limits: `tiny`,
`huge` and the others that expressions.py lists.

forms/ has the entries' forms for complex operands. A complex cotangent is multiplied by
the plain derivative, with no conjugate, as in JAX. Most slopes so serve floats and complex numbers.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from .forms import complex_forms, special_slopes
from .kinds import Linearity


class Typing(Enum):
    SAME = auto()  # the operands promote to one type, which the result has too
    FLOAT = auto()  # the operands become floats
    WHOLE = auto()  # like SAME, for integers only
    TEST = auto()  # the operands promote, and the result is a bool
    LOGIC = auto()  # the operands become bools


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    arity: int
    typing: Typing = Typing.SAME
    numpy: str = ""
    python: str = ""  # its form on attributes and literals alone, if that differs from NumPy's
    # Its C forms, keyed by the dtype kinds (f, i, u, b) that each serves.
    c: Mapping[str, str] = field(default_factory=dict)
    scalar: str = ""  # its C form for a single number, where a vector's would be slow
    means: Mapping[str, str] = field(default_factory=dict)  # a formula, for kinds with no C form
    macro: str = ""  # a formula that stands in for the call everywhere
    shown: str = ""  # for a private entry: the formula that users see in its place
    float_macro: str = ""  # a formula that stands in for the call on float tensors only
    slopes: tuple[str, ...] = ()  # each operand's cotangent; empty where it is zero
    takes: tuple[str, ...] = ()  # for a choice, such as maximum: when each operand is chosen
    linearity: Linearity = Linearity.NONE
    raises: str = ""  # the error that the `python` form may raise
    family: str = ""  # the header in native/include/math/ that has its C form for floats
    cost: int = 1
    mixes_row: bool = False  # each element of the result depends on the operand's whole row

    def serves(self, kind: str) -> bool:
        if kind == "c":
            return self.name in complex_forms.FORMS
        return any(kind in kinds for kinds in (*self.c, *self.means))


def _numpy(name: str, arity: int, typing: Typing, *slopes: str, **forms: Any) -> Function:
    forms.setdefault("numpy", f"np.{name}({', '.join('abc'[:arity])})")
    return Function(name, arity, typing, slopes=slopes, **forms)


def _operator(name: str, text: str, typing: Typing, *slopes: str, **forms: Any) -> Function:
    arity = 1 + text.endswith("b")
    return _numpy(name, arity, typing, *slopes, **{"numpy": text, "python": text, **forms})


def _comparison(name: str, symbol: str) -> Function:
    return _operator(name, f"a {symbol} b", TEST, c={"fiu": f"{{test}}({{a}} {symbol} {{b}})"})


def _math(family: str, name: str, *slopes: str, **forms: Any) -> Function:
    """An entry for a function that opgen_math.h implements."""
    call = f"og_{name.lstrip('_')}_{{t}}({', '.join(['{a}', '{b}'][: len(slopes)])})"
    return _numpy(
        name, len(slopes), FLOAT, *slopes, family=family, **{"c": {"f": call}, "cost": 16, **forms}
    )


def _special(family: str, name: str, *slopes: str, ufunc: str = "", cost: int = 32) -> Function:
    """The same, where NumPy lacks it. The engine has it as the `ufunc` of SciPy's name."""
    numpy = f"rt.special.{ufunc or name}({', '.join('ab'[: len(slopes)])})"
    return _math(family, name, *slopes, numpy=numpy, cost=cost)


def _lanewise(function: str, arity: int = 2) -> str:
    return f"{{each}}({{t}}, {function}({', '.join(['{a}{j}', '{b}{j}'][:arity])}))"


def _rounding(name: str, c_name: str, **forms: Any) -> Function:
    return _numpy(name, 1, SAME, c={"f": _lanewise(c_name + "{f}", 1), "iub": "{a}"}, **forms)


def _extreme(name: str, loses: str, on_bools: str) -> Function:
    """The entry for `maximum` or `minimum`.

    A tie splits the cotangent evenly. A NaN operand takes it, so that the NaN is not hidden.
    """
    slope = "0.5 * g if a == b else g"
    return _numpy(
        name, 2, SAME, slope, slope,
        c={"fiu": f"og_{name}_{{t}}({{a}}, {{b}})", "b": f"{{a}} {on_bools} {{b}}"},
        scalar=f"{{b}} {loses} {{a}} || {{a}} != {{a}} ? {{a}} : {{b}}",
        takes=(f"not a {loses} b", f"not b {loses} a"),
    )  # fmt: skip


def _macro(name: str, arity: int, formula: str, typing: Typing = Typing.SAME) -> Function:
    return Function(name, arity, typing, macro=formula)


SAME, FLOAT, WHOLE, TEST, LOGIC = Typing
EXPONENTIALS, POWERS, ANGLES = "exponentials", "powers", "angles"
GAUSSIAN, GAMMA, BESSEL = "gaussian", "gamma", "bessel"
ADDS, SCALES, CONVERTS = Linearity.SUM, Linearity.SCALING, Linearity.CONVERSION
_LN2, _LN10, _TWO_BY_ROOT_PI = "0.6931471805599453", "2.302585092994046", "1.1283791670955126"
BY_ZERO, _BAD_SHIFT = "division by zero", "a shift count is negative or too large"
_BAD_POWER = "a power is out of range, or is a division by zero"
# The slope of a ** b in a. For a negative b it avoids a ** (b - 1), which overflows or underflows
# long before the gradient does.
_POWER_SLOPE = """(
    g * y * b / a if b < 0
    else (0 if isinf(1 / a) else g * y * b / a) if b == 0
    else g * b * a ** (b - 1)
)"""
# sinc, as a series near 0, where the derivative of sin(pi * a) / (pi * a) loses its digits.
_SINC = """(
    1 - (u := (pi * a) ** 2) / 6 * (1 - u / 20 * (1 - u / 42 * (1 - u / 72 * (
        1 - u / 110 * (1 - u / 156)
    ))))
    if abs(a) < 0.1 else sin(pi * a) / (pi * a)
)"""
# Derivatives meet the square of a scale, so it is a mild one wherever that is enough.
_SCALE = """(
    1 / large if large < a < large * large else 1 / small if small * small < a < small
    else shrinking if a > large else growing if a < small else 1.0
)"""
NO_OTHER_ZERO = "0.0 if sum(h := 1.0 if a == 0 else 0.0) > h else 1.0"
# The NumPy form of `_others`. It multiplies the elements before and after each one, so that tracing
# it finds derivatives of every order. Each is first divided by a constant that makes it 1, or 0.
_UNITS = (
    "np.where(np.isfinite(a), a, 1) / rt.stop_gradient(np.where(np.isfinite(a) & (a != 0), a, 1))"
)
_BEFORE = "np.cumprod(np.concatenate([np.ones_like(a[..., :1]), ({})[..., {}]], -1), -1)"
_OTHER_UNITS = f"{_BEFORE.format(_UNITS, ':-1')} * {_BEFORE.format(_UNITS, ':0:-1')}[..., ::-1]"

# fmt: off
_ENTRIES = (
    _operator("add", "a + b", SAME, "g", "g", c={"fiu": "{a} + {b}", "b": "{a} | {b}"},
              linearity=ADDS),
    _operator("subtract", "a - b", SAME, "g", "-g", c={"fiu": "{a} - {b}"}, linearity=ADDS),
    _operator("multiply", "a * b", SAME, "g * b", "g * a",
              c={"fiu": "{a} * {b}", "b": "{a} & {b}"}, linearity=Linearity.PRODUCT),
    _operator("divide", "a / b", FLOAT, "g / b", "-(g * y) / b", c={"f": "{a} / {b}"}, cost=4,
              raises=BY_ZERO, linearity=SCALES),
    _operator("negative", "-a", SAME, "-g", c={"fiu": "-{a}"}, linearity=ADDS),
    _operator("floor_divide", "a // b", SAME, c={"fiu": _lanewise("og_floor_divide")}, cost=64,
              raises=BY_ZERO),
    _operator("remainder", "a % b", SAME, "g", "-g * (a // b)",
              c={"fiu": _lanewise("og_remainder")}, cost=64, raises=BY_ZERO),
    _numpy("fmod", 2, SAME, "g", "-g * rint((a - y) / b)", cost=64,
           c={"f": _lanewise("fmod{f}"), "i": _lanewise("og_fmod_signed"),
              "u": _lanewise("og_remainder")}),
    _operator("power", "a ** b", SAME, _POWER_SLOPE, "0 if a == 0 or y == 0 else g * y * log(a)",
              numpy="np.power(a, b)", family=POWERS, cost=32, raises=_BAD_POWER,
              c={"f": "og_power_{t}({a}, {b})", "iu": _lanewise("og_whole_power")}),
    # A power of attributes that gives NaN where Python's `**` would give a complex number.
    Function("_real_power", 2, FLOAT, raises=_BAD_POWER,
             python="np.nan if -np.inf < a < 0 and b % 1 > 0 else a ** b"),
    Function("_int", 1, python="int(a)", raises="a number has no whole part"),  # of an attribute
    _numpy("absolute", 1, SAME, "g * sign(a)", c={"f": "OG_ABS({t}, {a})", "ub": "{a}"},
           scalar="fabs{f}({a})", means={"i": "-a if a < 0 else a"}, python="abs(a)"),
    _numpy("sign", 1, SAME,
           means={"fi": "1 if a > 0 else -1 if a < 0 else absolute(a)", "u": "minimum(a, 1)"}),
    _numpy("copysign", 2, FLOAT, "g * sign(a) * copysign(1, b)", "",
           c={"f": "OG_COPYSIGN({t}, {a}, {b})"}, scalar="copysign{f}({a}, {b})"),
    _numpy("nextafter", 2, FLOAT, "g", "", c={"f": _lanewise("nextafter{f}")}, cost=32),
    _numpy("_ldexp", 2, FLOAT, "_ldexp(g, b)", "", cost=32, linearity=SCALES,
           numpy="np.ldexp(a, np.fmin(np.fmax(b, -4096), 4096).astype(np.int32))",
           c={"f": "{each}({t}, ldexp{f}({a}{j}, (int)fmin(fmax({b}{j}, -4096), 4096)))"}),
    _numpy("heaviside", 2, FLOAT, "", "g if a == 0 else 0",
           means={"f": "b if a == 0 else 0 if a < 0 else sign(a)"}),
    _extreme("maximum", "<", "|"),
    _extreme("minimum", ">", "&"),
    _numpy("nan_to_num", 1, SAME, c={"iub": "{a}"},
           float_macro="a if isfinite(a) else huge if a > 0 else -huge if a < 0 else 0"),
    _rounding("floor", "floor"),
    _rounding("ceil", "ceil"),
    _rounding("trunc", "trunc"),
    _rounding("round", "rint", numpy="np.round(a)"),
    _numpy("rint", 1, FLOAT, c={"f": _lanewise("rint{f}", 1)}),

    _numpy("sqrt", 1, FLOAT, "0.5 * g / y", c={"f": _lanewise("sqrt{f}", 1)}, cost=6),
    # Scaling the cotangent first keeps it in range where y cubed underflows.
    _numpy("rsqrt", 1, FLOAT, "-0.5 * (g * y) / a", numpy="1 / np.sqrt(a)",
           means={"f": "1 / sqrt(a)"}),
    _math(POWERS, "cbrt", "g / (3 * y) / y"),
    _math(POWERS, "hypot", "0 if y == 0 else g * (a / y)", "0 if y == 0 else g * (b / y)"),
    _math(EXPONENTIALS, "exp", "g * y"),
    _math(EXPONENTIALS, "exp2", f"g * y * {_LN2}"),
    _math(EXPONENTIALS, "expm1", "g * exp(a)"),
    _math(EXPONENTIALS, "log", "g / a"),
    _math(EXPONENTIALS, "log2", f"g / a / {_LN2}"),
    _math(EXPONENTIALS, "log10", f"g / a / {_LN10}"),
    _math(EXPONENTIALS, "log1p", "g / (1 + a)"),
    _math(ANGLES, "sin", "g * cos(a)"),
    _math(ANGLES, "cos", "-g * sin(a)"),
    _math(ANGLES, "tan", "g * (1 + y * y)"),
    _math(ANGLES, "arcsin", "g / sqrt((1 - a) * (1 + a))"),
    _math(ANGLES, "arccos", "-g / sqrt((1 - a) * (1 + a))"),
    _math(ANGLES, "arctan", "g / (1 + a * a)"),
    _math(ANGLES, "arctan2", "g * (b / hypot(a, b)) / hypot(a, b)",
          "-g * (a / hypot(a, b)) / hypot(a, b)"),
    _math(EXPONENTIALS, "sinh", "g * cosh(a)"),
    _math(EXPONENTIALS, "cosh", "g * sinh(a)"),
    # 1 - y * y has no correct digit left once y rounds to 1.
    _math(EXPONENTIALS, "tanh", "g * (4 * sigmoid(2 * a) * sigmoid(-(2 * a)))"),
    _math(EXPONENTIALS, "arcsinh", "g / hypot(a, 1)"),
    _math(EXPONENTIALS, "arccosh", "g / sqrt(a - 1) / sqrt(a + 1)"),
    _math(EXPONENTIALS, "arctanh", "g / ((1 - a) * (1 + a))"),
    _math(GAUSSIAN, "erf", f"g * {_TWO_BY_ROOT_PI} * exp(-(a * a))", numpy="rt.erf(a)"),
    _math(GAUSSIAN, "erfc", f"-g * {_TWO_BY_ROOT_PI} * exp(-(a * a))", numpy="rt.erfc(a)"),
    _special(GAUSSIAN, "erfcx", special_slopes.ERFCX),
    _special(GAUSSIAN, "erfinv", special_slopes.ERFINV),
    _special(GAUSSIAN, "ndtr", special_slopes.NDTR),
    _special(GAUSSIAN, "log_ndtr", special_slopes.LOG_NDTR),
    _special(GAUSSIAN, "ndtri", special_slopes.NDTRI),
    _special(EXPONENTIALS, "logit", "g / (a * (1 - a))"),
    _special(GAMMA, "gamma", "g * y * digamma(a)", cost=64),
    _special(GAMMA, "lgamma", "g * digamma(a)", ufunc="gammaln"),
    _special(GAMMA, "digamma", "g * polygamma(1, a)", ufunc="psi"),
    _special(GAMMA, "polygamma", "", "g * polygamma(a + 1, b)", cost=96),
    _special(GAMMA, "betaln", "-g * _digamma_rise(a, b)", "-g * _digamma_rise(b, a)", cost=128),
    _special(BESSEL, "i0e", special_slopes.I0E),
    _special(BESSEL, "i1e", special_slopes.I1E),
    _special(BESSEL, "j0", "-g * j1(a)"),
    _special(BESSEL, "j1", special_slopes.J1),
    # In C these two keep the digits that their plain forms lose.
    _math(GAUSSIAN, "_bell", "-(g * y) * a", numpy="np.exp(-0.5 * a * a)",
          shown="exp(-0.5 * a * a)"),
    _math(GAMMA, "_digamma_rise", "g * (polygamma(1, a + b) - polygamma(1, a))",
          "g * polygamma(1, a + b)", numpy="rt.special.psi(a + b) - rt.special.psi(a)",
          shown="digamma(a + b) - digamma(a)", cost=32),
    _numpy("sigmoid", 1, FLOAT, "g * y * sigmoid(-a)", numpy="rt.expit(a)",
           means={"f": "(1 if a >= 0 else exp(-abs(a))) / (1 + exp(-abs(a)))"}),
    _numpy("softplus", 1, FLOAT, "g * sigmoid(a)", numpy="np.logaddexp(a, 0)",
           means={"f": "maximum(a, 0) + log1p(exp(-abs(a)))"}),
    _numpy("logaddexp", 2, FLOAT,
           "g * sigmoid(0 if isinf(a) and a == b else a - b)",
           "g * sigmoid(0 if isinf(a) and a == b else b - a)",
           means={"f": "maximum(a, b) + log1p(exp(0 if a == b else -abs(a - b)))"}),
    _numpy("logaddexp2", 2, FLOAT,
           f"g * sigmoid(0 if isinf(a) and a == b else (a - b) * {_LN2})",
           f"g * sigmoid(0 if isinf(a) and a == b else (b - a) * {_LN2})",
           means={"f": f"maximum(a, b) + log1p(exp2(0 if a == b else -abs(a - b))) / {_LN2}"}),

    # `_wide` and `_rounded` begin and end a computation in wide numbers (stability/wide.py). They
    # have no code of their own: expansion.py replaces them with float arithmetic.
    Function("_wide", 1, FLOAT, slopes=("g",), linearity=CONVERTS),
    Function("_rounded", 1, FLOAT, slopes=("_wide(g)",), linearity=CONVERTS),
    # For storing one in two floats: about its logarithm, and the mark of a factor that is near 1.
    Function("_shift", 1, FLOAT, slopes=("0",)),
    Function("_mantissa", 1, FLOAT, slopes=("g",), linearity=CONVERTS),
    # log and division, where 0 / 0 is 0. The log-sum-exp of a row of -inf has no slope, but with
    # these a cotangent of 0 gives it a gradient of 0.
    Function("_log", 1, FLOAT, slopes=("_ratio(g, a)",)),
    Function("_ratio", 2, FLOAT, slopes=("_ratio(g, b)", "_ratio(-(g * y), b)"), linearity=SCALES),

    # 0 where another element of the row is 0, and else 1. Its derivatives are those of the product
    # of the others, as a fraction of that product without its zeros. The slope of `prod` uses it.
    _numpy("_others", 1, FLOAT, numpy=_OTHER_UNITS, mixes_row=True, shown=NO_OTHER_ZERO,
           means={"f": NO_OTHER_ZERO}),

    # These four serve the derivatives of loops. `_stop` is its operand, with no derivative.
    _numpy("_stop", 1, SAME, numpy="rt.stop_gradient(a)", c={"f": "{a}"}, shown="a"),
    # Whether a cotangent, or any derivative of it, is not 0. Where none is, its value is unused.
    _numpy("_nonzero", 1, TEST, numpy="rt.is_nonzero(a)", c={"f": "{test}({a} != 0)"}),
    # Whether the NumPy form runs on traced values, to find an order that is not compiled.
    _numpy("_is_traced", 1, TEST, c={"f": "{test}({a} < {a})"}, shown="a < a",
           numpy="np.isfinite(a) & (not isinstance(a, np.ndarray | np.generic))"),
    # A test of a counter that holds but at the edges of its loop (see rewrites/edges.py).
    Function("_inside", 1, LOGIC),
    # forms/complex_forms.py has these for complex operands. For any other, no call of them is made.
    _numpy("real", 1, SAME, "g", python="a", linearity=CONVERTS),
    _numpy("imag", 1, SAME, "g", python="a.imag", linearity=CONVERTS),
    _numpy("conjugate", 1, SAME, "g", python="a", linearity=CONVERTS),
    Function("_complex", 2, FLOAT, slopes=("g", "g * 1j"), linearity=ADDS),
    _comparison("less", "<"),
    _comparison("less_equal", "<="),
    _comparison("greater", ">"),
    _comparison("greater_equal", ">="),
    _comparison("equal", "=="),
    _comparison("not_equal", "!="),
    _numpy("isnan", 1, TEST, means={"fiu": "a != a"}),
    _numpy("isinf", 1, TEST, means={"f": "abs(a) == inf", "iu": "a != a"}),
    _numpy("isfinite", 1, TEST, means={"f": "abs(a) < inf", "iu": "a == a"}),
    _numpy("signbit", 1, TEST, means={"f": "copysign(1, a) < 0", "iu": "a < 0"}),
    _numpy("logical_and", 2, LOGIC, python="a and b", c={"b": "{a} & {b}"}),
    _numpy("logical_or", 2, LOGIC, python="a or b", c={"b": "{a} | {b}"}),
    _numpy("logical_xor", 2, LOGIC, c={"b": "{a} ^ {b}"}),
    _numpy("logical_not", 1, LOGIC, python="not a", c={"b": "~{a}"}),

    _operator("bitwise_and", "a & b", WHOLE, c={"iub": "{a} & {b}"}),
    _operator("bitwise_or", "a | b", WHOLE, c={"iub": "{a} | {b}"}),
    _operator("bitwise_xor", "a ^ b", WHOLE, c={"iub": "{a} ^ {b}"}),
    _operator("invert", "~a", WHOLE, python="~int(a)", c={"iub": "~{a}"}),
    _operator("left_shift", "a << b", WHOLE, c={"iu": _lanewise("og_left_shift")}, cost=8,
              raises=_BAD_SHIFT),
    _operator("right_shift", "a >> b", WHOLE, c={"iu": _lanewise("og_right_shift")}, cost=8,
              raises=_BAD_SHIFT),
    *(
        _numpy(name, 2, WHOLE, cost=256, c={
            "iu": f"{{each}}({{t}}, og_{name}(og_magnitude({{a}}{{j}}), og_magnitude({{b}}{{j}})))"
        })
        for name in ("gcd", "lcm")
    ),

    _macro("positive", 1, "a"),
    _macro("angle", 1, "arctan2(imag(a), real(a))"),
    _macro("square", 1, "a * a"),
    _macro("reciprocal", 1, "1 / a"),
    _macro("fabs", 1, "abs(a)", FLOAT),
    _macro("float_power", 2, "a ** b", FLOAT),
    _macro("clip", 3, "minimum(maximum(a, b), c)"),
    _macro("fmax", 2, "a if isnan(b) else b if isnan(a) else maximum(a, b)"),
    _macro("fmin", 2, "a if isnan(b) else b if isnan(a) else minimum(a, b)"),
    _macro("radians", 1, "a * (pi / 180)"),
    _macro("degrees", 1, "a * (180 / pi)"),
    _macro("sinc", 1, _SINC, FLOAT),
    _macro("ldexp", 2, "b if isnan(b) else _ldexp(a, b)", FLOAT),
    _macro("spacing", 1, "nextafter(a, -inf if a < 0 else inf) - a", FLOAT),
    _macro("isclose", 2, "a == b or isfinite(b) and abs(a - b) <= 1e-8 + 1e-5 * abs(b)", FLOAT),
    _macro("relu", 1, "0 if a <= 0 else a"),
    # Adding 0 gives a 0 in `a` a positive result, as SciPy does.
    _macro("xlogy", 2, "a * log(1 if a == 0 and (b <= 0 or b == inf) else b) + 0", FLOAT),
    _macro("xlog1py", 2, "a * log1p(0 if a == 0 and (b <= -1 or b == inf) else b) + 0", FLOAT),
    _macro("silu", 1, "a * sigmoid(a)", FLOAT),
    # A power of two that brings numbers up to `a` to where their squares are in range.
    _macro("_scale", 1, _SCALE, FLOAT),
    _macro("isposinf", 1, "a == inf"),
    _macro("isneginf", 1, "a == -inf"),
)
# fmt: on

_SYNONYMS = {
    "abs": "absolute", "mod": "remainder", "pow": "power", "true_divide": "divide",
    "deg2rad": "radians", "rad2deg": "degrees", "fix": "trunc", "around": "round",
    "conj": "conjugate", "expit": "sigmoid", "gammaln": "lgamma",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
    "bitwise_not": "invert", "bitwise_invert": "invert",
    "bitwise_left_shift": "left_shift", "bitwise_right_shift": "right_shift",
}  # fmt: skip

FUNCTIONS = {entry.name: entry for entry in _ENTRIES}
FUNCTIONS |= {synonym: FUNCTIONS[name] for synonym, name in _SYNONYMS.items()}


def _whole(entry: Function) -> Function:
    """A function of the entry's operands, and then its result. Only C takes that result."""
    result = "abc"[entry.arity]
    return Function(
        f"_whole_{entry.name}", entry.arity + 1, FLOAT, numpy=entry.numpy,
        c={"f": f"{{{result}}}"}, cost=0,
    )  # fmt: skip


# These are smooth, but their `means` are joined from pieces by `abs`. Tracing those would give
# wrong derivatives at the joint, so the NumPy form of a derivative calls each in one piece.
IN_ONE_PIECE = {
    FUNCTIONS[name]: _whole(FUNCTIONS[name])
    for name in ("sigmoid", "softplus", "logaddexp", "logaddexp2")
}


@dataclass(frozen=True, eq=False)
class Reduction:
    name: str
    numpy: str
    c: str  # its name in opgen_reduce.h
    widens: bool = False  # integers accumulate in 64 bits
    needs_elements: str = ""  # if it has no value for no elements: its name in that error
    slopes: tuple[str, ...] = ()  # this and the next two fields are as in `Function`
    takes: tuple[str, ...] = ()
    linearity: Linearity = Linearity.NONE

    @property
    def step(self) -> str:
        """The function that joins two of its elements."""
        return {"sum": "add", "prod": "multiply"}.get(self.c, f"{self.c}imum")


def _row_extreme(name: str) -> Reduction:
    """The entry for `max` or `min`.

    Ties share the cotangent. A NaN result gives every element a NaN gradient.
    """
    return Reduction(
        name, f"np.{name}(a, -1, keepdims=True)", name, needs_elements=name,
        slopes=("g / (sum(1.0 if a == y else 0.0) + (y if isnan(y) else 0.0))",),
        takes=("a == y or isnan(y)",),
    )  # fmt: skip


# The slope of `prod`: the product of the other elements, found without dividing by a zero or an
# infinity. Logarithms take over where the whole product is out of range, since that of the others
# may not be. Two other zeros give 0 whatever else there is. The derivatives of that quotient would
# lose all their digits where an element is small, so they come from `_others` alone.
_OTHERS = """g * (_stop(where(
    (k := sum(h := 1.0 if a == 0 else 0.0) - h) == 0,
    m := p / s if tiny <= abs(p := prod(s := 1 if a == 0 else sign(a) if isinf(a) else a)) < inf
    else prod(sign(s)) * sign(s) * exp(sum(e := log(abs(s))) - e),
    0 if k > 1 and isnan(m) else clip(m, -huge, huge),
)) * _others(a)) * (inf if k < 2 and sum(w := 1.0 if isinf(a) else 0.0) > w else 1)"""

REDUCTIONS = {
    entry.name: entry
    for entry in (
        Reduction("sum", "rt.row_sum(a)", "sum", widens=True, slopes=("g",), linearity=ADDS),
        Reduction("prod", "np.prod(a, -1, keepdims=True)", "prod", widens=True, slopes=(_OTHERS,)),
        _row_extreme("max"),
        _row_extreme("min"),
        Reduction("_peak", "np.max(a, -1, keepdims=True, initial=-np.inf)", "max"),
        Reduction("_any", "np.any(a, -1, keepdims=True)", "max"),
        # `any` of a generator, which stops at its first true item. Only its errors differ.
        Reduction("_some", "np.any(a, -1, keepdims=True)", "max"),
        Reduction(
            "_least", "np.min(a, -1, keepdims=True)", "min", needs_elements="argmax or argmin"
        ),
        # For loops only: max and min that give the far end of the type's range for no elements.
        replace(_row_extreme("max"), name="_largest", numpy="", needs_elements=""),
        replace(_row_extreme("min"), name="_smallest", numpy="", needs_elements=""),
    )
}


def _functions(names: str) -> list[Function]:
    return [FUNCTIONS[name] for name in names.split()]


# Names for the entries that some pass treats specially.
ADD, SUBTRACT, NEGATIVE = _functions("add subtract negative")
MULTIPLY, DIVIDE, POWER, REAL_POWER = _functions("multiply divide power _real_power")
ABSOLUTE, SQRT, RSQRT, INVERT = _functions("absolute sqrt rsqrt invert")
EXP, EXPM1, SINH, COSH, SIGMOID = _functions("exp expm1 sinh cosh sigmoid")
LOG, LOG2, LOG10, LOG1P = _functions("log log2 log10 log1p")
WIDE, ROUNDED, WIDE_LOG, RATIO = _functions("_wide _rounded _log _ratio")
SHIFT, MANTISSA = _functions("_shift _mantissa")
EQUAL, NOT_EQUAL, LOGICAL_NOT = _functions("equal not_equal logical_not")
LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR = _functions("logical_and logical_or logical_xor")
MAXIMUM, MINIMUM, WHOLE_PART = _functions("maximum minimum _int")
COMPLEX, REAL, IMAG, CONJUGATE = _functions("_complex real imag conjugate")
STOP, NONZERO, INSIDE = _functions("_stop _nonzero _inside")
FLOOR_DIVIDE, REMAINDER = _functions("floor_divide remainder")
LESS, LESS_EQUAL, GREATER, GREATER_EQUAL = _functions("less less_equal greater greater_equal")
COMPARISONS = LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL
SUM, PROD, MAX, MIN, PEAK, ANY, SOME, FIRST, LARGEST, SMALLEST = REDUCTIONS.values()
