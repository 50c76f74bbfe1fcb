"""The derivatives of a determinant, of any order. They hold for singular matrices too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import precision


def along(a: Any, directions: Sequence[Any]) -> Any:
    """The matrix of the cofactors of `a`, differentiated once along each direction."""
    with np.errstate(all="ignore"):
        return _along(a.astype(precision.wide(a.dtype)), directions).astype(a.dtype)


def _along(a: Any, directions: Sequence[Any]) -> Any:
    size = a.shape[-1]
    if not directions and size:
        return _by_inverse(a)
    if len(directions) == 1 < size:
        return _by_singular_values(a, *directions)
    total = np.zeros(np.broadcast_shapes(a.shape, *(each.shape for each in directions)), a.dtype)
    if len(directions) >= size:  # a cofactor is a polynomial of the degree size - 1
        return total
    # It is linear in each row but its own, so its derivative is a sum with one row replaced.
    *others, last = directions
    for is_row in np.eye(size, dtype=bool)[..., None]:
        moves = np.any(is_row & (last != 0), (-2, -1), keepdims=True)
        if moves.any():
            term = _along(np.where(is_row, last, a), [np.where(is_row, 0, e) for e in others])
            total += np.where(moves & ~is_row, term, 0)
    return total


def _by_inverse(a: Any) -> Any:
    """det(a) * inv(a).T, where both are in range. A tiny pivot is in both, and cancels."""
    determinant = np.linalg.det(a)[..., None, None]
    is_regular = abs(determinant) >= np.finfo(a.dtype).tiny
    found = determinant * np.linalg.inv(np.where(is_regular, a, np.eye(a.shape[-1]))).mT
    failed = ~np.all(is_regular & np.isfinite(found), (-2, -1))
    if failed.any():
        found[failed] = _by_singular_values(a[failed])
    return found


def _by_singular_values(a: Any, direction: Any = None) -> Any:
    """Turns `a` into a diagonal matrix, whose cofactors are products that need no division."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    a = np.where(is_finite, a, 0)  # or svd would raise
    # Small singular values are only as exact as the largest, so rows and columns are evened out.
    rows = _scale(a, -1)
    columns = _scale(a / rows, -2)
    u, values, vh = np.linalg.svd(a / rows / columns)
    # Products are sums of logarithms, since a part of one may overflow where the whole does not.
    logs, is_diagonal = np.log(values)[..., None, :], np.eye(a.shape[-1], dtype=bool)
    if direction is None:
        minors = np.where(is_diagonal, _of_the_others(logs), -np.inf)
    else:
        minors = np.where(is_diagonal, -np.inf, _of_the_others(np.where(is_diagonal, 0, logs)))
    largest = np.nan_to_num(minors.max((-2, -1), keepdims=True))
    inner = np.exp(minors - largest)
    if direction is not None:
        turned = u.conj().mT @ (direction / rows / columns) @ vh.conj().mT
        diagonal = inner @ np.diagonal(turned, 0, -2, -1)[..., None]
        inner = np.where(is_diagonal, diagonal, -inner * turned.mT)
    scales = _of_the_others(np.log(rows).mT).mT + _of_the_others(np.log(columns))
    factor = np.linalg.slogdet(u @ vh).sign[..., None, None] * np.exp(largest + scales)
    return np.where(is_finite, factor * (u.conj() @ inner @ vh.conj()), np.nan)


def _scale(a: Any, axis: int) -> Any:
    largest = abs(a).max(axis, keepdims=True)
    return np.where(largest < np.finfo(a.dtype).tiny, 1, largest)


def _of_the_others(terms: Any) -> Any:
    """For each term of a row, the sum of the others. It subtracts nothing, as one may be -inf."""
    sums = np.zeros_like(terms)
    sums[..., 1:] = np.cumsum(terms[..., :-1], -1)
    sums[..., :-1] += np.cumsum(terms[..., :0:-1], -1)[..., ::-1]
    return sums
