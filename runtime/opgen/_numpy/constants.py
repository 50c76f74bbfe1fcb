"""Runs NumPy's own code on values that are traced only so that they can take traced items."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.dims import TraceError
from .._core.trace import Traced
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


def on_constants(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls a function on copies, and assigns to the traced arrays what it has written to those."""
    given = leaves((args, kwargs))
    traced = {id(each): each for each in given if isinstance(each, Traced)}
    copies = {key: np.array(plain(each)) for key, each in traced.items()}
    args, kwargs = filled((args, kwargs), (copies.get(id(each), each) for each in given))
    result = function(*args, **kwargs)
    for key, copy in copies.items():
        if copy.tobytes() != plain(traced[key]).tobytes():
            traced[key][...] = copy  # type: ignore[index]

    def handed_back(value: Any) -> Any:
        for key, copy in copies.items():
            if value is copy:
                return traced[key]
            if isinstance(value, np.ndarray) and np.may_share_memory(value, copy):
                value.flags.writeable = False  # no trace would see a write to this view
        return value

    return tree_map(handed_back, result)
