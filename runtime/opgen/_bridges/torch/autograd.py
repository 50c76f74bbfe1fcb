"""Records a call of an array function, for reverse and forward mode."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch.autograd.forward_ad import unpack_dual

from ..._calls.op import Op
from .arguments import has_tangent
from .functions import function_for, with_step
from .versions import private


class Operator(Protocol):
    """The interface of `Operator` in `operator.py`, which imports this module."""

    op: Op

    def __call__(
        self, tensors: Sequence[torch.Tensor], numbers: Sequence[Any], recipe: str, /
    ) -> list[torch.Tensor]: ...


class Applied(NamedTuple):
    operator: Operator
    numbers: Sequence[Any]
    recipe: str

    def derivative(self, tensors: Sequence[torch.Tensor], *step: Any) -> list[torch.Tensor]:
        return self.operator(tensors, self.numbers, with_step(self.recipe, *step))


def is_differentiated(tensors: Sequence[torch.Tensor]) -> bool:
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return True
    return any(map(has_tangent, tensors))


def recorded(
    applied: Applied, tensors: Sequence[torch.Tensor], results: list[torch.Tensor], in_func: bool
) -> list[torch.Tensor]:
    """`results`, which are already computed, with their derivatives attached.

    `in_func` is true under a transform of torch.func.
    """
    complex_inputs = [tensor for tensor in tensors if tensor.is_complex()]
    if any(r.is_complex() for r in results) or is_differentiated(complex_inputs):
        raise TypeError(
            f"{applied.operator.op.info.name}: complex values cannot be differentiated; "
            "detach the arguments, or call it under torch.no_grad()"
        )
    if not in_func:
        return [*OpgenOp.apply(applied, results, *tensors)]
    with private("torch._functorch.utils:enable_single_level_autograd_function")():
        return [*_for_one_level().apply(applied, results, *tensors)]


class OpgenOp(torch.autograd.Function):
    """The autograd node of a call.

    It runs inside the dispatcher like a built-in op's node, so torch.func meets it at each level.
    Outside the dispatcher it could not be compiled.
    """

    apply: Any

    @staticmethod
    def forward(ctx: Any, applied: Applied, results: list[torch.Tensor], *tensors: Any) -> Any:
        kept = function_for(applied.operator.op, applied.recipe).results_to_keep(len(results))
        ctx.applied, ctx.floats = applied, [result.is_floating_point() for result in results]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *[results[index] for index in kept])
        ctx.save_for_forward(*tensors)
        return tuple(results)

    @staticmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *cotangents: Any) -> Any:
        needed = ctx.needs_input_grad[2:]
        wanted = tuple(index for index, is_needed in enumerate(needed) if is_needed)
        seeded = tuple(i for i, c in enumerate(cotangents) if c is not None and ctx.floats[i])
        found: dict[int, Any] = {}
        if seeded:
            # Some ops, such as a sparse embedding, send a sparse cotangent.
            seeds = [cotangents[index] for index in seeded]
            seeds = [seed if seed.layout is torch.strided else seed.to_dense() for seed in seeds]
            step = "vjp", len(cotangents), seeded, wanted
            gradients = ctx.applied.derivative([*ctx.saved_tensors, *seeds], *step)
            found = dict(zip(wanted, gradients, strict=True))
        return None, None, *map(found.get, range(len(needed)))

    @staticmethod
    def jvp(ctx: Any, _applied: None, _results: None, *tangents: Any) -> Any:
        moving = tuple(index for index, tangent in enumerate(tangents) if tangent is not None)
        wanted = tuple(index for index, is_float in enumerate(ctx.floats) if is_float)
        if not moving or not wanted:
            return (None,) * len(ctx.floats)
        # torch turns forward mode off here, which would make an outer jvp see zeros.
        with private("torch.autograd.forward_ad:_set_fwd_grad_enabled")(True):
            primals = [*ctx.saved_tensors]
            for index in moving:
                primals[index] = unpack_dual(primals[index], level=0).primal
            seeds = [tangents[index] for index in moving]
            pushed = ctx.applied.derivative([*primals, *seeds], "jvp", moving, wanted)
        return tuple(map(dict(zip(wanted, pushed, strict=True)).get, range(len(ctx.floats))))


@functools.cache
def _for_one_level() -> Any:
    """OpgenOp for one level of torch.func. An ordinary Function would go through them all."""
    base = private("torch.autograd.function:_SingleLevelFunction")
    rules = {name: vars(OpgenOp)[name] for name in ("forward", "backward", "jvp")}
    return type(base)(OpgenOp.__name__, (base,), rules)
