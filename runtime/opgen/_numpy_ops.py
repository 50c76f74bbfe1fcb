"""The private ops behind NumPy's functions. They are specs in op_specs/numpy/.

This is the runtime's only import of generated code, and it waits for the first trace.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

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
_OTHERS = frozenset({
    "ufunc", "where", "astype", "copy", "full_like", "stop_gradient", "write",
    "reshape", "transpose", "broadcast_to", "concatenate", "slice", "gather", "scatter_add",
    "nonzero", "sum", "prod", "max", "min", "argmax", "argmin", "argsort", "cumsum", "cumprod",
    "matmul", "arange",
})  # fmt: skip


class _Ops:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in UFUNCS | _OTHERS:
            raise AttributeError(name)
        function: Callable[..., Any] = getattr(
            importlib.import_module("opgen_ops.functions"), f"_{name}"
        )
        setattr(self, name, function)
        return function


ops = _Ops()
