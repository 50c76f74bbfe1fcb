"""Recurrences as people spell them: through arrays, backward, in branches, and with extremes."""

import numpy as np
import pytest

import opgen
from loops.as_python import assert_agree, draw, run
from loops.differences import check_first_order
from loops.signatures import spec

pytestmark = pytest.mark.slow

BEST_ISA_ONLY = True
ALONG_ROWS = {
    "filter": """
        for i in range(2, n):
            y[i] = 0.5 * y[i - 1] - 0.2 * sin(y[i - 2]) + x[i] + 0.3 * x[i - 2]
        for i in range(n):
            z[i] = z[i - 1] / 2 + x[i] * y[i]
    """,
    "backward": """
        z[-1] = y[-1] = x[-1] ** 2
        for i in range(n - 2, -1, -1):
            y[i] = 0.9 * y[i + 1] + x[i]
        h = 0
        for i in reversed(range(n)):
            z[i] = h = h / 2 + x[n - 1 - i]
    """,
    "copied": """
        y, z = x.copy(), x.copy()
        z[0] = 3
        for i in range(1, n):
            y[i] += y[i - 1] / 2
            if x[i] > z[i - 1] / 2:
                z[i] *= 0.3 + y[i]
    """,
    "branches": """
        h = 0
        for i in range(1, n):
            if x[i] > 0.5:
                y[i] = h = h / 2 + x[i]
            elif x[i] < y[i - 1] - 1:
                y[i] = -h
            else:
                y[i] = y[i - 1]
            if x[i] < 0:
                z[i] = x[i - 1]
    """,
    "stopped": """
        for i in range(1, n):
            y[i] = y[i - 1] + abs(x[i] - x[i - 1])
            z[i] = y[i] * y[i - 1]
            if y[i] > 75:
                break
    """,
    "coefficients": """
        y = x.copy()
        for _ in range(3):
            y = y + (tanh(x) ** 2 * (roll(y, 1) - y) if x[0] > 0 else sin(y))
            z += y * (x + 1)
    """,
}
ROWS = "x[n] -> y[n] z[n]"
ON_GRIDS = {
    "table": """
        z[0, :] = y[0, :] = a[0]
        for i in range(1, m):
            for j in range(1, n):
                y[i, j] = a[i, j] + min(y[i - 1, j], y[i, j - 1] + 0.01, y[i - 1, j - 1] + 0.03)
    """,
    "columns": """
        for j in range(n):
            y[0, j] = a[0, j]
            for i in range(m - 1):
                y[i + 1, j] = sin(y[i, j]) * a[i + 1, j]
        z = y * y
    """,
    "own_parts": """
        z = a.copy()
        for i in range(m):
            for j in range(n):
                if a[i, j] > 0:
                    y[i, j] = a[i, j] ** 2
                for k in range(6):
                    z[i, j] = sin(z[i, j]) + y[i, j]
        for i in range(1, m - 1):
            z[i] = z[i] * z[i, ::-1]
    """,
    "guarded": """
        y, z = a.copy(), zeros((m, n))
        for i in range(m):
            for j in range(n):
                if j + 1 < n and a[i, j] > 0:
                    y[i, j + 1] = a[i, j] + y[i, j]
        for i in range(m):
            for j in range(n + 1):
                if j < n and a[i, j] > 0:
                    z[m - 1 - i, j] = a[i, j]
    """,
    "borders": """
        y = a.copy()
        for i in range(1, m - 1):
            for j in reversed(range(1, n - 1)):
                y[i, j] = a[i - 1, j] * a[i, j + 1]
        for k in range(2):
            for j in range(n):
                if a[0, j] > k - 0.5 and k == 0:
                    z[0, j] = a[-1, j]
    """,
}
GRID = "a[m,n] -> y[m,n] z[m,n]"
FALL = """
    peak, z = 0, 9
    for value in x:
        peak = max(peak, value)
        y = max(y, 1 - value / peak)
        z = min(z, 9 / (value + peak))
"""
SPECS = {name: spec(ROWS, text) for name, text in ALONG_ROWS.items()}
SPECS |= {name: spec(GRID, text) for name, text in ON_GRIDS.items()}
SPECS["fall"] = spec("x[n] -> y z", FALL)


def check(op, signature, formula, sizes, loop):
    args = draw(signature, sizes, loop)
    assert_agree(op(*args), run(signature, formula, *args), f"{loop} {sizes}")
    check_first_order(op, signature, formula, args)


@pytest.mark.parametrize("name", ALONG_ROWS)
def test_along_rows(ops, name):
    for loop, n in ((17,), 130), ((5,), 64), ((), 70), ((9,), 2), ((4,), 1):
        check(getattr(ops, name), ROWS, ALONG_ROWS[name], {"n": n}, loop)


@pytest.mark.parametrize("name", ON_GRIDS)
def test_on_grids(ops, name):
    for loop, m, n in ((), 7, 19), ((5,), 3, 4), ((), 1, 1), ((2,), 2, 0):
        check(getattr(ops, name), GRID, ON_GRIDS[name], {"m": m, "n": n}, loop)


def test_an_index_out_of_range_still_raises(ops):
    with pytest.raises(IndexError):
        ops.backward(np.zeros((5, 0)))


@pytest.mark.parametrize("slices", [1, 21])
def test_running_extremes_share_ties_as_in_torch(ops, slices):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    x, seeds = rng.integers(1, 6, (slices, 150)).astype(float), rng.normal(size=(2, slices))
    given = torch.tensor(x, requires_grad=True)
    peak = y = torch.zeros(slices, dtype=given.dtype)
    z = y + 9
    for value in given.T:
        peak = torch.maximum(peak, value)
        y, z = torch.maximum(y, 1 - value / peak), torch.minimum(z, 9 / (value + peak))
    torch.autograd.backward([y, z], [*torch.tensor(seeds)])
    [found] = opgen.vjp(ops.fall, x)[1](tuple(seeds))
    np.testing.assert_allclose(found, given.grad, atol=1e-12)
