"""The gradients of np.interp. They use only what can be traced, so that higher orders work."""

from typing import Any

import numpy as np

from . import ops


class Segments:
    """The line between two points on which each x lies. At a point, it is the one to its right."""

    def __init__(self, x: Any, xp: Any, shape: tuple[int, ...]) -> None:
        after = np.broadcast_to(ops._searchsorted(xp, x, "right"), shape)
        self.high = np.minimum(np.maximum(after, 1), xp.shape[-1] - 1)
        self.low = np.maximum(self.high - 1, 0)
        start, end = self.ends(xp)
        self.is_missing = np.isnan(x)
        self.is_inside = (start <= x) & (x <= end) & (start < end) & np.isfinite(end - start)
        # Outside, no infinity or NaN may enter the arithmetic: its slopes would reach the others.
        self.width = np.where(self.is_inside, end - start, 1)
        at_the_end = (x >= end) | (start == -np.inf)
        self.share = np.where(self.is_inside, x - start, at_the_end) / self.width

    def ends(self, table: Any) -> list[Any]:
        return [ops._gather(table, _key(table.shape, end)) for end in (self.low, self.high)]

    def slopes(self, fp: Any) -> Any:
        first, last = self.ends(fp)
        return np.where(self.is_inside, last - first, 0) / self.width

    def to_ends(self, values: Any, shape: tuple[int, ...]) -> Any:
        """Shares each value between the ends of its line, in a table of that shape."""
        values = np.where(self.is_missing, 0, values)
        low = ops._scatter_add(values * (1 - self.share), _key(shape, self.low), shape)
        return low + ops._scatter_add(values * self.share, _key(shape, self.high), shape)


def _key(shape: tuple[int, ...], places: Any) -> tuple[Any, ...]:
    """The indices that pick `places` along the last axis, while the other axes broadcast."""
    return *(index[..., None] for index in np.indices(shape[:-1], sparse=True)), places
