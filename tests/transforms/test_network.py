"""A two-layer network of generated ops and NumPy functions, against the same one in JAX."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opgen
import opgen_ops

jax.config.update("jax_enable_x64", True)


def network(params, x):
    hidden = opgen_ops.gelu(
        opgen_ops.rms_norm(x, params["scale"]) @ params["first"] + params["bias"]
    )
    return opgen_ops.log_softmax(np.einsum("...h,hc->...c", np.tanh(hidden), params["second"]))


def jax_network(params, x):
    normed = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * params["scale"]
    hidden = jax.nn.gelu(normed @ params["first"] + params["bias"])
    return jax.nn.log_softmax(jnp.tanh(hidden) @ params["second"])


def parameters(width, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {"scale": (width,), "first": (width, 5), "bias": (5,), "second": (5, 3)}
    return {name: rng.normal(size=shape) for name, shape in shapes.items()}


PARAMS, DIRECTION = parameters(4), parameters(4, seed=1)
X = np.random.default_rng(2).normal(size=(4, 4, 4))


def nestings(t, net):
    def loss(params, x):
        return -net(params, x)[..., 1].mean()

    def twice_mapped(params):
        return t.vmap(t.vmap(loss, (None, 0)), (None, 1))(params, X).var()

    def along(step):
        return loss({name: PARAMS[name] + step * DIRECTION[name] for name in PARAMS}, X)

    def penalty(params):
        return (t.grad(loss, 1)(params, X) ** 2).sum()

    def pushed(params):
        return t.jvp(lambda p: loss(p, X), (params,), (DIRECTION,))[1]

    ensemble = {name: np.stack([PARAMS[name], DIRECTION[name]]) for name in PARAMS}
    return {
        "value_and_grad": lambda: t.value_and_grad(loss, (0, 1))(PARAMS, X),
        "vmap(grad)": lambda: t.vmap(t.grad(loss), (None, 0))(PARAMS, X),
        "vmap(grad) over weights": lambda: t.vmap(t.grad(loss), (0, None))(ensemble, X),
        "grad(vmap(vmap))": lambda: t.grad(twice_mapped)(PARAMS),
        "grad(grad)": lambda: t.grad(t.grad(along))(0.1),
        "grad(grad) of a penalty": lambda: t.grad(penalty)(PARAMS),
        "grad(grad(grad))": lambda: t.grad(t.grad(t.grad(along)))(0.1),
        "jvp": lambda: t.jvp(net, (PARAMS, X), (DIRECTION, X[::-1])),
        "jvp(grad)": lambda: t.jvp(lambda p: t.grad(loss)(p, X), (PARAMS,), (DIRECTION,)),
        "jvp(vmap(vmap))": lambda: t.jvp(twice_mapped, (PARAMS,), (DIRECTION,)),
        "grad(jvp)": lambda: t.grad(pushed)(PARAMS),
        "jvp(jvp)": lambda: t.jvp(pushed, (PARAMS,), (DIRECTION,)),
        "vmap(jvp)": lambda: t.vmap(lambda v: t.jvp(lambda x: net(PARAMS, x), (X[0],), (v,)))(X),
        "vmap(pullback)": lambda: t.vmap(t.vjp(net, PARAMS, X[0, 0])[1])(np.eye(3)),
    }


@pytest.mark.parametrize("name", nestings(opgen, network))
def test_nestings_agree_with_jax(name):
    ours, theirs = nestings(opgen, network)[name](), jax.jit(nestings(jax, jax_network)[name])()
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for actual, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", nestings(opgen, network))
def test_every_nesting_can_be_inferred(name):
    nesting = nestings(opgen, network)[name]
    expected = jax.eval_shape(nestings(jax, jax_network)[name])
    inferred = jax.tree.leaves(opgen.infer(nesting))
    assert inferred == [opgen.TensorSpec(a.shape, a.dtype) for a in jax.tree.leaves(expected)]


@pytest.mark.parametrize("rows", [10**9, "batch"])
def test_inference_of_a_billion_rows_needs_no_memory(rows):
    params, x = parameters(1024), opgen.TensorSpec((rows, 1024), "float64")
    per_item = opgen.vmap(opgen.grad(lambda p, x: network(p, x).sum()), (None, 0))
    tracemalloc.start()
    result, gradients = opgen.infer(network, params, x), opgen.infer(per_item, params, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result == opgen.TensorSpec((rows, 3), "float64")
    assert gradients["first"].shape == (rows, 1024, 5)
    assert peak < 2**21
