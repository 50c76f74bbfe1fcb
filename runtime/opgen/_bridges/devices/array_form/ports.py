"""Ties the arguments and results of a call to the buffers of its array form."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._calls.call import Call
from ...._calls.operands import cast
from ...._core.dims import Shape, broadcast_shapes
from ...._kernels.launch import core_shape
from ...._kernels.loops import LoopFormula, sequences
from ...._kernels.native import Variant
from ...._transforms.derived_kernels import DerivedKernel
from ...._transforms.forward import ForwardTrace
from ..framework import UnsupportedError
from ..staged import StagingTrace
from .buffers import Buffer
from .fields import Axis, Field, Stage, reshaped, shape_of
from .frame import Frame
from .operands import from_field


class _Run:
    def __init__(self, stage: Stage, call: Call, variant: Variant) -> None:
        if not variant.arrays:
            raise UnsupportedError("its formula is past the limits of size for that")
        assert call.loop is not None
        package = variant.numpy.__module__.rpartition(".")[0]
        forms = importlib.import_module(f"{package}.__array_forms")
        self.scalars, self.form = (getattr(forms, name) for name in variant.arrays)
        self.stage, self.call, self.variant = stage, call, variant
        self.loop = [Axis(size) for size in call.loop]
        self.frame = Frame(stage, [axis for axis in self.loop if axis.size != 1])
        self.dtypes = map(np.dtype, variant.dtypes)

    def axes_of(self, loop: Shape) -> list[Axis]:
        """Those along which an array with these loop dimensions is not broadcast."""
        pairs = zip(self.loop[len(self.loop) - len(loop) :], loop, strict=True)
        return [axis for axis, size in pairs if size != 1]

    def buffer(self, dtype: Any, core: Shape, outer: Sequence[Axis]) -> Buffer:
        """A complex array has its two parts as a last axis."""
        shape = [*map(np.int64, core + (2,) * (dtype.kind == "c"))]
        return Buffer(dtype.type(0).real.dtype, shape, outer)

    def filled(self, value: Any, core: Shape, dtype: Any) -> Buffer:
        buffer = self.buffer(dtype, core, self.frame.axes)
        if value is not None and 0 not in value.shape:
            value = cast(value, dtype)
            axes = *self.axes_of(value.shape[: value.ndim - len(core)]), *buffer.dims
            value = np.stack([value.real, value.imag], -1) if dtype.kind == "c" else value
            value = reshaped(self.stage.traced(value), shape_of(axes))
            buffer.assign(from_field(Field(value, axes)))
        return buffer

    def inputs(self, tensors: Sequence[Any]) -> list[Buffer]:
        call = self.call
        pairs = zip(call.info._tensors, tensors, strict=False)
        found = [self.filled(v, core_shape(call, at), next(self.dtypes)) for at, v in pairs]
        tuples = sequences(call, self.variant).values()
        return found + [self.filled(items, items.shape, items.dtype) for items in tuples]

    def run(self, scalars: Sequence[Any], buffers: Sequence[Buffer]) -> None:
        if all(axis.size for axis in self.loop):
            with self.call.naming_errors():
                self.form(self.frame, scalars, *buffers)

    def result(self, buffer: Buffer, shape: Shape, dtype: Any) -> Any:
        array = self.stage.spread(self.frame.field(buffer.contents), buffer.outer + buffer.dims)
        if buffer.is_private and array is self.frame.field(buffer.contents).array:
            array.is_new = True
        if dtype.kind == "c":
            join = self.stage.framework.complex
            array = self.stage.linear(join, array[..., 0], array[..., 1], dtype=dtype)
        return reshaped(array, shape)


def formula_results(
    trace: StagingTrace, kernel: LoopFormula, call: Call, args: Sequence[Any]
) -> list[Any]:
    info, run = call.info, _Run(Stage(trace), call, kernel.checked_variant(call))
    assert call.loop is not None
    buffers, results = run.inputs([args[index] for index in info._tensors]), []
    for ret, core in zip(info.returns, call.result_cores, strict=True):
        if ret.inplace:
            at = info._tensors.index(info._positions[ret.inplace])
            results.append((buffers[at], call.loop + core, np.dtype(run.variant.dtypes[at])))
        else:
            buffers.append(run.buffer(dtype := next(run.dtypes), core, run.frame.axes))
            results.append((buffers[-1], call.loop + core, dtype))
    run.run(kernel.scalars(call, run.scalars), buffers)
    return [*map(cast, (run.result(*each) for each in results), call.result_dtypes)]


def derivative_results(
    trace: StagingTrace, kernel: DerivedKernel, call: Call, args: Sequence[Any]
) -> list[Any]:
    found = _pushed(Stage(trace), kernel, call, [args[index] for index in call.info._tensors])
    return [cast(v, kernel.dtype(call, at)) for at, v in zip(kernel.outputs, found, strict=True)]


def _pushed(stage: Stage, kernel: DerivedKernel, call: Call, tensors: Sequence[Any]) -> list[Any]:
    if len(stage.jvps) == kernel.traced_orders:
        return _derivative(stage, kernel, call, tensors)
    half = len(tensors) // 2
    with ForwardTrace() as jvp:

        def paired(value: Any, tangent: Any) -> Any:
            if value is None or tangent is None:
                return value
            shape = broadcast_shapes(value.shape, tangent.shape)
            both = (stage.traced(cast(each, value.dtype)) for each in (value, tangent))
            return jvp.paired(*(np.broadcast_to(each, shape) for each in both))

        inner = Stage(stage.trace, [*stage.jvps, jvp])
        found = _pushed(inner, kernel, call, [*map(paired, tensors[:half], tensors[half:])])
    links = zip(found, map(jvp.link, found), strict=True)
    return [np.zeros(v.shape, v.dtype) if link is None else link for v, link in links]


def _derivative(
    stage: Stage, kernel: DerivedKernel, call: Call, tensors: Sequence[Any]
) -> list[Any]:
    run = _Run(stage, call, kernel.variant)
    inputs, outputs, dtypes = run.inputs(tensors), [], [*run.dtypes]
    for at, (target, dtype) in enumerate(zip(kernel.targets, dtypes, strict=True)):
        core = core_shape(call, target)
        shape = kernel.shape(call, at) if at in kernel.outputs else (*(call.loop or ()), *core)
        outputs.append(run.buffer(dtype, core, run.axes_of(shape[: len(shape) - len(core)])))
    run.run(kernel.scalars(call, run.scalars), [*inputs, *outputs])
    return [run.result(outputs[at], kernel.shape(call, at), dtypes[at]) for at in kernel.outputs]
