"""Which cases there are, and their inputs."""

from dataclasses import dataclass

import numpy as np
from gallery_bench.workloads import CALLS, GALLERY, INTEGER_CALLS, normal, repeatable_arguments

from ..case import Case, Inputs, as_tuple, is_float
from ..libraries.with_opgen import built

# A rounded integer, a rank, a pixel's edge or a chaotic orbit can make a rounding error large.
SENSITIVE = {"quantize", "nearest", "bilinear", "lorenz"}
OUTLIERS = 1e-3


@dataclass(frozen=True)
class GalleryInputs(Inputs):
    results: list[tuple[tuple[int, ...], np.dtype]]  # the shape and dtype of each


def all_cases() -> list[Case]:
    return [
        Case("gallery", name, gradient=gradient, outliers=OUTLIERS if name in SENSITIVE else 0)
        for name in CALLS | INTEGER_CALLS
        for gradient in ((False, True) if name in CALLS else (False,))
    ]


def make_inputs(case: Case) -> GalleryInputs:
    arguments = list(repeatable_arguments(case.workload))
    results = as_tuple(getattr(built(GALLERY), case.workload)(*arguments))
    cotangents = [normal(*each.shape) for each in results if case.gradient and is_float(each)]
    return GalleryInputs(arguments, cotangents, [(each.shape, each.dtype) for each in results])
