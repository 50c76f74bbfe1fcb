"""Finds the names that statements assign, and those whose values are read later."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from .rewrites.jumps import Repeat

Function = ast.FunctionDef | ast.Lambda


def name_of(node: ast.AST) -> str:
    """The name that a node is, with `x.grad` counted as one. Empty for any other node."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(name), "grad"):
            return f"{name}.grad"
    return ""


def base_of(target: ast.expr) -> ast.expr:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target


def parts_of(subscript: ast.Subscript) -> list[ast.expr]:
    return subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


def leaves(*targets: ast.expr | None) -> Iterator[ast.expr]:
    """The single targets among some that may unpack."""
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            yield from leaves(*target.elts)
        elif target:
            yield target


def targets_of(statement: ast.AST) -> list[ast.expr]:
    match statement:
        case ast.Assign(targets):
            return [*leaves(*targets)]
        case ast.AugAssign(target) | ast.For(target) | Repeat(target=ast.expr() as target):
            return [*leaves(target)]
        case ast.FunctionDef(name):
            return [ast.Name(name, ast.Store())]
    return []


def parameters_of(function: Function) -> list[str]:
    args = function.args
    return [arg.arg for arg in (*args.posonlyargs, *args.args, *args.kwonlyargs)]


def _assigned_in(function: Function) -> Iterator[str]:
    """Its own variables, without those of the functions inside it."""
    pending = [*ast.iter_child_nodes(function)]
    while pending:
        yield from map(name_of, targets_of(node := pending.pop()))
        pending += () if isinstance(node, Function) else ast.iter_child_nodes(node)


def free_nodes(root: ast.AST) -> Iterator[tuple[ast.AST, frozenset[str]]]:
    """Each node from left to right, with the names that generators and functions bind there."""
    pending = [(root, frozenset[str]())]
    while pending:
        node, bound = pending.pop()
        yield node, bound
        children = [(child, bound) for child in ast.iter_child_nodes(node)]
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            children = []
            for clause in node.generators:
                children.append((clause.iter, bound))
                bound = bound.union(map(name_of, leaves(clause.target)))
                children += [(test, bound) for test in clause.ifs]
            children.append((node.elt, bound))
        elif isinstance(node, Function):
            inner = bound.union(parameters_of(node), _assigned_in(node))
            children = [(child, bound if child is node.args else inner) for child, _ in children]
        pending += reversed(children)


def names_read(node: ast.AST | None) -> list[str]:
    """In the order of the text."""
    found = (
        name
        for each, bound in (free_nodes(node) if node else ())
        if (name := name_of(each))
        and name not in bound
        and isinstance(getattr(each, "ctx", 0), ast.Load)
    )
    return [*dict.fromkeys(found)]


def _statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.If | Repeat):
            yield from _statements([*statement.body, *getattr(statement, "orelse", ())])


class Flow:
    """What is known about the names of one body, whose jumps have become flags.

    A name is live at a place if its value there may still be read.
    """

    def __init__(
        self,
        body: list[ast.stmt],
        given: Collection[str],
        results: Collection[str],
        lent_by: Callable[[ast.stmt], Mapping[str, str]] = lambda _: {},
    ) -> None:
        self.body, statements = body, [*_statements(body)]
        targets = [target for statement in statements for target in targets_of(statement)]
        self.assigned = {name_of(base_of(target)) for target in targets}
        # For each statement that calls a def which writes: its parameters, and the names they get.
        self.lent = {s: found for s in statements if (found := lent_by(s))}
        self._whole = {*given, *results, *map(name_of, targets)}
        looped = (
            t
            for s in statements
            if isinstance(s, Repeat)
            for each in _statements(s.body)
            for t in targets_of(each)
        )
        in_parts = (base_of(target) for target in targets if isinstance(target, ast.Subscript))
        self.built_up = {*map(name_of, [*looped, *in_parts])}  # assigned in a loop, or by element
        simple = (s for s in statements if not isinstance(s, ast.If | Repeat))
        inner = (n for statement in simple for n in ast.walk(statement) if isinstance(n, Function))
        self.enclosed = {name for node in inner for name in names_read(node)}  # always live
        self.live_after: dict[ast.stmt, frozenset[str]] = {}  # for a loop, at the end of a step too
        self._exposed: dict[ast.stmt, set[str]] = {}
        self.live_first = self._block(body, {*results}, records=True) | self.enclosed

    def replaces(self, statement: ast.stmt, target: ast.expr) -> bool:
        """Whether an assignment needs nothing of what its target's name held before."""
        if not isinstance(target, ast.Subscript):
            return not isinstance(statement, ast.AugAssign)
        name, indices = name_of(target.value), [*map(name_of, parts_of(target))]
        is_made = name and all(indices) and self._whole.isdisjoint([name, *indices])
        return (
            bool(is_made)
            and isinstance(statement, ast.Assign)
            and name not in names_read(statement.value)
        )

    def changes(self, statement: ast.stmt) -> tuple[list[str], list[str]]:
        """The names that a whole statement gives new values, and those that it writes into."""
        found: tuple[dict[str, None], dict[str, None]] = {}, {}
        for each in _statements([statement]):
            for target in targets_of(each):
                is_write = isinstance(target, ast.Subscript) and not self.replaces(each, target)
                found[is_write][name_of(base_of(target))] = None
        return [*found[0]], [*found[1]]

    def lent_in(self, *statements: ast.stmt) -> list[str]:
        return [name for s in _statements(statements) for name in self.lent.get(s, {}).values()]

    def _block(self, body: Sequence[ast.stmt], live: set[str], records: bool) -> set[str]:
        """Turns the names that are live after a block into those that are before it."""
        for statement in reversed(body):
            if isinstance(statement, Repeat):
                if statement not in self._exposed:
                    step = self._block(statement.body, {statement.stop}, records=False)
                    self._exposed[statement] = step.difference(map(name_of, targets_of(statement)))
                live |= self._exposed[statement] - {""}
            is_plain = isinstance(statement, ast.Assign) and all(
                map(name_of, targets_of(statement))
            )
            if records and (not is_plain or statement in self.lent):
                self.live_after[statement] = frozenset(live | self.enclosed)
            if isinstance(statement, Repeat):
                if records:
                    self._block(statement.body, {*live, statement.stop}, records)
                live.update(names_read(statement.iter))
            elif isinstance(statement, ast.If):
                sides = (
                    self._block(side, {*live}, records)
                    for side in (statement.body, statement.orelse)
                )
                live = {*names_read(statement.test)}.union(*sides)
            else:
                bases = [
                    (name_of(base_of(t)), self.replaces(statement, t))
                    for t in targets_of(statement)
                ]
                live.update(names_read(statement), (name for name, _ in bases))
                used = names_read(getattr(statement, "value", None))
                kept = {name for name, is_replaced in bases if not is_replaced}.union(used)
                indices = (t.slice for t in targets_of(statement) if isinstance(t, ast.Subscript))
                live -= {name for name, _ in bases} - kept.union(*map(names_read, indices))
        return live
