"""Runs an array function in Python, from inside a compiled program.

jax.pure_callback would hand it JAX arrays, and using JAX on one of XLA's threads can hang. So this
lowers to the call beneath that one, which passes NumPy arrays.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ..._core.dtypes import DType
from ..._core.labels import has_effects
from ..._engine import with_subnormals
from .effects import ORDERED, effects_of
from .functions import ArrayFunction

_primitive = Primitive("opgen_callback")
_primitive.multiple_results = True


def _words(dtype: DType) -> int:
    """How many 32-bit words a callback returns each value as, or 0 if it is returned as it is.

    JAX narrows what a callback returns unless x64 is on in the calling thread, and
    `with jax.enable_x64()` does not reach XLA's threads.
    """
    return dtype.itemsize // 4 if dtype.itemsize > (8 if dtype.kind == "c" else 4) else 0


def _packed(result: Any) -> Any:
    array = np.asarray(result)
    if words := _words(array.dtype):
        return np.ascontiguousarray(array).view(np.uint32).reshape(*array.shape, words)
    return array


def _unpacked(value: Any, dtype: DType) -> Any:
    if not _words(dtype):
        return value
    if dtype.kind == "c":
        parts = (_unpacked(half, np.dtype(float)) for half in (value[..., :2], value[..., 2:]))
        return jax.lax.complex(*parts)
    return jax.lax.bitcast_convert_type(value, dtype)


def call_back(function: ArrayFunction, inputs: Sequence[Any]) -> list[Any]:
    pairs = zip(_primitive.bind(*inputs, function=function), function.results, strict=True)
    with jax.enable_x64(True):
        return [_unpacked(value, result.dtype) for value, result in pairs]


def _abstract(*inputs: Any, function: ArrayFunction) -> tuple[list[Any], Any]:
    results = [
        jax.core.ShapedArray((*result.shape, words), np.uint32)
        if (words := _words(result.dtype))
        else jax.core.ShapedArray(result.shape, result.dtype)
        for result in function.results
    ]
    return results, effects_of(function)


def _lower(context: Any, *operands: Any, function: ArrayFunction) -> Any:
    def run(*inputs: Any) -> tuple[Any, ...]:
        return tuple(map(_packed, with_subnormals(function, *inputs)))

    is_ordered = has_effects(function.op.info)
    results, token, _ = mlir.emit_python_callback(
        context,
        run,
        context.tokens_in.get(ORDERED) if is_ordered else None,
        list(operands),
        context.avals_in,
        context.avals_out,
        has_side_effect=is_ordered,
        returns_token=is_ordered,
    )
    if is_ordered:
        context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({ORDERED: token})))
    return results


_primitive.def_effectful_abstract_eval(_abstract)
mlir.register_lowering(_primitive, _lower, cacheable=False)
