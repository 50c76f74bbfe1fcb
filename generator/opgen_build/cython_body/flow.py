"""Finds which assignments each read of a local can see.

Assignments that one read can see are one variable. So a name may count in an integer first and
hold a float later, as it can in Python.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .syntax import Syntax
from .tokens import nested

_OWN_SCOPES = ast.Lambda, ast.JoinedStr, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp


@dataclass(eq=False)
class Assignment:
    """An assignment to a name or, with `sources`, a point where paths with different ones meet."""

    name: str
    sources: list[Assignment | None] = field(default_factory=list)  # None on a path that has none
    same_as: Assignment | None = None

    @property
    def variable(self) -> Assignment:
        """The representative of all the assignments to the same variable (union-find)."""
        found = self
        while found.same_as:
            found.same_as = found.same_as.same_as or found.same_as
            found = found.same_as
        return found


Latest = dict[str, Assignment]  # the latest assignment to each name


def is_own_scope(node: ast.AST) -> bool:
    return isinstance(node, _OWN_SCOPES)


def _assigned_in(nodes: Iterable[ast.AST]) -> set[str]:
    names = (name for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


class Flow:
    def __init__(
        self, syntax: Syntax, given: Iterable[str], declared: Mapping[int, Sequence[str]]
    ) -> None:
        """`given` names have a value at the start. `declared` has each declaration's names."""
        self.syntax, self.declared = syntax, declared
        self.at_start = {name: Assignment(name) for name in given}
        self.assigned = _assigned_in([syntax.tree])
        self.writes: dict[ast.AST, Assignment] = {}  # by target
        self.reads: dict[ast.AST, Assignment | None] = {}
        self.escaping = set(self._escaping())
        # For each open loop: the states at its `break` and at its `continue` statements.
        self._exits: list[tuple[list[Latest], list[Latest]]] = []
        self._block(syntax.tree.body, dict(self.at_start))
        self.unsure = self._join_variables()

    def _escaping(self) -> Iterator[str]:
        """The names that may be read or set in ways that this walk does not follow."""
        trees = self.syntax.tree, *self.syntax.initial_values.values()
        for node in (node for tree in trees for node in ast.walk(tree)):
            match node:
                case ast.UnaryOp(_, ast.Name(name)) if (
                    self.syntax.start(node) in self.syntax.addresses
                ):
                    yield name
                case ast.NamedExpr(ast.Name(name)):
                    yield name
                case ast.Try() | ast.withitem():
                    yield from _assigned_in([node])
                case ast.Call(ast.Name("sizeof")):
                    yield from (token[0] for token, _ in nested(self.syntax.source(node)))
                case _ if is_own_scope(node):
                    yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))

    def _join_variables(self) -> set[Assignment | None]:
        """Joins the assignments that one read can see. Returns those that may hold no value."""
        pending = [seen for seen in self.reads.values() if seen]
        users: dict[Assignment | None, list[Assignment]] = {}
        visited = set(pending)
        while pending:
            meeting = pending.pop()
            for source in meeting.sources:
                users.setdefault(source, []).append(meeting)
                if source and source.variable is not meeting.variable:
                    source.variable.same_as = meeting.variable
                if source and source not in visited:
                    visited.add(source)
                    pending.append(source)
        unsure: list[Assignment | None] = [None]
        for source in unsure:
            unsure += users.pop(source, ())
        return set(unsure)

    def _read(self, node: ast.AST | None, latest: Latest) -> None:
        for part in ast.walk(node) if node else ():
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load):
                self.reads[part] = latest.get(part.id)

    def _write(self, target: ast.expr, latest: Latest) -> None:
        if isinstance(target, ast.Name):
            latest[target.id] = self.writes[target] = Assignment(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            for item in target.elts:
                self._write(item, latest)
        else:
            self._read(target, latest)

    def _block(self, block: Sequence[ast.stmt], latest: Latest) -> list[Latest]:
        """Walks a block. Gives a list with the state at its end, empty if no path gets there."""
        ends = True
        for statement in block:
            paths = self._statement(statement, latest)
            ends &= bool(paths)
            latest = _merged(paths) if paths else dict(latest)
        return [latest] if ends else []

    def _statement(self, statement: ast.stmt, latest: Latest) -> list[Latest]:
        start = self.syntax.start(statement)
        match statement:
            case ast.Expr() if start in self.declared:
                spans = self.syntax.declarations[start].values
                for name, span in zip(self.declared[start], spans, strict=False):
                    if span:
                        self._read(self.syntax.initial_values[span], latest)
                        latest[name] = Assignment(name)
            case ast.If(_, body) if start in self.syntax.blocks:
                return self._block(body, latest)
            case ast.Assign(targets, value):
                self._read(value, latest)
                for target in targets:
                    self._write(target, latest)
            case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._read(value, latest)
                if isinstance(target, ast.Name) and isinstance(statement, ast.AugAssign):
                    self.reads[target] = latest.get(target.id)
                self._write(target, latest)
            case ast.If(test, body, orelse):
                self._read(test, latest)
                return self._block(body, dict(latest)) + self._block(orelse, latest)
            case ast.For() | ast.While():
                return self._loop(statement, latest)
            case ast.With(items, body):
                for item in items:
                    self._read(item, latest)
                return self._block(body, latest)
            case ast.Match(subject, cases):
                for part in subject, *(case.guard for case in cases):
                    self._read(part, latest)
                return [
                    latest,
                    *(e for case in cases for e in self._block(case.body, dict(latest))),
                ]
            case ast.Try(body, handlers, orelse, last):
                for block in body, *(handler.body for handler in handlers), orelse, last:
                    self._block(block, dict(latest))
            case ast.Break() | ast.Continue() if self._exits:
                self._exits[-1][isinstance(statement, ast.Continue)].append(latest)
                return []
            case ast.Return() | ast.Raise() | ast.Expr(ast.Call(ast.Name("fail"))):
                self._read(statement, latest)
                return []
            case _:
                self._read(statement, latest)
        return [latest]

    def _loop(self, loop: ast.For | ast.While, latest: Latest) -> list[Latest]:
        if isinstance(loop, ast.For):
            self._read(loop.iter, latest)
        meetings = {name: Assignment(name, [latest.get(name)]) for name in _assigned_in([loop])}
        top = latest | meetings
        inside = dict(top)
        if isinstance(loop, ast.For):
            self._write(loop.target, inside)
        else:
            self._read(loop.test, inside)
        self._exits.append(([], []))
        ends = self._block(loop.body, inside)
        breaks, continues = self._exits.pop()
        for name, meeting in meetings.items():
            meeting.sources += (end[name] for end in ends + continues)
        is_endless = isinstance(loop, ast.While) and getattr(loop.test, "value", 0) in (True, 1)
        finished = self._block(loop.orelse, top)
        return breaks + ([] if is_endless else finished)


def _merged(paths: Sequence[Latest]) -> Latest:
    if len(paths) == 1:
        return paths[0]
    merged = {}
    for name in {name for path in paths for name in path}:
        first, *others = sources = list(dict.fromkeys(path.get(name) for path in paths))
        merged[name] = first if first and not others else Assignment(name, sources)
    return merged
