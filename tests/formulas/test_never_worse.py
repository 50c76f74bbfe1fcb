"""A stable spelling is never worse than the text as written: random formulas at extreme inputs.

OPGEN_RANDOM_SPELLINGS=100:400 takes another range of seeds.
"""

import itertools
import os

import mpmath as mp
import numpy as np
import pytest
import yaml

from formulas import random_spellings
from formulas.as_written import Exact, Run
from formulas.kit import FLOATS
from formulas.random_spellings import ROWS, Points, derivatives, formula, opgen_derivatives, spec

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("OPGEN_RANDOM_SPELLINGS", "0:24").split(":")))
NATIVE_SEEDS = SEEDS[::20]  # compiling takes most of the time
POINTS = 12


def is_worse(actual, written, exact, dtype):
    """Rounding aside. Where the text gives no number, or the result is no float, nothing is."""
    info = np.finfo(dtype)
    if not (np.isfinite(written) and abs(exact.value) + exact.error < float(info.max) / 100):
        return False
    allowed = 32 * exact.error + 8 * abs(float(written) - exact.value) + 32 * float(info.tiny)
    return not abs(float(actual) - exact.value) <= allowed


def unstorable(runs, name, dtype):
    """Where the gradient for a cotangent of 1 is out of range, which a stored slope cannot hold."""
    info = np.finfo(dtype)
    written, exact = (run.gradients([1] * len(run.results))[name] for run in runs)
    return [
        not (np.isfinite(a) and float(info.tiny) < abs(b.value) < float(info.max))
        or abs(float(a) - b.value) > abs(b.value) / 1000
        for a, b in zip(written, exact, strict=True)
    ]


def stores_slopes(ops, seed):
    return bool(getattr(ops._ops, f"f{seed}").grad.slopes)


def worse_results(packages, seed, dtype):
    text, points, info = formula(seed), Points(seed, dtype), np.finfo(dtype)
    length = points.draw.choice([1, 2, 3, 3])
    lengths = {name: length if name in ROWS else 1 for name in random_spellings.arguments(text)}
    args = {n: points.array(POINTS, points.argument, n, k) for n, k in lengths.items()}
    cotangent = points.array(POINTS, points.signed, length if random_spellings.is_row(text) else 1)
    directions = {
        n: points.array(POINTS, points.signed, k) for n, k in lengths.items() if n != "keep"
    }
    functions = (getattr(ops, f"f{seed}") for ops in packages)
    found = [opgen_derivatives(function, args, cotangent, directions) for function in functions]
    Exact.eps, Exact.smallest = float(info.eps), float(info.smallest_subnormal)
    for point in range(POINTS):
        row, along = (
            {n: a[point].tolist() for n, a in each.items()} for each in (args, directions)
        )
        g = cotangent[point].tolist()
        with np.errstate(all="ignore"), mp.workprec(120):
            runs = [Run(text, number, row) for number in (np.dtype(dtype).type, Exact)]
            written, exact = (derivatives(run, g, along) for run in runs)
            for what, kernel in itertools.product(exact, found):
                triples = zip(kernel[what][point], written[what], exact[what], strict=True)
                worse = np.array([is_worse(*triple, dtype) for triple in triples])
                if worse.any() and "gradient" in what and stores_slopes(packages[0], seed):
                    worse &= ~np.array(unstorable(runs, what.split()[-1], dtype))
                if worse.any():
                    right = [float(number.value) for number in exact[what]]
                    yield text, what, (row, g, along), kernel[what][point], written[what], right


@pytest.fixture(scope="module")
def packages(builder):
    def build(seeds, native):
        specs = {f"f{seed}": spec(formula(seed)) for seed in seeds}
        return builder(yaml.safe_dump(specs, sort_keys=False, width=10**6), native=native)

    return build(SEEDS, False), build(NATIVE_SEEDS, True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_value_or_derivative_is_worse_than_as_written(packages, seed, dtype):
    assert not list(worse_results(packages[: 1 + (seed in NATIVE_SEEDS)], seed, dtype))
