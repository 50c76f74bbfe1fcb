"""PyTorch, with its own fused functions where it has them, eager and compiled."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch._functorch.config
import torch.nn.functional as F

from .. import constants as c
from .. import forms
from ..cases import Case, Inputs
from . import Run, as_tuple

# A backward pass that overwrites its saved tensors could run only once.
torch._functorch.config.donated_buffer = False

STEPS = [torch.tensor(float(c.STEP))]


def fused_adamw(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The kernel of `torch.optim.AdamW(fused=True)`, without the optimizer's bookkeeping."""
    param, m, v, gradient = tensors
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


def eager_runs(case: Case, inputs: Inputs) -> list[Run]:
    return _runs(EAGER[case.workload], case, inputs)


def compiled_runs(case: Case, inputs: Inputs) -> list[Run]:
    # With earlier cases forgotten, there is one guard to check and no recompile limit to reach;
    # fullgraph makes any fall back to eager an error.
    torch.compiler.reset()
    function = torch.compile(COMPILED[case.workload], fullgraph=True, dynamic=False)
    return _runs(function, case, inputs)


def _runs(function: Callable[..., Any], case: Case, inputs: Inputs) -> list[Run]:
    operands = [
        case.view(_tensor(array)).detach().requires_grad_(case.backward) for array in inputs.stored
    ]
    forward = functools.partial(function, *operands, **case.keywords)
    if not case.backward:
        return [forward]
    results, cotangents = as_tuple(forward()), [_tensor(array) for array in inputs.cotangents]
    return [lambda: torch.autograd.grad(results, operands, cotangents, retain_graph=True)]


def _tensor(array: np.ndarray) -> torch.Tensor:
    """A copy in torch's own memory. It goes by way of bytes, which bfloat16 needs."""
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name)).clone()
