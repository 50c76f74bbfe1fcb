"""Each op against torch, SciPy or pandas, or else against the textbook's NumPy."""

import doctest
from pathlib import Path

import gallery as ops
import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.spatial
import scipy.stats
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

import opgen.testing

RNG = np.random.default_rng(0)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def normal(dtype):
    return lambda *shape: RNG.normal(size=shape).astype(dtype)


def wide(*arrays):
    return [torch.tensor(array, dtype=torch.float64) for array in arrays]


def assert_close(actual, expected, slack=1):
    assert actual.shape == np.shape(expected)
    tolerance = 100 * slack * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def test_rope(normal):
    x, angle = normal(3, 7, 42), normal(7, 21)
    turned = (x[..., :21] + 1j * x[..., 21:]) * np.exp(1j * angle)
    expected = np.concatenate([turned.real, turned.imag], -1)
    assert_close(ops.rope(x, np.cos(angle), np.sin(angle)), expected)


def test_cross_entropy(normal):
    logits, labels = 30 * normal(6, 101), np.array([0, 100, -100, 7, 7, -100])
    expected = functional.cross_entropy(*wide(logits), torch.tensor(labels), reduction="none")
    assert_close(ops.cross_entropy(logits, labels), expected)


def test_group_norm(normal):
    x, weight, bias = normal(2, 12, 35), normal(12), normal(12)
    expected = functional.group_norm(wide(x)[0], 3, *wide(weight, bias))
    found = ops.group_norm(x.reshape(2, 3, 4, 35), weight.reshape(3, 4), bias.reshape(3, 4))
    assert_close(found.reshape(x.shape), expected)


def test_attention(normal):
    arrays = [normal(2, 3, 37, 24) for _ in range(3)]
    q, k, v = wide(*arrays)
    plain = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    assert_close(ops.attention(*arrays, cap=1e9), plain)
    distance = (torch.arange(37.0)[:, None] - torch.arange(37.0)).double()
    score = 2 * torch.tanh(q @ k.mT / 24**0.5 / 2) - 0.1 * distance
    expected = score.masked_fill(distance < 0, -np.inf).softmax(-1) @ v
    assert_close(ops.attention(*arrays, cap=2, slope=0.1), expected)


def test_causal_conv(normal):
    x, w = normal(2, 5, 50), normal(5, 4)
    expected = functional.conv1d(*wide(x, w[:, None]), padding=3, groups=5)[..., :50]
    assert_close(ops.causal_conv(x, w), expected)


def test_selective_scan(normal):
    x, delta, a = normal(5, 30), abs(normal(5, 30)), -abs(normal(5, 16))
    b, c, skip = normal(30, 16), normal(30, 16), normal(5)
    elapsed = np.cumsum(delta, -1, dtype=float)
    since = np.maximum(elapsed[:, :, None] - elapsed[:, None], 0)  # by channel, now and then
    decay = np.exp(since[..., None] * a[:, None, None]) * np.tri(30)[..., None]
    expected = np.einsum("dtsn,ds,ds,sn,tn->dt", decay, delta, x, b, c) + skip[:, None] * x
    assert_close(ops.selective_scan(x, delta, a, b, c, skip), expected)


def test_quantize(normal):
    x = normal(3, 96)
    x[0, :32] = 0
    q, scale = ops.quantize(x, 32)
    assert_close(scale, wide(x)[0].reshape(3, 3, 32).abs().amax(-1) / 127)
    assert (abs(q * np.repeat(scale, 32, -1) - x) <= 0.5001 * np.repeat(scale, 32, -1)).all()


def test_swiglu(normal):
    gate, value = wide(x := normal(4, 70))[0].chunk(2, -1)
    assert_close(ops.swiglu(x), functional.silu(gate) * value)


def test_laplacian(normal):
    u = normal(40, 53)
    assert_close(ops.laplacian(u), scipy.ndimage.laplace(u.astype(float))[1:-1, 1:-1])


def test_wave(normal):
    start, speed = normal(2, 70), 0.5 + 0.1 * np.tanh(normal(70))
    u = before = start.astype(float)
    for _ in range(25):
        bend = scipy.ndimage.correlate1d(u, [1, -2, 1], mode="wrap")
        u, before = 2 * u - before + speed.astype(float) ** 2 * bend, u
    assert_close(ops.wave(start, speed, 25), u, slack=5)


def test_gravity(normal):
    x, mass = normal(45, 3), abs(normal(45))
    places, masses = wide(x, mass)
    places.requires_grad_()
    squares = (places[:, None] - places).square().sum(-1) + 0.01
    energy = -(torch.outer(masses, masses) / squares.sqrt()).sum() / 2
    assert_close(ops.gravity(x, mass), -torch.autograd.grad(energy, places)[0] / masses[:, None], 9)


def test_kernel_sum(normal):
    x, z, weight = normal(33, 3), normal(70, 3), normal(70)
    expected = np.exp(-scipy.spatial.distance.cdist(x, z, "sqeuclidean")) @ weight
    assert_close(ops.kernel_sum(x, z, weight), expected)


def test_distances(normal):
    a, b = normal(21, 19), normal(34, 19)
    assert_close(ops.distances(a, b), scipy.spatial.distance.cdist(a, b))


def test_quaternion_product(normal):
    p, q = (each / np.linalg.norm(each, axis=1)[:, None] for each in (normal(37, 4), normal(37, 4)))
    first, second = (Rotation.from_quat(np.roll(each, -1, 1)) for each in (p, q))
    assert_close(ops.quaternion_product(p, q), np.roll((first * second).as_quat(), 1, 1))


def test_inverse3(normal, dtype):
    m = normal(37, 3, 3) + 5 * np.eye(3, dtype=dtype)
    assert_close(ops.inverse3(m), torch.linalg.inv(*wide(m)))


def test_lorenz(normal):
    def slope(_, v):
        return [10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]]

    starts = normal(19, 3)
    solved = (scipy.integrate.solve_ivp(slope, (0, 0.1), s, rtol=1e-11, atol=1e-11) for s in starts)
    expected = [each.y[:, -1] for each in solved]
    np.testing.assert_allclose(ops.lorenz(starts, 0.002, 50), expected, 1e-5, 1e-5)


def test_kepler(normal):
    m, e = normal(37), 0.8 * np.tanh(abs(normal(37)))
    expected = [
        scipy.optimize.brentq(lambda x, m=a, e=b: x - e * np.sin(x) - m, -9, 9, xtol=1e-15)
        for a, b in zip(m.tolist(), e.tolist(), strict=True)
    ]
    assert_close(ops.kepler(m, e), expected, slack=100)


def test_implied_volatility(dtype):
    sigma, strike = RNG.uniform(0.15, 0.8, 37), RNG.uniform(85, 115, 37)
    d = np.log(100 / strike) / (sigma * 2**0.5) + sigma * 2**0.5 / 2
    price = 100 * scipy.stats.norm.cdf(d) - strike * scipy.stats.norm.cdf(d - sigma * 2**0.5)
    assert_close(
        ops.implied_volatility(price.astype(dtype), 100, strike.astype(dtype), 2), sigma, 99
    )


def test_ewma(normal):
    x = normal(19, 50)
    x[x > 0.8] = np.nan
    expected = pd.DataFrame(x.T).ewm(alpha=0.3, adjust=False, ignore_na=True).mean()
    assert_close(ops.ewma(x, 0.3), expected.T.to_numpy())


def test_rolling(normal):
    windows = pd.DataFrame((x := normal(3, 80)).T).rolling(7)
    centre, spread = ops.rolling(x, 7)
    assert_close(centre, windows.mean()[6:].T.to_numpy())
    assert_close(spread, windows.std()[6:].T.to_numpy())


def test_segment_sum(normal):
    x, ids = normal(200), RNG.integers(0, 9, 200)
    expected = pd.Series(x, dtype=float).groupby(ids).sum().reindex(range(11), fill_value=0)
    assert_close(ops.segment_sum(x, ids, 11), expected.to_numpy())


def test_histogram(normal):
    x = normal(1000)
    assert ops.histogram(x, 16, -2, 2).tolist() == np.histogram(x, 16, (-2, 2))[0].tolist()


def test_lookup(normal):
    x, points, values = 2 * normal(200), np.sort(normal(23)), normal(23)
    assert_close(ops.lookup(x, points, values), np.interp(x, points, values))


def test_kalman(normal):
    """The last state is the mean of a Gaussian, conditioned on all of the measurements at once."""
    z, move = normal(19, 12), np.array([[1.0, 1], [0, 1]])
    powers = [np.linalg.matrix_power(move, k) for k in range(13)]
    mixing = np.block([[powers[max(i - j, 0)] * (i >= j) for j in range(13)] for i in range(1, 13)])
    covariance = mixing @ np.diag([1, 1] + [0.01] * 24) @ mixing.T
    weights = np.linalg.solve(covariance[::2, ::2] + np.eye(12), covariance[::2, -2:])
    assert_close(ops.kalman(z)[:, -1], z @ weights, slack=9)


def test_nearest(normal):
    x, points = normal(30, 5), normal(200, 5)
    assert (
        ops.nearest(x, points, 6).tolist() == scipy.spatial.KDTree(points).query(x, 6)[1].tolist()
    )


def test_drawdown(normal):
    table = pd.DataFrame((price := np.exp(normal(19, 60))).T)
    assert_close(ops.drawdown(price), (1 - table / table.cummax()).max().to_numpy())


def test_conv2d(normal):
    image, weights = normal(2, 23, 41), normal(3, 5)
    expected = functional.conv2d(*wide(image[:, None], weights[None, None]))[:, 0]
    assert_close(ops.conv2d(image, weights), expected)


@pytest.mark.parametrize("size", [2, 3])
def test_max_pool(normal, size):
    image = normal(2, 23, 41)
    assert_close(ops.max_pool(image, size), functional.max_pool2d(*wide(image), size))


def test_bilinear(normal):
    image, places = normal(9, 11), 4 + 4 * normal(2, 100)
    expected = scipy.ndimage.map_coordinates(image, places, float, order=1, mode="nearest")
    assert_close(ops.bilinear(image, *places), expected)


def test_sobel(normal):
    image = normal(23, 41)
    expected = np.hypot(*(scipy.ndimage.sobel(image, axis, float) for axis in (0, 1)))
    assert_close(ops.sobel(image), expected[1:-1, 1:-1])


def test_negative_binomial(normal):
    features, weight, count = normal(37, 3), normal(3), RNG.poisson(3, 37).astype("int8")
    expected = scipy.stats.nbinom.logpmf(count, 2.5, 2.5 / (2.5 + np.exp(features @ weight)))
    assert_close(ops.negative_binomial(features, weight, count, 2.5), expected)


def test_resonance(normal):
    frequency = 3 * normal(37)
    expected = scipy.signal.freqs([4], [1, 1.2, 4], frequency)[1] * np.exp(-0.5j * frequency)
    assert_close(ops.resonance(frequency, 2, 0.3, 0.5), expected)


def test_every_op_is_tested():
    assert {f"test_{name}" for name in ops.__all__ if name.islower()} <= globals().keys()


def test_verify_passes():
    assert not opgen.testing.verify(ops)  # which lists what it could not check


def test_the_readme():
    results = doctest.testfile(str(Path(__file__).parent.parent / "README.md"), False)
    assert results.attempted and not results.failed
