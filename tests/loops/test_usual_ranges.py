"""Integer attributes inside the ranges that have kernels of their own, and outside them."""

import sys

import jax
import numpy as np
import pytest
import torch

import opgen
from loops.as_python import assert_agree, draw, run
from loops.differences import assert_near, check_first_order, difference, noise
from loops.signatures import spec

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

# Each has a signature, a formula, and values of `k` that go in and out of the usual range.
CASES = {
    "radius": (
        "x[n] k=int -> y[n]",
        """
        for i in range(n):
            for j in range(-k, k + 1):
                y[i] += sin(x[min(max(i + j, 0), n - 1)]) * (j + 2)
        """,
        [2, -1, 0, 9, -(2**40), 45, 1],
    ),
    "lag": (
        "x[n] k=int -> y[n]",
        "for i in range(k, n):\n    y[i] = x[i] * x[i - k]",
        [3, sys.maxsize, 0, -2, 39, 2**31, 40, -41, 1],
    ),
    "spread_back": (
        "x[n] k=int -> y[n]",
        "for i in range(k, n):\n    for j in range(3):\n        y[i - j] += x[j] ** 2",
        [3, 0, -38, -39, 40, sys.maxsize],
    ),
    "stride": (
        "x[n] k=int -> y[5]",
        "for i in range(5):\n    y[i] = x[i * k] * x[i * k + 1]",
        [2, -3, 9, 0, 10, 2**20 + 1, 1, -11],
    ),
    "hop": (
        "x[n] k=int -> y[n]",
        "for i in range((n - 4) // k + 1):\n    y[i] = sum(x[i * k:i * k + 4] ** 2)",
        [1, sys.maxsize, 3, -2, 2**20, 2**20 + 1, 40],
    ),
    "pool": (
        "x[n] k=int -> y[n]",
        "for i in range(n // k):\n    y[i] = max(x[i * k:(i + 1) * k]) + sum(x[i:i + k])",
        [2, 3, 2, -1, 1, 41],
    ),
}
SPECS = {name: spec(*case[:2]) for name, case in CASES.items()}
for name in "radius", "pool":  # their default then gets a kernel too
    SPECS[name]["args"]["k"] = {"dtype": "int", "default": 2}


def calls(name):
    """The arguments, with Python's results. Those are None where an index is out of range."""
    signature, formula, values = CASES[name]
    for k in values:
        args = draw(signature, {"n": 40, "k": k}, (2,))
        try:
            yield args, run(signature, formula, *args)
        except IndexError:
            yield args, None


@pytest.mark.parametrize("name", CASES)
def test_calls_in_turn_give_what_python_gives(ops, name):
    function = getattr(ops, name)
    for args, expected in 2 * [*calls(name)]:
        if expected is None:
            with pytest.raises(IndexError):
                function(*args)
        else:
            assert_agree(function(*args), expected, str(args[-1]))
            assert_agree(function(args[0], np.int64(args[1])), expected, str(args[-1]))


@pytest.mark.parametrize("name", CASES)
def test_derivatives(ops, name):
    for args, expected in 2 * [*calls(name)]:
        if expected is not None:
            check_first_order(getattr(ops, name), *CASES[name][:2], args)


@pytest.mark.parametrize("k", [3, -2])
@pytest.mark.parametrize("native", [True, False])
def test_gradients_in_torch_and_jax(package_of, k, native):
    signature, formula, _ = CASES["stride"]
    op, (x, _) = package_of(sys.modules[__name__], True).stride, draw(signature, {"n": 40, "k": k})
    [direction] = noise([x], 1)
    [slopes] = difference(lambda x: run(signature, formula, x, k), [x], [direction])
    in_torch, in_jax = opgen.to_torch(op, native=native), opgen.to_jax(op, native=native)
    found = [torch.func.grad(lambda x: in_torch(x, k).sum())(torch.tensor(x)).numpy()]
    with jax.enable_x64():
        found.append(np.asarray(jax.jit(jax.grad(lambda x: in_jax(x, k).sum()))(x)))
    assert_near([each @ direction for each in found], 2 * [slopes.sum()])
