"""A function gives under a transform what it gives plain, whatever its arrays are like."""

import math

import ml_dtypes
import numpy as np
import pytest

import opgen_ops as ops
from opgen import Morph, TensorSpec, cond, fori_loop, grad, infer, jvp, stop_gradient, vjp, vmap

pytestmark = pytest.mark.slow

X = np.array([[0.5, 1.5, 2.25], [3, 0.75, 1]])
MASKED = np.ma.array([1.0, 2, 3], mask=[0, 1, 0])
VALUE_UNDER = {
    "vmap": lambda f, x: vmap(f)(x[None])[0],
    "vjp": lambda f, x: vjp(f, x)[0],
    "jvp": lambda f, x: jvp(f, (x,), (x,))[0],
    "infer": lambda f, x: infer(f, x).value,
}


def assert_same(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype.name) == (expected.shape, expected.dtype.name)
    tolerance = 4 * float(ml_dtypes.finfo(found.dtype).eps) if found.dtype.kind in "fV" else 0
    np.testing.assert_allclose(found.astype(float), expected.astype(float), tolerance)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(
    "text",
    [
        "x * 0.1", "2 ** x", "x * np.float64(0.1)", "np.where(x > 1, x, 0.1)", "np.clip(x, 1, 2.5)",
        "np.max(x, initial=0.1)", "np.pad(x, 1, constant_values=0.1)", "np.dot(x, x.T)",
        "np.vdot(x, x)", "np.tensordot(x, x)", "np.nan_to_num(x, nan=np.float64(1))",
        "np.average(x, 1, np.arange(3, dtype='int8'))", "np.var(x, ddof=np.int64(1))",
        "np.linalg.norm(x)", "np.linalg.norm(x, np.float64(3), 1)", "np.round(x > 1)",
        "np.linalg.vector_norm(x, ord=1)", "ops.rms_norm(x, x[0], np.float64(0.1))",
        "ops.mul(x, 0.1)",
    ],
)  # fmt: skip
def test_values_and_dtypes(text, dtype):
    f, x = eval(f"lambda x: {text}"), X.astype(dtype)
    for value_under in VALUE_UNDER.values():
        assert_same(value_under(f, x), f(x))


@pytest.mark.parametrize(
    "text",
    [
        "s // 1", "divmod(s, 2)[0]", "divmod(s, 2)[1]", "round(s)", "round(s, 1)", "abs(-s) ** 2",
        "stop_gradient(s)", "np.ones(1, np.result_type(s, 'float32'))", "np.sin(s)",
    ],
)  # fmt: skip
def test_a_python_float_is_as_weak_as_in_a_plain_call(text):
    names = {"np": np, "stop_gradient": stop_gradient}
    f = eval(f"lambda s: np.ones(2, 'float32') * ({text})", names)
    assert_same(vjp(f, 3.25)[0], f(3.25))
    assert_same(jvp(f, (3.25,), (1.0,))[0], f(3.25))


@pytest.mark.parametrize(
    "power", [lambda i: 2**-i, lambda i: (i + 1) ** -2, lambda i: 3 ** (i - 1)]
)
def test_a_mapped_index_has_pythons_powers(power):
    def f(start):
        return fori_loop(start, 4, lambda i, total: total + power(i), np.float32(0))

    expected = np.float32([sum(map(power, range(start, 4))) for start in range(5)])
    assert_same(vmap(f)(np.arange(5)), expected)


def test_a_power_of_a_mapped_index_does_not_wrap():
    def powers(stop):
        return vmap(lambda start: fori_loop(start, stop, lambda i, _: 2**i, 0))(np.arange(2))

    np.testing.assert_array_equal(powers(63), np.full(2, 2**62), strict=True)
    with pytest.raises(OverflowError, match="must fit in int64"):
        powers(64)


def unaligned(x):
    copy = np.zeros(x.nbytes + 1, "u1")[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


UNUSUAL = {
    "strided": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "Fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "read-only": lambda x: np.frombuffer(x.tobytes()).reshape(x.shape),
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("kind", UNUSUAL)
def test_unusual_arguments_constants_and_seeds(kind):
    def everything(x):
        def f(a, b=x):
            return ops.rms_norm(a, b) * b + ops.mul(np.sin(a), b)[..., ::-1] + a

        y, pullback = vjp(f, x)
        mapped = vmap(f)(x, x), vmap(f, (0, None))(x, x)
        return y, *pullback(x), *jvp(f, (x,), (x,)), *mapped, infer(f, x).value

    x = UNUSUAL[kind](X)
    for found, expected in zip(everything(x), everything(np.array(x, float)), strict=True):
        np.testing.assert_allclose(found, expected, 1e-14, strict=True)


def with_masked_gradient(x):
    return Morph(abs, lambda s: s, lambda d: d, lambda x, out, dout: (MASKED,))(x).sum()


@pytest.mark.parametrize(
    "call",
    [
        lambda: infer(ops.gelu, MASKED),
        lambda: infer(lambda x: MASKED * x, X),
        lambda: TensorSpec((3,), float, MASKED),
        lambda: vmap(lambda x: MASKED)(X),
        lambda: vmap(ops.add, (0, None))(X, MASKED),
        lambda: vmap(lambda x: np.stack([x, MASKED]))(X),
        lambda: vmap(lambda x: x.sum(initial=np.ma.masked))(X),
        lambda: vmap(lambda x: x.max(initial=np.ma.masked))(X),
        lambda: grad(np.sum)(MASKED),
        lambda: vjp(np.sin, X[0])[1](MASKED),
        lambda: jvp(np.sin, (X[0],), (MASKED,)),
        lambda: grad(with_masked_gradient)(X[0]),
        lambda: cond(np.ma.masked, int, int),
        lambda: fori_loop(0, np.ma.array(2, mask=True), max, 0),
    ],
)
def test_a_mask_is_refused(call):
    with pytest.raises((TypeError, ValueError), match="mask"):
        call()


def test_an_unmapped_masked_array_keeps_its_mask():
    found = vmap(lambda x, m: x * m.sum(), (0, None))(X, MASKED)
    np.testing.assert_array_equal(found, 4 * X)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(
    "spread",
    [
        lambda b, ones: ones * b,
        lambda b, ones: ops.mul(ones, b),
        lambda b, ones: ops.rms_norm(ones, b, 0.0),
        lambda b, ones: vmap(lambda row: ops.rms_norm(row, b, 0.0))(ones),
        lambda b, ones: vmap(lambda row: b)(ones),
        lambda b, ones: b[np.zeros(len(ones), int)[:, None] + [0, 1]],
        lambda b, ones: np.tile(b, len(ones)),
    ],
)
def test_the_sum_that_undoes_a_broadcast_does_not_stall(spread, dtype):
    ones = np.ones((100_000, 2), dtype)
    y, pullback = vjp(lambda b: spread(b, ones), ones[0])
    expected = math.fsum([float(dtype(0.1))] * len(ones))
    assert_same(pullback(np.full_like(y, 0.1))[0], np.full(2, expected, dtype))


@pytest.mark.parametrize("product", [np.matmul, vmap(np.dot, (0, None))])
def test_a_shared_vector_in_a_product_does_not_stall(product):
    rows = np.broadcast_to(np.float32(1), (2**24 + 8, 2))
    found = grad(lambda b: product(rows, b).sum())(rows[0])
    np.testing.assert_array_equal(found, np.float32([2**24 + 8] * 2), strict=True)


def test_slices_of_one_element_do_not_stall():
    found = grad(lambda x: np.stack([x[0] for _ in range(400)]).sum())
    assert found(np.ones(500, ml_dtypes.bfloat16))[0] == 400


def test_a_variance_of_more_elements_than_float16_can_count():
    x = np.tile(np.float16([0.125, -0.125]), (1, 40_000))
    assert_same(vmap(np.var)(x), np.float16([2**-6]))


@pytest.mark.parametrize("name", ["formula_product", "traced_product", "half_a_grad"])
@pytest.mark.parametrize("shape", [(), (2,), (2, 1), (1, 2), (1, 1), (2, 1, 1), (0, 1, 2)])
def test_a_broadcast_gradient(mine, name, shape):
    op, b = getattr(mine, name), np.array([[1.0, 2], [3, 4]])
    a, basis = np.ones(shape), np.eye(math.prod(shape)).reshape(math.prod(shape), *shape)
    expected = np.reshape([(each * b).sum() for each in basis], shape)
    np.testing.assert_array_equal(grad(lambda a: op(a, b).sum())(a), expected, strict=True)
    np.testing.assert_array_equal(jvp(lambda a: op(a, b), (a,), (2 * a,))[1], 2 * a * b)
    mapped = vmap(grad(lambda a, b: op(a, b).sum()), (None, 0))(a, np.stack([b, -b]))
    np.testing.assert_array_equal(mapped, [expected, -expected])
