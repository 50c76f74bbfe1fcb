"""What all transforms share: a trace owns traced values, and handles the ops that meet them."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from .._engine import TracedBase, follow_branches, innermost_owner
from .._engine import each_tensor as each_tensor
from .._engine import tensors_in as tensors_in
from .dims import TraceError
from .info import OpInfo
from .memory import Memory, Region
from .tensor_spec import Shaped

# Numbers the traces: a transform that starts later is nested deeper. There is no stack to pop, so
# threads and exceptions cannot corrupt the order.
_levels = itertools.count()

# The trace that also handles calls with no traced argument. Inference sets it, so that no kernel
# runs.
ambient: ContextVar[Trace | None] = ContextVar("opgen_ambient_trace", default=None)

# The trace of the running branch, if only some items of a vmap take that branch.
branch: ContextVar[Trace | None] = ContextVar("opgen_branch", default=None)
follow_branches(branch)


class Trace:
    """A running transform. It takes the calls in which it owns the innermost traced value."""

    name: str  # the transform's name, for messages
    runs_kernels = False  # whether its results are the kernel's own, whatever the op declares
    records = False  # whether it has `recorder`, which may give a quicker way than `process`
    # The leaves that the transformed function received, and the caller's leaves that they stand
    # for. The second sequence may end with extra arguments that are not traced.
    arguments: tuple[Sequence[Any], Sequence[Any]] = (), ()
    # For a branch, and for infer while it runs one: the condition under which `x[i] = v` happens.
    taken: Any = None
    outer: Trace | None = None  # the branch around a branch

    def __init__(self) -> None:
        self.level = next(_levels)
        self.active = True
        self.calls: defaultdict[object, int] = defaultdict(int)  # how often each op was called

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.active, self.arguments = False, ((), ())

    def process(self, call: Any, args: Sequence[Any]) -> Sequence[Any]:
        """Takes a `Call`, and gives a value for each of the op's returns."""
        raise NotImplementedError

    def owns(self, value: object) -> bool:
        return isinstance(value, Traced) and value.owner is self

    def follows_writes_to(self, value: Traced) -> bool:
        """Asked of the ambient trace: whether a write to `value` could change a result."""
        return True


class Traced(Shaped, TracedBase):
    """Stands in for an array inside a transform."""

    owner: Trace
    # Its would-be memory, made when first needed. At rank 0, None means that it is a scalar.
    memory: Region | None = None
    stand_in: float | None = None  # set if it stands for a Python number: a sample of its type
    safe_in = -1  # the level of the branch that computed it
    is_layer = False  # whether it wraps, as `value`, the value that outer transforms see
    is_batched = False

    @property
    def is_constant(self) -> bool:
        """Whether its trace takes derivatives, but follows none for this value."""
        return False

    @property
    def requires_grad(self) -> bool:
        """Whether a running transform differentiates it. `op` asks that of torch's tensors too."""
        return any(getattr(layer, "link", None) is not None for layer in layers(self))

    def region(self) -> Region:
        region = self.memory or Region(Memory(self.sizes))
        if self.sizes != ():  # a view of a scalar is a copy
            self.memory = region
        return region

    def detached(self) -> Traced:
        """The same value, as if in memory of its own, so that no write reaches it."""
        return self

    def why_unusable(self) -> TraceError:
        """The error for using a value whose trace has ended, or whose memory is overwritten."""
        if not self.owner.active:
            return TraceError(
                f"a value traced by {self.owner.name} is used after that transform ended; "
                "return it from the transformed function instead of storing it"
            )
        return TraceError(
            f"{self!r} is read after `+=`, `x[i] = v` or the like changed it through another name "
            f"or view, which {self.owner.name} cannot follow; write a = a + b, or copy the view, "
            "or take it again after the write"
        )

    def written_by(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        """Runs an op that writes to this value, if its `args` are constant. Else NotImplemented."""
        return NotImplemented

    def concrete(self, use: str) -> Any:
        """The plain array, where using it cannot make the transform's result wrong."""
        raise TraceError(f"a value traced by {self.owner.name} cannot be used {use}")


TENSORS = np.ndarray, np.generic, Traced


def concrete_inside(layer: Traced, value: Any, use: str) -> Any:
    """The plain array of `value`, which `layer` wraps. It is read-only, as no trace sees writes."""
    innermost((layer,))  # raises if it is out of date
    view = np.asarray(value.concrete(use) if isinstance(value, Traced) else value).view()
    view.flags.writeable = False
    return view


def is_scalar(value: Traced) -> bool:
    """Whether it stands for a NumPy scalar or a Python number, which no write can change."""
    return value.sizes == () and value.memory is None


def as_array(value: Any) -> Any:
    """Makes a traced value of rank 0 act as a 0-d array, which `+=` changes, not as a scalar."""
    if isinstance(value, Traced) and is_scalar(value):
        value.memory = Region(Memory(()))
    return value


def as_scalar(value: Any) -> Any:
    """Makes a traced value of rank 0 act as a NumPy scalar, which is a copy. It must be new."""
    if isinstance(value, Traced) and value.sizes == () and value.memory is not None:
        if value.memory.overwritten:
            raise value.why_unusable()
        if value.is_constant:  # its data may be a view, which a later write would reach
            return value.detached()
        value.memory = None
    return value


def unchecked(value: Traced) -> Traced:
    """`value`, exempt from the check for overwritten elements, for a call that reads none."""
    return value if value.memory is None or value.memory.memory.marks is None else value.detached()


def layers(value: Any) -> Iterator[Any]:
    """Yields the value as each transform sees it, from the innermost out to the plain array."""
    yield value
    while isinstance(value, Traced) and value.is_layer:
        value = value.value  # type: ignore[attr-defined]
        yield value


def of_all_items(value: Any) -> Any:
    """The last of the value's `layers`: its data, with an axis in front for each vmap."""
    while isinstance(value, Traced) and value.is_layer:
        value = value.value  # type: ignore[attr-defined]
    return value


def for_any_item(condition: Any) -> bool:
    """Whether `condition` is true for any item of any vmap. False if inference does not know."""
    try:
        return bool(np.asarray(of_all_items(condition)).any())
    except TraceError:
        return False


def is_mapped(value: Any) -> bool:
    """Whether any running vmap maps `value`."""
    return any(isinstance(layer, Traced) and layer.is_batched for layer in layers(value))


def with_tensors(info: OpInfo, function: Any, args: Sequence[Any]) -> list[Any]:
    """An op's arguments, with `function` applied to each tensor among them."""
    applied = list(args)
    for index in info._tensors:
        applied[index] = each_tensor(function, args[index])
    return applied


def innermost(values: Sequence[Any]) -> Trace | None:
    """The innermost trace among the owners of `values` and the ambient trace, or None.

    Raises for a traced value that may no longer be used.
    """
    return innermost_owner(values, ambient.get())
