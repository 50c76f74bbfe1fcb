"""Ops on xarray objects, against the arithmetic of xarray itself."""

import pickle

import dask
import numpy as np
import pytest
import xarray as xr
from xarray.testing import assert_allclose, assert_identical

from frameworks.wrapped_ops import build
from opgen_ops import Softmax, softmax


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
D = xr.Dataset(
    {"a": X, "crs": "flat", "b": X[:, 1].drop_vars("c").astype("f4")},
    {"hour": ("t", [6, 12, 18]), "site": "north", "depth": [0, 5]},
    {"title": "d"},
)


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


@pytest.mark.parametrize("x", [X, X.T, X.variable, X.chunk(c=1)])
def test_along_a_name(ops, x):
    expected = x - x.mean("t")
    for centred, level in ops.centre(x, axis="t"), ops.Centre("t")(x), ops.Centre(["t"])(x):
        assert_allclose(centred, expected)
        assert_allclose(level, x.mean("t"))
        assert (centred.chunks, centred.attrs) == (x.chunks, x.attrs)


def test_a_name_in_an_instance_and_in_a_tuple():
    expected = np.exp(W) / np.exp(W).sum() * xr.ones_like(X)
    for op in Softmax("c"), Softmax(("c",)), pickle.loads(pickle.dumps(Softmax("c"))):
        assert op.axis == ("c",)
        assert_allclose(op(W + xr.zeros_like(X)), expected)
    assert_allclose(softmax(W + xr.zeros_like(X), axis="c"), expected)


def test_a_name_beside_plain_arrays(ops):
    assert_allclose(ops.weigh(X.T, W.data, "c"), (X * W).T)
    assert_allclose(ops.centre(W.data, X.T, "c")[0], (X * W - (X * W).mean("c")).T)


@pytest.mark.parametrize("lazy", [False, True])
def test_datasets(ops, lazy):
    d = D.assign(a=D.a.chunk(c=3)) if lazy else D
    numbers, rows = D.drop_vars("crs"), d.transpose(..., "t")
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        centred, level = ops.centre(d, axis="t")
        pairs = [
            (centred, numbers - numbers.mean("t")),
            (level, numbers.mean("t")),
            (ops.Centre(0)(d)[1], numbers.mean("t")),
            (ops.centre(d, d, "t")[1], (numbers * numbers).mean("t")),
            (ops.weigh(d, D.t, "t"), numbers * D.t),
            (ops.lagged(d, 1, "t"), numbers.diff("t").drop_vars(["t", "hour"])),
            (ops.backwards(rows), reversed_in_time(numbers)),
        ]
    for found, expected in pairs:
        assert (found.a.chunks is not None) == lazy
        assert [*found] == [*D] and found.crs == "flat"
        assert (found.attrs, found.a.attrs) == (D.attrs, X.attrs)
        assert_allclose(found.drop_vars("crs").compute(), expected)
    assert centred.b.dtype == "f4"


def reversed_in_time(d):
    return d.map(lambda x: x.copy(data=x.data[::-1])).assign_coords(d.coords).transpose(..., "t")


def test_variables_without_the_dimension_stay_as_they_are(ops):
    found = ops.centre(D, axis="c")[1]
    assert_identical(found, D.assign(a=D.a.mean("c", keep_attrs=True)).drop_vars("c"))
    assert_identical(ops.centre(D.drop_vars("b"))[1], found.drop_vars("b"))
    assert_identical(ops.centre(D, axis="depth")[0], D)
    assert_identical(ops.centre(xr.Dataset())[0], xr.Dataset())


def test_a_dataset_for_another_argument(ops):
    by = xr.Dataset({"half": 0.5, "each": ("t", [1.0, 2.0, 3.0])}, {"t": X.t})
    expected = by.map(lambda each: X / X.max("c") * each)
    assert_allclose(ops.scaled(X, by, "c"), expected)
    weights = xr.Dataset({"w": W, "v": W * 2})
    assert_allclose(ops.centre(X, weights)[1], weights.map(lambda w: (X * w).mean("c")))


def test_coordinates_that_no_variable_has(ops):
    d = D.assign_coords(bounds=(("t", "side"), np.ones((3, 2))))
    centred, level = ops.centre(d, axis="t")
    assert_identical(centred.coords, d.coords)
    assert_identical(level.coords, d.drop_dims("t").coords)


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
        (lambda ops: ops.centre(X, axis="day"), ValueError, "'x' must have the dimension 'day'"),
        (lambda ops: ops.centre(X, W, "t"), ValueError, "'weight' must have the dimension 't'"),
        (lambda ops: ops.centre(X, axis=("t", "c")), ValueError, "must name exactly one axis"),
        (lambda ops: ops.centre(X, axis=("t", 0)), TypeError, "'axis' must be an int"),
        (lambda ops: ops.centre(X.data, axis="t"), TypeError, "'axis' is 't', but only xarray's"),
        (lambda ops: ops.centre(X.chunk().data, axis="t"), TypeError, "'axis' is 't', but only"),
        (lambda ops: ops.Centre("t")(X.data), TypeError, "'axis' is 't', but only"),
        (lambda ops: ops.scaled(W.data, W, "c"), TypeError, "'axis' is 'c', but only"),
        (lambda ops: ops.lagged(X, "t"), TypeError, "'lag' must be an int"),
        (lambda ops: ops.centre(D, axis="day"), ValueError, "'x' must have the dimension 'day'"),
        (lambda ops: ops.centre(D.assign(b=X.T)), ValueError, "do not agree.*give 'axis' a name"),
        (lambda ops: ops.backwards(D.assign(b=X.T)), ValueError, "do not agree.*transpose"),
        (lambda ops: ops.centre(D, D[["a"]], "t"), ValueError, "only one has 'b' and 'crs'"),
        (lambda ops: ops.centre(D, X[::-1], "t"), ValueError, "labels must match"),
        (lambda ops: ops.centre(D.assign(s=X.astype(str))), TypeError, "variable 's'"),
        (lambda ops: ops.centre(D.chunk(t=1), axis="t"), ValueError, r"x.chunk\({'t': -1}\)"),
        (lambda ops: ops.centre(X.groupby("t")), TypeError, "centre: 'x' is"),
        (lambda ops: ops.flipped(X), TypeError, "flipped: 'x' is an xarray DataArray"),
    ],
)
def test_refusals(ops, call, kind, words):
    with pytest.raises(kind, match=words):
        call(ops)
