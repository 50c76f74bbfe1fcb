"""Bodies and rules that assign items, under the transforms of torch and JAX."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import opgen

pytestmark = pytest.mark.slow

SPECS = """
running:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: |
    y = np.zeros_like(x)
    for i in range(len(x)):
        y[i] = y[i - 1] * x[i] + 1
    y[[0, 0]] += x[1:] ** 2
squared:
  args: {x: "tensor[..., n]"}
  returns: {y: "tensor[..., n]"}
  dtype_formats: float64
  cython: |
    for i in range(n):
        y[i] = x[i] * x[i]
  grad: |
    slope = ops.squared(x)
    kept = slope * 0
    slope[..., 0] = x[..., 0]
    slope[..., 1:] *= 2 / x[..., 1:]
    x.grad = (slope + kept) * y.grad
    x.grad[..., 0] *= 2
"""
X = np.array([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]])


def running(x, stack):
    return stack([1 + x[2] ** 2, x[1] + 1, (x[1] + 1) * x[2] + 1])


@pytest.fixture(scope="module")
def my(builder):
    return builder(SPECS)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
def test_a_numpy_body_in_torch(my, name):
    functions = opgen.to_torch(my.running), lambda x: running(x, torch.stack)
    assert_allclose(*(torch.vmap(getattr(torch.func, name)(f))(torch.tensor(X)) for f in functions))


@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
def test_a_numpy_body_in_jax(my, name):
    functions = opgen.to_jax(my.running), lambda x: running(x, jax.numpy.stack)
    with jax.enable_x64():
        assert_allclose(*(jax.jit(jax.vmap(getattr(jax, name)(f)))(X) for f in functions))


@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
def test_a_rule_that_assigns_to_slices_needs_no_callback_in_jax(my, name):
    with jax.enable_x64():
        found = jax.jit(getattr(jax, name)(opgen.to_jax(my.squared)))
        assert_allclose(found(X), getattr(jax, name)(lambda x: x * x)(X), atol=1e-12)
        assert "callback" not in found.lower(X).as_text()
