"""Integers that rise evenly, and `while` loops that count, against Python."""

import sys

import numpy as np
import pytest

from loops.as_python import assert_agree, draw, run
from loops.differences import check_first_order
from loops.signatures import spec

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

SIGNATURE = "x[n] k=int -> y[n*n] last:int64"
FORMULAS = {
    "nested": """
        last = 0
        for i in range(n):
            for j in range(n):
                y[last] = x[i] * x[j]
                last += 1
    """,
    "triangle": """
        last = 0
        for i in range(n):
            for j in range(i):
                y[last] = x[i] - x[j] ** 2
                last = 1 + last
    """,
    "falling_by_an_attribute": """
        last = 7
        for i in range(n - 3):
            last -= k
            y[i] = x[i] * last
            last += 2
    """,
    "with_a_break": """
        last = 0
        for i in range(n):
            last += 2
            if x[i] > 1:
                break
            y[i] = x[i] * last
            last += 1
    """,
    "only_sometimes": """
        last = 0
        for i in range(n):
            if x[i] < 0:
                continue
            y[last] = x[i]
            last += 1
    """,
    "counted": """
        last = k
        while last <= n - 2:
            y[last] += x[last] * x[last + 1]
            last += 2
    """,
    "counted_down": """
        last = len(x) - 1
        while last > k:
            y[last] = x[last] + y[last - 1]
            if x[last] > 1.2:
                break
            last = last - 3
    """,
    "with_a_limit_that_moves": """
        last, end = 0, n
        while last < end:
            y[last] = x[last] * end
            if x[last] > 0:
                end -= 1
            last += 1
    """,
    "with_a_limit_in_an_array": """
        last, ends = 0, full(2, n)
        while last < ends[0]:
            y[last] = x[last]
            ends[0] -= 1
            last += 1
    """,
    "halves": """
        last = 0
        for i in range(n):
            y[(2 * i + 1) // 2] += x[(4 * i - 2) // 4] * ((6 * i - 1) % 3)
            last += (2 * (k + i)) // 2
    """,
}
SPECS = {name: spec(SIGNATURE, formula) for name, formula in FORMULAS.items()}
SPECS["wrapping"] = spec(
    "ids[n]:int64 k=int -> y[n]:int64 last:int64",
    """
    last = ids[0]
    for i in range(n):
        y[i] = (2 * ids[i]) // 2 + (3 * last) % 3
        last += k
    """,
)
FAR_SIGNATURE = "ends[2]:int64 k=int -> y[40]:int64"
_AT_MOST_40 = """
    i, count = {first}, 0
    while i < {end}:
        if count == 40:
            break
        y[count] = i
        count += 1
        i += {stride}
"""
FAR_ENDS = {
    "far_apart": _AT_MOST_40.format(first="ends[0]", end="ends[1]", stride=1),
    "up_to_an_attribute": _AT_MOST_40.format(first=-1, end="k", stride=1),
    "stepping_past_the_end": _AT_MOST_40.format(first="ends[0]", end="ends[1]", stride=4),
    "compared_in_lanes": "for i in range(40):\n    y[i] = 1 if ends[0] + i < 0 else 2",
}
SPECS |= {name: spec(FAR_SIGNATURE, formula) for name, formula in FAR_ENDS.items()}


def calls():
    for n, k in (41, 3), (41, 0), (6, -1), (2, 50), (0, 0):
        yield draw(SIGNATURE, {"n": n, "k": k}, (2,))


@pytest.mark.parametrize("name", FORMULAS)
def test_values(ops, name):
    for args in calls():
        assert_agree(getattr(ops, name)(*args), run(SIGNATURE, FORMULAS[name], *args))


@pytest.mark.parametrize("name", FORMULAS)
def test_derivatives(ops, name):
    check_first_order(getattr(ops, name), SIGNATURE, FORMULAS[name], next(calls()))


@pytest.mark.parametrize("k", [5, 2**62, -sys.maxsize])
def test_int64_wraps_as_in_numpy(ops, k):
    signature = "ids[n]:int64 k=int -> y[n]:int64 last:int64"
    args = draw(signature, {"n": 20, "k": k, "top": sys.maxsize})
    assert_agree(ops.wrapping(*args), run(signature, SPECS["wrapping"]["formula"], *args))


@pytest.mark.parametrize("name", FAR_ENDS)
def test_ends_near_the_limits_of_int64(ops, name):
    top = sys.maxsize
    for first, end in (-1, top), (-top, top), (top - 5, top), (top, -top), (2, 9):
        args = np.array([first, end]), end
        with np.errstate(over="ignore"):
            expected = run(FAR_SIGNATURE, FAR_ENDS[name], *args)
        assert_agree(getattr(ops, name)(*args), expected)
