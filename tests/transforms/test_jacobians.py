"""jacfwd, jacrev and hessian, against JAX's."""

import inspect

import cloudpickle
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
import opgen_ops
from opgen import TensorSpec

X = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])
PARAMS = {"w": X[0] * 2, "b": [0.5, None, X[:, :1].astype(np.float32)], "empty": np.ones((0, 2))}
each_transform = pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])


def cubic(x):
    return (x * x) @ x[0]


def model(params, x, scale=1.0):
    shift, _, narrow = params["b"]
    return {"z": (x * params["w"] ** 2 + shift * x * narrow) * scale, "a": (narrow**2, shift**3)}


def assert_same(call):
    """`call` takes opgen or jax."""
    with jax.enable_x64():
        expected, structure = jax.tree.flatten(jax.jit(lambda: call(jax))())
    found, found_structure = jax.tree.flatten(call(opgen))
    assert found_structure == structure
    for own, other in zip(found, expected, strict=True):
        assert_allclose(np.asarray(own), np.asarray(other), 1e-6, strict=True)


@each_transform
def test_the_signature_is_that_of_jax(name):
    own, other = (inspect.signature(getattr(m, name)).parameters.values() for m in (opgen, jax))
    assert [(p.name, p.default) for p in own] == [(p.name, p.default) for p in other]


@pytest.mark.slow
@each_transform
@pytest.mark.parametrize("argnums", [0, -1, (1,), [1, 0]], ids=str)
def test_trees_nest_as_in_jax(name, argnums):
    assert_same(lambda m: getattr(m, name)(model, argnums)(PARAMS, X, scale=3.0))


@each_transform
def test_aux_and_constant_results(name):
    def f(x, n):
        return (cubic(x), np.ones(2)), {"sum": x.sum(), "n": n}

    assert_same(lambda m: getattr(m, name)(f, has_aux=True)(X, 3))


def test_integers_have_zero_blocks_where_allowed():
    assert_same(lambda m: m.jacrev(lambda x, n: x * n, (0, 1), allow_int=True)(X, np.arange(3)))
    found = opgen.jacfwd(lambda x: x > 0)(X[0])
    np.testing.assert_array_equal(found, np.zeros((3, 3), bool), strict=True)


@pytest.mark.slow
@each_transform
@pytest.mark.parametrize(
    "nested",
    [
        lambda m, t: m.vmap(t(cubic))(np.stack([X, X + 1])),
        lambda m, t: t(m.vmap(cubic))(np.stack([X, X + 1])),
        lambda m, t: m.grad(lambda x: (t(cubic)(x) ** 2).sum())(X),
        lambda m, t: t(m.grad(lambda x: (cubic(x) ** 2).sum()))(X),
        lambda m, t: m.jvp(t(cubic), (X,), (X + 1,)),
        lambda m, t: m.jacrev(t(cubic))(X),
        lambda m, t: t(m.jacfwd(cubic))(X),
        lambda m, t: m.jacfwd(lambda s: t(lambda x: cubic(x * s))(X))(2.0),
    ],
)
def test_nesting(name, nested):
    assert_same(lambda m: nested(m, getattr(m, name)))


@each_transform
def test_a_formula_and_a_loop(name):
    def f(m, softmax):
        return lambda x: m.fori_loop(0, 2, lambda _, c: softmax(c * x), x)

    functions = {opgen: f(opgen, opgen_ops.softmax), jax: f(jax.lax, jax.nn.softmax)}
    assert_same(lambda m: getattr(m, name)(functions[m])(X[0]))


@pytest.mark.slow
@each_transform
def test_infer(name):
    f, times = getattr(opgen, name)(cubic), 1 + (name == "hessian")
    assert opgen.infer(f, TensorSpec(("n", 3), "float32")) == TensorSpec(
        ("n", *("n", 3) * times), "float32"
    )
    assert_allclose(opgen.infer(f, X).value, getattr(jax, name)(cubic)(X), 1e-6)


@each_transform
def test_blocks_are_separate_writable_arrays(name):
    blocks = jax.tree.leaves(getattr(opgen, name)(lambda a, b: (a + b,) * 2, (0, 1))(X, X))
    for index, block in enumerate(blocks):
        block[...] = index
    assert [block.mean() for block in blocks] == [*range(len(blocks))]


@each_transform
def test_pickling(name):
    data = cloudpickle.dumps(getattr(opgen, name)(lambda k, x: (k * x**3, k), 1, True))
    assert b"_transforms.jacobians" not in data
    assert cloudpickle.loads(data)(2, 3.0) == (36 if name == "hessian" else 54, 2)


@each_transform
@pytest.mark.parametrize(
    ("options", "x", "words"),
    [
        ({"holomorphic": True}, X, "arguments and results must be complex"),
        ({}, X * 1j, "must be real"),
        ({}, X.astype(int), "must hold floats, not int64"),
        ({"argnums": 1}, X, "has 1 positional"),
        ({"argnums": 0.5}, X, "an int or a sequence"),
        ({"has_aux": True}, X, "must return a pair"),
    ],
)
def test_misuse(name, options, x, words):
    with pytest.raises(TypeError, match=f"{name}: .*{words}"):
        getattr(opgen, name)(cubic, **options)(x)


def test_reverse_mode_needs_float_results():
    with pytest.raises(TypeError, match="result must hold floats, not bool"):
        opgen.jacrev(lambda x: x > 0)(X)
