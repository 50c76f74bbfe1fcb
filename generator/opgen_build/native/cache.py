"""Intermediate files, named by the hash of all that went into them."""

from __future__ import annotations

import hashlib
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from .. import __version__


@cache
def _generator_digest() -> bytes:
    """opgen's version and Python's, and the files of opgen's that reach the compilers."""
    here = Path(__file__).parent
    files = [here / "run_cython.py", *sorted((here / "include").iterdir())]
    versions = f"{__version__} {sys.version}"
    return hashlib.sha256(versions.encode() + b"".join(map(Path.read_bytes, files))).digest()


def digest(*parts: object) -> str:
    return hashlib.sha256(_generator_digest() + repr(parts).encode()).hexdigest()[:24]


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> Path:
        self.used.add(self.folder / name)
        return self.folder / name

    def make(self, name: str, write: Callable[[Path], object]) -> Path:
        """Writes the file if it is missing. It gets its name only when it is whole."""
        path = self.path(name)
        if not path.exists():
            partial = path.with_name(f"partial-{name}")
            write(partial)
            partial.replace(path)
        return path

    def text(self, stem: str, suffix: str, text: str) -> Path:
        name = f"{stem}-{digest(text)}{suffix}"
        return self.make(name, lambda path: path.write_text(text, encoding="utf-8"))

    def prune(self) -> None:
        for path in set(self.folder.iterdir()) - self.used:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
