"""The Jinja environment that all templates share."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import jinja2

from .. import python_text
from ..formula.back_ends.c_values import c_type


def _call(arguments: list[str], head: str, tail: str = "", indent: int = 0) -> str:
    """`head(arguments)tail`, with an argument a line where one line is too long."""
    line = f"{head}({', '.join(arguments)}){tail}"
    if indent + len(line) <= 100:
        return line
    pad = " " * indent
    return f"{head}(\n" + "".join(f"{pad}    {item},\n" for item in arguments) + f"{pad}){tail}"


def _imported(names: list[str], module: str) -> str:
    line = f"from {module} import {', '.join(names)}"
    lines = "".join(f"    {name},\n" for name in names)
    return line if len(line) <= 88 else f"from {module} import (\n{lines})"


@cache
def environment() -> jinja2.Environment:
    env = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent.parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    env.filters.update(
        literal=python_text.literal,
        docstring=python_text.docstring,
        comment=python_text.comment,
        indented=python_text.indented,
        call=_call,
        as_tuple=python_text.as_tuple,
        imported=_imported,
        typed="{}: Any".format,
        c_type=c_type,
    )
    return env


def render(name: str, /, **values: object) -> str:
    return environment().get_template(f"{name}.j2").render(**values)
