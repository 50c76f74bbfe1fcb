"""Derivatives of a function from arrays to a list of arrays, in some of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core.trees import replaced
from .._transforms.differentiation import zeros_like
from .._transforms.forward import jvp
from .._transforms.tape.trace import linearized

Function = Callable[..., Sequence[Any]]


def _restricted(
    function: Function, inputs: Sequence[Any], varied: Sequence[int], results: Sequence[int]
) -> Function:
    """`function`, taking only the `varied` inputs and giving only those `results`."""

    def restricted(*chosen: Any) -> list[Any]:
        found = function(*replaced(inputs, varied, chosen))
        return [found[place] for place in results]

    return restricted


def pushed_forward(
    function: Function,
    inputs: Sequence[Any],
    varied: Sequence[int],
    results: Sequence[int],
    tangents: Sequence[Any],
) -> list[Any]:
    """The tangents of the `results`, given those of the `varied` inputs."""
    primals = [inputs[place] for place in varied]
    return [*jvp(_restricted(function, inputs, varied, results), primals, [*tangents])[1]]


def pulled_back(
    function: Function,
    inputs: Sequence[Any],
    varied: Sequence[int],
    results: Sequence[int],
    cotangents: Sequence[Any],
) -> list[Any]:
    """The cotangents of the `varied` inputs, given those of the `results` (None is zero)."""
    primals = [inputs[place] for place in varied]
    found = linearized(_restricted(function, inputs, varied, results), primals)[1](cotangents)
    return [zeros_like(p) if g is None else g for g, p in zip(found, primals, strict=True)]
