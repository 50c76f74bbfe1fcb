"""The reference: NumPy in float64, with gradients derived by hand."""

import numpy as np

from ..case import Inputs, as_tuple
from .cases import RowCase
from .with_numpy import run


def reference(case: RowCase, inputs: Inputs) -> tuple[np.ndarray, ...]:
    wide = inputs.widened()
    return as_tuple(run(case, case.operands(wide), wide.cotangents)())
