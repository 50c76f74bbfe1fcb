"""Carries tensors into and out of Python code that sees an op's canonical form.

There tensors have the dtypes of the chosen format, and the axis that `along` names comes last.
These functions work on arrays and traced values alike.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.dims import UnknownNumber
from .._core.dtypes import DType
from .._core.foreign import is_masked
from .._core.info import is_several
from .._core.numpy_ops import ops
from .._core.tensor_spec import Shaped
from .._core.trace import Traced, each_tensor
from .call import Call

_WITH_ASTYPE: Any = Traced, np.generic


def cast(value: Any, dtype: DType | None) -> Any:
    if type(value) is np.ndarray or isinstance(value, _WITH_ASTYPE):
        return value if dtype is None or value.dtype == dtype else value.astype(dtype)
    if isinstance(value, UnknownNumber):
        return ops.astype(value, dtype)
    return np.asarray(value, dtype)


def _operand(value: Any, planned: Shaped) -> Any:
    if (type(value) is np.ndarray or isinstance(value, Traced)) and value.dtype is planned.dtype:
        return value
    value = cast(value, planned.dtype)
    return np.asarray(value) if isinstance(value, np.generic) else value


def prepare(call: Call, args: Sequence[Any]) -> list[Any]:
    info, prepared = call.info, call.operands.copy()
    for index in info._tensors:
        if index in info._written:  # never cast, even to another byte order
            prepared[index] = args[index]
        else:
            prepared[index] = each_tensor(_operand, args[index], prepared[index])
    for index in call.moved:
        prepared[index] = np.moveaxis(prepared[index], call.axis, -1)
    return prepared


def cast_results(call: Call, results: Sequence[Any]) -> list[Any]:
    """Casts the values that a body assigned to the dtypes of the returns."""
    typed = list(results)
    for index in call.info._tensor_returns:
        dtype = call.result_dtypes[index]
        if is_several(call.info.returns[index]):
            typed[index] = tuple(_result(call, index, item, dtype) for item in typed[index])
        elif typed[index] is not None:
            typed[index] = _result(call, index, typed[index], dtype)
    return typed


def _result(call: Call, index: int, value: Any, dtype: DType | None) -> Any:
    if type(value) is not np.ndarray and is_masked(value):
        name = call.info.returns[index].name
        raise call.error(f"the body gave '{name}' a mask; remove it with .filled(value)", TypeError)
    return cast(value, dtype)


def restore(call: Call, args: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    """Moves the results' core dimensions back to the axis that `along` names.

    An in-place return becomes the argument that it updated.
    """
    restored = list(results)
    for index in call.info._tensor_returns if call.axis != -1 else ():
        if call.is_placed(index) and not call.info.returns[index].inplace:
            restored[index] = np.moveaxis(restored[index], -1, call.axis)
    for index, position in call.info._in_place_returns:
        restored[index] = args[position]
    return restored
