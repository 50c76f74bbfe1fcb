"""The rules of sparse_gather_v2."""

from typing import Any

import numpy as np

# isort: split
import opgen

from . import ops

Pair = tuple[Any, int | None]


def gradient(cotangent: Any, indices: Any, shape: tuple[Any, ...], axis: int) -> Any:
    """A RowTensor for axis 0, and else an array."""
    axis %= len(shape)
    others = shape[:axis] + shape[axis + 1 :]
    picks_first = np.moveaxis(cotangent, range(axis, axis + indices.ndim), range(indices.ndim))
    values = picks_first.reshape((indices.size, *others))
    if axis == 0:
        return opgen.RowTensor(indices.ravel(), values, shape)
    dense = ops._scatter_add(values, (indices.ravel(),), (shape[axis], *others))
    return np.moveaxis(dense, 0, axis)


def batched(table: Pair, indices: Pair, axis: Pair) -> Pair:
    """Items that share a table gather from it in one call, so that its gradient stays sparse."""
    if table[1] is None:
        return ops.sparse_gather_v2(table[0], indices[0], axis[0]), axis[0] % table[0].ndim
    after_batch = axis[0] % (table[0].ndim - 1) + 1
    if indices[1] is None:
        return ops.sparse_gather_v2(table[0], indices[0], after_batch), 0
    # Outer transforms trace only a rule that always calls its own op. So the batch becomes one long
    # table, and each item's indices pick the numbers of its rows there.
    size, count = table[0].shape[0], table[0].shape[after_batch]
    rows = np.moveaxis(table[0], after_batch, 1)
    numbers = ops.gather(ops._arange(size * count).reshape((size, count)), indices[0], 1, 1)
    found = ops.sparse_gather_v2(rows.reshape((size * count, *rows.shape[2:])), numbers, 0)
    picks = range(1, numbers.ndim)
    return np.moveaxis(found, picks, range(after_batch, after_batch + len(picks))), 0
