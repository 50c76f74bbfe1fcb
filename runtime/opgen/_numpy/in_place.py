"""`a += b` and its relatives on a traced array. `_core/memory.py` says how they are followed."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import TraceError, differ
from .._core.dtypes import casts_within_kind
from .._core.memory import Region
from .._core.numpy_ops import ops
from .._core.tensor_spec import sizes_of
from .._core.trace import Traced, ambient, as_array, of_all_items


def updated(target: Traced, result: Any, name: str) -> Any:
    """The new value of `target`, once the ufunc `name` has written `result` into it.

    Whatever overlapped `target` is then out of date, and so cannot write to it.
    """
    if target.memory is not None and not target.memory.is_writable:
        raise ValueError(f"{name} cannot work in place on {target!r}, which is read-only")
    if result.dtype != target.dtype and not casts_within_kind(result.dtype, target.dtype):
        raise TypeError(f"{name} gives {result.dtype}, which cannot be written into {target!r}")
    own, new = target.sizes, sizes_of(result)
    if own != new and own is not None and new is not None and _differ(own, new):
        raise ValueError(f"{name} gives the shape {new}, which cannot be written into {target!r}")
    region, result = target.region(), as_array(cast(result, target.dtype))
    if follows_writes_to(target):
        _overwrite(target)
    if region.parent is not None:  # it stays a view, which a later `x[i] = v` may overwrite
        if not isinstance(result, Traced):  # a constant, as from `//=` under grad
            result = ops.full_like(target.detached(), result)
        result.memory = region.renewed()
    return result


def _differ(first: Any, second: Any) -> bool:
    return len(first) != len(second) or any(map(differ, first, second))


def follows_writes_to(target: Traced) -> bool:
    """Whether a write to `target` must be marked: always, but under infer only for known values.

    A write may make an array unknown while its views stay known, so its memory is then followed
    for good.
    """
    inference = ambient.get()
    if inference is None:
        return True
    memory = target.region().memory
    if inference.follows_writes_to(target):
        memory.inference = inference
    return memory.inference is inference


def _overwrite(target: Traced) -> None:
    """Marks the elements of `target` as out of date, in every value that shares them."""
    region = target.region()
    region.overwrite()
    for argument, given in zip(*target.owner.arguments, strict=False):
        own = getattr(argument, "memory", None)
        if isinstance(own, Region) and own.memory is region.memory:
            _overwrite_overlapping(argument, given)


def _overwrite_overlapping(written: Traced, array: Any) -> None:
    """Marks the other arguments that overlap `array`, as the caller may pass one array twice."""
    for argument, given in itertools.zip_longest(*written.owner.arguments):
        if argument is written or not _overlap(array, given):
            continue
        if not written.owner.owns(argument):
            raise TraceError(
                "`+=` or the like changes an argument that shares its memory with another, "
                f"which {written.owner.name} does not follow; write a = a + b"
            )
        argument.region().overwrite()


def _overlap(first: Any, second: Any) -> bool:
    first, second = of_all_items(first), of_all_items(second)
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.shares_memory(first, second)
    return first is second and isinstance(first, Traced)
