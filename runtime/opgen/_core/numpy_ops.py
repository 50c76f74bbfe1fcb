"""The private ops behind NumPy's functions. They are specs in op_specs/numpy/.

These are the runtime's only imports of generated code, and each is put off until it is needed.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .op_parts import OpParts
from .trace import Traced, unchecked

# Ufuncs that have an op of their own for floats, with a gradient. Others go through `ufunc`.
UFUNCS = frozenset({
    "add", "subtract", "multiply", "divide", "negative", "positive", "reciprocal", "square",
    "power", "float_power", "remainder", "fmod", "floor_divide", "absolute", "fabs", "sign",
    "copysign", "heaviside", "nextafter", "maximum", "minimum", "fmax", "fmin", "floor", "ceil",
    "trunc", "rint", "conjugate", "sqrt", "cbrt", "hypot", "exp", "exp2", "expm1", "log", "log2",
    "log10", "log1p", "logaddexp", "logaddexp2", "sin", "cos", "tan", "arcsin", "arccos",
    "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "degrees",
    "radians", "deg2rad", "rad2deg", "erf", "erfc", "expit", "erfcx", "erfinv", "ndtr", "log_ndtr",
    "ndtri", "logit", "gamma", "gammaln", "psi", "polygamma", "betaln", "xlogy", "xlog1py", "i0e",
    "i1e", "j0", "j1",
})  # fmt: skip
# Those of them whose op takes complex numbers too.
COMPLEX_UFUNCS = frozenset({
    "add", "subtract", "multiply", "divide", "negative", "positive", "reciprocal", "square",
    "power", "float_power", "absolute", "conjugate", "sqrt", "exp", "exp2", "expm1", "log", "log2",
    "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh",
    "arcsinh", "arccosh", "arctanh",
})  # fmt: skip
# The ops that give views, and what each does to an array. Whether NumPy's reshape copies depends
# on a memory layout that a traced value does not have, so it always counts as a view.
_VIEWS: dict[str, Callable[[Any, Any], Any]] = {
    "reshape": np.reshape,
    "transpose": np.transpose,
    "broadcast_to": np.broadcast_to,
    "slice": lambda array, key: array[(*key, ...)],
}
_OTHERS = frozenset({
    "ufunc", "where", "astype", "copy", "full_like", "stop_gradient", "write",
    "concatenate", "gather", "scatter_add",
    "solve", "cholesky", "det", "slogdet", "searchsorted", "interp", "convolve",
    "nanargmax", "nanargmin",
    "nonzero", "sum", "prod", "max", "min", "argmax", "argmin", "argsort", "cumsum", "cumprod",
    "matmul", "arange", "stack", "unstack", "unslice", "borrow", "sinc", "ldexp",
    "real", "imag", "fft", "ifft", "rfft", "irfft",
})  # fmt: skip
NAMES = frozenset(f"_{name}" for name in (*UFUNCS, *_VIEWS, *_OTHERS))


def _view(function: Callable[..., Any], pick: Callable[..., Any], x: Any, argument: Any) -> Any:
    if not isinstance(x, Traced):
        return function(x, argument)
    view = function(unchecked(x), argument)
    view.memory = x.region().view(pick, argument, pick is not np.broadcast_to, may_be_a_copy=False)
    return view


class _Ops:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if f"_{name}" not in NAMES:
            raise AttributeError(name)
        function: Callable[..., Any] = getattr(
            importlib.import_module("opgen_ops.functions"), f"_{name}"
        )
        if name in _VIEWS:
            function = functools.partial(_view, function, _VIEWS[name])
        setattr(self, name, function)
        return function


ops = _Ops()


@functools.cache
def ops_named(*names: str) -> frozenset[OpParts[Any]]:
    """The op objects with these names, for comparing with `call.op`."""
    module = importlib.import_module("opgen_ops._ops")
    return frozenset(getattr(module, f"_{name}") for name in names)


def summary_listeners() -> Any:
    """The list of those to whom the summary ops send their values: see op_specs/debug/."""
    return importlib.import_module("opgen_ops._helpers.summaries").listeners


def numpy_op_of(call: Any) -> str:
    """The name of the op behind a NumPy function, if the call runs the kernel of one. Else "".

    Names cannot tell: a user's op may have the same one, and a rule may wrap ours in its own op.
    """
    name = call.info.name
    is_ours = name in NAMES and any(call.op.kernel is op.kernel for op in ops_named(name[1:]))
    return name[1:] if is_ours else ""


def is_full_like(call: Any) -> bool:
    return call.info.name == "_full_like" and bool(numpy_op_of(call))
