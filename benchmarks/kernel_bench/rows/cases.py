"""Which cases there are, and their inputs."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ..case import Case, Inputs

SIZES = {"64K": 1 << 16, "4M": 1 << 22, "16M": 1 << 24}
ROW = 1024

# The range of each tensor argument. Angles stay clear of the antipodes, where float32 fails.
SIGNAL, WEIGHT, ANGLE = (-3.0, 3.0), (0.5, 1.5), (-1.0, 1.0)
RANGES = {
    "gelu": [SIGNAL],
    "swiglu": [SIGNAL, SIGNAL],
    "softmax": [SIGNAL],
    "logsumexp": [SIGNAL],
    "rms_norm": [SIGNAL, WEIGHT],
    "layer_norm": [SIGNAL, WEIGHT, WEIGHT],
    "adamw": [(-0.1, 0.1), SIGNAL, (0.01, 0.1), SIGNAL],
    "haversine": [ANGLE] * 4,
    "black_scholes": [(10.0, 50.0), (10.0, 50.0), (0.25, 5.0)],
    "huber": [(-2.0, 2.0)] * 2,
    "add": [SIGNAL, SIGNAL],
    "axpy": [SIGNAL, SIGNAL],
}
EXTRAS = [
    ("softmax", "n3", "float32"),
    ("softmax", "n16", "float32"),
    ("rms_norm", "n3", "float32"),
    ("rms_norm", "n16", "float32"),
    ("softmax", "one_row", "float32"),
    ("softmax", "axis0", "float32"),
    ("logsumexp", "axis0", "float32"),
    ("swiglu", "broadcast", "float32"),
    ("haversine", "broadcast", "float32"),
    ("gelu", "strided", "float32"),
    ("huber", "strided", "float32"),
    ("gelu", "", "float16"),
    ("gelu", "", "bfloat16"),
    ("rms_norm", "", "float16"),
    ("rms_norm", "", "bfloat16"),
]
# Arrays read or written, an array that is updated counting twice.
STREAMS = {"add": 3, "axpy": 3, "huber": 3, "adamw": 7}


class RowCase(Case):
    @property
    def in_place(self) -> bool:
        return self.workload == "adamw"

    @property
    def keywords(self) -> dict[str, int]:
        return {"axis": 0} if self.layout == "axis0" else {}

    @property
    def shape(self) -> tuple[int, int]:
        elements = SIZES[self.size]
        n = {"n3": 3, "n16": 16, "one_row": elements}.get(self.layout, ROW)
        return elements // n, n

    @property
    def result_shapes(self) -> list[tuple[int, ...]]:
        if self.workload == "logsumexp":
            return [self.shape[1:] if self.layout == "axis0" else self.shape[:1]]
        return [self.shape] * (2 if self.workload == "black_scholes" else 1)

    @property
    def bytes_moved(self) -> int:
        return STREAMS[self.workload] * SIZES[self.size] * np.dtype(self.dtype).itemsize

    def view(self, array: Any) -> Any:
        """The operand in a stored array of any library."""
        return array[:, ::2] if self.layout == "strided" else array

    def operands(self, inputs: Inputs) -> list[np.ndarray]:
        return [self.view(array.copy() if self.in_place else array) for array in inputs.arguments]

    def kept(self, operands: Sequence[Any], results: Sequence[Any]) -> Sequence[Any]:
        """What a hand-derived gradient takes: the operands, or the result where it helps."""
        if self.workload == "softmax":
            return results
        return [*operands, *results] if self.workload == "logsumexp" else operands


def all_cases() -> list[RowCase]:
    floats = ("float32", "float64")
    grid = [(name, "", dtype) for name in RANGES if name not in ("add", "axpy") for dtype in floats]
    cases = [
        RowCase("rows", workload, layout, dtype, size, gradient)
        for workload, layout, dtype in grid + EXTRAS
        for size in ("64K", "4M")
        for gradient in (False, True)
    ]
    cases = [case for case in cases if not (case.in_place and case.gradient)]
    # At 4M, a server's last-level cache holds much of the data.
    return cases + [
        RowCase("memory", name, "", dtype, "16M") for name in STREAMS for dtype in floats
    ]


def make_inputs(case: RowCase) -> Inputs:
    rng = np.random.default_rng(0)
    dtype = np.dtype(ml_dtypes.bfloat16 if case.dtype == "bfloat16" else case.dtype)

    def uniform(shape: tuple[int, ...], low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, shape).astype(dtype, copy=False)

    shapes = zip(_stored_shapes(case), RANGES[case.workload], strict=True)
    stored = [uniform(shape, *bounds) for shape, bounds in shapes]
    results = case.result_shapes if case.gradient else []
    return Inputs(stored, [uniform(shape, -1, 1) for shape in results])


def _stored_shapes(case: RowCase) -> list[tuple[int, ...]]:
    rows, n = case.shape
    count = len(RANGES[case.workload])
    if case.layout == "strided":
        return [(rows, 2 * n)] * count
    if (case.workload, case.layout) == ("haversine", "broadcast"):  # all pairs of two lists
        return [(rows, 1), (rows, 1), (n,), (n,)]
    if case.layout == "broadcast" or case.workload.endswith("norm"):
        return [(rows, n), *[(n,)] * (count - 1)]
    return [(rows, n)] * count
