"""NumPy, where it has a routine for the op."""

import functools
from collections.abc import Callable

import numpy as np

from ..case import Case, Inputs, Run
from . import constants as c

# The first two compute in float64 whatever they are given.
ROUTINES: dict[str, Callable[..., np.ndarray]] = {
    "segment_sum": lambda x, ids, k: np.bincount(ids, x, k).astype(x.dtype),
    "lookup": lambda x, points, values: np.interp(x, points, values).astype(x.dtype),
    "histogram": lambda x, bins: np.histogram(x, bins, (c.LOW, c.HIGH))[0],
}


def runs(case: Case, inputs: Inputs) -> list[Run]:
    if case.gradient or case.workload not in ROUTINES:
        return []
    return [functools.partial(ROUTINES[case.workload], *inputs.arguments)]
