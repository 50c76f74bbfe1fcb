"""NumPy, with SciPy's erf."""

import functools
from types import SimpleNamespace

import numpy as np
import scipy.special

from ..case import Inputs, Run, as_tuple
from ..libraries import by_hand
from . import constants as c
from . import forms
from .cases import RowCase

Array = np.ndarray
Arrays = tuple[Array, ...]

XP = SimpleNamespace(**vars(np), erf=scipy.special.erf, rsqrt=lambda x: 1 / np.sqrt(x))


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    if case.dtype == "bfloat16":
        return []
    if case.dtype != "float16":
        return [run(case, case.operands(inputs), inputs.cotangents)]

    def widened() -> list[Array]:  # NumPy's own float16 arithmetic converts at every step
        operands, cotangents = (
            [array.astype(np.float32) for array in arrays]
            for arrays in (case.operands(inputs), inputs.cotangents)
        )
        return [each.astype(np.float16) for each in as_tuple(run(case, operands, cotangents)())]

    return [widened]


def run(case: RowCase, operands: list[Array], cotangents: list[Array]) -> Run:
    forward = functools.partial(getattr(forms, case.workload), XP, **case.keywords)
    backward = None
    if case.gradient:
        backward = functools.partial(globals()[f"{case.workload}_backward"], **case.keywords)
    return by_hand.run(forward, backward, operands, cotangents, case.kept)


def summed_like(gradient: Array, operand: Array) -> Array:
    """Undoes the broadcasting of a row or a column."""
    if gradient.shape == operand.shape:
        return gradient
    return gradient.sum(0) if operand.ndim == 1 else gradient.sum(1, keepdims=True)


def gelu_backward(x: Array, dy: Array) -> Array:
    square = x * x
    t = np.tanh(c.GELU_SCALE * x * (1 + c.GELU_CUBIC * square))
    return 0.5 * dy * (1 + t + c.GELU_SCALE * x * (1 - t * t) * (1 + 3 * c.GELU_CUBIC * square))


def swiglu_backward(x: Array, gate: Array, dy: Array) -> Arrays:
    s = 1 / (1 + np.exp(-x))
    scaled = dy * s
    return scaled * gate * (1 + x * (1 - s)), summed_like(scaled * x, gate)


def softmax_backward(y: Array, dy: Array, axis: int = -1) -> Array:
    return (dy - (y * dy).sum(axis, keepdims=True)) * y


def logsumexp_backward(x: Array, y: Array, dy: Array, axis: int = -1) -> Array:
    return np.exp(x - np.expand_dims(y, axis)) * np.expand_dims(dy, axis)


def rms_norm_backward(x: Array, weight: Array, dy: Array) -> Arrays:
    n = x.shape[-1]
    scale = XP.rsqrt(np.vecdot(x, x)[:, None] / n + c.EPS)
    unit, dunit = x * scale, dy * weight
    dx = (dunit - unit * (np.vecdot(unit, dunit)[:, None] / n)) * scale
    return dx, np.einsum("ij,ij->j", dy, unit)


def layer_norm_backward(x: Array, weight: Array, bias: Array, dy: Array) -> Arrays:
    dx, dweight = rms_norm_backward(x - x.mean(-1, keepdims=True), weight, dy)
    dx -= dx.mean(-1, keepdims=True)
    return dx, dweight, dy.sum(0)


def haversine_backward(lat1: Array, lon1: Array, lat2: Array, lon2: Array, dy: Array) -> Arrays:
    dlat, dlon, cos1, cos2 = lat2 - lat1, lon2 - lon1, np.cos(lat1), np.cos(lat2)
    east = np.sin(0.5 * dlon) ** 2
    a = np.sin(0.5 * dlat) ** 2 + cos1 * cos2 * east
    da = 0.5 * c.EARTH_DIAMETER * dy / np.sqrt(a * (1 - a))
    by_lat, by_lon = 0.5 * np.sin(dlat), 0.5 * np.sin(dlon) * cos1 * cos2 * da
    return (
        -summed_like((by_lat + np.sin(lat1) * cos2 * east) * da, lat1),
        -summed_like(by_lon, lon1),
        summed_like((by_lat - np.sin(lat2) * cos1 * east) * da, lat2),
        summed_like(by_lon, lon2),
    )


def black_scholes_backward(
    spot: Array, strike: Array, years: Array, dcall: Array, dput: Array
) -> Arrays:
    root, both = np.sqrt(years), dcall + dput
    d1 = (np.log(spot / strike) + c.DRIFT * years) / (c.VOLATILITY * root)
    dspot = both * forms.normal_cdf(XP, d1) - dput
    dstrike = (dput - both * forms.normal_cdf(XP, d1 - c.VOLATILITY * root)) * np.exp(
        -c.RATE * years
    )
    dyears = c.THETA_SCALE * both * spot * np.exp(-0.5 * d1 * d1) / root - c.RATE * strike * dstrike
    return dspot, dstrike, dyears


def huber_backward(prediction: Array, target: Array, dy: Array) -> Arrays:
    slope = np.clip(prediction - target, -c.DELTA, c.DELTA) * dy
    return slope, -slope
