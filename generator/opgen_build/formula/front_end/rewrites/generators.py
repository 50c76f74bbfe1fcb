"""Moves a generator that is kept under a name to its one use, which is where Python runs it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator, Sequence

from ..names import Function, name_of, names_read, targets_of

_REPEATED = ast.For | ast.While | ast.GeneratorExp | ast.ListComp | Function


def with_generators_inlined(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Any other generator stays in its assignment, which then refuses it."""
    if not any(_generator_of(node) for statement in body for node in ast.walk(statement)):
        return [*body]
    whole = ast.Module(copy.deepcopy([*body]), [])
    for block in _blocks(whole):
        for statement in [*block]:
            if found := _generator_of(statement):
                _move(whole, block, statement, *found)
    return whole.body


def _generator_of(node: ast.AST) -> tuple[str, ast.GeneratorExp] | None:
    match node:
        case ast.Assign([ast.Name(name)], ast.GeneratorExp() as generator):
            return name, generator
    return None


def _blocks(node: ast.Module | ast.stmt) -> Iterator[list[ast.stmt]]:
    """Apart from those of a def, which is read by itself."""
    for block in getattr(node, "body", []), getattr(node, "orelse", []):
        yield block
        for statement in block:
            yield from () if isinstance(statement, ast.FunctionDef) else _blocks(statement)


def _run_once(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes in a statement that run at most once when it does."""
    yield node
    subscripts = (each.slice for each in targets_of(node) if isinstance(each, ast.Subscript))
    may_be_a_loop = any(map(names_read, subscripts))  # in index notation
    if not (isinstance(node, _REPEATED) or may_be_a_loop):
        for child in ast.iter_child_nodes(node):
            yield from _run_once(child)


def _may_change(statement: ast.stmt, names: set[str]) -> bool:
    """Whether it rebinds one of the names, or writes into any array."""
    return any(
        not name_of(target) or name_of(target) in names
        for node in ast.walk(statement)
        for target in ([node.target] if isinstance(node, ast.For) else targets_of(node))
    )


def _move(
    whole: ast.Module,
    block: list[ast.stmt],
    statement: ast.stmt,
    name: str,
    value: ast.GeneratorExp,
) -> None:
    mentions = [node for node in ast.walk(whole) if isinstance(node, ast.Name) and node.id == name]
    # Python reads these at the assignment, some of them perhaps through a def.
    functions = (node for node in ast.walk(whole) if isinstance(node, Function))
    eager = {*names_read(value.generators[0].iter)}.union(*map(names_read, functions))
    for later in block[block.index(statement) + 1 :] if len(mentions) == 2 else ():
        if isinstance(later, ast.If) and _may_change(later, eager):
            return
        for call in _run_once(later):
            if isinstance(call, ast.Call) and call.args and call.args[0] in mentions:
                call.args[0] = value
                block[block.index(statement)] = ast.copy_location(ast.Pass(), statement)
                return
        if _may_change(later, eager):
            return
