"""Runs a loop whose steps depend on one another, each step for all slices at once."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..framework import EagerOnlyError, UnsupportedError
from .buffers import Buffer, have_one_shape
from .fields import Field
from .operands import Operand, as_linear, from_field, is_known, may_hold
from .scopes import Scope

MOST_STEPS = 2**30  # a bound that is larger only tells the range of an integer type
_FEW_STEPS = 64  # so many cost less than waiting for the device to say that none is left
_FEW_TO_TRACE = 2**16  # the most that are written out where the device cannot be asked
_INDEX = np.dtype(np.int64)


class Steps:
    def __init__(
        self,
        scope: Scope,
        first: Operand,
        last: Operand,
        backward: bool,
        may_stop: bool,
        body: Callable[[Operand], Any],
    ) -> None:
        self.scope, self.first, self.last, self.body = scope, first, last, body
        self.low, self.high = as_linear(first).low(), as_linear(last).high()
        self.backward, self.may_stop, self.framework = backward, may_stop, scope.stage.framework

    def run(self, changes: Sequence[Buffer]) -> None:
        if self.framework.has_loops and self.high - self.low > 1:
            self.compiled(changes)
        else:
            self.in_python()

    def step(self, index: Operand, goes_on: Operand) -> Operand:
        """Runs one step where it is due, and gives `goes_on` without the slices that stop."""
        scope = self.scope
        tests = (
            scope.apply(np.greater_equal, index, self.first),
            scope.apply(np.less, index, self.last),
        )
        is_due = scope.all_of(goes_on, *tests)
        if not may_hold(is_due):
            return goes_on
        with scope.only_where(is_due):
            stops = self.body(index)
        if not self.may_stop:
            return goes_on
        return scope.all_of(goes_on, scope.apply(np.logical_not, scope.all_of(is_due, stops)))

    def any_left(self, index: Operand, goes_on: Operand) -> Operand:
        """Whether any slice has a step from `index` on."""
        scope = self.scope
        ahead = (np.greater_equal, self.first) if self.backward else (np.less, self.last)
        is_open = scope.apply(np.less, self.first, self.last)
        left = scope.all_of(
            goes_on, is_open, scope.apply(ahead[0], index, ahead[1]), *scope.conditions
        )
        return left if is_known(left) else Field(np.any(left.array))

    def start(self) -> Any:
        """The earliest step that any slice takes."""
        scope = self.scope
        own = scope.apply(np.subtract, self.last, np.int64(1)) if self.backward else self.first
        if is_known(own):
            return own
        far_end = np.int64(self.low - 1 if self.backward else self.high)
        is_open = scope.all_of(scope.apply(np.less, self.first, self.last), *scope.conditions)
        array = scope.field(scope.where(is_open, own, far_end)).array
        return np.max(array) if self.backward else np.min(array)

    def in_python(self) -> None:
        stage, goes_on = self.scope.stage, np.True_
        steps, count = range(self.low, self.high), self.high - self.low
        longest = self.framework.longest_loop
        asks = count > _FEW_STEPS and self.framework.can_be_read
        if asks and not is_known(self.last if self.backward else self.first):
            start = int(stage.trace.array_of(self.start()))
            steps = range(self.low, start + 1) if self.backward else range(start, self.high)
        for index in map(np.int64, reversed(steps) if self.backward else steps):
            is_uncertain = not all(map(is_known, (goes_on, self.first, self.last)))
            if not may_hold(goes_on):
                break
            if asks and (is_uncertain or (self.scope.conditions and count > _FEW_TO_TRACE)):
                if not stage.trace.array_of(self.scope.field(self.any_left(index, goes_on)).array):
                    break
            elif is_uncertain and count > _FEW_TO_TRACE:
                raise EagerOnlyError(
                    "only its data can say when one of its loops ends, and the tensors hold none "
                    "now; give the loop a limit, as in `for _ in range(100)` with a `break`"
                )
            before, goes_on = stage.trace.operations, self.step(index, goes_on)
            if (stage.trace.operations - before) * min(count, _FEW_TO_TRACE) > longest:
                raise EagerOnlyError("one of its loops is too long to write out")

    def compiled(self, changes: Sequence[Buffer]) -> None:
        """One loop of the framework. Its state has fixed shapes, so it has every axis."""
        scope, stage = self.scope, self.scope.stage
        is_left, index, goes_on = (
            Buffer(t, (), a) for t, a in ((bool, ()), (_INDEX, ()), (bool, scope.axes))
        )
        carried = [is_left, index, goes_on, *changes]
        models, start = [*map(copy.copy, carried)], from_field(Field(self.start()))

        def state(at: Operand, going: Operand) -> list[list[Any]]:
            is_left.contents, index.contents, goes_on.contents = self.any_left(at, going), at, going
            if not all(map(have_one_shape, carried, models)):
                raise UnsupportedError("a loop changes the size of an array")
            arrays = (stage.spread(scope.field(b.contents), b.outer + b.dims) for b in carried)
            return [*map(stage.parts, arrays)]

        def take(flat: Sequence[Any]) -> None:
            remaining = iter(flat)
            for buffer, parts in zip(carried, initial, strict=True):
                array = stage.joined(itertools.islice(remaining, len(parts)), buffer.dtype)
                facts = (self.low, self.high - 1) * (buffer is index)
                buffer.assign(from_field(Field(array, buffer.outer + buffer.dims), *facts))

        def step(flat: Sequence[Any]) -> list[Any]:
            take(flat)
            at = index.contents
            going = self.step(at, goes_on.contents if self.may_stop else np.True_)
            after = scope.field(at).array + (-1 if self.backward else 1)
            return [*itertools.chain(*state(from_field(Field(after)), going))]

        initial = state(start, np.True_)
        take(self.framework.while_loop(step, [*itertools.chain(*initial)]))
