"""Turns a call into a launch of a native kernel: an engine port for each array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.call import Call
from .._core.dims import Shape
from .._core.dtypes import DType, as_dtype
from .._core.info import core_of, size_of
from .._engine import Launch, Port
from .python import check_out, out_arrays, placed_shape

# What happens to a result: KEEP, DROP, or the index of an argument to whose shape it is summed.
Fit = int
KEEP, DROP = -1, -2


def core_shape(call: Call, index: int) -> Shape:
    """The core shape of the argument at `index`, even if that argument is None."""
    values = call.values
    if (operand := call.operands[index]) is not None:
        return tuple(operand.shape[operand.ndim - len(core_of(call.info.args[index].dims)) :])
    return call.sizes_from(
        lambda: [size_of(dim, values) for dim in core_of(call.info.args[index].dims)],
        f"'{call.info.args[index].name}'",
    )


def row_length(call: Call) -> Any:
    """The size of a formula's core dimension, or None."""
    having = [index for index in call.info._tensors if core_of(call.info.args[index].dims)]
    for index in having:
        if call.operands[index] is not None:
            return call.operands[index].shape[-1]
    returned = (core[0] for core in call.result_cores if core)
    declared = (core_shape(call, index)[0] for index in having)
    return next(returned, next(declared, None))


def input_ports(call: Call, whole_slices: bool) -> list[Port]:
    """An engine port for each tensor argument.

    A kernel that takes `whole_slices` updates a written argument through its input port.
    """
    info, ports = call.info, []
    for index in info._tensors:
        arg, rank = info.args[index], len(core_of(info.args[index].dims))
        dtype = as_dtype(info.dtype_formats[call.format_index or 0][index])
        if call.operands[index] is None:
            shape = core_shape(call, index) if whole_slices else [row_length(call)] * rank
            with call.naming_errors():
                zeros = np.broadcast_to(np.zeros((), dtype), shape)
            ports.append(Port(arg.name, dtype, rank, fixed=zeros))
        else:
            axis = call.axis if index in call.moved else -1
            writes = arg.written and whole_slices
            ports.append(Port(arg.name, dtype, rank, axis, source=index, writes=writes))
    return ports


def launch(
    call: Call,
    out: Any,
    kernel: object,
    ports: list[Port],
    scalars: Sequence[float],
    work_sizes: Sequence[int] | None = None,
    fits: Sequence[Fit] = (),
) -> Launch:
    """Builds the Launch, adding the outputs to `ports`. Sweeps have no `work_sizes`."""
    info, outs, results = call.info, out_arrays(call, out), []
    for index, (ret, dtype) in enumerate(zip(info.returns, call.result_dtypes, strict=True)):
        assert dtype is not None
        _refuse_long_double(call, ret.name, dtype)
        shape = placed_shape(call, index)
        place: dict[str, Any] = {"shape": shape}
        fit = fits[index] if fits else KEEP
        if fit == DROP:
            place = {"wanted": False}
        elif fit != KEEP and math.prod(shape):
            own = call.operands[fit].shape
            place = {"shape": own, "summed": math.prod(own) < math.prod(shape)}
        elif ret.inplace:
            place = {"source": info._positions[ret.inplace]}
            if work_sizes is not None:
                results.append(info._tensors.index(place["source"]))
                continue
        elif outs[index] is not None:
            check_out(call, index, outs[index], shape, dtype)
            _refuse_long_double(call, "out", outs[index].dtype)
            place = {"source": len(info.args), "out_item": -1 if outs[index] is out else index}
        results.append(len(ports))
        rank, axis = len(core_of(ret.dims)), call.axis if call.is_placed(index) else -1
        with call.naming_errors():
            ports.append(Port(ret.inplace or "out", dtype, rank, axis, writes=True, **place))
    assert call.loop is not None
    length = row_length(call) if work_sizes is None else None
    length = 1 if length is None else length
    return Launch(info.name, kernel, ports, results, call.loop, length, scalars, work_sizes or ())


def _refuse_long_double(call: Call, name: str, dtype: DType) -> None:
    if dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise call.error(f"'{name}' cannot be {dtype} in a native kernel", TypeError)
