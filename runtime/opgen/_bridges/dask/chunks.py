"""Ops on Dask arrays: a task for each chunk, with shapes and dtypes from inference."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.chunk_types import is_valid_array_chunk
from dask.base import tokenize

from ..._calls.arguments import is_weak, unsupported_dtype
from ..._calls.call import Call
from ..._core.dims import Dim, broadcast_shapes
from ..._core.dtypes import DType, as_dtype, is_numeric
from ..._core.foreign import described, is_masked, library_of, refusal
from ..._core.info import core_of
from ..._core.labels import has_effects
from ..._core.tensor_spec import Shaped
from ..._core.trees import leaves
from ..._engine import packed
from ..._kernels.threads import on_one_thread
from ..._transforms.inference import abstractly, declared_dtype
from ..bound import BoundOp


class _Task:
    """Runs an op on chunks. It holds the scalars itself, so that Python's are not made arrays."""

    def __init__(self, bound: BoundOp, scalars: Sequence[Any]) -> None:
        self.bound, self.scalars = bound, scalars

    def __call__(self, *chunks: Any) -> Any:
        remaining = iter(chunks)
        with on_one_thread():
            return self.bound(*(next(remaining) if each is None else each for each in self.scalars))

    def __dask_tokenize__(self) -> str:
        """The task's identity for Dask, with the signs of floats, since a NaN's text has none."""
        held = self.bound.template, self.scalars
        signs = [math.copysign(1, v) for v in leaves(held) if isinstance(v, float | np.floating)]
        return str(tokenize(self.bound.op.home, held, signs))


def is_array(value: object) -> bool:
    return isinstance(value, da.Array)


def shape_of(array: Any) -> Shaped:
    """The shape and dtype of an array, which may be a Dask array with unknown sizes."""
    if not is_numeric(array.dtype):
        raise unsupported_dtype(described(array), array.dtype)
    sizes = tuple(Dim.named() if math.isnan(size) else int(size) for size in array.shape)
    return Shaped(sizes, as_dtype(array.dtype))


def apply(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    if not all(library_of(v) in ("", "dask") or is_valid_array_chunk(v) for v in tensors):
        return NotImplemented  # another wrapper may hold Dask arrays, so let it go first
    for position, value in enumerate(tensors):
        _check(bound, position, value)
    operands = [value if is_weak(value) else shape_of(value) for value in tensors]
    call = Call(bound.op, bound.arguments(operands))
    dtypes, cores = _result_dtypes(bound, call, operands), call.result_cores
    loop, pairs = _indexed(bound, call, tensors)
    task = _Task(bound.along_last_axis(), [v if _is_scalar(v) else None for v in tensors])
    name = f"{call.info.name.strip('_')}-{tokenize(task, *pairs)}"
    masked = any(is_masked(array._meta) for array in pairs[::2])

    def layer(function: Any, inputs: Sequence[Any], name: str, index: int | None) -> Any:
        """A blockwise array for the return at `index`; with None, one of tuples of all returns."""
        core = () if index is None else cores[index]
        new = {f"new{at}": math.nan if isinstance(n, Dim) else n for at, n in enumerate(core)}
        meta = (np.ma if masked else np).zeros((0,) * (len(loop) + len(new)), dtypes[index or 0])
        return da.blockwise(
            function, (*loop, *new), *inputs, name=name, new_axes=new, concatenate=True, meta=meta
        )

    if bound.nout == 1:
        results = [layer(task, pairs, name, 0)]
    else:
        tuples = layer(task, pairs, name, None)
        results = [
            layer(operator.getitem, (tuples, loop, index, None), f"{ret.name}-{name}", index)
            for index, ret in enumerate(call.info.returns)
        ]
    return packed([
        da.moveaxis(result, -1, call.axis) if call.is_placed(index) else result
        for index, result in enumerate(results)
    ])  # fmt: skip


def _is_scalar(value: Any) -> bool:
    return is_weak(value) or isinstance(value, np.generic)


def _check(bound: BoundOp, position: int, value: Any) -> None:
    what = bound.label(position)
    if library_of(value) == "dask":
        if not is_array(value):
            raise TypeError(f"{what} is {described(value)}; of Dask's collections, pass arrays")
        if has_effects(bound.op.info):
            why = "but the op draws random numbers or has other effects, which chunks would repeat"
            raise refusal(what, value, why)
        if not is_numeric(value.dtype):
            raise unsupported_dtype(what, value.dtype)
    if is_masked(getattr(value, "_meta", value)) and not bound.op.is_elementwise:
        raise TypeError(f"{what} is a masked array, which needs an elementwise op; fill it first")


def _result_dtypes(bound: BoundOp, call: Call, operands: Sequence[Any]) -> list[DType]:
    dtypes = [declared_dtype(call, index) for index in range(bound.nout)]
    if all(dtype is not None for dtype in dtypes):
        return dtypes
    _, results = abstractly(lambda *values: bound.op.bind(*bound.arguments(values)), *operands)
    return [result.dtype for result in results]


def _indexed(
    bound: BoundOp, call: Call, tensors: Sequence[Any]
) -> tuple[tuple[str, ...], list[Any]]:
    """The names of the loop axes, and the arguments for `da.blockwise`.

    Those are each array, with its core axes last, followed by the names of its axes.
    """
    pairs: list[Any] = []
    loop_shapes = []
    for position, (arg, value) in enumerate(zip(bound.parameters, tensors, strict=True)):
        if _is_scalar(value):
            continue
        array = value if is_array(value) else da.from_array(value, -1, asarray=False)
        core, moved = core_of(arg.dims), call.info._positions[arg.name] in call.moved
        depth = array.ndim - len(core)
        axes = [array.ndim + call.axis] if moved else range(depth, array.ndim)
        if split := [axis for axis in axes if array.numblocks[axis] > 1]:
            raise ValueError(
                f"{bound.label(position)} has {array.numblocks[split[0]]} chunks along axis "
                f"{split[0]}, a core dimension, which the op needs whole; "
                f"pass {arg.name}.rechunk({dict.fromkeys(split, -1)})"
            )
        array = da.moveaxis(array, call.axis, -1) if moved else array
        loop_shapes.append(shape_of(array).shape[:depth])
        pairs += array, (*_loop_names(depth), *(f"core{position}_{axis}" for axis in axes))
    try:
        return _loop_names(len(broadcast_shapes(*loop_shapes))), pairs
    except ValueError:  # with `vmap: elementwise`, no rule has checked it
        raise call.error(f"the tensors must broadcast; got {call}") from None


def _loop_names(depth: int) -> tuple[str, ...]:
    return tuple(f"loop{axis}" for axis in range(-depth, 0))
