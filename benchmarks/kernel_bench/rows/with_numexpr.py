"""numexpr, with NumPy for reductions (faster than its own) and SciPy for erf (it has none)."""

import ast
import re
from collections.abc import Callable

import numexpr
import numpy as np
import scipy.special

from ..case import Inputs, Run
from ..libraries import by_hand
from . import constants
from .cases import RowCase
from .with_numpy import summed_like

# "arguments -> results", then steps. A step is one numexpr call, or one of `_numpy_steps`.
PROGRAMS = {
    "gelu": """x -> y
        y = 0.5 * x * (1 + tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)))""",
    "gelu_backward": """x dy -> dx
        t = tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x))
        dx = 0.5 * dy * (1 + t + GELU_SCALE * x * (1 - t * t) * (1 + 3 * GELU_CUBIC * x * x))""",
    "swiglu": """x gate -> y
        y = x / (1 + exp(-x)) * gate""",
    "swiglu_backward": """x gate dy -> dx dgate
        s = 1 / (1 + exp(-x))
        dx = dy * s * gate * (1 + x * (1 - s))
        s = dy * s * x
        dgate = summed_like(s, gate)""",
    "softmax": """x -> y
        peak = row_max(x)
        y = exp(x - peak)
        total = row_sum(y)
        y = y / total""",
    "softmax_backward": """y dy -> dx
        total = row_dot(y, dy)
        dx = (dy - total) * y""",
    "logsumexp": """x -> y
        peak = row_max(x)
        e = exp(x - peak)
        y = row_sum(e)
        y = peak + log(y)
        y = squeeze(y)""",
    "logsumexp_backward": """x y dy -> dx
        y = unsqueeze(y)
        dy = unsqueeze(dy)
        dx = exp(x - y) * dy""",
    "rms_norm": """x weight -> y
        scale = row_dot(x, x)
        scale = 1 / sqrt(scale / N + EPS)
        y = x * scale * weight""",
    "rms_norm_backward": """x weight dy -> dx dweight
        scale = row_dot(x, x)
        scale = 1 / sqrt(scale / N + EPS)
        dx = dy * x * scale
        dweight = summed_like(dx, weight)
        along = row_dot(dx, weight)
        dx = (dy * weight - x * scale * along / N) * scale""",
    "layer_norm": """x weight bias -> y
        total = row_sum(x)
        y = x - total / N
        scale = row_dot(y, y)
        scale = 1 / sqrt(scale / N + EPS)
        y = y * scale * weight + bias""",
    "layer_norm_backward": """x weight bias dy -> dx dweight dbias
        total = row_sum(x)
        centred = x - total / N
        scale = row_dot(centred, centred)
        scale = 1 / sqrt(scale / N + EPS)
        dx = dy * centred * scale
        dweight = summed_like(dx, weight)
        dbias = summed_like(dy, bias)
        along = row_dot(dx, weight)
        total = row_dot(dy, weight)
        dx = (dy * weight - (total + centred * scale * along) / N) * scale""",
    "adamw": """param m v gradient -> param m v
        m = BETA1 * m + (1 - BETA1) * gradient
        v = BETA2 * v + (1 - BETA2) * gradient * gradient
        param = SHRINK * param - STEP_SIZE * m / (sqrt(v * V_SCALE) + EPS)""",
    "haversine": """lat1 lon1 lat2 lon2 -> y
        cos1 = cos(lat1)
        cos2 = cos(lat2)
        y = sin(0.5 * (lat2 - lat1))**2 + cos1 * cos2 * sin(0.5 * (lon2 - lon1))**2
        y = EARTH_DIAMETER * arcsin(sqrt(y))""",
    "haversine_backward": """lat1 lon1 lat2 lon2 dy -> dlat1 dlon1 dlat2 dlon2
        cos1 = cos(lat1)
        cos2 = cos(lat2)
        sin1 = sin(lat1)
        sin2 = sin(lat2)
        east = sin(0.5 * (lon2 - lon1))**2
        a = sin(0.5 * (lat2 - lat1))**2 + cos1 * cos2 * east
        da = 0.5 * EARTH_DIAMETER * dy / sqrt(a * (1 - a))
        a = 0.5 * sin(lat2 - lat1)
        dlat1 = -(a + sin1 * cos2 * east) * da
        dlat2 = (a - sin2 * cos1 * east) * da
        dlon2 = 0.5 * sin(lon2 - lon1) * cos1 * cos2 * da
        dlat1 = summed_like(dlat1, lat1)
        dlat2 = summed_like(dlat2, lat2)
        dlon1 = summed_like(dlon2, lon1)
        dlon2 = summed_like(dlon2, lon2)
        dlon1 = negative(dlon1)""",
    "black_scholes": """spot strike years -> call put
        d = (log(spot / strike) + DRIFT * years) / (VOLATILITY * sqrt(years)) * SQRT_HALF
        call = erf(d)
        d = d - VOLATILITY * SQRT_HALF * sqrt(years)
        d = erf(d)
        put = strike * exp(-RATE * years)
        call = 0.5 * (spot * (1 + call) - put * (1 + d))
        put = call - spot + put""",
    "black_scholes_backward": """spot strike years dcall dput -> dspot dstrike d
        d = (log(spot / strike) + DRIFT * years) / (VOLATILITY * sqrt(years)) * SQRT_HALF
        dspot = erf(d)
        dspot = 0.5 * (dcall + dput) * (1 + dspot) - dput
        dstrike = d - VOLATILITY * SQRT_HALF * sqrt(years)
        dstrike = erf(dstrike)
        dstrike = (dput - 0.5 * (dcall + dput) * (1 + dstrike)) * exp(-RATE * years)
        d = THETA_SCALE * (dcall + dput) * spot * exp(-d * d) / sqrt(years)
        d = d - RATE * strike * dstrike""",
    "huber": """x y -> loss
        loss = where(abs(x - y) <= DELTA, 0.5 * (x - y)**2, DELTA * (abs(x - y) - 0.5 * DELTA))""",
    "huber_backward": """x y dloss -> dx dy
        dx = where(x - y > DELTA, DELTA, where(x - y < -DELTA, -DELTA, x - y)) * dloss
        dy = -dx""",
}


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    if case.is_16_bit:
        return []
    forward = _function(case.workload, case)
    backward = _function(f"{case.workload}_backward", case) if case.gradient else None
    return [by_hand.run(forward, backward, case.operands(inputs), inputs.cotangents, case.kept)]


def _function(program: str, case: RowCase) -> Callable[..., list[np.ndarray]]:
    header, *lines = PROGRAMS[program].splitlines()
    parameters, results = (names.split() for names in header.split("->"))
    # A float literal would promote float32 to float64, so constants are typed variables.
    numbers = {name: value for name, value in vars(constants).items() if name.isupper()}
    numbers |= {"HALF": 0.5, "N": case.shape[1]}
    start = {name: np.array(value, case.dtype) for name, value in numbers.items()}
    steps = [_step(line.strip().replace("0.5", "HALF"), case) for line in lines]

    def function(*arguments: np.ndarray) -> list[np.ndarray]:
        values = start | dict(zip(parameters, arguments, strict=True))
        for step in steps:
            step(values)
        return [values[name] for name in results]

    return function


def _step(line: str, case: RowCase) -> Callable[[dict[str, np.ndarray]], None]:
    target, expression = line.split(" = ")
    call = re.fullmatch(r"(\w+)\(([\w, ]+)\)", expression)
    if call and (function := _numpy_steps(case.keywords.get("axis", -1)).get(call[1])):
        names = call[2].split(", ")
        return lambda values: values.update({target: function(*(values[n] for n in names))})

    # Compiled once, which skips the look-ups of `numexpr.evaluate`.
    words = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    names = sorted(words - set(numexpr.expressions.functions))
    kind = numexpr.necompiler.getType(np.empty(0, case.dtype))
    compiled = numexpr.NumExpr(expression, [(name, kind) for name in names])

    def step(values: dict[str, np.ndarray]) -> None:
        operands = (values[name] for name in names)
        values[target] = compiled(*operands, out=values.get(target), ex_uses_vml=False)

    return step


def _numpy_steps(axis: int) -> dict[str, Callable[..., np.ndarray]]:
    return {
        "row_max": lambda x: x.max(axis, keepdims=True),
        "row_sum": lambda x: x.sum(axis, keepdims=True),
        "row_dot": lambda x, y: (
            np.einsum("ij,ij->j", x, y)[None] if axis == 0 else np.vecdot(x, y)[:, None]
        ),
        "squeeze": lambda x: x.squeeze(axis),
        "unsqueeze": lambda x: np.expand_dims(x, axis),
        "summed_like": summed_like,
        "negative": np.negative,
        "erf": scipy.special.erf,
    }
