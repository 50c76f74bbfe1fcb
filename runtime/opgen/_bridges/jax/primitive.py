"""The one JAX primitive, and its rules.

Its parameter is an ArrayFunction, and each rule binds the primitive again with a transformed one.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir, partial_eval

from ..._calls.op import Op
from ..._core.dims import TraceError
from ..._core.dtypes import as_dtype
from ..._core.labels import has_effects
from ..._core.tensor_spec import shaped
from ..._transforms.vmap_rules import NoVmap
from ..ownership import can_be_given_away
from .callback import call_back
from .effects import await_earlier_effects, effects_of, partly_evaluate
from .framework import in_jax
from .functions import ArrayFunction, batched, pullback, tangent
from .meshes import Split, gathered, mesh_of, resharded, split_of
from .staging import compiled

_primitive = Primitive("opgen")
_primitive.multiple_results = True


def bind_split(
    function: ArrayFunction, inputs: Sequence[Any], splits: Sequence[Split]
) -> list[Any]:
    """Like `bind`, for inputs that may be split over a mesh. Results are split as `splits` says."""
    results, mesh = bind(function, gathered(inputs)), mesh_of(inputs)
    return [resharded(result, split, mesh) for result, split in zip(results, splits, strict=True)]


def bind(function: ArrayFunction, inputs: Sequence[Any]) -> list[Any]:
    # Inside shard_map, a primitive's inputs must all vary over the same mesh axes.
    varying = [jax.typeof(value).mat.varying for value in inputs]
    if axes := frozenset().union(*varying):
        inputs = [
            jax.lax.pcast(value, tuple(axes - own), to="varying") if axes - own else value
            for value, own in zip(inputs, varying, strict=True)
        ]
    return list(_primitive.bind(*inputs, function=function))


def platform_of(values: Sequence[Any]) -> str:
    """Where an eager call runs: on the CPU only if all its arrays are there."""
    arrays: list[Any] = [value for value in values if isinstance(value, jax.Array)]
    platforms = {device.platform for array in arrays for device in array.sharding.device_set}
    return min(platforms - {"cpu"}, default="cpu")


def on_host(op: Op, values: Sequence[Any]) -> list[Any]:
    """The inputs of an eager call, as NumPy arrays. JAX may pass Python scalars too."""
    if has_effects(op.info):
        await_earlier_effects()
    return [np.asarray(value, jax.typeof(value).dtype) for value in values]


def to_device(results: list[Any], mesh: Any) -> list[Any]:
    """The results as JAX arrays.

    JAX may take over the memory, so a result is copied unless only this list holds it.
    """
    place = None if mesh is None else jax.NamedSharding(mesh, jax.P())
    moved = []
    for index in range(len(results)):
        copy = None if can_be_given_away(results, index) else True
        dtype = jax.dtypes.canonicalize_dtype(as_dtype(results[index].dtype))
        with np.errstate(all="ignore"):
            moved.append(jax.device_put(np.array(results[index], dtype, copy=copy), place))
    return moved


def _uses_the_host(function: ArrayFunction, platform: str) -> bool:
    return function.stays_on_host or (platform == "cpu" and function.is_native)


def _run_now(*inputs: Any, function: ArrayFunction) -> list[Any]:
    """Runs the primitive outside jit, where nothing is compiled and errors are the op's own."""
    if not _uses_the_host(function, platform := platform_of(inputs)):
        return in_jax(function, platform, [jnp.asarray(v, jax.typeof(v).dtype) for v in inputs])
    arrays = on_host(function.op, inputs)
    return to_device(function(*arrays), mesh_of(inputs))


def _abstract(*inputs: Any, function: ArrayFunction) -> tuple[list[Any], Any]:
    results = [jax.core.ShapedArray(each.shape, each.dtype) for each in function.results]
    if on_a_mesh := [each for each in inputs if not each.sharding.mesh.empty]:
        model = on_a_mesh[0]
        whole = model.sharding.update(spec=jax.P())
        results = [each.update(sharding=whole, manual_axis_type=model.mat) for each in results]
    return results, effects_of(function)


def _lower(context: Any, *operands: Any, function: ArrayFunction) -> Any:
    """A program for several platforms has JAX's operations on all, the CPU included."""
    platform = " or ".join(context.platforms or context.module_context.platforms)
    with jax.enable_x64(True):  # inside, an op may use 64-bit types as it always does
        if _uses_the_host(function, platform):
            program = compiled(function, context.avals_in)
        else:
            models = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in context.avals_in]
            program = jax.make_jaxpr(lambda *inputs: in_jax(function, platform, inputs))(*models)
        if program:
            return mlir.lower_fun(jaxpr_as_fun(program))(_inner(context, program), *operands)
    return mlir.lower_fun(lambda *inputs: call_back(function, inputs))(context, *operands)


def _inner(context: Any, program: Any) -> Any:
    """The context for lowering a program in 64-bit mode."""
    # It was traced for plain arrays, so drop what shard_map adds to the inputs' types.
    inner = context.replace(avals_in=program.in_avals)
    if context.dim_var_values:
        # An export for several platforms passes the platform's number to each of its functions, in
        # the default integer type. So those of the two modes cannot be shared.
        wide = ir.RankedTensorType.get((), ir.IntegerType.get_signless(64))
        inner.dim_var_values = [stablehlo.convert(wide, each) for each in context.dim_var_values]
        caches: dict[str, Any] = {"lowering_cache": {}, "cached_primitive_lowerings": {}}
        inner.module_context = context.module_context.replace(**caches)
    return inner


def _batch(inputs: Sequence[Any], axes: Sequence[int | None], *, function: ArrayFunction) -> Any:
    if isinstance(function.op.vmap, NoVmap):
        raise TraceError(
            f"{function.op.info.name}: vmap is not supported, as its spec says under `vmap`; "
            "use jax.lax.map, or give it a rule there"
        )
    mapped, axis = next((v, at) for v, at in zip(inputs, axes, strict=True) if at is not None)
    splits = [[split_of(mapped)[axis]]] * len(function.results)
    results = bind_split(batched(function, axes, mapped.shape[axis]), inputs, splits)
    return results, [0] * len(results)


def _check_differentiable(function: ArrayFunction) -> None:
    """Raises if tracing already shows that the op has no derivative.

    The op's own rule finds any other problem when it runs.
    """
    op = function.op
    if has_effects(op.info):
        raise TraceError(
            f"{op.info.name}: JAX cannot differentiate an op with side effects, since its "
            "derivative would run it again; pass its random draws in as a tensor, or its "
            "inputs through jax.lax.stop_gradient"
        )
    if op.grad.traces_body and not op.kernel.is_traceable:
        raise TraceError(
            f"{op.info.name}: cannot be differentiated, since it has no numpy body to trace. "
            "Add `grad` to its spec"
        )


def _jvp(inputs: Sequence[Any], tangents: Sequence[Any], *, function: ArrayFunction) -> Any:
    results = bind(function, inputs)
    pushed = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    wanted = tuple(
        place
        for place, each in enumerate(tangents)
        if not isinstance(each, ad.Zero) and _is_inexact(inputs[place])
    )
    moving = tuple(place for place, result in enumerate(results) if _is_inexact(result))
    if wanted and moving and not function.op.grad.is_constant:
        _check_differentiable(function)
        operands = [*inputs, *(tangents[place] for place in wanted)]
        found = bind(tangent(function, wanted, moving), operands)
        for place, value in zip(moving, found, strict=True):
            pushed[place] = value
    return results, pushed


def _is_inexact(value: Any) -> bool:
    return bool(jnp.issubdtype(jax.typeof(value).dtype, jnp.inexact))


def _transpose(cotangents: Sequence[Any], *inputs: Any, function: ArrayFunction) -> list[Any]:
    """The transpose rule. A linear function's transpose is its pullback, at any point."""
    linear = tuple(place for place, value in enumerate(inputs) if ad.is_undefined_primal(value))
    seeded = tuple(place for place, each in enumerate(cotangents) if not isinstance(each, ad.Zero))
    if not seeded:
        return [None] * len(inputs)
    gradients = [shaped(inputs[place].aval) for place in linear]
    if function.tangent_of and linear[0] >= (count := len(inputs) - len(function.tangent_of[1])):
        # Use the op's gradient rule directly, since it may have no forward mode.
        function, wanted, moving = function.tangent_of
        wanted = tuple(wanted[place - count] for place in linear)
        moving, point = tuple(moving[place] for place in seeded), [*inputs[:count]]
    else:
        wanted, moving = linear, seeded
        point = [ad.zeros_like_aval(v.aval) if ad.is_undefined_primal(v) else v for v in inputs]
        _check_differentiable(function)
    seeds = [cotangents[place] for place in seeded]
    found = bind(pullback(function, wanted, moving, gradients), point + seeds)
    return [*map(dict(zip(linear, found, strict=True)).get, range(len(inputs)))]


_primitive.def_impl(_run_now)
_primitive.def_effectful_abstract_eval(_abstract)
mlir.register_lowering(_primitive, _lower, cacheable=False)
batching.primitive_batchers[_primitive] = _batch
partial_eval.custom_partial_eval_rules[_primitive] = partial(partly_evaluate, _primitive)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
