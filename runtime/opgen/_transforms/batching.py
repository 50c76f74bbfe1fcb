"""The vmap transform. Internally, every batch lies along axis 0."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import is_weak, unsupported_dtype
from .._calls.call import Call
from .._calls.operands import prepare, restore
from .._core.dims import Dim, TraceError, differ
from .._core.dtypes import as_dtype, is_numeric
from .._core.foreign import as_plain, foreign_in, is_masked, refuse_gradients
from .._core.numpy_ops import is_full_like, ops
from .._core.tensor_spec import sizes_of
from .._core.trace import Trace, Traced, concrete_inside, each_tensor, innermost, tensors_in
from .._core.trees import filled, leaves, matched
from .._engine import PlainView
from .._numpy.assignment import outdate_separate_views
from .._numpy.indexing import getitem, take
from .._numpy.registry import lacks_rank
from .._numpy.tracer import Tracer
from .aliases import link_op_results, link_transform_results
from .transformed import result_of


class Batched(Tracer):
    """A traced value that stands for one item of the batch `value`.

    One that `is_alike` in all items is traced only so that it can take traced items.
    """

    is_layer = is_batched = True

    def __init__(self, trace: Trace, value: Any, is_alike: bool = False) -> None:
        self.owner, self.value, self.is_alike = trace, value, is_alike
        sizes = sizes_of(value)
        self.sizes, self.dtype = sizes and sizes[1:], as_dtype(value.dtype)

    def detached(self) -> Traced:
        return Batched(self.owner, self.value, self.is_alike)

    def concrete(self, use: str) -> Any:
        if self.is_alike:
            batch = concrete_inside(self, self.value, use)
            if _has_equal_items(batch):
                return batch[0, ...]
        raise TraceError(
            f"{self!r} differs between the items of a vmap, so it cannot be used {use}; "
            "use np.where, np.stack or another NumPy function on it. To index a table with it, "
            "pass the table as an argument whose in_axes is None"
        )


def _has_equal_items(batch: Any) -> bool:
    """Checks a batch that `is_alike`, which an op that works in place may have changed since."""
    return len({item.tobytes() for item in batch}) == 1


class _Shared(PlainView):
    """An unmapped array that accepts traced indices, on which NumPy does not dispatch."""

    def __getitem__(self, key: Any) -> Any:
        if any(isinstance(leaf, Traced) for leaf in leaves(key)):
            return getitem(self.view(np.ndarray), key)
        return super().__getitem__(key)

    def take(self, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
        if isinstance(indices, Traced) and out is None:
            return take(self.view(np.ndarray), indices, axis, mode=mode)
        return super().take(indices, axis, out, mode)

    def dot(self, b: Any, out: Any = None) -> Any:
        return np.dot(self, b, out=out)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        return result.view(_Shared) if type(result) is np.ndarray else result

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        return array[()] if scalar else array.view(_Shared)


def shared(value: Any) -> Any:
    """Wraps an unmapped array so that it can be indexed with a mapped index."""
    return value.view(_Shared) if type(value) is np.ndarray else value


def plain(value: Any) -> Any:
    return value.view(np.ndarray) if type(value) is _Shared else value


class BatchTrace(Trace):
    name = "vmap"

    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = size

    def is_mapped(self, value: Any) -> bool:
        """Whether this vmap maps the tensor, or any tensor of a sequence."""
        if isinstance(value, Batched):
            return value.owner is self
        return isinstance(value, tuple | list) and any(map(self.is_mapped, value))

    def differs(self, value: Any) -> bool:
        """Whether the tensor, or any tensor of a sequence, may differ between the items."""
        if isinstance(value, Batched):
            return value.owner is self and not value.is_alike
        return isinstance(value, tuple | list) and any(map(self.differs, value))

    def item(self, batch: Any) -> Any:
        return None if batch is None else Batched(self, batch)

    def alike_item(self, batch: Any) -> Any:
        return None if batch is None else Batched(self, batch, True)

    def stacked(self, value: Any) -> Any:
        """The whole batch, along axis 0. An unmapped value is repeated, without a copy."""
        if self.is_mapped(value):
            return value.value
        if lacks_rank(value):
            return value
        return ops.broadcast_to(value, (self.size, *np.shape(value)))

    def process(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        info, values = call.info, prepare(call, args)
        mapped, item = [False] * len(values), self.alike_item
        for index in info._tensors:
            mapped[index] = self.is_mapped(values[index])
            if mapped[index]:
                if self.differs(values[index]) and (index or not is_full_like(call)):
                    item = self.item
                values[index] = each_tensor(self.stacked, values[index])
        for index in info._written:
            self._check_written(call, index, args[index])
            each_tensor(outdate_separate_views, args[index])
        outputs, results = call.op.vmap.apply(call, values, mapped, self.size), []
        for index, (result, is_mapped) in enumerate(outputs):
            if index in info._tensor_returns and not info.returns[index].inplace:
                result = each_tensor(item if is_mapped else shared, result)
            results.append(result)
        results = restore(call, args, results)
        if call.op.may_give_views:
            link_op_results(call, args, results)
        return results

    def _check_written(self, call: Call, index: int, value: Any) -> None:
        if value is not None and not all(map(self.is_mapped, tensors_in([value]))):
            name = call.info.args[index].name
            raise call.error(
                f"'{name}' is updated in place, so vmap must map it if it maps any argument"
            )


def _names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(f).parameters.values()
    except (TypeError, ValueError):
        return [f"argument {index}" for index in range(count)]
    named = [f"'{p.name}'" for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return named + [f"argument {index}" for index in range(len(named), count)]


def _leaf_name(f: Callable[..., Any], args: Any, kwargs: Any, position: int) -> str:
    """The name of the argument that holds the leaf at `position`."""
    names = [*_names(f, len(args))[: len(args)], *(f"'{key}'" for key in kwargs)]
    given = zip(names, (*args, *kwargs.values()), strict=True)
    return [label for label, tree in given for _ in leaves(tree)][position]


def _check_axis(axis: Any, what: str) -> None:
    if type(axis) is not int and (type(axis) is bool or not isinstance(axis, int | np.integer)):
        raise TypeError(f"vmap: {what} holds ints and None, not {axis!r}")


def _readable(value: Any, axis: Any, name: str) -> Any:
    if axis is not None:
        return as_plain(value, f"vmap: {name}")
    refuse_gradients(value, f"vmap: {name}")
    return value


def _batch_first(value: Any, axis: Any, name: Callable[[int], str], position: int) -> Any:
    _check_axis(axis, "in_axes")
    if lacks_rank(value):
        return value
    array: Any = value if isinstance(value, Traced) else np.asarray(value)
    converted = array is not value
    if converted and is_masked(value):
        raise TypeError(
            f"vmap: {name(position)} is a masked array; fill it with .filled(value) first"
        )
    if not (converted or is_numeric(array.dtype)):
        raise ValueError(*unsupported_dtype(f"vmap: {name(position)}", array.dtype).args)
    if not is_numeric(array.dtype) or (converted and np.isscalar(value)):
        raise ValueError(
            f"vmap: cannot map over {name(position)}, which is {value!r} and not an array. If it "
            "is an attribute, give None for it in in_axes, or pass it by keyword"
        )
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(
            f"vmap: {name(position)} has the shape {array.shape}, and so no axis {axis} to map"
        )
    return np.moveaxis(array, axis, 0) if axis else array


def _batch_size(sizes: Mapping[int, Any], name: Callable[[int], str]) -> Any:
    """The common size of the mapped axes. A known size is preferred to an unknown one."""
    if not sizes:
        raise ValueError("vmap: in_axes must map at least one array")
    size, *others = sizes.values()
    for other in others:
        if differ(size, other):
            found = ", ".join(f"{name(position)} has {own}" for position, own in sizes.items())
            raise ValueError(f"vmap: the mapped axes must have one size, but {found}")
        size = other if isinstance(size, Dim) and not isinstance(other, Dim) else size
    return size


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Maps `f` over an axis of its arguments, in one call where its ops allow.

    `in_axes` and `out_axes` are an axis or None, or nest like the arguments and the result.
    Arrays given by keyword are mapped over axis 0; other keyword values are passed on.
    """

    @result_of(vmap, f, in_axes, out_axes)
    def batched(*args: Any, **kwargs: Any) -> Any:
        values, axes = leaves((args, kwargs)), matched(args, in_axes, "vmap: in_axes", prefix=True)
        for keyword_value in values[len(axes) :]:
            axes.append(0 if getattr(keyword_value, "ndim", 0) else None)
        name, sizes = functools.partial(_leaf_name, f, args, kwargs), {}
        given = values.copy()
        if foreign_in(values):
            values = [*map(_readable, values, axes, map(name, range(len(values))))]
        for position, axis in enumerate(axes):
            if axis is not None:
                value = values[position] = _batch_first(values[position], axis, name, position)
                sizes[position] = Dim.named() if lacks_rank(value) else value.shape[0]
        with BatchTrace(_batch_size(sizes, name)) as trace:
            for position, value in enumerate(values):
                values[position] = Batched(trace, value) if position in sizes else shared(value)
            inner_args, inner_kwargs = filled((args, kwargs), values)
            trace.arguments = values, given
            result = f(*inner_args, **inner_kwargs)
            items = leaves(result)
            innermost(items)  # raises if a result is out of date
        if not items:
            _refuse_lost_writes(values, sizes, name)
        places = matched(result, out_axes, "vmap: out_axes", prefix=True)
        outputs = [*map(functools.partial(_batch_out, trace), items, places)]
        if innermost(outputs):
            link_transform_results(values, given, items, outputs)
        return filled(result, outputs)

    return batched


def _refuse_lost_writes(values: Any, mapped: Iterable[int], name: Callable[[int], str]) -> None:
    """Raises if a function that returns nothing used `+=` on a mapped argument.

    That write can only have been meant for the caller, and does not reach the caller's array.
    """
    for position in mapped:
        if values[position].memory and values[position].memory.memory.marks is not None:
            raise TraceError(
                f"vmap: `+=` or the like on {name(position)} does not reach the caller's array; "
                "return the new value, or use an op that works in place"
            )


def _holds_numbers(result: Any) -> bool:
    return is_numeric(np.asarray(as_plain(result, "vmap: a result")).dtype)


def _batch_out(trace: BatchTrace, value: Any, axis: Any) -> Any:
    if axis is None:
        if not trace.is_mapped(value):
            return plain(value)
        batch = value.value
        if not (value.is_alike and type(batch) is np.ndarray and _has_equal_items(batch)):
            raise ValueError("vmap: out_axes is None for a result that differs between the items")
        return batch[0].copy()
    _check_axis(axis, "out_axes")
    if trace.is_mapped(value):
        stacked = value.value
    elif is_masked(value):
        raise TypeError("vmap: a result is a masked array; fill it with .filled(value) first")
    elif is_weak(value) or isinstance(value, Traced) or _holds_numbers(value):
        stacked = ops.copy(trace.stacked(value))
    else:
        raise TypeError(f"vmap: cannot stack the result {value!r}; give None for it in out_axes")
    if axis and not lacks_rank(stacked) and not -stacked.ndim <= axis < stacked.ndim:
        raise ValueError(f"vmap: out_axes is {axis}, for a result of the shape {stacked.shape}")
    return np.moveaxis(stacked, 0, axis) if axis else stacked
