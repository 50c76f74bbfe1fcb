"""SciPy, where it has a routine for the op."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.ndimage
import scipy.spatial

from ..case import Case, Inputs, Run

ROUTINES: dict[str, Callable[..., np.ndarray]] = {
    "distances": lambda a, b: scipy.spatial.distance.cdist(a, b).astype(a.dtype),
    "nearest": lambda x, points, k: scipy.spatial.KDTree(points).query(x, k, workers=-1)[1],
    "bilinear": lambda image, *at: scipy.ndimage.map_coordinates(image, at, None, 1, "nearest"),
}


def runs(case: Case, inputs: Inputs) -> list[Run]:
    if case.gradient or case.workload not in ROUTINES:
        return []
    return [functools.partial(ROUTINES[case.workload], *inputs.arguments)]
