"""Builds packages from spec text, as a user would, and imports them."""

import fcntl
import importlib
import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
DESIGN_SPECS = Path(__file__).parent / "specs" / "design.yaml"
# Compiling is most of the tests' time. So they build only the instruction sets that this machine
# runs, and optimise only the best one, at the `level` that is filled in.
QUICK_BUILDS = (
    "from opgen._engine import ISAS; from opgen_build.native import toolchain; "
    "flags = toolchain._X86_ISAS; "
    "flags = {{i: (*flags[i], '{level}' if i == ISAS[-1] else '-O0') for i in ISAS}}; "
    "toolchain._X86_ISAS = flags"
)
# The best one alone, in the place of the one that every package must have.
BEST_ISA_BUILDS = QUICK_BUILDS + "; toolchain._X86_ISAS = {{'baseline': flags[ISAS[-1]]}}"
LIGHTLY, AS_FOR_USERS = "-O1", "-O2"


def opgen(*args, cwd, env=None):
    command = [sys.executable, "-m", "opgen_build", *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def command_after(statements):
    """The opgen command, after some Python. `preexec_fn` would fork a process that has threads."""
    main = "runpy.run_module('opgen_build', run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", f"import resource, runpy, signal; {statements}; {main}"]


def is_for_best_isa(module):
    """Whether a test module has set BEST_ISA_ONLY, since its specs take long to compile."""
    return getattr(module, "BEST_ISA_ONLY", False) and not os.environ.get("OPGEN_FULL_BUILDS")


def build_quickly(project, *flags, best_isa_only=False, level=LIGHTLY):
    quick = (BEST_ISA_BUILDS if best_isa_only else QUICK_BUILDS).format(level=level)
    start = command_after("pass" if os.environ.get("OPGEN_FULL_BUILDS") else quick)
    done = subprocess.run([*start, "build", *flags], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Builder:
    def __init__(self, folder):
        """All the processes of one test run have the same `folder`."""
        self.folder = folder
        self.numbers = itertools.count()

    def __call__(self, specs, *, native=True, files=None, shared_as=None, **how):
        """`files` maps more paths in the project, such as op_specs/rules.py, to their text.

        A package that is `shared_as` some name is built once, by the first process to need it.
        `how` goes to `build_quickly`.
        """
        name = shared_as or f"ops_{os.getpid()}_{next(self.numbers)}"
        project = self.folder / name
        with (self.folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (project / "generated" / name).exists():
                texts = {"op_specs/ops.yaml": specs, **(files or {})}
                self.build(project, texts, native, how)
        sys.path.append(str(project / "generated"))  # stays, for spawned processes
        return importlib.import_module(name)

    def build(self, project, files, native, how):
        for path, text in files.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(textwrap.dedent(text), encoding="utf-8")
        flags = [] if native else ["--no-native"]
        build_quickly(project, "--package", project.name, *flags, **how)


def python_with(package, code):
    """The command for some Python that has `package` as `ops`."""
    folder = str(Path(package.__file__).parent.parent)
    start = f"import sys; sys.path.append({folder!r})\nimport {package.__name__} as ops\n"
    return [sys.executable, "-c", f"{start}import numpy as np, opgen\n{textwrap.dedent(code)}"]


def run_with(package, code, **env):
    command = python_with(package, code)
    return subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=120
    )
