"""What `jet` takes and gives, against JAX's and against mpmath."""

import gc
import subprocess
import sys
import tracemalloc

import jax
import jax.numpy as jnp
import jax.scipy.special
import mpmath as mp
import numpy as np
import pytest
import scipy.special
from jax.experimental.jet import jet as jax_jet
from numpy.testing import assert_allclose, assert_array_equal

import opgen
import opgen_ops
from opgen import TensorSpec, jet
from taylor.kit import assert_near, coefficients, drawn_series, exact_coefficients, line

# JAX's jet has rules for these.
SHARED = """
    exp(x) * log(w) - log1p(x) / expm1(w)
    sin(x) * cos(w) + sinh(x) / cosh(w) + tanh(x - w)
    x**w + sqrt(x) + w**3 + x**-2 + x**2.5 + arctan2(x, w)
    special.erf(x) * special.expit(w) + special.erfinv(x)
    where(x > w, x * x, maximum(w, 0.5) * abs(x - 0.5)) * minimum(x, x[::-1] * w)
    (x @ w) * (x * x).sum(1) * exp(x).max(1) * x.mean()
    concatenate([x.T.reshape(-1)[::-2], w[array([2, 0, 0])]]) ** 2
    cumsum(x, 1) * cumprod(x, 1)
    einsum("ij,j,kj->ik", x, w, x)
    fft.fft(x * w).real ** 2
"""


@pytest.mark.slow
@pytest.mark.parametrize("text", [text.strip() for text in SHARED.strip().splitlines()])
def test_it_agrees_with_jax(text):
    def function(module, special):
        return eval(f"lambda x, w: {text}", {**vars(module), "special": special})

    random = np.random.default_rng(0)
    primals = random.uniform(0.1, 0.9, (2, 3)), random.uniform(0.1, 0.9, 3)
    series = drawn_series(primals, 4)
    value, terms = jet(function(np, scipy.special), primals, series)
    with jax.enable_x64(True), jax.disable_jit():
        expected = jax_jet(function(jnp, jax.scipy.special), primals, series)
    for actual, wanted in zip([value, *terms], [expected[0], *expected[1]], strict=True):
        assert_near(actual, wanted, 1e-11)


@pytest.mark.parametrize("factorial_scaled", [True, False])
@pytest.mark.parametrize("order", [0, 3])
def test_results_nest_and_scale_as_in_jax(order, factorial_scaled):
    def f(x, y):
        return {"both": (x * y * y, x), "neither": np.float32(2)}

    primals = np.float32([1, 2]), np.float32(3)
    series = drawn_series(primals, order)
    found = jet(f, primals, series, factorial_scaled)
    with jax.enable_x64(False), jax.disable_jit():
        expected = jax_jet(f, primals, series, factorial_scaled)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for actual, wanted in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert_near(actual, wanted, 1e-5)


def test_order_10_of_a_network_agrees_with_mpmath():
    random = np.random.default_rng(0)
    x, direction, gain = random.normal(size=(3, 4))
    layers = random.normal(size=(2, 4, 4))

    def network(x):
        for weight in layers:
            x = np.tanh(opgen_ops.rms_norm(x @ weight, gain, 1e-3))
        return x.sum()

    def exact(t):
        h = x + t * direction.astype(object)
        for weight in layers:
            h = h @ weight
            h = np.array([*map(mp.tanh, h / mp.sqrt(h @ h / 4 + 1e-3) * gain)])
        return h.sum()

    terms = jet(network, [x], [line(x, 10, direction)])[1]
    assert_allclose(terms, exact_coefficients(exact, 10) * np.cumprod(range(1, 11)), 1e-11)


@pytest.mark.parametrize(
    ("f", "exact", "x"),
    [
        (np.tanh, lambda a: -2 / (1 + mp.exp(2 * a)), 30.0),
        (np.tanh, lambda a: 2 / (1 + mp.exp(-2 * a)), -300.0),
        (scipy.special.expit, lambda a: -mp.sigmoid(-a), 600.0),
        (lambda a: np.logaddexp(a, 0), lambda a: mp.log1p(mp.exp(a)), -600.0),
        (lambda a: opgen_ops.log_softmax(np.stack([0 * a, a]))[0], lambda a: -mp.exp(a), -600.0),
        (lambda a: np.hypot(a, 1e200 * a), lambda a: 1e200 * a, 3.0),
        (lambda a: np.prod(np.stack([a, a + 1, a - 2])), lambda a: a * (a + 1) * (a - 2), 1e-9),
    ],
)
def test_terms_keep_their_digits_far_out(f, exact, x):
    expected = exact_coefficients(lambda t: exact(x + t), 8)
    found = coefficients(f, np.float64(x), 8)
    assert_allclose(found, expected, 1e-12, 1e-14 * abs(expected).max())


@pytest.mark.parametrize("power", [0, 1, 2, 3, 7])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_whole_power_at_zero(power, dtype):
    found = coefficients(lambda x: x**power, np.array([0, -1], dtype), 9)
    orders = np.arange(1, 10)
    assert found.dtype == dtype
    assert_allclose(found[:, 0], orders == power, 1e-6)
    assert_allclose(
        found[:, 1], scipy.special.comb(power, orders) * (-1.0) ** (power - orders), 1e-6
    )


def test_an_untaken_branch_may_hold_nan():
    with np.errstate(all="ignore"):
        found = coefficients(lambda x: np.where(x > 0, np.log(x), x**3), np.array([-1.0, 0, 1]), 4)
    assert_allclose(found.T, [[3, -3, 1, 0], [0, 0, 1, 0], [1, -1 / 2, 1 / 3, -1 / 4]], 1e-14)


@pytest.mark.parametrize(("size", "zeros"), [(1, 1), (3, 0), (4, 3), (7, 2), (13, 0)])
def test_a_determinant_is_a_polynomial(size, zeros):
    random = np.random.default_rng(0)
    roots = np.concatenate([np.zeros(zeros), random.uniform(1, 2, size - zeros)])
    turn = np.linalg.qr(random.normal(size=(size, size))).Q
    matrix, series = turn * -roots @ turn.T, [line(np.eye(size), 14, np.eye(size))]
    terms = jet(np.linalg.det, [matrix], series, factorial_scaled=False)[1]
    assert_near(terms, np.pad(np.poly(roots)[-2::-1], (0, 14 - size)), 1e-12)


def test_a_high_order_needs_no_deep_stack():
    x = np.float64(0)
    assert_allclose(
        coefficients(lambda x: np.log1p(x), x, 400), -((-1.0) ** (k := np.r_[1:401])) / k
    )
    assert_allclose(jet(np.sin, [x], [line(x, 170)])[1], np.resize([1, 0, -1, 0], 170), 1e-13)


@pytest.mark.slow
def test_a_long_scan_keeps_only_its_carry():
    def f(x):
        return opgen.scan(lambda c, _: (np.sqrt(c * c + 0.001), None), x, length=1000)[0]

    x = np.full(500, 0.5)
    coefficients(np.sqrt, x, 2)
    gc.disable()
    tracemalloc.start()
    try:
        found, peak = coefficients(f, x, 2), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    exact = exact_coefficients(lambda t: mp.hypot(0.5 + t, 1), 2)
    assert_allclose(found[:, 0], exact, 1e-10)
    assert peak < 1000 * x.nbytes


def test_a_constant_may_change_after_its_use():
    def f(x):
        scale = np.ones(2)
        y = np.exp(x * scale)
        scale[:] = 5
        return y

    assert_allclose(jet(f, [np.zeros(2)], [line(np.zeros(2), 3)])[1], np.ones((3, 2)))


def test_the_terms_are_arrays_of_their_own():
    x = np.ones(3)
    series = [x, x, 0 * x]
    _, (same, constant) = jet(lambda x: (x, np.ones(3)), [x], [series], factorial_scaled=False)
    for term in *same, *constant:
        term += 1
    assert_array_equal([*same, *constant, x], [2 * x, 2 * x, x, x, x, x, np.ones(3)])


def test_arguments_may_nest_and_python_numbers_stay_weak():
    def f(p):
        return p["w"] * p["s"] ** 2

    primal, step = {"w": np.float32([1, 2]), "s": 3.0}, {"w": np.zeros(2), "s": 1}
    value, terms = jet(f, [primal], [[step, {"w": np.zeros(2), "s": 0}]])
    assert_array_equal([value, *terms], np.float32([[9, 18], [6, 12], [2, 4]]), strict=True)


def test_float16_need_not_hold_a_factorial():
    x = np.float16(0)
    terms = jet(lambda x: np.exp(4 * x) / 4**4, [x], [line(x, 9)])[1]
    assert terms[-1].dtype == "float16"
    assert_allclose(terms[-1], 4**5, 1e-2)


def test_sizes_may_be_unknown_under_infer():
    def terms(x):
        return jet(lambda x: np.tanh(opgen_ops.softmax(x)).prod(1), [x], [[x, x]])[1]

    found = opgen.infer(terms, TensorSpec(("batch", "n"), "float32"))
    assert found == [TensorSpec(("batch",), "float32")] * 2


@pytest.mark.parametrize(
    ("f", "primals", "series", "kind", "message"),
    [
        (np.sin, np.ones(2), [[1.0]], TypeError, "tuples or lists"),
        (np.sin, [1.0], [1.0], TypeError, "a sequence of terms"),
        (np.add, [1.0, 2.0], [[1.0]], ValueError, "got 2 and 1"),
        (np.add, [1.0, 2.0], [[1.0], [1.0, 0.0]], ValueError, r"one length, but have \[1, 2\]"),
        (np.sin, [np.ones(2)], [[np.ones(2), np.ones(3)]], ValueError, r"term 2 .* shape \(2,\)"),
        (np.sin, [1.0], [[1j]], TypeError, "must be real"),
        (np.sin, [1], [[1.0]], TypeError, "in floats, not int64"),
        (np.sin, [1.0], [[1.0] * 171], ValueError, "factorial_scaled=False"),
        (float, [1.0], [[1.0]], TypeError, "is being differentiated"),
        (scipy.special.zetac, [2.0], [[1.0, 0.0]], TypeError, "no gradient for the ufunc zetac"),
    ],
)
def test_mistakes_are_explained(f, primals, series, kind, message):
    with pytest.raises(kind, match=message):
        jet(f, primals, series)


def test_it_loads_on_first_use():
    code = "import sys, opgen_ops; assert not any('.taylor.' in name for name in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
