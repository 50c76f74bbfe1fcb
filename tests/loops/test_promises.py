"""Loops are repeatable, stable and fused, and Ctrl-C ends them."""

import functools
import itertools
import math

import mpmath
import numpy as np
import pytest
import scipy.special
import torch

import opgen
from formulas.kit import assert_close, assert_same, gradient
from loops.signatures import spec
from support import ROOT, run_with
from support import opgen as command

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

ROWS = ["logsumexp", "softmax", "log_softmax", "var", "std", "norm"]
SPECS = {
    "total": spec(
        "a[m,n]:float32 -> y:float32 z[n]:float32 w[m]:float32",
        "y, z, w = sum(a), sum(a, axis=0), mean(a, axis=1)",
    ),
    "flat": spec("x[n]:float32 -> y:float32", "y = sum(x[::-1])"),
    "mixed": spec(
        "a[m,n] ids[m]:int64 -> y[5,n] z[m,m] s",
        """
        y[ids[i]] += sin(a[i])
        z = softmax(a @ a.T, axis=0)
        s = var(a) + sum(exp(a[i, i]) for i in range(min(m, n)))
        """,
    ),
    "across": spec(
        "x[n] -> y[n] s", "for i in range(n):\n    s = tanh(s + sum(x[:i]))\n    y[i] = s"
    ),
    "spelled": spec(
        "a[m,n] -> y[n] z[m,n] s t",
        """
        y = log(sum(exp(a), axis=0))
        z = exp(a) / sum(exp(a), axis=0)
        s = log(sum(exp(v) for v in a[0] if v < 950))
        t = log(1 + exp(a[0, 0]))
        """,
    ),
    **{name: spec("a[m,n] -> y[m,n]", f"y = {name}(a, axis=0)") for name in ROWS},
    **{f"row_{name}": spec("x[n] -> y[n]", f"y = {name}(x)") for name in ROWS},
    "pairs": spec(
        "x[m,d] z[n,d] -> y[m]",
        "gap = x[:, None] - z\nnear = 1 / (1 + sum(gap**2, axis=-1))\ny = near.sum(1)",
    ),
    "guarded": spec(
        "x[n] r=int -> y[n]",
        "for i in range(n):\n    if r <= n - i:\n        y[i] = max(x[i + j] for j in range(r))",
    ),
    "guarded_in_a_loop": spec(
        "x[n] r=int -> y[3,n]",
        """
        for row in range(3):
            for i in range(n):
                if i + r < n:
                    y[row, i] = row * sum(sin(x[i + j]) for j in range(r))
        """,
    ),
    "endless": spec("x -> y", "y = x\nwhile y > 0:\n    y = y + sin(y) ** 2"),
    "counting": spec("k:int64 -> y", "y = sum(sin(i) for i in range(k))"),
}
# test_derivatives.py has the same promises for gradients.
SPECS = {name: each | {"derivatives": int(name.startswith("row_"))} for name, each in SPECS.items()}
RNG = np.random.default_rng(0)


@pytest.fixture
def native(request, package_of):
    return package_of(request.module, True)


@pytest.mark.parametrize("loop", [(), (3,)])
def test_the_same_bits_at_any_thread_count(native, loop):
    a, ids = RNG.normal(size=(*loop, 300, 2000)), RNG.integers(0, 5, 300)
    before, found = opgen.get_num_threads(), []
    for threads in 1, 2, 7:
        opgen.set_num_threads(threads)
        found.append([*native.mixed(a, ids), *native.total(a.astype("float32"))])
    opgen.set_num_threads(before)
    for first, *others in zip(*found, strict=True):
        assert all(each.tobytes() == first.tobytes() for each in others)


def test_a_slice_has_the_same_bits_alone_as_among_many(ops):
    x = RNG.normal(size=(37, 70))
    for found, *alone in zip(ops.across(x), *map(ops.across, x), strict=True):
        assert_same(found, np.array(alone))


def test_a_branch_skips_a_reduction_of_any_length(native):
    x = RNG.normal(size=(5, 40))
    for length in 2**39, 2**62:
        assert not native.guarded(x, length).any()
        assert not native.guarded_in_a_loop(x, length).any()
    windows = np.lib.stride_tricks.sliding_window_view(x, 4, axis=1)
    assert_same(native.guarded(x, 4), np.pad(windows.max(-1), [(0, 0), (0, 3)]))


def test_sums_keep_their_accuracy(ops):
    a, eps = RNG.uniform(1, 2, (3000, 700)).astype("float32"), np.finfo("float32").eps
    y, z, w = ops.total(a)
    assert_close(y, math.fsum(a.ravel()), 2 * eps)
    assert_close(z, a.sum(0, float), 2 * eps)
    assert_close(w, a.mean(1, float), 2 * eps)
    assert_close(ops.flat(a.ravel()), math.fsum(a.ravel()), 2 * eps)


def test_stable_spellings_hold_along_any_axis_and_in_generators(ops):
    a = np.array([[900.0, -900, 1000], [899, -901, -np.inf]])
    y, z, s, t = ops.spelled(a)
    assert_close(y, scipy.special.logsumexp(a, 0))
    assert_close(z, scipy.special.softmax(a, 0))
    assert s == t == 900


def exact(name, x):
    x = [*map(mpmath.mpf, x)]
    centre, top = sum(x) / len(x), max(x)
    variance = sum((v - centre) ** 2 for v in x) / len(x)
    if name in ("var", "std", "norm"):
        return {"var": variance, "std": variance**0.5, "norm": mpmath.norm(x)}[name]
    total = mpmath.log(sum(mpmath.exp(v - top) for v in x if v - top > -2000))
    shares = [v - top - total for v in x]
    powers = [mpmath.exp(v) if v > -2000 else 0 for v in shares]
    return {"logsumexp": top + total, "log_softmax": shares, "softmax": powers}[name]


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize(
    ("centre", "spread"), [(1e15, 1), (0, 1e153), (0, 1e300), (0, 1e-170), (1e308, 0)]
)
def test_functions_neither_overflow_nor_cancel(ops, name, centre, spread):
    x = centre + spread * np.sin(np.arange(1000.0))
    with mpmath.workdps(60):
        expected = np.broadcast_to(np.array(exact(name, x), float), x.shape)
    assert_close(getattr(ops, name)(x[:, None])[:, 0], expected, 1e-12)
    assert_close(getattr(ops, f"row_{name}")(x), expected, 1e-12)


@pytest.mark.parametrize("name", ROWS)
def test_functions_of_one_row_have_gradients(ops, name):
    x, weights = RNG.normal(size=(2, 19))
    tensor = torch.tensor(x, requires_grad=True)
    keys = {"correction": 0} if name in ("var", "std") else {}
    (getattr(torch, name)(tensor, dim=0, **keys) * torch.tensor(weights)).sum().backward()
    found = gradient(lambda x: getattr(ops, f"row_{name}")(x) * weights, x)
    assert_close(found, tensor.grad, 1e-12)


@pytest.mark.parametrize(
    ("name", "size"), [("var", 0), *itertools.product(("var", "std", "norm"), (1e-130, 1e130))]
)
def test_two_orders_of_derivative_hold_for_small_and_large_rows(ops, name, size):
    x, direction = RNG.normal(size=(2, 19))
    keys = {"correction": 0} if name != "norm" else {}
    plain = functools.partial(getattr(torch, name), **keys)
    slope = torch.autograd.functional.jacobian(plain, torch.tensor(x)).numpy()
    curvature = torch.autograd.functional.hessian(plain, torch.tensor(x)).numpy() @ direction
    ours = opgen.grad(lambda x: getattr(ops, f"row_{name}")(x)[0])
    first, second = opgen.jvp(ours, [x * size], [direction])
    degree = 2 if name == "var" else 1  # f(size * x) is size ** degree * f(x)
    assert_close(first, slope * size ** (degree - 1), 1e-11)
    assert_close(second, curvature * size ** (degree - 2), 1e-11)


def test_a_reduction_over_pairs_stores_none(native):
    code = """
        import resource
        x = np.zeros((20_000, 5))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert (ops.pairs(x, x) == 20_000).all()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert int(run_with(native, code).stdout) < 50 * 1024  # in KiB; the pairs would take 3 GiB


@pytest.mark.parametrize("call", ["endless(1.0)", "endless(np.ones(10**6))", "counting(2**62)"])
def test_ctrl_c_ends_any_loop(native, call):
    code = f"""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            ops.{call}
        except KeyboardInterrupt:
            print(ops.endless(-1.0))
    """
    assert run_with(native, code).stdout == "-1.0\n"


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("laplacian", ["in range(h - 2):  # threads", "in range(w - 2):  # SIMD"]),
        ("kepler", ["in range(slices):  # SIMD and threads", "for _ in range(50):\n"]),
        ("segment_sum", ["for i in range(n):  # threads", "check("]),
    ],
)
def test_show_says_which_loops_run_on_simd_and_on_threads(name, lines):
    shown = command("show", name, "--loops", cwd=ROOT / "examples" / "gallery").stdout
    assert all(line in shown.partition("\nLoops\n")[2] for line in lines), shown


def test_show_has_the_sweeps_of_a_row():
    shown = command("show", "rms_norm", "--loops", cwd=ROOT).stdout
    assert shown.count("along n:  # SIMD and threads") == 2
