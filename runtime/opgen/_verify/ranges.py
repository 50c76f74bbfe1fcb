"""The range that an example gives for a tensor's values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.dtypes import DType, is_float

_REACH = 4  # the width drawn from if one bound is infinite, or the other's magnitude if larger


class EmptyRangeError(Exception):
    """A dtype has no value in the range."""


class Range(NamedTuple):
    """Values from `low` up to, but without, `high`. A float is never `low` either."""

    low: float
    high: float

    def finite(self) -> Range:
        """The finite part of the range that values are drawn from."""
        low, high = self
        if math.isinf(low) and math.isinf(high):
            return Range(-_REACH / 2, _REACH / 2)
        if math.isinf(low):
            return Range(high - max(_REACH, abs(high)), high)
        return Range(low, low + max(_REACH, abs(low))) if math.isinf(high) else self

    def drawn(self, rng: np.random.Generator, shape: tuple[int, ...], dtype: DType) -> Any:
        if dtype.kind == "c":
            part = np.zeros(0, dtype).real.dtype
            real, imaginary = (self.drawn(rng, shape, part) for _ in range(2))
            return np.array(real + 1j * imaginary, dtype)
        first, last = self._floats(dtype) if is_float(dtype) else self._integers(dtype)
        if first > last:
            raise EmptyRangeError(f"{dtype} has no value in the range ({self.low}, {self.high})")
        if not is_float(dtype):
            return np.array(rng.integers(int(first), int(last), shape, dtype.type, endpoint=True))
        share = rng.random(shape)  # interpolate, since last - first may overflow
        return np.array(np.clip(first * (1 - share) + last * share, first, last)).astype(dtype)

    def _integers(self, dtype: DType) -> tuple[int, int]:
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = self.finite()
        return max(least, math.ceil(low)), min(most, math.ceil(high) - 1)

    def _floats(self, dtype: DType) -> tuple[float, float]:
        """The first and last `dtype` values inside the range, so rounding cannot reach a bound."""
        low, high = self.finite()
        first, last, end = (np.array(float(value)).astype(dtype) for value in (low, high, np.inf))
        first = first if float(first) > low else np.nextafter(first, end)
        last = last if float(last) < high else np.nextafter(last, -end)
        return float(first), float(last)

    def direction(self, values: Any, shares: Any, step: float) -> Any:
        """A direction for finite differences, whose steps stay in range and are exact in the dtype.

        It is `shares` of the room that each value has, and so also follows the range's scale.
        """
        wide, (low, high) = values.astype(float), self.finite()
        room = np.minimum(np.minimum(wide - self.low, self.high - wide), high / 2 - low / 2)
        # Round the step away from zero, where floats are coarser, so it is exact both ways.
        length = abs(shares.astype(float)) * room * step / 2
        length = (abs(wide) + length).astype(values.dtype).astype(float) - abs(wide)
        length = np.where(3 * length < room, length, 0)
        return np.array(np.copysign(length, shares.astype(float)) / (step / 2))
