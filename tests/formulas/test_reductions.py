"""Reductions along the core dimension."""

import math

import mpmath
import numpy as np
import pytest

from formulas.kit import FLOATS, INTEGERS, assert_close, assert_same, constant, several

pytestmark = pytest.mark.slow

REDUCTIONS = ("sum", "prod", "max", "min", "mean")
ALL = [f"{name}(x)" for name in REDUCTIONS]
SPECS = {
    "floats": several(ALL, "x:", FLOATS, make=constant),
    "integers": several(
        ALL,
        "x:",
        [f"{dtype} -> int64, int64, {dtype}, {dtype}, float64" for dtype in (*INTEGERS, "bool")],
        make=constant,
    ),
    "without_extremes": several(["sum(x)", "prod(x)", "mean(x)"], "x:", FLOATS, make=constant),
    "rectified": constant("y = maximum(x, 0)", dtypes=FLOATS),
    "from_bits": constant("y = sum(x * 2 ** (n - 1 - arange(n)))", "x:", dtypes="int64"),
    "standardized": constant(
        """
centred = x - mean(x)
y = centred / sqrt(mean(centred**2)) + exp(centred - max(centred)) * b
place = sum(arange(n) * (x == max(x)))
""",
        "x: b",
        "y: place",
        attributes={"axis": {"dtype": "int", "default": -1}},
        along="axis",
    ),
}
LENGTHS = (1, 2, 3, 7, 8, 9, 16, 17, 67, 128, 129, 257, 1000, 70_001)


@pytest.mark.parametrize("dtype", FLOATS)
def test_reductions_of_floats(ops, dtype):
    random, eps = np.random.default_rng(0), np.finfo(dtype).eps
    for length in LENGTHS:
        x = (1 + random.normal(size=(3, length)) / 1000).astype(dtype) * [[1], [-1], [1]]
        total, product, largest, smallest, mean = ops.floats(x.astype(dtype))
        exact = np.array([math.fsum(row) for row in x])
        assert_close(total, exact, rtol=2 * eps)
        assert_close(mean, exact / length, rtol=2 * eps)
        assert_close(product, x.prod(-1), rtol=4 * eps * length**0.5)
        assert_same(largest, x.max(-1).astype(dtype))
        assert_same(smallest, x.min(-1).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_special_value_counts_at_every_position(ops, dtype, special):
    long = np.ones((3, 70_001), dtype)
    long[[0, 1, 2], [0, 30_000, -1]] = special
    for x in np.where(np.eye(67), special, 1).astype(dtype), long:
        for name, actual in zip(REDUCTIONS, ops.floats(x), strict=True):
            assert_same(actual, getattr(np, name)(x, -1))
        assert_same(ops.rectified(x), np.maximum(x, 0))


def test_opposite_infinities_sum_to_nan(ops):
    x = np.zeros(1000)
    x[[3, 900]] = np.inf, -np.inf
    assert np.isnan(ops.floats(x)[0])


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
def test_reductions_of_integers_widen_and_wrap(ops, dtype):
    random = np.random.default_rng(0)
    for length in LENGTHS:
        x = random.integers(-(2**63), 2**63, (4, length))
        x = x % [[2], [1], [50], [2]] == 0 if dtype == "bool" else (x | 1).astype(dtype)
        total, product, largest, smallest, mean = ops.integers(x)
        assert_same(total, x.sum(-1).astype(np.int64))
        assert_same(product, x.prod(-1).astype(np.int64))
        assert_same(largest, x.max(-1))
        assert_same(smallest, x.min(-1))
        assert_close(mean, x.mean(-1), atol=1e-14 * float(x.max()))


def test_an_empty_row_has_the_identity(ops):
    assert_same(ops.without_extremes(np.ones((2, 0))), np.repeat([[0], [1], [np.nan]], 2, 1))


def test_an_empty_row_has_no_extreme(ops):
    with pytest.raises(ValueError, match=r"floats: .*an empty row has no m"):
        ops.floats(np.ones((2, 0)))
    assert ops.floats(np.ones((0, 2)))[2].shape == (0,)


@pytest.mark.parametrize("step", [1, 2])
def test_a_long_sum_does_not_stall(ops, step):
    count = 2**24 + 8
    assert ops.without_extremes(np.ones(count * step, np.float32)[::step])[0] == count


@pytest.mark.parametrize("length", [2, 67, 70_001])
def test_sweeps_pass_values_on(ops, length):
    random = np.random.default_rng(0)
    x, b = random.normal(size=(length, 3)), random.normal(size=3)
    y, place = ops.standardized(x, b, axis=0)
    assert_close(y, (x - x.mean(0)) / x.std(0) + np.exp(x - x.max(0)) * b, atol=1e-12)
    assert_same(place, x.argmax(0).astype(float))


@pytest.mark.parametrize("bits", ["1", "101", "1101001", "10110011101"])
def test_no_position_past_the_end_of_a_row_can_raise(ops, bits):
    assert ops.from_bits(np.array([*map(int, bits)])) == int(bits, 2)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("by_columns", [False, True])
def test_a_product_in_range_has_no_part_out_of_range(ops, dtype, by_columns):
    limits = np.finfo(dtype)
    rows = [[1e-3, 10, 10, 10] * 15, [2, 0.5] * 128, [2, -0.5] * 20_000, [2, 0.5] * 3]
    rows += [[limits.max, limits.smallest_subnormal, 3, 1, 1] * 5, [1.3, 1 / 1.3] * 4000]
    for row in (np.array(row, dtype) for row in rows):
        x = np.tile(row, (17, 1)).copy("F" if by_columns else "C")
        exact = float(mpmath.fprod(map(float, row)))
        assert_close(ops.floats(x)[1], np.full(17, exact), rtol=len(row) * limits.eps)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [3, 40, 70_001])
def test_a_product_at_the_ends_of_the_range(ops, dtype, length):
    limits = np.finfo(dtype)
    top, least = limits.max, limits.smallest_subnormal
    ends = [
        [top, 1, 1],
        [top, -2, 1],
        [least, 3, 1],
        [least, -0.25, 1],
        [top, 0, 2],
        [np.inf, 0, 1],
    ]
    x = np.ones((3 * len(ends), length), dtype)
    x[:, [0, length // 2, -1]] = ends * 3
    assert_same(ops.floats(x)[1], np.array([top, -np.inf, 3 * least, 0, 0, np.nan] * 3, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_sum_that_cancels_keeps_its_bound(ops, dtype):
    random = np.random.default_rng(0)
    for pairs in 8, 500, 50_000:
        x = (random.uniform(0, 1e6, (20, pairs, 1)) * [1, -1]).reshape(20, -1).astype(dtype)
        x[:, 0] += 1
        errors = ops.floats(x)[0] - [math.fsum(row) for row in x]
        assert (abs(errors) <= 12 * np.finfo(dtype).eps * abs(x).sum(-1)).all()
