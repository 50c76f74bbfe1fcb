"""The runtime of generated operators: primitives and transforms."""

from ._bridges import to_jax, to_torch
from ._primitive import Primitive
from ._tensor_spec import TensorSpec
from ._threads import set_num_threads
from ._transforms.batching import vmap
from ._transforms.forward import jvp
from ._transforms.inference import infer
from ._transforms.reverse import grad, stop_gradient, value_and_grad, vjp

__version__ = "0.1.0"

__all__ = [
    "Primitive",
    "TensorSpec",
    "grad",
    "infer",
    "jvp",
    "set_num_threads",
    "stop_gradient",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
]
