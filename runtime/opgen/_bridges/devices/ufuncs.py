"""NumPy's and SciPy's ufuncs in a framework: by name, but where it lacks one or gets one wrong."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.dtypes import DType
from .framework import Framework, UnsupportedError

# NumPy's and SciPy's names, where the frameworks have others.
_RENAMED = {
    "absolute": "abs", "fabs": "abs", "conjugate": "conj", "rint": "round", "power": "pow",
    "float_power": "pow", "degrees": "rad2deg", "radians": "deg2rad", "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift", "psi": "digamma",
    "j0": "bessel_j0", "j1": "bessel_j1",
}  # fmt: skip
_STIRLING = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680
_STIRLING_FROM = 30  # where those terms have all the digits of a float64


def _gamma(on: Framework, x: Any) -> Any:
    xp, size = on.xp, on.xp.exp(on.special.gammaln(x))
    signed = xp.where(xp.signbit(x) & ((xp.floor(x) % 2 == 1) | (x == 0)), -size, size)
    return xp.where((x < 0) & (x == xp.floor(x)), math.nan, signed)


def _polygamma(on: Framework, n: Any, x: Any) -> Any:
    """By the zeta function, since the frameworks' own take the order as an integer.

    XLA's is wrong far below 0, so the terms there come from two sums that start above it.
    """
    xp, zeta, is_even, part = on.xp, on.special.zeta, n % 2 == 0, x - on.xp.floor(x)
    is_below = (x < 0) & (part > 0)
    before = zeta(n + 1, 1 - part) - zeta(n + 1, 1 + xp.abs(x))
    before = xp.where(is_below, xp.where(is_even, -before, before), 0.0)
    size = xp.exp(on.special.gammaln(n + 1)) * (zeta(n + 1, xp.where(is_below, part, x)) + before)
    return xp.where(n == 0, on.special.digamma(x), xp.where(is_even, -size, size))


def _betaln(on: Framework, a: Any, b: Any) -> Any:
    """Where one operand is large, Stirling's series keeps two logarithms from cancelling."""

    def rest(x: Any) -> Any:
        return sum(term / x ** (2 * at + 1) for at, term in enumerate(_STIRLING))

    xp, gammaln = on.xp, on.special.gammaln
    small, large, both = xp.minimum(a, b), xp.maximum(a, b), a + b
    rise = (large - 0.5) * xp.log1p(small / large) + small * (xp.log(both) - 1)
    is_far = xp.minimum(large, both) >= _STIRLING_FROM
    fall = xp.where(is_far, rest(large) - rest(both) - rise, gammaln(large) - gammaln(both))
    return gammaln(small) + fall


def _cbrt(on: Framework, x: Any) -> Any:
    return on.xp.copysign(on.xp.abs(x) ** (1 / 3), x)


def _heaviside(on: Framework, x: Any, at_zero: Any) -> Any:
    """torch's gives 0 for NaN."""
    return on.xp.where(on.xp.isnan(x), x, on.xp.heaviside(x, at_zero))


def _gcd(on: Framework, a: Any, b: Any) -> Any:
    """JAX never ends for the lowest integer. Its half has all its smaller factors."""
    xp, lowest = on.xp, on.xp.iinfo(a.dtype).min
    found = xp.gcd(*(xp.where(each == lowest, each // 2, each) for each in (a, b)))
    return xp.where((a | b) == lowest, a | b, found)


def _lcm(on: Framework, a: Any, b: Any) -> Any:
    xp, common = on.xp, _gcd(on, a, b)
    return xp.abs(a // xp.where(common == 0, xp.ones_like(common), common)) * xp.abs(b)


_Form = Callable[..., Any]
_IF_LACKING: dict[str, _Form] = {"gamma": _gamma, "betaln": _betaln, "cbrt": _cbrt}
_ALWAYS: dict[str, _Form] = {
    "polygamma": _polygamma,
    "heaviside": _heaviside,
    "gcd": _gcd,
    "lcm": _lcm,
}


def by_name(name: str, on: Framework, *operands: Any) -> Any:
    if name in _ALWAYS:
        return _ALWAYS[name](on, *operands)
    for module in on.xp, on.special:
        if function := getattr(module, _RENAMED.get(name, name), None):
            return on.as_written(name, function, operands)
    if name not in _IF_LACKING:
        raise UnsupportedError(f"it needs {name}, which {on.special.__name__} lacks")
    return _IF_LACKING[name](on, *operands)


def any_ufunc(
    on: Framework, inputs: Sequence[Any], ufunc: np.ufunc, output: int, dtype: DType
) -> Any:
    """The ufuncs that have no op of their own, and all those on integers."""
    xp, first = on.xp, inputs[0]
    if ufunc.nout > 1:
        raise UnsupportedError(f"it needs {ufunc.__name__}, which has several results")
    if dtype.kind in "bu" and ufunc is np.absolute:
        return first
    if dtype.kind in "iu" and ufunc in (np.floor_divide, np.remainder, np.fmod):
        # torch raises for a divisor of 0, which an untaken branch may have.
        divisor = xp.where(is_zero := inputs[1] == 0, xp.ones_like(inputs[1]), inputs[1])
        found = by_name(ufunc.__name__, on, first, divisor)
        return xp.where(is_zero, xp.zeros_like(found), found)
    return by_name(ufunc.__name__, on, *inputs)
