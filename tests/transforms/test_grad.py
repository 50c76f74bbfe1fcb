import collections
import tracemalloc

import numpy as np
import pytest
import scipy.special

import opgen_ops
from opgen import TensorSpec, grad, infer, jvp, stop_gradient, value_and_grad, vjp, vmap

X = np.array([0.4, -1.7, 2.2])


def test_argnums_aux_and_trees():
    Pair = collections.namedtuple("Pair", "a b")

    def f(tree, label, s, *, power):
        return (tree["p"].a * tree["p"].b[0] ** power).sum() * s, {"label": label, "s": 2 * s}

    tree = {"p": Pair(X, [np.float32(3)]), "unused": np.ones(2)}
    (value, aux), (d_s, d_tree) = value_and_grad(f, (-1, 0), True)(tree, "hi", 2.0, power=2)
    assert (value, d_s) == pytest.approx((18 * X.sum(), 9 * X.sum()))
    assert aux == {"label": "hi", "s": 4}
    np.testing.assert_allclose(d_tree["p"].a, [18, 18, 18])
    assert d_tree["p"].b == [pytest.approx(12 * X.sum())]
    assert d_tree["p"].b[0].dtype == np.float32
    np.testing.assert_array_equal(d_tree["unused"], [0, 0])
    assert grad(f, 2, has_aux=True)(tree, "hi", 2.0, power=2) == (d_s, aux)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_gradient_has_the_dtype_and_shape_of_its_argument(dtype):
    pytest.importorskip("ml_dtypes")
    weight = np.ones((1, 3), dtype)
    found = grad(lambda w: opgen_ops.rms_norm(np.ones((4, 3)), w).sum())(weight)
    assert (found.shape, found.dtype) == (weight.shape, weight.dtype)
    np.testing.assert_allclose(found.astype(float), 4, rtol=1e-5)


def test_gradients_are_arrays_of_their_own():
    seed = np.ones(3)
    gradients = [*vjp(lambda a, b: a + b, X, X)[1](seed), grad(np.sum)(X)]
    for index, gradient in enumerate(gradients):
        gradient += index
    np.testing.assert_array_equal([seed, *gradients], np.outer([1, 1, 2, 3], seed))


def test_later_writes_do_not_reach_the_backward_pass():
    def f(x):
        work = np.ones(3)
        first = x * work
        work[:] = 5
        return (first + x * work).sum()

    np.testing.assert_array_equal(grad(f)(X), [6, 6, 6])

    def g(x):
        square, constant = x * x, stop_gradient(x)
        constant += 1
        return square.sum()

    np.testing.assert_array_equal(grad(g)(X.copy()), 2 * X)
    x = X.copy()
    y, pullback = vjp(lambda x: np.exp(x * x), x)
    x[:], y[:] = 0, 0
    for _ in range(2):
        np.testing.assert_allclose(pullback(np.ones(3))[0], 2 * X * np.exp(X * X))


def test_a_written_grad_serves_both_modes(mine):
    slope = -scipy.special.j1(X)
    np.testing.assert_allclose(grad(lambda x: mine.bessel(x).sum())(X), slope)
    np.testing.assert_allclose(jvp(mine.bessel, (X,), (X,))[1], slope * X)
    np.testing.assert_allclose(grad(lambda x: mine.centred(x).sum())(X), slope - 1)


@pytest.mark.parametrize(
    ("name", "slope"), [("straight_through", 1), ("written_rule", 1), ("frozen", 0)]
)
def test_the_spec_wins_over_tracing_in_every_nesting(mine, name, slope):
    op, x = getattr(mine, name), np.outer(X, X)
    expected = np.full_like(x, slope)
    np.testing.assert_array_equal(grad(lambda x: op(x).sum())(x), expected)
    np.testing.assert_array_equal(grad(lambda x: vmap(op)(x).sum())(x), expected)
    np.testing.assert_array_equal(grad(lambda x: vmap(vmap(op))(x).sum())(x), expected)
    np.testing.assert_array_equal(vmap(grad(lambda x: op(x).sum()))(x), expected)
    np.testing.assert_array_equal(jvp(vmap(op), (x,), (x,))[1], slope * x)


def test_an_opaque_op_with_a_grad_runs_under_vmap(mine):
    x, expected = np.ones((2, 3)), [[3, 2, 1], [3, 2, 1]]
    np.testing.assert_array_equal(grad(lambda x: vmap(mine.opaque_with_grad)(x).sum())(x), expected)
    batched = vmap(grad(lambda x, s: (mine.opaque_with_grad(x) * s).sum()))
    np.testing.assert_array_equal(batched(x, np.ones(2)), expected)
    assert infer(batched, x, TensorSpec((2,), float)) == TensorSpec((2, 3), float)


def test_an_unused_result_and_a_core_axis(mine):
    x = np.outer(X, [1.0, 0])  # the unused result is NaN in the second column
    d_x, d_w = grad(lambda x, w: mine.scale(x, w, 0)[1].sum(), (0, 1))(x, X)
    np.testing.assert_array_equal(d_x, np.outer(X, [1, 1]))
    np.testing.assert_array_equal(d_w, X)
    np.testing.assert_array_equal(grad(lambda x: mine.halves(x)[1].sum())(np.ones(4)), [0, 0, 2, 2])


def test_constants():
    np.testing.assert_array_equal(grad(lambda x: (x * stop_gradient([x])[0]).sum())(X), X)
    assert grad(grad(lambda x: x * x * stop_gradient(x)))(3.0) == 6
    assert grad(lambda x: x * float(stop_gradient(x)))(3.0) == 3
    np.testing.assert_array_equal(grad(lambda x: x[opgen_ops.argmax(x)])(X), [0, 0, 1])
    assert grad(lambda x: x if x > 0 else -x)(-2.0) == -1
    assert jvp(lambda x, n: x * n, (2.0, 3), (1.0, 0)) == (6, 3)


def test_nested_derivatives_do_not_confuse_their_variables():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1
    assert jvp(lambda x: x * jvp(lambda y: x * y, (2.0,), (1.0,))[1], (3.0,), (1.0,)) == (9, 6)
    assert grad(grad(grad(np.sin)))(0.3) == pytest.approx(-np.cos(0.3))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: grad(np.sin)(X), TypeError, r"one float scalar, not float64\[3\]"),
        (lambda m: grad(np.sin)(1), TypeError, "floats, not int64"),
        (lambda m: grad(np.sin, 1)(1.0), TypeError, "argnums is 1"),
        (lambda m: grad(np.sin, has_aux=True)(1.0), TypeError, "a pair"),
        (lambda m: grad(lambda x: x * 1j)(1.0), TypeError, "holomorphic"),
        (lambda m: vjp(np.sin, X)[1](np.ones(2)), ValueError, r"the shape \(3,\), not \(2,\)"),
        (lambda m: jvp(np.sin, X, X), TypeError, "tuples or lists"),
        (lambda m: vjp(m.opaque, X), TypeError, "opaque: cannot be differentiated.*Add `grad`"),
        (lambda m: vjp(lambda x: m.windows(x, 2), X), TypeError, "windows: .*Add `grad`"),
        (lambda m: jvp(m.opaque_with_grad, (X,), (X,)), TypeError, "opaque_with_grad: .*forward"),
        (lambda m: grad(m.half_a_grad, 1)(1.0, 2.0), TypeError, r"half_a_grad: .*`b\.grad"),
        (lambda m: vjp(lambda x: m.step(np.ones(3), x), X), TypeError, "step: .*in place"),
    ],
)
def test_errors(mine, call, error, words):
    with pytest.raises(error, match=words):
        call(mine)


def test_the_backward_pass_uses_the_forward_draws(mine):
    y, pullback = vjp(vmap(mine.dropout), np.ones((2, 3)))
    np.testing.assert_array_equal(pullback(np.ones((2, 3)))[0], y)


def test_a_write_to_the_argument_does_not_change_its_gradient():
    weight = X.copy()

    def f(x):
        square = x * x
        weight[:] = 0
        return square.sum()

    np.testing.assert_array_equal(grad(f)(weight), 2 * X)


@pytest.mark.parametrize(
    "layer", [lambda w, x: w @ x, lambda w, x: x @ w, lambda w, x: w[x.argmax()]]
)
def test_a_shared_weight_has_one_gradient_and_not_one_for_each_item(layer):
    weight, x = np.ones((300, 300)), np.eye(300)
    tracemalloc.start()
    found = grad(lambda w: vmap(lambda x: layer(w, x))(x).sum())(weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, weight)
    assert peak < 20 * weight.nbytes


def test_a_python_float_stays_weak():
    def f(s):
        return opgen_ops.gelu(np.ones(2, "float32") * (s * s + 1)).sum()

    def slope(s):
        return grad(lambda t: t * t * t)(s) * np.float32(1)

    value, found = value_and_grad(f)(3.0)
    assert (value, value.dtype, found, found.dtype) == (20, np.float32, 12, np.float64)
    assert [each.dtype for each in jvp(f, (3.0,), (1.0,))] == [np.float32] * 2
    assert grad(slope)(0.1) == pytest.approx(0.6, rel=1e-14)


def test_the_items_of_a_mapped_gradient_never_share_a_draw(mine):
    x = np.ones((4, 3))
    with pytest.raises(TypeError, match=r"dropout: .*all items would share.*Add `grad`"):
        vmap(grad(lambda x: mine.dropout(x).sum()))(x)
    values, gradients = vmap(value_and_grad(lambda x: mine.dropout_with_grad(x).sum()))(x)
    assert len(np.unique(gradients)) == x.size
    np.testing.assert_allclose(gradients.sum(1), values)
