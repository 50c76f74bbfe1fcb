"""Rewrites `row = a[i]` and then `row[j] = v` as `a[i][j] = v`, so that `a` sees the write."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator

from ..names import Function, parts_of


def with_views_spelled_out(body: list[ast.stmt]) -> list[ast.stmt]:
    """It changes the statements in place. A view that it cannot follow is refused later."""
    scopes = [body, *(n.body for n in _nodes(body) if isinstance(n, ast.FunctionDef))]
    for scope in scopes:
        _in_block(scope, scope)
    return body


def _nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))


def _uses(name: str, body: Iterable[ast.AST]) -> list[ast.Name]:
    return [node for node in _nodes(body) if isinstance(node, ast.Name) and node.id == name]


def _in_block(block: list[ast.stmt], scope: list[ast.stmt]) -> None:
    at = 0
    while at < len(block):
        match statement := block[at]:
            case ast.Assign([ast.Name(name)], ast.Subscript(ast.Name(base)) as view):
                rest = block[at + 1 :]
                if _can_follow(name, base, rest, scope) and _is_view(view, scope):
                    block[at : at + 1] = [*_held_indices(name, view)]
                    for each in rest:
                        _Substitution(name, view).visit(each)
                    continue
            case ast.If() | ast.For() | ast.While():
                _in_block(statement.body, scope)
                _in_block(statement.orelse, scope)
        at += 1


def _can_follow(name: str, base: str, rest: list[ast.stmt], scope: list[ast.stmt]) -> bool:
    """Whether the view is written to, and stands for the same elements wherever it is used."""
    parts = [node for node in _nodes(rest) if isinstance(node, ast.Subscript)]
    targets = (node.value for node in parts if isinstance(node.ctx, ast.Store))
    if not any(isinstance(target, ast.Name) and target.id == name for target in targets):
        return False
    updated = {id(node.target) for node in _nodes(rest) if isinstance(node, ast.AugAssign)}
    own = _uses(name, rest)
    rebinding = [n for n in own if id(n) not in updated] + _uses(base, rest)
    return (
        len(own) + 1 == len(_uses(name, scope))
        and not any(isinstance(node.ctx, ast.Store) for node in rebinding)
        and not _uses(name, (node for node in _nodes(rest) if isinstance(node, Function)))
    )


def _is_view(view: ast.Subscript, scope: list[ast.stmt]) -> bool:
    """Whether it is certain to be no copy, which an index array or a list's slice would give."""
    counters, lists = set[int](), set[int]()
    for node in _nodes(scope):
        match node:
            case ast.For(target, ast.Call(ast.Name("range"))):
                counters.add(id(target))
            case ast.Assign([target], ast.List() | ast.ListComp() | ast.BinOp(ast.List())):
                lists.add(id(target))

    def assignments(name: ast.Name) -> set[int]:
        return {id(use) for use in _uses(name.id, scope) if isinstance(use.ctx, ast.Store)}

    def is_scalar(node: ast.expr) -> bool:
        match node:
            case ast.Name():
                return bool(found := assignments(node)) and found <= counters
            case ast.BinOp(left, _, right):
                return is_scalar(left) and is_scalar(right)
            case ast.UnaryOp(_, operand):
                return is_scalar(operand)
        return isinstance(node, ast.Constant | ast.Slice)

    assert isinstance(view.value, ast.Name)
    return all(map(is_scalar, parts_of(view))) and lists.isdisjoint(assignments(view.value))


def _held_indices(name: str, view: ast.Subscript) -> Iterator[ast.stmt]:
    """Gives each index a name, since what it is computed from may change."""
    held: list[ast.stmt] = []

    def hold(node: ast.expr | None) -> ast.expr | None:
        if isinstance(node, ast.Tuple):
            node.elts = [each for each in map(hold, node.elts) if each]
        elif isinstance(node, ast.Slice):
            node.lower, node.upper, node.step = map(hold, (node.lower, node.upper, node.step))
        elif node and not isinstance(node, ast.Constant):
            label = f"index {len(held)} of {name}"
            target = ast.copy_location(ast.Name(label, ast.Store()), node)
            held.append(ast.copy_location(ast.Assign([target], node), node))
            return ast.copy_location(ast.Name(label, ast.Load()), node)
        return node

    view.slice = hold(view.slice) or view.slice
    return iter(held)


class _Substitution(ast.NodeTransformer):
    def __init__(self, name: str, view: ast.Subscript) -> None:
        self.name, self.view = name, view

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id != self.name:
            return node
        view = copy.deepcopy(self.view)
        view.ctx = node.ctx
        return ast.copy_location(view, node)
