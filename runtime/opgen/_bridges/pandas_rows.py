"""Ops with a core dimension on pandas objects, whose labels go to the results and never align."""

from __future__ import annotations

import enum
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._calls.arguments import unsupported_dtype
from .._core.dtypes import is_numeric
from .._core.foreign import described, library_of, refusal
from .._core.info import LOOP, Return, core_of, loops
from .._engine import packed
from .bound import BoundOp
from .pandas import NULLABLE, fault

_AXES = {"index": 0, "columns": 1}
_EXACT_IN_A_FLOAT = 2**53


class _Axis(NamedTuple):
    """The labels of one dimension of the spec, and the first tensor that has them."""

    labels: Any
    owner: Any
    position: int


class _Storage(enum.IntEnum):
    """The families of pandas' dtypes. A result is in the last one that an argument has."""

    NUMPY = enum.auto()
    ARROW = enum.auto()
    NULLABLE = enum.auto()


class _Numbers(NamedTuple):
    """A plain array that the op gets or gives, and how pandas holds it."""

    array: Any
    storage: _Storage = _Storage.NUMPY


def apply(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    for position, value in enumerate(tensors):
        _check(bound, position, value, tensors)
    bound = _with_numbered_axis(bound, tensors)
    frames = [value for value in tensors if isinstance(value, pd.DataFrame)]
    core_axis = bound.axis % 2 if frames else 0  # the op itself refuses one out of range
    if core_axis and _is_a_trial_of_transform():
        raise TypeError("groupby.transform works down each column")
    axes = _labelled_axes(bound, tensors, core_axis)
    _check_loops(bound, tensors, axes, core_axis)
    if core_axis or all(map(_has_one_plain_dtype, frames)):
        parts = [_run(bound, [_numbers(bound.label(at), v) for at, v in enumerate(tensors)])]
        order = None
    else:
        parts, order = _run_by_dtype(bound, tensors, frames[0].shape[1])
    results = []
    for ret, pieces in zip(bound.op.info.returns, zip(*parts, strict=True), strict=True):
        if frames and loops(ret.dims):
            results.append(_for_frame(ret, pieces, order, axes, core_axis, frames[0]))
        else:
            results.append(_for_series(ret, pieces[0], axes))
    return packed(results)


def _is_labelled(value: object) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def _check(bound: BoundOp, position: int, value: Any, tensors: Sequence[Any]) -> None:
    what, arg = bound.label(position), bound.parameters[position]
    core_rank, library = len(core_of(arg.dims)), library_of(value)
    if library not in ("", "pandas"):
        raise refusal(what, value, "beside a pandas argument")
    if library and not any(map(_is_labelled, tensors)):
        raise refusal(what, value, "but an op with core dimensions takes a Series")
    if library and core_rank > 1:
        raise refusal(what, value, f"but has {core_rank} core dimensions")
    if isinstance(value, pd.DataFrame) and not (bound.op.info.along and core_rank):
        why = "but no `along` attribute says which of its axes is a core dimension"
        raise TypeError(f"{what} is {described(value)}, {why}; use its .apply, or its .to_numpy()")


def _with_numbered_axis(bound: BoundOp, tensors: Sequence[Any]) -> BoundOp:
    if (name := bound.axis_name) is None:
        return bound
    has_frame = any(isinstance(value, pd.DataFrame) for value in tensors)
    names = [*_AXES][: 1 + has_frame]
    if name not in names:
        raise ValueError(
            f"{bound.op.info.name}: '{bound.op.info.along}' is {name!r}, but a "
            f"{'DataFrame' if has_frame else 'Series'} has only {' and '.join(map(repr, names))}"
        )
    return bound.along_axis(_AXES[name])


def _is_a_trial_of_transform() -> bool:
    """Whether `DataFrameGroupBy.transform` is trying the op on a whole group.

    If that gives what the first group's columns gave one by one, it hands over all other groups
    whole. An op along the last axis would then work across the columns, unnoticed: a first group
    of zeros is enough. An error makes pandas stay with the columns.
    """
    return any(
        frame.f_code.co_name == "_choose_path" and frame.f_globals["__name__"].startswith("pandas.")
        for frame, _ in traceback.walk_stack(None)
    )


def _labelled_axes(bound: BoundOp, tensors: Sequence[Any], core_axis: int) -> dict[str, _Axis]:
    """The labels of each core dimension, and under LOOP those of a frame's other axis."""
    found: dict[str, _Axis] = {}
    for position, (arg, value) in enumerate(zip(bound.parameters, tensors, strict=True)):
        if not _is_labelled(value):
            continue
        dimension = [*core_of(arg.dims), LOOP][0]
        own = {dimension: value.index}
        if value.ndim == 2:
            own = {dimension: value.axes[core_axis], LOOP: value.axes[1 - core_axis]}
        for name, labels in own.items():
            first = found.setdefault(name, _Axis(labels, value, position))
            if not labels.equals(first.labels):
                raise ValueError(
                    f"{bound.label(position)} must have the labels of "
                    f"'{bound.parameters[first.position].name}', in the same order, but "
                    f"{_difference(labels, first.labels)}; use .align or .reindex first"
                )
    return found


def _difference(labels: Any, wanted: Any) -> str:
    if len(labels) != len(wanted):
        return f"has {len(labels)} for its {len(wanted)}"
    low, high = 0, len(labels)  # bisects, since only `equals` knows NaN and all kinds of index
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if labels[:middle].equals(wanted[:middle]) else (low, middle)
    return f"has {labels[low:high].tolist()} for its {wanted[low:high].tolist()}"


def _loop_shape(bound: BoundOp, position: int, value: Any, core_axis: int) -> tuple[int, ...]:
    shape, core_rank = np.shape(value), len(core_of(bound.parameters[position].dims))
    if bound.op.info.along and core_rank and len(shape) == 2:
        return (shape[1 - core_axis],)
    return tuple(shape[: max(len(shape) - core_rank, 0)])


def _check_loops(
    bound: BoundOp, tensors: Sequence[Any], axes: dict[str, _Axis], core_axis: int
) -> None:
    """Refuses loop dimensions other than a frame's, for which a result would have no labels."""
    has_frame = any(isinstance(value, pd.DataFrame) for value in tensors)
    for position, value in enumerate(tensors):
        if not (loop := _loop_shape(bound, position, value, core_axis)):
            continue
        if not has_frame:
            raise TypeError(
                f"{bound.label(position)} has the loop dimensions {loop}, for which a Series has "
                "no place; pass plain arrays, from .to_numpy()"
            )
        if loop not in ((1,), (count := len(axes[LOOP].labels),)):
            raise ValueError(
                f"{bound.label(position)} must broadcast to the DataFrame's {count} "
                f"{'rows' if core_axis else 'columns'}, but has the loop dimensions {loop}"
            )


def _has_one_plain_dtype(frame: Any) -> bool:
    dtypes = set(frame.dtypes)
    return len(dtypes) < 2 and all(isinstance(d, np.dtype) and is_numeric(d) for d in dtypes)


def _numbers(what: str, value: Any) -> _Numbers:
    """A missing value becomes NaN, so that an op treats both kinds of column alike."""
    if not library_of(value):
        return _Numbers(value)
    if isinstance(value, pd.DataFrame):
        if _has_one_plain_dtype(value):
            return _Numbers(value.to_numpy())
        return _side_by_side(_columns(what, value))
    if isinstance(value, pd.MultiIndex):
        raise unsupported_dtype(what, value.dtype)
    values = getattr(value, "array", value)
    if why := fault(values, beside_frame=False):
        raise TypeError(f"{what} {why}")
    if not isinstance(values, NULLABLE):
        if not is_numeric((array := np.asarray(values)).dtype):
            raise unsupported_dtype(what, value.dtype)
        is_arrow = isinstance(values.dtype, pd.ArrowDtype)
        return _Numbers(array, _Storage.ARROW if is_arrow else _Storage.NUMPY)
    dtype = values.dtype.numpy_dtype
    if not values.isna().any():
        return _Numbers(values.to_numpy(dtype), _Storage.NULLABLE)
    array = values.to_numpy(dtype if dtype.kind == "f" else np.float64, na_value=np.nan)
    if dtype.kind == "b" or (dtype.kind != "f" and (abs(array) >= _EXACT_IN_A_FLOAT).any()):
        raise TypeError(
            f"{what} has missing values, which an op gets as NaN, and floats would misstate these "
            f"{values.dtype} values; use .fillna, or convert it to Float64"
        )
    return _Numbers(array, _Storage.NULLABLE)


def _columns(what: str, frame: Any) -> list[_Numbers]:
    return [_numbers(f"{what} in the column {name!r}", each) for name, each in frame.items()]


def _side_by_side(columns: Sequence[_Numbers]) -> _Numbers:
    array = np.stack([column.array for column in columns]).T
    return _Numbers(array, max(column.storage for column in columns))


def _run(bound: BoundOp, operands: Sequence[_Numbers]) -> list[_Numbers]:
    found = bound(*(operand.array for operand in operands))
    storage = max(operand.storage for operand in operands)
    return [_Numbers(each, storage) for each in (found if bound.nout > 1 else [found])]


def _run_by_dtype(
    bound: BoundOp, tensors: Sequence[Any], count: int
) -> tuple[list[list[_Numbers]], Any]:
    """Calls the op once for each kind of column, so that each keeps its own dtype format.

    Gives each call's results, and the order that puts their columns back.
    """
    columns = {
        at: _columns(bound.label(at), value)
        for at, value in enumerate(tensors)
        if isinstance(value, pd.DataFrame)
    }
    others = {at: _numbers(bound.label(at), v) for at, v in enumerate(tensors) if at not in columns}
    groups: dict[object, list[int]] = {}
    for place, alike in enumerate(zip(*columns.values(), strict=True)):
        groups.setdefault(tuple((c.array.dtype, c.storage) for c in alike), []).append(place)

    def part(position: int, places: list[int]) -> _Numbers:
        if position in columns:
            return _side_by_side([columns[position][place] for place in places])
        array, storage = others[position]
        is_split = _loop_shape(bound, position, array, 0) == (count,)
        return _Numbers(array[..., places] if is_split else array, storage)

    parts = [_run(bound, [part(at, g) for at in range(len(tensors))]) for g in groups.values()]
    return parts, np.argsort(np.concatenate([*groups.values()]))


def _values(array: Any, storage: _Storage) -> Any:
    """A vector as pandas is to hold it. In a nullable dtype, NaN is missing again."""
    is_float = array.dtype.name in ("float32", "float64")
    if storage is _Storage.NUMPY or not (is_float or array.dtype.kind in "biu"):
        return array
    if storage is _Storage.ARROW:
        return pd.array(array, f"{array.dtype.name}[pyarrow]")
    return pd.arrays.FloatingArray(array, np.isnan(array)) if is_float else pd.array(array)


def _for_series(ret: Return, result: _Numbers, axes: dict[str, _Axis]) -> Any:
    """A result with no loop dimension.

    A vector with no labels stays a plain array: pandas would align a new index with the old one.
    """
    core, array = core_of(ret.dims), np.asarray(result.array)
    if not core:
        return _values(array.reshape(1), result.storage)[0]
    if len(core) > 1 or core[0] not in axes:
        return array
    labels, model, _ = axes[core[0]]
    make = model._constructor if model.ndim == 1 else model._constructor_sliced
    return make(_values(array, result.storage), index=labels, copy=False).__finalize__(model)


def _for_frame(
    ret: Return,
    pieces: Sequence[_Numbers],
    order: Any,
    axes: dict[str, _Axis],
    core_axis: int,
    model: Any,
) -> Any:
    """A result with a value or a vector for each row or column. `pieces` hold some columns each."""
    core, others = core_of(ret.dims), axes[LOOP].labels
    if not core:
        storage = max(piece.storage for piece in pieces)
        whole = pieces[0].array
        if order is not None:
            whole = np.concatenate([piece.array for piece in pieces])[order]
        return model._constructor_sliced(_values(whole, storage), others).__finalize__(model)
    if order is None and pieces[0].storage is _Storage.NUMPY:
        frame = model._constructor(pieces[0].array, copy=False)
    else:
        columns = [_values(each, p.storage) for p in pieces for each in p.array.T]
        columns = columns if order is None else [columns[place] for place in order]
        frame = model._constructor(dict(enumerate(columns)), index=range(len(pieces[0].array)))
    own = axes[core[0]].labels if core[0] in axes else pd.RangeIndex(frame.shape[core_axis])
    frame.index, frame.columns = (others, own) if core_axis else (own, others)
    return frame.__finalize__(model)
