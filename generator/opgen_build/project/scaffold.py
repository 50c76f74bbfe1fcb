"""The files of a new project."""

from __future__ import annotations

import errno
import json
import keyword
import os
import re
import shutil
import tempfile
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from .. import files
from ..config import TAKEN_PACKAGES, import_name
from ..diagnostics import BuildError
from ..render.environment import environment
from ..tools.schema import spec_schema
from .origin import Origin, find_origin

_TEMPLATES = {
    "pyproject.toml": "pyproject.toml.j2",
    ".gitignore": "gitignore.j2",
    "opgen.schema.json": "schema.json.j2",
    "op_specs/swish.yaml": "swish.yaml.j2",
    "tests/test_ops.py": "test_ops.py.j2",
}
# What both a distribution and, with underscores, a package may be called.
_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9._-]*[A-Za-z0-9])?")
# Names that are taken, installed or not: a project needs these packages, or works with them.
_COMPANIONS = frozenset(
    {"opgen_ops", "hatchling", "pip", "pytest", "dask", "jax", "pandas", "scipy", "torch", "xarray"}
)
# pytest imports the project's tests under these names.
_TEST_MODULES = frozenset({"test_ops", "conftest"})


def create_project(name: str) -> Origin:
    """Writes the folder `name`, and returns what it says of opgen's origin."""
    _require_valid(name)
    _require_empty(name)
    _require_free(name)
    origin = find_origin()
    values = {"name": name, "package": import_name(name), "origin": origin}
    values["schema"] = json.dumps(spec_schema(), indent=2)
    # Write a temporary folder first, since half a project would be in the way of the next attempt.
    with tempfile.TemporaryDirectory(prefix=files.PARTIAL, dir=".") as scratch:
        for path, template in _TEMPLATES.items():
            text = environment().get_template(f"project/{template}").render(values)
            files.write(Path(scratch, name, path), text.encode())
        _move_in(Path(scratch, name), name)
    return origin


def _move_in(project: Path, name: str) -> None:
    folder = Path(name).resolve()
    if folder.exists():
        shutil.copymode(folder, project)
    try:
        project.rename(folder)  # which replaces only an empty folder
    except OSError as error:
        _require_empty(name)
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        shutil.copytree(project, folder, dirs_exist_ok=True)  # it is on another file system


def _require_empty(name: str) -> None:
    if os.path.lexists(name) and not (os.path.isdir(name) and not os.listdir(name)):
        raise BuildError(f"'{name}' exists and is not an empty folder; choose another name")


def _require_valid(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise BuildError(
            f"{name!r} cannot name a project: use ASCII letters, digits, '-', '_' and '.', "
            "with a letter first and a letter or digit last. The folder is made in this one"
        )
    if keyword.iskeyword(package := import_name(name)):
        raise BuildError(f"'{name}' cannot name a project: '{package}' is a Python keyword")


def _require_free(name: str) -> None:
    package = import_name(name)
    if package in TAKEN_PACKAGES or package in _COMPANIONS | _TEST_MODULES:
        raise BuildError(f"the name '{name}' is taken by the module {package}; choose another")
    module = find_spec(package)  # any folder passes for a namespace package, which has no origin
    if (module and module.origin) or any(distributions(name=name)):
        raise BuildError(f"the name '{name}' is taken by an installed package; choose another")
