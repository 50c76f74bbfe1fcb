"""Compiles the engine, and then builds the standard library as any project builds its ops.

Running this file does the same in a checkout.
"""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "generator"))

from opgen_build.console import build_aloud, reporting  # noqa: E402
from opgen_build.fingerprint import content_hash  # noqa: E402
from opgen_build.native import toolchain as toolchain_module  # noqa: E402
from opgen_build.native.cache import Cache, digest  # noqa: E402
from opgen_build.native.extension import worker_count  # noqa: E402
from opgen_build.native.toolchain import (  # noqa: E402
    EXTENSION_SUFFIX,
    PYTHON_INCLUDES,
    Toolchain,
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
    key = digest(hashes, toolchain, np.__version__, version("Cython"), PYTHON_INCLUDES)
    place = Destination(ROOT / "generated", "opgen._engine")
    with place.locked():
        cache = Cache(place.objects)
        binary = cache.make(f"{key}{EXTENSION_SUFFIX}", lambda path: _compile(toolchain, path))
        cache.prune()
        if content_hash(ENGINE) != content_hash(binary):
            # By a rename, since a running process may have the old one loaded.
            Path(shutil.copy(binary, ENGINE.with_name("partial.so"))).replace(ENGINE)


def _compile(toolchain: Toolchain, binary: Path) -> None:
    flags = ["-O3", f"-I{ENGINE_SOURCES}", f"-I{np.get_include()}", *PYTHON_INCLUDES]
    flags += ["-DNDEBUG", "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION"]
    flags += ["-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION"]  # the default moves with NumPy's version
    with tempfile.TemporaryDirectory(dir=ENGINE_SOURCES) as scratch:
        flags += [f"-ffile-prefix-map={path}=." for path in (ENGINE_SOURCES, scratch)]

        def compile_one(source: Path) -> Path:
            if source.suffix == ".pyx":
                translated = Path(scratch, "_engine.c")
                cython = [sys.executable, "-m", "cython", "--module-name", "opgen._engine"]
                run([*cython, str(source), "-o", str(translated)], "translating the engine")
                source = translated
            output = Path(scratch, f"{source.stem}.o")
            run([*toolchain.compiler(flags), "-c", str(source), "-o", str(output)], "compiling")
            return output

        sources = [ENGINE_SOURCES / "_engine.pyx", *sorted(ENGINE_SOURCES.glob("*.c"))]
        with ThreadPoolExecutor(worker_count()) as pool:
            toolchain.link(list(pool.map(compile_one, sources)), [], binary)


class EngineHook(hook.OpgenHook):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with reporting():
            compile_engine()
        build_data["artifacts"].append(f"/{ENGINE.relative_to(ROOT)}")
        super().initialize(version, build_data)


if __name__ == "__main__":
    with reporting():
        compile_engine()
    with contextlib.chdir(ROOT):
        build_aloud((), None, None, native=True)
