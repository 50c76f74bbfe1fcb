"""The array ops against loops, NumPy and JAX, for what the recorded calls leave out."""

import itertools

import jax
import ml_dtypes
import numpy as np
import pytest
import torch

import opgen
import opgen_ops as ops
from opgen import TensorSpec

SEGMENT_OPS = {
    "sum": ops.unsorted_segment_sum,
    "prod": ops.unsorted_segment_prod,
    "max": ops.unsorted_segment_max,
    "min": ops.unsorted_segment_min,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def floats(*shape):
    return TensorSpec(shape, "float32")


def ints(*shape):
    return TensorSpec(shape, "int64")


def random_slice(rng):
    """A shape, a NumPy key, and the same key as bounds and masks, with noise where it is unread."""
    shape = tuple(rng.integers(1, 5, rng.integers(5)).tolist())
    first = int(rng.integers(len(shape) + 1))
    last = int(rng.integers(first, len(shape) + 1))

    def entry(size):
        if rng.random() < 0.3:
            return int(rng.integers(-size, size))
        start, stop = (None if rng.random() < 0.4 else int(n) for n in rng.integers(-6, 7, 2))
        return slice(start, stop, int(rng.choice([-2, -1, 1, 1, 3])))

    key = [entry(size) for size in shape[:first]]
    if rng.random() < 0.6:
        key += [..., *(entry(size) for size in shape[last:])]
    for _ in range(rng.integers(3)):
        key.insert(rng.integers(len(key) + 1), None)

    begin, end, strides = rng.integers(1, 9, (3, len(key))).tolist()
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    for i, part in enumerate(key):
        if isinstance(part, slice):
            begin[i] = begin[i] if part.start is None else part.start
            end[i] = end[i] if part.stop is None else part.stop
            strides[i] = part.step
            masks["begin"] |= (part.start is None) << i
            masks["end"] |= (part.stop is None) << i
        elif isinstance(part, int):
            begin[i] = part
            masks["shrink_axis"] |= 1 << i
        else:
            masks["new_axis" if part is None else "ellipsis"] |= 1 << i
    return shape, tuple(key), (begin, end, strides), {f"{k}_mask": v for k, v in masks.items()}


def test_strided_slice_is_numpy_indexing(rng):
    for _ in range(300):
        shape, key, bounds, masks = random_slice(rng)
        x, op = rng.normal(size=shape), ops.StridedSlice(**masks)
        assert_same(op(x, *bounds), x[key])
        assert opgen.infer(op, floats(*shape), *bounds) == floats(*x[key].shape)


def test_strided_slice_grad_is_the_adjoint(rng):
    for _ in range(200):
        shape, key, bounds, masks = random_slice(rng)
        expected = np.zeros(shape)
        dy = expected[key] = rng.normal(size=expected[key].shape)
        assert_same(ops.strided_slice_grad(dy, shape, *bounds, **masks), expected)
        _, pull = opgen.vjp(lambda x, b=bounds, m=masks: ops.strided_slice(x, *b, **m), expected)
        assert_same(pull(dy)[0], expected)


def test_gather_with_batch_dims(rng):
    x = rng.normal(size=(2, 3, 4, 5))
    for batch_dims, axis in itertools.combinations_with_replacement(range(4), 2):
        size, batch = x.shape[axis], x.shape[:batch_dims]
        indices = rng.integers(-size, size, (*batch, 3, 2))
        items = [np.take(x[at], indices[at], axis - batch_dims) for at in np.ndindex(batch)]
        expected = np.reshape(items, batch + items[0].shape)
        assert_same(ops.gather(x, indices, axis, batch_dims), expected)
        assert_same(ops.gather(x, indices, axis - 4, batch_dims - indices.ndim), expected)


def test_scatters_apply_updates_in_order(rng):
    for depth, count in itertools.product((1, 2, 3), (0, 1, 9)):
        x = rng.integers(99, size=(3, 2, 2))
        indices = rng.integers(-2, 2, (count, depth))
        updates = rng.integers(99, size=(count, *x.shape[depth:]))
        added, written = x.copy(), x.copy()
        for index, update in zip(indices, updates, strict=True):
            added[tuple(index)] += update
            written[tuple(index)] = update
        assert_same(ops.tensor_scatter_add(x, indices, updates), added)
        assert_same(ops.tensor_scatter_update(x, indices, updates), written)


def test_only_the_last_update_has_a_gradient():
    def total(x, update):
        return (ops.tensor_scatter_update(x, [[0], [2], [-3]], update) * [1, 2, 3]).sum()

    gradients = opgen.grad(total, (0, 1))(np.ones(3), np.ones(3))
    assert_same(gradients, np.array([[0.0, 2, 0], [0, 3, 1]]))


INDEXED = {
    "gather": lambda x, i: ops.gather(x, i, 0),
    "gather_d": lambda x, i: ops.gather_d(x, 0, i),
    "gather_nd": lambda x, i: ops.gather_nd(x, i[:, None]),
    "tensor_scatter_add": lambda x, i: ops.tensor_scatter_add(x, i[:, None], x),
    "tensor_scatter_update": lambda x, i: ops.tensor_scatter_update(x, i[:, None], x),
    **{op.__name__: lambda x, i, op=op: op(x, i, 3) for op in SEGMENT_OPS.values()},
}


@pytest.mark.parametrize(
    ("name", "bad"),
    [(n, bad) for n in INDEXED for bad in (3, 2**63 - 1, -4) if bad > 0 or "segment" not in n],
)
def test_an_index_out_of_range_raises(name, bad):
    f, x, indices = INDEXED[name], np.ones((2, 3)), np.array([[0, bad, 1], [0, 1, 2]])
    for call in (
        lambda: f(x[0], indices[0]),
        lambda: opgen.grad(lambda x: f(x, indices[0]).sum())(x[0]),
        lambda: opgen.vmap(f)(x, indices),
        lambda: opgen.vmap(f)(x, indices[::-1]),
        lambda: opgen.vmap(f, (0, None))(x, indices[0]),
        lambda: opgen.vmap(f, (None, 0))(x[0], indices),
    ):
        with pytest.raises(IndexError, match=f"^{name}: "):
            call()


@pytest.mark.parametrize("name", INDEXED)
def test_gradients_under_nested_vmaps_of_data_and_indices(name, rng):
    xs, indices = rng.normal(size=(3, 3)), rng.integers(-1, 3, (3, 3))
    slope = opgen.grad(lambda x, i: np.tanh(INDEXED[name](x, i)).sum())
    expected = np.array([[slope(x, i) for i in indices] for x in xs])
    data_outside = opgen.vmap(opgen.vmap(slope, (None, 0)), (0, None))
    data_inside = opgen.vmap(opgen.vmap(slope, (0, None)), (None, 0), 1)
    np.testing.assert_allclose(data_outside(xs, indices), expected)
    np.testing.assert_allclose(data_inside(xs, indices), expected)


@pytest.mark.parametrize("name", SEGMENT_OPS)
def test_segment_derivatives_at_zeros_and_ties(name):
    x = np.array([2.0, 0, 3, 0, 0, 5, 3, 7, -1, 2, 2, 4])
    ids = np.array([0, 0, 0, 1, 1, 1, 0, -1, 2, 2, 2, 0])

    def ours(x):
        return (SEGMENT_OPS[name](x, ids, 3) ** 2 + SEGMENT_OPS[name](x, ids, 3)) @ np.arange(1, 4)

    def reference(x):
        totals = [getattr(jax.numpy, name)(x[ids == i]) for i in range(3)]
        return sum((total**2 + total) * weight for weight, total in enumerate(totals, 1))

    np.testing.assert_allclose(opgen.grad(ours)(x), jax.jit(jax.grad(reference))(x), rtol=1e-6)
    hessian = opgen.vmap(lambda v: opgen.jvp(opgen.grad(ours), (x,), (v,))[1])(np.eye(x.size))
    np.testing.assert_allclose(hessian, jax.jit(jax.hessian(reference))(x), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_in_segments(dtype):
    x, ids, largest = np.ones(4096, dtype), np.zeros(4096, int), ml_dtypes.finfo(dtype).max
    assert_same(ops.unsorted_segment_sum(x, ids, 2), np.array([4096, 0], dtype))
    assert_same(ops.unsorted_segment_max(x, ids, 2), np.array([1, -largest], dtype))
    assert_same(ops.unsorted_segment_min(x, ids, 2), np.array([1, largest], dtype))


@pytest.mark.parametrize("name", SEGMENT_OPS)
def test_a_nan_stays_in_its_segment(name):
    x, ids = np.array([1, np.nan, 2, 3, np.nan, np.inf]), np.array([0, 0, 0, 1, -1, -1])
    assert_same(SEGMENT_OPS[name](x, ids, 2), np.array([np.nan, 3]))
    assert_same(opgen.grad(lambda x: SEGMENT_OPS[name](x, ids, 2)[1])(x)[3:], np.array([1.0, 0, 0]))


def test_im2col_against_loops_and_col2im_as_its_adjoint(rng):
    for _ in range(30):
        kernel, strides, dilations = rng.integers(1, 4, (3, 2))
        pads, x = rng.integers(3, size=2), rng.integers(99, size=(2, 3, 7, 8))
        padded = np.pad(x, [(0, 0), (0, 0), *zip(pads, pads, strict=True)])
        height, width = dilations * (kernel - 1) + 1
        windows = [
            padded[..., i : i + height : dilations[0], j : j + width : dilations[1]]
            for i in range(0, padded.shape[2] - height + 1, strides[0])
            for j in range(0, padded.shape[3] - width + 1, strides[1])
        ]
        expected = np.stack(windows, -1).reshape(2, 3, -1, len(windows))
        assert_same(ops.im2col(x, kernel, strides, dilations, pads), expected)
        columns = rng.integers(99, size=expected.shape)
        images = ops.col2im(columns, (7, 8), kernel, dilations, pads, strides)
        assert np.vdot(images, x) == np.vdot(columns, expected)


@pytest.mark.parametrize("align", ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)])
def test_matrix_diag_puts_back_every_band(align, shape):
    matrix = np.arange(1, 1 + np.prod(shape)).reshape(shape)
    for lower, upper in itertools.combinations_with_replacement(range(1 - shape[0], shape[1]), 2):
        diagonals = {k: matrix.diagonal(k) for k in range(upper, lower - 1, -1)}
        length, rows = max(map(len, diagonals.values())), []
        for k, diagonal in diagonals.items():
            gap, side = length - len(diagonal), align.split("_")[k < 0]
            rows.append(np.pad(diagonal, (gap, 0) if side == "RIGHT" else (0, gap)))
        x = np.array(rows) if lower < upper else rows[0]
        band = np.triu(np.tril(matrix, upper), lower)
        result = ops.matrix_diag_v3(x, (lower, upper), *shape, -1, align)
        assert_same(result, np.where(band, band, -1))


@pytest.mark.parametrize("size", [0, 1, 40])
def test_unique_and_its_runs(size, rng):
    x = rng.integers(4, size=size).astype(np.int16)
    values = list(dict.fromkeys(x))
    y, idx = ops.unique(x)
    assert_same(y, np.array(values, x.dtype))
    assert_same(idx, np.array([values.index(each) for each in x], np.int32))

    runs = [list(run) for _, run in itertools.groupby(x)]
    output, inverse, counts = ops.unique_consecutive(x[None], True, True)
    assert_same(output, np.array([run[0] for run in runs], x.dtype))
    assert_same(output[inverse], x[None])
    assert_same(counts, np.array([len(run) for run in runs], np.int64))


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_unique_keeps_nans_apart(dtype):
    x = np.array([1, np.nan, np.nan, 0.0, -0.0, 1], dtype)
    assert ops.unique(x)[1].tolist() == [0, 1, 2, 3, 3, 0]
    assert ops.unique_consecutive(x, True)[1].tolist() == [0, 1, 2, 3, 3, 4]


def test_the_gradient_of_unique_goes_to_first_appearances():
    x = np.array([5.0, 5, 2, 5])
    assert opgen.grad(lambda x: ops.unique(x)[0].sum())(x).tolist() == [1, 0, 1, 0]
    assert opgen.grad(lambda x: ops.unique_consecutive(x)[0].sum())(x).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("op", [ops.non_zero, ops.unique, ops.unique_consecutive])
def test_sizes_that_depend_on_values_refuse_vmap(op):
    with pytest.raises(TypeError, match=f"^{op.__name__}: vmap is not supported"):
        opgen.vmap(op)(np.ones((2, 3)))


def test_pad(rng):
    x = rng.normal(size=(2, 3)).astype(np.float16)
    expected = np.zeros((3, 8), np.float16)
    expected[1:, 2:5] = x
    assert_same(ops.Pad(((1, 0), (2, 3)))(x), expected)
    assert_same(ops.pad(x, [[1, 0], [2, 3]]), expected)
    assert_same(ops.pad(x[0, 0], ()), x[0, 0])
    weights = rng.normal(size=(3, 8)).astype(np.float16)
    assert_same(opgen.vjp(ops.Pad(((1, 0), (2, 3))), x)[1](weights)[0], weights[1:, 2:5])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, ml_dtypes.bfloat16, np.complex64])
def test_type_as_takes_only_the_dtype(dtype):
    x = np.array([0.0, 1.7, 200.2])
    assert_same(ops.TypeAs()(x, np.ones((2, 2), dtype)), x.astype(dtype))


def test_gradients_of_casts_have_the_dtypes_of_the_inputs():
    x, other = np.ones(2, np.float32), np.ones(3)
    dx, dother = opgen.grad(lambda x, other: ops.type_as(x, other).sum(), (0, 1))(x, other)
    assert_same(dx, x)
    assert_same(dother, np.zeros(3))
    assert_same(opgen.grad(lambda x: ops.cast(x, np.float16).sum())(x), x)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (-2.7, np.int32, -2),
        (3, np.float32, 3.0),
        (True, np.int8, 1),
        (0.5, bool, True),
        (257, np.uint8, 1),
        (257, "bfloat16", 256.0),
        (2**62 + 1, np.int64, 2**62 + 1),
        (np.array([2.5]), np.int64, 2),
    ],
)
def test_scalar_cast(value, dtype, expected):
    for result in ops.ScalarCast()(value, dtype), opgen.infer(ops.scalar_cast, value, dtype):
        assert (result, type(result)) == (expected, type(expected))


def test_range_counts_floats_in_float32():
    assert_same(ops.range(-2.6, -1.9, 0.35), np.float32([-2.6, -2.25]))
    assert opgen.infer(ops.range, -2.6, -1.9, 0.35) == floats(2)


def test_range_counts_large_integers_exactly():
    for bounds in (2**62, 2**62 + 7, 3), (-(2**63), 2**63 - 1, 2**63 - 1), (4, 4, -1):
        assert ops.range(*bounds).tolist() == list(range(*bounds))


@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [((2, 1), 0, (2, 1)), ((1, 3, 1), (0, 1), (3, 1)), ((2, 1), (1, -1), (2,)), ((), -1, ())],
)
def test_squeeze_drops_only_axes_of_size_1(shape, axis, expected):
    assert ops.squeeze(np.ones(shape), axis).shape == expected
    assert opgen.vmap(ops.Squeeze(axis))(np.ones((1, *shape))).shape == (1, *expected)


def test_a_fill_value_may_be_a_vector_of_one():
    assert_same(ops.fill_v2((), np.int8([7])), np.int8(7))
    assert_same(ops.one_hot(np.array(1), 2, np.int8([7]), np.int8([3])), np.int8([3, 7]))


def test_gather_d_of_rank_0():
    assert_same(ops.gather_d(np.array(2.5), -1, np.array(0)), np.array(2.5))
    with pytest.raises(IndexError, match=r"^gather_d: "):
        ops.gather_d(np.array(2.5), 0, np.array(1))


@pytest.mark.parametrize("shape", [(), (3,)])
def test_empty_coordinates_name_the_whole_tensor(rng, shape):
    x, updates, indices = rng.random(shape), rng.random((2, *shape)), np.zeros((2, 0), "int32")
    assert_same(ops.gather_nd(x, indices), np.stack([x, x]))
    assert_same(ops.tensor_scatter_add(x, indices, updates), x + updates.sum(0))
    assert_same(ops.tensor_scatter_update(x, indices, updates), updates[-1])
    assert_same(opgen.grad(lambda x: ops.gather_nd(x, indices).sum())(x), np.full(shape, 2.0))


X, IMAGES = floats("b", 6), floats("b", 3, 4, 4)
INFERRED = {
    "broadcast_to": (lambda x: ops.broadcast_to(x, (2, -1, 6)), [X], floats(2, "b", 6)),
    "cast": (lambda x: ops.cast(x, "int64"), [X], ints("b", 6)),
    "col2im": (lambda x: ops.col2im(x, (4, 4), 2), [floats("b", 3, 4, None)], IMAGES),
    "concat": (lambda *xs: ops.concat(xs, 1), [X, floats(None, 1)], floats("b", 7)),
    "diag": (ops.diag, [X], floats("b", 6, "b", 6)),
    "expand_dims": (lambda x: ops.expand_dims(x, 1), [X], floats("b", 1, 6)),
    "fill_v2": (lambda x: ops.fill_v2(x.shape, 1), [X], ints("b", 6)),
    "gather": (lambda x, i: ops.gather(x, i, 1), [X, ints("n")], floats("b", "n")),
    "gather, batched": (ops.Gather(1), [X, ints("b", "n"), 1], floats("b", "n")),
    "gather_d": (ops.gather_d, [X, 1, ints("b", 2)], floats("b", 2)),
    "gather_nd": (ops.gather_nd, [X, ints("n", 1)], floats("n", 6)),
    "gather_nd, any depth": (ops.gather_nd, [X, ints(2, "k")], TensorSpec(None, "float32")),
    "im2col": (ops.Im2Col(2), [IMAGES], floats("b", 3, 4, 9)),
    "im2col, any image": (ops.Im2Col(2, 2), [floats(1, 3, "h", "w")], floats(1, 3, 4, None)),
    "masked_fill": (ops.masked_fill, [X, TensorSpec((6,), bool), 0], X),
    "matrix_diag_v3": (ops.matrix_diag_v3, [floats("b", "n"), 0, -1, -1, 0], floats("b", "n", "n")),
    "meshgrid": (ops.meshgrid, [(floats("m"), floats("n"))], (floats("n", "m"),) * 2),
    "non_zero": (ops.non_zero, [floats(2, 3)], ints(None, 2)),
    "one_hot": (lambda i: ops.one_hot(i, i.shape[0], 1, 0, 1), [ints("b", 2)], ints("b", "b", 2)),
    "ones_like": (ops.ones_like, [X], X),
    "pad": (ops.Pad(((0, 0), (1, 2))), [X], floats("b", 9)),
    "pad, any size": (ops.Pad(((1, 0), (0, 0))), [X], floats(None, 6)),
    "range": (lambda x: ops.range(0, x.shape[0], 1), [X], ints("b")),
    "range, of floats": (lambda x: ops.range(0, x.shape[0] / 2, 1), [X], floats(None)),
    "reshape": (ops.reshape, [X, (-1, 2, 3)], floats("b", 2, 3)),
    "scalar_cast": (lambda x: ops.scalar_cast(x.shape[0], "int64"), [X], "b"),
    "scalar_to_tensor": (lambda x: ops.scalar_to_tensor(x.shape[0]), [X], floats()),
    "select": (ops.select, [TensorSpec(("b", 1), bool), floats(6), 0], X),
    "split": (ops.Split(1, 2), [X], (floats("b", 3),) * 2),
    "split, any size": (ops.Split(0, 2), [X], (floats(None, 6),) * 2),
    "squeeze": (ops.Squeeze((1, 2)), [floats("b", 1, 6)], X),
    "squeeze, any size": (ops.Squeeze(0), [X], TensorSpec(None, "float32")),
    "squeeze, all": (ops.squeeze, [X], TensorSpec(None, "float32")),
    "stack": (ops.Stack(1), [(X, floats("b", None))], floats("b", 2, 6)),
    "strided_slice": (ops.StridedSlice(0, 0, 1), [X, (0, 1), (0, 5), (1, 2)], floats("b", 2)),
    "strided_slice_grad": (
        lambda dy: ops.strided_slice_grad(dy, (dy.shape[0], 6), (0, 1), (0, 5), (1, 2), 1, 1),
        [floats("b", 2)],
        X,
    ),
    "tensor_scatter_add": (ops.tensor_scatter_add, [X, ints("n", 1), floats("n", 6)], X),
    "tensor_scatter_update": (ops.tensor_scatter_update, [X, ints("n", 2), floats("n")], X),
    "tensor_shape": (ops.tensor_shape, [X], ints(2)),
    "tensor_shape, as a value": (
        lambda x: ops.fill_v2(ops.tensor_shape(x), 1),
        [floats(2, 3)],
        ints(2, 3),
    ),
    "tile": (ops.tile, [X, (2, 1, 2)], floats(2, "b", 12)),
    "transpose": (ops.transpose, [X, (1, 0)], floats(6, "b")),
    "tril": (ops.tril, [X], X),
    "tuple_to_array": (lambda x: ops.tuple_to_array(x.shape), [X], TensorSpec((2,), "int32")),
    "type_as": (ops.type_as, [X, TensorSpec(None, "int64")], ints("b", 6)),
    "unique": (ops.unique, [ints("n")], (ints(None), ints("n"))),
    "unique_consecutive": (
        ops.UniqueConsecutive(True, True, 0),
        [X],
        (floats(None, 6), ints("b"), ints(None)),
    ),
    "unsorted_segment_max": (ops.unsorted_segment_max, [X, ints("b"), 4], floats(4, 6)),
    "unstack": (ops.Unstack(0, 2), [X], (floats(6),) * 2),
    "broadcast_gradient_args": (
        lambda x: ops.broadcast_gradient_args(x.shape, (6,)),
        [X],
        ((), (0,)),
    ),
}


@pytest.mark.parametrize("name", INFERRED)
def test_inference_with_dynamic_dimensions(name):
    f, args, expected = INFERRED[name]
    assert opgen.infer(f, *args) == expected


M = np.ones((2, 3))
REFUSED = [
    (ops.broadcast_to, M, (-1, 2, 3)),
    (ops.col2im, np.ones((1, 1, 4, 1)), (3, 3), 2),
    (ops.fill_v2, (2,), np.ones(2)),
    (ops.gather, M, [[0], [0], [0]], 1, 1),
    (ops.gather, M, [[0], [0]], 0, 1),
    (ops.gather_d, M, 1, [[0], [0], [0]]),
    (ops.im2col, np.ones((1, 1, 2, 2)), 3),
    (ops.matrix_diag_v3, M, 0, 4, 4, 0),
    (ops.matrix_diag_v3, M, (0, 2), -1, -1, 0),
    (ops.pad, M, ((1, 1),)),
    (ops.pad, M, ((1, -1), (0, 0))),
    (ops.pad, M, ((1, 0.5), (0, 0))),
    (ops.range, 0, 5, -1),
    (ops.range, 0, 1e40, 1e39),
    (ops.range, 0, 1e-50, 1e-51),
    (ops.range, 0, 5, 1, 4),
    (ops.range, 2**63 - 2, 2**63 + 2, 1),
    (ops.reshape, M, (-2, 3)),
    (ops.squeeze, M, 2),
    (ops.strided_slice, M, (0, 0), (1, 1), (1, 1), 0, 0, 0b11),
    (ops.strided_slice, M, (0, 0, 0), (1, 1, 1), (1, 1, 1)),
    (ops.strided_slice, M, (2,), (3,), (1,), 0, 0, 0, 0, 1),
    (ops.strided_slice_grad, M[:1], (4, 3), (0,), (2,), (1,)),
    (ops.tensor_scatter_add, M, [[0], [1]], M[0]),
    (ops.tuple_to_array, (2**31,)),
    (ops.unstack, M, 0, 3),
]


@pytest.mark.parametrize("call", REFUSED, ids=lambda call: call[0].__name__)
def test_bad_arguments_name_the_op(call):
    op, *args = call
    with pytest.raises((ValueError, TypeError, IndexError), match=f"^{op.__name__}: "):
        op(*args)


@pytest.mark.parametrize("name", SEGMENT_OPS)
@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
def test_segments_of_integers_are_exact_and_wrap(name, dtype, rng):
    limits = np.iinfo(dtype)
    x, ids = rng.integers(limits.min, limits.max, (20, 3), dtype), rng.integers(-1, 3, 20, "i4")
    options = {"max": {"initial": limits.min}, "min": {"initial": limits.max}}.get(name, {})
    expected = [getattr(np, name)(x[ids == i], 0, **options).astype(dtype) for i in range(4)]
    assert_same(SEGMENT_OPS[name](x, ids, 4), np.stack(expected))


@pytest.mark.parametrize("name", ["sum", "prod"])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_segments_of_complex_numbers(name, dtype, rng):
    x, ids = (
        (rng.integers(-3, 4, (2, 6, 3, 2)) @ [1, 1j]).astype(dtype),
        rng.integers(-1, 3, (2, 6)),
    )
    expected = np.array(
        [[getattr(np, name)(x[b, ids[b] == i], 0) for i in range(4)] for b in range(2)]
    )
    assert_same(opgen.vmap(lambda x, ids: SEGMENT_OPS[name](x, ids, 4))(x, ids), expected)
    with pytest.raises(IndexError, match=f"^unsorted_segment_{name}: "):
        SEGMENT_OPS[name](x[0], np.arange(6), 5)


@pytest.mark.parametrize("name", SEGMENT_OPS)
def test_an_id_is_checked_also_where_its_slice_is_empty(name):
    with pytest.raises(IndexError, match=f"^unsorted_segment_{name}: "):
        SEGMENT_OPS[name](np.ones((2, 0)), [0, 3], 3)


@pytest.mark.parametrize("dtype", ["u1", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8", "c8"])
def test_windows_of_any_dtype_against_torch(dtype, rng):
    x = rng.integers(9, size=(2, 3, 4, 5))
    options = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 2), "stride": (1, 2)}
    columns = torch.nn.functional.unfold(torch.tensor(x).double(), **options)
    images = torch.nn.functional.fold(columns, (4, 5), **options)
    found = ops.im2col(x.astype(dtype), (2, 3), (1, 2), (2, 1), (1, 2))
    assert_same(found, columns.numpy().reshape(2, 3, 6, -1).astype(dtype))
    assert_same(ops.col2im(found, (4, 5), **options), images.numpy().astype(dtype))


def test_windows_of_an_image_that_is_all_padding():
    assert_same(ops.im2col(np.ones((1, 1, 0, 2)), 2, pads=1), np.zeros((1, 1, 4, 3)))
    assert_same(ops.im2col(np.ones((1, 1, 2, 0), int), 2, pads=1), np.zeros((1, 1, 4, 3), int))
    assert ops.col2im(np.ones((1, 1, 4, 3)), (2, 0), 2, padding=1).shape == (1, 1, 2, 0)
