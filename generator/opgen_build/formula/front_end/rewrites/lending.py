"""Finds the calls in which a def may write to the caller's array, which is then lent to it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..names import base_of, name_of, parameters_of


class Written(NamedTuple):
    positional: Sequence[str]  # a def's parameters
    names: frozenset[str]  # those that it may write to


Writers = Mapping[str, Written]  # by the name of the def


def writers_in(body: Sequence[ast.stmt]) -> Writers:
    defs = [n for statement in body for n in ast.walk(statement) if isinstance(n, ast.FunctionDef)]
    found: dict[str, Written] = {}
    for _ in defs:  # one may write by calling another
        before = dict(found)
        for node in defs:
            positional = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
            if names := _written(node.body, {*parameters_of(node)}, found):
                earlier = found.get(node.name, Written((), frozenset())).names
                found[node.name] = Written(positional, earlier | names)
        if found == before:
            break
    return found


def lent_by(statement: ast.stmt, writers: Writers) -> dict[str, str]:
    """For a statement that is one call: each parameter that is written, with the name it gets.

    A call inside an expression lends nothing, since its writes could change the other operands.
    """
    match statement:
        case (
            ast.Expr(ast.Call(ast.Name(name)) as call)
            | ast.Assign([ast.Name() | ast.Tuple()], ast.Call(ast.Name(name)) as call)
            | ast.Return(ast.Call(ast.Name(name)) as call)
        ) if name in writers:
            own = writers[name]
        case _:
            return {}
    if any(isinstance(arg, ast.Starred) for arg in call.args):
        return {}
    given = [*zip(own.positional, call.args, strict=False)]
    given += [(str(keyword.arg), keyword.value) for keyword in call.keywords]
    return {key: arg.id for key, arg in given if key in own.names and isinstance(arg, ast.Name)}


def _written(body: Iterable[ast.stmt], given: set[str], writers: Writers) -> frozenset[str]:
    """The names that a block writes to while they may have their `given` values.

    It takes those out of `given` that it certainly rebinds.
    """
    found = set[str]()
    for statement in body:
        found |= given.intersection(lent_by(statement, writers).values())
        match statement:
            case ast.Assign(targets):
                nodes = [node for target in targets for node in ast.walk(target)]
                stored = [node for node in nodes if isinstance(getattr(node, "ctx", 0), ast.Store)]
                parts = (node for node in stored if isinstance(node, ast.Subscript))
                found |= given & {name_of(base_of(part)) for part in parts}
                given -= {node.id for node in stored if isinstance(node, ast.Name)}
            case ast.AugAssign(target):
                found |= given & {name_of(base_of(target))}
            case ast.If() | ast.For() | ast.While():
                first, second = {*given}, {*given}
                found |= _written(statement.body, first, writers)
                found |= _written(statement.orelse, second, writers)
                given &= first | second if isinstance(statement, ast.If) else given
    return frozenset(found)


def with_writes_in_place(body: Sequence[ast.stmt], lent: Collection[str]) -> list[ast.stmt]:
    """Spells `a += b` as `a[...] += b` for the `lent` arrays, so that their owners see it."""
    found = []
    for original in body:
        statement = copy.copy(original)
        match statement:
            case ast.AugAssign(ast.Name(name) as target) if name in lent:
                whole = ast.Subscript(ast.Name(name, ast.Load()), ast.Constant(...), ast.Store())
                statement.target = ast.fix_missing_locations(ast.copy_location(whole, target))
            case ast.If() | ast.For() | ast.While():
                statement.body = with_writes_in_place(statement.body, lent)
                statement.orelse = with_writes_in_place(statement.orelse, lent)
        found.append(statement)
    return found
