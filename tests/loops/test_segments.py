"""Runs of indices whose ends come from data: in range, counted from the end, and out of range."""

import numpy as np
import pytest

from loops.as_python import assert_agree, run
from loops.differences import check_first_order
from loops.signatures import spec

pytestmark = pytest.mark.slow

SIGNATURE = "x[n] ends[k]:{} -> y[n] z[k]"
FORMULAS = {
    "softmax": """
        for s in range(k - 1):
            for j in range(ends[s], ends[s + 1]):
                y[j] = exp(x[j])
                z[s] += y[j]
            for j in range(ends[s], ends[s + 1]):
                y[j] /= z[s]
    """,
    "neighbours": """
        for s in range(k - 1):
            z[s] = sum(x[j] * x[j - 1] for j in range(ends[s], ends[s + 1]))
            for j in reversed(range(ends[s], ends[s + 1])):
                y[j] = sin(y[j - 1]) + x[n - 5 - j]
    """,
    "slices": """
        for s in range(k - 1):
            a, b = ends[s], ends[s + 1]
            y[a:b] = x[a:b] * sum(x[a:b])
            z[s] = sum(x[b:a:-2] ** 2) + len(x[a:]) + 3 * len(x[:b:-1])
    """,
    "windows": """
        at = 0
        for s in range(k):
            z[s] = at = (at + ends[s] % 50) % 50 - 10
            for j in range(20):
                y[at + 2 * j] += x[at + j] ** 2
    """,
}
SPECS = {name: spec(SIGNATURE.format("int64"), text) for name, text in FORMULAS.items()}
SPECS["narrow"] = spec(SIGNATURE.format("int32"), FORMULAS["softmax"])
X = np.random.default_rng(0).normal(size=(19, 90))
ENDS = [
    [0, 1, 40, 40, 57, 90], [70, 90, 3, 80], [-30, 9, 50], [-89, -60], [5], [], [200, 100, 3],
    [0, 91], [-91, 3], [2**63 - 1, -(2**63)], [2**41, 2**41 + 3], [-(2**63), 5 - 2**63],
]  # fmt: skip


def expected(formula, *args):
    """None where Python finds an index out of range."""
    try:
        return run(SIGNATURE.format("int64"), formula, *args)
    except IndexError:
        return None


@pytest.mark.parametrize("name", FORMULAS)
def test_values(ops, name):
    for ends in (np.array(each, "int64") for each in ENDS):
        if results := expected(FORMULAS[name], X[0], ends):
            assert_agree(getattr(ops, name)(X[0], ends), results, str(ends))
        else:
            with pytest.raises(IndexError):
                getattr(ops, name)(X[0], ends)


@pytest.mark.parametrize("name", FORMULAS)
def test_derivatives_of_slices_that_differ(ops, name):
    ends = np.random.default_rng(1).integers(-4, 90, (len(X), 5))
    assert_agree(getattr(ops, name)(X, ends), expected(FORMULAS[name], X, ends))
    check_first_order(getattr(ops, name), SIGNATURE.format("int64"), FORMULAS[name], [X, ends])


def test_ends_of_32_bits(ops):
    for ends in ENDS[:7]:
        found = ops.narrow(X[0], np.array(ends, "int32"))
        assert_agree(found, expected(FORMULAS["softmax"], X[0], ends))
