"""Times a kernel's op against NumPy and the suite's ports, each on fresh inputs."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from kernel_bench.timing import let_threads_sleep

from .kernels import Kernel

ROUNDS = 5
BURST = 0.03  # seconds of calls in a round, after one that wakes the threads
OUTCLASSED = 3  # a peer that takes this many times the best one's time sits out the later rounds

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
Contestant = tuple[Callable[..., Any], Callable[[], list[Any]]]  # a function, and its inputs


def on_device(kernel: Kernel) -> list[Any]:
    return [jax.device_put(x) if isinstance(x, np.ndarray) else x for x in kernel.inputs()]


def waiting(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: jax.block_until_ready(function(*args))  # type: ignore[no-untyped-call]


def times_of(kernel: Kernel, function: Callable[..., Any]) -> dict[str, float]:
    found = {
        "opgen": (function, kernel.inputs),
        "numpy": (kernel.function("_numpy"), kernel.inputs),
    }
    arrays = on_device(kernel)
    for suffix in *kernel.ports("numba"), *kernel.ports("jax"):
        try:
            port = kernel.function(suffix)
            if "jax" in suffix:
                waiting(port)(*arrays)
                found["jax"] = waiting(port), lambda: arrays
            else:
                port(*kernel.inputs())
                found[suffix.lstrip("_")] = port, kernel.inputs
        except Exception as error:  # noqa: BLE001  (some ports do not compile)
            print(f"{kernel.name}{suffix} is left out: {type(error).__name__}", file=sys.stderr)
    return median_times(found)


def median_times(contestants: dict[str, Contestant]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(ROUNDS):
        for name, (function, inputs) in contestants.items():
            let_threads_sleep()
            calls = [_timed(function, inputs())]
            while sum(calls) < BURST and len(calls) < 20:
                calls.append(_timed(function, inputs()))
            times[name].append(statistics.median(calls[1:] or calls))
        limit = OUTCLASSED * min(min(each) for name, each in times.items() if name != "opgen")
        contestants = {
            n: c for n, c in contestants.items() if n == "opgen" or min(times[n]) <= limit
        }
    return {name: statistics.median(each) for name, each in times.items()}


def _timed(function: Callable[..., Any], inputs: list[Any]) -> float:
    start = time.perf_counter()
    function(*inputs)
    return time.perf_counter() - start
