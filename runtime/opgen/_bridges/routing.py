"""Routes a call that has other libraries' arrays to the code that can handle them.

Wrappers (see `_core/foreign.py`) are tried in turn, as in a ufunc. Each unwraps its own arrays and
calls the op again, so nested wrappers need no code of their own.
"""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any

from .._calls.arguments import canonical, readable
from .._calls.axis_names import is_named, nothing_is_named, with_names
from .._calls.op import Op
from .._core.foreign import FRAMEWORKS, bridge, described, library_of, refusal, refuse_gradients
from .._core.info import Arg, is_several, is_tensor
from .._core.trace import innermost, tensors_in
from .bound import BoundOp, flat_tensors, why_not_by_slices

# The errors of an `__array_ufunc__` that knows only NumPy's own ufuncs, when it reads an attribute
# of ours or looks it up in a table.
_WANTS_A_REAL_UFUNC = AttributeError, KeyError, NotImplementedError


def call(op: Op, given: Sequence[Any]) -> Any:
    info, out = op.info, given[-1]
    refuse_gradients(out, f"{info.name}: 'out'")
    for target in filter(_is_wrapper, tensors_in([out])):
        raise TypeError(f"{info.name}: 'out' must be a plain array, not {described(target)}")
    args = [
        with_names(arg, value) if is_named(info, arg, value) else _checked(info.name, arg, value)
        for arg, value in zip(info.args, given[:-1], strict=True)
    ]
    tensors = flat_tensors(op, args)
    first = next((position for position, t in enumerate(tensors) if _is_wrapper(t)), None)
    if first is None:
        return op.dispatch_plain((*args, out), None)
    bound = BoundOp(op, args)
    if trace := innermost(tensors):
        raise refusal(bound.label(first), tensors[first], f"but {trace.name} takes plain arrays")
    if info._written or out is not None:
        raise refusal(bound.label(first), tensors[first], "but out= and in-place ops take none")
    if why := why_not_by_slices(op):
        raise refusal(bound.label(first), tensors[first], f"but {why}")
    return _elementwise(bound, tensors) if op.is_elementwise else _with_cores(bound, tensors)


def _is_wrapper(value: object) -> bool:
    return library_of(value) not in ("", *FRAMEWORKS)


def _checked(op: str, arg: Arg, value: Any) -> Any:
    """The canonical form, except that tensors may be wrappers."""
    if is_tensor(arg) and not arg.written:
        if not is_several(arg):
            if _is_wrapper(value):
                return value
        elif isinstance(value, tuple | list):
            one = arg._replace(type="tensor", default=...)
            return tuple(_checked(op, one, item) for item in value)
        elif _is_wrapper(value) and "tensor" in arg.type_cast:
            return (value,)
    return canonical(op, arg, readable(op, arg, value))


def _in_turn(tensors: Sequence[Any]) -> list[Any]:
    """The wrappers in NumPy's order: one per type, left to right, a subclass before its bases."""
    ordered: list[Any] = []
    for value in filter(_is_wrapper, tensors):
        if type(value) not in map(type, ordered):
            bases = (at for at, other in enumerate(ordered) if isinstance(value, type(other)))
            ordered.insert(next(bases, len(ordered)), value)
    return ordered


def _elementwise(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    wrappers, cause = _in_turn(tensors), None
    if all(getattr(type(each), "__array_ufunc__", ...) is not None for each in wrappers):
        for wrapper in wrappers:
            try:
                result = _offer(wrapper, bound, tensors)
            except _WANTS_A_REAL_UFUNC as error:
                if library_of(wrapper) != "other" or _came_from_the_op(error):
                    raise
                result, cause = NotImplemented, error
            if result is not NotImplemented:
                return result
    came = " and ".join(
        f"'{arg.name}' ({type(value).__name__})"
        for arg, value in zip(bound.parameters, tensors, strict=True)
        if _is_wrapper(value)
    )
    raise TypeError(
        f"{bound.op.info.name}: the call was declined by the __array_ufunc__ of {came}; "
        "convert the arguments to one type, or pass plain arrays"
    ) from cause


def _came_from_the_op(error: Exception) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code is BoundOp.__call__.__code__ for frame, _ in frames)


def _offer(wrapper: Any, bound: BoundOp, tensors: Sequence[Any]) -> Any:
    library = library_of(wrapper)
    if library == "dask":  # Dask's own method finds dtypes by running on made-up data
        return bridge("dask.chunks").apply(bound, tensors)
    if library in ("pandas", "polars"):
        return bridge(library).apply(wrapper, bound, tensors)
    return type(wrapper).__array_ufunc__(wrapper, bound, "__call__", *tensors)


def _with_cores(bound: BoundOp, tensors: Sequence[Any]) -> Any:
    libraries = [*map(library_of, tensors)]
    for position, library in enumerate(libraries):
        if library in ("polars", "other"):
            raise refusal(bound.label(position), tensors[position], "but the op is not elementwise")
    if "pandas" in libraries:
        return bridge("pandas_rows").apply(bound, tensors)
    if "xarray" in libraries:
        return bridge("xarray_datasets").apply(bound, tensors)
    if bound.axis_name is not None:
        raise nothing_is_named(bound.op.info, bound.axis_name)
    return bridge("dask.chunks").apply(bound, tensors)
