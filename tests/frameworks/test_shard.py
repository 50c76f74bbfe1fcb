import os
import signal
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
from dask.distributed import Client
from numpy.testing import assert_allclose

import opgen
from opgen import _engine
from opgen_ops import assign, rms_norm, softmax

X = np.random.default_rng(0).normal(size=(10, 4)).astype("float32")
W = np.linspace(1, 2, 4, dtype="float32")
NORMED = X / np.sqrt((X**2).mean(-1, keepdims=True) + 1e-6) * W
LAZY = da.from_array(X, (4, 3))


def check(lazy, expected, **options):
    found = lazy.compute(**options)
    assert (lazy.shape, lazy.dtype) == (found.shape, found.dtype)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6, strict=True)


def never(*args, **kwargs):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("scheduler", ["synchronous", "threads", "processes"])
def test_it_is_lazy_and_runs_on_any_scheduler(scheduler):
    def f(pair, w, power):
        y = rms_norm(pair["x"], w)
        return {"y": y**power, "rest": (y.argmax(1) + pair["n"], None, y.sum(0)[:, None])}

    with dask.config.set(scheduler=never):
        sharded = opgen.shard(f, (0, None), {"y": 0, "rest": (0, None, -1)})
        found = sharded({"x": LAZY, "n": np.arange(10)}, da.from_array(W, 2), power=2)
    assert found["y"].chunks == ((4, 4, 2), (4,))
    assert found["rest"][2].chunks == ((4,), (1, 1, 1))
    assert (found["y"].dtype, found["rest"][0].dtype) == (np.float32, np.int64)
    y, (best, _, sums) = dask.compute(found["y"], found["rest"], scheduler=scheduler, num_workers=2)
    assert_allclose(y, NORMED**2, rtol=1e-5, strict=True)
    assert_allclose(best, NORMED.argmax(1) + np.arange(10), strict=True)
    assert_allclose(sums.sum(1), NORMED.sum(0), rtol=1e-5, atol=1e-6)


def test_other_axes_and_other_chunks():
    check(opgen.shard(softmax, -1, 1)(LAZY, axis=0), scipy.special.softmax(X, 0))
    check(opgen.shard(lambda a, b: a.T * b, (0, 1), 1)(LAZY, da.from_array(X.T, 3)), X.T**2)
    check(opgen.shard(softmax)(LAZY[:0]), X[:0])


def test_transforms_inside():
    per_row = opgen.vmap(opgen.grad(lambda w, x: rms_norm(x, w).sum()), (None, 0))
    check(opgen.shard(per_row, (None, 0))(W, LAZY), NORMED / W)
    running = opgen.shard(lambda x: opgen.scan(lambda s, v: (s + v, s + v), x[0] * 0, x)[1], 1, 1)
    check(running(LAZY), X.cumsum(0))


def test_sizes_that_depend_on_the_data():
    picked = opgen.shard(lambda x: x[x[:, 0] > 0])(LAZY)
    assert np.isnan(picked.shape[0]) and picked.shape[1] == 4
    assert_allclose(opgen.shard(lambda x: 2 * x)(picked).compute(), 2 * X[X[:, 0] > 0])


def test_a_whole_numpy_array_may_decide_a_size():
    mask = np.array([True, False, True, True])
    check(opgen.shard(lambda x, mask: x[:, mask], (0, None))(LAZY, mask), X[:, mask])


def test_chunks_in_the_other_byte_order():
    check(opgen.shard(lambda x: x[:, :2])(da.from_array(X.astype(">f4"), 4)), X[:, :2])


def test_a_result_without_an_axis_must_be_the_same_in_every_chunk():
    same, differing = opgen.shard(lambda x, w: (2 * w, x.sum()), (0, None), None)(LAZY, W)
    check(same, 2 * W)
    with pytest.raises(ValueError, match="differs between the chunks"):
        differing.compute()


def test_chunks_cannot_be_changed():
    def doubled(x):
        x *= 2
        return x

    with pytest.raises(ValueError, match="read-only"):
        opgen.shard(doubled)(da.from_array(X, (4, -1))).compute()


def test_a_task_uses_one_thread_and_leaves_the_setting_alone():
    threads = opgen.Morph(
        lambda x: np.array([_engine.get_threads()]), lambda _: (1,), lambda _: int
    )
    before = _engine.get_threads()
    opgen.set_num_threads(5)
    try:
        for scheduler in "threads", "synchronous":
            check(opgen.shard(threads)(LAZY), [1, 1, 1], scheduler=scheduler)
        assert _engine.get_threads() == 5
    finally:
        opgen.set_num_threads(before)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.slow
def test_a_killed_worker_costs_no_result(tmp_path):
    def normed_or_killed(x):
        """The first worker to reach the middle of the array dies there."""
        if (x == X[5]).all() and not any(tmp_path.iterdir()):
            Path(tmp_path, str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rms_norm(x, W)

    f = opgen.Morph(normed_or_killed, lambda shape: shape, lambda dtype: dtype)
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **here) as client:
        workers = client.run(os.getpid).values()
        check(opgen.shard(f)(da.from_array(X, (1, -1))), NORMED)
    assert [int(mark.name) in workers for mark in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: opgen.shard(softmax)(X), TypeError, "at least one Dask array"),
        (lambda: opgen.shard(rms_norm)(LAZY, W), ValueError, r"one size, not \[10, 4\]"),
        (lambda: opgen.shard(softmax)(LAZY, 0), ValueError, "cannot split the int 0"),
        (lambda: opgen.shard(softmax, 2)(LAZY), ValueError, "in_axes is 2, for an array of rank 2"),
        (lambda: opgen.shard(np.sum)(LAZY), ValueError, "keepdims=True"),
        (lambda: opgen.shard(lambda x: x @ x.T)(LAZY), ValueError, "cannot join"),
        (lambda: opgen.shard(lambda x: "x")(LAZY), TypeError, "must return arrays"),
        (lambda: opgen.shard(lambda x: None)(LAZY), TypeError, "nothing would ever run it"),
        (lambda: opgen.shard(lambda x: assign(x, 0))(LAZY), TypeError, "assign works in place"),
        (lambda: opgen.shard(opgen.vmap(assign))(LAZY, LAZY), TypeError, "works in place"),
        (lambda: opgen.shard(np.fft.fftshift)(LAZY), TypeError, "opgen.Morph can declare them"),
        (lambda: opgen.shard(rms_norm, (0, None))(LAZY, W[1:]), ValueError, "rms_norm: 'weight'"),
        (lambda: opgen.grad(opgen.shard(rms_norm))(W, LAZY), TypeError, "put shard outermost"),
    ],
)
def test_mistakes_are_explained_before_anything_runs(mistake, kind, message):
    with dask.config.set(scheduler=never), pytest.raises(kind, match=message):
        mistake()
