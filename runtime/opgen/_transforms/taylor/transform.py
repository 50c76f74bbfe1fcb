"""Checks the arguments of `jet`, and runs the function on series."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._calls.operands import cast
from ..._core.dtypes import is_inexact
from ..._core.trace import innermost
from ..._core.trees import filled, leaves, matched
from ..._numpy.scalars import as_argument
from ..aliases import link_transform_results
from ..differentiation import as_tensor, handed_over, like, zeros_like
from .loops import recurrence_for
from .trace import JetTrace

_LARGEST_FACTORIAL = 170  # that a float64 holds


def _order(primals: Any, series: Any, factorial_scaled: bool) -> int:
    if not isinstance(primals, tuple | list) or not isinstance(series, tuple | list):
        raise TypeError(
            "jet: primals and series must be tuples or lists, with an item per argument"
        )
    if len(primals) != len(series) or not primals:
        raise ValueError(
            "jet: needs at least one primal, and a series for each, "
            f"but got {len(primals)} and {len(series)}"
        )
    try:
        lengths = [*map(len, series)]
    except TypeError:
        raise TypeError(
            "jet: each item of series must be a sequence of terms, as in ((x1, x2),) for one primal"
        ) from None
    if len({*lengths}) > 1:
        raise ValueError(f"jet: the series must have one length, but have {lengths}")
    if factorial_scaled and lengths[0] > _LARGEST_FACTORIAL:
        raise ValueError(
            f"jet: the order is {lengths[0]}, and factorials beyond that of {_LARGEST_FACTORIAL} "
            "overflow; pass factorial_scaled=False"
        )
    return lengths[0]


def _scaled(terms: Sequence[Any], scale: np.ufunc) -> Iterator[Any]:
    """Multiplies or divides each term by its factorial, which a narrow float may not hold."""
    for k, term in enumerate(terms, 1):
        if term is not None and k > 1:
            term = cast(scale(term, np.float64(math.factorial(k))), term.dtype)
        yield term


def _term(term: Any, value: Any, k: int) -> Any:
    """A term that the caller gave. Plain zeros become None, so that they cost no products."""
    term = like(term, value, f"jet: term {k} of a series")
    return None if isinstance(term, np.ndarray | np.generic) and not term.any() else term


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
    order, given = _order(primals, series, factorial_scaled), leaves(primals)
    values = [as_tensor(leaf, "jet: the primals") for leaf in given]
    for value in values:
        if not is_inexact(value.dtype):
            raise TypeError(
                f"jet: can only differentiate in floats, not {value.dtype}; convert with astype, "
                "or pass a constant by a closure"
            )
    kind: Any = type(primals)  # a tuple or a list
    columns = [
        matched(primals, kind(each[k] for each in series), f"jet: the terms {k + 1}")
        for k in range(order)
    ]
    seeds = [
        [_term(column[at], value, k) for k, column in enumerate(columns, 1)]
        for at, value in enumerate(values)
    ]
    if factorial_scaled:
        with np.errstate(all="ignore"):
            seeds = [[*_scaled(terms, np.divide)] for terms in seeds]
    with JetTrace(order, recurrence_for) as trace:
        traced = (trace.joined([value, *terms]) for value, terms in zip(values, seeds, strict=True))
        inputs = [*map(as_argument, traced, given)]
        trace.arguments = inputs, given
        result = fun(*filled(primals, inputs))
        innermost(leaves(result))  # raises if a result is out of date
    found, pushed = [*map(trace.unwrapped, leaves(result))], []
    for leaf, value in zip(leaves(result), found, strict=True):
        terms, model = trace.parts(leaf)[1:], as_tensor(value, "jet: the function's result")
        with np.errstate(all="ignore"):
            terms = [*_scaled(terms, np.multiply)] if factorial_scaled else terms
        pushed += [zeros_like(model) if term is None else term for term in terms]
    link_transform_results(inputs, given, leaves(result), found)
    pushed = handed_over(pushed, [*leaves(seeds), *values])
    lists = [pushed[at * order : (at + 1) * order] for at in range(len(found))]
    return filled(result, found), filled(result, lists)
