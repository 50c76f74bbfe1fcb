"""Generators for the random ops, and their vmap rules."""

from typing import Any

import numpy as np

from . import ops

Pair = tuple[Any, int | None]


def generator(seed: int, seed2: int) -> "np.random.Generator":  # quoted: np.random loads slowly
    return np.random.default_rng([seed, seed2] if seed or seed2 else None)


def native(dtype: np.dtype[Any]) -> str:
    """The nearest dtype that NumPy's generators can fill."""
    return "float64" if dtype == "float64" else "float32"


def uniform_int(shape: Pair, minval: Pair, maxval: Pair, seed: Pair, seed2: Pair) -> Pair:
    bounds = [bound[None] if axis is None else bound for bound, axis in (minval, maxval)]
    rank = max(bound.ndim for bound in bounds)
    low, high = (bound[(slice(None), *[None] * (rank - bound.ndim))] for bound in bounds)
    return ops.uniform_int(shape[0], low, high, seed[0], seed2[0]), len(shape[0])


def random_poisson(shape: Pair, rate: Pair, seed: Pair, seed2: Pair, dtype: Pair) -> Pair:
    return ops.random_poisson(shape[0], rate[0], seed[0], seed2[0], dtype[0]), len(shape[0])
