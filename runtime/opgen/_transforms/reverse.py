"""Reverse mode: a tape of calls, played backward."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._call import Call
from .._dtypes import is_float
from .._info import is_tensor
from .._numpy.tracer import weak_like
from .._numpy_ops import ops
from .._tensor_spec import shaped
from .._trace import Traced, each_tensor, tensors_in
from .differentiation import (
    Differentiated,
    DifferentiatingTrace,
    as_tensor,
    handed_over,
    has_derivative,
    like,
    zeros_like,
)
from .trees import filled, leaves, matched, tree_map


class _Step(NamedTuple):
    call: Call
    values: Sequence[Any]
    results: Sequence[Any]
    sources: dict[int, Any]  # by argument: the link of each tensor, or None for a constant
    links: Sequence[Any]  # the same for each result


def _snapshot(value: Any) -> Any:
    """The caller may write to an array before the backward pass reads it."""
    if not isinstance(value, np.ndarray):
        return value
    if 0 not in value.strides:
        return value.copy("K")
    distinct = tuple(slice(None if stride else 1) for stride in value.strides)
    return np.broadcast_to(value[distinct].copy("K"), value.shape)


class ReverseTrace(DifferentiatingTrace):
    name = "grad"

    def __init__(self) -> None:
        super().__init__()
        self.tape: list[_Step] = []
        self.links = itertools.count()

    def tracked(self, value: Any) -> Any:
        return Differentiated(self, value, next(self.links)) if has_derivative(value) else value

    def link(self, value: Any) -> int | None:
        return value.link if self.owns(value) else None

    def track(
        self,
        call: Call,
        traced: Sequence[Any],
        values: Sequence[Any],
        results: Sequence[Any],
        wanted: Sequence[int],
    ) -> Sequence[Any]:
        kept, wrapped, links = list(values), list(results), [None] * len(results)
        for index in call.info._tensors:
            kept[index] = each_tensor(
                lambda v: v.value if self.owns(v) else _snapshot(v), traced[index]
            )
        for index in (i for i, ret in enumerate(call.info.returns) if is_tensor(ret)):
            wrapped[index] = each_tensor(self.tracked, results[index])
            links[index] = each_tensor(self.link, wrapped[index])
        sources = {index: each_tensor(self.link, traced[index]) for index in wanted}
        self.tape.append(_Step(call, kept, results, sources, links))
        return wrapped

    def backward(
        self, outputs: Sequence[Any], seeds: Sequence[Any], inputs: Sequence[Any]
    ) -> list[Any]:
        """The cotangent of each input, or None where it is zero."""
        totals: dict[int, Any] = {}

        def add(link: int | None, part: Any) -> None:
            if link is not None and part is not None:
                totals[link] = totals[link] + part if link in totals else part

        with np.errstate(all="ignore"):
            for output, seed in zip(outputs, seeds, strict=True):
                add(self.link(output), seed)
            for call, values, results, sources, links in reversed(self.tape):
                cotangents = [
                    each_tensor(lambda link: totals.pop(link, None), each) for each in links
                ]
                if any(cotangent is not None for cotangent in tensors_in(cotangents)):
                    found = call.op.grad.gradients(call, values, results, cotangents, [*sources])
                    for index, source in sources.items():
                        each_tensor(add, source, found[index])
        return [totals.get(value.link) if self.owns(value) else None for value in inputs]


def linearized(
    f: Callable[..., Sequence[Any]], primals: Sequence[Any]
) -> tuple[list[Any], Callable[[Sequence[Any]], list[Any]]]:
    """vjp on flat lists, where None stands for zero."""
    with ReverseTrace() as trace:
        inputs = [trace.tracked(primal) for primal in primals]
        outputs = list(f(*inputs))
    return [*map(trace.unwrapped, outputs)], lambda seeds: trace.backward(outputs, seeds, inputs)


def split_aux(result: Any, has_aux: bool, name: str) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"{name}: with has_aux, the function must return a pair (result, aux)")
    return result[0], result[1]


def _vjp(
    f: Callable[..., Any], primals: Any, has_aux: bool, name: str, outlives: bool
) -> tuple[Any, Callable[[Any], Any], Any]:
    given = [as_tensor(leaf, f"{name}: the arguments") for leaf in leaves(primals)]
    values = [*map(_snapshot, given)]
    returned: list[Any] = []

    def flat(*inputs: Any) -> list[Any]:
        arguments = filled(primals, map(weak_like, inputs, leaves(primals)))
        returned.extend(split_aux(f(*arguments), has_aux, name))
        return [*leaves(returned)]

    outputs, backward = linearized(flat, values)
    result, aux = filled(returned, map(_snapshot, outputs) if outlives else outputs)
    models = [shaped(as_tensor(leaf, f"{name}: the function's result")) for leaf in leaves(result)]

    def pullback(cotangent: Any) -> Any:
        what = f"{name}: the cotangent"
        pairs = zip(matched(result, cotangent, what), models, strict=True)
        seeds = [
            like(seed, model, what) if is_float(model.dtype) else None for seed, model in pairs
        ]
        found = backward(seeds + [None] * (len(outputs) - len(seeds)))
        gradients = [zeros_like(v) if g is None else g for g, v in zip(found, values, strict=True)]
        return filled(primals, handed_over(gradients, [*seeds, *values, *outputs]))

    return result, pullback, aux


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Returns `f(*primals)` and its pullback, then the auxiliary result if `has_aux`.

    The pullback takes a cotangent like the result, and returns one for each primal.
    """
    return _vjp(f, primals, has_aux, "vjp", outlives=True)[: 3 if has_aux else 2]


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the new function returns the pair (result of `f`, gradient)."""
    positions = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(position, int | np.integer) for position in positions):
        raise TypeError(f"grad: argnums is an int or a sequence of them, not {argnums!r}")

    @functools.wraps(f, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= position < len(args) for position in positions):
            raise TypeError(
                f"grad: argnums is {argnums}, but the call has {len(args)} positional arguments"
            )
        chosen = list(dict.fromkeys(position % len(args) for position in positions))
        for leaf in leaves([args[position] for position in chosen]):
            if not is_float(dtype := as_tensor(leaf, "grad: the arguments").dtype):
                raise TypeError(
                    f"grad: can only differentiate in floats, not {dtype}; convert with astype"
                )

        def of_chosen(*values: Any) -> Any:
            given = dict(enumerate(args)) | dict(zip(chosen, values, strict=True))
            return f(*given.values(), **kwargs)

        primals = tuple(args[position] for position in chosen)
        result, pullback, aux = _vjp(of_chosen, primals, has_aux, "grad", outlives=False)
        scalar = None if isinstance(result, tuple | list | dict | None) else as_tensor(result, "")
        if scalar is None or shaped(scalar).sizes or not is_float(scalar.dtype):
            came = type(result).__name__ if scalar is None else shaped(scalar)
            raise TypeError(
                f"grad: the function must return one float scalar, not {came}; sum it, or use vjp"
            )
        found = dict(zip(chosen, pullback(1), strict=True))
        gradients = tuple(found[position % len(args)] for position in positions)
        value = (result, aux) if has_aux else result
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return evaluate


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of the scalar `f` in the arguments at `argnums`.

    With `has_aux`, `f` returns (scalar, aux), and the new function returns (gradient, aux).
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def stop_gradient(x: Any) -> Any:
    """The same values, which count as constants in every derivative."""
    return tree_map(lambda leaf: ops.stop_gradient(leaf) if isinstance(leaf, Traced) else leaf, x)
