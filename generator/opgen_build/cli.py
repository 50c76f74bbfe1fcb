"""The `opgen` command."""

from __future__ import annotations

import gc
from pathlib import Path

import click

from . import __version__, build
from .config import import_name, load_config
from .console import SPECS, build_aloud, build_options, reporting, run_apart
from .diagnostics import BuildError, counted
from .limits import OBJECTS_PER_COLLECTION
from .tools.commands import COMMANDS


@click.group()
@click.version_option(__version__, prog_name="opgen")
def main() -> None:
    """Generate array operators from YAML specs.

    SPECS are files or folders. Defaults come from [tool.opgen] in pyproject.toml, and then
    are op_specs/ and generated/.
    """
    gc.set_threshold(OBJECTS_PER_COLLECTION)


@main.command("init")
@click.argument("name")
def init_command(name: str) -> None:
    """Make the folder NAME, a project that pip can build."""
    # Imported here, so that `opgen build` does not pay for it.
    from .project.scaffold import create_project

    with reporting():
        origin = create_project(name)
    for caveat in origin.caveats:
        click.echo(f"opgen: warning: {caveat}", err=True)
    click.echo(f"Made {name}/, for the package {import_name(name)}. Next: cd {name} && opgen build")


@main.command("check")
@SPECS
def check_command(specs: tuple[Path, ...]) -> None:
    """Report every fault in the specs."""
    with reporting() as report:
        ops = build.check(load_config(specs=specs, package="unnamed"), report)
    click.echo(f"Checked {counted(ops, 'op')}: no errors")


@main.command("build")
@build_options
@click.option("--check", is_flag=True, help="Write nothing; fail if the text is out of date.")
def build_command(
    specs: tuple[Path, ...], output: Path | None, package: str | None, no_native: bool, check: bool
) -> None:
    """Turn the specs into an importable package."""
    if not check:
        build_aloud(specs, output, package, not no_native)
        return
    with reporting() as report:
        config = load_config(Path(), specs, output, package, not no_native)
        folder, outcome = config.output / config.package, build.compare(config, report)
        if outcome.changed:
            raise BuildError(
                f"{folder} is out of date: {', '.join(outcome.changed)}. Run opgen build"
            )
    click.echo(f"Checked {folder}: {counted(outcome.ops, 'op')}, up to date")


@main.command("verify")
@build_options
def verify_command(
    specs: tuple[Path, ...], output: Path | None, package: str | None, no_native: bool
) -> None:
    """Build the package, and test every op on inputs drawn from its spec."""
    folder = build_aloud(specs, output, package, not no_native)
    run_apart("a kernel", "-m", "opgen._verify", str(folder))


for command in COMMANDS:
    main.add_command(command)
