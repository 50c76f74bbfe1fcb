"""Rewrites `for row in a: row *= 2` as a loop that writes to `a[i]`, so that `a` sees the write."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .snippets import Scope, expression_at, nodes_in, statements_at

_SEQUENCES = ast.Tuple, ast.List, ast.ListComp, ast.GeneratorExp


def with_rows_written_back(body: list[ast.stmt], scope: Scope) -> list[ast.stmt]:
    """It changes the statements in place. A loop that it cannot follow is refused later."""
    assignments = (node for node in nodes_in(body) if isinstance(node, ast.Assign))
    listed = (t for each in assignments if isinstance(each.value, _SEQUENCES) for t in each.targets)
    loops = _Loops(scope, {target.id for target in listed if isinstance(target, ast.Name)})
    return [*map(loops.visit, body)] if scope.sees(range) else body


def _stored_names(roots: Iterable[ast.AST]) -> Iterator[ast.Name]:
    return (n for n in nodes_in(roots) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def _changed_in_place(statement: ast.AST) -> Iterator[ast.Name]:
    """The `a` of `a += b` and of `a[i] = b`."""
    targets: list[ast.expr] = []
    if isinstance(statement, ast.Assign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    for node in nodes_in(targets):
        is_part = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        if is_part or (isinstance(statement, ast.AugAssign) and node is statement.target):
            while isinstance(node, ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                yield node


@dataclass
class _Loops(ast.NodeTransformer):
    scope: Scope
    sequences: set[str]  # the names that may hold no array

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        return node  # which has a turn of its own

    def visit_For(self, loop: ast.For) -> ast.stmt:
        original, tests = copy.deepcopy(loop), []
        self.generic_visit(loop)
        for variable, array in [*self.pairs(loop.target, loop.iter)]:
            if array.id in self.sequences or not _can_follow(variable.id, array.id, loop):
                continue
            if any(variable.id == name.id for name in _stored_names(loop.body)):
                tests.append(f"{array.id}.ndim > 1")  # `+=` on an element leaves its vector alone
            index = self.scope.fresh("row")
            rows = _Rows(variable.id, f"{array.id}[{index}]")
            rows.generic_visit(block := ast.Module(loop.body, []))
            loop.body, variable.id = [rows.reading(loop), *block.body], index
            counting = expression_at(array, f"range({array.id}.shape[0])")
            loop.iter = _Replacement(array, counting).visit(loop.iter)
        if not tests:
            return loop
        choice = ast.If(expression_at(loop, " and ".join(tests)), [loop], [original])
        return ast.copy_location(choice, loop)

    def pairs(self, target: ast.expr, source: ast.expr) -> Iterator[tuple[ast.Name, ast.Name]]:
        """Each variable of a loop that runs over a name, with that name."""
        function = self.scope.lookup(source.func) if isinstance(source, ast.Call) else None
        match target, source:
            case ast.Name() as variable, ast.Name() as array:
                yield variable, array
            case _, ast.Call(_, [inner], []) if function is reversed:
                yield from self.pairs(target, inner)
            case ast.Tuple([_, item]), ast.Call(_, [inner, *_]) if function is enumerate:
                yield from self.pairs(item, inner)
            case ast.Tuple(items), ast.Call(_, sources, []) if function is zip:
                if not any(isinstance(each, ast.Starred) for each in (*items, *sources)):
                    for pair in zip(items, sources, strict=False):
                        yield from self.pairs(*pair)


def _can_follow(row: str, array: str, loop: ast.For) -> bool:
    """Whether the row is written to, and stands for the same elements all through a step."""
    written = [n for each in nodes_in(loop.body) for n in _changed_in_place(each) if n.id == row]
    rebound = [n.id for n in _stored_names([loop.target, *loop.body]) if n not in written]
    has_defs = any(isinstance(node, ast.FunctionDef) for node in nodes_in(loop.body))
    return bool(written) and rebound.count(row) == 1 and array not in rebound and not has_defs


@dataclass
class _Replacement(ast.NodeTransformer):
    old: ast.Name
    new: ast.expr

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.new if node is self.old else node


@dataclass
class _Rows(ast.NodeTransformer):
    """Sends each write to the array, and then reads the row again."""

    name: str
    view: str

    def reading(self, place: ast.stmt) -> ast.stmt:
        return statements_at(place, f"{self.name} = {self.view}")[0]

    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
        uses = [use for use in _changed_in_place(node) if use.id == self.name]
        for use in uses:
            view = expression_at(use, self.view)
            assert isinstance(view, ast.Subscript)
            view.ctx = use.ctx
            _Replacement(use, view).visit(node)
        if uses and isinstance(node, ast.stmt):
            return [node, self.reading(node)]
        return self.generic_visit(node)
