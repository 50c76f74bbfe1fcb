"""Loops and branches, against jax.lax."""

import traceback
import tracemalloc
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opgen
import opgen_ops

TRANSFORMS = ("vmap", "grad", "jvp", "vjp")
FLOW = ("scan", "while_loop", "fori_loop", "cond")
OURS = SimpleNamespace(np=np, **{name: getattr(opgen, name) for name in TRANSFORMS + FLOW})
JAX = SimpleNamespace(
    np=jnp,
    **{name: getattr(jax, name) for name in TRANSFORMS},
    **{name: getattr(jax.lax, name) for name in FLOW},
)


# Each takes a library, a row x that vmap maps, and a weight w that it does not.
def recurrence(m, x, w):
    def step(carry, item):
        h = m.np.tanh(carry["h"] * w + item[0] * item[1])
        return {"n": carry["n"] + 1, "h": h}, (h.sum(), None, h * carry["n"])

    init = {"h": m.np.zeros(3), "n": 0}
    last, (sums, _, states) = m.scan(step, init, (x, x[::-1]), reverse=True)
    return last["h"].sum() + (sums * x).sum() + (states**2).mean()


def counted(m, x, w):
    return m.fori_loop(1, 4, lambda i, s: s * (w + 0 * x[0])[i - 1] + m.np.sin(x[i] * i), 0.5)


def guarded_root(m, x, w):
    return m.cond(x[0] > 0, lambda v: m.np.sqrt(v) * w[0], lambda v: m.np.log(-v) * w[1], x[0])


def guarded_closure(m, x, w):
    return m.cond(x[1] > w[0], lambda: m.np.sqrt(x[1] - w[0]), lambda: 2.0) + 0 * x[0]


def branches_in_a_scan(m, x, w):
    def step(s, v):
        def negative():
            return m.cond(s > 1, lambda: m.np.sqrt(s - 1) * w[1], lambda: s + m.np.sqrt(-v))

        s = m.cond(v > 0, lambda: s + m.np.log(v) * w[0], negative)
        return s, s

    return m.scan(step, 1.5, x)[1].sum()


def halving(m, x, w):
    def body(state):
        return state[0] + 1, m.np.sqrt(state[1] - 1) * w[2] + 0.1 * state[0] / (state[0] + 1)

    count, value = m.while_loop(lambda state: state[1] > 1.2, body, (0, (x**2).sum()))
    return value * (count + 1)


def own_bounds(m, x, w):
    lower, upper = (x[0] > 0).astype(int), (x > -0.5).sum()
    return m.fori_loop(lower, upper, lambda i, s: s * w[0] + x[i] * i, x[1])


def nested_loops(m, x, w):
    def outer(i, total):
        inner = m.while_loop(lambda v: v < 3, lambda v: v * (1 + w[1]) + x[i] ** 2, x[i] ** 2 + 0.1)
        return total + m.cond(x[i] > 0, lambda: inner * m.np.sqrt(x[i]), lambda: -inner)

    return m.fori_loop(0, (x[2] > 0) + 2, outer, 0.0)


def gradient_in_a_branch(m, x, w):
    slope = m.grad(lambda v: m.np.sqrt(v) * w[0] * x[1])
    return m.cond(x[0] > 0, lambda: slope(x[0]), lambda: m.vmap(m.np.sin)(x).sum())


FIXED_TRIPS = [
    recurrence, counted, guarded_root, guarded_closure, branches_in_a_scan, gradient_in_a_branch,
]  # fmt: skip
PROGRAMS = [*FIXED_TRIPS, halving, own_bounds, nested_loops]
X = np.random.default_rng(3).normal(size=(6, 4)) * [[2], [1], [0.3], [1], [3], [1]]
W = np.array([0.3, 0.6, 0.9])


@pytest.fixture(autouse=True)
def in_float64():
    with jax.enable_x64():
        yield


def assert_close(actual, expected):
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(theirs).all()
        np.testing.assert_allclose(ours, np.asarray(theirs), rtol=1e-10, atol=1e-13)
        assert np.shape(ours) == np.shape(theirs)


def of(m, program):
    return lambda x, w: program(m, x, w)


def item_gradients(program):
    """By forward mode, item by item, which JAX has for every loop and which guards branches."""
    gradient = jax.jit(jax.jacfwd(of(JAX, program), (0, 1)))
    return jax.tree.map(lambda *rows: np.stack(rows), *(gradient(x, W) for x in X))


@pytest.mark.parametrize("program", PROGRAMS)
def test_values_alone_and_mapped(program):
    expected = jax.vmap(of(JAX, program), (0, None))(X, W)
    f = of(OURS, program)
    assert_close(np.array([f(x, W) for x in X]), expected)
    assert_close(opgen.vmap(f, (0, None))(X, W), expected)
    twice = opgen.vmap(opgen.vmap(f, (0, None)), (0, None))
    assert_close(twice(X.reshape(2, 3, 4), W), expected.reshape(2, 3))


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_derivatives_in_every_order_with_vmap(program):
    by_x, by_w = item_gradients(program)
    f = of(OURS, program)
    gradient, mapped = opgen.grad(f, (0, 1)), opgen.vmap(f, (0, None))
    assert_close(gradient(X[0], W), (by_x[0], by_w[0]))
    assert_close(opgen.vmap(gradient, (0, None))(X, W), (by_x, by_w))
    assert_close(opgen.grad(lambda *a: mapped(*a).sum(), (0, 1))(X, W), (by_x, by_w.sum(0)))
    along = (by_x * np.cos(X)).sum(1) + by_w @ W
    assert_close(opgen.jvp(mapped, (X, W), (np.cos(X), W))[1], along)
    pushed = opgen.vmap(lambda x: opgen.jvp(f, (x, W), (np.cos(x), W))[1])
    assert_close(pushed(X), along)


@pytest.mark.slow
@pytest.mark.parametrize("program", FIXED_TRIPS)
def test_second_derivatives(program):
    def curvature(m):
        slope = m.grad(of(m, program))
        return m.grad(lambda x, w: (slope(x, w) ** 2).sum(), (0, 1))

    expected = jax.jit(curvature(JAX))
    expected = jax.tree.map(lambda *rows: np.stack(rows), *(expected(x, W) for x in X))
    assert_close(opgen.vmap(curvature(OURS), (0, None))(X, W), expected)


@pytest.mark.parametrize("program", [halving, guarded_closure, nested_loops])
def test_a_condition_that_differs_along_two_maps(program):
    def table(m):
        return m.vmap(m.vmap(of(m, program), (0, None)), (None, 0))(X, W * [[1], [0.5], [1.1]])

    assert_close(table(OURS), table(JAX))


@pytest.mark.parametrize("program", PROGRAMS)
def test_inference(program):
    f = of(OURS, program)
    row, batch = opgen.TensorSpec((4,), "float64"), opgen.TensorSpec(("batch", 4), "float64")
    assert opgen.infer(f, row, W) == opgen.TensorSpec((), "float64")
    assert opgen.infer(opgen.vmap(opgen.grad(f), (0, None)), batch, W) == batch
    value = opgen.infer(f, X[0], W).value
    assert value is None or np.isclose(value, of(JAX, program)(X[0], W))


@pytest.mark.parametrize("length", ["steps", 10**12, 0])
def test_inference_of_a_scan_takes_one_step(length):
    found = opgen.infer(
        lambda xs: opgen.scan(lambda c, x: (c + x.sum(), (c * x, x > 0)), 0.0, xs),
        opgen.TensorSpec((length, 2), "float32"),
    )
    ys = opgen.TensorSpec((length, 2), "float32"), opgen.TensorSpec((length, 2), "bool")
    assert found == (opgen.TensorSpec((), "float32"), ys)


@pytest.mark.parametrize("length", [0, 1, 3])
def test_python_numbers_take_the_dtype_that_the_body_gives(length):
    def run(m, xs):
        total, ys = m.scan(lambda c, x: (c + x, (c, m.np.floor(c))), 0.0, xs)
        looped = m.fori_loop(0, 2, lambda i, s: s + i * xs.sum(), 0)
        return total, ys, looped, m.scan(lambda c, _: (c * 2, c), 1, None, length)

    xs = np.arange(length, dtype="float32")
    for ours, theirs in zip(*(jax.tree.leaves(run(m, xs)) for m in (OURS, JAX)), strict=True):
        np.testing.assert_array_equal(ours, np.asarray(theirs), strict=True)


def test_a_mapped_index_is_weak_too():
    def f(m):
        return m.vmap(lambda n, x: m.fori_loop(n, 4, lambda i, s: s + x * (i + 1), x))

    args = np.arange(6), X[:, 0].astype("float32")
    np.testing.assert_allclose(f(OURS)(*args), f(JAX)(*args), rtol=1e-6, strict=True)


def test_a_body_may_update_its_own_arguments():
    init, xs = np.zeros(2), np.ones((3, 2))

    def step(carry, x):
        x *= 2
        carry += x
        return carry, carry

    assert opgen.scan(step, init, xs)[1][:, 0].tolist() == [2, 4, 6]
    assert (init.sum(), xs.sum()) == (0, 6)


def test_items_meet_no_value_that_their_condition_rules_out():
    def checked_pick(i, table):
        def pick():
            opgen_ops.Assert()(i < 3, [i])
            return table[i]

        return opgen.cond(i < 3, pick, lambda: -1.0)

    found = opgen.vmap(checked_pick, (0, None))(np.array([7, 2, 0, 99]), W)
    assert found.tolist() == [-1, 0.9, 0.3, -1]


def test_a_loop_in_an_untaken_branch_ends():
    def steps_down(n):
        return opgen.cond(
            n >= 0, lambda: opgen.while_loop(lambda k: k != 0, lambda k: k - 1, n), lambda: n
        )

    assert opgen.vmap(steps_down)(np.array([-5, 3, 1])).tolist() == [-5, 0, 0]


def test_a_shared_counter_can_index_a_plain_array():
    def total(limit):
        return opgen.while_loop(
            lambda s: s[1] < limit, lambda s: (s[0] + 1, s[1] + W[s[0]]), (0, 0.0)
        )

    counts, sums = opgen.vmap(total)(np.array([1.0, 0.0, 0.5]))
    assert (counts.tolist(), sums.round(9).tolist()) == ([3, 0, 2], [1.8, 0, 0.9])


@pytest.mark.slow
def test_a_hundred_thousand_steps_and_their_gradient():
    x = np.linspace(0, 1, 100_000)
    value, gradient = opgen.value_and_grad(
        lambda x: opgen.scan(lambda s, v: (s + v * v, None), 0.0, x)[0]
    )(x)
    assert_close((value, gradient), (x @ x, 2 * x))
    assert opgen.while_loop(lambda i: i < 100_000, lambda i: i + 1, 0) == 100_000


def test_indexing_in_a_loop_makes_the_whole_gradient_once(monkeypatch):
    sizes, zeros = [], np.zeros
    x = np.linspace(0, 1, 600).reshape(2, 300)
    gradient = opgen.grad(lambda x: opgen.fori_loop(1, 300, lambda i, s: s + x[i] ** 2, x.sum()))
    monkeypatch.setattr(np, "zeros", lambda *a, **k: sizes.append(np.prod(a[0])) or zeros(*a, **k))
    found = opgen.vmap(gradient)(x), gradient(x[0])
    expected = 1 + 2 * x * (np.arange(300) > 0)
    assert_close(found, (expected, expected[0]))
    assert x.size <= sum(sizes) < 10 * x.size


def test_the_steps_of_a_loop_share_a_constant_until_it_changes():
    matrix, start = np.eye(300), np.ones(300)

    def step(i, h):
        matrix[0, 0] = 3 if i == 50 else 1
        return matrix @ h

    tracemalloc.start()
    gradient = opgen.grad(lambda h: opgen.fori_loop(0, 100, step, h).sum())(start)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert gradient[:2].tolist() == [3, 1]
    assert peak < 20 * matrix.nbytes


class OwnError(Exception):
    pass


def failing(*args):
    raise OwnError("from the body")


@pytest.mark.parametrize(
    "transform", [lambda f: f, opgen.vmap, opgen.grad, lambda f: lambda x: opgen.infer(f, x)]
)
@pytest.mark.parametrize(
    "program",
    [
        lambda x: opgen.scan(failing, 0.0, x),
        lambda x: opgen.fori_loop(0, 2, failing, x),
        lambda x: opgen.while_loop(lambda x: x.sum() > 0, failing, x),
        lambda x: opgen.cond(x.sum() > 0, failing, lambda: x),
    ],
)
def test_an_error_keeps_its_type_and_traceback(transform, program):
    with pytest.raises(OwnError, match=r"^from the body$") as caught:
        transform(program)(np.array([[3.0, 1.0], [-1.0, -1.0]]))
    assert traceback.extract_tb(caught.tb)[-1].name == "failing"
    assert opgen.vmap(np.negative)(np.array([1.0, 2.0])).tolist() == [-1, -2]


def mapped_cond(yes, no):
    return opgen.vmap(lambda x: opgen.cond(x[0] > 0, yes, no, x))(X)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: opgen.scan(lambda c, x: c, 0.0, W), TypeError, "must return a pair"),
        (lambda: opgen.scan(failing, 0.0), ValueError, "give xs, or a length"),
        (lambda: opgen.scan(failing, 0.0, (W, X)), ValueError, r"one length, but xs has \[3, 6\]"),
        (lambda: opgen.scan(failing, 0.0, W, 2), ValueError, "and length is 2"),
        (lambda: opgen.scan(failing, 0.0, None, -1), ValueError, "length is -1"),
        (lambda: opgen.scan(failing, 0.0, 1.0), ValueError, "one is a scalar"),
        (lambda: opgen.scan(lambda c, x: (x, x), 0.0, X), TypeError, r"is float64\[4\], but"),
        (lambda: opgen.scan(lambda c, x: ((c, c), x), 0.0, W), TypeError, "the structure"),
        (lambda: opgen.scan(lambda c, x: (x, x), None, W), TypeError, "None is expected"),
        (lambda: opgen.fori_loop(0, 2.0, failing, 0), TypeError, "upper must be one integer"),
        (lambda: opgen.fori_loop(0, 2, failing, "a"), TypeError, "must hold plain arrays"),
        (lambda: opgen.fori_loop(0, 2, lambda i, v: v / 2, np.arange(2)), TypeError, "int64"),
        (lambda: opgen.while_loop(lambda v: v > 0, failing, W), TypeError, "must be one bool"),
        (
            lambda: opgen.while_loop(lambda i: ~int(i > 2), failing, 0),
            TypeError,
            "must be one bool",
        ),
        (lambda: opgen.while_loop(lambda i: i < 2, print, 0), TypeError, "numbers, not None"),
        (lambda: opgen.scan(lambda c, n: (c + n, W[:n]), 0, np.arange(2)), TypeError, "y is"),
        (lambda: opgen.scan(failing, 0.0, None, 2.0), TypeError, "length must be one integer"),
        (lambda: opgen.cond(True, failing, W), TypeError, "false_fun must be a function"),
        (lambda: opgen.cond(None, failing, failing), TypeError, "pred must be one bool"),
        (lambda: mapped_cond(lambda x: x, np.sum), TypeError, "one shape and dtype"),
        (lambda: mapped_cond(lambda x: opgen_ops.assign(x, 0), lambda x: x), TypeError, "in place"),
    ],
)
def test_mistakes_are_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
