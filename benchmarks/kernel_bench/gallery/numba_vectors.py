"""Loops over contiguous vectors that the gallery's Numba kernels share."""

import numpy as np
from numpy import float32 as real

from ..libraries.with_numba import Array, helper


@helper
def dot(a: Array, b: Array) -> float:
    total = real(0)
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@helper
def add_scaled(total: Array, scale: float, x: Array) -> None:
    for j in range(total.size):
        total[j] += scale * x[j]


@helper
def transposed(points: Array) -> Array:
    """A row for each coordinate, so that SIMD runs across the points."""
    return np.ascontiguousarray(points.T)


@helper
def squared_distances(point: Array, coordinates: Array, squares: Array) -> None:
    squares[:] = 0
    for axis in range(point.size):
        own, others = point[axis], coordinates[axis]
        for j in range(squares.size):
            squares[j] += (own - others[j]) * (own - others[j])
