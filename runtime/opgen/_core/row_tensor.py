"""An array that is zero outside some rows: the gradient of a table whose rows were gathered."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from .._engine import RowsBase
from .dims import Dim, Shape, differ
from .dtypes import DType, as_dtype, is_inexact, is_numeric
from .foreign import as_plain, is_masked
from .numpy_ops import ops
from .trace import Traced


class RowTensor(RowsBase, NDArrayOperatorsMixin):
    """An array of `dense_shape` that has `values[i]` in the row `indices[i]`, and zeros elsewhere.

    Rows with the same index add up. Sums of two, and products with a scalar, are RowTensors again,
    and `dense += self` touches only those rows. Other arithmetic works on `np.asarray(self)`.
    If `indices` or `values` are traced, the constructor gives the dense traced array.
    """

    __module__ = "opgen"  # for pickles
    __slots__ = ("_indices", "_shape", "_values")
    _indices: NDArray[np.intp]
    _values: NDArray[Any]
    _shape: tuple[int, ...]

    def __new__(cls, indices: Any, values: Any, dense_shape: Sequence[int]) -> Any:
        indices, values = _array(indices, "indices"), _array(values, "values")
        shape = _checked_shape(dense_shape)
        if indices.size == 0:  # NumPy makes floats of an empty list
            indices = indices.astype(np.intp)
        if indices.dtype.kind not in "iu":
            raise TypeError(f"RowTensor: 'indices' must be integers, not {indices.dtype}")
        if indices.ndim != 1:
            raise ValueError(f"RowTensor: 'indices' must be a vector, not of shape {indices.shape}")
        expected = (*indices.shape, *shape[1:])
        if values.ndim != len(shape) or any(map(differ, values.shape, expected)):
            raise ValueError(
                f"RowTensor: 'values' must have a row for each index, and so the shape {expected}, "
                f"not {values.shape}"
            )
        if isinstance(indices, Traced) or isinstance(values, Traced):
            return ops.scatter_add(values, (indices,), shape)
        shape = tuple(map(operator.index, shape))
        return _unchecked(_from_the_start(indices, shape[0]), values, shape)

    @property
    def indices(self) -> NDArray[np.intp]:
        """The row of each of the `values`. None is negative, and some may be repeated."""
        return self._indices

    @property
    def values(self) -> NDArray[Any]:
        return self._values

    @property
    def dense_shape(self) -> tuple[int, ...]:
        return self._shape

    shape = dense_shape

    @property
    def dtype(self) -> DType:
        return np.dtype(self._values.dtype)

    def astype(self, dtype: Any) -> RowTensor:
        """The same rows in another dtype."""
        dtype = as_dtype(dtype)
        if not is_numeric(dtype):
            raise TypeError(f"RowTensor: cannot hold {dtype}, which is not a dtype of numbers")
        # Parts that are cut to integers one by one would have another sum.
        rows = self if is_inexact(dtype) and is_inexact(self.dtype) else self._merged()
        return rows._with(rows._values.astype(dtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("RowTensor: its dense form is a new array, so copy cannot be False")
        dense, rows = np.zeros(self._shape, self.dtype if dtype is None else dtype), self._merged()
        dense[rows._indices] = rows._values
        return dense

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(each, RowTensor) for each in (*written, options.get("where"))):
            return NotImplemented
        if method == "__call__" and (found := _by_rows(ufunc, inputs, options)) is not None:
            return found
        dense = (np.asarray(each) if isinstance(each, RowTensor) else each for each in inputs)
        return getattr(ufunc, method)(*dense, **options)

    def __iadd__(self, other: Any) -> Any:
        """Leaves `a += b` to Python, which makes it `a = a + b`."""
        return NotImplemented

    __isub__ = __imul__ = __itruediv__ = __iadd__

    def __reduce__(self) -> tuple[Any, ...]:
        return RowTensor, (self._indices, self._values, self._shape)

    def __repr__(self) -> str:
        return f"RowTensor({self._indices!r}, {self._values!r}, {self._shape})"

    def _with(self, values: Any) -> RowTensor:
        return _unchecked(self._indices, values, self._shape)

    def _merged(self) -> RowTensor:
        """The same array with each index once. Narrow floats are summed in float64."""
        distinct, places = np.unique(self._indices, return_inverse=True)
        if len(distinct) == len(places):
            return self
        wide = np.promote_types(self.dtype, float) if is_inexact(self.dtype) else self.dtype
        sums = np.zeros((len(distinct), *self._shape[1:]), wide)
        np.add.at(sums, places, self._values.astype(wide, copy=False))
        return _unchecked(distinct, sums.astype(self.dtype, copy=False), self._shape)

    @staticmethod
    def _joined(parts: Sequence[RowTensor]) -> RowTensor:
        """The sum of RowTensors of one shape, in new arrays."""
        indices = np.concatenate([part._indices for part in parts])
        values = np.concatenate([part._values for part in parts])
        return _unchecked(indices, values, parts[0]._shape)


def _unchecked(indices: Any, values: Any, shape: tuple[int, ...]) -> RowTensor:
    rows = RowsBase.__new__(RowTensor)
    rows._indices, rows._values, rows._shape = indices, values, shape
    return rows


def _array(value: Any, name: str) -> Any:
    if isinstance(value, Traced):
        return value
    if is_masked(value):
        raise TypeError(f"RowTensor: '{name}' is a masked array; fill it with .filled(value)")
    array = np.asarray(as_plain(value, f"RowTensor: '{name}'", "but must be an array"))
    if not is_numeric(array.dtype):
        raise TypeError(f"RowTensor: '{name}' must hold numbers, not {array.dtype}")
    return array


def _checked_shape(given: Any) -> Shape:
    try:
        shape = tuple(size if isinstance(size, Dim) else operator.index(size) for size in given)
    except TypeError:
        raise TypeError(
            f"RowTensor: 'dense_shape' must be a tuple of ints, not {given!r}"
        ) from None
    if not shape or any(type(size) is int and size < 0 for size in shape):
        raise ValueError(f"RowTensor: 'dense_shape' must be a shape with rows, not {shape}")
    return shape


def _from_the_start(indices: Any, count: int) -> Any:
    """Indices that are not negative, so that each row has only one."""
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -count <= index < count:
            raise IndexError(f"RowTensor: the index {index} is out of range for {count} rows")
    indices = indices.astype(np.intp)
    indices[indices < 0] += count
    return indices


def _is_scalar(value: Any) -> bool:
    is_number = isinstance(value, int | float | complex | np.generic)
    return is_number or (type(value) is np.ndarray and value.ndim == 0)


def _by_rows(ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    """The ufunc's result, if it takes no dense form of a RowTensor to find it. Else None."""
    first, last = inputs[0], inputs[-1]
    if ufunc is np.add or ufunc is np.subtract:
        if options.keys() == {"out"} and options["out"][0] is first:
            return _updated(ufunc, first, last)
        return None if options else _combined(ufunc, first, last)
    if options:
        return None
    if ufunc in (np.negative, np.positive, np.conjugate):
        return first._with(ufunc(first._values))
    if ufunc in (np.multiply, np.divide) and _is_scalar(last):
        return first._with(ufunc(first._values, last))
    if ufunc is np.multiply and _is_scalar(first):
        return last._with(first * last._values)
    return None


def _combined(ufunc: np.ufunc, first: Any, last: Any) -> RowTensor | None:
    """The sum or difference of two RowTensors, or of one and the 0 that `sum` starts from."""
    if _is_scalar(first):
        return last._with(ufunc(first, last._values)) if first == 0 else None
    if _is_scalar(last):
        return first._with(ufunc(first._values, last)) if last == 0 else None
    if not (isinstance(first, RowTensor) and isinstance(last, RowTensor)):
        return None
    if first._shape != last._shape:
        raise ValueError(f"RowTensor: cannot {ufunc.__name__} {first._shape} and {last._shape}")
    zero = np.zeros((), first.dtype)  # promotes the values before it negates them
    return RowTensor._joined([first, last._with(ufunc(zero, last._values))])


def _updated(ufunc: np.ufunc, target: Any, rows: RowTensor) -> Any:
    """`target += rows` or `target -= rows`."""
    if type(target) not in (np.ndarray, np.memmap) or target.shape != rows._shape:
        return None
    rows = rows._merged()
    picked = target[rows._indices]
    target[rows._indices] = ufunc(picked, rows._values, out=picked)
    return target
