"""Recognises the arrays of other libraries, without importing any of those.

A wrapper is an array that adds something to its numbers, such as labels, units or laziness, and
says so by overriding `__array_ufunc__`. The tensors of torch and JAX may carry a gradient instead.
"""

from __future__ import annotations

import importlib
import sys
from collections import deque
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from .._engine import RowsBase
from .dims import UnknownNumber
from .tensor_spec import Shaped

FRAMEWORKS = "torch", "jax"
_NESTS = tuple, list, deque, dict
_plain_types: set[type] = set()  # a cache of types that are not foreign, masked or containers
_TYPES_REMEMBERED = 256
_TITLES = {"pandas": "a pandas", "polars": "a Polars", "xarray": "an xarray", "dask": "a Dask"}
_ADVICE = {
    "pandas": "pass its .to_numpy(), after aligning it with any other labelled argument",
    "polars": "pass a Series' .to_numpy(), after filling its nulls",
    "xarray": "pass its .data, after aligning it with any other labelled argument",
    "dask": "call its .compute() first, or use dask.array.map_blocks",
    "other": "pass np.asarray of it, if its numbers alone are what you mean",
}


def library_of(value: object) -> str:
    """The import name of the library that `value` is from.

    It is "other" for a wrapper of an unknown library, and "" if the value is not foreign.
    """
    kind = type(value)
    if kind in _plain_types or isinstance(value, Shaped | UnknownNumber | RowsBase):
        return ""
    homes = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    if hasattr(kind, "__array__") and homes & {"torch", "jax", "jaxlib"}:
        return "torch" if "torch" in homes else "jax"
    # A Dask graph does not prove a Dask type: xarray and Pint expose the graph of what they wrap.
    has_graph = hasattr(kind, "__dask_graph__")
    if has_graph and "dask" in homes:
        return "dask"
    if getattr(kind, "__array_ufunc__", np.ndarray.__array_ufunc__) is np.ndarray.__array_ufunc__:
        return "dask" if has_graph and "xarray" not in homes else ""
    return next((name for name in ("pandas", "polars", "xarray") if name in homes), "other")


def is_masked(value: object) -> bool:
    # Until numpy.ma is imported, which is slow, there are no masked arrays.
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)


def foreign_in(values: Iterable[Any]) -> list[Any]:
    """The foreign arrays among `values`, however deeply they are nested."""
    found = _more_than_numbers(values)
    return found and [*filter(library_of, found)]


def _more_than_numbers(values: Iterable[Any]) -> list[Any]:
    """The foreign and masked arrays in `values`, of which np.asarray would lose something."""
    found: list[Any] = []
    pending, seen = [values], set()
    while pending:
        items = pending.pop()
        if _plain_types.issuperset(map(type, items)):
            continue
        for item in items:
            if isinstance(item, _NESTS):
                if id(item) not in seen:
                    seen.add(id(item))
                    pending.append(item.values() if isinstance(item, dict) else item)
            elif library_of(item) or is_masked(item):
                found.append(item)
            else:
                if len(_plain_types) >= _TYPES_REMEMBERED:  # a program may keep making classes
                    _plain_types.clear()
                _plain_types.add(type(item))
    return found


def bridge(name: str) -> ModuleType:
    """Imports a module of `_bridges`, which may in turn import its library."""
    return importlib.import_module(f"opgen._bridges.{name}")


def described(wrapper: object) -> str:
    library, name = library_of(wrapper), type(wrapper).__name__
    if library == "other":
        return f"a {name}, which overrides __array_ufunc__"
    return f"{_TITLES[library]} {name}"


def refusal(what: str, wrapper: object, why: str) -> TypeError:
    """The error for a wrapper that is not accepted.

    `what` names the op or transform, and the argument.
    """
    return TypeError(f"{what} is {described(wrapper)}, {why}; {_ADVICE[library_of(wrapper)]}")


def refuse_gradients(value: Any, what: str) -> None:
    for item in foreign_in((value,)):
        if library_of(item) in FRAMEWORKS:
            bridge("gradients").refuse_tracked(item, what)


def refuse_hidden_masks(value: Any, what: str) -> None:
    """Raises if `value` is a container of masked arrays, whose masks np.asarray would drop."""
    may_hide = isinstance(value, _NESTS) and "numpy.ma" in sys.modules
    if may_hide and any(map(is_masked, _more_than_numbers((value,)))):
        raise TypeError(
            f"{what} is a {type(value).__name__} that holds a masked array, and would lose its "
            "mask; join the items with np.ma.stack, or fill them with .filled(value)"
        )


def as_plain(value: Any, what: str, why: str = "which transforms do not take") -> Any:
    """`value`, with the tensors of torch and JAX converted to NumPy arrays.

    Raises where converting would lose something, such as labels, a mask or a gradient.
    """
    refuse_hidden_masks(value, what)
    if not foreign_in((value,)):
        return value
    if isinstance(value, dict):
        return {key: as_plain(item, what, why) for key, item in value.items()}
    if isinstance(value, _NESTS):
        items = [as_plain(item, what, why) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if library_of(value) in FRAMEWORKS:
        return bridge("gradients").as_array(value, what)
    raise refusal(what, value, why)
