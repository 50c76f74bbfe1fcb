"""Keeps the shardings that are part of an array's type, as they are on an explicit mesh.

A kernel works on whole arrays. So inputs are gathered and results are split again, both by JAX's
`reshard`, whose own rules then give tangents, cotangents and batches the right types.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ..._core.dims import Dim
from ..._core.tensor_spec import Shaped, shaped
from ..._transforms.inference import abstractly

# For each axis of an array: None, or the mesh axis or axes over which it is split.
Split = Sequence[Any]


def split_of(value: Any) -> Split:
    kind = jax.typeof(value)
    return [*kind.sharding.spec.partitions, *[None] * kind.ndim][: kind.ndim]


def is_split(value: Any) -> bool:
    return any(jax.typeof(value).sharding.spec.partitions)


def mesh_of(values: Sequence[Any]) -> Any:
    """The explicit mesh of the first value that has one, with its devices if known; else None."""
    for value in values:
        if (mesh := jax.typeof(value).sharding.mesh).explicit_axes:
            is_placed = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
            return value.sharding.mesh if is_placed else mesh
    return None


def resharded(value: Any, split: Split, mesh: Any) -> Any:
    if not any(split) and not is_split(value):
        return value
    return jax.sharding.reshard(value, jax.NamedSharding(mesh, jax.P(*split)))


def gathered(values: Sequence[Any]) -> list[Any]:
    return [resharded(value, (), mesh_of([value])) for value in values]


def result_splits(
    function: Callable[..., Sequence[Any]], inputs: Sequence[Any], results: Sequence[Any]
) -> list[Split]:
    """How to split each result: an axis is split like the input axis that it comes from.

    To find that axis, the function's shapes are inferred with a name for each size that is split.
    """
    if not any(map(is_split, inputs)):
        return [()] * len(results)
    parts: dict[str | None, Any] = {}

    def named(size: int, part: Any) -> Any:
        if part is None:
            return size
        parts[name := f"{size}@{part}"] = part
        return Dim.named(name)

    models = [Shaped((*map(named, v.shape, split_of(v)),), shaped(v).dtype) for v in inputs]
    shapes = [result.shape for result in results]
    with contextlib.suppress(Exception):  # a rule may need real sizes; then keep the known shapes
        found = [each.sizes for each in abstractly(function, *models)[1]]
        shapes = [own if new is None else new for own, new in zip(shapes, found, strict=True)]
    return [
        _completed(result.shape, [parts.get(getattr(size, "name", None)) for size in shape], inputs)
        for result, shape in zip(results, shapes, strict=True)
    ]


def _completed(shape: Sequence[int], found: Split, inputs: Sequence[Any]) -> Split:
    """Completes a result's split, matching the other axes to the inputs as in broadcasting.

    Inference loses a size's name where it meets a number. No mesh axis may split two axes of an
    array.
    """
    offers = [*enumerate(found)]
    for value in inputs:
        if (first := len(shape) - len(value.shape)) >= 0:
            axes = enumerate(zip(value.shape, split_of(value), strict=True), first)
            offers += [(axis, part) for axis, (size, part) in axes if size == shape[axis]]
    split: list[Any] = [None] * len(shape)
    used: set[str] = set()
    for axis, part in offers:
        names = part if isinstance(part, tuple) else (part,)
        if part is not None and split[axis] is None and used.isdisjoint(names):
            split[axis] = part
            used.update(names)
    return split
