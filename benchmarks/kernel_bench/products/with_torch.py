"""PyTorch's fused attention."""

import functools

import torch.nn.functional as F

from ..case import Case, Inputs, Run
from ..libraries.with_torch import run, tensors


def eager_runs(case: Case, inputs: Inputs) -> list[Run]:
    attention = functools.partial(F.scaled_dot_product_attention, is_causal=True)
    return [run(attention, tensors(inputs.arguments), tensors(inputs.cotangents))]
