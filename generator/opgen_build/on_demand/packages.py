"""The packages in the user's cache, and how an import finds them.

Most are made from a recipe: the text of specs that need no other file. Such a package is named
after its recipe, which is all that a pickle needs. Its Python is generated at its import, the
derivatives of an op at their first use, and each kernel at its first call.
"""

from __future__ import annotations

import importlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .. import files
from . import store

PARENT = "opgen_build._loaded"
_CHECKSUM = "checksum"
_OF_DERIVATIVES = "_for_"  # between a package's name and an op's, for the one with its derivatives


class Recipe(NamedTuple):
    """Those of `load` are stored as JSON for good, so fields may only be added, with defaults."""

    texts: Mapping[str, str]  # by each file's label
    places: Sequence[tuple[str, int]] = ()  # where each line of a function's formula came from
    notes: Any = None  # what else the maker needs to know on another day


_recipes: dict[str, Recipe] = {}  # they outlast a cache that is deleted


def _recipe_file(name: str) -> Path:
    return store.cache_folder() / f"{name.partition('_')[0]}s" / f"{name}.json"


def recipe_of(name: str) -> Recipe | None:
    """`name` is "spec_" or "function_", and a hash."""
    if name not in _recipes:
        with suppress(OSError, ValueError, TypeError):
            _recipes[name] = Recipe(**json.loads(_recipe_file(name).read_bytes()))
            store.mark_as_used(_recipe_file(name))
    return _recipes.get(name)


def keep(name: str, recipe: Recipe) -> None:
    data, path = json.dumps(recipe._asdict()).encode(), _recipe_file(name)
    if not path.exists() or path.read_bytes() != data:
        store.folder(path.parent.name)
        files.write_whole(path, data)
    _recipes[name] = recipe


def imported(name: str) -> ModuleType:
    return importlib.import_module(f"{PARENT}.{name}")


def derivatives_of(name: str, op: str) -> ModuleType:
    return imported(f"{name}{_OF_DERIVATIVES}{op}.grad_rules")


def _checksum(folder: Path) -> bytes:
    paths = sorted(path for path in folder.iterdir() if path.suffix and path.is_file())
    return store.digest([(path.name, files.content_hash(path)) for path in paths]).encode()


def folder_of(name: str) -> Path:
    """Where a package with a recipe is built. The folder may be missing or damaged."""
    return store.cache_folder() / "builds" / store.digest(name, store.STAMP)


def folder_of_copy(name: str) -> Path:
    """Where a package with no recipe is kept for good; see loading_whole.py."""
    return store.cache_folder() / "packages" / name


def built(name: str, recipe: Recipe | None = None) -> Path | None:
    """The folder of a package, which is generated unless it is whole. None with no recipe."""
    stem, _, op = name.partition(_OF_DERIVATIVES)
    if not (recipe := recipe or recipe_of(stem)):
        return None
    if _is_whole(folder := folder_of(name)):
        store.mark_as_used(folder)
        return folder
    store.require_same_generator()
    from .generating import generated  # here, since a cached package needs no compiler

    contents = generated(recipe.texts, recipe.places, op)
    with files.locked(store.folder("builds").with_name("lock"), lambda: None):
        if not _is_whole(folder):
            files.remove(folder)
            with files.partial(folder) as place:
                for file, data in contents.items():
                    files.write(place / file, data)
                files.write(place / _CHECKSUM, _checksum(place))
    store.trim()
    return folder


def _is_whole(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    return False


class Finder:
    """Tells Python's import where the packages under PARENT are."""

    def find_spec(self, module: str, path: object, target: object = None) -> ModuleSpec | None:
        parent, _, name = module.rpartition(".")
        if parent != PARENT:
            return None
        init = (built(name) or folder_of_copy(name)) / "__init__.py"
        return spec_from_file_location(module, init) if init.is_file() else None
