"""A process keeps the build that it imported, with all that it loads later."""

import importlib
import pickle
import shutil
import subprocess
import sys
import traceback

import numpy as np
import pytest

import opgen
from opgen_build import output
from specs_and_build.project import SPEC, edit_unnoticed, import_package, op

X = np.array([1.0, 2.0])
SHAPED = "y: {dtype: tensor, shape: rules.shape(x)}"
RULES = """
def shape(x): return {shape}
def value(x):
    from .deep.inner.factors import K
    return {value}
def slope(cotangent): return {k} * cotangent
def batch(x): return {k} * x[0], x[1]
def fail(): raise KeyError({k})
"""


def write_version(project, k, extra):
    project.write(
        SPEC,
        op(
            returns=SHAPED,
            imports="rules",
            numpy="y = rules.value(x)",
            grad="x.grad = rules.slope(y.grad)",
            vmap="rules.batch",
        )
        + op("g", formula=f"y = {k} * x * x", dtype_formats="float64")
        + op("bad", imports="rules", numpy="y = rules.fail()")
        + op(extra, imports=f"{extra}s", numpy=f"y = x + {extra}s.K"),
    )
    shape, value = ("x.shape", "K * x") if k == 2 else ("(9,)", "None")
    project.write("op_specs/rules.py", RULES.format(k=k, shape=shape, value=value))
    project.write("op_specs/deep/__init__.py", "")
    project.write("op_specs/deep/inner/factors.py", f"K = {k}")
    project.write(f"op_specs/{extra}s.py", f"K = {k}")


@pytest.mark.parametrize("how", ["swapped", "in place", "deleted"])
def test_all_that_loads_later_is_of_the_same_build(project, how):
    write_version(project, 2, "old")
    project.build("--no-native")
    ops = import_package(project.package)
    assert f"{ops.__name__}._helpers" not in sys.modules
    write_version(project, 3, "new")
    if how == "in place":
        project.write("generated/myops/notes.txt", "")
    project.build("--no-native")
    assert import_package(project.package).new(X).tolist() == [4, 5]
    if how == "deleted":
        shutil.rmtree(project.package)
    importlib.invalidate_caches()

    assert ops.f(X).tolist() == opgen.vmap(ops.f)(X).tolist() == [2, 4]
    assert opgen.grad(lambda x: np.sum(ops.f(x) + ops.g(x)))(X).tolist() == [6, 10]
    assert opgen.infer(ops.f, X).shape == (2,)
    assert pickle.loads(pickle.dumps(ops.old))(X).tolist() == [3, 4]
    with pytest.raises(KeyError, match="2") as caught:
        ops.bad(X)
    assert "rules.py" in "".join(traceback.format_exception(caught.value))


def test_reloading_cannot_mix_builds(project):
    project.write(SPEC, op(args="a: tensor; b: tensor", formula="y = a - b"))
    project.build("--no-native")
    ops = import_package(project.package)
    importlib.reload(ops.functions)
    project.write(SPEC, op(args="b: tensor; a: tensor", formula="y = a - b"))
    project.build("--no-native")
    for module in ops, ops.functions, ops.kernels:
        with pytest.raises(ImportError, match="was rebuilt after this process imported it; rest"):
            importlib.reload(module)
    assert ops.functions.f(a=3.0, b=1.0) == 2


def test_compiled_kernels_outlive_their_file(compiled):
    ops = import_package(compiled.package)
    edit_unnoticed(compiled.root / SPEC, "2 * x", "3 * x")
    compiled.build()
    assert ops.f(X).tolist() == [2, 4]
    assert opgen.grad(lambda x: np.sum(ops.f(x)))(X).tolist() == [2, 2]
    with pytest.raises(ImportError, match="restart Python"):
        import_package(compiled.package)  # Python would hand it the old binary


def test_an_import_that_failed_leaves_no_part_to_the_next(compiled, monkeypatch):
    monkeypatch.syspath_prepend("generated")
    next(compiled.package.glob("*.so")).unlink()
    with pytest.raises(ImportError, match="run `opgen build`"):
        importlib.import_module("myops")
    assert not [name for name in sys.modules if name.startswith("myops")]


def test_a_build_between_any_two_reads_of_an_import(project):
    """The arguments change places, so a mixed package would subtract the wrong way round."""
    versions = []
    for args, k in ("a: tensor; b: tensor", 2), ("b: tensor; a: tensor", 3):
        project.write(SPEC, op(args=args, formula=f"y = {k} * a - b"))
        project.build("--no-native", "-o", k)
        versions.append(project.root / f"{k}/myops")
    code = """
import itertools, shutil, sys
from pathlib import Path
from opgen_build.files import exchange

def swap_at_the_right_time(event, args):
    if armed and event == "open" and "live/" in str(args[0]) and next(reads) == number:
        swapped.append(exchange(Path(f"{number}/live/myops"), Path(f"{number}/new")))

armed = False
sys.addaudithook(swap_at_the_right_time)
for number in itertools.count():
    armed, reads, swapped = False, itertools.count(), []
    shutil.copytree(sys.argv[1], f"{number}/live/myops")
    shutil.copytree(sys.argv[2], f"{number}/new")
    sys.path.insert(0, f"{number}/live")
    armed = True
    try:
        print(__import__("myops").f(a=10.0, b=1.0))
    except ImportError as error:
        print(error)
    if not swapped:
        break
    for name in [name for name in sys.modules if name.startswith("myops")]:
        del sys.modules[name]
"""
    (project.root / "runs").mkdir()
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *versions], cwd="runs", text=True
    )
    refusal = "myops was rebuilt while it was being imported; restart Python"
    assert set(printed.splitlines()) == {"19.0", "29.0", refusal}


def test_a_package_that_was_imported_in_the_middle_of_a_build(project, monkeypatch):
    write_version(project, 3, "new")
    project.build("--no-native")
    project.write("generated/myops/notes.txt", "")
    write_version(project, 2, "old")
    imported = []

    def write_and_import(*args, write=output.write_whole):
        write(*args)
        imported.append(import_package(project.package))

    monkeypatch.setattr(output, "write_whole", write_and_import)
    project.build("--no-native")
    assert len(imported) > 3
    assert all(ops.f(X).tolist() == [2, 4] and ops.old(1.0) == 3 for ops in imported)
