"""Which files in a package's folder opgen wrote."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "opgen-files.txt"
# Binaries are named after the platform, and the manifest must read the same on all of them.
BINARIES = "_native.*.so"
NEXT = ".opgen-next"  # a folder inside a package, with the build that is replacing it
_HEAD = "# opgen wrote these files, and may replace or remove them. It leaves others alone.\n"


def with_manifest(files: Mapping[str, str], has_binary: bool) -> dict[str, bytes]:
    names = sorted([*files, *([BINARIES] if has_binary else [])])
    manifest = _HEAD + "".join(f"{name}\n" for name in names)
    return {name: text.encode() for name, text in {**files, MANIFEST: manifest}.items()}


def survey(folder: Path) -> tuple[list[str], list[str]]:
    """The files that opgen wrote, and the others. Without a manifest, all are others."""
    present = sorted(_entries(folder)) if folder.exists() else []
    listing = (folder / MANIFEST).read_text("utf-8", "replace") if MANIFEST in present else ""
    listed = {MANIFEST, *listing.split("\n")} if listing.startswith(_HEAD) else set()
    own = {*listed, *(fnmatch.filter(present, BINARIES) if BINARIES in listed else ())}
    return [n for n in present if n in own], [n for n in present if n not in own]


def _entries(folder: Path) -> list[str]:
    """The paths of all files but byte code. Links and unreadable folders count as files."""
    found = []
    for entry in folder.iterdir():
        if entry.name in ("__pycache__", NEXT):
            continue
        if entry.is_symlink() or not entry.is_dir() or not os.access(entry, os.R_OK | os.X_OK):
            found.append(entry.name)
        else:
            found += [f"{entry.name}/{name}" for name in _entries(entry)]
    return found
