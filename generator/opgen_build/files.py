"""Reading and writing files so that a crash, a full disk or another process does no harm."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".opgen-partial-"


def content_hash(path: Path) -> str | None:
    """The SHA-256 of a file; None unless it is a readable, regular file."""
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def generator_files() -> Iterator[os.DirEntry[str]]:
    """The generator's own code, templates and headers, in no order."""
    folders = [os.path.dirname(__file__)]
    for folder in folders:
        for entry in os.scandir(folder):
            if entry.is_file():
                yield entry
            # It follows links, since in a checkout the templates are behind one.
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append(entry.path)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Adds the file's name to an OSError, since Python leaves it out when a write fails."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def write(path: Path, data: bytes) -> None:
    with _naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def flush(path: Path) -> None:
    """Waits for a file or folder to reach the disk. Else a power cut can keep only its name."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with _naming(path):
            os.fsync(descriptor)
    except OSError:
        if not path.is_dir():  # some file systems cannot do it for folders
            raise
    finally:
        os.close(descriptor)


@contextmanager
def partial(path: Path, inside: Path | None = None) -> Iterator[Path]:
    """Gives a temporary path to write, which is renamed to `path` if the block succeeds.

    No two calls share a place, since a compiler can outlive the build that started it.
    """
    import tempfile  # here and below, since a start from the cache only reads

    folder = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=inside or path.parent))
    try:
        yield folder / path.name
        (folder / path.name).replace(path)
    finally:
        remove(folder)


def write_whole(path: Path, data: bytes, inside: Path | None = None) -> None:
    """Replaces a file atomically.

    Readers see the old file or the new one, and a process keeps a binary that it has loaded.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with partial(path, inside) as place:
        write(place, data)
        flush(place)


def remove(path: Path) -> None:
    """Removes a file or folder if it can, and ignores errors."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def exchange(a: Path, b: Path) -> bool:
    """Swaps two folders in one step, where the system and the file system can."""
    libc, swap, here = ctypes.CDLL(None), 2, -100  # RENAME_EXCHANGE or RENAME_SWAP; AT_FDCWD
    if sys.platform == "darwin":
        return bool(libc.renamex_np(bytes(a), bytes(b), swap) == 0)
    return hasattr(libc, "renameat2") and libc.renameat2(here, bytes(a), here, bytes(b), swap) == 0


@contextmanager
def locked(path: Path, on_wait: Callable[[], object]) -> Iterator[None]:
    """Holds an exclusive lock on `path`. It ends with its process, so none is left behind."""
    # NFS locks only what is open for writing, but a read-only tree may still be up to date.
    read_only = path.exists() and not os.access(path, os.W_OK)
    with path.open("rb" if read_only else "ab") as lock:
        try:
            with _naming(path):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Unlock explicitly, or a child that was forked meanwhile would keep the lock.
            fcntl.flock(lock, fcntl.LOCK_UN)
