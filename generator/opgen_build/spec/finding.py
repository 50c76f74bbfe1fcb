"""Finds spec files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..diagnostics import BuildError

_SUFFIXES = (".yaml", ".yml")


def _raise(error: OSError) -> None:
    raise error


def _files_below(folder: Path) -> Iterator[Path]:
    """The YAML files below a folder, but not hidden ones, pipes, or those in linked folders.

    Reading a pipe would wait.
    """
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            is_special = os.path.exists(path) and not path.is_file()
            if path.suffix.lower() in _SUFFIXES and not is_special:
                yield path


def spec_files(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each file once, with the label that generated headers give it."""
    seen = set()
    for given in paths:
        if not given.exists():
            raise BuildError(f"there is no spec file or folder '{given}'")
        found = [(given, Path(given.name))]
        if given.is_dir():
            found = [(path, path.relative_to(given)) for path in sorted(_files_below(given))]
        for path, label in found:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path, label.as_posix()
    if not seen:
        raise BuildError(f"there is no .yaml or .yml file in {', '.join(map(str, paths))}")


def spec_folders(paths: Sequence[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(path if path.is_dir() else path.parent for path in paths))
