"""The user's cache: its folders, its limit, and the mark of the generator that fills it."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..files import generator_files, remove

LIMIT = 512 * 2**20  # bytes
# What can be built again. Pickles need the other folders, `specs` and `packages`.
_DISPOSABLE = "builds", "functions", "kernels", "paths", "texts"
_HOUR = 3600  # the cache is measured once in this time, and what was used in it stays


class NotOnDemandError(ValueError):
    """The specs have faults or warnings, or need other files. A whole build deals with those."""


def cache_folder() -> Path:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    return Path(chosen if os.path.isabs(chosen) else Path.home() / ".cache", "opgen")


def folder(kind: str) -> Path:
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (found := cache_folder() / kind).mkdir(exist_ok=True)
    return found


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _generator_stamp() -> str:
    """Sizes and times, since reading every file would slow down a start from the cache."""
    found = ((file.path, file.stat()) for file in generator_files())
    return digest(sys.version, sorted((path, s.st_size, s.st_mtime_ns) for path, s in found))


STAMP = _generator_stamp()


def require_same_generator() -> None:
    """Otherwise the imported code would meet newer modules, templates and headers."""
    if _generator_stamp() != STAMP:
        raise RuntimeError("opgen has changed since this process imported it; restart Python")


def mark_as_used(path: Path) -> None:
    with suppress(OSError):  # a cache that is read-only still serves
        os.utime(path)


def trim() -> None:
    """Drops what was used longest ago, until the rest is within the limit."""
    measured, recent = cache_folder() / "measured", time.time() - _HOUR
    with suppress(OSError):  # another process may be trimming it too
        if measured.exists() and measured.stat().st_mtime > recent:
            return
        measured.touch()
        paths = (path for kind in _DISPOSABLE for path in folder(kind).iterdir())
        total = 0
        for used, path in sorted(((path.stat().st_mtime, path) for path in paths), reverse=True):
            total += _size(path)
            if total > LIMIT and used < recent:
                remove(path)


def _size(path: Path) -> int:
    inside = path.rglob("*") if path.is_dir() else ()
    return sum(each.lstat().st_size for each in (path, *inside))
