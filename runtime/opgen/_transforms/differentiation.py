"""What reverse and forward mode share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arguments import is_masked, shown
from .._call import Call
from .._dims import TraceError, differ
from .._dtypes import as_dtype, is_float, is_numeric
from .._info import is_tensor
from .._numpy.registry import lacks_rank
from .._numpy.tracer import Tracer
from .._numpy_ops import ops
from .._operands import cast, prepare, restore
from .._tensor_spec import Shaped, shaped
from .._trace import Trace, Traced, tensors_in, with_tensors
from .inference import placeholder


class Differentiated(Tracer):
    """A float whose derivative is tracked. `link` is the trace's own record of it."""

    __slots__ = ("link", "value")

    def __init__(self, trace: Trace, value: Any, link: Any) -> None:
        about = shaped(value)
        self.owner, self.value, self.link = trace, value, link
        self.sizes, self.dtype = about.sizes, about.dtype

    def concrete(self, use: str) -> Any:
        raise TraceError(
            f"{self!r} is being differentiated, and using it {use} would lose its gradient; use "
            "NumPy's functions on it, or opgen.stop_gradient if it should count as a constant"
        )


class DifferentiatingTrace(Trace):
    def unwrapped(self, value: Any) -> Any:
        return value.value if self.owns(value) else value

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        info, rule = call.info, call.op.grad
        if info._written:
            raise TraceError(
                f"{info.name}: an op that works in place cannot be differentiated; "
                f"call it outside {self.name}, or give it a twin that returns new arrays"
            )
        prepared = prepare(call, args)
        values = with_tensors(info, self.unwrapped, prepared)
        wanted = [i for i in info._tensors if any(map(self.owns, tensors_in([prepared[i]])))]
        dtypes = [
            d
            for d, ret in zip(call.result_dtypes, info.returns, strict=True)
            if is_tensor(ret) or ret.type in ("float", "number", "any")
        ]
        if not wanted or rule.is_constant or all(d is not None and d.kind in "biu" for d in dtypes):
            results = call.op.bind(*values)
        elif rule.traces_body:
            results = rule.trace(call, prepared, values)
        else:
            results = call.op.bind(*values)
            tensors = [r for r, ret in zip(results, info.returns, strict=True) if is_tensor(ret)]
            if any(r is not None and r.dtype.kind == "c" for r in tensors_in(tensors)):
                name = info.name.lstrip("_")
                raise TraceError(f"{name} gives complex values, which cannot be differentiated")
            if any(map(has_derivative, tensors_in(tensors))):
                results = self.track(call, prepared, values, results, wanted)
        return restore(call, args, results)

    def track(
        self,
        call: Call,
        traced: Sequence[Any],
        values: Sequence[Any],
        results: Sequence[Any],
        wanted: Sequence[int],
    ) -> Sequence[Any]:
        """Wraps the results, which come from `values`: the `traced` arguments, unwrapped."""
        raise NotImplementedError


def has_derivative(value: Any) -> bool:
    return isinstance(value, Traced | np.ndarray | np.generic) and is_float(value.dtype)


def as_tensor(value: Any, what: str) -> Any:
    if isinstance(value, Traced):
        return value
    array = np.asarray(value)
    if is_masked(value) or not is_numeric(array.dtype) or array.dtype.kind == "c":
        raise TypeError(f"{what} must hold plain arrays of real numbers, not {shown(value)}")
    return array.astype(as_dtype(array.dtype), copy=False)


def like(value: Any, model: Shaped, what: str) -> Any:
    """A tangent or cotangent that the caller gave, checked against its primal."""
    value = as_tensor(value, what)
    known = not lacks_rank(value) and model.sizes is not None
    if known and (value.ndim != model.ndim or any(map(differ, value.shape, model.shape))):
        raise ValueError(f"{what} must have the shape {model.shape}, not {value.shape}")
    return cast(value, model.dtype)


def zeros_like(model: Any) -> Any:
    if lacks_rank(model):
        return placeholder(model)
    return ops.broadcast_to(np.zeros((), model.dtype), model.shape)


def fitted(gradient: Any, model: Any) -> Any:
    """Undoes broadcasting, and gives the dtype of `model`."""
    gradient = cast(gradient, None)
    shape, own = model.shape, gradient.shape
    if own != shape:
        extra = len(own) - len(shape)
        summed = tuple(
            axis
            for axis in range(len(own))
            if axis < extra or (shape[axis - extra] == 1 and own[axis] != 1)
        )
        if summed:  # float32 would stall on a long sum across rows
            gradient = np.sum(gradient, summed, dtype=np.float64, keepdims=True)
            gradient = gradient[(0,) * max(0, extra)] if extra > 0 else gradient
        if gradient.shape != shape:
            gradient = ops.broadcast_to(gradient, shape)
    return cast(gradient, as_dtype(model.dtype))


def handed_over(values: Sequence[Any], in_use: Sequence[Any]) -> list[Any]:
    """Results that the caller may write to: no two share memory, and none is a broadcast view."""
    seen = {id(_owner(value)) for value in in_use if isinstance(value, np.ndarray)}
    fresh = []
    for value in values:
        if isinstance(value, np.ndarray):
            if not value.flags.writeable or id(_owner(value)) in seen:
                value = value.copy()
            seen.add(id(_owner(value)))
            value = value[()] if value.ndim == 0 else value
        elif isinstance(value, Traced):
            value = ops.copy(value)
        fresh.append(value)
    return fresh


def _owner(array: Any) -> Any:
    return array if array.base is None else array.base
