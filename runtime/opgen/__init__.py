"""The runtime of generated operators: primitives and transforms."""

from ._bridges import to_jax, to_torch
from ._bridges.dask.shard import shard
from ._calls.primitive import Primitive
from ._control.flow import cond, fori_loop, scan, while_loop
from ._control.morph import Morph
from ._core.tensor_spec import TensorSpec
from ._kernels.threads import get_num_threads, set_num_threads
from ._transforms.batching import vmap
from ._transforms.forward import jvp
from ._transforms.inference import infer
from ._transforms.jacobians import hessian, jacfwd, jacrev
from ._transforms.reverse import grad, stop_gradient, value_and_grad, vjp

__version__ = "0.1.0"

__all__ = [
    "Morph",
    "Primitive",
    "TensorSpec",
    "cond",
    "fori_loop",
    "get_num_threads",
    "grad",
    "hessian",
    "infer",
    "jacfwd",
    "jacrev",
    "jvp",
    "scan",
    "set_num_threads",
    "shard",
    "stop_gradient",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

# Pickles name an object by its `__module__`, so use `opgen`: the inner modules may be renamed.
for _name in __all__:
    globals()[_name].__module__ = __name__
