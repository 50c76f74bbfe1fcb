"""The rest of a spec works beside loops: `along`, in-place arguments, dtypes, and calls of ops."""

import numpy as np
import pytest

from formulas.kit import assert_close, assert_same, gradient
from loops.signatures import spec

AXIS = {"axis": {"dtype": "int", "default": -1}}


def along(signature, formula):
    found = spec(signature, formula, along="axis")
    return found | {"args": found["args"] | AXIS}


def in_place(signature, formula, names):
    return spec(signature, formula, args_signature={"rw_write": names})


BEST_ISA_ONLY = True
SPECS = {
    "steps": along("x[n] -> y[n-1]", "y = diff(x, axis=axis)"),
    "shares": along("x[n] -> y[n]", "y = exp(x) / sum(exp(x))"),
    "product": spec("a[m,n] v[n] -> y[m] s", "y = a @ v\ns = sum(y)", requires="n > 0"),
    "scaled": spec("x w? k=float -> y", "y = x * k if w is None else x * w"),
    "turned": spec("x[n] -> y[n]", "y[i] = x[-1 - i]"),
    "sign": spec("x -> y", "y = 1\nif x < 0:\n    y = -x"),
    "calls": spec(
        "a[k,m,n] -> y[k,m] z[k-1,m,n] w[k,m,n]",
        """
        y, s = ops.product(a, a[0, 0])
        y += s[:, None]
        z = ops.steps(a, axis=0)
        w = ops.shares(a, 1) + ops.scaled(ops.turned(a), None, 2)
        w += ops.scaled(a, a[0], 0) + ops.sign(a)
        """,
    ),
    "row_calls": spec("x[n] -> y[n]", "y = ops.sign(x) * dot(x, x)"),
    "bump": in_place("x[n] ids[m]:int64 -> x[n] s", "s = sum(x)\nx[ids[i]] += 1", "x"),
    "exchange": in_place("a[n] b[n] c -> a[n] b[n] c", "a, b, c = b[::-1], a, c + a[0]", "a, b, c"),
    "smear": in_place("x[n] w[n] -> x[n]", "for i in range(1, n):\n    x[i] += w[i - 1]", "x"),
    "centre": in_place(
        "x[n] -> x[n] old[n]", "old, top = x.copy(), max(x)\nx[:] = x - mean(x)\nx[i] /= top", "x"
    ),
    "half": spec(
        "x[n]:float16 -> y[1]:float16 s:float16",
        "s = 0.9 * x[0]\nfor v in x:\n    y[0] += v\n    s += v",
    ),
    "typed": spec("x[n] -> y[n]", "y[i] = x[-1 - i] * by")
    | {
        "args": {"x": "tensor[..., n]", "by": "number", "dtype": "TypeId"},
        "dtype_formats": ["int64 -> dtype", "float64 -> dtype"],
    },
}
A = np.random.default_rng(0).normal(size=(4, 5, 19))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along(ops, axis):
    assert_same(ops.steps(A, axis), np.diff(A, axis=axis))


def test_calls_of_ops_loop_over_the_other_axes(ops):
    y, z, w = ops.calls(A)
    assert_close(y, A @ A[0, 0] + (A @ A[0, 0]).sum(1, keepdims=True), 1e-12)
    assert_same(z, np.diff(A, axis=0))
    shares = np.exp(A) / np.exp(A).sum(1, keepdims=True)
    assert_close(w, shares + 2 * A[..., ::-1] + A * A[0] + np.where(A < 0, -A, 1), 1e-12)


def test_a_called_op_keeps_its_conditions(ops):
    with pytest.raises(ValueError, match="n > 0 for product"):
        ops.calls(np.zeros((2, 2, 0)))


def test_statements_that_leave_one_row_keep_their_gradient(ops):
    x = A[0, 0]
    expected = -1.0 * (x < 0) * (x @ x) + 2 * x * np.where(x < 0, -x, 1).sum()
    assert_close(gradient(ops.row_calls, x), expected)


def test_out_may_be_the_argument_or_have_any_layout(ops):
    x, out = A.copy(), np.zeros((19, 5, 8), "float32").T[::2]
    assert ops.turned(x, out=x) is x
    assert_same(x, A[..., ::-1])
    assert_same(ops.turned(A, out=out), x.astype("float32"))


def test_in_place(ops):
    whole = np.zeros((2, 8))
    x = whole[:, ::2]
    result, before = ops.bump(x, [1, 1, -1])
    assert result is x
    assert (whole.tolist(), before.tolist()) == ([[0, 0, 2, 0, 0, 0, 1, 0]] * 2, [0, 0])
    a, b, c = np.array([1.0, 2]), np.array([3.0, 4]), np.array(5.0)
    ops.exchange(a, b, c)
    assert (a.tolist(), b.tolist(), c) == ([4, 3], [1, 2], 6)


def test_a_value_from_an_argument_does_not_see_later_writes(ops):
    x, old = ops.centre(np.array([1.0, 3, 8]))
    assert (x.tolist(), old.tolist()) == ([-3 / 8, -1 / 8, 4 / 8], [1, 3, 8])


def test_an_argument_that_is_also_written_keeps_its_old_values(ops):
    x = np.ones(40)
    assert ops.smear(x, x).tolist() == [1] + [2] * 39


def test_a_16_bit_return_is_rounded_once(ops):
    y, s = ops.half(np.ones(3000, "float16"))  # in float16, 2048 + 1 is 2048
    assert y[0] == s == 3000
    assert ops.half(np.float16([1111, -2110]))[1] == np.float16(np.float32(0.9) * 1111 - 999)


def test_number_attributes_and_a_chosen_dtype(ops):
    assert_same(ops.typed([2**53 + 1, 1], 1, "int64"), np.array([1, 2**53 + 1]))
    assert_same(ops.typed([3, 1], 0.5, "float32"), np.float32([0.5, 1.5]))
