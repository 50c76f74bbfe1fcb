"""A build with nothing to do is skipped, and no other is."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import opgen_build
from opgen_build import build
from specs_and_build.project import SPEC, contents, edit_unnoticed, import_package, op, run

pytestmark = pytest.mark.slow

DOUBLE = op(formula="y = 2 * x", dtype_formats="float64")
HELPED = op(imports="rules", numpy="y = x * rules.FACTOR")
LAST_BUILD = "generated/.opgen-cache/myops/last_build.json"


@pytest.fixture
def readings(monkeypatch):
    """Grows each time that a build reads the specs."""
    found, read = [], build.read_library
    monkeypatch.setattr(build, "read_library", lambda *args: found.append(args) or read(*args))
    return found


def rebuilt(project):
    project.build("--no-native")
    return import_package(project.package)


def build_in_new_process(*import_first, **options):
    path = os.pathsep.join([*map(str, import_first), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-B", "-m", "opgen_build", "build", "--no-native"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True, **options)


def test_a_skipped_build_gives_the_same_warnings(project, readings):
    project.write(SPEC, op(cython="y = x") + "ff: {description: Né sans op.}\n")
    project.write("op_specs/empty.yaml", "")
    first = run("build", "--no-native")
    os.utime(SPEC, (0, 0))
    second = run("build", "--no-native")
    assert first.stderr.count(": warning: ") == 3
    assert second.stderr == first.stderr
    assert "1 op, up to date" in second.stdout and len(readings) == 1


def test_each_description_without_an_op_has_its_warning(project):
    project.write(SPEC, op("gelu") + "".join(f"gelu{n}: {{description: a}}\n" for n in range(30)))
    shown = [run("build").stderr for _ in range(2)]
    assert shown[0] == shown[1] and shown[0].count(" has no op") == 30
    assert shown[0].count("did you mean 'gelu'?") == 30


def test_a_faulty_build_is_never_skipped(project):
    project.load(DOUBLE)
    edit_unnoticed(project.root / SPEC, "2 * x", "2 * z")
    assert [run("build", "--no-native").exit_code for _ in range(2)] == [1, 1]


def test_specs_that_are_edited_added_renamed_or_removed(project):
    project.load(DOUBLE)
    edit_unnoticed(project.root / SPEC, "2 * x", "3 * x")
    assert rebuilt(project).f(1.0) == 3
    project.write("op_specs/more/g.yml", op("g"))
    assert hasattr(rebuilt(project), "g")
    os.rename("op_specs/more/g.yml", "op_specs/more/h.yml")
    rebuilt(project)
    assert "more/h.yml" in (project.package / "functions.py").read_text()
    os.remove("op_specs/more/h.yml")
    assert not hasattr(rebuilt(project), "g")


@pytest.mark.parametrize(
    ("edited", "others"),
    [
        ("op_specs/family/rules.py", {}),
        ("op_specs/rules.py", {}),
        ("op_specs/inner.py", {"op_specs/family/rules.py": "from .inner import FACTOR"}),
        ("op_specs/rules/a/b.py", {"op_specs/rules/__init__.py": "from .a.b import FACTOR"}),
    ],
)
def test_an_edited_helper(project, edited, others):
    for path, text in {"op_specs/family/f.yaml": HELPED, edited: "FACTOR = 2", **others}.items():
        project.write(path, text)
    assert rebuilt(project).f(1.0) == 2
    edit_unnoticed(project.root / edited, "2", "3")
    assert rebuilt(project).f(1.0) == 3


def test_a_new_helper_that_takes_over_an_import(project):
    assert project.load(op(imports="math", numpy="y = x * math.e")).f(1.0) > 2
    project.write("op_specs/math.py", "e = 1")
    assert rebuilt(project).f(1.0) == 1


@pytest.mark.parametrize("changed_back", [False, True])
def test_a_spec_that_is_saved_during_a_build(project, monkeypatch, changed_back):
    def save_and_read(*args, read=build.read_library):
        time.sleep(0.02)  # longer than a tick of the file system's clock
        project.write(SPEC, DOUBLE.replace("2 *", "3 *"))
        library = read(*args)
        if changed_back:
            project.write(SPEC, DOUBLE)
        return library

    with monkeypatch.context() as patch:
        patch.setattr(build, "read_library", save_and_read)
        assert project.load(DOUBLE).f(1.0) == 3
    assert project.load(DOUBLE).f(1.0) == 2


def test_a_spec_from_a_pipe(project):
    project.write("pyproject.toml", '[tool.opgen]\nspecs = "/dev/stdin"')
    for factor in 2, 3:
        build_in_new_process(input=op(formula=f"y = {factor} * x"), text=True)
        assert import_package(project.package).f(1.0) == factor


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("render/signatures.py", "Args:", "ARGS:"), ("templates/macros.j2", "Edit", "EDIT")],
)
def test_an_edited_generator(project, path, old, new):
    copy = project.root / "tools" / "opgen_build"
    shutil.copytree(Path(opgen_build.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    project.write(SPEC, DOUBLE)
    build_in_new_process(copy.parent)
    before = contents(project.package)
    edit_unnoticed(copy / path, old, new)
    build_in_new_process(copy.parent)
    assert contents(project.package) != before


@pytest.mark.parametrize("tool", ["Cython", "Jinja2", "PyYAML", "Python"])
def test_another_version_of_a_tool(project, tool):
    project.write(SPEC, DOUBLE)
    build_in_new_process()
    before = (project.root / LAST_BUILD).read_text()
    if tool == "Python":
        project.write("tools/sitecustomize.py", "import sys; sys.version += ' '")
    else:
        project.write(f"tools/{tool}-99.dist-info/METADATA", f"Name: {tool}\nVersion: 99\n")
    build_in_new_process(project.root / "tools")
    assert (project.root / LAST_BUILD).read_text() != before


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"has_binary": 0, "seal": 1, "summary": 2}'])
def test_a_damaged_record(project, readings, text):
    project.load(DOUBLE)
    project.write(LAST_BUILD, text)
    assert "up to date" in project.build("--no-native") and len(readings) == 2


def test_damaged_output_is_written_again(project, readings):
    project.write(SPEC, DOUBLE)
    project.build()
    before = contents(project.package)
    assert "up to date" in project.build() and len(readings) == 1
    (binary,) = project.package.glob("*.so")
    for damage in (
        lambda: edit_unnoticed(project.package / "kernels.py", "What", "WHAT"),
        (project.package / "py.typed").unlink,
        binary.unlink,
        lambda: project.write(binary, bytes(binary.stat().st_size)),
        lambda: project.write(project.package / "_native.other.so", ""),
        lambda: shutil.rmtree(project.package),
    ):
        damage()
        assert "up to date" not in project.build()
        assert contents(project.package) == before
    project.build("--no-native")
    assert not binary.exists()


def test_a_header_that_a_flag_brings_in(project, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-include forced.h")
    project.write("forced.h", "#if 0\n#error noticed\n#endif\n")
    project.write(SPEC, DOUBLE)
    project.build()
    edit_unnoticed(project.root / "forced.h", "0", "1")
    assert "noticed" in run("build").stderr


def test_another_compiler_under_the_same_name(project, monkeypatch):
    real = os.environ.get("CC", "cc")
    project.write("wrapper", f'#!/bin/sh\n[ "$1" = --version ] && echo v1\nexec {real} "$@"\n')
    os.chmod("wrapper", 0o755)
    monkeypatch.setenv("CC", "./wrapper")
    project.write(SPEC, DOUBLE)
    project.build()
    edit_unnoticed(project.root / "wrapper", "echo v1", "echo v2")
    assert "up to date" not in project.build()
    os.remove("wrapper")
    assert "no working C compiler" in run("build").stderr
