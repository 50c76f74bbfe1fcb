"""Functions of flat lists of arrays: a call of an op, and what opgen's transforms make of one.

They run on NumPy arrays or on opgen's traced values, and never meet a JAX array. Each transform
gives another such function, so derivatives of any order need nothing more.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._calls.op import Op
from ..._calls.operands import cast
from ..._core.tensor_spec import Shaped
from ..._transforms.batching import vmap
from ..._transforms.vmap_rules import LoopVmap
from ..derivatives import pulled_back, pushed_forward

Places = tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ArrayFunction:
    name: str
    op: Op  # the op that it comes from
    body: Callable[..., Sequence[Any]]
    results: Sequence[Shaped]
    may_compile: bool  # whether it may be lowered to native kernels and XLA's own operations
    is_native: bool  # whether the CPU runs opgen's kernels, and not JAX's operations
    stays_on_host: bool  # whether it is a callback on any device, having effects and no arrays
    # Set by `tangent`: the original function, and the places of its inputs and results that have
    # tangents.
    tangent_of: tuple[ArrayFunction, Places, Places] | None = None

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *inputs: Any) -> list[Any]:
        values = self.body(*inputs)
        shapes, promised = [v.shape for v in values], [each.shape for each in self.results]
        if shapes != promised:
            raise ValueError(
                f"{self.op.info.name}: its body gave the shapes {shapes}, "
                f"where its spec promises {promised}"
            )
        with np.errstate(all="ignore"):  # casts may overflow: without x64, JAX has no 64-bit types
            return [cast(v, each.dtype) for v, each in zip(values, self.results, strict=True)]


def batched(function: ArrayFunction, axes: Sequence[int | None], size: int) -> ArrayFunction:
    """The vmap of `function`. Every result has the batch first."""
    return replace(
        function,
        name=f"vmap({function})",
        body=vmap(lambda *inputs: function(*inputs), tuple(axes)),
        results=[Shaped((size, *result.shape), result.dtype) for result in function.results],
        # Compiling a loop would unroll it.
        may_compile=function.may_compile and not isinstance(function.op.vmap, LoopVmap),
        tangent_of=None,
    )


def tangent(function: ArrayFunction, wanted: Places, moving: Places) -> ArrayFunction:
    """The jvp: from the inputs and the `wanted` tangents to the `moving` results' tangents."""

    def body(*values: Any) -> Any:
        inputs, tangents = values[: -len(wanted)], values[-len(wanted) :]
        return pushed_forward(function, inputs, wanted, moving, tangents)

    results = [function.results[place] for place in moving]
    origin, name = (function, wanted, moving), f"jvp({function})"
    return replace(function, name=name, body=body, results=results, tangent_of=origin)


def pullback(
    function: ArrayFunction, wanted: Places, moving: Places, gradients: Sequence[Shaped]
) -> ArrayFunction:
    """The vjp: from the inputs and the `moving` results' cotangents to the `wanted` gradients."""

    def body(*values: Any) -> list[Any]:
        inputs, cotangents = values[: -len(moving)], values[-len(moving) :]
        return pulled_back(function, inputs, wanted, moving, cotangents)

    return replace(function, name=f"vjp({function})", body=body, results=gradients, tangent_of=None)
