"""An op with its attributes filled in, which other libraries can apply as they do a ufunc."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.op import Op
from .._core.info import Arg, core_of, is_several, is_tensor, loops
from .._core.trace import tensors_in, with_tensors
from .._engine import packed
from .ownership import is_new


def flat_tensors(op: Op, args: Sequence[Any]) -> list[Any]:
    """A flat list of the tensors among an op's arguments, without those that are None."""
    return tensors_in([args[index] for index in op.info._tensors if args[index] is not None])


class BoundOp:
    """An op with fixed attributes, called with its `flat_tensors`. It keeps no tensor alive."""

    signature = identity = None  # as on a ufunc, like `nin`, `nout` and `nargs`

    def __init__(self, op: Op, args: Sequence[Any]) -> None:
        self.op = op
        self.template = with_tensors(op.info, lambda _: ..., args)
        # Prefix the name: pandas and others dispatch on it, and would run their own `add` for an op
        # called so.
        self.__name__ = f"opgen.{op.info.name}"
        self.nin, self.nout = len(flat_tensors(op, args)), len(op.info.returns)
        self.nargs = self.nin + self.nout

    def __repr__(self) -> str:
        return repr(self.op)

    def __call__(self, *tensors: Any, out: Any = None) -> Any:
        """Gives new arrays, as a ufunc does: the caller wraps them, and may write to them."""
        found: Any = self.op(*self.arguments(tensors), out)
        results = [found] if self.nout == 1 else [*found]
        del found  # so that only the list holds them, which is_new checks
        for index in range(self.nout):
            is_out = any(results[index] is target for target in tensors_in([out]))
            if isinstance(results[index], np.ndarray) and not (is_out or is_new(results, index)):
                results[index] = results[index].copy(order="K")
        return packed(results)

    @property
    def parameters(self) -> list[Arg]:
        """The argument that each tensor belongs to."""
        info = self.op.info
        return [
            info.args[index]
            for index in info._tensors
            for place in tensors_in([self.template[index]])
            if place is not None
        ]

    def arguments(self, tensors: Sequence[Any]) -> list[Any]:
        """Undoes `flat_tensors`."""
        remaining = iter(tensors)
        return with_tensors(self.op.info, lambda _: next(remaining), self.template)

    def label(self, position: int) -> str:
        """The start of an error message about a tensor: the op's name and the argument's."""
        return f"{self.op.info.name}: '{self.parameters[position].name}'"

    @property
    def leader(self) -> int:
        """The position of the first tensor with a core dimension, on which `along` counts."""
        return next((at for at, arg in enumerate(self.parameters) if core_of(arg.dims)), 0)

    @property
    def axis(self) -> Any:
        """The one axis that `along` gives: a number or a name."""
        info = self.op.info
        given = self.template[info._positions[info.along]]
        if isinstance(given, tuple) and len(given) != 1:
            raise ValueError(f"{info.name}: '{info.along}' must name exactly one axis, not {given}")
        return given[0] if isinstance(given, tuple) else given

    @property
    def axis_name(self) -> str | None:
        """The name of a dimension, if `along` gives one."""
        axis = self.axis if self.op.info.along else None
        return axis if isinstance(axis, str) else None

    def along_axis(self, axis: int) -> BoundOp:
        """The same op with another value for `along`, if it has that."""
        info, args = self.op.info, list(self.template)
        if info.along:
            position = info._positions[info.along]
            args[position] = (axis,) if isinstance(args[position], tuple) else axis
        return BoundOp(self.op, args)

    def along_last_axis(self) -> BoundOp:
        """The same op for tensors whose core dimension was moved last."""
        return self.along_axis(-1)


def why_not_by_slices(op: Op) -> str:
    """Why the op cannot be applied slice by slice, or "" if it can.

    It can if each slice of the results comes from the same slice of the tensors.
    """
    info = op.info
    if not info.returns or not all(is_tensor(r) and not is_several(r) for r in info.returns):
        return "the op's returns are not all single tensors"
    if op.is_elementwise:
        return ""
    if any(entry.dims is None for entry in info._tensors_and_returns):
        return "the op takes or returns any shape, so opgen cannot tell which axes it keeps"
    if any(loops(arg.dims) for arg in info.args) and not all(loops(r.dims) for r in info.returns):
        return "a return of the op lacks the loop dimensions"
    return ""
