"""Searches what a function can get at, other than through its traced arguments.

That is its closure, the globals that it names, its defaults, and the items of those.
"""

from __future__ import annotations

import dis
import functools
import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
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
    """What cannot be searched in full, such as an instance, counts as a way to every array."""
    return any(
        item is _UNKNOWN or (_is_plain_array(item) and any(_may_overlap(item, a) for a in arrays))
        for item in _reached(roots)
    )


def ops_in_sight(roots: Sequence[Any]) -> Iterator[Op]:
    """The ops that a short search finds. The function may call others."""
    return (item for item in _reached(roots) if isinstance(item, Op))


def _reached(roots: Sequence[Any]) -> Iterator[Any]:
    """The objects, nearest first, with `_UNKNOWN` wherever there may be more."""
    pending, seen = deque(roots), dict[int, Any]()
    while pending and len(seen) <= _MOST_VISITED:
        item = pending.popleft()
        if isinstance(item, _ATOMS) or id(item) in seen:
            continue
        seen[id(item)] = item  # kept alive, so that no other gets its id
        yield item
        if isinstance(item, Op) or _is_plain_array(item):
            continue
        if (inside := _referents(item)) is None:
            yield _UNKNOWN
            inside = _members(item)
        pending += inside
    if pending:
        yield _UNKNOWN


def _is_plain_array(item: Any) -> bool:
    return type(item) is np.ndarray and not item.dtype.hasobject


def _members(item: Any) -> Iterable[Any]:
    """Some of what a method, a class or an instance leads to."""
    kind = type(item)
    if kind is MethodType:
        return item.__func__, item.__self__
    if issubclass(kind, ModuleType):
        return ()
    try:
        own = object.__getattribute__(item, "__dict__").values()
    except AttributeError:
        return ()
    is_class = issubclass(kind, type)
    return *itertools.islice(own, _MOST_VISITED), *(item.__bases__ if is_class else [kind])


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
