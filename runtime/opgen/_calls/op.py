"""An op, and the one place where its calls are dispatched."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from .._core.dims import TraceError
from .._core.foreign import bridge, foreign_in
from .._core.info import Arg, OpInfo, is_several, is_tensor
from .._core.numpy_ops import NAMES
from .._core.op_parts import Batches, Computes, Differentiates, Inferred, OpParts, Plan
from .._core.trace import Traced, ambient, innermost, tensors_in
from .._engine import TracedPlan
from .arguments import canonical
from .axis_names import is_named, nothing_is_named
from .call import Call
from .masks import masked_among, with_masks

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Op(OpParts[Call]):
    """A callable op. It takes the op's arguments and then `out`."""

    def __init__(
        self,
        info: OpInfo,
        infer: Callable[..., Inferred],
        kernel: Computes[Call],
        vmap: Batches[Call],
        grad: Differentiates[Call] | str,
    ) -> None:
        super().__init__(info, infer, kernel, vmap, grad)
        # The ops behind NumPy's functions are exempt: _core/numpy_ops.py tracks their views.
        self.may_give_views = not kernel.is_native and info.name not in NAMES

    def __reduce__(self) -> tuple[Any, ...]:
        module, name = self.home
        if getattr(sys.modules.get(module), name, None) is not self:
            raise TypeError(f"{name}: cannot be pickled, since it is not the op in {module}")
        return _imported, (module, name)

    def canonical(self, given: Sequence[Any]) -> list[Any]:
        info, found = self.info, []
        for arg, value in zip(info.args, given, strict=True):
            if info.along and is_named(info, arg, value):
                raise nothing_is_named(info, value)
            found.append(canonical(info.name, arg, value))
        return found

    def dispatch(self, given: tuple[Any, ...], key: tuple[bytes, bytes] | None) -> Any:
        """Handles a call that has no remembered plan yet.

        `key` holds the call's cache key and its stem (the key without the free numbers), or is None
        if no plan is to be kept.
        """
        if key is None and foreign_in(given):  # a call with a key has only plain values
            return bridge("routing").call(self, given)
        return self.dispatch_plain(given, key)

    def dispatch_plain(self, given: tuple[Any, ...], key: tuple[bytes, bytes] | None) -> Any:
        args, out = self.canonical(given[:-1]), given[-1]
        tensors = [args[index] for index in self.info._tensors]
        masked = masked_among(self, tensors, out)
        call = Call(self, args)
        if trace := innermost([*tensors, out]):
            for target in (each for each in tensors_in([out]) if isinstance(each, Traced)):
                if (result := target.written_by(self, given)) is not NotImplemented:
                    return result
            if out is not None or masked:
                what = "a masked array" if masked else "out="
                raise TraceError(f"{self.info.name}: {what} cannot be used under {trace.name}")
            attributes = [None if i in self.info._tensors else arg for i, arg in enumerate(args)]
            plan: Plan = TracedPlan(call, attributes, self.info._tensors, ambient)
        else:
            plan = self.kernel.plan(call, out)
        if masked:
            return with_masks(plan((*args, out)), masked)
        # Keep no plan under an ambient trace: it also takes calls on plain arrays, and their keys
        # do not show that.
        if key and ambient.get() is None and all(map(_suits_a_plan, self.info.args, given, args)):
            if trace:
                replanner = partial(_replan_traced, call, attributes)
            else:
                replanner = partial(_replan, call, self.kernel.replanner(call, plan))
            self.remember(key, plan, replanner, given)
        return plan((*args, out))


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _replan_traced(earlier: Call, attributes: list[Any], given: tuple[Any, ...]) -> Plan:
    call, attributes = earlier.with_numbers(given), attributes.copy()
    for index in call.info._free_numbers:
        attributes[index] = call.operands[index]
    return TracedPlan(call, attributes, call.info._tensors, ambient)


def _replan(earlier: Call, plan_for: Callable[[Call, Any], Plan], given: tuple[Any, ...]) -> Plan:
    return plan_for(earlier.with_numbers(given), given[-1])


def _suits_a_plan(arg: Arg, given: Any, converted: Any) -> bool:
    """Whether this argument allows the call's plan to be remembered.

    A remembered plan gets tensors as they were passed, and keeps its attributes for good.
    """
    if not is_tensor(arg):
        return not isinstance(converted, list)  # a body could mutate a list
    if is_several(arg) and converted is not None:
        return isinstance(given, tuple if arg.written else tuple | list)
    return True


def is_family(value: object) -> bool:
    """Whether it is an op of a Python function, which picks a generated function for each call."""
    return hasattr(type(value), "_call_through")


def as_written(doc: str | None) -> str | None:
    """A generated docstring without its indentation, which Python keeps before 3.13."""
    return doc.replace("\n    ", "\n") if doc and doc.endswith("\n    ") else doc


def function_of(op: Callable[[], Op]) -> Callable[[_Function], _Function]:
    """Ties a generated function to its op, which may not be defined yet."""

    def mark(function: _Function) -> _Function:
        function._find_op = op  # type: ignore[attr-defined]
        function.__doc__ = as_written(function.__doc__)
        return function

    return mark
