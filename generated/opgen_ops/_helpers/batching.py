"""vmap rules of the ops behind NumPy's functions. A mapped value has its batch on axis 0."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import ops

Pair = tuple[Any, int | None]


def _from_the_end(name: str) -> Callable[..., Pair]:
    """For an op that counts axes from the end, a batch in front changes nothing."""
    return lambda *pairs: (getattr(ops, name)(*(value for value, _ in pairs)), 0)


sum_, prod, max_, min_, concatenate, stack, unstack = map(
    _from_the_end, ("_sum", "_prod", "_max", "_min", "_concatenate", "_stack", "_unstack")
)


def _with_rank(x: Any, rank: int) -> Any:
    """Gives each item that rank, as broadcasting would."""
    return x[(slice(None), *[None] * (rank + 1 - x.ndim))]


def reshape(x: Pair, shape: Pair) -> Pair:
    return ops._reshape(x[0], (x[0].shape[0], *shape[0])), 0


def transpose(x: Pair, axes: Pair) -> Pair:
    return ops._transpose(x[0], (0, *(axis + 1 for axis in axes[0]))), 0


def broadcast_to(x: Pair, shape: Pair) -> Pair:
    if x[0].ndim - 1 > len(shape[0]):
        raise ValueError(f"cannot broadcast the shape {x[0].shape[1:]} to {shape[0]}")
    return ops._broadcast_to(_with_rank(x[0], len(shape[0])), (x[0].shape[0], *shape[0])), 0


def slice_(x: Pair, key: Pair) -> Pair:
    return ops._slice(x[0], (slice(None), *key[0])), 0


def unslice(parts: Pair, keys: Pair, shape: Pair) -> Pair:
    with_batch = tuple((slice(None), *key) for key in keys[0])
    return ops._unslice(parts[0], with_batch, (parts[0][0].shape[0], *shape[0])), 0


def borrow(x: Pair, taken: Pair) -> Pair:
    if taken[1] is None:  # no item of this map may get another's values
        return ops._borrow(np.moveaxis(x[0], 0, taken[0].ndim), taken[0]), taken[0].ndim
    whole = ops._broadcast_to(x[0], (taken[0].shape[0], *x[0].shape)) if x[1] is None else x[0]
    return ops._borrow(whole, taken[0]), 0


def _item_indices(indices: Pair, size: int) -> tuple[Any, ...]:
    """An index for the batch, and then the others, lined up with it."""
    arrays, mapped = indices[0], indices[1] is not None
    rank = max(index.ndim for index in arrays) - mapped
    lined_up = (_with_rank(index, rank) if mapped else index for index in arrays)
    return _with_rank(np.arange(size), rank), *lined_up


def gather(x: Pair, indices: Pair) -> Pair:
    if x[1] is None:
        return ops._gather(x[0], _item_indices(indices, 0)[1:]), 0
    return ops._gather(x[0], _item_indices(indices, x[0].shape[0])), 0


def scatter_add(x: Pair, indices: Pair, shape: Pair) -> Pair:
    size = (indices[0][0] if x[1] is None else x[0]).shape[0]
    keys = _item_indices(indices, size)
    picked_rank = keys[0].ndim - 1 + len(shape[0]) - len(indices[0])
    values = x[0] if x[1] is None else _with_rank(x[0], picked_rank)
    return ops._scatter_add(values, keys, (size, *shape[0])), 0
