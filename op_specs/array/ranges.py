"""Python numbers as arrays see them. Under inference a number may be an unknown size."""

import math
from typing import Any


def are_whole(*numbers: Any) -> bool:
    # Of the unknown numbers, only sizes have a remainder.
    return all(hasattr(each, "__mod__") and not isinstance(each, float) for each in numbers)


def length(start: Any, end: Any, step: Any) -> Any:
    if are_whole(start, end, step):
        return -((start - end) // step)
    steps = (end - start) / step
    return math.ceil(steps) if isinstance(steps, float) else None
