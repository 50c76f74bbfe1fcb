"""Taylor mode: each value carries a power series. All but this file loads on first use."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any


def jet(
    fun: Callable[..., Any],
    primals: Sequence[Any],
    series: Sequence[Sequence[Any]],
    factorial_scaled: bool = True,
) -> tuple[Any, Any]:
    """Returns `fun(*primals)` and its first K derivatives along a curve through the primals.

    `series` has the curve's first K derivatives for each primal. The second result nests like the
    first, with a list of K derivatives in place of each array. Unless `factorial_scaled`, both hold
    Taylor coefficients: the k-th derivative divided by k!.
    """
    run = importlib.import_module(".transform", __name__).jet
    found: tuple[Any, Any] = run(fun, primals, series, factorial_scaled)
    return found
