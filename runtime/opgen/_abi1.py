"""The interface between generated packages and the runtime, which is kept stable for good.

Names and optional parameters may be added, together with a higher REVISION.
"""

from __future__ import annotations

import builtins
import importlib
from collections.abc import Sequence
from math import inf, prod
from types import ModuleType
from typing import TYPE_CHECKING, Any, no_type_check

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._calls.call import require
from ._calls.op import Op, function_of
from ._calls.primitive import Primitive
from ._core.dims import broadcast_shapes
from ._core.dtypes import as_dtype
from ._core.info import REQUIRED, Arg, OpInfo, Return
from ._core.op_parts import Inferred, Result
from ._engine import special
from ._kernels.loops import LoopFormula
from ._kernels.native import CythonBody, Formula, NativeKernels, Variant, whole
from ._kernels.numpy_loops import Memory, fail, is_nonzero, steps
from ._kernels.python import Declaration, NumpyBody
from ._pinning import pin
from ._transforms.vmap_rules import BroadcastVmap, LoopVmap, NoVmap, TracedVmap, WrittenVmap

if TYPE_CHECKING:
    from ._transforms.formula_grad import FormulaGrad, traced_as
    from ._transforms.grad_rules import NoGrad, TracedGrad, WrittenGrad
    from ._transforms.loop_grad import LoopGrad
    from ._transforms.reverse import stop_gradient

REVISION = 2

erf, erfc, expit = special.erf, special.erfc, special.expit
Array = np.ndarray[Any, np.dtype[Any]]

__all__ = [
    "REQUIRED", "Any", "Arg", "Array", "ArrayLike", "BroadcastVmap", "CythonBody", "DTypeLike",
    "Declaration", "Formula", "FormulaGrad", "Inferred", "LoopFormula", "LoopGrad", "LoopVmap",
    "Memory", "NativeKernels", "NoGrad", "NoVmap", "NumpyBody", "Op", "OpInfo", "Primitive",
    "Result", "Return", "Sequence", "TracedGrad", "TracedVmap", "Variant", "WrittenGrad",
    "WrittenVmap", "broadcast_shapes", "builtins", "erf", "erfc", "expit", "fail", "function_of",
    "import_helper", "inf", "is_nonzero", "narrow", "no_type_check", "pin", "prod", "require",
    "require_revision", "row_sum", "special", "spread", "steps", "stop_gradient", "traced_as",
    "whole",
]  # fmt: skip


# The names that a plain call does not need, each with its module under `_transforms`.
_LAZY = {
    "FormulaGrad": "formula_grad",
    "LoopGrad": "loop_grad",
    "NoGrad": "grad_rules",
    "TracedGrad": "grad_rules",
    "WrittenGrad": "grad_rules",
    "stop_gradient": "reverse",
    "traced_as": "formula_grad",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"._transforms.{_LAZY[name]}", __package__)
    return globals().setdefault(name, getattr(module, name))


def require_revision(needed: int, package: str | None) -> None:
    if needed > REVISION:
        raise ImportError(
            f"{package} needs revision {needed} of opgen's runtime, and this opgen has revision "
            f"{REVISION}; upgrade opgen, or build the package again",
            name=package,
        )


def import_helper(package: str | None, module: str) -> ModuleType:
    """Imports a helper module that was copied from beside the specs, as `import a.b` would."""
    importlib.import_module(f"{package}._helpers.{module}")
    return importlib.import_module(f"{package}._helpers.{module.partition('.')[0]}")


def row_sum(x: Any) -> Any:
    """Sums along the last axis, accumulating floats in float64.

    NumPy sums pairwise only along contiguous rows, so a narrow float could lose digits.
    """
    wide = np.float64 if x.dtype.kind == "f" else x.dtype
    return np.sum(x, -1, dtype=wide, keepdims=True).astype(x.dtype)


def spread(x: Any, length: int) -> Any:
    return np.broadcast_to(x, (*x.shape[:-1], length))


def narrow(x: Any, dtype: str) -> Any:
    return x.astype(as_dtype(dtype)).astype(x.dtype)
