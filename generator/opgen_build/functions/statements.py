"""Writes Python's statements with the fewer that a formula has."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

import numpy as np

from ..diagnostics import Source
from ..python_text import failure_text
from .rows import with_rows_written_back
from .snippets import Lookup, Scope, expression_at, statements_at
from .source import refusal

FAIL = "the function fail"  # no name of an author's has a space


def plain_statements(body: Sequence[ast.stmt], lookup: Lookup, source: Source) -> list[ast.stmt]:
    scope = Scope(body, lookup)
    return with_rows_written_back(_block(body, scope, source), scope)


def _block(body: Sequence[ast.stmt], scope: Scope, source: Source) -> list[ast.stmt]:
    found = [
        ast.fix_missing_locations(
            ast.copy_location(new, old) if not hasattr(new, "lineno") else new
        )
        for old in body
        for new in _plain(old, scope, source)
    ]
    return found or [ast.copy_location(ast.Pass(), each) for each in body[:1]]


def _fail(text: str) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Name(FAIL, ast.Load()), [ast.Constant(text)], []))


def _overwrite(target: ast.expr, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Subscript(target, ast.Constant(...), ast.Store())], value)


def _diagonal_filled(matrix: ast.expr, value: ast.expr, scope: Scope) -> Iterator[ast.stmt]:
    """As in NumPy, the values repeat. They have a name, so that a view of the matrix is refused."""
    a, values, i = ast.unparse(matrix), scope.fresh("diagonal"), scope.fresh("place")
    yield ast.Assign([ast.Name(values, ast.Store())], value)
    item = f"{values}.ravel()[{i} % {values}.size] if {values}.ndim else {values}"
    loop = statements_at(matrix, f"for {i} in range(min({a}.shape)): {a}[{i}, {i}] = {item}")
    failure = _fail("in an op, fill_diagonal() takes a matrix")
    yield ast.If(expression_at(matrix, f"{a}.ndim == 2"), loop, [failure])


def _plain(node: ast.stmt, scope: Scope, source: Source) -> Iterator[ast.stmt]:
    def inside(body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return _block(body, scope, source)

    match node:
        case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            pass
        case ast.AnnAssign(target, value=ast.expr() as value):
            yield ast.Assign([target], value)
        case ast.Return(ast.Constant(None)):
            yield ast.Return(None)
        case ast.Assert(test):
            yield ast.If(ast.UnaryOp(ast.Not(), test), [_fail(failure_text(node))], [])
        case ast.Raise():
            yield _fail(failure_text(node))
        case ast.With([ast.withitem(ast.Call(called), None)], body) if (
            scope.lookup(called) is np.errstate
        ):
            yield from inside(body)
        case ast.Expr(ast.Call(ast.Attribute(owner, "fill"), [value], [])):
            yield _overwrite(owner, value)
        case ast.Expr(ast.Call(called, [target, value], [])) if scope.lookup(called) is np.copyto:
            yield _overwrite(target, value)
        case ast.Expr(ast.Call(called, [ast.Name() | ast.Subscript() as matrix, value], [])) if (
            scope.lookup(called) is np.fill_diagonal and scope.sees(range, min)
        ):
            yield from _diagonal_filled(matrix, value, scope)
        case ast.Expr(ast.Call(called, args, keywords) as call) if isinstance(
            ufunc := scope.lookup(called), np.ufunc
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
