"""Writes values and authors' text into Python source, where they stay values and text."""

from __future__ import annotations

import ast
import copy
import math
import re
import symtable
import warnings
from collections.abc import Container, Iterable, Sequence


def as_tuple(items: Iterable[str]) -> str:
    items = list(items)
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def literal(value: object) -> str:
    if isinstance(value, str):
        if '"' in value and "'" not in value:
            return repr(value)
        return f'"{_escaped(value, keep_lines=False)}"'
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if isinstance(value, tuple):
        return as_tuple(map(literal, value))
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return repr(value)


class _Respeller(ast.NodeTransformer):
    """Replaces strings and generators with Name nodes, whose text `ast.unparse` keeps as it is."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Name(literal(node.value)) if isinstance(node.value, str) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(args=[ast.GeneratorExp() as items], keywords=[]):
                node.args = [ast.Name(ast.unparse(items)[1:-1])]
        return node


def expression(tree: ast.expr) -> str:
    """Like `ast.unparse`, with double quotes and no second brackets around a generator."""
    return ast.unparse(_Respeller().visit(copy.deepcopy(tree)))


class _Operands(ast.NodeTransformer):
    def __init__(self, operands: Sequence[ast.expr]) -> None:
        self.operands = dict(zip("abc", operands, strict=False))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.operands.get(node.id, node)


def filled(template: str, *operands: ast.expr) -> ast.expr:
    """The template's tree, with the operands in place of a, b and c."""
    tree: ast.expr = _Operands(operands).visit(ast.parse(template, mode="eval").body)
    return tree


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
    first, *rest = text.strip().split("\n")
    plain = "\n".join([first, *(line and f"    {line}" for line in rest)])
    body = _escaped(plain, keep_lines=True).replace('"""', '\\"\\"\\"')
    # Trailing spaces are the author's text, but would not survive an editor or a linter.
    body = body.replace(" \n", "\\x20\n")
    end = '\n    """' if rest or first.endswith(('"', "\\")) else '"""'
    if "\\" in plain and body == plain.replace("\\", "\\\\"):
        return f'r"""{plain}{end}'
    return f'"""{body}{end}'


def comment(text: str) -> str:
    """Text that is safe on one line of a Python or C comment."""
    escaped = _escaped(text, keep_lines=False).replace("*/", "* /").replace("/*", "/ *")
    return re.sub("(?<=coding)(?=[:=])", " ", escaped)  # Python would take it for the encoding


def parsed(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # its warnings would have no spec location
        return ast.parse(code)


def global_names(code: str) -> set[str]:
    """The names that a module's code looks up in the module, or among the built-ins."""
    with warnings.catch_warnings(action="ignore"):
        names, tables = set(), [symtable.symtable(code, "", "exec")]
    for table in tables:
        tables += table.get_children()
        falls_back = table.get_type() != "function"
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (falls_back or symbol.is_global()):
                names.add(symbol.get_name())
    return names


def unused(name: str, taken: Container[str]) -> str:
    """The name, with as many underscores after it as make it free."""
    while name in taken:
        name += "_"
    return name


def suite(head: str, lines: Iterable[str]) -> list[str]:
    """The lines of a compound statement, such as `if`, with `pass` for an empty body."""
    return [head, *(f"    {line}" for line in [*lines] or ["pass"])]


def indented(code: str, prefix: str = "    ") -> str:
    """Indents Python code, except for lines that continue a string."""
    inside_strings = {
        line
        for node in ast.walk(parsed(code))
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for line in range(node.lineno + 1, (node.end_lineno or node.lineno) + 1)
    }
    lines = enumerate(code.strip("\n").split("\n"), 1 + len(code) - len(code.lstrip("\n")))
    moved = ((n, line if n in inside_strings else prefix + line) for n, line in lines)
    return "\n".join(line if n + 1 in inside_strings else line.rstrip() for n, line in moved)


def failure_text(node: ast.Assert | ast.Raise) -> str:
    """The message of a statement's error: its text in quotes, or else the code that says why."""
    if isinstance(node, ast.Assert):
        given, default = node.msg, f"{ast.unparse(node.test)} is false"
    else:
        given = next(iter(getattr(node.exc, "args", ())), node.exc)
        default = ast.unparse(node.exc or node)
    is_text = isinstance(given, ast.Constant) and isinstance(given.value, str)
    return ast.literal_eval(given) if given and is_text else default
