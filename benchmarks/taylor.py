"""Times `opgen.jet` from order 2 to order 16, beside JAX's and nested `jvp`, within one run.

python benchmarks/taylor.py [--orders 2 4]
"""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.jet import jet as jax_jet
from kernel_bench.timing import median_times

import opgen
import opgen_ops

ROWS, WIDTH, DEPTH, EPS = 64, 64, 3, 1e-6
MOST_NESTED = 6  # beyond this order, nested jvp takes too long
RANDOM = np.random.default_rng(0)
X, DIRECTION = RANDOM.normal(size=(2, ROWS, WIDTH))
GAIN, LAYERS = RANDOM.uniform(0.5, 1, WIDTH), RANDOM.normal(size=(DEPTH, WIDTH, WIDTH))


def network(x: Any) -> Any:
    for weight in LAYERS:
        x = np.tanh(opgen_ops.rms_norm(x @ weight, GAIN, EPS))
    return x


def jax_network(x: Any) -> Any:
    for weight in LAYERS:
        x = x @ weight
        x = jnp.tanh(x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + EPS) * GAIN)
    return x


def nested(function: Callable[[Any], Any], order: int) -> Callable[[Any], Any]:
    inner = function if order == 1 else nested(function, order - 1)
    return lambda x: opgen.jvp(inner, [x], [DIRECTION])[1]


def row(order: int) -> str:
    args = [X], [[DIRECTION, *[np.zeros_like(X)] * (order - 1)]]
    on_device = jax.tree.map(jnp.asarray, args)
    compiled, start = jax.jit(functools.partial(jax_jet, jax_network)), time.perf_counter()
    expected = jax.block_until_ready(compiled(*on_device))[1][-1]
    first_call = time.perf_counter() - start
    found = opgen.jet(network, *args)[1][-1]
    np.testing.assert_allclose(found, expected, 0, 1e-9 * abs(found).max())
    runs = {
        "opgen": [lambda: opgen.jet(network, *args)],
        "jax": [lambda: jax.block_until_ready(jax_jet(jax_network, *on_device))],
        "jit": [lambda: jax.block_until_ready(compiled(*on_device))],
    }
    if order <= MOST_NESTED:
        runs["nested"] = [lambda: nested(network, order)(X)]
    times = median_times(runs)
    cells = [
        f"{times[n] * 1e3:.1f}" if n in times else "" for n in ("opgen", "nested", "jax", "jit")
    ]
    return f"| {order} | {' | '.join(cells)} | {first_call * 1e3:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, nargs="+", default=[2, 4, 6, 8, 12, 16])
    jax.config.update("jax_enable_x64", True)
    orders = parser.parse_args().orders
    print("| Order | `jet`, ms | Nested `jvp` | JAX's `jet` | Under `jax.jit` | Its first call |")
    print("|---|---|---|---|---|---|")
    for order in orders:
        print(row(order), flush=True)


if __name__ == "__main__":
    main()
