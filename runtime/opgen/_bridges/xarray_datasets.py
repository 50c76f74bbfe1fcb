"""Ops with core dimensions on xarray's Datasets, one variable at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from .._core.info import Return, core_of
from .._engine import packed
from . import xarray as arrays
from .bound import BoundOp


def apply(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    places = [at for at, value in enumerate(tensors) if isinstance(value, xr.Dataset)]
    if not places:
        return arrays.apply(bound, tensors)
    model = tensors[places[0]]
    for at in places[1:]:
        if odd := set(tensors[at].data_vars) ^ set(model.data_vars):
            raise ValueError(
                f"{bound.label(at)} must have the variables of "
                f"'{bound.parameters[places[0]].name}', but only one has {arrays.listed(odd)}"
            )
    leads = bound.leader in places
    model = tensors[bound.leader] if leads else model
    names = _core_names(bound, model) if leads else ()
    found = {
        key: _of_variable(bound, tensors, key)
        for key, variable in model.data_vars.items()
        if set(names) <= set(variable.dims)  # the others stay, as in xarray's own methods
    }
    options = xr.get_options()  # type: ignore[no-untyped-call]
    attrs = None if options["keep_attrs"] is False else model.attrs
    results = []
    for index, ret in enumerate(bound.op.info.returns):
        variables = {key: found[key][index] if key in found else model[key].copy() for key in model}
        result = xr.Dataset(variables, attrs=attrs)
        if leads:
            lasting = _lasting_coords(bound, ret, model, names) if found else model.coords
            result = result.assign_coords(lasting)
        results.append(result)
    return packed(results)


def _of_variable(bound: BoundOp, tensors: Sequence[Any], key: Hashable) -> Sequence[Any]:
    try:
        found = arrays.apply(bound, [v[key] if isinstance(v, xr.Dataset) else v for v in tensors])
    except (TypeError, ValueError) as error:
        error.add_note(f"in the Dataset's variable {key!r}")
        raise
    return [*found] if bound.nout > 1 else [found]


def _core_names(bound: BoundOp, dataset: Any) -> tuple[Hashable, ...]:
    """The core dimensions of a Dataset, whose own dimensions have no order.

    They are those that an axis points to in every variable that has them.
    """
    what, along = bound.label(bound.leader), bound.op.info.along
    if (name := bound.axis_name) is not None:
        if name not in dataset.dims:
            raise ValueError(f"{what} must have the dimension {name!r}, but has {(*dataset.dims,)}")
        return (name,)
    rank = len(core_of(bound.parameters[bound.leader].dims))
    axis = bound.axis if along else -rank
    picked = {
        dims: dims[axis:][:rank] if -len(dims) <= axis < len(dims) else ()
        for dims in (variable.dims for variable in dataset.data_vars.values())
    }
    agreed = {
        names
        for names in picked.values()
        if names and all(own == names for dims, own in picked.items() if {*names} <= {*dims})
    }
    if len(agreed) != 1 and picked:
        advice = f"give '{along}' a name" if along else "select some, or use .transpose(..., name)"
        raise ValueError(
            f"{what} has variables with the dimensions {', '.join(map(str, picked))}, which do "
            f"not agree on the core ones; {advice}"
        )
    return next(iter(agreed), ())


def _lasting_coords(bound: BoundOp, ret: Return, model: Any, names: Sequence[Hashable]) -> Any:
    """The coordinates of the leading Dataset that hold for a return, also unused ones."""
    own, kept = core_of(bound.parameters[bound.leader].dims), core_of(ret.dims)
    lost = [
        name
        for name, dimension in zip(names, own, strict=True)
        if not (dimension.isidentifier() and own.count(dimension) == kept.count(dimension) == 1)
    ]
    return model.drop_dims(lost).coords
