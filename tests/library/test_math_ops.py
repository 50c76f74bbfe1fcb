"""The arithmetic, reduction and matrix ops, where the recorded calls say nothing."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16

import opgen
import opgen_ops as ops
from opgen import TensorSpec

DTYPES = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip
REDUCTIONS = {
    ops.reduce_sum: np.sum,
    ops.reduce_prod: np.prod,
    ops.reduce_mean: np.mean,
    ops.reduce_max: np.max,
    ops.reduce_min: np.min,
    ops.reduce_any: np.any,
    ops.reduce_all: np.all,
}


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def gradients(op, *args, **options):
    return opgen.grad(lambda *a: op(*a, **options).sum(), tuple(range(len(args))))(*args)


@pytest.mark.parametrize(
    ("op", "ufunc"),
    [
        (ops.add, np.add),
        (ops.mul, np.multiply),
        (ops.sub, np.subtract),
        (ops.mod, np.fmod),
        (ops.maximum, np.maximum),
        (ops.minimum, np.minimum),
        (ops.less_equal, np.less_equal),
        (ops.not_equal, np.not_equal),
    ],
)
def test_mixed_dtypes_and_scalars_promote_as_in_numpy(op, ufunc):
    takes_complex = op in (ops.add, ops.mul, ops.sub, ops.not_equal)
    dtypes = DTYPES if takes_complex else DTYPES[:-2]
    left = [np.array([5, 1, 2]).astype(dtype) for dtype in dtypes] + [True, 3, 2.5]
    right = [np.array([[2], [7]]).astype(dtype) for dtype in dtypes] + [True, 2, 1.5]
    for a, b in itertools.product(left, right):
        if op is not ops.sub or np.result_type(a, b) != np.bool_:
            assert_same(op(a, b), ufunc(a, b))


@pytest.mark.parametrize("op", [ops.add, ops.sub, ops.mul, ops.real_div, ops.mod, ops.div_no_nan])
def test_bfloat16_stays_beside_a_python_float(op):
    x = np.array([1.5, -7, 3])
    assert_same(op(x.astype(bfloat16), 2.0), op(x, 2.0).astype(bfloat16))


def test_integers_compare_exactly():
    big = np.array([2**63 - 1], "int64")
    bigger = np.array([2**63], "uint64")
    assert ops.not_equal(big, bigger).all()
    assert not ops.less_equal(bigger, big).any()
    small = np.array([0, 255], "uint8")
    assert_same(ops.less_equal(small, -1), small <= -1)
    assert_same(ops.less_equal(256, small), small >= 256)
    assert_same(ops.not_equal(small, 511), small != 511)


def test_an_elementwise_op_keeps_a_mask():
    result = ops.mul(np.ma.array([1.0, 2.0], mask=[True, False]), 3)
    assert result.tolist() == [None, 6.0]


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_integer_division_truncates_without_going_through_floats(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [v for v in (low, low + 1, -7, -2, 2, 3, 7, high - 1, high) if v >= low and v]
    x = np.array(values, dtype)
    quotients = [[int(Fraction(a, b)) for b in values] for a in values]
    remainders = [[a - b * int(Fraction(a, b)) for b in values] for a in values]
    assert_same(ops.real_div(x[:, None], x), np.array(quotients, dtype))
    assert_same(ops.mod(x[:, None], x), np.array(remainders, dtype))


def test_div_no_nan_is_zero_and_flat_at_a_zero_divisor():
    x, y = np.array([np.inf, np.nan, -3.0, 6.0]), np.array([0.0, 0.0, -0.0, 2.0])
    assert_same(ops.div_no_nan(x, y), np.array([0, 0, 0, 3.0]))
    dx, dy = gradients(ops.div_no_nan, x, y)
    assert (dx.tolist(), dy.tolist()) == ([0, 0, 0, 0.5], [0, 0, 0, -1.5])


@pytest.mark.parametrize("dtype", ["float16", bfloat16, "float32", "float64"])
def test_extremes_keep_a_nan_at_any_position(dtype):
    x = np.where(np.eye(67), np.nan, 1).astype(dtype)
    for op in ops.maximum, ops.minimum:
        assert_same(np.isnan(op(x, 0)), np.eye(67, dtype=bool))
        assert_same(np.isnan(op(0, x)), np.eye(67, dtype=bool))
    for op in ops.reduce_max, ops.reduce_min:
        assert np.isnan(op(x, 1)).all()
    for op in ops.argmax_with_value, ops.argmin_with_value:
        index, values = op(x, 1)
        assert_same(index, np.arange(67))
        assert np.isnan(values).all()
    assert_same(ops.argmin(x), np.arange(67, dtype="int32"))


def test_gradients_at_ties_and_zeros():
    x = np.array([2.0, 0.0, 2.0])
    assert gradients(ops.maximum, x, np.array(2.0))[0].tolist() == [0.5, 0, 0.5]
    assert gradients(ops.minimum, x, np.array(2.0))[1] == 1
    assert gradients(ops.reduce_max, x)[0].tolist() == [0.5, 0, 0.5]
    assert gradients(ops.reduce_prod, x)[0].tolist() == [0, 4, 0]
    assert opgen.grad(lambda v: ops.argmax_with_value(v)[1])(x).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("op", "its_grad"), [(ops.maximum, ops.maximum_grad), (ops.minimum, ops.minimum_grad)]
)
def test_the_grad_ops_are_the_gradients_of_the_extremes(op, its_grad):
    rng = np.random.default_rng(0)
    x, y, seed = (rng.integers(3, size=s).astype(float) for s in [(4, 1, 3), (5, 1), (4, 5, 3)])
    for actual, expected in zip(its_grad(x, y, seed), opgen.vjp(op, x, y)[1](seed), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("axis", [(), 0, -1, (2, 0), [1], np.array([0, 1])])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_reductions_agree_with_numpy(op, axis, keep_dims):
    x = np.random.default_rng(1).integers(-2, 3, (2, 3, 4)).astype(float)
    expected = REDUCTIONS[op](x, tuple(np.atleast_1d(axis)) or None, keepdims=keep_dims)
    assert_same(op(x, axis, keep_dims), expected)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_a_repeated_axis_is_refused(op):
    with pytest.raises(ValueError, match=f"^{op.__name__}: .*(repeated|duplicate)"):
        op(np.ones((2, 3)), (0, -2))


def test_skip_mode_makes_no_axes_mean_none():
    x = np.arange(6.0).reshape(2, 3)
    result = ops.ReduceSum(skip_mode=True)(x, ())
    assert_same(result, x)
    assert not np.shares_memory(result, x)


def test_reductions_over_an_empty_axis():
    x = np.ones((0, 2), "int32")
    assert_same(ops.reduce_sum(x, 0), np.zeros(2, "int32"))
    assert_same(ops.reduce_prod(x, 0), np.ones(2, "int32"))
    assert ops.reduce_all(x) and not ops.reduce_any(x)
    for op in ops.reduce_max, ops.reduce_min, ops.reduce_mean, ops.argmax_with_value:
        with pytest.raises(ValueError, match=f"^{op.__name__}: "):
            op(x, 0)
    with pytest.warns(RuntimeWarning):
        assert np.isnan(ops.reduce_mean(x.astype("float32")))


@pytest.mark.parametrize(
    ("dtype", "count"), [(bfloat16, 1024), ("float16", 4096), ("float32", 2**24 + 8)]
)
def test_long_sums_do_not_stall(dtype, count):
    ones = np.broadcast_to(np.ones(2, dtype), (count, 2))
    assert_same(ops.reduce_sum(ones, 0), np.full(2, count, dtype))
    assert_same(ops.reduce_mean(ones, 0), np.ones(2, dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_an_integer_mean_is_exact(dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(2).integers(limits.min, limits.max, (20, 300), dtype)
    x[0], x[1] = limits.min, limits.max
    expected = np.array([int(Fraction(sum(row), len(row))) for row in x.tolist()], dtype)
    assert_same(ops.reduce_mean(x, 1), expected)
    assert_same(opgen.vmap(ops.reduce_mean)(x), expected)
    assert_same(ops.reduce_mean(x[0]), expected[0])


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", bfloat16, "float64", "complex64"])
@pytest.mark.parametrize(("flip_a", "flip_b"), [*itertools.product([False, True], repeat=2)])
def test_matrix_products(dtype, flip_a, flip_b):
    rng = np.random.default_rng(3)
    a, b = rng.integers(3, size=(5, 1, 2, 3)), rng.integers(3, size=(6, 3, 4))
    expected = np.einsum("...ij,...jk", a, b).astype(dtype)
    a, b = (a.mT if flip_a else a).astype(dtype), (b.mT if flip_b else b).astype(dtype)
    assert_same(ops.BatchMatMul(flip_a, flip_b)(a, b), expected)
    assert_same(ops.MatMul(flip_a, flip_b)(a[1, 0], b[2]), expected[1, 2])


@pytest.mark.parametrize(
    ("op", "args"),
    [
        (ops.matmul, (np.ones(3), np.ones((3, 2)))),
        (ops.matmul, (np.ones((1, 2, 3)), np.ones((3, 2)))),
        (ops.batch_mat_mul, (np.ones((2, 2, 3)), np.ones((3, 3, 2)))),
        (ops.trace, (np.ones((2, 2, 2)),)),
        (ops.addn, ((),)),
        (ops.addn, ((np.ones(3), np.ones(1)),)),
        (ops.assign, (np.ones(3), np.ones((2, 3)))),
    ],
)
def test_bad_shapes_are_refused_in_calls_and_in_inference(op, args):
    for call in op, lambda *a: opgen.infer(op, *a):
        with pytest.raises(ValueError, match=f"^{op.__name__}: "):
            call(*args)


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axis", [0, -1])
def test_rank_0_reduces_over_its_first_or_last_axis(axis, keep_dims):
    x = np.array([3.0, 0.0])
    for op, reference in REDUCTIONS.items():
        assert_same(op(x[0], axis, keep_dims), reference(x[0]))
        mapped = opgen.vmap(lambda x, op=op: op(x, axis, keep_dims))(x)
        assert_same(mapped, reference(x[:, None], 1))
        with pytest.raises(ValueError, match=f"^{op.__name__}: "):
            op(x[0], 1)
    for op in ops.argmax_with_value, ops.argmin_with_value:
        index, value = op(x[0], axis, keep_dims)
        assert_same(index, np.int64(0))
        assert_same(value, x[0])


def test_addn_of_one_tensor_is_a_copy():
    x = np.ones(3)
    assert not np.shares_memory(ops.addn([x]), x)


@pytest.mark.parametrize("dtype", ["float16", bfloat16, "float64", "complex64"])
@pytest.mark.parametrize(("value", "status"), [(1, 0), (np.nan, 1), (np.inf, 1), (-np.inf, 1)])
def test_float_status(dtype, value, status):
    x = np.array([[0, 1], [value, 2]], dtype)
    assert_same(ops.float_status(x), np.float32([status]))
    assert_same(opgen.vmap(ops.float_status)(x), np.float32([[0], [status]]))


def test_assign_writes_in_place():
    x = np.arange(6, dtype="float32").reshape(2, 3)
    assert ops.Assign()(x, x[::-1]) is x
    assert x.tolist() == [[3, 4, 5], [0, 1, 2]]
    opgen.vmap(ops.assign)(x, np.array([7.0, 8.0]))
    opgen.infer(ops.assign, x, 0)
    assert x.tolist() == [[7, 7, 7], [8, 8, 8]]
    with pytest.raises(TypeError, match=r"^assign: "):
        ops.assign(np.zeros(2, "int32"), 0.5)


def spec(*shape, dtype="float32"):
    return TensorSpec(shape, dtype)


UNRANKED = TensorSpec(None, "float32")


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        (ops.add, (spec("b", 1), spec(None)), spec("b", None)),
        (ops.real_div, (spec("b", dtype="int32"), 2), spec("b", dtype="int32")),
        (ops.less_equal, (UNRANKED, 2), TensorSpec(None, "bool")),
        (ops.reciprocal, (spec("b", dtype="int64"),), spec("b")),
        (ops.addn, ((spec("b", None), spec("b", 3)),), spec("b", 3)),
        (ops.float_status, (UNRANKED,), spec(1)),
        (ops.reduce_sum, (spec("b", None, 3), 1), spec("b", 3)),
        (ops.reduce_max, (UNRANKED,), spec()),
        (ops.reduce_prod, (UNRANKED, 0), UNRANKED),
        (ops.reduce_mean, (spec("b", "n"), 1, True), spec("b", 1)),
        (ops.reduce_mean, (spec("b", "n", dtype="int8"), 1), spec("b", dtype="int8")),
        (ops.reduce_all, (spec("b", "n"), 0), spec("n", dtype="bool")),
        (ops.argmin, (spec("b", "n"),), spec("b", dtype="int32")),
        (ops.argmax_with_value, (spec(None, "b"),), (spec("b", dtype="int64"), spec("b"))),
        (ops.argmin_with_value, (UNRANKED,), (TensorSpec(None, "int64"), UNRANKED)),
        (ops.MatMul(True), (spec("k", "m"), spec(None, 4)), spec("m", 4)),
        (ops.batch_mat_mul, (spec("b", "m", 3), spec(3, "n")), spec("b", "m", "n")),
        (ops.trace, (spec("m", "n"),), spec()),
        (ops.maximum_grad, (spec("b", 3), spec(3), spec("b", 3)), (spec("b", 3), spec(3))),
        (ops.assign, (spec("b", 3), spec(3)), spec("b", 3)),
    ],
)
def test_inference_with_unknown_sizes(op, args, expected):
    assert opgen.infer(op, *args) == expected


@pytest.mark.parametrize(
    ("op", "args"),
    [
        (ops.matmul, (spec("b", 3), spec(4, "n"))),
        (ops.addn, ((spec("b", 3), spec("b", 4)),)),
        (ops.reduce_sum, (spec("b", 3), 2)),
        (ops.argmax_with_value, (spec("b", 3), 2)),
    ],
)
def test_inference_finds_faults_beside_unknown_sizes(op, args):
    with pytest.raises(ValueError, match=f"^{op.__name__}: "):
        opgen.infer(op, *args)
