"""Traced values that each hold a framework's array, so that opgen's code runs on those."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._calls.operands import prepare
from ..._core.dtypes import DType, as_dtype
from ..._core.trace import Trace, each_tensor, with_tensors
from ..._numpy.tracer import Tracer
from .framework import Framework


class Staged(Tracer):
    owner: StagingTrace
    is_read = False  # whether anything has taken its array
    is_new = False  # whether its array shares its memory with no other

    def __init__(self, trace: StagingTrace, shape: Sequence[int], dtype: DType, array: Any) -> None:
        self.owner, self.sizes, self.dtype, self.array = trace, tuple(shape), dtype, array
        trace.alive[id(self)] = self
        trace.operations += 1

    def detached(self) -> Staged:
        copy = self.owner.staged(self.owner.array_of(self), self.dtype)
        copy.is_read = True  # `x[i] = v` may turn a kernel's result into this value
        return copy


class StagingTrace(Trace):
    def __init__(self, framework: Framework) -> None:
        super().__init__()
        self.framework, self.operations = framework, 0
        self.alive = weakref.WeakValueDictionary[int, Staged]()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for each in [*self.alive.values()]:  # or arrays would linger in reference cycles
            each.array = None

    def staged(self, array: Any, dtype: DType) -> Staged:
        return Staged(self, [*map(int, array.shape)], dtype, array)

    def array_of(self, value: Any) -> Any:
        """The framework's array for a staged value, or for a constant."""
        if isinstance(value, Staged):
            value.is_read = True
            return value.array
        on, array = self.framework, np.asarray(value)
        # A broadcast one is stored unexpanded, and a single number needs no transfer.
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        if distinct.size == 1:
            dtype = on.dtype(as_dtype(array.dtype))
            found = on.xp.full((), distinct.item(), dtype=dtype, device=on.device)
        else:
            found = on.constant(distinct)
        return on.xp.broadcast_to(found, array.shape) if array.ndim else found

    def by_equivalent(
        self, function: Callable[..., Any], call: Call, args: Sequence[Any]
    ) -> list[Any]:
        """The results of a call, from its function in namespace.py."""
        found = function(
            self.framework, *with_tensors(call.info, self.array_of, prepare(call, args))
        )
        results = []
        for at, value in enumerate(found if len(call.info.returns) > 1 else [found]):
            rule = call.inferred.results[at].dtype
            dtype = as_dtype(rule() if rule else call.result_dtypes[at])
            results.append(each_tensor(partial(self.converted, dtype), value))
        return results

    def converted(self, dtype: DType, array: Any) -> Staged:
        xp, wanted = self.framework.xp, self.framework.dtype(dtype)
        if array.dtype != wanted:
            drops_a_part = dtype.kind not in "bc" and xp.isdtype(array.dtype, "complex floating")
            array = xp.astype(xp.real(array) if drops_a_part else array, wanted)
        return self.staged(array, dtype)
