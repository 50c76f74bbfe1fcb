"""Traced linear algebra, functions of vectors and nan reductions.

test_numpy_parameters.py has their parameters, ranks and dtypes.
"""

import itertools
import math
import subprocess
import sys
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen import TensorSpec, grad, hessian, infer, jacfwd, jacrev, jvp, vmap

NAN, INF = np.nan, np.inf
SHAPES = {"a": (3, 3), "b": (2, 3, 2), "v": (3,), "w": (5,), "t": (4,), "f": (4,)}
EXPRESSIONS = [
    "np.linalg.solve(a, b)",
    "np.linalg.solve(np.stack([a, a.T]), v)",
    "np.linalg.inv(a)",
    "np.linalg.det(a) * np.linalg.det(b[:, 1:])",
    "np.linalg.slogdet(a).logabsdet * np.linalg.slogdet(-a).sign",
    "np.linalg.cholesky(a @ a.T) + np.linalg.cholesky(a.T @ a, upper=True)",
    "np.cross(b, v, axisa=1)",
    "np.interp(3 * w - 1, np.cumsum(t), f)",
    "np.interp(9 * b, 2 * t, f, period=1.3)",
    "np.convolve(w, v)",
    "np.convolve(t, w, 'same')",
    "np.convolve(w, v, 'valid')",
    "np.searchsorted(np.sort(w), v) * v",
    "np.nanstd(b + np.array([0, np.nan, 0])[:, None], 1) * np.nanmax(v * [1, 2, 3])",
]
each_expression = pytest.mark.parametrize("text", EXPRESSIONS)


def case(text, batch=()):
    """The expression as a function of the names that it uses, and arguments for it."""
    names = [name for name in SHAPES if name in compile(text, "", "eval").co_names]
    rng = np.random.default_rng(0)
    args = [rng.uniform(0.1, 0.9, batch + SHAPES[name]) for name in names]
    args = [x + 2 * np.eye(3) if name == "a" else x for name, x in zip(names, args, strict=True)]
    return eval(f"lambda {', '.join(names)}: {text}"), args


@each_expression
def test_any_arguments_can_be_mapped(text):
    f, batches = case(text, (6,))
    gradient = grad(lambda *args: np.sin(f(*args)).sum(), range(len(batches)))
    for axes in list(itertools.product((0, None), repeat=len(batches)))[:-1]:
        pairs = list(zip(batches, axes, strict=True))
        args = [x[0] if axis is None else x for x, axis in pairs]
        items = [[x[0 if axis is None else i] for x, axis in pairs] for i in range(6)]
        assert_allclose(vmap(f, axes)(*args), [f(*item) for item in items], 1e-12, 1e-14)
        expected = zip(*(gradient(*item) for item in items), strict=True)
        for found, looped in zip(vmap(gradient, axes)(*args), expected, strict=True):
            assert_allclose(found, looped, 1e-10, 1e-12)
        assert vmap(f, axes)(*(x[0] if axis is None else x[:0] for x, axis in pairs)).size == 0


def forward(f, steps):
    return lambda *args: jvp(f, args, steps)[1]


def backward(f, steps):
    def slope(*args):
        gradients = grad(f, range(len(args)))(*args)
        return sum((g * step).sum() for g, step in zip(gradients, steps, strict=True))

    return slope


@each_expression
@pytest.mark.parametrize("modes", [(forward, backward, backward), (backward, forward, forward)])
def test_each_order_is_the_slope_of_the_one_below(text, modes):
    f, args = case(text)
    rng, below = np.random.default_rng(1), lambda *args: np.sin(f(*args)).sum()
    for mode in modes:
        steps = [rng.uniform(-1, 1, arg.shape) for arg in args]
        pairs = list(zip(args, steps, strict=True))
        ahead, behind = (below(*(x + h * step for x, step in pairs)) for h in (1e-6, -1e-6))
        below = mode(below, steps)
        assert_allclose(below(*args), (ahead - behind) / 2e-6, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("f", "shapes", "expected"),
    [
        (np.linalg.solve, [("b", "n", "n"), ("n",)], ("b", "n")),
        (np.linalg.solve, [("n", None), ("b", 3, "k")], ("b", 3, "k")),
        (np.linalg.solve, [None, (3,)], None),
        (np.linalg.inv, [("b", "n", "n")], ("b", "n", "n")),
        (np.linalg.inv, [None], None),
        (np.linalg.det, [("b", "n", "n")], ("b",)),
        (np.linalg.det, [None], None),
        (lambda a: np.linalg.slogdet(a)[1], [("b", "n", "n")], ("b",)),
        (lambda a: np.linalg.cholesky(a, upper=True), [("n", "n")], ("n", "n")),
        (np.cross, [("b", "n"), (3,)], ("b", 3)),
        (np.cross, [None, (3,)], None),
        (lambda *args: np.interp(*args, left=0), [("a", "b"), ("n",), ("n",)], ("a", "b")),
        (lambda *args: np.interp(*args, period=2), [("a",), ("n",), ("n",)], ("a",)),
        (np.interp, [None, None, None], None),
        (lambda a, v: np.searchsorted(a, v) * v, [("n",), ("a", "b")], ("a", "b")),
        (np.convolve, [("n",), ("k",)], (None,)),
        (np.convolve, [("n",), (1,)], ("n",)),
        (lambda a, v: np.convolve(a, v, "same"), [("n",), ("n",)], ("n",)),
        (lambda a, v: np.convolve(a, v, "valid"), [("n",), ("n",)], (1,)),
        (lambda a, v: np.convolve(a, v, "valid"), [None, (3,)], (None,)),
        (lambda a: np.nanstd(a, 1, ddof=1) + np.nanmax(a, 1), [("a", "b")], ("a",)),
        (lambda a: np.nanmean(a, 0) * np.nanargmin(a, 0), [("a", "b")], ("b",)),
        (lambda a: np.nanvar(a) + np.nanmin(a) + np.nansum(a), [None], ()),
    ],
)
def test_unknown_sizes(f, shapes, expected):
    specs = [TensorSpec(shape, float) for shape in shapes]
    assert infer(f, *specs) == TensorSpec(expected, float)
    assert infer(grad(lambda *args: f(*args).sum(), range(len(specs))), *specs) == tuple(specs)


def by_permutations(a):
    """The determinant as a polynomial, whose derivatives have no special points."""
    orders = np.array(list(itertools.permutations(range(len(a)))))
    signs = np.linalg.det(np.eye(len(a))[orders])
    return signs @ math.prod(a[row, orders[:, row]] for row in range(len(a)))


@pytest.mark.slow
@pytest.mark.parametrize("rank", range(5))
def test_det_has_the_right_derivatives_at_any_rank(rank):
    rng = np.random.default_rng(rank)
    a = (rng.integers(-2, 3, (4, rank)) @ rng.integers(-2, 3, (rank, 4))).astype(float)
    ours, theirs = grad(np.linalg.det), grad(by_permutations)
    for _ in range(5):
        assert_allclose(ours(a), theirs(a), 1e-10, 1e-10)
        steps = [rng.normal(size=(4, 4))]
        ours, theirs = forward(ours, steps), forward(theirs, steps)


def test_det_of_badly_scaled_and_broken_matrices():
    a = np.array([[2.0, 1, 3], [1, 5, 2], [4, 1, 1]]) * np.outer([1e-9, 1, 1e9], [1e7, 1e-7, 1])
    assert_allclose(
        hessian(np.linalg.det)(a)[0, 0, 1:, 1:], [[a[2, 2], -a[2, 1]], [-a[1, 2], a[1, 1]]]
    )
    stack = np.array([[[1, 2], [2, 4]], [[NAN, 1], [1, 1]], [[1e-200, 0], [0, 1e-200]]])
    with np.errstate(invalid="ignore"):
        found = vmap(grad(np.linalg.det))(stack)
    assert_allclose(found[0], [[4, -2], [-2, 1]])
    assert np.isnan(found[1]).any()
    assert_allclose(found[2], stack[2])
    assert grad(np.linalg.det)(np.zeros((1, 1))) == 1


def test_a_singular_matrix_does_not_stop_the_gradient_of_slogdet():
    found = vmap(grad(lambda a: np.linalg.slogdet(a)[1]))(
        np.array([np.ones((2, 2)), 2 * np.eye(2)])
    )
    assert_array_equal(found, [np.full((2, 2), NAN), np.eye(2) / 2])
    assert type(vmap(np.linalg.slogdet)(np.ones((2, 1, 1)))) is type(np.linalg.slogdet([[1]]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "args"),
    [
        ("np.linalg.cholesky(*args)", [[[4, 1], [1, 3]]]),
        ("np.linalg.cholesky(*args, upper=True)", [[[4, 1], [1, 3]]]),
        ("np.interp(*args)", [[-1, 0, 0.5, 1, 2, 3, 4], [0, 1, 1, 3], [2, 5, 7, 4]]),
        ("np.interp(*args)", [[-1, 0, 2, 3], [0, 2], [2, 5], 7, 8]),
        ("np.interp(*args[:3], period=args[3])", [[-1, 0.2, 7], [3, 1.5], [2, 5], 2.5]),
        ("np.nanmax(*args)", [[3, NAN, 1, 3]]),
    ],
)
def test_conventions_are_those_of_jax(text, args):
    args, every = [np.array(arg, float) for arg in args], tuple(range(len(args)))
    ours, theirs = (eval(f"lambda *args: {text}", {"np": module}) for module in (np, jnp))
    with jax.enable_x64():
        expected = jax.jit(jax.jacfwd(theirs, every))(*args)
    for jacobian in jacfwd, jacrev:
        for found, reference in zip(jacobian(ours, every)(*args), expected, strict=True):
            assert_allclose(found, reference, 1e-12, 1e-14)


def test_interp_beside_infinities():
    x = np.array([-INF, NAN, 0.5, 2, INF])
    xp, fp = np.array([0.0, 1, 2, 3]), np.array([1.0, 3, 4, INF])
    assert_array_equal(vmap(np.interp, (0, None, None))(x, xp, fp), np.interp(x, xp, fp))
    found = grad(lambda *args: np.nansum(np.interp(*args)), (0, 1, 2))(x, xp[:2], fp[:2])
    for each, expected in zip(found, [[0, 0, 2, 0, 0], [-1, -1], [1.5, 2.5]], strict=True):
        assert_array_equal(each, expected)
    assert grad(np.interp, (0, 1, 2))(3.0, np.ones(1), np.ones(1)) == (0, 0, 1)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolve_and_its_gradients_take_little_memory(mode):
    a, v = np.ones(20_000), np.ones(500)
    gradient = grad(lambda a, v: np.convolve(a, v, mode).sum(), (0, 1))
    gradient(a[:3], v[:2])
    tracemalloc.start()
    found = gradient(a, v)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * a.nbytes
    assert found[0].sum() == found[1].sum() == np.convolve(a, v, mode).sum()


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64"])
def test_convolve_of_many_short_rows(mode, dtype):
    rows, v = np.random.default_rng(0).integers(0, 3, (9, 6)).astype(dtype), np.ones(4, dtype)
    v[0] = 100 if dtype != "float16" else INF
    expected = np.stack([np.convolve(row, v, mode) for row in rows])
    assert_array_equal(vmap(lambda row: np.convolve(row, v, mode))(rows), expected, strict=True)


@pytest.mark.filterwarnings("ignore:All-NaN|Mean of empty|Degrees of freedom")
@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "var", "std", "max", "min", "cumsum", "cumprod"]
)
def test_a_nan_has_no_gradient_and_spoils_no_other(name):
    x = np.array([[1.5, NAN, -2, 0.5], [NAN] * 4])
    there, kept = ~np.isnan(x), [0, 2, 3] if "cum" in name else ...

    def ours(x):
        found = getattr(np, f"nan{name}")(x, 1)
        return (found[0][kept] ** 3).sum()

    def plain(row):
        return (getattr(np, name)(row) ** 3).sum()

    for derivative, places in (grad, there), (jacfwd, there), (hessian, np.outer(there, there)):
        found = derivative(ours)(x).reshape(places.shape)
        assert_allclose(found[places], derivative(plain)(x[there]).ravel(), 1e-12, 1e-12)
        assert not found[~places].any()


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd", "nanmax", "nanmin"])
def test_a_slice_of_nan_warns_as_in_numpy(name):
    f, x = getattr(np, name), np.array([[1, NAN, 4], [NAN] * 3], "float32")
    with pytest.warns(RuntimeWarning) as theirs:
        expected = f(x, 1)
    with pytest.warns(RuntimeWarning) as ours:
        assert_array_equal(vmap(f)(x), expected, strict=True)
    assert [str(each.message) for each in ours] == [str(each.message) for each in theirs]


@pytest.mark.parametrize(
    ("text", "needs_values"),
    [
        ("np.linalg.inv(m)", True),
        ("np.linalg.solve(m, v)", True),
        ("np.linalg.cholesky(-m)", True),
        ("np.nanargmax(v * np.nan)", True),
        ("np.interp(v, v, v, period=0 * v[0])", True),
        ("np.searchsorted(v, 1, sorter=np.array([5, 5, 5]))", True),
        ("np.linalg.det(v)", False),
        ("np.linalg.slogdet(m[:2])", False),
        ("np.linalg.inv(m.astype('float16'))", False),
        ("np.linalg.solve(m, v[:2])", False),
        ("np.linalg.solve(m, 2)", False),
        ("np.cross(v[:1], v)", False),
        ("np.cross(v[0], v)", False),
        ("np.cross(v > 0, v > 0)", False),
        ("np.linalg.cross(v[:2], v)", False),
        ("np.interp(v, v, v[:2])", False),
        ("np.interp(v, m, m)", False),
        ("np.interp(v, v[:0], v[:0])", False),
        ("np.interp(v * 1j, v, v)", False),
        ("np.convolve(v, v[:0])", False),
        ("np.convolve(m, v)", False),
        ("np.convolve(v, v, 'wide')", False),
        ("np.searchsorted(m, v)", False),
        ("np.searchsorted(v, v, 'middle')", False),
        ("np.searchsorted(v, v, sorter=v)", False),
        ("np.searchsorted(v, v, sorter=[0, 1])", False),
        ("np.nanmax(v[:0])", False),
        ("np.nanargmin(v[:0])", False),
        ("np.nanmean(v, dtype=int)", False),
        ("np.nanvar(v, ddof=1, correction=1)", False),
    ],
)
def test_errors_are_those_of_numpy(text, needs_values):
    f, args = eval(f"lambda m, v: {text}"), [np.ones((3, 3)), np.ones(3)]
    with pytest.raises((TypeError, ValueError)) as expected:
        f(*args)
    with pytest.raises(expected.type):
        vmap(f)(*(arg[None] for arg in args))
    if not needs_values:
        with pytest.raises(expected.type):
            infer(f, *(TensorSpec(arg.shape, float) for arg in args))


BODY = (
    "np.linalg.solve(a, np.convolve(v, v, 'same')) * np.linalg.det(a) * np.nanmean(v)"
    " + np.linalg.cholesky(a @ a.T)[2] * np.linalg.slogdet(a)[1]"
    " + np.cross(v, np.interp(v, np.arange(3), a[0]))"
)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_numpy_body_in_torch_and_jax(builder):
    specs = (
        f"mixed:\n  args: {{a: tensor, v: tensor}}\n  returns: {{y: tensor}}\n  numpy: y = {BODY}"
    )
    op, (f, (a, v)) = builder(specs).mixed, case(BODY)
    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
    expected = np.stack([f(a + h, v) - f(a - h, v) for h in steps], 1).reshape(3, 3, 3) / 2e-6
    for name in "jacfwd", "jacrev":
        found = getattr(torch.func, name)(opgen.to_torch(op))(torch.tensor(a), torch.tensor(v))
        assert_allclose(found, expected, 1e-6, 1e-7)
        with jax.enable_x64():
            found = jax.jit(getattr(jax, name)(opgen.to_jax(op)))(a, v)
        assert_allclose(found, expected, 1e-6, 1e-7)


def test_these_families_load_on_first_use():
    code = """
import sys, numpy as np, opgen, opgen_ops
assert "opgen._numpy.nans" not in sys.modules
assert opgen.grad(np.nansum)(np.ones(1)) == 1
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
