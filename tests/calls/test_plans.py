"""A remembered plan serves only the calls that it was made for."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import opgen
from calls.arrays import assert_same, big_endian, strided


def test_equal_attributes_of_other_types_differ(plain):
    values = [0, False, 0.0, -0.0, None, "0", (), (0,), [0], (0.0,), ((0,),), ((), 0), 2**64, -1]
    values += [slice(0), slice(0, None), ..., int, np.dtype(int), np.add, tuple(range(300))]
    values += [(*range(299), 0)]
    for value in values * 2:
        assert repr(plain.attributes(anything=value)["anything"]) == repr(value)


def test_a_new_object_at_an_old_address(plain):
    for number in range(600):
        assert plain.attributes(s=f"mode {number}")["s"] == f"mode {number}"


def test_mutable_attributes(plain):
    ints = [1]
    assert plain.attributes(ints=ints)["ints"] == (1,)
    ints.append(2)
    assert plain.attributes(ints=ints)["ints"] == (1, 2)
    assert [plain.grow((1, 2)) for _ in range(3)] == [3, 3, 3]


def test_calls_that_differ_in_one_thing(ops):
    x = np.arange(6, dtype="f4").reshape(2, 3)
    xs = [x, x + 1, x.reshape(3, 2), x[None], x.T, strided(x), big_endian(x), x.astype("f8")]
    for x in xs * 2:
        for y in 1.0, 2.0, 3, True, np.float32(4), np.float64(5), np.array(6, "f4"):
            for alpha in 1.0, 2.0:
                assert_same(ops.axpy(x, y, alpha), alpha * x + y)


def test_long_sequences(plain):
    xs = [np.ones(2, "f2")] * 100
    assert plain.stack_and_count(xs)[0].dtype == "f2"
    assert plain.stack_and_count([*xs[1:], np.ones(2, "f4")])[0].dtype == "f4"


def test_a_plan_keeps_no_array_alive(ops):
    arrays = [np.ones(3) for _ in range(4)]
    ops.step(*arrays[:3], out=(None, None, arrays[3]))
    references = list(map(weakref.ref, arrays))
    del arrays
    assert [reference() for reference in references] == [None] * 4


def test_a_call_from_a_finalizer(plain):
    class Name(str):
        def __del__(self):
            for _ in range(2):
                plain.attributes(i=-1)

    name = Name("last")
    for _ in range(2):
        plain.attributes(s=name)
    for number in range(1000, 1300):  # after which only the slot for the last plan holds it
        plain.attributes(i=number)
    del name
    assert plain.attributes(i=1299)["i"] == 1299


def test_concurrent_callers(ops):
    opgen.set_num_threads(3)
    start = threading.Barrier(4)

    def work(seed):
        rng = np.random.default_rng(seed)
        start.wait()
        for turn in range(400):
            x = np.full(
                rng.integers(1, 4) if turn % 40 else 500_000, turn, rng.choice(["f4", "f8"])
            )
            alpha = float(rng.integers(100))
            assert_same(ops.axpy(x, seed, alpha), alpha * x + seed)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
