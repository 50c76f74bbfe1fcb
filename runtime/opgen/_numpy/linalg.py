"""Linear algebra: square matrices, and the cross product."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import Dim, differ
from .._core.numpy_ops import ops
from .._core.trace import as_array
from .layout import moveaxis, stack, swapaxes
from .registry import implements, lacks_rank, tensor


def _square(a: Any, *others: Any) -> Any:
    """The matrices `a`, in the dtype that NumPy gives for them and the other operands."""
    a = tensor(a)
    if not lacks_rank(a) and (a.ndim < 2 or differ(*a.shape[-2:])):
        raise np.linalg.LinAlgError(f"the last two axes must be square, but the shape is {a.shape}")
    dtypes = [np.linalg.inv(np.ones((0, 0), each.dtype)).dtype for each in (a, *others)]
    return cast(a, np.result_type(*dtypes))


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    b = tensor(b)
    a = _square(a, b)
    b = cast(b, a.dtype)
    if unranked := [*filter(lacks_rank, (a, b))]:
        return unranked[0]
    if b.ndim == 0 or differ(a.shape[-1], b.shape[-2:][0]):
        raise ValueError(f"solve: the shapes {a.shape} and {b.shape} do not fit")
    return ops.solve(a, b[:, None])[..., 0] if b.ndim == 1 else ops.solve(a, b)


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = _square(a)
    if lacks_rank(a):
        return a
    steps = ops.arange(a.shape[-1])
    return ops.solve(a, cast(steps[:, None] == steps, a.dtype))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    return ops.det(_square(a))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    result = type(np.linalg.slogdet(np.ones((0, 0))))  # NumPy does not export SlogdetResult
    return result(*ops.slogdet(_square(a)))


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = _square(a)
    return swapaxes(ops.cholesky(swapaxes(a, -1, -2)), -1, -2) if upper else ops.cholesky(a)


def _components(vectors: Any) -> list[Any]:
    """An unknown size counts as 3, since NumPy has deprecated 2."""
    size = vectors.shape[-1]
    if not isinstance(size, Dim) and size not in (2, 3):
        raise ValueError(f"a cross product needs vectors of 2 or 3 elements, not {size}")
    return [vectors[..., index] for index in range(3 if isinstance(size, Dim) else size)]


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    dtype = np.promote_types(a.dtype, b.dtype)
    if unranked := [*filter(lacks_rank, (a, b))]:
        return cast(unranked[0], dtype)
    left, right = _components(cast(a, dtype)), _components(cast(b, dtype))
    # NumPy's version decides whether vectors of 2 elements warn or raise.
    is_planar = np.cross(np.ones(len(left), dtype), np.ones(len(right), dtype)).ndim == 0

    def product(i: int, j: int) -> Any:
        return left[i] * right[j] if i < len(left) and j < len(right) else 0

    if is_planar:
        return as_array(product(0, 1) - product(1, 0))
    return stack([product(i, j) - product(j, i) for i, j in ((1, 2), (2, 0), (0, 1))], axisc)


@implements(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    for each in map(tensor, (x1, x2)):
        if not lacks_rank(each) and differ(size := each.shape[axis], 3):
            raise ValueError(f"linalg.cross needs vectors of 3 elements, not {size}")
    return cross(x1, x2, axis=axis)
