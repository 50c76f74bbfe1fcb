"""Loads specs that need other files: an ordinary build in the cache, and a copy that never changes.

Python cannot load a binary twice, so the copy is named by its content.
"""

from __future__ import annotations

import importlib
import os
import shutil
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from .build import built
from .config import Config, load_config
from .diagnostics import AlreadyReportedError, BuildError, Diagnostic, Report
from .files import PARTIAL, content_hash, write_whole
from .native.cache import digest
from .on_demand import packages, store
from .output import Destination

_PACKAGE = "loaded"


def load_whole(source: Path | str) -> ModuleType:
    report = Report()
    root = _project_above(source if isinstance(source, Path) else Path.cwd())
    kind = "paths" if isinstance(source, Path) else "texts"
    workspace = store.folder(kind) / digest(source, root)
    text_file = workspace / "specs" / "text.yaml"

    def shown(diagnostic: Diagnostic) -> str:
        return str(diagnostic).replace(str(text_file), "<text>")

    def with_faults(head: str) -> str:
        return "\n".join([head, *map(shown, report.diagnostics())])

    try:
        if isinstance(source, Path):
            config = load_config(root or workspace, [source], workspace, _PACKAGE)
        else:
            config = _prepare_text(source, text_file, root, workspace)
        with built(config, report):
            name = _publish(Destination(workspace, _PACKAGE))
    except AlreadyReportedError:
        raise ValueError(with_faults(report.verdict())) from None
    except BuildError as error:
        raise RuntimeError(with_faults(str(error))) from None
    for warning in report.diagnostics():
        warnings.warn(shown(warning), stacklevel=4)
    store.mark_as_used(workspace)
    store.trim()
    importlib.invalidate_caches()  # the copy may have been mended since Python listed it
    return packages.imported(name)


def _project_above(path: Path) -> Path | None:
    folders = (path, *path.parents)
    return next((f for f in folders if os.path.isfile(f / "pyproject.toml")), None)


def _prepare_text(text: str, file: Path, root: Path | None, workspace: Path) -> Config:
    if not file.parent.exists():
        _borrow_objects(workspace)
    data = text.encode(errors="surrogatepass")
    if not file.exists() or file.read_bytes() != data:
        write_whole(file, data, inside=workspace)
    config = load_config(root or workspace, [file], workspace, _PACKAGE)
    # The workspace holds no header, and its name would keep objects from being reused.
    folders = (folder for folder in config.c.include_dirs if not folder.is_relative_to(workspace))
    return replace(config, c=replace(config.c, include_dirs=(*folders, Path.cwd())))


def _borrow_objects(workspace: Path) -> None:
    """Seeds the workspace with the compiled objects of the text that was loaded last.

    New text is mostly an edit of that. Objects are named by content, so any are safe to reuse.
    """
    with suppress(OSError):  # another process may be pruning them
        own = Destination(workspace, _PACKAGE).objects
        earlier = workspace.parent.glob(f"*/{_PACKAGE}")
        if last := max(earlier, key=os.path.getmtime, default=None):
            theirs = Destination(last.parent, _PACKAGE).objects
            unfinished = shutil.ignore_patterns(f"{PARTIAL}*")
            shutil.copytree(theirs, own, ignore=unfinished, copy_function=os.link)


def _publish(place: Destination) -> str:
    """Copies the package to a folder named by its content, and returns that name.

    `__init__.py` goes last, so that no pickle finds the ops of a partial copy.
    """
    files, _ = place.survey()
    hashes = {file: content_hash(place.folder / file) for file in files}
    name = f"ops_{digest(hashes)}"
    for file in sorted(files, key=lambda file: file == "__init__.py"):
        target = packages.folder_of_copy(name) / file
        if content_hash(target) != hashes[file]:
            write_whole(target, (place.folder / file).read_bytes())
    return name
