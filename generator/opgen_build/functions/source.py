"""Finds the text of a function, and makes sure that it is the one that Python runs."""

from __future__ import annotations
import __future__

import ast
import dis
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType

from .. import limits
from ..diagnostics import Diagnostic, Location, Source
from ..python_text import parsed
from .spelling import is_within_limits

Definition = ast.FunctionDef | ast.Lambda
_ANNOTATIONS = __future__.annotations.compiler_flag
_EXTRA_FRAMES = 4000  # of Python's stack: reading takes up to six for each level of an expression
_NAMING = frozenset({*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare})


def source_of(function: FunctionType) -> Source:
    """The file or the cell that a function is in, as that is now."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file, function.__globals__))
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = shell and shell.compile.format_code_name(file)
    return Source(Path(" ".join(cell) if cell else file), os.path.basename(file), text)


def refusal(source: Source, node: ast.AST, message: str, hint: str) -> TypeError:
    return TypeError(str(Diagnostic(place_of(source, node), message, hint)))


def place_of(source: Source, node: ast.AST) -> Location:
    return Location(source, getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1)


@contextmanager
def reading(function: FunctionType, source: Source) -> Iterator[None]:
    """Gives room on the stack, and refuses a function that needs more."""
    sys.setrecursionlimit(sys.getrecursionlimit() + _EXTRA_FRAMES)
    try:
        yield
    except RecursionError:
        place = Location(source, function.__code__.co_firstlineno, 1)
        message = "an expression, a constant or a chain of calls is nested too deeply"
        hint = "name an expression's parts in several statements"
        raise TypeError(str(Diagnostic(place, message, hint))) from None
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _EXTRA_FRAMES)


def definition_of(function: FunctionType, source: Source) -> Definition:
    code, name = function.__code__, function.__name__
    if not source.text:
        raise TypeError(
            f"op cannot read the source of {name}(); define it in a file, IPython or Jupyter"
        )
    for statement in _statements(source.text):
        holds_it = _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0)
        if holds_it and (found := _matching(statement, code, source)):
            return found
    raise TypeError(
        f"op cannot find {name}() in {source.path}, which has changed since Python read it; "
        "run the def again, or reload the module"
    )


@lru_cache(maxsize=16)
def _statements(text: str) -> list[ast.stmt]:
    try:
        return parsed(text).body
    except (SyntaxError, ValueError):
        return []


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _matching(statement: ast.stmt, code: CodeType, source: Source) -> Definition | None:
    """The definition in a statement that compiles to `code`."""
    nodes = [
        node
        for node in ast.walk(statement)
        if isinstance(node, Definition) and _first_line(node) == code.co_firstlineno
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    for node in nodes:
        for each in ast.walk(node):  # Python cannot write a huge integer as text again
            if isinstance(each, ast.Constant) and not is_within_limits(each.value):
                message = f"the constant has more than {limits.CONSTANT_BITS} bits"
                raise refusal(source, each, message, "no float holds it either; write np.inf")
        # pytest rewrites `assert`, and gives its own variables such names.
        if any(name.startswith("@py") for name in code.co_varnames):
            return node
        if _outline(_compiled(node, code)) == _outline(code):
            return node
    return None


def _compiled(node: Definition, like: CodeType) -> CodeType:
    """The code of a definition that has the same variables around it as `like`."""
    outer = ast.parse(f"def outer({', '.join(like.co_freevars)}): pass")
    assert isinstance(outer.body[0], ast.FunctionDef)
    own = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    outer.body[0].body = [own]
    if isinstance(node, ast.FunctionDef) and node.name not in like.co_freevars:
        outer.body[0].body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    flags = like.co_flags & _ANNOTATIONS
    with warnings.catch_warnings(action="ignore"):  # Python gave them when it read the file
        found: CodeType = compile(outer, "", "exec", flags, dont_inherit=True)
    for _ in range(2):
        found = [each for each in found.co_consts if isinstance(each, CodeType)][-1]
    return found


def _outline(code: CodeType) -> list[object]:
    """Its names, constants and operators in order, without what depends on its surroundings."""

    def parts(code: CodeType) -> Iterator[object]:
        for step in dis.get_instructions(code):
            if isinstance(step.argval, CodeType):
                yield from parts(step.argval)
            elif step.opcode in _NAMING or step.opname.startswith(("BINARY", "UNARY")):
                yield step.opname if step.arg is None else step.argval

    return [part if isinstance(part, frozenset) else repr(part) for part in parts(code)]
