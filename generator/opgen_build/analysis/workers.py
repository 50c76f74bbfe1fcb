"""Compiles a large package's formulas in several processes, since Python runs on one core.

Running this module makes a worker, which reads its share as a pickle and answers with one.
A pool of `multiprocessing` would import the user's main script again, or fork their threads.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..diagnostics import Report
from ..limits import OBJECTS_PER_COLLECTION
from ..spec.model import OpSpec
from .formula_kernels import CompiledFormula, compile_formula

_FORMULAS_PER_WORKER = 10  # fewer take about as long as starting Python


def compiled_by_workers(
    ops: Sequence[OpSpec], callees: Mapping[str, OpSpec | None], cores: int
) -> dict[str, CompiledFormula]:
    """By the op's name. A formula with a fault or a warning is left for the caller to report."""
    formulas = [op for op in ops if op.formula]
    count = min(cores, len(formulas) // _FORMULAS_PER_WORKER)
    if count < 2:
        return {}
    jobs = [pickle.dumps((formulas[first::count], callees)) for first in range(count)]
    with ThreadPoolExecutor(count) as pool:
        return {name: found for each in pool.map(_ask, jobs) for name, found in each.items()}


def _ask(job: bytes) -> Mapping[str, CompiledFormula]:
    """Nothing if the worker fails: the caller then meets the cause itself."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=job, capture_output=True, env=environment, check=False)
    return {} if done.returncode else pickle.loads(done.stdout)


def _answer() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    ops, callees = pickle.load(sys.stdin.buffer)
    compiled = {}
    for op in ops:
        with (report := Report()).attempt():
            found = compile_formula(op, callees, report, defers=False)
            if not report.diagnostics():
                compiled[op.name] = found
    pickle.dump(compiled, sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
