"""The object whose methods a generated array form calls. Built packages rely on them for good.

A loop whose steps are independent runs its body once, with a new axis for its counter. Both sides
of a branch run, and a mask decides which stores count.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..framework import EagerOnlyError, UnsupportedError
from . import buffers, sums
from .buffers import Buffer, have_one_shape
from .fields import Axis
from .integers import counter
from .operands import (
    Operand,
    as_linear,
    from_linear,
    is_known,
    may_hold,
    varies_along,
)
from .scopes import Scope
from .sequence import MOST_STEPS, Steps

Array = Buffer | tuple[Buffer, Sequence[Operand]]  # a buffer, or one as seen in some shape
_ZERO = np.int64(0)


class Span(NamedTuple):
    """All the steps of a loop or a reduction. If their number varies, `mask` hides the excess."""

    axis: Axis
    index: Operand
    mask: Operand


class Frame(Scope):
    def new(self, dtype: Any, *shape: Operand) -> Buffer:
        sizes = [self._bounded(size, "the size of one of its arrays") for size in shape]
        return Buffer(dtype, sizes, self.axes, len(self.conditions))

    def _bounded(self, size: Operand, what: str) -> Operand:
        """The size, with a bound. If only the data has one, the device is asked for it."""
        if is_known(size) or size.high() <= MOST_STEPS:
            return size
        if not self.stage.framework.can_be_read:
            raise EagerOnlyError(f"{what} depends on the data")
        used = self.field(self.where(self.all_of(*self.conditions), size, _ZERO))
        largest = int(self.stage.trace.array_of(np.max(used.array)))
        return self.apply(np.minimum, size, np.int64(largest))

    @contextmanager
    def _element(
        self, array: Array, indices: Sequence[Operand], writes: bool
    ) -> Iterator[tuple[Buffer, Sequence[Operand]]]:
        """A buffer and indices in its own shape. Reshaping it, where that can be, keeps slices."""
        buffer, shape = (array, ()) if isinstance(array, Buffer) else array
        are_known = all(map(is_known, (*shape, *buffer.shape)))
        if not shape or (are_known and [*shape] == [*buffer.shape]):
            yield buffer, indices
        elif are_known and min(shape) > 0 and math.prod(shape) == math.prod(buffer.shape):
            buffers.pour(
                self, buffer, view := Buffer(buffer.dtype, shape, buffer.outer, buffer.depth)
            )
            yield view, indices
            if writes:
                buffers.pour(self, view, buffer)
        else:
            yield buffer, buffers.own_indices(self, buffer, indices, shape)

    def load(self, array: Array, indices: Sequence[Operand]) -> Operand:
        with self._element(array, indices, writes=False) as (buffer, indices):
            return buffers.load(self, buffer, indices)

    def store(self, array: Array, indices: Sequence[Operand], value: Operand) -> None:
        with self._element(array, indices, writes=True) as (buffer, indices):
            mask = self._mask_for(buffer, indices)
            if may_hold(mask):
                buffers.write(self, buffer, indices, value, mask, adds=False)

    def add(
        self, array: Array, indices: Sequence[Operand], *factors: Operand, where: Any = np.True_
    ) -> None:
        """Adds the product of the factors. Steps with the same indices are summed first."""
        with self._element(array, indices, writes=True) as (buffer, indices):
            mask = self.all_of(self._mask_for(buffer, indices), where)
            if may_hold(mask):
                indices = [*buffers.nearest(self, buffer.picks(indices)).values()]
                apart = {*buffer.outer, *(axis for each in indices for axis in varies_along(each))}
                value = sums.summed(self, factors, mask, [a for a in self.axes if a not in apart])
                buffers.write(self, buffer, indices, value, np.True_, adds=True)

    def _mask_for(self, buffer: Buffer, indices: Sequence[Operand]) -> Operand:
        """Leaves out the conditions that the buffer was made under: nothing else reads it."""
        return self.all_of(*self.conditions[buffer.depth :], buffers.inside(self, buffer, indices))

    def swap(self, a: Buffer, b: Buffer) -> None:
        mask = self.all_of(*self.conditions[min(a.depth, b.depth) :])
        if is_known(mask):
            for name in "shape", "dims", "contents", "is_private":
                vars(a)[name], vars(b)[name] = vars(b)[name], vars(a)[name]
            return
        if not have_one_shape(a, b):
            raise UnsupportedError("the size of one of its arrays depends on the data")
        first, second = copy.copy(b), copy.copy(a)
        buffers.pour(self, a, first)
        buffers.pour(self, b, second)
        a.assign(self.where(mask, second.contents, a.contents))
        b.assign(self.where(mask, first.contents, b.contents))

    def fail(self, kind: type[Exception], text: str, *numbers: Any) -> None:
        if not self.conditions:
            raise kind(text.format(*numbers))

    def span(self, extent: Operand) -> Span:
        found = self._span(_ZERO, self._bounded(extent, "the length of one of its reductions"))
        assert found is not None
        return found

    def _span(self, first: Operand, last: Operand) -> Span | None:
        low, length = as_linear(first).low(), as_linear(last).plus(as_linear(first), -1).high()
        size = as_linear(last).high() - low
        # An axis over all that any step reaches makes slices, but one from `first` may be shorter.
        start, size = (first, length) if 2 * length <= size else (np.int64(low), size)
        if size > MOST_STEPS and not (is_known(first) and is_known(last)):
            return None
        axis = Axis(max(size, 0))
        index = self.apply(np.add, start, from_linear(counter(axis)))
        tests = self.apply(np.greater_equal, index, first), self.apply(np.less, index, last)
        return Span(axis, index, self.all_of(*tests) if axis.size else np.False_)

    def sum(self, span: Span, *factors: Operand, where: Any = np.True_) -> Operand:
        return sums.summed(self, factors, self.all_of(span.mask, where), [span.axis])

    def reduce(
        self, span: Span, step: np.ufunc, start: Operand, term: Operand, in_order: bool = False
    ) -> Operand:
        if not span.axis.size:
            return start
        return sums.reduced(self, step, self.where(span.mask, term, start), [span.axis], in_order)

    def when(self, condition: Operand) -> Callable[[Callable[[], None]], None]:
        def run(body: Callable[[], None]) -> None:
            if may_hold(condition):
                with self.only_where(condition):
                    body()

        return run

    def unless(self, condition: Operand) -> Callable[[Callable[[], None]], None]:
        return self.when(self.apply(np.logical_not, condition))

    def loop(
        self,
        extent: Operand,
        *window: Operand,
        changes: Sequence[Buffer],
        at_once: bool = False,
        backward: bool = False,
        may_stop: bool = False,
    ) -> Callable[[Callable[[Operand], Any]], None]:
        """Runs a body for each step, or those in a `window`. If it `may_stop`, it returns when."""
        first, last = _ZERO, extent
        if window:
            first = self.apply(np.maximum, window[0], _ZERO)
            last = self.apply(np.minimum, window[1], extent)

        def run(body: Callable[[Operand], Any]) -> None:
            if not (at_once and (span := self._span(first, last))):
                Steps(self, first, last, backward, may_stop, body).run(changes)
            elif may_hold(span.mask):
                with self.only_where(span.mask, span.axis):
                    body(span.index)

        return run
