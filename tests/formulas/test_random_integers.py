"""Random expressions over mixed integer types, against NumPy running the same text."""

import os
import random

import numpy as np
import pytest

from formulas.kit import constant, several

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("OPGEN_RANDOM_FORMULAS", "0:3").split(":")))
FORMS = [
    "A + B", "A * B", "A - (B + 0)", "A // (B + 0)", "A % (B + 0)", "A & B", "A | B", "A ^ B", "~A",
    "A + 100", "3 - A", "A * k", "A // k", "A % 7", "A << 3", "A >> k",
    "(A + 0) >> B", "A << (B & 7)",
    "(A + 0) ** 3", "-(A + 0)", "abs(A)", "sign(A + 0)", "maximum(A, B)", "minimum(A, k)",
    "clip(A, 2, 90)", "A < B", "A == k", "A >= 200", "-5 < A", "logical_or(A, B)", "logical_not(A)",
    "where(A, B, C)", "where(A > B, 1, 0)", "where(A, k, B)", "where(flag, A, B)", "A * flag",
    "A + sum(B)", "A ^ max(B)", "A * min(B)", "A + prod(B)", "A + arange(n)", "gcd(A + 0, B)",
]  # fmt: skip
IN_NUMPY = vars(np) | {
    name: lambda a, name=name: getattr(np, name)(a, -1, keepdims=True)
    for name in ("sum", "max", "min", "prod")
}


def expression(draw, depth):
    if depth == 0:
        return draw.choice("abc")
    form = draw.choice(FORMS)
    return "".join(f"({expression(draw, depth - 1)})" if c in "ABC" else c for c in form)


def case(seed):
    """The operands, and what NumPy gives for each expression."""
    draw, values = random.Random(seed), np.random.default_rng(seed)
    dtypes = draw.choices(["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"], k=3)
    raw = values.integers(-(2**31), 2**31, (3, 5, 19)) >> values.integers(0, 32, (3, 5, 19))
    tensors = {name: x.astype(dtype) for name, x, dtype in zip("abc", raw, dtypes, strict=True)}
    args, results = tensors | {"k": draw.randrange(9), "flag": seed % 2 == 0}, {}
    while len(results) < 20:
        text = expression(draw, 3)
        try:
            with np.errstate(all="ignore"):
                result = eval(text, IN_NUMPY | args | {"n": 19})
        except TypeError:  # uint64 met a signed type, and the float then met a bit operation
            continue
        if result.dtype.kind != "f":
            results[text] = result.astype(np.int64)
    return dtypes, args, results


def spec(seed):
    dtypes, _, results = case(seed)
    row = f"{', '.join(dtypes)} -> {', '.join(['int64'] * len(results))}"
    attributes = {"k": "int", "flag": "bool"}
    return several(results, "a: b: c:", row, row=True, make=constant, attributes=attributes)


SPECS = {f"formula{seed}": spec(seed) for seed in SEEDS}


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_expressions(ops, seed):
    _, args, results = case(seed)
    for text, actual in zip(results, getattr(ops, f"formula{seed}")(**args), strict=True):
        np.testing.assert_array_equal(actual, results[text], err_msg=text)
