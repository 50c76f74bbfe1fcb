"""Ops on xarray objects, against the arithmetic of xarray itself."""

import dask
import numpy as np
import pytest
import xarray as xr
from xarray.testing import assert_allclose, assert_identical

from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


X = xr.DataArray(
    np.arange(12.0).reshape(3, 4) ** 2,
    {"t": [1, 2, 3], "c": list("wxyz")},
    name="x",
    attrs={"u": 1},
)
W = xr.DataArray([1.0, 2.0, 3.0, 5.0], {"c": list("wxyz")})


@pytest.mark.parametrize("x", [X, X.variable, xr.Dataset({"a": X, "b": W}), X[0, 1]])
def test_the_wrapper_is_kept(ops, x):
    assert_identical(ops.axpy(x, alpha=3), np.multiply(x, 3))
    assert_identical(ops.Axpy(alpha=3)(2, x), np.add(6, x))
    square, _, positive = ops.powers(x)
    assert_identical(square, np.square(x))
    assert_identical(positive, np.greater(x, 0))


@pytest.mark.parametrize("join", ["inner", "outer"])
@pytest.mark.parametrize("y", [X.T, W[:0:-1], W.rename(c="other"), np.arange(4.0)])
def test_labels_align_as_in_a_ufunc(ops, y, join):
    with xr.set_options(arithmetic_join=join):
        assert_identical(ops.add(X, y), np.add(X, 2 * y))


@pytest.mark.parametrize("lazy", [False, True])
def test_core_dimensions(ops, lazy):
    rows, columns = (X.chunk(t=1), X.chunk(c=3)) if lazy else (X, X)
    other = W.expand_dims(k=[7, 8])
    matrix = other.T * [1, 2]
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        pairs = [
            (ops.add(columns, W[::-1]), X + 2 * W),
            (ops.centre(rows, W)[0], X * W - (X * W).mean("c")),
            (ops.centre(rows, W.data)[1], (X * W).mean("c")),
            (ops.centre(rows, X.T)[1], (X * X).mean("c")),
            (ops.centre(rows, other)[1], (X * other).mean("c").T),
            (ops.weigh(rows.T, W, 0), (X * W).T),
            (ops.Centre(axis=0)(columns)[0], X - X.mean("t")),
            (ops.lagged(columns, 1, axis=0), X.diff("t").drop_vars("t")),
            (ops.lagged(rows.variable, 1), X.diff("c").variable),
            (ops.product(X.chunk() if lazy else X, matrix), xr.dot(X, matrix)),
        ]
    for found, expected in pairs:
        assert (found.chunks is not None) == lazy
        assert_allclose(found.compute(), expected)


def test_a_name_is_not_used_twice(ops):
    assert ops.product(X, X.T).dims == ("c_dim_0", "c_dim_1")


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda ops: ops.centre(X, W[::-1]), ValueError, "labels must match"),
        (lambda ops: ops.centre(X, W.rename(c="d")), ValueError, "must have the dimension 'c'"),
        (lambda ops: ops.product(X[:, :3], X[:, :3]), ValueError, "'b' has 't' as the core dim"),
        (lambda ops: ops.product(X, W), ValueError, "'b' must have the shape"),
        (lambda ops: ops.centre(X, axis=2), ValueError, "'axis' must name one of its axes"),
        (lambda ops: ops.centre(X.chunk(t=1), axis=0), ValueError, r"x.chunk\({'t': -1}\)"),
        (lambda ops: ops.centre(X, X.data), TypeError, "'weight' has loop dimensions without"),
        (lambda ops: ops.centre(X.to_dataset()), TypeError, "'x' is an xarray Dataset"),
        (lambda ops: ops.flipped(X), TypeError, "flipped: 'x' is an xarray DataArray"),
    ],
)
def test_refusals(ops, call, kind, words):
    with pytest.raises(kind, match=words):
        call(ops)
