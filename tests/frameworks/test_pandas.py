"""Elementwise ops on pandas objects, against pandas' arithmetic and NumPy's ufuncs."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


S = pd.Series([1.0, -2.0, 3.0], list("cab"), name="s")
T = pd.Series([10.0, 20.0, 30.0], list("bcd"), name="t")
F = pd.DataFrame({"q": S, "p": S * 3})
G = pd.DataFrame({"p": T, "r": T * 5})


def assert_equal(found, expected):
    assert type(found) is type(expected)
    checks = {pd.Series: assert_series_equal, pd.DataFrame: assert_frame_equal}
    checks.get(type(found), assert_index_equal)(found, expected)


@pytest.mark.parametrize("x", [S, F, pd.Index(S), S.astype("f4"), S[:0], S.astype("Float64")])
def test_the_wrapper_is_kept(ops, x):
    assert_equal(ops.axpy(x, alpha=3), x * 3)
    assert_equal(ops.Axpy(alpha=3)(x, 1), x * 3 + 1)
    assert_equal(ops.axpy(np.ones(x.shape, "f4"), x, alpha=3), x + 3)
    square, cube, positive = ops.powers(x)
    assert_equal(square, x * x)
    assert_equal(cube, x * x * x)
    assert np.array_equal(positive, x > 0)


@pytest.mark.parametrize(("x", "y"), [(S, T), (F, G), (F.astype({"q": "f4"}), G)])
def test_labels_align_as_in_a_ufunc(ops, x, y):
    assert_equal(ops.add(x, y), np.add(x, 2 * y))


def test_an_index_counts_by_position_as_in_a_ufunc(ops):
    index = pd.Index(T)
    assert_equal(ops.add(S, index), np.fmax(S + 2 * T.to_numpy(), -index))


def test_three_operands_align(ops):
    assert_equal(ops.total([S, T, S[::-1]]), (S + T + S) / 2)
    mixed = F.astype({"q": "i8"})
    assert_equal(ops.total([mixed, G, F[::-1]]), (F + G + F) / 2)


def test_missing_values_stay_missing(ops):
    x = pd.Series([1, None, 2**60 + 1], dtype="Int64")
    assert_equal(ops.add(x, [1, 2, 3]), x + np.array([2, 4, 6]))
    assert_equal(ops.add(x, x[::-1]), x * 3)
    assert_equal(ops.powers(x)[2], x > 0)
    frame = pd.DataFrame({"x": x, "y": [0.5, 1.5, 2.5], "z": [1, 2, 2**60 + 1]})
    assert_equal(ops.add(frame, 1), frame + 2)
    assert_equal(ops.add(frame, frame[::-1]), frame * 3)
    assert_equal(ops.add(frame, np.arange(3)), frame + 2 * np.arange(3))


def test_repeated_labels_and_attrs(ops):
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5]}, ["r", "r"]).set_axis(["c", "c"], axis=1)
    frame.attrs["unit"] = "m"
    assert_equal(ops.add(frame, 1), frame + 2)
    assert ops.add(frame, 1).attrs == {"unit": "m"}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ops: ops.add(F, S), "add: 'y' is a Series beside a DataFrame"),
        (lambda ops: ops.flipped(S), "flipped: 'x' is a pandas Series.*any shape"),
        (lambda ops: ops.axpy([S, T]), "axpy: an item of 'x' is a pandas Series"),
        (lambda ops: ops.axpy(S, out=np.empty(3)), "axpy: 'x' is a pandas Series.*out="),
        (lambda ops: ops.axpy(np.ones(3), out=S), "axpy: 'out' must be a plain array"),
        (lambda ops: ops.bump(S, 1), "bump: 'x' must be a NumPy array"),
        (lambda ops: ops.bump(np.ones(3), S), "bump: 'by' is a pandas Series"),
        (lambda ops: ops.axpy(S, alpha=S), "axpy: 'alpha' is a pandas Series, but must be a float"),
        (lambda ops: ops.axpy(F, np.ma.ones(2)), "axpy: 'y' is a masked array"),
        (lambda ops: ops.axpy(pd.Series(["a"])), "axpy: 'x' must be an array"),
        (lambda ops: ops.axpy(pd.Series([1, None], dtype="category")), "'x' has missing values"),
        (lambda ops: ops.axpy(S, S.to_xarray()), "declined.*'x' .Series. and 'y' .DataArray."),
    ],
)
def test_refusals(ops, call, words):
    with pytest.raises(TypeError, match=words):
        call(ops)
