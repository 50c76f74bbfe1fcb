"""An op as a function on PyTorch's tensors."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef

from .._arguments import passed_type, shown
from .._info import Arg, Return, is_several, is_tensor
from .._op import Op
from .._primitive import Primitive
from .._trace import each_tensor
from . import to_torch
from .torch_arguments import Split, carrying_order
from .torch_functions import outline, recipe_of
from .torch_operator import library, operator_for, unused_name

_SCHEMA_TYPES = {
    "tensor": "Tensor", "int": "SymInt", "float": "float", "bool": "bool", "number": "Scalar",
    "str": "str", "TypeId": "ScalarType",
}  # fmt: skip

_functions: dict[str, TorchFunction] = {}
_registering = threading.Lock()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def bridge(source: Any) -> Callable[..., Any]:
    held: dict[str, Any] = {}
    if isinstance(source, Primitive):
        op, source = source._op, source.clone()
        generated = next(base for base in type(source).__mro__ if "_op" in vars(base))
        if type(source).__call__ is not generated.__call__:
            raise TypeError(f"to_torch cannot follow the __call__ of {type(source).__name__}")
        held = {arg.name: getattr(source, arg.name) for arg in op.info.args if arg.prim_init}
    elif (
        inspect.isfunction(source)
        and hasattr(source, "_find_op")
        and inspect.unwrap(source) is source
    ):
        op = source._find_op()
    else:
        raise TypeError(
            "to_torch takes a generated function, or an instance of a generated class, "
            f"not {shown(source)}"
        )
    with _registering:
        key = operator_for(op).name
        if isinstance(source, Primitive):
            positions = [op.info._positions[name] for name in held]
            split = Split(op.info, positions, [held.get(arg.name) for arg in op.info.args])
            key += repr((split.template, split.numbers))
        if key not in _functions:
            _functions[key] = TorchFunction(key, source, op, held)
        return _functions[key]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def opgen_call(key: str, /, *args: Any, **kwargs: Any) -> Any:
    """Dynamo keeps this call whole. The stage after it runs it, and records the custom op."""
    return _uncompiled_call(_functions[key], args, kwargs)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _uncompiled_call(function: TorchFunction, args: Any, kwargs: Any) -> Any:
    """After a graph break, Dynamo would otherwise go on to trace opgen itself."""
    return function._apply(args, kwargs)


class TorchFunction(CustomOpDef):
    """It has that base only because torch.library.opcheck takes no other kind of callable."""

    def __init__(self, key: str, source: Any, op: Op, held: Mapping[str, Any]) -> None:
        info, signature = op.info, inspect.signature(source)
        self._key, self._source, self._info, self._operator = key, source, info, operator_for(op)
        self._order, self._held = carrying_order(info), held
        self._passed = [arg for arg in info.args if arg.name not in held]
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in signature.parameters.values()
            if parameter.name in info._positions
        ]
        self.__signature__ = inspect.Signature(parameters)
        self.__name__ = self.__qualname__ = info.name
        self.__doc__ = source.__doc__
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self._names = dict.fromkeys(parameter.name for parameter in parameters).keys()
        self._has_one_tensor = [(r.type, r.inplace) for r in info.returns] == [("tensor", "")]

    def __repr__(self) -> str:
        return f"<torch op opgen::{self._operator.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_torch, (self._source,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return opgen_call(self._key, *args, **kwargs)
        return _uncompiled_call(self, args, kwargs)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Signature.bind is slow, so it only words the errors."""
        given = dict(zip(self._names, args), **kwargs)  # noqa: B905  (the lengths may differ)
        values = self._defaults | given
        if len(given) != len(args) + len(kwargs) or values.keys() != self._names:
            try:
                self.__signature__.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self._info.name}: {error}") from None
        values.update(self._held)
        return [values[name] for name in self._info._positions]

    def _apply(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        info, values = self._info, self._bind(args, kwargs)
        split = Split(info, self._order, values)
        # Selective checkpointing may answer from its cache, and then no kernel fills this in.
        returns: list[Any] = [
            True for ret in info.returns if is_tensor(ret) and not is_several(ret)
        ]
        token = outline.set(None if self._has_one_tensor else returns)
        try:
            tensors = self._operator(
                split.tensors, split.numbers, recipe_of(split.template), split.written
            )
        finally:
            outline.reset(token)
        if self._has_one_tensor:
            return tensors[0] if tensors else None
        remaining = iter(tensors)
        results = [
            values[info._positions[ret.inplace]] if ret.inplace else _filled(ret, found, remaining)
            for ret, found in zip(info.returns, returns, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results) or None

    @functools.cached_property
    def _opoverload(self) -> Any:  # type: ignore[override]
        """For opcheck: an op with this function's own signature, made of the one that runs."""
        entries = []
        for arg in self._passed:
            entry = _schema_type(arg, arg.name if arg.written else "")
            # None stands for the default, since a schema cannot spell them all.
            entries.append(
                f"{entry}? {arg.name}=None" if arg.name in self._defaults else f"{entry} {arg.name}"
            )
        returns = ", ".join(_schema_type(ret, ret.inplace) for ret in self._info.returns)

        def kernel(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(self._names, args, strict=False), **kwargs)
            return self._apply((), {k: v for k, v in given.items() if v is not None})

        with _registering:
            name = unused_name(f"{self._operator.name}_call")
            library.define(f"{name}({', '.join(entries)}) -> ({returns})")
        library.impl(name, kernel, "CompositeImplicitAutograd")
        return getattr(torch.ops.opgen, name).default


def _filled(ret: Return, outlined: Any, tensors: Iterator[torch.Tensor]) -> Any:
    if not is_tensor(ret):
        return outlined
    return each_tensor(lambda present: present and next(tensors), outlined)


def _schema_type(entry: Arg | Return, alias: str) -> str:
    kind = passed_type(entry) if isinstance(entry, Arg) else entry.type
    container, _, base = kind.rstrip("]").rpartition("[")
    converts = (
        isinstance(entry, Arg) and not is_tensor(entry) and (entry.type_cast or entry.handler)
    )
    if base not in _SCHEMA_TYPES or (converts and base != "TypeId"):
        return "Any"
    return _SCHEMA_TYPES[base] + (f"({alias}!)" if alias else "") + ("[]" if container else "")
