"""Numba: parallel loops written by hand, with a kernel for each layout that needs its own."""

from typing import Any

import numpy as np

from ..case import Inputs, Run
from ..libraries import by_hand
from ..libraries.with_numba import filling
from . import numba_elementwise, numba_rows
from .cases import RowCase

KERNELS = vars(numba_elementwise) | vars(numba_rows)


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    if case.is_16_bit:
        return []
    operands, dtype = case.operands(inputs), np.dtype(case.dtype)
    kernel = _kernel(case, "")
    if case.in_place:

        def step() -> list[np.ndarray]:
            kernel(*operands)
            return operands[:-1]

        return [step]

    forward, backward = filling(kernel, [(shape, dtype) for shape in case.result_shapes]), None
    if case.gradient:
        backward = filling(_kernel(case, "_backward"), [(each.shape, dtype) for each in operands])
    return [by_hand.run(forward, backward, operands, inputs.cotangents, case.kept)]


def _kernel(case: RowCase, suffix: str) -> Any:
    return KERNELS.get(f"{case.workload}_{case.layout}{suffix}", KERNELS[case.workload + suffix])
