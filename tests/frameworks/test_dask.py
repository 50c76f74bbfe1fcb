"""Ops on Dask arrays, against NumPy on the whole array."""

import pickle
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask.array.utils import assert_eq
from distributed import Client

import opgen
import opgen_ops
from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


@pytest.fixture(autouse=True)
def _nothing_is_computed_unasked():
    strict = {"tokenize.ensure-deterministic": True}
    with dask.config.set(strict, scheduler=lambda *_, **__: pytest.fail("computed")):
        yield


X = np.random.default_rng(0).uniform(2, 3, (4, 5, 6))
W = X[0, 0]


def lazy(x, chunks=2):
    return da.from_array(x, chunks)


def cases(ops):
    rows, columns = lazy(X, (3, 2, -1)), lazy(X, (-1, 2, 4))
    weighted, single = X * X[:, :1], X.astype("f4")
    return [
        (ops.axpy(lazy(X), alpha=3), 3 * X),
        (ops.Axpy(2)(lazy(X, 3), lazy(X[:, :1])), 2 * X + X[:, :1]),
        (ops.add(X, lazy(W)), X + 2 * W),
        (ops.add(lazy(single), 0.5), single + 1),
        (ops.add(lazy(single), np.float64(0.5)), single + np.float64(1)),
        (ops.add(lazy(X).sum(), 1), X.sum() + 2),
        (ops.add(lazy(X[:0]), W), X[:0]),
        (ops.total([lazy(np.arange(6)), 1, np.arange(6)]), np.arange(6) + 0.5),
        (ops.picky(lazy(X)), np.log(X - 1)),
        *zip(ops.powers(lazy(X)), (X**2, X**3, X > 0), strict=True),
        (ops.centre(rows, W)[1], (X * W).mean(-1)),
        (ops.centre(lazy(W, -1))[1], W.mean()),
        (ops.centre(columns, X[:, :1], axis=0)[0], weighted - weighted.mean(0)),
        (ops.centre(columns, W[:4], axis=0)[1], (X.T * W[:4]).T.mean(0)),
        (ops.Lagged(2, axis=0)(columns), X[2:] - X[:-2]),
        (ops.lagged(rows, 6), X[..., :0]),
        (ops.product(lazy(X, (1, -1, -1)), X[0].T), X @ X[0].T),
        (ops.product(lazy(X[:, None], (3, 1, -1, -1)), lazy(X.mT, (2, -1, -1))), X[:, None] @ X.mT),
    ]


def test_shapes_dtypes_and_chunks_are_what_is_computed(ops):
    for found, expected in cases(ops):
        assert isinstance(found, da.Array)
        assert_eq(found, expected, scheduler="sync")


def assert_computes(pairs, scheduler):
    found, expected = zip(*pairs, strict=True)
    for result, wanted in zip(dask.compute(*found, scheduler=scheduler), expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-6, strict=True)


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_local_schedulers(ops, scheduler):
    with dask.config.set(num_workers=2 if scheduler == "threads" else 1):
        assert_computes(pickle.loads(pickle.dumps(cases(ops))), scheduler)


@pytest.mark.slow
def test_a_cluster(ops):
    pairs = cases(ops)
    with (
        dask.config.set(scheduler=None),  # workers get a pickle of the settings
        Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client,
    ):
        assert_computes(pairs, client)


def test_native_kernels():
    from opgen_ops import softmax

    expected = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    assert_computes([(softmax(lazy(X, (2, -1, 2)), axis=1), expected)], "threads")


def test_names_depend_on_the_call_and_on_nothing_else(ops):
    x = da.ones(4, chunks=2, dtype="i8")
    calls = [
        ops.axpy(x), ops.axpy(x, alpha=2), ops.axpy(x, 1), ops.axpy(1, x), ops.add(x, 1),
        ops.add(x, 1.0), ops.add(x, np.float32(1)), ops.add(x, np.ones(4)), ops.add(x, np.zeros(4)),
        *ops.powers(x),
    ]  # fmt: skip
    assert len({each.name for each in calls}) == len(calls)
    code = (
        f"import sys; sys.path.append({str(Path(ops.__file__).parents[1])!r})\n"
        f"import dask.array as da, {ops.__name__} as ops\n"
        "print(ops.Axpy(2)(da.ones(4, chunks=2, dtype='i8')).name)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == calls[1].name


def test_a_graph_keeps_the_attributes_that_it_was_made_with(ops):
    op = ops.Axpy(2)
    y, op.alpha = op(lazy(W)), 5
    assert_computes([(y, 2 * W)], "sync")


def test_unknown_sizes(ops):
    x, whole = lazy(X[0], (2, -1)), lazy(W, -1)
    rows, kept = x[x[:, 0] > 2.3], X[0][X[0, :, 0] > 2.3]
    pairs = [
        (ops.add(rows, rows), 3 * kept),
        (ops.lagged(rows, 1), np.diff(kept)),
        (ops.lagged(whole[whole > 2.1], 1), np.diff(W[W > 2.1])),
    ]
    assert_computes(pairs, "sync")
    assert opgen.infer(ops.lagged, rows, 1) == opgen.TensorSpec((None, 5), "f8")


def test_masked_chunks(ops):
    x = np.ma.masked_greater(W, 2.5)
    for y in ops.add(lazy(x), W), ops.add(x, lazy(W)):
        assert y.compute(scheduler="sync").tolist() == (x + 2 * W).tolist()


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda ops: ops.centre(lazy(X), axis=1), ValueError, r"3 chunks.*x.rechunk\({1: -1}\)"),
        (lambda ops: ops.product(X, lazy(X.mT)), ValueError, r"b.rechunk\({1: -1, 2: -1}\)"),
        (lambda ops: ops.lagged(lazy(X, -1), 9), ValueError, "lagged: requires"),
        (lambda ops: ops.add(lazy(X), W[:2]), ValueError, "add: the loop dimensions must"),
        (lambda ops: ops.flipped(lazy(X)), TypeError, "flipped: 'x' is a Dask Array.*compute"),
        (lambda ops: ops.noisy(lazy(X)), TypeError, "noisy: .*random"),
        (lambda ops: ops.bump(lazy(X), 1), TypeError, "bump: 'x' must be a NumPy array"),
        (lambda ops: ops.bump(X.copy(), lazy(X)), TypeError, "in-place"),
        (lambda ops: ops.axpy(lazy(X), out=X.copy()), TypeError, "out="),
        (lambda ops: ops.axpy([lazy(X)]), TypeError, "an item of 'x' is a Dask Array"),
        (lambda ops: ops.axpy(X, alpha=lazy(X).sum()), TypeError, "'alpha' is a Dask Array"),
        (lambda ops: ops.axpy(dask.delayed(X)), TypeError, "'x' is a Dask Delayed"),
        (lambda ops: ops.axpy(lazy(X.astype(str))), TypeError, "'x' must be an array of numbers"),
        (lambda ops: ops.add(pd.Index(W), lazy(W)), TypeError, "'y' is lazy"),
        (lambda ops: ops.centre(lazy(np.ma.array(W), -1)), TypeError, "masked"),
    ],
)
def test_refusals(ops, call, kind, words):
    with pytest.raises(kind, match=words):
        call(ops)


def test_attributes_that_compare_or_print_alike_get_their_own_tasks(ops):
    x, floats = da.ones(2), [0.0, -0.0, np.nan, -np.nan]
    for call in lambda v: ops.filled(x, v), lambda v: opgen_ops.select(x > 0, v, x):
        signs = [np.signbit(y[0]) for y in dask.compute(*map(call, floats), scheduler="sync")]
        assert signs == [False, True, False, True]
    values = [1, 1.0, True, (1,), (1.0,), (True,)]
    lengths = dask.compute(*(ops.spelled(x, value) for value in values), scheduler="sync")
    assert [y[0] for y in lengths] == [len(repr(value)) for value in values]
