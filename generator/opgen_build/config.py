"""What to build and where, from the command line or else `[tool.opgen]` in pyproject.toml."""

from __future__ import annotations

import keyword
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .diagnostics import BuildError, suggest
from .native.settings import REFUSED_FLAGS, CSettings
from .spec.finding import spec_folders

SETTINGS = ("specs", "output", "package", "c")
TAKEN_PACKAGES = frozenset({"opgen", "opgen_build", "numpy", *sys.stdlib_module_names})


@dataclass(frozen=True)
class Config:
    specs: tuple[Path, ...]
    output: Path
    package: str
    native: bool
    c: CSettings


def load_config(
    root: Path = Path(),
    specs: Sequence[Path] = (),
    output: Path | None = None,
    package: str | None = None,
    native: bool = True,
) -> Config:
    """Reads `root`/pyproject.toml, whose paths are relative to `root`. Arguments override it."""
    document = _read(root / "pyproject.toml")
    tool = _table(_table(document, "tool"), "opgen", SETTINGS)
    if package is None:
        project = str(_table(document, "project").get("name", "myops"))
        package = _text(tool, "package", import_name(project))
    if not (package.isidentifier() and package.isascii()) or keyword.iskeyword(package):
        raise BuildError(f"'{package}' cannot name a package; give a Python name with --package")
    if package in TAKEN_PACKAGES:
        raise BuildError(f"a package '{package}' would hide that module; choose one with --package")
    if not (specs or _texts(tool, "specs") or (root / "op_specs").exists()):
        raise BuildError(
            "there is no spec file or folder 'op_specs'; name the specs, or go to a project's "
            "folder (`opgen init NAME` makes one)"
        )
    specs = specs or [root / path for path in _texts(tool, "specs") or ("op_specs",)]
    output = output or root / _text(tool, "output", "generated")
    c = _c_settings(_table(tool, "c", tuple(CSettings.__dataclass_fields__)), root)
    c = replace(c, include_dirs=(*c.include_dirs, root, *spec_folders(specs)))
    return Config(tuple(specs), output, package, native, c)


def import_name(project: str) -> str:
    return re.sub(r"[-.]", "_", project.lower())


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BuildError(f"{path}: {error}") from None


def _table(parent: Mapping[str, Any], key: str, known: Sequence[str] = ()) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise BuildError(f"pyproject.toml: '{key}' must be a table")
    for name in table if known else ():
        if name not in known:
            raise BuildError(
                f"pyproject.toml: unknown opgen setting '{name}'; {suggest(name, known)}"
            )
    return table


def _text(table: Mapping[str, Any], key: str, default: str) -> str:
    value = table.get(key, default)
    if not isinstance(value, str):
        raise BuildError(f"pyproject.toml: the opgen setting '{key}' must be a string")
    return _printable(key, value)


def _texts(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise BuildError(f"pyproject.toml: the opgen setting '{key}' must be a list of strings")
    return tuple(_printable(key, item) for item in values)


def _printable(key: str, value: str) -> str:
    """Refuses a setting with a control character.

    A backslash in TOML's double quotes can make one by accident, and no path or flag can hold a
    NUL.
    """
    if any(char < " " and not char.isspace() for char in value):
        raise BuildError(f"pyproject.toml: the opgen setting '{key}' holds a control character")
    return value


def _c_settings(table: Mapping[str, Any], root: Path) -> CSettings:
    def paths(key: str) -> tuple[Path, ...]:
        found = tuple(root / path for path in _texts(table, key))
        for path in found:
            if not path.exists():
                raise BuildError(f"pyproject.toml: '{path}' in the setting '{key}' does not exist")
        # The compiler would read these relative names as a flag, or as a file of flags.
        return tuple(path.resolve() if str(path)[0] in "-@" else path for path in found)

    flags = _texts(table, "flags")
    if isinstance(table.get("flags"), str):
        flags = tuple(flags[0].split())
    for flag in flags:
        if flag in REFUSED_FLAGS:
            raise BuildError(f"pyproject.toml: opgen refuses {flag}: {REFUSED_FLAGS[flag]}")
    sources, libraries = paths("sources"), _texts(table, "libraries")
    for path in sources:
        if path.is_dir() or path.suffix in (".h", ".o", ".a", ".so", ".dylib"):
            raise BuildError(
                f"pyproject.toml: '{path}' in the setting 'sources' is not a source file. Name "
                "each C file there, headers under `extern`, and libraries under 'libraries'"
            )
    return CSettings(sources, paths("include_dirs"), libraries, paths("library_dirs"), flags)
