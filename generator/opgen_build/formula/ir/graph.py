"""The typed graph that every formula pass works on. Equal subexpressions are one node."""

from __future__ import annotations

import itertools
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

from ... import limits
from .buffers import Buffer, Contents, Role
from .forms import complex_forms
from .functions import ROUNDED, WIDE, Function, Reduction
from .kinds import Kind

# The types of host values, which Python computes. They are weak, as in NumPy 2: beside an array
# they take its dtype, unless they are of a higher kind.
PY_BOOL, PY_INT, PY_FLOAT, PY_OTHER = "py-bool", "py-int", "py-float", "py-other"

FIRST_COUNTER = 1000  # the numbers of indices below this are for axes and reductions

Operation = Kind | Function | Reduction
_T = TypeVar("_T")


class FormulaError(Exception):
    """An error in a formula, with no location yet. A caller that knows the text adds one."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


def too_many_bits() -> FormulaError:
    message = f"the constant has more than {limits.CONSTANT_BITS} bits"
    return FormulaError(message, "no float holds it either; write inf")


class Level(IntEnum):
    """When a value is computed. `Node.indices` says what it varies with inside a slice."""

    HOST = 0  # a Python value, from attributes, dimensions and literals
    UNIFORM = 1  # the same throughout a call
    EACH = 2  # one for each position in the loop dimensions
    ROW = 3  # varies with some index as well, as along the core dimension


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One operation on the values `args`. kinds.py says what `op` can be."""

    id: int
    op: Operation
    args: tuple[Node, ...]
    type: str
    level: Level
    value: object = None
    # Whether it is a wide number: a float with no limit on its range. Values are wide from a call
    # of `_wide` up to one of `_rounded`.
    is_wide: bool = False
    indices: frozenset[int] = frozenset()  # those that it varies with; see indices.py
    reads: frozenset[Contents] = frozenset()  # what it reads of the buffers that can change
    may_fail: bool = False  # whether it comes from a CHECKED node

    @property
    def type_kind(self) -> str:
        return kind_of(self.type)

    @property
    def is_inexact(self) -> bool:
        return is_inexact(self.type)

    @property
    def function(self) -> Function:
        assert isinstance(self.op, Function)
        return self.op

    @property
    def reduction(self) -> Reduction:
        assert isinstance(self.op, Reduction)
        return self.op

    @property
    def number(self) -> int:
        """The index that a POSITION is, or that a reduction runs over."""
        return self.value if isinstance(self.value, int) else 0

    @property
    def contents(self) -> Contents:
        assert self.op is Kind.READ and isinstance(self.value, tuple)
        return self.value

    @property
    def buffer(self) -> Buffer:
        return self.contents[0]

    @property
    def place(self) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
        """The indices and the shape of a READ."""
        return self.args[: len(self.args) // 2], self.args[len(self.args) // 2 :]

    @property
    def cost(self) -> int:
        """About how long it takes in a kernel, in additions."""
        is_costly = isinstance(self.op, Function) and self.level > Level.HOST and not self.on_bits
        return self.function.cost if is_costly else 1

    @property
    def on_bits(self) -> tuple[str, int] | None:
        """The operator and the number, if it shifts or masks an integer by a constant."""
        number = self.args[-1].value if self.args and self.args[-1].op is Kind.CONST else None
        if not isinstance(number, int) or self.level == Level.HOST or self.type_kind not in "iu":
            return None
        if self.op.name in ("left_shift", "right_shift") and 0 <= number < 8 * itemsize(self.type):
            return "<<" if self.op.name == "left_shift" else ">>", number
        if self.op.name in ("floor_divide", "remainder") and number > 0 and number.bit_count() == 1:
            return (
                ("&", number - 1)
                if self.op.name == "remainder"
                else (">>", number.bit_length() - 1)
            )
        return None

    @property
    def slopes(self) -> tuple[str, ...]:
        is_complex = isinstance(self.op, Function) and self.args[0].type_kind == "c"
        return (is_complex and complex_forms.SLOPES.get(self.op.name)) or self.op.slopes

    @property
    def operands(self) -> dict[str, Node]:
        """The operands, keyed `a`, `b` and `c` as in the table of functions."""
        return dict(zip("abc", self.args, strict=False))


def kind_of(dtype: str) -> str:
    """NumPy's letter for a dtype's kind."""
    return "f" if dtype == "bfloat16" else dtype.removeprefix("py-")[0]


def is_inexact(dtype: str) -> bool:
    """Whether it is a float or a complex type, whose values have derivatives."""
    return kind_of(dtype) in "fc"


def part_type(dtype: str) -> str:
    """The type of a value's real part."""
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


def complex_type(real: str) -> str:
    return "complex128" if real == "float64" else "complex64"


def itemsize(dtype: str) -> int:
    return int(dtype.lstrip(string.ascii_letters) or 8) // 8


def is_half(dtype: str) -> bool:
    return dtype in ("float16", "bfloat16")


def compute_type(dtype: str) -> str:
    return "float32" if is_half(dtype) else dtype


@dataclass(frozen=True)
class OpResult:
    """Identifies a return of an inlined op that has a written `grad`.

    Higher derivatives call that op, so that they follow its `grad`. The RULE node's operands are
    the value, whether the call is made, the op's arguments, and whether each of them is given.
    """

    op: str
    format_index: int  # in the op's dtype table
    index: int


@dataclass(frozen=True)
class Rule:
    """A custom derivative, which replaces the chain rule for one value."""

    # Maps a result's cotangent to those of the operands; None where it gives none.
    pull_back: Callable[[Node], Sequence[Node | None]]
    mixes_row: bool  # whether one position's cotangent may reach others in the row
    result: OpResult | None = None


class Graph:
    """The nodes of one formula, for one of its dtype formats."""

    def __init__(self, real: str) -> None:
        self.real = real  # the floating type in which the whole formula computes
        self.has_batches = True  # False if no argument has `...`, so that a call has one slice
        self.as_python = False  # whether its op has that key, and so each tensor its own type
        # The length of the core dimension, if the op has just one. What only runs along it has a
        # short form, the row form: INPUT in place of READ, and reductions with one operand.
        self.size: Node | None = None
        self.arguments: dict[str, Buffer] = {}
        self.substitutions: dict[tuple[object, ...], Node] = {}  # caches those of indices.py
        self.counter_names: dict[int, str] = {}
        self._numbers = itertools.count(FIRST_COUNTER)
        self.optional: set[str] = set()  # arguments that may be None
        # Rule 0, which has no derivative, is for constants.
        self.rules = [Rule(lambda _: [], mixes_row=False)]
        self.sweeps: dict[Node, int] = {}  # caches the sweep counts of sums.py
        # Whether it has a `sum` of computed terms, which must be as accurate as that of a row.
        self.has_exact_sums = False
        self.node_limit = limits.FORMULA_NODES
        self._nodes: dict[tuple[object, ...], Node] = {}

    @property
    def nodes(self) -> Iterable[Node]:
        return self._nodes.values()

    @property
    def is_full(self) -> bool:
        return len(self._nodes) >= self.node_limit

    def node(
        self,
        op: Operation,
        args: Iterable[Node],
        dtype: str,
        level: Level | None = None,
        value: object = None,
    ) -> Node:
        args = tuple(args)
        level = max(arg.level for arg in args) if level is None else level
        key = op, args, dtype, level, repr(value)  # repr tells 0.0 from -0.0, and matches NaN
        if found := self._nodes.get(key):
            return found
        if self.is_full:
            message = f"the formula has more than {limits.FORMULA_NODES:,} operations"
            hint = "split it into several ops, and call those from a numpy body"
            raise FormulaError(message, hint)
        inherits = op is not ROUNDED and any(arg.is_wide for arg in args)
        is_wide = op is WIDE or (inherits and dtype == self.real)
        facts = self._facts(op, args[:1] if op is Kind.RULE else args, level, value)
        found = Node(len(self._nodes), op, args, dtype, level, value, is_wide, *facts)
        return self._nodes.setdefault(key, found)

    def _facts(
        self, op: Operation, args: Sequence[Node], level: Level, value: Any
    ) -> tuple[frozenset[int], frozenset[Contents], bool]:
        """A new node's `indices`, `reads` and `may_fail`. It shares an operand's sets if it can."""
        indices: frozenset[int] = frozenset()
        reads: frozenset[Contents] = frozenset()
        may_fail = op is Kind.CHECKED
        for arg in args:
            indices = arg.indices if indices <= arg.indices else _union(indices, arg.indices)
            reads = arg.reads if reads <= arg.reads else _union(reads, arg.reads)
            may_fail |= arg.may_fail
        if isinstance(op, Function):
            return indices, reads, may_fail
        if isinstance(op, Reduction):
            indices = (args[0].indices - {value or 0}).union(*(arg.indices for arg in args[1:]))
        elif op is Kind.POSITION:
            indices, may_fail = indices | {value or 0}, False
        elif op is Kind.SPREAD or (op is Kind.INPUT and level == Level.ROW):
            indices |= {0}
        if op is Kind.READ or (op is Kind.INPUT and value in self.arguments):
            contents = value if op is Kind.READ else (self.arguments[value], 0)
            reads |= {contents} if contents[0].role is not Role.INPUT else set()
        return indices, reads, may_fail

    def buffer(self, name: str, dtype: str, rank: int) -> Buffer:
        return Buffer(self.new_number(), name, dtype, rank)

    def argument(self, tensor: Node) -> Buffer:
        """The buffer that an INPUT reads. One for a cotangent is made when it is first needed."""
        name = str(tensor.value)
        if name not in self.arguments:
            self.arguments[name] = self.buffer(name, tensor.type, len(tensor.indices))
            self.arguments[name].role = Role.INPUT
        return self.arguments[name]

    def position(self, number: int, extent: Node) -> Node:
        return self.node(Kind.POSITION, (extent,), "int64", Level.ROW, number or None)

    def new_number(self) -> int:
        """A number for a buffer or a counter. Each is higher than all before it."""
        return next(self._numbers)

    def counter(self, extent: Node, name: str = "") -> Node:
        """A new index for a loop or a generator, which an author may have named."""
        self.counter_names[number := self.new_number()] = name
        return self.position(number, extent)

    def _is_row(self, index: Node) -> bool:
        return index.op is Kind.POSITION and not index.number and index.args[0] is self.size

    def read(self, contents: Contents, indices: Sequence[Node], shape: Sequence[Node]) -> Node:
        buffer, version = contents
        is_passed = self.arguments.get(buffer.name) is buffer and not version
        is_row = [*shape] == [self.size] and self._is_row(indices[0])
        if is_passed and (is_row or not buffer.rank):
            return self.input(buffer.name, buffer.type, is_row)
        level = max([Level.EACH, *(arg.level for arg in (*indices, *shape))])
        return self.node(Kind.READ, (*indices, *shape), buffer.type, level, contents)

    def own_type(self, dtype: str) -> str:
        """The type in which the formula has a tensor that is declared with `dtype`."""
        if self.as_python:
            return compute_type(dtype)
        return {"f": self.real, "c": complex_type(self.real)}.get(kind_of(dtype), dtype)

    def wider(self, dtype: str) -> str:
        """The type in which a derivative of such values is computed."""
        if part_type(dtype) == "float64":
            return dtype
        return complex_type(self.real) if kind_of(dtype) == "c" else self.real

    def reduction(self, op: Reduction, operand: Node, index: Node) -> Node:
        """The reduction over `index`, a POSITION. See also `reduced` in indices.py."""
        varies = operand.indices - {index.number} or index.args[0].indices
        if self._is_row(index) and not varies:
            return self.node(op, (self.spread(operand),), operand.type, Level.EACH)
        level = Level.ROW if varies else Level.EACH
        return self.node(op, (operand, index.args[0]), operand.type, level, index.number)

    def extent_of(self, reduction: Node) -> Node:
        extent = reduction.args[1] if reduction.args[1:] else self.size
        assert extent is not None
        return extent

    def reduced_like(self, model: Node, op: Reduction, operand: Node) -> Node:
        """A reduction over the same index as the reduction `model`."""
        return self.reduction(op, operand, self.position(model.number, self.extent_of(model)))

    def literal(self, value: object) -> Node:
        if isinstance(value, complex):  # only kernels compute with these
            return self.const(value, complex_type(self.real))
        if isinstance(value, int) and value.bit_length() > limits.CONSTANT_BITS:
            raise too_many_bits()
        dtype = {bool: PY_BOOL, int: PY_INT, float: PY_FLOAT}.get(type(value), PY_OTHER)
        return self.node(Kind.LITERAL, (), dtype, Level.HOST, value)

    def const(self, value: complex, dtype: str) -> Node:
        if not isinstance(value, complex):
            value = (float if is_inexact(dtype) else bool if dtype == "bool" else int)(value)
        return self.node(Kind.CONST, (), dtype, Level.UNIFORM, value)

    def input(self, name: str, dtype: str, is_row: bool) -> Node:
        """The node for an input tensor. Every float input has the formula's floating type."""
        level = Level.ROW if is_row else Level.EACH
        return self.node(Kind.INPUT, (), self.own_type(dtype), level, name)

    def spread(self, node: Node) -> Node:
        if node.level == Level.ROW or self.size is None:
            return node
        return self.node(Kind.SPREAD, (node, self.size), node.type, Level.ROW)

    def ruled(self, value: Node, operands: Iterable[Node], rule: Rule) -> Node:
        self.rules.append(rule)
        return self.node(
            Kind.RULE, (value, *operands), value.type, value.level, len(self.rules) - 1
        )

    def constant(self, value: Node) -> Node:
        """The same value, with no derivative."""
        return self.node(Kind.RULE, (value,), value.type, value=0)

    def rule_of(self, node: Node) -> Rule | None:
        return self.rules[node.value] if node.op is Kind.RULE and type(node.value) is int else None

    def is_given(self, node: Node) -> Node:
        if node.op is Kind.LITERAL:
            return self.literal(node.value is not None)
        if name := self.optional_name(node):
            return self.node(Kind.GIVEN, (), PY_BOOL, Level.HOST, name)
        return self.literal(True)

    def optional_name(self, node: Node) -> str:
        """The name of the optional argument that a node reads, if it reads one."""
        is_read = node.op is Kind.READ and node.buffer.role is Role.INPUT
        name = node.buffer.name if is_read else node.op in (Kind.INPUT, Kind.NAME) and node.value
        return str(name) if name in self.optional else ""

    def with_args(self, node: Node, args: Iterable[Node]) -> Node:
        return self.node(node.op, args, node.type, node.level, node.value)


def _union(a: frozenset[_T], b: frozenset[_T]) -> frozenset[_T]:
    return a if b <= a else a | b


def is_reduction(node: Node) -> bool:
    return isinstance(node.op, Reduction)


def reachable(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda _: False) -> list[Node]:
    """The nodes that `roots` depend on, with each operand before its users.

    The roots are included. The operands of `stop` nodes are not visited.
    """
    seen = set(roots)
    pending = list(seen)
    while pending:
        node = pending.pop()
        if not stop(node):
            fresh = {arg for arg in node.args if arg not in seen}
            seen |= fresh
            pending += fresh
    return sorted(seen, key=lambda node: node.id)


def names_in(nodes: Iterable[Node]) -> set[Node]:
    """The dimensions and attributes that some values depend on."""
    return {node for node in reachable(nodes) if node.op is Kind.NAME}


def depends_on_data(nodes: Iterable[Node]) -> bool:
    """Whether any of these lengths comes from reading an array or a variable.

    A branch may be there to limit such a length, so what has one must stay inside it.
    """
    return any(node.op is Kind.READ for node in reachable(nodes))


def reduced_lengths(root: Node) -> list[Node]:
    """The extents of the reductions in a value of a formula with loops."""
    return [node.args[1] for node in reachable([root]) if is_reduction(node)]


def joined_by(root: Node, joint: Operation) -> list[Node]:
    """The parts that one operation joins, as `a`, `b` and `c` of `a or b or c`."""
    return [node for node in reachable([root], lambda n: n.op is not joint) if node.op is not joint]


def rewrite(
    roots: Sequence[Node],
    rebuild: Callable[[Node, list[Node]], Node],
    done: dict[Node, Node] | None = None,
) -> list[Node]:
    """Rebuilds every node from its rebuilt operands. `done` keeps the results for another call."""
    new = {} if done is None else done
    for node in reachable(roots, new.__contains__):
        if node not in new:
            new[node] = rebuild(node, [new[arg] for arg in node.args])
    return [new[root] for root in roots]


def replaced(graph: Graph, roots: Sequence[Node], new: Mapping[Node, Node]) -> list[Node]:
    return rewrite(roots, lambda node, args: new.get(node) or graph.with_args(node, args))


@dataclass(frozen=True)
class Program:
    graph: Graph
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]  # of level ROW where the return has the core dimension
    # Conditions that Python checks before the kernel runs, such as those of inlined ops, each with
    # its text.
    checks: tuple[tuple[Node, str], ...] = ()
