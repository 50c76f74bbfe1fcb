"""Arrays whose axes have names. An axis stands for all the steps of a loop, or for a dimension."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._core.dtypes import DType
from ...._core.numpy_ops import ops
from ...._core.trace import Traced
from ...._transforms.forward import ForwardTrace
from ..staged import StagingTrace

_numbers = itertools.count()


class Axis:
    def __init__(self, size: int) -> None:
        self.size, self.number = size, next(_numbers)


def in_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Each axis once, the oldest first."""
    return tuple(sorted(set(axes), key=lambda axis: axis.number))


def shape_of(axes: Iterable[Axis | None]) -> tuple[int, ...]:
    return tuple(axis.size if axis else 1 for axis in axes)


def reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    return array if array.shape == shape else ops.reshape(array, shape)


class Field(NamedTuple):
    """A value, which is the same along every axis that it lacks."""

    array: Any  # a traced value, or with no axes perhaps a NumPy scalar
    axes: tuple[Axis, ...] = ()
    # For a comparison of integers: a Linear that is at least 0 just where it holds.
    fact: Any = None

    def along(self, axes: Sequence[Axis | None]) -> Any:
        """The array with these axes, of size 1 where it lacks one."""
        if axes == self.axes:
            return self.array
        order = tuple(self.axes.index(axis) for axis in axes if axis in self.axes)
        assert len(order) == len(self.axes)
        is_sorted = order == tuple(range(len(order)))
        array = self.array if is_sorted else ops.transpose(self.array, order)
        return reshaped(array, shape_of(axis if axis in self.axes else None for axis in axes))

    def renamed(self, new: Mapping[Axis, Axis]) -> Field:
        return Field(self.array, tuple(new.get(axis, axis) for axis in self.axes))


def axes_of(*fields: Field) -> tuple[Axis, ...]:
    """The axes of them all. The order of one that has them all stays, to spare a transpose."""
    most = max((field.axes for field in fields), key=len)
    has_all = all(axis in most for field in fields for axis in field.axes)
    return most if has_all else in_order(axis for field in fields for axis in field.axes)


def elementwise(function: Callable[..., Any], *fields: Field) -> Field:
    axes = axes_of(*fields)

    def lined_up(field: Field) -> Any:
        first = min(map(axes.index, field.axes), default=len(axes))
        return field.along(axes[first:])

    found = function(*map(lined_up, fields))
    return Field(found[()] if isinstance(found, np.ndarray) else found, axes)


class Stage:
    """The trace that holds the framework's arrays, and any jvps that run on top of it.

    A derivative of an order that was not built is the array form of a lower one under a jvp.
    """

    def __init__(self, trace: StagingTrace, jvps: Sequence[ForwardTrace] = ()) -> None:
        self.trace, self.framework, self.jvps = trace, trace.framework, jvps

    def traced(self, array: Any) -> Any:
        if isinstance(array, Traced):
            return array
        return self.trace.staged(self.trace.array_of(array), array.dtype)

    def spread(self, field: Field, axes: Sequence[Axis]) -> Any:
        """The array with these axes, each at its full size."""
        array = Field(self.traced(field.array), field.axes).along(axes)
        return array if array.shape == shape_of(axes) else ops.broadcast_to(array, shape_of(axes))

    def steps(self, axis: Axis) -> Field:
        xp = self.framework.xp
        array = xp.arange(axis.size, dtype=xp.int64, device=self.framework.device)
        return Field(self.trace.staged(array, np.dtype(np.int64)), (axis,))

    def parts(self, value: Any) -> list[Any]:
        """The framework's arrays in a value: itself, and for a float each of its tangents."""
        found = [value]
        for jvp in reversed(self.jvps) if value.dtype.kind in "fc" else ():
            zeros = np.broadcast_to(value.dtype.type(0), value.shape)
            found = [zeros if part is None else part for each in found for part in jvp.parts(each)]
        return [*map(self.trace.array_of, found)]

    def joined(self, parts: Iterable[Any], dtype: DType) -> Any:
        """Undoes `parts`."""
        found: list[Any] = [self.trace.staged(part, dtype) for part in parts]
        for jvp in self.jvps if len(found) > 1 else ():
            found = [*map(jvp.paired, found[::2], found[1::2])]
        return found[0]

    def linear(self, function: Callable[..., Any], *values: Any, dtype: Any = None) -> Any:
        """Applies a linear function of the framework's arrays, such as one that moves elements."""
        return self.joined(map(function, *map(self.parts, values)), dtype or values[0].dtype)
