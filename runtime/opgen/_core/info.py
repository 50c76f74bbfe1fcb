"""What an op declares. Generated `op_info` modules are made of these."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .lazy import cached_property

LOOP = "..."


class _Required:
    def __repr__(self) -> str:
        return "<required>"


REQUIRED: Any = _Required()


def core_of(dims: tuple[str, ...] | None) -> tuple[str, ...]:
    """The core dimensions: the declared ones, without `...`."""
    return dims[dims[:1] == (LOOP,) :] if dims else ()


def is_computed(dim: str) -> bool:
    return not (dim.isidentifier() or dim.isdigit())


def size_of(dim: str, values: Mapping[str, Any]) -> Any:
    """The size that a declared dimension has, given the attributes and the named dimensions.

    The generator has checked that it is plain arithmetic.
    """
    if not is_computed(dim):
        return int(dim) if dim.isdigit() else values[dim]
    return eval(f"({dim})", {"prod": math.prod, **values})


def loops(dims: tuple[str, ...] | None) -> bool:
    return dims is not None and dims[:1] == (LOOP,)


class Arg(NamedTuple):
    name: str
    type: str
    dims: tuple[str, ...] | None = None  # None stands for any shape
    default: Any = REQUIRED
    prim_init: bool = False
    type_cast: tuple[str, ...] = ()
    handler: str = ""
    written: bool = False


class Return(NamedTuple):
    name: str
    type: str
    dims: tuple[str, ...] | None = None
    inplace: str = ""


def is_tensor(entry: Arg | Return) -> bool:
    return "tensor" in entry.type


def is_several(entry: Arg | Return) -> bool:
    """Whether it is a tuple or a list."""
    return "[" in entry.type


class OpInfo:
    """An op's declaration. Each of the `dtype_formats` has the arguments, then the returns."""

    def __init__(
        self,
        name: str,
        *,
        args: tuple[Arg, ...],
        returns: tuple[Return, ...],
        dtype_formats: Sequence[tuple[str, ...]] = (),
        along: str = "",
        dtype_groups: tuple[tuple[str, ...], ...] = (),
        view: bool = False,
        labels: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        examples: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.args = args
        self.returns = returns
        self.dtype_formats = list(dtype_formats)
        self.along = along
        self.dtype_groups = dtype_groups
        self.view = view
        self.labels = dict(labels or {})
        self.metadata = dict(metadata or {})
        self.examples = examples

    def __repr__(self) -> str:
        args = ", ".join(f"{arg.name}: {arg.type}" for arg in self.args)
        return f"<OpInfo {self.name}({args}) -> {', '.join(ret.name for ret in self.returns)}>"

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {arg.name: index for index, arg in enumerate(self.args)}

    @cached_property
    def _tensors(self) -> tuple[int, ...]:
        return tuple(index for index, arg in enumerate(self.args) if is_tensor(arg))

    @cached_property
    def _tensors_and_returns(self) -> tuple[Arg | Return, ...]:
        return (*(self.args[index] for index in self._tensors), *self.returns)

    @cached_property
    def _tensor_returns(self) -> tuple[int, ...]:
        return tuple(index for index, ret in enumerate(self.returns) if is_tensor(ret))

    @cached_property
    def _in_place_returns(self) -> tuple[tuple[int, int], ...]:
        """For each in-place return: its position, and that of the argument that it updates."""
        returns = enumerate(self.returns)
        return tuple((i, self._positions[ret.inplace]) for i, ret in returns if ret.inplace)

    @cached_property
    def _free_numbers(self) -> tuple[int, ...]:
        """The positions of the free numbers: numeric attributes in no axis or dimension."""
        return tuple(
            index
            for index, arg in enumerate(self.args)
            if arg.type in ("float", "int", "number")
            and not arg.handler
            and not self._is_axis_or_in_dims(arg.name)
        )

    def _is_axis_or_in_dims(self, name: str) -> bool:
        dims = " ".join(dim for entry in self._tensors_and_returns for dim in entry.dims or ())
        return name == self.along or (name in dims and name in re.findall(r"\w+", dims))

    @cached_property
    def _written(self) -> tuple[int, ...]:
        return tuple(index for index, arg in enumerate(self.args) if arg.written)

    @cached_property
    def _dimensions(self) -> tuple[str, ...]:
        names = (name for arg in self.args for name in core_of(arg.dims))
        return tuple({n: 0 for n in names if n.isidentifier() and n not in self._positions})
