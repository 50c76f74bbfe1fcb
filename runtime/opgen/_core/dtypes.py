"""Dtypes, and how a call picks one of an op's dtype formats."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

DType = np.dtype[Any]
WEAK_DEFAULTS: dict[type, str] = {
    bool: "bool",
    int: "int64",
    float: "float64",
    complex: "complex128",
}
_KINDS = "bifc"
_NUMPYS_OWN = range(256)  # the type numbers of NumPy's built-in dtypes


def as_dtype(value: Any) -> DType:
    """`value` as a dtype in the machine's byte order.

    ml_dtypes is slow to import, so it is imported only for bfloat16.
    """
    if isinstance(value, str) and value == "bfloat16":
        value = importlib.import_module("ml_dtypes").bfloat16
    dtype: DType = np.dtype(value)
    return dtype if dtype.isnative else dtype.newbyteorder("=")


@lru_cache
def name_of(dtype: DType) -> str:
    return dtype.name


@lru_cache
def is_numeric(dtype: DType) -> bool:
    # The kind alone is not enough: other libraries' dtypes, like float8_e5m2, have one too.
    return (dtype.kind in "biufc" and dtype.num in _NUMPYS_OWN) or name_of(dtype) == "bfloat16"


@lru_cache
def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or name_of(dtype) == "bfloat16"


@lru_cache
def is_inexact(dtype: DType) -> bool:
    """Whether it is a float or a complex type, whose values have derivatives."""
    return is_float(dtype) or dtype.kind == "c"


def _rank(name: str) -> int:
    """Orders the kinds: bool, integer, float, complex."""
    return 2 if "float" in name else _KINDS.index(name[0].replace("u", "i"))


def _width(name: str) -> int:
    return 2 if name == "bfloat16" else np.dtype(name).itemsize


@cache
def _casts_safely(source: str, target: str) -> bool:
    if source != target and "bfloat16" in (source, target):
        if source == "bfloat16":
            return bool(np.can_cast("float32", target))
        return source in ("bool", "int8", "uint8")
    return source == target or bool(np.can_cast(source, target))


def _as_builtin(dtype: DType) -> DType:
    return np.dtype("float32") if name_of(dtype) == "bfloat16" else dtype


def casts_within_kind(source: DType, target: DType) -> bool:
    return bool(np.can_cast(_as_builtin(source), _as_builtin(target), "same_kind"))


def fits(value: int, dtype: DType) -> bool:
    """Whether NumPy converts this Python int without an error."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return abs(value) <= (2**63 - 1 if name_of(dtype) == "bfloat16" else sys.float_info.max)


def promote(values: Sequence[DType | complex]) -> DType:
    """The common dtype of some dtypes and Python scalars."""
    strong = [value for value in values if isinstance(value, np.dtype)]
    weak = [type(value)() for value in values if not isinstance(value, np.dtype)]
    names = [name_of(dtype) for dtype in strong]
    if "bfloat16" in names:  # NumPy cannot promote it with most other types
        if all(_casts_safely(name, "bfloat16") for name in names) and complex not in map(
            type, weak
        ):
            return strong[names.index("bfloat16")]
        strong = [_as_builtin(dtype) for dtype in strong]
    return as_dtype(np.result_type(*strong, *weak))


# A tensor in a call: its column, a dtype's name or a Python scalar's type, and whether it is
# written, which forbids a cast.
Entry = tuple[int, str | type, bool]


def choose_format(formats: Sequence[Sequence[str]], entries: Sequence[Entry]) -> int | None:
    arrays = [(column, given, exact) for column, given, exact in entries if isinstance(given, str)]
    weak = [
        (column, WEAK_DEFAULTS[given]) for column, given, _ in entries if isinstance(given, type)
    ]
    highest = max((_rank(given) for _, given, _ in arrays), default=-1)
    # Beside bools or integers, a scalar of a higher kind counts at its default width.
    deciding = [(column, name, False) for column, name in weak if _rank(name) > highest]
    deciding = deciding if highest < _rank("float") else []
    found = _best_format(formats, arrays + deciding, weak)
    return _best_format(formats, arrays, weak) if found is None and deciding else found


def _best_format(
    formats: Sequence[Sequence[str]],
    arrays: Sequence[tuple[int, str, bool]],
    weak: Sequence[tuple[int, str]],
) -> int | None:
    has_bfloat16 = any(given == "bfloat16" for _, given, _ in arrays)
    ranked = []
    for index, dtypes in enumerate(formats):
        pairs = [(given, dtypes[column], exact) for column, given, exact in arrays]
        scalars = [(default, dtypes[column]) for column, default in weak]
        targets = [target for _, target, _ in pairs]
        if (
            all(a == b if exact else _casts_safely(a, b) for a, b, exact in pairs)
            and all(_rank(default) <= _rank(target) for default, target in scalars)
            and (has_bfloat16 or all(pair[1] != "bfloat16" for pair in (*pairs, *scalars)))
        ):
            ranked.append((
                any(given != target for given, target, _ in pairs),
                sum(map(_width, targets)),
                sum(_rank(given) != _rank(target) for given, target, _ in pairs),
                sum((given[0] == "u") != (target[0] == "u") for given, target, _ in pairs),
                sum(_rank(default) != _rank(target) for default, target in scalars),
                # A float scalar takes an array's dtype where it can, and else the widest.
                sum("float" in target and target not in targets for _, target in scalars),
                -sum(_width(target) for _, target in scalars),
                index,
            ))  # fmt: skip
    return min(ranked)[-1] if ranked else None
