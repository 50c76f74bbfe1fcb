"""Writes the pickles that checks.py opens. scripts/test-upgrade runs it on the earlier commit."""

import os
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import program
import sample

import opgen
import opgen_build
import opgen_ops

CUBE = """
cube:
  args: {x: tensor, scale: {dtype: float, default: 1, prim_init: true}}
  returns: {y: tensor}
  dtype_formats: float64
  formula: y = scale * x ** 3
"""

from_text = opgen_build.load(CUBE)
from_folder = opgen_build.load(Path(program.__file__).parent / "op_specs")
gate = sample.Gate(2)
kinds = {
    "program": program.stored(sample),
    "text": (from_text.cube, from_text.Cube, from_text.Cube(2), from_text.Cube.op_info),
    "folder": (from_folder.Gate(2), from_folder.running_square, from_folder.MovingSum(2)),
    "library": {name: getattr(opgen_ops, name) for name in opgen_ops.__all__},
}
transforms = {
    "vmap": opgen.vmap(gate, 1, 1),
    "grad": opgen.vmap(opgen.grad(lambda k, x: k * from_text.cube(x), 1), (None, 0)),
    "value_and_grad": opgen.value_and_grad(lambda x: (np.sum(x * x), gate(x)), has_aux=True),
    "shard": opgen.shard(gate),
}
for name in {"jacfwd", "jacrev", "hessian"} & {*opgen.__all__}:
    transforms[name] = getattr(opgen, name)(from_text.cube)
stored = {"pickle": pickle.dumps(kinds), "cloudpickle": cloudpickle.dumps(kinds)}
stored["transforms"] = cloudpickle.dumps(transforms)
Path(os.environ["STORED"]).write_bytes(pickle.dumps(stored))
