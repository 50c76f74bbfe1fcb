"""Shapes, `along`, `out=` and in-place updates, for every kind of body."""

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import opgen
from calls.arrays import BFLOAT16, FLOATS, LAYOUTS, WRITABLE, assert_same


def counting(*shape, dtype="f4"):
    return (np.arange(np.prod(shape, dtype=int)).reshape(shape) % 7 - 2).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-5), ("f8", 1e-13)])
def test_design_examples(package, dtype, tolerance):
    x, w = np.random.default_rng(0).normal(size=(2, 5, 37)).astype(dtype)
    wide = x.astype("f8")
    inner = np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3)
    rms = np.sqrt(np.mean(wide**2, -1, keepdims=True) + 1e-3)
    for actual, expected in [
        (package.gelu(x), 0.5 * wide * (1 + np.tanh(inner))),
        (package.rms_norm(x, w[0], eps=1e-3), wide / rms * w[0]),
        (package.RmsNorm(1e-3)(x, w), wide / rms * w),
        (package.bessel_j0(x), scipy.special.j0(wide)),
    ]:
        assert actual.dtype == dtype
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_moving_sum(native, axis, dtype):
    x = counting(4, 5, 6, dtype=dtype)
    assert_same(native.moving_sum(x, 3, axis), sliding_window_view(x, 3, axis).sum(-1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_loop_dimensions_broadcast(ops, dtype):
    x, y = counting(3, 1, 5, dtype=dtype), counting(4, 1, dtype=dtype)
    assert_same(ops.axpy(x, y, 2), (2 * x + y).astype(dtype))
    assert_same(ops.axpy(x[:0], y), np.empty((0, 4, 5), dtype))


def test_scalars_lists_and_subclasses(ops):
    class Subclass(np.ndarray):
        pass

    for value in 1.0, 2.5:  # the second call takes the remembered plan
        assert_same(ops.axpy(np.float32(value), value), np.float32(2 * value))
        assert_same(ops.axpy(value, 1), np.float64(value + 1))
        assert_same(ops.axpy([value, 1], True), np.array([value + 1, 2]))
        assert_same(ops.axpy(np.ones(1, BFLOAT16), value), np.array([value + 1], BFLOAT16))
    assert type(ops.axpy(counting(2).view(Subclass), 1)) is np.ndarray


def test_attributes_neither_promote_nor_narrow(ops):
    for dtype in FLOATS:
        for alpha in 0.1, np.float64(0.1), np.array(0.1), np.longdouble(0.1), np.int64(3):
            assert ops.axpy(counting(2, dtype=dtype), 0.1, alpha).dtype == dtype
    for alpha in 0.1, 0.3, np.float64(0.7), 1e300, 1e-300:  # a new plan, and adapted ones
        assert ops.axpy(np.ones(1), 0, alpha)[0] == alpha


def test_a_number_stays_whole_beside_integers(ops):
    assert ops.add_number(np.array([1]), 2**60 + 1)[0] == 2**60 + 2
    assert_same(ops.add_number(np.array([1]), 1.5), np.array([2]))
    assert_same(ops.add_number(np.array([1.0]), 2**70), np.array([2.0**70]))
    assert_same(ops.add_number(np.array([1.0]), True), np.array([2.0]))


def test_0d_results_of_native_kernels_are_scalars(native, plain):
    for axpy in native.axpy_formula, native.axpy_cython, plain.axpy_formula:
        assert type(axpy(np.array(1, "f4"), 1)) is np.float32
        assert axpy(np.array(1.0), 1, out=(out := np.zeros(()))) is out
        assert out == 2


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("weight_rank", [None, 1, 3])
def test_along(ops, axis, weight_rank):
    x = counting(4, 4, 4)
    weight = {None: None, 1: counting(4) + 5, 3: x[::-1] + 1}[weight_rank]
    full = 1 if weight is None else weight
    if weight_rank == 1:
        full = np.moveaxis(weight[:, None, None], 0, axis)
    y, total = ops.shift(x, weight, axis)
    assert_same(y, x * full - x.sum(axis, keepdims=True))
    assert_same(total, x.sum(axis))


def test_every_return_has_all_the_loop_dimensions(ops):
    y, total = ops.shift(counting(3, 1), counting(3, 2), 0)
    assert y.shape == (3, 2)
    assert_same(total, np.array([-3, -3], "f4"))


def test_empty_rows(ops):
    y, total = ops.shift(np.empty((2, 0), "f4"))
    assert y.shape == (2, 0)
    assert_same(total, np.zeros(2, "f4"))


@pytest.mark.parametrize(("shape", "axis"), [((0,), 0), ((2, 0), 1), ((0, 40), 0), ((0, 0), 1)])
def test_an_empty_row_has_no_extreme(package, shape, axis):
    x = np.empty(shape, "f4")
    for call in (
        lambda: package.sweeps(x, 1, axis),
        lambda: package.sweeps(x, 1, axis, out=(x, None)),
        lambda: package.drain_formula(x, 1, axis),
        lambda: opgen.vmap(lambda each: package.sweeps(each, 1, axis))(x[None]),
        lambda: opgen.infer(package.sweeps, x, 1, axis),
    ):
        with pytest.raises(ValueError, match="an empty row has no m"):
            call()


def test_fixed_dimensions(ops):
    x = counting(2, 3, dtype="f8")
    assert_same(ops.norm3(x, [1, 2, 3]), x**2 @ [1, 2, 3])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_unusual_inputs(ops, layout):
    x = counting(3, 4, 5)
    for axis in 1, 2:
        for actual, expected in zip(
            ops.shift(layout(x), layout(x), axis), ops.shift(x, x, axis), strict=True
        ):
            assert_same(actual, expected)


@pytest.mark.parametrize("layout", WRITABLE)
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "c8"])
def test_out(ops, layout, dtype):
    x = counting(3, 4)
    outs = layout(np.ones((3, 4), dtype)), layout(np.ones(4, dtype))
    y, total = ops.shift(x, axis=0, out=outs)
    assert y is outs[0]
    assert total is outs[1]
    assert_same(y, (x - x.sum(0)).astype(dtype))
    assert_same(total, x.sum(0).astype(dtype))


def test_out_for_some_returns(ops):
    x, out = counting(3, 4), np.ones(3, "f4")
    y, total = ops.shift(x, out=(None, out))
    assert total is out
    assert_same(y, x - out[:, None])
    assert ops.axpy(out, 1, out=(out,)) is out


def test_a_result_is_rounded_before_it_reaches_a_wider_out(ops):
    x = np.array([2048], "f2")
    assert ops.axpy(x, 1, out=np.empty(1, "f4"))[0] == 2048
    assert ops.convert(np.array([2.5]), "int8", out=np.empty(1, "f8"))[0] == 2


def test_a_narrower_out_overflows_quietly(ops):
    assert ops.axpy(np.array([1e300]), 1, out=np.empty(1, "f4"))[0] == np.inf


@pytest.mark.parametrize("size", [9, 70_001])
@pytest.mark.parametrize("view", [np.s_[:-1], np.s_[1:], np.s_[-2::-1]])
def test_out_overlaps_an_input(ops, size, view):
    memory = counting(size + 1)
    x = memory[:-1]
    expected = 3 * x + x[:1]
    assert_same(ops.axpy(x, x[:1], 3, out=memory[view]), expected)

    memory[:] = counting(size + 1)
    expected = x * x - x.sum()
    assert_same(ops.shift(x, x, out=(memory[view], None))[0], expected)


def test_a_total_overwrites_its_own_row(ops):
    x = counting(5, 4)
    expected = ops.shift(x)
    for actual, wanted in zip(ops.shift(x, out=(None, x[:, 0])), expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("layout", WRITABLE)
@pytest.mark.parametrize("dtype", FLOATS)
def test_in_place(ops, layout, dtype):
    start, g = counting(3, 4, dtype=dtype), counting(4, dtype=dtype)
    a, b = layout(start), layout(start)
    new_a, new_b, old = ops.step(a, b, g, 2)
    assert new_a is a
    assert new_b is b
    assert_same(a, (start + 2 * g).astype(dtype))
    assert_same(b, start - g)
    assert_same(old, start)


def test_0d_in_place(ops):
    a, b = np.array(1.0), np.array(2.0)
    assert ops.step(a, b, 0.5)[0] is a
    assert (a, b) == (1.5, 1.5)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:1]])
def test_a_written_argument_is_also_read(ops, view):
    a, b = counting(5000), counting(5000)
    start = a.copy()
    ops.step(a, b, a[view])
    assert_same(a, start + start[view])
    assert_same(b, start - start[view])


def test_a_result_keeps_the_old_values_of_a_written_argument(plain):
    a = np.array([1.0, 2.0])
    _, old, first = plain.keep_old(a, 3)
    assert (a.tolist(), old.tolist(), first.tolist()) == ([3, 6], [1, 2], [1])


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_written_subclass_does_not_bring_its_own_arithmetic(plain):
    a = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    plain.multiply_in_place(a, np.full((2, 2), 2.0))
    assert a.tolist() == [[2, 4], [6, 8]]


def test_interleaved_written_arguments(ops):
    both = np.zeros((4, 2))
    ops.step(both[:, 0], both[:, 1], 1)
    assert_same(both, np.array([[1.0, -1.0]] * 4))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("amount", ["f4", "f8", "longdouble", "i1"])
def test_rows_in_place_with_a_dtype_group(ops, axis, amount):
    x = counting(4, 4)
    expected = x - x.max(axis, keepdims=True) - np.expand_dims(counting(4), axis)
    assert ops.drain(x, counting(4, dtype=amount), axis) is x
    assert_same(x, expected)


def test_a_group_member_is_rounded_to_the_written_dtype(ops):
    x = np.array([0, -1], "f2")
    assert ops.drain(x, np.float32(2049))[1] == -2048  # unrounded, it would be -2050


@pytest.mark.parametrize("dtype", [None, bool, "int8", "uint64", "bfloat16", np.float32, ">f8"])
def test_type_id_returns(ops, dtype):
    x = np.array([0, 0.5, 3.75], "f2")
    assert_same(ops.convert(x, dtype), x.astype("f4").astype(dtype or "f2"))


def test_type_id_returns_keep_large_integers(ops):
    assert ops.convert(np.array([2**62 + 1]), "uint64")[0] == 2**62 + 1
    assert ops.convert(np.array([2**64 - 1], "u8"))[0] == 2**64 - 1
    assert ops.convert(np.array([2**64 - 1], "u8"), "float64")[0] == 2.0**64
