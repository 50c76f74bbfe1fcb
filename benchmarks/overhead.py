"""What calls and transforms cost on small arrays, as ratios within one run.

python benchmarks/overhead.py
"""

import importlib
import itertools
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import opgen
import opgen_build
import opgen_ops

SHAPE = (64, 16)
ROUNDS = 31
SECONDS_PER_SAMPLE = 0.002
SPECS = """
plus:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  numpy: y = np.add(a, b)
"""
LOOPS = """
rope:
  args: {x: "tensor[..., d]", cos: "tensor[..., d // 2]", sin: "tensor[..., d // 2]"}
  returns: {y: "tensor[..., d]"}
  requires: d % 2 == 0
  formula: |
    a, b = x[:d // 2], x[d // 2:]
    y = concatenate([a * cos - b * sin, b * cos + a * sin])
"""

Run = Callable[[], Any]


class Case(NamedTuple):
    name: str
    ours: Run
    peer_name: str
    peer: Run
    target: str
    expected: Run | None = None  # where the peer computes something else


def built_numpy_op() -> ModuleType:
    with tempfile.TemporaryDirectory() as folder:
        specs = Path(folder, "plus.yaml")
        specs.write_text(SPECS)
        build = [sys.executable, "-m", "opgen_build", "build", str(specs), "-o", folder]
        subprocess.run(
            [*build, "--package", "small", "--no-native"], check=True, capture_output=True
        )
        sys.path.insert(0, folder)
        return importlib.import_module("small.functions")


def small_calls() -> Iterator[Case]:
    a, b = np.random.default_rng(0).standard_normal((2, 8), np.float32)
    add, gelu, rms_norm, plus = np.add, opgen_ops.gelu, opgen_ops.rms_norm, built_numpy_op().plus
    epsilons = itertools.count(1e-6, 1e-15)

    def normalized() -> Any:
        return a / np.sqrt(np.mean(a * a) + 1e-6) * b

    def activated() -> Any:
        return functional.gelu(torch.from_numpy(a), approximate="tanh")

    for name, ours, target, expected in (
        ("`gelu`", lambda: gelu(a), "1.3", activated),
        ("`rms_norm`", lambda: rms_norm(a, b), "1.3", normalized),
        (
            "`rms_norm`, a new `eps` each call",
            lambda: rms_norm(a, b, next(epsilons)),
            "",
            normalized,
        ),
        ("an op whose `numpy` body is `np.add`", lambda: plus(a, b), "5", None),
    ):
        yield Case(f"{name}, 8 elements", ours, "`np.add`", lambda: add(a, b), target, expected)


def transforms(name: str, ours: Any, theirs: Any, *arrays: Any) -> Iterator[Case]:
    """vmap maps the first array. The gradient is in all of them, at 8 elements of each."""
    tensors = [*map(torch.from_numpy, arrays)]
    axes, argnums = (0, *[None] * (len(arrays) - 1)), tuple(range(len(arrays)))
    mine, peer = opgen.vmap(ours, axes), torch.vmap(theirs, axes)
    title = f"`vmap({name})`, {SHAPE[0]} x {SHAPE[1]}"
    yield Case(title, lambda: mine(*arrays), "`torch.vmap`", lambda: peer(*tensors), "0.5")
    rows = [array.ravel()[:8].copy() for array in arrays]
    short = [*map(torch.from_numpy, rows)]
    both = opgen.value_and_grad(lambda *args: ours(*args).sum(), argnums)
    in_torch = torch.func.grad_and_value(lambda *args: theirs(*args).sum(), argnums)
    title = f"`value_and_grad` of summed `{name}`, 8 elements"
    yield Case(title, lambda: both(*rows)[1], "`torch.func`", lambda: in_torch(*short)[0], "0.2")


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal(SHAPE, np.float32), rng.standard_normal(SHAPE[1], np.float32)
    yield from small_calls()
    yield from transforms("softmax", opgen_ops.softmax, lambda x: torch.softmax(x, -1), x)
    yield from transforms(
        "gelu", opgen_ops.gelu, lambda x: functional.gelu(x, approximate="tanh"), x
    )
    yield from transforms(
        "rms_norm",
        opgen_ops.rms_norm,
        lambda x, w: torch.rms_norm(x, w.shape, w, 1e-6),
        x,
        weight,
    )


def check_agreement(case: Case) -> None:
    results = case.ours(), (case.expected or case.peer)()
    for found, expected in zip(
        *(r if isinstance(r, tuple) else (r,) for r in results), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, err_msg=case.name)


def median_times(*runs: Run) -> list[float]:
    """Seconds per call, from interleaved samples."""
    counts = [max(1, int(SECONDS_PER_SAMPLE / min(timeit.repeat(run, number=1)))) for run in runs]
    rounds = [
        [timeit.timeit(run, number=count) / count for run, count in zip(runs, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def own_rope(x: Any, cos: Any, sin: Any) -> Any:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def added_by_to_torch(op: Any, own: Any, *shapes: tuple[int, ...]) -> tuple[float, float]:
    """Seconds more than the op on arrays takes; and with backward, than torch's cheapest op."""
    function, tensors = opgen.to_torch(op), [torch.randn(shape) for shape in shapes]
    arrays, seed = [tensor.numpy() for tensor in tensors], torch.randn(shapes[0])
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]

    def gradients(result: Any, inputs: Any = leaves) -> Any:
        return torch.autograd.grad(result, inputs, seed)

    torch.testing.assert_close(function(*tensors), own(*tensors))
    torch.testing.assert_close(gradients(function(*leaves)), gradients(own(*leaves)))
    call, plain, with_backward, cheapest = median_times(
        lambda: function(*tensors),
        lambda: op(*arrays),
        lambda: gradients(function(*leaves)),
        lambda: gradients(torch.neg(leaves[0]), leaves[:1]),
    )
    return call - plain, with_backward - cheapest


def print_bridge_costs() -> None:
    print("| What `to_torch` adds, 2 x 8 | To a call (µs) | Target | With backward (µs) | Target |")
    print("|---|---|---|---|---|")
    for op, own, *shapes in (
        (opgen_ops.gelu, lambda x: functional.gelu(x, approximate="tanh"), (2, 8)),
        (opgen_ops.rms_norm, lambda x, w: torch.rms_norm(x, (8,), w, 1e-6), (2, 8), (8,)),
        (opgen_build.load(LOOPS).rope, own_rope, (2, 8), (4,), (4,)),
    ):
        call, with_backward = added_by_to_torch(op, own, *shapes)
        print(f"| `{op.__name__}` | {call * 1e6:.1f} | 10 | {with_backward * 1e6:.1f} | 40 |")


def main() -> None:
    print("| float32 | opgen (µs) | Peer | Peer (µs) | opgen / peer | Target |")
    print("|---|---|---|---|---|---|")
    for case in cases():
        check_agreement(case)
        ours, theirs = median_times(case.ours, case.peer)
        times = f"{ours * 1e6:.2f} | {case.peer_name} | {theirs * 1e6:.2f} | {ours / theirs:.2f}"
        print(f"| {case.name} | {times} | {case.target} |")
    print()
    print_bridge_costs()


if __name__ == "__main__":
    main()
