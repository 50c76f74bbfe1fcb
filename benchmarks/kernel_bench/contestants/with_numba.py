"""Numba: parallel loops written by hand, with a kernel for each layout that needs its own."""

import numba
import numpy as np

from ..cases import Case, Inputs
from . import Run, numba_elementwise, numba_rows
from .with_numpy import backward_arguments

KERNELS = vars(numba_elementwise) | vars(numba_rows)


def runs(case: Case, inputs: Inputs) -> list[Run]:
    if case.is_16_bit:
        return []
    suffix = "_backward" * case.backward
    kernel = KERNELS.get(f"{case.workload}_{case.layout}{suffix}", KERNELS[case.workload + suffix])
    arguments = backward_arguments(case, inputs) if case.backward else inputs.operands(case)
    if case.in_place:

        def step() -> list[np.ndarray]:
            kernel(*arguments)
            return arguments[:-1]

        return [step]

    shapes = [case.view(array).shape for array in inputs.stored]
    shapes = shapes if case.backward else case.result_shapes
    dtype = np.dtype(case.dtype)
    # A kernel that asks for the thread count itself cannot be cached on disk.
    if "threads" in kernel.py_func.__annotations__:
        arguments.append(numba.get_num_threads())

    def run() -> list[np.ndarray]:
        # NumPy's allocator asks for huge pages, and Numba's does not.
        results = [np.empty(shape, dtype) for shape in shapes]
        kernel(*arguments, *results)
        return results

    return [run]
