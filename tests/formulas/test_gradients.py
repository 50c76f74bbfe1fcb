"""Gradients at kinks, zeros and extremes, and those that a spec writes."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import opgen
from formulas.kit import FLOATS, assert_close, assert_same, gradient, op, several

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

NORMS = [
    "x * rsqrt(mean(x * x))",
    "x / sqrt(mean(x * x))",
    "x * mean(x**2) ** -0.5",
    "x * (1 / sqrt(mean(x * x)))",
]
# Each at scales where its value is in range, and the cotangent of its denominator is not.
QUOTIENTS = {
    "rsqrt(sum(x * x))": (1e-15, 1e15),
    "1 / sqrt(sum(x * x))": (1e-15, 1e15),
    "sum(x / sum(x * x) * (arange(n) == 0))": (1e-15, 1e15),
    "sum(x / (1 + x * x))": (1e15,),
    "sum(1 / x**3)": (1e-8, 1e8),
    "sum(1 / x**12)": (1e-3, 1e2),
    "sum(1 / (1 + x**4))": (1e6, 1e20),
    "n / sum(1 / x)": (1e-30, 1e30),
    "sum(1 / (1 + 2 / x) if x > 0 else 0 * x)": (1e-30,),
}
BRANCHES = {
    "sqrt(x) if x > 0 else 2 * x": [2, 2, 0.125],
    "where(x <= 0, 2 * x, sqrt(x))": [2, 2, 0.125],
    "(sqrt(x) if x > 0 else x) + (sqrt(x) if x > 1 else x)": [2, 2, 0.25],
    "(1 / x if x < 0 else sqrt(x)) if x != 0 else x": [-1 / 81, 1, 0.125],
    "maximum(sqrt(abs(x)), 1)": [-1 / 6, 0, 0.125],
    "x * log(abs(x)) if x != 0 else 0": [1 + np.log(9), 0, 1 + np.log(16)],
}
SPECS = {
    "branches": several(BRANCHES),
    "row_branches": op(
        "s = sqrt(mean(x))\ny = x * s if x > 0 else x\nz = max(sqrt(x)) if min(x) >= 0 else sum(x)",
        "x:",
        "y: z",
    ),
    "p_norm": op(
        "y = max(x) if p == inf else sum(0 if x == 0 else x ** p) ** (1 / p)", "x:",
        attributes={"p": "float"},
    ),
    "power": op("y = x ** p", "x p"),
    "powers": several(["x ** 0", "x ** 1", "x ** 3", "x ** 5", "x ** k"], attributes={"k": "int"}),
    "norms": several(NORMS, "x:", "float32", row=True),
    **{f"quotient{i}": op(f"y = {q}", "x:", dtypes="float32") for i, q in enumerate(QUOTIENTS)},
    "ties": several(
        ["maximum(x, 0) + log1p(exp(-abs(x)))", "abs(x)", "minimum(x, 0)", "maximum(x, x)",
         "clip(x, 0, 1)", "hypot(x, x)", "logaddexp(x, 0)"]
    ),
    "reduced": several(["prod(x)", "max(x)", "min(x)"], "x:", FLOATS),
    "product": op("y = x * b", "x b", dtypes="floating"),
    "weighted": op(
        "y = x * k if w is None else sqrt(w) * x * k", "x: k w:?", "y:",
        "float32, int32, float32 -> float32",
    ),
    "with_count": op(
        "count = sum(x > 0)\ny = sum(x * x) * count", "x:", "count y", "float64 -> int64, float64"
    ),
    "converted": op("y = x * x", dtypes="float32 -> to", attributes={"to": "TypeId"}),
    "unit": op("y = x / sqrt(mean(x * x)) + arange(3)", "x:", "y:")
    | {"args": {"x": "tensor[..., 3]"}, "returns": {"y": "tensor[..., 3]"}},
    "ramp": op("y = x * arange(n)", "x", "y:", attributes={"n": "int"}),
    "maybe_row": op("y = x if w is None else x * mean(w)", "x w:?"),
    "crowded": op(
        "t1 = real * t0\ny = t1 * tangent + y_cotangent * size * pi",
        "real t0 tangent y_cotangent size pi",
    ),
    "softmax": op("e = exp(x * b - max(x * b))\ny = e / sum(e)", "x: b", "y:"),
    "rounded": op("y = rint(x)", grad="x.grad = y.grad"),
    "clipped": op("y = x", grad="x.grad = clip(y.grad, -1, 1)"),
    "signed": op("y = x", grad="x.grad = sign(y.grad)"),
    "half_written": op("y = x * b", "x b", grad="x.grad = y.grad * b"),
    "tilted": op(
        "y = exp(x) * b", "x: b", "y:",
        grad="x.grad = y.grad * y - mean(y.grad)\nb.grad = 3 * sum(y.grad)",
    ),
    "pair": op("p = x * b\nq = 2 * b", "x b", "p q",
               grad="x.grad = p.grad * b\nb.grad = p.grad * x + 5 * q.grad"),
    "frozen": op("y = x", non_differentiable=True),
    "calls": several(
        ["sum(ops.rounded(x) ** 2)", "sum(x * ops.frozen(x))", "sum(ops.tilted(x, b) * x)",
         "sum(sqrt(ops.tilted(x, b) - 1) if x > 0 else 0)"],
        "x: b",
    ),
    "rescaled": op("m = max(abs(x))\ny = m * sqrt(sum((x / m) ** 2))", "x:", dtypes="float32"),
    "shared_out": op("y = (x + b) / n", "x: b", "y:"),
    "calls_pair": op("p, q = ops.pair(x, b)\ny = sum(q)", "x: b"),
    "calls_half_written": op("y = ops.half_written(x, 2 * b)", "x b"),
}  # fmt: skip


def nth(function, index):
    return lambda *args: function(*args)[index]


def slope(function, x):
    """By forward mode."""
    return opgen.jvp(function, (x,), (np.ones_like(x),))[1]


@pytest.mark.parametrize(("index", "text"), list(enumerate(BRANCHES)))
def test_an_untaken_branch_does_not_poison_a_gradient(ops, index, text):
    x, function = np.array([-9.0, 0, 16]), nth(ops.branches, index)
    assert_close(gradient(function, x), BRANCHES[text])
    assert_close(slope(function, x), BRANCHES[text])


def test_an_untaken_branch_does_not_poison_higher_orders(ops):
    x = np.array([-9.0, 0, 16])

    def first(x):
        return gradient(nth(ops.branches, 0), x)

    assert_close(gradient(first, x), [0, 0, -1 / 256])
    assert_close(slope(first, x), [0, 0, -1 / 256])
    assert_close(gradient(lambda x: slope(nth(ops.branches, 0), x), x), [0, 0, -1 / 256])
    assert_close(gradient(lambda x: gradient(first, x), x), [0, 0, 3 / 8192])


def test_a_branch_that_an_attribute_rules_out_does_not_poison_higher_orders(ops):
    second = opgen.jacrev(opgen.jacrev(ops.p_norm))
    assert_close(second(np.array([3.0, 4]), np.inf), np.zeros((2, 2)))
    assert_close(second(np.array([3.0, 4]), 2.0), np.array([[16, -12], [-12, 9]]) / 125)


def test_an_untaken_branch_does_not_poison_a_row(ops):
    x = np.array([[-1.0, -3], [0, 8], [-2, 10]])
    assert_close(gradient(nth(ops.row_branches, 0), x), [[1, 1], [2, 3], [2.25, 3.25]])
    assert_close(gradient(nth(ops.row_branches, 1), x), [[1, 1], [0, 0.5 / 8**0.5], [1, 1]])


def test_powers_at_zero(ops):
    x, p = np.zeros(3), np.array([0.0, 1, 3])
    assert_same(gradient(ops.power, x, p), np.array([0.0, 1, 0]))
    assert_same(gradient(ops.power, x, p, argnums=1), np.zeros(3))
    for k in 0, 1, 3:
        assert_close(slope(lambda x, k=k: ops.powers(x, k), np.array(0.0)), [0, 1, 0, 0, k == 1])


def test_the_mixed_derivative_of_a_zeroth_power(ops):
    mixed = opgen.grad(opgen.grad(ops.power), 1)
    assert mixed(4.0, 0.0) == 0.25


@pytest.mark.parametrize("index", range(len(NORMS)), ids=NORMS)
@pytest.mark.parametrize("scale", [1e15, 1e-15])
def test_a_derivative_stays_in_range(ops, index, scale):
    found = opgen.grad(lambda x: ops.norms(x)[index][0])(np.float32([3 * scale, 4 * scale]))
    assert_close(found, np.array([16, -12]) / 125 * 2**0.5 / scale, rtol=1e-6)


@pytest.mark.parametrize(("index", "text"), list(enumerate(QUOTIENTS)))
def test_the_derivative_of_a_quotient_stays_in_range(ops, index, text):
    def exact(*x):
        names = {"sqrt": mp.sqrt, "rsqrt": lambda a: 1 / mp.sqrt(a), "arange": np.arange, "n": 2}
        return eval(text.replace(" if x > 0 else 0 * x", ""), names | {"x": np.array(x)})

    for scale in QUOTIENTS[text]:
        x = np.float32([3 * scale, 4 * scale])
        with mp.workdps(200):
            point = [*map(mp.mpf, x.tolist())]
            expected = [float(mp.diff(exact, point, orders)) for orders in ((1, 0), (0, 1))]
        found = opgen.grad(getattr(ops, f"quotient{index}"))(x)
        assert_close(found, expected, rtol=5e-6, atol=1e-45, note=str(scale))


def test_ties_split_evenly(ops):
    expected = [0.5, 0, 0.5, 1, 0.5, 0, 0.5]
    assert [opgen.grad(nth(ops.ties, i))(0.0) for i in range(7)] == expected
    assert_close(slope(ops.ties, np.array(0.0)), expected)
    x = np.array([5.0, 1, 5, 1, 1, 3])
    assert_close(gradient(nth(ops.reduced, 1), x), (x == 5) / 2)
    assert_close(gradient(nth(ops.reduced, 2), x), (x == 1) / 3)


def test_a_nan_is_not_hidden(ops):
    x = np.array([1.0, np.nan])
    assert np.isnan(gradient(nth(ops.reduced, 1), x)).all()
    assert np.isnan(slope(nth(ops.reduced, 1), x))


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        ([2, 0, 7], "float64"),
        ([2, 0, 7, 0], "float64"),
        ([0], "float32"),
        ([1e-30, -1e-30, 2], "float32"),
        ([1e30, 1e30, -1e-3], "float32"),
        ([1e-200, 1e-200], "float64"),
        ([1e30, 0, 1e30, 0], "float32"),
        ([1e30, 0, 1e30], "float32"),
        ([2, -np.inf, 7], "float64"),
        ([np.inf, -np.inf, 7], "float32"),
        ([np.inf, 0, 7], "float64"),
    ],
)
def test_the_gradient_of_a_product_is_the_product_of_the_others(ops, x, dtype):
    x = np.array(x, dtype)
    others = [float(mp.fprod(np.delete(x, i).tolist())) for i in range(len(x))]
    with np.errstate(over="ignore"):
        expected = np.array(others).astype(dtype)
    assert_close(gradient(nth(ops.reduced, 0), x), expected, rtol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("x", [[2, 3, 7, 5], [2, 0, 7, 5], [2, 0, 7, 0], [0, 0, 7, 0]])
def test_second_derivatives_of_a_product(ops, x):
    x, first = np.array(x, float), opgen.grad(nth(ops.reduced, 0))
    hessian = [opgen.grad(nth(first, i))(x) for i in range(4)]
    expected = [[(i != j) * np.delete(x, [i, j]).prod() for j in range(4)] for i in range(4)]
    assert_close(hessian, expected, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_broadcasting_is_undone(ops, dtype):
    dtype = opgen.TensorSpec((), dtype).dtype
    x, b = np.array([[1, 2], [3, 4]], dtype), np.ones(2, dtype)
    assert_same(gradient(ops.product, x, b, argnums=1), np.array([4, 6], dtype))


def test_integers_and_missing_arguments_are_constants(ops):
    x, k, w = np.float32([1, 2]), np.int32(3), np.float32([4, 16])
    assert_same(gradient(lambda x: ops.weighted(x, k), x), np.float32([3, 3]))
    assert_same(slope(lambda x: ops.weighted(x, k), x), np.float32([3, 3]))
    assert_same(gradient(lambda w: ops.weighted(x, k, w), w), np.float32([0.75, 0.75]))
    assert_close(gradient(nth(ops.with_count, 1), np.array([1.0, -2, 3])), [4, -8, 12])
    assert_close(slope(nth(ops.with_count, 1), np.array([1.0, -2, 3])), 8)


@pytest.mark.parametrize("to", ["float16", "float64"])
def test_a_return_whose_dtype_is_an_attribute(ops, to):
    x = np.float32([1, 3])
    assert_same(gradient(lambda x: ops.converted(x, to), x), 2 * x)
    assert_same(slope(lambda x: ops.converted(x, to), x), (2 * x).astype(to))


def test_core_dimensions_that_no_required_argument_names(ops):
    x = np.array([1.0, 1, 1])
    assert_close(opgen.grad(lambda x: ops.unit(x)[0])(x), [2 / 3, -1 / 3, -1 / 3])
    assert_close(gradient(lambda x: ops.ramp(x, 5), x), [10, 10, 10])
    assert_close(gradient(lambda x: ops.ramp(x, 0), x), [0, 0, 0])
    assert_close(slope(lambda x: ops.ramp(x, 2), x), [[0, 1]] * 3)
    for w, expected in (None, 1), (np.array([2.0, 6]), 4):
        assert_close(gradient(lambda x, w=w: ops.maybe_row(x, w), x), x * expected)
        assert_close(slope(lambda x, w=w: ops.maybe_row(x, w), x), x * expected)


def test_arguments_may_have_the_names_that_kernels_use(ops):
    args = (2.0, 3.0, 5.0, 7.0, 11.0, 13.0)
    assert opgen.grad(ops.crowded, tuple(range(6)))(*args) == (15, 10, 6, 143, 91, 77)
    assert opgen.jvp(ops.crowded, args, (1.0,) * 6) == (1031, 342)


@pytest.mark.parametrize("length", [1000, 70_001])
def test_the_gradient_of_a_long_row(ops, length):
    x, seed = np.random.default_rng(0).normal(size=(2, 3, length))
    y = scipy.special.softmax(x * 1.5, -1)
    inner = y * (seed - (seed * y).sum(-1, keepdims=True))
    dx, db = opgen.vjp(ops.softmax, x, 1.5)[1](seed)
    assert_close(dx, inner * 1.5, atol=1e-15)
    assert_close(db, (inner * x).sum(), atol=1e-14)


def test_a_written_gradient_wins(ops):
    x, seed = np.array([[0.3, 1.6], [0, 1]]), np.array([[1.0, 5], [2, -4]])
    assert_same(gradient(ops.rounded, x), np.ones((2, 2)))
    assert_same(slope(ops.rounded, x), np.ones((2, 2)))
    dx, db = opgen.vjp(ops.tilted, x, 2.0)[1](seed)
    assert_close(dx, seed * 2 * np.exp(x) - seed.mean(-1, keepdims=True))
    assert db == 12
    assert_close(slope(lambda x: ops.tilted(x, 2.0), x), 2 * np.exp(x) - 1)
    assert opgen.grad(nth(ops.pair, 1), 1)(1.0, 1.0) == 5
    assert slope(lambda b: ops.pair(3.0, b), np.array(1.0)) == (3, 5)


@pytest.mark.parametrize("name", ["clipped", "signed"])
def test_forward_mode_refuses_a_gradient_that_is_not_linear(ops, name):
    function = getattr(ops, name)
    assert opgen.grad(lambda x: 5 * function(x))(2.0) == 1
    with pytest.raises(TypeError, match=f"{name}.*linear"):
        slope(function, np.ones(2))


def test_a_called_op_keeps_its_rule(ops):
    x, b = np.array([0.3, -1.6, 2.2]), np.array(2.0)
    y = np.exp(x) * b
    seed = np.where(x > 0, 0.5 / np.sqrt(np.abs(y - 1)), 0)
    expected = [
        (2 * np.rint(x), 0),
        (x, 0),
        (y + x * y - x.mean(), 3 * x.sum()),
        (seed * y - seed.mean(), 3 * seed.sum()),
    ]
    for index, (dx, db) in enumerate(expected):
        found = opgen.grad(nth(ops.calls, index), (0, 1))(x, b)
        assert_close(found[0], dx)
        assert_close(found[1], db)
        assert_close(slope(lambda x, index=index: ops.calls(x, b)[index], x), dx.sum())
    assert opgen.grad(ops.calls_pair, 1)(x, b) == 15


@pytest.mark.parametrize(("name", "expected"), [("half_written", 3), ("calls_half_written", 6)])
def test_a_gradient_that_no_rule_gives_is_not_zero(ops, name, expected):
    function = getattr(ops, name)
    assert opgen.grad(function)(1.0, 3.0) == expected
    with pytest.raises(TypeError, match=r"b\.grad"):
        opgen.grad(function, 1)(1.0, 3.0)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_rescaled_row_keeps_its_gradient_in_range(ops, scale):
    x = np.float32([3 * scale, 4 * scale])
    assert_close(gradient(ops.rescaled, x), [0.6, 0.8], rtol=1e-6)


def test_an_empty_row_adds_nothing_to_a_gradient(ops):
    x, b = np.ones((2, 0)), np.ones(2)
    assert_same(gradient(ops.shared_out, x, b, argnums=1), np.zeros(2))
