"""The runtime of generated operators: primitives and transforms."""

import importlib as _importlib
import typing as _typing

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
from ._transforms.taylor import jet

if _typing.TYPE_CHECKING:
    from ._bridges.tensorboard.record import SummaryRecord
    from ._core.row_tensor import RowTensor

__version__ = "0.1.0"

__all__ = [
    "Morph",
    "Primitive",
    "RowTensor",
    "SummaryRecord",
    "TensorSpec",
    "cond",
    "fori_loop",
    "get_num_threads",
    "grad",
    "hessian",
    "infer",
    "jacfwd",
    "jacrev",
    "jet",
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

# The names that load on first use, and their modules. Each sets its own `__module__`.
_LAZY = {"RowTensor": "._core.row_tensor", "SummaryRecord": "._bridges.tensorboard.record"}

if not _typing.TYPE_CHECKING:  # a type checker would take any name for an attribute

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(_LAZY[name], __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


# Pickles name an object by its `__module__`, so use `opgen`: the inner modules may be renamed.
for _name in set(__all__) - _LAZY.keys():
    globals()[_name].__module__ = __name__
