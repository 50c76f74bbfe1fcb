"""Compiles one kernel for this processor, or finds it in the cache, and loads it."""

from __future__ import annotations

import ctypes
import hashlib
import os
from functools import cache, partial
from pathlib import Path

from .. import files
from ..diagnostics import BuildError
from . import packages, store

_SETTINGS = "CC", "CFLAGS", "LDFLAGS"
_CAPSULE_NAME = b"opgen.kernel"  # a capsule points at its name, so this must stay alive
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Kernels:
    """A package's kernels, each as a function from an instruction set to what the engine runs."""

    def __init__(self, package: str) -> None:
        self.name = package.rpartition(".")[2]

    def __getitem__(self, symbol: str) -> object:
        return cache(partial(_capsule, self.name, symbol))


def _capsule(package: str, symbol: str, isa: str) -> object:
    source = packages.folder_of(package) / f"{symbol}.c"
    if not (binary := _cached(source, isa)):
        packages.built(package)  # which mends the source, if that is gone or damaged
        binary = _cached(source, isa) or _compiled(source, isa)
    store.mark_as_used(binary.parent)
    entry = ctypes.c_char.in_dll(ctypes.CDLL(str(binary)), "opgen_entry")
    return _new_capsule(ctypes.addressof(entry), _CAPSULE_NAME, None)


def _folder_for(source: Path, isa: str) -> Path:
    settings = map(os.environ.get, _SETTINGS)
    key = store.digest(files.content_hash(source), isa, store.STAMP, *settings)
    return store.cache_folder() / "kernels" / key


def _cached(source: Path, isa: str) -> Path | None:
    """A binary is named by its content, so that a damaged one is never loaded."""
    binaries = _folder_for(source, isa).glob("*.so")
    return next((path for path in binaries if files.content_hash(path) == path.stem), None)


def _compiled(source: Path, isa: str) -> Path:
    store.require_same_generator()
    from ..native.one_kernel import compile_kernel  # here, since a cached kernel needs none of it

    store.mark_as_used(shared := store.folder("kernels") / "parts")
    folder = _folder_for(source, isa)
    try:
        data = compile_kernel(source, isa, shared)
    except BuildError as error:
        raise RuntimeError(str(error)) from None
    files.write_whole(binary := folder / f"{hashlib.sha256(data).hexdigest()}.so", data)
    store.trim()
    return binary
