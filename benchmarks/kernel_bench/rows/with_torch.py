"""PyTorch, with its own fused functions where it has them, eager and compiled."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from ..case import Inputs, Run
from ..libraries.with_torch import compiled, run, tensors
from . import constants as c
from . import forms
from .cases import RowCase

STEPS = [torch.tensor(float(c.STEP))]


def fused_adamw(*state: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The kernel of `torch.optim.AdamW(fused=True)`, without the optimizer's bookkeeping."""
    param, m, v, gradient = state
    torch._fused_adamw_(
        *([param], [gradient], [m], [v], [], STEPS),
        lr=c.LR,
        beta1=c.BETA1,
        beta2=c.BETA2,
        weight_decay=c.DECAY,
        eps=c.EPS,
        amsgrad=False,
        maximize=False,
    )
    return param, m, v


EAGER: dict[str, Callable[..., Any]] = {
    "gelu": lambda x: F.gelu(x, approximate="tanh"),
    "swiglu": lambda x, gate: F.silu(x) * gate,
    "softmax": lambda x, axis=-1: torch.softmax(x, axis),
    "logsumexp": lambda x, axis=-1: torch.logsumexp(x, axis),
    "rms_norm": lambda x, weight: F.rms_norm(x, weight.shape, weight, c.EPS),
    "layer_norm": lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias, c.EPS),
    "adamw": fused_adamw,
    "haversine": lambda *points: forms.haversine(torch, *points),
    "black_scholes": lambda *option: forms.black_scholes(torch, *option),
    "huber": lambda x, target: F.huber_loss(x, target, reduction="none", delta=c.DELTA),
}
COMPILED = EAGER | {"adamw": lambda *state: forms.adamw(torch, *state)}


def eager_runs(case: RowCase, inputs: Inputs) -> list[Run]:
    return _runs(EAGER[case.workload], case, inputs)


def compiled_runs(case: RowCase, inputs: Inputs) -> list[Run]:
    return _runs(compiled(COMPILED[case.workload]), case, inputs)


def _runs(function: Callable[..., Any], case: RowCase, inputs: Inputs) -> list[Run]:
    operands = [case.view(tensor).detach() for tensor in tensors(inputs.arguments)]
    return [run(functools.partial(function, **case.keywords), operands, tensors(inputs.cotangents))]
