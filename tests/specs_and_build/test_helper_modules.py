"""Modules beside the specs are copied into the package, and nothing is written outside it."""

import os

import numpy as np
import pytest

from specs_and_build.project import SPEC, errors, import_package, op, run

X = np.array([1.0, 2.0, 4.0])


def test_helper_modules_travel_with_the_package(project):
    project.write(
        "op_specs/nn/near.py", "from . import far, ops\n\nf = lambda x: ops.g(x) + far.ONE"
    )
    project.write("op_specs/far.py", "ONE = 1")
    project.write("op_specs/unused.py", "not Python")
    project.write("op_specs/kit/__init__.py", "")
    project.write("op_specs/kit/deep.py", "TEN = 10")
    keys = {"imports": "[near, kit.deep]", "numpy": "y = near.f(x) * kit.deep.TEN"}
    project.write("op_specs/nn/f.yaml", op(**keys))
    package = project.load(op("g", formula="y = 2 * x"))
    (project.root / "op_specs").rename("elsewhere")
    np.testing.assert_array_equal(package.f(X), (2 * X + 1) * 10)
    assert not (project.package / "_helpers/unused.py").exists()


@pytest.mark.parametrize(
    ("files", "place", "message"),
    [
        ({"a.py": "x = 1\ny = (\n"}, "a.py:2:5", "cannot read this module: '(' was never closed"),
        ({"a.py": "x = 1\nimport b", "b.py": ""}, "a.py:2:1", "'b' lies beside this module"),
        (
            {"a.py": "", "z/a.py": "", "z/g.yaml": op("g", vmap="a.rule")},
            "z/g.yaml:6:9",
            "two helper modules are called 'a'",
        ),
        (
            {"ops.py": "", "g.yaml": op("g", vmap="ops.rule")},
            "g.yaml:6:9",
            "a helper module cannot be called 'ops'",
        ),
    ],
)
def test_faults_in_helper_modules(project, files, place, message):
    for path, text in {"ops.yaml": op(vmap="a.rule"), **files}.items():
        project.write(f"op_specs/{path}", text)
    result = run("check")
    assert result.stderr.startswith(f"op_specs/{place}: error: {message}")
    assert result.exit_code == 1


@pytest.mark.parametrize("head", ["# coding: latin-1", "#!/bin/python\r\n# -*- coding: cp1252 -*-"])
def test_a_helper_keeps_its_text_in_any_encoding(project, head):
    project.write("op_specs/old.py", f"{head}\r\nCODE = ord('é')".encode("latin-1"))
    assert project.load(op(imports="old", numpy="y = x * old.CODE")).f(1.0) == 0xE9


def test_only_modules_are_copied_from_a_helper_package(project):
    for name in "__init__.py", "._fork.py", "old copy.py", "line\nbreak.py", ".hidden/a.py":
        project.write(f"op_specs/kit/{name}", "ONE = 1" if name[0] == "_" else "not Python")
    (project.root / "op_specs/kit/lock.py").symlink_to("nowhere")
    os.mkfifo(project.root / "op_specs/kit/pipe.py")
    assert project.load(op(imports="kit", numpy="y = x + kit.ONE")).f(1.0) == 2
    assert [path.name for path in project.package.glob("_helpers/kit/**/*.py")] == ["__init__.py"]


def test_a_long_chain_of_helpers(project):
    for i in range(600):
        project.write(f"op_specs/h{i}.py", f"from . import h{(i + 1) % 600}")
    project.load(op(vmap="h0.rule"))
    assert len(list(project.package.glob("_helpers/h*.py"))) == 600


def around_output(project):
    """Every file, folder and link but those that a build may write, with what would change."""
    found = {}
    for parent, folders, names in os.walk(project.root):
        if parent == str(project.package.parent):
            folders[:] = [name for name in folders if name not in ("myops", ".opgen-cache")]
        for path in (os.path.join(parent, name) for name in folders + names):
            status = os.lstat(path)
            found[path] = os.path.isdir(path) or (status.st_ino, status.st_ctime_ns, status.st_size)
    return found


@pytest.fixture
def surrounded(project):
    for path in "outside.py", "generated/outside.py", "elsewhere/kit.py", "op_specs/__init__.py":
        project.write(path, "ONE = 1")
    return project


PLACES = {
    "op": lambda name: op(name),
    "function": lambda name: op(function=f"{{name: {name}}}"),
    "class": lambda name: op(class_=f"{{name: {name}}}"),
    "imports": lambda name: op(imports=name, numpy="y = x"),
    "vmap": lambda name: op(vmap=f"{name[:-1]}.rule'"),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_path_is_no_name(surrounded, place):
    paths = ["../outside", "../../outside", "..", "..outside", f"{surrounded.root}/outside"]
    for name in *paths, "a/../../outside", "..\\outside", "\uff0e\uff0e", "__init__", "a" * 300:
        surrounded.write(SPEC, PLACES[place](f"'{name}'"))
        before = around_output(surrounded)
        assert errors(run("build", "--no-native")), name
        assert around_output(surrounded) == before


def test_links_among_the_helpers_are_read_and_never_written(surrounded):
    root = surrounded.root
    surrounded.write("elsewhere/__init__.py", "from .kit import ONE")
    surrounded.write("op_specs/up.py", "def unused():\n    from .. import outside\nONE = 1")
    (root / "op_specs/linked.py").symlink_to("../outside.py")
    (root / "op_specs/folder").symlink_to("../elsewhere")
    (root / "elsewhere/loop").symlink_to("..")
    keys = {"imports": "linked, folder, up", "numpy": "y = x + linked.ONE + folder.ONE + up.ONE"}
    surrounded.write(SPEC, op(**keys))
    before = around_output(surrounded)
    surrounded.build("--no-native")
    assert around_output(surrounded) == before
    assert not any(path.is_symlink() for path in surrounded.package.rglob("*"))
    assert import_package(surrounded.package).f(1.0) == 4


def test_a_link_in_the_package_does_not_lead_a_helper_out(surrounded):
    surrounded.load(op())
    (surrounded.package / "_helpers").symlink_to("../../elsewhere")
    surrounded.write("op_specs/kit.py", "ONE = 2")
    surrounded.write(SPEC, op(imports="kit", numpy="y = x + kit.ONE"))
    before = around_output(surrounded)
    assert "is in the way" in run("build", "--no-native").stderr
    assert around_output(surrounded) == before


def test_a_header_outside_the_specs_is_only_read(surrounded):
    surrounded.write("one.h", "static double one(void) { return 1; }")
    keys = {"extern": "{op_specs/../one.h: double one()}", "dtype_formats": "float64"}
    surrounded.write(SPEC, op(cython="y = x + one()", **keys))
    before = around_output(surrounded)
    surrounded.build()
    assert around_output(surrounded) == before
    assert import_package(surrounded.package).f(1.0) == 2
