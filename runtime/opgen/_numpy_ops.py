"""The private ops behind NumPy's functions. They are specs in op_specs/numpy/.

This is the runtime's only import of generated code, and it waits for the first trace.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._trace import Traced

if TYPE_CHECKING:
    from ._op import Op

# Ufuncs that have an op of their own for floats, with a gradient. Others go through `ufunc`.
UFUNCS = frozenset({
    "add", "subtract", "multiply", "divide", "negative", "positive", "reciprocal", "square",
    "power", "float_power", "remainder", "fmod", "floor_divide", "absolute", "fabs", "sign",
    "copysign", "heaviside", "nextafter", "maximum", "minimum", "fmax", "fmin", "floor", "ceil",
    "trunc", "rint", "conjugate", "sqrt", "cbrt", "hypot", "exp", "exp2", "expm1", "log", "log2",
    "log10", "log1p", "logaddexp", "logaddexp2", "sin", "cos", "tan", "arcsin", "arccos",
    "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "degrees",
    "radians", "deg2rad", "rad2deg", "erf", "erfc", "expit",
})  # fmt: skip
_VIEWS = frozenset({"reshape", "transpose", "broadcast_to", "slice"})
_OTHERS = frozenset({
    "ufunc", "where", "astype", "copy", "full_like", "stop_gradient", "write",
    "concatenate", "gather", "scatter_add",
    "nonzero", "sum", "prod", "max", "min", "argmax", "argmin", "argsort", "cumsum", "cumprod",
    "matmul", "arange", "stack", "unstack", "unslice", "borrow",
})  # fmt: skip


def _view(function: Callable[..., Any], x: Any, *attributes: Any) -> Any:
    view = function(x, *attributes)
    if isinstance(x, Traced):
        view.memory = x.shared_memory()
    return view


class _Ops:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in UFUNCS | _VIEWS | _OTHERS:
            raise AttributeError(name)
        function: Callable[..., Any] = getattr(
            importlib.import_module("opgen_ops.functions"), f"_{name}"
        )
        if name in _VIEWS:
            function = functools.partial(_view, function)
        setattr(self, name, function)
        return function


ops = _Ops()


@functools.cache
def ops_named(*names: str) -> frozenset[Op]:
    """The ops themselves, as a call holds them."""
    module = importlib.import_module("opgen_ops._ops")
    return frozenset(getattr(module, f"_{name}") for name in names)
