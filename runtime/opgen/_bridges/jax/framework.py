"""JAX, as a framework that runs ops with its own operations (see `devices/`)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special

from ..._core.dtypes import DType, as_dtype
from ..devices.framework import Framework, Key
from ..devices.trace import in_framework
from .functions import ArrayFunction


class Jax(Framework):
    xp, special, has_loops = jnp, jax.scipy.special, True

    def __init__(self, platform: str = "cpu") -> None:
        self.is_on_gpu = platform != "cpu" and "tpu" not in platform
        self.place = f"on {platform} with JAX's operations"

    def dtype(self, dtype: DType) -> Any:
        return dtype

    @contextmanager
    def settings(self) -> Iterator[None]:
        with (
            jax.enable_x64(True),  # inside, an op may use 64-bit types as it always does
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.default_matmul_precision("highest"),
        ):
            yield

    def constant(self, array: Any) -> Any:
        return jnp.array(array)

    def complex(self, real: Any, imag: Any) -> Any:
        return jax.lax.complex(real, imag)

    def copy(self, array: Any) -> Any:
        return array

    def updated(self, array: Any, key: Key, value: Any, adds: bool, spare: int | None) -> Any:
        # XLA can crash on a scatter that has no indices, as one to the whole array would.
        if not any(isinstance(each, jax.Array) for each in key):
            part = array[key]
            if part.size == array.size:
                whole = part + value if adds else jnp.broadcast_to(value, part.shape)
                return whole.reshape(array.shape)
        return (array.at[key].add if adds else array.at[key].set)(value, mode="drop")

    def while_loop(
        self, step: Callable[[Sequence[Any]], Sequence[Any]], state: Sequence[Any]
    ) -> Sequence[Any]:
        return jax.lax.while_loop(lambda each: each[0], step, state)


class _JaxAlone(Jax):
    """JAX, where it runs all of a formula.

    XLA would fuse a product with a sum, divide by a reciprocal, and merge constants. It does so
    unevenly, and the gradient of `max` would not find the largest element in a second copy of its
    operand. A choice that depends on the data and changes only a NaN stands in the way of all that.
    """

    def as_written(self, name: str, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        first, last = operands[0], operands[-1]
        if not jnp.issubdtype(first.dtype, jnp.floating):
            return function(*operands)
        if name == "divide" and first.dtype == jnp.float32 and self.is_on_gpu:
            # There XLA's float32 quotient can be off, so that floor(41 / 41) is 0.
            wide = [each.astype(jnp.float64) for each in operands]
            wide = jax.lax.optimization_barrier(wide)  # type: ignore[no-untyped-call]
            return self.as_written(name, function, wide).astype(jnp.float32)
        if name == "divide":
            return first / jnp.where(jnp.isnan(first), first, last)
        found = function(*operands)
        adds_a_number = name in ("add", "subtract") and not (first.ndim and last.ndim)
        if adds_a_number or name in ("multiply", "square"):
            return jax.lax.select(jax.lax.eq(found, found), found, jax.lax.neg(found))
        return found


def in_jax(function: ArrayFunction, platform: str, inputs: Sequence[Any]) -> list[Any]:
    """The function, as JAX's own operations."""
    dtypes = [as_dtype(each.dtype) for each in inputs]
    return in_framework(_JaxAlone(platform), function.op.info.name, function, inputs, dtypes)
