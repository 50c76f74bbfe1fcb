"""Code that only some items of a vmap should run.

All items run it, but each of the others does so on the values of an item that should. So it meets
no value that the condition rules out: nothing raises, warns, or puts a NaN into a gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._call import Call
from .._dims import TraceError
from .._numpy.tracer import weak_like
from .._numpy_ops import ops, ops_named
from .._trace import Trace, Traced, branch, tensors_in, with_tensors
from .._transforms.batching import Batched
from .._transforms.differentiation import Differentiated


def layers(value: Any) -> Iterator[Any]:
    """The value as each transform has it, from the innermost, down to the array of all items."""
    yield value
    while isinstance(value, Batched | Differentiated):
        value = value.value
        yield value


def of_all_items(value: Any) -> Any:
    return [*layers(value)][-1]


def _varies(layer: Any) -> bool:
    return isinstance(layer, Differentiated) or (isinstance(layer, Batched) and layer.mapped)


def is_mapped(value: Any) -> bool:
    return any(isinstance(layer, Batched) and layer.mapped for layer in layers(value))


class Branch(Trace):
    """While it runs, it gets the calls that would go to an older trace."""

    name = "vmap"

    def __init__(self, taken: Any) -> None:
        """`taken` is a mapped bool that holds for at least one item."""
        super().__init__()
        self.taken, self.outer = taken, branch.get()
        self.oldest_map = min(layer.owner.level for layer in layers(taken) if _varies(layer))
        self.borrowed: dict[int, tuple[Any, Any]] = {}  # by id: a value, and what stands for it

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
        # Picking from an array is harmless, so `x[i]` need not pay for borrowing all of `x`.
        picks = call.op in ops_named("slice", "gather", "reshape", "transpose")
        waits = picks and self.must_borrow(args[0])
        # A hook may make something of a zero cotangent, which borrowing turns back to zero.
        safe = self.borrow if call.info.labels.get("side_effect_backprop_mem") else self.safe
        token = branch.set(self.outer)
        try:
            given = with_tensors(call.info, safe, [None, *args[1:]] if waits else args)
            results = call.op.bind(args[0], *given[1:]) if waits else call.op.bind(*given)
        finally:
            branch.reset(token)
        for result in () if waits else tensors_in(results):
            if isinstance(result, Traced):
                result.safe_in = self.level
        return results

    def varies(self, value: Any) -> bool:
        """What older transforms trace is the same for all items, those that run this included."""
        return any(_varies(each) and each.owner.level >= self.oldest_map for each in layers(value))

    def must_borrow(self, value: Any) -> bool:
        return isinstance(value, Traced) and value.safe_in != self.level and self.varies(value)

    def safe(self, value: Any) -> Any:
        return self.borrow(value) if self.must_borrow(value) else value

    def borrow(self, value: Any) -> Any:
        if not self.varies(value):
            return value
        if id(value) not in self.borrowed:
            self.borrowed[id(value)] = value, weak_like(ops.borrow(value, self.taken), value)
        return self.borrowed[id(value)][1]


def chosen(condition: Any, yes: Any, no: Any) -> Any:
    return weak_like(np.where(condition, yes, no), yes, no)
