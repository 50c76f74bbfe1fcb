"""The gradient of a function that copies a kernel's inputs and calls it, against JAX's."""

import sys
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import opgen
from opgen_build import op

from .kernels import Kernel, as_list, is_close
from .timing import median_times, on_device, waiting

# For each kernel, the argument that it updates, with its place in what the JAX port returns.
# Without one, the result is the kernel's own.
OUTPUTS = {
    "arc_distance": None,
    "atax": None,
    "gemm": ("C", 0),
    "jacobi_2d": ("A", 0),
    "trisolv": ("x", 0),
}


def compare(kernel: Kernel) -> str:
    """The sum of the output's squares, and its gradient in every array."""
    function, port, inputs = op(kernel.function("_numpy")), kernel.function("_jax"), kernel.inputs()
    places = [at for at, each in enumerate(inputs) if isinstance(each, np.ndarray)]
    output = OUTPUTS[kernel.name]

    def filled(arrays: Sequence[Any]) -> list[Any]:
        return [*(dict(enumerate(inputs)) | dict(zip(places, arrays, strict=True))).values()]

    def ours(*arrays: Any) -> Any:
        result = function(*(args := filled([each.copy() for each in arrays])))
        result = args[kernel.info["input_args"].index(output[0])] if output else result
        return (result * result).sum()

    def theirs(*arrays: Any) -> Any:
        result = as_list(port(*filled(arrays)))[output[1] if output else 0]
        return (result * result).sum()

    every = tuple(range(len(places)))
    own = opgen.value_and_grad(ours, every)
    peer = waiting(jax.jit(jax.value_and_grad(theirs, every)))
    arrays, others = ([given[at] for at in places] for given in (inputs, on_device(kernel)))
    if not all(map(is_close, *map(jax.tree.leaves, (own(*arrays), peer(*others))))):
        sys.exit(f"the gradient of {kernel.name} differs from JAX's")
    times = median_times({"opgen": (own, lambda: arrays), "jax": (peer, lambda: others)})
    own_time, peer_time = times["opgen"] * 1e3, times["jax"] * 1e3
    return f"{own_time:.3g} | {peer_time:.3g} | {peer_time / own_time:.2f}x"


def print_gradients(kernels: Sequence[Kernel]) -> None:
    print("| Kernel | opgen, ms | JAX, ms | Ratio |\n|---|---|---|---|")
    for kernel in (each for each in kernels if each.name in OUTPUTS):
        print(f"| `{kernel.name}` | {compare(kernel)} |", flush=True)
