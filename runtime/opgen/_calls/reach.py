"""Decides whether a function could write to an array, other than through its traced arguments.

It could if it can get at the array: by a closure, a global, a default, or an item of those. What
cannot be looked into, such as an instance of a class, counts as a way to every array.
"""

from __future__ import annotations

import dis
import functools
from collections.abc import Iterable, Iterator, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .op import Op

_MOST_VISITED = 200  # objects; a longer search would cost as much as the copy that it may save
_ATOMS = int, float, complex, str, bytes, range, type(None), np.dtype, np.number, np.bool_, np.ufunc
_LIBRARIES = "numpy", "opgen", "math"  # they keep none of the caller's arrays
# Names by which code gets at values that it does not name.
_OPEN_ENDED = frozenset({
    "__builtins__", "__closure__", "__dict__", "__globals__", "__import__", "breakpoint", "eval",
    "exec", "getattr", "globals", "vars",
})  # fmt: skip
_IMPORT = dis.opmap["IMPORT_NAME"]
_UNKNOWN = object()


def may_reach(roots: Sequence[Any], arrays: Sequence[Any]) -> bool:
    pending, seen = list(roots), set[int]()
    while pending:
        item = pending.pop()
        if isinstance(item, (*_ATOMS, Op)) or id(item) in seen:
            continue
        seen.add(id(item))
        if type(item) is np.ndarray and not item.dtype.hasobject:
            if any(_may_overlap(item, array) for array in arrays):
                return True
        elif (inside := _referents(item)) is None or len(seen) > _MOST_VISITED:
            return True
        else:
            pending += inside
    return False


def _may_overlap(reached: Any, array: Any) -> bool:
    """A view leads to all of its base."""
    while isinstance(reached.base, np.ndarray):
        reached = reached.base
    return np.may_share_memory(reached, array)


def _is_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _referents(item: Any) -> Iterable[Any] | None:
    """What code can get from an object. None if that is not known."""
    if type(item) in (tuple, list, dict):
        items = [*item, *item.values()] if type(item) is dict else item
        return items if len(items) <= _MOST_VISITED else None
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if isinstance(item, FunctionType):
        return [*_of_function(item)]
    if isinstance(item, ModuleType):
        return () if _is_library(item.__name__) else None
    is_code = isinstance(item, type | BuiltinFunctionType | type(np.sum))
    return () if is_code and _is_library(getattr(item, "__module__", None)) else None


def _of_function(function: FunctionType) -> Iterator[Any]:
    try:
        values = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a variable that has no value yet
        values = [_UNKNOWN]
    yield from (function.__defaults__, function.__kwdefaults__)
    if _is_library(function.__globals__.get("__name__")):
        yield from values
        return
    if (names := _names_in(function.__code__)) is None:
        yield _UNKNOWN
        return
    values += (function.__globals__[name] for name in names if name in function.__globals__)
    modules = set[ModuleType]()
    for value in values:  # of a module, it gets only the attributes that it names
        if not isinstance(value, ModuleType) or _is_library(value.__name__):
            yield value
        elif value not in modules:
            modules.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]
            values += [_UNKNOWN] * ("__getattr__" in vars(value))
    yield from (value for name, value in vars(function).items() if name != "__wrapped__")


@functools.lru_cache(maxsize=256)
def _names_in(code: CodeType) -> frozenset[str] | None:
    """The globals and attributes that code names. None if it can get others, as by an import."""
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    if None in inner or _OPEN_ENDED.intersection(code.co_names) or _IMPORT in code.co_code[::2]:
        return None
    return frozenset(code.co_names).union(*filter(None, inner))
