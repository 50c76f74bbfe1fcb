"""Functions of vectors: searching, interpolating and convolving."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import Dim, UnknownSizeError, differ
from .._core.numpy_ops import ops
from .._core.trace import ambient, as_scalar, for_any_item
from .arithmetic import where
from .indexing import take
from .layout import concatenate, ravel, reshape
from .reductions import argsort
from .registry import implements, lacks_rank, tensor

_FLOAT = np.dtype(np.float64)


def _vector(a: Any) -> Any:
    """An argument that must be a vector, which settles an unknown rank."""
    return ravel(a) if lacks_rank(a) else tensor(a)


def _sample(a: Any) -> Any:
    """Zeros like `a`, with one element at most. NumPy checks a call on these, and types it."""
    return np.zeros(() if lacks_rank(a) else [int(size != 0) for size in a.shape], a.dtype)


def _for_each(keys: Any, look_up: Callable[[Any], Any]) -> Any:
    """Applies a function of a vector to keys of any shape."""
    found = look_up(ravel(keys))
    if lacks_rank(keys):
        return cast(keys, found.dtype)
    return as_scalar(reshape(found, keys.shape))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v, sorter = _vector(a), tensor(v), None if sorter is None else _vector(sorter)
    np.searchsorted(_sample(a), _sample(v), side, None if sorter is None else _sample(sorter))
    if sorter is not None and differ(sorter.size, a.size):
        raise ValueError(f"the sorter must have {a.size} elements, not {sorter.size}")
    return _for_each(v, lambda keys: ops.searchsorted(a, keys, side, sorter))


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = tensor(x), _vector(xp), _vector(fp)
    fills = [None if fill is None or period is not None else tensor(fill) for fill in (left, right)]
    samples: list[Any] = [None if each is None else _sample(each) for each in (x, xp, fp, *fills)]
    samples.append(None if period is None else 1)
    dtype = np.interp(*samples).dtype
    if differ(xp.size, fp.size):
        raise ValueError(f"xp and fp must have one length, not {xp.size} and {fp.size}")
    x, xp, fp = cast(x, _FLOAT), cast(xp, _FLOAT), cast(fp, dtype)
    if period is not None:
        x, xp, fp = _in_one_period(x, xp, fp, abs(cast(tensor(period), _FLOAT)))
    y = _for_each(x, lambda keys: ops.interp(keys, xp, fp))
    for fill, is_beyond, end in zip(fills, (np.less, np.greater), (0, -1), strict=True):
        if fill is not None:
            y = where(is_beyond(x, xp[end]), cast(fill, dtype), y)
    return y


def _in_one_period(x: Any, xp: Any, fp: Any, period: Any) -> tuple[Any, Any, Any]:
    """Wraps the points into one period, and adds the nearest point of each period beside it."""
    if ambient.get() is None and for_any_item(period == 0):
        raise ValueError("the period cannot be 0")
    xp = xp % period
    order = argsort(xp)
    xp, fp = take(xp, order), take(fp, order)
    knots = concatenate([xp[-1:] - period, xp, xp[:1] + period])
    return x % period, knots, concatenate([fp[-1:], fp, fp[:1]])


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = _vector(a), _vector(v)
    dtype = np.convolve(_sample(a), _sample(v), mode).dtype
    a, v = cast(ravel(a), dtype), cast(ravel(v), dtype)
    try:
        short, long = sorted((a.size, v.size))
    except UnknownSizeError:
        short, long = Dim.named(), Dim.named()
    # NumPy has several spellings of a mode, which the length of a small result tells apart.
    valid, same, full = (
        (short - 1, long - short + 1),
        ((short - 1) // 2, long),
        (0, a.size + v.size - 1),
    )
    start, length = {2: valid, 3: same, 4: full}[len(np.convolve([0, 0, 0], [0, 0], mode))]
    return ops.convolve(a, v, start, length)
