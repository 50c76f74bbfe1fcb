"""A tensor's shape and dtype, without its data."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .dims import Dim, Shape, UnknownSizeError
from .dtypes import DType, as_dtype, is_numeric


class TensorSpec:
    """What inference knows of a tensor.

    A dimension is an int, a name, or None if it is unknown. The shape is None if the rank is
    unknown. Two specs are equal if their shapes and dtypes are.
    """

    __slots__ = ("_dtype", "_shape", "_value")

    def __init__(
        self, shape: Iterable[int | str | None] | None, dtype: Any, value: Any = None
    ) -> None:
        if isinstance(shape, int | str):
            raise TypeError(f"a shape is a tuple, such as ({shape!r},), or None; got {shape!r}")
        self._shape = None if shape is None else tuple(map(_dimension, shape))
        self._dtype = as_dtype(dtype)
        if dtype is None or not is_numeric(self._dtype):
            raise TypeError(f"a TensorSpec needs a numeric dtype; got {dtype!r}")
        if value is not None and np.ma.isMaskedArray(value):
            raise TypeError("a TensorSpec cannot keep the mask of its value; use .filled(value)")
        self._value: Any = None if value is None else np.asarray(value, self._dtype)
        if self._value is not None and self._value.shape != self._shape:
            raise ValueError(f"the value has the shape {self._value.shape}, not {self._shape}")

    @classmethod
    def _lazy(
        cls, shape: Shape | None, dtype: DType, value: Callable[[], Any] | None
    ) -> TensorSpec:
        spec = cls(shape, dtype)
        spec._value = value
        return spec

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def value(self) -> Any:
        """The array, if the inputs that it needs are known; else None. It is computed when read."""
        if callable(self._value):
            self._value = self._value()
        return self._value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return NotImplemented
        return self._shape == other._shape and self._dtype == other._dtype

    def __hash__(self) -> int:
        return hash((self._shape, self._dtype))

    def __repr__(self) -> str:
        return f"TensorSpec({self._shape}, {self._dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, (self._shape, self._dtype, self.value)


def _dimension(size: Any) -> int | str | None:
    if isinstance(size, Dim):
        return size.name
    if size is None or isinstance(size, str):
        return size
    if operator.index(size) < 0:
        raise ValueError(f"a dimension cannot be {size}; write None if it is unknown")
    return operator.index(size)


class Shaped:
    """A dtype, and a shape that may hold Dims or be unknown. Rules see tensors as this."""

    __slots__ = ("dtype", "sizes")

    def __init__(self, sizes: Shape | None, dtype: DType) -> None:
        self.sizes = sizes
        self.dtype = dtype

    @property
    def shape(self) -> Shape:
        if self.sizes is None:
            raise UnknownSizeError("this needs a tensor's rank, which inference does not know")
        return self.sizes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d tensor")
        return operator.index(self.shape[0])

    def _no_data(self, *_: object, **__: object) -> NoReturn:
        raise UnknownSizeError("a rule for shapes cannot read a tensor's values")

    __array__ = __getitem__ = __index__ = __bool__ = _no_data

    def __repr__(self) -> str:
        sizes = "unknown rank" if self.sizes is None else ", ".join(map(str, self.sizes))
        return f"{self.dtype}[{sizes}]"


def sizes_of(value: Any) -> Shape | None:
    """The shape of an array, a NumPy scalar or a traced value. None if the rank is unknown."""
    sizes: Shape | None = value.sizes if isinstance(value, Shaped) else value.shape
    return sizes


def shaped(value: Any) -> Shaped:
    return Shaped(sizes_of(value), as_dtype(value.dtype))
