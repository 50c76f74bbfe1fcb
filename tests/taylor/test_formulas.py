"""`jet` of formulas: each function of the table, stable spellings, loops, and written rules."""

import sys
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

import opgen
from formulas import test_slopes as slopes
from formulas import test_special as special
from formulas.kit import SPECIAL, op
from opgen_build.formula.ir.functions import FUNCTIONS, REDUCTIONS
from taylor.kit import (
    by_jvp,
    check_against_jvp,
    check_nesting,
    coefficients,
    drawn_series,
    exact_coefficients,
    line,
)

pytestmark = pytest.mark.slow

CALLS = dict(zip(slopes.NAMES, slopes.CALLS, strict=True))
CALLS |= {call.partition("(")[0]: call for call in special.EXACT}
# The table's other functions with a slope are private, and only the slopes of these call them.
ROWS = {name: f"{name}(a)" for name in REDUCTIONS if name[0] != "_"}
ROWS["wide"] = "log(sum(exp(a))) + sum(exp(a) / (1 + cosh(a)))"
SPECS = {f"of_{name}": op(f"y = {call}", "a b") for name, call in CALLS.items()}
SPECS |= {f"of_{name}": op(f"y = b * ({call})", "a: b:", "y:") for name, call in ROWS.items()}
JOINED = "sigmoid", "softplus", "tanh", "logaddexp", "logaddexp2"
SPECS |= {
    f"loop_of_{name}": op(f"a, b = p[::-1], q[::-1]\ny = {CALLS[name]}", "p: q:", "y:")
    for name in JOINED
}
SPECS |= {
    "stable": op("y = log(sum(exp(x))) + log(1 + exp(sum(x)))", "x:"),
    "branches": op("y = log(x) if x > 0 else x**3"),
    "ruled": op("y = rint(x)", grad="x.grad = y.grad * x * (y + 1)"),
    "calls_ruled": op("y = ops.ruled(x) ** 2"),
    "half_ruled": op("y = a * b", "a b", grad="a.grad = y.grad * b"),
    "recurrent": op(
        "s = 0.5\nfor i in range(n):\n"
        "    s = tanh(s * x[i]) if x[i] > 0.4 else s / (2 + x[i - 1] ** 2)\n    y[i] = s",
        "x:",
        "y:",
    ),
    "gathered": op(
        "y[i] = x[at[i]] * x[i] ** w", "x: at: w", "y:", "float64, int64, float64 -> float64"
    ),
    "turning": op("y = 1\nfor c in z:\n    y = y * exp(c) + conj(c)", "z:", dtypes="complex128"),
    "ruled_loop": op("y[i] = x[n - 1 - i]", "x:", "y:", grad="x.grad[i] = y.grad[i] * y[i] * x[i]"),
    "loop_calls_ruled": op("y[i] = ops.ruled(x[i]) * x[n - 1 - i]", "x:", "y:"),
    "row_product": op("y = prod(x)", "x:"),
    "loop_product": op("y = prod(x[::-1])", "x:"),
    "second_product": op("y = prod(x[::-1])", "x:", derivatives=2),
    "running_product": op("y = cumprod(x)[-1]", "x:"),
    "opaque_slope": {
        "args": {"x": "tensor"},
        "returns": {"y": "tensor"},
        "numpy": "y = np.exp(x)",
        "grad": "x.grad = y.grad * np.asarray(y)",
    },
}
X = np.array([0.3, 0.5, 0.9])


@pytest.fixture(scope="module")
def ops(builder):
    return builder(yaml.safe_dump(SPECS, sort_keys=False), native=False, shared_as="taylor_ops")


def reference(name):
    if name in SPECIAL:
        function = special.EXACT[CALLS[name]][1]
    else:
        function = slopes.EXACT.get(name) or getattr(mp, name.replace("arc", "a"))
    return function if ", b" in CALLS[name] else lambda a, b: function(a)


def points(name):
    """On each side of where the slopes change their form, as far as the domain allows."""
    if name in ("arcsin", "arccos", "arctanh", "erfinv", "ndtri", "logit"):
        return np.array([0.21, 0.73])
    return np.array([1.3, 3.1] if name == "arccosh" else [0.43, 3.1])


def test_the_table_has_no_other_slopes():
    assert {f.name for f in FUNCTIONS.values() if f.slopes and f.name[0] != "_"} <= {*CALLS}


@pytest.mark.parametrize("name", CALLS)
def test_order_6_of_each_function_agrees_with_mpmath(ops, name):
    a, b, exact = points(name), 0.61, reference(name)
    found = opgen.jet(getattr(ops, f"of_{name}"), [a, b], [line(a, 6), line(b, 6, 0.5)], False)[1]
    for terms, at in zip(np.transpose(found), a, strict=True):
        expected = exact_coefficients(lambda t, at=at: mp.mpf(exact(at + t, b + t / 2)), 6, 15)
        assert_allclose(terms, expected, 1e-9, 1e-14)


@pytest.mark.parametrize("name", JOINED)
def test_a_function_in_a_loop_is_smooth_at_zero(ops, name):
    f, exact, zero = getattr(ops, f"loop_of_{name}"), reference(name), np.zeros(1)
    expected = exact_coefficients(lambda t: mp.mpf(exact(t, t / 2)), 4)
    found = opgen.jet(f, [zero, zero], [line(zero, 4), line(zero, 4, 0.5)], False)[1]
    assert_allclose(np.ravel(found), expected, 1e-12, 1e-15)
    hessian = opgen.hessian(lambda t: f(t, t / 2)[0])(zero)
    assert_allclose(hessian, [[2 * expected[1]]], 1e-12, 1e-15)


def op_calls(run):
    """Counts the calls of the kernels of NumPy's ops, of which each term is made."""
    count = 0

    def note(frame, event, _):
        nonlocal count
        count += frame.f_code.co_name.startswith("numpy__")

    before = sys.gettrace()
    sys.settrace(note)
    try:
        run()
    finally:
        sys.settrace(before)
    return count


def check_cost(f, *primals):
    """Doubling the order multiplies a cubic by about 8, and 2 ** order by 16 or 256."""
    low, middle, high = (
        op_calls(lambda order=order: opgen.jet(f, primals, drawn_series(primals, order)))
        for order in (4, 8, 16)
    )
    assert middle <= 10 * low
    assert high <= 10 * middle
    return high


@pytest.mark.parametrize("name", [*CALLS, *ROWS])
def test_the_cost_is_a_polynomial_in_the_order(ops, name):
    check_cost(getattr(ops, f"of_{name}"), points(name), np.array([0.61, -1.7]))


@pytest.mark.parametrize(
    "text",
    [
        "np.linalg.cholesky(a)", "np.linalg.slogdet(a)[1]", "np.linalg.det(a)", "np.linalg.inv(a)",
        "np.cumprod(a)", "np.hypot(a, a.T * a)", "np.arccosh(a + 1j)", "np.tan(a * 1j)",
        "np.interp(a[0], a[2], a[1])", "ops.recurrent(a[0])", "ops.ruled_loop(a[0])",
        "opgen.vmap(lambda a: ops.of_i1e(a, a))(a)",
    ],
)  # fmt: skip
def test_so_is_that_of_traced_code_and_loops(ops, text):
    f = eval(f"lambda a: {text}", {"np": np, "ops": ops, "opgen": opgen})
    assert check_cost(f, np.array([[2, 0, 0.5], [0, 3, 1], [0.5, 1, 4]])) > 16


@pytest.mark.parametrize("x", [(-800.0, -801.5), (800.0, 798.0)])
def test_stable_spellings_hold_at_every_order(ops, x):
    def exact(t):
        a, b = x[0] + t, x[1] - t / 2
        return mp.log(mp.exp(a) + mp.exp(b)) + mp.log1p(mp.exp(a + b))

    found = opgen.jet(ops.stable, [np.array(x)], [line(x, 8, np.array([1, -0.5]))], False)[1]
    assert_allclose(found, exact_coefficients(exact, 8), 1e-10)


def product_terms(x, direction):
    """The Taylor coefficients of prod(x + t * direction), from exact fractions."""
    terms = np.array([Fraction(1)])
    for factor in zip(x, direction, strict=True):
        terms = np.convolve(terms, [*map(Fraction, factor)])
    return terms.astype(float)


@pytest.mark.parametrize("name", ["row", "loop", "second", "running", "numpy"])
@pytest.mark.parametrize("small", [(1e-17, 2), (1e-3, -1e-30), (0, 1e-20), (0, 0)])
def test_a_product_keeps_its_digits_where_a_factor_is_small(ops, name, small):
    f = np.prod if name == "numpy" else getattr(ops, f"{name}_product")
    x, direction = np.array([3, *small, 0.7]), np.array([0.9, 1, 0.7, 1.3])
    found = opgen.jet(f, [x], [line(x, 6, direction)], False)[1]
    assert_allclose(found, [*product_terms(x, direction)[1:], 0, 0], 1e-14)
    others = np.array([product_terms(np.delete(x, i), np.delete(direction, i)) for i in range(4)])

    def slope(g):
        return lambda x: opgen.jvp(g, [x], [direction])[1]

    assert_allclose(slope(opgen.grad(f))(x), others[:, 1], 1e-14)
    assert_allclose(opgen.grad(slope(slope(f)))(x), 2 * others[:, 2], 1e-14)


def test_an_untaken_branch_adds_nothing(ops):
    found = coefficients(ops.branches, np.array([-1.0, 0, 1]), 4)
    assert_allclose(found.T, [[3, -3, 1, 0], [0, 0, 1, 0], [1, -1 / 2, 1 / 3, -1 / 4]], 1e-14)


def test_a_written_grad_holds_at_every_order(ops):
    def solution(t):
        """Of y' = x (y + 1), from y = 1 at x = 0.9."""
        return 2 * mp.exp(0.9 * t + t * t / 2) - 1

    x = np.float64(0.9)
    assert_allclose(coefficients(ops.ruled, x, 8), exact_coefficients(solution, 8), 1e-12)
    expected = exact_coefficients(lambda t: solution(t) ** 2, 8)
    assert_allclose(coefficients(ops.calls_ruled, x, 8), expected, 1e-12)
    expected = exact_coefficients(lambda t: 0.3 * mp.exp(0.9 * t + t * t / 2), 8)
    assert_allclose(coefficients(ops.ruled_loop, X, 8)[:, 2], expected, 1e-12)


def test_an_order_that_a_written_grad_does_not_give_is_refused(ops):
    with pytest.raises(TypeError, match="half_ruled: cannot run in forward mode in 'b'"):
        coefficients(lambda x: ops.half_ruled(x, x), X, 3)
    check_against_jvp(ops.loop_calls_ruled, X, order=2)
    with pytest.raises(TypeError, match="written `grad`, which loops follow to second order"):
        coefficients(ops.loop_calls_ruled, X, 3)
    assert_allclose(coefficients(ops.opaque_slope, X, 1), [np.exp(X)])
    with pytest.raises(TypeError, match=r"opaque_slope: .* as a plain array"):
        coefficients(ops.opaque_slope, X, 2)


def test_order_8_of_a_loop_agrees_with_mpmath(ops):
    def exact(t):
        s, x = 0.5, X + t * np.ones(3, object)
        for i in range(3):
            s = mp.tanh(s * x[i]) if x[i] > 0.4 else s / (2 + x[i - 1] ** 2)
        return s

    assert_allclose(coefficients(ops.recurrent, X, 8)[:, 2], exact_coefficients(exact, 8), 1e-11)


def test_loops_with_broadcasting_indices_and_complex_numbers(ops):
    def f(x, w):
        return ops.gathered(x, np.array([2, 0, 0]), w)

    check_against_jvp(f, X, np.array([1.5, 2.0]))
    check_against_jvp(lambda w: f(X, w), np.array([1.5, 2.0]))
    check_against_jvp(ops.turning, np.stack([X + 1j * X[::-1], X * 1j]))

    def slope(jet):
        return opgen.grad(lambda w: jet(lambda x: f(x, w), [X], [[X, X, X]])[-1].sum())(1.5)

    assert_allclose(slope(lambda *args: opgen.jet(*args)[1]), slope(by_jvp))


@pytest.mark.parametrize(
    ("name", "order"), [("recurrent", 2), ("ruled_loop", 3), ("calls_ruled", 3)]
)
def test_it_nests_with_each_transform(ops, name, order):
    check_nesting(getattr(ops, name), X, order)
