"""Writes Python's statements with the fewer that a formula has."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..diagnostics import Source
from .source import refusal

FAIL = "the function fail"  # no name of an author's has a space
Lookup = Callable[[ast.expr], object]  # gives the function that an expression names, or None


def plain_statements(body: Sequence[ast.stmt], lookup: Lookup, source: Source) -> list[ast.stmt]:
    found = [
        ast.fix_missing_locations(
            ast.copy_location(new, old) if not hasattr(new, "lineno") else new
        )
        for old in body
        for new in _plain(old, lookup, source)
    ]
    return found or [ast.copy_location(ast.Pass(), each) for each in body[:1]]


def _fail(text: ast.expr | None, default: str) -> ast.stmt:
    is_text = isinstance(text, ast.Constant) and isinstance(text.value, str)
    message = text if text and is_text else ast.Constant(default)
    return ast.Expr(ast.Call(ast.Name(FAIL, ast.Load()), [message], []))


def _overwrite(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Subscript(target, ast.Constant(...), ast.Store())], value)


def _plain(node: ast.stmt, lookup: Lookup, source: Source) -> Iterator[ast.stmt]:
    def inside(body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return plain_statements(body, lookup, source)

    match node:
        case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            pass
        case ast.AnnAssign(target, value=ast.expr() as value):
            yield ast.Assign([target], value)
        case ast.Return(ast.Constant(None)):
            yield ast.Return(None)
        case ast.Assert(test, text):
            failure = _fail(text, f"{ast.unparse(test)} is false")
            yield ast.If(ast.UnaryOp(ast.Not(), test), [failure], [])
        case ast.Raise(ast.expr() as error):
            yield _fail(next(iter(getattr(error, "args", ())), None), ast.unparse(error))
        case ast.With([ast.withitem(ast.Call(called), None)], body) if (
            lookup(called) is np.errstate
        ):
            yield from inside(body)
        case ast.Expr(ast.Call(ast.Attribute(owner, "fill"), [value], [])):
            yield _overwrite(owner, value)
        case ast.Expr(ast.Call(called, [target, value], [])) if lookup(called) is np.copyto:
            yield _overwrite(target, value)
        case ast.Expr(ast.Call(called, args, keywords) as call) if isinstance(
            ufunc := lookup(called), np.ufunc
        ):
            targets = [*args[ufunc.nin :], *(k.value for k in keywords if k.arg == "out")]
            call.args, call.keywords = args[: ufunc.nin], [k for k in keywords if k.arg != "out"]
            yield _overwrite(targets[0], call) if len(targets) == 1 else node
        case ast.If() | ast.For() | ast.While():
            node.body, node.orelse = inside(node.body), inside(node.orelse)
            yield node
        case ast.Global() | ast.Nonlocal():
            hint = "pass the value as an argument, and return the new one"
            raise refusal(source, node, "an op cannot change a name from outside it", hint)
        case ast.Import() | ast.ImportFrom():
            raise refusal(source, node, "an op cannot import", "move this above the function")
        case _:
            yield node
