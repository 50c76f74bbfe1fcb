"""Times the gallery's likelihood and transfer function against `jax.jit`, within one run.

python benchmarks/fitting.py
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gallery_bench.workloads import GALLERY
from jax.scipy.special import gammaln
from kernel_bench.timing import median_times

import opgen
import opgen_build

COUNT = 1_000_000


def negative_binomial(features: Any, weight: Any, count: Any, size: Any) -> Any:
    odds = features @ weight - jnp.log(size)
    ways = gammaln(count + size) - gammaln(size) - gammaln(count + 1)
    return ways + count * odds - (count + size) * jax.nn.softplus(odds)


def resonance(frequency: Any, natural: Any, damping: Any, delay: Any) -> Any:
    s = 1j * frequency
    return jnp.exp(-s * delay) * natural**2 / (s * s + 2 * damping * natural * s + natural**2)


def compare(
    ours: Callable[..., Any], theirs: Callable[..., Any], args: Sequence[Any], wrt: Any
) -> str:
    """The value and gradient of the sum of the real parts."""
    own = opgen.value_and_grad(lambda *args: ours(*args).sum().real, wrt)
    peer = jax.jit(jax.value_and_grad(lambda *args: theirs(*args).sum().real, wrt))
    on_device = [*map(jnp.asarray, args)]
    for pair in zip(*map(jax.tree.leaves, (own(*args), peer(*on_device))), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-2)
    times = median_times(
        {"opgen": [lambda: own(*args)], "jax": [lambda: jax.block_until_ready(peer(*on_device))]}
    )
    own_time, peer_time = times["opgen"] * 1e3, times["jax"] * 1e3
    return f"{own_time:.1f} | {peer_time:.1f} | {peer_time / own_time:.2f}x"


def main() -> None:
    ops, random = opgen_build.load(GALLERY / "fitting.yaml"), np.random.default_rng(0)
    features, weight = random.normal(size=(COUNT, 4)), np.array([0.5, -0.3, 0.2, 0.1])
    cases = [
        (negative_binomial, (features, weight, random.poisson(5, COUNT), 3), (1, 3)),
        (resonance, (np.linspace(0.1, 5, COUNT), 2, 0.15, 0.4), (1, 2, 3)),
    ]
    print("| Op | dtype | opgen, ms | JAX, ms | Ratio |\n|---|---|---|---|---|")
    for theirs, args, wrt in cases:
        for dtype in "float32", "float64":
            name, typed = theirs.__name__, [np.asarray(arg, dtype) for arg in args]
            with jax.enable_x64(dtype == "float64"):
                print(f"| `{name}` | {dtype} | {compare(getattr(ops, name), theirs, typed, wrt)} |")


if __name__ == "__main__":
    main()
