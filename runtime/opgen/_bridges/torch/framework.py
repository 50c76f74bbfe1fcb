"""torch, as a framework that runs ops with its own operations (see `devices/`)."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from ..._core.dtypes import DType, name_of
from ..devices.framework import Framework, Key, UnsupportedError
from .arrays import torch_dtype

_NARROWER = {"float64": torch.float32, "complex128": torch.complex64}


class Torch(Framework):
    xp, special = array_api_compat.torch, torch.special

    def __init__(self, op_name: str, device: torch.device, is_traced: bool) -> None:
        """It `is_traced` while the compiler runs it on stand-ins."""
        self.op_name, self.device = op_name, device
        self.place = f"on {device} with torch's operations"
        self.can_be_read = device.type != "meta" and not is_traced

    def dtype(self, dtype: DType) -> Any:
        lacks_it = self.device.type == "mps" and name_of(dtype) in _NARROWER  # Apple's GPUs
        return _NARROWER[name_of(dtype)] if lacks_it else torch_dtype(self.op_name, dtype)

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        kind = self.device.type
        casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        try:
            with torch.autocast(kind, enabled=False) if casts else contextlib.nullcontext():
                yield
        except NotImplementedError as error:  # as for most operations on unsigned integers
            raise UnsupportedError(str(error)) from error

    def constant(self, array: Any) -> Any:
        plain = array.astype(np.float32) if name_of(array.dtype) == "bfloat16" else array.copy()
        return torch.tensor(plain).to(self.device, self.dtype(array.dtype))

    def complex(self, real: Any, imag: Any) -> Any:
        return torch.complex(real, imag)

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=torch.contiguous_format)

    def updated(self, array: Any, key: Key, value: Any, adds: bool, spare: int | None) -> Any:
        if spare is not None:
            longer = torch.cat([array, array.narrow(spare, 0, 1)], spare)
            self.updated(longer, key, value, adds, None)
            return array.copy_(longer.narrow(spare, 0, array.shape[spare]))
        indices = [each if isinstance(each, torch.Tensor) else None for each in key]
        part = array[
            tuple(k if i is None else slice(None) for k, i in zip(key, indices, strict=True))
        ]
        if any(each is not None for each in indices):
            torch.ops.aten.index_put_(part, indices, value, adds)
        elif adds:
            part.add_(value)
        else:
            part.copy_(value)
        return array
