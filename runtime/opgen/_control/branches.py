"""Runs code that only some items of a vmap should run.

All items run it, but each of the others borrows the values of an item that should. So the code
meets no value that the condition rules out: nothing raises, warns, or puts a NaN into a gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._core.dims import TraceError
from .._core.labels import only_picks, watches_cotangents
from .._core.numpy_ops import ops
from .._core.trace import Trace, Traced, branch, layers, tensors_in, with_tensors
from .._numpy.scalars import weak_like
from .._transforms.aliases import link_op_results


def _levels(value: Any) -> list[int]:
    """The levels of the vmap and derivative traces that wrap `value`."""
    return [each.owner.level for each in layers(value) if getattr(each, "is_layer", False)]


class Branch(Trace):
    """The trace of such a branch. While it runs, it gets the calls meant for older traces."""

    name = "vmap"

    def __init__(self, taken: Any) -> None:
        """`taken` is a mapped bool that holds for at least one item."""
        super().__init__()
        self.taken, self.outer = taken, branch.get()
        self.oldest_map = min(_levels(taken))
        # A value, its memory and its borrowed form, by the ids of the first two. `x[i] = v` changes
        # a value, and gives it other memory.
        self.borrowed: dict[tuple[int, int], tuple[Any, Any, Any]] = {}

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        token = branch.set(self)
        try:
            return function(*args)
        finally:
            branch.reset(token)

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        if call.info._written:
            raise TraceError(
                f"{call.info.name}: an op cannot work in place in a branch or a loop that only "
                "some items of a vmap run; return the new values instead"
            )
        # Indexing is harmless for any item, so `x[i]` need not pay for borrowing all of `x`.
        waits = only_picks(call.info) and self.must_borrow(args[0])
        # A gradient hook may turn a zero cotangent into another value. Borrowing zeroes that again,
        # so it is always done.
        safe = self.borrow if watches_cotangents(call.info) else self.safe
        token = branch.set(self.outer)
        try:
            given = with_tensors(call.info, safe, [None, *args[1:]] if waits else args)
            results = call.op.bind(args[0], *given[1:]) if waits else call.op.bind(*given)
        finally:
            branch.reset(token)
        for result in () if waits else tensors_in(results):
            if isinstance(result, Traced):
                result.safe_in = self.level
        if call.info.view:  # it is a view of a borrowed copy, so link it to the original
            link_op_results(call, args, results)
        return results

    def varies(self, value: Any) -> bool:
        """Whether `value` may differ between the items. What only older transforms trace cannot."""
        return any(level >= self.oldest_map for level in _levels(value))

    def must_borrow(self, value: Any) -> bool:
        return isinstance(value, Traced) and value.safe_in != self.level and self.varies(value)

    def safe(self, value: Any) -> Any:
        return self.borrow(value) if self.must_borrow(value) else value

    def borrow(self, value: Any) -> Any:
        if not self.varies(value):
            return value
        if (key := (id(value), id(value.memory))) not in self.borrowed:
            borrowed = weak_like(ops.borrow(value, self.taken), value)
            self.borrowed[key] = value, value.memory, borrowed
        return self.borrowed[key][-1]


def chosen(condition: Any, yes: Any, no: Any) -> Any:
    return weak_like(np.where(condition, yes, no), yes, no)
