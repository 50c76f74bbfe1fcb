"""Tiles, panels, windows and split loops, at sizes on both sides of each of their thresholds."""

import numpy as np
import pytest
import yaml

import opgen
from loops.as_python import assert_agree, draw, run
from loops.differences import as_list, check_first_order, in_floats, noise
from loops.signatures import parsed, spec

pytestmark = pytest.mark.slow

PRODUCTS = [
    ((), 1, 600, 70), ((), 50, 257, 131), ((2,), 31, 17, 5), ((), 7, 0, 9), ((), 26, 1100, 200),
    ((37,), 2, 2, 2), ((37,), 3, 4, 3), ((17,), 8, 8, 8), ((5,), 9, 1, 16), ((20,), 0, 3, 2),
    ((), 8, 900, 300), ((), 3, 40, 100), ((2,), 16, 16, 16),
]  # fmt: skip
LINES = [((37,), 200), ((16,), 64), ((5,), 7), ((), 130), ((19,), 1), ((33,), 0)]
GRIDS = [((), 41, 70), ((3,), 5, 131), ((9,), 1, 2), ((), 0, 40), ((18,), 3, 3)]

# Each has a signature, a formula, the names of its sizes, and their values after the loop's shape.
CASES = {
    "product": ("a[m,k] b[k,n] -> y[m,n]", "y = a @ b", "mkn", PRODUCTS),
    "distances": (
        "a[m,k] b[n,k] -> y[m,n]", "y = sum((a[:, None] - b) ** 2, axis=-1)", "mkn", PRODUCTS,
    ),
    "round_rows": (
        "a[m,k] b[k,n] -> y[m,n]", "y = tanh(a @ b / 9)", "mkn", [((), 9, 10, 256), ((), 9, 3, 50)],
    ),
    "layer": (
        "x[k] w[!k,n] v[!n,k] -> y[n]", "y = tanh(x @ w / 9) + v @ x", "kn",
        [((50,), 40, 70), ((13,), 3, 300), ((), 300, 33), ((7,), 20, 1)],
    ),
    "two_layers": (
        "x[k] w[!k,n] v[!n,k] -> y[k]", "y = maximum(x @ w, 0) @ v", "kn",
        [((103,), 40, 70), ((2, 9), 17, 33), ((3,), 9, 9)],
    ),
    "pairs": (
        "x[n,2] -> y",
        "y = sum(1 / (1 + sum((x[i] - x[j]) ** 2)) for i in range(n) for j in range(i))",
        "n", [((), 130), ((3,), 5)],
    ),
    "lags": (
        "x[n] w[d] -> y[d]", "for i in range(d):\n    y[i] = w[i] * (x[:n - d] @ x[i:i + n - d])",
        "nd", [((), 200, 7), ((2,), 50, 45), ((), 3, 3)],
    ),
    "clipped": (
        "x[n] h[!k] r=int -> y[n] z[n]",
        """
        for i in range(n):
            y[i] = sum(h[j] * x[i - j] for j in range(min(k, i + 1)))
            z[i] = sum(x[max(i - 3, 0):i + 2] ** 2) + sum(x[i - j] for j in range(min(r, i + 1)))
        """,
        "nkr", [((2,), 150, 20, 3), ((), 4, 9, 2**63 - 1), ((5,), 1, 1, 0), ((), 40, 0, -2)],
    ),
    "boxes": (
        "a[m,n] -> y[m,n]",
        """
        for i in range(m):
            for j in range(n):
                y[i, j] = mean(a[max(i - 1, 0):i + 3, max(j - 2, 0):j + 1])
        """,
        "mn", GRIDS,
    ),
    "circular": (
        "x[n] h[!k] -> y[n] s",
        """
        for i in range(n):
            for j in range(k):
                y[i] += h[j] * x[(i + j - 1) % n]
        s = sum(x[i] * x[(i + 2) % n] for i in range(n))
        """,
        "nk", [((2,), 150, 9), ((), 3, 11), ((17,), 1, 2), ((), 0, 3), ((), 40, 0)],
    ),
    "added": (
        "a[m,k] b[k,n] -> y[m,n] z[m]",
        """
        for i in range(m):
            for p in range(k):
                for j in range(n):
                    y[i, j] += a[i, p] * b[p, j]
            for p in range(i, k):
                if a[i, p] > 0:
                    z[i] -= a[i, p] ** 2
        """,
        "mkn", [((), 13, 40, 70), ((19,), 3, 4, 2), ((), 7, 0, 9), ((), 5, 3, 0)],
    ),
    "interleaved": (
        "x[n] -> y[3*n] z[n]",
        """
        for i in range(n):
            y[3 * i + 1] = x[i // 4] * (i % 2) + ((i - 5) // 2 + (i - 9) % 8 + (-i >> 1) + (i << 2))
            if x[i] > 0:
                z[i] = x[i] * sum(x[2 * j] for j in range(n // 2))
        """,
        "n", LINES,
    ),
    "shared_weights": (
        "x c[!k] -> y", "for j in range(k):\n    y = sin(y) * x + c[j]", "k",
        [((300,), 5), ((70,), 1), ((3,), 9), ((17,), 0)],
    ),
    "largest_total": (
        "a[m,n] x[n] -> y",
        "t = zeros(m)\nfor i in range(m):\n    for j in range(n):\n        t[i] += a[i, j] * x[j]\n"
        "y = max(t)",
        "mn", [((), 40, 100), ((20,), 3, 5)],
    ),
    "triangle": (
        "q[n,d] k[n,d] -> o[n,d]",
        "for i in range(n):\n    o[i] = softmax(k[:i + 1] @ q[i] / 4) @ k[:i + 1]",
        "nd", [((), 271, 70), ((2,), 29, 3), ((), 5, 33)],
    ),
    "columns": (
        "a[n,n] -> y[n,n]",
        """
        for j in range(n):
            for i in range(j + 1, n):
                y[i, j] = a[i, j] + y[i, :j] @ a[j, :j] / n
        """,
        "n", [((), 400), ((3,), 9)],
    ),
    "quotients": (
        "x[n] top=int -> y[n]",
        "for i in range(n):\n    y[i] = exp(x[i // top]) * sin(x[i % top]) + cos(x[i])",
        ("n", "top"), [((), 100, 7), ((3,), 5, 2)],
    ),
    "siblings": (
        "x[n,3] w[n] -> y[n,3]",
        "for i in range(n):\n    y[i] = (w * exp(-sum((x - x[i]) ** 2, axis=1))) @ (x - x[i])",
        "n", [((), 150), ((5,), 7)],
    ),
    "walk": (
        "x[n] w[n,2] -> y[n] z[n,2]",
        """
        for i in range(n):
            y[i] = x[i] + (0.5 * y[i - 1] if i > 0 else 0)
            if x[i] > 0:
                z[i, 0] = w[i, 1] * y[i]
        for i in reversed(range(n - 1)):
            z[i, 1] += sin(z[i + 1, 1]) + w[i, 0]
        """,
        "n", LINES,
    ),
    "whole_arrays": (
        "a[m,n] b[m,n] -> y[m,n] z[2,m,n]",
        """
        y = a * sum(a * b) / (1 + sum(a * a)) + sum(a * b[::-1]) / 99
        for p in range(2):
            z[p] = sin(y + p)
            for i in range(m):
                z[p, i, :1] += sum(z[p]) / 999
        """,
        "mn", GRIDS,
    ),
    "twice": (
        "a[m,n] b[m,n] -> y[n+1]",
        """
        for i in range(m):
            for j in range(n):
                y[j] += a[i, j]
                y[j] += b[i, j]
                y[j + 1] -= 2 * a[i, j]
        """,
        "mn", GRIDS,
    ),
    "both_triangles": (
        "v[m] x[n] -> y[n] z[m,n]",
        """
        for i in range(m):
            for j in range(n):
                if j <= i:
                    z[i, j] += v[i] * x[j]
                else:
                    y[j] += v[i]
        """,
        "mn", GRIDS,
    ),
    "either": (
        "x[m] b[n,2] top=int -> y[m,n]",
        """
        for i in range(m):
            for j in range(n):
                if top > 0:
                    y[i, j] = x[i] * b[j, 0]
                else:
                    y[i, j] = x[i] + b[j, 0]
        """,
        ("m", "n", "top"), [((), 40, 70, 0), ((), 40, 70, 1)],
    ),
    "unlimited": (
        "x[n] top=int -> y[n]", "for i in range(n):\n    y[i] = x[i] if i > top else -x[i]",
        ("n", "top"), [((), 100, 2), ((), 100, 2**63 - 1), ((), 100, -(2**63))],
    ),
    "long_rows": (
        "a[m,k] b[n,k] -> y[m]", "y = sum((a @ b.T) ** 2, axis=1)", "mkn", [((), 8, 40, 20000)],
    ),
    "short": (
        "a[3] b[5,4] c[2] -> y[4,5] z[7]",
        "y = b.T * a[0] + c[1]\nz = concatenate([a * c[0], b[2]])",
        "", [((37,),), ((16,),), ((2,),)],
    ),
    "window": (
        "a[m,n] w[k,d] -> y[m-k+1,n-d+1]",
        """
        for i in range(m - k + 1):
            for j in range(n - d + 1):
                y[i, j] = sum(a[i:i + k, j:j + d] * w)
        """,
        "mnkd", [((), 9, 40, 2, 5), ((2,), 21, 12, 3, 4), ((), 19, 40, 2, 18), ((), 3, 3, 3, 3)],
    ),
    "pool": (
        "a[m,n] top=int -> y[m//top,n//top]",
        """
        for i in range(m // top):
            for j in range(n // top):
                y[i, j] = max(a[i * top:(i + 1) * top, j * top:(j + 1) * top])
        """,
        ["m", "n", "top"], [((2,), 2 * top + 1, 37 * top + 1, top) for top in (1, 2, 3, 5, 9)],
    ),
    "edges": (
        "a[m,n] -> y[m,n] z[m,n]",
        """
        for i in range(m):
            for j in range(n):
                y[i, j] = a[(i + 1) % m, j - 1] * a[min(i + 2, m - 1), (j - 3 + n) % n]
                y[i, j] += a[i, max(j - 2, 0)] if j != n - 1 and i > 0 else j
        z[1:-1, 2:] = (roll(a, 2, 1) * pad(a, ((0, 0), (3, 0)))[:, :n])[1:-1, 2:]
        """,
        "mn", GRIDS,
    ),
    "clamped": (
        "a[m,n] h[!k] -> y[m,n] z[m,n]",
        """
        for i in range(m):
            for j in range(n):
                for p in range(k):
                    y[i, j] += h[p] * sin(a[min(max(i + p - 1, 0), m - 1), max(j - p, 0)])
        z = pad(a, ((0, 0), (k, 1)), "reflect")[:, :n] * pad(a, 1, "edge")[2:, :-2]
        """,
        "mnk", [((), 21, 40, 3), ((2,), 2, 3, 6), ((), 1, 1, 2), ((), 5, 30, 18), ((), 3, 4, 0)],
    ),
    "strided": (
        "x[n] h[!k] -> y[2*n+k] z[n//3]",
        """
        for i in range(n):
            for p in range(k):
                y[2 * i + p] += h[p] * x[i]
        for i in range(max(n - k, 0) // 3):
            z[i] = x[3 * i:3 * i + k] @ h
        """,
        "nk", [((), 130, 5), ((2,), 70, 17), ((), 2, 3), ((), 9, 0)],
    ),
    "spread": (
        "x[n] h[!k] -> y[n+k] z[n+k]",
        """
        for i in range(n):
            for j in range(k):
                y[i + j] += x[i] * h[j]
        for j in range(k):
            for i in range(n):
                if x[i] > 0:
                    z[k - j + i] -= x[i] + h[j]
        """,
        "nk", [((2,), 130, 5), ((), 3, 40), ((), 9, 0), ((), 0, 2)],
    ),
    "cells": (
        "x[n] -> y[n]",
        """
        for i in range(n):
            at = int(clip(9 * x[i], 0, n - 1))
            y[i] = x[at] * x[at - 1] + x[int(abs(x[i]) + 0.5) % n] + int(minimum(x[i], 1) * 3)
        """,
        "n", LINES,
    ),
    "in_place": (
        "x[n] -> y[n]",
        """
        y = x.copy()
        for s in range(3):
            for j in range(n - 2 - s):
                y[j] = sin(y[j + 2]) + y[j] * y[j + 1]
            for j in reversed(range(1, n)):
                y[j] += y[j - 1] / 2
        """,
        "n", LINES,
    ),
    "trellis": (
        "a[m,n] w[!n,n] -> y[m,n]",
        """
        for t in range(1, m):
            for j in range(n):
                best = -9
                for i in range(n):
                    best = max(best, y[t - 1, i] + w[i, j])
                y[t, j] = best / 2 + a[t, j]
        """,
        "mn", [((), 5, 37), ((9,), 4, 3), ((), 0, 2)],
    ),
    "points": (
        "x[n,3] -> y[n,3] z[2*n]",
        """
        for i in range(n):
            y[i, 2], y[i, 0], y[i, 1] = x[i, 0] * x[i, 1], x[i, 2], sin(x[i, 1])
            z[2 * i + 1] = x[i, 0]
            z[2 * i] = 2 * z[2 * i + 1]
        """,
        "n", [((), 70), ((2,), 16), ((), 3)],
    ),
    "strips": (
        "a[m,n] -> y[m-3,n-1]",
        "y = hypot(a[3:, 1:] - a[:-3, :-1], 2 + a[1:-2, :-1] * a[2:-1, 1:])",
        "mn", [((), 70, 19), ((), 3, 5), ((5,), 4, 2), *(((), m, 300) for m in range(32, 37))],
    ),
    "two_blocks": (
        "x[n] top=int -> y[n-top+1]",
        "for i in range(n - top + 1):\n    y[i] = sum(sin(x[i:i + top]))",
        ("n", "top"), [((), 100 + top, top) for top in (16, 17, 32, 33, 49)],
    ),
    "nearest": (
        "x[d] z[!n,d] -> y",
        "for j in range(n):\n    y = 0.5 * sin(y) + sum((x - z[j]) ** 2)",
        "nd", [((9,), 100, 8), ((), 70, 40), ((5,), 0, 3)],
    ),
    "pooled": (
        "a[m,n] k=int -> y[m//k,n//k] z[m//2,n//2]",
        """
        for i in range(m // k):
            for j in range(n // k):
                y[i, j] = max(a[i * k:(i + 1) * k, j * k:(j + 1) * k])
        for i in range(m // 2):
            for j in range(n // 2):
                z[i, j] += sin(i + j)
        """,
        "mnk", [((3,), 9, 71, 2), ((), 7, 99, 3), ((), 21, 45, 9), ((18,), 4, 5, 2), ((), 1, 9, 2)],
    ),
    "tiled": (
        "x[n] w[!2] -> y[2*n+1] z[n//3*3]",
        """
        for i in range(n):
            y[2 * i + 1] += x[i] * w[0]
            y[2 * i] += x[i] * w[1]
        groups = x[:n // 3 * 3].reshape(n // 3, 3)
        z = 2 * sin(groups - mean(groups, axis=1)[:, None]).reshape(-1)
        """,
        "n", LINES,
    ),
    "tails": (
        "a[m,n] x[n] -> y[m] s",
        "for i in range(m):\n    y[i] = tanh(a[i] @ x / 9) * a[i, 0]\n"
        "s = sum(cos(a[i] @ x) * sum(a[i]) for i in range(m))",
        "mn", [((), 70, 40), ((7,), 19, 33), ((), 0, 50), ((2,), 5, 3)],
    ),
    "sliding_peaks": (
        "x[n] w[k] -> y[n-k+1] z[n]",
        """
        for i in range(n - k + 1):
            y[i] = max(x[i:i + k] + w)
        for i in range(n):
            z[i] = min(x[max(i - 4, 0):i + 1])
        """,
        "nk", [((2,), 150, 20), ((), 9, 9), ((17,), 5, 2)],
    ),
    "eliminated": (
        "a[n,n] -> y[n,n]",
        """
        for i in range(n):
            v = a[i] + 9 * eye(n)[i]
            for j in range(i):
                v = v - (y[j] @ v) * y[j] / 99
            y[i] = v
        """,
        "n", [((37,), 3), ((17,), 8), ((2,), 9), ((5,), 0)],
    ),
    "sorted": (
        "x[n] -> y[n]", "y = sort(x) + argsort(round(x))", "n",
        [((), 256), ((2,), 257), ((), 700), ((19,), 5), ((3,), 0)],
    ),
    "stack": (
        "x[n] -> y[n]",
        """
        count, top = zeros(n), 0
        for value in x:
            y[top], count[top] = value, 1
            while top > 0 and y[top - 1] > y[top]:
                both = count[top - 1] + count[top]
                total = y[top - 1] * count[top - 1] + y[top] * count[top] * cos(y[top])
                y[top - 1] = total / both
                count[top - 1] = both
                top -= 1
            top += 1
        """,
        "n", [((), 300), ((5,), 20), ((), 0)],
    ),
}  # fmt: skip
OPTIMISATION = "-O2"  # for the paths that only a constant takes
SPECS = {name: spec(*case[:2], derivatives=0) for name, case in CASES.items()}


def calls(name):
    signature, _, names, sizes = CASES[name]
    for loop, *values in sizes:
        yield draw(signature, dict(zip(names, values, strict=True)), loop)


@pytest.fixture(scope="module")
def native(builder):
    """With derivatives, which take most of a build, and so for the best instruction set alone."""
    specs = {name: spec(*case[:2]) for name, case in CASES.items()}
    text = yaml.safe_dump(specs, sort_keys=False, width=10**6)
    return builder(text, best_isa_only=True, level=OPTIMISATION)


@pytest.mark.parametrize("name", CASES)
def test_values(ops, name):
    for args in calls(name):
        assert_agree(getattr(ops, name)(*args), run(*CASES[name][:2], *args))


@pytest.mark.parametrize("name", CASES)
def test_derivatives(native, name):
    for args in calls(name):
        check_first_order(getattr(native, name), *CASES[name][:2], args)


@pytest.mark.parametrize("name", CASES)
def test_the_bits_depend_on_no_thread_count_and_no_other_slice(native, name):
    before, function = opgen.get_num_threads(), getattr(native, name)
    for args in calls(name):
        restricted, floats = in_floats(function, args)
        found = []
        for threads in 1, 2, 5:
            opgen.set_num_threads(threads)
            results, pullback = opgen.vjp(restricted, *floats)
            found.append([*results, *pullback(noise(results, 0))])
        opgen.set_num_threads(before)
        np.testing.assert_equal(found[1:], found[:-1])
        tensors = parsed(CASES[name][0])[0]
        if args[0].ndim > len(tensors[0].core):
            last = [
                arg[-1] if each.loops else arg for arg, each in zip(args, tensors, strict=False)
            ]
            alone = as_list(function(*last, *args[len(tensors) :]))
            np.testing.assert_equal(alone, [each[-1] for each in found[0][: len(alone)]])
