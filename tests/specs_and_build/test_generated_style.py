"""Generated packages pass the linter and the type checker."""

import shutil
import subprocess
import sys

import pytest

from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.render.python_files import render_package
from opgen_build.render.views import PackageView
from opgen_build.spec.library import read_library
from specs_and_build.project import MINDSPORE, Project, mindspore_files, op
from support import DESIGN_SPECS, ROOT

pytestmark = pytest.mark.slow

HELD = "{dtype: float, default: inf, prim_init: true}"
AWKWARD = (
    op("float", f"x: tensor; ops: float; np: float; int: {HELD}; k: int", formula="y = x * ops")
    + op("tuple", returns="y: tensor; z: tensor", numpy="y = z = ops.float(x, 1, k=2)")
    + op("any", "x: tensor; Any: any; k: {dtype: int, type_cast: float}", requires="len(Any) > 0")
    + op("f", "k: int", "y: tensor[k]", class_="{name: int}")
)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """The text of native builds, which is all that these tools read."""
    project = Project(tmp_path_factory.mktemp("style"))
    shutil.copy(ROOT / "pyproject.toml", project.root)
    project.write("awkward.yaml", AWKWARD)
    project.write("empty.yaml", "")
    packages = {name: [project.root / f"{name}.yaml"] for name in ("awkward", "empty")}
    packages |= {"design": [DESIGN_SPECS], "standard": [ROOT / "op_specs"]}
    packages |= {"gallery": [ROOT / "examples" / "gallery" / "op_specs"]}
    packages |= {"mindspore": mindspore_files()} if MINDSPORE.is_dir() else {}
    for name, specs in packages.items():
        report = Report()
        package = PackageView(analyse(read_library(specs, report), name, True, report))
        assert not report.failures
        for path, text in render_package(package).items():
            project.write(f"generated/{name}/{path}", text)
    return project.root


def tool(*command, cwd):
    done = subprocess.run([sys.executable, "-m", *command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("flags", [[], ["--isolated"]], ids=["own", "isolated"])
def test_ruff(generated, flags):
    tool("ruff", "check", "--output-format=concise", *flags, "generated", cwd=generated)


def test_mypy(generated):
    (generated / "use.py").write_text(
        "import numpy as np\n"
        "from design import RmsNorm, rms_norm\n"
        "x = np.ones(3)\n"
        "rms_norm(x, x, eps=1e-5).sum() + RmsNorm(eps=1)(x, x).sum()\n"
        "rms_norm(x, x, eps='small')  # type: ignore[arg-type]\n"
    )
    (generated / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT / 'runtime'}, generated\nfollow_imports = silent\n"
    )
    tool("mypy", "--strict", "generated", "use.py", cwd=generated)
