"""Numba's elementwise kernels. They take 2-D operands, then the arrays to fill.

Constants go through `real`, since a bare literal would make the arithmetic float64.
"""

import math

import numpy as np
from numba import prange

from ..libraries.with_numba import Array, add_up, inline, kernel, share
from . import constants as c


# GELU through the sigmoid, since libm's exp is several times faster than its tanh.
@kernel
def gelu(x: Array, y: Array) -> None:
    real = x.dtype.type
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            v = x[i, j]
            u = real(-2 * c.GELU_SCALE) * (v + real(c.GELU_CUBIC) * v * v * v)
            y[i, j] = v / (real(1) + math.exp(u))


@kernel
def gelu_backward(x: Array, dy: Array, dx: Array) -> None:
    real = x.dtype.type
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            v, one = x[i, j], real(1)
            u = real(2 * c.GELU_SCALE) * v
            s = one / (one + math.exp(-u * (one + real(c.GELU_CUBIC) * v * v)))
            dx[i, j] = dy[i, j] * s * (one + (one - s) * u * (one + real(3 * c.GELU_CUBIC) * v * v))


@kernel
def swiglu(x: Array, gate: Array, y: Array) -> None:
    one = x.dtype.type(1)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            y[i, j] = x[i, j] / (one + math.exp(-x[i, j])) * gate[i, j]


@kernel
def swiglu_backward(x: Array, gate: Array, dy: Array, dx: Array, dgate: Array) -> None:
    one = x.dtype.type(1)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            s = one / (one + math.exp(-x[i, j]))
            dx[i, j] = dy[i, j] * s * gate[i, j] * (one + x[i, j] * (one - s))
            dgate[i, j] = dy[i, j] * s * x[i, j]


@kernel
def swiglu_broadcast(x: Array, gate: Array, y: Array) -> None:
    one = x.dtype.type(1)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            y[i, j] = x[i, j] / (one + math.exp(-x[i, j])) * gate[j]


@kernel
def swiglu_broadcast_backward(
    x: Array, gate: Array, dy: Array, threads: int, dx: Array, dgate: Array
) -> None:
    one = x.dtype.type(1)
    partial = np.empty((threads, x.shape[1]), x.dtype)
    for part in prange(threads):
        partial[part] = 0
        for i in range(*share(part, threads, x.shape[0])):
            for j in range(x.shape[1]):
                s = one / (one + math.exp(-x[i, j]))
                dx[i, j] = dy[i, j] * s * gate[j] * (one + x[i, j] * (one - s))
                partial[part, j] += dy[i, j] * s * x[i, j]
    add_up(partial, dgate)


@kernel
def adamw(param: Array, m: Array, v: Array, gradient: Array) -> None:
    real = param.dtype.type
    for i in prange(param.shape[0]):
        for j in range(param.shape[1]):
            g = gradient[i, j]
            first = real(c.BETA1) * m[i, j] + real(1 - c.BETA1) * g
            second = real(c.BETA2) * v[i, j] + real(1 - c.BETA2) * g * g
            step = real(c.STEP_SIZE) * first / (math.sqrt(second * real(c.V_SCALE)) + real(c.EPS))
            param[i, j], m[i, j], v[i, j] = real(c.SHRINK) * param[i, j] - step, first, second


@inline
def distance(dlat: float, dlon: float, cosines: float, real: type) -> float:
    north, east = math.sin(real(0.5) * dlat), math.sin(real(0.5) * dlon)
    return real(c.EARTH_DIAMETER) * math.asin(math.sqrt(north * north + cosines * east * east))


@inline
def distance_slopes(
    dlat: float, dlon: float, cosines: float, dy: float, real: type
) -> tuple[float, float, float]:
    north, east = math.sin(real(0.5) * dlat), math.sin(real(0.5) * dlon)
    a = north * north + cosines * east * east
    da = real(0.5 * c.EARTH_DIAMETER) * dy / math.sqrt(a * (real(1) - a))
    by_lat, by_lon = north * math.cos(real(0.5) * dlat), east * math.cos(real(0.5) * dlon)
    return da * by_lat, da * cosines * by_lon, da * east * east


@kernel
def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array, y: Array) -> None:
    real = y.dtype.type
    for i in prange(y.shape[0]):
        for j in range(y.shape[1]):
            cosines = math.cos(lat1[i, j]) * math.cos(lat2[i, j])
            y[i, j] = distance(lat2[i, j] - lat1[i, j], lon2[i, j] - lon1[i, j], cosines, real)


@kernel
def haversine_backward(
    lat1: Array, lon1: Array, lat2: Array, lon2: Array, dy: Array,
    dlat1: Array, dlon1: Array, dlat2: Array, dlon2: Array,
) -> None:  # fmt: skip
    real = dy.dtype.type
    for i in prange(dy.shape[0]):
        for j in range(dy.shape[1]):
            p, q = lat1[i, j], lat2[i, j]
            sin1, cos1, sin2, cos2 = math.sin(p), math.cos(p), math.sin(q), math.cos(q)
            by_lat, by_lon, by_cosines = distance_slopes(
                q - p, lon2[i, j] - lon1[i, j], cos1 * cos2, dy[i, j], real
            )
            dlat1[i, j] = -by_lat - by_cosines * sin1 * cos2
            dlat2[i, j] = by_lat - by_cosines * cos1 * sin2
            dlon1[i, j], dlon2[i, j] = -by_lon, by_lon


@kernel
def haversine_broadcast(lat1: Array, lon1: Array, lat2: Array, lon2: Array, y: Array) -> None:
    real, cos2 = y.dtype.type, np.cos(lat2)
    for i in prange(y.shape[0]):
        cos1 = math.cos(lat1[i, 0])
        for j in range(y.shape[1]):
            y[i, j] = distance(lat2[j] - lat1[i, 0], lon2[j] - lon1[i, 0], cos1 * cos2[j], real)


@kernel
def haversine_broadcast_backward(
    lat1: Array, lon1: Array, lat2: Array, lon2: Array, dy: Array, threads: int,
    dlat1: Array, dlon1: Array, dlat2: Array, dlon2: Array,
) -> None:  # fmt: skip
    real, sin2, cos2 = dy.dtype.type, np.sin(lat2), np.cos(lat2)
    partial = np.empty((2, threads, dy.shape[1]), dy.dtype)
    for part in prange(threads):
        partial[:, part] = 0
        for i in range(*share(part, threads, dy.shape[0])):
            sin1, cos1 = math.sin(lat1[i, 0]), math.cos(lat1[i, 0])
            north = east = real(0)
            for j in range(dy.shape[1]):
                by_lat, by_lon, by_cosines = distance_slopes(
                    lat2[j] - lat1[i, 0], lon2[j] - lon1[i, 0], cos1 * cos2[j], dy[i, j], real
                )
                north += by_lat + by_cosines * sin1 * cos2[j]
                east += by_lon
                partial[0, part, j] += by_lat - by_cosines * cos1 * sin2[j]
                partial[1, part, j] += by_lon
            dlat1[i, 0], dlon1[i, 0] = -north, -east
    add_up(partial[0], dlat2)
    add_up(partial[1], dlon2)


@inline
def normal_cdf(x: float, real: type) -> float:
    return real(0.5) + real(0.5) * math.erf(real(c.SQRT_HALF) * x)


@kernel
def black_scholes(spot: Array, strike: Array, years: Array, call: Array, put: Array) -> None:
    real = spot.dtype.type
    for i in prange(spot.shape[0]):
        for j in range(spot.shape[1]):
            s, k, t = spot[i, j], strike[i, j], years[i, j]
            spread = real(c.VOLATILITY) * math.sqrt(t)
            d1 = (math.log(s / k) + real(c.DRIFT) * t) / spread
            discounted = k * math.exp(real(-c.RATE) * t)
            value = s * normal_cdf(d1, real) - discounted * normal_cdf(d1 - spread, real)
            call[i, j], put[i, j] = value, value - s + discounted


@kernel
def black_scholes_backward(
    spot: Array, strike: Array, years: Array, dcall: Array, dput: Array,
    dspot: Array, dstrike: Array, dyears: Array,
) -> None:  # fmt: skip
    real = spot.dtype.type
    for i in prange(spot.shape[0]):
        for j in range(spot.shape[1]):
            s, k, t, both = spot[i, j], strike[i, j], years[i, j], dcall[i, j] + dput[i, j]
            spread = real(c.VOLATILITY) * math.sqrt(t)
            d1 = (math.log(s / k) + real(c.DRIFT) * t) / spread
            dk = (dput[i, j] - both * normal_cdf(d1 - spread, real)) * math.exp(real(-c.RATE) * t)
            decay = real(c.THETA_SCALE) * s * math.exp(real(-0.5) * d1 * d1) / math.sqrt(t)
            dspot[i, j] = both * normal_cdf(d1, real) - dput[i, j]
            dstrike[i, j], dyears[i, j] = dk, both * decay - real(c.RATE) * k * dk


@kernel
def huber(prediction: Array, target: Array, loss: Array) -> None:
    real = loss.dtype.type
    for i in prange(loss.shape[0]):
        for j in range(loss.shape[1]):
            size = abs(prediction[i, j] - target[i, j])
            capped = min(size, real(c.DELTA))
            loss[i, j] = capped * (size - real(0.5) * capped)


@kernel
def huber_backward(
    prediction: Array, target: Array, dloss: Array, dprediction: Array, dtarget: Array
) -> None:
    delta = dloss.dtype.type(c.DELTA)
    for i in prange(dloss.shape[0]):
        for j in range(dloss.shape[1]):
            slope = min(max(prediction[i, j] - target[i, j], -delta), delta) * dloss[i, j]
            dprediction[i, j], dtarget[i, j] = slope, -slope
