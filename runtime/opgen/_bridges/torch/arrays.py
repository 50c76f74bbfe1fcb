"""Converts between tensors and NumPy arrays, sharing their memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ..._core.dtypes import DType, as_dtype, name_of
from ..ownership import can_be_given_away

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_INEXACT = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
_TORCH_DTYPES = {name: getattr(torch, name) for name in ("bool", *_INTEGERS, *_INEXACT)}
DTYPE_NAMES = {dtype: name for name, dtype in _TORCH_DTYPES.items()}


def torch_dtype(op: str, dtype: DType) -> torch.dtype:
    if name_of(dtype) not in _TORCH_DTYPES:
        raise TypeError(f"{op}: a result is {dtype}, which torch does not have")
    found: torch.dtype = _TORCH_DTYPES[name_of(dtype)]
    return found


class _Lent:
    """Wraps a tensor for np.from_dlpack, which then gives a read-only view.

    `Tensor.numpy` is avoided, since it would forbid resizing the tensor for good.
    """

    __slots__ = ("tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **_: object) -> Any:
        return to_dlpack(self.tensor)


def as_array(tensor: torch.Tensor, written: bool = False) -> Any:
    if tensor.dtype is torch.bfloat16:
        return as_array(tensor.view(torch.int16), written).view(as_dtype("bfloat16"))
    return tensor.detach().numpy() if written else np.from_dlpack(_Lent(tensor))


def memory_order(model: torch.Tensor, shape: Sequence[Any]) -> list[int] | None:
    """The axes, outermost first, of a result laid out like `model`. None stands for C order.

    Real and fake kernels both ask this, so they agree on strides.
    """
    if model.dim() != len(shape) or model.dim() < 2:
        return None
    for size, stride, wanted in zip(model.shape, model.stride(), shape, strict=True):
        is_broadcast = guard_or_false(stride == 0) and not guard_or_false(size == 1)
        if is_broadcast or not guard_or_false(size == wanted):
            return None
    return [*model.dim_order()]


def as_tensor(op: str, arrays: list[Any], index: int, order: Sequence[int] | None) -> torch.Tensor:
    """`arrays[index]` as a tensor, copied only if need be.

    The tensor is dense and shares its memory with nothing, since compiled code may overwrite it.
    """
    if order:
        arrays[index] = arrays[index].transpose(order)
    as_it_is = can_be_given_away(arrays, index)
    array = arrays[index]
    if not as_it_is:
        array = np.array(array, as_dtype(array.dtype), order="C")
    dtype = torch_dtype(op, array.dtype)
    if 1 in array.shape:  # reset strides: an axis of size 1 may have any
        array = array.reshape(-1).reshape(array.shape)
    if order:
        array = array.transpose(np.argsort(order))
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device="cpu")
    if dtype is torch.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(dtype)
    return torch.from_numpy(array)
