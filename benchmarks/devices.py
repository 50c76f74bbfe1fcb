"""The gallery as torch's own operations, beside the fastest eager torch that is written by hand.

python benchmarks/devices.py [--device cuda] [--compile] [OP ...]

Each time is of the value and the gradient together, in milliseconds.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from gallery_bench.workloads import CALLS, GALLERY, repeatable_arguments
from kernel_bench.case import Run, as_tuple, is_float
from kernel_bench.gallery import forms
from kernel_bench.gallery.torch_namespace import EAGER
from kernel_bench.gallery.with_torch import COMPILED_BY_STEP, NOT_COMPILED, ROUTINES
from kernel_bench.libraries.with_torch import compiled, run, tensors

import opgen
import opgen_build

ROUNDS = 3
# Their loops would be written out step by step, for thousands of steps.
SEQUENTIAL = {*COMPILED_BY_STEP, *NOT_COMPILED, "drawdown"}


def milliseconds(runs: Sequence[Run], device: torch.device) -> list[float]:
    """They take turns, so that a change in load affects them all alike."""
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS + 1):
        for each, own in zip(runs, samples, strict=True):
            start = time.perf_counter()
            each()
            getattr(torch, device.type).synchronize()
            own.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(own[1:]) for own in samples]


def row(name: str, op: Callable[..., Any], device: torch.device, compiles: bool) -> str:
    given = tensors(repeatable_arguments(name))
    operands = [each.to(device) if isinstance(each, torch.Tensor) else each for each in given]
    ours = [opgen.to_torch(op, native=False)]
    ours += [compiled(ours[0])] if compiles and name not in SEQUENTIAL else []
    theirs = [functools.partial(form, EAGER) for form in forms.of(name)]
    theirs += [ROUTINES[name]] if name in ROUTINES else []
    cotangents = [torch.randn_like(y) for y in as_tuple(ours[0](*operands)) if is_float(y)]
    times = milliseconds([run(each, operands, cotangents) for each in (*ours, *theirs)], device)
    peer, own = min(times[len(ours) :]), [*times[: len(ours)], None][: 1 + compiles]
    cells = [f"{each:.1f} ({peer / each:.2f}x)" if each else "" for each in own]
    return f"| `{name}` | {peer:.1f} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--compile", action="store_true", help="time ours under torch.compile too")
    parser.add_argument("ops", nargs="*", metavar="OP")
    options = parser.parse_args()
    if options.device.type != "cpu":  # the forms by hand make tensors of their own
        torch.set_default_device(options.device)
    ops, titles = opgen_build.load(GALLERY), ["Op", "Eager torch", "Ours"]
    titles += ["Ours, compiled"] * options.compile
    print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for name in options.ops or CALLS:
        print(row(name, getattr(ops, name), options.device, options.compile), flush=True)


if __name__ == "__main__":
    main()
