"""Finds the results that are views of arguments, for ops and transforms that do not say so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._core.trace import Traced, each_tensor, is_scalar, of_all_items, tensors_in


def link_op_results(call: Call, args: Sequence[Any], results: Sequence[Any]) -> None:
    """Records which results of an op share memory with its arguments, or with each other.

    Python code may return its argument, or a part of it, whether or not its spec says `view`.
    """
    given = tensors_in([args[index] for index in call.info._tensors])
    sources = [(value, of_all_items(value)) for value in given if _is_array(value)]
    earlier: dict[int, Traced] = {}  # earlier results, by the id of their arrays
    for result in filter(_is_array, tensors_in(results)):
        if any(_share_memory(result, source) for source, _ in sources):
            continue
        part = of_all_items(result)
        for source, whole in sources:
            if type(part) is np.ndarray is type(whole) and np.may_share_memory(part, whole):
                where = _first_item(part, result), _first_item(whole, source)
                result.memory = source.region().view(_by_address, where, part.flags.writeable)
                break
        else:
            if call.info.view:  # declared a view, though this result is a copy or has no data
                may_be_one_of(result, [source for source, _ in sources])
            elif earlier.setdefault(id(part), result) is not result:
                result.memory = earlier[id(part)].region()


def link_transform_results(
    arguments: Sequence[Any], given: Sequence[Any], results: Sequence[Any], outputs: Sequence[Any]
) -> None:
    """Records which `outputs` of a transform may share memory with the caller's arrays.

    The function got `arguments` in place of `given`, and its `results` go to the caller as
    `outputs`.
    """
    for result, output in zip(results, outputs, strict=True):
        if isinstance(output, Traced):
            pairs = zip(arguments, given, strict=True)
            sources = [outer for inner, outer in pairs if _share_memory(inner, result)]
            may_be_one_of(output, [source for source in sources if source is not output])


def read_only_views(call: Call, values: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    """Makes the untraced results read-only where they are views of `values`.

    No trace sees a write to a plain array, so such a view must refuse writes.
    """
    arrays = [value for value in tensors_in(values) if isinstance(value, np.ndarray)]

    def guarded(result: Any) -> Any:
        if isinstance(result, np.ndarray) and any(np.may_share_memory(result, a) for a in arrays):
            result = result.view()
            result.setflags(write=False)
        return result

    constants = list(results)
    for index in call.info._tensor_returns:
        constants[index] = each_tensor(guarded, results[index])
    return constants


def may_be_one_of(result: Any, sources: Iterable[Any]) -> None:
    """Records that `result` may be any of `sources`, or a view of one, in a plain call."""
    for source in filter(_is_array, sources) if _is_array(result) else ():
        result.region().memory.may_lie_in(source.region().memory)


def _is_array(value: Any) -> bool:
    """Whether `value` is traced and stands for an array, and not for an immutable scalar."""
    return isinstance(value, Traced) and not is_scalar(value)


def _share_memory(a: Any, b: Any) -> bool:
    if not (isinstance(a, Traced) and isinstance(b, Traced)):
        return False
    return a is b or bool(a.memory and b.memory and a.memory.memory is b.memory.memory)


def _first_item(array: Any, value: Traced) -> Any:
    """The first item of `array`, which is the non-empty batched data behind `value`."""
    return array[(*[0] * (array.ndim - value.ndim), ...)]


def _addresses(array: Any) -> Any:
    steps = zip(np.indices(array.shape, sparse=True), array.strides, strict=True)
    return sum((index * stride for index, stride in steps), np.intp(array.ctypes.data))


def _by_address(positions: Any, arrays: tuple[Any, Any]) -> Any:
    """Indexes `positions` in the way that the view `arrays[0]` selects from `arrays[1]`."""
    part, whole = map(_addresses, arrays)
    order = np.argsort(whole, axis=None)
    found = np.searchsorted(whole.ravel(), part, sorter=order)
    return np.asarray(positions.ravel()[order.take(found, mode="clip")])
