"""Checks a call's arguments against their types, and gives each its one canonical form."""

from __future__ import annotations

import numbers
import reprlib
from typing import Any

import numpy as np

from .._core.dims import Dim, TraceError, UnknownNumber
from .._core.dtypes import WEAK_DEFAULTS, DType, as_dtype, is_numeric
from .._core.foreign import as_plain, foreign_in, is_masked, refuse_gradients, refuse_hidden_masks
from .._core.info import REQUIRED, Arg, is_several, is_tensor
from .._core.tensor_spec import TensorSpec
from .._core.trace import Traced

_DESCRIPTIONS = {
    "int": "an int", "float": "a float", "bool": "a bool", "number": "a number", "str": "a str",
    "TypeId": "a numeric dtype", "tensor": "an array",
}  # fmt: skip
_CANONICAL_TYPES = {"int": int, "float": float, "bool": bool, "number": float, "str": str}
_HANDLED_TYPES = {"str_to_enum": "str", "dtype_to_type_id": "TypeId"}
_SPATIAL_HANDLERS = {"to_pair": 2, "to_2d_paddings": 2, "to_3d_paddings": 6}


class _MismatchError(Exception):
    pass


def passed_type(arg: Arg) -> str:
    """The type that a caller passes, which a handler may then convert to the declared one."""
    return _HANDLED_TYPES.get(arg.handler, arg.type)


def type_parts(kind: str) -> tuple[str, str]:
    """Splits a type such as "tuple[int]" into its container ("" if none) and its item type."""
    container, _, base = kind.rstrip("]").rpartition("[")
    return container, base


def is_weak(value: object) -> bool:
    """Whether it is a Python number or stands for one, and so adapts to an array's dtype."""
    if isinstance(value, Traced):
        return value.stand_in is not None
    return type(value) in WEAK_DEFAULTS or isinstance(value, UnknownNumber)


def dtype_or_scalar(value: Any) -> Any:
    """What a tensor counts as in promotion: its dtype, or a Python scalar if it is weak."""
    return getattr(value, "stand_in", value) if is_weak(value) else as_dtype(value.dtype)


def readable(op: str, arg: Arg, value: Any) -> Any:
    """Prepares for `canonical` a value that may be, or hold, another library's array."""
    what = f"{op}: '{arg.name}'"
    if "any" in passed_type(arg):  # the body gets it as it is
        refuse_gradients(value, what)
        return value
    if arg.written:
        refuse_gradients(value, what)
        if foreign_in((value,)):
            raise TypeError(f"{what} must be {_expected(arg)}, not {type(value).__name__}")
        return value
    if is_tensor(arg) and isinstance(value, tuple | list):
        refuse_hidden_masks(value, what)
        return as_plain(value, f"{op}: an item of '{arg.name}'", "which a list would strip")
    return as_plain(value, what, f"but must be {_expected(arg)}")


def canonical(op: str, arg: Arg, value: Any) -> Any:
    """Checks an argument and converts it to canonical form. Doing so twice changes nothing."""
    if type(value) is _CANONICAL_TYPES.get(arg.type) and not arg.handler:
        return value
    if value is REQUIRED:
        raise TypeError(f"{op}: the argument '{arg.name}' is missing")
    if value is None and (arg.default is None or arg.type == "any"):
        return None
    try:
        return _tensors(op, arg, value) if is_tensor(arg) else _attribute(op, arg, value)
    except _MismatchError:
        raise TypeError(
            f"{op}: '{arg.name}' must be {_expected(arg)}, not {shown(value)}"
        ) from None


def shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        fault = "" if is_numeric(value.dtype) else ", whose dtype is not supported"
        kind = "a masked array" if is_masked(value) else "an array"
        return f"{kind} {value.dtype}[{', '.join(map(str, value.shape))}]{fault}"
    text = reprlib.repr(value) if isinstance(value, tuple | list) else repr(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    if isinstance(value, TensorSpec):
        return f"{text}; only opgen.infer takes those"
    return text if value is None else f"the {type(value).__name__} {text}"


def unsupported_dtype(what: str, dtype: object) -> TypeError:
    """The error for an array of a non-numeric dtype. `what` names the op and the argument."""
    return TypeError(f"{what} must be an array of numbers, and its dtype {dtype} is not supported")


def _expected(arg: Arg) -> str:
    if arg.written:
        return "a NumPy array, since it is updated in place"
    own = passed_type(arg)
    options = [own, *(["int"] if arg.handler.startswith("to_") else []), *arg.type_cast]
    described = dict.fromkeys(_DESCRIPTIONS.get(option, f"a {option}") for option in options)
    return " or ".join([*described, *(["None"] if arg.default is None else [])])


def _tensors(op: str, arg: Arg, value: Any) -> Any:
    if not is_several(arg):
        return _tensor(op, arg, value)
    if isinstance(value, tuple | list):
        return tuple(_tensor(op, arg, item) for item in value)
    if "tensor" in arg.type_cast:
        return (_tensor(op, arg, value),)
    raise _MismatchError


def _tensor(op: str, arg: Arg, value: Any) -> Any:
    written = arg.written
    if isinstance(value, Traced) or (is_weak(value) and not written):
        return value
    array = value
    if not isinstance(value, np.ndarray if written else np.ndarray | np.generic):
        if written:
            raise _MismatchError
        refuse_hidden_masks(value, f"{op}: '{arg.name}'")
        try:
            array = np.asarray(value)
        except ValueError:
            raise _MismatchError from None
    if is_numeric(array.dtype):
        return array
    if array is not value and not array.ndim:  # NumPy makes a 0-d array of any object at all
        raise _MismatchError
    raise unsupported_dtype(f"{op}: '{arg.name}'", array.dtype)


def _attribute(op: str, arg: Arg, value: Any) -> Any:
    kind = passed_type(arg)
    if kind == "any":
        return value
    container, base = type_parts(kind)
    items = value if isinstance(value, tuple | list) else (value,)
    if base != "any" and any(isinstance(item, Traced) for item in items):
        known = [_known(op, arg, item) if isinstance(item, Traced) else item for item in items]
        value = known if items is value else known[0]
    if isinstance(value, np.ndarray) and base != "any":
        fits = value.ndim <= bool(container) or (value.size == 1 and "tensor" in arg.type_cast)
        if not fits or _misreads(value):
            raise _MismatchError
        value = value.tolist() if value.ndim == bool(container) else value.item()
    if not container:
        one_item = any("[" in cast for cast in arg.type_cast) and isinstance(value, tuple | list)
        return _scalar(base, value[0] if one_item and len(value) == 1 else value, arg)
    if not isinstance(value, tuple | list | range):
        if arg.handler:
            value = (value,) * _SPATIAL_HANDLERS.get(arg.handler, 2)
        elif {base, "tensor"}.intersection(arg.type_cast):
            value = (value,)
        else:
            raise _MismatchError
    elif arg.handler and arg.handler not in _SPATIAL_HANDLERS and len(value) == 4:
        value = value[2:]
    converted = (_scalar(base, item, arg) for item in value)
    return list(converted) if container == "list" else tuple(converted)


def _misreads(array: Any) -> bool:
    """Whether `.tolist()` would drop a mask, or give a date or a duration as a bare int."""
    return array.dtype.kind in "mM" or (is_masked(array) and bool(np.ma.is_masked(array)))


def _known(op: str, arg: Arg, value: Traced) -> Any:
    try:
        return np.asarray(value.concrete("here"))
    except TraceError:
        raise TraceError(
            f"{op}: '{arg.name}' is an attribute, so {value.owner.name} cannot trace it or map "
            "over it; pass a plain value (in_axes None), or declare it as a tensor in the spec"
        ) from None


def _scalar(base: str, value: Any, arg: Arg) -> Any:
    if base == "any":
        return value
    if base == "TypeId":
        return _dtype(value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        if _misreads(value):
            raise _MismatchError
        value = value.item()
    if isinstance(value, Dim if base == "int" else UnknownNumber) and base not in ("str", "bool"):
        return value
    casts = {base, *arg.type_cast}
    if base == "str" or isinstance(value, str):
        if base == "str" and isinstance(value, str):
            return str.__str__(value)
    elif isinstance(value, bool):
        if casts & {"bool", "number"}:
            return _number(base, bool, value)
    elif isinstance(value, numbers.Integral):
        if base != "bool" or casts & {"int", "number"}:
            return _number(base, int, value)
    elif isinstance(value, numbers.Real) and casts & {"float", "number"}:
        return _number(base, float, value)
    raise _MismatchError


def _dtype(value: Any) -> DType:
    try:
        dtype = as_dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise _MismatchError from None
    # NumPy would read None as float64, and a scalar as its dtype.
    if value is None or isinstance(value, np.generic) or not is_numeric(dtype):
        raise _MismatchError
    return dtype


def _number(base: str, own: type, value: Any) -> Any:
    try:
        return {"int": int, "float": float, "bool": bool}.get(base, own)(own(value))
    except (OverflowError, ValueError):  # NaN as an int, or a huge int as a float
        raise _MismatchError from None
