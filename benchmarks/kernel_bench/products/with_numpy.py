"""NumPy's `@`, which calls its BLAS."""

import functools

import numpy as np

from ..case import Case, Inputs, Run


def runs(case: Case, inputs: Inputs) -> list[Run]:
    return [functools.partial(np.matmul, *inputs.arguments)]
