"""Compiles and links a package's native module, reusing what has not changed."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from pathlib import Path

from ..diagnostics import AlreadyReportedError, BuildError, Report
from ..files import content_hash
from ..render import native_files
from ..render.views import PackageView
from .arithmetic import build_probe, try_loading
from .cache import Cache, digest
from .settings import CSettings
from .toolchain import PYTHON_INCLUDES, Toolchain, named_files, run
from .translate import translate

# Wraps finished jobs, given their number, to show how far a build is.
Progress = Callable[[Iterable[Future[Path]], int], AbstractContextManager[Iterable[Future[Path]]]]

# Flags that bring in a header or a library, as a file of flags may.
_FORCED_HEADER = re.compile(r"^@|(^|,)--?(include|imacros)")
_LIBRARY = re.compile(r"^@|(^|,)(-l|--library)")


def worker_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class ExtensionBuilder:
    def __init__(self, package: PackageView, settings: CSettings, cache: Cache) -> None:
        self.package, self.settings, self.cache = package, settings, cache
        self.toolchain = Toolchain.find()
        self.compiled: list[Path] = []
        self.calls_c = bool(settings.sources) or any(view.spec.externs for view in package.ops)
        tools = self.toolchain
        self.link_words = [*tools.command, *settings.link_flags, *tools.link_flags]
        self.links_libraries = self.calls_c or any(map(_LIBRARY.search, self.link_words))

    @property
    def reads_other_files(self) -> bool:
        """Whether the binary depends on files that only the compiler or the linker can name."""
        flags = [*self.settings.flags, *self.toolchain.compile_flags, *self.toolchain.link_flags]
        command = self.toolchain.compiler(self.settings.flags)
        forces_header = any(map(_FORCED_HEADER.search, command))
        return self.links_libraries or forces_header or bool(named_files(flags))

    def build(self, report: Report, progress: Progress) -> Path:
        isas, includes = self.toolchain.isas, self.settings.compile_flags
        table = self.cache.text("table", ".c", native_files.render_table(self.package, list(isas)))
        pool = ThreadPoolExecutor(worker_count())
        try:
            jobs = [pool.submit(self.module_object, report), pool.submit(self.compile, table, [])]
            for path in self.settings.sources:
                jobs.append(pool.submit(self.compile, path, ["-O2", *includes], True))
            # The longest go first, so that no core waits long at the end.
            formulas = native_files.render_formulas(self.package).items()
            for name, text in sorted(formulas, key=lambda each: -len(each[1])):
                source = self.cache.text(Path(name).stem, ".c", text)
                for flags in map(self.toolchain.for_formulas, isas):
                    jobs.append(pool.submit(self.compile, source, flags))
            probe = pool.submit(build_probe, self.toolchain, includes, self.cache)
            with progress(as_completed(jobs), len(jobs)) as finished:
                for job in finished:
                    job.result()
            probe.result()
        finally:
            pool.shutdown(cancel_futures=True)
        return self.link([job.result() for job in jobs], probe.result())

    def compile(self, source: Path, flags: Sequence[str], reads_headers: bool = False) -> Path:
        """Compiles a C file, or finds its object in the cache.

        opgen's own headers are in every cache key. Others count through the preprocessor's output.
        """
        command, doing = self.toolchain.compiler(flags), f"compiling {source}"
        # __FILE__ would put the cache's absolute path in the binary.
        on_source = [*command, f"-ffile-prefix-map={self.cache.folder}=.", str(source)]
        reads_headers = reads_headers or any(map(_FORCED_HEADER.search, command))

        def current_name() -> str:
            text = run([*on_source, "-E", "-P"], doing) if reads_headers else ""
            key = digest(self.toolchain.key(flags), content_hash(source), text)
            return f"{source.stem.partition('-')[0]}-{key}.o"

        def write(output: Path) -> None:
            run([*on_source, "-c", "-o", str(output)], doing)
            self.compiled.append(source)

        path = self.cache.make(name := current_name(), write)
        if reads_headers and source in self.compiled and name != current_name():
            self.cache.forget(name)  # a file was saved meanwhile, and either version may be in it
        return path

    def module_object(self, report: Report) -> Path:
        translated = translate(self.package.ops, self.cache, report)
        if translated is None:
            raise AlreadyReportedError
        text = native_files.render_cython_stages(self.package.ops, translated.name)
        has_bodies = any(view.op.cython for view in self.package.ops)
        flags = ["-O2", *self.settings.compile_flags] if has_bodies else ["-O0"]
        source = self.cache.text("module", ".c", text)
        return self.compile(source, [*flags, "-DNDEBUG", *PYTHON_INCLUDES], self.calls_c)

    def link(self, objects: list[Path], probe: Path) -> Path:
        def write(output: Path) -> None:
            self.toolchain.link(objects, self.settings.link_flags, output)
            # Try loading it, since the linker allows missing symbols (Python's are missing too).
            # Only authors' C can miss one: another module may be meant to load elsewhere, as under
            # a sanitizer.
            if (reason := try_loading(output, probe)) and self.calls_c:
                raise BuildError(
                    f"the native module does not load: {reason}. Name the source file or "
                    "library under [tool.opgen.c] in pyproject.toml"
                )

        hashes = [*map(content_hash, [*objects, probe]), *named_files(self.link_words)]
        name = f"native-{digest(hashes, self.link_words, self.toolchain.identity)}.so"
        if self.links_libraries:  # a static library can change without our seeing it
            self.cache.forget(name)
        return self.cache.make(name, write)
