"""Tensors as arrays and arrays as tensors, over the same memory."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

from .._dtypes import DType, as_dtype, name_of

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
    """NumPy takes this as read-only. `Tensor.numpy` would also forbid resizing, for good."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **_: object) -> Any:
        return torch._C._to_dlpack(self.tensor)


def as_array(tensor: torch.Tensor, written: bool = False) -> Any:
    if tensor.dtype is torch.bfloat16:
        return as_array(tensor.view(torch.int16), written).view(as_dtype("bfloat16"))
    return tensor.detach().numpy() if written else np.from_dlpack(_Lent(tensor))


def _references(arrays: list[Any], index: int) -> tuple[int, int]:
    array = arrays[index]
    return sys.getrefcount(array), sys.getrefcount(array.base)


_ONLY_IN_THE_LIST, _ONLY_AS_A_BASE = _references([np.empty(1)[:]], 0)


def _can_be_given_away(arrays: list[Any], index: int) -> bool:
    """False for what another holds: an input, a second result, or a table that a body keeps."""
    own, of_base = _references(arrays, index)
    flags, base = arrays[index].flags, arrays[index].base
    if own > _ONLY_IN_THE_LIST or not flags.carray or not arrays[index].dtype.isnative:
        return False
    if base is None:
        return bool(flags.owndata)
    return type(base) is np.ndarray and base.flags.owndata and of_base <= _ONLY_AS_A_BASE


def as_tensors(op: str, arrays: list[Any]) -> list[torch.Tensor]:
    """Contiguous and unaliased, as the fake kernel promises. Compiled code may overwrite them."""
    tensors = []
    for index in range(len(arrays)):
        as_it_is = type(arrays[index]) is np.ndarray and _can_be_given_away(arrays, index)
        array = arrays[index]
        if not as_it_is:
            array = np.array(array, as_dtype(array.dtype), order="C")
        dtype = torch_dtype(op, array.dtype)
        if array.size <= 1 or 1 in array.shape:  # where a contiguous array may have any strides
            array = array.reshape(-1).reshape(array.shape)
        if not array.size:
            tensors.append(torch.empty(array.shape, dtype=dtype, device="cpu"))
        elif dtype is torch.bfloat16:
            tensors.append(torch.from_numpy(array.view(np.int16)).view(dtype))
        else:
            tensors.append(torch.from_numpy(array))
    return tensors
