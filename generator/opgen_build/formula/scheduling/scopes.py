"""The blocks that are open while statements are placed, and what each has computed."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ... import limits
from ..ir.bounds import Bounds, Polynomial
from ..ir.buffers import Buffer
from ..ir.graph import FormulaError, Node
from ..ir.statements import Statement


@dataclass
class Scope:
    counter: Node | None = None  # if it is a loop's body
    condition: Node | None = None  # if it is a branch: what holds there
    written: Collection[Buffer] = ()
    runs_all: bool = False  # whether it is a loop that takes every step of its extent
    is_in_order: bool = False  # whether it is a loop whose steps depend on one another
    is_rare: bool = False
    window: tuple[Node, ...] = ()  # if only some of a loop's steps run: what holds in those
    facts: list[Polynomial] = field(default_factory=list)
    block: list[Statement] = field(default_factory=list)
    known: dict[Node, Node] = field(default_factory=dict)  # the loop IR's node for each value
    lets: set[Node] = field(default_factory=set)
    tables: dict[object, Buffer | None] = field(default_factory=dict)  # see tables.py
    upcoming: dict[Node, None] = field(default_factory=dict)  # reductions that it is sure to need


class Scopes:
    def __init__(self, bounds: Bounds, is_derivative: bool) -> None:
        self.bounds, self.open, self.size = bounds, [Scope()], 0
        self.room = limits.DERIVATIVE_GROWTH if is_derivative else 1

    @property
    def top(self) -> int:
        return len(self.open) - 1

    def emit(self, statement: Statement) -> None:
        self.size += 1
        if self.size > self.room * limits.LOOP_STATEMENTS:
            message = f"the formula's loops have more than {limits.LOOP_STATEMENTS:,} steps"
            raise FormulaError(
                message, "loop over a range in place of repeating code, or split the op"
            )
        self.open[-1].block.append(statement)

    @contextmanager
    def entered(self, scope: Scope) -> Iterator[list[Statement]]:
        self.open.append(scope)
        loops = sum(each.counter is not None for each in self.open) - 1  # one is over the slices
        if max(loops / limits.LOOP_DEPTH, len(self.open) / 2 / limits.BLOCK_DEPTH) > self.room:
            message = f"loops are nested more than {limits.LOOP_DEPTH} deep, with those over axes"
            raise FormulaError(message, "merge some of them, or assign a part to an array of zeros")
        yield scope.block
        self.open.pop()

    @contextmanager
    def back_in(self, index: int) -> Iterator[None]:
        """Goes on in an outer block, just before the statement that is open there."""
        whole, self.open = self.open, self.open[: index + 1]
        yield
        self.open = whole

    @contextmanager
    def proving(self) -> Iterator[Bounds]:
        with self.bounds.assuming(fact for scope in self.open for fact in scope.facts):
            yield self.bounds

    def depth(self, node: Node, apart_from: Collection[int] = ()) -> int:
        """The outermost scope in which a node has the value that it has here."""
        for index in range(self.top, 0, -1):
            scope = self.open[index]
            number = scope.counter.number if scope.counter else None
            if number in node.indices and number not in apart_from:
                return index
            if any(buffer in scope.written for buffer, _ in node.reads):
                return index
        return 0

    def home(self, depth: int) -> int:
        """Where to compute a value of this depth: outside every loop that it need not be in."""
        depth = max([depth, *(index for index, scope in enumerate(self.open) if scope.is_rare)])
        return next((i for i in range(depth, self.top) if self.open[i + 1].counter), self.top)

    def find(self, node: Node) -> Node | None:
        for index in range(self.top, -1, -1):
            if found := self.open[index].known.get(node):
                return found if index == self.top or index >= self.depth(node) else None
        return None
