"""The commands list, show, bench, docs and schema.

Each imports its own modules, so that `opgen build` pays for none of them.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import click

from ..config import load_config
from ..console import SPECS, build_aloud, build_options, reporting, run_apart
from ..diagnostics import BuildError

# Runs the benchmark with no tracebacks: any error is from a spec's code or the environment.
_BENCH = "import sys; sys.tracebacklimit = 0; from opgen._bench.run import main; main()"


def _complete_op(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from .lookup import completions

    return completions(start)


def _print(text: str) -> None:
    """Prints `text`, escaping what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False)


_OP = click.argument("op", shell_complete=_complete_op)


@click.command("list")
@SPECS
def list_command(specs: tuple[Path, ...]) -> None:
    """Print a line for each op."""
    from .lookup import sound_library
    from .terminal import listing

    with reporting() as report:
        library = sound_library(specs, report)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    _print(listing(library.ops, width))


@click.command("show")
@_OP
@SPECS
@click.option("--kernel", is_flag=True, help="Also print the generated C, Cython or NumPy code.")
@click.option("--loops", is_flag=True, help="Also print a formula's loops, and how each one runs.")
def show_command(op: str, specs: tuple[Path, ...], kernel: bool, loops: bool) -> None:
    """Print an op's signature, dtypes and rules.

    OP is the name of its spec, function or class. None of the specs' code is run.
    """
    from .facts import Facts
    from .lookup import find_op, sound_library, sound_package
    from .terminal import kernel_code, loop_section, page

    with reporting() as report:
        library = sound_library(specs, report)
        name = find_op(op, library).name
        package = sound_package(library, "unnamed", report, only=name)
    facts = Facts(next(each for each in package.ops if each.spec.name == name), library)
    extras = loop_section(facts) if loops else "", kernel_code(facts.op, package) if kernel else ""
    _print(page(facts) + "".join(extras))


@click.command("bench")
@_OP
@build_options
def bench_command(
    op: str, specs: tuple[Path, ...], output: Path | None, package: str | None, no_native: bool
) -> None:
    """Build, and time an op against its NumPy form.

    OP is the name of its spec, function or class.
    """
    from .lookup import find_op, sound_library

    with reporting() as report:
        spec = find_op(op, sound_library(specs, report, warns=False))  # the build will warn
        if not (spec.is_native or spec.numpy):
            raise BuildError(f"'{spec.name}' has no body to time; add formula, cython or numpy")
    folder = build_aloud(specs, output, package, not no_native)
    run_apart(f"'{spec.name}'", "-c", _BENCH, str(folder), spec.function.name)


@click.command("docs")
@SPECS
@click.option("--package", metavar="NAME", help="The name of the package.")
def docs_command(specs: tuple[Path, ...], package: str | None) -> None:
    """Print a Markdown reference of the package."""
    from .lookup import sound_library, sound_package
    from .markdown import reference

    with reporting() as report:
        name = load_config(specs=specs, package=package).package
        library = sound_library(specs, report)
        analysed = sound_package(library, name, report)
    click.echo(reference(analysed, library).encode(), nl=False)  # a file, so UTF-8 in any locale


@click.command("schema")
def schema_command() -> None:
    """Print the JSON Schema of spec files, for editors."""
    import json

    from .schema import spec_schema

    click.echo(json.dumps(spec_schema(), indent=2))


COMMANDS = (list_command, show_command, bench_command, docs_command, schema_command)
