"""examples/frontend_ops, built and tested as its README says."""

import shutil
import subprocess
import sys

from support import ROOT, opgen


def test_the_example_builds_and_passes_its_own_tests(tmp_path):
    project = tmp_path / "project"
    ignored = shutil.ignore_patterns("generated", ".*", "__pycache__")
    shutil.copytree(ROOT / "examples" / "frontend_ops", project, ignore=ignored)
    built = opgen("build", cwd=project)
    assert built.returncode == 0, built.stderr
    command = [sys.executable, "-m", "pytest", "-q"]
    tested = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout + tested.stderr
