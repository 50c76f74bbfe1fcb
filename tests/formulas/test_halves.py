"""Kernels that convert 16-bit floats as they go, against NumPy's arithmetic in float32."""

import ml_dtypes
import numpy as np
import pytest

import opgen

ROW = "tensor[..., n]"
SPECS = {
    "mix": {
        "args": {"a": "tensor", "b": "tensor"},
        "returns": {"y": "tensor"},
        "formula": "y = a * b + a",
    },
    "scaled": {
        "args": {"x": ROW, "w": ROW, "shift": "tensor"},
        "returns": {"y": ROW, "top": "tensor"},
        "formula": "top = max(x)\ny = (x - top) * w + shift",
    },
}
RNG = np.random.default_rng(0)
each_half = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])


def draw(dtype, *shape):
    return RNG.normal(size=shape).astype(dtype)


def assert_rounded(found, exact, dtype):
    assert found.dtype == dtype
    np.testing.assert_array_equal(found.astype(np.float32), exact.astype(dtype).astype(np.float32))


@each_half
@np.errstate(all="ignore")
def test_every_value(ops, half):
    a = np.arange(2**16, dtype=np.uint16).view(half)[1:]
    b = RNG.permutation(a)
    wide = a.astype(np.float32)
    assert_rounded(ops.mix(a, b), wide * b.astype(np.float32) + wide, half)


@each_half
def test_some_operands_need_a_buffer(ops, half):
    a, others = draw(half, 3, 300), (draw(half, 3, 600)[:, ::2], draw(half, 3, 1), draw(half, 300))
    wide = a.astype(np.float32)
    for b in *others, draw(np.float32, 3, 300):
        assert_rounded(ops.mix(a, b), wide * b.astype(np.float32) + wide, b.dtype)
    assert_rounded(ops.mix(a, a, out=a), wide * wide + wide, half)


@each_half
@pytest.mark.parametrize("n", [16, 24, 257, 1000, 40_001])
def test_rows(ops, half, n):
    args = draw(half, 19, n), draw(half, n), draw(half, 19)
    x, w, shift = (each.astype(np.float32) for each in args)
    y, top = ops.scaled(*args)
    assert_rounded(top, x.max(1), half)
    assert_rounded(y, (x - x.max(1, keepdims=True)) * w + shift[:, None], half)


@each_half
def test_a_gradient_and_a_summed_one(ops, half):
    a, b, g = (RNG.integers(-3, 4, shape).astype(half) for shape in [(9, 300), 300, (9, 300)])
    found = opgen.vjp(ops.mix, a, b)[1](g)
    a, b, g = (each.astype(np.float32) for each in (a, b, g))
    assert_rounded(found[0], g * (b + 1), half)
    assert_rounded(found[1], (g * a).sum(0), half)
