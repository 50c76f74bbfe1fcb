"""Quotients and logarithms of exponentials, where the text as written fails, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
import yaml

import opgen
from formulas.as_written import Exact, Run
from formulas.kit import FLOATS, assert_close, assert_same, gradient, op
from formulas.random_spellings import derivatives, opgen_derivatives, spec

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

INF = np.inf
P, Q = "exp(x) / sum(exp(x))", "exp(z) / sum(exp(z))"
KEPT = "(exp(x) if keep else 0)"
T, F = True, False
# Each has its arguments and a cotangent, for float32. For float64 the exponents are 8 times these.
CASES = {
    "log_softmax": (f"log({P})", {"x": [0, -80]}, [0, -65536]),
    "contrastive": ("-log(exp(a) / (exp(a) + sum(exp(x))))", {"a": [-20], "x": [70, 0]}, [1]),
    "divergence": (f"sum({P} * log({P} / ({Q})))", {"x": [0, -95], "z": [0, 0]}, [1]),
    "with_eps": ("exp(x) / (sum(exp(x)) + c)", {"x": [-102, -103], "c": [0]}, [1, 0]),
    "inflated": ("log(c + (1 - c) * exp(-a))", {"c": [0], "a": [120]}, [1]),
    "attention": (
        "sum(v * w * exp(x)) / sum(w * exp(x))", {"x": [-80, 25], "v": [0, 3], "w": [1, 0]}, [1],
    ),
    "masked": ("log(sum(exp(x) if keep else 0))", {"x": [100, 101, 0], "keep": [T, T, F]}, [1]),
}  # fmt: skip
# These would take long to compile, and the passes are the same for every kind of kernel.
MORE_CASES = [
    ("-log(exp(a) / (exp(a) + sum(exp(x))))", {"a": [-110], "x": [0, 0]}, [1]),
    ("log2(exp(x) / (mean(exp(x)) + exp(a)))", {"a": [-110], "x": [0, -120]}, [3, 65536]),
    (f"log({P} + c)", {"x": [0, -120], "c": [0]}, [0, 65536]),
    (f"sum({Q} * log(2 * ({P}) / ({P} + {Q})))", {"x": [0, -120], "z": [0, -100]}, [1e20]),
    ("log(w * exp(x) / sum(w * exp(x)))", {"x": [0, -80], "w": [2, 3]}, [0, 65536]),
    ("exp(x) / sum(0 if keep else exp(x))", {"x": [-99, -98], "keep": [T, F]}, [1, 2]),
    (f"{KEPT} / sum({KEPT})", {"x": [-99, 99], "keep": [T, F]}, [1, 2]),
    ("log(mean(exp(x) if keep else exp(z)))", {"x": [99, 0], "z": [0, 100], "keep": [T, F]}, [1]),
    ("log(sigmoid(b) + (1 - sigmoid(b)) * exp(-a))", {"b": [-121], "a": [120]}, [1]),
    ("log(1 / (1 + exp(-a)) / (1 / (1 + exp(-b))))", {"a": [-120], "b": [-80]}, [65536]),
    ("log(c * exp(a) + w * exp(b))", {"a": [-120], "b": [-119], "c": [1e-30], "w": [1e-31]}, [1]),
    ("exp(x) / (1 + sum(exp(x)))", {"x": [1e9, 1e9, 0]}, [1, 0, 0]),
    ("sum(v * exp(x)) / sum(exp(x))", {"x": [-1e9, -1e9], "v": [1e-20, 3e-20]}, [1e10]),
    ("sum(exp(x) / sum(exp(x) * w) * v * w)", {"x": [-80, 25], "v": [0, 3], "w": [1, 0]}, [1]),
    ("c / (-exp(a) * -exp(b) / -(1 + exp(b)))", {"a": [1], "b": [100], "c": [2]}, [1]),
    # A share that underflows, and a factor or a cotangent that brings it back.
    (f"c * {P}", {"x": [-50, 60], "c": [1e30]}, [1, 0]),
    (P, {"x": [-50, 60]}, [1e30, 0]),
    ("log(sum(exp(x)))", {"x": [-50, 60]}, [1e30]),
    ("log(exp(a) + exp(b))", {"a": [-50], "b": [60]}, [1e30]),
    ("exp(a) / (exp(a) + exp(b))", {"a": [-50], "b": [60]}, [1e30]),
]  # fmt: skip
# With the gradient in w at w = 2**-137, whose reciprocal overflows, and v = 0.5.
SUBNORMAL = {
    "w * log(w / v)": 1 - 136 * np.log(2),
    "w * log(w / (v * 2e-6) + 0 * v)": 1 - 137 * np.log(2) + np.log(1e6),
    "w * log(sum(w * v))": 1 - 138 * np.log(2),
}
SHIFTED = "e = exp(x - max(x))\ny = e / sum(e)"
SPECS = {name: spec(f"y = {text}", ["float32"]) for name, (text, *_) in CASES.items()} | {
    "lse": op("y = log(sum(exp(x)))", "x:", "y", "float32"),
    "entropy": op(f"lp = log({P})\ny = -sum(nan_to_num(exp(lp) * lp))", "x:", "y", "float32"),
}
MORE_SPECS = {f"f{i}": spec(f"y = {text}") for i, (text, *_) in enumerate(MORE_CASES)} | {
    **{name: spec(f"y = {text}", ["float64"]) for name, (text, *_) in CASES.items()},
    **{f"g{i}": spec(f"y = {text}") for i, text in enumerate(SUBNORMAL)},
    "softmax": op(f"y = {P}", "x:", "y:", FLOATS),
    "shifted": op(SHIFTED, "x:", "y:", "float32"),
    "log_of_call": op("y = log(ops.shifted(x))", "x:", "y:", "float32"),
    "by_attribute": op(
        "e = exp(x)\ny = e / (eps + sum(e))", "x:", "y:", "float32", {"eps": "float"}
    ),
    "paths": op("t = log(exp(x) + exp(z) + exp(w))\ny = log(exp(t) + exp(a) + exp(a))", "x z w a"),
    "weighted": op("y = log(w * exp(x) / sum(w * exp(x)))", "x: w:", "y:"),
    "reciprocals": op("y = sum(1 / (exp(a) + exp(x)))", "a x:"),
    "cleaned": op("y = nan_to_num(x * log(x))"),
}


@pytest.fixture(scope="module")
def plain(builder):
    return builder(yaml.safe_dump(MORE_SPECS, sort_keys=False, width=10**6), native=False)


def assert_exact(function, text, point, cotangent, dtype):
    text, info, scale = f"y = {text}", np.finfo(dtype), 8 if dtype == "float64" else 1
    args = {
        name: np.array([row], bool if name == "keep" else dtype)
        * (scale if name in "abxz" else True)
        for name, row in point.items()
    }
    directions = {n: np.eye(1, a.size, dtype=dtype) for n, a in args.items() if n != "keep"}
    found = opgen_derivatives(function, args, np.array([cotangent], dtype), directions)
    row, along = ({n: a[0].tolist() for n, a in each.items()} for each in (args, directions))
    Exact.eps = Exact.smallest = 0
    with mp.workprec(3000):
        exact = derivatives(Run(text, Exact, row), np.array(cotangent, dtype).tolist(), along)
    for what, numbers in exact.items():
        with np.errstate(over="ignore"):
            expected = np.array([float(number.value) for number in numbers]).astype(dtype)
        # The parts of a derivative may cancel, each with its own rounding.
        size = max(np.abs(expected[np.isfinite(expected)]), default=0)
        floor = info.tiny if max(map(abs, cotangent)) == 1e30 else 1 + size
        atol = 32 * info.eps * (size if what == "value" else floor) + info.tiny
        assert_close(found[what][0], expected, 32 * info.eps, atol, f"{what} of {text}")


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(ops, name):
    assert_exact(getattr(ops, name), *CASES[name], "float32")


@pytest.mark.parametrize("name", CASES)
def test_float64_at_its_own_limits(plain, name):
    assert_exact(getattr(plain, name), *CASES[name], "float64")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("index", range(len(MORE_CASES)))
def test_more_spellings(plain, index, dtype):
    assert_exact(getattr(plain, f"f{index}"), *MORE_CASES[index], dtype)


@pytest.mark.parametrize(("index", "text"), list(enumerate(SUBNORMAL)))
def test_a_subnormal_denominator(plain, index, text):
    w, v = np.float32([2.0**-137]), np.float32([0.5])
    assert_close(gradient(getattr(plain, f"g{index}"), w, v), [SUBNORMAL[text]], 1e-6)


def test_a_small_share_of_a_contrastive_loss(ops):
    assert_close(ops.contrastive(np.float32(-110), np.float32([0, 0])), 110 + np.log(2), 1e-6)


def test_second_derivatives_and_batches(ops):
    x, z = np.float32([[0, -95], [-200, 0]]), np.float32([0, 0])
    by_z = opgen.grad(ops.divergence, 1)
    assert_close(opgen.vmap(by_z, (0, None))(x, z), [[-0.5, 0.5], [0.5, -0.5]], 1e-6)
    assert_close(opgen.grad(lambda z: by_z(x[0], z)[0])(z), [0.25, -0.25], 1e-6)

    by_x = opgen.grad(lambda x: -65536 * ops.log_softmax(x)[2])
    x = np.float32([100, 100, -80])
    assert_close(opgen.grad(lambda x: by_x(x)[0])(x), [16384, -16384, 0], 1e-6)
    assert_close(opgen.jvp(by_x, (x,), (np.float32([1, 0, 0]),))[1], [16384, -16384, 0], 1e-6)

    by_x = opgen.grad(lambda x: ops.masked(x, np.array([T, T, F])))
    x = np.float32([100, 100, 900])
    assert_close(opgen.grad(lambda x: by_x(x)[0])(x), [0.25, -0.25, 0], 1e-6)

    by_x = opgen.grad(lambda x: ops.attention(x, np.float32([1, 1, 0]), np.float32([1, 0, 7])))
    x = np.float32([-100, -100 + np.log(3), 900])
    assert_close(opgen.grad(lambda x: by_x(x)[0])(x), [3 / 32, -3 / 32, 0], 1e-4)


def test_a_row_of_no_weight_has_no_gradient(ops):
    x = np.float32([[-INF, -INF], [1, 1]])

    def nested(x):
        return ops.lse(ops.lse(x))

    slopes = opgen.grad(nested)
    assert_close(slopes(x), [[0, 0], [0.5, 0.5]], 1e-6)
    assert_close(opgen.jvp(nested, (x,), (np.ones_like(x),))[1], 1, 1e-6)
    assert_close(opgen.grad(lambda x: slopes(x)[1, 0])(x), [[0, 0], [0.25, -0.25]], 1e-6)
    keep = np.array([[F, F], [T, T]])
    assert_close(
        opgen.grad(lambda x: ops.lse(ops.masked(x, keep)))(np.ones_like(x)),
        [[0, 0], [0.5, 0.5]],
        1e-6,
    )


def test_other_terms_of_no_weight(plain):
    assert_close(opgen.grad(plain.paths, (0, 1, 2, 3))(-INF, -INF, -INF, 900.0), [0, 0, 0, 1])
    x, w = np.array([5.0, 0, 0]), np.array([0.0, 1, 3])
    assert_close(opgen.grad(lambda x: plain.weighted(x, w)[1])(x), [0, 0.75, -0.75])


def test_what_nan_to_num_replaces_is_an_untaken_branch(ops, plain):
    x, p = np.float32([0, 1, -INF]), 1 / (1 + np.e)
    assert_close(opgen.grad(ops.entropy)(x), np.array([1, -1, 0]) * p * (1 - p), 1e-6)
    assert_close(opgen.jvp(ops.entropy, (x,), (np.float32([1, 0, 5]),))[1], p * (1 - p), 1e-6)
    x = np.array([0, -1, INF, 2])
    assert_close(gradient(lambda x: gradient(plain.cleaned, x), x), [0, 0, 0, 0.5])


def test_through_a_called_op_and_an_attribute(plain):
    found = opgen.grad(lambda x: -65536 * plain.log_of_call(x)[1])(np.float32([0, -80]))
    assert_close(found, [65536, -65536], 1e-6)
    assert_close(plain.by_attribute(np.float32([-102, -103]), 0), [0.7310586, 0.2689414], 1e-6)


def test_the_only_share_is_exactly_one(ops):
    x = np.random.default_rng(0).uniform(-200, 200, (500, 1)).astype(np.float32)
    assert_same(ops.with_eps(np.float32(0), x), np.ones_like(x))
    assert_same(ops.log_softmax(x), np.zeros_like(x))


def test_a_shift_costs_no_digits(plain):
    x = np.array([0.3, 600.2])
    with mp.workdps(50):
        share = float(mp.exp(x[0]) / (mp.exp(x[0]) + mp.exp(x[1])))
    assert_close(plain.softmax(x)[0], share, 2e-15)
    assert_close(plain.weighted(x, np.ones(2))[0], np.log(share), 2e-15)


def test_an_infinite_denominator_has_no_gradient(plain):
    x, expected = np.array([INF, 0]), -np.exp(600 - 900)
    assert_close(opgen.grad(lambda a: np.exp(600) * plain.reciprocals(a, x))(900.0), expected)


def test_a_nan_is_not_hidden(ops):
    x, v, w = np.float32([[np.nan, 0], [1, 1], [0, 1]])
    assert np.isnan([ops.attention(x, w, v), ops.attention(v, 0 * w, v), ops.lse(x)]).all()
    assert np.isnan(opgen.grad(ops.lse)(x)).all()
