"""The fused backward pass: stored slopes, saved results, and sums over what was broadcast."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opgen
from formulas.kit import FLOATS, assert_close, assert_same, op
from opgen import _engine

pytestmark = pytest.mark.slow

AXIS = {"attributes": {"axis": {"dtype": "int", "default": -1}}, "along": "axis"}
DTYPES = ["float16", *FLOATS]
SPECS = {
    "scaled": op("y = x * w + b", "x w b", dtypes=DTYPES),
    "wave": op("y = sin(x * w) * exp(b)\nz = tanh(x - w)", "x w b", "y z", dtypes=DTYPES),
    "gated": op("y = log(x) * exp(w) if x > 0 else 0", "x w", dtypes=FLOATS),
    "norm": op(
        "c = x - mean(x)\ny = c / sqrt(mean(c**2) + 0.1) * w + b", "x: w: b", "y:", DTYPES, **AXIS
    ),
    "softmax": op("e = exp(x - max(x))\ny = e / sum(e)", "x:", "y:", DTYPES, **AXIS),
    "logsumexp": op("m = max(x)\ny = m + log(sum(exp(x - m)))", "x:", "y", FLOATS),
    "shift_stays": op("e = exp(x - max(x))\ny = e / (1 + sum(e))", "x:", "y:"),
    "shift_escapes": op("m = max(x)\ne = exp(x - m)\ny = e / sum(e) * m", "x:", "y:"),
}


def centred_norm(x, w, b):
    c = x - x.mean(-1, keepdims=True)
    return c / jnp.sqrt((c**2).mean(-1, keepdims=True) + 0.1) * w + b[..., None]


def shifted(x):
    return jnp.exp(x - x.max(-1, keepdims=True))


IN_JAX = {
    "scaled": lambda x, w, b: x * w + b,
    "wave": lambda x, w, b: (jnp.sin(x * w) * jnp.exp(b), jnp.tanh(x - w) + 0 * b),
    "norm": centred_norm,
    "softmax": jax.nn.softmax,
    "logsumexp": lambda x: jax.nn.logsumexp(x, -1),
    "shift_stays": lambda x: shifted(x) / (1 + shifted(x).sum(-1, keepdims=True)),
    "shift_escapes": lambda x: jax.nn.softmax(x) * x.max(-1, keepdims=True),
}
TOLERANCE = {"float16": 2e-3, "float32": 3e-6, "float64": 1e-12}


@pytest.fixture(autouse=True)
def threads_as_before():
    before = _engine.get_threads()
    yield
    opgen.set_num_threads(before)


def drawn(shapes, dtype, order="C"):
    random = np.random.default_rng(0)
    return [np.asarray(random.uniform(-1, 1, shape), dtype, order=order) for shape in shapes]


def check_against_jax(ops, name, args):
    result, pullback = opgen.vjp(getattr(ops, name), *args)
    cotangent = jax.tree.map(lambda y: np.cos(np.arange(y.size)).reshape(y.shape), result)
    cotangent = jax.tree.map(lambda g: g.astype(args[0].dtype), cotangent)
    with jax.enable_x64():
        wide = jax.tree.map(lambda x: x.astype(np.float64), (args, cotangent))
        expected = jax.vjp(IN_JAX[name], *wide[0])[1](wide[1])
    opgen.set_num_threads(1)
    found = pullback(cotangent)
    opgen.set_num_threads(3)
    for arg, actual, again, exact in zip(args, found, pullback(cotangent), expected, strict=True):
        terms = max(1, jax.tree.leaves(result)[0].size / max(1, arg.size))
        tolerance = TOLERANCE[arg.dtype.name]
        assert actual.dtype == arg.dtype
        assert_close(actual, np.asarray(exact), tolerance, tolerance * 4 * terms**0.5)
        assert_same(again, actual)


@pytest.mark.parametrize("name", ["scaled", "wave"])
@pytest.mark.parametrize(
    ("shapes", "dtype", "order"),
    [
        (((300, 700), (700,), ()), "float32", "C"),
        (((300, 700), (300, 1), (1, 700)), "float64", "F"),
        (((50_000, 3), (3,), (50_000, 1)), "float32", "C"),
        (((2, 100_000), (100_000,), (2, 1)), "float32", "C"),
        (((400, 1), (1, 500), (400, 500)), "float64", "C"),
        (((30, 5, 7, 90), (5, 1, 90), (30, 1, 7, 1)), "float16", "F"),
        (((0, 5), (5,), ()), "float32", "C"),
        (((), (), ()), "float32", "C"),
    ],
)
def test_gradients_of_broadcast_elements(ops, name, shapes, dtype, order):
    check_against_jax(ops, name, drawn(shapes, dtype, order))


@pytest.mark.parametrize(
    ("shapes", "dtype", "order"),
    [
        (((203, 1000), (1000,), ()), "float32", "C"),
        (((203, 1000), (1000,), (203,)), "float64", "F"),
        (((9000, 16), (16,), (9000,)), "float32", "C"),
        (((40_000, 3), (3,), ()), "float32", "C"),
        (((7, 37, 300), (7, 1, 300), (37,)), "float16", "C"),
        (((500, 3, 40), (1, 3, 40), (500, 1)), "float64", "C"),
        (((3, 40_000), (40_000,), ()), "float32", "C"),
        (((1, 300), (50, 300), ()), "float64", "C"),
    ],
)
def test_gradients_of_broadcast_rows(ops, shapes, dtype, order):
    check_against_jax(ops, "norm", drawn(shapes, dtype, order))


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "shift_stays", "shift_escapes"])
def test_a_shift_is_skipped_only_where_it_cancels(ops, name):
    (x,) = drawn([(5, 9)], "float64")
    x[0, :2] = 3  # a tie for the maximum
    check_against_jax(ops, name, [x])
    direction = np.cos(x)

    def curvature(library, f):
        slope = library.grad(lambda x: (f(x) ** 2).sum())
        return library.grad(lambda x: (slope(x) * direction).sum())(x)

    with jax.enable_x64():
        expected = np.asarray(curvature(jax, IN_JAX[name]))
    assert_close(curvature(opgen, getattr(ops, name)), expected, 1e-11, 1e-14)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 9, 16, 31, 33, 128, 129, 300, 1000])
@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_give_the_same_bits_alone_together_and_as_columns(package_of, request, length, dtype):
    ops = package_of(request.module, True)
    x, w = drawn([(277, length), (length,)], dtype)
    b = np.zeros((), dtype)
    for isa in _engine.ISAS:
        _engine.set_isa(isa)
        alone = np.array([ops.norm(ops.softmax(row), w, b) for row in x])
        assert_same(ops.norm(ops.softmax(x), w, b), alone)
        assert_same(ops.norm(ops.softmax(x.T.copy(), 0), w, b, 0).T, alone)


def test_an_untaken_branch_stops_any_cotangent(ops):
    x, w = np.array([-1.0, -2.0, 2.0, 1.0]), np.zeros(4)
    by_x, by_w = opgen.vjp(ops.gated, x, w)[1](np.array([np.inf, np.nan, 3.0, np.nan]))
    assert_close(by_x, [0, 0, 1.5, np.nan])
    assert_close(by_w, [0, 0, 3 * np.log(2), np.nan])  # the last slope is 0, but it counts


def test_each_argument_alone_and_an_unused_return(ops):
    x, w, b = drawn([(40, 30), (30,), ()], "float64")
    slope = np.cos(x * w) * np.exp(b)
    expected = slope * w, (slope * x).sum(0), (np.sin(x * w) * np.exp(b)).sum()
    for position, exact in enumerate(expected):
        assert_close(opgen.grad(lambda *a: ops.wave(*a)[0].sum(), position)(x, w, b), exact, 1e-12)


def test_a_pullback_can_be_mapped_and_outlasts_writes(ops):
    x, w = np.array([0.5, 2.0]), np.array([0.1, 0.2])
    expected = np.diag(np.exp(w) / x)
    y, pullback = opgen.vjp(lambda x: ops.gated(x, w), x)
    x[:] = w[:] = y[:] = 9
    assert_close(opgen.vmap(pullback)(np.eye(2))[0], expected)


def test_a_broadcast_gradient_is_never_held_at_full_size(package_of, request):
    ops = package_of(request.module, True)
    x, w = drawn([(2000, 500), (500,)], "float64")
    y, pullback = opgen.vjp(lambda w, b: ops.norm(x, w, b), w, 0.0)
    tracemalloc.start()
    pullback(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20
