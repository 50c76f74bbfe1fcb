"""Numba's kernels with reductions. They take 2-D operands, then the arrays to fill."""

import math

import numpy as np
from numba import prange

from ..libraries.with_numba import PADDING, Array, add_up, inline, kernel, share
from . import constants as c


@inline
def row_max(x: Array, i: int) -> float:
    peak = x[i, 0]
    for j in range(x.shape[1]):
        peak = max(peak, x[i, j])
    return peak


@inline
def row_dot(x: Array, y: Array, i: int) -> float:
    total = x.dtype.type(0)
    for j in range(x.shape[1]):
        total += x[i, j] * y[i, j]
    return total


@inline
def mean_and_scale(x: Array, i: int) -> tuple[float, float]:
    real, n = x.dtype.type, x.shape[1]
    total = squares = real(0)
    for j in range(n):
        total += x[i, j]
    mean = total / real(n)
    for j in range(n):
        squares += (x[i, j] - mean) * (x[i, j] - mean)
    return mean, real(1) / math.sqrt(squares / real(n) + real(c.EPS))


@inline
def column_max(x: Array, start: int, stop: int, peak: Array) -> None:
    for j in range(start, stop):
        peak[j] = x[0, j]
    for i in range(x.shape[0]):
        for j in range(start, stop):
            peak[j] = max(peak[j], x[i, j])


@kernel
def softmax(x: Array, y: Array) -> None:
    real = x.dtype.type
    for i in prange(x.shape[0]):
        peak, total = row_max(x, i), real(0)
        for j in range(x.shape[1]):
            e = math.exp(x[i, j] - peak)
            y[i, j] = e
            total += e
        scale = real(1) / total
        for j in range(x.shape[1]):
            y[i, j] *= scale


@kernel
def softmax_backward(y: Array, dy: Array, dx: Array) -> None:
    for i in prange(y.shape[0]):
        total = row_dot(y, dy, i)
        for j in range(y.shape[1]):
            dx[i, j] = (dy[i, j] - total) * y[i, j]


@kernel
def softmax_one_row(x: Array, y: Array) -> None:
    peak, total = x[0, 0], 0.0  # float32 would stall on so long a sum
    for j in prange(x.shape[1]):
        peak = max(peak, x[0, j])
    for j in prange(x.shape[1]):
        e = math.exp(x[0, j] - peak)
        y[0, j] = e
        total += e
    scale = x.dtype.type(1 / total)
    for j in prange(x.shape[1]):
        y[0, j] *= scale


@kernel
def softmax_one_row_backward(y: Array, dy: Array, dx: Array) -> None:
    total = y.dtype.type(0)
    for j in prange(y.shape[1]):
        total += y[0, j] * dy[0, j]
    for j in prange(y.shape[1]):
        dx[0, j] = (dy[0, j] - total) * y[0, j]


@kernel
def softmax_axis0(x: Array, threads: int, y: Array) -> None:
    peak, total = np.empty_like(x[0]), np.empty_like(x[0])
    for part in prange(threads):
        start, stop = share(part, threads, x.shape[1])
        column_max(x, start, stop, peak)
        total[start:stop] = 0
        for i in range(x.shape[0]):
            for j in range(start, stop):
                e = math.exp(x[i, j] - peak[j])
                y[i, j] = e
                total[j] += e
        for j in range(start, stop):
            total[j] = x.dtype.type(1) / total[j]
        for i in range(x.shape[0]):
            for j in range(start, stop):
                y[i, j] *= total[j]


@kernel
def softmax_axis0_backward(y: Array, dy: Array, threads: int, dx: Array) -> None:
    partial, total = np.empty((threads, y.shape[1]), y.dtype), np.empty_like(y[0])
    for part in prange(threads):
        partial[part] = 0
        for i in range(*share(part, threads, y.shape[0])):
            for j in range(y.shape[1]):
                partial[part, j] += y[i, j] * dy[i, j]
    add_up(partial, total)
    for i in prange(y.shape[0]):
        for j in range(y.shape[1]):
            dx[i, j] = (dy[i, j] - total[j]) * y[i, j]


@kernel
def logsumexp(x: Array, y: Array) -> None:
    for i in prange(x.shape[0]):
        peak, total = row_max(x, i), x.dtype.type(0)
        for j in range(x.shape[1]):
            total += math.exp(x[i, j] - peak)
        y[i] = peak + math.log(total)


@kernel
def logsumexp_backward(x: Array, y: Array, dy: Array, dx: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            dx[i, j] = math.exp(x[i, j] - y[i]) * dy[i]


@kernel
def logsumexp_axis0(x: Array, threads: int, y: Array) -> None:
    peak = np.empty_like(y)
    for part in prange(threads):
        start, stop = share(part, threads, x.shape[1])
        column_max(x, start, stop, peak)
        y[start:stop] = 0
        for i in range(x.shape[0]):
            for j in range(start, stop):
                y[j] += math.exp(x[i, j] - peak[j])
        for j in range(start, stop):
            y[j] = peak[j] + math.log(y[j])


@kernel
def logsumexp_axis0_backward(x: Array, y: Array, dy: Array, dx: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            dx[i, j] = math.exp(x[i, j] - y[j]) * dy[j]


@kernel
def rms_norm(x: Array, weight: Array, y: Array) -> None:
    real, n = x.dtype.type, x.shape[1]
    for i in prange(x.shape[0]):
        scale = real(1) / math.sqrt(row_dot(x, x, i) / real(n) + real(c.EPS))
        for j in range(n):
            y[i, j] = x[i, j] * scale * weight[j]


@kernel
def rms_norm_backward(
    x: Array, weight: Array, dy: Array, threads: int, dx: Array, dweight: Array
) -> None:
    real, n = x.dtype.type, x.shape[1]
    partial = np.empty((threads, n + PADDING), x.dtype)
    for part in prange(threads):
        partial[part] = 0
        for i in range(*share(part, threads, x.shape[0])):
            squares = along = real(0)
            for j in range(n):
                squares += x[i, j] * x[i, j]
                along += x[i, j] * dy[i, j] * weight[j]
            scale = real(1) / math.sqrt(squares / real(n) + real(c.EPS))
            along *= scale * scale / real(n)
            for j in range(n):
                partial[part, j] += dy[i, j] * x[i, j] * scale
                dx[i, j] = (dy[i, j] * weight[j] - x[i, j] * along) * scale
    add_up(partial, dweight)


@kernel
def layer_norm(x: Array, weight: Array, bias: Array, y: Array) -> None:
    for i in prange(x.shape[0]):
        mean, scale = mean_and_scale(x, i)
        for j in range(x.shape[1]):
            y[i, j] = (x[i, j] - mean) * scale * weight[j] + bias[j]


@kernel
def layer_norm_backward(
    x: Array, weight: Array, bias: Array, dy: Array, threads: int,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    real, n = x.dtype.type, x.shape[1]
    partial = np.empty((2, threads, n + PADDING), x.dtype)
    for part in prange(threads):
        partial[:, part] = 0
        for i in range(*share(part, threads, x.shape[0])):
            mean, scale = mean_and_scale(x, i)
            total = along = real(0)
            for j in range(n):
                total += dy[i, j] * weight[j]
                along += dy[i, j] * weight[j] * (x[i, j] - mean)
            total, along = total / real(n), along * scale / real(n)
            for j in range(n):
                unit, g = (x[i, j] - mean) * scale, dy[i, j]
                dx[i, j] = (g * weight[j] - total - unit * along) * scale
                partial[0, part, j] += g * unit
                partial[1, part, j] += g
    add_up(partial[0], dweight)
    add_up(partial[1], dbias)
