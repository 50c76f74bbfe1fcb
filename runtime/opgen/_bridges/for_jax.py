"""An op as a function of JAX arrays: its signature, its arguments and its results."""

# mypy: allow-untyped-calls

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state

from .._arguments import canonical, is_masked, is_weak, shown
from .._call import Call
from .._dims import TraceError, UnknownNumber, has_unknown
from .._dtypes import name_of
from .._engine import filled, leaves, packed, tree_map
from .._info import Arg, is_several, is_tensor
from .._op import Op
from .._operands import cast
from .._primitive import Primitive
from .._tensor_spec import Shaped, shaped
from .._trace import Traced, tensors_in, with_tensors
from .._transforms.inference import abstractly, has_effects
from .jax_functions import ArrayFunction, replaced
from .jax_primitive import bind, on_host, to_device

_SHARED_DTYPES = {"bfloat16", *(np.dtype(code).name for code in "?bhiqBHIQefdFD")}
_WEAK_SCALARS = {"b": True, "i": 1, "u": 1, "c": 1j}  # by kind; any other is a float

with jax.core.eval_context():
    _UNTRANSFORMED = get_opaque_trace_state()


def bridge(source: Any) -> Callable[..., Any]:
    held: dict[int, Any] = {}
    if isinstance(source, Primitive):
        op = source._op
        held = {i: getattr(source, a.name) for i, a in enumerate(op.info.args) if a.prim_init}
    elif hasattr(source, "_find_op") and not hasattr(source, "__wrapped__"):
        op = source._find_op()
    else:
        raise TypeError(
            f"to_jax takes a generated function or a primitive instance, not {shown(source)}; "
            "convert each op, and put the results together with JAX"
        )
    info, signature = op.info, inspect.signature(source)
    if info._written:
        raise TypeError(
            f"{info.name}: JAX arrays cannot be updated in place, as "
            f"'{info.args[info._written[0]].name}' is; give the op a twin that returns new arrays"
        )

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{info.name}: {error}") from None
        bound.apply_defaults()
        if bound.kwargs.get("out") is not None:
            raise TypeError(f"{info.name}: 'out' must be None, since JAX arrays cannot be written")
        passed = iter(bound.args)
        given = [held[i] if i in held else next(passed) for i in range(len(info.args))]
        return packed(_call(op, [*map(_argument, [op] * len(given), info.args, given)]))

    function.__name__ = function.__qualname__ = getattr(source, "__name__", info.name)
    function.__doc__, function.__signature__ = source.__doc__, signature  # type: ignore[attr-defined]
    return function


def _argument(op: Op, arg: Arg, value: Any) -> Any:
    """Canonical, except that arrays are JAX's."""
    name = op.info.name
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
    """Python scalars stay as they are, so that they are weak and keep all their digits."""
    if isinstance(value, Traced) or is_masked(value):
        raise TypeError(f"{op}: '{arg.name}' must be an array that JAX takes, not {shown(value)}")
    if not any(isinstance(leaf, jax.Array) for leaf in leaves(value)):
        value = canonical(op, arg, value)
        if value is None or is_weak(value):
            return value
        value = np.asarray(value, shaped(value).dtype)
    elif not isinstance(value, jax.Array):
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
    tensors = tensors_in(args[index] for index in op.info._tensors)
    return [tensor for tensor in tensors if isinstance(tensor, jax.Array)]


class _DtypesOnly(Call):
    def __init__(self, op: Op, args: Sequence[Any]) -> None:
        self.op, self.info, self.row, self.operands = op, op.info, None, list(args)
        self._choose_dtypes(args)


def _weak_dtypes(op: Op, args: Sequence[Any]) -> list[Any]:
    """For each array, the dtype that a Python scalar would take in its place, if it is weak."""
    arrays = _arrays_in(op, args)
    if not any(jax.typeof(array).weak_type for array in arrays):
        return [None] * len(arrays)

    def stand_in(value: Any) -> Any:
        is_weak_array = isinstance(value, jax.Array) and jax.typeof(value).weak_type
        return _WEAK_SCALARS.get(value.dtype.kind, 1.0) if is_weak_array else value

    chosen = _DtypesOnly(op, with_tensors(op.info, stand_in, args)).operands
    pairs = zip(
        *(tensors_in(each[i] for i in op.info._tensors) for each in (args, chosen)), strict=True
    )
    return [
        operand.dtype if jax.typeof(value).weak_type else None
        for value, operand in pairs
        if isinstance(value, jax.Array)
    ]


def _on_arrays(op: Op, args: Sequence[Any]) -> Callable[..., list[Any]]:
    """The call as a function of its arrays. It holds none of JAX's, which may be tracers."""
    slot, dtypes = object(), _weak_dtypes(op, args)
    template = with_tensors(op.info, lambda v: slot if isinstance(v, jax.Array) else v, args)

    def run(*arrays: Any) -> list[Any]:
        items = map(cast, arrays, dtypes)
        given = with_tensors(op.info, lambda v: next(items) if v is slot else v, template)
        return list(op.bind(*given))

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


def _call(op: Op, args: Sequence[Any]) -> list[Any]:
    arrays, run, places = _arrays_in(op, args), _on_arrays(op, args), op.info._tensor_returns
    has_tracers = any(isinstance(array, jax.core.Tracer) for array in arrays)

    def tensors_of(results: Sequence[Any]) -> list[Any]:
        return leaves([results[place] for place in places])

    def with_values(results: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        return replaced(results, places, filled([results[place] for place in places], values))

    def run_now() -> list[Any]:
        results = run(*(inputs := on_host(op, arrays)))
        return with_values(results, [to_device(each, inputs) for each in tensors_of(results)])

    if not has_tracers and get_opaque_trace_state() == _UNTRANSFORMED:
        return run_now()
    try:
        results = _described(op, run, arrays)
    except TraceError:
        if has_tracers or has_effects(op.info):  # under jit, effects would happen only once
            raise
        return run_now()
    narrow = jax.dtypes.canonicalize_dtype
    function = ArrayFunction(
        op.info.name,
        op,
        lambda *inputs: tensors_of(run(*inputs)),
        [Shaped(each.shape, narrow(each.dtype)) for each in tensors_of(results)],
        may_compile=op.kernel.is_native and not has_effects(op.info),
    )
    # Only an input can hold a call in its loop; see jax_effects. `run` ignores this one.
    anchor = [np.False_] if has_effects(op.info) and not arrays else []
    return with_values(results, bind(function, arrays + anchor))
