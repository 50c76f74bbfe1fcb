"""Splits a call into what torch's dispatcher can carry: tensors, numbers and a template.

A template is nested tuples that JSON can hold. It leaves numbers out, so that a new value needs
no new template and a size can stay symbolic. Where `==` would take one call for another, as the
compiler does when it merges calls, their templates differ.
"""

from __future__ import annotations

import functools
import math
import struct
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from ..._calls.arguments import canonical, shown, type_parts
from ..._core.dims import has_unknown
from ..._core.dtypes import as_dtype, is_numeric, name_of
from ..._core.info import REQUIRED, Arg, OpInfo, is_several, is_tensor
from .arrays import DTYPE_NAMES
from .versions import private

# Placeholders in a template, for values that are passed separately.
TENSOR, _INT, _FLOAT, _VARYING = "tensor", "int", "float", "varying"
PLAIN_TENSORS = torch.Tensor, torch.nn.Parameter
_SCALAR_TYPES = bool, int, float, complex, torch.SymInt, torch.SymFloat

# Values of `any` attributes that JSON cannot hold. They are never freed, since a graph may need one
# at any later time.
_objects: dict[str, Any] = {}
_PROCESS = uuid.uuid4().hex


def carrying_order(info: OpInfo) -> list[int]:
    """The order in which arguments are passed: written ones first, as they have their own list."""
    return sorted(range(len(info.args)), key=lambda index: not info.args[index].written)


class Split:
    """A call's arguments, split into `tensors`, `numbers` and a `template`.

    A number that varies between the calls of a compiled graph goes last among the `tensors`. That
    is a symbolic float, for whose every value torch would otherwise compile again, or an item of a
    traced tensor. With `as_number`, no number goes there, and that function gives a symbolic
    float's value.
    """

    def __init__(
        self,
        info: OpInfo,
        order: Sequence[int],
        args: Sequence[Any],
        as_number: Callable[[torch.SymFloat], float] | None = None,
    ) -> None:
        self.op, self._as_number = info.name, as_number
        self.tensors: list[torch.Tensor] = []
        self.varying: list[torch.SymFloat | torch.Tensor] = []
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
        self.tensors += map(_as_tensor, self.varying)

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
            if type(value) in _SCALAR_TYPES:
                return self._value(arg, value)
            raise self._refusal(arg, "a torch tensor or a Python number", value)
        if value.is_nested or value.layout is not torch.strided:
            came = "nested" if value.is_nested else value.layout
            raise TypeError(f"{self.op}: '{arg.name}' must be a dense tensor, but is {came}")
        if value.dtype not in DTYPE_NAMES:
            raise TypeError(f"{self.op}: '{arg.name}' is {value.dtype}, which opgen does not have")
        self.tensors.append(value)
        return TENSOR

    def _value(self, arg: Arg, value: Any) -> Any:
        kind = type(value)
        if kind is torch.SymInt or (kind is int and -(2**63) <= value < 2**63):
            self.numbers.append(value)
            return _INT
        if kind in (float, torch.SymFloat):
            return self._float(value)
        if kind is complex:
            return ("complex", self._float(value.real), self._float(value.imag))
        if value is None or kind in (bool, int):
            return value
        if kind is torch.SymBool:
            return bool(value)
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
        if "any" not in arg.type:  # `canonical` converts it to one of the above, or raises
            item = arg._replace(type=type_parts(arg.type)[1], handler="")
            whole = isinstance(value, range | tuple | list | np.ndarray) or "[" not in arg.type
            return self._value(arg, canonical(self.op, arg if whole else item, value))
        _objects[key := f"{_PROCESS}-{id(value)}"] = value
        return ("object", key)

    def _float(self, value: Any) -> Any:
        if isinstance(value, torch.SymFloat):
            if self._as_number is None:
                self.varying.append(value)
                return _VARYING
            value = self._as_number(value)
        if value == 0 or not math.isfinite(value):  # store the bits: == and text may lose the sign
            return ("float bits", struct.pack(">d", value).hex())
        self.numbers.append(value)
        return _FLOAT

    def _contents(self, arg: Arg, tensor: torch.Tensor) -> Any:
        if _is_mapped(tensor):
            raise TypeError(
                f"{self.op}: '{arg.name}' is an attribute, so vmap cannot map over it; "
                "give None for it in in_dims, or declare it as a tensor in the spec"
            )
        if any_tangent([tensor]) or (tensor.requires_grad and torch.is_grad_enabled()):
            raise TypeError(
                f"{self.op}: '{arg.name}' is an attribute, so it has no gradient; "
                "detach it, or declare it as a tensor in the spec"
            )
        dtype = self._value(arg, tensor.dtype)[1]
        is_real = tensor.dtype is not torch.bool and not tensor.is_complex()
        if self._as_number is None and _is_traced(tensor) and is_real and "any" not in arg.type:
            self.varying += (items := tensor.detach().reshape(-1).unbind())
            return ("array", dtype, (*map(int, tensor.shape),), ("list", *[_VARYING] * len(items)))
        return self._array(arg, dtype, tensor)

    def _array(self, arg: Arg, dtype: str, array: Any) -> Any:
        items = self._value(arg, array.reshape(-1).tolist())
        return ("array", dtype, tuple(map(int, array.shape)), items)

    def _refusal(self, arg: Arg, expected: str, value: Any) -> TypeError:
        came = "a tensor" if isinstance(value, torch.Tensor) else shown(value)
        return TypeError(f"{self.op}: '{arg.name}' must be {expected}, not {came}")


def _as_tensor(value: torch.SymFloat | torch.Tensor) -> torch.Tensor:
    """The value as a tensor, by arithmetic: the only way that leaves a float symbolic."""
    if isinstance(value, torch.Tensor):
        return value
    return torch.ones((), dtype=torch.float64, device="cpu") * value  # type: ignore[operator]


def _is_traced(tensor: torch.Tensor) -> bool:
    """Whether the compiler may be tracing `tensor`.

    Its stand-ins are subclasses. To mistake another subclass for one does no harm.
    """
    return type(torch.func.debug_unwrap(tensor)) not in PLAIN_TENSORS


def _is_mapped(tensor: torch.Tensor) -> bool:
    """Whether a vmap maps `tensor`, which then has extra axes beneath torch.func's wrappers."""
    return torch.func.debug_unwrap(tensor).dim() > tensor.dim()


def any_tangent(tensors: Sequence[torch.Tensor]) -> bool:
    """Whether one of the tensors has a forward-mode tangent.

    It asks each tensor, since compiled code enters a dual level without telling Python.
    """
    unpack = _unpacking()
    for tensor in tensors:
        if not tensor.is_inference() and unpack(tensor, level=0)[1] is not None:
            return True
    return False


@functools.cache
def _unpacking() -> Any:
    """`unpack_dual`, or the function behind it, which takes a third of the time."""
    try:
        return private("torch:_unpack_dual")
    except ImportError:
        return unpack_dual


def joiner(template: Sequence[Any], order: Sequence[int]) -> Callable[..., list[Any]]:
    """A function that undoes a split, given its tensors, its numbers and those that vary."""
    fixed: list[Any] = [None] * len(order)
    steps = []
    for index, part in zip(order, template, strict=True):
        if isinstance(part, str | tuple | list):
            steps.append((index, part))
        else:
            fixed[index] = part

    def join(arrays: Sequence[Any], numbers: Sequence[Any], varying: Sequence[Any]) -> list[Any]:
        args, both = fixed.copy(), iter(numbers)
        sources = {TENSOR: iter(arrays), _INT: both, _FLOAT: both, _VARYING: iter(varying)}
        for index, part in steps:
            args[index] = next(sources[part]) if type(part) is str else _joined(part, sources)
        return args

    return join


def _joined(template: Any, sources: Mapping[str, Iterator[Any]]) -> Any:
    """One argument. `sources` has the values that each kind of placeholder stands for."""
    if isinstance(template, str):
        return next(sources[template])
    if not isinstance(template, tuple | list):
        return template
    kind, *parts = template
    if kind == "str":
        return parts[0]
    if kind == "float bits":
        return struct.unpack(">d", bytes.fromhex(parts[0]))[0]
    if kind == "dtype":
        return as_dtype(parts[0])
    if kind == "array":
        dtype, shape, values = parts[0], parts[1], _joined(parts[2], sources)
        if has_unknown(values):  # the contents of a tensor, while compiling
            return values if shape else values[0]
        return np.array(values, as_dtype(dtype)).reshape(shape)[()]
    if kind == "object":
        if parts[0] not in _objects:
            raise ValueError("an attribute of this graph is an object of another process")
        return _objects[parts[0]]
    items = [_joined(part, sources) for part in parts]
    if kind in ("slice", "complex"):
        return (slice if kind == "slice" else complex)(*items)
    return dict(items) if kind == "dict" else items if kind == "list" else tuple(items)
