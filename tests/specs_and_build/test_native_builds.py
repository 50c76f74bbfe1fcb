"""Compiled packages: what is rebuilt, what is reused, and what a failure leaves behind."""

import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from specs_and_build.project import SPEC, Project, contents, edit_unnoticed, op, run

pytestmark = pytest.mark.slow

KEYS = {"dtype_formats": "float64"}
SCALED = op("g", cython="y = scaled(x)", extern="{scaled.h: double scaled(double)}", **KEYS)
FILES = {
    SPEC: op(formula="y = 2 * x", **KEYS) + SCALED,
    "c/scaled.h": "#define OFFSET 10\ndouble scaled(double);\n",
    "c/scaled.c": '#include "scaled.h"\ndouble scaled(double x) { return 2 * x + OFFSET + BIAS; }',
    "pyproject.toml": '[tool.opgen.c]\nsources = ["c/scaled.c"]\nflags = ["-DBIAS=100"]\n',
}
VALUES = "print(myops.f(1.0), myops.g(1.0))"


def build_afresh(folder, hash_seed, stderr):
    for path, text in FILES.items():
        Project(folder).write(path, text)
    command = [sys.executable, "-m", "opgen_build", "build", "-o", folder / "generated"]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    subprocess.run(command, cwd=folder, env=environment, stderr=stderr, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A project that was built on a terminal, and what the terminal showed."""
    folder, (screen, terminal) = tmp_path_factory.mktemp("native"), pty.openpty()
    build_afresh(folder, "1", terminal)
    shown = os.read(screen, 2**16).decode()
    os.close(screen)
    os.close(terminal)
    return Project(folder), shown


@pytest.fixture
def copy(built, project):
    shutil.copytree(built[0].root, project.root, dirs_exist_ok=True)
    return project


def test_a_terminal_shows_progress(built):
    assert "Compiling" in built[1] and "100%" in built[1]


def test_importing_loads_no_build_tool(built):
    code = f"{VALUES}; import sys; print(*{{name.split('.')[0] for name in sys.modules}})"
    values, modules = built[0].python(code).split("\n")
    assert values == "2.0 112.0"
    tools = {"yaml", "jinja2", "click", "Cython", "ml_dtypes", "opgen_build", "opgen_ops"}
    assert tools.isdisjoint(modules.split())


def test_a_build_is_reproducible(built, tmp_path):
    other = Project(tmp_path / "é and spaces")
    build_afresh(other.root, "2", subprocess.DEVNULL)
    files = contents(other.package)
    assert files == contents(built[0].package)
    assert not [name for name, data in files.items() if os.fsencode(tmp_path.parent) in data]


def test_nothing_is_compiled_twice(copy):
    result = run("build")
    assert "up to date" in result.stdout and result.stderr == ""
    copy.write(SPEC, FILES[SPEC] + "  doc: New words.\n")
    assert "2 files changed, 0 compiled" in copy.build()


@pytest.mark.parametrize(
    ("path", "old", "new", "values"),
    [
        (SPEC, "2 * x", "3 * x", "3.0 112.0"),
        ("c/scaled.c", "2 * x", "3 * x", "2.0 113.0"),
        ("c/scaled.h", "OFFSET 10", "OFFSET 20", "2.0 122.0"),
        ("pyproject.toml", "100", "200", "2.0 212.0"),
    ],
)
def test_no_build_is_stale(copy, path, old, new, values):
    edit_unnoticed(copy.root / path, old, new)
    copy.build()
    assert copy.python(VALUES) == values


def test_other_tools_compile_everything_again(project, monkeypatch):
    compiler = os.environ.get("CC", "cc")
    monkeypatch.setenv("CC", compiler)
    project.write(SPEC, op(formula="y = x", **KEYS))
    everything = re.search(r" [1-9]\d* compiled", project.build())[0]
    for variable, value in ("CC", f"{compiler} -DONE"), ("CFLAGS", "-DTWO"):
        monkeypatch.setenv(variable, value)
        assert everything in project.build()
    newer = "import opgen_build as b; b.__version__ = '9'; import opgen_build.__main__"
    assert everything in subprocess.check_output([sys.executable, "-c", newer, "build"], text=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [("not C", "c/scaled.c:1:"), ("int other;", "does not load: undefined symbol: scaled")],
)
def test_a_failed_build_leaves_the_old_package(copy, source, message):
    copy.write("c/scaled.c", source)
    copy.write(SPEC, FILES[SPEC] + op("h"))
    before = contents(copy.package)
    result = run("build")
    assert message in result.stderr
    assert (result.exit_code, contents(copy.package)) == (1, before)
    assert copy.python(VALUES) == "2.0 112.0"


def test_the_binary_goes_with_the_last_native_op(copy):
    copy.load(op(numpy="y = x"), native=True)
    assert not list(copy.package.glob("*.so"))
