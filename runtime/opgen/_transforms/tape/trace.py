"""The trace of reverse mode: it records calls on a tape, which is then played backward."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._core.labels import sparse_argument
from ..._core.trace import ambient, each_tensor, innermost, tensors_in, with_tensors
from ..._core.trees import leaves, tree_map
from ..._engine import play_backward
from ..differentiation import (
    Differentiated,
    DifferentiatingTrace,
    has_derivative,
)
from .loans import Loans
from .pieces import is_indexing, piece
from .recorders import hollow, recorder_for
from .snapshots import Snapshots, snapshot

# One entry of the tape: the function that gives its gradients, the call, its argument values, its
# results, the positions of its traced arguments, their links, and the links of the results.
_Step = tuple[Any, Call, Sequence[Any], Sequence[Any], Sequence[int], Iterable[Any], Sequence[Any]]


class ReverseTrace(DifferentiatingTrace):
    name, records = "grad", True
    recorder = staticmethod(recorder_for)

    def __init__(self, loans: Loans | None = None, lasts: bool = False) -> None:
        """The tape `lasts` if it is played after the caller has run."""
        super().__init__()
        self.loans, self.deferred = loans, loans.deferred if loans else None
        self.lasting = loans.borrowed if lasts and loans else None
        self.tape: list[_Step] = []
        self.constants = Snapshots()
        self.links = itertools.count()

    def tracked(self, value: Any) -> Any:
        return Differentiated(self, value, next(self.links)) if has_derivative(value) else value

    def kept(self, value: Any, link: int | None) -> Any:
        """A value for the tape: a snapshot, unless it is traced and out of the caller's reach."""
        if link is None:
            return snapshot(value)
        return self.lasting.returned(value) if self.lasting else value

    def settle(self, tensor: Any) -> None:
        """Moves a deferred primal to its copy, since an op is about to take it."""
        if self.loans and self.owns(tensor):
            tensor.value = self.loans.settled(tensor.value)

    def table_of(self, call: Call, args: Sequence[Any]) -> Any:
        """The argument whose rows the call gathers, if the tape needs none of its values."""
        if (place := sparse_argument(call.info)) is None or self.link(args[place]) is None:
            return None
        wanted = (at for at in call.info._tensors if leaves(each_tensor(self.link, args[at])))
        return args[place] if place in call.op.grad.arguments_unread(call.info, wanted) else None

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        if not self.loans or call.op.grad.traces_body:  # the ops of a body come here themselves
            return super().process(call, args)
        table = self.table_of(call, args)
        for tensor in tensors_in(args) if self.deferred else ():
            if tensor is not table:
                self.settle(tensor)
        if table is not None:
            table.value = self.loans.as_table(table.value)
        return super().process(call, args)

    def differentiated(
        self, call: Call, values: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        found = call.op.grad.linearized(call, values, [*links])
        if found is None:
            return super().differentiated(call, values, links)
        count = len(call.info.returns)
        wrapped = [*map(self.tracked, found[:count])]
        shapes, kept = with_tensors(call.info, hollow, values), [None] * count + [*found[count:]]
        self.record(call, shapes, kept, links, [*map(self.link, wrapped)])
        return wrapped

    def track(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        if self.loans and (place := sparse_argument(call.info)) is not None:
            results = tree_map(functools.partial(_apart, values[place]), results)
        kept, kept_results = list(values), list(results)
        wrapped, result_links = list(results), [None] * len(results)
        unread = call.op.grad.arguments_unread(call.info, links)
        for index in call.info._tensors:
            if index in unread and type(values[index]) is np.ndarray:
                kept[index] = values[index].view()  # which the caller cannot reshape
            elif index in links:
                kept[index] = each_tensor(self.kept, values[index], links[index])
            else:
                kept[index] = each_tensor(self.constants.of, values[index])
        for index in call.info._tensor_returns:
            wrapped[index] = each_tensor(self.tracked, results[index])
            result_links[index] = each_tensor(self.link, wrapped[index])
            kept_results[index] = each_tensor(self.kept, results[index], result_links[index])
        self.record(call, kept, kept_results, links, result_links)
        return wrapped

    def record(
        self, call: Call, values: Any, results: Any, links: Mapping[int, Any], result_links: Any
    ) -> None:
        wanted = [*links]
        step = piece if is_indexing(call) and not ambient.get() else call.op.grad.step(call, wanted)
        self.tape.append((step, call, values, results, wanted, links.values(), result_links))


def _apart(table: Any, result: Any) -> Any:
    """A copy of the result, if it is a view of a table that the caller may write to."""
    are_arrays = isinstance(table, np.ndarray) and isinstance(result, np.ndarray)
    return snapshot(result) if are_arrays and np.may_share_memory(table, result) else result


_backward = np.errstate(all="ignore")(play_backward)


def linearized(
    f: Callable[..., Sequence[Any]],
    primals: Sequence[Any],
    given: Sequence[Any] = (),
    loans: Loans | None = None,
    lasts: bool = False,
) -> tuple[list[Any], Callable[..., list[Any]]]:
    """vjp on flat lists. None stands for zero, and so do seeds left off the end.

    `given` has the caller's arrays, which `primals` stand for, and then any others.
    """
    with ReverseTrace(loans, lasts) as trace:
        inputs = [*map(trace.tracked, primals)]
        trace.arguments = inputs, given
        outputs = f(*inputs)
        innermost(outputs)  # raises if a result is out of date
    links = [*map(trace.link, inputs)], [*map(trace.link, outputs)]
    return [*map(trace.unwrapped, outputs)], functools.partial(_backward, trace.tape, *links)
