"""Moves a generator that is kept under a name to its one use, which is where Python runs it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator, Sequence

from .names import Function, names_read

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
    if not isinstance(node, _REPEATED):
        for child in ast.iter_child_nodes(node):
            yield from _run_once(child)


def _move(
    whole: ast.Module,
    block: list[ast.stmt],
    statement: ast.stmt,
    name: str,
    value: ast.GeneratorExp,
) -> None:
    mentions = [node for node in ast.walk(whole) if isinstance(node, ast.Name) and node.id == name]
    eager = set(names_read(value.generators[0].iter))  # Python reads these at the assignment
    for later in block[block.index(statement) + 1 :] if len(mentions) == 2 else ():
        names = (node for node in ast.walk(later) if isinstance(node, ast.Name))
        rebinds = any(isinstance(each.ctx, ast.Store) and each.id in eager for each in names)
        if rebinds and not isinstance(later, ast.Assign):
            return
        for call in _run_once(later):
            if isinstance(call, ast.Call) and call.args and call.args[0] in mentions:
                call.args[0] = value
                block[block.index(statement)] = ast.copy_location(ast.Pass(), statement)
                return
        if rebinds:
            return
