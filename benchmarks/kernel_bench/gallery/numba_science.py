"""Numba's kernels for the gallery's science.yaml. See with_numba.py for their form."""

import math

import numpy as np
from numba import prange
from numpy import float32 as real

from ..libraries.with_numba import Array, add_up, helper, kernel, share
from . import constants as c
from .numba_vectors import add_scaled, dot, squared_distances, transposed

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

LANES = 80  # orbits that advance together, for SIMD


@kernel
def laplacian(u: Array, y: Array) -> None:
    for i in prange(len(y)):
        above, below = u[i, 1:], u[i + 2, 1:]
        left, centre, right = u[i + 1], u[i + 1, 1:], u[i + 1, 2:]
        for j in range(y.shape[1]):
            y[i, j] = above[j] + below[j] + left[j] + right[j] - real(4) * centre[j]


@kernel
def laplacian_backward(u: Array, y: Array, dy: Array, du: Array) -> None:
    h, w = dy.shape
    for row in prange(h + 2):
        i = np.int64(row)
        du[i] = 0
        if i < h:
            add_scaled(du[i, 1 : w + 1], real(1), dy[i])
        if i >= 2:
            add_scaled(du[i, 1 : w + 1], real(1), dy[i - 2])
        if 1 <= i <= h:
            add_scaled(du[i, :w], real(1), dy[i - 1])
            add_scaled(du[i, 1 : w + 1], real(-4), dy[i - 1])
            add_scaled(du[i, 2:], real(1), dy[i - 1])


@helper
def wave_step(u: Array, before: Array, speed: Array, after: Array) -> None:
    """The rings have a spare cell at each end."""
    u[0], u[-1] = u[-2], u[1]
    centre, right, old, new = u[1:], u[2:], before[1:], after[1:]
    for j in range(speed.size):
        twice = real(2) * centre[j]
        new[j] = twice - old[j] + speed[j] * speed[j] * (u[j] - twice + right[j])


@kernel
def wave(start: Array, speed: Array, steps: int, u: Array) -> None:
    for i in prange(len(start)):
        rings = np.empty((3, speed.size + 2), real)
        for j in range(speed.size):
            rings[0, j + 1] = rings[1, j + 1] = start[i, j]
        for t in range(steps):
            wave_step(rings[(t + 1) % 3], rings[t % 3], speed, rings[(t + 2) % 3])
        for j in range(speed.size):
            u[i, j] = rings[(steps + 1) % 3, j + 1]


@helper
def wave_step_backward(
    u: Array, speed: Array, du: Array, dbefore: Array, pushed: Array, dspeed: Array
) -> None:
    centre, right, middle, ahead = u[1:], u[2:], pushed[1:], pushed[2:]
    for j in range(speed.size):
        dspeed[j] += real(2) * speed[j] * du[j] * (u[j] - real(2) * centre[j] + right[j])
        middle[j] = speed[j] * speed[j] * du[j]
    pushed[0], pushed[-1] = pushed[-2], pushed[1]
    for j in range(speed.size):
        g = du[j]
        du[j] = dbefore[j] + real(2) * (g - middle[j]) + pushed[j] + ahead[j]
        dbefore[j] = -g


@kernel
def wave_backward(
    start: Array, speed: Array, steps: int, u: Array, du: Array,
    threads: int, dstart: Array, dspeed: Array,
) -> None:  # fmt: skip
    n = speed.size
    partial = np.zeros((threads, n), real)
    for part in prange(threads):
        rings = np.empty((steps + 2, n + 2), real)
        dbefore, pushed = np.empty(n, real), np.empty(n + 2, real)
        for i in range(*share(part, threads, len(start))):
            for j in range(n):
                rings[0, j + 1] = rings[1, j + 1] = start[i, j]
                dstart[i, j], dbefore[j] = du[i, j], 0
            for t in range(steps):
                wave_step(rings[t + 1], rings[t], speed, rings[t + 2])
            for t in range(steps, 0, -1):
                wave_step_backward(rings[t], speed, dstart[i], dbefore, pushed, partial[part])
            add_scaled(dstart[i], real(1), dbefore)
    add_up(partial, dspeed)


@kernel
def gravity(x: Array, mass: Array, a: Array) -> None:
    p = transposed(x)
    for i in prange(len(x)):
        ax = ay = az = real(0)
        for j in range(len(x)):
            gx, gy, gz = p[0, j] - x[i, 0], p[1, j] - x[i, 1], p[2, j] - x[i, 2]
            square = gx * gx + gy * gy + gz * gz + real(c.SOFTENING**2)
            pull = mass[j] / (square * math.sqrt(square))
            ax, ay, az = ax + pull * gx, ay + pull * gy, az + pull * gz
        a[i, 0], a[i, 1], a[i, 2] = ax, ay, az


@kernel
def gravity_backward(x: Array, mass: Array, a: Array, da: Array, dx: Array, dmass: Array) -> None:
    """Each body gathers both directions of its pairs, so nothing is scattered."""
    p, g = transposed(x), transposed(da)
    for i in prange(len(x)):
        tx = ty = tz = tm = real(0)
        for j in range(len(x)):
            gx, gy, gz = p[0, j] - x[i, 0], p[1, j] - x[i, 1], p[2, j] - x[i, 2]
            inverse = real(1) / (gx * gx + gy * gy + gz * gz + real(c.SOFTENING**2))
            cube = inverse * math.sqrt(inverse)
            wx = mass[i] * g[0, j] - mass[j] * da[i, 0]
            wy = mass[i] * g[1, j] - mass[j] * da[i, 1]
            wz = mass[i] * g[2, j] - mass[j] * da[i, 2]
            along = real(3) * inverse * (wx * gx + wy * gy + wz * gz)
            tx += cube * (wx - along * gx)
            ty += cube * (wy - along * gy)
            tz += cube * (wz - along * gz)
            tm -= cube * (g[0, j] * gx + g[1, j] * gy + g[2, j] * gz)
        dx[i, 0], dx[i, 1], dx[i, 2], dmass[i] = tx, ty, tz, tm


@helper
def spread_over_gaps(
    point: Array, coordinates: Array, weights: Array, dpoint: Array, dcoordinates: Array
) -> None:
    """Gives the point the weighted sum of its gaps from the others, and takes each from them."""
    for axis in range(point.size):
        own, others, dothers, total = point[axis], coordinates[axis], dcoordinates[axis], real(0)
        for j in range(weights.size):
            term = weights[j] * (own - others[j])
            dothers[j] -= term
            total += term
        dpoint[axis] = total


@helper
def add_up_transposed(partial: Array, total: Array) -> None:
    total[:] = 0
    for part in range(len(partial)):
        for j in range(total.shape[0]):
            for axis in range(total.shape[1]):
                total[j, axis] += partial[part, axis, j]


@kernel
def kernel_sum(x: Array, z: Array, weight: Array, threads: int, s: Array) -> None:
    coordinates = transposed(z)
    for part in prange(threads):
        row = np.empty(len(z), real)
        for i in range(*share(part, threads, len(x))):
            squared_distances(x[i], coordinates, row)
            for j in range(row.size):
                row[j] = math.exp(-row[j])
            s[i] = dot(row, weight)


@kernel
def kernel_sum_backward(
    x: Array, z: Array, weight: Array, s: Array, ds: Array,
    threads: int, dx: Array, dz: Array, dweight: Array,
) -> None:  # fmt: skip
    coordinates = transposed(z)
    by_z, by_weight = (
        np.zeros((threads, z.shape[1], len(z)), real),
        np.zeros((threads, len(z)), real),
    )
    for part in prange(threads):
        row = np.empty(len(z), real)
        for i in range(*share(part, threads, len(x))):
            squared_distances(x[i], coordinates, row)
            for j in range(row.size):
                term = ds[i] * math.exp(-row[j])
                by_weight[part, j] += term
                row[j] = real(-2) * term * weight[j]
            spread_over_gaps(x[i], coordinates, row, dx[i], by_z[part])
    add_up_transposed(by_z, dz)
    add_up(by_weight, dweight)


@kernel
def distances(a: Array, b: Array, y: Array) -> None:
    coordinates = transposed(b)
    for i in prange(len(a)):
        squared_distances(a[i], coordinates, y[i])
        for j in range(len(b)):
            y[i, j] = math.sqrt(y[i, j])


@kernel
def distances_backward(
    a: Array, b: Array, y: Array, dy: Array, threads: int, da: Array, db: Array
) -> None:
    coordinates, partial = transposed(b), np.zeros((threads, b.shape[1], len(b)), real)
    for part in prange(threads):
        row = np.empty(len(b), real)
        for i in range(*share(part, threads, len(a))):
            for j in range(row.size):
                row[j] = dy[i, j] / y[i, j] if y[i, j] > 0 else real(0)
            spread_over_gaps(a[i], coordinates, row, da[i], partial[part])
    add_up_transposed(partial, db)


@helper
def quaternion(flat: Array, i: int, sign: float) -> Quaternion:
    """With a sign of -1, its conjugate. A stride that is known lets LLVM use SIMD."""
    at, one, two, three = np.uint64(4 * i), np.uint64(1), np.uint64(2), np.uint64(3)
    return flat[at], sign * flat[at + one], sign * flat[at + two], sign * flat[at + three]


@helper
def store_product(p: Quaternion, q: Quaternion, flat: Array, i: int) -> None:
    (pw, px, py, pz), (qw, qx, qy, qz), at = p, q, np.uint64(4 * i)
    flat[at] = pw * qw - px * qx - py * qy - pz * qz
    flat[at + np.uint64(1)] = pw * qx + px * qw + py * qz - pz * qy
    flat[at + np.uint64(2)] = pw * qy + py * qw + pz * qx - px * qz
    flat[at + np.uint64(3)] = pw * qz + pz * qw + px * qy - py * qx


@kernel
def quaternion_product(p: Array, q: Array, r: Array) -> None:
    left, right, product = p.reshape(-1), q.reshape(-1), r.reshape(-1)
    for i in prange(len(p)):
        store_product(quaternion(left, i, real(1)), quaternion(right, i, real(1)), product, i)


@kernel
def quaternion_product_backward(
    p: Array, q: Array, r: Array, dr: Array, dp: Array, dq: Array
) -> None:
    left, right, dproduct = p.reshape(-1), q.reshape(-1), dr.reshape(-1)
    dleft, dright = dp.reshape(-1), dq.reshape(-1)
    for i in prange(len(p)):
        g = quaternion(dproduct, i, real(1))
        store_product(g, quaternion(right, i, real(-1)), dleft, i)
        store_product(quaternion(left, i, real(-1)), g, dright, i)


@helper
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def dot3(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def rows_of(m: Array, n: int) -> tuple[Triple, Triple, Triple]:
    return (
        (m[n, 0, 0], m[n, 0, 1], m[n, 0, 2]),
        (m[n, 1, 0], m[n, 1, 1], m[n, 1, 2]),
        (m[n, 2, 0], m[n, 2, 1], m[n, 2, 2]),
    )


@kernel
def inverse3(m: Array, y: Array) -> None:
    for n in prange(len(m)):
        top, middle, bottom = rows_of(m, n)
        u, v, w = cross(middle, bottom), cross(bottom, top), cross(top, middle)
        scale = real(1) / dot3(top, u)
        for i in range(3):
            y[n, i, 0], y[n, i, 1], y[n, i, 2] = u[i] * scale, v[i] * scale, w[i] * scale


@kernel
def inverse3_backward(m: Array, y: Array, dy: Array, dm: Array) -> None:
    """dm = -y.T @ dy @ y.T"""
    for n in prange(len(m)):
        (u, v, w), (f, g, h) = rows_of(y, n), rows_of(dy, n)
        for i in range(3):
            column = -u[i], -v[i], -w[i]
            row = (
                dot3(column, (f[0], g[0], h[0])),
                dot3(column, (f[1], g[1], h[1])),
                dot3(column, (f[2], g[2], h[2])),
            )
            dm[n, i, 0], dm[n, i, 1], dm[n, i, 2] = dot3(row, u), dot3(row, v), dot3(row, w)


@helper
def moved(s: Triple, time: float, rate: Triple) -> Triple:
    return s[0] + time * rate[0], s[1] + time * rate[1], s[2] + time * rate[2]


@helper
def slope(s: Triple) -> Triple:
    x, y, z = s
    return real(10) * (y - x), x * (real(28) - z) - y, x * y - real(8 / 3) * z


@helper
def slope_backward(s: Triple, g: Triple) -> Triple:
    x, y, z = s
    dx = real(-10) * g[0] + (real(28) - z) * g[1] + y * g[2]
    return dx, real(10) * g[0] - g[1] + x * g[2], -x * g[1] - real(8 / 3) * g[2]


@helper
def runge_kutta_mean(
    s: Triple, dt: float, k1: Triple, k2: Triple, k3: Triple, k4: Triple
) -> Triple:
    outer, inner = dt / real(6), dt / real(3)
    return moved(moved(moved(moved(s, outer, k1), inner, k2), inner, k3), outer, k4)


@helper
def lorenz_step(now: Array, dt: float, after: Array) -> None:
    """The states of LANES orbits are flat: all x, then all y, then all z."""
    half = real(0.5) * dt
    for j in range(LANES):
        s = now[j], now[j + LANES], now[j + 2 * LANES]
        k1 = slope(s)
        k2 = slope(moved(s, half, k1))
        k3 = slope(moved(s, half, k2))
        k4 = slope(moved(s, dt, k3))
        after[j], after[j + LANES], after[j + 2 * LANES] = runge_kutta_mean(s, dt, k1, k2, k3, k4)


@helper
def lorenz_step_backward(now: Array, dt: float, dstate: Array) -> None:
    half = real(0.5) * dt
    for j in range(LANES):
        s = now[j], now[j + LANES], now[j + 2 * LANES]
        g = dstate[j], dstate[j + LANES], dstate[j + 2 * LANES]
        s2 = moved(s, half, slope(s))
        s3 = moved(s, half, slope(s2))
        k4 = slope_backward(moved(s, dt, slope(s3)), g)
        k3 = slope_backward(s3, moved(g, half, k4))
        k2 = slope_backward(s2, moved(g, half, k3))
        k1 = slope_backward(s, moved(g, dt, k2))
        dstate[j], dstate[j + LANES], dstate[j + 2 * LANES] = runge_kutta_mean(
            g, dt, k1, k2, k3, k4
        )


@helper
def to_lanes(points: Array, block: int, lanes: Array) -> None:
    lanes[:] = 0
    for j in range(min(LANES, len(points) - block * LANES)):
        for axis in range(3):
            lanes[axis * LANES + j] = points[block * LANES + j, axis]


@helper
def from_lanes(lanes: Array, block: int, points: Array) -> None:
    for j in range(min(LANES, len(points) - block * LANES)):
        for axis in range(3):
            points[block * LANES + j, axis] = lanes[axis * LANES + j]


@kernel
def lorenz(start: Array, dt: float, steps: int, s: Array) -> None:
    for block in prange(-(-len(start) // LANES)):
        states = np.empty((2, 3 * LANES), real)
        to_lanes(start, np.int64(block), states[0])
        for t in range(steps):
            lorenz_step(states[t % 2], real(dt), states[1 - t % 2])
        from_lanes(states[steps % 2], np.int64(block), s)


@kernel
def lorenz_backward(
    start: Array, dt: float, steps: int, s: Array, ds: Array, dstart: Array
) -> None:
    for block in prange(-(-len(start) // LANES)):
        states, dstate = np.empty((steps + 1, 3 * LANES), real), np.empty(3 * LANES, real)
        to_lanes(start, np.int64(block), states[0])
        to_lanes(ds, np.int64(block), dstate)
        for t in range(steps - 1):
            lorenz_step(states[t], real(dt), states[t + 1])
        for t in range(steps - 1, -1, -1):
            lorenz_step_backward(states[t], real(dt), dstate)
        from_lanes(dstate, np.int64(block), dstart)


@kernel
def kepler(m: Array, e: Array, angle: Array) -> None:
    for i in prange(m.size):
        x = m[i]
        for _ in range(c.NEWTON_STEPS):
            step = (x - e[i] * math.sin(x) - m[i]) / (real(1) - e[i] * math.cos(x))
            x -= step
            if abs(step) < real(c.NEWTON_TOLERANCE):
                break
        angle[i] = x


@kernel
def kepler_backward(m: Array, e: Array, angle: Array, dangle: Array, dm: Array, de: Array) -> None:
    """From the equation that the root satisfies, with no loop."""
    for i in prange(m.size):
        sin, cos = math.sin(angle[i]), math.cos(angle[i])
        dm[i] = dangle[i] / (real(1) - e[i] * cos)
        de[i] = dm[i] * sin


@helper
def normal_cdf(x: float) -> float:
    return real(0.5) * math.erfc(real(-math.sqrt(0.5)) * x)


@helper
def normal_density(x: float) -> float:
    return real(1 / math.sqrt(2 * math.pi)) * math.exp(real(-0.5) * x * x)


@kernel
def implied_volatility(
    price: Array, spot: Array, strike: Array, years: Array, sigma: Array
) -> None:
    for i in prange(price.size):
        moneyness = math.log(spot[i] / strike[i])
        spread = max(math.sqrt(real(2) * abs(moneyness)), real(1e-3))
        for _ in range(c.NEWTON_STEPS):
            d = moneyness / spread + real(0.5) * spread
            excess = spot[i] * normal_cdf(d) - strike[i] * normal_cdf(d - spread) - price[i]
            step = excess / (spot[i] * normal_density(d))
            spread -= step
            if abs(step) < real(c.NEWTON_TOLERANCE):
                break
        sigma[i] = spread / math.sqrt(years[i])


@kernel
def implied_volatility_backward(
    price: Array, spot: Array, strike: Array, years: Array, sigma: Array, dsigma: Array,
    dprice: Array, dspot: Array, dstrike: Array, dyears: Array,
) -> None:  # fmt: skip
    """From the equation that the root satisfies, with no loop."""
    for i in prange(price.size):
        root = math.sqrt(years[i])
        spread = sigma[i] * root
        d = math.log(spot[i] / strike[i]) / spread + real(0.5) * spread
        dprice[i] = g = dsigma[i] / (root * spot[i] * normal_density(d))
        dspot[i], dstrike[i] = -g * normal_cdf(d), g * normal_cdf(d - spread)
        dyears[i] = real(-0.5) * dsigma[i] * sigma[i] / years[i]
