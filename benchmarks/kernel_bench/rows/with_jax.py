"""JAX under `jax.jit`."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

from ..case import Inputs, Run, as_tuple
from ..libraries.with_jax import Arrays, awaited, run
from . import forms
from .cases import RowCase

XP = SimpleNamespace(**vars(jnp), erf=jax.lax.erf, rsqrt=jax.lax.rsqrt)
OWN: dict[str, Callable[..., Any]] = {
    "gelu": jax.nn.gelu,
    "swiglu": lambda x, gate: jax.nn.silu(x) * gate,
    "softmax": jax.nn.softmax,
    "logsumexp": lambda x, axis=-1: jax.nn.logsumexp(x, axis),
}


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    form = OWN.get(case.workload) or functools.partial(getattr(forms, case.workload), XP)

    def function(*operands: jax.Array) -> Arrays:
        if case.is_16_bit:  # rounded once, as by the others
            operands = tuple(operand.astype(jnp.float32) for operand in operands)
        return tuple(y.astype(case.dtype) for y in as_tuple(form(*operands, **case.keywords)))

    if case.in_place:
        return [_donating(function, *map(jnp.array, inputs.arguments))]
    return [run(function, inputs.arguments, inputs.cotangents, case.view)]


def _donating(function: Callable[..., Arrays], *operands: jax.Array) -> Run:
    state, gradient = operands[:-1], operands[-1]
    compiled = jax.jit(function, donate_argnums=range(len(state)))

    def step() -> Arrays:
        nonlocal state
        state = awaited(compiled(*state, gradient))
        return state

    return step
