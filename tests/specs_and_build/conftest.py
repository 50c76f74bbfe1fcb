import os
import shutil

import pytest

from specs_and_build.project import SPEC, Project, op
from support import opgen


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, as the working directory."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def _compiled_once(tmp_path_factory):
    first = Project(tmp_path_factory.mktemp("compiled"))
    first.write(SPEC, op(formula="y = 2 * x", dtype_formats="float64"))
    compiler = os.environ.get("CC", "cc")
    first.write("cc", f'#!/bin/sh\neval "$BEFORE_CC"\nexec {compiler} "$@"\n')
    (first.root / "cc").chmod(0o755)
    done = opgen("build", cwd=first.root, env={"CC": "./cc"})
    assert done.returncode == 0, done.stderr
    return first


@pytest.fixture
def compiled(_compiled_once, project, monkeypatch):
    """A project with `f(x) = 2 * x`, built by a compiler that first runs $BEFORE_CC."""
    shutil.copytree(_compiled_once.root, project.root, dirs_exist_ok=True)
    monkeypatch.setenv("CC", "./cc")
    return project
