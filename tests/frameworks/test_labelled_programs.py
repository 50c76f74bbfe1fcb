"""Users' own ops on labelled data: the gallery's, a loaded one, and one of a function."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from pandas.testing import assert_frame_equal, assert_series_equal

import opgen_build
from support import ROOT

VALUES = np.random.default_rng(0).normal(size=(40, 3))
VALUES[VALUES > 1] = np.nan
FRAME = pd.DataFrame(VALUES, pd.date_range("2020", periods=40, name="time"), list("abc"))
FRAME = FRAME.rename_axis(columns="site")
KEYS = np.r_[0, np.arange(39) % 3 + 1]  # the first group has one row


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def ewma(cache):
    specs = yaml.safe_load((ROOT / "examples/gallery/op_specs/data.yaml").read_text())
    return opgen_build.load(yaml.safe_dump({"ewma": specs["ewma"]}, sort_keys=False)).ewma


def pandas_own(x):
    return x.ewm(alpha=0.3, adjust=False, ignore_na=True).mean()


def test_the_gallerys_mean_on_a_series_and_a_frame(ewma):
    assert_series_equal(ewma(FRAME.a, 0.3), pandas_own(FRAME.a))
    assert_series_equal(ewma(FRAME.a.astype("Float64"), 0.3), pandas_own(FRAME.a).astype("Float64"))
    assert_frame_equal(FRAME.apply(ewma, alpha=0.3), pandas_own(FRAME))
    assert_frame_equal(ewma(FRAME, 0.3, "index"), pandas_own(FRAME))


def test_the_gallerys_mean_by_group(ewma):
    expected = pandas_own(FRAME.groupby(KEYS)).droplevel(0).reindex(FRAME.index)
    assert_series_equal(FRAME.a.groupby(KEYS).transform(ewma, alpha=0.3), expected.a)
    for columns in ["a"], ["a", "b", "c"]:
        found = FRAME[columns].groupby(KEYS).transform(ewma, alpha=0.3)
        assert_frame_equal(found, expected[columns])


def test_the_gallerys_mean_along_a_dimension_of_a_chunked_array(ewma):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        found = ewma(xr.DataArray(FRAME).chunk(site=2), 0.3, axis="time")
    assert found.chunks == ((40,), (2, 1))
    xr.testing.assert_allclose(found.compute(), xr.DataArray(pandas_own(FRAME)))


@pytest.mark.slow
def test_an_op_of_a_function():
    @opgen_build.op("(n)->(n)")
    def running(x):
        return np.cumsum(x)

    frame = FRAME.fillna(0)
    dataset = frame.to_xarray().assign(crs=7)  # first, so that it starts a build
    expected = frame.cumsum().to_xarray().assign(crs=7)
    xr.testing.assert_allclose(running(dataset.chunk()).compute(), expected)
    assert_frame_equal(frame.groupby(KEYS).transform(running), frame.groupby(KEYS).cumsum())
    gaps = pd.Series([1, 2, None], list("xyz"), "Int64", "gaps")
    assert_series_equal(running(gaps), gaps.cumsum().astype("Float64"))
    assert_series_equal(running(gaps[:2]), gaps[:2].cumsum())
