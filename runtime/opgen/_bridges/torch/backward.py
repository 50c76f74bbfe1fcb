"""Applies an op's gradient rule to the arrays that torch has saved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._calls.call import Call
from ..._calls.op import Op
from ..._calls.operands import cast, prepare

_PLANS_KEPT = 64

# A tensor's argument, and its index there if that is a tuple.
Place = tuple[int, int | None]


class Backward:
    """The plan of a backward pass, for all calls with the same shapes, dtypes and attributes."""

    def __init__(self, op: Op, args: Sequence[Any], wanted: Sequence[Place]) -> None:
        self.call = call = Call(op, op.canonical(args))
        self.positions = sorted({position for position, _ in wanted})
        self.step = op.grad.step(call, self.positions)
        self.wanted = [(*place, _at(args, *place).dtype) for place in wanted]
        # The key of this plan holds the addresses of its strings, so they must stay alive.
        self.strings = [arg for arg in args if type(arg) is str]
        self.needs_preparing = bool(call.moved) or not all(
            args[index] is None
            or (type(args[index]) is np.ndarray and args[index].dtype is call.operands[index].dtype)
            for index in op.info._tensors
        )

    @np.errstate(all="ignore")
    def __call__(
        self, args: Sequence[Any], arrays: Sequence[Any], kept: Sequence[int], seeded: Sequence[int]
    ) -> list[Any]:
        """The wanted gradients. `arrays` are the `kept` results, and the `seeded` cotangents."""
        call = self.call
        if self.needs_preparing:
            values = prepare(call, args)
        else:
            values = call.operands.copy()
            for index in call.info._tensors:
                values[index] = args[index]
        results: list[Any] = [None] * len(call.info.returns)
        cotangents, given = results.copy(), iter(arrays)
        for index in kept:
            results[index] = next(given)
        for index in seeded:
            cotangents[index] = next(given)
        if call.axis != -1:
            results, cotangents = self._core_last(results), self._core_last(cotangents)
        saved = call.op.grad.linearized(call, values, self.positions) or results
        found = self.step(call, values, saved, cotangents, self.positions)
        gradients = []
        for position, item, dtype in self.wanted:
            gradient = _at(found, position, item)
            if position in call.moved:
                gradient = np.moveaxis(gradient, -1, call.axis)
            gradients.append(cast(gradient, dtype))
        return gradients

    def _core_last(self, results: Sequence[Any]) -> list[Any]:
        call = self.call
        return [
            np.moveaxis(value, call.axis, -1) if value is not None and call.is_placed(at) else value
            for at, value in enumerate(results)
        ]


class Backwards(dict[object, Backward]):
    """A cache of a few plans."""

    def keep(self, key: object, plan: Backward) -> None:
        if len(self) >= _PLANS_KEPT:
            self.clear()
        self[key] = plan


def _at(args: Any, position: int, item: int | None) -> Any:
    return args[position] if item is None else args[position][item]
