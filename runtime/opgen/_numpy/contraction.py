"""Products that sum over axes. All of them come down to one batched matrix product."""

from __future__ import annotations

import math
import string
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._calls.operands import cast
from .._core.dims import broadcast_shapes, differ
from .._core.dtypes import as_dtype
from .._core.numpy_ops import ops
from .._core.trace import Traced, as_scalar
from .arithmetic import common_dtype, loop_operands, promoted
from .indexing import diagonal
from .layout import broadcast_to, moveaxis, ravel, reshape, transpose
from .reductions import sum_
from .registry import axes_of, implements, lacks_rank, tensor

_Labelled = tuple[Any, list[Hashable]]


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /, *, dtype: Any = None) -> Any:
    (a, b), _ = loop_operands(np.matmul, (tensor(x1), tensor(x2)), dtype)
    if unranked := [*filter(lacks_rank, (a, b))]:
        return unranked[0]
    if 0 in (a.ndim, b.ndim) or differ(a.shape[-1], b.shape[-2:][0]):
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    product = ops.matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    if 1 not in (a.ndim, b.ndim):
        return product
    return as_scalar(product[(..., *(0 if each.ndim == 1 else slice(None) for each in (a, b)))])


def _product(a: Any, b: Any) -> Any:
    """matmul for operands of one dtype, which it keeps as np.dot does, even for bfloat16."""
    return cast(matmul(a, b), a.dtype)


@implements(np.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1, dtype: Any = None) -> Any:
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    a = np.conjugate(a) if a.dtype.kind == "c" else a
    return as_scalar(matmul(a[..., None, :], b[..., None], dtype=dtype)[..., 0, 0])


@implements(np.matvec)
def matvec(x1: Any, x2: Any, /, *, dtype: Any = None) -> Any:
    return matmul(x1, tensor(x2)[..., None], dtype=dtype)[..., 0]


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return cast(vecdot(ravel(a), ravel(b)), common_dtype(tensor(a), tensor(b)))


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = promoted(tensor(a), tensor(b))
    if unranked := [*filter(lacks_rank, (a, b))]:
        return unranked[0]
    given = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    left, right = axes_of(given[0], a.ndim), axes_of(given[1], b.ndim)
    if len(left) != len(right) or any(
        differ(a.shape[i], b.shape[j]) for i, j in zip(left, right, strict=True)
    ):
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit along {left} and {right}")
    shared = dict(zip(right, left, strict=True))
    ours: list[Hashable] = [*range(a.ndim)]
    theirs: list[Hashable] = [shared.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    return _pair((a, ours), (b, theirs), [label for label in ours + theirs if label not in left])[0]


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = promoted(tensor(a), tensor(b))
    if lacks_rank(a) or lacks_rank(b) or 0 in (a.ndim, b.ndim):
        return a * b
    return _product(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return dot(a, b) if 0 in (np.ndim(a), np.ndim(b)) else as_scalar(tensordot(a, b, (-1, -1)))


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    return ravel(a)[:, None] * ravel(b)


@implements(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, dtype: Any = None, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        return einsum(*_with_a_string(subscripts, *operands), dtype=dtype)
    arrays = promoted(*map(tensor, operands))
    arrays = arrays if dtype is None else [cast(array, as_dtype(dtype)) for array in arrays]
    if unranked := [*filter(lacks_rank, arrays)]:
        return unranked[0]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(arrays):
        raise ValueError(f"einsum: '{subscripts}' names {len(terms)} operands, not {len(arrays)}")
    labelled = [(a, _labels(term, a.ndim)) for a, term in zip(arrays, terms, strict=True)]
    counts = Counter(label for _, labels in labelled for label in labels)
    dots = sum(isinstance(label, int) for label in counts)
    if not arrow:
        output = "..." + "".join(
            sorted(k for k, n in counts.items() if n == 1 and isinstance(k, str))
        )
    wanted = _labels(output, dots + len(output.replace("...", "")))
    if len(set(wanted)) < len(wanted) or not set(wanted) <= counts.keys():
        raise ValueError(f"einsum: the result of '{subscripts}' has a repeated or unknown label")
    result, *rest = map(_without_repeats, labelled)
    for index, other in enumerate(rest):
        later = [label for _, labels in rest[index + 1 :] for label in labels]
        result = _pair(result, other, wanted + later)
    array, labels = _summed(result, wanted)
    array = cast(transpose(array, [*map(labels.index, wanted)]), arrays[0].dtype)
    if not wanted:
        return array[()]
    is_diagonal = not rest and len(wanted) == len(counts) < arrays[0].ndim
    if is_diagonal and isinstance(array, Traced):  # a writable view, unlike np.diagonal's
        array.memory = arrays[0].region().view(_picked, subscripts)
    return array


def _picked(array: Any, subscripts: str) -> Any:
    return np.einsum(subscripts, array)


def _with_a_string(*given: Any) -> tuple[Any, ...]:
    """Converts einsum's form with a list of numbers after each operand to the string form."""
    letters = string.ascii_uppercase + string.ascii_lowercase

    def term(numbers: Any) -> str:
        return "".join("..." if number is Ellipsis else letters[number] for number in numbers)

    output = f"->{term(given[-1])}" if len(given) % 2 else ""
    return ",".join(map(term, given[1::2])) + output, *given[:-1:2]


def _labels(term: str, rank: int) -> list[Hashable]:
    """A label for each axis. Those under '...' are numbered from the end, so they broadcast."""
    before, dots, after = term.partition("...")
    spare = rank - len(before + after)
    if spare < 0 or (spare and not dots) or not all(map(str.isalpha, before + after)):
        raise ValueError(f"einsum: '{term}' does not describe an array of rank {rank}")
    return [*before, *range(-spare, 0), *after]


def _without_repeats(operand: _Labelled) -> _Labelled:
    array, labels = operand
    while repeated := [label for label, count in Counter(labels).items() if count > 1]:
        first, second = [axis for axis, label in enumerate(labels) if label == repeated[0]][:2]
        if differ(array.shape[first], array.shape[second]):
            raise ValueError(f"einsum: the axes labelled '{repeated[0]}' differ in {array.shape}")
        array = diagonal(array, 0, first, second)
        labels = [each for axis, each in enumerate(labels) if axis not in (first, second)]
        labels.append(repeated[0])
    return array, labels


def _summed(operand: _Labelled, needed: Sequence[Hashable]) -> _Labelled:
    array, labels = operand
    if axes := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        array = sum_(array, axes, array.dtype)
    return array, [label for label in labels if label in needed]


def _pair(left: _Labelled, right: _Labelled, needed: Sequence[Hashable]) -> _Labelled:
    a, ours = _summed(left, [*needed, *right[1]])
    b, theirs = _summed(right, [*needed, *ours])
    batch = [label for label in ours if label in theirs and label in needed]
    summed = [label for label in ours if label not in needed]
    rows = [label for label in ours if label not in theirs]
    columns = [label for label in theirs if label not in ours]
    a = transpose(a, [*map(ours.index, batch + summed + rows)])
    b = transpose(b, [*map(theirs.index, batch + summed + columns)])
    start, end = len(batch), len(batch + summed)
    inner_shape = broadcast_shapes(a.shape[start:end], b.shape[start:end])

    def matrices(array: Any) -> Any:
        outer_shape, free = array.shape[:start], array.shape[end:]
        if array.shape[start:end] != inner_shape:
            array = broadcast_to(array, outer_shape + inner_shape + free)
        return reshape(array, (*outer_shape, math.prod(inner_shape), math.prod(free)))

    product = _product(moveaxis(matrices(a), -1, -2), matrices(b))
    shape = product.shape[:start] + a.shape[end:] + b.shape[end:]
    return reshape(product, shape), batch + rows + columns
