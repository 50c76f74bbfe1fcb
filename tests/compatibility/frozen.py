"""What each release left in releases/, and how to run it without the current generator."""

import importlib.util
import io
import pickle
import shutil
import subprocess
import sys
import sysconfig
from functools import cached_property
from pathlib import Path

import yaml
from packaging.version import Version

from compatibility.kernel_table import COMPILER

HERE = Path(__file__).parent
SAMPLE = HERE / "sample"
UNRELEASED = HERE / "unreleased.yaml"
PACKAGE = "sample"
# With the processor's own instructions, these are the kernels that a wheel would choose.
_FLAGS = (
    "-O0", "-march=native", "-DOG_ISA=baseline", "-DNDEBUG", "-fPIC", "-fwrapv",
    "-fno-strict-aliasing", "-ffp-contract=off", "-w",
    *(["-bundle", "-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-shared"]),
)  # fmt: skip


def read(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def import_file(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Unpickler(pickle.Unpickler):
    """Notes the globals that a pickle names, and finds the sample under the name `package`."""

    def __init__(self, data, package=PACKAGE):
        super().__init__(io.BytesIO(data))
        self.package, self.modules = package, set()

    def find_class(self, module, name):
        self.modules.add(module)
        top, dot, rest = module.partition(".")
        return super().find_class(self.package + dot + rest if top == PACKAGE else module, name)


class Release:
    def __init__(self, folder):
        self.folder, self.version = folder, folder.name
        self.project, self.native = folder / "project", folder / "native"
        self.package = self.project / "generated" / PACKAGE
        self.identifier = self.version.replace(".", "_")

    def __repr__(self):
        return self.version

    @cached_property
    def surface(self):
        return read(self.folder / "surface.yaml")

    @cached_property
    def pickles(self):
        return read(self.folder / "pickles.yaml")

    @cached_property
    def program(self):
        return import_file(f"program_{self.identifier}", self.project / "program.py")

    def restore(self, folder):
        """A copy of the project in `folder`, as that release's `opgen build` left it."""
        project = shutil.copytree(self.project, folder / "project")
        native = shutil.copytree(self.native, folder / "native")
        sources = [*native.glob("*.c"), *project.glob("c/*.c")]  # module.c includes _native.c
        subprocess.run([sys.executable, "-m", "cython", "_native.pyx"], cwd=native, check=True)
        headers = project / "c", sysconfig.get_path("include"), sysconfig.get_path("platinclude")
        binary = (
            project / "generated" / PACKAGE / f"_native{sysconfig.get_config_var('EXT_SUFFIX')}"
        )
        includes = [f"-I{path}" for path in headers]
        subprocess.run([*COMPILER, *_FLAGS, *includes, *sources, "-lm", "-o", binary], check=True)
        return project


def releases():
    """The oldest first."""
    folders = (path.parent for path in HERE.glob("releases/*/surface.yaml"))
    return [Release(folder) for folder in sorted(folders, key=lambda path: Version(path.name))]
