"""Kernels that come from a formula or a cython body."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ._call import Call
from ._dtypes import DType, as_dtype, is_float
from ._engine import Launch, Port, check_targets
from ._info import core_of
from ._kernels import Kernel, NumpyBody, Plan, check_out, out_arrays
from ._operands import cast, packed
from ._trace import Traced


class NativeKernels:
    """A package's compiled kernels. Their names hold a hash, so a stale binary is noticed."""

    def __init__(self, package: str | None) -> None:
        self.package = package
        try:
            self.kernels = importlib.import_module(f"{package}._native")._og_kernels()
        except ModuleNotFoundError:
            raise self._unusable("has no compiled kernels for this Python") from None

    def _unusable(self, why: str) -> ImportError:
        return ImportError(f"{self.package} {why}; run `opgen build`", name=self.package)

    def __getitem__(self, name: str) -> object:
        if name not in self.kernels:
            raise self._unusable("has compiled kernels from other specs")
        return self.kernels[name]


class Variant(NamedTuple):
    """A kernel for some rows of the dtype table."""

    rows: tuple[int, ...]
    real: str = ""
    numpy: Any = None
    scalars: Callable[..., Any] | None = None
    native: object = None
    checked: object = None  # with bounds checks
    whole: tuple[str, ...] = ()  # attributes that must be integers, or integer dtypes


def _variant(variants: Sequence[Variant], call: Call) -> Variant:
    def is_whole(value: Any) -> bool:
        if isinstance(value, tuple | list):
            return all(map(is_whole, value))
        return not (is_float(value) if isinstance(value, np.dtype) else isinstance(value, float))

    chosen = dict(zip(call.info._positions, call.operands, strict=True))
    if call.row is not None:  # a TypeId that is None stands for the dtype that the row gives
        outputs = call.info.dtype_formats[call.row][len(chosen) :]
        chosen |= dict(zip(outputs, call.result_dtypes, strict=True))
    return next(
        variant
        for variant in variants
        if call.row in variant.rows and all(is_whole(chosen[name]) for name in variant.whole)
    )


@contextmanager
def _on_attributes(call: Call) -> Iterator[None]:
    """Python's arithmetic on attributes raises where NumPy's would not."""
    try:
        with np.errstate(all="ignore"), call.naming_errors():
            yield
    except ArithmeticError as error:
        raise call.error(f"{error.args[-1]}, computing with its attributes; got {call}") from None


def _input_ports(call: Call, updates_in_place: bool) -> list[Port]:
    info, ports = call.info, []
    sizes = dict(
        zip((*info._positions, *info._dimensions), (*call.operands, *call.dims), strict=True)
    )
    for index in info._tensors:
        arg, core = info.args[index], core_of(info.args[index].dims)
        dtype = as_dtype(info.dtype_formats[call.row or 0][index])
        if call.operands[index] is None:
            shape = [int(name) if name.isdigit() else sizes[name] for name in core]
            shape = shape if updates_in_place or not core else [_row_length(call)]
            zeros = np.broadcast_to(np.zeros((), dtype), shape)
            ports.append(Port(arg.name, dtype, len(core), fixed=zeros))
        else:
            axis, writes = (
                call.axis if index in call.moved else -1,
                arg.written and updates_in_place,
            )
            ports.append(Port(arg.name, dtype, len(core), axis, source=index, writes=writes))
    return ports


def _row_length(call: Call) -> Any:
    """The size of a formula's core dimension, or None."""
    for index in call.info._tensors:
        if core_of(call.info.args[index].dims) and call.operands[index] is not None:
            return call.operands[index].shape[-1]
    cores = (core[0] for core in call.result_cores if core)
    declared = (name for arg in call.info.args for name in core_of(arg.dims))
    return next(cores, 0 if any(declared) else None)


def _launch(
    call: Call,
    out: Any,
    kernel: object,
    ports: list[Port],
    scalars: Sequence[float],
    length: int,
    work_sizes: Sequence[int] | None = None,
) -> Plan:
    """Adds the outputs to `ports`. Only a cython body has `work_sizes`."""
    info, outs = call.info, out_arrays(call, out)
    results, staged = [], []
    for index, (ret, dtype) in enumerate(zip(info.returns, call.result_dtypes, strict=True)):
        shape, rank = call.result_shape(index), len(core_of(ret.dims))
        assert dtype is not None and shape is not None
        if dtype.kind == "c" or dtype.itemsize > 8:
            if info.dtype_formats[call.row or 0][len(info.args) + index] != dtype.name:
                raise call.error(f"'{ret.name}' cannot be {dtype} in a native kernel", TypeError)
        axis = call.axis if call.is_placed(index) else -1
        shape = call.placed(shape) if call.is_placed(index) else shape
        place: dict[str, Any] = {"shape": shape}
        if ret.inplace:
            place = {"source": info._positions[ret.inplace]}
            if work_sizes is not None:
                results.append(info._tensors.index(place["source"]))
                continue
        elif outs[index] is not None:
            check_out(call, index, outs[index], shape, dtype)
            if outs[index].dtype == dtype:
                place = {"source": len(info.args), "out_item": -1 if outs[index] is out else index}
            else:  # the result is rounded to its own dtype first
                staged.append(index)
        results.append(len(ports))
        ports.append(Port(ret.inplace or "out", dtype, rank, axis, writes=True, **place))
    assert call.loop is not None
    launch = Launch(info.name, kernel, ports, results, call.loop, length, scalars, work_sizes or ())
    return _then_copying(call, launch, staged) if staged else launch


def _then_copying(call: Call, launch: Launch, staged: Sequence[int]) -> Plan:
    def run(args: tuple[Any, ...]) -> Any:
        outs, info = out_arrays(call, args[-1]), call.info
        targets = [(info.args[i].name, args[i]) for i in info._written]
        targets += [("out", out) for out in outs if out is not None]
        check_targets(info.name, tuple(name for name, _ in targets), [a for _, a in targets])
        results = list(launch(args)) if len(outs) > 1 else [launch(args)]
        for index in staged:
            with np.errstate(all="ignore"):
                np.copyto(outs[index], results[index], casting="unsafe")
            results[index] = outs[index]
        return packed(results)

    return run


class Formula(Kernel):
    is_native = True

    def __init__(self, *variants: Variant) -> None:
        self.variants = variants

    def real_type(self, call: Call) -> DType:
        return np.dtype(_variant(self.variants, call).real)

    def plan(self, call: Call, out: Any) -> Plan:
        variant = _variant(self.variants, call)
        if variant.native is None:
            return super().plan(call, out)
        with _on_attributes(call):
            scalars = variant.scalars(*call.operands, *call.dims) if variant.scalars else ()
        length = _row_length(call)
        ports = _input_ports(call, updates_in_place=False)
        return _launch(call, out, variant.native, ports, scalars, 1 if length is None else length)

    def evaluate(
        self, call: Call, args: Sequence[Any], tangent: tuple[int, Any] | None = None
    ) -> Sequence[Any]:
        """With `tangent`, an argument's position and its tangent, this gives the results'."""
        info, variant = call.info, _variant(self.variants, call)
        real, has_rows = np.dtype(variant.real), _row_length(call) is not None

        def widened(index: int, value: Any) -> Any:
            """In the formula's types. A value without the core dimension gets an axis for it."""
            value = cast(value, real if is_float(value.dtype) else as_dtype(value.dtype))
            return value[..., None] if has_rows and not core_of(info.args[index].dims) else value

        values = [
            widened(index, value) if index in info._tensors and value is not None else value
            for index, value in enumerate(args)
        ]
        with _on_attributes(call):
            computed = variant.numpy(
                real.type, *values, *call.dims, *([widened(*tangent)] if tangent else ())
            )
            results = []
            for index, value in enumerate(computed):
                shape, is_row = call.result_shape(index), bool(core_of(info.returns[index].dims))
                assert shape is not None
                if has_rows and not is_row and value.ndim:
                    value = value[..., 0]
                if value.shape != shape:
                    value = np.broadcast_to(value, shape)
                dtype = call.result_dtypes[index]
                # A fresh array even where the formula only passes an argument on.
                value = (
                    cast(value, dtype) if isinstance(value, Traced) else np.array(value, dtype)[()]
                )
                results.append(value)
        return results


class CythonBody(Kernel):
    is_native = True

    def __init__(
        self,
        *variants: Variant,
        sequences: Mapping[str, str] | None = None,
        reference: NumpyBody | None = None,
    ) -> None:
        self.variants, self.sequences, self.reference = variants, sequences or {}, reference
        self.is_traceable = reference is not None

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        assert self.reference is not None
        return self.reference.evaluate(call, args)

    def plan(self, call: Call, out: Any, checked: bool = False) -> Plan:
        info, variant = call.info, _variant(self.variants, call)
        assert variant.scalars is not None
        ports = _input_ports(call, updates_in_place=True)
        sizes = dict(
            zip((*info._positions, *info._dimensions), (*call.operands, *call.dims), strict=True)
        )
        cores = [name for index in info._tensors for name in core_of(info.args[index].dims)]
        shapes = [int(name) if name.isdigit() else sizes[name] for name in cores]
        with _on_attributes(call):
            scalars, scratch = variant.scalars(*call.operands, *call.dims)
            scalars = [s if isinstance(s, float) else whole(s, "int64") for s in scalars]
            for name, dtype in self.sequences.items():
                items = np.array(sizes[name] or (), dtype)
                ports.append(Port(name, items.dtype, 1, fixed=items))
                shapes.append(len(items))
        for ret, core in zip(info.returns, call.result_cores, strict=True):
            shapes += () if ret.inplace else core
        work = [call.sizes_from(shape.__iter__, "a scratch array") for shape in scratch]
        shapes += [size for shape in work for size in shape]
        kernel = variant.checked if checked else variant.native
        work_sizes = [min(math.prod(shape), 2**62) for shape in work]
        return _launch(call, out, kernel, ports, [*scalars, *shapes], 1, work_sizes)


def whole(value: Any, dtype: str) -> Any:
    """A Python number that meets integers of `dtype`, where it must fit."""
    limits = np.iinfo(dtype)
    if value != int(value) or not limits.min <= value <= limits.max:
        raise ValueError(f"{value} meets {dtype} values, and does not fit in that type")
    return int(value)
