"""Writes values and authors' text into Python source, where they stay values and text."""

from __future__ import annotations

import ast
import math


def literal(value: object) -> str:
    if isinstance(value, str):
        return f'"{_escaped(value, keep_lines=False)}"'
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return repr(value)


def _escaped(text: str, keep_lines: bool) -> str:
    def escape(char: str) -> str:
        if char == '"':
            return char if keep_lines else '\\"'
        if char != "\\" and (char.isprintable() or (keep_lines and char == "\n")):
            return char
        return char.encode("unicode_escape").decode()

    return "".join(map(escape, text))


def docstring(text: str) -> str:
    """A docstring for a definition at the top level of a module."""
    body = _escaped(text.strip(), keep_lines=True).replace('"""', '\\"\\"\\"')
    first, *rest = body.split("\n")
    if not rest:
        return f'"""{first} """' if first.endswith('"') else f'"""{first}"""'
    lines = [first, *(f"    {line}" if line.strip() else "" for line in rest)]
    # Trailing spaces are the author's text, but would not survive an editor or a linter.
    kept = (line[:-1] + "\\x20" if line.endswith(" ") else line for line in lines)
    return '"""' + "\n".join(kept) + '\n    """'


def comment(text: str) -> str:
    """Text that is safe on one line of a Python or C comment."""
    return _escaped(text, keep_lines=False).replace("*/", "* /").replace("/*", "/ *")


def indented(code: str, prefix: str = "    ") -> str:
    """Indents Python code, except for lines that continue a string."""
    inside_strings = {
        line
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line in range(node.lineno + 1, (node.end_lineno or node.lineno) + 1)
    }
    lines = enumerate(code.strip("\n").split("\n"), 1 + len(code) - len(code.lstrip("\n")))
    return "\n".join(
        line if number in inside_strings else prefix + line if line.strip() else ""
        for number, line in lines
    )
