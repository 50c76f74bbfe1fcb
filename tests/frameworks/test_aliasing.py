"""A wrapped result is new memory, as a ufunc's is, whatever the body returns."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


class Boxed:
    def __init__(self, value):
        self.value = value

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        found = ufunc(*(each.value for each in inputs), **options)
        return tuple(map(Boxed, found)) if ufunc.nout > 1 else Boxed(found)


def frame(**dtypes):
    return pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}).astype(dtypes)


def one_chunk(array):
    return da.from_array(array, -1).persist()


# How to make each, and how to reach what takes an assignment to its first element.
WRAPPERS = {
    "column": (lambda: frame()["a"], lambda x: x.iloc),
    "nullable": (lambda: frame(a="Float64")["a"], lambda x: x.iloc),
    "frame": (frame, lambda x: x.iloc),
    "mixed frame": (lambda: frame(a="f4"), lambda x: x.iloc),
    "DataArray": (lambda: xr.DataArray([1.0, 2.0]), lambda x: x.data),
    "Dataset": (lambda: xr.Dataset({"v": ("t", [1.0, 2.0])}), lambda x: x["v"].data),
    "other": (lambda: Boxed(np.array([1.0, 2.0])), lambda x: x.value),
    "masked": (lambda: Boxed(np.ma.array([1.0, 2.0], mask=[0, 1])), lambda x: x.value),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_writing_to_a_result_changes_nothing_else(ops, kind):
    make, items = WRAPPERS[kind]
    x, (a, b) = make(), ops.twins(make())
    y = ops.same(x)
    items(y)[0] = items(a)[0] = 99
    assert np.all(items(y)[0] == 99)
    assert np.all(items(x)[0] == items(make())[0])
    assert np.all(items(b)[0] == items(make())[0] + 1)


def test_a_broadcast_result_and_a_table_are_copied(ops):
    y, table = ops.filled(pd.Series([1.0, 2.0]), 5), {"y": np.zeros(2)}
    z = ops.looked_up(y, table)
    y.iloc[0] = z.iloc[0] = 99
    assert (y.tolist(), table["y"].tolist()) == ([99, 5], [0, 0])


def test_a_view_along_a_core_dimension(ops):
    x = xr.DataArray([1.0, 2.0])
    ops.backwards(x)[0] = 99
    assert x.values.tolist() == [1, 2]


def test_a_later_write_to_an_input_does_not_reach_an_immutable_result(ops):
    array = np.array([1.0, 2.0])
    results = ops.same(pl.Series(array)), ops.same(pd.Index(array, copy=False))
    array[0] = 99
    assert [each.to_list() for each in results] == [[1, 2], [1, 2]]


def test_the_chunks_of_dask(ops):
    def chunk(array):
        return array.persist().dask[array.name, 0]

    x = one_chunk(np.array([1.0, 2.0]))
    assert not np.shares_memory(chunk(ops.same(x)), chunk(x))


def test_a_new_result_is_not_copied(ops):
    class Table:
        def __getitem__(self, _):
            made = np.zeros((2, 2), order="F")
            self.address = made.ctypes.data
            return made

    y = ops.looked_up(xr.DataArray(np.ones((2, 2))), table := Table())
    assert y.data.ctypes.data == table.address


def test_out_stays_the_callers_array(ops):
    class Updated(Boxed):
        def __array_ufunc__(self, ufunc, method, *inputs):
            return ufunc(self.value, out=self.value)

    x = Updated(np.ones(2))
    assert ops.axpy(x, alpha=2) is x.value
