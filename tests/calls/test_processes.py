"""What a package does to its process, and how it gets to another."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import opgen
from calls.arrays import assert_same
from support import run_with as run


def test_fork_while_another_thread_uses_the_pool(native):
    code = """
        import os, signal, threading
        x = np.linspace(-3, 3, 2**20, dtype="f4")
        expected, busy = ops.gelu(x), True
        def spin():
            while busy:
                ops.gelu(x)
        thread = threading.Thread(target=spin)
        thread.start()
        statuses = []
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(int(not np.array_equal(ops.gelu(x), expected)))
            statuses.append(os.waitpid(child, 0)[1])
        busy = False
        print(statuses)
    """
    assert run(native, code, OPGEN_NUM_THREADS="4").stdout == f"{[0] * 10}\n"


def test_fork_while_another_thread_plans_a_call(native):
    """The other thread stops in each function of its call in turn, with whatever locks it holds."""
    code = """
        import os, queue, signal, threading
        stops, onward = queue.SimpleQueue(), queue.SimpleQueue()
        def stop(frame, event, arg):
            if event == "call" and frame.f_code not in seen:
                seen.add(frame.f_code)
                stops.put(frame.f_code.co_name)
                onward.get()
        def call():
            sys.setprofile(stop)
            ops.rms_norm(np.ones((2, 3)), np.ones(3))
            sys.setprofile(None)
            stops.put(None)
        seen, hung = set(), []
        threading.Thread(target=call).start()
        while (name := stops.get()) and not hung:
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(int(ops.rms_norm(np.ones(4), np.ones(4), 0).tolist() != [1] * 4))
            hung += [name] * bool(os.waitpid(child, 0)[1])
            onward.put(True)
        print(len(seen) > 20, hung, flush=True)
        os._exit(0)
    """
    assert run(native, code).stdout == "True []\n"


def test_functions_and_primitives_reach_a_spawned_process(native, plain):
    x = np.arange(6.0).reshape(2, 3)
    calls = [
        (native.gelu, x), (native.RmsNorm(eps=2), x, x), (native.MovingSum(2, 0), x),
        (plain.bessel_j0, x),
    ]  # fmt: skip
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for op, *args in calls:
            assert_same(pool.submit(op, *args).result(), op(*args))


def test_every_kind_of_name_pickles(builder):
    specs = """
        scale: &scale
          args:
            x: tensor
            by: {dtype: float, default: 2.0, prim_init: true}
          returns: {y: tensor}
          formula: y = x * by
        renamed: {<<: *scale, function: {name: stretch}, class: {name: Stretcher}}
        hidden: {<<: *scale, function: {disable: true}, class: {disable: true}}
        _private: {<<: *scale}
        caller:  # gives `stretch` the alias `renamed`
          args: {x: tensor}
          returns: {y: tensor}
          numpy: y = ops.renamed(x)
    """
    ops = builder(specs, native=False)
    functions = [ops.stretch, ops.functions.renamed, ops.functions.hidden, ops.functions._private]
    for named in (*functions, ops.Stretcher, ops.Scale._op):
        assert pickle.loads(pickle.dumps(named)) is named
    labelled = ops.Stretcher(by=5).set_label("stage", [1])
    labelled.by = 2
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for op in (*functions, labelled):
            assert pool.submit(op, np.arange(3.0)).result().tolist() == [0, 2, 4]
        twin = pool.submit(labelled.set_label, "seen", True).result()
    assert (type(twin), twin.by) == (ops.Stretcher, 2)
    assert (twin.get_label("stage"), twin.get_label("seen")) == ([1], True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_engines_buffers_stay_small(native):
    code = """
        def peak_kib():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        x, y = np.ones(2**24, ">f2"), np.ones(2**24, "f8")
        before = peak_kib()
        ops.gelu(x[::-1], out=y)
        ops.sweeps(x, 2, out=(y, None))
        ops.reverse(x.reshape(4096, -1), 0, out=y.reshape(4096, -1))
        print(peak_kib() - before < x.nbytes // 1024 // 4)
    """
    assert run(native, code, OPGEN_NUM_THREADS="2").stdout == "True\n"


def test_subnormals_survive(native):
    assert (np.array([1e-308]) / 100).view("i8").tolist() == [20240225330731]
    opgen.set_num_threads(3)
    for axpy in native.axpy_formula, native.axpy_cython:
        for dtype in "f2", "f4", "f8":
            tiny = np.full(400_000, np.finfo(dtype).smallest_subnormal)
            assert (axpy(tiny, tiny, 2).view(f"u{tiny.itemsize}") == 3).all()


def test_calls_load_no_build_tools_and_nothing_slow(native):
    code = """
        ops.gelu(np.ones(2, "f2")), ops.moving_sum(np.ones(2, "i1"), 1), ops.convert_cython(1, "f4")
        unwanted = {"yaml", "jinja2", "click", "Cython", "opgen_build", "ml_dtypes", "numpy.ma"}
        unwanted |= {"torch", "jax", "pandas", "xarray", "dask", "opgen._bridges.routing"}
        unwanted |= {"opgen._numpy", "opgen._control", "opgen._transforms.batching"}
        ops.gelu([1.0, 2.0])
        print(unwanted & set(sys.modules), ops.convert_cython(1, "bfloat16").dtype)
    """
    assert run(native, code).stdout == "set() bfloat16\n"
