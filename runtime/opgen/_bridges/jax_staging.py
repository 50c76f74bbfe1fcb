"""Turns an array function into a JAX program with no Python in it, where that can be done.

The function runs on traced values of opgen's that hold JAX's. Each op that it comes down to is a
native kernel, called through XLA's FFI, or one of the ops behind NumPy's functions.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._call import Call
from .._engine import Launch, XlaPlan, xla_handler
from .._native_kernels import CythonBody, Formula, _variant
from .._numpy.tracer import Tracer
from .._operands import prepare
from .._trace import Trace, Traced, with_tensors
from .._transforms.batched_op import item_shapes
from .._transforms.bodies import is_untraceable
from .._transforms.inference import has_effects
from .jax_functions import ArrayFunction
from .jax_numpy import equivalent

_TARGET = "opgen_launch"
jax.ffi.register_ffi_target(_TARGET, xla_handler(), platform="cpu")


class _NeedsPythonError(Exception):
    pass


class _Staged(Tracer):
    __slots__ = ("value",)

    def __init__(self, trace: Trace, value: Any) -> None:
        self.owner, self.value = trace, value
        self.sizes, self.dtype = value.shape, value.dtype


def _in_jax(value: Any) -> Any:
    if isinstance(value, _Staged):
        return value.value
    array = np.asarray(value)  # a constant, which stays small if it is a broadcast one
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    return jnp.broadcast_to(jnp.array(distinct), array.shape)


class _StagingTrace(Trace):
    name = "jit"

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        if call.info._written or has_effects(call.info):
            raise _NeedsPythonError
        if function := equivalent(call):
            values = with_tensors(call.info, _in_jax, prepare(call, args))
            results = [function(*values).astype(item_shapes(call)[0].dtype)]
        else:
            results = _launched(call, args)
        return [None if result is None else _Staged(self, result) for result in results]


def _launched(call: Call, args: Sequence[Any]) -> list[Any]:
    kernel = call.op.kernel
    if not isinstance(kernel, Formula | CythonBody):
        raise _NeedsPythonError
    if not isinstance(launch := kernel.plan(call, None), Launch):
        raise _NeedsPythonError
    given = list(args)
    for index in call.info._tensors:
        if (value := args[index]) is not None:
            is_plain = not isinstance(value, Traced)
            given[index] = _in_jax(
                np.asarray(value, call.operands[index].dtype) if is_plain else value
            )
    plan = XlaPlan(launch, given)
    scalars = _variant(kernel.variants, call).scalars
    with np.errstate(all="ignore"):
        numbers = repr(scalars and scalars(*call.operands, *call.dims))
    digest = hashlib.sha256(plan.content + numbers.encode()).hexdigest()[:32]
    kept = [jax.ShapeDtypeStruct(*output) for output in plan.outputs if output]
    run = jax.ffi.ffi_call(_TARGET, kept)
    key = plan.register(f"{call.info.name}/{digest}")
    results = iter(run(*(given[index] for index in plan.inputs), plan=key))
    return [next(results) if output else None for output in plan.outputs]


def compiled(function: ArrayFunction, inputs: Sequence[Any]) -> Any:
    """A closed jaxpr, or None if some part of the function can only run in Python."""

    def staged(*values: Any) -> list[Any]:
        with _StagingTrace() as trace:
            return [*map(_in_jax, function(*(_Staged(trace, value) for value in values)))]

    if not function.may_compile:
        return None
    models = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in inputs]
    try:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return jax.make_jaxpr(staged)(*models)
    except Exception as error:
        # A rule that wants plain arrays gets them in the callback.
        if isinstance(error, _NeedsPythonError) or is_untraceable(error):
            return None
        raise
