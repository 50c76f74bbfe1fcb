"""What to tell an author who calls a function that formulas do not have."""

from __future__ import annotations

from ...diagnostics import misspelt
from ..ir.functions import BUILT_INS, REDUCING

# Functions of Python, NumPy, SciPy and PyTorch, each with a formula that means the same.
_EQUIVALENTS = {
    "relu": "maximum(a, 0)",
    "relu6": "clip(a, 0, 6)",
    "leaky_relu": "a if a > 0 else 0.01 * a",
    "elu": "a if a > 0 else expm1(a)",
    "silu swish": "a * sigmoid(a)",
    "gelu": "0.5 * a * (1 + erf(a / sqrt(2)))",
    "mish": "a * tanh(softplus(a))",
    "softsign": "a / (1 + abs(a))",
    "hardtanh hard_tanh": "clip(a, -1, 1)",
    "hardsigmoid hard_sigmoid": "clip(a / 6 + 0.5, 0, 1)",
    "hardswish hard_swish": "a * clip(a / 6 + 0.5, 0, 1)",
    "logsigmoid log_sigmoid log_expit": "-softplus(-a)",
    "logit": "log(a / (1 - a))",
    "ndtr": "0.5 * erfc(-a / sqrt(2))",
    "xlogy": "0 if a == 0 else a * log(b)",
    "xlog1py": "0 if a == 0 else a * log1p(b)",
    "softmax": "exp(a) / sum(exp(a))",
    "log_softmax logsoftmax": "log(exp(a) / sum(exp(a)))",
    "logsumexp": "log(sum(exp(a)))",
    "var": "mean((a - mean(a)) ** 2)",
    "std": "sqrt(mean((a - mean(a)) ** 2))",
    "norm": "sqrt(sum(a * a))",
    "dot inner vdot vecdot": "sum(a * b)",
    "average fmean": "mean(a)",
    "fsum": "sum(a)",
    "amax": "max(a)",
    "amin": "min(a)",
    "ptp": "max(a) - min(a)",
    "argmax": "min(arange(n) if a == max(a) or isnan(a) else n)",
    "argmin": "min(arange(n) if a == min(a) or isnan(a) else n)",
    "any": "sum(a != 0) > 0",
    "all": "sum(a == 0) == 0",
    "count_nonzero": "sum(a != 0)",
    "nansum": "sum(0 if isnan(a) else a)",
    "nanprod": "prod(1 if isnan(a) else a)",
    "nanmean": "sum(0 if isnan(a) else a) / sum(not isnan(a))",
    "nanmax": "max(-inf if isnan(a) else a)",
    "nanmin": "min(inf if isnan(a) else a)",
    "clamp": "clip(a, b, c)",
    "lerp": "a + c * (b - a)",
    "sub": "a - b",
    "mul": "a * b",
    "div": "a / b",
    "neg": "-a",
    "sqr": "a * a",
    "sgn": "sign(a)",
    "ln": "log(a)",
    "len": "n",
    "int": "trunc(a)",
    "float": "1.0 * a",
    "frac": "a - trunc(a)",
    "exp10": "10.0 ** a",
    "cot": "1 / tan(a)",
    "sec": "1 / cos(a)",
    "csc": "1 / sin(a)",
    "coth": "1 / tanh(a)",
    "sech": "1 / cosh(a)",
    "csch": "1 / sinh(a)",
    "math.remainder": "a - b * rint(a / b)",
}
EQUIVALENTS = {name: text for names, text in _EQUIVALENTS.items() for name in names.split()}
NUMBERS = {"e": "exp(1)", "tau": "2 * pi"}

# Functions that no short formula can replace. They are listed so that they are not taken for typos:
# many are one letter away from a built-in function.
_LACKING = """
    accumulate acot acoth addr arccot arccoth arcsec arcsech argsort asec asech bin bitwise_nand
    bitwise_nor cat concatenate cond conv convolve cosd cosdg coshm cosm cosm1 cov cross cummax
    cummin cumprod cumsum cumulative_prod cumulative_sum det diff digamma einsum erfcinv erfcx erfi
    erfinv exit exp1 expi expm expn fft flip frexp gamma gammaln i0 insert interp inv isin isnat
    isqrt lgamma logcumsumexp logical_nand logical_nor logm long map matmul median mode modf
    nancumprod nancumsum nanmedian nanstd nanvar ndtri outer percentile pmax pmean pmin print psum
    quantile radian range reshape roll scan searchsorted signm sind sinhm sinm smm sort sqrtm stack
    take tand tanhm tanm topk trace transpose uint unique
"""
LACKING = frozenset(_LACKING.split())

# Usage hints for functions that take more arguments in other libraries, which change the result.
_USAGES = {
    "arange": "write arange(n), with the dimension that the op declares in place of n in "
    "tensor[..., n]",
    "log": "write log(a), or log(a) / log(b) for the base b",
    "round": "write round(a), or round(a * 100) / 100 for two decimals",
    "around": "write around(a), or around(a * 100) / 100 for two decimals",
    "clip": "write clip(a, low, high); with one bound, use maximum() or minimum()",
    "softplus": "write softplus(a), or softplus(beta * a) / beta",
    "nan_to_num": "write nan_to_num(a), or `b if isnan(a) else a` for another value",
    "isclose": "write isclose(a, b), or `abs(a - b) <= atol + rtol * abs(b)`",
}


def is_known(name: str) -> bool:
    """Whether `name` is a function of another library, and so is not a typo."""
    return name.lower() in EQUIVALENTS or name.lower() in LACKING


def instead_of(name: str) -> str:
    """A hint on what to write in place of the function `name`. Empty if there is none."""
    if name in BUILT_INS:
        return f"write {name}(...)"
    if not is_known(name):
        near = misspelt(name, BUILT_INS)
        return f"did you mean '{near}'?" if near else ""
    if text := EQUIVALENTS.get(name.lower()):
        return f"formulas have no {name}(); write `{text}`"
    return f"formulas have no {name}(); compute it in a numpy or cython body"


def usage(name: str, arity: int) -> str:
    """A hint on how to call the built-in `name`, for a call with the wrong arguments."""
    if name in REDUCING:
        hint = f"{name}(a) runs over the core dimension, and `along` chooses its axis"
        return hint + f"; to compare two values, use {name}imum()" * (name in ("max", "min"))
    return _USAGES.get(name) or f"write {name}({', '.join('abc'[:arity])})"
