"""Applies `op` to each kernel of NPBench, unchanged, and times it against the suite's own ports.

python benchmarks/npbench.py CHECKOUT [--check] [--specs] [--gradients] [--only NAME ...]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kernel_bench import settings

settings.apply()  # before any library loads

from npbench_suite.kernels import Kernel, agrees, kernels_in  # noqa: E402

from opgen_build import op  # noqa: E402


def working_op(kernel: Kernel) -> Callable[..., Any] | None:
    """None if it is refused. A wrong result ends the run."""
    function = op(kernel.function("_numpy"))
    try:
        found = kernel.outcome(function)
    except (TypeError, ValueError) as error:
        print(f"{kernel.name} is refused: {error}", file=sys.stderr)
        return None
    if not agrees(found, kernel.expected):
        sys.exit(f"{kernel.name} differs from NumPy")
    return function


def check_spec(kernel: Kernel, function: Any) -> None:
    """`opgen build` makes a package of its YAML, whose op gives the same results."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "op.yaml")).write_text(text := function.spec(*kernel.inputs()))
        command = ["-m", "opgen_build", "build", file, "-o", folder, "--package", kernel.name]
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
        sys.path.insert(0, folder)
        built = getattr(__import__(kernel.name), text.partition(":")[0])
        inputs = kernel.inputs()
        result = built(*inputs)
    results = result if isinstance(result, tuple) else [result]
    new = [each for each in results if not any(each is given for given in inputs)]
    found = [*new, *(each for each in inputs if hasattr(each, "ndim") and each.ndim)]
    if not agrees(found, kernel.expected[-len(found) :]):
        sys.exit(f"the spec of {kernel.name} differs from NumPy")


def print_times(working: Sequence[tuple[Kernel, Callable[..., Any]]]) -> None:
    from npbench_suite.timing import times_of

    print("| Kernel | opgen, ms | Fastest peer | Ratio |\n|---|---|---|---|")
    ratios = []
    for kernel, function in working:
        times = times_of(kernel, function)
        own, peer = times.pop("opgen"), min(times, key=times.__getitem__)
        ratios.append(times[peer] / own)
        print(f"| `{kernel.name}` | {own * 1e3:.3g} | {peer} | {ratios[-1]:.2f}x |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--preset", default="S")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME")
    parser.add_argument("--check", action="store_true", help="compare results, and time nothing")
    parser.add_argument("--specs", action="store_true", help="also build each kernel's YAML")
    parser.add_argument("--gradients", action="store_true", help="time gradients against JAX's")
    options = parser.parse_args()
    kernels = [*kernels_in(options.checkout, options.preset, options.only)]
    if options.gradients:
        from npbench_suite.gradients import print_gradients

        return print_gradients(kernels)
    working = [(kernel, function) for kernel in kernels if (function := working_op(kernel))]
    for pair in working if options.specs else ():
        check_spec(*pair)
    print(f"{len(working)} of {len(kernels)} kernels give NumPy's results.\n")
    return None if options.check else print_times(working)


if __name__ == "__main__":
    main()
