"""What an op is made of: a declaration, an inference rule, a kernel, a vmap and a gradient rule.

Higher layers implement these interfaces. `Call` stands for the class in `_calls/call.py`.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from .._engine import Dispatcher
from .dims import Shape
from .info import LOOP, OpInfo, core_of, is_several, is_tensor
from .lazy import cached_property

Call = TypeVar("Call", contravariant=True)

# A prepared call for one combination of shapes, dtypes and attributes. It takes the arguments and
# then `out`.
Plan = Callable[[tuple[Any, ...]], Any]


class Result(NamedTuple):
    """Rules for the parts of one result that its type and the dtype table leave open."""

    core: Callable[[], Shape] = tuple
    shape: Callable[[], Any] | None = None
    dtype: Callable[[], Any] | None = None


class Inferred:
    """What an op's inference rule gives: its results, and the conditions on its arguments."""

    def __init__(
        self, *results: Result, requires: Sequence[tuple[Callable[[], Any], str]] = ()
    ) -> None:
        self.results = results
        self.requires = requires


class Computes(Protocol[Call]):
    """A kernel. See `_kernels/python.py`."""

    is_native: bool
    is_traceable: bool
    can_run: bool

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]: ...
    def plan(self, call: Call, out: Any) -> Plan: ...
    def replanner(self, earlier: Call, plan: Plan) -> Callable[[Call, Any], Plan]: ...


class Batches(Protocol[Call]):
    """A vmap rule. See `_transforms/vmap_rules.py`."""

    elementwise: bool

    @property
    def loop(self) -> Any: ...
    @property
    def for_grad(self) -> Batches[Call]: ...
    def apply(
        self, call: Call, args: Sequence[Any], mapped: Sequence[bool], size: Any
    ) -> list[tuple[Any, bool]]: ...


class Differentiates(Protocol[Call]):
    """A gradient rule. See `_transforms/grad_rules.py`."""

    is_constant: bool
    traces_body: bool

    def trace(self, call: Call, traced: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]: ...
    def results_read(self, info: OpInfo) -> Sequence[int]: ...
    def results_read_in(self, call: Call) -> Sequence[int]: ...
    def arguments_unread(self, info: OpInfo, wanted: Iterable[int]) -> Collection[int]: ...
    def step(self, call: Call, wanted: Sequence[int]) -> Callable[..., dict[int, Any]]: ...
    def with_slopes_for(self, call: Call, wanted: Sequence[int]) -> Dispatcher | None: ...
    def linearized(
        self, call: Call, args: Sequence[Any], wanted: Sequence[int]
    ) -> Sequence[Any] | None: ...
    def check_has_rules(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], wanted: Sequence[int]
    ) -> None: ...
    def gradients(
        self,
        call: Call,
        args: Sequence[Any],
        results: Sequence[Any],
        cotangents: Sequence[Any],
        wanted: Sequence[int],
    ) -> dict[int, Any]: ...
    def push_forward(
        self, call: Call, args: Sequence[Any], results: Sequence[Any], tangents: Mapping[int, Any]
    ) -> Sequence[Any]: ...


class OpParts(Dispatcher, Generic[Call]):
    """An op, as a call and the rules see it. `_calls/op.py` adds how its calls are dispatched."""

    may_give_views: bool

    def __init__(
        self,
        info: OpInfo,
        infer: Callable[..., Inferred],
        kernel: Computes[Call],
        vmap: Batches[Call],
        grad: Differentiates[Call] | str,
    ) -> None:
        """A `grad` that is text names the rule in the package's `grad_rules`."""
        kinds = ["a" if not is_tensor(a) else "s" if is_several(a) else "t" for a in info.args]
        for index in info._free_numbers:
            kinds[index] = "n"
        super().__init__("".join(kinds) + "s", len(info.returns))
        self.info, self.infer, self.kernel, self.vmap, self._grad = info, infer, kernel, vmap, grad
        self.chosen_formats: dict[object, int] = {}  # caches the format's index by a call's dtypes

    def __repr__(self) -> str:
        return f"<op {self.info.name}>"

    @cached_property
    def grad(self) -> Differentiates[Call]:
        """The rules load on first use, since they are the largest part of a package."""
        if not isinstance(self._grad, str):
            return self._grad
        rules = importlib.import_module("..grad_rules", self.infer.__module__)
        rule: Differentiates[Call] = getattr(rules, self._grad)
        return rule

    @property
    def home(self) -> tuple[str, str]:
        """The generated module that holds this op, and the op's name there."""
        return f"{self.infer.__module__.rpartition('.')[0]}._ops", self.info.name

    @property
    def is_elementwise(self) -> bool:
        entries = self.info._tensors_and_returns
        if self.vmap.elementwise:
            return not any(core_of(entry.dims) for entry in entries)
        return all(entry.dims == (LOOP,) for entry in entries)
