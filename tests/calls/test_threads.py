"""The pool: how many threads it has, what state they are in, and how a call on it is stopped."""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl

import opgen
from calls.conftest import SPECS
from opgen._kernels.processors import cgroup_quotas
from support import python_with, run_with

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
COUNT = "print(opgen.get_num_threads())"
# A slice for each of several tasks, and the caller's own thread.
ON_HELPER = "ops.on_helper(np.zeros((32, 4096)), threading.get_ident(), {!r})"


@pytest.fixture(scope="module")
def ops(builder):
    return builder((SPECS / "pool.yaml").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in "OPGEN_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("first", "variables", "expected"),
    [
        ("", {"OPGEN_NUM_THREADS": "5", "OMP_NUM_THREADS": "1"}, 5),
        ("opgen.set_num_threads(7)", {"OPGEN_NUM_THREADS": "5"}, 7),
        ("", {"OMP_NUM_THREADS": " 3,2"}, 3),
        pytest.param(
            "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
            {"OMP_NUM_THREADS": "many"},
            1,
            marks=on_linux,
        ),
    ],
)
@pytest.mark.slow
def test_which_setting_wins(ops, first, variables, expected):
    assert run_with(ops, f"{first}\n{COUNT}", **variables).stdout == f"{expected}\n"


def test_bad_thread_counts(ops):
    assert "a whole number above 0, not '0'" in run_with(ops, "", OPGEN_NUM_THREADS="0").stderr
    with pytest.raises(ValueError, match="at least 1, not 0"):
        opgen.set_num_threads(0)
    with pytest.raises(TypeError, match="float"):
        opgen.set_num_threads(1.5)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/a/b", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "max 100000\n"}, [1]),
        ("0::/outside/the/container", {"cpu.max": "300000 100000"}, [3]),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/a:b",
            {"cpu/a:b/cpu.cfs_quota_us": "400000\n", "cpu/a:b/cpu.cfs_period_us": "100000\n"},
            [4],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, groups, files, expected):
    assert not list(cgroup_quotas(str(tmp_path)))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups + "\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_quotas(str(tmp_path))) == expected


def test_threadpoolctl_sees_and_limits_the_pool():
    opgen.set_num_threads(3)
    found = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "opgen"]
    assert [pool["num_threads"] for pool in found] == [3]
    with threadpoolctl.threadpool_limits(1):
        assert opgen.get_num_threads() == 1
        with threadpoolctl.threadpool_limits(2, "opgen"):
            assert opgen.get_num_threads() == 2
    with threadpoolctl.threadpool_limits(1, "blas"):
        assert opgen.get_num_threads() == 3


@on_linux
def test_a_limit_starts_no_thread(ops):
    code = """
        import os, threadpoolctl
        def started():
            before = len(os.listdir("/proc/self/task"))
            ops.same(np.ones(2**22, "f4"), 0)
            return len(os.listdir("/proc/self/task")) - before
        with threadpoolctl.threadpool_limits(1):
            print(started())
        print(started())
    """
    assert run_with(ops, code, OMP_NUM_THREADS="3").stdout == "0\n2\n"


@pytest.mark.slow
def test_workers_of_joblib_and_of_a_torch_loader(ops):
    code = """
        import joblib, torch
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            print(joblib.Parallel(2)([joblib.delayed(opgen.get_num_threads)()]))
        def in_loader():
            count = lambda _: opgen.get_num_threads()
            options = {"collate_fn": count, "multiprocessing_context": "fork"}
            return list(torch.utils.data.DataLoader([0], num_workers=1, **options))
        print(opgen.get_num_threads(), in_loader())
        opgen.set_num_threads(3)
        print(in_loader())
    """
    assert run_with(ops, code, OMP_NUM_THREADS="4").stdout == "[1]\n4 [1]\n[3]\n"


@pytest.mark.slow
def test_no_result_depends_on_torchs_flushing_of_subnormals(ops):
    code = """
        import torch
        a = np.full(2**22, 1e-40, "f4")
        for flushes in True, False:
            torch.set_flush_denormal(flushes)
            print((ops.same(a, 0).view("i4") == a.view("i4")).all(), (a + 0).view("i4").any())
    """
    assert run_with(ops, code, OPGEN_NUM_THREADS="3").stdout == "True False\nTrue True\n"


def test_faulthandler_reports_a_crash_on_a_pool_thread(ops):
    code = f"import threading\n{ON_HELPER.format('crash')}"
    command = python_with(ops, code)
    variables = os.environ | {"OPGEN_NUM_THREADS": "2", "PYTHONFAULTHANDLER": "1"}
    done = subprocess.run(in_shell("ulimit -s hard", command), env=variables, capture_output=True)
    if b"runtime error" not in done.stderr:  # a sanitizer's report comes first
        assert b"Fatal Python error: Segmentation fault" in done.stderr
        assert b'File "<string>", line 5' in done.stderr or b"GIL is disabled" in done.stderr


def in_shell(first, command):
    return ["bash", "-c", f'{first}; ulimit -c 0; exec "$@"', "bash", *command]


@pytest.mark.parametrize("limit", ["hard", "15000"])
def test_a_pool_thread_has_a_large_stack(ops, limit):
    command = python_with(ops, f"import threading\nprint({ON_HELPER.format('fill')}.max())")
    variables = os.environ | {"OPGEN_NUM_THREADS": "2"}
    shell = in_shell(f"ulimit -s {limit}", command)
    assert subprocess.run(shell, env=variables, capture_output=True).stdout == b"1499999.0\n"


ENDLESS = {
    "a while loop": "ops.count_down(-1)",
    "a range": "ops.long_range(2**62)",
    "many slices": "ops.long_range(np.broadcast_to(60_000, 10**7))",
    "slow C": "ops.napping(np.full(10**6, 5000, 'i4'))",
    "only a helper": ON_HELPER.format("spin"),
    "many rows": "ops.spread(ones(10**6, 1, 30_000), ones(10, 30_000))",
    "one long row": "ops.spread(ones(10**11), ones(10**11))",
}


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_ends_a_call(ops, threads):
    """None of these would end within hours. The answer may take far longer than it should."""
    calls = [call for name, call in ENDLESS.items() if threads == "2" or "helper" not in name]
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ones = lambda *shape: np.broadcast_to(np.float32(1), shape)
        for call in {calls!r}:
            try:
                print("started", flush=True)
                eval(call)
            except KeyboardInterrupt as error:
                print(repr(error), ops.same(np.ones(2**20, "f4"), 1).sum(), flush=True)
    """
    command = in_shell("ulimit -s hard", python_with(ops, code))
    variables = os.environ | {"OPGEN_NUM_THREADS": threads}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, bufsize=0) as child:
        try:
            for call in calls:
                assert child.stdout.readline() == b"started\n"
                assert not select.select([child.stdout], [], [], 0.3)[0], call
                child.send_signal(signal.SIGINT)
                assert select.select([child.stdout], [], [], 30)[0], call
                assert child.stdout.readline() == b"KeyboardInterrupt() 2.097152e+06\n", call
        finally:
            child.kill()


@pytest.mark.slow
def test_ctrl_c_under_jax(ops):
    code = """
        import contextlib, jax, os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        jax.config.update("jax_enable_x64", True)
        count_down = jax.jit(opgen.to_jax(ops.count_down))
        count_down(np.int64(1)).block_until_ready()
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            with contextlib.suppress(Exception):  # XLA's own error may come first
                count_down(np.int64(-1)).block_until_ready()
            time.sleep(1)
        except KeyboardInterrupt:
            print("stopped", flush=True)
        os._exit(0)
    """
    assert run_with(ops, code).stdout == "stopped\n"


def test_any_handler_runs_and_may_let_the_call_go_on(ops):
    code = """
        import signal
        seen = []
        def handler(*_):
            seen.append(float(ops.same(np.ones(2**20, "f4"), 1).sum()))
            if len(seen) == 3:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise TimeoutError("too slow")
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.3)
        try:
            ops.count_down(np.full(10**5, -1))
        except TimeoutError as error:
            print(error, seen)
    """
    assert run_with(ops, code, OPGEN_NUM_THREADS="2").stdout == f"too slow {[2.0**21] * 3}\n"


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_shared_table(ops, dtype):
    table = np.random.default_rng(0).normal(size=(3, 1, 4096)).astype(dtype)
    x = np.arange(10_000, dtype="f4") % 4096
    expected = table[:, 0, x.astype(int)].astype("f4")
    np.testing.assert_array_equal(ops.lookup(x, table), expected)
    np.testing.assert_array_equal(ops.lookup(x, table[1, 0]), expected[1])
    np.testing.assert_array_equal(ops.lookup(x[:, None], table[:, 0]), expected.T)
