"""The ops behind NumPy's functions, in the array API standard. One table serves every framework.

A formula's NumPy form, a `numpy` body and a rule all come down to these ops.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.dtypes import DType
from ..._core.numpy_ops import UFUNCS
from .framework import Framework
from .ufuncs import any_ufunc, by_name

# The ops that may give a view of an argument.
VIEWS = frozenset({
    "astype", "broadcast_to", "conjugate", "copy", "full_like", "imag", "positive", "real",
    "reshape", "slice", "stop_gradient", "transpose", "ufunc", "unstack", "sum", "prod", "max",
    "min",
})  # fmt: skip


def _sum(on: Framework, x: Any, axes: tuple[int, ...], keepdims: bool, dtype: DType) -> Any:
    """Sums as the `_sum` op does.

    Floats accumulate in 64 bits, unless they have 32 or more and the sum is over the last axes.
    """
    exact = dtype.kind in "biu" or (dtype.itemsize > 2 and axes == tuple(range(-len(axes), 0)))
    total = dtype if exact else np.dtype(complex if dtype.kind == "c" else float)
    total = np.dtype(int) if dtype.kind == "b" else total
    return on.xp.sum(x, axis=axes, dtype=on.dtype(total), keepdims=keepdims)


def _forward(key: Sequence[Any], shape: Sequence[int]) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """A key with no negative step, as torch has none, and the result's axes that then run back."""
    sizes, plain, flipped = iter(shape), list[Any](), list[int]()
    for item in key:
        size = None if item is None else next(sizes)
        if isinstance(item, slice) and (item.step or 1) < 0 and size is not None:
            flipped.append(sum(each is None or isinstance(each, slice) for each in plain))
            steps = range(size)[item][::-1]
            item = slice(steps.start, steps.stop, steps.step) if steps else slice(0)
        plain.append(item)
    return (*plain, ...), tuple(flipped)


def _slice(on: Framework, x: Any, key: Sequence[Any]) -> Any:
    plain, flipped = _forward(key, x.shape)
    return on.xp.flip(x[plain], axis=flipped) if flipped else x[plain]


def _unslice(on: Framework, parts: Sequence[Any], keys: Sequence[Any], shape: Any) -> Any:
    whole = on.xp.zeros(shape, dtype=parts[0].dtype, device=on.device)
    for at, (part, key) in enumerate(zip(parts, keys, strict=True)):
        plain, flipped = _forward(key, shape)
        part = on.xp.flip(part, axis=flipped) if flipped else part
        whole = on.updated(whole, plain, part, at > 0, None)
    return whole


def _in_range(on: Framework, indices: Sequence[Any], shape: Sequence[int]) -> tuple[Any, Any]:
    """The nearest indices in range, and where those given are. They get a first axis of 1.

    torch would read an index of rank 0 on the host.
    """
    xp, nearest, inside = on.xp, [], []
    given = xp.broadcast_arrays(*(xp.astype(each, xp.int64) for each in indices))
    for index, size in zip(given, shape, strict=False):
        index = xp.where(index < 0, index + size, index)[None]
        nearest.append(xp.where(index < 0, 0, xp.where(index < size, index, size - 1)))
        inside.append(index == nearest[-1])
    return tuple(nearest), functools.reduce(xp.logical_and, inside)


def _gather(on: Framework, x: Any, indices: Sequence[Any]) -> Any:
    found = x[_in_range(on, indices, x.shape)[0]]
    return on.copy(found[0])


def _scatter_add(on: Framework, x: Any, indices: Sequence[Any], shape: tuple[int, ...]) -> Any:
    xp, (key, inside) = on.xp, _in_range(on, indices, shape)
    x = xp.where(inside[(..., *[None] * (len(shape) - len(key)))], x, xp.zeros_like(x))
    return on.updated(xp.zeros(shape, dtype=x.dtype, device=on.device), key, x, True, None)


def _fourier(name: str, on: Framework, x: Any, n: int, norm: str, dtype: DType) -> Any:
    return getattr(on.xp.fft, name)(x, n=n, norm=norm)


def _ordered(on: Framework, x: Any) -> Any:
    """torch cannot search bools, and its compiler fails on some reductions of them."""
    return on.xp.astype(x, on.xp.int32) if x.dtype == on.xp.bool else x


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(by_name, name) for name in (*UFUNCS, "real", "imag", "ldexp")},
    **{name: functools.partial(_fourier, name) for name in ("fft", "ifft", "rfft", "irfft")},
    "ufunc": any_ufunc,
    "where": lambda on, condition, a, b: on.xp.where(condition, a, b),
    "astype": lambda on, x, dtype: x,  # every result is cast
    "copy": lambda on, x: x,
    "stop_gradient": lambda on, x: x,
    "full_like": lambda on, x, fill: on.xp.broadcast_arrays(x, fill)[1],
    "reshape": lambda on, x, shape: on.xp.reshape(x, shape),
    "transpose": lambda on, x, axes: on.xp.permute_dims(x, axes),
    "broadcast_to": lambda on, x, shape: on.xp.broadcast_to(x, shape),
    "concatenate": lambda on, parts, axis: on.xp.concat(parts, axis=axis),
    "stack": lambda on, parts, axis: on.xp.stack(parts, axis=axis),
    "unstack": lambda on, x, axis: on.xp.unstack(x, axis=axis),
    "slice": _slice,
    "unslice": _unslice,
    "gather": _gather,
    "scatter_add": _scatter_add,
    "sum": _sum,
    "prod": lambda on, x, axes, keeps: on.xp.prod(x, axis=axes, dtype=x.dtype, keepdims=keeps),
    "max": lambda on, x, axes, keeps: on.xp.max(_ordered(on, x), axis=axes, keepdims=keeps),
    "min": lambda on, x, axes, keeps: on.xp.min(_ordered(on, x), axis=axes, keepdims=keeps),
    "argmax": lambda on, x: on.xp.argmax(_ordered(on, x), axis=-1),
    "argmin": lambda on, x: on.xp.argmin(_ordered(on, x), axis=-1),
    "argsort": lambda on, x: on.xp.argsort(_ordered(on, x), axis=-1, stable=True),
    "cumsum": lambda on, x: on.xp.cumulative_sum(x, axis=-1, dtype=x.dtype),
    "cumprod": lambda on, x: on.xp.cumulative_prod(x, axis=-1, dtype=x.dtype),
    "matmul": lambda on, a, b: on.xp.matmul(a, b),
    "solve": lambda on, a, b: on.xp.linalg.solve(*_stacked_alike(on, a, b)),
    "cholesky": lambda on, a: on.xp.linalg.cholesky(_from_lower_half(on, a)),
    "det": lambda on, a: on.xp.linalg.det(a),
    "slogdet": lambda on, a: on.xp.linalg.slogdet(a),
}


def _stacked_alike(on: Framework, *stacks: Any) -> list[Any]:
    """torch would take matrices of a lower rank for a stack of vectors."""
    loop = np.broadcast_shapes(*(each.shape[:-2] for each in stacks))
    return [on.xp.broadcast_to(each, (*loop, *each.shape[-2:])) for each in stacks]


def _from_lower_half(on: Framework, a: Any) -> Any:
    """NumPy reads only that half, and JAX would take the mean of both."""
    return on.xp.tril(a) + on.xp.conj(on.xp.tril(a, k=-1)).mT


def equivalent(name: str) -> Callable[..., Any] | None:
    """It takes the framework and the op's prepared arguments. Its result may still need a cast."""
    return _FUNCTIONS.get(name)
