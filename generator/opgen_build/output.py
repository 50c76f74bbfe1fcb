"""Puts a package in place all at once, and touches nothing that opgen did not write."""

from __future__ import annotations

import ctypes
import fcntl
import fnmatch
import glob
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import cache_from_source
from pathlib import Path

from .diagnostics import BuildError

CACHE = ".opgen-cache"
MANIFEST = "opgen-files.txt"
_MANIFEST_HEAD = (
    "# opgen wrote these files, and may replace or remove them. It leaves others alone.\n"
)
# Binaries are named after the platform, and the manifest must read the same on all of them.
BINARIES = "_native.*.so"


def with_manifest(files: Mapping[str, str], has_binary: bool) -> dict[str, bytes]:
    names = sorted([*files, *([BINARIES] if has_binary else [])])
    manifest = _MANIFEST_HEAD + "".join(f"{name}\n" for name in names)
    return {name: text.encode() for name, text in {**files, MANIFEST: manifest}.items()}


class Destination:
    def __init__(self, output: Path, package: str) -> None:
        self.shown = output / package
        self.folder = self.shown.resolve()  # a link to the package stays a link
        self.work = self.folder.parent / CACHE / package
        self.objects = self.work / "native"

    def files(self) -> list[str]:
        """All but Python's byte code. A link counts as a file."""
        found = []
        for parent, folders, names in os.walk(self.folder):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            folders[:] = [name for name in folders if name != "__pycache__"]
            found += [Path(parent, n).relative_to(self.folder).as_posix() for n in names + links]
        return sorted(found)

    def survey(self) -> tuple[list[str], list[str]]:
        """The files that opgen wrote, and the others."""
        if self.folder.exists() and not self.folder.is_dir():
            raise BuildError(f"{self.shown} is a file, not a package that opgen wrote")
        present, manifest = self.files(), self.folder / MANIFEST
        listing = manifest.read_text("utf-8", "replace") if MANIFEST in present else ""
        if present and not listing.startswith(_MANIFEST_HEAD):
            raise BuildError(
                f"{self.shown} exists, and opgen did not write it. "
                "Choose another place with -o or --package, or move it away"
            )
        listed = {MANIFEST, *listing.split("\n")}
        own = {*listed, *(fnmatch.filter(present, BINARIES) if BINARIES in listed else ())}
        return [n for n in present if n in own], [n for n in present if n not in own]

    def differences(self, files: Mapping[str, bytes]) -> list[str]:
        """The files to be written or removed."""
        own, _ = self.survey()
        stale = [name for name in own if name not in files]
        if BINARIES.encode() in files[MANIFEST] and not fnmatch.filter(files, BINARIES):
            stale = [name for name in stale if not fnmatch.fnmatch(name, BINARIES)]
        changed = (n for n in files if n not in own or (self.folder / n).read_bytes() != files[n])
        return sorted([*changed, *stale])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two builds of one package take turns. The lock ends with its process."""
        self.survey()
        self.work.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.work.parent / ".gitignore").exists():
            ignore.write_text("*\n")
        with (self.work / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (self.work / "previous").exists() and not self.folder.exists():
                (self.work / "previous").rename(self.folder)  # a build died between two renames
            yield

    def replace(self, files: Mapping[str, bytes]) -> list[str]:
        """Returns the differences that it made."""
        _, foreign = self.survey()
        for name in files:
            if blocking := {name, *map(str, Path(name).parents)}.intersection(foreign):
                path = self.shown / blocking.pop()
                raise BuildError(f"{path} is in the way, and opgen did not write it; move it away")
        changed = self.differences(files)
        if not changed:
            return changed
        stage = self.work / "stage"
        for leftover in stage, self.work / "previous":
            shutil.rmtree(leftover, ignore_errors=True)
        stage.mkdir()
        for folder in self.empty_folders():
            (stage / folder).mkdir(parents=True, exist_ok=True)
        # Byte code is left behind: Python would trust it for a file of the same size and second.
        for name in (*files, *foreign):
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            if name in changed:
                (stage / name).write_bytes(files[name])
            else:
                _carry_over(self.folder / name, stage / name)
        if self.folder.exists() and not _exchange(stage, self.folder):
            self.folder.rename(self.work / "previous")
        if not self.folder.exists():
            stage.rename(self.folder)
        for leftover in stage, self.work / "previous":
            shutil.rmtree(leftover, ignore_errors=True)
        if sys.pycache_prefix:  # then byte code lies outside the folder
            _remove_byte_code(top / name for top in (self.shown, self.folder) for name in changed)
        return changed

    def empty_folders(self) -> list[Path]:
        walked = (Path(parent) for parent, *entries in os.walk(self.folder) if not any(entries))
        return [path.relative_to(self.folder) for path in walked if path.name != "__pycache__"]


def _remove_byte_code(files: Iterable[Path]) -> None:
    for source in (path for path in files if path.suffix == ".py"):
        folder = Path(cache_from_source(os.path.abspath(source))).parent
        for compiled in folder.glob(f"{glob.escape(source.stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)


def _carry_over(source: Path, target: Path) -> None:
    """A link keeps it the same file, for whoever has it open."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def _exchange(a: Path, b: Path) -> bool:
    """Swaps two folders in one step, where the system and the file system can."""
    libc, swap, here = ctypes.CDLL(None), 2, -100  # RENAME_EXCHANGE or RENAME_SWAP; AT_FDCWD
    if sys.platform == "darwin":
        return bool(libc.renamex_np(bytes(a), bytes(b), swap) == 0)
    return hasattr(libc, "renameat2") and libc.renameat2(here, bytes(a), here, bytes(b), swap) == 0
