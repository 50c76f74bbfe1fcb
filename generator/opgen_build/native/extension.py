"""Compiles and links a package's native module, reusing what has not changed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from pathlib import Path

from ..config import CSettings
from ..diagnostics import AlreadyReportedError, BuildError, Report
from ..render import native_files
from ..render.views import PackageView
from .cache import Cache, digest
from .toolchain import PYTHON_INCLUDES, Toolchain, run
from .translate import translate

# Wraps finished jobs, given their number, to show how far a build is.
Progress = Callable[[Iterable[Future[Path]], int], AbstractContextManager[Iterable[Future[Path]]]]

_LOAD = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW)"
_FORCED_HEADER = ("-include", "--include", "-imacros", "--imacros")


def worker_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _forces_header(command: Sequence[str]) -> bool:
    return any(word.startswith(_FORCED_HEADER) for word in command)


class ExtensionBuilder:
    def __init__(self, package: PackageView, settings: CSettings, cache: Cache) -> None:
        self.package, self.settings, self.cache = package, settings, cache
        self.toolchain = Toolchain.find()
        self.compiled: list[Path] = []
        self.calls_c = bool(settings.sources) or any(view.spec.externs for view in package.ops)

    @property
    def reads_other_files(self) -> bool:
        """Whether the binary depends on files that only the compiler or the linker can name."""
        return self.calls_c or _forces_header(self.toolchain.compiler(self.settings.flags))

    def build(self, report: Report, progress: Progress) -> Path:
        isas, includes = self.toolchain.isas, self.settings.compile_flags
        table = self.cache.text("table", ".c", native_files.render_table(self.package, list(isas)))
        pool = ThreadPoolExecutor(worker_count())
        try:
            jobs = [pool.submit(self.module_object, report), pool.submit(self.compile, table, [])]
            for path in self.settings.sources:
                jobs.append(pool.submit(self.compile, path, ["-O2", *includes], True))
            for name, text in native_files.render_formulas(self.package).items():
                source = self.cache.text(Path(name).stem, ".c", text)
                for isa, flags in isas.items():
                    jobs.append(
                        pool.submit(self.compile, source, ["-O2", f"-DOG_ISA={isa}", *flags])
                    )
            with progress(as_completed(jobs), len(jobs)) as finished:
                for job in finished:
                    job.result()
        finally:
            pool.shutdown(cancel_futures=True)
        return self.link([job.result() for job in jobs])

    def compile(self, source: Path, flags: Sequence[str], reads_headers: bool = False) -> Path:
        """A source in the cache is named by its content. Others are known by what they include."""
        command, doing = self.toolchain.compiler(flags), f"compiling {source}"
        # __FILE__ would put the cache's absolute path in the binary.
        on_source = [*command, f"-ffile-prefix-map={self.cache.folder}=.", str(source)]
        reads_headers = reads_headers or _forces_header(command)
        content = run([*on_source, "-E", "-P"], doing) if reads_headers else source.name
        key = digest(self.toolchain.identity, command, content)

        def write(output: Path) -> None:
            run([*on_source, "-c", "-o", str(output)], doing)
            self.compiled.append(source)

        return self.cache.make(f"{source.stem.partition('-')[0]}-{key}.o", write)

    def module_object(self, report: Report) -> Path:
        translated = translate(self.package.ops, self.cache, report)
        if translated is None:
            raise AlreadyReportedError
        text = native_files.render_cython_stages(self.package.ops, translated.name)
        has_bodies = any(view.op.cython for view in self.package.ops)
        flags = ["-O2", *self.settings.compile_flags] if has_bodies else ["-O0"]
        source = self.cache.text("module", ".c", text)
        return self.compile(source, [*flags, "-DNDEBUG", *PYTHON_INCLUDES], self.calls_c)

    def link(self, objects: list[Path]) -> Path:
        flags = self.settings.link_flags

        def write(output: Path) -> None:
            self.toolchain.link(objects, flags, output)
            if self.calls_c:  # the linker lets missing symbols pass, since Python's are missing too
                try:
                    run([sys.executable, "-I", "-c", _LOAD, str(output.resolve())], "loading")
                except BuildError as error:
                    reason = str(error).rpartition(f"{output.name}: ")[2].rpartition("OSError: ")[2]
                    raise BuildError(
                        f"the native module does not load: {reason}. Name the source file or "
                        "library under [tool.opgen.c] in pyproject.toml"
                    ) from None

        key = digest([path.name for path in objects], flags, self.toolchain)
        if self.calls_c:  # a static library can change without our seeing it
            self.cache.path(f"native-{key}.so").unlink(missing_ok=True)
        return self.cache.make(f"native-{key}.so", write)
