"""Traced NumPy code: values and dtypes against NumPy, derivatives against JAX."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

import opgen
from opgen import TensorSpec

jax.config.update("jax_enable_x64", True)

UNARY = """negative positive reciprocal square absolute fabs sign floor ceil trunc rint sqrt cbrt
exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh
degrees radians deg2rad rad2deg conjugate sinc real nan_to_num round copy ravel transpose squeeze
flip sum prod max min mean var std ptp cumsum cumprod sort tril triu diagonal trace diff zeros_like
ones_like atleast_2d average"""
BINARY = """add subtract multiply divide power float_power remainder fmod floor_divide copysign
heaviside maximum minimum fmax fmin hypot arctan2 logaddexp logaddexp2 dot inner outer matmul
vecdot append"""

# x has the shape (2, 3, 4), and w the shape (4,).
EXPRESSIONS = [
    *(f"np.{name}(x)" for name in UNARY.split()),
    *(f"np.{name}(x, w)" for name in BINARY.split()),
    *"""
    np.arccosh(x + 1)
    (2 - x) / (1 + w) ** 3 * 2**x % 0.7 + -abs(+x) // w + 1 / x
    np.where(x > w, x, 0.5) + np.where((x < 0.5) & ~(w >= 0.3), 1, w)
    np.clip(x, 0.3, w + 0.3) + x.clip(max=0.5)
    np.divmod(x, w)[1]
    x.sum(1) + x.mean(axis=(0, 1)) + x.max(-2) + x.min(0).sum() + x.prod((0, 1))
    np.var(x, (0, 2), ddof=1, keepdims=True) * x.std(-1, keepdims=True)
    np.max(x, 1, initial=0.6)
    np.linalg.norm(x, axis=1) + np.linalg.norm(w) + np.linalg.norm(x, 3, axis=1)
    np.linalg.norm(x, np.inf, 2, True)
    np.add.reduce(x) + np.add.accumulate(x)[1] + np.subtract.outer(w, w)[:3]
    x.cumsum(1) + x.cumprod(-1)
    x * x.argmax(1, keepdims=True) + x.argmin() + np.argsort(x, 1)
    x * (x > 0.8).any(0) + (x > 0.2).all(-1, keepdims=True) + np.count_nonzero(x > 0.5)
    x.astype("float32") * 2.0
    x.astype(int) + w
    x.reshape(4, -1) + x.reshape((4, 6), order="F") + x.T.flatten()[:6]
    x.transpose(1, 2, 0) * np.moveaxis(x, 0, -1) + np.swapaxes(x, 0, 2).mT.transpose((2, 0, 1))
    np.expand_dims(x, (0, -2)).squeeze(0) * np.broadcast_to(w, (3, 2, 4))
    np.broadcast_arrays(x, w)[1]
    np.tile(x, (2, 1, 1, 2)) + np.tile(w, 2)
    np.repeat(x, 2, 1).sum(1) + np.repeat(w, np.array([2, 0, 1, 1]))
    np.roll(x, (1, -5), (0, 2)) + np.roll(x, 7) + np.flip(x, 1)
    np.concatenate([x, 2 * x[:, :1], np.ones((2, 2, 4))], 1)
    np.stack([w, w * w, np.ones(4)], -1)
    np.hstack([w, x[0, 0]]) * np.vstack([w, x[0]]).sum() + np.column_stack([w, w]).ravel()
    np.split(x, 2, -1)[1] + np.array_split(x, 3, 2)[0] + np.split(x, [1, 3], 2)[1]
    np.unstack(x, axis=1)[2] + sum(x[0])
    np.meshgrid(w, x[0, :, 0])[0] * np.meshgrid(x[0, :, 0], w, indexing="ij")[0]
    np.diag(w, 1)[:4, 1:] + np.diag(w, -1)[1:, :4] * np.diag(x[0], 1).sum()
    np.trace(x, 1, 1, 2) + np.diagonal(x, -1, 2, 0).sum()
    np.pad(x, 1)
    np.pad(x, ((0, 1), (2, 0), (1, 3)), constant_values=w[0])
    np.pad(x, (2, 5), "reflect") + np.pad(x, (2, 5), "edge") + np.pad(x, (2, 5), "wrap")
    np.pad(x[:1], (5, 2), "symmetric") + np.pad(x[:1], (5, 2), "reflect")
    np.full_like(x, w[1]) + np.ones_like(w, shape=(3, 1))
    x[1, ::-1, None, 1:3] + x[..., -1].sum()
    x[np.array([1, 1, 0])]
    x[:, np.array([[2], [0]]), np.array([1, 1, -1])]
    x[np.array([1, 0]), :, np.array([3, 3])]
    x[0, :, np.array([3, 3])]
    x[:, None, 1, np.array([3, 0])]
    x[:, np.array([True, False, True])]
    x[:, np.arange(12).reshape(3, 4) % 5 == 0]
    np.take(x, np.array([[0, 2]]), 1) * np.take(x, 5)
    np.take(w, x.argmax(-1)) + np.take(w, x.argmax(-1) + 2, mode="wrap")
    np.take_along_axis(x, x.argmin(1, keepdims=True), 1)
    x @ x.mT @ x @ w + w @ x.mT
    x @ np.outer(w, w)
    np.dot(x, x.mT) + np.dot(2.0, w[0]) + np.vdot(x, x)
    np.tensordot(x, x, ([0, 2], [0, 2])) + np.tensordot(x.T, x, 1).sum()
    np.einsum("abc,c->ba", x, w)
    np.einsum("...i,...j", x, w)
    np.einsum("aii->ai", x[..., :3]) + np.einsum("ii", x[0, :, 1:])
    np.einsum("abc,adc,c->db", x, x, w)
    np.einsum("abc,abc->a", x, x[:1, :1])
    np.einsum("cb", x[0])
    np.average(x, 2, w) + np.average(x, weights=x) + np.matvec(x, w)
    np.diff(x, prepend=w[0], append=x)
    np.where(np.isclose(x, w, atol=0.2, equal_nan=True), x, w)
    np.dstack([np.fliplr(x[0]), np.flipud(x[1])]) + np.linalg.vector_norm(x)
    np.transpose(a=x).T + np.pad(array=w, pad_width=0) + w.dot(x[0, 0])
    np.take(np.concatenate([w, w]), x.argmax(-1) + 3)
    np.sinc((x - 0.5) / 4)
    """.strip().splitlines(),
]
EXPRESSIONS = [text.strip() for text in EXPRESSIONS]
each_expression = pytest.mark.parametrize("text", EXPRESSIONS)


def function(text, module=np):
    return eval(f"lambda x, w: {text}", {"np": module})


def inputs(dtype="float64", batch=()):
    rng = np.random.default_rng(0)
    return [rng.uniform(0.1, 0.9, batch + shape).astype(dtype) for shape in ((2, 3, 4), (4,))]


def assert_same(actual, expected, tolerance=1e-11):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-5 if expected.dtype == "float32" else tolerance
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@each_expression
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_vmap_equals_a_loop(text, dtype):
    f, (xs, ws) = function(text), inputs(dtype, (3,))
    tolerance = 1e-5 if dtype == "float32" else 1e-11
    for in_axes, args, items in [
        ((0, 0), (xs, ws), zip(xs, ws, strict=True)),
        ((-1, None), (np.moveaxis(xs, 0, -1), ws[0]), ((x, ws[0]) for x in xs)),
        ((None, 1), (xs[0], ws.T), ((xs[0], w) for w in ws)),
    ]:
        if in_axes[0] is None and (any(word in text for word in ("constant_values", "full_like"))):
            continue  # NumPy does not dispatch on those arguments
        expected = np.stack([f(*item) for item in items])
        assert_same(opgen.vmap(f, in_axes)(*args), expected, tolerance)


@each_expression
def test_inference_equals_a_call(text):
    f, args = function(text), inputs("float32")
    expected = f(*args)
    spec = opgen.infer(f, *(TensorSpec(arg.shape, arg.dtype) for arg in args))
    assert spec == TensorSpec(expected.shape, expected.dtype)
    assert_same(opgen.infer(f, *args).value, np.asarray(expected), 1e-5)


@each_expression
@pytest.mark.slow
def test_derivatives_equal_jax(text):
    ours, theirs, args = function(text), function(text, jnp), inputs()
    directions = [arg[::-1] - 0.5 for arg in args]

    def derivatives(library, f):
        def loss(x, w):
            return (f(x, w) ** 2).sum()

        def slope(x, w):
            return sum((g * g).sum() for g in library.grad(loss, (0, 1))(x, w))

        forward = library.jvp(f, args, directions)[1]
        return forward, *library.grad(loss, (0, 1))(*args), *library.grad(slope, (0, 1))(*args)

    if any(word in text for word in ("repeat", "True", "% 5")):  # JAX needs static sizes there
        expected = derivatives(jax, theirs)
    else:
        expected = jax.jit(lambda: derivatives(jax, theirs))()
    for actual, reference in zip(derivatives(opgen, ours), expected, strict=True):
        assert_same(actual, np.asarray(reference), 1e-4 if "float32" in text else 1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "x + 1", "x / 2", "x * 2.5", "x // w", "x ** 2", "x & w | 1", "x < 300", "x == w",
        "x.sum(0, initial=2)",
        "x.mean()", "x.cumsum(1)", "x.prod(2)", "np.sqrt(x)", "x @ w", "np.gcd(x, w)",
        "np.clip(x, -1000, 3)", "np.where(x > 2, x, 1.5)", "np.einsum('abc,c', x, w)", "x.var(1)",
        "np.concatenate([x[0, 0], w * 0.5])", "np.modf(x)[1]", "np.add(x, w, dtype='float64')",
    ],
)  # fmt: skip
@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_integers_promote_as_in_numpy(text, dtype):
    f, (xs, ws) = function(text), ((8 * arg + 1).astype(dtype) for arg in inputs(batch=(2,)))
    assert_same(opgen.vmap(f)(xs, ws), np.stack([*map(f, xs, ws)]))


def test_any_ufunc_is_traced_for_infer_and_vmap():
    x = inputs()[0]
    np.testing.assert_array_equal(
        opgen.vmap(lambda a: scipy.special.betainc(2, a, 0.5))(x), scipy.special.betainc(2, x, 0.5)
    )
    spec = opgen.infer(scipy.special.j0, TensorSpec(("n", 2), "float32"))
    assert spec == TensorSpec(("n", 2), "float32")
    with pytest.raises(TypeError, match="no gradient for the ufunc y0"):
        opgen.grad(scipy.special.y0)(1.0)


def test_scipy_functions_that_formulas_have_are_differentiated():
    assert opgen.grad(scipy.special.erf)(0.5) == pytest.approx(2 / np.sqrt(np.pi) * np.exp(-0.25))
    assert opgen.grad(scipy.special.expit)(0.0) == 0.25


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: (x ** np.array([0.0, 1, 3])).sum(), [0.0, 0, 0], [0, 1, 0]),
        (lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))), 0.0, 0.5),
        (np.prod, [2.0, 0, 7], [0, 14, 0]),
        (np.max, [3.0, 1, 3], [0.5, 0, 0.5]),
        (lambda x: np.cumprod(x).sum(), [2.0, 0, 7], [1, 16, 0]),
        (lambda b: (np.array([[1, 2], [3, 4]]) * b).sum(), [1.0, 1], [4, 6]),
        (lambda x: x[x > 0].sum(), [1.0, -1, 2], [1, 0, 1]),
    ],
)
def test_gradients_at_awkward_points(f, x, expected):
    np.testing.assert_array_equal(opgen.grad(f)(np.array(x)), expected)


def test_a_long_broadcast_does_not_stall_the_gradient():
    rows = np.broadcast_to(np.ones(2, "float32"), (2**24 + 8, 2))
    _, pullback = opgen.vjp(lambda b: np.broadcast_to(b, rows.shape), np.ones(2, "float32"))
    np.testing.assert_array_equal(pullback(rows)[0], [16777224, 16777224])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_mapped_sum_across_memory_does_not_stall(dtype):
    columns = np.full((4_000_000 if dtype == "float32" else 5000, 2), 0.1, dtype)
    expected = math.fsum(columns[:, 0].tolist())
    np.testing.assert_allclose(opgen.vmap(np.sum, 1)(columns), expected, np.finfo(dtype).eps)


def test_sinc_keeps_its_slope_near_zero():
    assert opgen.grad(np.sinc)(1e-9) == pytest.approx(-(np.pi**2) * 1e-9 / 3, rel=1e-12, abs=0)


def test_take_from_a_plain_array():
    table, indices = np.array([10.0, 20, 30]), np.array([[2, 0], [1, 1]])
    with pytest.raises(TypeError, match="pass the table as an argument"):
        opgen.vmap(lambda i: table[i])(indices)
    np.testing.assert_array_equal(
        opgen.vmap(lambda t, i: t[i], (None, 0))(table, indices), table[indices]
    )
