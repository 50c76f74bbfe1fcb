"""The longer slopes of the special functions, for the table in functions.py.

The textbook forms of most cancel in the tails, or divide 0 by 0 at the origin.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

from . import fits


def _polynomial(variable: str, terms: Sequence[float]) -> str:
    return reduce(
        lambda rest, term: f"{term!r} + {variable} * ({rest})", terms[::-1][1:], str(terms[-1])
    )


def _tail(size: str, terms: Sequence[float], last_factor: str) -> str:
    """A fit for a `size` from 2 on, in the form that scripts/fit_series.py gives it."""
    series = _polynomial("t", terms).replace("t", "(t := 1 - 20 * u)", 1)
    return f"(u := 1 / ({size} + 8)) * ({series}) * {last_factor}"


def _over_a(sign: int) -> str:
    """I1(a) / a for a sign of 1, or J1(a) / a for -1, up to a size of 2."""
    terms = [(sign / 4) ** k / (2 * math.factorial(k) * math.factorial(k + 1)) for k in range(16)]
    return f"({_polynomial('(a * a)', terms)})"


_ROOT_PI, _ROOT_2 = math.sqrt(math.pi), math.sqrt(2)
_ROOT = "rsqrt(abs(a) + 8)"

ERFCX = f"g * ({_tail('a', fits.ERFCX_SLOPE, 'u')} if a > 2 else 2 * a * y - {2 / _ROOT_PI})"
I0E = f"""g * (
    {_tail("abs(a)", fits.I0E_SLOPE, _ROOT)} * sign(a) if abs(a) > 2 else i1e(a) - sign(a) * y
)"""
I1E = f"""g * (
    {_tail("abs(a)", fits.I1E_SLOPE, _ROOT)} if abs(a) > 2
    else i0e(a) - sign(a) * y - exp(-abs(a)) * {_over_a(1)}
)"""
J1 = f"g * (j0(a) - (y / a if abs(a) > 2 else {_over_a(-1)}))"
NDTR = f"g * (_bell(a) * {1 / (_ROOT_2 * _ROOT_PI)})"
LOG_NDTR = f"""g * (
    {_ROOT_2 / _ROOT_PI} / erfcx(a * {-1 / _ROOT_2}) if a < 0
    else _bell(a) * {1 / (_ROOT_2 * _ROOT_PI)} / ndtr(a)
)"""
# These two are exp(y * y) and its like, which would magnify the rounding of y.
ERFINV = f"""g * (
    inf if isinf(y) else {_ROOT_PI / 2} * erfcx(-y if a < 0 else y) / (1 + a if a < 0 else 1 - a)
)"""
NDTRI = f"""g * (
    inf if isinf(y)
    else {_ROOT_PI / _ROOT_2} * erfcx((-y if a < 0.5 else y) * {1 / _ROOT_2})
    / (a if a < 0.5 else 1 - a)
)"""
