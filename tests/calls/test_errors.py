"""A bad call says what is wrong, and changes nothing."""

import re

import ml_dtypes
import numpy as np
import pytest

import opgen
from calls.arrays import assert_same, read_only

V, M = np.ones(3, "f4"), np.ones((2, 3), "f4")
MASKED = np.ma.array(V, mask=[0, 1, 0])


def raises(kind, op, message):
    return pytest.raises(kind, match=rf"^{op}\w*: .*{re.escape(message)}")


@pytest.mark.parametrize(
    ("op", "args", "kind", "message"),
    [
        ("axpy", (M, V[:2]), ValueError, "must broadcast, but 'x' has (2, 3), 'y' has (2,)"),
        ("axpy", (V, "a"), TypeError, "'y' must be an array, not the str 'a'"),
        ("axpy", (V, None), TypeError, "'y' must be an array, not None"),
        ("axpy", (V, [[1], [2, 3]]), TypeError, "'y' must be an array, not the list [[1], [2, 3]]"),
        ("axpy", (V, V.astype(object)), TypeError, "its dtype object is not supported"),
        ("axpy", (V, opgen.TensorSpec((3,), "f4")), TypeError, "only opgen.infer takes those"),
        ("axpy", (V, 1j), TypeError, "'y' is complex; (x, y) must be one of (float16, float16), "),
        ("axpy", (V, V.astype("c8")), TypeError, "'x' is float32, 'y' is complex64"),
        ("axpy", (V, 10**400), ValueError, "'y' must fit in float32, not an int of 1329 bits"),
        ("axpy", (V, V, "2"), TypeError, "'alpha' must be a float, not the str '2'"),
        ("axpy", (V, V, V), TypeError, "'alpha' must be a float, not an array float32[3]"),
        ("shift", (M, V[:2]), ValueError, "'weight' must have the shape [..., n] with n = 3"),
        ("shift", (M, M.T, 0), ValueError, "with n = 2, as in 'x', not (3, 2)"),
        ("shift", (M, V[:1]), ValueError, "with n = 3, as in 'x', not (1,)"),
        ("shift", (M, M[None]), ValueError, "'weight' must have rank 1 or 2, like 'x'"),
        ("shift", (M, None, 2), ValueError, "'axis' is 2, which 'x', float32[2, 3], does not have"),
        ("shift", (M, None, -3), ValueError, "'axis' is -3"),
        ("shift", (1.0,), ValueError, "'axis' is -1, which 'x', float64[], does not have"),
        ("shift", (M, None, 1.0), TypeError, "'axis' must be an int, not the float 1.0"),
        ("norm3", (M.T, V), ValueError, "'x' must have the shape [..., 3], not (3, 2)"),
        ("norm3", (M, M), ValueError, "'metric' must have the shape [3], not (2, 3)"),
        ("add_number", (2**63, 1), ValueError, f"'x' must fit in int64, not {2**63}"),
        ("convert", (V, "text"), TypeError, "'dtype' must be a numeric dtype or None, not the str"),
        ("shift", (MASKED,), TypeError, "a masked array needs an elementwise op"),
    ],
)  # fmt: skip
def test_bad_arguments(ops, op, args, kind, message):
    for _ in range(2):  # a failed call leaves no plan behind
        with raises(kind, op, message):
            getattr(ops, op)(*args)


@pytest.mark.parametrize(
    ("second", "kind", "message"),
    [
        (np.ones(3, "f4"), ValueError, "'out' must have the shape of 'total', (2,), not (3,)"),
        (np.ones((1, 2), "f4"), ValueError, "(2,), not (1, 2)"),
        (np.ones(2, "i4"), TypeError, "'out' must be able to hold float32, but is int32"),
        ([0, 0], TypeError, "'out' must be a numeric array, not the list [0, 0]"),
        (read_only(V[:2]), ValueError, "'out' must be writable, but is read-only"),
        (np.ndarray(2, "f4", bytearray(4), strides=[0]), ValueError, "must not share memory"),
        (MASKED[:2], TypeError, "masked array"),
    ],
)
def test_bad_out(ops, second, kind, message):
    ops.shift(M, out=(M.copy(), np.ones(2, "f4")))
    first = np.zeros_like(M)
    with raises(kind, "shift", message):
        ops.shift(M, out=(first, second))
    assert not first.any()


def test_out_for_several_returns(ops):
    out = np.zeros_like(M)
    with raises(TypeError, "shift", "for each of 2 returns, not an array float32[2, 3]"):
        ops.shift(M, out=out)
    with raises(ValueError, "shift", "must not overlap"):
        ops.shift(M, out=(out, out[:, 0]))
    assert not out.any()


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        (lambda a: {"b": read_only(V)}, ValueError, "'b' must be writable, but is read-only"),
        (lambda a: {"b": a}, ValueError, "'a' and 'b' are both written"),
        (lambda a: {"b": a[::-1]}, ValueError, "'a' and 'b' are both written"),
        (lambda a: {"b": V[:1].copy()}, ValueError, "'b' is updated in place and never broadcast"),
        (lambda a: {"g": M}, ValueError, "its loop dimensions must be (2, 3), not (3,)"),
        (lambda a: {"b": V.astype("f2")}, TypeError, "'b' is float16 (written, so never cast)"),
        (lambda a: {"g": V.astype("f8")}, TypeError, "'g' is float64"),
        (lambda a: {"b": [1.0] * 3}, TypeError, "'b' must be a NumPy array, since it is updated"),
        (lambda a: {"b": np.float32(1)}, TypeError, "'b' must be a NumPy array"),
        (lambda a: {"rate": -1}, ValueError, "requires rate > 0, but rate is -1.0"),
        (lambda a: {"g": MASKED}, TypeError, "masked array"),
        (lambda a: {"out": (V.copy(), None, None)}, TypeError, "None for 'a', which is in place"),
        (lambda a: {"out": (None, None, M.copy())}, ValueError, "the shape of 'old', (3,)"),
        (lambda a: {"out": (None, None, V.astype(int))}, TypeError, "able to hold float32"),
        (lambda a: {"out": (None, None, a)}, ValueError, "'a' and 'out' are both written"),
    ],
)
def test_a_bad_in_place_call_changes_nothing(ops, change, kind, message):
    ops.step(V.copy(), V.copy(), V)
    a, b = V.copy(), V.copy()
    with raises(kind, "step", message):
        ops.step(**{"a": a, "b": b, "g": V} | change(a))
    assert_same(a, V)
    assert_same(b, V)


def test_out_is_checked_against_a_shape_rule_before_the_body_writes(plain):
    x = V.copy()
    with raises(ValueError, "bump", "the shape of 'y', (3,), not (2, 3)"):
        plain.bump(x, out=(None, M.copy()))
    assert_same(x, V)


@pytest.mark.parametrize("window", [0, 3])
def test_requires(package, window):
    with raises(ValueError, "moving_sum", f"1 <= window <= n, but window is {window}, n is 2"):
        package.moving_sum(M, window, 0)


def test_errors_from_a_body_name_the_op(plain):
    with raises(np.exceptions.AxisError, "sum_over", "got x=float32[2, 3], axis=4"):
        plain.sum_over(M, 4)
    with raises(
        ValueError, "stack_and_count", "the same shape; got xs=(float32[3], float32[2, 3])"
    ):
        plain.stack_and_count((V, M))


def test_errors_show_the_axis_as_it_was_passed(plain):
    with raises(ValueError, "drain", "got x=float32[0, 2], amount=float32[], axis=0"):
        plain.drain_numpy(np.ones((0, 2), "f4"), 1, 0)


def test_declarations(plain):
    with raises(NotImplementedError, "declared", "add formula, cython or numpy to its spec"):
        plain.declared(V)
    with raises(ValueError, "declared", "'x' must have the shape [..., 3], not (2,)"):
        plain.declared(V[:2])
    with raises(NotImplementedError, "moving_sum", "needs a build without --no-native"):
        plain.moving_sum(V, 1)


FOREIGN = [getattr(ml_dtypes, name) for name in ("float8_e5m2", "float8_e4m3fn", "int4")]


@pytest.mark.parametrize("dtype", [*FOREIGN, "m8[s]", "M8[s]", "V2", "f4,f4", "T"], ids=str)
def test_dtypes_that_no_op_takes(ops, plain, dtype):
    """The engine would read any dtype from another library as bfloat16."""
    half, foreign = np.ones(3, ml_dtypes.bfloat16), np.zeros(3, dtype)
    ops.axpy(half, half, out=half.copy())
    for name, op, call in [
        ("x", "axpy", lambda: ops.axpy(foreign, half, out=half.copy())),
        ("y", "axpy", lambda: ops.axpy(half, foreign[0])),
        ("out", "axpy", lambda: ops.axpy(half, half, out=foreign)),
        ("a", "step", lambda: ops.step(foreign, half, half)),
        ("dtype", "convert", lambda: ops.convert(half, dtype)),
        ("a", "uncast", lambda: plain.uncast(foreign, half)),
        ("xs", "stack_and_count", lambda: plain.stack_and_count([half, foreign])),
    ]:
        with raises(TypeError, op, f"'{name}' must be"):
            call()


def test_dtypes_that_native_kernels_lack(native, package):
    with raises(TypeError, "convert", "'y' must be real in a formula, not complex64"):
        package.convert_formula(V, "complex64")
    if np.dtype("longdouble").itemsize > 8:
        with raises(TypeError, "axpy", "'out' cannot be float128"):
            native.axpy_formula(V, V, out=V.astype("longdouble"))
