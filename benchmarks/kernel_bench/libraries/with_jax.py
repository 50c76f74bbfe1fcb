"""JAX under `jax.jit`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..case import Run, as_tuple, in_floats

jax.config.update("jax_enable_x64", True)
# Every call is waited for, so handing it to another thread would only add latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)

Arrays = tuple[jax.Array, ...]


def run(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    cotangents: Sequence[np.ndarray],
    view: Callable[[jax.Array], jax.Array] = lambda array: array,
) -> Run:
    """One jitted function of the arrays, with the numbers as constants.

    JAX has no views, so `view` slices each array under jit, where the slice fuses: it reads the
    memory that the others read, and writes the same results.
    """
    count = len(cotangents)

    def whole(*arrays: jax.Array) -> Arrays:
        given = map(view, arrays[count:])
        operands = [next(given) if isinstance(each, np.ndarray) else each for each in arguments]
        if not count:
            return as_tuple(function(*operands))
        restricted, primals = in_floats(function, operands)

        def split(*floats: jax.Array) -> tuple[Arrays, Arrays]:
            results = as_tuple(restricted(*floats))
            return results[-count:], results[:-count]

        results, pullback, integers = jax.vjp(split, *primals, has_aux=True)
        return *integers, *results, *pullback(arrays[:count])

    # Flat arguments dispatch faster than trees.
    arrays = [jnp.array(each) for each in (*cotangents, *arguments) if isinstance(each, np.ndarray)]
    compiled = jax.jit(whole)
    return lambda: awaited(compiled(*arrays))


def awaited(results: Arrays) -> Arrays:
    for result in results:  # jax.block_until_ready would walk a tree first
        result.block_until_ready()
    return results
