"""JAX under `jax.jit`."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

from .. import forms
from ..cases import Case, Inputs
from . import Run, as_tuple

jax.config.update("jax_enable_x64", True)
# Every call is waited for, so handing it to another thread would only add latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)

Arrays = tuple[jax.Array, ...]

XP = SimpleNamespace(**vars(jnp), erf=jax.lax.erf, rsqrt=jax.lax.rsqrt)
OWN: dict[str, Callable[..., Any]] = {
    "gelu": jax.nn.gelu,
    "swiglu": lambda x, gate: jax.nn.silu(x) * gate,
    "softmax": jax.nn.softmax,
    "logsumexp": lambda x, axis=-1: jax.nn.logsumexp(x, axis),
}


def runs(case: Case, inputs: Inputs) -> list[Run]:
    form = OWN.get(case.workload) or functools.partial(getattr(forms, case.workload), XP)

    def function(*operands: jax.Array) -> Arrays:
        if case.is_16_bit:  # rounded once, as by the others
            operands = tuple(operand.astype(jnp.float32) for operand in operands)
        return tuple(y.astype(case.dtype) for y in as_tuple(form(*operands, **case.keywords)))

    # JAX has no views. In a strided case it gets the whole array and slices it under jit, where
    # the slice fuses: it reads the memory that the others read, and writes the same results.
    def viewed(stored: Arrays) -> list[jax.Array]:
        return [case.view(array) for array in stored]

    stored = tuple(map(jnp.array, inputs.stored))
    if case.in_place:
        return [_donating(function, *stored)]
    if not case.backward:
        return [_jitted(lambda *stored: function(*viewed(stored)), *stored)]

    def pullback(*stored: jax.Array) -> Any:
        return jax.vjp(function, *viewed(stored))[1]

    cotangents = tuple(map(jnp.array, inputs.cotangents))
    residuals, structure = jax.tree.flatten(jax.jit(pullback)(*stored))
    count = len(cotangents)

    # Flat arguments dispatch faster than trees.
    def from_residuals(*arrays: jax.Array) -> Arrays:
        return jax.tree.unflatten(structure, arrays[count:])(arrays[:count])

    def recomputing(*arrays: jax.Array) -> Arrays:
        return pullback(*arrays[count:])(arrays[:count])

    return [
        _jitted(from_residuals, *cotangents, *residuals),
        _jitted(recomputing, *cotangents, *stored),
    ]


def _jitted(function: Callable[..., Arrays], *arguments: jax.Array) -> Run:
    compiled = jax.jit(function)
    return lambda: _awaited(compiled(*arguments))


def _donating(function: Callable[..., Arrays], *operands: jax.Array) -> Run:
    state, gradient = operands[:-1], operands[-1]
    compiled = jax.jit(function, donate_argnums=range(len(state)))

    def step() -> Arrays:
        nonlocal state
        state = _awaited(compiled(*state, gradient))
        return state

    return step


def _awaited(results: Arrays) -> Arrays:
    for result in results:  # jax.block_until_ready would walk a tree first
        result.block_until_ready()
    return results
