"""An op as a function of JAX arrays: its signature, its arguments and its results."""

# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state

from ..._calls.arguments import canonical, is_weak, shown
from ..._calls.op import Op, is_family
from ..._calls.operand_dtypes import typed_operands
from ..._calls.operands import cast
from ..._core.dims import TraceError, UnknownNumber, has_unknown
from ..._core.dtypes import name_of
from ..._core.foreign import (
    foreign_in,
    is_masked,
    library_of,
    refuse_gradients,
    refuse_hidden_masks,
)
from ..._core.info import Arg, is_several, is_tensor
from ..._core.labels import has_effects
from ..._core.tensor_spec import Shaped, shaped
from ..._core.trace import Traced, with_tensors
from ..._core.trees import filled, leaves, replaced, tree_map
from ..._engine import packed
from ..._transforms.inference import abstractly
from .. import to_jax
from ..bound import BoundOp, flat_tensors
from ..source import FamilyFunction, Source
from .framework import Jax
from .functions import ArrayFunction
from .meshes import mesh_of, resharded, result_splits
from .primitive import bind_split, on_host, platform_of, to_device
from .staging import calls_ops

_SHARED_DTYPES = {"bfloat16", *(np.dtype(code).name for code in "?bhiqBHIQefdFD")}
# A Python scalar for each dtype kind; any other kind gets a float.
_WEAK_SCALARS = {"b": True, "i": 1, "u": 1, "c": 1j}

with jax.core.eval_context():
    _UNTRANSFORMED = get_opaque_trace_state()


def bridge(given: Any, native: bool) -> Callable[..., Any]:
    if is_family(given):
        return FamilyFunction(given, to_jax, native)
    source = Source(given, "to_jax", native, keeps_out=True)
    info = source.op.info
    if info._written:
        raise TypeError(
            f"{info.name}: JAX arrays cannot be updated in place, as "
            f"'{info.args[info._written[0]].name}' is; give the op a twin that returns new arrays"
        )
    return JaxFunction(source)


class JaxFunction:
    def __init__(self, source: Source) -> None:
        self._source, self.__signature__ = source, source.signature
        self.__name__ = getattr(source.callable, "__name__", source.op.info.name)
        self.__qualname__, self.__doc__ = self.__name__, source.callable.__doc__

    def __repr__(self) -> str:
        return f"<JAX op {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_jax, (self._source.callable, self._source.is_native)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        op = self._source.op
        pairs = zip(op.info.args, self._source.bind(args, kwargs), strict=True)
        values = [_argument(op, arg, value) for arg, value in pairs]
        return packed(_call(op, values, self._source.is_native))


def _argument(op: Op, arg: Arg, value: Any) -> Any:
    """Checks an argument and puts it in canonical form, but with JAX arrays for tensors."""
    name = op.info.name
    for other in () if isinstance(value, jax.Array) else foreign_in((value,)):
        if library_of(other) == "torch":
            refuse_gradients(other, f"{name}: '{arg.name}'")
    if not is_tensor(arg):
        arrays = [leaf for leaf in leaves(value) if isinstance(leaf, jax.Array)]
        if any(isinstance(array, jax.core.Tracer) for array in arrays):
            raise TraceError(
                f"{name}: '{arg.name}' is an attribute, so JAX cannot trace it; pass a plain "
                "value (static_argnames for jit, a closure for vmap and grad), or declare it as "
                "a tensor in the spec"
            )
        if arrays:
            value = tree_map(lambda v: np.asarray(v) if isinstance(v, jax.Array) else v, value)
        return canonical(name, arg, value)
    if is_several(arg) and isinstance(value, tuple | list):
        return tuple(_tensor(name, Arg(arg.name, "tensor"), item) for item in value)
    if is_several(arg) and value is not None and "tensor" in arg.type_cast:
        return (_tensor(name, Arg(arg.name, "tensor"), value),)
    return canonical(name, arg, value) if is_several(arg) else _tensor(name, arg, value)


def _tensor(op: str, arg: Arg, value: Any) -> Any:
    """A tensor argument as a JAX array.

    Python scalars stay as they are, so that they adapt to the arrays' dtype and keep all their
    digits.
    """
    if isinstance(value, Traced) or is_masked(value):
        raise TypeError(f"{op}: '{arg.name}' must be an array that JAX takes, not {shown(value)}")
    if not any(isinstance(leaf, jax.Array) for leaf in leaves(value)):
        value = canonical(op, arg, value)
        if value is None or is_weak(value):
            return value
        value = np.asarray(value, shaped(value).dtype)
    elif not isinstance(value, jax.Array):
        refuse_hidden_masks(value, f"{op}: '{arg.name}'")
        value = jnp.asarray(value)
    if name_of(value.dtype) not in _SHARED_DTYPES:
        raise TypeError(
            f"{op}: '{arg.name}' must have a dtype that JAX and opgen share, not {value.dtype}"
        )
    array = value if isinstance(value, jax.Array) else jnp.asarray(value)
    if any(map(jax.export.is_symbolic_dim, array.shape)):
        raise TypeError(f"{op}: '{arg.name}' must have fixed sizes, not the shape {array.shape}")
    return array


def _arrays_in(op: Op, args: Sequence[Any]) -> list[Any]:
    return [tensor for tensor in flat_tensors(op, args) if isinstance(tensor, jax.Array)]


def _weak_dtypes(op: Op, args: Sequence[Any]) -> list[Any]:
    """For each weakly typed JAX array, the dtype that a Python scalar would get; else None."""
    arrays = _arrays_in(op, args)
    if not any(jax.typeof(array).weak_type for array in arrays):
        return [None] * len(arrays)

    def stand_in(value: Any) -> Any:
        is_weak_array = isinstance(value, jax.Array) and jax.typeof(value).weak_type
        return _WEAK_SCALARS.get(value.dtype.kind, 1.0) if is_weak_array else value

    _, chosen = typed_operands(op, with_tensors(op.info, stand_in, args))
    pairs = zip(flat_tensors(op, args), flat_tensors(op, chosen), strict=True)
    return [
        operand.dtype if jax.typeof(value).weak_type else None
        for value, operand in pairs
        if isinstance(value, jax.Array)
    ]


def _on_arrays(op: Op, args: Sequence[Any]) -> Callable[..., list[Any]]:
    """The call as a function of its arrays. It holds none of JAX's, which may be tracers."""
    bound, tensors, dtypes = BoundOp(op, args), flat_tensors(op, args), _weak_dtypes(op, args)
    places = [place for place, tensor in enumerate(tensors) if isinstance(tensor, jax.Array)]
    scalars = replaced(tensors, places, [None] * len(places))

    def run(*arrays: Any) -> list[Any]:
        return [*op.bind(*bound.arguments(replaced(scalars, places, map(cast, arrays, dtypes))))]

    return run


def _described(op: Op, run: Callable[..., list[Any]], arrays: Sequence[Any]) -> list[Any]:
    """The results, with a Shaped for each tensor. Raises a TraceError if they depend on data."""
    results: list[Any] = abstractly(run, *map(shaped, arrays))[1]
    for index, ret in enumerate(op.info.returns):
        found = leaves(results[index])
        if is_tensor(ret):
            results[index] = tree_map(shaped, results[index])
            is_open = any(
                each.sizes is None or has_unknown(each.sizes) for each in map(shaped, found)
            )
        else:
            is_open = any(isinstance(each, Shaped | UnknownNumber) for each in found)
        if is_open:
            what = (
                f"the shape of '{ret.name}'" if is_tensor(ret) else f"the {ret.type} '{ret.name}'"
            )
            raise TraceError(
                f"{op.info.name}: {what} depends on the values in its arrays, so JAX cannot trace "
                "it; call it outside jit, vmap and grad"
            )
    return results


def _call(op: Op, args: Sequence[Any], is_native: bool) -> list[Any]:
    arrays, run, places = _arrays_in(op, args), _on_arrays(op, args), op.info._tensor_returns
    has_tracers = any(isinstance(array, jax.core.Tracer) for array in arrays)

    def tensors_of(results: Sequence[Any]) -> list[Any]:
        return leaves([results[place] for place in places])

    def with_values(results: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        return replaced(results, places, filled([results[place] for place in places], values))

    def flat(*inputs: Any) -> list[Any]:
        return tensors_of(run(*inputs))

    def run_now() -> list[Any]:
        results = run(*on_host(op, arrays))
        tensors = tensors_of(results)
        # Drop these references, so to_device need not copy.
        results = with_values(results, [...] * len(tensors))
        values = to_device(tensors, mesh := mesh_of(arrays))
        if mesh is not None:
            pairs = zip(values, result_splits(flat, arrays, values), strict=True)
            values = [resharded(value, split, mesh) for value, split in pairs]
        return with_values(results, values)

    may_run_now = not has_tracers and (not arrays or (is_native and platform_of(arrays) == "cpu"))
    if may_run_now and get_opaque_trace_state() == _UNTRANSFORMED:
        return run_now()
    try:
        results = _described(op, run, arrays)
    except TraceError as error:
        if not (has_tracers or may_run_now):
            raise Jax(platform_of(arrays)).refusal(op.info.name, error) from error
        if has_tracers or has_effects(op.info):  # under jit, effects would happen only once
            raise
        return run_now()
    narrow = jax.dtypes.canonicalize_dtype
    function = ArrayFunction(
        op.info.name,
        op,
        flat,
        [Shaped(each.shape, narrow(each.dtype)) for each in tensors_of(results)],
        may_compile=(op.kernel.is_native or calls_ops(op)) and not has_effects(op.info),
        is_native=is_native,
        stays_on_host=has_effects(op.info) and not arrays,
    )
    # A call with effects stays inside a loop only if it has an input (see effects.py), so give it a
    # dummy one, which `run` ignores.
    anchor = [np.False_] if function.stays_on_host else []
    splits = result_splits(flat, arrays, function.results)
    return with_values(results, bind_split(function, arrays + anchor, splits))
