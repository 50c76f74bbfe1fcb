"""Spellings that overflow or cancel as written, against mpmath."""

import functools

import mpmath as mp
import numpy as np
import pytest
import yaml

import opgen
from formulas.kit import FLOATS, assert_close, assert_same, constant, gradient, op, several

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

SPELLINGS = [
    "log(1 + x)", "log(x + 1)", "log(1 - x)",
    "exp(x) - 1", "-1 + exp(x)", "1 - exp(-x)", "1.5 * exp(x) - 1.5",
    "1 / (1 + exp(-x))", "(exp(-x) + 1) ** -1", "exp(x) / (1 + exp(x))", "1 - 1 / (1 + exp(x))",
    "0.5 * (1 + tanh(x / 2))", "0.5 + 0.5 * tanh(x)", "0.5 + tanh(x) / 2", "1 - tanh(x)",
    "x / (1 + exp(-x))", "x * exp(x) / (exp(x) + 1)", "x * (1 / (1 + exp(-x)))",
    "exp(-x) / (1 + exp(-x)) ** 2", "(exp(2 * x) - 1) / (exp(2 * x) + 1)",
    "exp(x) / (exp(x) + exp(-x))",
    "1 + erf(x / 32)", "1 - erf(x / 32)", "0.5 + 0.5 * erf(x / 32)",
    "log(1 + exp(x))", "log1p(exp(x))", "log(exp(-x) + 1)", "log(1 + exp(4 * x)) / 4",
    "log(1 / (1 + exp(-x)))", "log(1 - sigmoid(x))", "log(exp(x) + exp(x / 2))",
    "log(exp(x) - 1)", "log(1 - exp(x))",
    "1 / (1 + 3 * exp(-x))", "log(1 + exp(x) + exp(2 * x))",
]  # fmt: skip
# These would take long to compile, and the passes are the same for every kind of kernel.
MORE_SPELLINGS = [
    "log(1 + x + x * x)", "log(1 - x + 2**-50)", "log10(1 + x)", "log(1 - x) + log10(1 - x)",
    "2 ** (x / 8) - 1", "log(cosh(x))", "(exp(x) - exp(-x)) / (exp(x) + exp(-x))",
    "x / (2 + exp(x))", "1 / (1 + exp(x)) ** 2", "x / exp(x)",
    "(1 - exp(-x)) / (1 + exp(-x))", "exp(2 * x) / (1 + exp(x))", "1 / (exp(x) - 1)",
    "log(2 + exp(x))", "log(1 + 2 * exp(x))",
    "log(exp(x) + exp(2 * x) + exp(x / 2))", "log(1 + x * x * exp(x))",
    "log(1 + x * x + exp(x))", "log10(1 + exp(x))", "1 / (1 + 10**-x)", "2**x / (1 + 2**x)",
    "1 / cosh(x) ** 2", "1 / sinh(x)", "log(1 + 2 * cosh(x))",
]  # fmt: skip
POINTS = [-800, -120, -95, -30, -3, -0.75, -1e-6, 1e-12, 0.5, 3, 30, 95, 120, 800]
ROW_SPELLINGS = ["log(sum(exp(x)))", "log(mean(exp(x)))", "sum(exp(x) / sum(exp(x)) * arange(n))"]
WEIGHTED = [
    "log(sum(w * exp(x)))",
    "log(1 + sum(w * exp(x)))",
    "sum(arange(n) * w * exp(x)) / sum(w * exp(x))",
    "sum(arange(n) * (w * exp(x) / sum(w * exp(x))))",
    "sum(exp(x) * w / (1 + sum(exp(x))) * arange(n))",
    "sum(w * log(exp(x) + mean(exp(x))))",
]
# Each is right as written in float32, for these x, a and b.
FAR_WEIGHTS = {
    "a / (b * (exp(x) - 1))": (61, 1e-16, 1e-20),
    "a / (b * exp(2 * x))": (-35, 1e9, 1e6),
    "a * exp(-x / 2) / (1 + b * exp(x))": (76, 1e30, 1e-20),
    "log(1 + a * exp(x))": (50, 1e-30, 1),
    "log(1 + a + exp(x))": (-20, -1, 1),
    "log(a * exp(x) + b * exp(-x))": (60, 1e-30, 1e30),
    "log(exp(a) * exp(x) + exp(b))": (50, -np.inf, -50),
    "1e-30 * a / (1e-23 * b + 1e-20 * x)": (1, 1e-6, 1e9),
    "log(a * b * x)": (1e-20, 1e30, 1e-30),
}
SPECS = {
    "spelled": several(SPELLINGS, dtypes=FLOATS),
    "rows": several(ROW_SPELLINGS, "x:", FLOATS),
    "softmax": constant("e = exp(x)\ny = e / sum(e)", "x:", "y:", FLOATS),
    "masked_softmax": op("y = w * exp(x) / sum(w * exp(x))", "x: w:", "y:", "float32"),
    "log_softmax": op("y = log(exp(x) / sum(exp(x)))", "x:", "y:"),
    "compensated": constant(
        """
u = 1 + x
log_1p = x if u == 1 else log(u) * x / (u - 1)
v = exp(x)
exp_m1 = x if v == 1 else (v - 1) * x / log(v)
""",
        returns="log_1p exp_m1",
    ),
    "guarded": constant("y = log(x) if x > 0 else 0"),
}


@pytest.fixture(scope="module")
def plain(builder):
    specs = {f"f{i}": op(f"y = {t}", "x a b", dtypes="float32") for i, t in enumerate(FAR_WEIGHTS)}
    specs["spelled"] = several(MORE_SPELLINGS, dtypes=FLOATS)
    specs["weighted"] = several(WEIGHTED, "x: w:", FLOATS)
    return builder(yaml.safe_dump(specs, sort_keys=False), native=False)


@functools.cache
def exact(text, x, order):
    def function(x):
        return eval(text, {**vars(mp), "x": x})

    with mp.workdps(1500 if abs(x) > 200 else 300):  # enough for the spelling as it is written
        value = function(mp.mpf(x))
        return np.nan if isinstance(value, mp.mpc) else float(mp.diff(function, x, order, h=1e-30))


def assert_exact(ops, spellings, dtype):
    x, info = np.array(POINTS, dtype), np.finfo(dtype)
    for index, text in enumerate(spellings):
        value, pull_back = opgen.vjp(lambda x, index=index: ops.spelled(x)[index], x)
        for order, actual in enumerate([value, *pull_back(np.ones_like(x))]):
            with np.errstate(over="ignore"):
                expected = np.array([exact(text, float(p), order) for p in x]).astype(dtype)
            inside = ~np.isnan(expected) & (np.isfinite(value) | (order == 0))
            # Near the top of a bell, two slopes of opposite sign cancel.
            atol = np.where(("** 2" in text) * order * (np.abs(x) < 1), info.eps, info.tiny)
            with np.errstate(invalid="ignore"):
                close = np.isclose(actual, expected, 32 * info.eps, atol.astype(dtype))
            wrong = inside & ~close
            assert not wrong.any(), (text, order, x[wrong], actual[wrong], expected[wrong])


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_and_gradients_are_those_of_exact_arithmetic(ops, dtype):
    assert_exact(ops, SPELLINGS, dtype)
    assert_special_values_stay(ops, SPELLINGS)


@pytest.mark.parametrize("dtype", FLOATS)
def test_more_spellings(plain, dtype):
    assert_exact(plain, MORE_SPELLINGS, dtype)
    assert_special_values_stay(plain, MORE_SPELLINGS)


def test_the_documented_examples(ops):
    softplus, sigmoid = (SPELLINGS.index(s) for s in ("log(1 + exp(x))", "1 / (1 + exp(-x))"))
    assert opgen.value_and_grad(lambda x: ops.spelled(x)[softplus])(np.float32(120)) == (120, 1)
    assert 0 <= opgen.grad(lambda x: ops.spelled(x)[sigmoid])(np.float32(-95)) < 1e-37


def assert_special_values_stay(ops, spellings):
    x = np.array([np.nan, -np.inf, np.inf, 0, -1, 1])
    names = {"log": np.log, "exp": np.exp, "tanh": np.tanh, "log1p": np.log1p, "x": x}
    names |= {"log10": np.log10, "cosh": np.cosh, "sinh": np.sinh}
    for text, actual in zip(spellings, ops.spelled(x), strict=True):
        if "erf" in text or "sigmoid" in text:
            continue
        with np.errstate(all="ignore"):
            written = eval(text, names)
        defined = ~np.isnan(written)
        assert np.isnan(actual[0]), text
        assert_close(actual[defined], written[defined], note=text)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("centre", [-1e6, -800, -110, -3, 0, 70, 110, 800, 1e6])
def test_rows_of_exponentials(ops, dtype, centre):
    x, eps = np.array([-1.25, 0.5, 2, -9], dtype) + centre, np.finfo(dtype).eps
    with mp.workdps(50):
        powers = [mp.exp(float(value)) for value in x]
        shares = np.array([float(power / sum(powers)) for power in powers])
        total = float(mp.log(sum(powers)))
    assert_close(ops.rows(x), [total, total - np.log(4), shares @ np.arange(4)], 8 * eps)
    assert_close(ops.softmax(x), shares, 8 * eps)
    assert_close(gradient(lambda x: ops.rows(x)[0], x), shares, 8 * eps)
    curvature = opgen.grad(lambda x: opgen.grad(lambda x: ops.rows(x)[0])(x)[0])(x)
    assert_close(curvature, shares[0] * (np.eye(4)[0] - shares), 32 * eps)


@functools.cache
def exact_on_rows(text, x, w):
    """The value and its gradient in x."""

    def function(*x):
        exp, log = np.vectorize(mp.exp), np.vectorize(mp.log, otypes=[object])
        names = {"x": np.array(x), "w": np.array(w), "n": len(x), "exp": exp, "log": log}
        return eval(text, names | {"mean": np.mean, "arange": np.arange}) + mp.mpf(0)

    with mp.workdps(60):
        point = [*map(mp.mpf, x)]
        slopes = [mp.diff(function, point, orders) for orders in np.eye(len(x), dtype=int).tolist()]
        return float(function(*point)), np.array(slopes, float)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("centre", [-800, -110, -3, 50, 110, 800])
def test_weighted_rows_of_exponentials(plain, dtype, centre):
    x, w = tuple(a + centre for a in (-1.25, 0.5, 2, -9)), (0.5, 3, 0, 1)
    eps = np.finfo(dtype).eps
    for index, text in enumerate(WEIGHTED):
        value, slopes = exact_on_rows(text, x, w)
        found = opgen.value_and_grad(lambda *args, i=index: plain.weighted(*args)[i])(
            np.array(x, dtype), np.array(w, dtype)
        )
        assert_close(found[0], value, 32 * eps, 1e-37, text)
        assert_close(found[1], slopes, 0, 32 * eps * np.abs(slopes).max() + 1e-37, text)


def test_weights_far_from_one(plain):
    for index, (text, point) in enumerate(FAR_WEIGHTS.items()):

        def function(*values, text=text):
            return eval(text, vars(mp) | dict(zip("xab", values, strict=True)))

        args = [*np.float32(point)]
        value, pull_back = opgen.vjp(getattr(plain, f"f{index}"), *args)
        with mp.workdps(200):
            at = [mp.mpf(float(arg)) for arg in args]
            orders = np.eye(4, 3, -1, dtype=int).tolist()
            expected = [float(mp.diff(function, at, order, h=1e-60)) for order in orders]
        assert_close([value, *pull_back(np.float32(1))], expected, 2e-6, 1e-38, text)


def test_a_term_without_weight_may_be_huge(ops, plain):
    x, w = np.float32([500, 1, 1]), np.float32([0, 1, 3])
    assert_close(plain.weighted(x, w)[:4], [np.log(4 * np.e), np.log1p(4 * np.e), 1.75, 1.75], 1e-6)
    value, pull_back = opgen.vjp(lambda x: ops.masked_softmax(x, w), x)
    assert_close(value, [0, 0.25, 0.75], 1e-6)
    assert_close(pull_back(np.float32([0, 1, 0]))[0], [0, 3 / 16, -3 / 16], 1e-6)


def test_log_sum_exp_of_special_rows(ops):
    x = np.array([[-np.inf, -np.inf], [np.inf, 0], [np.inf, np.inf], [np.nan, 0], [-np.inf, 900]])
    assert_same(ops.rows(x)[0], np.array([-np.inf, np.inf, np.inf, np.nan, 900]))
    assert_same(ops.rows(np.ones((2, 0)))[0], np.full(2, -np.inf))


def test_the_logarithm_of_a_share_that_underflows(ops):
    x = np.array([1000.0, 0, 1000])
    assert_close(ops.log_softmax(x), [0, -1000, 0] - np.log(2))
    assert_close(opgen.grad(lambda x: ops.log_softmax(x)[1])(x), [-0.5, 1, -0.5])


def test_a_spelling_that_cancels_its_own_error_is_kept(ops):
    x = np.array([1e-17, 3e-16, -7e-13, 1e-8, 0.3])
    assert_close(ops.compensated(x), [np.log1p(x), np.expm1(x)], rtol=1e-15)


def test_an_untaken_branch_does_not_warn(ops):
    with np.errstate(all="raise"):
        assert_same(ops.guarded(np.tile([0.0, 1], 32)), np.zeros(64))


def test_subnormals_are_not_flushed(ops):
    assert ops.guarded(1e-310) == pytest.approx(-713.8013788281542, rel=1e-15)
    assert (np.array([1e-308]) / 100).view("i8") == [20240225330731]
