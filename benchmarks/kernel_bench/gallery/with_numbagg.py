"""numbagg, where it has a routine for the op."""

import functools
from collections.abc import Callable
from typing import Any

import numbagg
import numpy as np

from ..case import Case, Inputs, Run
from . import constants as c


def ewma(x: np.ndarray) -> np.ndarray:
    """numbagg normalises its weights. These first rates undo that, for data with no NaN."""
    alpha = np.full(x.shape[-1], c.ALPHA, x.dtype)
    alpha[:2] = 1, 2 - 1 / c.ALPHA
    return numbagg.move_exp_nanmean(x, alpha=alpha)


def rolling(x: np.ndarray, window: int) -> list[np.ndarray]:
    return [f(x, window=window)[:, window - 1 :] for f in (numbagg.move_mean, numbagg.move_std)]


ROUTINES: dict[str, Callable[..., Any]] = {
    "ewma": ewma,
    "rolling": rolling,
    "segment_sum": lambda x, ids, k: numbagg.group_nansum(x, ids, num_labels=k),
}


def runs(case: Case, inputs: Inputs) -> list[Run]:
    if case.gradient or case.workload not in ROUTINES:
        return []
    return [functools.partial(ROUTINES[case.workload], *inputs.arguments)]
