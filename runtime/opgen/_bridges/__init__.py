"""Ops in other array libraries. Each of those is imported only when it is used."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any


def to_torch(op: Callable[..., Any]) -> Callable[..., Any]:
    """The op, or primitive instance, as a registered PyTorch op on CPU tensors."""
    return _bridged("torch", op)


def to_jax(op: Callable[..., Any]) -> Callable[..., Any]:
    """The op, or primitive instance, as a function that JAX can trace and transform."""
    return _bridged("jax", op)


def _bridged(library: str, op: Callable[..., Any]) -> Callable[..., Any]:
    try:
        importlib.import_module(library)
    except ModuleNotFoundError as error:
        error.add_note(f"opgen.to_{library} needs {library}, which opgen does not install")
        raise
    function: Callable[..., Any] = importlib.import_module(f"{__name__}.for_{library}").bridge(op)
    return function
