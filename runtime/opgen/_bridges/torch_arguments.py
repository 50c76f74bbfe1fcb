"""Splits a call into what torch's dispatcher can carry: tensors, numbers and a template.

A template is nested tuples that JSON can hold. It leaves numbers out, so that a new value needs
no new template and a size can stay symbolic.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .._arguments import canonical, shown, type_parts
from .._dims import has_unknown
from .._dtypes import as_dtype, is_numeric, name_of
from .._info import REQUIRED, Arg, OpInfo, is_several, is_tensor
from .torch_arrays import DTYPE_NAMES

_TENSOR, _NUMBER = "tensor", "number"
_NUMBER_TYPES = float, complex, torch.SymInt

# Values of `any` attributes that have no text. A graph may need one at any later time.
_objects: dict[str, Any] = {}
_PROCESS = uuid.uuid4().hex


def carrying_order(info: OpInfo) -> list[int]:
    """The written arguments come first, since the schema has a list for them alone."""
    return sorted(range(len(info.args)), key=lambda index: not info.args[index].written)


class Split:
    def __init__(self, info: OpInfo, order: Sequence[int], args: Sequence[Any]) -> None:
        self.op = info.name
        self.tensors: list[torch.Tensor] = []
        self.numbers: list[Any] = []
        self.written = 0
        parts = []
        for index in order:
            arg = info.args[index]
            if args[index] is REQUIRED:
                raise TypeError(f"{self.op}: the argument '{arg.name}' is missing")
            parts.append((self._operand if is_tensor(arg) else self._value)(arg, args[index]))
            if arg.written:
                self.written = len(self.tensors)
        self.template = tuple(parts)

    def _operand(self, arg: Arg, value: Any) -> Any:
        if isinstance(value, tuple | list) and is_several(arg):
            return ("tuple", *(self._tensor(arg, item) for item in value))
        if value is None:
            return canonical(self.op, arg, None)
        if is_several(arg) and "tensor" not in arg.type_cast:
            raise self._refusal(arg, "a tuple of tensors", value)
        return ("tuple", self._tensor(arg, value)) if is_several(arg) else self._tensor(arg, value)

    def _tensor(self, arg: Arg, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            if arg.written:
                raise self._refusal(arg, "a torch tensor, since it is updated in place", value)
            if type(value) in (bool, int, torch.SymFloat, *_NUMBER_TYPES):
                return self._value(arg, value)
            raise self._refusal(arg, "a torch tensor or a Python number", value)
        if not value.is_cpu and not value.is_meta:
            raise ValueError(f"{self.op}: '{arg.name}' must be on the CPU, not on {value.device}")
        if value.is_nested or value.layout is not torch.strided:
            came = "nested" if value.is_nested else value.layout
            raise TypeError(f"{self.op}: '{arg.name}' must be a dense tensor, but is {came}")
        if value.dtype not in DTYPE_NAMES:
            raise TypeError(f"{self.op}: '{arg.name}' is {value.dtype}, which opgen does not have")
        self.tensors.append(value)
        return _TENSOR

    def _value(self, arg: Arg, value: Any) -> Any:
        kind = type(value)
        if kind in _NUMBER_TYPES or (kind is int and -(2**63) <= value < 2**63):
            self.numbers.append(value)
            return _NUMBER
        if value is None or kind in (bool, int):
            return value
        if kind in (torch.SymFloat, torch.SymBool):
            return self._value(arg, (float if kind is torch.SymFloat else bool)(value))
        if isinstance(value, torch.dtype):
            if value not in DTYPE_NAMES:
                raise TypeError(f"{self.op}: '{arg.name}' is {value}, which opgen does not have")
            return ("dtype", DTYPE_NAMES[value])
        if isinstance(value, np.dtype) and is_numeric(value):
            return ("dtype", name_of(value))
        if kind is str:
            return ("str", value)
        if kind in (tuple, list, torch.Size):
            return ("list" if kind is list else "tuple", *(self._value(arg, v) for v in value))
        if kind is dict:
            return ("dict", *(self._value(arg, item) for item in value.items()))
        if kind is slice:
            return ("slice", *self._value(arg, (value.start, value.stop, value.step))[1:])
        if isinstance(value, torch.Tensor):
            return self._contents(arg, value)
        if (kind is np.ndarray or isinstance(value, np.generic)) and is_numeric(value.dtype):
            return self._array(arg, name_of(value.dtype), value)
        if "any" not in arg.type:  # the op converts it to one of the above, or says what is wrong
            item = arg._replace(type=type_parts(arg.type)[1], handler="")
            whole = isinstance(value, range | tuple | list | np.ndarray) or "[" not in arg.type
            return self._value(arg, canonical(self.op, arg if whole else item, value))
        _objects[key := f"{_PROCESS}-{id(value)}"] = value
        return ("object", key)

    def _contents(self, arg: Arg, tensor: torch.Tensor) -> Any:
        if torch._C._functorch.is_batchedtensor(tensor):
            raise TypeError(
                f"{self.op}: '{arg.name}' is an attribute, so vmap cannot map over it; "
                "give None for it in in_dims, or declare it as a tensor in the spec"
            )
        if has_tangent(tensor) or (tensor.requires_grad and torch.is_grad_enabled()):
            raise TypeError(
                f"{self.op}: '{arg.name}' is an attribute, so it has no gradient; "
                "detach it, or declare it as a tensor in the spec"
            )
        return self._array(arg, self._value(arg, tensor.dtype)[1], tensor)

    def _array(self, arg: Arg, dtype: str, array: Any) -> Any:
        items = self._value(arg, array.reshape(-1).tolist())
        return ("array", dtype, tuple(map(int, array.shape)), items)

    def _refusal(self, arg: Arg, expected: str, value: Any) -> TypeError:
        came = "a tensor" if isinstance(value, torch.Tensor) else shown(value)
        return TypeError(f"{self.op}: '{arg.name}' must be {expected}, not {came}")


def has_tangent(tensor: torch.Tensor) -> bool:
    """Asks the tensor, since compiled code enters a dual level without telling Python."""
    return not tensor.is_inference() and torch._unpack_dual(tensor, 0)[1] is not None


def joined(template: Any, arrays: Iterator[Any], numbers: Iterator[Any]) -> Any:
    """Undoes the split of one argument."""
    if template == _TENSOR:
        return next(arrays)
    if template == _NUMBER:
        return next(numbers)
    if not isinstance(template, tuple | list):
        return template
    kind, *parts = template
    if kind == "str":
        return parts[0]
    if kind == "dtype":
        return as_dtype(parts[0])
    if kind == "array":
        dtype, shape, values = parts[0], parts[1], joined(parts[2], arrays, numbers)
        if has_unknown(values):  # the contents of a tensor, while compiling
            return values if shape else values[0]
        return np.array(values, as_dtype(dtype)).reshape(shape)[()]
    if kind == "object":
        if parts[0] not in _objects:
            raise ValueError("an attribute of this graph is an object of another process")
        return _objects[parts[0]]
    items = [joined(part, arrays, numbers) for part in parts]
    if kind == "slice":
        return slice(*items)
    return dict(items) if kind == "dict" else items if kind == "list" else tuple(items)
