"""The workloads over an array namespace `xp`, which is NumPy's, torch's or JAX's."""

from typing import Any

from . import constants as c

Array = Any
Namespace = Any


def gelu(xp: Namespace, x: Array) -> Array:
    # x * x * x, since NumPy's x**3 goes through pow.
    return 0.5 * x * (1 + xp.tanh(c.GELU_SCALE * (x + c.GELU_CUBIC * x * x * x)))


def swiglu(xp: Namespace, x: Array, gate: Array) -> Array:
    return x / (1 + xp.exp(-x)) * gate


def softmax(xp: Namespace, x: Array, axis: int = -1) -> Array:
    e = xp.exp(x - x.max(axis, keepdims=True))
    e /= e.sum(axis, keepdims=True)
    return e


def logsumexp(xp: Namespace, x: Array, axis: int = -1) -> Array:
    peak = x.max(axis, keepdims=True)
    return peak.squeeze(axis) + xp.log(xp.exp(x - peak).sum(axis))


def rms_norm(xp: Namespace, x: Array, weight: Array) -> Array:
    return x * xp.rsqrt((x * x).mean(-1, keepdims=True) + c.EPS) * weight


def layer_norm(xp: Namespace, x: Array, weight: Array, bias: Array) -> Array:
    return rms_norm(xp, x - x.mean(-1, keepdims=True), weight) + bias


def adamw(xp: Namespace, param: Array, m: Array, v: Array, gradient: Array) -> tuple[Array, ...]:
    """In place, except on JAX's arrays, where these operators rebind."""
    m *= c.BETA1
    m += (1 - c.BETA1) * gradient
    v *= c.BETA2
    v += (1 - c.BETA2) * gradient * gradient
    param *= c.SHRINK
    param -= c.STEP_SIZE * m / (xp.sqrt(v * c.V_SCALE) + c.EPS)
    return param, m, v


def haversine(xp: Namespace, lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    north, east = xp.sin(0.5 * (lat2 - lat1)), xp.sin(0.5 * (lon2 - lon1))
    a = north**2 + xp.cos(lat1) * xp.cos(lat2) * east**2
    return c.EARTH_DIAMETER * xp.arcsin(xp.sqrt(a))


def black_scholes(xp: Namespace, spot: Array, strike: Array, years: Array) -> tuple[Array, ...]:
    spread = c.VOLATILITY * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + c.DRIFT * years) / spread
    discounted = strike * xp.exp(-c.RATE * years)
    call = spot * normal_cdf(xp, d1) - discounted * normal_cdf(xp, d1 - spread)
    return call, call - spot + discounted


def normal_cdf(xp: Namespace, x: Array) -> Array:
    return 0.5 + 0.5 * xp.erf(c.SQRT_HALF * x)


def huber(xp: Namespace, prediction: Array, target: Array) -> Array:
    size = abs(prediction - target)
    capped = xp.minimum(size, c.DELTA)
    return capped * (size - 0.5 * capped)


def add(xp: Namespace, x: Array, y: Array) -> Array:
    return x + y


def axpy(xp: Namespace, x: Array, y: Array) -> Array:
    return c.ALPHA * x + y
