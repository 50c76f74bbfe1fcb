"""Which NumPy functions can be traced."""

from __future__ import annotations

import functools
import importlib
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._core.dims import TraceError, UnknownNumber
from .._core.foreign import as_plain, is_masked
from .._core.numpy_ops import ops
from .._core.tensor_spec import sizes_of
from .._core.trace import Traced

_Function = TypeVar("_Function", bound=Callable[..., Any])

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
# The families that few programs use, which load on first use. `tracer.py` imports the others.
_LATE_FAMILIES = "fourier", "linalg", "nans", "sequences"


@functools.cache
def all_functions() -> Mapping[Callable[..., Any], Callable[..., Any]]:
    """`FUNCTIONS`, with every family in it."""
    for module in "tracer", *_LATE_FAMILIES:
        importlib.import_module(f".{module}", __package__)
    return FUNCTIONS


def implements(*originals: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Registers a function as the traced form of these NumPy functions.

    It must have NumPy's parameter names, without those that cannot be traced.
    """

    def register(function: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(originals, function))
        return function

    return register


def misfit(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """Why the traced form of `function` does not take these arguments, or "" if it does."""
    try:
        inspect.signature(FUNCTIONS[function]).bind(*args, **kwargs)
    except TypeError as error:
        return str(error).replace("got an unexpected keyword argument", "it cannot take")
    return ""


def without_defaults(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """The same call, by keyword where it can be, without the arguments that change nothing."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # before NumPy 2.4, its compiled functions have none
        parameters = inspect.signature(FUNCTIONS[function]).parameters
    positional = [p for p in parameters.values() if p.kind <= p.VAR_POSITIONAL]
    named = dict(kwargs)
    if len(args) <= len(positional) and positional[-1].kind < positional[-1].VAR_POSITIONAL:
        count = max(1, sum(p.kind == p.POSITIONAL_ONLY for p in positional))
        named |= {p.name: arg for p, arg in zip(positional[count:], args[count:], strict=False)}
        args = args[:count]
    defaults = {name: p.default for name, p in parameters.items()} | {"out": None}
    return args, {
        name: value
        for name, value in named.items()
        if name != "subok" and (name not in defaults or value is not defaults[name])
    }


def tensor(value: Any) -> Any:
    """Like np.asarray, but traced values stay traced, also inside lists."""
    if isinstance(value, Traced):
        return value if value.stand_in is None else ops.astype(value, value.dtype)
    if isinstance(value, UnknownNumber):
        return ops.astype(value, type(value.stand_in))
    if isinstance(value, tuple | list) and _holds_traced(value):
        return FUNCTIONS[np.stack]([tensor(item) for item in value])
    if is_masked(value):
        raise TraceError("a masked array cannot meet a traced one; fill it with .filled(value)")
    if type(value) is not np.ndarray:
        value = as_plain(value, "an operand beside a traced array")
    return np.asarray(value)


def _holds_traced(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_holds_traced, value))
    return isinstance(value, Traced)


def lacks_rank(value: Any) -> bool:
    return isinstance(value, Traced) and value.sizes is None


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """`axis` as a tuple of axes counted from the front. None stands for all of them."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def axis_of(axis: Any, ndim: int) -> int:
    return normalize_axis_index(axis, ndim)


def with_axis(a: Any, axis: Any) -> tuple[Any, Any]:
    """The array and axis for a function along one axis. None flattens; a scalar is a vector."""
    a = tensor(a)
    if axis is None or sizes_of(a) == ():
        return FUNCTIONS[np.ravel](a), 0 if axis is None else axis
    return a, axis


def rearranges(function: _Function) -> _Function:
    """Decorates a function that keeps its first argument's dtype.

    If that argument's rank is unknown, it is returned as it is.
    """

    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        array = args[0] if args else kwargs.pop(first)
        return array if lacks_rank(array) else function(tensor(array), *args[1:], **kwargs)

    return typing.cast(_Function, checked)
