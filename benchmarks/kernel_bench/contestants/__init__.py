"""Each contestant is a function `(case, inputs) -> list[Run]`.

A run is one way to do the case, ready to be timed, and the fastest counts. A contestant with no
run sits the case out. In a backward case the forward pass is done before the run is returned.
"""

import importlib
from collections.abc import Callable
from typing import Any

from ..cases import Case, Inputs

Run = Callable[[], Any]
Contestant = Callable[[Case, Inputs], list[Run]]

_FUNCTIONS = {
    "opgen": ("with_opgen", "runs"),
    "numpy": ("with_numpy", "runs"),
    "numexpr": ("with_numexpr", "runs"),
    "numba": ("with_numba", "runs"),
    "torch": ("with_torch", "eager_runs"),
    "torch.compile": ("with_torch", "compiled_runs"),
    "jax": ("with_jax", "runs"),
    "copy": ("plain_copy", "runs"),
}
PEERS = [name for name in _FUNCTIONS if name != "opgen"]


def load(name: str) -> Contestant:
    """Imports on demand: the peers are optional, and take seconds to import."""
    module, function = _FUNCTIONS[name]
    return getattr(importlib.import_module(f".{module}", __name__), function)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
