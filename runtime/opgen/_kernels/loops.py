"""Kernels that come from a formula with indices or loops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._calls.operands import cast
from .._core.dims import Shape
from .._core.op_parts import Plan
from .._engine import Port
from .launch import core_shape, input_ports, launch
from .native import Formula, Variant, on_attributes, variant_for
from .numpy_loops import Memory
from .python import Kernel

_LARGEST_DIMENSION = 2**40  # the compiler's proofs rest on it: LOOP_DIMENSION in its limits.py


class LoopFormula(Formula):
    is_traceable = False

    def plan(self, call: Call, out: Any) -> Plan:
        variant = self.checked_variant(call)
        shapes = [*(core_shape(call, index) for index in call.info._tensors), *call.result_cores]
        if max((size for shape in shapes for size in shape), default=0) > _LARGEST_DIMENSION:
            raise call.error(f"a core dimension is larger than 2**40; got {call}")
        if variant.native is None:
            return Kernel.plan(self, call, out)
        ports = [*input_ports(call, whole_slices=True), *sequence_ports(call, variant)]
        return launch(call, out, variant.native, ports, self.scalars(call), work_sizes=())

    def evaluate(
        self, call: Call, args: Sequence[Any], tangents: Sequence[tuple[int, Any]] = ()
    ) -> Sequence[Any]:
        info, variant, loop = call.info, variant_for(self.variants, call), call.loop
        assert loop is not None
        dtypes, arrays, outputs, results = iter(variant.dtypes), {}, [], []
        for index in info._tensors:
            array = as_port(args[index], core_shape(call, index), next(dtypes))
            arrays[index] = np.array(array, order="C") if index in info._written else array
        for ret, core in zip(info.returns, call.result_cores, strict=True):
            if ret.inplace:
                results.append(arrays[info._positions[ret.inplace]])
            else:
                results.append(np.empty(loop + core, next(dtypes)))
                outputs.append(Memory._of(results[-1], len(core), loop))
        run_numpy_form(call, variant, self.scalars(call), [*arrays.values()], outputs)
        with np.errstate(all="ignore"):
            pairs = zip(results, call.result_dtypes, strict=True)
            return [np.asarray(result, dtype)[()] for result, dtype in pairs]


def as_port(value: Any, core: Shape, dtype: str) -> Any:
    """A tensor in the dtype of the NumPy form. One that is not given is zeros."""
    return np.zeros(core, dtype) if value is None else cast(value, np.dtype(dtype))


def run_numpy_form(
    call: Call,
    variant: Variant,
    scalars: Sequence[Any],
    inputs: Sequence[Any],
    outputs: Sequence[Memory],
) -> None:
    """Runs it on the first of the call's tensors."""
    loop, tensors = call.loop, call.info._tensors[: len(inputs)]
    assert loop is not None
    ranks = [len(core_shape(call, index)) for index in tensors]
    memories = [Memory._of(array, rank, loop) for array, rank in zip(inputs, ranks, strict=True)]
    memories += [*map(Memory, sequences(call, variant).values()), *outputs]
    count, is_mapped = math.prod(loop), any(inputs[at].ndim > ranks[at] for at in variant.shared)
    with np.errstate(all="ignore"), call.naming_errors():
        for position in range(count if is_mapped else 0):
            variant.numpy(1, scalars, *(memory._from(position) for memory in memories))
        if count and not is_mapped:
            variant.numpy(count, scalars, *memories)


def sequence_ports(call: Call, variant: Variant) -> list[Port]:
    return [Port(name, a.dtype, 1, fixed=a) for name, a in sequences(call, variant).items()]


def sequences(call: Call, variant: Variant) -> dict[str, Any]:
    """The tuple attributes that the kernel gets as arrays."""
    values = call.values
    with on_attributes(call):
        return {name: np.array(values[name] or (), dtype) for name, dtype in variant.sequences}
