"""Runs a derivative of a formula with loops.

Its tensors are the op's own and its results. The backward pass takes a cotangent for each result
too. Each further order takes a tangent for every tensor before it. Any of these may be None.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.operands import cast
from .._core.dims import Shape
from .._core.dtypes import DType
from .._core.op_parts import Plan
from .._engine import Launch, Port
from .._kernels.launch import core_shape
from .._kernels.loops import as_port, run_numpy_form, sequence_ports
from .._kernels.native import Variant, on_attributes
from .._kernels.numpy_loops import Memory
from .._kernels.python import Kernel
from .forward import ForwardTrace


class DerivedKernel(Kernel):
    is_native, is_traceable = True, False

    def __init__(
        self,
        variant: Variant,
        traced_orders: int,
        targets: Sequence[int],
        outputs: Sequence[int],
        is_backward: bool,
    ) -> None:
        """The kernel is `variant`, differentiated `traced_orders` more times by jvp.

        Each result of the variant has the core shape of the argument at its place in `targets`.
        The op returns those at `outputs`. A gradient has all of its argument's shape.
        """
        self.variant, self.traced_orders = variant, traced_orders
        self.targets, self.outputs, self.is_backward = targets, outputs, is_backward

    def shape(self, call: Call, at: int) -> Shape:
        assert call.loop is not None
        if self.is_backward:
            return tuple(call.operands[self.targets[at]].shape)
        return call.loop + core_shape(call, self.targets[at])

    def dtype(self, call: Call, at: int) -> DType:
        rule = call.inferred.results[self.outputs.index(at)].dtype
        assert rule is not None
        dtype: DType = rule()
        return dtype

    def is_summed(self, call: Call, at: int) -> bool:
        """Whether that result is the gradient of a broadcast argument, which slices share."""
        assert call.loop is not None
        size = math.prod(call.loop + core_shape(call, self.targets[at]))
        return at in self.outputs and math.prod(self.shape(call, at)) < size

    def scalars(self, call: Call, function: Callable[..., Any] | None = None) -> Sequence[Any]:
        scalars = function or self.variant.scalars
        assert scalars is not None and self.variant.is_in_range(call)
        traced = len(call.info._tensors) - len(self.variant.dtypes) + len(self.targets)
        flags = (
            flag
            for at in range(len(self.targets) * self.is_backward)
            for flag in (at in self.outputs, self.is_summed(call, at))
        )
        with on_attributes(call):
            operands = call.operands[: len(call.operands) - traced]
            return [*scalars(*operands, *call.dims, *flags)]

    def plan(self, call: Call, out: Any) -> Plan:
        info, variant, ports = call.info, self.variant, []
        assert call.loop is not None
        if variant.native is None or self.traced_orders or 0 in call.loop:
            return super().plan(call, out)
        for index, dtype in zip(info._tensors, variant.dtypes, strict=False):
            name, core = info.args[index].name, core_shape(call, index)
            if (operand := call.operands[index]) is None:
                zeros = np.broadcast_to(np.zeros((), dtype), core)
                ports.append(Port(name, zeros.dtype, len(core), fixed=zeros))
            else:
                ports.append(Port(name, operand.dtype, len(core), source=index))
        ports += sequence_ports(call, variant)
        results = [len(ports) + at for at in self.outputs]
        for at, target in enumerate(self.targets):
            if at in self.outputs:
                place: dict[str, Any] = {
                    "shape": self.shape(call, at),
                    "summed": self.is_summed(call, at),
                }
                rank = len(core_shape(call, target))
                ports.append(Port("out", self.dtype(call, at), rank, writes=True, **place))
            else:
                ports.append(Port("out", np.dtype(float), 0, writes=True, wanted=False))
        return Launch(
            info.name, variant.native, ports, results, call.loop, 1, self.scalars(call), ()
        )

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        found = self.pushed(call, [args[index] for index in call.info._tensors], self.traced_orders)
        with np.errstate(all="ignore"):
            pairs = zip(self.outputs, found, strict=True)
            typed = [cast(value, self.dtype(call, at)) for at, value in pairs]
        return [value[()] if isinstance(value, np.ndarray) else value for value in typed]

    def pushed(self, call: Call, tensors: Sequence[Any], orders: int) -> list[Any]:
        """Runs the NumPy form under so many jvps. The tensors' second half are tangents."""
        if not orders:
            return self.in_numpy(call, tensors)
        half = len(tensors) // 2
        with ForwardTrace() as trace:
            found = self.pushed(
                call, [*map(trace.paired, tensors[:half], tensors[half:])], orders - 1
            )
        tangents = zip(self.outputs, map(trace.link, found), strict=True)
        return [np.zeros(self.shape(call, at)) if each is None else each for at, each in tangents]

    def in_numpy(self, call: Call, tensors: Sequence[Any]) -> list[Any]:
        assert call.loop is not None
        dtypes, outputs = iter(self.variant.dtypes), []
        inputs = [
            as_port(value, core_shape(call, index), next(dtypes))
            for index, value in zip(call.info._tensors, tensors, strict=False)
        ]
        for at, (target, dtype) in enumerate(zip(self.targets, dtypes, strict=True)):
            core = core_shape(call, target)
            shape = self.shape(call, at) if at in self.outputs else core
            # A long float32 sum stops growing.
            zeros = np.zeros(
                shape, np.result_type(dtype, float) if self.is_summed(call, at) else dtype
            )
            outputs.append(Memory._of(zeros, len(core), call.loop))
        run_numpy_form(call, self.variant, self.scalars(call), inputs, outputs)
        return [outputs[at]._whole(self.shape(call, at)) for at in self.outputs]
