"""Applies NumPy's functions of vectors to stacks of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import precision

_PRODUCTS_PER_CALL = 2048  # fewer than these take less time than calling np.convolve does


def _by_rows(function: Callable[..., Any], arrays: Sequence[Any], length: int, dtype: Any) -> Any:
    loop = np.broadcast_shapes(*(each.shape[:-1] for each in arrays))
    stacks = [np.broadcast_to(each, loop + each.shape[-1:]) for each in arrays]
    found = np.empty((*loop, length), dtype)
    for place in np.ndindex(loop):
        found[place] = function(*[stack[place] for stack in stacks])
    return found


def looked_up(function: Callable[..., Any], keys: Any, table: Sequence[Any], dtype: Any) -> Any:
    """function(keys, *table), in one call if all the keys share the table."""
    if all(each.ndim == 1 for each in table):
        return function(keys, *table)
    return _by_rows(function, [keys, *table], keys.shape[-1], dtype)


def searchsorted(a: Any, v: Any, side: Any, sorter: Any) -> Any:
    def search(keys: Any, row: Any, order: Any = None) -> Any:
        return row.searchsorted(keys, side, order)

    return looked_up(search, v, [a] if sorter is None else [a, sorter], np.intp)


def convolve(a: Any, v: Any, start: int, length: int) -> Any:
    """That part of the full convolution, in time and memory that suit the part."""
    short, long = sorted((v, a), key=lambda each: each.shape[-1])
    taps, size = short.shape[-1], long.shape[-1]
    loop = np.broadcast_shapes(a.shape[:-1], v.shape[:-1])
    if math.prod(loop) > taps and taps * size < _PRODUCTS_PER_CALL:
        full = np.zeros((*loop, size + taps - 1), precision.wide(a.dtype))
        with np.errstate(all="ignore"):  # np.convolve does not warn
            for tap in range(taps):
                full[..., tap : tap + size] += long * short[..., tap, None].astype(full.dtype)
            return full[..., start : start + length].astype(a.dtype)

    def part(row: Any, kernel: Any) -> Any:
        if length >= size:
            return np.convolve(row, kernel)[start : start + length]
        margins = taps - 1 - start, start + length - size
        return np.convolve(np.pad(row, margins) if any(margins) else row, kernel, "valid")

    return _by_rows(part, [long, short], length, a.dtype)
