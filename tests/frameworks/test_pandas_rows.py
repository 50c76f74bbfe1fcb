"""Ops with a core dimension on pandas objects, against pandas' own methods."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from frameworks.wrapped_ops import build
from opgen_ops import Softmax, argmax, cum_sum, rms_norm, softmax


@pytest.fixture
def ops(builder):
    return build(builder)


S = pd.Series([1.0, -2.0, 4.0, 3.0], list("cabd"), name="s")
S.attrs["unit"] = "m"
F = pd.DataFrame({"q": S, "p": S**2, "r": 1 - S}).rename_axis(index="row", columns="kind")
MIXED = F.astype({"q": "f4", "p": "Float64"}).assign(z=F.q.astype("f4") * 2)
SERIES = [
    S,
    S.set_axis(list("aabb")),
    S.set_axis(pd.MultiIndex.from_product([["x", "y"], [2, 1]], names=["k", "j"])),
    S.set_axis([np.nan, 1, 2, np.nan]),
    S.astype("f4"),
    S.astype("Float32"),
    S[::-2],
]


def shares(x):
    return np.exp(x) / np.exp(x).sum()


@pytest.mark.parametrize("s", SERIES)
def test_a_series_keeps_its_index_and_name(ops, s):
    for axis in 0, -1, "index":
        centred, level = ops.centre(s, axis=axis)
        assert_series_equal(centred, s - s.mean())
        assert centred.attrs == {"unit": "m"}
        assert (type(level), level) == (type(s.mean()), s.mean())
    assert_series_equal(ops.centre(s, s.rename("other"))[0], s * s - (s * s).mean())
    assert_series_equal(s.pipe(Softmax()), shares(s))


def test_a_series_beside_plain_values(ops):
    weight = np.arange(4.0)
    assert_series_equal(ops.weigh(S, weight, 0), S * weight)
    assert_series_equal(ops.weigh([*weight], S, "index"), S * weight)
    assert_series_equal(ops.weigh(S, pd.Index(weight), 0), S * weight)
    assert_series_equal(ops.scaled(S, 2), S / 2)
    assert_series_equal(rms_norm(S, weight, 0), S / (S * S).mean() ** 0.5 * weight)


@pytest.mark.parametrize("taps", [[1, 2], pd.Series([1, 2], ["now", "before"], name="taps")])
def test_a_weight_with_a_dimension_of_its_own(ops, taps):
    assert_series_equal(ops.smoothed(S, taps), S + 2 * S.shift(fill_value=0))


def test_a_return_of_another_length_has_no_labels(ops):
    found = ops.lagged(S, 1)
    assert type(found) is np.ndarray and found.tolist() == S.diff()[1:].tolist()
    assert type(ops.smoothed([1, 2, 3, 4], S)) is np.ndarray  # as long as S only by chance
    assert_frame_equal(ops.lagged(F, 1, 0), F.diff()[1:].reset_index(drop=True))
    assert_frame_equal(ops.lagged(F, 1, 1), F.diff(axis=1).iloc[:, 1:].set_axis(range(2), axis=1))


def test_a_result_is_new_memory(ops):
    for x in S.copy(), F.copy():
        found = ops.backwards(x) if x.ndim == 1 else ops.weigh(x, np.ones(4), 0)
        found.iloc[0] = 99
        assert not (x == 99).any(axis=None)


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "UInt8", "Sparse[float64]"])
def test_a_missing_value_is_nan_to_the_op(ops, dtype):
    s = pd.Series([3, 1, None, 2], list("wxyz"), dtype)
    kept = "float64" if "Sparse" in dtype else "Float64"
    expected = pd.Series([3, 4, None, None], s.index, kept)
    assert_series_equal(cum_sum(s, 0), expected)
    assert_frame_equal(cum_sum(s.to_frame(), 0), expected.to_frame())
    level = ops.centre(s)[1]
    assert np.isnan(level) if kept == "float64" else level is pd.NA


def test_integers_stay_exact():
    s = pd.Series([2**60, 1], dtype="Int64")
    assert_series_equal(cum_sum(s, 0), s.cumsum())
    frame = pd.DataFrame({"a": [2**60, 1], "b": [0.5, 1], "c": s, "d": [3, 4]})
    assert_frame_equal(cum_sum(frame, 0), frame.cumsum())


@pytest.mark.parametrize("frame", [F, MIXED, F.astype("Float64"), F.set_axis([*"aab"], axis=1)])
def test_a_frame_down_its_columns(ops, frame):
    for axis in 0, -2, "index":
        centred, level = ops.Centre(axis)(frame)
        assert_frame_equal(centred, frame.apply(lambda column: column - column.mean()))
        assert_series_equal(level, frame.mean())
    assert_frame_equal(frame.pipe(cum_sum, "index"), frame.cumsum())
    assert_frame_equal(frame.apply(softmax), frame.apply(shares))


@pytest.mark.parametrize(("frame", "dtype"), [(F, "f8"), (MIXED, "Float64")])
def test_a_frame_along_its_rows(ops, frame, dtype):
    alike = frame.astype(dtype)
    for axis in 1, -1, "columns":
        centred, level = ops.centre(frame, axis=axis)
        assert_frame_equal(centred, alike.sub(alike.mean(axis=1), axis=0))
        assert_series_equal(level, alike.mean(axis=1))
    assert_frame_equal(frame.pipe(softmax), alike.apply(shares, axis=1))
    assert_frame_equal(frame.apply(softmax, axis=1), alike.apply(shares, axis=1))


@pytest.mark.parametrize("frame", [F, MIXED])
@pytest.mark.parametrize("axis", [0, 1])
def test_other_arguments_beside_a_frame(ops, frame, axis):
    along, across = (pd.Series(np.arange(1.0, len(a) + 1), a) for a in frame.axes[:: 1 - 2 * axis])
    wide = frame.astype("f8")
    pairs = [
        (ops.weigh(frame, along, axis), wide.mul(along, axis=axis)),
        (ops.weigh(frame, along.to_numpy(), axis), wide.mul(along, axis=axis)),
        (ops.scaled(frame, across, axis), wide.mul(across / wide.max(axis=axis), axis=1 - axis)),
        (ops.centre(frame, frame, axis)[1].to_frame(), (wide**2).mean(axis=axis).to_frame()),
        (ops.centre(wide.values, frame, axis)[1].to_frame(), (wide**2).mean(axis=axis).to_frame()),
    ]
    for found, expected in pairs:
        assert_frame_equal(found.astype("f8"), expected)


def test_empty_frames():
    for frame in F[:0], F[[]], MIXED[:0]:
        assert_frame_equal(cum_sum(frame, 0), frame.cumsum())
    assert cum_sum(MIXED[:0], 1).shape == (0, 4)


def test_groups_and_windows(ops):
    keys = ["u", "v", "u", "v"]
    for x in S, F:
        groups = x.groupby(keys)
        assert groups.transform(softmax).round(9).equals(groups.transform(shares).round(9))
        assert (groups.agg(argmax) == groups.agg(lambda g: g.argmax())).all(axis=None)
        assert groups.apply(cum_sum, 0).equals(groups.apply(lambda g: g.cumsum()))
        assert x.rolling(3).apply(argmax).equals(x.rolling(3).apply(np.argmax, raw=True))


def test_transform_stays_with_the_columns_whatever_the_first_group_is():
    groups = F[["q"]].groupby([0, 1, 1, 1])  # one number, so both axes give 1
    assert_frame_equal(groups.transform(softmax), groups.transform(lambda g: shares(g)))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda ops: ops.centre(S, S.sort_index()), ValueError, r"labels of 'x'.*\['a'\] for its"),
        (lambda ops: ops.centre(S, S.rename({"b": 0})), ValueError, r"\[0\] for its \['b'\]"),
        (lambda ops: ops.centre(S, S[1:]), ValueError, "'weight' must .* has 3 for its 4"),
        (lambda ops: ops.centre(F, S), ValueError, "'weight' must have the labels of 'x'"),
        (lambda ops: ops.centre(F, F.iloc[:, ::-1], 0), ValueError, "must have the labels"),
        (lambda ops: ops.scaled(F, S, 0), ValueError, "'by' must have the labels of 'x'"),
        (lambda ops: ops.scaled(F, np.ones((2, 3)), 0), ValueError, "DataFrame's 3 columns"),
        (lambda ops: ops.centre(S, np.ones(3)), ValueError, "'weight' must have the shape"),
        (lambda ops: ops.centre(S, axis="columns"), ValueError, "a Series has only 'index'$"),
        (lambda ops: ops.centre(F, axis="row"), ValueError, "only 'index' and 'columns'"),
        (lambda ops: ops.centre(F, axis=2), ValueError, "'axis' is 2"),
        (lambda ops: ops.centre(S, axis=1), ValueError, "'axis' is 1"),
        (lambda ops: ops.centre(S, np.ones((2, 4))), TypeError, "'weight' has the loop dim"),
        (lambda ops: ops.scaled(S, S), TypeError, "'by' has the loop dimensions"),
        (lambda ops: ops.backwards(F), TypeError, "'x' is a pandas DataFrame.*apply"),
        (lambda ops: ops.product(F, F.T), TypeError, "'a' is a pandas DataFrame, but has 2 core"),
        (lambda ops: ops.centre(pd.Index(S)), TypeError, "'x' is a pandas Index"),
        (lambda ops: ops.centre(F.assign(s="a"), axis=0), TypeError, "'x' in the column 's'"),
        (lambda ops: ops.centre(F.astype(object)), TypeError, "'x' in the column 'q'"),
        (lambda ops: ops.centre(S, S.index), TypeError, "'weight' must be an array of numbers"),
        (lambda ops: ops.centre(S, S.to_xarray()), TypeError, "DataArray, beside a pandas"),
        (lambda ops: ops.centre(S, da.ones(4)), TypeError, "Dask Array, beside a pandas"),
        (lambda ops: ops.centre(S, np.ma.ones(4)), TypeError, "a masked array needs"),
        (lambda ops: ops.centre(S.where(S > 0).astype("category")), TypeError, "missing values"),
        (lambda ops: ops.centre(pd.Series([True, None], dtype="boolean")), TypeError, "fillna"),
        (lambda ops: ops.centre(pd.Series([2**60, None], dtype="Int64")), TypeError, "fillna"),
    ],
)
def test_refusals(ops, call, kind, words):
    with pytest.raises(kind, match=words):
        call(ops)
