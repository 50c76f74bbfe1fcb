"""RowTensor, against the dense arrays that it stands for."""

import copy
import operator
import pickle
import pickletools
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen
import opgen_ops
from opgen import RowTensor

A = RowTensor([3, 0, -1], np.float32([[1, 2], [3, 4], [5, 6]]), (4, 2))
B = RowTensor(np.uint8([1, 3]), np.float64([[10, 20], [30, 40]]), [4, 2])
DENSE_A = np.float32([[3, 4], [0, 0], [0, 0], [6, 8]])
DENSE_B = np.float64([[0, 0], [10, 20], [0, 0], [30, 40]])
W = np.arange(8.0).reshape(4, 2)


def test_its_parts():
    assert (A.dense_shape, A.shape, A.dtype) == ((4, 2), (4, 2), np.float32)
    assert_array_equal(A.indices, np.intp([3, 0, 3]), strict=True)
    assert_array_equal(A.values, [[1, 2], [3, 4], [5, 6]])
    assert_array_equal(np.asarray(A), DENSE_A, strict=True)
    assert_array_equal(np.asarray(A, "int8"), DENSE_A.astype("int8"), strict=True)
    assert_array_equal(np.asarray(RowTensor([], np.ones((0, 2)), (4, 2))), np.zeros((4, 2)))
    assert_array_equal(np.asarray(RowTensor([1, 1], [2, 3], (3,))), [0, 5, 0])
    with pytest.raises(ValueError, match="copy"):
        np.asarray(A, copy=False)


@pytest.mark.parametrize(
    "f",
    [
        operator.add,
        operator.sub,
        lambda a, b: sum([a, a, b]),
        lambda a, b: a * 2,
        lambda a, b: 2 * a,
        lambda a, b: np.float64(0.5) * a,
        lambda a, b: a * np.array(1j),
        lambda a, b: a / 4,
        lambda a, b: -a,
        lambda a, b: a.astype("float16"),
        lambda a, b: b.astype(ml_dtypes.bfloat16) * 2,
        lambda a, b: (a / 4).astype(int),
        lambda a, b: b - a.astype("uint8"),
        lambda a, b: operator.iadd(copy.copy(a), a),
        lambda a, b: operator.itruediv(copy.copy(a), 2),
    ],
)
def test_what_stays_sparse(f):
    found = f(A, B)
    assert type(found) is RowTensor
    assert_array_equal(np.asarray(found), f(DENSE_A, DENSE_B), strict=True)
    assert_array_equal(np.asarray(A), DENSE_A)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: W + a,
        lambda a: a - W,
        lambda a: a + 1,
        lambda a: 1 - a,
        lambda a: a * W,
        lambda a: a * a,
        lambda a: a**2,
        lambda a: 2 / (a + 1),
        lambda a: a == 3,
        lambda a: W.T @ a,
        lambda a: np.add(W, a, dtype="float32"),
        lambda a: operator.iadd(np.ones((3, 4, 2)), a),
        lambda a: np.add.reduce(a),
        opgen_ops.gelu,
        lambda a: opgen.vmap(lambda s: a * s)(W[1]),
        lambda a: opgen.grad(lambda w: (w * a).sum())(W),
    ],
)
def test_what_is_dense(f):
    found = f(A)
    assert type(found) is np.ndarray
    assert_array_equal(found, f(DENSE_A), strict=True)


@pytest.mark.parametrize("update", [operator.iadd, operator.isub])
def test_an_update_is_in_place(update):
    w = W.astype("float32")
    assert update(w, 0.5 * A) is w
    assert_array_equal(w, update(W.copy(), 0.5 * DENSE_A))


def test_a_refused_update_changes_nothing():
    w = W.astype(int)
    with pytest.raises(TypeError, match="cast"):
        w -= A
    assert_array_equal(w, W)
    with pytest.raises(TypeError):
        np.add(A, A, out=A)
    with pytest.raises(ValueError, match=r"cannot add \(4, 2\) and \(5, 2\)"):
        A + RowTensor([0], [[1, 1]], (5, 2))


def test_repeated_narrow_rows_do_not_stall():
    rows = RowTensor(np.zeros(4096, int), np.ones((4096, 2), "float16"), (2, 2))
    assert_array_equal(np.asarray(rows), np.float16([[4096, 4096], [0, 0]]), strict=True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([0.0], [[1]], (2, 1)), TypeError, "must be integers"),
        (([True], [[1]], (2, 1)), TypeError, "must be integers"),
        (([[0]], [[1]], (2, 1)), ValueError, "must be a vector"),
        (([2], [[1]], (2, 1)), IndexError, "2 is out of range for 2 rows"),
        (([-3], [[1]], (2, 1)), IndexError, "-3 is out of range"),
        ((np.uint64([2**64 - 1]), [[1]], (2, 1)), IndexError, "out of range"),
        (([0, 1], [[1]], (2, 1)), ValueError, r"the shape \(2, 1\), not \(1, 1\)"),
        (([0], [1], (2, 1)), ValueError, "a row for each index"),
        (([0], [["a"]], (2, 1)), TypeError, "must hold numbers"),
        (([0], np.ma.ones((1, 1)), (2, 1)), TypeError, "masked"),
        (([0], [1], 2), TypeError, "tuple of ints"),
        (([0], [1], (2.0,)), TypeError, "tuple of ints"),
        (([0], [1], ()), ValueError, "a shape with rows"),
        (([0], [1], (-1,)), ValueError, "a shape with rows"),
    ],
)
def test_bad_parts_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        RowTensor(*arguments)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickle_is_small_and_names_the_public_place(protocol):
    huge = RowTensor(A.indices, A.values, (10**12, 2))
    stored = pickle.dumps(huge, protocol)
    named = {text for _, text, _ in pickletools.genops(stored) if "opgen" in str(text)}
    assert named <= {"opgen", "opgen RowTensor"} and named
    found = pickle.loads(stored)
    np.testing.assert_equal(
        (found.indices, found.values, found.dense_shape), (A.indices, A.values, (10**12, 2))
    )


def test_it_loads_on_first_use():
    code = "import sys, opgen_ops; print([m for m in sys.modules if 'row_t' in m or 'board' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
