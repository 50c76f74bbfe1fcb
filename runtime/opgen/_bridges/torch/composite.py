"""Runs an op's array functions as torch's own operations, which its compiler sees and fuses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..._calls.op import Op
from ..devices.framework import DeviceError, EagerOnlyError
from ..devices.trace import in_framework
from .arguments import PLAIN_TENSORS
from .arrays import numpy_dtype, torch_dtype
from .autograd import Applied, OpgenOp, is_differentiated, refuse_differentiation
from .framework import Torch
from .functions import function_for, with_step
from .legacy_vmap import is_legacy_batched, legacy_vmap
from .operator import Tensors, library, operator_for, operators

_LONGEST_LOOP = 1000  # operations that a loop may give the compiler, which takes minutes over more


class Composite(NamedTuple):
    """Takes the place of an op's `Operator`."""

    op: Op
    is_native: bool  # whether only the device asks for this
    may_be_traced: bool = True

    def __call__(
        self, tensors: Tensors, numbers: Sequence[Any], recipe: str, written: int = 0
    ) -> list[torch.Tensor]:
        # Sizes are Python's integers in here, so the compiler takes them as constants.
        numbers = [int(each) if isinstance(each, torch.SymInt) else each for each in numbers]
        if any(map(is_legacy_batched, tensors)):
            return [*legacy_vmap(self, tensors, numbers, recipe, written)]
        if not written:
            return [*_Node.apply(Applied(self, numbers, recipe), None, *tensors)]
        if is_differentiated(tensors):
            raise refuse_differentiation(self.op)
        return self.run(tensors, numbers, recipe, written)

    def run(
        self, tensors: Tensors, numbers: Sequence[Any], recipe: str, written: int = 0
    ) -> list[torch.Tensor]:
        name, function = self.op.info.name, function_for(self.op, recipe)
        device = _device_of(name, tensors)

        def results(*values: Any) -> list[Any]:
            targets = [value.copy() for value in values[:written]]
            return [*function([*targets, *values[written:]], numbers), *targets]

        dtypes = [numpy_dtype(each.dtype) for each in tensors]
        # The compiler's stand-ins are subclasses. To mistake another for one does no harm.
        is_traced = self.may_be_traced and any(type(t) not in PLAIN_TENSORS for t in tensors)
        moved, framework = [each.to(device) for each in tensors], Torch(name, device, is_traced)
        may_defer = is_traced and not written
        framework.longest_loop = _LONGEST_LOOP if may_defer else math.inf
        try:
            found = in_framework(framework, name, results, moved, dtypes)
        except DeviceError as error:
            if may_defer and isinstance(error.__cause__, EagerOnlyError):
                registered = operator_for(self.op).name
                return [*torch.ops.opgen.step_by_step(moved, numbers, registered, recipe)]
            if not (self.is_native and device.type == "meta"):
                raise
            # Shapes are all that is asked for, and inference has those for any op.
            return operator_for(self.op)(tensors, numbers, recipe, written)
        for target in reversed(tensors[:written]):
            target.copy_(found.pop())
        return found


def _step_by_step(tensors: Tensors, numbers: Any, name: str, recipe: str) -> list[torch.Tensor]:
    """A custom op, which keeps a call out of a compiled graph. It then runs as an eager one."""
    eager = Composite(operators[name].op, is_native=False, may_be_traced=False)
    return [each.contiguous() for each in eager.run(tensors, numbers, recipe)]


def _shapes(tensors: Tensors, numbers: Any, name: str, recipe: str) -> list[torch.Tensor]:
    results = operators[name].inferred(tensors, numbers, recipe)
    return [tensors[0].new_empty(r.shape, dtype=torch_dtype(name, r.dtype)) for r in results]


library.define("step_by_step(Tensor[] tensors, Scalar[] numbers, str op, str recipe) -> Tensor[]")
library.impl("step_by_step", _step_by_step, "CompositeExplicitAutograd")
torch.library.register_fake("opgen::step_by_step", _shapes, lib=library)


def _device_of(op_name: str, tensors: Tensors) -> torch.device:
    """As in torch, a tensor of rank 0 may stay on the CPU."""
    devices = [*dict.fromkeys(each.device for each in tensors if each.dim() or not each.is_cpu)]
    if devices[1:] and not any(each.type == "meta" for each in devices):
        raise ValueError(f"{op_name}: its tensors are on both {devices[0]} and {devices[1]}")
    return next((each for each in devices if each.type != "cpu"), torch.device("cpu"))


class _Node(torch.autograd.Function):
    """The autograd node of a call. Its derivatives are opgen's, and are such calls too."""

    apply: Any
    backward, jvp = staticmethod(OpgenOp.backward), staticmethod(OpgenOp.jvp)

    @staticmethod
    def forward(applied: Applied, _: None, *tensors: torch.Tensor) -> Any:
        assert isinstance(applied.operator, Composite)
        return tuple(applied.operator.run(tensors, applied.numbers, applied.recipe))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        OpgenOp.forward(ctx, inputs[0], output, *inputs[2:])
        if inputs[0].operator.op.grad.is_constant:
            ctx.mark_non_differentiable(*output)
            ctx.floats = [False] * len(output)

    @staticmethod
    def vmap(_batch: Any, in_dims: Any, applied: Applied, _: None, *tensors: torch.Tensor) -> Any:
        recipe = with_step(applied.recipe, "vmap", tuple(in_dims[2:]))
        return tuple(applied.operator(tensors, applied.numbers, recipe)), 0
