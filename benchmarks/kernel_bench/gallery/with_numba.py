"""Numba: parallel loops written by hand, for float32 and the ranks of the workloads.

A kernel takes the op's arguments, then the results to fill. Its `_backward` takes the arguments,
the results and the cotangents, then the gradients to fill. Constants go through `real`, since a
bare literal would make the arithmetic float64. Shifted operands are slices, since an index that
might be negative would stop SIMD.
"""

from collections.abc import Sequence
from typing import Any

from ..case import Case, Run, is_float
from ..libraries import by_hand
from ..libraries.with_numba import filling
from . import numba_data, numba_images, numba_language_models, numba_science
from .cases import GalleryInputs

KERNELS = vars(numba_data) | vars(numba_images) | vars(numba_language_models) | vars(numba_science)


def runs(case: Case, inputs: GalleryInputs) -> list[Run]:
    forward, backward = filling(KERNELS[case.workload], inputs.results), None
    if case.gradient:
        kernel = KERNELS.get(f"{case.workload}_backward")
        if kernel is None:
            return []
        backward = filling(kernel, [(a.shape, a.dtype) for a in inputs.arguments if is_float(a)])
    return [by_hand.run(forward, backward, inputs.arguments, inputs.cotangents, _everything)]


def _everything(operands: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    return [*operands, *results]
