"""The series of a call, from the op's own tangent rule.

If y = op(x), then y' = rule(x, y, x'), so term k + 1 of y comes from term k of the rule's result.
The rule runs once, on series, and the ops that it calls get theirs in the same way. Equal calls
share one series. So sin and cos need only each other, and lgamma one polygamma for each order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._calls.operands import cast
from ..._core.labels import has_effects, watches_cotangents
from ..._core.trace import Traced, each_tensor, layers, of_all_items, with_tensors
from ..._core.trees import leaves
from ..differentiation import Differentiated, DifferentiatingTrace, has_derivative, zeros_like
from ..tape.snapshots import snapshot
from .polynomials import POLYNOMIALS
from .recurrences import RECURRENCES, Links, Recurrence, names_by_rule, returned_tensors
from .series import Needs, Series, Step

_NAMES = *RECURRENCES, *POLYNOMIALS
_WRITTEN_OUT = bool, int, float, complex, str, slice, np.dtype, np.generic


class SeriesTrace(DifferentiatingTrace):
    """A trace in which a value's `link` is its series."""

    name = "jet"

    def paired(self, value: Any, series: Series | None) -> Any:
        return Differentiated(self, value, series) if has_derivative(value) else value

    def with_series(
        self, call: Call, results: Sequence[Any], outputs: Sequence[Series | None]
    ) -> list[Any]:
        """The results of a call as traced values, given the series of each tensor among them."""
        traced, series = list(results), iter(outputs)
        for index in call.info._tensor_returns:
            if results[index] is None:
                next(series)
            traced[index] = each_tensor(lambda r: self.paired(r, next(series)), results[index])
        return traced


class RuleTrace(SeriesTrace):
    """Runs the rules for one call of the transformed function. It computes no term unasked."""

    def __init__(self, recurrence_for: Callable[[Call, Links], type[Recurrence] | None]) -> None:
        """`recurrence_for` gives the step of a call, for the base cases beyond NumPy's ops."""
        super().__init__()
        self.recurrence_for = recurrence_for
        # By its key: a call's results, their series, and what the ids in the key refer to.
        self.shared: dict[Hashable, tuple[Sequence[Any], Sequence[Series | None], object]] = {}
        self.derivatives: dict[Series, Series] = {}
        self.negatives: dict[Series, Series] = {}
        self.steps: list[Step] = []

    def __exit__(self, *_: object) -> None:
        """A step and its series refer to each other. Parting them frees their arrays at once."""
        super().__exit__()
        for step in self.steps:
            for series in step.outputs:
                series.step = None
        self.steps.clear()

    def differentiated(self, call: Call, values: Sequence[Any], links: Links) -> Sequence[Any]:
        key = _key(call, values, links)
        if key not in self.shared:
            # The terms are computed later, when the rule may have written to its own arrays.
            kept = with_tensors(call.info, _out_of_reach, values)
            results = call.op.bind(*values)
            outputs = self.series_of(call, kept, results, links)
            self.shared[key] = results, outputs, (values, links)
        return self.with_series(call, *self.shared[key][:2])

    def series_of(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Links
    ) -> Sequence[Series | None]:
        """The series of each tensor among the results."""
        name = names_by_rule(*_NAMES).get(call.op.grad, "")
        if watches_cotangents(call.info):
            return [links[min(links)]]
        if name in POLYNOMIALS:
            return [self.link(POLYNOMIALS[name](*self.arguments_of(values, links)))]
        if name == "where" and (taken := _sole_branch(values, results[0])):
            return [links.get(taken)]  # so the rules of special cases run only where one arises
        if name == "negative" and links[0] in self.negatives:
            return [self.negatives[links[0]]]  # so sigmoid(x) and sigmoid(-x) need only each other
        if recurrence := RECURRENCES.get(name) or self.recurrence_for(call, links):
            step: Step = recurrence(call, values, results, links)
        else:
            step = _Integral(self, call, values, results, links)
            self.shared[_key(call, values, links)] = results, step.outputs, (values, links)
        if name == "negative":
            self.negatives[step.outputs[0]] = links[0]
        self.steps.append(step)
        return step.outputs

    def arguments_of(self, values: Sequence[Any], links: Links) -> list[Any]:
        return [
            each_tensor(self.paired, value, links[index]) if index in links else value
            for index, value in enumerate(values)
        ]

    def derivative(self, value: Any, series: Series | None) -> Any:
        """The derivative in t, as a traced value. The series must be known up to its term 1."""
        if series is None:
            return zeros_like(value)
        if series not in self.derivatives:
            self.steps.append(_Derivative(value, series))
            self.derivatives[series] = self.steps[-1].outputs[0]
        return self.paired(self.derivatives[series].terms[0], self.derivatives[series])


def _times(term: Any, factor: int) -> Any:
    return term if term is None or factor == 1 else cast(term * factor, term.dtype)


def _first_term(value: Any, series: Series | None) -> Any:
    return zeros_like(value) if series is None or series.terms[1] is None else series.terms[1]


class _Derivative(Step):
    def __init__(self, value: Any, series: Series) -> None:
        super().__init__([_first_term(value, series)])
        self.series = series

    def extended(self, order: int) -> Needs:
        yield self.series, order + 1
        for k in self.missing(order):
            self.append([_times(self.series.terms[k + 1], k + 1)])


class _Integral(Step):
    """Integrates what the op's tangent rule gives."""

    def __init__(
        self,
        trace: RuleTrace,
        call: Call,
        values: Sequence[Any],
        results: Sequence[Any],
        links: Links,
    ) -> None:
        super().__init__(returned_tensors(call, results))
        self.trace, self.call, self.values, self.results = trace, call, values, results
        self.links, self.rates = links, list[Series | None]()

    def extended(self, order: int) -> Needs:
        for series in leaves([*self.links.values()]):
            yield series, 1
        if order == 1 and not self.rates:  # as in jvp, the rule need not have a derivative itself
            self.append(self.first_terms())
            return
        self.rates = self.rates or self.run_rule()
        for rate in filter(None, self.rates):
            yield rate, order - 1
        for k in self.missing(order):
            terms = (None if rate is None else rate.terms[k - 1] for rate in self.rates)
            self.append([t if t is None or k == 1 else cast(t / k, t.dtype) for t in terms])

    def first_terms(self) -> list[Any]:
        call, values, links = self.call, self.values, self.links
        tangents = {at: each_tensor(_first_term, values[at], links[at]) for at in links}
        pushed = call.op.grad.push_forward(call, values, self.results, tangents)
        return returned_tensors(call, pushed)

    def run_rule(self) -> list[Series | None]:
        trace, call, values, links = self.trace, self.call, self.values, self.links
        tangents = {at: each_tensor(trace.derivative, values[at], links[at]) for at in links}
        results = trace.with_series(call, self.results, self.outputs)
        pushed = call.op.grad.push_forward(
            call, trace.arguments_of(values, links), results, tangents
        )
        # A tangent is linear in those of the arguments. If none reached it, it is zero.
        return [*map(trace.link, returned_tensors(call, pushed))]


def _out_of_reach(value: Any) -> Any:
    return value if isinstance(value, Traced) else snapshot(value)


def _sole_branch(values: Sequence[Any], result: Any) -> int | None:
    """For a `where`: the position of the branch that is its whole result, if one is."""
    condition = of_all_items(values[0])
    if isinstance(condition, Traced) or condition.all() != condition.any():
        return None
    taken = 1 if condition.all() else 2
    branch = values[taken]
    return taken if (branch.shape, branch.dtype) == (result.shape, result.dtype) else None


def _key(call: Call, values: Sequence[Any], links: Links) -> Hashable:
    """A key that is equal for calls with equal results and series."""
    if has_effects(call.info):
        return object()

    def of_tensor(value: Any, series: Series | None = None) -> Hashable:
        return series or tuple(_contents(value))

    return call.op, *(
        each_tensor(of_tensor, value, *([links[index]] if index in links else []))
        if index in call.info._tensors
        else _attribute(value)
        for index, value in enumerate(values)
    )


def _contents(constant: Any) -> Iterator[Hashable]:
    """Tells a constant by its elements, and by what each outer transform knows of it."""
    for layer in layers(constant):
        if not isinstance(layer, Traced):
            yield layer.shape, layer.dtype, layer.tobytes()
        elif layer.is_layer:
            yield layer.owner, id(getattr(layer, "link", None))
        else:
            yield id(layer)


def _attribute(value: Any) -> Hashable:
    if isinstance(value, tuple | list):
        return tuple(map(_attribute, value))
    return repr(value) if isinstance(value, _WRITTEN_OUT) else id(value)
