"""Solving with a matrix's factors, and the gradients that do so. Those can be traced."""

import math
from typing import Any

import numpy as np

from . import ops


def solve(a: Any, b: Any) -> Any:
    """Beside one matrix, a stack of right sides is a single wide one, so it is factored once."""
    if a.ndim > 2 or b.ndim == 2:
        return np.linalg.solve(a, b)
    columns = np.moveaxis(b, -2, 0)
    found = np.linalg.solve(a, columns.reshape(len(a), math.prod(columns.shape[1:])))
    return np.moveaxis(found.reshape(columns.shape), 0, -2)


def through_cholesky(lower: Any, cotangent: Any) -> Any:
    """The transpose of dL = L @ (halved * (inv(L) @ dA @ inv(L).H)), for a Hermitian dA."""
    size, upper = lower.shape[-1], lower.mT
    halved = (np.tri(size) - np.eye(size) / 2).astype(lower.dtype)
    inner = halved * ops._matmul(upper, np.tril(cotangent))
    whole = ops._solve(upper, ops._solve(upper, inner).mT.conj())
    return (whole + whole.mT.conj()) / 2


def through_slogdet(a: Any, sign: Any, of_sign: Any, of_logarithm: Any) -> Any:
    """A singular matrix gets NaN, and does not stop the others of its stack."""
    weight = of_logarithm
    if a.dtype.kind == "c":  # the sign turns with the imaginary part of log(det(a))
        turn = of_sign * sign
        weight = weight + (turn - turn.conj()) / 2
    is_singular, identity = (sign == 0)[..., None, None], np.eye(a.shape[-1], dtype=a.dtype)
    inverse = ops._solve(np.where(is_singular, identity, a), identity)
    return weight[..., None, None] * np.where(is_singular, np.nan, inverse.mT)
