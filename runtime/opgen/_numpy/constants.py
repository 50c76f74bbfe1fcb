"""Runs NumPy's own code on values that are traced only so that they can take traced items."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._core.dims import TraceError
from .._core.trace import Traced, ambient, branch, innermost, layers, of_all_items
from .._core.trees import filled, leaves, tree_map


def plain(value: Any) -> Any:
    """The read-only array of such a value. It raises TraceError for any other traced one."""
    if isinstance(value, Traced) and not value.is_layer:
        raise TraceError
    return value.concrete("as a constant") if isinstance(value, Traced) else value


def are_constants(values: Any) -> bool:
    try:
        tree_map(plain, values)
    except TraceError:
        return False
    return True


def is_written_in_place(value: Traced) -> bool:
    """Whether constants can go straight into the array that `value` holds, as in a plain call."""
    if not value.is_constant or ambient.get() or branch.get():
        return False
    *wrappers, array = layers(value)
    if type(array) is not np.ndarray or not all(each.is_constant for each in wrappers):
        return False
    if value.memory is None:
        return array.flags.writeable and array.ndim > 0
    return array.flags.writeable and value.memory.is_writable and value.memory.memory.is_one_array


def lent(value: Traced) -> Any:
    """A writable view of the array of a value that `is_written_in_place`.

    The value takes no traced item while that view lives, since the two would then part.
    """
    innermost((value,))  # raises if its transform has ended
    view, memory = as_strided(of_all_items(value)), value.region().memory
    memory.lent = memory.lent or weakref.WeakSet()
    memory.lent.add(_keeper_of(view))
    return view


def _keeper_of(view: Any) -> object:
    """The object behind a result of `as_strided`, which all of its own views keep alive too."""
    while isinstance(view, np.ndarray):
        view = view.base
    return view


def on_constants(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls a function on plain arrays, so that the traced ones get what it writes to those."""
    given = leaves((args, kwargs))
    traced = {id(each): each for each in given if isinstance(each, Traced)}
    views = {key: lent(each) for key, each in traced.items() if is_written_in_place(each)}
    copies = {key: np.array(plain(each)) for key, each in traced.items() if key not in views}
    arrays = views | copies
    args, kwargs = filled((args, kwargs), (arrays.get(id(each), each) for each in given))
    result = function(*args, **kwargs)
    for key, copy in copies.items():
        if copy.tobytes() != plain(traced[key]).tobytes():
            traced[key][...] = copy  # type: ignore[index]

    def handed_back(value: Any) -> Any:
        for key, array in arrays.items():
            if value is array:
                return traced[key]
            if (
                key in copies
                and isinstance(value, np.ndarray)
                and np.may_share_memory(value, array)
            ):
                value.flags.writeable = False  # no trace would see a write to this view
        return value

    return tree_map(handed_back, result)
