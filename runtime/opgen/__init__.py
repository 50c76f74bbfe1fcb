"""The runtime of generated operators: primitives and transforms."""

import importlib as _importlib
import typing as _typing

from ._bridges import to_jax, to_torch
from ._calls.primitive import Primitive
from ._core.tensor_spec import TensorSpec
from ._kernels.threads import get_num_threads, set_num_threads

if _typing.TYPE_CHECKING:
    from ._bridges.dask.shard import shard
    from ._bridges.tensorboard.record import SummaryRecord
    from ._control.flow import cond, fori_loop, scan, while_loop
    from ._control.morph import Morph
    from ._core.row_tensor import RowTensor
    from ._transforms.batching import vmap
    from ._transforms.forward import jvp
    from ._transforms.inference import infer
    from ._transforms.jacobians import hessian, jacfwd, jacrev
    from ._transforms.reverse import grad, stop_gradient, value_and_grad, vjp
    from ._transforms.taylor.transform import jet

__version__ = "0.2.0"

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

# A plain call needs none of these modules, so each loads when one of its names is first used.
_LAZY = {
    "._bridges.dask.shard": ["shard"],
    "._bridges.tensorboard.record": ["SummaryRecord"],
    "._control.flow": ["cond", "fori_loop", "scan", "while_loop"],
    "._control.morph": ["Morph"],
    "._core.row_tensor": ["RowTensor"],
    "._transforms.batching": ["vmap"],
    "._transforms.forward": ["jvp"],
    "._transforms.inference": ["infer"],
    "._transforms.jacobians": ["hessian", "jacfwd", "jacrev"],
    "._transforms.reverse": ["grad", "stop_gradient", "value_and_grad", "vjp"],
    "._transforms.taylor.transform": ["jet"],
}


def _publish(name: str, value: _typing.Any) -> None:
    """Pickles name an object by its `__module__`, and the inner modules may be renamed."""
    value.__module__ = __name__
    globals()[name] = value


if not _typing.TYPE_CHECKING:  # a type checker would take any name for an attribute

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                _publish(name, getattr(_importlib.import_module(module, __name__), name))
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


for _name in globals().keys() & __all__:
    _publish(_name, globals()[_name])
