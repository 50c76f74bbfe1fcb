"""Compiles the engine, and then builds the standard library as any project builds its ops.

Running this file does the same in a checkout.
"""

from __future__ import annotations

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "generator"))

from opgen_build.console import announce_wait, build_aloud, reporting  # noqa: E402
from opgen_build.files import content_hash, write_whole  # noqa: E402
from opgen_build.native import toolchain as toolchain_module  # noqa: E402
from opgen_build.native.arithmetic import build_probe, try_loading  # noqa: E402
from opgen_build.native.cache import Cache, digest  # noqa: E402
from opgen_build.native.extension import worker_count  # noqa: E402
from opgen_build.native.toolchain import (  # noqa: E402
    EXTENSION_SUFFIX,
    PYTHON_INCLUDES,
    Toolchain,
    named_files,
    run,
)
from opgen_build.output import Destination  # noqa: E402
from opgen_build.project import hook  # noqa: E402

ENGINE_SOURCES = ROOT / "runtime" / "engine"
ENGINE = ROOT / "runtime" / "opgen" / f"_engine{EXTENSION_SUFFIX}"


def compile_engine() -> None:
    """Cached, since pip builds opgen again for each project that names this checkout."""
    toolchain = Toolchain.find()
    inputs = [*sorted(ENGINE_SOURCES.iterdir()), Path(__file__), Path(toolchain_module.__file__)]
    hashes = [(path.name, content_hash(path)) for path in inputs if path.is_file()]
    tools = toolchain, named_files([*toolchain.compile_flags, *toolchain.link_flags])
    key = digest(hashes, tools, np.__version__, version("Cython"), PYTHON_INCLUDES)
    place = Destination(ROOT / "generated", "opgen._engine")
    with place.locked(announce_wait):
        cache = Cache(place.objects)
        binary = cache.make(f"{key}{EXTENSION_SUFFIX}", partial(_compile, toolchain, cache))
        cache.prune()
        if content_hash(ENGINE) != content_hash(binary):
            write_whole(ENGINE, binary.read_bytes())


def _compile(toolchain: Toolchain, cache: Cache, binary: Path) -> None:
    scratch = binary.parent
    flags = [f"-I{ENGINE_SOURCES}", f"-I{np.get_include()}", *PYTHON_INCLUDES]
    flags += ["-DNDEBUG", "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION"]
    flags += ["-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION"]  # the default moves with NumPy's version
    flags += [f"-ffile-prefix-map={path}=." for path in (ENGINE_SOURCES, scratch)]

    def compile_one(source: Path) -> Path:
        level = "-O2" if source.suffix == ".pyx" else "-O3"  # Cython's C has no loops to vectorise
        if source.suffix == ".pyx":
            translated = scratch / "_engine.c"
            cython = [sys.executable, "-m", "cython", "--module-name", "opgen._engine"]
            run([*cython, str(source), "-o", str(translated)], "translating the engine")
            source = translated
        output = scratch / f"{source.stem}.o"
        command = toolchain.compiler([level, *flags])
        run([*command, "-c", str(source), "-o", str(output)], "compiling")
        return output

    sources = [ENGINE_SOURCES / "_engine.pyx", *sorted(ENGINE_SOURCES.glob("*.c"))]
    with ThreadPoolExecutor(worker_count()) as pool:
        toolchain.link(list(pool.map(compile_one, sources)), [], binary)
    try_loading(binary, build_probe(toolchain, (), cache))  # raises if it spoils arithmetic


class EngineHook(hook.OpgenHook):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["artifacts"].append(f"/{ENGINE.relative_to(ROOT)}")
        # The engine and the library both start with work for one core, so they overlap.
        with ThreadPoolExecutor(1) as pool:
            self.engine = pool.submit(compile_engine)
            super().initialize(version, build_data)
            self.other_binaries()

    def other_binaries(self) -> list[Path]:
        with reporting():
            self.engine.result()
        return [ENGINE]


if __name__ == "__main__":
    with reporting():
        compile_engine()
    with contextlib.chdir(ROOT):
        build_aloud((), None, None, native=True)
