"""PyTorch, eager and compiled."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ..case import Run, as_tuple, is_float


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # With earlier cases forgotten, there is one guard to check and no recompile limit to reach;
    # fullgraph makes any fall back to eager an error.
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, dynamic=False)


def tensors(values: Sequence[Any]) -> list[Any]:
    """Copies the arrays among them to torch's own memory, by way of bytes, which bfloat16 needs."""
    return [
        torch.from_numpy(value.view(np.uint8)).view(getattr(torch, value.dtype.name)).clone()
        if isinstance(value, np.ndarray)
        else value
        for value in values
    ]


def run(function: Callable[..., Any], operands: Sequence[Any], cotangents: Sequence[Any]) -> Run:
    """Takes tensors."""
    if not cotangents:
        return functools.partial(function, *operands)
    operands = [each.detach().requires_grad_() if is_float(each) else each for each in operands]
    primals = list(filter(is_float, operands))

    def value_and_gradient() -> tuple[torch.Tensor, ...]:
        results = as_tuple(function(*operands))
        return *results, *torch.autograd.grad(results[-len(cotangents) :], primals, cotangents)

    return value_and_gradient
