"""The statements of a formula that has indices or loops.

The front end writes them with whole expressions as operands. Scheduling turns them into the loop
IR: there each node is computed by a `Let`, each reduction is a loop, and each access has one flat
index (see `access_of`). Neither form holds anything of C, or of a processor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, assert_never

from .bounds import Bounds
from .buffers import Buffer
from .functions import Reduction
from .graph import Graph, Node
from .kinds import Fault, Kind

ENDLESS = 2**63 - 1  # the extent of a `while` loop


@dataclass(frozen=True)
class Let:
    """Computes one node from those that are known."""

    node: Node


@dataclass(frozen=True)
class Allocate:
    """Declares a buffer for the rest of its block. Its contents are not set."""

    buffer: Buffer
    shape: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Store:
    buffer: Buffer
    value: Node
    indices: tuple[Node, ...] = ()
    shape: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Swap:
    """Exchanges the memory of two temporaries."""

    first: Buffer
    second: Buffer


@dataclass(frozen=True)
class Fail:
    fault: Fault
    numbers: tuple[Node, ...] = ()


@dataclass(frozen=True)
class If:
    condition: Node
    then: Block
    otherwise: Block = ()
    is_rare: bool = False  # whether `then` only ends the call with an error


@dataclass(frozen=True)
class Total:
    """What a loop reduces, and the variable that gets the result."""

    reduction: Reduction
    operand: Node
    variable: Buffer


@dataclass(frozen=True)
class Loop:
    """Runs its body for each value of `counter`, a POSITION, or `until` that holds after one."""

    counter: Node
    body: Block
    until: Node | None = None
    total: Total | None = None
    is_independent: bool = False  # whether its steps may run in any order, or at once
    simd: bool = False  # whether it runs one step in each lane of a vector
    work: Node | None = None  # if threads share its steps: about what one costs, in additions

    @property
    def extent(self) -> Node:
        return self.counter.args[0]


Statement = Let | Allocate | Store | Swap | Fail | If | Loop
Block = Sequence[Statement]


@dataclass(frozen=True)
class LoopProgram:
    """What a formula does for one slice."""

    graph: Graph
    body: Block
    # The kernel's arrays, with their shapes: tensor arguments, tuple attributes, and then returns.
    ports: Mapping[Buffer, tuple[Node, ...]]
    bounds: Bounds  # what is known of the sizes
    checks: tuple[tuple[Node, str], ...] = ()  # as in `Program`
    certain: frozenset[Node] = frozenset()  # the host values that are in no branch on a tensor


class Access(NamedTuple):
    """An element of an array in the loop IR."""

    buffer: Buffer
    offset: Node  # in C order, from the start of the slice
    size: Node
    is_proved: bool  # else an offset that is out of range reads 0, and stores nothing


def access_of(item: Node | Statement) -> Access | None:
    """What a READ or a Store of the loop IR reaches. None for anything else, and for a variable."""
    if isinstance(item, Store) and item.indices:
        buffer, (offset, size, proved) = item.buffer, item.indices
    elif isinstance(item, Node) and item.op is Kind.READ and item.args:
        buffer, (offset, size, proved) = item.buffer, item.args
    else:
        return None
    return Access(buffer, offset, size, bool(proved.value))


def is_over_slices(loop: Loop) -> bool:
    """Whether this is the loop that scheduling puts around a formula, for the loop dimensions."""
    return loop.extent.op is Kind.SLICES


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, before those inside it."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from walk([*statement.then, *statement.otherwise])
        elif isinstance(statement, Loop):
            yield from walk(statement.body)


def operands(statement: Statement) -> list[Node]:
    """The nodes that a statement itself reads."""
    match statement:
        case Let(node):
            return [node]
        case Allocate(_, nodes) | Fail(_, nodes):
            return [*nodes]
        case Store(_, value, indices, shape):
            return [value, *indices, *shape]
        case Swap():
            return []
        case If(condition):
            return [condition]
        case Loop(counter, _, until, total=total):
            return [node for node in (counter, until, total and total.operand) if node]
    assert_never(statement)


def with_operands(statement: Statement, new: Callable[[Node], Node]) -> Statement:
    """The statement and those inside it, with `new` applied to each node that they read."""

    def inside(block: Block) -> Block:
        return [with_operands(each, new) for each in block]

    match statement:
        case Let(node):
            return Let(new(node))
        case Allocate(buffer, shape):
            return Allocate(buffer, (*map(new, shape),))
        case Fail(fault, numbers):
            return Fail(fault, (*map(new, numbers),))
        case Store(buffer, value, indices, shape):
            return Store(buffer, new(value), (*map(new, indices),), (*map(new, shape),))
        case Swap():
            return statement
        case If(condition, then, otherwise):
            return If(new(condition), inside(then), inside(otherwise), statement.is_rare)
        case Loop(counter, body, until):
            assert statement.total is None
            until = until and new(until)
            return replace(statement, counter=new(counter), body=inside(body), until=until)
    assert_never(statement)


def with_blocks(statement: Statement, new: Callable[[Block], Block]) -> Statement:
    """The statement with `new` applied to each block inside it, but for one that only raises."""
    if isinstance(statement, Loop):
        return replace(statement, body=new(statement.body))
    if isinstance(statement, If) and not statement.is_rare:
        return replace(statement, then=new(statement.then), otherwise=new(statement.otherwise))
    return statement


def rewritten(block: Block, rewrite: Callable[[list[Node]], Sequence[Node]]) -> Block:
    """The block after a pass that maps a list of nodes to their replacements."""
    roots = list(dict.fromkeys(node for each in walk(block) for node in operands(each)))
    new = dict(zip(roots, rewrite(roots), strict=True))
    return [with_operands(statement, new.__getitem__) for statement in block]


def written(block: Block) -> set[Buffer]:
    """The buffers that a block declares or changes."""
    found: set[Buffer] = set()
    for statement in walk(block):
        if isinstance(statement, Allocate | Store):
            found.add(statement.buffer)
        elif isinstance(statement, Swap):
            found |= {statement.first, statement.second}
    return found
