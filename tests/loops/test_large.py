"""Calls so large that their results are stored past the caches."""

import numpy as np
import pytest

import opgen
from loops.signatures import spec

pytestmark = pytest.mark.slow

BEST_ISA_ONLY, OPTIMISATION = True, "-O2"
SPECS = {
    "steps": spec("a[m,n] -> y[m,n-3]", "y = a[:, 3:] - 2 * a[:, :-3]"),
    "turned": spec("a[3] -> y[3]", "y = [a[1], a[2], 2 * a[0]]"),
    "running": spec("x[n] -> y[n]", "y = cumsum(x)"),
    "summed": spec("x[n] -> y[n] s", "for i in range(n):\n    y[i] = 2 * x[i]\n    s += x[i]"),
    "counted": spec(
        "x[n] top=int -> y[4,n]",
        """
        for i in range(n):
            k = 0
            for j in range(top):
                k = (k + j) % 4
            y[k, i] = exp(x[i])
        """,
        derivatives=0,
    ),
}
REFERENCES = {
    "steps": lambda a: a[:, 3:] - 2 * a[:, :-3],
    "turned": lambda a: np.roll(a, -1, 1) * [1, 1, 2],
    "running": lambda x: np.cumsum(x, 1),
}


@pytest.fixture
def native(request, package_of):
    return package_of(request.module, True)


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(float)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("steps", (1601, 1027)),
        ("steps", (1601, 1030)),
        ("turned", (600_001, 3)),
        ("running", (1601, 1024)),
        ("running", (1601, 1027)),
    ],
)
def test_a_result_at_any_alignment(native, name, shape, start):
    expected = REFERENCES[name](a := whole_numbers(*shape))
    np.testing.assert_array_equal(getattr(native, name)(a), expected)
    memory = np.full(expected.size + 2, 0.5)
    out = memory[start : start + expected.size].reshape(expected.shape)
    getattr(native, name)(a, out=out)
    np.testing.assert_array_equal(out, expected)
    assert np.count_nonzero(memory == 0.5) == 2


def test_a_gradient(native):
    seed = whole_numbers(1601, 1027)
    [found] = opgen.vjp(native.steps, np.zeros((1601, 1030)))[1](seed)
    expected = np.pad(seed, ((0, 0), (3, 0))) - 2 * np.pad(seed, ((0, 0), (0, 3)))
    np.testing.assert_array_equal(found, expected)


def test_the_bits_of_a_sum_depend_on_no_address(native):
    x = np.random.default_rng(0).normal(size=(2001, 1003))
    np.testing.assert_array_equal(native.summed(x)[1][:9], [native.summed(v)[1] for v in x[:9]])


def test_a_place_that_an_inner_loop_finds(native):
    x = whole_numbers(700_001)
    np.testing.assert_allclose(native.counted(x, 3), np.exp(x) * [[0], [0], [0], [1]], 1e-14)
