"""Reads the key of `x[key]` by NumPy's rules, with sizes that may be only names.

A comparison with such a size raises unless it holds for all values, or for none. So bounds are
found by arithmetic, which then gives an unknown size.
"""

import operator
from typing import Any

import numpy as np

from . import abstract, ops


def _surely_at_least(a: Any, b: Any) -> bool:
    try:
        return bool(a >= b)
    except TypeError:
        return False


def _cut(value: Any, limit: Any) -> Any:
    """`min(max(value, 0), limit)`."""
    if _surely_at_least(0, value):
        return 0
    if not _surely_at_least(value, 0):
        value = (value + abs(value)) // 2
    if _surely_at_least(limit, value):
        return value
    return limit if _surely_at_least(value, limit) else (value + limit - abs(value - limit)) // 2


def _counted_from_start(index: Any, size: Any) -> Any:
    return index + size * _cut(-index, 1)


def _integer(value: Any) -> Any:
    return value if abstract.class_of(value) is int else operator.index(value)


def _shape(x: Any) -> tuple[Any, ...]:
    if (shape := abstract.sizes(x)) is None:
        raise TypeError("this needs the rank of 'x', which is unknown")
    return shape


def _size(size: Any) -> Any:
    if size is None or isinstance(size, str) or _surely_at_least(-1, size):
        raise TypeError(f"{size!r} is no size; for a name, pass a TensorSpec to opgen.infer")
    return _integer(size)


def size_along(x: Any, axis: int) -> Any:
    shape = _shape(x)
    return _size(shape[np.lib.array_utils.normalize_axis_index(axis, len(shape))])


def _as_range(entry: slice, size: Any) -> tuple[Any, Any, Any]:
    """`entry.indices(size)`."""
    step = 1 if entry.step is None else _integer(entry.step)
    if step == 0:
        raise ValueError("the step of a slice cannot be 0")
    backward = int(step < 0)  # then a bound lies between -1 and size - 1

    def bound(given: Any, default: Any) -> Any:
        if given is None:
            return default - backward
        return _cut(_counted_from_start(_integer(given), size) + backward, size) - backward

    first, last = (size, 0) if backward else (0, size)
    return bound(entry.start, first), bound(entry.stop, last), step


def bounds(entry: slice, size: Any) -> tuple[Any, Any, Any]:
    start, stop, step = _as_range(entry, size)
    if step < 0:  # -1 becomes -size - 1. The start of an empty axis is both.
        start = start if entry.start is None else start - size * _cut(-start, 1)
        stop = stop - size * _cut(-stop, 1)
    return start, stop, step


def _entry(entry: Any) -> Any:
    """None, an ellipsis, a slice, an int, or an array of integers or bools."""
    if entry is None or entry is ... or isinstance(entry, slice):
        return entry
    if abstract.class_of(entry) is int or isinstance(entry, np.integer):
        return _integer(entry)
    array = entry if abstract.is_tensor(entry) else np.asarray(entry)
    if array is not entry and not array.size:  # NumPy reads [] as floats
        array = array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(f"an index must hold integers or bools, not {array.dtype}")
    return array


def _is_mask(entry: Any) -> bool:
    return abstract.is_tensor(entry) and entry.dtype.kind == "b"


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return int(entry.ndim) if _is_mask(entry) else 1


def _entries(x: Any, key: Any) -> list[Any]:
    entries = [*map(_entry, key if isinstance(key, tuple) else (key,))]
    if sum(entry is ... for entry in entries) > 1:
        raise IndexError("a key can have only one ellipsis")
    shape, taken = abstract.sizes(x), sum(map(_axes_taken, entries))
    if shape is not None and taken > len(shape):
        raise IndexError(f"the key indexes {taken} axes, but 'x' has {len(shape)}")
    return entries


def _axis_at(x: Any, entries: list[Any], position: int) -> int:
    """The number of axes that the entries before `position` cover."""
    if any(entry is ... for entry in entries[:position]):
        return len(_shape(x)) - sum(map(_axes_taken, entries[position:]))
    return sum(map(_axes_taken, entries[:position]))


def _sizes_at(x: Any, entries: list[Any], position: int) -> list[Any]:
    start, stop = _axis_at(x, entries, position), _axis_at(x, entries, position + 1)
    return [*map(_size, _shape(x)[start:stop])]


def _checked(position: int, entries: list[Any]) -> int:
    if not -len(entries) <= position < len(entries):
        raise IndexError(f"'position' is {position}, but the key has {len(entries)} entries")
    return position % len(entries)


def _place(index: Any, size: Any) -> Any:
    if _surely_at_least(index, size) or _surely_at_least(-size - 1, index):
        raise IndexError(f"index {index} is out of range for the size {size}")
    return _counted_from_start(index, size)


def _places_of_slice(entry: slice, size: Any) -> Any:
    start, stop, step = _as_range(entry, size)
    span, stride = (start - stop, -step) if step < 0 else (stop - start, step)
    return ops._steps(start, step, (_cut(span, size) + stride - 1) // stride)


def first_axis(x: Any, key: Any, position: int) -> int:
    entries = _entries(x, key)
    return _axis_at(x, entries, _checked(position, entries))


def places(x: Any, key: Any, position: int) -> tuple[Any, ...]:
    entries = _entries(x, key)
    position = _checked(position, entries)
    entry, sizes = entries[position], _sizes_at(x, entries, position)
    if _is_mask(entry) and sizes:
        gaps = [own - size for own, size in zip(entry.shape, sizes, strict=True)]
        if any(_surely_at_least(gap, 1) or _surely_at_least(-1, gap) for gap in gaps):
            raise IndexError(f"a mask of the shape {entry.shape} cannot index the sizes {sizes}")
        return tuple(np.nonzero(entry))
    if entry is ... or isinstance(entry, slice):
        return tuple(_places_of_slice(slice(None) if entry is ... else entry, n) for n in sizes)
    place = ops._from_start if abstract.is_tensor(entry) else _place
    return tuple(place(entry, size) for size in sizes)


def as_slices(x: Any, key: Any) -> list[tuple[Any, ...]]:
    entries, found = _entries(x, key), []
    entries += [] if any(entry is ... for entry in entries) else [...]
    for position, entry in enumerate(entries):
        if entry is None or abstract.is_tensor(entry):
            raise IndexError("the key may hold only slices, ints and an ellipsis")
        for size in _sizes_at(x, entries, position):
            if entry is ... or isinstance(entry, slice):
                found.append(bounds(slice(None) if entry is ... else entry, size))
            else:
                found.append((place := _place(entry, size), place + 1, 1))
    return [tuple(each[column] for each in found) for column in range(3)]
