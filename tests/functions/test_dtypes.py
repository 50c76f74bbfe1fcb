"""The dtypes of an op's results are NumPy's, for every function and mix of operands."""

import itertools
import warnings

import numpy as np
import pytest

from functions.plain import assert_as_plain, defined
from opgen_build import op
from opgen_build.formula.front_end.vocabulary import FUNCTIONS_OF
from opgen_build.functions.arguments import kind_of
from opgen_build.functions.source import source_of
from opgen_build.functions.specs import Request, Spec
from opgen_build.functions.translation import translated

pytestmark = pytest.mark.slow

DTYPES = "bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64", "complex64"
UFUNCS = {name: f for name in FUNCTIONS_OF["np"] if isinstance(f := getattr(np, name), np.ufunc)}
# Python's numbers and NumPy's, known before the kernel runs and found by it.
SCALARS = "2", "0.5", "2j", "int(b[0])", "float(b[0])", "bool(b[0])", "b[0]", "np.sqrt(2)", "len(a)"
OPERATORS = "+", "*", "/", "//", "**", "<", "&", "<<"
CALLS = [f"np.{name}(a)" for name, ufunc in UFUNCS.items() if ufunc.nin == 1]
CALLS += [f"np.{name}(a, a)" for name, ufunc in UFUNCS.items() if (ufunc.nin, ufunc.nout) == (2, 1)]
CALLS += ["np.divmod(a, a)[0]", "np.divmod(a, a)[1]"]
OTHERS = """
    sum prod mean max argmin any var std nansum nanmean nanvar nanstd nanmax cumsum cumprod diff
    flip sort argsort zeros_like round linalg.norm real imag angle sinc nan_to_num diag fix
    trapezoid gradient unwrap maximum.accumulate
"""
CALLS += [f"np.{name}(a)" for name in OTHERS.split()]
CALLS += [
    "sum(a)",
    "max(a)",
    "abs(a)",
    "a[a == a].mean()",
    "a[a == a].std()",
    "np.trace(np.diag(a))",
]
CALLS += ["special.erf(a)", "special.logsumexp(a)", "special.softmax(a)", "np.histogram(a)[1]"]
CALLS += ["np.polyval(a, a)", "np.percentile(a, 30)", "np.quantile(a, 0.3)", "np.inner(a, a)"]
CALLS += ["np.digitize(a, a)", "np.isin(a, a)", "np.unique(a).sum()", "np.flatnonzero(a).sum()"]
CALLS += ["np.linalg.det(np.diag(a))", "np.linspace(a[0], a[1], 3)", "np.arange(a[0])"]
CALLS += ["np.arange(len(a) / 2).sum()", "np.arange(1, 3.0).sum()", "sum(a, 0.5)", "sum(a, b[0])"]
CALLS += ["math.floor(a[0]) * a", "math.exp(a[0]) * a", "round(a[0]) * a", "a[0].item() * a"]
PAIRS = [f"a {operator} b" for operator in OPERATORS]
PAIRS += [
    "np.hypot(a, b)",
    "np.where(a == a, a, b)",
    "a @ b",
    "np.outer(a, b)",
    "np.interp(a, b, b)",
]
PAIRS += ["np.concatenate([a, b])", "np.array([a[0], b[0]])", "np.clip(a, b, b)", "np.dot(a, b[0])"]
MIXES = [f"a {operator} {scalar}" for operator in OPERATORS for scalar in SCALARS]
MIXES += [
    form.replace("#", scalar)
    for form in ("np.where(a == a, a, #)", "np.hypot(a, #)", "np.clip(a, #, None)", "np.full(2, #)",
                 "np.array([a[0], #])", "np.dot(a, #)", "a * np.maximum(#, 1)", "a * (# + 1)")
    for scalar in SCALARS
]  # fmt: skip


def inferred(calls, a, b):
    """The dtype of each call, or None where the op refuses."""
    function = defined(f"def f(a, b):\n    return {', '.join(calls)},")
    kinds = {"a": kind_of(a, None, ""), "b": kind_of(b, None, "")}
    try:
        spec = Spec(Request(translated(function, source_of(function)), None, kinds, {}, "", True))
    except TypeError:
        half = len(calls) // 2
        return inferred(calls[:half], a, b) + inferred(calls[half:], a, b) if half else [None]
    return [each.dtype for each in spec.returns.values()]


def faults(calls, a, b):
    a, b, expected = np.array([1, 2, 3], a), np.array([1, 2, 3], b), {}
    for call in calls:
        try:
            with warnings.catch_warnings(action="ignore"):
                expected[call] = np.asarray(defined(f"f = lambda a, b: {call}")(a, b)).dtype.name
        except (TypeError, ValueError, OverflowError):
            continue
    found = dict(zip(expected, inferred([*expected], a, b), strict=True))
    assert sum(dtype is None for dtype in found.values()) <= len(found) / 3
    return [
        (a.dtype.name, b.dtype.name, c, d, expected[c])
        for c, d in found.items()
        if d not in (None, expected[c])
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_function(dtype):
    assert not faults(CALLS + MIXES, dtype, "float64")


def test_each_pair_of_dtypes():
    assert not [
        found for pair in itertools.combinations(DTYPES, 2) for found in faults(PAIRS, *pair)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "np.linspace(a[0], a[1], 5), np.linspace(a[0], 3, 4, endpoint=False)",
        "sum(a, 0.5), sum(a, np.int64(0)), sum(a, 1), sum(a > 9, True), sum(np.outer(a, a), x)",
        "np.roll(x, a[2]) @ x, np.trace(np.outer(x, x), a[2])",
    ],
)
def test_small_integers_wrap_only_where_numpy_wraps_them(text):
    function = op(defined(f"def f(a, x):\n    return {text}"))
    assert_as_plain(function, np.uint8([200, 100, 1, 250, 3]), np.array([1.0, 3, 7, 2, 9]))
