"""The generated code itself: its sweeps, its size, its text and its portability."""

import shutil
import subprocess
import sys

import pytest

from formulas import test_functions, test_gradients, test_language, test_reductions, test_stability
from formulas.kit import op
from opgen_build.native.toolchain import INCLUDE
from opgen_build.render.native_files import render_formulas
from opgen_build.render.views import PackageView
from support import ROOT

pytestmark = pytest.mark.slow


def sweeps(compiled):
    return sum(stage.kind != "map" for stage in compiled.formula[0].native.stages)


def c_lines(compiled):
    stages = compiled.formula[0].native.stages
    return [line for stage in stages for loop in stage.loops for line in loop.steps]


@pytest.mark.parametrize(
    ("formula", "returns", "count"),
    [
        ("y = x * b + arange(n)", "y:", 1),
        ("y = sum(x) * max(x * x) + min(x) - mean(exp(x)) + prod(x)", "y", 1),
        ("y = x * b\nz = sum(y)", "y: z", 1),
        ("y = x * rsqrt(mean(x * x))", "y:", 2),
        ("y = mean((x - mean(x)) ** 2) + max(x - min(x))", "y", 2),
        ("y = x - mean(x)\nz = sum(y * y)", "y: z", 2),
        ("y = log(sum(exp(x)))", "y", 2),
        ("m = max(x)\ny = m + log(sum(exp((x - m) * b)))", "y", 2),
        ("e = exp(x - max(x))\ny = e / sum(e)", "y:", 3),
        ("y = exp(x) / sum(exp(x))", "y:", 3),
        ("c = x - mean(x)\ny = c * rsqrt(mean(c * c))", "y:", 3),
    ],
)
def test_a_row_is_swept_as_seldom_as_its_data_flow_allows(analysed, formula, returns, count):
    assert sweeps(analysed({"f": op(formula, "x: b", returns)}).ops[0]) == count


def test_a_backward_pass_is_fused(analysed):
    ops = analysed({"f": op("y = x * rsqrt(mean(x * x)) * w", "x: w:", "y:")}).ops
    _, backward, _tangent = ops
    assert sweeps(backward) == 2


def test_equal_subexpressions_are_computed_once(analysed):
    specs = {
        "f": op("y = sin(x + 1) / sum(sin(x + 1)) + ops.g(x) * ops.g(x)", "x:", "y:"),
        "g": op("y = sin(x + 1)"),
    }
    compiled = analysed(specs).ops[0]
    assert sum("og_sin_float64(" in line for line in c_lines(compiled)) == 1
    assert sum(line.count("np.sin(") for line in compiled.formula[0].numpy.lines) == 1


def test_a_numpy_kernel_reads_like_its_formula(analysed):
    attributes = {"eps": "float", "flip": "bool"}
    formula = "y = (-x if flip else x) * sqrt(0.25) + (eps if x < log(2) else x / eps)"
    lines = analysed({"f": op(formula, attributes=attributes)}).ops[0].formula[0].numpy.lines
    assert "(-x if flip else x) * 0.5" in "".join(lines)
    assert "np.where(x < np.log(2.0).item(), eps, x / eps)" in "".join(lines)


@pytest.mark.parametrize("module", [test_functions, test_gradients, test_language, test_stability])
def test_numpy_kernels_pass_the_linter(package_of, module):
    folder = package_of(module, False).__path__[0]
    options = ["--no-cache", "--config", ROOT / "pyproject.toml", "--ignore", "E501,I001"]
    files = [f"{folder}/kernels.py", f"{folder}/grad_rules.py"]
    command = [sys.executable, "-m", "ruff", "check", *options, *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.fixture
def sources(analysed, tmp_path):
    """C files that between them use every function, reduction and type."""
    casts = {name: test_language.SPECS[name] for name in ("casts", "centred", "mixed")}
    package = PackageView(analysed(test_functions.SPECS | test_reductions.SPECS | casts))
    files = render_formulas(package)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return [tmp_path / name for name in files]


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_clang_compiles_the_kernels_without_warnings(sources, tmp_path):
    flags = ["-std=gnu11", "-Wall", "-Werror", "-Wno-psabi", "-DOG_ISA=baseline", f"-I{INCLUDE}"]
    # A thread's share of a loop may get more than it reads, and `max` tests integers for NaN too.
    flags += "-Wno-unused-variable", "-Wno-tautological-compare"
    flags += ["-Wno-unused-but-set-variable"]  # a formula may assign what nothing reads
    done = subprocess.run(["clang", *flags, "-c", *sources], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[:4000]
