"""Gradients of indexing, kept in pieces so that a loop over `x[i]` costs only what it reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._core.numpy_ops import ops, ops_named
from ..._engine import Pieces


def is_indexing(call: Call) -> bool:
    """Whether the op is a slice or a gather: it takes (array, key), and is linear in the array."""
    return call.op in ops_named("slice", "gather")


def piece(call: Call, args: Any, results: Any, cotangents: Any, wanted: Any) -> dict[int, Any]:
    x, key = args
    gathers = call.op in ops_named("gather")
    layout = tuple((index.shape, index.dtype) for index in key) if gathers else None
    return {0: Pieces(_placed, x, (layout, key), *cotangents)}


def _placed(parts: Sequence[Any], keys: Sequence[Any], shape: Any) -> Any:
    """Sums the pieces into one gradient of `shape`.

    All slices go into one array, and so do the gathers whose indices have the same shapes and
    dtypes.
    """
    groups: dict[Any, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for part, (layout, key) in zip(parts, keys, strict=True):
        groups[layout][0].append(part)
        groups[layout][1].append(key)
    first, *others = (
        (_scattered if layout else ops.unslice)(*group, shape) for layout, group in groups.items()
    )
    return sum(others, first)


def _scattered(parts: Sequence[Any], keys: Sequence[Any], shape: Any) -> Any:
    if len(parts) == 1:
        return ops.scatter_add(parts[0], keys[0], shape)
    rank = 1 + max(index.ndim for index in keys[0])
    stacked = map(np.stack, zip(*keys, strict=True))
    indices = tuple(index[(slice(None), *[None] * (rank - index.ndim))] for index in stacked)
    return ops.scatter_add(np.stack(parts), indices, shape)
