"""A written `grad` may use the whole language, and holds wherever a formula calls its op."""

import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import opgen
from formulas.kit import assert_close
from loops.as_python import draw
from loops.differences import assert_near, check_first_order
from loops.forms import FORMS, SIZES
from loops.signatures import spec
from support import opgen as command

pytestmark = pytest.mark.slow

RUNNING = "x[n] -> y[n]"
SPECS = {
    # Not the true gradient, so that a test can tell which one is followed.
    "skewed": spec(
        "x[n] w -> y[n]",
        "y = cumsum(x) * w",
        grad="x.grad[i] = y.grad[i] * x[i - 1] * y[i]\nw.grad = y.grad * x",
    ),
    "through": spec("x -> y", "y = round(x)", grad="x.grad = y.grad * cos(x)"),
    "around": spec("x[n] -> y[n]", "y = ops.through(x) * 2"),
    "frozen": spec("x -> y", "y = x") | {"non-differentiable": True},
    "caller": spec(
        "a[m,n] -> y[n]",
        """
        for row in a:
            y = sin(y) + ops.skewed(ops.around(row) * row, row[0]) * ops.frozen(row[1])
        """,
    ),
    "clipped": spec(RUNNING, "y = cumsum(x)", grad="x.grad = clip(flip(y.grad), -1, 1)"),
    "partial": spec("x[n] w[n] -> y[n]", "y = cumsum(x * w)", grad="x.grad = flip(y.grad)"),
    "calls_partial": spec("x[n] w[n] -> y[n]", "y = ops.partial(x, flip(w))"),
    "row_with_loops": spec(RUNNING, "y = 2 * x", grad="x.grad = flip(y.grad)"),
    "maybe": spec(
        "x[n] w[n]? -> y[n]",
        "y = flip(x if w is None else x * w)",
        grad="x.grad = y.grad if w is None else 3 * y.grad\nw.grad = y.grad * w",
    ),
}
RNG = np.random.default_rng(0)
A, X = RNG.normal(size=(2, 3, 4)), RNG.normal(size=(2, 4))


@pytest.fixture(autouse=True)
def _with_float64():
    with jax.enable_x64():
        yield


@jax.custom_jvp
def skewed(x, w):
    return jnp.cumsum(x, -1) * w[..., None]


@skewed.defjvp
def _(primals, tangents):
    (x, _), (dx, dw), y = primals, tangents, skewed(*primals)
    return y, dx * jnp.roll(x, 1, -1) * y + dw[..., None] * x


through = jax.custom_jvp(lambda x: jnp.round(x))
through.defjvps(lambda dx, _, x: dx * jnp.cos(x))


def caller(a):
    y = 0
    for row in jnp.moveaxis(a, -2, 0):
        scale = jax.lax.stop_gradient(row[..., 1:2])
        y = jnp.sin(y) + skewed(2 * through(row) * row, row[..., 0]) * scale
    return y


def jacobians(library, function, modes):
    for mode in modes:
        function = (library.jacfwd if mode == "f" else library.jacrev)(function)
    return function


@pytest.mark.parametrize("modes", ["f", "r", "ff", "fr", "rf", "rr", "frr"])
def test_an_ops_own_grad_holds_at_every_order(ops, modes):
    found = jacobians(opgen, lambda x: ops.skewed(x, x[:, 0]), modes)(X[:, :3])
    expected = jacobians(jax, lambda x: skewed(x, x[:, 0]), modes)(X[:, :3])
    assert_near([found], [expected], tolerance=1e-11)


@pytest.mark.parametrize("modes", ["f", "r", "ff", "fr", "rf", "rr"])
def test_that_of_a_called_op_holds_to_second_order(ops, modes):
    found = jacobians(opgen, ops.caller, modes)(A)
    assert_near([found], [jacobians(jax, caller, modes)(A)], tolerance=1e-11)


def test_its_third_order_raises(ops):
    with pytest.raises(TypeError, match=r"caller: cannot be differentiated again, .* second order"):
        jacobians(opgen, ops.caller, "fff")(A[0, :1, :2])


def test_one_that_is_not_linear_has_no_forward_mode(ops):
    assert_close(opgen.vjp(ops.clipped, X)[1](3 * X)[0], np.clip(3 * X[:, ::-1], -1, 1))
    with pytest.raises(TypeError, match=r"cannot run in forward mode, .* not linear"):
        opgen.jvp(ops.clipped, [X], [X])


@pytest.mark.parametrize("name", ["partial", "calls_partial"])
def test_an_argument_that_it_leaves_out_raises(ops, name):
    op = getattr(ops, name)
    assert_close(opgen.vjp(lambda x: op(x, X), X)[1](X)[0], X[:, ::-1])
    with pytest.raises(TypeError, match="cannot be differentiated in 'w'"):
        opgen.grad(lambda w: op(X, w).sum())(X)
    with pytest.raises(TypeError, match="forward mode in 'w'"):
        opgen.jvp(op, [X, X], [X, X])


def test_a_row_may_have_a_grad_with_loops(ops):
    assert_close(opgen.vjp(ops.row_with_loops, X)[1](X)[0], X[:, ::-1])


def test_it_sees_whether_an_optional_argument_is_given(ops):
    assert_close(opgen.vjp(ops.maybe, X)[1](X)[0], X)
    assert_near(opgen.vjp(ops.maybe, X, X)[1](X), [3 * X, X * X])


@pytest.mark.parametrize("name", [name for name in FORMS if name.startswith("examples")])
def test_the_gradient_that_show_prints_can_be_the_grad(builder, tmp_path, name):
    signature, formula, python = FORMS[name]
    (tmp_path / "op_specs").mkdir()
    specs = {"f": spec(signature, formula)}
    (tmp_path / "op_specs" / "f.yaml").write_text(yaml.safe_dump(specs, sort_keys=False))
    shown = command("show", "f", cwd=tmp_path).stdout.partition("Derived from the formula.\n")[2]
    specs["f"]["grad"] = textwrap.dedent(shown).strip()
    op = builder(yaml.safe_dump(specs, sort_keys=False, width=10**6), native=False).f
    check_first_order(op, signature, python, draw(signature, *SIZES[0]))
