"""What `opgen build` writes, leaves alone, and says. Nothing here needs a compiler."""

import concurrent.futures
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from opgen_build import build
from opgen_build.analysis import package
from specs_and_build.project import SPEC, contents, errors, import_package, op, run
from support import opgen

DOUBLE = op(formula="y = 2 * x")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_summary_is_one_line_and_a_second_build_changes_nothing(project):
    project.write(SPEC, DOUBLE)
    first = run("build", "--no-native")
    assert first.output.startswith("Built generated/myops: 1 op, 12 files changed, 0 compiled (")
    assert first.output.count("\n") == 1
    before = stamps(project.package)
    assert "1 op, up to date" in project.build("--no-native")
    assert stamps(project.package) == before


@pytest.mark.parametrize("kept_in", [None, "elsewhere"])
def test_byte_code_does_not_outlive_an_edit_of_the_same_size(project, monkeypatch, kept_in):
    prefix = kept_in and str(project.root / kept_in)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", prefix or "")
    monkeypatch.setattr(sys, "pycache_prefix", prefix)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for factor in 2, 3:
        project.write(SPEC, op(formula=f"y = {factor} * x"))
        os.utime(SPEC, (0, 0))
        project.build("--no-native")
        os.utime(project.package / "kernels.py", (0, 0))
        assert project.python("print(myops.f(1.0))") == f"{factor}.0"


def test_imports_are_found_around_a_string_that_looks_like_a_comment(project):
    body = '|\ntext = """\n# a\n# b"""\ny = np.add(x, len(text))'
    assert project.load(op(numpy=body)).f(1.0) == 9


def test_check_writes_nothing(project):
    project.write(SPEC, DOUBLE)
    assert run("build", "--check").exit_code == 1
    assert not (project.root / "generated").exists()
    project.build("--no-native")
    assert "up to date" in project.build("--no-native", "--check")
    project.write(SPEC, op(formula="y = 3 * x"))
    before = stamps(project.root)
    result = run("build", "--no-native", "--check")
    assert "generated/myops is out of date: kernels.py" in result.stderr
    assert (result.exit_code, stamps(project.root)) == (1, before)


def test_an_edited_or_deleted_file_is_written_again(project):
    project.load(DOUBLE)
    before = contents(project.package)
    project.write("generated/myops/kernels.py", "edited")
    (project.package / "infer.py").unlink()
    assert "infer.py, kernels.py" in run("build", "--no-native", "--check").stderr
    project.build("--no-native")
    assert contents(project.package) == before


def test_without_a_compiler(project, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert project.load(DOUBLE).f(2.0) == 4
    before = contents(project.package)
    result = run("build")
    assert "no-such-compiler" in result.stderr and "--no-native" in result.stderr
    assert (result.exit_code, contents(project.package)) == (1, before)
    assert project.load(op(numpy="y = -x"), native=True).f(2.0) == -2


def test_a_cython_body_alone_cannot_run_without_a_compiler(project):
    project.write(SPEC, op(cython="y = x") + op("g", cython="y = -x", numpy="y = -x"))
    result = run("build", "--no-native")
    assert result.stderr.count("warning") == result.stderr.count("'f' has only a cython body") == 1
    package = import_package(project.package)
    assert package.g(1.0) == -1
    with pytest.raises(NotImplementedError, match="--no-native"):
        package.f(1.0)


def test_a_faulty_spec_leaves_the_old_package(project):
    project.load(DOUBLE)
    project.write(SPEC, op(formula="y = 3 * xx"))
    assert run("build", "--no-native").exit_code == 1
    assert import_package(project.package).f(1.0) == 2


def test_the_output_of_a_removed_op_goes_away(project):
    project.load(DOUBLE)
    before = contents(project.package)
    project.write("op_specs/rules.py", "ONE = 1")
    project.load(DOUBLE + op("g", imports="rules", numpy="y = x + rules.ONE")).g(np.ones(1))
    project.load(DOUBLE)
    assert contents(project.package) == before
    assert not (project.package / "_helpers").exists()


def test_foreign_files_in_the_package_stay_the_same_files(project):
    project.load(DOUBLE)
    project.write("generated/myops/notes/todo.txt", "mine")
    project.write("generated/beside.txt", "mine")
    (project.package / "empty").mkdir()
    (project.package / "link").symlink_to(project.root / "op_specs")
    with (project.package / "notes/todo.txt").open("a") as still_open:
        assert project.load(op(formula="y = 3 * x")).f(1.0) == 3
        still_open.write(" too")
    assert (project.package / "notes/todo.txt").read_text() == "mine too"
    assert (project.root / "generated/beside.txt").read_text() == "mine"
    assert (project.package / "empty").is_dir()
    assert (project.package / "link").readlink() == project.root / "op_specs"
    assert "up to date" in project.build("--no-native", "--check")


@pytest.mark.parametrize("path", ["generated/myops/__init__.py", "generated/myops", "generated"])
def test_a_place_that_opgen_did_not_write_is_refused(project, path):
    project.write(SPEC, DOUBLE)
    project.write(path, "mine")
    before = contents(project.root)
    result = run("build", "--no-native")
    assert result.stderr.startswith("opgen: error: ") and "generated" in result.stderr
    assert (result.exit_code, contents(project.root)) == (1, before)


def test_a_foreign_file_in_the_way_of_a_new_one_is_refused(project):
    project.load(DOUBLE)
    project.write("generated/myops/_helpers/rules.py", "mine")
    before = contents(project.package)
    project.write("op_specs/rules.py", "")
    project.write(SPEC, op(vmap="rules.batch"))
    assert "_helpers/rules.py is in the way" in run("build", "--no-native").stderr
    assert contents(project.package) == before


def test_builds_at_the_same_time_take_turns(project):
    for factor in 2, 3, 4:
        project.write(f"{factor}/ops.yaml", op(formula=f"y = {factor} * x"))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        runs = pool.map(lambda n: opgen("build", n, "--no-native", cwd=project.root), [2, 3, 4])
        assert [done.returncode for done in runs] == [0] * 3
    factor = int(import_package(project.package).f(1.0))
    assert "up to date" in project.build(factor, "--no-native", "--check")


def test_settings_come_from_pyproject_and_then_the_command_line(project):
    project.write("a/one.yaml", op("one"))
    project.write("two.yml", op("two"))
    settings = '[project]\nname = "My-Ops"\n[tool.opgen]\nspecs = ["a", "two.yml"]\noutput = "src"'
    project.write("pyproject.toml", settings)
    assert project.build().startswith("Built src/my_ops: 2 ops")
    project.write("pyproject.toml", settings + '\npackage = "named"')
    assert project.build().startswith("Built src/named: 2 ops")
    assert project.build("a", "a/one.yaml", "-o", "b", "--package", "c").startswith("Built b/c: 1 ")


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("[tool.opgen", [], "pyproject.toml: Expected ']'"),
        ("[tool.opgen]\npackge = 'a'", [], "setting 'packge'; did you mean 'package'?"),
        ("[tool.opgen]\noutput = 1", [], "'output' must be a string"),
        ("[tool.opgen]\nspecs = [1]", [], "'specs' must be a list of strings"),
        ("[tool.opgen]\nc = 1", [], "'c' must be a table"),
        ("[tool.opgen.c]\nsources = ['a.c']", [], "'a.c' in the setting 'sources' does not exist"),
        ("[tool.opgen.c]\nsources = ['op_specs']", [], "'sources' is not a source file"),
        ("[tool.opgen.c]\nflags = ['-ffast-math']", [], "refuses -ffast-math"),
        ("[tool.opgen.c]\nflags = '-O2 -Ofast'", [], "refuses -Ofast"),
        ("", ["--package", "../up"], "'../up' cannot name a package"),
        ("", ["--package", "math"], "would hide that module"),
        ("", ["missing"], "there is no spec file or folder 'missing'"),
        ("", ["empty"], "there is no .yaml or .yml file in empty"),
    ],
)
def test_bad_settings(project, settings, flags, message):
    project.write(SPEC, DOUBLE)
    project.write("pyproject.toml", settings)
    (project.root / "empty").mkdir()
    result = run("build", *flags)
    assert message in result.stderr
    assert result.exit_code == 1


def test_a_build_in_the_wrong_folder_leaves_nothing(project):
    assert "go to a project's folder" in run("build").stderr
    assert run("build", "missing").exit_code == 1
    assert not list(project.root.iterdir())


def test_a_build_imports_neither_the_runtime_nor_the_standard_library(project):
    project.write(SPEC, DOUBLE)
    code = (
        "import sys; sys.modules.update(opgen=None, opgen_ops=None)\n"
        "from opgen_build.cli import main; main(['build', '--no-native'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).startswith(b"Built ")


def test_a_runtime_that_is_too_old_says_so(project, monkeypatch):
    project.write(SPEC, DOUBLE)
    project.build("--no-native")
    monkeypatch.setattr("opgen._abi1.REVISION", 0)
    with pytest.raises(ImportError, match=r"needs revision \d+ .* has revision 0; upgrade opgen"):
        import_package(project.package)


def test_a_package_works_under_another_name_and_place(project):
    project.load(DOUBLE)
    shutil.move(project.package, "moved")
    assert import_package(project.root / "moved").f(1.0) == 2


def test_many_formulas_build_alike_on_one_core_and_on_several(project, monkeypatch):
    loop = {"args": "x: tensor[..., n]", "returns": "y: tensor[..., n]"}
    specs = [op(f"row{k}", formula=f"y = {k} * sin(x)") for k in range(12)]
    specs += [op(f"loop{k}", **loop, formula=f"y[i] = ops.row{k}(x[i - 1])") for k in range(12)]
    project.write(SPEC, "".join(specs))
    project.write("signal.py", "raise SystemExit('a worker imported the folder of the user')")
    analysed_here, compile_formula = [], package.compile_formula

    def noted(spec, *rest):
        analysed_here.append(spec.name)
        return compile_formula(spec, *rest)

    monkeypatch.setattr(package, "compile_formula", noted)
    for cores, count in (1, 24), (2, 0):
        analysed_here.clear()
        monkeypatch.setattr(build, "worker_count", lambda cores=cores: cores)
        project.build("--no-native", "-o", f"on{cores}")
        assert len(analysed_here) == count
    assert contents(project.root / "on1" / "myops") == contents(project.root / "on2" / "myops")
    [error] = errors(project.check("".join([*specs, op("faulty", formula="y = sinn(x)")])))
    assert error.hint == "did you mean 'sin'?"
