"""Python's threads compete for the pool, with each way that a call has of sharing its work.

Here a race would have to spoil a result. `scripts/sanitize --threads` finds the others too.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
import yaml
from numpy.testing import assert_allclose

import opgen
import opgen_ops
from loops.signatures import spec
from opgen_build import load

pytestmark = pytest.mark.slow

SPECS = {
    "scatter": spec("x[n] ids[n]:int64 -> y[7] s", "y[ids[i]] += x[i]\ns = sum(x[1:])"),
    "gather": spec("table[!m] ids[n]:int64 -> y[n]", "t = sort(table)\ny = t[ids] ** 2"),
}
RNG = np.random.default_rng(0)
# Many slices, a few, and one whose own loops are shared.
SHAPES = [(600, 500), (2, 150_000), (300_000,)]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CFLAGS", f"{os.environ.get('CFLAGS', '')} -O0")
        yield load(yaml.safe_dump(SPECS, sort_keys=False))


def compete(check):
    """Alone, then among other callers, and with a pool whose size changes between calls."""

    def turn(number):
        opgen.set_num_threads(2 + number % 3)
        check()

    turn(2)
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(turn, range(6)))


def assert_near(actual, expected):
    assert_allclose(actual, expected, 1e-9, 1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_and_the_summed_gradient_of_a_weight(shape):
    x, weight = RNG.normal(size=shape), RNG.normal(size=shape[-1])
    scaled, shares = x / np.sqrt(np.mean(x * x, -1, keepdims=True)), scipy.special.softmax(x, -1)

    def check():
        assert_near(opgen_ops.softmax(x), shares)
        slope = opgen.grad(lambda weight: opgen_ops.rms_norm(x, weight, 0.0).sum())(weight)
        assert_near(slope, np.atleast_2d(scaled).sum(0))

    compete(check)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_scatter_and_a_total(loops, shape):
    x, ids = RNG.normal(size=shape), RNG.integers(7, size=shape)
    sums = np.stack([np.sum(x, -1, where=ids == at) for at in range(7)], -1)

    def check():
        y, s = loops.scatter(x, ids)
        assert_near(y, sums)
        assert_near(s, x[..., 1:].sum(-1))

    compete(check)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_gradient_of_a_gather(loops, shape):
    table, ids = np.arange(50.0), RNG.integers(50, size=shape)
    gradient = opgen.grad(lambda table: loops.gather(table, ids).sum())
    compete(lambda: assert_near(gradient(table), 2 * table * np.bincount(ids.ravel())))


@pytest.mark.parametrize("shape", SHAPES)
def test_errors_on_several_threads_at_once(loops, shape):
    table, ids = np.arange(50.0), RNG.integers(50, size=shape)
    damaged = ids.copy()
    damaged.flat[20_000::20_000] = 50

    def check():
        with pytest.raises(IndexError, match="gather: index 50 is out of range"):
            loops.gather(table, damaged)
        with pytest.raises(IndexError, match="scatter: index 50 is out of range"):
            loops.scatter(np.ones(shape), np.where(damaged == 50, 50, 0))
        assert_near(loops.gather(table, ids), ids**2)

    compete(check)
