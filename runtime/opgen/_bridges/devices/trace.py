"""Runs a function of ops, or a derivative of one, on a framework's arrays.

Derivatives are opgen's own, so ties, untaken branches and a written `grad` are as on the CPU.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._calls.operands import prepare, restore
from ..._core.dims import TraceError
from ..._core.dtypes import DType
from ..._core.labels import has_effects
from ..._core.numpy_ops import numpy_op_of
from ..._core.trace import each_tensor, tensors_in
from ..._kernels.loops import LoopFormula
from ..._transforms.bodies import is_untraceable, traced_results
from ..._transforms.derived_kernels import DerivedKernel
from .array_form.ports import derivative_results, formula_results
from .framework import Framework, UnsupportedError
from .namespace import VIEWS, equivalent
from .staged import Staged, StagingTrace


class _DeviceTrace(StagingTrace):
    name = "a framework"

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        name, kernel = numpy_op_of(call), call.op.kernel
        if function := equivalent(name):
            results = self.by_equivalent(function, call, args)
            for each in () if name in VIEWS else tensors_in(results):
                each.is_new = True
            return results
        if name and not kernel.is_native:
            use = " (as a mask in an index does)" * (name == "nonzero")
            raise UnsupportedError(f"it needs NumPy's {name}{use}, which opgen has only on the CPU")
        if has_effects(call.info):
            raise UnsupportedError(f"{call.info.name} has side effects, or draws random numbers")
        prepared = prepare(call, args)
        if isinstance(kernel, DerivedKernel):
            results = derivative_results(self, kernel, call, prepared)
        elif isinstance(kernel, LoopFormula):
            results = formula_results(self, kernel, call, prepared)
        else:
            results = self.traced(call, prepared)
        if call.info._in_place_returns:  # another result may be the argument, as it was
            results = [each_tensor(_detached, each) for each in results]
        for index, position in call.info._in_place_returns:
            each_tensor(_assign, args[position], results[index])
        return restore(call, args, results)

    def traced(self, call: Call, args: Sequence[Any]) -> Any:
        """The results of a `numpy` body, or of a formula in the row form."""
        if not call.op.kernel.is_traceable:
            raise UnsupportedError(f"{call.info.name} has neither a formula nor a numpy body")
        try:
            return traced_results(call, args)
        except Exception as error:
            if is_untraceable(error):
                why = f"the body of {call.info.name} cannot be traced ({error})"
                raise UnsupportedError(why) from error
            raise


def _detached(value: Any) -> Any:
    return value.detached() if isinstance(value, Staged) else value


def _assign(target: Any, value: Any) -> None:
    target[...] = value


def in_framework(
    framework: Framework,
    op_name: str,
    function: Callable[..., Sequence[Any]],
    arrays: Sequence[Any],
    dtypes: Sequence[DType],
) -> list[Any]:
    """`function(*arrays)`, as new arrays. The function takes and gives opgen's values."""
    try:
        with framework.settings(), np.errstate(all="ignore"), _DeviceTrace(framework) as trace:
            found = function(*map(trace.staged, arrays, dtypes))
            return [_handed_over(trace, value) for value in found]
    except (UnsupportedError, TraceError) as error:
        raise framework.refusal(op_name, error) from error


def _handed_over(trace: _DeviceTrace, value: Any) -> Any:
    if isinstance(value, Staged) and value.is_new:
        value.is_new = False  # it may be another result too
        return value.array
    return trace.framework.copy(trace.array_of(value))
