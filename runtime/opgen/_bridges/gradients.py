"""Reads the tensors of torch and JAX as arrays, unless their framework is tracking them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._dtypes import as_dtype
from .._foreign import library_of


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
    # After a graph break this may run eagerly, and then only the frame hook shows the compiler.
    if torch.compiler.is_compiling() or torch._C._dynamo.eval_frame.get_eval_frame_callback():
        return "under torch.compile"
    if torch.jit.is_tracing() or torch._subclasses.fake_tensor.is_fake(tensor):
        return "that is being traced"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "under torch.vmap or torch.func"
    if tensor.requires_grad:
        return "that requires grad (.detach() makes it a constant)"
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        return "with a forward-mode tangent"
    return ""


def as_array(tensor: Any, what: str) -> Any:
    refuse_tracked(tensor, what)
    try:
        if library_of(tensor) == "jax":
            return np.asarray(tensor)
        torch, tensor = sys.modules["torch"], tensor.resolve_conj().resolve_neg()
        if tensor.dtype == torch.bfloat16:  # which torch does not hand to NumPy
            return tensor.view(torch.int16).numpy().view(as_dtype("bfloat16"))
        return tensor.numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{what} cannot be read as an array: {error}") from None
