"""The gallery as torch's and JAX's own operations, beside the same mathematics written by hand.

python benchmarks/devices.py [--device cuda] [--compile] [OP ...]

Each time is of the value and the gradient together, in milliseconds. JAX takes a GPU whenever it
has one. The error is the largest of any result or gradient, by its norm, against opgen's kernel.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gallery_bench.workloads import CALLS, GALLERY, repeatable_arguments
from kernel_bench.case import Case, Inputs, Run, as_tuple, is_float
from kernel_bench.gallery import forms
from kernel_bench.gallery import with_jax as gallery_in_jax
from kernel_bench.gallery.torch_namespace import EAGER
from kernel_bench.gallery.with_torch import COMPILED_BY_STEP, NOT_COMPILED, ROUTINES
from kernel_bench.libraries import with_jax, with_opgen, with_torch

import opgen

ROUNDS, LONG_SECONDS = 7, 0.05
# Their loops would be written out step by step, for thousands of steps.
SEQUENTIAL = {*COMPILED_BY_STEP, *NOT_COMPILED, "drawdown"}
Op = Callable[..., Any]


def milliseconds(runs: Sequence[Run], device: torch.device) -> list[float]:
    """They take turns, so that a change in load affects them all alike."""

    def seconds(run: Run) -> float:
        start = time.perf_counter()
        run()
        getattr(torch, device.type).synchronize()
        return time.perf_counter() - start

    for run in runs:  # each compiles in its first call
        run()
    rounds = 3 if max(map(seconds, runs)) > LONG_SECONDS else ROUNDS
    samples = zip(*([*map(seconds, runs)] for _ in range(rounds)), strict=True)
    return [1e3 * statistics.median(own) for own in samples]


def error(run: Run, expected: Sequence[np.ndarray]) -> float:
    found = [np.asarray(y.detach().cpu() if torch.is_tensor(y) else y, float) for y in run()]
    pairs = zip(found, expected, strict=True)
    return max(float(np.linalg.norm(y - wanted) / np.linalg.norm(wanted)) for y, wanted in pairs)


def torch_runs(
    name: str, op: Op, inputs: Inputs, device: torch.device, compiles: bool
) -> tuple[list[Run], list[Run]]:
    """Ours, and those by hand."""
    operands, cotangents = (
        [each.to(device) if torch.is_tensor(each) else each for each in with_torch.tensors(given)]
        for given in (inputs.arguments, inputs.cotangents)
    )
    ours = [opgen.to_torch(op, native=False)]
    ours += [with_torch.compiled(ours[0])] if compiles and name not in SEQUENTIAL else []
    theirs = [functools.partial(form, EAGER) for form in forms.of(name)]
    theirs += [ROUTINES[name]] if name in ROUTINES else []
    runs = [with_torch.run(each, operands, cotangents) for each in (*ours, *theirs)]
    return runs[: len(ours)], runs[len(ours) :]


def jax_runs(name: str, op: Op, inputs: Inputs) -> tuple[list[Run], list[Run]]:
    ours = with_jax.run(opgen.to_jax(op, native=False), inputs.arguments, inputs.cotangents)
    return [ours], gallery_in_jax.runs(Case("gallery", name), inputs)


def cells(ours: list[Run], theirs: list[Run], device: torch.device) -> list[str]:
    times = milliseconds([*ours, *theirs], device)
    peer = min(times[len(ours) :])
    return [f"{peer:.2f}", *(f"{own:.2f} ({peer / own:.2f}x)" for own in times[: len(ours)])]


def row(name: str, device: torch.device, compiles: bool) -> str:
    op, arguments = getattr(with_opgen.built(GALLERY), name), list(repeatable_arguments(name))
    floats = filter(is_float, as_tuple(op(*arguments)))
    random = np.random.default_rng(1)  # with the seed of the arguments, a gradient can be all 0
    inputs = Inputs(arguments, [random.standard_normal(y.shape, y.dtype) for y in floats])
    expected = with_opgen.run(op, arguments, inputs.cotangents)()
    in_torch, in_jax = torch_runs(name, op, inputs, device, compiles), jax_runs(name, op, inputs)
    worst = max(error(run, expected) for run in (*in_torch[0], *in_jax[0]))
    of_torch = [*cells(*in_torch, device), ""][: 2 + compiles]
    return f"| `{name}` | {' | '.join([*of_torch, *cells(*in_jax, device)])} | {worst:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--compile", action="store_true", help="time ours under torch.compile too")
    parser.add_argument("ops", nargs="*", metavar="OP")
    options = parser.parse_args()
    if options.device.type != "cpu":  # the forms by hand make tensors of their own
        torch.set_default_device(options.device)
    titles = ["Op", "Eager torch", "Ours", *["Ours, compiled"] * options.compile]
    titles += ["JAX", "Ours", "Error"]
    print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for name in options.ops or CALLS:
        print(row(name, options.device, options.compile), flush=True)


if __name__ == "__main__":
    main()
