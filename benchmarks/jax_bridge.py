"""What an op costs under jax.jit: through XLA's FFI, through a callback, and in jax.numpy.

python benchmarks/jax_bridge.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import opgen
import opgen_ops
from opgen._bridges.jax import primitive as jax_primitive

SHAPES = ((1, 8), (64, 1024), (4096, 1024))
ROUNDS = 9
SECONDS_PER_SAMPLE = 0.02

Function = Callable[..., Any]


def rms_norm(x: Any, weight: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * weight


def compiled(function: Function, gradient: bool, args: list[Any]) -> Function:
    """The first argument doubles as the cotangent."""

    def pulled_back(*args: Any) -> Any:
        return jax.vjp(function, *args)[1](args[0])

    return jax.jit(pulled_back if gradient else lambda *a: function(*a)).lower(*args).compile()


def sample(run: Function, args: list[Any]) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_SAMPLE:
        jax.block_until_ready(run(*args))
        calls += 1
    return elapsed / calls


def microseconds(op: Function, reference: Function, gradient: bool, args: list[Any]) -> list[float]:
    runs = [compiled(opgen.to_jax(op), gradient, args)]
    with mock.patch.object(jax_primitive, "compiled", return_value=None):  # the same kernels
        runs.append(compiled(opgen.to_jax(op), gradient, args))
    runs.append(compiled(reference, gradient, args))
    assert ["callback" in run.as_text() for run in runs] == [False, True, False]
    for run in runs[:2]:
        for ours, theirs in zip(*(jax.tree.leaves(r(*args)) for r in (run, runs[2])), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
    rounds = [[sample(run, args) for run in runs] for _ in range(ROUNDS)]
    return [1e6 * statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Op | Elements | Pass | FFI | Callback | `jax.numpy` |\n|---|--:|---|--:|--:|--:|")
    for op, reference, count in (
        (opgen_ops.gelu, jax.nn.gelu, 1),
        (opgen_ops.rms_norm, rms_norm, 2),
    ):
        for shape in SHAPES:
            args = [jnp.array(rng.standard_normal(s, "float32")) for s in (shape, shape[1])][:count]
            for name in ("forward", "gradient"):
                times = microseconds(op, reference, name == "gradient", args)
                cells = [f"`{op.__name__}`", f"{args[0].size:,}", name]
                print("|", " | ".join(cells + [f"{each:,.0f}" for each in times]), "|", flush=True)


if __name__ == "__main__":
    main()
