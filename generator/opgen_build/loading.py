"""`opgen_build.load`."""

from __future__ import annotations

import os
import re
import textwrap
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from . import limits
from .diagnostics import BuildError
from .on_demand import packages, store
from .spec.finding import spec_files

_YAML_MARK = re.compile(r"\n|: |^{")  # one of these is in any spec, and hardly in a path


def load(given: str | os.PathLike[str]) -> ModuleType:
    source = _path_or_text(given)
    store.require_same_generator()
    if texts := _texts(source):
        name, recipe = f"spec_{store.digest(texts)}", packages.Recipe(texts)
        with suppress(store.NotOnDemandError):
            if not packages.recipe_of(name):  # else the import checks the package, or builds it
                packages.built(name, recipe)
            packages.keep(name, recipe)
            return packages.imported(name)
    from .loading_whole import load_whole  # here, since it imports the compiler

    return load_whole(source)


def _texts(source: Path | str) -> dict[str, str]:
    """The text of each spec file, by its label. Empty if a build is to say what is wrong."""
    if isinstance(source, str):
        data = source.encode(errors="surrogatepass")
        return {"text.yaml": data.decode(errors="surrogateescape")}
    with suppress(BuildError, OSError):
        found = [*spec_files([source])]
        if all(path.is_file() and path.stat().st_size <= limits.FILE_BYTES for path, _ in found):
            return {
                label: path.read_bytes().decode(errors="surrogateescape") for path, label in found
            }
    return {}


def _path_or_text(given: object) -> Path | str:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"load: expected a path or YAML text, got {type(given).__name__}")
    if os.path.exists(path := os.path.expanduser(given)):
        return Path(path).resolve()
    if isinstance(given, str) and _YAML_MARK.search(given):
        return textwrap.dedent(given)
    raise FileNotFoundError(f"load: there is no spec file or folder {os.fspath(given)!r}")
