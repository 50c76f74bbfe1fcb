"""Numba's kernels for the gallery's language_models.yaml. See with_numba.py for their form."""

import math

import numpy as np
from numba import prange
from numpy import float32 as real

from ..libraries.with_numba import Array, add_up, helper, kernel, share
from . import constants as c
from .numba_vectors import add_scaled, dot


@kernel
def rope(x: Array, cos: Array, sin: Array, y: Array) -> None:
    half = cos.shape[1]
    for head in prange(x.shape[0]):
        for t in range(x.shape[1]):
            a, b, first, second = x[head, t], x[head, t, half:], y[head, t], y[head, t, half:]
            for j in range(half):
                first[j] = a[j] * cos[t, j] - b[j] * sin[t, j]
            for j in range(half):
                second[j] = b[j] * cos[t, j] + a[j] * sin[t, j]


@kernel
def rope_backward(
    x: Array, cos: Array, sin: Array, y: Array, dy: Array,
    threads: int, dx: Array, dcos: Array, dsin: Array,
) -> None:  # fmt: skip
    half = cos.shape[1]
    for part in prange(threads):
        start, stop = share(part, threads, x.shape[1])
        dcos[start:stop], dsin[start:stop] = 0, 0
        for head in range(x.shape[0]):
            for t in range(start, stop):
                a, b, da, db = x[head, t], x[head, t, half:], dx[head, t], dx[head, t, half:]
                first, second = dy[head, t], dy[head, t, half:]
                for j in range(half):
                    da[j] = first[j] * cos[t, j] + second[j] * sin[t, j]
                    db[j] = second[j] * cos[t, j] - first[j] * sin[t, j]
                for j in range(half):
                    dcos[t, j] += first[j] * a[j] + second[j] * b[j]
                    dsin[t, j] += second[j] * a[j] - first[j] * b[j]


@kernel
def cross_entropy(logits: Array, label: Array, loss: Array) -> None:
    for i in prange(len(logits)):
        loss[i] = 0
        if label[i] != c.IGNORE_INDEX:
            peak, total = logits[i, 0], real(0)
            for j in range(logits.shape[1]):
                peak = max(peak, logits[i, j])
            for j in range(logits.shape[1]):
                total += math.exp(logits[i, j] - peak)
            loss[i] = peak + math.log(total) - logits[i, label[i]]


@kernel
def cross_entropy_backward(
    logits: Array, label: Array, loss: Array, dloss: Array, dlogits: Array
) -> None:
    for i in prange(len(logits)):
        if label[i] == c.IGNORE_INDEX:
            dlogits[i] = 0
        else:
            logsumexp = loss[i] + logits[i, label[i]]
            for j in range(logits.shape[1]):
                dlogits[i, j] = math.exp(logits[i, j] - logsumexp) * dloss[i]
            dlogits[i, label[i]] -= dloss[i]


@helper
def mean_and_scale(group: Array) -> tuple[float, float]:
    x, total, squares = group.ravel(), real(0), real(0)
    for j in range(x.size):
        total += x[j]
    mean = total / real(x.size)
    for j in range(x.size):
        squares += (x[j] - mean) * (x[j] - mean)
    return mean, real(1) / math.sqrt(squares / real(x.size) + real(c.EPS))


@kernel
def group_norm(x: Array, weight: Array, bias: Array, y: Array) -> None:
    for n in prange(x.shape[0]):
        for g in range(x.shape[1]):
            mean, scale = mean_and_scale(x[n, g])
            for i in range(x.shape[2]):
                factor, shift = scale * weight[g, i], bias[g, i]
                for j in range(x.shape[3]):
                    y[n, g, i, j] = (x[n, g, i, j] - mean) * factor + shift


@kernel
def group_norm_backward(
    x: Array, weight: Array, bias: Array, y: Array, dy: Array,
    dx: Array, dweight: Array, dbias: Array,
) -> None:  # fmt: skip
    size = real(x.shape[2] * x.shape[3])
    for g in prange(x.shape[1]):
        dweight[g], dbias[g] = 0, 0
        for n in range(x.shape[0]):
            mean, scale = mean_and_scale(x[n, g])
            level = along = real(0)
            for i in range(x.shape[2]):
                total = moment = real(0)
                for j in range(x.shape[3]):
                    total += dy[n, g, i, j]
                    moment += dy[n, g, i, j] * (x[n, g, i, j] - mean)
                dbias[g, i] += total
                dweight[g, i] += moment * scale
                level += total * weight[g, i] / size
                along += moment * weight[g, i] * scale * scale / size
            for i in range(x.shape[2]):
                factor = weight[g, i]
                for j in range(x.shape[3]):
                    centred = x[n, g, i, j] - mean
                    dx[n, g, i, j] = (dy[n, g, i, j] * factor - level - centred * along) * scale


@kernel
def attention(q: Array, k: Array, v: Array, o: Array) -> None:
    """A capped score needs no maximum taken off. tanh goes through exp, which is faster."""
    scale = real(2 / (c.CAP * math.sqrt(q.shape[2])))
    for head in prange(len(q)):
        for i in range(q.shape[1]):
            row, total = o[head, i], real(0)
            row[:] = 0
            for j in range(i + 1):
                tanh = real(1) - real(2) / (math.exp(scale * dot(q[head, i], k[head, j])) + real(1))
                weight = math.exp(real(c.CAP) * tanh - real(c.SLOPE) * real(i - j))
                total += weight
                add_scaled(row, weight, v[head, j])
            for j in range(row.size):
                row[j] /= total


@kernel
def causal_conv(x: Array, w: Array, y: Array) -> None:
    taps = w.shape[1]
    for channel in prange(x.shape[1]):
        for n in range(len(x)):
            y[n, channel] = 0
            for lag in range(taps):
                add_scaled(y[n, channel, lag:], w[channel, taps - 1 - lag], x[n, channel])


@kernel
def causal_conv_backward(x: Array, w: Array, y: Array, dy: Array, dx: Array, dw: Array) -> None:
    taps, length = w.shape[1], x.shape[2]
    for channel in prange(x.shape[1]):
        dw[channel] = 0
        for n in range(len(x)):
            dx[n, channel] = 0
            for lag in range(taps):
                later, tap = dy[n, channel, lag:], taps - 1 - lag
                add_scaled(dx[n, channel, : length - lag], w[channel, tap], later)
                dw[channel, tap] += dot(later, x[n, channel])


@kernel
def selective_scan(
    x: Array, delta: Array, a: Array, into: Array, out_of: Array, skip: Array, y: Array
) -> None:
    for i in prange(len(x)):
        h = np.zeros(a.shape[1], real)
        for t in range(x.shape[1]):
            span, total = delta[i, t], skip[i] * x[i, t]
            for j in range(h.size):
                h[j] = math.exp(span * a[i, j]) * h[j] + span * x[i, t] * into[t, j]
                total += h[j] * out_of[t, j]
            y[i, t] = total


@kernel
def selective_scan_backward(
    x: Array, delta: Array, a: Array, into: Array, out_of: Array, skip: Array, y: Array, dy: Array,
    threads: int, dx: Array, ddelta: Array, da: Array, dinto: Array, dout_of: Array, dskip: Array,
) -> None:  # fmt: skip
    steps, n = into.shape
    partial = np.zeros((2, threads, steps * n), real)
    for part in prange(threads):
        own_into, own_out_of = partial[0, part].reshape(-1, n), partial[1, part].reshape(-1, n)
        h, decay, dh = np.zeros((steps + 1, n), real), np.empty((steps, n), real), np.empty(n, real)
        for i in range(*share(part, threads, len(x))):
            for t in range(steps):
                for j in range(n):
                    decay[t, j] = math.exp(delta[i, t] * a[i, j])
                    h[t + 1, j] = decay[t, j] * h[t, j] + delta[i, t] * x[i, t] * into[t, j]
            dh[:], da[i], dskip[i] = 0, 0, dot(dy[i], x[i])
            for t in range(steps - 1, -1, -1):
                span, push, dpush, dspan = delta[i, t], delta[i, t] * x[i, t], real(0), real(0)
                for j in range(n):
                    g = dh[j] + dy[i, t] * out_of[t, j]
                    own_out_of[t, j] += dy[i, t] * h[t + 1, j]
                    own_into[t, j] += g * push
                    dpush += g * into[t, j]
                    dh[j] = g * decay[t, j]
                    dspan += dh[j] * h[t, j] * a[i, j]
                    da[i, j] += dh[j] * h[t, j] * span
                dx[i, t] = dpush * span + dy[i, t] * skip[i]
                ddelta[i, t] = dspan + dpush * x[i, t]
    add_up(partial[0], dinto.reshape(-1))
    add_up(partial[1], dout_of.reshape(-1))


@helper
def largest_size(x: Array) -> float:
    """By the bits, since a maximum of floats would not use SIMD under these rules of rounding."""
    bits, peak = x.view(np.int32), np.int32(0)
    for j in range(bits.size):
        peak = max(peak, np.int32(bits[j] & 0x7FFFFFFF))
    return np.int32(peak).view(real)


@kernel
def quantize(x: Array, group: int, q: Array, scale: Array) -> None:
    for i in prange(len(x)):
        for g in range(scale.shape[1]):
            values, codes = x[i, g * group : (g + 1) * group], q[i, g * group :]
            scale[i, g] = step = largest_size(values) / real(127)
            divisor = step if step > 0 else real(1)
            for j in range(values.size):
                codes[j] = np.int32(min(max(np.rint(values[j] / divisor), real(-127)), real(127)))


@kernel
def quantize_backward(
    x: Array, group: int, q: Array, scale: Array, dscale: Array, dx: Array
) -> None:
    for i in prange(len(x)):
        for g in range(scale.shape[1]):
            values, slopes = x[i, g * group : (g + 1) * group], dx[i, g * group :]
            peak, slope = largest_size(values), dscale[i, g] / real(127)
            for j in range(values.size):
                signed = slope if values[j] > 0 else -slope
                slopes[j] = signed if abs(values[j]) == peak else real(0)


@kernel
def swiglu(x: Array, y: Array) -> None:
    half = y.shape[1]
    for i in prange(len(x)):
        gate, value = x[i], x[i, half:]
        for j in range(half):
            y[i, j] = gate[j] / (real(1) + math.exp(-gate[j])) * value[j]


@kernel
def swiglu_backward(x: Array, y: Array, dy: Array, dx: Array) -> None:
    half, one = y.shape[1], real(1)
    for i in prange(len(x)):
        gate, value, dgate, dvalue = x[i], x[i, half:], dx[i], dx[i, half:]
        for j in range(half):
            s = one / (one + math.exp(-gate[j]))
            dgate[j] = dy[i, j] * s * value[j] * (one + gate[j] * (one - s))
            dvalue[j] = dy[i, j] * s * gate[j]
