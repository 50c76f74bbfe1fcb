"""Numba's kernels for the gallery's data.yaml. See with_numba.py for their form."""

import math

import numpy as np
from numba import prange
from numpy import float32 as real

from ..libraries.with_numba import PADDING, Array, add_up, helper, kernel, share
from . import constants as c
from .numba_vectors import add_scaled, squared_distances, transposed

KEPT, TAKEN = real(1 - c.ALPHA), real(c.ALPHA)
SEARCHES = 1024  # binary searches in a block


@kernel
def ewma(x: Array, y: Array) -> None:
    for i in prange(len(x)):
        first = 0
        while first < x.shape[1] - 1 and math.isnan(x[i, first]):
            y[i, first] = math.nan
            first += 1
        values, levels, level = x[i, first:], y[i, first:], x[i, first]
        for t in range(values.size):
            if not math.isnan(values[t]):
                level = KEPT * level + TAKEN * values[t]
            levels[t] = level


@kernel
def ewma_backward(x: Array, y: Array, dy: Array, dx: Array) -> None:
    for i in prange(len(x)):
        dlevel, first = real(0), 0
        for t in range(x.shape[1] - 1, -1, -1):
            dlevel += dy[i, t]
            dx[i, t] = 0
            if not math.isnan(x[i, t]):
                dx[i, t], first = TAKEN * dlevel, t
                dlevel *= KEPT
        dx[i, first] /= TAKEN  # the first value is taken whole


@kernel
def rolling(x: Array, window: int, centre: Array, spread: Array) -> None:
    """Two passes over each window, with SIMD across the windows. numbagg has running sums."""
    for i in prange(len(x)):
        means, squares = centre[i], spread[i]
        means[:], squares[:] = 0, 0
        for shift in range(window):
            add_scaled(means, real(1 / window), x[i, shift:])
        for shift in range(window):
            values = x[i, shift:]
            for j in range(means.size):
                squares[j] += (values[j] - means[j]) * (values[j] - means[j])
        for j in range(means.size):
            squares[j] = math.sqrt(squares[j] * real(1 / (window - 1)))


@kernel
def rolling_backward(
    x: Array, window: int, centre: Array, spread: Array, dcentre: Array, dspread: Array, dx: Array
) -> None:
    count = centre.shape[1]
    for i in prange(len(x)):
        factor = np.empty(count, real)
        for j in range(count):
            factor[j] = dspread[i, j] / (spread[i, j] * real(window - 1))
        dx[i] = 0
        for shift in range(window):
            values, slopes = x[i, shift:], dx[i, shift:]
            for j in range(count):
                deviation = values[j] - centre[i, j]
                slopes[j] += dcentre[i, j] * real(1 / window) + factor[j] * deviation


@kernel
def segment_sum(x: Array, ids: Array, k: int, threads: int, y: Array) -> None:
    partial = np.zeros((threads, k + PADDING), real)
    for part in prange(threads):
        for i in range(*share(part, threads, x.size)):
            partial[part, ids[i]] += x[i]
    add_up(partial, y)


@kernel
def segment_sum_backward(x: Array, ids: Array, k: int, y: Array, dy: Array, dx: Array) -> None:
    for i in prange(x.size):
        dx[i] = dy[ids[i]]


@kernel
def histogram(x: Array, bins: int, threads: int, counts: Array) -> None:
    partial, scale = np.zeros((threads, bins + PADDING), np.int64), real(bins / (c.HIGH - c.LOW))
    for part in prange(threads):
        for i in range(*share(part, threads, x.size)):
            # What is outside goes to a spare bin, which saves a branch that is hard to predict.
            inside = np.int64((x[i] >= real(c.LOW)) & (x[i] < real(c.HIGH)))
            place = min(np.int64((x[i] - real(c.LOW)) * scale), bins - 1)
            partial[part, np.uint64(bins + inside * (place - bins))] += 1
    add_up(partial, counts)


@helper
def search(points: Array, x: Array, lefts: Array) -> None:
    """The interval of each x. The searches advance together, so that their loads overlap."""
    lefts[:] = 0
    count = points.size - 1
    while count > 1:
        half = np.uint32(count >> 1)
        for j in range(x.size):
            middle = np.uint32(lefts[j] + half)
            lefts[j] = middle if points[middle] <= x[j] else lefts[j]
        count -= half


@kernel
def lookup(x: Array, points: Array, values: Array, y: Array) -> None:
    for block in prange(-(-x.size // SEARCHES)):
        own, results = x[block * SEARCHES : (block + 1) * SEARCHES], y[block * SEARCHES :]
        lefts = np.empty(own.size, np.uint32)
        search(points, own, lefts)
        for j in range(own.size):
            left, right = lefts[j], np.uint32(lefts[j] + 1)
            part = (own[j] - points[left]) / (points[right] - points[left])
            part = min(max(part, real(0)), real(1))
            results[j] = values[left] + part * (values[right] - values[left])


@kernel
def lookup_backward(
    x: Array, points: Array, values: Array, y: Array, dy: Array,
    threads: int, dx: Array, dpoints: Array, dvalues: Array,
) -> None:  # fmt: skip
    partial = np.zeros((2, threads, points.size + PADDING), real)
    for thread in prange(threads):
        lefts = np.empty(SEARCHES, np.uint32)
        for block in range(*share(thread, threads, -(-x.size // SEARCHES))):
            first = np.int64(block) * SEARCHES
            own, given, slopes = x[first : first + SEARCHES], dy[first:], dx[first:]
            search(points, own, lefts)
            for j in range(own.size):
                left, right = lefts[j], np.uint32(lefts[j] + 1)
                scale = real(1) / (points[right] - points[left])
                free = (own[j] - points[left]) * scale
                part = min(max(free, real(0)), real(1))
                slope = (values[right] - values[left]) * scale if part == free else real(0)
                slopes[j] = g = given[j] * slope
                partial[0, thread, left] -= g * (real(1) - part)
                partial[0, thread, right] -= g * part
                partial[1, thread, left] += given[j] * (real(1) - part)
                partial[1, thread, right] += given[j] * part
    add_up(partial[0], dpoints)
    add_up(partial[1], dvalues)


@helper
def kalman_gains(steps: int) -> Array:
    """They do not depend on the data, so the rows share them."""
    gains, xx, xv, vv = np.empty((steps, 2), real), 1.0, 0.0, 1.0
    for t in range(steps):
        xx, xv, vv = xx + 2 * xv + vv + c.PROCESS_NOISE, xv + vv, vv + c.PROCESS_NOISE
        first, second = xx / (xx + c.MEASUREMENT_NOISE), xv / (xx + c.MEASUREMENT_NOISE)
        xx, xv, vv = xx - first * xx, xv - first * xv, vv - second * xv
        gains[t, 0], gains[t, 1] = first, second
    return gains


@kernel
def kalman(z: Array, states: Array) -> None:
    gains = kalman_gains(z.shape[1])
    for i in prange(len(z)):
        position = velocity = real(0)
        for t in range(z.shape[1]):
            position += velocity
            surprise = z[i, t] - position
            position += gains[t, 0] * surprise
            velocity += gains[t, 1] * surprise
            states[i, t, 0], states[i, t, 1] = position, velocity


@kernel
def kalman_backward(z: Array, states: Array, dstates: Array, dz: Array) -> None:
    gains = kalman_gains(z.shape[1])
    for i in prange(len(z)):
        dposition = dvelocity = real(0)
        for t in range(z.shape[1] - 1, -1, -1):
            dposition += dstates[i, t, 0]
            dvelocity += dstates[i, t, 1]
            dz[i, t] = dsurprise = gains[t, 0] * dposition + gains[t, 1] * dvelocity
            dposition -= dsurprise
            dvelocity += dposition


@kernel
def nearest(x: Array, points: Array, k: int, threads: int, ids: Array) -> None:
    coordinates = transposed(points)
    for part in prange(threads):
        squares, best = np.empty(len(points), real), np.empty(k, real)
        for i in range(*share(part, threads, len(x))):
            squared_distances(x[i], coordinates, squares)
            best[:], limit = math.inf, real(math.inf)
            for j in range(squares.size):
                if squares[j] < limit:
                    at = k - 1
                    while at > 0 and squares[j] < best[at - 1]:
                        best[at], ids[i, at] = best[at - 1], ids[i, at - 1]
                        at -= 1
                    best[at], ids[i, at] = squares[j], j
                    limit = best[k - 1]


@kernel
def drawdown(price: Array, worst: Array) -> None:
    for i in prange(len(price)):
        peak, lowest = real(0), real(1)
        for t in range(price.shape[1]):
            peak = max(peak, price[i, t])
            lowest = min(lowest, price[i, t] / peak)
        worst[i] = real(1) - lowest


@kernel
def drawdown_backward(price: Array, worst: Array, dworst: Array, dprice: Array) -> None:
    for i in prange(len(price)):
        peak, lowest, peak_at, top, bottom = real(0), real(1), 0, 0, 0
        for t in range(price.shape[1]):
            if price[i, t] > peak:
                peak, peak_at = price[i, t], t
            if price[i, t] / peak < lowest:
                lowest, top, bottom = price[i, t] / peak, peak_at, t
        dprice[i] = 0
        dprice[i, bottom] -= dworst[i] / price[i, top]
        dprice[i, top] += dworst[i] * lowest / price[i, top]
