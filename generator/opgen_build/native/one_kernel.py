"""Compiles one kernel into a library of its own, which needs neither Cython nor Python."""

from __future__ import annotations

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

from ..files import content_hash
from .arithmetic import build_probe, try_loading
from .cache import Cache, digest
from .toolchain import Toolchain, named_files, run

_SETTINGS = "CC", "CFLAGS", "LDFLAGS", "OPGEN_GLIBC", "PATH"


def current_toolchain() -> Toolchain:
    """It is looked for again only if a setting has changed, since each edit would wait for that."""
    return _toolchain_for(*map(os.environ.get, _SETTINGS))


@lru_cache(maxsize=1)
def _toolchain_for(*_: str | None) -> Toolchain:
    return Toolchain.find()


def compile_kernel(source: Path, isa: str, shared: Path) -> bytes:
    """The files beside `source` with its stem are the same for many kernels, and go to `shared`."""
    toolchain, cache = current_toolchain(), Cache(shared)
    flags = toolchain.for_formulas(isa)

    def write(path: Path, output: Path) -> None:
        run([*toolchain.compiler(flags), "-c", str(path), "-o", str(output)], f"compiling {path}")

    def cached(path: Path) -> Path:
        name = f"{digest(content_hash(path), toolchain.key(flags))}.o"
        return cache.make(name, partial(write, path))

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        probe = pool.submit(build_probe, toolchain, [], cache)
        others = pool.map(cached, source.parent.glob(f"{source.stem}.*.c"))
        write(source, compiled := Path(folder, "kernel.o"))
        toolchain.link([compiled, *others], [], binary := Path(folder, "kernel.so"))
        # What could spoil arithmetic is in the compiler and its flags, and so is tried once.
        tried = f"tried-{digest(toolchain, named_files(toolchain.link_flags))}"
        cache.make(tried, lambda path: path.write_text(f"{try_loading(binary, probe.result())}\n"))
        return binary.read_bytes()
