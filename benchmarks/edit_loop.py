"""Times the wait from an edit to the first result, against Numba's, and a start from the cache.

python benchmarks/edit_loop.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

EDITS = 4
# The body of f(x, w), where EDIT stands for a number that changes.
BODIES = {
    "elementwise": "return np.tanh(x * EDIT) + x * x",
    "recurrence": """y, level = np.empty_like(x), x[0]
    for i in range(len(x)):
        level += w[0] * (x[i] - level) + EDIT
        y[i] = level
    return y""",
    "convolution": """y = np.zeros(len(x) - len(w) + 1, x.dtype)
    for i in range(len(y)):
        y[i] = EDIT * (x[i:i + len(w)] @ w)
    return y""",
    "stencil": """u = np.outer(x, w)
    for _ in range(len(w)):
        u[1:-1, 1:-1] = EDIT * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u""",
}
START = "import time, numpy as np, opgen\nx = np.ones(9)\n"
TIMED = "start = time.perf_counter()\n{}\nf(x, x)\nprint(time.perf_counter() - start)\n"
SPEC = "f: {args: {x: tensor, w: tensor}, returns: {y: tensor}, formula: y = tanh(x * EDIT) + x*x}"


def seconds(folder: str, script: str) -> list[float]:
    Path(folder, "edits.py").write_text(script)
    variables = os.environ | {"XDG_CACHE_HOME": folder, "PYTHONDONTWRITEBYTECODE": ""}
    output = subprocess.check_output([sys.executable, "edits.py"], cwd=folder, env=variables)
    return [*map(float, output.split())]


def script(definition: str, edits: int) -> str:
    versions = (definition.replace("EDIT", str(0.11 + edit / 100)) for edit in range(edits))
    return START + "".join(map(TIMED.format, versions))


def main() -> None:
    print("| Function | First, s | Edit, s | Numba's first | Its edit | Ratio | Cached, ms |")
    print("|---" * 7 + "|")
    functions = {name: f"def f(x, w):\n    {body}" for name, body in BODIES.items()}
    cases = [(name, f"from opgen_build import op\n@op\n{f}", f) for name, f in functions.items()]
    loaded = f"from opgen_build import load\nf = load({SPEC!r}).f"
    with tempfile.TemporaryDirectory() as folder:
        seconds(folder, script(cases[0][1], 1))  # so that Python has its byte code
    for name, ours, plain in *cases, ("`load`, elementwise", loaded, functions["elementwise"]):
        with tempfile.TemporaryDirectory() as folder:
            first, *edits = seconds(folder, script(ours, EDITS))
            cached = statistics.median(seconds(folder, script(ours, 1))[0] for _ in range(5))
            theirs = f"import numba\n@numba.njit\n{plain}"
            peer_first, *peer_edits = seconds(folder, script(theirs, EDITS))
        own, peer = statistics.median(edits), statistics.median(peer_edits)
        cells = (f"{each:.2f}" for each in (first, own, peer_first, peer, own / peer))
        print(f"| {name} | {' | '.join(cells)} | {cached * 1e3:.0f} |", flush=True)


if __name__ == "__main__":
    main()
