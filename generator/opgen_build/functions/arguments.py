"""What a build needs to know of each argument of a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .spelling import constant_text, dtype_name

_WRITTEN_OUT = 8  # a longer tuple of numbers is an array, whose length needs no build of its own
_TYPES = {bool: "bool", int: "int", float: "float", str: "str"}
_OF_TORCH = {"SymBool": "bool", "SymInt": "int", "SymFloat": "float"}  # while it compiles
_DTYPES = frozenset(np.dtype(code).name for code in "?bhiqBHIQefdFD")


class Tensor(NamedTuple):
    dtype: str
    ones: tuple[bool, ...]  # for each core axis, whether its size is 1
    is_number: bool = False  # whether the function would get a number of Python's
    is_array: bool = False  # whether it would get an array, though one with no axes


class Attribute(NamedTuple):
    type: str
    length: int | None = None  # of a short tuple


class Constant(NamedTuple):
    type: str
    text: str


Kind = Tensor | Attribute | Constant
# An axis, as the place of an argument and of its axis, and then another axis or a size.
Axes = tuple[int, ...]
# What picks a build beside the kinds: an attribute by its name, "" for which of all sizes are
# equal, or whether the two that `Axes` names are.
Choice = str | Axes


def are_equal(values: Sequence[Any], axes: Axes) -> bool:
    """A size that a compiler has as a symbol equals only itself."""
    a = values[axes[0]].shape[axes[1]]
    b = values[axes[2]].shape[axes[3]] if axes[3:] else axes[2]
    return a == b if type(a) is type(b) is int else a is b


def key_of(value: Any, rank: int | None) -> object:
    """A quick stand-in for `kind_of`: values with equal keys have equal kinds."""
    kind = type(value)
    if kind in _TYPES:
        return kind
    if kind is not np.ndarray:
        return kind_of(value, rank, "")
    shape = value.shape
    return value.dtype, len(shape), 1 in shape and tuple(size == 1 for size in shape)


def kind_of(value: Any, rank: int | None, label: str) -> Kind:
    """`rank` is the number of core axes, if a signature gives it."""
    if value is None:
        return Constant("any", "None")
    if dtype_name(value):
        return Constant("TypeId", str(constant_text(value)))
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return _tensor(value, rank, label)
    if is_dataset(value) and rank is not None:
        dtypes = [each.dtype for each in value.values() if each.ndim >= rank]
        numeric = [dtype for dtype in dtypes if dtype.name in _DTYPES]
        return Tensor(np.result_type(*numeric or [float]).name, (False,) * rank)
    if isinstance(value, complex):  # which no attribute can be
        return Tensor("complex128", (), is_number=True)
    if name := _type_name(value):
        return Attribute(name)
    if isinstance(value, tuple):
        names = {_type_name(item) for item in value}
        if len(names) == 1 and (name := names.pop()) in ("bool", "int", "float"):
            return Attribute(f"tuple[{name}]", len(value) if len(value) <= _WRITTEN_OUT else None)
        if text := constant_text(value):
            return Constant("any", text)
    hint = "np.array makes an array of it" if isinstance(value, list | tuple) else "pass its parts"
    raise TypeError(
        f"{label} is a {type(value).__name__}, and must be an array, a number, a string, a dtype, "
        f"None or a tuple of those; {hint}"
    )


def is_dataset(value: object) -> bool:
    """Whether it is xarray's Dataset, whose variables all go to one build."""
    return hasattr(type(value), "data_vars")


def _type_name(value: object) -> str:
    if isinstance(value, np.generic):
        return ""
    found = (name for kind, name in _TYPES.items() if isinstance(value, kind))
    return next(found, _OF_TORCH.get(type(value).__name__, ""))


def _dtype_of(value: Any, rank: int | None) -> str:
    if hasattr(value.dtype, "na_value") and hasattr(value.dtype, "numpy_dtype"):  # of pandas
        own = value.dtype.numpy_dtype
        has_nan = rank != 0 and own.kind in "iu" and value.isna().any()  # as a row op gets it
        return "float64" if has_nan else str(own.name)
    return getattr(value.dtype, "name", None) or str(value.dtype).removeprefix("torch.")


def _tensor(value: Any, rank: int | None, label: str) -> Tensor:
    dtype = _dtype_of(value, rank)
    if dtype not in _DTYPES or isinstance(value, np.matrix):
        what = "a np.matrix" if dtype in _DTYPES else dtype
        raise TypeError(f"{label} is {what}, which an op cannot take; convert it first")
    shape = value.shape
    if rank is not None and len(shape) < rank:
        raise ValueError(f"{label} must have at least {rank} axes, but has the shape {shape}")
    core = shape if rank is None else shape[len(shape) - rank :]
    is_number = getattr(value, "stand_in", None) is not None  # traced in place of one
    is_array = rank is None and not shape and isinstance(value, np.ndarray)
    return Tensor(dtype, tuple(bool(size == 1) for size in core), is_number, is_array)
