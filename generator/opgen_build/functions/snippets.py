"""Makes the code that stands in for a statement of a function."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Lookup = Callable[[ast.expr], object]  # gives the function that an expression names, or None


class Scope:
    """The names of one function."""

    def __init__(self, body: Iterable[ast.stmt], lookup: Lookup) -> None:
        self.lookup = lookup
        self.taken = {node.id for node in nodes_in(body) if isinstance(node, ast.Name)}

    def fresh(self, wanted: str) -> str:
        names = (f"_{wanted}_{number}" for number in itertools.count())
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name

    def sees(self, *built_ins: Any) -> bool:
        """Whether these functions of Python's have their own names here."""
        return all(self.lookup(ast.Name(f.__name__, ast.Load())) is f for f in built_ins)


def nodes_in(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))


def statements_at(place: ast.AST, text: str) -> list[ast.stmt]:
    """Parses a text, whose faults are then shown at a node of the author's."""
    body = ast.parse(text).body
    for node in nodes_in(body):
        ast.copy_location(node, place)
    return body


def expression_at(place: ast.AST, text: str) -> ast.expr:
    [statement] = statements_at(place, text)
    assert isinstance(statement, ast.Expr)
    return statement.value
