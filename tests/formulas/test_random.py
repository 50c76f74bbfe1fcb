"""Random formulas: values and derivatives of every kernel against exact arithmetic.

OPGEN_RANDOM_FORMULAS=100:400 takes another range of seeds.
"""

import functools
import os
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest

import opgen
from formulas.kit import FLOATS, op
from formulas.random_formulas import CALLEES, interpreter, random_formula

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

SEEDS = range(*map(int, os.environ.get("OPGEN_RANDOM_FORMULAS", "0:4").split(":")))
ATTRIBUTES = {
    "s": {"dtype": "float", "default": 0.7},
    "k": {"dtype": "int", "default": 3},
    "flag": {"dtype": "bool", "default": True},
}


def has_rows(seed):
    return seed % 3 > 0


def spec(seed):
    args, returns = ("x: b w:?", "y: z") if has_rows(seed) else ("x b w?", "y z")
    dtypes = FLOATS if seed % 4 == 0 else "float64"
    found = op(random_formula(seed, has_rows(seed)), args, returns, dtypes, ATTRIBUTES)
    return found | {"derivatives": (1, 2, 1, 1, 1, 0, 2, 1)[seed % 8]}


SPECS = {f"formula{seed}": spec(seed) for seed in SEEDS} | CALLEES


class Case(NamedTuple):
    args: list  # x, b and perhaps w, which broadcast
    flag: bool
    directions: list
    weights: list  # the cotangents
    values: list
    tangents: list  # for each argument, of each return
    curvature: float  # of the weighted sum, along all directions at once


@functools.cache
def case(seed, with_w):
    random, run = (
        np.random.default_rng([seed, with_w]),
        interpreter(SPECS[f"formula{seed}"]["formula"]),
    )
    length = int(random.choice([1, 3, 9, 18]))
    shapes = [(3, length), (3,) if has_rows(seed) else (3, 1), (length,)][: 2 + with_w]
    args, directions = (
        [np.float32(random.normal(size=shape)).astype(float) for shape in shapes] for _ in range(2)
    )
    flag = bool(random.integers(2))

    def moved(steps):
        x, b, *w = (
            a.astype(object) + d.astype(object) * mp.mpf(step)
            for a, d, step in zip(args, directions, steps, strict=True)
        )
        attributes = {"s": mp.mpf(0.7), "k": 3, "flag": flag}
        rows = [run(x[i], b.flat[i], w[0] if w else None, **attributes) for i in range(3)]
        y, z = np.moveaxis(rows, 1, 0)
        return [y, z[:, 0] if has_rows(seed) else z]

    with mp.workdps(80):
        h, each = mp.mpf(2) ** -70, np.eye(len(args), dtype=int).astype(object)
        values = moved(0 * each[0])
        weights = [np.float32(random.normal(size=value.shape)).astype(float) for value in values]
        tangents = [
            [((up - at) / h).astype(float) for up, at in zip(moved(one * h), values, strict=True)]
            for one in each
        ]
        ends = zip(moved([h] * len(args)), values, moved([-h] * len(args)), strict=True)
        curvature = dot(weights, [(up - 2 * at + down) / h**2 for up, at, down in ends])
    values = [value.astype(float) for value in values]
    return Case(args, flag, directions, weights, values, tangents, float(curvature))


def dot(left, right):
    return sum((a * b).sum() for a, b in zip(left, right, strict=True))


def check(actual, expected, tolerance, seed):
    error = np.abs(actual - expected).max() / (1 + np.abs(expected).max())
    assert np.shape(actual) == np.shape(expected)
    assert error < tolerance, SPECS[f"formula{seed}"]["formula"]


@pytest.mark.parametrize("with_w", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_first_derivatives(ops, seed, with_w):
    exact = case(seed, with_w)
    function = functools.partial(getattr(ops, f"formula{seed}"), flag=exact.flag)
    for dtype in FLOATS if seed % 4 == 0 else ["float64"]:
        tolerance = 1e-11 if dtype == "float64" else 2e-4
        args, directions, weights = (
            tuple(a.astype(dtype) for a in arrays)
            for arrays in (exact.args, exact.directions, exact.weights)
        )
        values, pull_back = opgen.vjp(function, *args)
        _, tangents = opgen.jvp(function, args, directions)
        for index in range(2):
            assert values[index].dtype == tangents[index].dtype == dtype
            check(values[index], exact.values[index], tolerance, seed)
            check(tangents[index], sum(t[index] for t in exact.tangents), tolerance, seed)
        for index, found in enumerate(pull_back(weights)):
            assert (found.shape, found.dtype) == (args[index].shape, dtype)
            expected = dot(exact.weights, exact.tangents[index])
            check((found * exact.directions[index]).sum(), expected, tolerance, seed)


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_second_derivatives(package_of, request, native, seed):
    exact = case(seed, seed % 2 == 0)
    formula = getattr(package_of(request.module, native), f"formula{seed}")
    args, directions, every = (
        tuple(exact.args),
        tuple(exact.directions),
        tuple(range(len(exact.args))),
    )

    def total(*args):
        return dot(exact.weights, formula(*args, flag=exact.flag))

    def reverse(function):
        return lambda *args: dot(opgen.grad(function, every)(*args), directions)

    def forward(function):
        return lambda *args: opgen.jvp(function, args, directions)[1]

    for outer in reverse, forward:
        for inner in reverse, forward:
            check(outer(inner(total))(*args), exact.curvature, 1e-10, seed)
