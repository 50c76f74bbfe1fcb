"""Ops in other array libraries. Each of those is imported only when it is used."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any


def to_torch(op: Callable[..., Any], native: bool = True) -> Callable[..., Any]:
    """The op, or primitive instance, as a function of PyTorch's tensors.

    On the CPU it is a registered op that runs opgen's kernels. On any other device, and there too
    if `native` is False, it runs as torch's own operations.
    """
    # Check the version first, since an older torch would fail to import the bridge.
    _part("torch", "versions").require_supported()
    function: Callable[..., Any] = _part("torch", "bridge").bridge(op, bool(native))
    return function


def to_jax(op: Callable[..., Any], native: bool = True) -> Callable[..., Any]:
    """The op, or primitive instance, as a function that JAX can trace and transform.

    On the CPU it runs opgen's kernels. On any other device, and there too if `native` is False, it
    runs as JAX's own operations.
    """
    function: Callable[..., Any] = _part("jax", "bridge").bridge(op, bool(native))
    return function


def _part(library: str, name: str) -> ModuleType:
    try:
        importlib.import_module(library)
    except ModuleNotFoundError as error:
        error.add_note(f"opgen.to_{library} needs {library}, which opgen does not install")
        raise
    return importlib.import_module(f"{__name__}.{library}.{name}")
