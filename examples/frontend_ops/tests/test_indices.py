"""The ops on keys, against NumPy's own indexing."""

import frontend_ops as ops
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import opgen
from opgen_ops import StridedSlice

examples = settings(max_examples=60, deadline=None, derandomize=True, database=None)
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
BOUNDS = st.none() | st.integers(-7, 7) | st.sampled_from([-(2**70), 2**70])
SLICES = st.builds(slice, BOUNDS, BOUNDS, BOUNDS.filter(lambda step: step != 0))
BATCH = opgen.TensorSpec(("batch", 6), "float32")


def numbered(shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def named(shape):
    return opgen.TensorSpec([f"n{axis}" for axis in range(len(shape))], int)


@st.composite
def keys(draw, only_slices=False):
    """A shape, a key, and the axes that each entry covers."""
    shape, key, covered, axis = draw(SHAPES), [], [], 0
    while axis < len(shape) or draw(st.integers(0, 3)) == 0:
        has_ellipsis = any(entry is ... for entry in key)
        if not has_ellipsis and draw(st.integers(0, 5)) == 0:
            break
        count = draw(st.integers(0, len(shape) - axis))
        options = [] if has_ellipsis else [st.just((..., count))]
        if not only_slices:
            mask = hnp.arrays(bool, shape[axis : axis + count])
            options += [st.just((None, 0)), st.tuples(mask, st.just(count))]
        if axis < len(shape):
            kinds = [SLICES]
            if size := shape[axis]:
                index = st.integers(-size, size - 1)
                arrays = st.lists(index, max_size=3), hnp.arrays("i1", (2, 1), elements=index)
                kinds += [index, *arrays * (not only_slices)]
            options += [st.tuples(kind, st.just(1)) for kind in kinds]
        if not options:
            break
        entry, count = draw(st.one_of(options))
        key.append(entry)
        covered.append(range(axis, axis + count))
        axis += count
    return shape, tuple(key), covered


@examples
@given(st.integers(0, 6), SLICES)
def test_normalize_slice(size, entry):
    x, bounds = numbered((2, size)), (entry.start, entry.stop, entry.step)
    found = ops.NormalizeSlice(axis=-1)(x, *bounds)
    assert_array_equal(x[:, slice(*found)], x[:, entry])
    start, stop, step = entry.indices(size)
    assert found == (*(-size - 1 if each < 0 else each for each in (start, stop)), step)
    inferred = opgen.infer(ops.NormalizeSlice(1), named(x.shape), *bounds)
    assert all(guess in (real, None, "n1") for guess, real in zip(inferred, found, strict=True))
    assert all(real == size for guess, real in zip(inferred, found, strict=True) if guess == "n1")


@examples
@given(keys())
def test_each_entry_of_a_key(case):
    shape, key, covered = case
    x = numbered(shape)
    for position, (entry, axes) in enumerate(zip(key, covered, strict=True)):
        assert ops.NormalizeDimIndex(position)(x, key) == axes.start
        assert opgen.infer(ops.NormalizeDimIndex(position), named(shape), key) == axes.start

        # Indexing the coordinates along an axis shows which places NumPy picks.
        grids = np.indices(shape[axes.start : axes.stop])
        expected = [grid[entry] for grid in grids]
        if entry is ...:
            expected = [np.arange(shape[axis]) for axis in axes]
        found = ops.NormalizeTupleIndex(position)(x, key)
        inferred = opgen.infer(ops.NormalizeTupleIndex(position), named(shape), key)
        for axis, real, wanted, guess in zip(axes, found, expected, inferred, strict=True):
            assert_array_equal(real, wanted, strict=True)
            if isinstance(real, int):
                assert guess in (real, None)
                continue
            sizes = [shape[axis] if size == f"n{axis}" else size for size in guess.shape]
            assert all(size in (None, own) for size, own in zip(sizes, real.shape, strict=True))


@examples
@given(keys(only_slices=True))
def test_ellipsis_to_slice(case):
    shape, key, covered = case
    x, found = numbered(shape), ops.EllipsisToSlice()(shape, key)
    of_ints = [axes.start for entry, axes in zip(key, covered, strict=True) if type(entry) is int]
    expected = np.expand_dims(x[key], of_ints)
    assert_array_equal(x[tuple(map(slice, *found))], expected, strict=True)
    if shape and all(abs(step) < 9 for step in found[2]):
        assert_array_equal(StridedSlice()(x, *found), expected, strict=True)
    names = {f"n{axis}": size for axis, size in enumerate(shape)}
    inferred = opgen.infer(ops.ellipsis_to_slice, named(shape), key)
    for guess, real in zip(sum(inferred, ()), sum(found, ()), strict=True):
        assert names.get(guess, guess) in (real, None)


def less_the_rows(x, value):
    return value - x.shape[0]


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (ops.normalize_slice, (0, "batch", 1)),
        (lambda x: ops.normalize_slice(x.shape, 0, 2 * x.shape[0], 2), (0, "batch", 2)),
        (lambda x: ops.normalize_slice(x, 1), (None, "batch", 1)),  # 0 if there is no row
        (lambda x: less_the_rows(x, ops.normalize_slice(x, step=-1)[0]), -1),
        (lambda x: ops.normalize_slice(x, -2, axis=1), (4, 6, 1)),
        (lambda x: less_the_rows(x, *ops.normalize_tuple_index(x, -2)), -2),
        (lambda x: ops.normalize_tuple_index(x, np.s_[::-1])[0].shape, ("batch",)),
        (lambda x: ops.normalize_tuple_index(x, np.s_[..., ::2], 1)[0].shape, (3,)),
        (lambda x: ops.normalize_tuple_index(x, x.argmax(1))[0].shape, ("batch",)),
        (lambda x: ops.normalize_tuple_index(x, x[:, 0] > 0)[0].shape, (None,)),
        (lambda x: ops.ellipsis_to_slice(x, np.s_[..., -1]), ((0, 5), ("batch", 6), (1, 1))),
        (lambda x: x[tuple(map(slice, *ops.ellipsis_to_slice(x, ...)))], BATCH),
    ],
)
def test_named_sizes(f, expected):
    assert opgen.infer(f, BATCH) == expected


def test_an_unknown_rank_matters_only_after_an_ellipsis():
    x, key = opgen.TensorSpec(None, "float32"), np.s_[0, None, 1:, ..., 2]
    assert opgen.infer(ops.NormalizeDimIndex(2), x, key) == 1
    with pytest.raises(TypeError, match="needs the rank"):
        opgen.infer(ops.NormalizeDimIndex(4), x, key)


def test_mapped_indices():
    wrapped = opgen.vmap(lambda i: ops.normalize_tuple_index((3, 4), (0, i), 1)[0])
    assert wrapped(np.array([-1, 2, -4])).tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    "key",
    [2, -3, [0, 2], np.uint64([2**62]), [True], 1.0, [0.5], (0, 0, 0), (..., ...)],
)
def test_what_numpy_refuses(key):
    with pytest.raises(IndexError):
        np.ones((2, 3))[key]
    with pytest.raises(IndexError, match=r"^normalize_tuple_index: "):
        ops.normalize_tuple_index((2, 3), key)


@pytest.mark.parametrize(
    ("op", "args", "error"),
    [
        (ops.normalize_slice, ((3,), 0, 1, 0), ValueError),
        (ops.normalize_slice, ((3,), 0.5), TypeError),
        (ops.normalize_slice, ((),), IndexError),
        (ops.normalize_slice, (("rows",),), TypeError),
        (ops.normalize_slice, ((-1,),), TypeError),
        (ops.normalize_dim_index, ((3,), 0, 1), IndexError),
        (ops.ellipsis_to_slice, ((3,), None), IndexError),
        (ops.ellipsis_to_slice, ((3,), [0]), IndexError),
        (ops.ellipsis_to_slice, ((3,), 3), IndexError),
    ],
)
def test_errors_name_the_op(op, args, error):
    with pytest.raises(error, match=f"^{op.__name__}: "):
        op(*args)
