"""Turns an array function into a JAX program for the CPU with no Python in it, where it can.

The function runs on opgen's traced values, each of which holds a JAX tracer. Each op that it comes
down to is a native kernel, called through XLA's FFI, or one of the ops behind NumPy's functions.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ..._calls.call import Call
from ..._calls.operands import prepare, restore
from ..._core.info import LOOP
from ..._core.labels import has_effects
from ..._core.numpy_ops import UFUNCS, numpy_op_of
from ..._core.op_parts import OpParts
from ..._core.trace import tensors_in
from ..._engine import Launch, XlaPlan, xla_handler
from ..._kernels.native import CythonBody, Formula
from ..._kernels.python import NumpyBody
from ..._transforms.bodies import is_untraceable, traced_results
from ..._transforms.derived_kernels import DerivedKernel
from ..devices.namespace import equivalent
from ..devices.staged import Staged, StagingTrace
from .framework import Jax
from .functions import ArrayFunction

_TARGET = "opgen_launch"
jax.ffi.register_ffi_target(_TARGET, xla_handler(), platform="cpu")

# Gathering and scattering are left out, since XLA does not check indices.
_EXACT_OPS = frozenset({
    *(name for name in UFUNCS if hasattr(np, name)), "where", "astype", "copy", "stop_gradient",
    "full_like", "reshape", "transpose", "broadcast_to", "concatenate", "stack", "unstack", "slice",
    "unslice", "sum", "prod", "max", "min", "argmax", "argmin", "cumsum", "cumprod", "matmul",
})  # fmt: skip
# The ufuncs on which NumPy and JAX agree, for operands of any real type.
_EXACT_UFUNCS = (
    np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isnan,
    np.isinf, np.isfinite, np.signbit, np.logical_and, np.logical_or, np.logical_xor,
    np.logical_not, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.add, np.subtract,
    np.multiply, np.negative, np.positive, np.absolute, np.sign, np.square, np.maximum, np.minimum,
)  # fmt: skip


class _NeedsPythonError(Exception):
    pass


def _is_exact_in_xla(name: str, call: Call) -> bool:
    """Whether XLA gives what NumPy does for one of the ops behind NumPy's functions."""
    operands = tensors_in(call.operands[index] for index in call.info._tensors)
    is_known = call.values["ufunc"] in _EXACT_UFUNCS if name == "ufunc" else name in _EXACT_OPS
    return is_known and all(each.dtype.kind != "c" for each in operands)


def calls_ops(op: OpParts[Call]) -> bool:
    """Whether it has a `numpy` body that calls other ops, and so may only arrange their axes."""
    return isinstance(op.kernel, NumpyBody) and "ops" in op.kernel.body.__code__.co_names


def _planned_launch(call: Call) -> tuple[Launch, bytes]:
    """The call's Launch, and its kernel's scalars, pickled since text would lose a NaN's sign."""
    kernel = call.op.kernel
    if not isinstance(kernel, Formula | CythonBody | DerivedKernel):
        raise _NeedsPythonError
    if not isinstance(launch := kernel.plan(call, None), Launch):
        raise _NeedsPythonError
    return launch, pickle.dumps(kernel.scalars(call))


def _aliases(call: Call, plan: XlaPlan, spare: Mapping[int, Any]) -> dict[int, int]:
    """The `input_output_aliases` that let an elementwise formula write over a spare input.

    A saved slope then costs no memory. Should the input be read again later, XLA copies it.
    """
    outputs = [output for output in plan.outputs if output]
    is_elementwise = all(entry.dims == (LOOP,) for entry in call.info._tensors_and_returns)
    if is_elementwise and type(call.op.kernel) is Formula and len(outputs) == 1:
        for index, value in spare.items():
            if outputs[0] == (value.shape, value.dtype) and value.shape == call.loop:
                return {plan.inputs.index(index): 0}
    return {}


def _run(
    call: Call, plan: XlaPlan, scalars: bytes, given: Sequence[Any], spare: Mapping[int, Any]
) -> list[Any]:
    digest = hashlib.sha256(plan.content + scalars).hexdigest()[:32]
    kept = [jax.ShapeDtypeStruct(*output) for output in plan.outputs if output]
    run = jax.ffi.ffi_call(_TARGET, kept, input_output_aliases=_aliases(call, plan, spare))
    key = plan.register(f"{call.info.name}/{digest}")
    results = iter(run(*(given[index] for index in plan.inputs), plan=key))
    return [next(results) if output else None for output in plan.outputs]


class _CpuTrace(StagingTrace):
    name = "jit"
    runs_kernels = True

    def __init__(self, unread: Sequence[Sequence[int]], follows_bodies: bool) -> None:
        """`unread` is what `unread_results` gave after an earlier run of the same function."""
        super().__init__(Jax())
        self.unread, self.follows_bodies = iter(unread), follows_bodies
        self.launched: list[list[Staged | None]] = []

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        if call.info._written or has_effects(call.info):
            raise _NeedsPythonError
        name = numpy_op_of(call)
        if (function := equivalent(name)) and _is_exact_in_xla(name, call):
            return self.by_equivalent(function, call, args)
        if self.follows_bodies and not name and isinstance(call.op.kernel, NumpyBody):
            return restore(call, args, traced_results(call, prepare(call, args)))
        self.launched.append(self.launch(call, args))
        return self.launched[-1]

    def launch(self, call: Call, args: Sequence[Any]) -> list[Staged | None]:
        (launch, scalars), given = _planned_launch(call), list(args)
        fresh = {
            id(each)
            for results in self.launched
            for each in results
            if each is not None and not each.is_read
        }
        spare = {index: args[index] for index in call.info._tensors if id(args[index]) in fresh}
        for index in call.info._tensors:
            if (value := args[index]) is not None:
                dtype = call.operands[index].dtype
                given[index] = self.array_of(
                    value if self.owns(value) else np.asarray(value, dtype)
                )
        declared = XlaPlan(launch, given, ()).outputs
        values = _run(call, XlaPlan(launch, given, next(self.unread, ())), scalars, given, spare)
        pairs = zip(declared, values, strict=True)
        return [output and Staged(self, *output, value) for output, value in pairs]

    def unread_results(self) -> list[list[int]]:
        """For each launch that is needed, its unread returns, since XLA drops only whole calls."""
        found = []
        for results in self.launched:
            reads = {i: each.is_read for i, each in enumerate(results) if each is not None}
            found.append([i for i in reads if not reads[i]] if any(reads.values()) else [])
        return found


def _traced(
    function: ArrayFunction, inputs: Sequence[Any], unread: Sequence[Sequence[int]]
) -> tuple[Any, list[list[int]]]:
    trace = _CpuTrace(unread, calls_ops(function.op))

    def program(*values: Any) -> list[Any]:
        with trace:
            return [*map(trace.array_of, function(*(trace.staged(v, v.dtype) for v in values)))]

    models = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in inputs]
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        return jax.make_jaxpr(program)(*models), trace.unread_results()


def compiled(function: ArrayFunction, inputs: Sequence[Any]) -> Any:
    """A closed jaxpr, or None if some part of the function can only run in Python."""
    if not function.may_compile:
        return None
    try:
        program, unread = _traced(function, inputs, ())
        return _traced(function, inputs, unread)[0] if any(unread) else program
    except Exception as error:
        # Fall back to the callback, where a rule gets plain arrays.
        if isinstance(error, _NeedsPythonError) or is_untraceable(error):
            return None
        raise
