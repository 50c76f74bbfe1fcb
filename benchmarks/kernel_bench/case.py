"""What every section of the benchmark is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# One way to do a case, ready to be timed. It returns the results, integers first, and then in a
# gradient's case the gradient of each float argument.
Run = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    section: str
    workload: str
    layout: str = ""
    dtype: str = "float32"
    size: str = ""
    gradient: bool = False  # the value and the gradient together
    outliers: float = 0  # the share of elements that rounding may put across a jump or a tie

    @property
    def title(self) -> str:
        return f"{self.workload}-{self.layout}" if self.layout else self.workload

    @property
    def name(self) -> str:
        measure = "gradient" if self.gradient else "value"
        return "/".join(filter(None, [self.section, self.title, self.dtype, self.size, measure]))

    @property
    def is_16_bit(self) -> bool:
        return self.dtype.endswith("16")


@dataclass(frozen=True)
class Inputs:
    """Contiguous arrays and numbers. A gradient's case has a cotangent for each float result."""

    arguments: list[Any]
    cotangents: list[np.ndarray]

    def widened(self) -> "Inputs":
        def wide(values: list[Any]) -> list[Any]:
            return [v.astype(np.float64, copy=False) if is_float(v) else v for v in values]

        return Inputs(wide(self.arguments), wide(self.cotangents))


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def is_float(value: Any) -> bool:
    """Whether it is an array of floats, in any library."""
    return "float" in str(getattr(value, "dtype", ""))


def in_floats(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[Callable[..., Any], list[Any]]:
    """The function of its float arrays alone, and those."""
    places = [place for place, argument in enumerate(arguments) if is_float(argument)]
    if len(places) == len(arguments):
        return function, list(arguments)

    def restricted(*floats: Any) -> Any:
        given = list(arguments)
        for place, value in zip(places, floats, strict=True):
            given[place] = value
        return function(*given)

    return restricted, [arguments[place] for place in places]
