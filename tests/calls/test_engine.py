"""Results depend on values alone: not on layout, thread count or overlap."""

import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
from calls.arrays import BFLOAT16, FLOATS, LAYOUTS, REALS, WRITABLE, assert_same, clean
from calls.random_cases import LENGTHS, Cases
from opgen import _engine


@pytest.mark.parametrize("body", ["formula", "cython"])
def test_elementwise(native, cases, body):
    for _ in range(60):
        shape = cases.loop(1)
        x = cases.array(shape, cases.pick(FLOATS))
        y = cases.array(cases.thinned(shape)[cases.pick([0, 0, 1]) :], cases.pick(["i1", *FLOATS]))
        (z,) = cases.check(getattr(native, f"axpy_{body}"), x, y, 2)
        assert_same(z.astype("f8"), 2 * x.astype("f8") + y.astype("f8"))


@pytest.mark.parametrize("body", ["formula", "cython"])
def test_rows(native, cases, body):
    for _ in range(50):
        n = cases.pick(LENGTHS)
        loop = cases.loop(n)
        axis = cases.rng.integers(len(loop) + 1)
        x, weight = (
            cases.array((*sizes[:axis], n, *sizes[axis:]), cases.pick(["i2", "f4", "f8", "i4"]))
            for sizes in (cases.thinned(loop), loop)
        )
        y, total = cases.check(getattr(native, f"shift_{body}"), x, weight, axis)
        sums = x.sum(axis, "f8", keepdims=True)
        assert_same(y, (x.astype("f8") * weight - sums).astype(y.dtype))
        assert_same(total, np.broadcast_to(sums.squeeze(axis), loop).astype(y.dtype))


@pytest.mark.slow
def test_several_sweeps(native, cases):
    for _ in range(40):
        n, dtype = cases.pick(LENGTHS[1:]), cases.pick(["f2", "f4", "f8"])
        loop = cases.loop(n)
        axis = cases.rng.integers(len(loop) + 1)
        x = cases.pick(LAYOUTS)(
            cases.rng.normal(size=(*loop[:axis], n, *loop[axis:])).astype(dtype)
        )
        scale = cases.array(cases.thinned(loop), dtype)
        y, spread = cases.check(native.sweeps, x, scale, axis)
        rows, scale = np.moveaxis(x, axis, -1).astype("f8"), scale.astype("f8")
        e = np.exp(rows - rows.max(-1, keepdims=True))
        expected = scale[..., None] * e / e.sum(-1, keepdims=True) + np.arange(n) / n
        tolerance = {"f2": 2e-3, "f4": 1e-5, "f8": 1e-13}[dtype]
        assert_allclose(np.moveaxis(y, axis, -1), expected, tolerance, tolerance)
        tolerance = max(tolerance, n * np.finfo("f8" if dtype == "f8" else "f4").eps)
        expected = np.ptp(rows, -1) * (1 + e / n).prod(-1) + scale
        assert_allclose(spread, expected, tolerance, 10 * tolerance)


def test_many_operands(native, cases):
    arrays = [cases.array(cases.thinned((40, 300)), "f4") for _ in range(16)]
    assert_same(cases.check(native.many, *arrays)[0], sum(arrays))


def test_matrices(native, cases):
    for _ in range(40):
        m, k, n = (cases.pick([0, 1, 2, 3, 9, 50]) for _ in range(3))
        loop = cases.loop(max(m, 1) * max(k, 1) * max(n, 1))
        a = cases.array((*loop, m, k), cases.pick(["i2", "f4", "f8"]))
        b = cases.array((*cases.thinned(loop), k, n), "f4")
        (c,) = cases.check(native.matmul, a, b)
        np.testing.assert_array_equal(c, a @ b)


def test_complex_rows(native, cases):
    for _ in range(20):
        n = cases.pick(LENGTHS)
        x = cases.array((n, *cases.loop(n)), cases.pick(["c8", "c16", "f8", "i4"]))
        (y,) = cases.check(native.reverse, x, 0)
        np.testing.assert_array_equal(y, x[::-1])


@pytest.mark.parametrize("body", ["formula", "cython"])
def test_rows_in_place(native, cases, body):
    for _ in range(30):
        n, dtype = cases.pick(LENGTHS[1:]), cases.pick(["f2", "f4", "i4"])
        loop = cases.loop(n)
        axis = cases.rng.integers(len(loop) + 1)
        start = clean(cases.array((*loop[:axis], n, *loop[axis:]), dtype))
        x, amount = cases.pick(WRITABLE)(start), cases.array(loop, "i1")
        opgen.set_num_threads(cases.pick([1, 2, 5]))
        getattr(native, f"drain_{body}")(x, amount, axis)
        assert_same(x, start - start.max(axis, keepdims=True) - np.expand_dims(amount, axis))


@pytest.mark.parametrize("source", REALS, ids=str)
@pytest.mark.parametrize("body", ["formula", "cython"])
def test_casts_between_all_dtypes(native, source, body):
    cases = Cases(0)
    values = cases.rng.uniform(0, 127, 700)
    for target in REALS:
        signed = "u" not in source.kind + target.kind
        x = (values * cases.rng.choice([-1, 1], 700) if signed else values).astype(source)
        expected = x.astype("f8").astype(target)
        for layout in LAYOUTS:
            out = cases.pick(WRITABLE)(np.ones(700, target))
            assert_same(getattr(native, f"convert_{body}")(layout(x), target, out=out), expected)


@pytest.mark.parametrize("isa", _engine.ISAS)
@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
@pytest.mark.parametrize("body", ["formula", "cython"])
def test_every_16_bit_float(native, isa, dtype, body):
    _engine.set_isa(isa)
    convert = getattr(native, f"convert_{body}")
    every = np.arange(2**16, dtype="u2").view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype("f4")
        assert_same(convert(every, "f4"), wide)
        assert_same(convert(every, "f8"), wide.astype("f8"))
        assert_same(convert(every), every)

        # Halfway between neighbours, the tie goes to the even one; a hair off, to the nearer.
        count = int(np.array(np.inf, dtype).view("u2"))
        low = wide[:count].astype("f8")
        middle = (low + np.append(low[1:], 2 * low[-1] - low[-2])) / 2
        below, above = every[:count], every[1 : count + 1]
        even = np.where(np.arange(count) % 2, above, below)
        for source in "f4", "f8":
            for x, expected in [
                (middle.astype(source), even),
                (np.nextafter(middle.astype(source), 0), below),
                (np.nextafter(middle.astype(source), np.inf), above),
            ]:
                assert_same(convert(x, dtype), expected)
                assert_same(convert(-x, dtype), -expected)
        noise = np.random.default_rng(0).integers(2**32, size=200_000, dtype="u4").view("f4")
        assert_same(convert(noise, dtype), noise.astype(dtype))


@pytest.mark.parametrize("n", [5, 3000, 40_000])
@pytest.mark.parametrize(
    "view", [np.copy, lambda x: x, lambda x: x[::-1], lambda x: x[:, ::-1], lambda x: x.view("f4")]
)
def test_out_is_a_view_of_the_input(native, n, view):
    opgen.set_num_threads(3)
    start = np.random.default_rng(0).normal(size=(6, n)).astype("f4")
    for op in native.reverse, native.gelu, lambda x, out=None: native.rms_norm(x, x[0], out=out):
        x = start.copy()
        assert_same(op(x, out=view(x)), op(start))
    x, scale = start.copy(), start[:, 0].copy()
    expected = native.sweeps(x, scale)
    for found, wanted in zip(native.sweeps(x, scale, out=(view(x), scale)), expected, strict=True):
        assert_same(found, wanted)


def test_outputs_swap_places_with_inputs(package):
    a, b = np.arange(100, dtype="f4"), -np.arange(100, dtype="f4")
    package.swap(a, b, out=(a, b))
    assert_same(b, np.arange(100, dtype="f4"))
    assert_same(a, -b)


def test_a_transposed_out(native):
    x = np.arange(900, dtype="f4").reshape(30, 30)
    expected = x[:, ::-1].copy(), native.gelu(x)
    for op, wanted in zip((native.reverse, native.gelu), expected, strict=True):
        memory = x.copy()
        assert_same(op(memory, out=memory.T), wanted)


def test_no_array_the_size_of_the_input_is_made(native):
    x = np.ones((1000, 1000), ">i2")[::-1]
    single, double, pairs = (np.ones(x.shape, dtype) for dtype in ("f4", "f8", "c16"))
    half = np.ones(x.shape, "f2")
    tracemalloc.start()
    try:
        native.gelu(x, out=single)
        native.gelu(single, out=single)
        native.gelu(half, out=double)
        native.sweeps(x, 2, 0, out=(single, None))
        native.drain_formula(single, 1, 0)
        native.drain_cython(half, 1, 0)
        native.reverse(double, out=pairs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.size // 2


def test_a_cython_body_runs_without_the_gil(native):
    flags = np.zeros(2, "i4")
    caller = threading.Thread(target=native.await_flag, args=[flags])
    caller.start()
    while caller.is_alive() and not flags[0]:
        pass
    flags[1] = caller.is_alive()
    caller.join()
    assert flags.all()


def test_a_formula_runs_without_the_gil(native):
    """With no forced switches, this thread can only run while the kernel lets go."""
    x, state = np.ones(2**21, "f4"), {"done": False, "seen": False}

    def call():
        for _ in range(2000):
            if not state["seen"]:
                native.axpy_formula(x, x, out=x)
        state["done"] = True

    opgen.set_num_threads(1)
    native.axpy_formula(x, x, out=x)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        caller = threading.Thread(target=call)
        caller.start()
        state["seen"] = not state["done"]
        caller.join()
    finally:
        sys.setswitchinterval(interval)
    assert state["seen"]
