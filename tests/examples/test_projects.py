"""The example projects, built and tested as their READMEs say."""

import shutil
import subprocess
import sys

import pytest
import yaml

from support import AS_FOR_USERS, ROOT, build_quickly


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frontend_ops", "gallery"])
def test_an_example_builds_and_passes_its_own_tests(tmp_path, name):
    project = tmp_path / "project"
    ignored = shutil.ignore_patterns("generated", ".*", "__pycache__")
    shutil.copytree(ROOT / "examples" / name, project, ignore=ignored)
    build_quickly(project, best_isa_only=True, level=AS_FOR_USERS)
    command = [sys.executable, "-m", "pytest", "-q"]
    tested = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout + tested.stderr


@pytest.mark.slow
def test_the_derivatives_of_a_loop_are_the_same_in_every_build(tmp_path):
    pages = (ROOT / "examples/gallery/op_specs").iterdir()
    specs = {name: op for page in pages for name, op in yaml.safe_load(page.read_text()).items()}
    texts = set()
    for project in (tmp_path / name for name in "abc"):
        (project / "op_specs").mkdir(parents=True)
        spec = yaml.safe_dump({"lookup": specs["lookup"]}, sort_keys=False)
        (project / "op_specs/ops.yaml").write_text(spec)
        build_quickly(project, "--package", "ops", "--no-native")
        texts.add((project / "generated/ops/grad_rules.py").read_text())
    assert len(texts) == 1
