"""Tells when torch's dispatcher would do nothing for a call but hand it to opgen."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import has_torch_function

from .arrays import DTYPE_NAMES
from .versions import private

_Key = torch.DispatchKey
_plainness: dict[int, bool] = {}  # caches `is_plain`, by the bits of the keys


def is_plain(keys: Any) -> bool:
    """Whether a call is on the CPU, with no mode or transform other than autograd."""
    if (found := _plainness.get(bits := keys.raw_repr())) is None:
        rest = keys.remove(_Key.AutogradCPU).remove(_Key.ADInplaceOrView)
        found = _plainness[bits] = rest.highestPriorityTypeId() == _Key.CPU
    return found


def _bits(*keys: Any) -> int:
    return functools.reduce(int.__or__, (torch.DispatchKeySet(key).raw_repr() for key in keys))


AUTOGRAD = _bits(_Key.AutogradCPU) & ~_bits(_Key.CPU)


def _dynamo_finder() -> Callable[[], object]:
    try:
        return private("torch._C._dynamo.eval_frame:get_eval_frame_callback")  # type: ignore[no-any-return]
    except ImportError:
        return lambda: True


# Gives None if Dynamo is off. It then need not be turned off, which takes as long as a small op.
running_dynamo = _dynamo_finder()


@functools.cache
def key_finder() -> Callable[[Sequence[torch.Tensor]], int]:
    """A function that works out a call's dispatch keys, as torch would, and gives their bits.

    It gives 0 if the call must go through the dispatcher: for a subclass, a mode, a transform,
    autocast, a tracer or the profiler, and for any key or dtype that opgen does not know.
    """
    try:
        keys_of = private("torch._C:_dispatch_keys")
        included = private("torch._C:_dispatch_tls_local_include_set")
        excluded = private("torch._C:_dispatch_tls_local_exclude_set")
        profiles_this_thread = private("torch._C._autograd:_profiler_enabled")
        private("torch.autograd.profiler:_is_profiler_enabled")
    except ImportError:
        return lambda tensors: 0
    profiler = torch.autograd.profiler
    others = ~_bits(_Key.CPU, _Key.AutogradCPU, _Key.ADInplaceOrView, _Key.BackendSelect)
    excludable = AUTOGRAD | _bits(_Key.AutocastCPU)  # any other key counts even if it is excluded

    def find(tensors: Sequence[torch.Tensor]) -> int:
        if has_torch_function(tensors) or profiler._is_profiler_enabled or profiles_this_thread():
            return 0
        bits = 0
        for tensor in tensors:
            if tensor.dtype not in DTYPE_NAMES:
                return 0
            bits |= keys_of(tensor).raw_repr()
        bits = bits and (bits | included().raw_repr()) & ~(excluded().raw_repr() & excludable)
        return 0 if bits & others else bits

    return find
