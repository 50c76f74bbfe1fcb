"""What all transforms share: a trace owns traced values, and handles the ops that meet them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

from ._dims import TraceError
from ._info import OpInfo
from ._tensor_spec import Shaped

if TYPE_CHECKING:
    from ._call import Call

# A transform that starts later is nested deeper. Nothing is popped, so threads and exceptions
# cannot corrupt the order.
_levels = itertools.count()

# Inference also handles the calls that get no traced value, so that it runs no kernel.
ambient: ContextVar[Trace | None] = ContextVar("opgen_ambient_trace", default=None)


class Trace:
    name: str  # of the transform, for messages

    def __init__(self) -> None:
        self.level = next(_levels)
        self.active = True
        self.calls: Counter[object] = Counter()  # by op

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.active = False

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        """Gives a value for each of the op's returns."""
        raise NotImplementedError

    def owns(self, value: object) -> bool:
        return isinstance(value, Traced) and value.owner is self


class Memory:
    """Stands for the memory that a value and its views would share if they were arrays."""

    overwritten = False


# While an op's body is traced, it must do what it does in a plain call.
in_body: ContextVar[bool] = ContextVar("opgen_in_body", default=False)


class Traced(Shaped):
    """Stands in for an array inside a transform."""

    owner: Trace
    memory: Memory | None = None
    stand_in: float | None = None  # set where it stands for a Python float, which is weak

    def shared_memory(self) -> Memory:
        self.memory = self.memory or Memory()
        return self.memory

    def concrete(self, use: str) -> Any:
        """The plain array, where using it cannot make the transform's result wrong."""
        raise TraceError(f"a value traced by {self.owner.name} cannot be used {use}")


def tensors_in(values: Sequence[Any]) -> Iterator[Any]:
    """Flattens the sequences of tensors among an op's arguments or results."""
    for value in values:
        yield from value if isinstance(value, tuple | list) else (value,)


def each_tensor(function: Any, value: Any, *others: Any) -> Any:
    """Applies `function` to a tensor, or to each in a sequence of them."""
    if isinstance(value, tuple | list):
        return tuple(map(function, value, *others))
    return None if value is None else function(value, *others)


def with_tensors(info: OpInfo, function: Any, args: Sequence[Any]) -> list[Any]:
    """An op's arguments, with `function` applied to each tensor among them."""
    return [each_tensor(function, a) if i in info._tensors else a for i, a in enumerate(args)]


def innermost(values: Sequence[Any]) -> Trace | None:
    found = ambient.get()
    for value in tensors_in(values):
        if isinstance(value, Traced):
            if not value.owner.active:
                raise TraceError(
                    f"a value traced by {value.owner.name} is used after that transform ended; "
                    "return it from the transformed function instead of storing it"
                )
            if value.memory and value.memory.overwritten:
                raise TraceError(
                    "an array is read after `+=` or the like changed it through another name or "
                    "view; write a = a + b"
                )
            if found is None or value.owner.level > found.level:
                found = value.owner
    return found
