"""What the gallery's derivatives cost, as multiples of the value alone, within one run.

python benchmarks/derivative_costs.py [OP ...]
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gallery_bench.workloads import CALLS, GALLERY, normal

import opgen
import opgen_build

ROUNDS = 15
OTHER_DATA = np.ones(2**25, np.float32)  # several times as large as a shared cache
_READER = opgen_build.load(
    "total: {args: {x: 'tensor[..., n]'}, returns: {y: tensor}, formula: y = sum(x)}"
)


def median_seconds(runs: Sequence[Callable[[], Any]], before: Callable[[], Any]) -> list[float]:
    """They take turns, so that a change in load affects them all alike."""
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, own in zip(runs, samples, strict=True):
            run()  # so that each finds the caches and its recycled memory as it left them
            before()
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [*map(statistics.median, samples)]


def read_other_data() -> None:
    """Empties the caches of every core that opgen uses."""
    _READER.total(OTHER_DATA.reshape(1024, -1))


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def costs(op: Callable[..., Any], args: Sequence[Any], before: Callable[[], Any]) -> list[float]:
    """The times of the value, of `vjp` with its pullback, and of `jvp`, in all float arguments."""
    places = [at for at, arg in enumerate(args) if is_float(arg)]
    others = {at: None if at in places else arg for at, arg in enumerate(args)}

    def function(*floats: Any) -> Any:
        results = op(*(others | dict(zip(places, floats, strict=True))).values())
        results = results if isinstance(results, tuple) else (results,)
        return [each for each in results if each.dtype.kind == "f"]

    primals = [args[at] for at in places]
    tangents, cotangents = (
        [normal(*a.shape) for a in each] for each in (primals, function(*primals))
    )
    return median_seconds(
        [
            lambda: function(*primals),
            lambda: opgen.vjp(function, *primals)[1](cotangents),
            lambda: opgen.jvp(function, primals, tangents),
        ],
        before,
    )


def main(names: Sequence[str]) -> None:
    ops = opgen_build.load(GALLERY)
    print("| Op | Value, ms | Gradient | From memory | Tangent |\n|---|---|---|---|---|")
    for name in names or CALLS:
        op, args = getattr(ops, name), CALLS[name]()
        value, backward, forward = costs(op, args, lambda: None)
        cold_value, cold_backward, _ = costs(op, args, read_other_data)
        ratios = backward / value, cold_backward / cold_value, forward / value
        print(f"| `{name}` | {value * 1e3:.1f} | {' | '.join(f'{each:.1f}x' for each in ratios)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
