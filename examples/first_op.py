"""Uses the op that op_specs/nn/normalization.yaml describes."""

import numpy as np

import opgen
from opgen_ops import rms_norm

x, weight = np.array([[3.0, 4.0], [1.0, 0.0]]), np.ones(2)

print("rms_norm:", rms_norm(x, weight), sep="\n")
print("inferred:", opgen.infer(rms_norm, opgen.TensorSpec(("batch", 2), "float64"), weight))
print("gradient:", opgen.grad(lambda w: rms_norm(x, w).sum())(weight))
