"""The derivatives of formulas with loops, against torch, JAX and values worked out by hand."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import torch

import opgen
from formulas.kit import assert_close
from loops.differences import assert_near, noise
from loops.signatures import spec
from support import run_with

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

DRIFT = """
y = x.copy()
for s in range(steps):
    k = s % n
    while k % 3 != 0:
        y[k] += 1e-4 * sin(y[k - 1])
        k -= 1
"""
RECURRENCE = """
h = 0
for i in range(n):
    h = tanh(w[i % k] * h + x[i])
    y[i] = h * max(x[:i + 1])
"""
SPECS = {
    "recurrence": spec("x[n] w[k] -> y[n]", RECURRENCE),
    "recurrence2": spec("x[n] w[k] -> y[n]", RECURRENCE, derivatives=2),
    "recurrence0": spec("x[n] w[k] -> y[n]", RECURRENCE, derivatives=0),
    "guarded": spec(
        "x[n] -> y[n] s",
        """
        roots = sort(sqrt(x))
        for i in range(n):
            if x[i] > 0:
                y[i] = log(x[i])
        s = roots[0]
        """,
    ),
    "ties": spec("a[m,n] -> y z", "y, z = max(a), max(a[0, 0], a[0, 1], a[1, 1])"),
    "running": spec("x[n] -> y", "y = x[0]\nfor i in range(1, n):\n    y = max(y, x[i])"),
    "lengths": spec("a[m,n] -> y z", "y, z = sum(norm(a, axis=1)), sum(std(a, axis=1))"),
    "row_lengths": spec("x[n] -> y z", "y, z = norm(x), std(x)"),
    "nested": spec("a[m,n] -> y", "y = logaddexp(logsumexp(a[0]), logsumexp(a[1:]))"),
    "row_nested": spec("x[n] w -> y", "y = logaddexp(logsumexp(x), w)"),
    "stable": spec("a[m,n] -> y[n]", "y = log(sum(exp(a), axis=0))"),
    "weighted": spec(
        "a[m,n] v[m,n] -> y[m-1,n-2]",
        """
        for i in range(m - 1):
            for j in range(n - 2):
                e = exp(a[i:i + 2, j:j + 3] * a[i, j])
                y[i, j] = sum(e * v[i:i + 2, j:j + 3]) / sum(e)
        """,
    ),
    "scaled": spec("x[n] -> y[n]", "y = ldexp(flip(x) ** 3, 2)"),
    "row": spec("x[n] w[n] -> y[n]", "y = softmax(x * w)", derivatives=2),
    "halving": spec("x -> y", "y = x\nwhile y > 1:\n    y = sqrt(y) / 2"),
    "embed": spec(
        "table[!m,d]:float32 ids[n]:int64 scale:float32 -> y[d]:float32",
        "y = sum(sin(table[ids[i]] * scale) for i in range(n))",
    ),
    "optional": spec("x[n] w[n]? -> y[n]", "y = cumsum(x if w is None else x * w)"),
    "half": spec("x[n]:float16 w:float16 -> y[n]:float16", "y = cumsum(x) * w"),
    "grid_wave": spec(
        "u[m,n] c[m,n] steps=int -> y[m,n]",
        """
        y = u.copy()
        for _ in range(steps):
            y = y + c * (roll(y, 1, 0) - y) * cos(roll(y, -1, 1))
        """,
    ),
    "drift": spec("x[n] steps=int -> y[n]", DRIFT),
    "pairs": spec(
        "x[d]:float32 z[!m,d]:float32 -> s:float32", "s = sum(1 / (1 + sum((x - z) ** 2, axis=-1)))"
    ),
}
RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(5, 4)), RNG.normal(size=3)
both_modes = pytest.mark.parametrize("jacobian", [opgen.jacfwd, opgen.jacrev])


@pytest.fixture
def native(request, package_of):
    return package_of(request.module, True)


@pytest.fixture(autouse=True)
def _with_float64():
    with jax.enable_x64():
        yield


def recurrence_in_jax(x, w):
    h, found = 0, []
    for i in range(x.shape[-1]):
        h = jnp.tanh(w[..., i % w.shape[-1]] * h + x[..., i])
        found.append(h * x[..., : i + 1].max(-1))
    return jnp.stack(found, -1)


def derived(library, function, modes):
    """A function of x and w, after forward or reverse mode for each letter."""
    for seed, mode in enumerate(modes):

        def function(x, w, inner=function, mode=mode, seed=seed):
            if mode == "f":
                return library.jvp(inner, (x, w), tuple(noise([X, W], seed)))[1]
            dx, dw = library.vjp(inner, x, w)[1](noise([X], seed)[0])
            return dx * dw[1] + dw[0]

    return function


MODES = ["".join(each) for count in (1, 2, 3) for each in itertools.product("fr", repeat=count)]


@pytest.mark.parametrize("modes", MODES)
def test_any_order_in_any_modes(native, modes):
    expected = jax.jit(derived(jax, recurrence_in_jax, modes))(X, W)
    ops = native.recurrence2, native.recurrence, native.recurrence0
    # At the third order, the others take long: so much of them runs in NumPy.
    for op in ops if len(modes) < 3 or modes == "rrr" else ops[:1]:
        assert_near([derived(opgen, op, modes)(X, W)], [expected], tolerance=1e-11)


@pytest.mark.parametrize("modes", MODES[:6])
def test_the_compiled_orders_need_no_python_under_jit(native, modes):
    op = opgen.to_jax(native.recurrence2 if modes[1:] else native.recurrence)
    compiled = jax.jit(derived(jax, op, modes))
    assert "callback" not in compiled.lower(X, W).as_text()
    assert_near([compiled(X, W)], [derived(jax, recurrence_in_jax, modes)(X, W)], tolerance=1e-11)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("name", ["recurrence", "recurrence2"])
def test_torch_checks_both_modes_and_the_second_order(native, name):
    op = opgen.to_torch(getattr(native, name))
    args = [torch.tensor(each, requires_grad=True) for each in (X[:2], W)]
    assert torch.autograd.gradcheck(op, args, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(op, args)


@pytest.mark.parametrize(
    "transform",
    [
        lambda lib, f: lib.vmap(lib.grad(lambda x, w: f(x, w).sum(), 1), (0, None)),
        lambda lib, f: lib.grad(lambda x, w: lib.vmap(f, (0, None))(x, w).sum(), 1),
        lambda lib, f: lib.vmap(lambda w, x: lib.grad(lambda x: f(x, w[None]).sum())(x), (0, None)),
        lambda lib, f: lib.jacfwd(f, 1),
        lambda lib, f: lib.jacrev(f, 1),
        lambda lib, f: lib.hessian(lambda x, w: f(x, w).sum(), 1),
        lambda lib, f: lib.jacrev(lib.jacfwd(lambda x, w: f(x, w).sum(), 1)),
    ],
)
def test_with_vmap_and_jacobians(ops, transform):
    x = X[:3, :3]
    expected = transform(jax, recurrence_in_jax)(x, W)
    assert_near([transform(opgen, ops.recurrence2)(x, W)], [expected], tolerance=1e-11)


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_the_second_order_of_a_row_is_compiled_too(native, outer, inner):
    def twice(function):
        return jax.jit(getattr(jax, outer)(getattr(jax, inner)(function), 1))

    compiled = twice(opgen.to_jax(native.row))
    assert "exponential" not in compiled.lower(X, X[0]).as_text()  # XLA computes none of it
    assert_near([compiled(X, X[0])], [twice(lambda x, w: jax.nn.softmax(x * w))(X, X[0])])


def test_ldexp_has_higher_orders(native):
    assert_close(opgen.hessian(lambda x: native.scaled(x).sum())(W), np.diag(24 * W))


def test_infer_with_unknown_sizes(native):
    specs = opgen.TensorSpec(("batch", "n"), "float64"), opgen.TensorSpec((3,), "float64")
    gradient = opgen.grad(lambda x, w: native.recurrence(x, w).sum(), (0, 1))
    assert opgen.infer(gradient, *specs) == specs


@pytest.mark.parametrize(
    ("x", "w"),
    [
        ((2, 3, 7), (3, 2)), ((2, 1, 7), (40, 2)), ((300, 7), (1, 2)), ((0, 7), (2,)),
        ((4, 0), (2,)), ((5, 2001, 7), (2001, 2)), ((70, 9, 7), (9, 2)),
    ],
)  # fmt: skip
def test_broadcast_arguments_get_sums(ops, x, w):
    x, w = RNG.normal(size=x), RNG.normal(size=w)
    y = ops.recurrence(x, w)
    expected = jax.vjp(recurrence_in_jax, x, w)[1](y) if y.size else (0 * x, 0 * w)
    for order in "FC":
        found = opgen.vjp(ops.recurrence, np.array(x, order=order), w)[1](np.array(y, order=order))
        assert_near(found, expected, tolerance=1e-11)


def test_untaken_branches_spread_no_nan(ops):
    x = np.array([4.0, -1, 0.25, -9])
    gradient = opgen.grad(lambda x: ops.guarded(x)[0].sum() + ops.guarded(x)[1])(x)
    assert_close(gradient, [0.25, 0, 4 + 1, 0])
    y, s = opgen.jvp(ops.guarded, [x], [np.ones(4)])[1]
    assert_close(y, [0.25, 0, 4, 0])
    assert s == 1


def test_ties_share_evenly(ops):
    a = np.array([[2.0, 2, 0], [1, 2, 2]])
    first, second = (opgen.grad(lambda a, at=at: ops.ties(a)[at])(a) for at in (0, 1))
    assert_close(first, (a == 2) / 4)
    assert_close(second, np.array([[1, 1, 0], [0, 1, 0]]) / 3)
    assert_close(opgen.jvp(ops.ties, [a], [np.arange(6.0).reshape(2, 3)])[1], [10 / 4, 5 / 3])


@both_modes
def test_a_running_maximum_splits_ties_at_each_step(ops, jacobian):
    assert_close(jacobian(ops.running)(np.full(4, 2.0)), [1 / 8, 1 / 8, 1 / 4, 1 / 2])


@both_modes
def test_a_length_of_0_has_slope_0(ops, jacobian):
    a = np.array([[0.0, 0], [3, 4]])
    for lengths in (ops.lengths, lambda a: [each.sum() for each in ops.row_lengths(a)]):
        of_norm, of_std = jacobian(lengths)(a)
        assert_close(of_norm, [[0, 0], [0.6, 0.8]])
        assert_close(of_std, [[0, 0], [-0.5, 0.5]])


@both_modes
def test_a_sum_of_no_weight_adds_nothing_to_another(ops, jacobian):
    a = np.array([[-np.inf, -np.inf], [3, 4]])
    assert_close(jacobian(ops.nested)(a), [[0, 0], scipy.special.softmax(a[1])])
    assert_close(jacobian(ops.row_nested)(a[0], np.float64(1)), [0, 0])


def test_stable_spellings_have_stable_gradients(ops):
    a = np.array([[900.0, -900, 1000], [899, -901, -np.inf]])
    shares = scipy.special.softmax(a, 0)
    assert_close(opgen.grad(lambda a: ops.stable(a).sum())(a), shares)
    assert_close(opgen.jvp(ops.stable, [a], [np.eye(2, 3)])[1], (shares * np.eye(2, 3)).sum(0))


@pytest.mark.parametrize("centre", [0, 40, -40])
def test_overlapping_windows_of_exponentials_that_overflow(ops, centre):
    def in_jax(a, v):
        shifts = [(slice(i, i + 3), slice(j, j + 18)) for i in range(2) for j in range(3)]
        weights = jax.nn.softmax(jax.numpy.stack([a[at] for at in shifts]) * a[shifts[0]], 0)
        return sum(each * v[at] for each, at in zip(weights, shifts, strict=True))

    def derivatives(lib, f):
        gradients = lib.grad(lambda a, v: (f(a, v) ** 2).sum(), (0, 1))(a, v)
        return [*gradients, *lib.jvp(f, (a, v), (v, v[::-1]))]

    a, v = centre + RNG.normal(size=(4, 20)) / (1 + abs(centre)), RNG.normal(size=(4, 20))
    assert_near(derivatives(opgen, ops.weighted), derivatives(jax, in_jax), tolerance=1e-9)


def test_each_element_of_a_while_has_its_own_steps(ops):
    x = np.geomspace(0.5, 1e30, 37)
    y, slope = x.copy(), np.ones(37)
    while (goes_on := y > 1).any():
        y, slope = np.where(goes_on, [np.sqrt(y) / 2, slope / (4 * np.sqrt(y))], [y, slope])
    assert_close(opgen.grad(lambda x: ops.halving(x).sum())(x), slope, 1e-13)
    assert_close(opgen.jvp(ops.halving, [x], [np.ones(37)])[1], slope, 1e-13)


@pytest.mark.parametrize("ids", [(5000, 9), (200_000,)])
def test_a_scatter_has_the_same_bits_at_any_thread_count(native, ids):
    table, ids = RNG.normal(size=(50, 24)).astype("float32"), RNG.integers(0, 50, ids)
    gradient = opgen.grad(lambda table, scale: native.embed(table, ids, scale).sum(), (0, 1))
    before, found = opgen.get_num_threads(), []
    for threads in 1, 2, 7:
        opgen.set_num_threads(threads)
        found.append(gradient(table, np.float32(2)))
    opgen.set_num_threads(before)
    assert len({(a.tobytes(), b.tobytes()) for a, b in found}) == 1
    slopes = np.bincount(ids.ravel())[:, None] * np.cos(2 * table.astype(float))
    assert_near(found[0], [2 * slopes, np.sum(table * slopes)], tolerance=1e-4)


def test_an_optional_argument(ops):
    steps = np.broadcast_to(np.arange(4.0, 0, -1), X.shape)
    assert_close(opgen.grad(lambda x: ops.optional(x).sum())(X), steps)
    assert_close(opgen.grad(lambda w: ops.optional(X, w).sum())(X[0]), (steps * X).sum(0), 1e-13)


def test_a_16_bit_gradient_is_summed_widely(ops):
    x, w = np.full((5000, 1), 0.5, "float16"), np.float16(1)
    gradient = opgen.vjp(lambda w: ops.half(x, w), w)[1](np.ones_like(x))[0]
    assert (gradient, gradient.dtype) == (2500, "float16")


def test_checkpoints_give_the_gradient_of_every_step(native):
    """The record of these steps is about three times the budget."""
    u, c, steps = RNG.normal(size=(120, 100)), RNG.uniform(0, 0.01, (120, 100)), 1001

    def step(y, _, c):
        return y + c * (jnp.roll(y, 1, 0) - y) * jnp.cos(jnp.roll(y, -1, 1)), None

    def in_jax(u, c):
        return jax.lax.scan(lambda y, _: step(y, _, c), u, length=steps)[0]

    found = opgen.vjp(lambda u, c: native.grid_wave(u, c, steps), u, c)[1](u)
    assert_near(found, jax.vjp(in_jax, u, c)[1](u), tolerance=1e-9)


def test_checkpoints_of_steps_that_find_out_where_they_write(native):
    def in_python(x):
        exec(DRIFT, names := {"x": [*x], "n": 7, "steps": 300_000, "sin": math.sin})
        return np.array(names["y"])

    x, along, seed = RNG.normal(size=(3, 7))
    [found] = opgen.vjp(lambda x: native.drift(x, 300_000), x)[1](seed)
    slope = (in_python(x + 1e-6 * along) - in_python(x - 1e-6 * along)) / 2e-6
    np.testing.assert_allclose(found @ along, seed @ slope, 1e-4)


@pytest.mark.parametrize(
    ("start", "function"),
    [
        ("x = np.zeros((20_000, 5), 'float32')", "ops.pairs(x, x)"),  # the pairs take 1.5 GiB
        ("x = np.zeros((100, 100))", "ops.grid_wave(x, x, 20_000)"),  # and so do the steps
    ],
)
def test_a_gradient_takes_little_memory(native, start, function):
    code = f"""
        import resource
        {start}
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert opgen.grad(lambda x: {function}.sum())(x).shape == x.shape
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_with(native, code).stdout) < 100 * 1024  # in KiB


def test_a_write_to_a_large_result_changes_no_gradient(native):
    x = RNG.normal(size=(20_000, 2))
    for function in (lambda x: native.stable(x[..., None]), native.optional, np.exp):
        y, pullback = opgen.vjp(function, x)
        expected = pullback(np.ones_like(y))[0].copy()
        y[:] = np.nan
        assert_close(pullback(np.ones_like(y))[0], expected)
