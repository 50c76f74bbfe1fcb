"""Each op's gradient and tangent against torch's, for the same mathematics in float64."""

import gallery as ops
import numpy as np
import pytest
import torch
from torch.nn import functional

import opgen

RNG = np.random.default_rng(0)
CASES = {}


def normal(*shape):
    return RNG.normal(size=shape)


def between(low, high, *shape):
    return RNG.uniform(low, high, shape)


def at(*args):
    """Marks a function as the op of its name in torch, to be compared for these arguments."""
    return lambda function: CASES.setdefault(function.__name__, (function, args))


@at(normal(3, 7, 42), normal(7, 21), normal(7, 21))
def rope(x, cos, sin):
    turned = torch.complex(*x.chunk(2, -1)) * torch.complex(cos, sin)
    return torch.cat([turned.real, turned.imag], -1)


@at(5 * normal(6, 101), np.array([0, 100, -100, 7, 7, -100]))
def cross_entropy(logits, labels):
    return functional.cross_entropy(logits, labels, reduction="none")


@at(normal(2, 3, 4, 35), normal(3, 4), normal(3, 4))
def group_norm(x, weight, bias):
    return functional.layer_norm(x, (4, 35)) * weight[..., None] + bias[..., None]


@at(*(normal(2, 37, 24) for _ in range(3)), 2.0, 0.1)
def attention(q, k, v, cap, slope):
    distance = (torch.arange(37.0)[:, None] - torch.arange(37.0)).double()
    score = cap * torch.tanh(q @ k.mT / 24**0.5 / cap) - slope * distance
    return score.masked_fill(distance < 0, -np.inf).softmax(-1) @ v


@at(normal(2, 5, 50), normal(5, 4))
def causal_conv(x, w):
    return functional.conv1d(x, w[:, None], padding=3, groups=5)[..., :50]


@at(
    normal(5, 30), between(0, 1, 5, 30), between(-1, 0, 5, 16),
    normal(30, 16), normal(30, 16), normal(5),
)  # fmt: skip
def selective_scan(x, delta, a, b, c, skip):
    elapsed = delta.cumsum(-1)
    since = (elapsed[:, :, None] - elapsed[:, None]).tril()
    decay = torch.exp(since[..., None] * a[:, None, None]) * torch.ones(30, 30).tril()[..., None]
    return torch.einsum("dtsn,ds,ds,sn,tn->dt", decay, delta, x, b, c) + skip[:, None] * x


@at(normal(3, 96), 32)
def quantize(x, group):
    return x.reshape(3, -1, group).abs().amax(-1) / 127


@at(normal(4, 70))
def swiglu(x):
    gate, value = x.chunk(2, -1)
    return functional.silu(gate) * value


def filtered(image, weights):
    return functional.conv2d(image[:, None], torch.as_tensor(weights).double()[None, None])[:, 0]


@at(normal(2, 40, 53))
def laplacian(u):
    return filtered(u, [[0, 1, 0], [1, -4, 1], [0, 1, 0]])


@at(normal(2, 70), between(0.4, 0.6, 70), 25)
def wave(start, speed, steps):
    u = before = start
    for _ in range(steps):
        u, before = 2 * u - before + speed**2 * (u.roll(1, -1) - 2 * u + u.roll(-1, -1)), u
    return u


@at(normal(45, 3), between(0, 1, 45))
def gravity(x, mass):
    gaps = x - x[:, None]
    return (mass[:, None] * gaps / (gaps.square().sum(-1, keepdim=True) + 0.01) ** 1.5).sum(1)


@at(normal(33, 3), normal(70, 3), normal(70))
def kernel_sum(x, z, weight):
    return (x[:, None] - z).square().sum(-1).neg().exp() @ weight


@at(normal(21, 19), normal(34, 19))
def distances(a, b):
    return torch.linalg.vector_norm(a[:, None] - b, dim=-1)


@at(normal(37, 4), normal(4))
def quaternion_product(p, q):
    a, b, c, d = q
    rows = [a, b, c, d], [-b, a, -d, c], [-c, d, a, -b], [-d, -c, b, a]
    return p @ torch.stack([*map(torch.stack, rows)])


@at(normal(37, 3, 3) + 5 * np.eye(3))
def inverse3(m):
    return torch.linalg.inv(m)


@at(normal(19, 3), 0.01, 20)
def lorenz(state, dt, steps):
    def slope(v):
        x, y, z = v.T
        return torch.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)

    for _ in range(steps):
        k, change = 0, 0
        for reach, weight in (0, 1), (0.5, 2), (0.5, 2), (1, 1):
            k = slope(state + dt * reach * k)
            change = change + weight * k
        state = state + dt / 6 * change
    return state


def root(function, slope, x):
    for _ in range(30):
        x = x - function(x) / slope(x)
    return x


@at(between(-3, 3, 37), between(0, 0.8, 37))
def kepler(m, e):
    return root(lambda x: x - e * x.sin() - m, lambda x: 1 - e * x.cos(), m)


@at(between(12, 20, 37), between(95, 105, 37), between(95, 105, 2, 1), between(0.5, 2, 37))
def implied_volatility(price, spot, strike, years):
    def d(spread):
        return torch.log(spot / strike) / spread + spread / 2

    def excess(s):
        return spot * torch.special.ndtr(d(s)) - strike * torch.special.ndtr(d(s) - s) - price

    spread = root(excess, lambda s: spot * torch.exp(-(d(s) ** 2) / 2) / (2 * np.pi) ** 0.5, 0.4)
    return spread / years.sqrt()


@at(np.where(np.arange(50) % 7 == 3, np.nan, normal(19, 50)), 0.3)
def ewma(x, alpha):
    levels = [x[:, 0]]
    for value in x.T[1:]:
        levels.append(levels[-1] if value[0].isnan() else levels[-1].lerp(value, alpha))
    return torch.stack(levels, -1)


@at(normal(3, 80), 7)
def rolling(x, window):
    return x.unfold(-1, window, 1).mean(-1), x.unfold(-1, window, 1).std(-1)


@at(normal(200), RNG.integers(0, 9, 200), 11)
def segment_sum(x, ids, k):
    return x.new_zeros(k).index_add(0, ids, x)


@at(2 * normal(200), np.linspace(-2, 2, 23), normal(23))
def lookup(x, points, values):
    right = torch.searchsorted(points.detach(), x.detach()).clamp(1, 22)
    share = (x - points[right - 1]) / (points[right] - points[right - 1])
    return values[right - 1].lerp(values[right], share.clamp(0, 1))


@at(normal(19, 12))
def kalman(z):
    move, eye = torch.tensor([[1.0, 1], [0, 1]]).double(), torch.eye(2).double()
    state, p, states = z.new_zeros(19, 2), eye, []
    for value in z.T:
        state, p = state @ move.T, move @ p @ move.T + 0.01 * eye
        gain = p[:, :1] / (p[0, 0] + 1)
        state, p = state + (value[:, None] - state[:, :1]) @ gain.T, p - gain @ p[:1]
        states.append(state)
    return torch.stack(states, 1)


@at(between(1, 2, 19, 60))
def drawdown(price):
    return (1 - price / price.cummax(-1).values).amax(-1)


@at(normal(2, 23, 41), normal(3, 5))
def conv2d(image, weights):
    return filtered(image, weights)


@at(normal(2, 23, 41), 3)
def max_pool(image, size):
    return functional.max_pool2d(image, size)


@at(normal(9, 11), between(-2, 10, 100), between(-2, 12, 100))
def bilinear(image, row, column):
    def weights(place, size):
        return (1 - (place.clamp(0, size - 1)[:, None] - torch.arange(size)).abs()).relu()

    return torch.einsum("ij,ni,nj->n", image, weights(row, 9), weights(column, 11))


@at(normal(2, 23, 41))
def sobel(image):
    weights = np.outer([1, 2, 1], [-1, 0, 1])
    return torch.hypot(filtered(image, weights), filtered(image, weights.T))


def in_floats(function, args, convert=lambda array: array):
    """The function from its float arguments to its float results."""

    def restricted(*floats):
        given, values = iter(floats), []
        for arg in args:
            is_array = isinstance(arg, np.ndarray)
            values.append(next(given) if is_float(arg) else convert(arg) if is_array else arg)
        results = function(*values)
        results = results if isinstance(results, tuple) else (results,)
        return tuple(each for each in results if "float" in str(each.dtype))

    return restricted


def is_float(arg):
    return isinstance(arg, np.ndarray) and arg.dtype.kind == "f"


def assert_close(actual, expected, tolerance):
    for got, wanted in zip(actual, expected, strict=True):
        wanted = wanted.detach().numpy()
        np.testing.assert_allclose(got, wanted, 0, tolerance * abs(wanted).max())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-5), ("float64", 1e-10)])
@pytest.mark.parametrize("name", CASES)
def test_both_modes(name, dtype, tolerance):
    in_torch, args = CASES[name]
    ours, theirs = in_floats(getattr(ops, name), args), in_floats(in_torch, args, torch.tensor)
    floats = [arg.astype(dtype) for arg in args if is_float(arg)]
    results, pullback = opgen.vjp(ours, *floats)
    tangents, cotangents = (
        [normal(*a.shape).astype(dtype) for a in each] for each in (floats, results)
    )
    wide = [
        tuple(torch.tensor(a).double() for a in each) for each in (floats, tangents, cotangents)
    ]
    assert_close(
        pullback(tuple(cotangents)), torch.func.vjp(theirs, *wide[0])[1](wide[2]), tolerance
    )
    expected = torch.func.jvp(theirs, wide[0], wide[1])[1]
    assert_close(opgen.jvp(ours, floats, tangents)[1], expected, tolerance)


def test_every_op_with_floats_is_compared():
    assert {name for name in ops.__all__ if name.islower()} - CASES.keys() == {
        "histogram",
        "nearest",
        "negative_binomial",  # test_fitting.py compares these two with JAX
        "resonance",
    }
