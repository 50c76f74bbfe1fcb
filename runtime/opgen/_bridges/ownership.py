"""Decides whether another library may take over a result's memory, with no copy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


def _references(arrays: list[Any], index: int) -> tuple[int, int]:
    array = arrays[index]
    return sys.getrefcount(array), sys.getrefcount(array.base)


_ONLY_IN_THE_LIST, _ONLY_AS_A_BASE = _references([np.empty(1)[:]], 0)


def is_new(arrays: list[Any], index: int) -> bool:
    """Whether `arrays[index]` has its memory to itself, so that a write changes nothing else.

    False if something else holds it, as for an input, a second result, or a table that a body
    keeps.
    """
    if type(arrays[index]) is not np.ndarray:
        return False
    own, of_base = _references(arrays, index)
    flags, base = arrays[index].flags, arrays[index].base
    if own > _ONLY_IN_THE_LIST or not flags.behaved:  # behaved: aligned and writable
        return False
    if base is None:
        return bool(flags.owndata)
    is_only_view = type(base) is np.ndarray and base.flags.owndata and of_base <= _ONLY_AS_A_BASE
    return is_only_view and flags.forc  # a non-contiguous view may repeat elements


def can_be_given_away(arrays: list[Any], index: int) -> bool:
    """Whether the array `is_new`, and is laid out as torch and JAX want it."""
    return is_new(arrays, index) and arrays[index].flags.carray and arrays[index].dtype.isnative
