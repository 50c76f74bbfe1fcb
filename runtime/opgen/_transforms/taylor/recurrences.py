"""The base cases: ops that are linear, products, and the quotients that undo products.

The series of any other op comes from its tangent rule, which in the end is made of these.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._calls.call import Call
from ..._core.numpy_ops import ops, ops_named
from ..._core.trace import each_tensor, tensors_in
from ..._core.trees import leaves
from ..differentiation import has_derivative, zeros_like
from .series import Needs, Series, Step

Links = Mapping[int, Any]  # by an argument's position, its series or a tuple of them


def returned_tensors(call: Call, results: Sequence[Any]) -> list[Any]:
    return [*tensors_in([results[index] for index in call.info._tensor_returns])]


class Recurrence(Step):
    """The step of a call whose term k follows from the terms of its operands up to k."""

    def __init__(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Links
    ) -> None:
        super().__init__(returned_tensors(call, results))
        self.call, self.values, self.links = call, values, links

    def extended(self, order: int) -> Needs:
        for series in leaves([*self.links.values()]):
            yield series, order
        self.compute(order)

    def compute(self, order: int) -> None:
        for k in self.missing(order):
            self.append(self.terms(k))

    def terms(self, k: int) -> Sequence[Any]:
        raise NotImplementedError

    def of_operand(self, index: int, k: int) -> list[Any]:
        """The terms of an operand up to k. A constant has only the first."""
        series = self.links.get(index)
        return [self.values[index], *([None] * k if series is None else series.terms[1 : k + 1])]


class Linear(Recurrence):
    """An op that is linear in its floats, taken together, and so applies term by term."""

    def terms(self, k: int) -> Sequence[Any]:
        if all(series.terms[k] is None for series in leaves([*self.links.values()])):
            return [None] * len(self.outputs)

        def term(value: Any, series: Series | None = None) -> Any:
            if series is not None and series.terms[k] is not None:
                return series.terms[k]
            return zeros_like(value) if has_derivative(value) else value

        args = list(self.values)
        for index in self.call.info._tensors:
            linked = [self.links[index]] if index in self.links else []
            args[index] = each_tensor(term, args[index], *linked)
        return returned_tensors(self.call, self.call.op.bind(*args))


def _cauchy(product: Callable[..., Any], left: Sequence[Any], right: Sequence[Any]) -> Any:
    """The sum of the products of `left` with `right` in reverse. None if all of them are zero."""
    total = None
    for a, b in zip(left, reversed(right), strict=True):
        if a is not None and b is not None:
            total = product(a, b) if total is None else total + product(a, b)
    return total


class Product(Recurrence):
    """An op that is linear in each of its two tensors."""

    def terms(self, k: int) -> Sequence[Any]:
        op, attributes = self.call.op, self.values[2:]
        left, right = self.of_operand(0, k), self.of_operand(1, k)
        return [_cauchy(lambda a, b: op.bind(a, b, *attributes)[0], left, right)]


class Quotient(Recurrence):
    """An op whose result y solves `product(divisor, y) == dividend`, one term after another.

    Its tangent rule would not do: that has two quotients, each of which has two more.
    """

    def __init__(self, product: str, divisor: int, *call: Any) -> None:
        super().__init__(*call)
        self.product, self.divisor = getattr(ops, product), divisor

    def terms(self, k: int) -> Sequence[Any]:
        args, dividend = list(self.values), 1 - self.divisor
        known = _cauchy(self.product, self.of_operand(self.divisor, k)[1:], self.outputs[0].terms)
        rest = self.of_operand(dividend, k)[k]
        if known is not None:
            rest = -known if rest is None else rest - known
        args[dividend] = rest
        return [None] if rest is None else self.call.op.bind(*args)


# fmt: off
_LINEAR = (
    "add", "subtract", "negative", "positive", "conjugate", "real", "imag", "ldexp", "astype",
    "copy", "full_like", "where", "borrow", "reshape", "transpose", "broadcast_to", "slice",
    "unslice", "concatenate", "stack", "unstack", "gather", "scatter_add", "sum", "cumsum",
    "fft", "ifft", "rfft", "irfft",
)
# fmt: on
RECURRENCES: dict[str, Callable[..., Recurrence]] = {
    **dict.fromkeys(_LINEAR, Linear),
    **dict.fromkeys(("multiply", "matmul", "convolve"), Product),
    "divide": functools.partial(Quotient, "multiply", 1),
    "solve": functools.partial(Quotient, "matmul", 0),
}


@functools.cache
def names_by_rule(*names: str) -> dict[object, str]:
    """Tells NumPy's ops by their gradient rules, which the twins that vmap makes of them share."""
    return {op.grad: name for name in names for op in ops_named(name)}
