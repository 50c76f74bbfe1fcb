"""The memory that some large gradients take, beside their arguments and results. It needs Linux.

python benchmarks/derivative_memory.py
"""

import re
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import yaml
from gallery_bench.workloads import GALLERY, between, normal

import opgen
import opgen_build

WAVE = """
args:
  start: tensor[..., h, w]
  speed: tensor[..., h, w]
  steps: int
returns:
  u: tensor[..., h, w]
formula: |
  u, before = start.copy(), start.copy()
  for _ in range(steps):
      around = roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1)
      u, before = 2 * u - before + speed**2 * (around - 4 * u), u
"""
# For each op: its arguments for a size, the size that has a limit, and that limit in MiB.
JOBS: dict[str, tuple[Callable[[int], Sequence[Any]], int, int]] = {
    "kernel_sum": (lambda n: (normal(n, 3), normal(n, 3), normal(n)), 100_000, 100),
    "attention": (lambda n: [normal(n, 64) for _ in range(3)], 8192, 100),
    "wave": (lambda n: (normal(512, 512), between(0.3, 0.6, 512, 512), n), 10_000, 512),
}


def specs() -> str:
    found = {
        k: v for path in GALLERY.iterdir() for k, v in yaml.safe_load(path.read_text()).items()
    }
    found["wave"] = yaml.safe_load(WAVE)
    chosen = {name: found[name] | {"dtype_formats": "float32"} for name in JOBS}
    return yaml.safe_dump(chosen, sort_keys=False)


def resident(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) * 1024


def measured(name: str, size: int) -> tuple[float, float]:
    """By how many MiB the process's peak grows, less results and gradients; and the seconds."""
    op, args = getattr(opgen_build.load(specs()), name), JOBS[name][0](size)
    arrays = [arg for arg in args if not isinstance(arg, int)]
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = resident("VmRSS"), time.perf_counter()
    result, pullback = opgen.vjp(lambda *given: op(*given, *args[len(arrays) :]), *arrays)
    held = sum(each.nbytes for each in (result, *pullback(result)))
    return (resident("VmHWM") - before - held) / 2**20, time.perf_counter() - start


def main(names: Sequence[str]) -> None:
    opgen_build.load(specs())
    print("| Gradient of | Size | MiB | Limit | Seconds |\n|---|---|---|---|---|")
    for name in names or JOBS:
        _, usual, limit = JOBS[name]
        # A kernel sum and attention grow as the square of their size.
        for size in usual, usual * 10 if name == "wave" else round(usual * 10**0.5):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                memory, seconds = fresh.submit(measured, name, size).result()
            shown = limit if size == usual else ""
            print(f"| `{name}` | {size:,} | {memory:.0f} | {shown} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
