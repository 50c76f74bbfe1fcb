"""Fits two models by their derivatives, and compares those with JAX's."""

import gallery as ops
import jax
import jax.numpy as jnp
import jax.scipy.stats
import numpy as np
import scipy.optimize

import opgen


def test_a_regression_of_counts_by_newtons_method():
    random, truth = np.random.default_rng(0), np.array([1.0, 0.5, -0.3, np.log(4)])
    features = np.column_stack([np.ones(5000), random.normal(size=(5000, 2))])
    counts = random.negative_binomial(4, 4 / (4 + np.exp(features @ truth[:3])))

    def ours(p):
        return ops.negative_binomial(features, p[:3], counts, np.exp(p[3])).sum()

    def theirs(p):
        size, mean = jnp.exp(p[3]), jnp.exp(features @ p[:3])
        return jax.scipy.stats.nbinom.logpmf(counts, size, size / (size + mean)).sum()

    p = np.array([0.9, 0.4, -0.2, 1.0])  # from far away, whole steps overshoot
    for _ in range(8):
        gradient, hessian = opgen.grad(ours)(p), opgen.hessian(ours)(p)
        with jax.enable_x64(True):
            np.testing.assert_allclose(gradient, jax.grad(theirs)(p), 1e-9, 1e-8)
            np.testing.assert_allclose(hessian, jax.hessian(theirs)(p), 1e-9)
        p -= np.linalg.solve(hessian, gradient)
    deviations = np.sqrt(np.diag(np.linalg.inv(-hessian)))
    assert (abs(p - truth) < 3 * deviations).all() and deviations.max() < 0.1


def test_a_transfer_function_by_its_gradient():
    random, truth = np.random.default_rng(0), np.array([2.0, 0.15, 0.4])
    frequency = np.linspace(0.1, 5, 400)

    def in_jax(frequency, natural, damping, delay):
        ratio = frequency / natural
        return jnp.exp(-1j * frequency * delay) / (1 - ratio**2 + 2j * damping * ratio)

    def misfit(model):
        return lambda p: (abs(model(frequency, *p) - measured) ** 2).mean()

    def checked(p):
        found = opgen.value_and_grad(misfit(ops.resonance))(p)
        for ours, theirs in zip(found, jax.value_and_grad(misfit(in_jax))(p), strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-12)
        return found

    with jax.enable_x64(True):
        noise = 0.01 * (random.normal(size=400) + 1j * random.normal(size=400))
        measured = np.asarray(in_jax(frequency, *truth)) + noise
        fit = scipy.optimize.minimize(checked, [1.7, 0.4, 0.2], jac=True)
    np.testing.assert_allclose(fit.x, truth, 0.01)
