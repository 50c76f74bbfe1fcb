"""Generated kernels against the same formulas in NumPy, as ratios within one run.

python benchmarks/against_numpy.py
"""

import importlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import opgen_ops

SHAPE = (4096, 1024)
ROUNDS = 25
SCALE = math.sqrt(2 / math.pi)


# x * x * x, since NumPy's x**3 goes through pow and would flatter the ratio.
def gelu_tanh(x):
    return 0.5 * x * (1 + np.tanh(SCALE * (x + 0.044715 * x * x * x)))


def gelu_sigmoid(x):
    return x / (1 + np.exp(-2 * SCALE * (x + 0.044715 * x * x * x)))


def softmax(x, axis=-1):
    weight = np.exp(x - x.max(axis, keepdims=True))
    return weight / weight.sum(axis, keepdims=True)


def median_times(functions, x):
    """Interleaved, with pauses in which spinning threads go to sleep."""
    times = [[] for _ in functions]
    for _ in range(ROUNDS):
        for function, taken in zip(functions, times, strict=True):
            time.sleep(0.005)
            start = time.perf_counter()
            function(x)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def built_examples(folder):
    specs = Path(__file__).parent.parent / "tests" / "specs" / "design.yaml"
    build = [sys.executable, "-m", "opgen_build", "build", specs, "-o", folder]
    subprocess.run([*build, "--package", "examples"], check=True, capture_output=True)
    sys.path.insert(0, folder)
    return importlib.import_module("examples")


def main():
    with tempfile.TemporaryDirectory() as folder:
        examples = built_examples(folder)
    cases = {
        "GELU, written with tanh": (examples.gelu, gelu_tanh),
        "GELU of `opgen_ops`, written with sigmoid": (opgen_ops.gelu, gelu_sigmoid),
        "softmax": (opgen_ops.softmax, softmax),
        "softmax along axis 0": (opgen_ops.Softmax(0), lambda x: softmax(x, 0)),
    }
    x = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    print(f"| float32, {SHAPE[0]} x {SHAPE[1]} | opgen (ms) | NumPy (ms) | NumPy / opgen |")
    print("|---|---|---|---|")
    for name, (generated, plain) in cases.items():
        np.testing.assert_allclose(generated(x), plain(x), rtol=1e-5, atol=1e-6)
        ours, theirs = median_times((generated, plain), x)
        print(f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
