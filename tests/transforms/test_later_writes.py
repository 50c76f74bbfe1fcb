"""What the caller does to arrays, containers and traced values after a transform has seen them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgen_ops
from opgen import TensorSpec, grad, infer, jvp, vjp, vmap

X = np.array([1.0, 2, 3])


def test_containers_may_change_before_the_pullback():
    given = {"a": X, "b": X}
    result, pullback = vjp(lambda p: {"u": 2 * p["a"], "v": 3 * p["b"]}, given)
    given["a"], result["u"] = given.pop("a"), result.pop("u")
    given["c"] = result["w"] = X
    (found,) = pullback({"u": X, "v": 10 * X})
    np.testing.assert_equal(found, {"a": 2 * X, "b": 30 * X})


def test_a_gradient_or_a_seed_may_change_between_two_pullbacks():
    seed, pullback = np.ones(3), vjp(lambda x: x + x[::-1] * np.exp(x), X)[1]
    (first,) = pullback(seed)
    expected = 1 + (X[::-1] * np.exp(X) + np.exp(X)[::-1])
    seed[:] = 0
    np.testing.assert_allclose(first, expected)
    first[:] = 0
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: pullback(np.full(3, k))[0], range(40)))
    np.testing.assert_allclose(found, np.outer(range(40), expected))


def test_an_integer_result_may_change(mine):
    def f(x):
        y, index = mine.largest(x)
        index[:] = 0
        return y.sum()

    np.testing.assert_array_equal(grad(f)(X), [0, 0, 1])


@pytest.mark.parametrize("size", [3, 1000])
def test_an_in_place_op_may_change_a_mapped_value(size):
    def between(x):
        y, pullback = vjp(lambda x: np.exp(x * x), x)
        opgen_ops.assign(x, 0 * x), opgen_ops.assign(y, 0 * y)
        return pullback(np.ones(size))[0]

    def inside(w, state):
        first = w * state
        opgen_ops.assign(state, state + 1)
        return (first + w * state).sum()

    x = np.linspace(0, 1, 2 * size).reshape(2, size)
    np.testing.assert_allclose(vmap(between)(x.copy()), 2 * x * np.exp(x * x))
    np.testing.assert_allclose(vmap(grad(inside), (None, 0))(x[0], x.copy()), 2 * x + 1)


def test_a_folded_value_is_that_of_a_call():
    def f(x):
        work = np.ones(3)
        first = x * work
        work[:] = 5
        return first + x * work

    np.testing.assert_array_equal(infer(f, X).value, 6 * X)


@pytest.mark.parametrize(
    "use",
    [
        lambda old: vmap(lambda x: x * old)(X),
        lambda old: grad(lambda x: (x * old).sum())(X),
        lambda old: jvp(np.sin, (old,), (X,)),
        lambda old: vjp(np.sin, X)[1](old),
        lambda old: infer(lambda x: x * old, TensorSpec((3,), float)),
        lambda old: opgen_ops.gelu(vmap(lambda x: x)(old)),
    ],
)
def test_a_value_that_left_by_an_exception_is_refused_in_a_later_transform(use):
    def fails(x):
        raise KeyError(x)

    with pytest.raises(KeyError) as caught:
        vjp(fails, X)
    with pytest.raises(TypeError, match="after that transform ended"):
        use(*caught.value.args)


def test_a_pullback_cannot_outlive_its_vmap():
    pullbacks = []
    vmap(lambda x: pullbacks.append(vjp(np.sin, x)[1]))(X)
    with pytest.raises(TypeError, match="after that transform ended"):
        pullbacks[0](1.0)


def test_a_pullback_that_raised_can_be_called_again():
    hook = opgen_ops.InsertGradientOf(lambda seed: seed if seed.all() else 1 / 0)
    pullback = vjp(lambda x: hook(x * x)[::-1] + x[0], X)[1]
    with pytest.raises(ZeroDivisionError):
        pullback(np.array([1.0, 0, 1]))
    np.testing.assert_array_equal(pullback(np.ones(3))[0], [5, 4, 6])


def test_threads_may_share_one_traced_value():
    def f(x):
        with ThreadPoolExecutor(4) as pool:
            return sum(
                pool.map(lambda k: grad(lambda y: (k * x * y * y).sum())(x), range(20))
            ).sum()

    np.testing.assert_allclose(vmap(grad(f))(X), 4 * sum(range(20)) * X)
