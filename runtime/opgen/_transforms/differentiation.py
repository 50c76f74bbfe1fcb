"""What reverse and forward mode share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import shown
from .._calls.call import Call
from .._calls.operands import cast, prepare, restore
from .._core.dims import Shape, TraceError, differ
from .._core.dtypes import as_dtype, is_inexact, is_numeric
from .._core.foreign import as_plain, is_masked
from .._core.numpy_ops import is_full_like, ops
from .._core.tensor_spec import sizes_of
from .._core.trace import TENSORS, Trace, Traced, ambient, concrete_inside, each_tensor, innermost
from .._core.trees import leaves
from .._engine import are_alike, broadcast_view, unshared
from .._numpy.constants import are_constants, on_constants
from .._numpy.registry import lacks_rank
from .._numpy.tracer import Tracer
from .aliases import link_op_results, read_only_views
from .inference import placeholder

_USUAL = np.ndarray, np.float32, np.float64


class Differentiated(Tracer):
    """A value whose derivative is tracked. `link` is the trace's own record of it.

    With no link it is a constant, which is traced only so that it can take traced items.
    """

    is_layer = True

    def __init__(self, trace: Trace, value: Any, link: Any) -> None:
        self.owner, self.value, self.link = trace, value, link
        self.sizes = value.shape if type(value) is np.ndarray else sizes_of(value)
        dtype = value.dtype
        self.dtype = dtype if dtype.isnative else as_dtype(dtype)

    @property
    def is_constant(self) -> bool:
        return self.link is None

    def detached(self) -> Traced:
        value = self.value
        if self.link is None:  # constants are written to in place
            value = value.detached() if isinstance(value, Traced) else value.copy("K")
        return Differentiated(self.owner, value, self.link)

    def concrete(self, use: str) -> Any:
        if self.link is None:
            return concrete_inside(self, self.value, use)
        raise TraceError(
            f"{self!r} is being differentiated, and using it {use} would lose its gradient; use "
            "NumPy's functions on it, or opgen.stop_gradient if it should count as a constant"
        )


class DifferentiatingTrace(Trace):
    def unwrapped(self, value: Any) -> Any:
        return value.value if isinstance(value, Differentiated) and value.owner is self else value

    def link(self, value: Any) -> Any:
        """This trace's record of `value` (a tangent, or a number on the tape); None if constant."""
        return value.link if isinstance(value, Differentiated) and value.owner is self else None

    def constant(self, value: Any) -> Any:
        return Differentiated(self, value, None) if has_derivative(value) else value

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        info, rule = call.info, call.op.grad
        if info._written:
            if are_constants(args):
                results: Sequence[Any] = on_constants(call.op.bind, args, {})
                return results
            raise TraceError(
                f"{info.name}: an op that works in place cannot be differentiated; "
                f"call it outside {self.name}, or give it a twin that returns new arrays"
            )
        prepared = prepare(call, args)
        values, links = prepared.copy(), {}
        for index in info._tensors:
            link = each_tensor(self.link, prepared[index])
            values[index] = each_tensor(self.unwrapped, prepared[index])
            if leaves(link):
                links[index] = link
        if 0 in links and is_full_like(call):
            del links[0]  # only its shape is read, and a tangent of zeros could turn into NaN
        if not links or rule.is_constant or not call.may_give_floats:
            results = call.op.bind(*values)
            if not links and not rule.is_constant:
                results = [
                    each_tensor(self.constant, result) if index in info._tensor_returns else result
                    for index, result in enumerate(results)
                ]
            if call.op.may_give_views:
                results = read_only_views(call, values, results)
        elif rule.traces_body:
            results = rule.trace(call, prepared, values)
        else:
            results = self.differentiated(call, values, links)
        results = restore(call, args, results)
        if call.op.may_give_views:
            link_op_results(call, args, results)
        return results

    def differentiated(
        self, call: Call, values: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        return self.attached(call, values, call.op.bind(*values), links)

    def attached(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        """`track`, if any result has a derivative."""
        return (
            self.track(call, values, results, links) if _any_derivative(call, results) else results
        )

    def track(
        self, call: Call, values: Sequence[Any], results: Sequence[Any], links: Mapping[int, Any]
    ) -> Sequence[Any]:
        """Wraps the results of a call on `values` as traced values.

        `links` has the links of each argument that was traced.
        """
        raise NotImplementedError


def _any_derivative(call: Call, results: Sequence[Any]) -> bool:
    tensors = leaves([results[index] for index in call.info._tensor_returns])
    return any(is_inexact(result.dtype) for result in tensors)


def has_derivative(value: Any) -> bool:
    return isinstance(value, TENSORS) and is_inexact(value.dtype)


def check_holomorphic(name: str, holomorphic: bool, values: Sequence[Any], seeded: str) -> None:
    """Raises unless one unit seed for each element gives the whole derivative.

    The `values` are the arguments and results if the function is `holomorphic`, and else only
    need to hold those that are `seeded`.
    """
    are_complex = [as_tensor(value, name).dtype.kind == "c" for value in values]
    if holomorphic and not all(are_complex):
        raise TypeError(f"{name}: with holomorphic=True, arguments and results must be complex")
    if any(are_complex) and not holomorphic:
        raise TypeError(
            f"{name}: the function's {seeded} must be real, unless you pass holomorphic=True; "
            "use its real and imaginary parts, or vjp and jvp"
        )


def as_tensor(value: Any, what: str) -> Any:
    if type(value) in _USUAL and (dtype := value.dtype).kind == "f" and dtype.isnative:
        return np.asarray(value)
    if isinstance(value, Traced):
        innermost((value,))  # raises if it is out of date
        return value
    if type(value) is not np.ndarray:
        value = as_plain(value, f"{what} must hold plain arrays, but one")
    array = np.asarray(value)
    dtype = array.dtype
    if (array is not value and is_masked(value)) or not is_numeric(dtype):
        raise TypeError(f"{what} must hold plain arrays of numbers, not {shown(value)}")
    return array if dtype.isnative else array.astype(as_dtype(dtype))


def like(value: Any, model: Any, what: str) -> Any:
    """A tangent or cotangent that the caller gave, checked against the tensor it belongs to."""
    if are_alike(value, model):
        return value
    value = as_tensor(value, what)
    known = not lacks_rank(value) and not lacks_rank(model)
    if known and (value.ndim != model.ndim or any(map(differ, value.shape, model.shape))):
        raise ValueError(f"{what} must have the shape {model.shape}, not {value.shape}")
    if value.dtype.kind == "c" != model.dtype.kind:
        raise TypeError(f"{what} must be real, as its {model.dtype} value is, not {value.dtype}")
    return cast(value, model.dtype)


def _broadcast(value: Any, shape: Shape) -> Any:
    if type(value) is np.ndarray and ambient.get() is None:
        return broadcast_view(value, shape)
    return ops.broadcast_to(value, shape)


def zeros_like(model: Any) -> Any:
    if lacks_rank(model):
        return placeholder(model)
    return _broadcast(np.zeros((), model.dtype), model.shape)


def fitted(model: Any, gradient: Any) -> Any:
    """Undoes broadcasting, and gives the dtype of `model`. A float takes the real part."""
    if type(gradient) is np.ndarray and not gradient.ndim and gradient.dtype is model.dtype:
        return _broadcast(gradient, model.shape) if model.shape else gradient  # that of a sum
    if is_masked(gradient):
        raise ValueError("it is a masked array; fill it with .filled(value)")
    gradient = cast(gradient, None)
    if gradient.dtype.kind == "c" != model.dtype.kind:
        gradient = gradient.real
    shape, own = model.shape, gradient.shape
    if own != shape:
        extra = len(own) - len(shape)
        summed = tuple(
            axis
            for axis, size in enumerate(own)
            if axis < extra or (size != 1 and shape[axis - extra] == 1)
        )
        if summed:  # in float64, since a long float32 sum across rows stops growing
            wide = complex if gradient.dtype.kind == "c" else float
            gradient = np.sum(gradient, summed, dtype=wide, keepdims=True)
            gradient = gradient[(0,) * extra] if extra > 0 else gradient
        if gradient.shape != shape:
            gradient = _broadcast(gradient, shape)
    return cast(gradient, as_dtype(model.dtype))


def handed_over(values: Sequence[Any], in_use: Sequence[Any]) -> list[Any]:
    """Copies the results that share memory or are broadcast, so the caller may write to them."""
    return unshared(values, in_use, ops.copy)
