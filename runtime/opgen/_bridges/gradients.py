"""Reads the tensors of torch and JAX as arrays, unless their framework is tracking them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._core.dtypes import as_dtype
from .._core.foreign import library_of


def refuse_tracked(tensor: Any, what: str) -> None:
    if library_of(tensor) == "jax":
        if isinstance(tensor, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{what} is a JAX tracer, and JAX cannot follow it into NumPy code; "
                "call opgen.to_jax(op), and use JAX's own transforms on that"
            )
    elif state := _torch_state(tensor):
        raise TypeError(
            f"{what} is a torch tensor {state}, and torch cannot follow it into NumPy code; "
            "call opgen.to_torch(op), and use torch's own transforms on that"
        )


def _torch_state(tensor: Any) -> str:
    torch = sys.modules["torch"]
    if torch.compiler.is_compiling() or _is_after_a_graph_break(torch):
        return "under torch.compile"
    if torch.jit.is_tracing():
        return "that is being traced"
    if tensor.layout is torch.strided and (state := _stand_in_state(tensor)):
        return state
    if tensor.requires_grad:
        return "that requires grad (.detach() makes it a constant)"
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        return "with a forward-mode tangent"
    return ""


def _is_after_a_graph_break(torch: Any) -> bool:
    """Whether this code runs under torch.compile, after a graph break.

    Only a private function of torch tells. Without it the call goes on, with the tensor's real
    values.
    """
    try:
        return bool(torch._C._dynamo.eval_frame.get_eval_frame_callback())
    except AttributeError:
        return False


def _stand_in_state(tensor: Any) -> str:
    """Says whether torch is tracing or transforming a dense tensor; "" if it is real.

    A transform passes tensors that have no memory, and a tracer ones with fake memory.
    """
    try:
        storage = tensor.untyped_storage()
        if storage.device.type != tensor.device.type:
            return "that is being traced"
        if type(tensor) is sys.modules["torch"].Tensor:  # a subclass may keep its data elsewhere
            storage.data_ptr()
    except RuntimeError:
        return "under torch.vmap or torch.func"
    return ""


def as_array(tensor: Any, what: str) -> Any:
    refuse_tracked(tensor, what)
    try:
        if library_of(tensor) == "jax":
            return np.asarray(tensor)
        torch, tensor = sys.modules["torch"], tensor.resolve_conj().resolve_neg()
        if tensor.dtype == torch.bfloat16:  # torch cannot convert it to NumPy
            return tensor.view(torch.int16).numpy().view(as_dtype("bfloat16"))
        return tensor.numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{what} cannot be read as an array: {error}") from None
