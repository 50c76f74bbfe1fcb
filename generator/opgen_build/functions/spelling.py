"""How a formula writes the values and the library functions that a Python function refers to."""

from __future__ import annotations

import builtins
import math
import sys
from typing import Any

import numpy as np

from .. import limits
from ..scipy_names import OF_SCIPY

_OF_PYTHON = frozenset({
    "abs", "all", "any", "bool", "complex", "divmod", "enumerate", "float", "int", "len", "max",
    "min", "pow", "range", "reversed", "round", "sum", "zip",
})  # fmt: skip
_TYPES = bool, int, float, complex


def dtype_name(value: object) -> str:
    """The name of a dtype or of a scalar type. Empty for any other value."""
    is_type = isinstance(value, type) and (issubclass(value, np.generic) or value in _TYPES)
    if not (is_type or isinstance(value, np.dtype)):
        return ""
    found: Any = value
    try:
        return str(np.dtype(found).name)
    except TypeError:  # an abstract type, such as np.floating
        return ""


def is_within_limits(value: object) -> bool:
    """Whether a constant has few enough items, at all depths, and its integers few enough bits."""
    found = [value]
    for each in found:
        if isinstance(each, tuple | list):
            found += each[: limits.FORMULA_NODES + 1]
        is_huge = isinstance(each, int) and each.bit_length() > limits.CONSTANT_BITS
        if is_huge or len(found) - 1 > limits.FORMULA_NODES:
            return False
    return True


def constant_text(value: object) -> str | None:
    """None if the value is not a constant that a formula can hold."""
    if not is_within_limits(value):
        return None
    if isinstance(value, np.number | np.bool_):
        is_long = isinstance(value.item(), np.generic)  # Python has no number for a long double
        return None if is_long else f"{constant_text(value.dtype)}({constant_text(value.item())})"
    if name := dtype_name(value):
        return f"np.{name}{'_' * (name == 'bool')}"
    if isinstance(value, tuple | list):
        items = [*map(constant_text, value)]
        text = "".join(f"{item}, " for item in items)
        return None if None in items else f"[{text}]" if isinstance(value, list) else f"({text})"
    if isinstance(value, complex):
        return f"complex({constant_text(value.real)}, {constant_text(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return "np.nan" if math.isnan(value) else f"{'-' * (value < 0)}np.inf"
    if isinstance(value, range):
        return repr(value)
    for kind in bool, int, float, str:  # of which an enum's member may be one
        if isinstance(value, kind):
            return str(vars(kind)["__repr__"](value))
    return "None" if value is None else None


def function_text(value: object) -> str | None:
    """None if the value is no function of a library that formulas know."""
    name = getattr(value, "__name__", "")
    if value is np.mgrid:
        return "np.mgrid"
    if isinstance(owner := getattr(value, "__self__", None), np.ufunc):
        return f"np.{owner.__name__}.{name}"
    if name in _OF_PYTHON and getattr(builtins, name) is value:
        return name
    if value is getattr(sys.modules.get("numba"), "prange", range):
        return "range"
    if special := sys.modules.get("scipy.special"):
        for each in OF_SCIPY:
            if getattr(special, each) is value:
                return each
    for prefix, module in ("np", np), ("np.linalg", np.linalg), ("math", math):
        if isinstance(name, str) and name and vars(module).get(name) is value:
            return f"{prefix}.{name}"
    return None
