"""What the commands share: options, and the reporting of faults, progress and crashes."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from . import build
from .config import load_config
from .diagnostics import AlreadyReportedError, BuildError, Report, counted

_Item = TypeVar("_Item")
_Command = TypeVar("_Command", bound=Callable[..., Any])

SPECS = click.argument("specs", nargs=-1, type=click.Path(path_type=Path))


def build_options(command: _Command) -> _Command:
    folder = click.Path(file_okay=False, path_type=Path)
    for option in (
        click.option("--no-native", is_flag=True, help="Use NumPy kernels; needs no compiler."),
        click.option("--package", metavar="NAME", help="The name of the package."),
        click.option("-o", "output", metavar="DIR", type=folder, help="Write it to DIR/NAME/."),
        SPECS,
    ):
        command = option(command)
    return command


@contextmanager
def reporting() -> Iterator[Report]:
    """Shows every fault, and exits with status 1 if there is an error."""
    report, failure = Report(), ""
    try:
        yield report
    except AlreadyReportedError:
        failure = report.verdict()
    except (BuildError, OSError) as error:
        failure = f"error: {error}"
    for diagnostic in report.diagnostics():
        click.echo(diagnostic, err=True)
    if failure:
        click.echo(f"opgen: {failure}", err=True)
        sys.exit(1)


def _progress(jobs: Iterable[_Item], count: int) -> AbstractContextManager[Iterable[_Item]]:
    hidden = not sys.stderr.isatty()
    return click.progressbar(jobs, length=count, label="Compiling", file=sys.stderr, hidden=hidden)


def announce_wait() -> None:
    click.echo("opgen: waiting for another build of this package", err=True)


def build_aloud(
    specs: tuple[Path, ...], output: Path | None, package: str | None, native: bool
) -> Path:
    start = time.perf_counter()
    with reporting() as report:
        config = load_config(Path(), specs, output, package, native)
        with build.built(config, report, _progress, announce_wait) as outcome:
            work = f"{counted(len(outcome.changed), 'file')} changed, {outcome.compiled} compiled"
    folder, busy = config.output / config.package, outcome.changed or outcome.compiled
    click.echo(
        f"Built {folder}: {counted(outcome.ops, 'op')}, "
        f"{work if busy else 'up to date'} ({time.perf_counter() - start:.1f} s)"
    )
    return folder


def run_apart(culprit: str, *arguments: str) -> NoReturn:
    """Runs another Python, since the authors' code may crash, and exits with 1 if that fails."""
    status = subprocess.run([sys.executable, "-P", *arguments], check=False).returncode
    if status < 0:
        click.echo(f"opgen: error: {culprit} crashed with signal {-status}", err=True)
    sys.exit(status != 0)
