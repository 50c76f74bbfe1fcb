"""Keeps a process on the build of a package that it imported, whatever is built later.

The sources are read at import. Helper modules load on first use, and one read from disk then could
be newer than the rules and kernels in memory.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

# While a build replaces files one by one, `__init__.py` starts with _DETOUR, and a whole copy of
# the package is in the folder _NEXT.
_DETOUR, _NEXT = b"# opgen is replacing", ".opgen-next"


class _Build:
    """The sources of one package, as they were when it was imported."""

    def __init__(self, package: str, folder: str) -> None:
        self.package, self.folder = package, folder
        self.first_module = sys.modules[f"{package}._runtime"]
        names = _read(f"{folder}/opgen-files.txt").decode().splitlines()
        self.has_binary = any(name.endswith(".so") for name in names)
        self.sources = {name: _read(f"{folder}/{name}") for name in names if name.endswith(".py")}

    def find(self, module: str, reloading: bool) -> ModuleSpec | None:
        stem = module.removeprefix(self.package).replace(".", "/")
        for name in f"{stem}/__init__.py"[1:], f"{stem}.py"[1:]:
            if name in self.sources:
                if reloading and self._is_replaced():
                    raise _rebuilt(self.package, "after this process imported it")
                loader = _Loader(module, f"{self.folder}/{name}", self.sources[name], self.package)
                return spec_from_file_location(module, loader.path, loader=loader)
        if any(name.startswith(f"{stem[1:]}/") for name in self.sources):
            spec = ModuleSpec(module, None)  # a folder without `__init__.py`
            spec.submodule_search_locations = [self.folder + stem]
            return spec
        return None

    def _is_replaced(self) -> bool:
        return not all(_holds(f"{self.folder}/{n}", source) for n, source in self.sources.items())


class _Loader(SourceFileLoader):
    def __init__(self, module: str, path: str, source: bytes, package: str) -> None:
        super().__init__(module, path)
        self.source, self.package = source, package

    def get_code(self, fullname: str) -> CodeType | None:
        with suppress(OSError, SyntaxError):
            code = super().get_code(fullname)  # quicker, where there is byte code
            if _holds(self.path, self.source):
                return code
        return self.source_to_code(self.source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except BaseException:
            # Forget the submodules that did import, since the next attempt may find another build.
            if self.name in (f"{self.package}.functions", f"{self.package}.primitives"):
                for name in [name for name in sys.modules if name.startswith(f"{self.package}.")]:
                    del sys.modules[name]
            raise


class _Finder:
    def __init__(self) -> None:
        self.builds: dict[str, _Build] = {}

    def build_of(self, package: str) -> _Build | None:
        """The pinned build, or None if the package has since been removed from `sys.modules`."""
        build, first_module = self.builds.get(package), sys.modules.get(f"{package}._runtime")
        return build if build and build.first_module is first_module else None

    def find_spec(
        self, module: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = module if target else module.rpartition(".")[0]
        while package and package not in self.builds:
            package = package.rpartition(".")[0]
        build = self.build_of(package)
        return build.find(module, reloading=target is not None) if build else None


_finder = _Finder()
# The identity of each loaded binary, by path. Python loads each path only once.
_binaries: dict[str, object] = {}


def pin(package: str | None) -> None:
    """Pins a generated package to its current build, before the rest of it is imported."""
    assert package is not None
    init = getattr(sys.modules[package], "__file__", None) or ""
    # A package that is not on disk as files is in an archive, which no build changes.
    if _finder.build_of(package) or not os.path.isfile(init):
        return
    home = os.path.dirname(init)
    before = _identity(home), _identity(init)
    folder = f"{home}/{_NEXT}" if _read(init).startswith(_DETOUR) else home
    sys.modules[package].__path__ = [folder]
    with suppress(OSError):  # a bundler may have left out the list of files
        build = _finder.builds[package] = _Build(package, folder)
        if build.has_binary:
            _load_binary(package)
    if before != (_identity(home), _identity(init)):
        raise _rebuilt(package, "while it was being imported")
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)


def _load_binary(package: str) -> None:
    with suppress(ModuleNotFoundError):  # NativeKernels reports it, if it is needed
        path = str(importlib.import_module(f"{package}._native").__file__)
        if _binaries.setdefault(path, _identity(path)) != _identity(path):
            raise _rebuilt(package, "after this process imported it")


def _rebuilt(package: str, when: str) -> ImportError:
    return ImportError(f"{package} was rebuilt {when}; restart Python", name=package)


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, 0 if os.path.isdir(path) else status.st_mtime_ns
    return None


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _holds(path: str, source: bytes) -> bool:
    with suppress(OSError):
        return _read(path) == source
    return False
