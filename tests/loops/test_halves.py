"""Kernels with loops that convert 16-bit floats as they go, against NumPy in float32."""

import ml_dtypes
import numpy as np
import pytest

import opgen
from formulas.test_halves import assert_rounded, draw, each_half

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True
ROW, GRID = "tensor[..., n]", "tensor[..., h, w]"
SPECS = {
    "turned": {
        "args": {"x": ROW, "c": "tensor[..., n // 2]"},
        "returns": {"y": ROW},
        "requires": "n % 2 == 0",
        "formula": "a, b = x[:n // 2], x[n // 2:]\ny = concatenate([a * c - b, b * c + a])",
    },
    "stencil": {
        "args": {"u": GRID},
        "returns": {"y": "tensor[..., h - 1, w - 2]"},
        "formula": "y = u[1:, 2:] - 2 * u[:-1, :-2] + u[0, 0]",
    },
    "with_ends": {
        "args": {"x": ROW},
        "returns": {"y": ROW},
        "formula": "y = pad(x, (3, 0))[:n] + x\ny[0] = x[n - 1] * 3",
    },
    "added_twice": {
        "args": {"x": ROW},
        "returns": {"y": ROW},
        "formula": "y = x * 3\nfor i in range(1, n):\n    y[i] += x[i - 1]",
    },
    "product": {
        "args": {"m": GRID, "v": "tensor[w]"},
        "returns": {"y": "tensor[..., h]"},
        "formula": "y = m @ v",
    },
}
RNG = np.random.default_rng(0)


def wide(*arrays):
    return [each.astype(np.float32) for each in arrays]


def turned(x, c):
    a, b = np.split(x, 2, axis=-1)
    return np.concatenate([a * c - b, b * c + a], axis=-1)


def whole(dtype, *shape):
    return RNG.integers(-3, 4, shape).astype(dtype)


@each_half
@pytest.mark.parametrize("n", [6, 64, 66, 130, 200_006])
def test_short_and_long_slices(ops, half, n):
    x, c = draw(half, 5, n), draw(half, n // 2)
    assert_rounded(ops.turned(x, c), turned(*wide(x, c)), half)


@each_half
@np.errstate(all="ignore")
def test_every_value(ops, half):
    x = np.arange(2**16, dtype=np.uint16).view(half)
    c = RNG.permutation(x)[: 2**15]
    assert_rounded(ops.turned(x, c), turned(*wide(x, c)), half)


@each_half
def test_some_operands_need_a_buffer(ops, half):
    x, c = draw(half, 3, 300), draw(half, 3, 150)
    strided = draw(half, 3, 600)[:, ::2]
    for args in (strided, c), (x, strided[:, :150]), (x, *wide(c)), (x[:, ::-1], c[0]):
        assert_rounded(ops.turned(*args), turned(*wide(*args)), args[1].dtype)
    assert_rounded(ops.turned(x, c, out=strided), turned(*wide(x, c)), half)
    expected = turned(*wide(x, c))
    assert_rounded(ops.turned(x, c, out=x), expected, half)


def test_both_kinds_in_one_call(ops):
    x, c = draw(np.float16, 300), draw(ml_dtypes.bfloat16, 150)
    assert_rounded(ops.turned(x, c), turned(*wide(x, c)), np.float32)


@each_half
@pytest.mark.parametrize("shape", [(2, 9, 11), (3, 70), (400, 701)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_grid(ops, half, shape, order):
    given = np.asarray(draw(half, *shape), order=order)
    [u] = wide(given)
    assert_rounded(ops.stencil(given), u[..., 1:, 2:] - 2 * u[..., :-1, :-2] + u[..., :1, :1], half)


@each_half
def test_reads_past_an_end_and_single_elements(ops, half):
    given = draw(half, 4, 133)
    [x] = wide(given)
    expected = np.pad(x, ((0, 0), (3, 0)))[:, :133] + x
    expected[:, 0] = x[:, -1] * 3
    assert_rounded(ops.with_ends(given), expected, half)


@each_half
def test_a_result_that_is_added_to_is_rounded_once(ops, half):
    given = draw(half, 4, 133)
    [x] = wide(given)
    expected = x * 3
    expected[:, 1:] += x[:, :-1]
    assert_rounded(ops.added_twice(given), expected, half)


@each_half
def test_a_sum(ops, half):
    m, v = whole(half, 2, 37, 1001), whole(half, 1001)
    assert_rounded(ops.product(m, v), np.matmul(*wide(m, v)), half)


@each_half
@pytest.mark.parametrize("loops", [(), (9,)])
def test_a_gradient_and_a_summed_one(ops, half, loops):
    given = whole(half, 9, 300), whole(half, *loops, 150), whole(half, 9, 300)
    found = opgen.vjp(ops.turned, *given[:2])[1](given[2])
    x, c, g = wide(*given)
    (a, b), (p, q) = np.split(x, 2, axis=1), np.split(g, 2, axis=1)
    assert_rounded(found[0], np.concatenate([p * c + q, q * c - p], axis=1), half)
    assert_rounded(found[1], p * a + q * b if loops else (p * a + q * b).sum(0), half)
