"""Which cases there are, and their inputs. A case's layout is the length of a side."""

import numpy as np

from ..case import Case, Inputs

BATCH_ELEMENTS = 1 << 20  # in each operand of a batch of small products
HEADS, FEATURES = 8, 64


def all_cases() -> list[Case]:
    return [
        *(Case("matmul", "matmul", str(side)) for side in (64, 128, 256, 512, 1024)),
        *(Case("matmul", "matmul", str(side), "float64") for side in (256, 1024)),
        *(Case("matmul", "matvec", str(side)) for side in (1024, 4096)),
        Case("matmul", "matvec", "1024", "float64"),
        *(Case("batched", "matmul", str(side)) for side in (2, 3, 4, 8, 16)),
        Case("attention", "causal_attention", "512"),
        Case("attention", "causal_attention", "512", gradient=True),
    ]


def make_inputs(case: Case) -> Inputs:
    rng, side = np.random.default_rng(0), int(case.layout)
    shapes: list[tuple[int, ...]]
    if case.section == "attention":  # four axes, without which torch takes a slow path
        shapes = [(1, HEADS, side, FEATURES)] * 3
    elif case.section == "batched":
        shapes = [(BATCH_ELEMENTS // side**2, side, side)] * 2
    else:
        shapes = [(side, side), (side,) if case.workload == "matvec" else (side, side)]
    arguments = [rng.standard_normal(shape, case.dtype) for shape in shapes]
    return Inputs(arguments, [rng.standard_normal(shapes[0], case.dtype)] if case.gradient else [])
