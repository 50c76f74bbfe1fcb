"""Reads the key of `x[key]` by NumPy's rules, for both reading and assigning items."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from .._calls.operands import cast
from .._core.dims import Dim, Shape, differ
from .._core.memory import Region
from .._core.trace import Traced, is_scalar
from .registry import tensor

_ALL = slice(None)


class Key(NamedTuple):
    """A key as two steps: slicing, and then picking by arrays."""

    basic: tuple[Any, ...]  # an int or a slice for every axis, and None for new ones
    arrays: list[Any]  # the masks and the arrays of integers
    axes: list[int]  # the axes of the sliced array that they index
    place: int  # the axis of the result at which the picked elements lie
    has_ellipsis: bool

    @property
    def slices(self) -> bool:
        return any(entry != _ALL for entry in self.basic)

    @property
    def sliced_rank(self) -> int:
        return sum(entry is None or isinstance(entry, slice) for entry in self.basic)

    @property
    def gives_view(self) -> bool:
        """Whether a plain call would only slice. A traced scalar stands for an int there."""
        return all(isinstance(each, Traced) and is_scalar(each) for each in self.arrays)

    def is_like(self, other: Key) -> bool:
        """Whether both keys certainly give the same view."""
        same_arrays = [*map(id, self.arrays)] == [*map(id, other.arrays)]
        return same_arrays and self.axes == other.axes and self.basic == other.basic

    def region_in(self, whole: Region) -> Region:
        """The elements that it picks. A traced index may pick any along its axis."""
        region = whole.view(_positions, self)
        region.is_exact &= not _any_traced(self.arrays)
        return region


def _any_traced(arrays: list[Any]) -> bool:
    return any(isinstance(each, Traced) for each in arrays)


def _positions(whole: Any, key: Key) -> Any:
    part = whole[(*key.basic, ...)]
    if not key.arrays or _any_traced(key.arrays):
        return part
    return np.moveaxis(part, key.axes, range(len(key.axes)))[tuple(key.arrays)]


def as_indices(given: Any) -> Any:
    array = tensor(given)
    is_empty = isinstance(given, tuple | list) and array.size == 0  # NumPy reads [] as floats
    return cast(array, np.dtype(np.intp)) if is_empty else array


def _bound(value: Any) -> Any:
    return value if value is None or isinstance(value, Dim) else operator.index(value)


def _entry(entry: Any) -> Any:
    if isinstance(entry, slice):
        return slice(_bound(entry.start), _bound(entry.stop), _bound(entry.step))
    if entry is None or entry is Ellipsis or isinstance(entry, Dim):
        return entry
    if isinstance(entry, int | np.integer) and not isinstance(entry, bool):
        return int(entry)
    array = entry if isinstance(entry, Traced) else as_indices(entry)
    if array.dtype.kind not in "biu":
        raise IndexError(f"an array that indexes must hold integers or bools, not {array.dtype}")
    return array


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Traced | np.ndarray)


def is_mask(entry: Any) -> bool:
    return _is_array(entry) and entry.dtype.kind == "b"


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if is_mask(entry) else 1


def parsed(key: Any, shape: Shape) -> Key:
    entries = [*map(_entry, key if isinstance(key, tuple) else (key,))]
    spare = len(shape) - sum(map(_axes_taken, entries))
    ellipses = sum(entry is Ellipsis for entry in entries)
    if spare < 0 or ellipses > 1:
        raise IndexError(f"too many indices, or more than one '...', for the shape {shape}")
    basic: list[Any] = []
    arrays, axes = [], list[int]()
    picks = []  # the positions in the key of the arrays and the ints
    axis = rank = 0  # the axes so far, of the array and of the sliced array
    for position, entry in enumerate(entries if ellipses else [*entries, Ellipsis]):
        taken = spare if entry is Ellipsis else _axes_taken(entry)
        sizes = shape[axis : axis + taken]
        if entry is Ellipsis:
            parts: list[Any] = [_ALL] * spare
        elif entry is None or isinstance(entry, slice):
            parts = [entry]
        elif _is_array(entry):
            if is_mask(entry) and any(map(differ, entry.shape, sizes)):
                raise IndexError(f"a mask of the shape {entry.shape} cannot index the axes {sizes}")
            parts = [_ALL] * taken or [None]  # a single bool is a mask on a new axis
            arrays.append(entry if taken else entry[None])
            axes += range(rank, rank + len(parts))
            picks.append(position)
        else:
            if type(entry) is type(sizes[0]) is int and not -sizes[0] <= entry < sizes[0]:
                raise IndexError(f"index {entry} is out of bounds for axis {axis} of {shape}")
            parts, rank = [entry], rank - 1
            picks.append(position)
        basic += parts
        axis, rank = axis + taken, rank + len(parts)
    are_adjacent = arrays and picks[-1] - picks[0] < len(picks)  # NumPy puts separated ones first
    return Key(tuple(basic), arrays, axes, axes[0] if are_adjacent else 0, bool(ellipses))
