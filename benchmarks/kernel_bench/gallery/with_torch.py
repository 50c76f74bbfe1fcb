"""PyTorch: the array forms and its own routines, eager and compiled."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..case import Case, Inputs, Run
from ..libraries.with_torch import compiled, run, tensors
from . import constants as c
from . import forms
from .torch_namespace import EAGER, namespace


def group_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = F.group_norm(x.flatten(1, 2), x.shape[1], weight.flatten(), bias.flatten(), c.EPS)
    return y.view_as(x)


def causal_conv(x: Tensor, w: Tensor) -> Tensor:
    return F.conv1d(x, w[:, None], padding=w.shape[1] - 1, groups=len(w))[..., : x.shape[-1]]


def rolling(x: Tensor, window: int) -> tuple[Tensor, Tensor]:
    spread, centre = torch.std_mean(x.unfold(-1, window, 1), -1)
    return centre, spread


def conv2d(image: Tensor, weights: Tensor) -> Tensor:
    """The images as the channels of a depthwise convolution, which is faster than as a batch."""
    return F.conv2d(image, weights.expand(len(image), 1, -1, -1), groups=len(image))


def bilinear(image: Tensor, row: Tensor, column: Tensor) -> Tensor:
    h, w = image.shape
    grid = torch.stack([column * (2 / (w - 1)) - 1, row * (2 / (h - 1)) - 1], -1)
    batch = torch.get_num_threads()  # it threads over the batch alone
    batch = 1 if len(grid) % batch else batch
    images, grids = image.expand(batch, 1, h, w), grid.view(batch, 1, -1, 2)
    return F.grid_sample(images, grids, padding_mode="border", align_corners=True).flatten()


ROUTINES: dict[str, Callable[..., Any]] = {
    "cross_entropy": functools.partial(F.cross_entropy, reduction="none"),
    "group_norm": group_norm,
    "causal_conv": causal_conv,
    "distances": torch.cdist,
    "inverse3": torch.linalg.inv,
    "rolling": rolling,
    "nearest": lambda x, points, k: torch.cdist(x, points).topk(k, largest=False).indices,
    "conv2d": conv2d,
    "max_pool": lambda image: F.max_pool2d(image, c.POOL),
    "bilinear": bilinear,
}
# Whole loops would be unrolled, so only their steps are compiled.
COMPILED_BY_STEP = {"wave", "lorenz", "kepler", "implied_volatility"}
# Their steps are so small that calling a compiled one costs more than it saves.
NOT_COMPILED = {"selective_scan", "ewma", "kalman"}


def eager_runs(case: Case, inputs: Inputs) -> list[Run]:
    functions = [functools.partial(form, EAGER) for form in forms.of(case.workload)]
    routines = [ROUTINES[case.workload]] if case.workload in ROUTINES else []
    return _runs([*functions, *routines], inputs)


def compiled_runs(case: Case, inputs: Inputs) -> list[Run]:
    if case.workload in NOT_COMPILED:
        return []
    own = forms.of(case.workload)
    if case.workload in COMPILED_BY_STEP:
        xp = namespace(functools.cache(compiled))
        return _runs([functools.partial(form, xp) for form in own], inputs)
    return _runs([functools.partial(compiled(form), EAGER) for form in own], inputs)


def _runs(functions: list[Callable[..., Any]], inputs: Inputs) -> list[Run]:
    operands, cotangents = tensors(inputs.arguments), tensors(inputs.cotangents)
    return [run(function, operands, cotangents) for function in functions]
