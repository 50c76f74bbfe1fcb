"""A written `grad` holds at every order, as a custom_jvp does in JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opgen
from formulas.kit import assert_close, op

pytestmark = pytest.mark.slow

STEP = {"k": {"dtype": "int", "default": 2}}
AXIS = {"axis": {"dtype": "int", "default": -1}}
SPECS = {
    "rounded": op("y = rint(x)", grad="x.grad = y.grad"),
    "reads_itself": op("y = rint(x)", grad="x.grad = y.grad * y"),
    "reads_the_other": op(
        "p = rint(x)\nq = floor(x)", returns="p q", grad="x.grad = p.grad * q + q.grad * p * x"
    ),
    "calls_itself": op("y = rint(x)", grad="x.grad = y.grad * ops.calls_itself(2 * x)"),
    "total": op(
        "y = rint(sum(x) * b)", "x: b", attributes=AXIS, along="axis",
        grad="x.grad = y.grad * y * b\nb.grad = y.grad * sum(x)",
    ),
    "centred": op("y = rint(x - mean(x))", "x:", "y:", grad="x.grad = y.grad - mean(y.grad)"),
    "stepped": op(
        "y = rint(x / k) * (1 if w is None else w)", "x w?", attributes=STEP,
        requires=["k > 0"], grad="x.grad = y.grad * y / k",
    ),
    "doubled": op("y = 2 * x", grad="x.grad = 7 * y.grad"),
    "doubles_its_cotangent": op("y = x", grad="x.grad = ops.doubled(y.grad)"),
    "of_rounded": op("y = exp(0.1 * sum(ops.rounded(x) * x))", "x:"),
    "of_total": op("y = x * ops.total(x * x, mean(x)) ** 2", "x:", "y:"),
    "of_centred": op("c = ops.centred(x)\ny = sqrt(c) * x if c > 0 else x", "x:", "y:"),
    "of_stepped": op(
        "y = x * ops.stepped(x, w, k) if k > 0 else x**3", "x w?", attributes=STEP
    ),
    "narrow": op("y = rint(x)", dtypes="float16", grad="x.grad = y.grad * y"),
}  # fmt: skip


def ruled(value, tangent):
    function = jax.custom_jvp(value)
    function.defjvp(lambda xs, ts: (function(*xs), tangent(function(*xs), *xs, *ts)))
    return function


rounded = ruled(jnp.rint, lambda y, x, t: t)
reads_itself = ruled(jnp.rint, lambda y, x, t: t * y)
reads_the_other = ruled(
    lambda x: (jnp.rint(x), jnp.floor(x)), lambda y, x, t: (t * y[1], t * y[0] * x)
)
calls_itself = ruled(jnp.rint, lambda y, x, t: t * calls_itself(2 * x))
total = ruled(
    lambda x, b: jnp.rint(x.sum(-1) * b),
    lambda y, x, b, tx, tb: y * b * tx.sum(-1) + x.sum(-1) * tb,
)
centred = ruled(
    lambda x: jnp.rint(x - x.mean(-1, keepdims=True)), lambda y, x, t: t - t.mean(-1, keepdims=True)
)


def stepped(w):
    return ruled(lambda x: jnp.rint(x / 2) * w, lambda y, x, t: t * y / 2)


def of_centred(x):
    c = centred(x)
    return jnp.where(c > 0, jnp.sqrt(jnp.where(c > 0, c, 1)) * x, x)


X = np.array([[2.7, -1.2, 0.6], [1.3, 3.4, -0.8]])
W = np.array([2.0, 3, 5])
CASES = {
    "reads_itself": (lambda ops, x: ops.reads_itself(x), reads_itself),
    "reads_the_other": (lambda ops, x: ops.reads_the_other(x)[0], lambda x: reads_the_other(x)[0]),
    "calls_itself": (lambda ops, x: ops.calls_itself(x), calls_itself),
    "along": (lambda ops, x: ops.total(x, x[0], 0), lambda x: total(x.T, x[0])),
    "of_rounded": (
        lambda ops, x: ops.of_rounded(x),
        lambda x: jnp.exp(0.1 * (rounded(x) * x).sum(-1)),
    ),
    "of_total": (
        lambda ops, x: ops.of_total(x),
        lambda x: x * total(x * x, x.mean(-1))[:, None] ** 2,
    ),
    "in_a_branch": (lambda ops, x: ops.of_centred(x), of_centred),
    "optional_given": (lambda ops, x: ops.of_stepped(x, W), lambda x: x * stepped(W)(x)),
    "optional_absent": (lambda ops, x: ops.of_stepped(x), lambda x: x * stepped(1)(x)),
    "not_called": (lambda ops, x: ops.of_stepped(x, k=0), lambda x: x**3),
}


def derivative(library, function, modes):
    """Along one direction, by `r`everse or `f`orward mode for each order."""
    direction = np.arange(1.0, 7).reshape(X.shape) / 4
    if not modes:
        return lambda x: function(x).sum()
    inner = derivative(library, function, modes[1:])
    if modes[0] == "r":
        return lambda x: (library.grad(inner)(x) * direction).sum()
    return lambda x: library.jvp(inner, (x,), (direction,))[1]


@functools.cache
def by_jax(name, order):
    with jax.enable_x64():
        return float(jax.jit(derivative(jax, CASES[name][1], "f" * order))(X))


@pytest.mark.parametrize("name", CASES)
def test_higher_orders_follow_a_written_gradient(ops, name):
    for modes in "r", "f", "rr", "rf", "fr", "ff", "rrr", "frf":
        found = derivative(opgen, functools.partial(CASES[name][0], ops), modes)(X)
        assert_close(found, by_jax(name, len(modes)), rtol=1e-12, note=modes)


def test_a_mapped_second_derivative_of_a_narrow_op(ops):
    x = np.float16([1.75, 3.25])
    assert opgen.vmap(opgen.grad(opgen.grad(ops.narrow)))(x).tolist() == [2, 3]


def test_forward_mode_transposes_what_a_gradient_computes(ops):
    assert opgen.grad(ops.doubles_its_cotangent)(1.0) == 2
    assert opgen.jvp(ops.doubles_its_cotangent, (1.0,), (1.0,))[1] == 2
