"""The public `shard`, which maps a function over Dask chunks. Dask is imported on first call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.foreign import bridge
from ..._transforms.transformed import result_of


def shard(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Lazily applies `f` to each chunk along `in_axes`, and joins the results along `out_axes`.

    Both are an axis or None, or nest like the arguments and the result. `f` gets all of an
    argument whose axis is None, and of one that is passed by keyword.
    """

    @result_of(shard, f, in_axes, out_axes)
    def sharded(*args: Any, **kwargs: Any) -> Any:
        return bridge("dask.sharding").call(f, in_axes, out_axes, args, kwargs)

    return sharded
