"""Converts between tensors and NumPy arrays, sharing their memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ..._core.dtypes import DType, as_dtype, name_of
from ..._engine import borrowed, is_ordinary_result
from ..ownership import can_be_given_away

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_INEXACT = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
_TORCH_DTYPES = {name: getattr(torch, name) for name in ("bool", *_INTEGERS, *_INEXACT)}
DTYPE_NAMES = {dtype: name for name, dtype in _TORCH_DTYPES.items()}


@functools.cache
def numpy_dtype(dtype: torch.dtype) -> DType:
    return as_dtype(DTYPE_NAMES[dtype])


def torch_dtype(op: str, dtype: DType) -> torch.dtype:
    found: torch.dtype | None = _TORCH_DTYPES.get(name_of(dtype))
    if found is None:
        raise TypeError(f"{op}: a result is {dtype}, which torch does not have")
    return found


def as_arrays(tensors: Sequence[torch.Tensor], written: int = 0) -> list[Any]:
    """Views of the tensors. All but the first `written` are read-only.

    `Tensor.numpy` is avoided for those, since it would forbid resizing the tensor for good.
    """
    arrays = [borrowed(to_dlpack(tensor), numpy_dtype(tensor.dtype)) for tensor in tensors]
    if written:
        arrays[:written] = map(_writable, tensors[:written])
    return arrays


def _writable(tensor: torch.Tensor) -> Any:
    if tensor.dtype is torch.bfloat16:
        return _writable(tensor.view(torch.int16)).view(as_dtype("bfloat16"))
    return tensor.detach().numpy()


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


@functools.lru_cache(maxsize=1024)
def _real_order(
    shape: tuple[int, ...], strides: tuple[int, ...]
) -> tuple[list[int], list[int]] | None:
    """`memory_order` for a real model, and its inverse. It takes torch long to work out."""
    order = memory_order(torch.empty_strided(shape, strides, device="meta"), shape)
    return (order, np.argsort(order).tolist()) if order else None


def as_tensor(op: str, arrays: list[Any], index: int, model: torch.Tensor | None) -> torch.Tensor:
    """`arrays[index]` as a tensor laid out like `model`, copied only if need be.

    The tensor is dense and shares its memory with nothing, since compiled code may overwrite it.
    """
    is_in_c_order = model is None or model.is_contiguous()
    if is_in_c_order and is_ordinary_result(arrays, index):
        return torch.from_numpy(arrays[index])
    orders = None
    if model is not None and not is_in_c_order and model.shape == arrays[index].shape:
        orders = _real_order(arrays[index].shape, model.stride())
    if orders:
        arrays[index] = arrays[index].transpose(orders[0])
    as_it_is = can_be_given_away(arrays, index)
    array = arrays[index]
    if not as_it_is:
        array = np.array(array, as_dtype(array.dtype), order="C")
    dtype = torch_dtype(op, array.dtype)
    if 1 in array.shape:  # reset strides: an axis of size 1 may have any
        array = array.reshape(-1).reshape(array.shape)
    if orders:
        array = array.transpose(orders[1])
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device="cpu")
    if dtype is torch.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(dtype)
    return torch.from_numpy(array)
