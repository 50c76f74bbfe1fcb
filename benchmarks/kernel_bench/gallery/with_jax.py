"""JAX under `jax.jit`: the array forms, its own routines, and loops by `lax`."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..case import Case, Inputs, Run
from ..libraries.with_jax import Arrays, run
from . import constants as c
from . import forms

Step = Callable[..., Any]


def _repeat(step: Step, count: int, state: Any, *fixed: Any) -> Any:
    return lax.fori_loop(0, count, lambda _, state: step(XP, state, *fixed), state)


def _converge(step: Step, x: Array, *fixed: Array) -> Array:
    def unfinished(state: Arrays) -> Array:
        return (state[1] >= c.NEWTON_TOLERANCE) & (state[2] < c.NEWTON_STEPS)

    def advance(state: Arrays) -> Arrays:
        change = step(XP, state[0], *fixed)
        return state[0] - change, abs(change).max(), state[2] + 1

    return lax.while_loop(unfinished, advance, (x, jnp.array(jnp.inf, x.dtype), 0))[0]


_ADDED: dict[str, Callable[..., Any]] = {
    "constant": lax.stop_gradient,
    "converge": _converge,
    "erfc": lax.erfc,
    "halves": lambda x: jnp.split(x, 2, -1),
    "logsumexp": jax.nn.logsumexp,
    "places_of_largest": lambda x, k: lax.top_k(x, k)[1].astype(jnp.int64),
    "repeat": _repeat,
    "rsqrt": lax.rsqrt,
    "running_max": lambda x: lax.cummax(x, x.ndim - 1),
    "scan": lambda step, carry, xs: lax.scan(step, carry, xs)[1],
    "searchsorted": functools.partial(jnp.searchsorted, method="scan_unrolled"),
    "segment_sum": jax.ops.segment_sum,
    "silu": jax.nn.silu,
    "softmax": jax.nn.softmax,
    "take": lambda x, places: x.at[places].get(mode="promise_in_bounds"),
    "unstack": lambda x, axis=0: jnp.unstack(x, axis=axis),
}
XP = SimpleNamespace(**vars(jnp) | _ADDED)


def drawdown(price: Array) -> Array:
    def step(state: Arrays, value: Array) -> tuple[Arrays, None]:
        peak = jnp.maximum(state[0], value)
        return (peak, jnp.maximum(state[1], 1 - value / peak)), None

    zeros = jnp.zeros_like(price[:, 0])
    return lax.scan(step, (zeros, zeros), price.T)[0][1]


def conv2d(image: Array, weights: Array) -> Array:
    return lax.conv(image[:, None], weights[None, None], (1, 1), "VALID")[:, 0]


def max_pool(image: Array) -> Array:
    window = 1, c.POOL, c.POOL
    return lax.reduce_window(image, -jnp.inf, lax.max, window, window, "VALID")


ROUTINES: dict[str, Callable[..., Any]] = {
    "lookup": jnp.interp,
    "drawdown": drawdown,
    "conv2d": conv2d,
    "max_pool": max_pool,
}


def runs(case: Case, inputs: Inputs) -> list[Run]:
    functions = [functools.partial(form, XP) for form in forms.of(case.workload)]
    routines = [ROUTINES[case.workload]] if case.workload in ROUTINES else []
    return [run(each, inputs.arguments, inputs.cotangents) for each in [*functions, *routines]]
