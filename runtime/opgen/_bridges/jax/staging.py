"""Turns an array function into a JAX program with no Python in it, where that can be done.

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
import jax.numpy as jnp
import numpy as np

from ..._calls.call import Call
from ..._calls.operands import prepare
from ..._core.info import LOOP
from ..._core.labels import has_effects
from ..._core.trace import Trace, each_tensor, with_tensors
from ..._engine import Launch, XlaPlan, xla_handler
from ..._kernels.native import CythonBody, Formula
from ..._numpy.tracer import Tracer
from ..._transforms.batched_op import item_shapes
from ..._transforms.bodies import is_untraceable
from ..._transforms.derived_kernels import DerivedKernel
from .functions import ArrayFunction
from .numpy_ops import equivalent

_TARGET = "opgen_launch"
jax.ffi.register_ffi_target(_TARGET, xla_handler(), platform="cpu")


class _NeedsPythonError(Exception):
    pass


class _Staged(Tracer):
    def __init__(
        self, trace: _StagingTrace, shape: tuple[int, ...], dtype: Any, value: Any
    ) -> None:
        self.owner, self.sizes, self.dtype = trace, shape, dtype
        self.value, self.is_read = value, False
        trace.made.append(self)

    def detached(self) -> _Staged:
        assert isinstance(self.owner, _StagingTrace)
        copy = self.owner.staged(_in_jax(self))
        copy.is_read = True  # a launch's result may take over its state, by `x[i] = v`
        return copy


def _in_jax(value: Any) -> Any:
    if isinstance(value, _Staged):
        value.is_read = True
        return value.value
    array = np.asarray(value)  # a constant; a broadcast one is stored unexpanded
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    return jnp.broadcast_to(jnp.array(distinct), array.shape)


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


class _StagingTrace(Trace):
    name = "jit"
    runs_kernels = True

    def __init__(self, unread: Sequence[Sequence[int]]) -> None:
        """`unread` is what `unread_results` gave after an earlier run of the same function."""
        super().__init__()
        self.unread = iter(unread)
        self.launched: list[list[_Staged | None]] = []
        self.made: list[_Staged] = []

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for each in self.made:  # or JAX's tracers would linger in reference cycles
            each.value = None

    def staged(self, value: Any) -> _Staged:
        return _Staged(self, value.shape, value.dtype, value)

    def staged_like(self, value: Any, model: Any) -> _Staged:
        return self.staged(value.astype(model.dtype))

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        if call.info._written or has_effects(call.info):
            raise _NeedsPythonError
        if function := equivalent(call):
            values = with_tensors(call.info, _in_jax, prepare(call, args))
            return [each_tensor(self.staged_like, function(*values), item_shapes(call)[0])]
        self.launched.append(self.launch(call, args))
        return self.launched[-1]

    def launch(self, call: Call, args: Sequence[Any]) -> list[_Staged | None]:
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
                given[index] = _in_jax(value if self.owns(value) else np.asarray(value, dtype))
        declared = XlaPlan(launch, given, ()).outputs
        values = _run(call, XlaPlan(launch, given, next(self.unread, ())), scalars, given, spare)
        pairs = zip(declared, values, strict=True)
        return [output and _Staged(self, *output, value) for output, value in pairs]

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
    trace = _StagingTrace(unread)

    def program(*values: Any) -> list[Any]:
        with trace:
            return [*map(_in_jax, function(*map(trace.staged, values)))]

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
