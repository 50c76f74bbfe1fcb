"""What an expression of a formula can be, while it is compiled. A scalar is a plain node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ... import limits
from ..ir.buffers import Buffer
from ..ir.graph import FormulaError, Graph, Node
from ..ir.kinds import Kind

# Names the memory that Python would keep a value in. Two values that share a token may overlap.
Tokens = frozenset[object]


def new_memory() -> Tokens:
    return frozenset([object()])


@dataclass(frozen=True, eq=False)
class Array:
    """An array as a rule for any one of its elements, so that nothing is stored until it must be.

    `element` varies with the indices of the axes, which are numbered from 0, the last one first.
    """

    shape: tuple[Node, ...]
    element: Node
    memory: Tokens = field(default_factory=new_memory)
    is_view: bool = False  # whether `a += 1` would change another array in Python
    is_list: bool = False  # whether Python has it as a list or a range, with their + and *
    buffer: Buffer | None = None  # set if it is the whole of that buffer
    # If it is a concatenation: the axis and the parts, which can each be stored by a plain loop.
    parts: tuple[int, tuple[Array, ...]] | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True, eq=False)
class Items:
    """A tuple or a list that is written out."""

    values: tuple[Value, ...]
    is_list: bool = False
    memory: Tokens = field(default_factory=new_memory)
    refusal: FormulaError | None = None  # if it may not be used as an array
    size: int = field(init=False)  # its items at all depths, which each `t = t, t` doubles

    def __post_init__(self) -> None:
        inner = sum(each.size for each in self.values if isinstance(each, Items))
        object.__setattr__(self, "size", check_item_count(len(self.values) + inner))


def check_item_count(count: int) -> int:
    if count > limits.FORMULA_NODES:
        message = f"a list has more than {limits.FORMULA_NODES:,} items"
        raise FormulaError(message, "make an array, as with full(n, value)")
    return count


@dataclass(frozen=True, eq=False)
class Selection:
    """The items of `x[mask]` or of a generator, which can be reduced without being gathered.

    Each of `steps` is a counter to run over, or a condition to meet, the outermost first.
    """

    steps: tuple[Node, ...]
    item: Node | Array


class Opaque:
    """A value that only the front end can look into, such as a function."""

    @property
    def memory(self) -> Tokens:
        return frozenset()


Value = Node | Array | Items | Selection | Opaque
Numeric = Node | Array


def shape_of(value: Numeric) -> tuple[Node, ...]:
    return value.shape if isinstance(value, Array) else ()


def element_of(value: Numeric) -> Node:
    return value.element if isinstance(value, Array) else value


def shaped(shape: tuple[Node, ...], element: Node) -> Numeric:
    return Array(shape, element) if shape else element


def is_counter(step: Node) -> bool:
    return step.op is Kind.POSITION


def is_literal(value: Value | None) -> bool:
    return isinstance(value, Node) and value.op is Kind.LITERAL


def nodes_in(value: Value) -> Iterator[Node]:
    match value:
        case Node():
            yield value
        case Array(shape, element):
            yield from (*shape, element)
        case Items(values):
            yield from (node for each in values for node in nodes_in(each))
        case Selection(steps, item):
            yield from (*steps, *nodes_in(item))


def memory_of(value: Value) -> Tokens:
    if isinstance(value, Items):
        return value.memory.union(*map(memory_of, value.values))
    if isinstance(value, Node) and isinstance(value.value, frozenset):
        return value.value
    return value.memory if isinstance(value, Array | Opaque) else frozenset()


def viewing(graph: Graph, element: Node, memory: Tokens) -> Node:
    """A scalar that NumPy has as a view with no axes, such as `x[..., 0]`.

    It is a cast to its own type, which carries the memory that it shares.
    """
    return graph.node(Kind.CAST, (element,), element.type, value=memory)


def is_view(value: Value) -> bool:
    """Whether `a += 1` would change another array in Python."""
    if isinstance(value, Array):
        return value.is_view
    return isinstance(value, Node) and bool(memory_of(value))


def unviewed(node: Node) -> Node:
    return node.args[0] if memory_of(node) else node


def not_a_number() -> FormulaError:
    return FormulaError("a function is used as a number", "call it, as in f(x)")
