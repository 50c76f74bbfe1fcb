"""Intermediate files, named by the hash of all that went into them."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from .. import __version__, files
from ..diagnostics import BuildError


@cache
def _generator_digest() -> bytes:
    """A hash of opgen's and Python's versions, and of opgen's C headers."""
    paths = sorted((Path(__file__).parent / "include").rglob("*.h"))
    versions = f"{__version__} {sys.version}"
    return hashlib.sha256(versions.encode() + b"".join(map(Path.read_bytes, paths))).digest()


def digest(*parts: object) -> str:
    return hashlib.sha256(_generator_digest() + repr(parts).encode()).hexdigest()[:24]


class Cache:
    """A folder of build products. Each has a checksum beside it, and is remade on a mismatch.

    So nothing that a crash, a power cut or a full disk leaves here is ever trusted.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def make(self, name: str, write: Callable[[Path], object]) -> Path:
        """Writes the file, unless it is there."""
        path, checksum = self.folder / name, self._checksum(name)
        self.used |= {path, checksum}
        if not (checksum.is_file() and checksum.read_bytes() == _sum_of(path)):
            self.forget(name)
            with files.partial(path) as place:
                write(place)
                if not (place.exists() and place.stat().st_size):
                    raise BuildError(f"the compiler reported no error, but did not write {path}")
            files.write(checksum, _sum_of(path))
        return path

    def text(self, stem: str, suffix: str, text: str) -> Path:
        name = f"{stem}-{digest(text)}{suffix}"
        return self.make(name, lambda path: files.write(path, text.encode()))

    def forget(self, name: str) -> None:
        self._checksum(name).unlink(missing_ok=True)

    def prune(self) -> None:
        for path in set(self.folder.iterdir()) - self.used:
            files.remove(path)

    def _checksum(self, name: str) -> Path:
        return self.folder / f"{name}.sha256"


def _sum_of(path: Path) -> bytes:
    return f"{files.content_hash(path)}\n".encode()
