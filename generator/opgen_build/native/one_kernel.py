"""Compiles one kernel into a library of its own, which needs neither Cython nor Python."""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .arithmetic import build_probe, try_loading
from .cache import Cache
from .toolchain import Toolchain, run


def compile_kernel(source: Path, isa: str, probes: Path) -> bytes:
    toolchain = Toolchain.find()
    flags = ["-O2", "-pipe", f"-DOG_ISA={isa}", *toolchain.isas.get(isa, ())]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        probe = pool.submit(build_probe, toolchain, [], Cache(probes))
        compiled, binary = Path(folder, "kernel.o"), Path(folder, "kernel.so")
        run(
            [*toolchain.compiler(flags), "-c", str(source), "-o", str(compiled)],
            f"compiling {source}",
        )
        toolchain.link([compiled], [], binary)
        try_loading(binary, probe.result())
        return binary.read_bytes()
