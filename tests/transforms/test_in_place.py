"""`+=` and its relatives on traced values give what a plain call gives, or raise."""

import re

import numpy as np
import pytest

import opgen
import opgen_ops
from opgen import TensorSpec, grad, infer, jvp, vjp, vmap
from transforms.programs import BATCH, CHECKS, STALE, X, each_plain, program, slope_by_vjp

SPECS = """
first_row: &first_row
  args: {x: tensor}
  returns:
    y: {dtype: tensor, shape: "x.shape[1:]", result_type: x.dtype}
  view: true
  numpy: y = x[0]
  grad: x.grad = np.stack([y.grad, 0 * y.grad])
looped_first_row: {<<: *first_row, vmap: loop}
undeclared_view:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = x[0]
  grad: x.grad = np.stack([y.grad, 0 * y.grad])
twins:
  args: {x: tensor}
  returns: {a: tensor, b: tensor}
  numpy: a = b = 2 * x
  grad: x.grad = 2 * (a.grad + b.grad)
frozen:
  args: {x: tensor}
  returns: {y: tensor}
  numpy: y = x
  non-differentiable: true
"""


@pytest.fixture(scope="module")
def views(builder):
    return builder(SPECS, native=False)


VIEWS = [
    "y", "y[:1]", "y[0]", "y[::-1, 1]", "y[0, 0, ...]", "y[None]", "y.T", "y.mT", "y.ravel()",
    "y.reshape(3, 2)", "y.T.reshape(6, order='F')", "y[:1].squeeze()", "y[:1, :1].squeeze()",
    "np.expand_dims(y, 0)", "np.moveaxis(y, 0, 1)", "np.flip(y)", "np.atleast_2d(y[0])",
    "np.split(y, 3, 1)[1]", "np.unstack(y)[1]", "next(iter(y))", "y.real", "y.conj()",
    "y.astype(float, copy=False)", "np.broadcast_arrays(y, 1)[0]", "np.einsum('ij->ji', y)",
    "np.einsum('ii->i', y[:, :2])", "ops.reshape(y, (6,))", "ops.transpose(y, (1, 0))",
    "ops.split(y, 0, 2)[1]", "ops.expand_dims(y, 0)", "views.first_row(y)",
    "views.looped_first_row(y)", "views.undeclared_view(y)", "opgen.vmap(lambda row: row[:1])(y)",
    "opgen.jvp(lambda a: a[0], (y,), (x,))[0]",
    "opgen.cond(x[0, 0] > 0, lambda: y, lambda: -y)",
]  # fmt: skip
REFUSED = [
    *(f"v = {view}; v *= 3; return y.sum()" for view in VIEWS),
    *(f"v = {view}; y *= 3; return v" for view in VIEWS),
    "d = y.diagonal(); y += 1; return d",
    "b = np.broadcast_to(y, (2, 2, 3)); y += 1; return b",
    "a, b = y[:, :2], y[:, 1:]; a *= 2; return b.sum()",
    "a, b = y[:, :2], y[:, 1:]; a *= 2; b += 1; return b",
    "v = y[0]; v *= 2; return y[0, 1]",
    "v = y[0]; v //= 2; return y",
    "bumped(y); return y",
    "for row in y: row *= 2\nreturn y",
    "before = x; x += 1; return x - before",
    "t = np.copy(y.sum()); u = t; t += y.sum(); return u",
    "a, b = views.twins(y); a += 1; return b",
    "opgen.cond(x[0, 0] > 0, bumped, lambda a: -a, y); return y",
    "opgen.cond(x[0, 0] < 0, lambda a: -a, bumped, y); return y",
    "return opgen.fori_loop(0, 1, lambda i, c: c + bumped(y), x) + y",
    "v = y[0]; v += 1; return opgen.scan(lambda c, row: (c, row), 0, y)[1]",
    "v = y[0]; v += 1; return opgen.grad(lambda a: (a * a).sum())(y)",
]
KEPT = [
    "total = 0 * y\nfor k in range(3): total += y * k\nreturn total",
    "total = 0\nfor row in y: total += row * row\nreturn total + y",
    "x -= x.mean(); x *= x; return x",
    "y += y; y *= y[::-1]; y @= y.T @ y; y /= 2; y **= 2; return y",
    "head = y[:1]; y *= 3; return y",
    "head = y[:1]; head *= 3; return head + y[1:] + y[1, 0] + np.zeros_like(y)",
    "a, b, c = np.split(y, 3, 1); a *= b; c += a; return np.hstack([a, b, c])",
    "total = 0\nfor row in y:\n    row *= row\n    total += row\nreturn total",
    "a, b = y.ravel()[::2], y.reshape(3, 2)[:, 1]; a *= b; return a + b",
    "s = t = y[0, 0]; s += 1; y *= 2; return s * t + y",
    "s = t = y[0] @ y[1]; s += y[0]; return s * t",
    "a, b = np.unstack(y[0, :2]); y += 1; return a * b",
    "c = y.copy(); c *= y; f = y.flatten(); f *= 2; g = y[[0]]; g += 1; return c + y",
    "c = opgen.stop_gradient(0 * y); d = opgen.stop_gradient(c); d += 1; return y + c",
    "parts = {'a': y}; parts['a'] *= x; return parts['a']",
    "return bumped(y) * x",
    "pull = opgen.vjp(lambda a: a * a * y, y)[1]; y += 1; return pull(x)[0] + y",
    "e, pull = opgen.vjp(np.sin, y); e *= 2; return pull(e)[0]",
    "return opgen.grad(lambda a: (bumped(a) ** 2).sum())(y) * y",
]
# Inference gives no values for these.
KEPT_IN_CONTROL_FLOW = [
    "return opgen.fori_loop(0, 3, lambda i, c: bumped(c), y) * y",
    "return opgen.while_loop(lambda c: c[0, 0] < 3.5, bumped, y) * y",
    "c, ys = opgen.scan(lambda c, row: (c := bumped(c) * bumped(row), c), y[0], y)\n"
    "ys += c; return ys * y",
    "return opgen.cond(x[0, 0] > 0, bumped, lambda a: a * bumped(a[:0]).sum() + a, y)",
    "return opgen.cond(x[0, 0] > 0, lambda: bumped(y), lambda: bumped(y) * 2)",
    "r = opgen.cond(x[0, 0] > 0, lambda: y * y, lambda: -y); r += 1; return r * y",
]


@pytest.mark.parametrize("text", REFUSED)
def test_a_write_that_another_name_would_see_is_refused(views, text):
    for name, check in CHECKS.items():
        with pytest.raises(TypeError, match=STALE):
            check(program(text, views))
            pytest.fail(f"{name} did not raise")


@pytest.mark.parametrize("text", KEPT + KEPT_IN_CONTROL_FLOW)
def test_any_other_write_gives_the_result_of_a_plain_call(text):
    f = program(text)
    for name, check in CHECKS.items():
        if name != "infer" or text in KEPT:
            np.testing.assert_allclose(*check(f), 1e-6, 1e-6, err_msg=name)
    assert infer(f, X) == infer(f, TensorSpec(X.shape, float)) == infer(f(X.copy()).copy)


@pytest.mark.parametrize("name", ["vmap", "vmap across", "grad", "jvp", "vmap of grad"])
def test_the_parts_that_an_op_gives_are_told_apart(views, name):
    f = program(
        "a, b, c = ops.split(y[::-1], 1, 3); a *= b; r = views.first_row(x); r += 1\n"
        "return a + b * c + r + x[1]",
        views,
    )
    np.testing.assert_allclose(*CHECKS[name](f), 1e-6)


def random_writes(rng):
    picks = ["[::-1]", "[:1]", "[1:]", "[..., ::2]", "[..., 1:]", ".T", "[None]", ".copy()", " * 1"]
    lines = ["v0 = y"]
    for count in range(1, 5):
        lines.append(f"v{count} = v{rng.integers(count)}{rng.choice(picks)}")
        if rng.random() < 0.5:
            lines.append(f"v{rng.integers(count + 1)} += {2**count}")
    return "\n".join(lines)


def test_random_programs_are_refused_only_where_a_write_is_seen_elsewhere():
    rng, refused = np.random.default_rng(0), 0
    for text in (random_writes(rng) for _ in range(300)):
        f = program(f"{text}\nreturn v{rng.integers(5)}")
        try:
            found = vmap(f)(BATCH)
        except TypeError:
            refused += 1
            whole = f"{text}\nreturn v0, v1, v2, v3, v4"
            rebinding = re.sub(r"(v\d) \+=", r"\1 = \1 +", whole)
            assert not all(map(np.array_equal, program(whole)(X), program(rebinding)(X))), text
        else:
            np.testing.assert_array_equal(found, each_plain(f), err_msg=text)
    assert 30 < refused < 200


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("v = y[0]; v += y", ValueError),
        ("v = y[:1]; v += y", ValueError),
        ("y @= y.T", ValueError),
        ("v = np.broadcast_to(y, (1, 2, 3))[0]; v += 1", ValueError),
        ("v = ops.broadcast_to(y, (1, 2, 3)); v += 1", ValueError),
        ("v = y.diagonal(); v += 1", ValueError),
        ("v = y.astype(int); v += 0.5", TypeError),
        ("v = y.astype(int); v /= 2", TypeError),
    ],
)
def test_a_write_that_numpy_refuses_is_refused(text, kind):
    f = program(text + "; return y")
    for call in lambda: f(X), lambda: vmap(f)(BATCH), lambda: vjp(f, X):
        with pytest.raises(kind):
            call()


@pytest.mark.parametrize(
    "text",
    [
        "np.add(y, 1, out=y)", "np.add(1, 2, y)", "np.sum(x, 0, out=y[0])", "np.clip(x, 0, 1, y)",
        "x.clip(0, 1, out=y)", "ops.gelu(x, out=y)", "ops.gelu(np.ones((2, 3)), out=y)", "y.sort()",
        "np.copyto(y, 0)", "y.fill(0)", "np.nan_to_num(y, copy=False)",
        "np.fill_diagonal(y, 0)", "np.concatenate([x[:1], x[1:]], out=y)", "np.dot(2, x, y)",
    ],
)  # fmt: skip
def test_other_ways_to_write_are_refused(text):
    for check in CHECKS.values():
        with pytest.raises(TypeError):
            check(program(text + "; return y"))


def test_a_constant_view_of_a_differentiated_value_is_read_only(views):
    with pytest.raises(ValueError, match="read-only"):
        vjp(program("c = views.frozen(y); c += 1; return y", views), X)


def test_shapes_are_inferred_whatever_is_written():
    f = program("v = y[:1]; v *= 3; return y.sum(0)")
    for shape in (2, 3), ("n", 3), (10**9, 3):
        assert infer(f, TensorSpec(shape, float)) == TensorSpec((3,), float)
        assert infer(slope_by_vjp(f), TensorSpec(shape, float)) == TensorSpec((), float)


def test_the_callers_array_is_left_alone():
    x, f = BATCH.copy(), program("x += 1; return x.sum()")
    vmap(f)(x), grad(f)(x), jvp(f, (x,), (x,)), infer(f, x).value
    np.testing.assert_array_equal(x, BATCH)
    with pytest.raises(TypeError, match="'x' does not reach the caller's array"):
        vmap(program("v = x[0]; v += 1"))(x)


def test_an_argument_of_rank_0_is_an_array_or_a_scalar_as_given():
    f = program("before = x; x *= 3; return x * before")
    assert grad(f)(2.0) == grad(f)(np.float64(2)) == 12
    with pytest.raises(TypeError, match=STALE):
        grad(f)(np.array(2.0))


@pytest.mark.parametrize(
    "under",
    [
        lambda f, a, b: vmap(f)(a, b).sum(),
        lambda f, a, b: vjp(f, a, b)[0],
        lambda f, a, b: opgen.value_and_grad(f)(a, b)[0],
        lambda f, a, b: jvp(f, (a, b), (a, b))[0],
        lambda f, a, b: infer(f, a, b).value,
    ],
)
def test_arguments_that_overlap(under):
    def f(a, b):
        a += 1
        return (a * b).sum()

    with pytest.raises(TypeError, match=f"{STALE}|shares its memory"):
        under(f, X[:, :2], X[:, 1:])
    assert under(f, X[:, :1], X[:, 1:2]) == f(X[:, :1].copy(), X[:, 1:2])


def test_a_scan_keeps_each_y_though_an_op_then_writes_to_it():
    def f(xs):
        return opgen.scan(lambda c, x: (opgen_ops.assign(c, c + x), c), xs[0], xs)[1]

    np.testing.assert_array_equal(vmap(f)(BATCH), each_plain(f))
