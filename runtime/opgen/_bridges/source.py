"""What `to_torch` and `to_jax` are given: a generated function, or an instance of a class."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import shown
from .._calls.op import Op
from .._calls.primitive import Primitive


class Source:
    """The op behind a generated function or instance, and how to bind a call's arguments to it."""

    def __init__(self, given: Any, bridge: str, native: bool, keeps_out: bool) -> None:
        """`bridge` is a name for messages. With `keeps_out`, a call may pass `out=None`."""
        self.op, self.is_native = _op_of(given, bridge), native
        info = self.op.info
        self.held: dict[str, Any] = {}  # a snapshot of an instance's attributes
        if isinstance(given, Primitive):
            names = (arg.name for arg in info.args if arg.prim_init)
            self.held = {name: _snapshot(getattr(given, name)) for name in names}
            given = copy.copy(given)
            vars(given).update(self.held)
        self.callable = given
        whole = inspect.signature(given)
        kept = [p for p in whole.parameters.values() if keeps_out or p.name in info._positions]
        self.signature = whole.replace(parameters=kept)
        self._names = {parameter.name for parameter in kept}
        self._positional = [p.name for p in kept if p.kind is not p.KEYWORD_ONLY]
        self._defaults = {p.name: p.default for p in kept if p.default is not p.empty}

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """A value for each of the op's arguments."""
        info = self.op.info
        given = dict(zip(self._positional, args), **kwargs)  # noqa: B905  (the lengths may differ)
        values = self._defaults | given
        if len(given) != len(args) + len(kwargs) or values.keys() != self._names:
            try:
                self.signature.bind(*args, **kwargs)  # slow, so used only for its error
            except TypeError as error:
                raise TypeError(f"{info.name}: {error}") from None
        if values.get("out") is not None and "out" not in info._positions:
            raise TypeError(f"{info.name}: 'out' must be None, since the results are new arrays")
        values.update(self.held)
        return [values[name] for name in info._positions]


def _op_of(given: Any, bridge: str) -> Op:
    if isinstance(given, Primitive) and hasattr(given, "_op"):
        generated = next(base for base in type(given).__mro__ if "_op" in vars(base))
        if type(given).__call__ is not generated.__call__:
            raise TypeError(f"{bridge} cannot follow the __call__ of {type(given).__name__}")
        return given._op
    # A decorator may have copied `_find_op` to a function that does something else.
    if inspect.isfunction(given) and hasattr(given, "_find_op") and inspect.unwrap(given) is given:
        op: Op = given._find_op()
        return op
    raise TypeError(
        f"{bridge} takes a generated function or a primitive instance, not {shown(given)}; "
        "convert each op, and put the results together in the framework"
    )


def _snapshot(value: Any) -> Any:
    """Copies containers and arrays. Other objects, such as a hook or a file, stay shared."""
    if type(value) in (tuple, list):
        return type(value)(map(_snapshot, value))
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return value.copy() if type(value) is np.ndarray else value


class FamilyFunction:
    """An op of a Python function, whose generated functions each go through a bridge."""

    def __init__(self, family: Any, bridge: Callable[..., Any], native: bool) -> None:
        self._family, self._bridge, self._is_native = family, bridge, native
        self._convert = functools.cache(functools.partial(bridge, native=native))
        self.__name__ = self.__qualname__ = family.__name__
        self.__doc__, self.__signature__ = family.__doc__, inspect.signature(family)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._bridge, (self._family, self._is_native)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._apply(args, kwargs)

    def _apply(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._family._call_through(self._convert, args, dict(kwargs))
