"""Builds packages from spec text, as a user would, and imports them."""

import importlib
import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
DESIGN_SPECS = Path(__file__).parent / "specs" / "design.yaml"


def opgen(*args, cwd, env=None):
    command = [sys.executable, "-m", "opgen_build", *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def command_after(statements):
    """The opgen command, after some Python. `preexec_fn` would fork a process that has threads."""
    main = "runpy.run_module('opgen_build', run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", f"import resource, runpy, signal; {statements}; {main}"]


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def __call__(self, specs, *, native=True, files=None):
        """`files` maps more paths in the project, such as op_specs/rules.py, to their text."""
        name = f"ops_{os.getpid()}_{next(self.numbers)}"
        project = self.folder / name
        for path, text in {"op_specs/ops.yaml": specs, **(files or {})}.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(textwrap.dedent(text), encoding="utf-8")
        done = opgen("build", "--package", name, *([] if native else ["--no-native"]), cwd=project)
        assert done.returncode == 0, done.stderr
        sys.path.append(str(project / "generated"))  # stays, for spawned processes
        return importlib.import_module(name)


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
