"""Makes valid inputs of about a given size, from those that `opgen verify` would draw."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.dtypes import DType, is_float
from .._core.info import core_of, is_several, loops
from .._core.trace import each_tensor
from .._core.trees import leaves
from .._verify.cases import (
    DOMAINS,
    Case,
    Drawer,
    RandomTensor,
    example_templates,
    generator_for,
    guessed_core,
)
from .._verify.compare import is_array
from .._verify.ranges import EmptyRangeError
from .._verify.runner import Subject, bounds_checked

_ROW = 256  # elements in a core slice, where the signature leaves that open
_GUESSES = 60


class NoInputError(Exception):
    pass


def arrays_in(values: Any) -> list[Any]:
    return [value for value in leaves(values) if is_array(value)]


def elements(values: Any) -> int:
    """The size of the largest array among `values`."""
    return max((array.size for array in arrays_in(values)), default=1)


class Inputs:
    """Makes an op's benchmark inputs, for one dtype format."""

    def __init__(self, subject: Subject, dtypes: tuple[DType | None, ...]) -> None:
        self.subject, self.info = subject, subject.op.info
        self.rng, self.refusal = generator_for(self.info), ""
        drawer = Drawer(subject.op, self.rng)
        try:
            examples = list(example_templates(self.info))
        except Exception as error:  # noqa: BLE001  (the author's code)
            raise NoInputError(f"an example raises {error!r}") from None
        for template in examples or (drawer.template(0, n) for n in range(_GUESSES)):
            drawn = (Case(self.info, template, dtypes, n) for n in range(len(DOMAINS)))
            try:
                small = self.best(case.drawn(self.rng) for case in drawn)
            except EmptyRangeError as error:
                small, self.refusal = None, str(error)
            if small:
                self.small = small
                return
        advice = "among its `examples`" if examples else "by guessing; add `examples`"
        raise NoInputError(f"no valid input was found {advice}. The last try gave: {self.refusal}")

    def best(self, cases: Iterable[Case]) -> Case | None:
        """The first case with finite results, or else the first valid one.

        Finite results are preferred since NaNs take other code paths.
        """
        valid = None
        for case in cases:
            try:
                with bounds_checked(self.subject.siblings):
                    results = self.subject.op.bind(*case.copied())
            except Exception as error:  # noqa: BLE001  (the author's code)
                self.refusal = f"{type(error).__name__}: {error}"
                continue
            if all(np.isfinite(a).all() for a in arrays_in(results) if is_float(a.dtype)):
                return case
            valid = valid or case
        return valid

    def of_size(self, size: int) -> Case:
        """An input of about `size` elements, or the small one if no larger valid one is found."""
        return self.best(self._grown(size)) or self.small

    def _grown(self, size: int) -> Iterator[Case]:
        tensors = leaves([self.small.template[index] for index in self.info._tensors])
        if all(isinstance(tensor, RandomTensor) for tensor in tensors):
            yield replace(self.small, template=self._reshaped(size)).drawn(self.rng)
        yield self._stacked(size)

    def _reshaped(self, size: int) -> tuple[Any, ...]:
        """A template of about `size` elements.

        Every named dimension gets the same length, and one loop dimension makes up the rest.
        """
        info, template = self.info, list(self.small.template)
        values = {arg.name: value for arg, value in zip(info.args, template, strict=True)}
        args = {i: info.args[i] for i in info._tensors if template[i] is not None}
        rank = max(
            (sum(n in info._dimensions for n in a.dims or ()) for a in args.values()), default=0
        )
        has_loop = any(arg.dims is None or loops(arg.dims) for arg in args.values())
        length = round((_ROW if has_loop else size) ** (1 / max(rank, 1)))
        values |= dict.fromkeys(info._dimensions, length)
        cores = {
            index: [_ROW] if arg.dims is None else guessed_core(arg, values)
            for index, arg in args.items()
        }
        rows = max(1, size // max([1, *map(math.prod, cores.values())]))
        for index, arg in args.items():
            shape = [rows] * (arg.dims is None or loops(arg.dims)) + cores[index]
            grown = operator.itemgetter(tuple(shape[:: -1 if self._axis in (0, -2) else 1]))
            template[index] = each_tensor(grown, template[index])
        return tuple(template)

    @property
    def _axis(self) -> int:
        if not self.info.along:
            return -1
        return int(np.ravel(self.small.args[self.info._positions[self.info.along]])[0])

    def _stacked(self, size: int) -> Case:
        """Copies of the small input along a new first axis, which keeps its indices valid."""
        info, args = self.info, list(self.small.args)
        ranks = {
            index: args[index].ndim - len(core_of(dims))
            for index in info._tensors
            if is_array(args[index]) and ((dims := info.args[index].dims) is None or loops(dims))
        }
        copies = max(1, size // max(1, elements(args)))
        for index, rank in ranks.items():
            if rank == max(ranks.values()):  # the others broadcast
                args[index] = np.repeat(args[index][None], copies, 0)
        if ranks and self._axis >= 0:
            position = info._positions[info.along]
            args[position] = (
                (self._axis + 1,) if is_several(info.args[position]) else self._axis + 1
            )
        return replace(self.small, args=tuple(args))
