"""Elementwise ops on Polars' series and expressions, against Polars' own arithmetic."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import opgen_ops
from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


S = pl.Series("s", [1.0, -2.0, None])
T = pl.Series("t", [None, 2**60 + 1, 3])


@pytest.mark.parametrize("x", [S, S.cast(pl.Float32), S[:2], S[:0], pl.concat([S, S])])
def test_names_dtypes_and_nulls_are_kept(ops, x):
    assert_series_equal(ops.axpy(x, 1, alpha=3), x * 3 + 1)
    assert_series_equal(ops.axpy(np.ones(len(x), "f4"), x, alpha=3), x + 3)
    for found, expected in zip(ops.powers(x), (x * x, x * x * x, x > 0), strict=True):
        assert_series_equal(found, expected)


def test_several_series(ops):
    assert_series_equal(ops.add(T, T), T * 3)
    assert_series_equal(ops.add(S, T), S + 2 * T)
    assert_series_equal(ops.add(S, T[2:]), S + 6)
    assert_series_equal(opgen_ops.select(S > 0, 1.0, S), S.clip(upper_bound=1))


def test_expressions(ops):
    frame, s, t = pl.DataFrame([S, T]), pl.col("s"), pl.col("t")
    found = frame.lazy().select(a=ops.axpy(s, alpha=3), b=ops.add(s, t)).collect()
    assert_frame_equal(found, frame.select(a=s * 3, b=s + 2 * t))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ops: ops.centre(S), "centre: 'x' is a Polars Series, but the op is not element"),
        (lambda ops: ops.axpy(pl.Series([datetime.date.min])), "axpy: 'x' .* dtype Date"),
        (lambda ops: ops.axpy(pl.Series(["a"])), "axpy: 'x' .* dtype String"),
        (lambda ops: ops.axpy(S, np.ones((3, 1))), "axpy: 'y' must have rank 0 or 1"),
        (lambda ops: ops.axpy(S, pd.Series([1.0, 2.0, 3.0])), "axpy: the call was declined"),
        (lambda ops: ops.total([S, 1j]), "total: a result is complex128"),
        (lambda ops: ops.powers(pl.col("s")), "powers: a Polars Expr cannot stand for several"),
    ],
)
def test_refusals(ops, call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(ops)
