"""From opgen's sdist to its wheel, and from `opgen init` to a wheel that needs no compiler.

No installer reaches an index here: the libraries come from the running environment.
"""

import hashlib
import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from specs_and_build.project import edit_unnoticed, op
from support import DESIGN_SPECS, ROOT

pytestmark = pytest.mark.slow

OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
CALLS_C = """
doubled:
  args: {x: tensor}
  returns: {y: tensor}
  dtype_formats: float64
  extern: {twice.h: double twice(double x)}
  cython: y = twice(x)
running:
  args:
    x: tensor[..., n]
  returns:
    y: tensor[..., n]
  dtype_formats: float64
  formula: y[i] = x[i] + (y[i - 1] if i > 0 else 0)
shifted:
  args: {x: tensor}
  returns: {y: {dtype: tensor, shape: x.shape}}
  imports: [offsets]
  numpy: y = x + offsets.OFFSET
"""
USE = """
import shutil, sys
import numpy as np
import my_ops_v2 as ops, opgen, opgen_ops

assert not {"yaml", "jinja2", "click", "Cython", "opgen_build"} & set(sys.modules)
assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
for module in ops, opgen, opgen_ops:
    assert module.__file__.startswith(sys.prefix), module
close = np.testing.assert_allclose
x = np.linspace(-3, 3, 12).reshape(3, 4)
close(ops.swish(x), x / (1 + np.exp(-x)))
close(ops.gelu(x), 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))
close(ops.moving_sum(x, 2, axis=0), x[1:] + x[:-1], atol=1e-14)
close(ops.doubled(x), 2 * x)
close(ops.running(x), x.cumsum(-1), atol=1e-14)
close(opgen.grad(lambda x: ops.running(x).sum())(x), np.tile([4, 3, 2, 1], (3, 1)))
close(ops.shifted(x), x + 7)
close(opgen_ops.softmax(x), np.exp(x) / np.exp(x).sum(-1, keepdims=True))

w, rms = x[0], np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6)
close(ops.rms_norm(x, w), x / rms * w)
close(opgen.vmap(ops.rms_norm, (1, None))(x.T, w), x / rms * w)
slope = w / rms - x * np.mean(x * w, -1, keepdims=True) / rms**3
close(opgen.grad(lambda x: ops.rms_norm(x, w).sum())(x), slope, atol=1e-12)
close(opgen.vmap(opgen.grad(lambda row: ops.rms_norm(row, w).sum()))(x), slope, atol=1e-12)
print(*sorted(name for name in sys.modules if name.endswith("._native")))
"""
USE_SCIPY = """
import my_ops_v2 as ops, numpy as np, scipy.special
np.testing.assert_allclose(ops.bessel_j0(np.arange(4.0)), scipy.special.j0(np.arange(4.0)))
"""


def attempt(*command, cwd, **variables):
    ignored = "PYTHONPATH", "PIP_", "UV_"
    environment = {k: value for k, value in os.environ.items() if not k.startswith(ignored)}
    environment |= {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "UV_NO_CACHE": "1"}
    return subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )


def call(*command, cwd, **variables):
    done = attempt(*command, cwd=cwd, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packages(wheel):
    return {name.partition("/")[0] for name in contents(wheel) if ".dist-info/" not in name}


def unpacked(sdist, folder):
    with tarfile.open(sdist) as archive:
        assert not [n for n in archive.getnames() if n.endswith(".so") or ".opgen-cache" in n]
        archive.extractall(folder, filter="data")
    (source,) = folder.iterdir()
    return source


class Environment:
    def __init__(self, prefix, *wheels):
        venv.create(prefix)
        self.bin, self.python = prefix / "bin", prefix / "bin" / "python"
        site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
        # Lends the libraries. The .pth files there, which lead to this checkout, are not read.
        (site / "libraries.pth").write_text(str(Path(pytest.__file__).parents[1]))
        self.install(*wheels, cwd=prefix, PATH=str(self.bin))

    def install(self, *what, cwd, **variables):
        options = (*OFFLINE, "--ignore-installed", "--no-compile")
        call(self.python, "-m", "pip", "install", *options, *what, cwd=cwd, **variables)

    def init(self, name, cwd):
        call(self.bin / "opgen", "init", name, cwd=cwd)
        return cwd / name

    def build(self, target, project):
        before = set(project.glob("dist/*"))
        call(self.python, "-m", "hatchling", "build", "-t", target, cwd=project)
        (made,) = set(project.glob("dist/*")) - before
        return made


@pytest.fixture(scope="module")
def opgen_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opgen wheel")
    hatchling = [sys.executable, "-m", "hatchling", "build", "-d", folder, "-t"]
    call(*hatchling, "sdist", cwd=ROOT)
    source = unpacked(*folder.glob("*.tar.gz"), folder / "source")
    # These are reused by content, so only if the sdist holds all that they were made from.
    shutil.copytree(ROOT / "generated/.opgen-cache", source / "generated/.opgen-cache")
    for binary in ROOT.glob("generated/opgen_ops/*.so"):
        shutil.copy(binary, source / "generated/opgen_ops")
    call(*hatchling, "wheel", cwd=source)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def author(opgen_wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("author"), opgen_wheel)


@pytest.fixture
def plain_project(author, tmp_path):
    """With nothing to compile."""
    project = author.init("plain", tmp_path)
    write(project, {"op_specs/swish.yaml": op(numpy="y = x + 1")})
    return project


def test_opgens_own_wheel(opgen_wheel):
    assert not opgen_wheel.name.endswith("-any.whl")
    assert packages(opgen_wheel) == {"opgen", "opgen_build", "opgen_ops"}
    files = contents(opgen_wheel)
    binaries = sorted(name.partition(".")[0] for name in files if name.endswith(".so"))
    assert binaries == ["opgen/_engine", "opgen_ops/_native"]
    for place in ROOT / "runtime", ROOT / "generated", opgen_wheel.parent:
        assert not [name for name, data in files.items() if bytes(place) in data]


def pack(folder, name, version, tag, files):
    """Writes a wheel. `files` has the bytes for each path, but for those of WHEEL and RECORD."""
    stem = f"{name.replace('-', '_')}-{version}"
    info = next(path for path in files if path.endswith(".dist-info/METADATA")).rpartition("/")[0]
    files = files | {f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"}
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)


def pack_installed(folder, requirements):
    """Makes wheels again of the installed libraries that those need, but for their tests."""
    for needed in map(Requirement, requirements or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            library = importlib.metadata.distribution(needed.name)
            left_out = {"..", "__pycache__", "tests", "RECORD", "INSTALLER", "direct_url.json"}
            files = {str(f): f.read_binary() for f in library.files if not left_out & {*f.parts}}
            tag = re.search(r"^Tag: (.*)", library.read_text("WHEEL"), re.MULTILINE)[1]
            pack(folder, library.name, library.version, tag, files)
            pack_installed(folder, library.requires)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """A folder in place of an index: opgen's dependencies, and another project called opgen."""
    folder = tmp_path_factory.mktemp("index")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pack_installed(folder, project["dependencies"])
    stranger = {"opgen-99.dist-info/METADATA": "Metadata-Version: 2.1\nName: opgen\nVersion: 99\n"}
    pack(folder, "opgen", "99", "py3-none-any", stranger)
    return folder


def documented(start):
    """The command of the section on sharing a wheel that starts so, without that start."""
    section = (ROOT / "docs/packaging.md").read_text().split("## Sharing a wheel")[1]
    return re.search(rf"^{start} (.*)", section.split("\n## ")[0], re.MULTILINE)[1]


@pytest.fixture(scope="module")
def dist(author, opgen_wheel, index, tmp_path_factory):
    """The folder that an author sends. The project, and the place that it names, are gone."""
    tmp_path = tmp_path_factory.mktemp("project")
    (tmp_path / "a folder").mkdir()
    project = author.init("My-Ops.v2", tmp_path / "a folder")
    settings = (project / "pyproject.toml").read_text()
    checksum = hashlib.sha256(opgen_wheel.read_bytes()).hexdigest()
    requirement = f"opgen @ {opgen_wheel.as_uri()}#sha256={checksum}"
    assert requirement in tomllib.loads(settings)["build-system"]["requires"]
    assert tomllib.loads(settings)["project"]["dependencies"] == [requirement]
    origin = Path(shutil.copy(opgen_wheel, tmp_path))
    settings = settings.replace(opgen_wheel.as_uri(), origin.as_uri())
    files = {
        "pyproject.toml": settings + '[tool.opgen.c]\nsources = ["c/twice.c"]\n',
        "op_specs/design.yaml": DESIGN_SPECS.read_text(),
        "op_specs/more/ops.yaml": CALLS_C,
        "op_specs/more/offsets.py": "OFFSET = 7\n",
        "c/twice.h": "double twice(double x);\n",
        "c/twice.c": "#include <assert.h>\ndouble twice(double x) { assert(x < 9); return 2 * x; }",
    }
    write(project, files)
    source = unpacked(author.build("sdist", project), tmp_path / "source")
    shutil.rmtree(project)
    local = "--no-index", "--find-links", index, "--no-build-isolation", "--no-cache-dir"
    call(author.python, "-m", "pip", "wheel", *local, *documented("pip wheel").split(), cwd=source)
    folder = (source / "dist").rename(tmp_path / "dist")
    shutil.rmtree(source)
    origin.unlink()
    return folder


def test_a_projects_wheel(dist, opgen_wheel, tmp_path):
    (wheel,) = dist.glob("my_ops_v2-0.1.0-*.whl")
    assert wheel.name.split("-")[2:4] == opgen_wheel.name.split("-")[2:4]
    assert wheel.name.split("-")[4] <= opgen_wheel.name.split("-")[4]  # only the engine has threads
    assert packages(wheel) == {"my_ops_v2"}
    shipped = {name: data for name, data in contents(wheel).items() if "METADATA" not in name}
    assert "my_ops_v2/py.typed" in shipped
    for place in tmp_path.parent, Path(sys.base_prefix, "include"):
        assert not [name for name, data in shipped.items() if bytes(place) in data]

    user = Environment(tmp_path / "user", opgen_wheel, wheel)
    call(user.python, "-W", "error", "-c", USE_SCIPY, cwd=tmp_path, PATH=str(user.bin))


@pytest.mark.parametrize("installer", ["pip", "uv pip"])
def test_sharing_a_wheel(installer, dist, index, tmp_path):
    """In an empty environment, with no compiler on the path."""
    venv.create(tmp_path)
    python = tmp_path / "bin/python"
    start = {"pip": [sys.executable, "-m", "pip"], "uv pip": [find_uv_bin(), "pip"]}[installer]
    there = {"PIP_PYTHON": str(python), "UV_PYTHON": str(python), "UV_OFFLINE": "1"}
    there |= {"PIP_COMPILE": "0", "PATH": str(python.parent), "cwd": dist.parent}

    by_name = attempt(
        *start, "install", "--no-index", "-f", dist, "-f", index, "my-ops.v2", **there
    )
    # It goes to the URL, and never takes the other project for opgen.
    assert by_name.returncode and f"{dist.parent}/opgen-" in by_name.stderr
    assert not [*tmp_path.glob("lib/*/site-packages/opgen*")]

    command = f"{shlex.join(start)} install {documented(f'{installer} install')}"
    call("/bin/sh", "-c", command, **there)
    call(*start, "check", **there)
    printed = call(python, "-W", "error", "-c", USE, **there)
    assert printed == "my_ops_v2._native opgen_ops._native\n"


def test_a_wheel_with_no_binary_suits_any_platform(author, plain_project):
    (plain_project / ".gitignore").unlink()
    write(plain_project, {"generated/earlier_name/__init__.py": ""})
    wheel = author.build("wheel", plain_project)
    assert wheel.name == "plain-0.1.0-py3-none-any.whl"
    assert packages(wheel) == {"plain"}
    assert not [name for name in contents(wheel) if "cache" in name]
    write(plain_project, {"generated/plain/_native.stale.so": ""})
    unpacked(author.build("sdist", plain_project), plain_project.parent / "source")


def test_a_wheel_is_never_stale(author, plain_project):
    for number in 1, 2:
        edit_unnoticed(plain_project / "op_specs/swish.yaml", "x + 1", f"x + {number}")
        wheel = author.build("wheel", plain_project)
        assert f"y = x + {number}".encode() in contents(wheel)["plain/kernels.py"]
        wheel.unlink()


def test_the_package_ships_beside_the_projects_own(author, plain_project):
    settings = (plain_project / "pyproject.toml").read_text()
    settings = settings.replace('package = "plain"', 'package = "plain_ops"')
    write(plain_project, {"pyproject.toml": settings, "src/plain/__init__.py": ""})
    assert packages(author.build("wheel", plain_project)) == {"plain", "plain_ops"}


def test_an_editable_install_follows_opgen_build(opgen_wheel, plain_project, tmp_path):
    developer = Environment(tmp_path / "developer", opgen_wheel)
    developer.install("-e", ".", cwd=plain_project)
    use = developer.python, "-c", "import plain; print(plain.f(1.0))"
    assert call(*use, cwd=tmp_path) == "2.0\n"
    write(plain_project, {"op_specs/swish.yaml": op(numpy="y = x + 2")})
    call(developer.bin / "opgen", "build", cwd=plain_project)
    assert call(*use, cwd=tmp_path) == "3.0\n"


def test_pip_shows_every_fault_and_no_traceback(author, plain_project):
    faulty = op(formula="y = tanhh(x)") + op("g", formula="y = z")
    write(plain_project, {"op_specs/swish.yaml": faulty})
    done = attempt(author.python, "-m", "pip", "wheel", *OFFLINE, ".", cwd=plain_project)
    printed = done.stdout + done.stderr
    assert done.returncode == 1
    assert "op_specs/swish.yaml:6:16: error: unknown function 'tanhh'" in printed
    assert "op_specs/swish.yaml:12:16: error: unknown name 'z'" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[tool.opgen]", "'../specs' is outside the project"),
        ("[tool.hatch.build.hooks.opgen]", "'specs' belongs under [tool.opgen]"),
    ],
)
def test_settings_that_cannot_work_are_refused(author, plain_project, table, message):
    settings = plain_project / "pyproject.toml"
    settings.write_text(settings.read_text().replace(table, f'{table}\nspecs = "../specs"'))
    done = attempt(author.python, "-m", "hatchling", "build", "-t", "sdist", cwd=plain_project)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
