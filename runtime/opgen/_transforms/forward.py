"""Forward mode: each value carries its tangent."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._core.info import is_tensor
from .._core.labels import watches_cotangents
from .._core.trace import each_tensor, innermost
from .._core.trees import filled, leaves, matched, tree_map
from .._engine import split_aux
from .._numpy.scalars import as_argument
from .aliases import link_transform_results
from .differentiation import (
    Differentiated,
    DifferentiatingTrace,
    as_tensor,
    handed_over,
    has_derivative,
    like,
    zeros_like,
)
from .inference import any_unknown, placeholder
from .tape.pieces import is_indexing


class ForwardTrace(DifferentiatingTrace):
    """The trace of jvp. A value's `link` is its tangent."""

    name = "jvp"

    def paired(self, value: Any, tangent: Any) -> Any:
        return (
            Differentiated(self, value, tangent)
            if tangent is not None and has_derivative(value)
            else value
        )

    def parts(self, value: Any) -> list[Any]:
        """The value as outer transforms see it, and then its tangent. None stands for zero."""
        return [self.unwrapped(value), self.link(value)]

    def joined(self, parts: Sequence[Any]) -> Any:
        return self.paired(*parts)

    def track(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        pushed: Sequence[Any]
        if watches_cotangents(call.info):
            pushed = [links[min(links)]]
        elif any_unknown(values, results, links.values()):
            call.op.grad.check_has_rules(call, values, results, [*links])
            pairs = zip(call.info.returns, results, strict=True)
            pushed = [each_tensor(placeholder, r) if is_tensor(ret) else None for ret, r in pairs]
        elif is_indexing(call):  # transposing its `grad` would cost the size of the whole array
            pushed = call.op.bind(links[0], values[1])
        else:
            with np.errstate(all="ignore"):
                pushed = call.op.grad.push_forward(call, values, results, links)
        return [
            each_tensor(self.paired, result, tangent) if is_tensor(ret) else result
            for ret, result, tangent in zip(call.info.returns, results, pushed, strict=True)
        ]


def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Returns `fun(*primals)` and its derivative along `tangents`, then aux if `has_aux`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError(
            "jvp: primals and tangents must be tuples or lists, with an item per argument"
        )
    given = leaves(primals)
    values = [as_tensor(leaf, "jvp: the primals") for leaf in given]
    pairs = zip(matched(primals, tangents, "jvp: the tangents"), values, strict=True)
    seeds = [like(tangent, value, "jvp: a tangent") for tangent, value in pairs]
    with ForwardTrace() as trace:
        inputs = [*map(as_argument, map(trace.paired, values, seeds), given)]
        trace.arguments = inputs, given
        returned = fun(*filled(primals, inputs))
        innermost(leaves(returned))  # raises if a result is out of date
    result, aux = split_aux(returned, has_aux, "jvp")
    found = [*map(trace.unwrapped, leaves(result))]
    pushed = [
        zeros_like(as_tensor(value, "jvp: the function's result")) if link is None else link
        for value, link in zip(found, map(trace.link, leaves(result)), strict=True)
    ]
    link_transform_results(inputs, given, leaves(result), found)
    outputs = filled(result, found), filled(result, handed_over(pushed, [*seeds, *values]))
    return (*outputs, tree_map(trace.unwrapped, aux)) if has_aux else outputs
