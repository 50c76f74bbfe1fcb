"""The steps of `opgen check` and `opgen build`."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from .analysis.package import analyse
from .config import Config
from .diagnostics import AlreadyReportedError, Report
from .last_build import LastBuild
from .manifest import with_manifest
from .native.cache import Cache
from .native.extension import ExtensionBuilder, Progress, worker_count
from .native.toolchain import EXTENSION_SUFFIX
from .native.translate import translate
from .output import Destination
from .render.python_files import render_package
from .render.views import PackageView
from .spec.library import read_library


@dataclass(frozen=True)
class Outcome:
    ops: int
    changed: list[str]
    compiled: int = 0


def _read(config: Config, report: Report, compiles_later: bool) -> PackageView:
    """Reads and analyses the specs, and raises if they have faults.

    Cython checks the other ops' bodies before that, so that one run reports every fault.
    """
    library = read_library(config.specs, report)
    analysed = analyse(library, config.package, config.native, report, cores=worker_count())
    package = PackageView(analysed)
    if any(view.op.cython for view in package.ops) and (report.failures or not compiles_later):
        with tempfile.TemporaryDirectory() as folder:
            translate(package.ops, Cache(Path(folder)), report)
    if report.failures:
        raise AlreadyReportedError
    return package


def check(config: Config, report: Report) -> int:
    """Checks the specs, and returns the number of ops."""
    return len(_read(config, report, compiles_later=False).written)


def compare(config: Config, report: Report) -> Outcome:
    """Finds the generated text that is out of date, and writes nothing."""
    package = _read(config, report, compiles_later=False)
    files = with_manifest(render_package(package), package.has_binary)
    return Outcome(
        len(package.written), Destination(config.output, config.package).differences(files)
    )


@contextmanager
def built(
    config: Config,
    report: Report,
    progress: Progress = lambda jobs, _: nullcontext(jobs),
    on_wait: Callable[[], object] = lambda: None,
) -> Iterator[Outcome]:
    """Builds the package, which no other build changes until the block ends."""
    destination = Destination(config.output, config.package)
    last, package = None, None
    # Taking the lock creates this folder. So check the specs first: faulty ones should leave
    # nothing.
    if not destination.work.exists():
        last = LastBuild(config, destination)
        package = _read(config, report, compiles_later=config.native)
    with destination.locked(on_wait):
        # The last build to end must have read the newest specs.
        if last is None or last.is_outdated:
            last, package = LastBuild(config, destination), None
        if (ops := last.replay(report)) is not None:
            yield Outcome(ops, [])
        else:
            package = package or _read(config, report, compiles_later=config.native)
            yield _write(package, last, report, progress)


def _write(package: PackageView, last: LastBuild, report: Report, progress: Progress) -> Outcome:
    config, destination = last.config, last.destination
    for view in package.ops:
        if view.spec.cython and not view.spec.numpy and not config.native:
            message = (
                f"'{view.spec.name}' has only a cython body, so it cannot run with --no-native"
            )
            report.warn(view.spec.location, message, "add a numpy body beside it")
    files = with_manifest(render_package(package), package.has_binary)
    ops = len(package.written)
    if not package.has_binary:
        changed = destination.replace(files)
        last.record(files, None, ops, report)
        return Outcome(ops, changed)
    cache = Cache(destination.objects)
    builder = ExtensionBuilder(package, config.c, cache)
    files[f"_native{EXTENSION_SUFFIX}"] = builder.build(report, progress).read_bytes()
    changed = destination.replace(files)
    cache.prune()
    if not builder.reads_other_files:
        last.record(files, builder.toolchain, ops, report)
    return Outcome(ops, changed, len(builder.compiled))
