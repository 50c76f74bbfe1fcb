"""A million calls leave no memory and no reference behind, and caches stay bounded."""

import ctypes
import gc
import itertools
import platform
import sys

import numpy as np
import pytest

import opgen
from calls.arrays import read_only

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc's malloc"),
]

X, ROW, HALF = np.ones((2, 3), "f4"), np.ones(3, "f4"), np.ones((2, 3), "f2")
A, B, OUT, TOTAL, FROZEN = X.copy(), X.copy(), X.copy(), np.ones(2, "f4"), read_only(X)
COLUMNS = np.asfortranarray(np.ones((20, 40), "f2"))  # its buffers are too large for the stack
LARGE = np.ones(2**15 + 1, "f4")  # a row that is split, and a result that is recycled
COMPLEX, MASKED = X.astype("c8"), np.ma.array(ROW, mask=[0, 1, 0])
ALPHA, DTYPE = float("0.375"), np.dtype("f8")
WATCHED = [X, ROW, HALF, A, B, OUT, TOTAL, FROZEN, COLUMNS, LARGE, COMPLEX, MASKED, ALPHA]
WATCHED += [DTYPE, X.dtype, HALF.dtype, COMPLEX.dtype, np.ndarray, None, True, False, ()]


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [
        ("earlier", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("later", ctypes.c_size_t * 2),
    ]


def malloc_bytes():
    """In use by C code, NumPy's arrays and Python's large objects included."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "__sanitizer_get_current_allocated_bytes"):
        count = libc["__sanitizer_get_current_allocated_bytes"]
        count.restype = ctypes.c_size_t
        return count()
    libc.mallinfo2.restype = _MallocInfo
    info = libc.mallinfo2()
    return info.in_use + info.mapped


def usage():
    # Python's cache of attribute look-ups keeps thousands of the names that C code made for them.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    return np.array([malloc_bytes(), sys.getallocatedblocks(), *map(sys.getrefcount, WATCHED)])


def assert_no_leak(call, count):
    """One object, reference or smallest block of C memory in every other call would show."""
    for _ in range(300):
        call()
    for _ in range(3):  # a leak shows each time, unlike another thread's work or a table that grows
        before = usage()
        for _ in range(count):
            call()
        in_c, objects, *references = (usage() - before).tolist()
        if in_c < 8 * count and objects < min(count / 2, 500) and max(map(abs, references)) < 50:
            return
    raise AssertionError(f"{in_c} bytes, {objects} objects, references to WATCHED: {references}")


def failing(kind, op, *args, **keywords):
    def call():
        try:
            op(*args, **keywords)
        except kind:
            return
        pytest.fail("the call did not raise")

    return call


@pytest.mark.parametrize("body", ["formula", "cython"])
def test_a_million_planned_calls(native, body):
    axpy, shift, step, convert = (
        getattr(native, f"{name}_{body}") for name in ("axpy", "shift", "step", "convert")
    )
    calls = [
        lambda: axpy(X, ROW, ALPHA),
        lambda: axpy(ALPHA, ALPHA),
        lambda: axpy(HALF.T, 0, out=OUT.T),
        lambda: shift(X, None, 0),
        lambda: shift(X, ROW, out=(None, TOTAL)),
        lambda: step(A, B, 0.0),
        lambda: convert(X, DTYPE),
        lambda: axpy(A, 0, out=A[::-1]),
        lambda: shift(COLUMNS),
        failing(ValueError, axpy, X, X, out=FROZEN),
    ]
    for call in calls:
        assert_no_leak(call, 50_000)


def test_calls_that_take_other_paths_in_the_engine(native):
    opgen.set_num_threads(2)
    for call in (
        lambda: native.many(*[X] * 16),
        lambda: native.gelu(LARGE),
        lambda: native.sweeps(LARGE, ALPHA),
        lambda: native.matmul(X.T, X),
        failing(ValueError, native.pick_or_fail, X, 3),
        failing(KeyError, native.pick_or_fail, X, -1),
        failing(MemoryError, native.pick_or_fail, X, 0, 2**60),
        failing(ValueError, native.convert_formula, np.broadcast_to(np.int8(1), 2**61), DTYPE),
    ):
        assert_no_leak(call, 400)


def test_calls_that_run_python(ops):
    for call in (
        lambda: ops.axpy(X, ROW, ALPHA),
        lambda: ops.axpy([1.0], ROW, np.float32(2)),
        lambda: ops.axpy(MASKED, ROW),
        lambda: ops.shift(OUT, X, 0, out=(A, None)),
        lambda: ops.step(A, B, 0.0),
        failing(TypeError, ops.axpy, X, COMPLEX),
        failing(TypeError, ops.axpy, X, X, DTYPE),
        failing(ValueError, ops.axpy, X, TOTAL),
        failing(ValueError, ops.axpy, X, X, out=TOTAL),
        failing(ValueError, ops.step, A, B, X, -ALPHA),
        failing(ValueError, ops.step, A, FROZEN, X),
        failing(ValueError, ops.step, A, A, X),
    ):
        assert_no_leak(call, 400)


def test_transforms(package):
    def loss(x, w):
        return package.weighted(package.gelu(x), w, ALPHA)[0][0, :2].sum()

    for call in (
        lambda: opgen.grad(loss, (0, 1))(X, ROW),
        lambda: opgen.vmap(package.rms_norm, (0, None))(X, ROW),
        lambda: opgen.jvp(package.gelu, (X,), (X,)),
        lambda: opgen.infer(package.rms_norm, X, ROW),
        failing(ValueError, opgen.grad(loss), X, TOTAL),
    ):
        assert_no_leak(call, 400)


def assert_bounded(call):
    """A full cache is emptied at once, so memory swings, but each peak is like the last."""
    numbers = itertools.count(1)

    def after(count):
        for number in itertools.islice(numbers, count):
            call(number)
        return usage()[:2]

    after(256)
    earlier, later = (np.array([after(32) for _ in range(16)]) for _ in range(2))
    in_c, objects = later.max(0) - earlier.max(0) - np.ptp(earlier, 0) / 2
    assert in_c < 50_000
    assert objects < 200


def test_caches_stay_bounded(native, plain):
    def sized(number):
        return np.broadcast_to(ROW, (number, 0, 3))

    def refused(number):
        failing(TypeError, native.gelu, np.empty(0, f"S{number}"))()

    for call in (
        lambda number: native.axpy_formula(X, X, float(number)),
        lambda number: native.axpy_cython(sized(number), number, float(number)),
        lambda number: plain.attributes(s=str(number), ints=(number,), t="f4"),
        lambda number: plain.uncast(X.view(type("Subclass", (np.ndarray,), {})), number),
        lambda number: opgen.grad(lambda x: native.rms_norm(x, ROW, number).sum())(sized(number)),
        refused,
    ):
        assert_bounded(call)


def test_nothing_is_kept_for_each_length_of_a_sequence(plain):
    lengths = itertools.count(200)  # too long for a plan
    plain.stack_and_count([ROW] * next(lengths))
    before = usage()
    for _ in range(30):
        plain.stack_and_count([ROW] * next(lengths))
    in_c, objects = (usage() - before)[:2]
    assert in_c < 20_000
    assert objects < 500
