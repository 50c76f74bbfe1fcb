"""The example projects, built and tested as their READMEs say."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, build_quickly


@pytest.mark.parametrize("name", ["frontend_ops", pytest.param("gallery", marks=pytest.mark.slow)])
def test_an_example_builds_and_passes_its_own_tests(tmp_path, name):
    project = tmp_path / "project"
    ignored = shutil.ignore_patterns("generated", ".*", "__pycache__")
    shutil.copytree(ROOT / "examples" / name, project, ignore=ignored)
    build_quickly(project)
    command = [sys.executable, "-m", "pytest", "-q"]
    tested = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout + tested.stderr
