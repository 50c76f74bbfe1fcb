"""`opgen.shard`: a task for each chunk, with the results' shapes and dtypes from inference."""

from __future__ import annotations

import math
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from ..._calls.arguments import is_weak, shown
from ..._calls.op import Op
from ..._core.dims import Dim, TraceError, differ
from ..._core.dtypes import as_dtype
from ..._core.foreign import as_plain, is_masked
from ..._core.tensor_spec import Shaped, shaped
from ..._core.trace import Traced
from ..._core.trees import filled, leaves, matched, replaced
from ..._kernels.threads import on_one_thread
from ..._transforms.inference import abstractly
from .chunks import is_array, shape_of

_SHARDED = "sharded"  # the name under which Dask knows the sharded axis


class _Task:
    """Calls the function on chunks, which take the `places` among the leaves of its arguments."""

    def __init__(self, f: Callable[..., Any], arguments: Any, places: Sequence[int]) -> None:
        self.f, self.places = f, places
        self.arguments = self.with_arrays(arguments, [...] * len(places))
        self.dtypes: list[Any] = []  # of the results

    def with_arrays(self, arguments: Any, arrays: Sequence[Any]) -> Any:
        return filled(arguments, replaced(leaves(arguments), self.places, arrays))

    def apply(self, *arrays: Any) -> Any:
        args, kwargs = self.with_arrays(self.arguments, arrays)
        return self.f(*args, **kwargs)

    def __call__(self, *chunks: Any) -> tuple[Any, ...]:
        with on_one_thread():
            results = [*map(np.asarray, leaves(self.apply(*map(_read_only, chunks))))]
        if (dtypes := [as_dtype(result.dtype) for result in results]) != self.dtypes:
            raise TypeError(
                f"shard: inference gave the dtypes {[*map(str, self.dtypes)]}, but a chunk gives "
                f"{[*map(str, dtypes)]}; end the function with astype"
            )
        return tuple(r.astype(to, copy=False) for r, to in zip(results, dtypes, strict=True))


def _read_only(chunk: Any) -> Any:
    """A read-only view of a chunk, which other tasks, or a rerun of this one, may need."""
    view = np.asarray(chunk).view()
    view.flags.writeable = False
    return view


def _axis(axis: Any, ndim: int, name: str, what: str) -> int:
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise TypeError(f"shard: {name} holds ints and None, not {axis!r}")
    if not -ndim <= axis < ndim:
        advice = "; give it one with [None] or keepdims=True" * (name == "out_axes" and not ndim)
        raise ValueError(f"shard: {name} is {axis}, for {what} of rank {ndim}{advice}")
    return int(axis % ndim)


def _array(value: Any, axis: Any) -> Any:
    """The argument as an array, or None for one that is passed on as it is."""
    if isinstance(value, Traced):
        raise TraceError(f"shard cannot run under {value.owner.name}; put shard outermost")
    value = value if is_array(value) else as_plain(value, "shard: an argument")
    if is_masked(getattr(value, "_meta", value)):
        raise TypeError("shard: an argument is a masked array; fill it first")
    if is_array(value) or isinstance(value, np.ndarray):
        return value
    if axis is not None:
        raise ValueError(
            f"shard: cannot split {shown(value)}; give None for it in in_axes, or use a keyword"
        )
    return None


def _aligned(arrays: Sequence[Any], axes: Sequence[int | None]) -> tuple[list[Any], Any]:
    """The arrays as Dask arrays chunked like the first sharded one, and those chunks' sizes."""
    sharded = [(a, axis) for a, axis in zip(arrays, axes, strict=True) if axis is not None]
    parts = next((a.chunks[axis] for a, axis in sharded if is_array(a)), None)
    if parts is None:
        raise TypeError("shard: in_axes must split at least one Dask array")
    lengths = [array.shape[axis] for array, axis in sharded]
    if len(sharded) > 1 and any(map(math.isnan, lengths)):
        raise ValueError("shard: cannot line up chunks of unknown size; call compute_chunk_sizes()")
    if len(set(lengths)) > 1:
        raise ValueError(f"shard: the sharded axes must have one size, not {lengths}")
    found = []
    for array, axis in zip(arrays, axes, strict=True):
        if not is_array(array):
            chunks = tuple(parts if at == axis else -1 for at in range(array.ndim))
            array = da.from_array(array, chunks, name=False)
        elif axis is not None and len(sharded) > 1:
            array = array.rechunk({axis: parts})
        found.append(array)
    return found, parts


def _chunk(array: Any, axis: int | None, size: int | None) -> Any:
    """What inference gets for one chunk of `array`.

    An unsharded NumPy array keeps its values, which may decide a size or an `if`.
    """
    if axis is None:
        return shape_of(array) if is_array(array) else array
    whole, own = shape_of(array), Dim.named(_SHARDED) if size is None else size
    return Shaped((*whole.shape[:axis], own, *whole.shape[axis + 1 :]), whole.dtype)


def _inferred(task: _Task, arrays: Sequence[Any], axes: Sequence[int | None], size: Any) -> Any:
    """The function's results for chunks of one size."""
    chunks = [_chunk(array, axis, size) for array, axis in zip(arrays, axes, strict=True)]
    try:
        trace, results = abstractly(task.apply, *chunks)
    except TraceError as error:
        error.add_note("shard infers the results of its function; opgen.Morph can declare them.")
        raise
    for op in trace.calls:
        if isinstance(op, Op) and op.info._written:
            raise TraceError(f"shard: {op.info.name} works in place, and chunks cannot be changed")
    if not leaves(results):
        raise TypeError("shard: the function must return arrays, or nothing would ever run it")
    return filled(results, map(_described, leaves(results)))


def _described(result: Any) -> Shaped:
    if is_weak(result) and not isinstance(result, Traced):
        result = np.asarray(getattr(result, "stand_in", result))
    if not isinstance(result, np.ndarray | np.generic | Traced):
        raise TypeError(f"shard: the function must return arrays, not {shown(result)}")
    if shaped(result).sizes is None:
        raise TraceError("shard: inference cannot tell the rank of a result")
    return shaped(result)


def _for_dask(size: Any) -> Any:
    return math.nan if isinstance(size, Dim) else size


def _shared(results: list[tuple[Any, ...]], index: int) -> Any:
    first, *others = (result[index] for result in results)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise ValueError("shard: out_axes is None for a result that differs between the chunks")
    return first


def _joined(tuples: Any, index: int, models: Sequence[Shaped], axis: Any) -> Any:
    """The Dask array of the result at `index`, whose chunks have the shapes of `models`."""
    first = models[0]
    if axis is not None:
        axis = _axis(axis, first.ndim, "out_axes", "a result")
    for model in dict.fromkeys(models):
        pairs = enumerate(zip(first.shape, model.shape, strict=False))
        differs = any(differ(*sizes) for at, sizes in pairs if at != axis)
        if differs or (model.ndim, model.dtype) != (first.ndim, first.dtype):
            raise ValueError(f"shard: chunks give {first} and {model}, which out_axes cannot join")
    new = {f"new{at}": _for_dask(size) for at, size in enumerate(first.shape) if at != axis}
    sizes = {} if axis is None else {_SHARDED: tuple(_for_dask(m.shape[axis]) for m in models)}
    return da.blockwise(
        _shared if axis is None else operator.getitem,
        tuple(_SHARDED if at == axis else f"new{at}" for at in range(first.ndim)),
        *(tuples, (_SHARDED,), index, None),
        name=f"result{index}-{tuples.name}",
        new_axes=new,
        adjust_chunks=sizes,
        align_arrays=False,
        meta=np.zeros((0,) * first.ndim, first.dtype),
    )


def call(f: Callable[..., Any], in_axes: Any, out_axes: Any, args: Any, kwargs: Any) -> Any:
    values = leaves((args, kwargs))
    given = matched(args, in_axes, "shard: in_axes", prefix=True) + [None] * len(leaves(kwargs))
    found = {at: a for at, a in enumerate(map(_array, values, given)) if a is not None}
    axes = [
        None if given[at] is None else _axis(given[at], array.ndim, "in_axes", "an array")
        for at, array in found.items()
    ]
    arrays, parts = _aligned([*found.values()], axes)
    task = _Task(f, (args, kwargs), [*found])
    sizes = [None if math.isnan(part) else int(part) for part in parts]
    inferred = {n: _inferred(task, [*found.values()], axes, n) for n in dict.fromkeys(sizes)}
    results = inferred[sizes[0]]
    task.dtypes = [result.dtype for result in leaves(results)]
    pairs: list[Any] = []
    for number, (array, axis) in enumerate(zip(arrays, axes, strict=True)):
        names = (_SHARDED if at == axis else f"whole{number}_{at}" for at in range(array.ndim))
        pairs += array, tuple(names)
    # The name is new each time, since a function may read more than its arguments.
    name, meta = f"shard-{uuid.uuid4().hex}", np.zeros(0)
    tuples = da.blockwise(
        task, (_SHARDED,), *pairs, name=name, concatenate=True, align_arrays=False, meta=meta
    )
    by_size = {size: matched(results, each, "shard: a result") for size, each in inferred.items()}
    places = enumerate(matched(results, out_axes, "shard: out_axes", prefix=True))
    return filled(
        results, [_joined(tuples, i, [by_size[size][i] for size in sizes], at) for i, at in places]
    )
