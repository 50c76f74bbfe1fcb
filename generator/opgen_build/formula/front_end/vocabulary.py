"""The names that a formula can call: bare, after `np.` or `math.`, and as methods."""

from __future__ import annotations

import ast
import math
from pathlib import Path

from ...scipy_names import OF_SCIPY
from ...spec.dtypes import DTYPES
from ..ir.functions import FUNCTIONS

_FILES = "array_functions.formula", "module_functions.formula"
_TEXT = "".join(Path(__file__).with_name(name).read_text("utf-8") for name in _FILES)
LIBRARY = {node.name: node for node in ast.parse(_TEXT).body if isinstance(node, ast.FunctionDef)}


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


def _of_module(prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): name for name in LIBRARY if name.startswith(prefix)}


_DTYPES = {name: name for name in DTYPES} | {"bool_": "bool"}
DTYPE_NAMES = _DTYPES | {"int": "int64", "float": "float64", "complex": "complex128"}
MODULES = {"np": "np", "numpy": "np", "math": "math", "scipy": "scipy", "special": "scipy.special"}

REDUCING = _same("""
    sum prod mean max min argmax argmin any all var std norm logsumexp
    nansum nanmean nanvar nanstd nanmax nanmin
""")
_OF_PYTHON = _same("len range int float bool fail ord")
_OF_NUMPY = _same("where array arange full stack concatenate reshape transpose einsum")
BUILT_INS = frozenset(
    name
    for name in (*FUNCTIONS, *LIBRARY, *REDUCING, *_OF_PYTHON, *_OF_NUMPY, *_DTYPES)
    if not name.startswith("_")
)

_NOT_OF_NUMPY = """
    len range int float complex fail ord rsqrt sigmoid softplus relu silu norm bfloat16 lgamma
    polygamma
"""
# For each module, the built-in function that each of its own is.
FUNCTIONS_OF = {
    "np": {name: name for name in BUILT_INS.difference(_NOT_OF_NUMPY.split(), OF_SCIPY)}
    | _of_module("_numpy_")
    | {"bool": "bool_", "matmul": "_matmul", "copy": "_copy", "amax": "max", "amin": "min"}
    | {"ndarray": "empty", "ascontiguousarray": "_numpy_asarray"},
    "np.linalg": _same("norm") | _of_module("_linalg_"),
    "math": _same("""
        acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees erf erfc exp exp2
        expm1 fabs gamma gcd hypot isfinite isinf isnan lcm ldexp lgamma log10 log1p log2 nextafter
        prod radians sin sinh sqrt tan tanh
    """)
    | {name: f"_math_{name}" for name in ("floor", "ceil", "fmod", "log")}
    | {"trunc": "int", "pow": "float_power"},
    "scipy": {},
    "scipy.special": {name: name for name in OF_SCIPY} | _of_module("_scipy_"),
}
CONSTANTS_OF: dict[str, dict[str, object]] = {
    "np": {"e": math.e, "newaxis": None, **_DTYPES},
    "math": {"e": math.e, "tau": math.tau},
}
METHODS = _same("""
    sum prod mean max min argmax argmin any all var std cumsum cumprod argsort dot trace clip round
""") | {name: f"_{name}" for name in ("copy", "astype", "reshape", "transpose", "flatten")}
METHODS |= {"conj": "_conjugate", "conjugate": "_conjugate"}
METHODS |= {name: f"_numpy_{name}" for name in ("ravel", "squeeze", "swapaxes", "repeat")}
