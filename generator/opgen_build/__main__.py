"""Runs the `opgen` command as `python -m opgen_build`."""

from .cli import main

main(prog_name="opgen")
