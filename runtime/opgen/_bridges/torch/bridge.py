"""An op as a function on PyTorch's tensors."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ..._calls.arguments import passed_type, type_parts
from ..._calls.op import is_family
from ..._calls.primitive import Primitive
from ..._core.info import Arg, Return, is_several, is_tensor
from ..._core.lazy import cached_property
from ..._core.tensor_spec import Shaped
from ..._core.trace import each_tensor
from .. import to_torch
from ..source import FamilyFunction, Source
from .arguments import Split, carrying_order
from .composite import Composite
from .dispatch import running_dynamo
from .eager import eager_plan
from .functions import gives_one_tensor, outline, recipe_of
from .operator import library, operator_for, unused_name

_SCHEMA_TYPES = {
    "tensor": "Tensor", "int": "SymInt", "float": "float", "bool": "bool", "number": "Scalar",
    "str": "str", "TypeId": "ScalarType",
}  # fmt: skip

# A base class only because torch.library.opcheck takes no other kind of callable.
_CustomOp: Any = getattr(torch.library, "CustomOpDef", object)

_functions: dict[str, TorchFunction | _TorchFamily] = {}
_registering = threading.Lock()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def bridge(given: Any, native: bool) -> Callable[..., Any]:
    if is_family(given):
        key = f"family {id(given)} {native}"
        return _functions.setdefault(key, _TorchFamily(key, given, native))
    source = Source(given, "to_torch", native, keeps_out=False)
    info, held = source.op.info, source.held
    with _registering:
        key = operator_for(source.op).name + " composite" * (not native)
        if isinstance(given, Primitive):
            positions = [info._positions[name] for name in held]
            split = Split(info, positions, [held.get(arg.name) for arg in info.args])
            key += repr((split.template, split.numbers))
        if key not in _functions:
            _functions[key] = TorchFunction(key, source)
        return _functions[key]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def opgen_call(key: str, /, *args: Any, **kwargs: Any) -> Any:
    """The call as Dynamo sees it, which it keeps whole instead of tracing into it.

    The compiler's next stage runs it, and records the custom op.
    """
    return _uncompiled_call(_functions[key], args, kwargs)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _uncompiled_call(function: TorchFunction | _TorchFamily, args: Any, kwargs: Any) -> Any:
    """Runs the call with Dynamo off. After a graph break, Dynamo would trace opgen itself."""
    return function._apply(args, kwargs)


class _TorchFamily(FamilyFunction):
    def __init__(self, key: str, family: Any, native: bool) -> None:
        super().__init__(family, to_torch, native)
        self._key = key

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return opgen_call(self._key, *args, **kwargs)
        return _uncompiled_call(self, args, kwargs)


class TorchFunction(_CustomOp):  # type: ignore[misc]
    def __init__(self, key: str, source: Source) -> None:
        info, parameters = source.op.info, source.signature.parameters.values()
        self._key, self._source, self._info = key, source, info
        self._operator, self._order = operator_for(source.op), carrying_order(info)
        self.__signature__ = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        self.__name__ = self.__qualname__ = getattr(source.callable, "__name__", info.name)
        self.__doc__ = source.callable.__doc__
        self._rest = _values_after_positional(source)
        self._eager_plan = functools.lru_cache(lambda *kinds: eager_plan(self._operator, kinds))
        self._composite = Composite(source.op, source.is_native)
        self._has_one_tensor = gives_one_tensor(info)

    def __repr__(self) -> str:
        return f"<torch op opgen::{self._operator.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_torch, (self._source.callable, self._source.is_native)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return opgen_call(self._key, *args, **kwargs)
        if running_dynamo() is None:
            return self._apply(args, kwargs)
        return _uncompiled_call(self, args, kwargs)

    def _apply(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        info, rest = self._info, None if kwargs else self._rest.get(len(args))
        values = self._source.bind(args, kwargs) if rest is None else (*args, *rest)
        plan = self._eager_plan(*map(type, values)) if self._source.is_native else None
        if plan is not None and (found := plan.run(values)) is not None:
            return found
        split = Split(info, self._order, values)
        is_native = self._source.is_native and all(tensor.is_cpu for tensor in split.tensors)
        operator: Any = self._operator if is_native or not split.tensors else self._composite
        if split.varying and (operator is not self._operator or self._needs_values(split, values)):
            split = Split(info, self._order, values, float)
        call = split.tensors, split.numbers, recipe_of(split.template), split.written
        if self._has_one_tensor:
            tensors = operator(*call)
            return tensors[0] if tensors else None
        # Start with a default: selective checkpointing may answer from its cache, and then no
        # kernel fills this list in.
        returns: list[Any] = [
            True for ret in info.returns if is_tensor(ret) and not is_several(ret)
        ]
        token = outline.set(returns)
        try:
            tensors = operator(*call)
        finally:
            outline.reset(token)
        remaining = iter(tensors)
        results = [
            values[info._positions[ret.inplace]] if ret.inplace else _filled(ret, found, remaining)
            for ret, found in zip(info.returns, returns, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results) or None

    def _needs_values(self, split: Split, values: Sequence[Any]) -> bool:
        """Whether inference depends on the numbers that vary, which must then be constants."""

        def inferred(call: Split) -> list[Shaped]:
            return self._operator.inferred(call.tensors, call.numbers, recipe_of(call.template))

        if not all(map(is_tensor, self._info.returns)):
            return True
        try:
            without = inferred(split)
            if not all(map(_has_example, split.varying)):
                return any(size is None for result in without for size in result.shape)
            example = Split(self._info, self._order, values, lambda value: float(value.node.hint))
            return _outlines(without) != _outlines(inferred(example))
        except Exception:  # noqa: BLE001  (a real fault comes again in the call)
            return True

    @cached_property
    def _opoverload(self) -> Any:
        """For opcheck: a torch op with this function's own signature, which calls the real one."""
        entries, parameters = [], self.__signature__.parameters
        for name, parameter in parameters.items():
            arg = self._info.args[self._info._positions[name]]
            entry = _schema_type(arg, name if arg.written else "")
            # None stands for the default, since a schema cannot spell them all.
            is_required = parameter.default is parameter.empty
            entries.append(f"{entry} {name}" if is_required else f"{entry}? {name}=None")
        returns = ", ".join(_schema_type(ret, ret.inplace) for ret in self._info.returns)

        def kernel(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(parameters, args, strict=False), **kwargs)
            return self._apply((), {k: v for k, v in given.items() if v is not None})

        with _registering:
            name = unused_name(f"{self._operator.name}_call")
            library.define(f"{name}({', '.join(entries)}) -> ({returns})")
        library.impl(name, kernel, "CompositeImplicitAutograd")
        return getattr(torch.ops.opgen, name).default


def _values_after_positional(source: Source) -> dict[int, list[Any]]:
    """For each number of positional arguments that makes a whole call, the values that follow."""
    marks, found = [object() for _ in source.op.info.args], {}
    for count in range(len(marks) + 1):
        with contextlib.suppress(TypeError):
            values = source.bind(marks[:count], {})
            if all(mark is value for mark, value in zip(marks[:count], values, strict=False)):
                found[count] = values[count:]
    return found


def _has_example(value: torch.SymFloat | torch.Tensor) -> bool:
    """Whether the compiler knows the number's value in the call that it is compiling."""
    return isinstance(value, torch.SymFloat) and value.node.hint is not None


def _outlines(results: Sequence[Shaped]) -> list[object]:
    """Shapes as text, since comparing symbolic sizes would add guards."""
    return [(str(result.shape), result.dtype) for result in results]


def _filled(ret: Return, outlined: Any, tensors: Iterator[torch.Tensor]) -> Any:
    if not is_tensor(ret):
        return outlined
    return each_tensor(lambda present: present and next(tensors), outlined)


def _schema_type(entry: Arg | Return, alias: str) -> str:
    kind = passed_type(entry) if isinstance(entry, Arg) else entry.type
    container, base = type_parts(kind)
    converts = (
        isinstance(entry, Arg) and not is_tensor(entry) and (entry.type_cast or entry.handler)
    )
    if base not in _SCHEMA_TYPES or (converts and base != "TypeId"):
        return "Any"
    return _SCHEMA_TYPES[base] + (f"({alias}!)" if alias else "") + ("[]" if container else "")
