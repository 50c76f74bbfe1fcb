"""`opgen_build.load`, as a notebook uses it."""

import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opgen
from opgen_build import load
from opgen_build.on_demand import store
from specs_and_build.project import SPEC, edit_unnoticed, op

X = np.array([1.0, 2.0])
SCALED = op(
    args="x: tensor; k: {dtype: float, default: 1, prim_init: true}",
    dtype_formats="float64",
    formula="y = k * x * x",
)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("a cache")


@pytest.fixture(autouse=True)
def notebook(project, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


def python(code, given=b""):
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_edited_text_gives_a_new_kernel_and_the_old_one_lives(project):
    old = load(SCALED)
    new = load(textwrap.indent(SCALED.replace("x * x", "x * x * x"), "    "))
    assert new.f(X).tolist() == [1, 8]
    assert old.f(X).tolist() == [1, 4]
    assert opgen.grad(lambda x: np.sum(new.f(x) + old.f(x)))(X).tolist() == [5, 16]
    assert load(SCALED) is old
    assert not list(project.root.iterdir())


def test_the_same_text_is_not_read_again(monkeypatch):
    first = load(SCALED)
    monkeypatch.delattr("opgen_build.on_demand.generating.read_library")
    assert load(SCALED) is first


def test_edited_files_and_helpers_are_noticed(project):
    project.write(SPEC, op(imports="[offsets]", numpy="y = x + offsets.OFFSET"))
    project.write("op_specs/offsets.py", "OFFSET = 1")
    first = load(SPEC)
    edit_unnoticed(project.root / "op_specs/offsets.py", "1", "5")
    assert load(SPEC).f(X).tolist() == [6, 7]
    edit_unnoticed(project.root / SPEC, "+", "*")
    assert load(SPEC).f(X).tolist() == load(project.root / "op_specs").f(X).tolist() == [5, 10]
    assert first.f(X).tolist() == [2, 3]  # its helper is imported only now


@pytest.mark.slow
def test_c_comes_from_the_project_above_the_specs(project):
    body = {"extern": "{c.h: double c(double x)}", "cython": "y = c(x)"}
    project.write(f"other/{SPEC}", op(dtype_formats="float64", **body))
    project.write("other/pyproject.toml", '[tool.opgen.c]\nsources = ["c.c"]')
    project.write("other/c.h", "double c(double x);")
    for factor in 2, 3:
        project.write("other/c.c", f"double c(double x) {{ return {factor} * x; }}")
        assert load(f"other/{SPEC}").f(X).tolist() == [factor, 2 * factor]


def test_one_exception_shows_every_fault(project):
    text = op(formula="y = tanhh(x)") + op("g", formula="y = z")
    project.write(SPEC, text)
    for given, shown in (text, "<text>"), (SPEC, project.root / SPEC):
        with pytest.raises(ValueError, match="found 2 errors") as caught:
            load(given)
        assert f"\n{shown}:6:16: error: unknown function 'tanhh'\n  6 | " in str(caught.value)
        assert f"\n{shown}:12:16: error: unknown name 'z'" in str(caught.value)


def test_warnings_point_at_the_caller_each_time():
    for _ in range(2):
        with pytest.warns(UserWarning, match="<text>:1:1: warning: the description") as caught:
            load("g: {description: Lost.}\n" + op(numpy="y = x"))
        assert [warning.filename for warning in caught] == [__file__]


def test_other_trouble(project, monkeypatch):
    for missing in "opps.yaml", "a:b/ops.yaml", "", project.root / "a: b":
        with pytest.raises(FileNotFoundError, match="there is no spec file or folder"):
            load(missing)
    with pytest.raises(TypeError, match="a path or YAML text, got dict"):
        load({"f": {}})
    monkeypatch.setenv("CC", str(project.root / "absent"))
    with pytest.raises(RuntimeError, match="no working C compiler"):
        load(op(formula="y = x"))


def test_another_process_unpickles_without_the_build_tools():
    ops = load(SCALED)
    code = (
        "import pickle, sys; f, instance = pickle.load(sys.stdin.buffer);"
        "print(f(3.0), instance(3.0), {'yaml', 'jinja2', 'click', 'Cython'} & set(sys.modules))"
    )
    assert python(code, pickle.dumps((ops.f, ops.F(k=2)))) == "9.0 18.0 set()"


@pytest.mark.slow
def test_processes_load_at_once(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "new" / "cache"))
    code = f"import opgen_build; print(opgen_build.load({SCALED!r}).f(3.0))"
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(python, [code] * 3)) == ["9.0"] * 3


def test_a_deleted_cache_is_made_again(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    load(op(numpy="y = x + 10"))
    shutil.rmtree(project.root / "cache")
    assert load(op(numpy="y = x + 20")).f(X).tolist() == [21, 22]


def test_a_damaged_cache_is_mended(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    code = f"import opgen_build; print(opgen_build.load({op(numpy='y = 3 * x')!r}).f(3.0))"
    assert python(code) == "9.0"
    for path in (project.root / "cache").rglob("*"):
        if path.is_file() and path.name != "opgen-files.txt":
            path.write_bytes(b"")
    assert python(code) == "9.0"


def test_an_opgen_that_was_upgraded_under_the_process_builds_nothing(monkeypatch):
    load(op(numpy="y = x"))
    monkeypatch.setattr("opgen_build.on_demand.store.STAMP", "another")
    with pytest.raises(RuntimeError, match="restart Python"):
        load(op(numpy="y = x"))


def compiled(root):
    return len([*root.glob("opgen/kernels/[!p]*/*.so")])


@pytest.mark.slow
def test_only_what_is_called_is_compiled(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root := project.root / "cache"))
    ops = load(op(formula="y = x ** 3 + 1") + op("g", formula="y = x - 7"))
    assert compiled(root) == 0
    assert (ops.f(X).tolist(), compiled(root)) == ([2, 9], 1)
    assert (ops.f(X.astype("float32")).tolist(), compiled(root)) == ([2, 9], 2)
    assert (opgen.jvp(ops.f, [X], [X])[1].tolist(), compiled(root)) == ([3, 24], 3)
    shutil.rmtree(root)
    assert ops.g(X).tolist() == [-6, -5]
    assert opgen.grad(ops.g)(3.0) == 1


@pytest.mark.slow
def test_a_full_cache_drops_the_oldest_and_pickles_still_open(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root := project.root / "cache"))
    kept = []
    for day in range(3):
        kept.append(load(op(dtype_formats="float64", formula=f"y = x + {100 + day}")).f)
        kept[-1](X)
        for path in root.glob("opgen/*/*"):
            if path.stat().st_mtime > 10**6:
                os.utime(path, (0, day * 86400))
    folders = sorted(root.glob("opgen/[bk]*/*"), key=os.path.getmtime)
    newest = [path for path in folders if path.stat().st_mtime == 2 * 86400]
    size = sum(each.stat().st_size for path in newest for each in (path, *path.rglob("*")))
    monkeypatch.setattr(store, "LIMIT", size + 100)
    (root / "opgen" / "measured").unlink()
    store.trim()
    assert {*root.glob("opgen/[bk]*/*")} == {*newest}
    code = "import pickle, sys; print(*(f(1.0) for f in pickle.load(sys.stdin.buffer)))"
    assert python(code, pickle.dumps(kept)) == "101.0 102.0 103.0"


@pytest.mark.slow
def test_a_start_from_the_cache_checks_its_package_once():
    code = (
        "import opgen_build, sys; opened = [];"
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(str(args[0])));"
        f"print(opgen_build.load({SCALED!r}).f(3.0), sum(p.endswith('/checksum') for p in opened))"
    )
    python(code)
    assert python(code) == "9.0 1"


@pytest.mark.slow
def test_a_source_that_is_damaged_after_the_load_is_not_compiled(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root := project.root / "cache"))
    ops = load(op(dtype_formats="float64", formula="y = x - 31"))
    [source] = root.glob("opgen/builds/*/*.c")
    source.write_text(source.read_text().replace("31.0", "32.0"))
    assert ops.f(X).tolist() == [-30, -29]


@pytest.mark.slow
def test_a_damaged_kernel_is_compiled_again(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root := project.root / "cache"))
    code = f"import opgen_build; print(opgen_build.load({SCALED!r}).f(3.0))"
    assert python(code) == "9.0"
    for path in root.glob("opgen/kernels/*/*.so"):
        path.write_bytes(path.read_bytes()[:1000])
    assert python(code) == "9.0"
