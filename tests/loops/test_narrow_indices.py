"""Indices that kernels of float32 compute in 32 bits, against NumPy's arithmetic in int64."""

import numpy as np
import pytest

import opgen
from loops.signatures import spec

pytestmark = pytest.mark.slow
BEST_ISA_ONLY = True

SIGNATURE = "x:float32 t[!n]:float32 -> y:float32"
WHOLE = "k = x.astype(int64)\n"
CLAMPED = WHOLE + "i = max(min(k, n - 1), 0)\n"
# Each has its formula, and the same for an array of `k` and of `i`.
CASES = {
    "clamped": (CLAMPED + "y = t[i] + i", lambda k, i, t: t[i] + i.astype(np.float32)),
    "compared": (WHOLE + "y = t[0] if k < n else t[1]", lambda k, i, t: t[1 * (k >= len(t))]),
    "compared_far_away": (
        WHOLE + "y = t[0] if k > 2**31 else t[1]",
        lambda k, i, t: t[1 * (k <= 2**31)],
    ),
    "two_large_ones": (
        WHOLE + "y = t[0] if k < (2 * x).astype(int64) else t[1]",
        lambda k, i, t: t[1 * (k >= (2 * X).astype(np.int64))],
    ),
    "shifted_first": (
        WHOLE + "y = t[max(min(k - 2**30, n - 1), 0)]",
        lambda k, i, t: t[np.clip(k - 2**30, 0, len(t) - 1)],
    ),
    "as_a_float": (WHOLE + "y = t[0] * 0 + k", lambda k, i, t: k.astype(np.float32)),
    "a_large_product": (
        CLAMPED + "y = t[i] + i * 2**29",
        lambda k, i, t: t[i] + (i * 2**29).astype(np.float32),
    ),
    "cut_to_32_bits": (
        WHOLE + "y = t[0] * 0 + float32(k.astype(int32))",
        lambda k, i, t: k.astype(np.int32).astype(np.float32),
    ),
    "chosen": (
        CLAMPED + "y = t[max(min(k if x > 3 else n - i, n - 1), 0)]",
        lambda k, i, t: t[np.clip(np.where(X > 3, k, len(t) - i), 0, len(t) - 1)],
    ),
    "carried": (
        CLAMPED + "for _ in range(n):\n    i = min(i + 1, n - 1) if t[i] < 0.7 else i\ny = t[i]",
        lambda k, i, t: np.array([next((v for v in t[at:] if v >= 0.7), t[-1]) for at in i]),
    ),
    "doubled": (
        CLAMPED + "for _ in range(n):\n    i = 2 * i\ny = t[0] * 0 + i",
        lambda k, i, t: (i * 2 ** len(t)).astype(np.float32),
    ),
}
SPECS = {name: spec(SIGNATURE, text, requires="n > 1") for name, (text, _) in CASES.items()}
SPECS["along_a_row"] = spec(
    "x[m]:float32 t[n]:float32 -> y[m]:float32",
    "for j in range(m):\n    y[j] = t[max(min(x[j].astype(int64), j, n - 1), 0)]",
    requires="n > 0",
)
SPECS["checked"] = spec(SIGNATURE, "y = t[int(x)]")
SPECS["searched"] = spec(SIGNATURE, "y = t[0] * 0 + searchsorted(t, x)", requires="n > 0")
SPECS["grid"] = spec(
    "r:float32 c:float32 t[!h,w]:float32 -> y:float32",
    "i, j = max(min(int(r), h - 2), 0), max(min(int(c), w - 1), 0)\ny = t[i, j] * t[i + 1, j]",
    requires=["h > 1", "w > 0"],
)

RNG = np.random.default_rng(0)
POWERS = [sign * 2.0**power for power in (29, 30, 31, 32, 40, 62, 63, 70) for sign in (1, -1)]
X = np.array([*POWERS, 2**30 + 128, 2**32 + 512, np.nan, np.inf, -np.inf, -0.5], np.float32)
X = RNG.permutation(np.concatenate([X, RNG.uniform(-5, 45, 77).astype(np.float32)]))
X = X[X != 2.0**63]  # which NumPy converts differently from one processor to another
X = X[X != 2.0**62]  # doubled, that is the same
TABLE = RNG.random(37, np.float32)


@pytest.mark.parametrize("name", CASES)
@np.errstate(invalid="ignore")
def test_far_and_near_values(ops, name):
    k = np.where(abs(X) < 2.0**63, X, -(2.0**63)).astype(np.int64)
    expected = CASES[name][1](k, np.clip(k, 0, len(TABLE) - 1), TABLE)
    np.testing.assert_array_equal(getattr(ops, name)(X, TABLE), expected)


@np.errstate(invalid="ignore")
def test_a_loop_inside_a_slice(ops):
    k = np.where(abs(X) < 2.0**63, X, -(2.0**63)).astype(np.int64)
    places = np.clip(np.minimum(k, np.arange(len(X))), 0, len(TABLE) - 1)
    np.testing.assert_array_equal(ops.along_a_row(X, TABLE), TABLE[places])


@pytest.mark.parametrize("index", [37, -38, 2**32, -(2**40)])
def test_an_error_names_the_whole_index(ops, index):
    with pytest.raises(IndexError, match=f"{index} "):
        ops.checked(np.array([*range(20), index], np.float32), TABLE)


@pytest.mark.parametrize("n", [1, 2, 3, 37])
def test_a_search(ops, n):
    table = np.sort(TABLE[:n] * 40)
    np.testing.assert_array_equal(ops.searched(X, table), np.searchsorted(table, X))


def test_a_gradient_that_scatters(ops):
    table = RNG.integers(-3, 4, (7, 9)).astype(np.float32)
    r, c = RNG.uniform(-3, 12, (2, 203)).astype(np.float32)
    i, j = np.clip(r.astype(int), 0, 5), np.clip(c.astype(int), 0, 8)
    expected = np.zeros_like(table)
    np.add.at(expected, (i, j), table[i + 1, j])
    np.add.at(expected, (i + 1, j), table[i, j])
    found = opgen.grad(lambda t: ops.grid(r, c, t).sum())(table)
    np.testing.assert_array_equal(found, expected)


def test_a_table_too_large_for_32_bits(ops, tmp_path):
    table = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(2**16, 2**16))
    table[-2:, -1] = 3, 5
    far = np.full(20, 1e6, np.float32)
    np.testing.assert_array_equal(ops.grid(far, far, np.asarray(table)), np.full(20, 15))
