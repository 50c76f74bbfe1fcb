"""Each release's package, specs and pickles, on the current runtime and generator."""

import ast
import importlib
import os
import re
import shutil
import subprocess
import sys
from functools import cache

import pytest

from compatibility import frozen
from compatibility.cases import check_derivatives, check_values
from opgen import _abi1
from support import opgen as run_opgen

pytestmark = pytest.mark.slow

RELEASES = frozen.releases()
each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def each(names_in):
    pairs = [(release, name) for release in RELEASES for name in names_in(release.program)]
    return pytest.mark.parametrize(("release", "name"), pairs, ids=str)


each_case = each(lambda program: program.CASES)


@pytest.fixture(scope="module")
def as_released(tmp_path_factory):
    return cache(lambda release: release.restore(tmp_path_factory.mktemp("released")))


@pytest.fixture(scope="module")
def rebuilt(as_released, tmp_path_factory):
    """Built by the current generator, over what the release wrote."""

    @cache
    def rebuild(release):
        project = shutil.copytree(as_released(release), tmp_path_factory.mktemp("rebuilt") / "p")
        (project / "generated" / frozen.PACKAGE / "notes.txt").write_text("a user's file")
        done = run_opgen("build", cwd=project, env={"CFLAGS": "-O0"})  # which compiles sooner
        assert done.returncode == 0, done.stderr
        return project

    return rebuild


@pytest.fixture(params=["as_released", "rebuilt"])
def ops(request, release):
    name = f"{frozen.PACKAGE}_{release.identifier}_{request.param}"
    package = request.getfixturevalue(request.param)(release) / "generated" / frozen.PACKAGE
    return sys.modules.get(name) or frozen.import_file(name, package / "__init__.py")


@each_case
def test_calls_inference_and_vmap(release, name, ops):
    check_values(release.program, name, ops)


@each_case
def test_gradients_to_second_order(release, name, ops):
    check_derivatives(release.program, name, ops)


@each(lambda program: [name for name in vars(program) if name.startswith("check_")])
def test_the_program_runs(release, name, ops):
    getattr(release.program, name)(ops)


@each_release
def test_pickles_open(release, ops, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "function builds"))
    found = frozen.Unpickler(release.pickles["program"], ops.__name__).load()
    release.program.verify_stored(ops, found)


def python(code, *args, **options):
    command = [sys.executable, "-c", code, *map(str, args)]
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@each_release
def test_a_loaded_op_opens_from_the_cache(release, as_released, tmp_path):
    package = as_released(release) / "generated" / frozen.PACKAGE
    shutil.copytree(package, tmp_path / release.pickles["loaded from"])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0.3))"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    found = python(code, input=release.pickles["loaded"], env=environment)
    assert float(found) == pytest.approx(release.program.gate(0.3, 2))


@each_release
def test_a_rebuild_keeps_other_files(release, rebuilt):
    package = rebuilt(release) / "generated" / frozen.PACKAGE
    assert (package / "notes.txt").read_text() == "a user's file"


def runtime_uses(package):
    """The imports from opgen, and the names that are taken from `rt`."""
    imports, names = set(), set()
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import() | ast.ImportFrom() if "opgen" in ast.unparse(node):
                    imports.add((path.name, ast.unparse(node)))
                case ast.Attribute(ast.Name("rt"), name):
                    names.add(name)
    return imports, names


@each_release
def test_generated_code_has_one_way_to_the_runtime(release, rebuilt):
    imports, names = runtime_uses(rebuilt(release) / "generated" / frozen.PACKAGE)
    imports.discard(("grad_rules.py", "import opgen"))  # which a spec asks for under `imports`
    assert imports == {("_runtime.py", "from opgen import _abi1 as rt")}
    assert names <= set(_abi1.__all__)


@each_release
def test_the_sample_uses_all_that_generated_code_could(release):
    offered = {name for name in release.surface["opgen._abi1"] if "." not in name}
    assert runtime_uses(release.package)[1] == offered - {"REVISION"}, (
        "Before a release, use each name of _abi1 in sample/, or remove it."
    )


def newer(package, tmp_path, runtime_text):
    """A copy of the package as a later opgen might write it, with names that this one lacks."""
    copy = shutil.copytree(package, tmp_path / tmp_path.name)
    for path in copy.glob("*.py"):
        text = path.read_text(encoding="utf-8")
        is_door = path.name == "_runtime.py"
        path.write_text(runtime_text(text) if is_door else re.sub(r"\brt\.", "rt.new_", text))
    return copy


def next_revision(text):
    return re.sub(r"require_revision\(\d+", f"require_revision({_abi1.REVISION + 1}", text)


def next_module(text):
    return next_revision(text) + "from opgen import _abi2 as rt\n"


@pytest.mark.parametrize("runtime_text", [next_revision, next_module])
@pytest.mark.parametrize("exports", [True, False])
def test_a_newer_package_gives_both_numbers(rebuilt, tmp_path, monkeypatch, runtime_text, exports):
    package = newer(rebuilt(RELEASES[-1]) / "generated" / frozen.PACKAGE, tmp_path, runtime_text)
    if not exports:  # then any module may be the first to run
        (package / "__init__.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    message = rf"needs revision {_abi1.REVISION + 1} .* has revision {_abi1.REVISION}; upgrade"
    for module in [
        "_helpers.rules",
        *(p.stem for p in package.glob("*.py") if p.stem != "__init__"),
    ]:
        with pytest.raises(ImportError, match=message):
            importlib.import_module(f"{package.name}.{module}")


@each_release
def test_a_newer_binary_gives_both_numbers(release, ops, monkeypatch):
    monkeypatch.setattr(f"{ops.__name__}._native._og_table_version", 99)
    with pytest.raises(ImportError, match=r"version 99 of the kernel table, .* up to version \d+;"):
        _abi1.NativeKernels(ops.__name__)
