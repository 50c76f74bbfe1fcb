"""The `opgen` command."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from . import __version__, build
from .config import load_config
from .diagnostics import AlreadyReportedError, BuildError, Report, counted

_Item = TypeVar("_Item")
_Command = TypeVar("_Command", bound=Callable[..., Any])

_SPECS = click.argument("specs", nargs=-1, type=click.Path(path_type=Path))


def _build_options(command: _Command) -> _Command:
    folder = click.Path(file_okay=False, path_type=Path)
    for option in (
        click.option("--no-native", is_flag=True, help="Use NumPy kernels; needs no compiler."),
        click.option("--package", metavar="NAME", help="The name of the package."),
        click.option("-o", "output", metavar="DIR", type=folder, help="Write it to DIR/NAME/."),
        _SPECS,
    ):
        command = option(command)
    return command


@contextmanager
def _reporting() -> Iterator[Report]:
    """Shows every fault, and exits with status 1 if there is an error."""
    report, failure = Report(), ""
    try:
        yield report
    except AlreadyReportedError:
        errors = sum(found.severity == "error" for found in report.diagnostics())
        failure = f"found {counted(errors, 'error')}"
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


@click.group()
@click.version_option(__version__, prog_name="opgen")
def main() -> None:
    """Generate array operators from YAML specs.

    SPECS are files or folders. Defaults come from [tool.opgen] in pyproject.toml, and then
    are op_specs/ and generated/.
    """


@main.command("check")
@_SPECS
def check_command(specs: tuple[Path, ...]) -> None:
    """Report every fault in the specs."""
    with _reporting() as report:
        ops = build.check(load_config(specs=specs, package="unnamed"), report)
    click.echo(f"Checked {counted(ops, 'op')}: no errors")


def _build(specs: tuple[Path, ...], output: Path | None, package: str | None, native: bool) -> Path:
    start = time.perf_counter()
    with _reporting() as report:
        config = load_config(Path(), specs, output, package, native)
        outcome = build.build(config, report, _progress)
    work = f"{counted(len(outcome.changed), 'file')} changed, {outcome.compiled} compiled"
    folder, busy = config.output / config.package, outcome.changed or outcome.compiled
    click.echo(
        f"Built {folder}: {counted(outcome.ops, 'op')}, "
        f"{work if busy else 'up to date'} ({time.perf_counter() - start:.1f} s)"
    )
    return folder


@main.command("build")
@_build_options
@click.option("--check", is_flag=True, help="Write nothing; fail if the text is out of date.")
def build_command(
    specs: tuple[Path, ...], output: Path | None, package: str | None, no_native: bool, check: bool
) -> None:
    """Turn the specs into an importable package."""
    if not check:
        _build(specs, output, package, not no_native)
        return
    with _reporting() as report:
        config = load_config(Path(), specs, output, package, not no_native)
        folder, outcome = config.output / config.package, build.compare(config, report)
        if outcome.changed:
            raise BuildError(
                f"{folder} is out of date: {', '.join(outcome.changed)}. Run opgen build"
            )
    click.echo(f"Checked {folder}: {counted(outcome.ops, 'op')}, up to date")


@main.command("verify")
@_build_options
def verify_command(
    specs: tuple[Path, ...], output: Path | None, package: str | None, no_native: bool
) -> None:
    """Build the package, and test every op on inputs drawn from its spec."""
    folder = _build(specs, output, package, not no_native)
    # In its own process, since it runs the authors' code, which may crash.
    checks = [sys.executable, "-P", "-m", "opgen._verify", str(folder)]
    status = subprocess.run(checks, check=False).returncode
    if status < 0:
        click.echo(f"opgen: error: a kernel crashed with signal {-status}", err=True)
    sys.exit(status != 0)
