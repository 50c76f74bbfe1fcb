"""A mask is kept, or the call is refused."""

import numpy as np
import pytest

from calls.arrays import FLOATS, LAYOUTS, assert_same


def test_masks_are_kept(package):
    x = np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])
    for op in package.gelu, package.bessel_j0:
        op(x.data)  # a plan for plain arrays must not serve masked ones
        assert op(x).mask.tolist() == [False, True, False]
        assert_same(op(x).compressed(), op(x.compressed()))
    y = package.axpy_formula(x, np.ma.array([[1.0], [2.0]], mask=[[1], [0]]))
    assert y.tolist() == [[None, None, None], [3.0, None, 5.0]]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_masks_are_kept_by_any_elementwise_body(ops, dtype):
    values, mask = np.arange(6).reshape(2, 3).astype(dtype), np.eye(2, 3, dtype=bool)
    for layout in LAYOUTS:
        x = np.ma.array(layout(values), mask=layout(mask))
        z = ops.axpy(x, 1)
        assert_same(z.mask, mask)
        assert_same(z.data[~mask], np.array([2, 3, 4, 6], dtype))
        assert not np.shares_memory(z.mask, x.mask)


def test_each_result_has_a_mask_of_its_own(package):
    c, d = package.swap(np.ma.array([1, 2], "f4", mask=[0, 1]), np.float32(5))
    c[0] = np.ma.masked
    assert d.tolist() == [1, None]


def test_the_masked_constant(ops):
    assert ops.axpy(np.ma.masked, np.ones(2)).tolist() == [None, None]


def test_a_chosen_fill_value_is_kept(ops):
    x = np.ma.array([1.0, 2.0], mask=[0, 1], fill_value=-999)
    assert ops.axpy(x, 1).filled().tolist() == [2, -999]
    assert ops.convert(x, "uint8").tolist() == [1, None]


def test_results_that_cannot_be_masked(plain):
    with pytest.raises(TypeError, match=r"^all_positive: a masked array needs an elementwise op"):
        plain.all_positive(np.ma.array([1, -1], mask=[0, 1]))


def test_a_mask_that_a_body_makes_is_not_dropped(plain):
    for _ in range(2):  # with and without a plan
        with pytest.raises(TypeError, match=r"^masked_log: the body gave 'y' a mask"):
            plain.masked_log(np.array([1.0, -1]))
