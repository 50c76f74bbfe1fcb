"""Ops with core dimensions on xarray's arrays. Elementwise ops go by `__array_ufunc__` alone."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from .._calls.axis_names import nothing_is_named
from .._core.foreign import described, library_of
from .._core.info import Return, core_of, loops
from .._engine import packed
from .bound import BoundOp

_Names = tuple[Hashable, ...]


def apply(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    info = bound.op.info
    cores = [core_of(arg.dims) for arg in bound.parameters]
    for position, value in enumerate(tensors):
        _check(bound, position, value, len(cores[position]))
    along = _along(bound, tensors) if info.along and any(cores) else None
    inputs = [_core_names(bound, at, value, along) for at, value in enumerate(tensors)]
    known = _names_by_dimension(bound, cores, inputs)
    outputs = [_result_names(ret, known) for ret in info.returns]
    last = bound.along_last_axis()

    def run(*arrays: Any) -> Any:
        if info.along:  # `along` needs equal ranks, and xarray leaves out leading axes of size 1
            dims = (arg.dims for arg in bound.parameters)
            pairs = [(a, loops(d) and core_of(d)) for a, d in zip(arrays, dims, strict=True)]
            rank = max((a.ndim for a, grows in pairs if grows), default=0)
            arrays = tuple(a[(None,) * (rank - a.ndim)] if grows else a for a, grows in pairs)
        return last(*arrays)

    try:
        # Any other join would change the rows, and so every result in them.
        results = xr.apply_ufunc(
            run, *tensors, input_core_dims=inputs, output_core_dims=outputs, join="exact",
            dask="allowed",
        )  # fmt: skip
    except ValueError as error:
        if not str(error).startswith(f"{info.name}: "):
            error.add_note(f"{info.name} has core dimensions, so labels must match; see xr.align")
        raise
    only = [name for names in known.values() for name in names]
    finished = []
    for result, names in zip(results if bound.nout > 1 else [results], outputs, strict=True):
        if len(only) == len(names) == 1 and names[0] != only[0]:
            result = _renamed(result, names[0], only[0])
        if along is not None:
            first = next(value for value, own in zip(tensors, inputs, strict=True) if own)
            order = (name for name in first.dims if name in result.dims)
            result = result.transpose(..., *order)
        finished.append(result)
    return packed(finished)


def _is_labelled(value: Any) -> bool:
    return library_of(value) == "xarray"


def _check(bound: BoundOp, position: int, value: Any, core_rank: int) -> None:
    what = bound.label(position)
    if not _is_labelled(value):
        if np.ndim(value) > core_rank:
            raise TypeError(
                f"{what} has loop dimensions without names, beside an xarray argument; "
                "make it a DataArray"
            )
    elif not isinstance(value, xr.DataArray | xr.Variable):
        raise TypeError(
            f"{what} is {described(value)}, which has no dimensions of its own to find the core "
            "ones among; pass a DataArray or a Dataset"
        )
    if np.ndim(value) < core_rank:
        dims = ", ".join(bound.parameters[position].dims or ())
        raise ValueError(f"{what} must have the shape [{dims}], not {np.shape(value)}")


def _along(bound: BoundOp, tensors: Sequence[Any]) -> Hashable | None:
    """The name of the dimension that `along` gives. None for an axis of a plain array."""
    info, leader = bound.op.info, tensors[bound.leader]
    if (name := bound.axis_name) is not None:
        pairs = zip(bound.parameters, tensors, strict=True)
        if not any(core_of(arg.dims) and _is_labelled(value) for arg, value in pairs):
            raise nothing_is_named(info, name)
        return name
    if not -leader.ndim <= bound.axis < leader.ndim:
        raise ValueError(
            f"{bound.label(bound.leader)} has rank {leader.ndim}, and '{info.along}' must name "
            f"one of its axes, not {bound.axis}"
        )
    return leader.dims[bound.axis] if _is_labelled(leader) else None


def _core_names(bound: BoundOp, position: int, value: Any, along: Hashable | None) -> _Names:
    arg, what = bound.parameters[position], bound.label(position)
    if not _is_labelled(value) or not core_of(arg.dims):
        return ()
    if along is not None and along not in value.dims:
        raise ValueError(f"{what} must have the dimension {along!r}, but has {value.dims}")
    if along is None and bound.op.info.along and value.ndim > 1:
        raise ValueError(f"{what} must have rank 1, like the plain array that the axis counts on")
    names: _Names = value.dims[-len(core_of(arg.dims)) :] if along is None else (along,)
    chunks = dict(zip(value.dims, value.chunks or (), strict=False))
    if split := [name for name in names if len(chunks.get(name, ())) > 1]:
        raise ValueError(
            f"{what} has {len(chunks[split[0]])} chunks along {split[0]!r}, a core dimension, "
            f"which the op needs whole; pass {arg.name}.chunk({dict.fromkeys(split, -1)})"
        )
    return names


def _names_by_dimension(
    bound: BoundOp, cores: Sequence[tuple[str, ...]], inputs: Sequence[_Names]
) -> dict[str, set[Hashable]]:
    """What the arrays call each dimension of the spec. In [n, n] it has two names."""
    known: dict[str, set[Hashable]] = {}
    for position, (core, names) in enumerate(zip(cores, inputs, strict=True)):
        for dimension in core if names else ():
            own = {name for name, each in zip(names, core, strict=True) if each == dimension}
            earlier = known.setdefault(dimension, own)
            if not (own <= earlier or earlier <= own):
                raise ValueError(
                    f"{bound.label(position)} has {listed(own)} as the core dimension "
                    f"{dimension}, where an earlier argument has {listed(earlier)}; core "
                    "dimensions come last, so transpose or rename one of them"
                )
            earlier |= own
    return known


def listed(names: set[Hashable]) -> str:
    return " and ".join(sorted(map(repr, names)))


def _result_names(ret: Return, known: dict[str, set[Hashable]]) -> _Names:
    """The names of a result's core dimensions.

    A dimension keeps an argument's name and labels only if it is certainly that argument's.
    """
    core = core_of(ret.dims)
    found = [
        known.get(dimension, set()) if dimension.isidentifier() else set() for dimension in core
    ]
    return tuple(
        next(iter(names)) if len(names) == found.count(names) == 1 else f"{ret.name}_dim_{axis}"
        for axis, names in enumerate(found)
    )


def _renamed(result: Any, old: Hashable, new: Hashable) -> Any:
    if isinstance(result, xr.DataArray):
        return result.rename({old: new})
    return xr.Variable(
        [new if name == old else name for name in result.dims], result.data, result.attrs
    )
