"""Python numbers as arrays see them. Under inference a number may be an unknown size."""

import math
from typing import Any

import numpy as np


def are_whole(*numbers: Any) -> bool:
    # Of the unknown numbers, only sizes have a remainder.
    return all(hasattr(each, "__mod__") and not isinstance(each, float) for each in numbers)


def length(start: Any, end: Any, step: Any) -> Any:
    if are_whole(start, end, step):
        if any(isinstance(n, int) and not -(2**63) <= n < 2**63 for n in (start, end, step)):
            raise ValueError("'start', 'end' and 'step' must fit in int64")
        return -((start - end) // step)
    if not all(isinstance(n, int | float) for n in (start, end, step)):
        return None
    with np.errstate(all="ignore"):
        steps = (np.float32(end) - np.float32(start)) / np.float32(step)
    if not np.isfinite(steps):
        raise ValueError("'start', 'end', 'step' and the distance to cover must fit in float32")
    return math.ceil(steps)
