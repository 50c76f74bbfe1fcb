"""Conversions of whole vectors, and short slices in lanes, against NumPy."""

import numpy as np
import pytest

from loops.signatures import spec

pytestmark = pytest.mark.slow

TYPES = "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float32"
WIDE = "int64", "float64"
SLICES = [(dtype, size) for dtype in ("int16", "float32", "float64") for size in (5, 7, 9)]


def converting(source, targets):
    returns = " ".join(f"to_{each}[n]:{each}" for each in targets)
    lines = (f"to_{each}[i] = x[n - 1 - i].astype({each!r})" for each in targets)
    return spec(f"x[n]:{source} -> {returns}", "\n".join(lines))


# A kernel with no type of 64 bits has twice the lanes.
CONVERSIONS = {f"narrow_{source}": (source, TYPES) for source in TYPES}
CONVERSIONS |= {f"wide_{source}": (source, TYPES + WIDE) for source in TYPES + WIDE}
SPECS = {name: converting(*case) for name, case in CONVERSIONS.items()}
for dtype, size in SLICES:
    lines = (f"y[{at}] = x[{(at + 2) % size}] - x[{at}] * x[0]" for at in range(size))
    SPECS[f"{dtype}_by_{size}"] = spec(f"x[{size}]:{dtype} -> y[{size}]:{dtype}", "\n".join(lines))


@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_conversion_is_numpys(ops, name):
    source, targets = CONVERSIONS[name]
    whole = np.random.default_rng(0).integers(-(2**40), 2**40, 77)
    whole[::5] = 0
    x = (whole % 508 / 4 if source.startswith("float") else whole).astype(source)
    for found, target in zip(getattr(ops, name)(x), targets, strict=True):
        np.testing.assert_array_equal(found, x[::-1].astype(target), strict=True)


@pytest.mark.parametrize(("dtype", "size"), SLICES)
def test_slices_of_an_odd_size(ops, dtype, size):
    x = np.random.default_rng(0).integers(-99, 99, (53, size)).astype(dtype)
    found = getattr(ops, f"{dtype}_by_{size}")(x)
    np.testing.assert_array_equal(found, np.roll(x, -2, axis=1) - x * x[:, :1], strict=True)
