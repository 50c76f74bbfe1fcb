"""Traces share a remembered call only where it is the same, and still check each value."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen import TensorSpec
from opgen._engine import broadcast_view, suspend_plans
from opgen_ops import add, concat, rms_norm, softmax

pytestmark = pytest.mark.slow

SHAPES = [(2, 3), (3, 2), (3, 3), (1, 3), (2, 1, 3), (2, 3, 1)]


@contextmanager
def uncached():
    suspend_plans(1)
    try:
        yield
    finally:
        suspend_plans(-1)


def every_way(f, *args):
    """The result without plans, when they may have to be made, and when they exist."""
    with uncached():
        plain = f(*args)
    return plain, f(*args), f(*args)


def drawn(shape, dtype="f8", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def assert_close(found, expected, dtype):
    assert (found.shape, found.dtype) == (expected.shape, dtype)
    tolerance = 200 * np.finfo(dtype).eps
    assert_allclose(found, expected, tolerance, tolerance)


def norm_and_gradients(x, weight, eps, cotangent):
    x, weight = x.astype("f8"), weight.astype("f8")
    scale = 1 / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps)
    pulled = cotangent * weight
    dx = scale * pulled - x * scale**3 * np.mean(pulled * x, -1, keepdims=True)
    return x * scale * weight, dx, (cotangent * x * scale).reshape(-1, len(weight)).sum(0)


def check_norm(x, weight, eps):
    def f(x, weight):
        return rms_norm(x, weight, eps)

    dtype, cotangent = np.promote_types(x.dtype, weight.dtype), drawn(x.shape, "f4", 2)
    y, dx, dweight = norm_and_gradients(x, weight, eps, cotangent)
    assert_close(opgen.vmap(f, (0, None))(x, weight), y, dtype)
    found = opgen.vjp(f, x, weight)[1](cotangent)
    for gradient, expected, primal in zip(found, (dx, dweight), (x, weight), strict=True):
        assert (gradient.shape, gradient.dtype) == (primal.shape, primal.dtype.newbyteorder("="))
        assert_allclose(gradient, expected, 1e-4, 1e-4)


def test_shapes_dtypes_and_attributes():
    for shape in SHAPES:
        for own, other in ("f4", "f4"), ("f8", "f4"), ("f4", "f8"), (">f4", ">f8"):
            for eps in 0.5, 2.0, 2, np.float32(3):
                every_way(check_norm, drawn(shape, own), drawn(shape[-1], other, 1), eps)


def test_axes():
    x = drawn((3, 3, 3))
    for in_axis in range(3):
        for axis in 0, 1, -1, (0,):
            weights = np.exp(np.moveaxis(x, in_axis, 0))
            along = 2 if axis in (1, -1) else 1
            mapped = opgen.vmap(lambda item, axis=axis: softmax(item, axis), in_axis)
            for found in every_way(mapped, x):
                assert_close(found, weights / weights.sum(along, keepdims=True), "f8")


def test_weak_and_strong_scalars():
    x = drawn(3, "f4")
    for scalar, dtype in [(2.0, "f4"), (np.float64(2), "f8"), (np.array(2.0), "f8")] * 2:
        for y, tangent in every_way(opgen.jvp, lambda s: add(x, s), (scalar,), (1.0,)):
            assert_close(y, x + scalar, dtype)
            assert_close(tangent, np.ones(3), dtype)


def test_a_call_goes_to_whichever_trace_is_innermost():
    """The same op meets values of the same shape, owned by other traces in other orders."""
    x, weights = drawn((3, 3)), drawn((3, 3), seed=1)
    table = np.array([[norm_and_gradients(a, w, 1e-6, a)[0] for w in weights] for a in x])

    def by_rows(x, weights):
        return opgen.vmap(lambda a: opgen.vmap(lambda w: rms_norm(a, w))(weights))(x)

    def by_weights(x, weights):
        return opgen.vmap(lambda w: opgen.vmap(lambda a: rms_norm(a, w))(x), out_axes=1)(weights)

    def total(x, weight):
        return rms_norm(x, weight).sum()

    _, dx, dweight = norm_and_gradients(x, weights[0], 1e-6, np.ones((3, 3)))
    inside = opgen.vmap(opgen.grad(total), (0, None))
    outside = opgen.grad(lambda x, w: opgen.vmap(total, (0, None))(x, w).sum(), 1)
    for f, args, expected in [
        (by_rows, (x, weights), table),
        (by_weights, (x, weights), table),
        (inside, (x, weights[0]), dx),
        (outside, (x, weights[0]), dweight),
    ] * 2:
        for found in every_way(f, *args):
            assert_close(found, expected, "f8")


def test_sequences_of_traced_values():
    x = drawn((2, 3))
    for kind in tuple, list, tuple:
        for count in 1, 2, 3:
            joined = opgen.vmap(lambda row, kind=kind, n=count: concat(kind([row] * n)))
            for found in every_way(joined, x):
                assert_array_equal(found, np.tile(x, count))


def test_checks_that_a_key_does_not_cover():
    x, kept = drawn((2, 3)), []

    def keeping(row):
        kept.append(row)
        return softmax(row)

    for _ in range(2):
        opgen.vmap(keeping)(x)
        with pytest.raises(TypeError, match="after that transform ended"):
            softmax(kept[0])
        with pytest.raises(TypeError, match="out= cannot be used under vmap"):
            opgen.vmap(lambda row: softmax(row, out=np.empty(3)))(x)
        opgen.vmap(lambda row: add(row, x[0]))(x)
        with pytest.raises(TypeError, match="masked array"):
            opgen.vmap(lambda row: add(row, np.ma.array(x[0])))(x)
        assert opgen.infer(opgen.vmap(softmax), x) == TensorSpec((2, 3), "f8")
        for name in "ab":
            spec = TensorSpec((2, name), "f8")
            assert opgen.infer(opgen.vmap(softmax), spec) == spec


def test_overwritten_memory_is_noticed_each_time(mine):
    for _ in range(3):
        with pytest.raises(TypeError, match="through another name"):
            opgen.grad(lambda x: mine.aliased(x).sum())(drawn((2, 3)))


def test_a_changing_number_is_checked_and_used(mine):
    x = drawn((2, 5))
    mapped = opgen.vmap(mine.damped, (0, None, None))
    gradient = opgen.grad(lambda *args: mine.damped(*args).sum())
    for count in range(300):  # more than an op keeps plans for
        rate = 0.999 - count / 1e5 if count % 7 else 0
        for f, expected in (mine.damped, x), (mapped, x), (gradient, np.ones_like(x)):
            assert_close(f(x, rate, count), expected * rate**count, "f8")
    for f in mine.damped, mapped, gradient:
        with pytest.raises(ValueError, match=r"rate is 1\.5"):
            f(x, 1.5, 2)


def test_a_changing_number_in_a_shape_rule(mine):
    x = drawn(5)
    for count in 2, 3, 2:
        assert_array_equal(mine.leading(x, count), x[:count])
        assert_array_equal(opgen.vmap(mine.leading, (0, None))(x[None], count), x[None, :count])
    mine.leading(x, 2, out=np.empty(2))
    with pytest.raises(ValueError, match="'out' must have the shape"):
        mine.leading(x, 3, out=np.empty(2))


def test_a_changing_dimension(mine):
    x = drawn((2, 5))
    for window in 1, 2, 5, 3, 2:
        expected = np.lib.stride_tricks.sliding_window_view(x, window, -1).sum(-1)
        for f in mine.windows, opgen.vmap(mine.windows, (0, None)):
            for found in every_way(f, x, window):
                assert_close(found, expected, "f8")
            with pytest.raises(ValueError, match="window is 6, n is 5"):
                f(x, 6)
            with pytest.raises(TypeError, match="'window' must be an int"):
                f(x, 2.0)


def test_a_pullback_can_be_used_again():
    x, weight = drawn((4, 3)), drawn(3, seed=1)
    originals = x.copy(), weight.copy()
    y, pullback = opgen.vjp(rms_norm, x, weight)
    x[:] = weight[:] = y[:] = np.nan
    for seed, dtype in enumerate(["f8", "f4", ">f8", "i4", "f8"]):
        cotangent = drawn((4, 3), dtype, seed)
        _, *expected = norm_and_gradients(*originals, 1e-6, cotangent)
        for found, gradient in zip(pullback(cotangent), expected, strict=True):
            assert_close(found, gradient, "f8")
            found[:] = np.nan
        with pytest.raises(ValueError, match=r"must have the shape \(4, 3\)"):
            pullback(cotangent.T)
        with pytest.raises(TypeError, match="plain arrays"):
            pullback(np.ma.array(cotangent))


def test_a_shared_call_keeps_no_array_alive():
    x, weight = drawn((5, 7)), drawn(7)
    references = weakref.ref(x), weakref.ref(weight)
    every_way(opgen.vmap(rms_norm, (0, None)), x, weight)
    del x, weight
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_threads():
    def work(seed):
        rng = np.random.default_rng(seed)
        for turn in range(150):
            shape, dtype = SHAPES[turn % 2], rng.choice(["f4", "f8"])
            eps = float(rng.integers(1, 400))
            check_norm(drawn(shape, dtype, seed), drawn(shape[-1], dtype, turn), eps)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)


def test_a_tree_that_holds_itself():
    tree = [np.ones(2)]
    tree.append(tree)
    for transformed in opgen.vmap(len), opgen.grad(len), opgen.stop_gradient:
        with pytest.raises(RecursionError):
            transformed(tree)


@pytest.mark.parametrize("own", [(), (1,), (3,), (2, 1), (2, 3), (0,), (1, 1, 3)])
@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 3), (4, 2, 3), (2, 0)])
def test_broadcast_view(own, shape):
    array = drawn(own[::-1]).T
    try:
        expected = np.broadcast_to(array, shape)
    except ValueError:
        with pytest.raises(ValueError):
            broadcast_view(array, shape)
    else:
        found = broadcast_view(array, shape)
        del array
        assert_array_equal(found, expected, strict=True)
        assert not found.flags.writeable
