"""The gallery's ops as array code, over a namespace `xp` that is torch's or JAX's.

They take the shapes of gallery_bench/workloads.py. Each library's namespace adds what the two
spell differently, and three loops:

- `scan(step, carry, xs)` stacks the outputs of `step(carry, slices)` over the first axis;
- `repeat(step, count, state, *fixed)` applies `step(xp, state, *fixed)` to the state;
- `converge(step, x, *fixed)` subtracts `step(xp, x, *fixed)` until all steps are small, and is not
  differentiated.
"""

import math
from collections.abc import Callable
from typing import Any

from . import constants as c

Array = Any
Arrays = tuple[Array, ...]
Namespace = Any


def rope(xp: Namespace, x: Array, cos: Array, sin: Array) -> Array:
    a, b = xp.halves(x)
    return xp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def cross_entropy(xp: Namespace, logits: Array, label: Array) -> Array:
    ignored = label == c.IGNORE_INDEX
    chosen = logits[xp.arange(len(label)), xp.where(ignored, 0, label)]
    return xp.where(ignored, 0, xp.logsumexp(logits, -1) - chosen)


def group_norm(xp: Namespace, x: Array, weight: Array, bias: Array) -> Array:
    centred = x - x.mean((-2, -1), keepdims=True)
    scale = xp.rsqrt((centred * centred).mean((-2, -1), keepdims=True) + c.EPS)
    return centred * (scale * weight[..., None]) + bias[..., None]


def attention(xp: Namespace, q: Array, k: Array, v: Array) -> Array:
    place = xp.arange(q.shape[-2], dtype=q.dtype)
    distance = place[:, None] - place
    bias = xp.where(distance < 0, -math.inf, -c.SLOPE * distance)
    score = c.CAP * xp.tanh(q / (c.CAP * math.sqrt(q.shape[-1])) @ k.mT) + bias
    return xp.softmax(score, -1) @ v


def causal_conv(xp: Namespace, x: Array, w: Array) -> Array:
    length, taps = x.shape[-1], w.shape[-1]
    past = xp.concatenate([xp.zeros_like(x[..., : taps - 1]), x], -1)
    return _total([past[..., j : j + length] * w[:, j, None] for j in range(taps)])


def selective_scan(
    xp: Namespace, x: Array, delta: Array, a: Array, into: Array, out_of: Array, skip: Array
) -> Array:
    def step(h: Array, now: Arrays) -> Arrays:
        span, push, into, out_of = now
        h = xp.exp(span[:, None] * a) * h + push[:, None] * into
        return h, h @ out_of

    y = xp.scan(step, xp.zeros_like(a), (delta.T, (delta * x).T, into, out_of))
    return skip[:, None] * x + y.T


def quantize(xp: Namespace, x: Array, group: int) -> Arrays:
    groups = x.reshape(len(x), -1, group)
    scale = xp.amax(abs(groups), -1) / 127
    divisor = xp.constant(xp.where(scale > 0, scale, 1))[..., None]
    q = xp.clip(xp.round(xp.constant(groups) / divisor), -127, 127)
    return xp.astype(q, xp.int8).reshape(x.shape), scale


def swiglu(xp: Namespace, x: Array) -> Array:
    gate, value = xp.halves(x)
    return xp.silu(gate) * value


def laplacian(xp: Namespace, u: Array) -> Array:
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def wave(xp: Namespace, start: Array, speed: Array, steps: int) -> Array:
    return xp.repeat(_wave_step, steps, (start, start), speed * speed)[0]


def _wave_step(xp: Namespace, state: Arrays, square: Array) -> Arrays:
    u, before = state
    return 2 * u - before + square * (xp.roll(u, 1, -1) - 2 * u + xp.roll(u, -1, -1)), u


def gravity(xp: Namespace, x: Array, mass: Array) -> Array:
    gaps = [along - along[:, None] for along in xp.unstack(x.T)]
    closeness = xp.rsqrt(_total([gap * gap for gap in gaps]) + c.SOFTENING**2)
    pull = mass * closeness**3
    return xp.stack([(pull * gap).sum(-1) for gap in gaps], -1)


def kernel_sum(xp: Namespace, x: Array, z: Array, weight: Array) -> Array:
    return (xp.exp(-_squared_distances(xp, x, z)) * weight).sum(-1)


def kernel_sum_by_matmul(xp: Namespace, x: Array, z: Array, weight: Array) -> Array:
    return xp.exp(-_squared_distances_by_matmul(x, z)) @ weight


def distances(xp: Namespace, a: Array, b: Array) -> Array:
    return xp.sqrt(((a[:, None] - b) ** 2).sum(-1))


def distances_by_matmul(xp: Namespace, a: Array, b: Array) -> Array:
    return xp.sqrt(xp.clip(_squared_distances_by_matmul(a, b), 0, None))


def _squared_distances(xp: Namespace, a: Array, b: Array) -> Array:
    """A coordinate at a time, so that the long axis is the last."""
    pairs = zip(xp.unstack(a.T), xp.unstack(b.T), strict=True)
    return _total([(p[:, None] - q) ** 2 for p, q in pairs])


def _squared_distances_by_matmul(a: Array, b: Array) -> Array:
    """As `torch.cdist` does it. It loses digits for points that are close."""
    return (-2 * a) @ b.T + (a * a).sum(-1)[:, None] + (b * b).sum(-1)


def quaternion_product(xp: Namespace, p: Array, q: Array) -> Array:
    (pw, px, py, pz), (qw, qx, qy, qz) = xp.unstack(p, -1), xp.unstack(q, -1)
    parts = [
        pw * qw - px * qx - py * qy - pz * qz,
        pw * qx + px * qw + py * qz - pz * qy,
        pw * qy + py * qw + pz * qx - px * qz,
        pw * qz + pz * qw + px * qy - py * qx,
    ]
    return xp.stack(parts, -1)


def inverse3(xp: Namespace, m: Array) -> Array:
    entries = xp.unstack(m.reshape(-1, 9), -1)

    def at(i: int, j: int) -> Array:
        return entries[i % 3 * 3 + j % 3]

    adjugate = [
        at(j + 1, i + 1) * at(j + 2, i + 2) - at(j + 1, i + 2) * at(j + 2, i + 1)
        for i in range(3)
        for j in range(3)
    ]
    scale = 1 / _total([at(0, j) * adjugate[3 * j] for j in range(3)])
    return xp.stack([entry * scale for entry in adjugate], -1).reshape(m.shape)


def lorenz(xp: Namespace, start: Array, dt: float, steps: int) -> Array:
    return xp.stack(xp.repeat(_lorenz_step, steps, xp.unstack(start, -1), dt), -1)


def _lorenz_step(xp: Namespace, state: Arrays, dt: float) -> Arrays:
    def slope(x: Array, y: Array, z: Array) -> Arrays:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    def moved(time: float, rates: Arrays) -> Arrays:
        return tuple(s + time * rate for s, rate in zip(state, rates, strict=True))

    k1 = slope(*state)
    k2 = slope(*moved(dt / 2, k1))
    k3 = slope(*moved(dt / 2, k2))
    k4 = slope(*moved(dt, k3))
    return moved(dt / 6, tuple(k1[i] + 2 * (k2[i] + k3[i]) + k4[i] for i in range(3)))


def kepler(xp: Namespace, m: Array, e: Array) -> Array:
    return _root(xp, _kepler_step, m, m, e)


def _kepler_step(xp: Namespace, angle: Array, m: Array, e: Array) -> Array:
    return (angle - e * xp.sin(angle) - m) / xp.constant(1 - e * xp.cos(angle))


def implied_volatility(
    xp: Namespace, price: Array, spot: Array, strike: Array, years: Array
) -> Array:
    moneyness = xp.log(spot / strike)
    start = xp.clip(xp.sqrt(2 * abs(moneyness)), 1e-3, None)
    return _root(xp, _volatility_step, start, price, spot, strike, moneyness) / xp.sqrt(years)


def _volatility_step(
    xp: Namespace, spread: Array, price: Array, spot: Array, strike: Array, moneyness: Array
) -> Array:
    d, minus = moneyness / spread + spread / 2, -math.sqrt(0.5)
    excess = 0.5 * (spot * xp.erfc(minus * d) - strike * xp.erfc(minus * (d - spread))) - price
    return excess / xp.constant(spot * xp.exp(-0.5 * d * d) / math.sqrt(2 * math.pi))


def _root(xp: Namespace, step: Callable[..., Array], start: Array, *fixed: Array) -> Array:
    """Newton's method. Only a last step from the root is differentiated, which suffices."""
    root = xp.converge(step, xp.constant(start), *[xp.constant(each) for each in fixed])
    return root - step(xp, root, *fixed)


def ewma(xp: Namespace, x: Array) -> Array:
    def step(level: Array, now: Arrays) -> Arrays:
        (value,) = now
        moved = xp.where(xp.isnan(level), value, (1 - c.ALPHA) * level + c.ALPHA * value)
        level = xp.where(xp.isnan(value), level, moved)
        return level, level

    return xp.scan(step, xp.full_like(x[:, 0], math.nan), (x.T,)).T


def rolling(xp: Namespace, x: Array, window: int) -> Arrays:
    count = x.shape[-1] - window + 1
    shifts = [x[:, j : j + count] for j in range(window)]
    centre = _total(shifts) / window
    fixed = xp.constant(centre)  # deviations sum to 0, so nothing flows back through their mean
    return centre, xp.sqrt(_total([(shift - fixed) ** 2 for shift in shifts]) / (window - 1))


def segment_sum(xp: Namespace, x: Array, ids: Array, k: int) -> Array:
    return xp.segment_sum(x, ids, k)


def histogram(xp: Namespace, x: Array, bins: int) -> Array:
    place = xp.clip(xp.astype((x - c.LOW) * (bins / (c.HIGH - c.LOW)), xp.int64), 0, bins - 1)
    return xp.segment_sum(xp.astype((x >= c.LOW) & (x < c.HIGH), xp.int64), place, bins)


def lookup(xp: Namespace, x: Array, points: Array, values: Array) -> Array:
    after = xp.searchsorted(xp.constant(points), xp.constant(x), side="right")
    left = xp.clip(after - 1, 0, len(points) - 2)
    slopes = (values[1:] - values[:-1]) / (points[1:] - points[:-1])
    inside = xp.where(x < points[0], points[0], xp.where(x > points[-1], points[-1], x))
    return xp.take(values, left) + (inside - xp.take(points, left)) * xp.take(slopes, left)


def kalman(xp: Namespace, z: Array) -> Array:
    """The covariance does not depend on the data, so the rows share it."""
    move, eye = xp.asarray([[1, 1], [0, 1]], dtype=z.dtype), xp.eye(2, dtype=z.dtype)
    noise = c.PROCESS_NOISE * eye

    def step(carry: Arrays, now: Arrays) -> tuple[Arrays, Array]:
        position, velocity, p = carry
        position, p = position + velocity, move @ p @ move.T + noise
        gain, surprise = p[:, 0] / (p[0, 0] + c.MEASUREMENT_NOISE), now[0] - position
        state = position + gain[0] * surprise, velocity + gain[1] * surprise
        return (*state, p - xp.outer(gain, p[0])), xp.stack(state, -1)

    rest = xp.zeros_like(z[:, 0])
    return xp.swapaxes(xp.scan(step, (rest, rest, eye), (z.T,)), 0, 1)


def nearest(xp: Namespace, x: Array, points: Array, k: int) -> Array:
    return xp.places_of_largest(-_squared_distances(xp, x, points), k)


def drawdown(xp: Namespace, price: Array) -> Array:
    return xp.amax(1 - price / xp.running_max(price), -1)


def conv2d(xp: Namespace, image: Array, weights: Array) -> Array:
    a, b = weights.shape
    h, w = image.shape[-2] - a + 1, image.shape[-1] - b + 1
    taps = [(i, j) for i in range(a) for j in range(b)]
    return _total([image[:, i : i + h, j : j + w] * weights[i, j] for i, j in taps])


def max_pool(xp: Namespace, image: Array) -> Array:
    count, h, w = image.shape
    return xp.amax(image.reshape(count, h // c.POOL, c.POOL, w // c.POOL, c.POOL), (2, 4))


def bilinear(xp: Namespace, image: Array, row: Array, column: Array) -> Array:
    h, w = image.shape
    row, column = xp.clip(row, 0, h - 1), xp.clip(column, 0, w - 1)
    i = xp.clip(xp.astype(row, xp.int64), None, h - 2)
    j = xp.clip(xp.astype(column, xp.int64), None, w - 2)
    pixels, first = image.reshape(-1), i * w + j
    nw, ne, sw, se = [xp.take(pixels, first + offset) for offset in (0, 1, w, w + 1)]
    down, across = row - i, column - j
    top, bottom = nw + across * (ne - nw), sw + across * (se - sw)
    return top + down * (bottom - top)


def sobel(xp: Namespace, image: Array) -> Array:
    across, down = image[:, 2:] - image[:, :-2], image[2:] - image[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return xp.sqrt(gx * gx + gy * gy)


def _total(terms: list[Array]) -> Array:
    return sum(terms[1:], terms[0])


def of(name: str) -> list[Callable[..., Any]]:
    """An op's forms, the plainest first."""
    return [form for form in map(globals().get, (name, f"{name}_by_matmul")) if form]
