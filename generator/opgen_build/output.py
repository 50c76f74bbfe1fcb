"""Puts a package in place, so that the old or the new one imports even after an interruption.

The quick way swaps two folders. Where the file system cannot, or the folder holds files of the
user's, it takes a detour: the files are replaced one by one, while `__init__.py` sends importers to
a whole copy.
"""

from __future__ import annotations

import fnmatch
import glob
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

from .diagnostics import BuildError
from .files import exchange, flush, locked, remove, write, write_whole
from .manifest import BINARIES, MANIFEST, NEXT, survey

CACHE = ".opgen-cache"
_INIT = "__init__.py"
# The `__init__.py` of a detour. The runtime's _pinning.py recognises it by its first words.
_DETOUR = f"""# opgen is replacing this package. If it was interrupted, `opgen build` will finish.
__path__ = [__path__[0] + "/{NEXT}"]
with open(__path__[0] + "/{_INIT}", "rb") as _file:
    exec(_file.read())
""".encode()


class Destination:
    def __init__(self, output: Path, package: str) -> None:
        self.shown = output / package
        self.folder = Path(os.path.realpath(self.shown))  # a link to the package stays a link
        self.work = self.folder.parent / CACHE / package
        self.objects = self.work / "native"
        self._stage, self._next = self.work / "stage", self.folder / NEXT

    def survey(self) -> tuple[list[str], list[str]]:
        """The files that opgen wrote, and the others."""
        if os.path.lexists(self.folder) and not os.path.isdir(self.folder):
            raise BuildError(f"{self.shown} is a file, not a package that opgen wrote")
        own, foreign = survey(self.folder)
        if foreign and not own:
            raise BuildError(
                f"{self.shown} exists, and opgen did not write it. "
                "Choose another place with -o or --package, or move it away"
            )
        return own, foreign

    def differences(self, files: Mapping[str, bytes]) -> list[str]:
        """The files to be written or removed."""
        own, _ = self.survey()
        stale = [name for name in own if name not in files]
        if BINARIES.encode() in files[MANIFEST] and not fnmatch.filter(files, BINARIES):
            stale = [name for name in stale if not fnmatch.fnmatch(name, BINARIES)]
        changed = (n for n in files if n not in own or not _holds(self.folder / n, files[n]))
        return sorted([*changed, *stale])

    @contextmanager
    def locked(self, on_wait: Callable[[], object]) -> Iterator[None]:
        """Locks the package, so that two builds of it take turns."""
        if not self.work.exists():
            with suppress(FileNotFoundError):  # another first build is moving the files
                self.survey()  # raises before anything is created, if the place is refused
        self.work.mkdir(parents=True, exist_ok=True)
        with locked(self.work / "lock", on_wait):
            if not _holds(ignore := self.work.parent / ".gitignore", b"*\n"):
                write(ignore, b"*\n")
            self._finish()
            self.survey()
            yield

    def replace(self, files: Mapping[str, bytes]) -> list[str]:
        """Replaces the package with `files`, and returns the names that changed."""
        _, foreign = self.survey()
        taken = {*foreign, *(str(parent) for name in foreign for parent in Path(name).parents)}
        for name in files:
            if blocking := ({name} & taken) or set(map(str, Path(name).parents)) & set(foreign):
                path = self.shown / blocking.pop()
                raise BuildError(f"{path} is in the way, and opgen did not write it; move it away")
        if changed := self.differences(files):
            try:
                if foreign or self._has_empty_folder() or not self._swap(files, changed):
                    self._start_detour(files, changed)
            finally:
                self._finish()
            self._remove_byte_code(changed)
        return changed

    def _has_empty_folder(self) -> bool:
        empty = (Path(parent) for parent, *entries in os.walk(self.folder) if not any(entries))
        return any(path.name != "__pycache__" for path in empty)

    def _copy_to(self, folder: Path, files: Mapping[str, bytes], changed: Collection[str]) -> None:
        """Writes a whole copy. The manifest goes first, to tell `_finish` what is opgen's."""
        folder.mkdir()
        for name in sorted(files, key=lambda name: name != MANIFEST):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if name in changed or not _link(self.folder / name, folder / name):
                write(folder / name, files[name])
        paths = [folder / name for name in files]
        for path in (*paths, *{path.parent for path in paths}):
            flush(path)

    def _swap(self, files: Mapping[str, bytes], changed: Collection[str]) -> bool:
        self._copy_to(self._stage, files, changed)
        if not self.folder.exists():
            self._stage.rename(self.folder)
            return True
        shutil.copymode(self.folder, self._stage)
        return exchange(self._stage, self.folder)

    def _start_detour(self, files: Mapping[str, bytes], changed: Collection[str]) -> None:
        self._copy_to(self._next, files, changed)
        if not (self.folder / MANIFEST).exists():
            write_whole(self.folder / MANIFEST, files[MANIFEST], self._next)
        write_whole(self.folder / _INIT, _DETOUR, self._next)
        flush(self.folder)

    def _finish(self) -> None:
        """Completes or clears away what `replace` began, in this process or in one that died."""
        if self._next.exists():
            if _holds(self.folder / _INIT, _DETOUR):
                self._end_detour()
            remove(self._next)
        if self._stage.exists():
            own, foreign = survey(self._stage)
            # Move back any file that the user saved just before the swap.
            for name in foreign if own and self.folder.exists() else ():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                if not os.path.lexists(self.folder / name):
                    shutil.move(self._stage / name, self.folder / name)
            remove(self._stage)

    def _end_detour(self) -> None:
        """Moves the new files into place.

        Each step is safe to repeat, and the manifest lists opgen's files all along.
        """
        old, new = survey(self.folder)[0], survey(self._next)[0]
        self._remove_byte_code({*old, *new})
        for name in set(old) - set(new):
            (self.folder / name).unlink()
            remove((self.folder / name).with_name("__pycache__"))
            with suppress(OSError):  # the folder may hold other files
                os.removedirs((self.folder / name).parent)
        for name in sorted(new, key=lambda name: (name != MANIFEST, name == _INIT)):
            if not _holds(self.folder / name, data := (self._next / name).read_bytes()):
                write_whole(self.folder / name, data, self._next)
                flush((self.folder / name).parent)

    def _remove_byte_code(self, names: Iterable[str]) -> None:
        """Removes stale .pyc files, which Python trusts for a file of the same size and second."""
        for source in (top / name for name in names for top in (self.shown, self.folder)):
            # With PYTHONPYCACHEPREFIX, byte code lies in another folder.
            elsewhere = Path(cache_from_source(os.path.abspath(source))).parent
            for folder in {source.with_name("__pycache__"), elsewhere}:
                for compiled in folder.glob(f"{glob.escape(source.stem)}.*.pyc"):
                    remove(compiled)


def _holds(path: Path, data: bytes) -> bool:
    return os.path.isfile(path) and path.read_bytes() == data


def _link(source: Path, target: Path) -> bool:
    """Hard-links an unchanged file, so that it keeps its identity and time. False on failure."""
    with suppress(OSError):
        os.link(os.path.realpath(source), target)
        return True
    return False
