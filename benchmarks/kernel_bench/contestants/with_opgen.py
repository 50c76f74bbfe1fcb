"""The ops of workloads.yaml, built as a user builds them and called by their public functions."""

import functools
import importlib
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import opgen

from ..cases import Case, Inputs
from . import Run

SPECS = Path(__file__).parent.parent / "workloads.yaml"
CACHE = SPECS.parent.parent / ".opgen-cache"


@functools.cache
def built_package() -> ModuleType:
    CACHE.mkdir(exist_ok=True)
    build = [sys.executable, "-m", "opgen_build", "build", SPECS, "-o", CACHE]
    subprocess.run(
        [*build, "--package", "workload_ops"], cwd=CACHE, check=True, stdout=subprocess.DEVNULL
    )
    sys.path.append(str(CACHE))
    return importlib.import_module("workload_ops")


def runs(case: Case, inputs: Inputs) -> list[Run]:
    op = functools.partial(getattr(built_package(), case.workload), **case.keywords)
    operands = inputs.operands(case)
    if not case.backward:
        return [functools.partial(op, *operands)]
    results, pullback = opgen.vjp(op, *operands)
    cotangent = tuple(inputs.cotangents) if isinstance(results, tuple) else inputs.cotangents[0]
    return [functools.partial(pullback, cotangent)]
