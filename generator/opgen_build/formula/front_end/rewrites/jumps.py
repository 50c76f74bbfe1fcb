"""Rewrites `break`, `continue` and `return` as flags, so that every block runs to its end.

An `assert` becomes an `if` with a `raise`. The names of the flags hold a space, which keeps them
apart from an author's.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....python_text import failure_text

RESULT = "the result"  # of a def
_RETURNED = "has returned"


class Repeat(ast.stmt):
    """A `for` loop, or without `iter` an endless one. It ends after a step that sets `stop`."""

    _fields = ("target", "iter", "body")
    target: ast.expr | None
    iter: ast.expr | None
    body: list[ast.stmt]
    stop: str
    stride: int = 0  # by which each step of a `while` moves towards its limit, if that is plain
    is_counted: str = ""  # the flag that then skips its test, once the steps have been counted


class _Jumps(NamedTuple):
    kinds: frozenset[type] = frozenset()  # of those that may leave some statements
    is_certain: bool = False


def _set(name: str, value: ast.expr | bool, where: ast.AST) -> ast.stmt:
    value = ast.copy_location(ast.Constant(value), where) if isinstance(value, bool) else value
    target = ast.copy_location(ast.Name(name, ast.Store()), where)
    return ast.copy_location(ast.Assign([target], value), where)


def _if(flag: str, then: list[ast.stmt], otherwise: list[ast.stmt], where: ast.AST) -> ast.stmt:
    test = ast.copy_location(ast.Name(flag, ast.Load()), where)
    return ast.copy_location(ast.If(test, then, otherwise), where)


def _without_else(loop: ast.For | ast.While) -> list[ast.stmt]:
    """A loop with no `else`, and then that branch, unless a `break` has set a flag."""
    flag = f"broke at {loop.lineno}"

    def flagged(statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.Break):
            return [_set(flag, True, statement), statement]
        if isinstance(statement, ast.If | ast.For | ast.While):
            statement = copy.copy(statement)
            statement.orelse = [new for each in statement.orelse for new in flagged(each)]
            if isinstance(statement, ast.If):
                statement.body = [new for each in statement.body for new in flagged(each)]
        return [statement]

    plain = copy.copy(loop)
    plain.body, plain.orelse = [new for each in loop.body for new in flagged(each)], []
    return [_set(flag, False, loop), plain, _if(flag, [], loop.orelse, loop)]


def _stride(loop: ast.While) -> int:
    """The 1 of `while i < n: ...; i += 1`, if nothing else changes `i` or skips that. Else 0."""
    match loop.test, loop.body[-1]:
        case (
            ast.Compare(ast.Name(name), [op], [_]),
            ast.AugAssign(ast.Name(target) as own, sign, ast.Constant(int() as size))
            | ast.Assign(
                [ast.Name(target) as own], ast.BinOp(ast.Name(), sign, ast.Constant(int() as size))
            ),
        ) if name == target and type(size) is int and size < 2**31:
            inside = [node for each in loop.body for node in ast.walk(each)]
            names = (n for n in inside if isinstance(n, ast.Name) and n.id == name and n is not own)
            is_kept = not any(isinstance(n.ctx, ast.Store) for n in names)
            is_kept &= not any(isinstance(node, ast.Continue) for node in inside)
            last = (n.id for n in ast.walk(loop.body[-1]) if isinstance(n, ast.Name))
            if is_kept and {*last} == {name}:
                rises = isinstance(op, ast.Lt | ast.LtE) and isinstance(sign, ast.Add)
                falls = isinstance(op, ast.Gt | ast.GtE) and isinstance(sign, ast.Sub)
                return size * (rises - falls)
    return 0


def without_jumps(
    body: Sequence[ast.stmt],
    results: Sequence[str],
    fault: Callable[[ast.AST, str, str], Exception],
) -> list[ast.stmt]:
    """A `return` gives its values to the `results`."""

    def returned(node: ast.Return, value: ast.expr) -> ast.stmt:
        if not results:
            raise fault(node, "a `grad` returns no value", "write `x.grad = ...`, then `return`")
        names: list[ast.expr] = [ast.Name(name, ast.Store()) for name in results]
        target = ast.Tuple(names, ast.Store()) if names[1:] else names[0]
        for each in (target, *names):
            ast.copy_location(each, node)
        return ast.copy_location(ast.Assign([target], value), node)

    def leaving(depth: int, where: ast.AST, stops: bool) -> list[ast.stmt]:
        flags = [f"skips {depth}", *[f"stops {depth}"] * stops] if depth else []
        return [_set(flag, True, where) for flag in flags]

    def block(statements: Sequence[ast.stmt], depth: int) -> tuple[list[ast.stmt], _Jumps]:
        found: list[ast.stmt] = []
        for at, statement in enumerate(statements):
            new, jumps, open_end = one(statement, depth)
            found += new
            if jumps.is_certain or (jumps.kinds and at + 1 == len(statements)):
                return found, jumps
            if jumps.kinds:
                rest, later = block(statements[at + 1 :], depth)
                if open_end is None:
                    flag = f"skips {depth}" if depth else _RETURNED
                    found.append(_if(flag, [], rest, statements[at + 1]))
                else:
                    open_end += rest
                return found, _Jumps(jumps.kinds | later.kinds, later.is_certain)
        return found, _Jumps()

    def one(node: ast.stmt, depth: int) -> tuple[list[ast.stmt], _Jumps, list[ast.stmt] | None]:
        """The new statements, their jumps, and the one block that goes on if the other jumps."""
        jump = _Jumps(frozenset([type(node)]), is_certain=True)
        match node:
            case ast.Break() | ast.Continue():
                if not depth:
                    raise fault(
                        node, "this is not inside a loop", "indent it under `for` or `while`"
                    )
                return leaving(depth, node, isinstance(node, ast.Break)), jump, None
            case ast.Return(value):
                result = [returned(node, value)] if value else []
                return (
                    [*result, _set(_RETURNED, True, node), *leaving(depth, node, True)],
                    jump,
                    None,
                )
            case ast.Assert(test):
                failure = ast.copy_location(ast.Raise(ast.Constant(failure_text(node))), node)
                return [ast.copy_location(ast.If(test, [], [failure]), node)], _Jumps(), None
            case ast.If(test, then, otherwise):
                (yes, a), (no, b) = block(then, depth), block(otherwise, depth)
                open_end = (
                    no
                    if a.is_certain and not b.kinds
                    else yes
                    if b.is_certain and not a.kinds
                    else None
                )
                new = ast.copy_location(ast.If(test, yes, no), node)
                return [new], _Jumps(a.kinds | b.kinds, a.is_certain and b.is_certain), open_end
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                return *block(_without_else(node), depth), None
            case ast.For() | ast.While():
                return loop(node, depth)
        return [node], _Jumps(), None

    def loop(node: ast.For | ast.While, depth: int) -> tuple[list[ast.stmt], _Jumps, None]:
        new, steps, before = ast.copy_location(Repeat(), node), node.body, []
        if isinstance(node, ast.For):
            new.target, new.iter = node.target, node.iter
        else:
            new.target, new.iter, test = None, None, node.test
            if stride := _stride(node):
                new.stride, new.is_counted = stride, f"is counted {depth}"
                flag = ast.copy_location(ast.Name(new.is_counted, ast.Load()), test)
                test = ast.copy_location(ast.BoolOp(ast.Or(), [flag, test]), test)
                before = [_set(new.is_counted, False, node)]
            leave = ast.copy_location(ast.Break(), node)
            steps = [ast.copy_location(ast.If(test, steps, [leave]), node)]
        inside, jumps = block(steps, depth + 1)
        new.stop = f"stops {depth + 1}" if jumps.kinds - {ast.Continue} else ""
        flags = [f"skips {depth + 1}", f"stops {depth + 1}"] if jumps.kinds else []
        new.body = [*(_set(flag, False, node) for flag in flags), *inside]
        if ast.Return not in jumps.kinds:
            return [*before, new], _Jumps(), None
        onward = [_if(_RETURNED, leaving(depth, node, True), [], node)] if depth else []
        return [*before, new, *onward], _Jumps(frozenset([ast.Return])), None

    statements, jumps = block(body, 0)
    return [_set(_RETURNED, False, body[0]), *statements] if jumps.kinds else statements
