"""Collects a formula's statements, and knows what holds at the place that is being compiled."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from ... import limits
from ..ir import builder
from ..ir.bounds import DIVISIONS, Bounds
from ..ir.buffers import Buffer
from ..ir.expressions import Arithmetic
from ..ir.graph import PY_BOOL, PY_FLOAT, PY_INT, FormulaError, Graph, Level, Node, kind_of
from ..ir.kinds import Fault, Kind, as_fault_text
from ..ir.promotion import (
    MIXED,
    WEAK,
    cast,
    holds,
    integer_range,
    is_weak,
    mark_of,
    marked,
    unmarked,
)
from ..ir.sizes import Sizes
from ..ir.statements import Allocate, Fail, If, Statement, Store
from .values import Array, Numeric, Value, nodes_in

# Statements, among which an inner list is a place that can still be filled.
Draft: TypeAlias = list["Statement | Draft"]
_DEFAULT_TYPES = {PY_BOOL: "bool", PY_INT: "int64"}


def finished(draft: Draft) -> list[Statement]:
    return [s for part in draft for s in (finished(part) if isinstance(part, list) else [part])]


class Check(NamedTuple):
    """An error that is raised only if the value that it is attached to is used."""

    fails: Node
    numbers: tuple[Node, ...]
    fault: Fault


class Writer(Arithmetic):
    def __init__(self, graph: Graph, describe: Callable[[Node], str]) -> None:
        """`describe` gives a size as an author would write it."""
        super().__init__(graph)
        self.describe = describe
        self.bounds = Bounds()
        self.sizes = Sizes(graph, self.bounds)
        self.dimensions: list[Node] = []  # the op's named dimensions
        self.draft: Draft = []
        self.versions: dict[Buffer, int] = {}
        self.conditions: tuple[tuple[Node, bool], ...] = ()  # of the open branches and loops
        self.checks: list[tuple[Node, str]] = []  # what Python checks before the kernel runs
        self.certain: set[Node] = set()  # the host values that Python computes in any case
        # The source text that is being compiled, the name of its file, and its line there.
        self.place: Callable[[], tuple[str, str, int]] = lambda: ("", "", 0)
        self.follows_python = False  # whether this text is that of an op with `as_python`
        self._writes = itertools.count(1)
        self._depth = 0

    def apply(self, name: str, args: Sequence[Node]) -> Node:
        result = super().apply(name, args)
        if result.level == Level.HOST and not self.is_masked:
            self.certain.add(result)
        if result.op in DIVISIONS and result.type == "int64" and result.indices:
            return self.sizes.index(self.sizes.simplest(result))  # as for `2 * i // 2`
        return result

    def meets_integers(self, operand: Node, operands: Sequence[Node]) -> bool:
        """Not if it is known to fit. Left as it is, it then still helps to prove indices."""
        if not super().meets_integers(operand, operands):
            return False
        is_index = all(each.type in (PY_INT, "int64") for each in operands)
        return not (is_index and max(map(abs, self.bounds.range_of(operand))) < 2**63)

    def strong(self, node: Node) -> Node:
        """The node with a dtype, as an element of an array needs."""
        if node.level > Level.HOST:
            return node
        if node.op is Kind.LITERAL and isinstance(node.value, int) and 2**63 <= node.value < 2**64:
            return cast(self.graph, node, "uint64")
        default = self.graph.real if node.type == PY_FLOAT else "int64"
        return cast(self.graph, node, _DEFAULT_TYPES.get(node.type, default))

    def number(self, node: Node) -> Node:
        """A value that Python would have as a number of its own, and not as NumPy's."""
        return marked(self.graph, node, WEAK) if self.follows_python else node

    def mark_for(self, dtype: str, models: Iterable[Node]) -> str:
        """The mark of a value that may be any of the models."""
        marks = {*map(mark_of, models)} if self.follows_python else {""}
        if marks <= {WEAK} or marks == {""}:
            return "".join(marks)
        return MIXED if kind_of(dtype) in "iu" and dtype != "int64" else ""

    def like(self, node: Node, *models: Node) -> Node:
        return marked(self.graph, node, self.mark_for(node.type, models))

    def fitted(self, node: Node, dtype: str) -> Node:
        """A cast, which raises if a number of Python's is out of an integer type's range."""
        value = unmarked(node)
        if (
            value is node
            or not is_weak(node)
            or value.type_kind != "i"
            or kind_of(dtype) not in "iu"
        ):
            return cast(self.graph, node, dtype)
        if all(holds(dtype, end) for end in self.bounds.range_of(value)):
            return cast(self.graph, value, dtype)
        low, high = integer_range(dtype)
        less = self.sizes.less
        fails = self.sizes.either(less(value, low), less(min(high, 2**63 - 1), value))
        checks = self.check(fails, f"{{}} does not fit in {dtype}", value)
        return self.checked(cast(self.graph, value, dtype), checks)

    def axis(self, number: int, size: Node) -> Node:
        """The index of an array's axis."""
        return self.graph.position(number, size)

    def axes(self, shape: Sequence[Node]) -> list[Node]:
        return [self.axis(len(shape) - 1 - at, size) for at, size in enumerate(shape)]

    def size(self, size: Node) -> Node:
        """The node for an axis of this size. An equal size is the op's own, for the row form."""
        own = self.graph.size
        return own if own and self.bounds.equal(size, own) else self.sizes.simplest(size)

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == limits.BLOCK_DEPTH:
            message = f"loops, branches and calls are nested more than {limits.BLOCK_DEPTH} deep"
            raise FormulaError(message, "join some conditions with `and`, or split the op")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def assuming(self, condition: Node, truth: bool = True) -> Iterator[None]:
        """A branch on a scalar, or the body of a loop if `condition` is its counter."""
        outer = self.conditions
        self.conditions = *outer, (condition, truth)
        test = self.sizes.less(0, condition.args[0]) if condition.op is Kind.POSITION else condition
        try:
            with (
                self.only_if(condition, truth),
                self.bounds.assuming(self.bounds.implied(test, truth)),
            ):
                yield
        finally:
            self.conditions = outer

    @contextmanager
    def writing(self, draft: Draft | None = None) -> Iterator[Draft]:
        """Sends statements to `draft`, or to a new one."""
        outer, self.draft = self.draft, [] if draft is None else draft
        try:
            yield self.draft
        finally:
            self.draft = outer

    def emit(self, *statements: Statement | Draft) -> None:
        self.draft += statements

    def allocate(self, name: str, dtype: str, shape: Sequence[Node] = ()) -> Buffer:
        buffer = self.graph.buffer(name, dtype, len(shape))
        self.emit(Allocate(buffer, tuple(shape)))
        return buffer

    def variable(self, name: str, value: Node) -> Node:
        """Stores a scalar for good, and gives the node that reads it."""
        value = self.strong(value)
        buffer = self.allocate(name, value.type)
        buffer.is_fixed = True
        self.emit(Store(buffer, unmarked(value)))
        return self.like(self.element(buffer), value)

    def lasting(self, size: Node) -> Node:
        """The same size, in a form that no later write changes."""
        is_fixed = all(buffer.is_fixed for buffer, _ in size.reads)
        return size if is_fixed else unmarked(self.variable("size", size))

    def element(
        self, buffer: Buffer, indices: Sequence[Node] = (), shape: Sequence[Node] = ()
    ) -> Node:
        return self.graph.read((buffer, self.versions.get(buffer, 0)), indices, shape)

    def contents(self, buffer: Buffer, shape: Sequence[Node] = ()) -> Numeric:
        element = self.element(buffer, self.axes(shape), shape)
        return Array(tuple(shape), element, buffer=buffer) if shape else element

    def touch(self, buffers: Iterable[Buffer]) -> None:
        """Notes that the buffers may have changed."""
        self.versions.update((buffer, next(self._writes)) for buffer in buffers)

    def is_stale(self, value: Value) -> bool:
        """Whether a value reads something that has been overwritten since."""
        reads = (contents for node in nodes_in(value) for contents in node.reads)
        return any(version != self.versions.get(buffer, 0) for buffer, version in reads)

    def check(
        self, fails: Node, message: str, *numbers: Node, is_index: bool = False
    ) -> list[Check]:
        """The check that raises `message`, with a number for each {}, unless it cannot fail."""
        if fails.op is Kind.LITERAL and not fails.value:
            return []
        source, file, line = self.place()
        place = as_fault_text(f"`{source}` at {file}:")
        fault = Fault(f"{message}, in {place}{{}}", line, is_index)
        return [Check(cast(self.graph, fails, "bool"), (*map(self.sizes.index, numbers),), fault)]

    def checked(self, value: Node, checks: Iterable[Check]) -> Node:
        if unmarked(value) is not value:
            return marked(self.graph, self.checked(unmarked(value), checks), mark_of(value))
        for fails, numbers, fault in checks:
            args = self.strong(value), fails, *numbers
            value = self.graph.node(Kind.CHECKED, args, args[0].type, value=fault)
        return value

    def require(self, test: Node, text: str) -> None:
        """Has Python check a host condition, if this branch is taken. It is a fact from here on."""
        self.bounds.facts += self.bounds.implied(test)
        for guard in self.guards:
            test = builder.where(self.graph, guard, test, self.graph.literal(True))
        self.checks.append((test, text))

    def demand(
        self, fails: Node, wanted: Callable[[], str], message: str, *numbers: Node
    ) -> list[Check]:
        """A condition on sizes. Python checks it where it can, and then says what is `wanted`."""
        if (
            fails.level > Level.HOST
            or self.is_masked
            or (fails.op is Kind.LITERAL and not fails.value)
        ):
            return self.check(fails, message, *numbers)
        self.require(self.apply("logical_not", [fails]), f"{wanted()}, for `{self.place()[0]}`")
        return []

    def raise_now(self, checks: Iterable[Check]) -> None:
        for fails, numbers, fault in checks:
            self.emit(If(fails, [Fail(fault, numbers)], is_rare=True))
