"""The rule for torch's older vmap, behind `is_grads_batched` and `vectorize=True`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .functions import with_step
from .versions import private


def is_legacy_batched(tensor: torch.Tensor) -> bool:
    return bool(private("torch._C._functorch:is_legacy_batchedtensor")(tensor))


def legacy_vmap(
    operator: Any, tensors: Sequence[torch.Tensor], numbers: Any, recipe: str, written: int = 0
) -> Any:
    """Calls an op's operator on tensors that it maps."""
    private("torch._C:_vmapmode_increment_nesting")()
    level = private("torch._C:_vmapmode_decrement_nesting")()
    while level and not any(_has_legacy_level(tensor, level) for tensor in tensors):
        level -= 1
    axes = tuple(0 if _has_legacy_level(tensor, level) else None for tensor in tensors)
    plain = [
        tensor if axis is None else _legacy_batch(tensor, level, 0)
        for tensor, axis in zip(tensors, axes, strict=True)
    ]
    results = operator(plain, numbers, with_step(recipe, "vmap", axes), written)
    return [private("torch:_add_batch_dim")(result, 0, level) for result in results]


def _legacy_batch(tensor: torch.Tensor, level: int, size: int) -> Any:
    """The tensor with its batch of that level first."""
    return private("torch:_remove_batch_dim")(tensor, level, size, 0)


def _has_legacy_level(tensor: torch.Tensor, level: int) -> bool:
    """Whether the older vmap at `level` maps `tensor`.

    Unbatching uses the size that is asked for only if the tensor has no batch of its own.
    """
    return len({_legacy_batch(tensor, level, size).shape[0] for size in (1, 2)}) == 1
