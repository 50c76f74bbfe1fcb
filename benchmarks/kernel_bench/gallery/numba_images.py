"""Numba's kernels for the gallery's images.yaml. See with_numba.py for their form."""

import math

import numpy as np
from numba import prange
from numpy import float32 as real

from ..libraries.with_numba import PADDING, Array, add_up, helper, kernel, share
from . import constants as c
from .numba_vectors import add_scaled, dot


@kernel
def conv2d(image: Array, weights: Array, y: Array) -> None:
    for n in prange(len(y)):
        for i in range(y.shape[1]):
            y[n, i] = 0
            for a in range(weights.shape[0]):
                for b in range(weights.shape[1]):
                    add_scaled(y[n, i], weights[a, b], image[n, i + a, b:])


@kernel
def conv2d_backward(
    image: Array, weights: Array, y: Array, dy: Array, dimage: Array, dweights: Array
) -> None:
    partial, width = np.zeros((len(y), weights.size + PADDING), real), y.shape[2]
    for n in prange(len(y)):
        dimage[n] = 0
        for i in range(y.shape[1]):
            for b in range(weights.shape[1]):
                for a in range(weights.shape[0]):
                    add_scaled(dimage[n, i + a, b : b + width], weights[a, b], dy[n, i])
                    partial[n, a * weights.shape[1] + b] += dot(dy[n, i], image[n, i + a, b:])
    add_up(partial, dweights.reshape(-1))


@kernel
def max_pool(image: Array, y: Array) -> None:
    for n in prange(len(y)):
        for i in range(y.shape[1]):
            for j in range(y.shape[2]):
                peak = image[n, c.POOL * i, c.POOL * j]
                for a in range(c.POOL):
                    for b in range(c.POOL):
                        peak = max(peak, image[n, c.POOL * i + a, c.POOL * j + b])
                y[n, i, j] = peak


@kernel
def max_pool_backward(image: Array, y: Array, dy: Array, dimage: Array) -> None:
    """For sides that the size of the pool divides."""
    for n in prange(len(y)):
        for i in range(image.shape[1]):
            peaks, given = y[n, i // c.POOL], dy[n, i // c.POOL]
            for j in range(peaks.size):
                peak, slope = peaks[j], given[j]
                for b in range(c.POOL):
                    at = np.uint64(c.POOL * j + b)
                    dimage[n, i, at] = slope if image[n, i, at] == peak else real(0)


@helper
def cell(place: float, size: int) -> tuple[np.uint32, np.uint32, float]:
    """The pixels on either side, and how far the place is between them."""
    place = min(max(place, real(0)), real(size - 1))
    first = min(np.int32(place), np.int32(size - 2))
    return np.uint32(first), np.uint32(first + 1), place - real(first)


@kernel
def bilinear(image: Array, row: Array, column: Array, y: Array) -> None:
    h, w = image.shape
    for n in prange(y.size):
        (north, south, down), (west, east, across) = cell(row[n], h), cell(column[n], w)
        top = image[north, west] + across * (image[north, east] - image[north, west])
        bottom = image[south, west] + across * (image[south, east] - image[south, west])
        y[n] = top + down * (bottom - top)


@kernel
def bilinear_backward(
    image: Array, row: Array, column: Array, y: Array, dy: Array,
    threads: int, dimage: Array, drow: Array, dcolumn: Array,
) -> None:  # fmt: skip
    h, w = image.shape
    partial = np.zeros((threads, h, w), real)
    for part in prange(threads):
        for n in range(*share(part, threads, y.size)):
            (north, south, down), (west, east, across) = cell(row[n], h), cell(column[n], w)
            upper = image[north, east] - image[north, west]
            lower = image[south, east] - image[south, west]
            rise = image[south, west] - image[north, west] + across * (lower - upper)
            dtop, dbottom = dy[n] * (real(1) - down), dy[n] * down
            drow[n] = dy[n] * rise if 0 <= row[n] <= h - 1 else real(0)
            dcolumn[n] = dtop * upper + dbottom * lower if 0 <= column[n] <= w - 1 else real(0)
            partial[part, north, west] += dtop * (real(1) - across)
            partial[part, north, east] += dtop * across
            partial[part, south, west] += dbottom * (real(1) - across)
            partial[part, south, east] += dbottom * across
    add_up(partial.reshape(threads, -1), dimage.reshape(-1))


@helper
def edges(above: Array, level: Array, below: Array, j: int) -> tuple[float, float]:
    left, middle, right = np.uint64(j), np.uint64(j + 1), np.uint64(j + 2)
    falling, rising = below[right] - above[left], above[right] - below[left]
    gx = falling + rising + real(2) * (level[right] - level[left])
    return gx, falling - rising + real(2) * (below[middle] - above[middle])


@kernel
def sobel(image: Array, y: Array) -> None:
    for i in prange(len(y)):
        above, level, below = image[i], image[i + 1], image[i + 2]
        for j in range(y.shape[1]):
            gx, gy = edges(above, level, below, j)
            y[i, j] = math.sqrt(gx * gx + gy * gy)


@kernel
def sobel_backward(image: Array, y: Array, dy: Array, threads: int, dimage: Array) -> None:
    """A thread keeps the slopes of its last three rows, with two zeros at each end."""
    h, w = y.shape
    for part in prange(threads):
        by_x, by_y = np.zeros((3, w + 4), real), np.zeros((3, w + 4), real)
        start, end = share(part, threads, h + 2)
        first, stop = np.int64(start), np.int64(end)
        for i in range(max(first - 2, 0), stop):
            new_x, new_y = by_x[i % 3, 2:], by_y[i % 3, 2:]
            if i < h:
                above, level, below, strength, given = (
                    image[i],
                    image[i + 1],
                    image[i + 2],
                    y[i],
                    dy[i],
                )
                for j in range(w):
                    gx, gy = edges(above, level, below, j)
                    scale = given[j] / strength[j]
                    scale = scale if strength[j] > 0 else real(0)
                    new_x[j], new_y[j] = gx * scale, gy * scale
            else:
                new_x[:], new_y[:] = 0, 0
            if i >= first:
                x0, x1, x2 = by_x[(i - 2) % 3], by_x[(i - 1) % 3], by_x[i % 3]
                y0, y2, slopes = by_y[(i - 2) % 3], by_y[i % 3], dimage[i]
                for j in range(w + 2):
                    slopes[j] = -edges(x0, x1, x2, j)[0] - edges(y0, y0, y2, j)[1]
