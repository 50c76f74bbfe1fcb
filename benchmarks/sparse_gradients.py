"""A training step on 1,000 rows of an embedding, for a small table and a large one.

python benchmarks/sparse_gradients.py
"""

import timeit
import tracemalloc
from typing import Any

import numpy as np

import opgen
from opgen_ops import Gather, SparseGatherV2

SIZES, PICKED, WIDTH = (10_000, 10_000_000), 1000, 16


class Model:
    def __init__(self, rows: int, gather: Any) -> None:
        random, self.gather = np.random.default_rng(0), gather
        self.weights = {"table": np.full((rows, WIDTH), 0.1, "float32")}
        self.weights["w"] = random.standard_normal(WIDTH, "float32")
        # No row is picked twice, so that both tables have as many to update.
        self.ids = random.choice(rows, PICKED, replace=False)

    def loss(self, weights: dict[str, Any]) -> Any:
        return np.tanh(self.gather(weights["table"], self.ids, 0) @ weights["w"]).mean()

    def step(self) -> None:
        for name, gradient in opgen.grad(self.loss)(self.weights).items():
            self.weights[name] -= 0.01 * gradient


def measured(model: Model) -> tuple[float, int]:
    """The seconds that a step takes, and the most bytes that it holds."""
    timer = timeit.Timer(model.step)
    count, _ = timer.autorange()
    seconds = min(timer.repeat(3, count)) / count
    tracemalloc.start()
    model.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main() -> None:
    print("| Op | Rows | Step, ms | Peak, MB | Time against the small table |")
    print("|---|--:|--:|--:|--:|")
    for gather in SparseGatherV2(), Gather():
        found = [measured(Model(rows, gather)) for rows in SIZES]
        for rows, (seconds, peak) in zip(SIZES, found, strict=True):
            figures = f"{seconds * 1e3:.2f} | {peak / 1e6:.2f} | {seconds / found[0][0]:.2f}"
            print(f"| `{type(gather).__name__}` | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
