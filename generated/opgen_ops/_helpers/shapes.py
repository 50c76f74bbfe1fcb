"""Result shapes of the ops behind NumPy's functions. A size that is not an int is unknown."""

from collections.abc import Sequence
from typing import Any

Shape = tuple[Any, ...]


def _clash(a: Any, b: Any) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def reduced(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    sizes = enumerate(shape, -len(shape))
    return tuple(
        1 if axis in axes else size for axis, size in sizes if keepdims or axis not in axes
    )


def broadcast(shape: Shape, target: Shape) -> Shape:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    if len(shape) > len(target) or any(
        size != 1 and _clash(size, wanted) for size, wanted in pairs
    ):
        raise ValueError(f"cannot broadcast the shape {shape} to {target}")
    return target


def joined(shapes: Sequence[Shape], axis: int) -> Shape:
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError("the arrays must have one rank")
    result = []
    for each, sizes in enumerate(zip(*shapes, strict=True), -len(shapes[0])):
        best = max(sizes, key=lambda size: isinstance(size, int))
        if each != axis and any(_clash(size, best) for size in sizes):
            raise ValueError("the shapes must agree, except along the joined axis")
        result.append(sum(sizes) if each == axis else best)
    return tuple(result)


def stacked(shapes: Sequence[Shape], axis: int) -> Shape:
    at = len(shapes[0]) + 1 + axis
    return joined([(*shape[:at], 1, *shape[at:]) for shape in shapes], axis)


def sliced(shape: Shape, key: Sequence[Any]) -> Shape:
    sizes, result = iter(shape), []
    for entry in key:
        size = 1 if entry is None else next(sizes)
        if entry is None or isinstance(entry, slice):
            result.append(_length(size, entry or slice(None)))
        elif isinstance(entry, int) and isinstance(size, int) and not -size <= entry < size:
            raise IndexError(f"the index {entry} is out of bounds for an axis of size {size}")
    return tuple(result)


def _length(size: Any, part: slice) -> Any:
    if all(isinstance(each, int | None) for each in (size, part.start, part.stop, part.step)):
        return len(range(size)[part])
    forward = part.step in (None, 1) and part.start in (None, 0) and part.stop in (None, size)
    return size if forward or part == slice(None, None, -1) else None
