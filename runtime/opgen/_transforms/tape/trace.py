"""The trace of reverse mode: it records calls on a tape, which is then played backward."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._core.labels import sparse_argument
from ..._core.trace import ambient, each_tensor, tensors_in, with_tensors
from ..._core.trees import leaves, tree_map
from ..._engine import Loans, play_backward, recorded
from ..differentiation import (
    Differentiated,
    DifferentiatingTrace,
    has_derivative,
)
from .pieces import is_indexing, piece
from .recorders import hollow, recorder_for
from .snapshots import Snapshots, snapshot

# One entry of the tape: the function that gives its gradients, the call, its argument values, its
# results, the positions of its traced arguments, their links, and the links of the results.
_Step = tuple[Any, Call, Sequence[Any], Sequence[Any], Sequence[int], Iterable[Any], Sequence[Any]]


class ReverseTrace(DifferentiatingTrace):
    name, records, traced_type = "grad", True, Differentiated
    recorder = staticmethod(recorder_for)

    def __init__(self, loans: Loans | None = None, lasting: Loans | None = None) -> None:
        """The loans are `lasting` too if any is borrowed, and the caller runs before the tape."""
        super().__init__()
        self.loans, self.deferred = loans, loans.deferred if loans else None
        self.lasting = lasting
        self.tape: list[_Step] = []
        self.links = itertools.count()

    @functools.cached_property
    def constants(self) -> Snapshots:
        return Snapshots()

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


backward = np.errstate(all="ignore")(play_backward)


def linearized(
    f: Callable[..., Sequence[Any]], primals: Sequence[Any]
) -> tuple[list[Any], Callable[..., list[Any]]]:
    """vjp on flat lists. None stands for zero, and so do seeds left off the end."""
    outputs, sources, links = recorded(trace := ReverseTrace(), f, primals, ())
    return outputs, functools.partial(backward, trace.tape, sources, links)
