"""Records a call of an array function, for reverse and forward mode."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch.autograd.forward_ad import unpack_dual

from ..._calls.op import Op
from .arguments import any_tangent
from .functions import function_for, with_step
from .versions import private

_is_complex, _is_float = torch.Tensor.is_complex, torch.Tensor.is_floating_point


class Operator(Protocol):
    """The interface of `Operator` in `operator.py`, which imports this module."""

    @property
    def op(self) -> Op: ...
    def __call__(
        self, tensors: Sequence[torch.Tensor], numbers: Sequence[Any], recipe: str, /
    ) -> list[torch.Tensor]: ...


class Differentiable(Protocol):
    """A call, less its tensors."""

    @property
    def operator(self) -> Operator: ...
    def results_to_keep(self, count: int) -> tuple[int, ...]: ...
    def derivative(self, tensors: Sequence[torch.Tensor], *step: Any) -> list[torch.Tensor]: ...


@dataclass(frozen=True, slots=True)
class Applied:
    operator: Operator
    numbers: Sequence[Any]
    recipe: str

    def results_to_keep(self, count: int) -> tuple[int, ...]:
        return function_for(self.operator.op, self.recipe).results_to_keep(count)

    def derivative(self, tensors: Sequence[torch.Tensor], *step: Any) -> list[torch.Tensor]:
        return self.operator(tensors, self.numbers, with_step(self.recipe, *step))


def is_differentiated(tensors: Sequence[torch.Tensor]) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor.requires_grad:
                return True
    return any_tangent(tensors)


def refuse_differentiation(op: Op) -> TypeError:
    return TypeError(
        f"{op.info.name}: an op that works in place cannot be differentiated; "
        "call it under torch.no_grad(), or detach its arguments"
    )


def recorded(
    applied: Applied, tensors: Sequence[torch.Tensor], results: list[torch.Tensor], in_func: bool
) -> list[torch.Tensor]:
    """`results`, which are already computed, with their derivatives attached.

    `in_func` is true under a transform of torch.func.
    """
    if not in_func:
        return [*OpgenOp.apply(applied, results, *tensors)]
    with private("torch._functorch.utils:enable_single_level_autograd_function")():
        return [*_for_one_level().apply(applied, results, *tensors)]


def recorded_plainly(
    applied: Differentiable, tensors: Sequence[torch.Tensor], results: list[torch.Tensor]
) -> Sequence[torch.Tensor]:
    """`recorded`, for a call that torch.func has no part in."""
    return _apply_without_func(applied, results, *tensors)  # type: ignore[no-any-return]


def _conjugated(tensor: torch.Tensor) -> torch.Tensor:
    """torch's cotangents are the conjugates of ours, which are JAX's."""
    return tensor.conj().resolve_conj() if _is_complex(tensor) else tensor


class OpgenOp(torch.autograd.Function):
    """The autograd node of a call.

    It runs inside the dispatcher like a built-in op's node, so torch.func meets it at each level.
    Outside the dispatcher it could not be compiled.
    """

    apply: Any

    @staticmethod
    def forward(
        ctx: Any, applied: Differentiable, results: list[torch.Tensor], *tensors: Any
    ) -> Any:
        kept = applied.results_to_keep(len(results))
        ctx.applied = applied
        ctx.floats = [_is_float(each) or _is_complex(each) for each in results]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *map(results.__getitem__, kept))
        ctx.save_for_forward(*tensors)
        return tuple(results)

    @staticmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *cotangents: Any) -> Any:
        needed, seeded, seeds = ctx.needs_input_grad, [], []
        for index, seed in enumerate(cotangents):
            if seed is not None and ctx.floats[index]:
                seeded.append(index)
                # Some ops, such as a sparse embedding, send a sparse cotangent.
                seeds.append(_conjugated(seed if seed.layout is torch.strided else seed.to_dense()))
        if not seeds:
            return (None,) * len(needed)
        step = "vjp", len(cotangents), tuple(seeded), _positions(needed[2:])
        gradients = map(_conjugated, ctx.applied.derivative([*ctx.saved_tensors, *seeds], *step))
        return tuple([next(gradients) if is_needed else None for is_needed in needed])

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


# `Function.apply` adds only the handling of torch.func to this.
_apply_without_func: Any = super(torch.autograd.Function, OpgenOp).apply


@functools.lru_cache(maxsize=1024)
def _positions(flags: tuple[bool, ...]) -> tuple[int, ...]:
    return tuple(index for index, flag in enumerate(flags) if flag)


@functools.cache
def _for_one_level() -> Any:
    """OpgenOp for one level of torch.func. An ordinary Function would go through them all."""
    base = private("torch.autograd.function:_SingleLevelFunction")
    rules = {name: vars(OpgenOp)[name] for name in ("forward", "backward", "jvp")}
    return type(base)(OpgenOp.__name__, (base,), rules)
