"""Long sums do not stall, and no count or position is held in 32 bits."""

import numpy as np
import pytest

import opgen
from calls.arrays import BFLOAT16, assert_same

pytestmark = pytest.mark.slow

HUGE = 2**31 + 3


@pytest.mark.parametrize("step", [1, 2])
def test_long_sums(package, step):
    x = np.ones(step * (2**24 + 8), "f4")[::step]
    assert package.total(x) == 16777224


def test_long_sums_of_16_bit_floats(package):
    assert package.total(np.ones(60_000, "f2")) == 60_000
    assert package.total(np.ones(2**17, BFLOAT16)) == 2**17


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 8191, 8192, -1])
def test_special_values_in_a_split_row(native, special, position):
    x = np.ones(40_000, "f4")
    x[position] = special
    assert_same(native.total(x), np.float32(special))
    with np.errstate(invalid="ignore"):
        expected = x - x.max()
    assert_same(native.drain_formula(x, 0), expected)


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16], ids=str)
def test_long_sums_in_a_gradient(package, dtype):
    rows = 2**24 + 8 if dtype == "f4" else 2**17
    x = np.broadcast_to(np.ones((), dtype), (rows, 1))
    _, pull_back = opgen.vjp(lambda w, s: package.weighted(x, w, s)[1], x[0], x[0, 0])
    assert [float(part.sum()) for part in pull_back(x[:, 0])] == [rows, rows]


@pytest.fixture
def marked():
    """Zeros, and a 7 at the very end. Pages that are never written take no memory."""
    x = np.zeros(HUGE, "i1")
    x[-1] = 7
    return x


def test_a_huge_row(native, marked):
    assert native.total(np.broadcast_to(np.int8(1), HUGE)) == HUGE
    assert native.last_nonzero_formula(marked) == HUGE - 1


def test_a_huge_row_in_a_cython_body(native, marked):
    assert native.last_nonzero_cython(marked) == HUGE - 1


def test_a_huge_loop(native, marked):
    opgen.set_num_threads(1)  # so that the kernel gets it all as one tile
    y = native.convert_formula(marked)
    assert (y[-1], np.count_nonzero(y)) == (7, 1)


def test_a_huge_row_in_a_backward_kernel(native):
    x = np.broadcast_to(np.float32(2), HUGE)
    assert opgen.grad(lambda s: native.tail_sum(x, s))(np.float32(1)) == 4


def test_more_elements_than_can_be_counted(native):
    x = np.broadcast_to(np.int8(1), 2**63 - 1)
    with pytest.raises(ValueError, match=r"^total: its arguments broadcast to too many elements"):
        native.total(x)


def test_offsets_beyond_2_to_the_32_bytes(native):
    x = np.zeros((3, 2**29 + 8), "f4")[:, :2]  # pages that are never touched take no memory
    x[:] = [[1, 2], [3, 4], [5, 6]]
    assert native.total(x).tolist() == [3, 7, 11]
    assert native.reverse(x, 0).tolist() == [[5, 6], [3, 4], [1, 2]]
