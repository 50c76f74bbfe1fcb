"""Which elements the array ops pick. Under inference a size that is not an int is unknown."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import ops

Shape = tuple[Any, ...]


def _differ(a: Any, b: Any) -> bool:
    return isinstance(a - b, int) and a != b


def check_shape(name: str, shape: Shape, expected: Shape) -> None:
    if len(shape) != len(expected) or any(map(_differ, shape, expected)):
        raise ValueError(f"'{name}' must have the shape {expected}, not {shape}")


def grid(shape: Shape, rank: int) -> list[Any]:
    """The positions along each of the first axes, ready to broadcast in a tensor of that rank."""
    return [ops._arange(n)[(..., *[None] * (rank - 1 - axis))] for axis, n in enumerate(shape)]


def located(x: Any, indices: Any) -> tuple[Any, tuple[Any, ...]]:
    """A tensor and the key that picks from it. Empty coordinates pick all of x, from a new axis."""
    if indices.shape[-1] == 0:
        return x[None], (np.sum(indices, -1),)
    return x, tuple(indices[..., axis] for axis in range(indices.shape[-1]))


def stretched_axes(shape: Shape, other: Shape) -> tuple[int, ...]:
    if shape == other:
        return ()
    rank = max(len(shape), len(other))
    pairs = [*zip(*((1,) * (rank - len(each)) + each for each in (shape, other)), strict=True)]
    if any(1 not in pair and _differ(*pair) for pair in pairs):
        raise ValueError(f"the shapes {shape} and {other} must broadcast")
    # An unknown size matters only where it may stretch, and there operator.index refuses it.
    sizes = (size if beside in (1, size) else operator.index(size) for size, beside in pairs)
    return tuple(axis for axis, size in enumerate(sizes) if size == 1)


def slice_key(rank: int, begin: Shape, end: Shape, strides: Shape, masks: Sequence[int]) -> Shape:
    """An int or a slice for every axis, and None for new ones."""
    key: list[Any] = []
    for bit, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        no_start, no_stop, ellipsis, new_axis, shrink = (mask >> bit & 1 for mask in masks)
        part = slice(None if no_start else start, None if no_stop else stop, step)
        key.append(... if ellipsis else None if new_axis else start if shrink else part)
    if key.count(...) > 1:
        raise ValueError("'ellipsis_mask' must mark at most one entry")
    spare = rank - (len(key) - key.count(None) - key.count(...))
    if spare < 0:
        raise ValueError(f"the slice takes {rank - spare} axes, but there are only {rank}")
    at = [*key, ...].index(...)
    return (*key[:at], *[slice(None)] * spare, *key[at + 1 :])


def windows(image: Shape, kernel: Shape, strides: Shape, dilations: Shape, pads: Shape) -> Any:
    """Places in the flattened image, as (elements of a window, windows). Padding is negative."""
    lines, outside = [], -image[0] * image[1] - 1  # no sum with that reaches 0
    for axis in (0, -1):
        room = image[axis] + 2 * pads[axis] - dilations[axis] * (kernel[axis] - 1) - 1
        if isinstance(room, int) and room < 0:
            raise ValueError(f"a window must fit in the padded image, but does not in {image}")
        starts = strides[axis] * ops._arange(room // strides[axis] + 1) - pads[axis]
        line = dilations[axis] * np.arange(kernel[axis])[:, None] + starts
        lines.append(np.where((line >= 0) & (line < image[axis]), line, outside))
    places = lines[0][:, None, :, None] * image[1] + lines[1][:, None]
    return places.reshape(kernel[0] * kernel[-1], -1)


def spread(x: Any, indices: Any, axis: int = 0) -> Any:
    """For each index its slice along the axis, or zeros if it is negative."""
    spare = [(0, int(each == axis)) for each in range(x.ndim)]
    return ops.gather(np.pad(x, spare), np.maximum(indices, -1), axis)


def band(lower: int, upper: int, length: Any, rows: Any, columns: Any, align: str) -> Any:
    """For each element of a matrix, its place in the flattened diagonals; -1 outside the band."""
    below, above = max(-upper, 0), max(lower, 0)
    if rows == columns == -1:
        below = above = max(below, above)
    rows = length + below if rows == -1 else rows
    columns = length + above if columns == -1 else columns
    i, j = grid((rows, columns), 2)
    diagonal = j - i
    at_right = np.where(diagonal > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
    along = np.where(at_right, length - np.minimum(rows - i, columns - j), np.minimum(i, j))
    inside = (lower <= diagonal) & (diagonal <= upper)
    return np.where(inside, (upper - diagonal) * length + along, -1)
