"""Compiles the engine and builds the standard library, whenever opgen is installed.

Running this file does the same in a checkout.
"""

from __future__ import annotations

import contextlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "generator"))

from opgen_build.build import build  # noqa: E402
from opgen_build.config import load_config  # noqa: E402
from opgen_build.diagnostics import Report  # noqa: E402
from opgen_build.native.extension import worker_count  # noqa: E402
from opgen_build.native.toolchain import (  # noqa: E402
    EXTENSION_SUFFIX,
    PYTHON_INCLUDES,
    Toolchain,
    run,
)


def compile_engine() -> None:
    toolchain, folder = Toolchain.find(), ROOT / "runtime" / "engine"
    flags = ["-O3", f"-I{folder}", f"-I{np.get_include()}", *PYTHON_INCLUDES]
    flags += ["-DNDEBUG", "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION"]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        flags += [f"-ffile-prefix-map={path}=." for path in (folder, scratch)]

        def compile_one(source: Path) -> Path:
            if source.suffix == ".pyx":
                translated = Path(scratch, "_engine.c")
                cython = [sys.executable, "-m", "cython", "--module-name", "opgen._engine"]
                run([*cython, str(source), "-o", str(translated)], "translating the engine")
                source = translated
            output = Path(scratch, f"{source.stem}.o")
            run([*toolchain.compiler(flags), "-c", str(source), "-o", str(output)], "compiling")
            return output

        sources = [folder / "_engine.pyx", *sorted(folder.glob("*.c"))]
        with ThreadPoolExecutor(worker_count()) as pool:
            objects = list(pool.map(compile_one, sources))
        toolchain.link(objects, [], Path(scratch, "engine"))
        Path(scratch, "engine").replace(ROOT / "runtime" / "opgen" / f"_engine{EXTENSION_SUFFIX}")


def build_all() -> None:
    compile_engine()
    report = Report()
    try:
        with contextlib.chdir(ROOT):  # the paths of `opgen build`, so that it reuses this work
            build(load_config(), report)
    finally:
        for diagnostic in report.diagnostics():
            print(diagnostic, file=sys.stderr)


class NativeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_all()
        build_data.update(pure_python=False, infer_tag=True)
        build_data["artifacts"].append(f"*{EXTENSION_SUFFIX}")


if __name__ == "__main__":
    build_all()
