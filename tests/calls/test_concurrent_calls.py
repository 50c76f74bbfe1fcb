"""Calls from several threads at once. `scripts/test-versions no-gil` runs them without a GIL."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
import opgen_ops

THREADS = 4


def in_threads(work):
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_importing_leaves_the_gil_off():
    assert not sys._is_gil_enabled()


def test_results_never_share_recycled_memory():
    def work(thread):
        x = np.full(40_000, thread + 1, "f4")
        for _ in range(2000):
            y = opgen_ops.silu(x)
            assert abs(y[::97] - x[0] / (1 + np.exp(-x[0]))).max() < 1e-6

    in_threads(work)


def test_plans_are_made_and_dropped_while_others_run():
    def work(thread):
        for turn in range(5000):
            size, eps = 1 + (turn + thread) % 300 * (turn % 2), float(turn % 7)
            x = np.full(size, 3.0)
            assert abs(opgen_ops.rms_norm(x, x, eps)[-1] - 9 / (9 + eps) ** 0.5) < 1e-12

    in_threads(work)


def test_transforms():
    def work(thread):
        x = np.linspace(-1, thread, 12).reshape(3, 4)
        sigmoid = 1 / (1 + np.exp(-x))
        for _ in range(200):
            slopes = opgen.vmap(opgen.grad(lambda row: opgen_ops.silu(row).sum()))(x)
            assert_allclose(slopes, sigmoid * (1 + x * (1 - sigmoid)))
            assert opgen.infer(opgen_ops.silu, opgen.TensorSpec(("n",), "f4")).shape == ("n",)

    in_threads(work)
