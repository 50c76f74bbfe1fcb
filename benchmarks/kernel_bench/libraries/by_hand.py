"""Runs of the libraries whose gradients are derived by hand."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..case import Run, as_tuple


def run(
    forward: Callable[..., Any],
    backward: Callable[..., Any] | None,
    operands: Sequence[Any],
    cotangents: Sequence[Any],
    kept: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]],
) -> Run:
    """`backward` takes what `kept` picks from the operands and results, then the cotangents."""
    if backward is None:
        return functools.partial(forward, *operands)

    def value_and_gradient() -> tuple[Any, ...]:
        results = as_tuple(forward(*operands))
        return *results, *as_tuple(backward(*kept(operands, results), *cotangents))

    return value_and_gradient
