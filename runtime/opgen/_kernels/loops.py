"""Kernels that come from a formula with indices or loops, and what their NumPy form calls."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .._calls.call import Call
from .._calls.operands import cast
from .._core.info import core_of, loops
from .._core.op_parts import Plan
from .._engine import Port
from .launch import core_shape, input_ports, launch
from .native import Formula, Variant, _on_attributes, _variant
from .python import Kernel

_LARGEST_DIMENSION = 2**40  # the compiler's proofs rest on it: LOOP_DIMENSION in its limits.py
_STEPS_TOGETHER = 16384


class LoopFormula(Formula):
    is_traceable = False
    why_untraceable = "derivatives of a formula with indices or loops are not built yet"

    def plan(self, call: Call, out: Any) -> Plan:
        variant = self.checked_variant(call)
        shapes = [*(core_shape(call, index) for index in call.info._tensors), *call.result_cores]
        if max((size for shape in shapes for size in shape), default=0) > _LARGEST_DIMENSION:
            raise call.error(f"a core dimension is larger than 2**40; got {call}")
        if variant.native is None:
            return Kernel.plan(self, call, out)
        ports = input_ports(call, whole_slices=True)
        ports += (Port(name, a.dtype, 1, fixed=a) for name, a in _sequences(call, variant).items())
        return launch(call, out, variant.native, ports, _scalars(call, variant), work_sizes=())

    def evaluate(
        self, call: Call, args: Sequence[Any], tangents: Sequence[tuple[int, Any]] = ()
    ) -> Sequence[Any]:
        info, variant, loop = call.info, _variant(self.variants, call), call.loop
        assert loop is not None
        scalars, dtypes, arrays = _scalars(call, variant), iter(variant.dtypes), {}
        for index in info._tensors:
            value, dtype = args[index], np.dtype(next(dtypes))
            value = (
                np.zeros(core_shape(call, index), dtype) if value is None else cast(value, dtype)
            )
            arrays[index] = (
                np.array(value, order="C") if index in info._written else np.asarray(value)
            )
        memories = [Memory._of(a, len(core_of(info.args[i].dims)), loop) for i, a in arrays.items()]
        memories += map(Memory, _sequences(call, variant).values())
        results = []
        for ret, core in zip(info.returns, call.result_cores, strict=True):
            if ret.inplace:
                results.append(arrays[info._positions[ret.inplace]])
            else:
                results.append(np.empty(loop + core, next(dtypes)))
                memories.append(Memory._of(results[-1], len(core), loop))
        # The function takes an argument with no loop dimensions to be the same for all slices.
        shared = ((a, info.args[i].dims) for i, a in arrays.items() if not loops(info.args[i].dims))
        count, is_mapped = math.prod(loop), any(a.ndim > len(dims or ()) for a, dims in shared)
        with np.errstate(all="ignore"), call.naming_errors():
            for position in range(count if is_mapped else 0):
                variant.numpy(1, scalars, *(memory._from(position) for memory in memories))
            if count and not is_mapped:
                variant.numpy(count, scalars, *memories)
            return [
                np.asarray(r, dtype)[()]
                for r, dtype in zip(results, call.result_dtypes, strict=True)
            ]


def _scalars(call: Call, variant: Variant) -> Sequence[Any]:
    assert variant.scalars is not None
    with _on_attributes(call):
        return [*variant.scalars(*call.operands, *call.dims)]


def _sequences(call: Call, variant: Variant) -> dict[str, Any]:
    """The tuple attributes that the kernel gets as arrays."""
    values = call.values
    with _on_attributes(call):
        return {name: np.array(values[name] or (), dtype) for name, dtype in variant.sequences}


class Memory:
    """An array's elements in C order, and where each slice starts among them.

    A slice and an offset may be arrays, with one entry for each of the steps that run together.
    """

    def __init__(self, data: Any, starts: Any = (0,), size: int | None = None) -> None:
        self._data, self._starts, self._size = data, starts, len(data) if size is None else size

    @classmethod
    def new(cls, dtype: Any, *shape: Any) -> Memory:
        if (size := math.prod(max(int(each), 0) for each in shape)) >= 2**59:
            raise MemoryError("there is no memory for its work arrays")
        return cls(np.zeros(size, dtype))

    @classmethod
    def _of(cls, array: Any, rank: int, loop: Sequence[int]) -> Memory:
        outer = array.ndim - rank
        array = array[(*(slice(None if step else 1) for step in array.strides[:outer]), ...)]
        own, size = array.shape[:outer], math.prod(array.shape[outer:])
        starts = np.arange(math.prod(own)).reshape(own) * size
        return cls(array.reshape(-1), np.broadcast_to(starts, loop).reshape(-1), size)

    def _from(self, position: int) -> Memory:
        starts = self._starts[position:] if len(self._starts) > 1 else self._starts
        return Memory(self._data, starts, self._size)

    def load(self, position: Any, offset: Any) -> Any:
        """An offset that is out of range reads some other element."""
        if not self._size:
            return np.zeros(np.broadcast(position, offset).shape, self._data.dtype)[()]
        return self._data.take(self._starts[position] + offset, mode="clip")

    def store(self, position: Any, offset: Any, value: Any, mask: Any) -> None:
        at, counts = self._starts[position] + offset, mask & (offset >= 0) & (offset < self._size)
        if not (at.ndim or counts.ndim):
            if counts:
                self._data[at] = value
            return
        at, value, counts = np.broadcast_arrays(at, value, counts)
        self._data[at[counts]] = value[counts]


def steps(count: Any, together: bool = False) -> Iterator[Any]:
    """The values of a loop's counter: one by one, or `together` as arrays."""
    if not together:
        return map(np.int64, range(count))
    starts = range(0, count, _STEPS_TOGETHER)
    return (np.arange(start, min(start + _STEPS_TOGETHER, count)) for start in starts)


def fail(kind: type[Exception], text: str, mask: Any, *numbers: Any) -> NoReturn:
    """Raises an error, with the numbers of the first step where `mask` holds."""
    mask, *values = np.broadcast_arrays(mask, *numbers)
    raise kind(text.format(*(value[mask][0] for value in values)))
