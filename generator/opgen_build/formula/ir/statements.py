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
from .functions import ADD, MULTIPLY, Reduction
from .graph import Graph, Node, reachable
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
    adds: bool = False  # whether the value is added to what is there, in any order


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
class WrittenRule:
    """Marks an `if` that is always true as the call of an op with a written `grad`.

    The first branch computes the outputs from the inputs. The other is the `grad`, which computes
    the gradients from those and the cotangents. It is None for an input that it leaves out.
    """

    inputs: tuple[Buffer, ...]
    outputs: tuple[Buffer, ...]
    cotangents: tuple[Buffer, ...]
    gradients: tuple[Buffer | None, ...]


@dataclass(frozen=True)
class If:
    condition: Node
    then: Block
    otherwise: Block = ()
    is_rare: bool = False  # whether `then` only ends the call with an error
    rule: WrittenRule | None = None


@dataclass(frozen=True)
class Total:
    """What a loop reduces, and the variable that gets the result."""

    reduction: Reduction
    operand: Node
    variable: Buffer
    is_loose: bool = False  # whether it is a sum of products, which may round more than others


class Panel(NamedTuple):
    """A read from a copy with the lanes' elements side by side. See scheduling/panels.py."""

    read: Node
    home: Node  # the counter of the loop before which it is made
    counters: tuple[Node, ...]  # that of the lanes, and that of its rows if it has several
    conditions: tuple[Node, ...]  # under which it is needed
    is_adjacent: bool  # whether the array has the lanes side by side too
    is_repeated: bool  # whether each slice reads it many times


@dataclass(frozen=True)
class Loop:
    """Runs its body for each value of `counter`, a POSITION, or `until` that holds after one."""

    counter: Node
    body: Block
    until: Node | None = None
    totals: tuple[Total, ...] = ()
    window: tuple[Node, ...] = ()  # if only some steps run: the first, and one past the last
    is_reversed: bool = False  # whether it counts down
    is_short: bool = False  # whether its window is expected to hold very few steps
    is_independent: bool = False  # whether its steps may run in any order, or at once
    shared_sums: tuple[Buffer, ...] = ()  # those in which independent steps add to the same place
    simd: bool = False  # whether it runs one step in each lane of a vector
    work: Node | None = None  # if threads share its steps: about what one costs, in additions
    together: int = 1  # how many steps, or on SIMD how many vectors, it runs side by side
    has_short_slices: bool = False  # whether a test before it has found all its ports to be short
    panels: tuple[Panel, ...] = ()  # that it reads if it runs on SIMD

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
    row_size: Node | None = None  # `Graph.size` as the front end had it
    is_derivative: bool = False
    is_tangent: bool = False  # whether it is forward mode, of a formula or of its backward pass
    is_spare: bool = False  # whether only calls with unusual attributes run it
    keeps_order: bool = False  # whether a sum must give the same bits wherever it is computed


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


def product_in(term: Node) -> Node | None:
    """The product that a term of floats is, also where a condition makes it 0."""
    is_masked = term.op is Kind.WHERE and term.args[2].op is Kind.CONST and term.args[2].value == 0
    product = term.args[1] if is_masked else term
    return product if product.op is MULTIPLY and term.type_kind == "f" else None


def products_in(term: Node) -> list[Node]:
    """The parts of a term such as `a * b + c * d`. Empty unless all are products."""
    if term.op is ADD and term.args[0] is not term.args[1] and product_in(term.args[1]):
        earlier = products_in(term.args[0])
        return [*earlier, term.args[1]] if earlier else []
    return [term] if product_in(term) else []


def is_over_slices(loop: Loop) -> bool:
    """Whether this is the loop that scheduling puts around a formula, for the loop dimensions."""
    return loop.extent.op is Kind.SLICES


def has_short_version(statement: Statement) -> bool:
    """Whether it is the `if` whose other side is the kernel's version for short slices."""
    others = statement.otherwise if isinstance(statement, If) else ()
    return any(isinstance(each, Loop) and each.has_short_slices for each in others)


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, before those inside it."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from walk([*statement.then, *statement.otherwise])
        elif isinstance(statement, Loop):
            yield from walk(statement.body)


def loops_in(loop: Loop) -> list[Loop]:
    """The loops inside a loop, at any depth."""
    return [each for each in walk(loop.body) if isinstance(each, Loop)]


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
        case Loop(counter, _, until, totals):
            last = *([until] if until else []), *(total.operand for total in totals)
            return [counter, *statement.window, *last]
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
        case Store(buffer, value, indices, shape, adds):
            return Store(buffer, new(value), (*map(new, indices),), (*map(new, shape),), adds)
        case Swap():
            return statement
        case If(condition, then, otherwise, is_rare, rule):
            return If(new(condition), inside(then), inside(otherwise), is_rare, rule)
        case Loop(counter, body, until):
            assert not statement.totals
            return replace(
                statement,
                counter=new(counter),
                body=inside(body),
                until=until and new(until),
                window=(*map(new, statement.window),),
            )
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


def expanded_by(block: Block, expand: Callable[[Statement], Block]) -> list[Statement]:
    """The block with each statement replaced by some others, the innermost first."""
    inner = (with_blocks(each, lambda inside: expanded_by(inside, expand)) for each in block)
    return [new for statement in inner for new in expand(statement)]


def nested(counters: Sequence[Node], inside: Block) -> Block:
    """Loops over the counters, the first outermost."""
    for counter in reversed(counters):
        inside = [Loop(counter, inside)]
    return inside


def whole_store(statement: Statement) -> Store | None:
    """The one store of a statement that reaches each element of a buffer, in order."""
    counters = []
    while isinstance(statement, Loop) and len(statement.body) == 1:
        if statement.window or statement.until:
            return None
        counters.append(statement.counter)
        statement = statement.body[0]
    if not isinstance(statement, Store) or [*statement.indices] != counters:
        return None
    places = zip(statement.indices, statement.shape, strict=True)
    return statement if all(index.args[0] is size for index, size in places) else None


def only_fills(statement: Statement) -> bool:
    """Whether all that it does is to store constants."""
    inside = [*walk([statement])]
    stores = (each for each in inside if isinstance(each, Store))
    has_totals = any(isinstance(each, Loop) and each.totals for each in inside)
    return not has_totals and all(each.value.op is Kind.CONST for each in stores)


def read_by(block: Block) -> set[Buffer]:
    """The buffers that a block reads, apart from the kernel's inputs."""
    return {buffer for each in walk(block) for node in operands(each) for buffer, _ in node.reads}


def computed_in(block: Block) -> set[Node]:
    """The values and the counters of a block of the loop IR."""
    statements = [*walk(block)]
    counters = {each.counter for each in statements if isinstance(each, Loop)}
    return counters | {each.node for each in statements if isinstance(each, Let)}


def parts_among(values: set[Node], root: Node) -> set[Node]:
    """Those of a block's values that a node is computed from, itself included."""
    return values.intersection(reachable([root], lambda node: node not in values))


def declared(block: Block) -> set[Buffer]:
    return {statement.buffer for statement in walk(block) if isinstance(statement, Allocate)}


def written(block: Block) -> set[Buffer]:
    """The buffers that a block declares or changes."""
    found: set[Buffer] = set()
    for statement in walk(block):
        if isinstance(statement, Allocate | Store):
            found.add(statement.buffer)
        elif isinstance(statement, Swap):
            found |= {statement.first, statement.second}
    return found
