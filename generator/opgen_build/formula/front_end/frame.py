"""The names of a formula or of one call of a def, and the values that they hold."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from ...diagnostics import AlreadyReportedError, Location, Report, SpecError, suggest
from ...spec import code
from ...spec.document import Text
from ...spec.dtypes import DTYPES
from ...spec.model import OpSpec
from ..arrays.shaping import converted, numeric
from ..arrays.storing import frozen, stored
from ..arrays.values import (
    Array,
    Items,
    Numeric,
    Opaque,
    Tokens,
    Value,
    element_of,
    memory_of,
)
from ..arrays.writer import Draft, Writer
from ..ir.buffers import Buffer, Role
from ..ir.expressions import CONSTANTS
from ..ir.graph import (
    PY_BOOL,
    PY_INT,
    FormulaError,
    Graph,
    Level,
    Node,
    compute_type,
    is_half,
    is_inexact,
    kind_of,
    part_type,
)
from ..ir.kinds import Kind
from ..ir.promotion import cast
from ..ir.sizes import is_known
from ..stability.spellings import Stabilizer
from . import hints
from .names import Flow, Function
from .rewrites.jumps import RESULT
from .vocabulary import BUILT_INS, DTYPE_NAMES


@dataclass
class Context:
    """State shared by a formula and all the formulas inlined into it."""

    writer: Writer
    report: Report
    ops: Mapping[str, OpSpec | None]  # None where the op's own spec is faulty
    calls_op: Callable[[Frame, str, ast.Call], Value]  # these two are in inline.py
    suggests_op: Callable[[Frame, str, ast.Call], str]
    stabilize: Stabilizer
    items: dict[Node, str] = field(default_factory=dict)  # the item type of tuple attributes
    tuples: dict[Node, Array] = field(default_factory=dict)  # those that are used as arrays
    uses: dict[str, Location] = field(default_factory=dict)  # first uses of optional arguments
    inlined: dict[tuple[object, ...], Sequence[Numeric]] = field(default_factory=dict)
    arguments: dict[str, Tokens] = field(default_factory=dict)  # those that may not be written
    row_nodes: set[Node] = field(default_factory=set)  # those known to fit the row form
    named_dtypes: set[str] = field(default_factory=set)  # by `astype` or `dtype=`
    statements_read: int = 0
    rule_depth: int = 0  # how many written `grad`s inside one another become statements
    has_written_grads: bool = False  # whether an inlined op has one
    is_for_derivatives: bool = False  # whether this reading is the one that they are derived from
    has_running_extremes: bool = False  # whether a loop of `y = max(y, ...)` became a reduction

    @property
    def graph(self) -> Graph:
        return self.writer.graph


@dataclass
class Binding:
    """A name's value. That is computed where it is used, unless it must be stored at `place`."""

    value: Value
    place: Draft
    depth: int  # how many branches and loops were open there
    owns: bool = False  # whether writes to the name go straight to the value's buffer
    is_lent: bool = False  # whether that buffer is the caller's, who has checked the writes
    subscripts: set[ast.expr] = field(default_factory=set)  # those that have read it


@dataclass(frozen=True, eq=False)
class Closure(Opaque):
    node: Function
    frame: Frame
    defaults: Mapping[str, Binding]
    own_names: Mapping[str, Binding]  # the variables of the generators that it was written in

    @cached_property  # a default may be a closure, whose defaults are closures in turn
    def memory(self) -> Tokens:
        return frozenset().union(*(memory_of(each.value) for each in self.defaults.values()))


def typed(graph: Graph, node: Node, dtype: str) -> Node:
    """Gives a host value the type nearest to `dtype` that loses nothing. Tensors are unchanged."""
    if node.level > Level.HOST:
        return node
    if node.type == PY_BOOL or (node.type == PY_INT and dtype in DTYPES and kind_of(dtype) in "iu"):
        return cast(graph, node, compute_type(dtype) if node.type == PY_INT else "bool")
    is_whole = node.type == PY_INT and dtype not in DTYPES
    return cast(
        graph,
        node,
        "int64" if is_whole else "float64" if part_type(dtype) == "float64" else graph.real,
    )


def rounded(graph: Graph, node: Node, dtype: str) -> Node:
    """What a return of `dtype` holds once `node` is assigned to it."""
    if is_half(dtype):
        return graph.node(Kind.NARROW, (cast(graph, node, graph.real),), graph.real, value=dtype)
    if is_inexact(dtype):
        return cast(graph, cast(graph, node, dtype), graph.own_type(dtype))
    return cast(graph, typed(graph, node, dtype), dtype)


def flag_of(name: str) -> str:
    """The hidden name that says whether `name` has a value, where that depends on the path."""
    return f"{name} is set"


class Frame(ABC):
    def __init__(self, context: Context, op: OpSpec, text: Text | None, flow: Flow) -> None:
        """The array functions have no `text`, so that their faults point at the call."""
        self.context, self.writer, self.graph = context, context.writer, context.graph
        self.op, self.text, self.flow = op, text, flow
        self.names: dict[str, Binding] = {}
        self.outside: dict[str, Binding] | None = None  # in a generator: the names around it
        self.parent: Frame | None = None  # where a def was written
        self.caller: Frame | None = None
        self.return_dtypes: dict[str, str] = {}
        self.targets: dict[str, ast.expr] = {}  # where each name was last assigned
        # What was assigned to a return, by the cast value. The engine casts results by itself.
        self.unrounded: dict[tuple[str, Node], Node] = {}
        self.failed: set[str] = set()  # the names that a faulty statement assigns
        self.finished: set[str] = set()  # the variables of loops that have run to their end
        self.live: frozenset[str] = frozenset()  # after the statement that is being read
        self.held: list[Binding] = []  # values with no name, such as what a loop runs over
        # In a loop, faults wait here: they may go once its variables have their types and ranks.
        self.postponed: list[Exception] | None = None
        self.loans: dict[ast.expr, Collection[str]] = {}  # a call, and the parameters it may write
        self.is_in_index = False

    @abstractmethod
    def value(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, statements: Sequence[ast.stmt]) -> None: ...

    @abstractmethod
    def call(
        self,
        function: Closure | str,
        args: Sequence[Value],
        keywords: Mapping[str, Value],
        lent: Collection[str] = (),
    ) -> Value:
        """Calls a def, or the array function of that name. A def may write to what is `lent`."""

    @abstractmethod
    def operate(self, name: str, values: Sequence[Value]) -> Value:
        """The result of an operator, by the name of its function."""

    def test(self, node: ast.expr) -> Value:
        """The value of a condition, of which only the truth counts."""
        return self.value(node)

    @abstractmethod
    def library_function(self, node: Function) -> Closure: ...

    @abstractmethod
    def numeric(self, value: Value) -> Numeric:
        """A value as a scalar or an array."""

    def fault(self, node: ast.AST, message: str, hint: str) -> SpecError | FormulaError:
        return (
            code.fault(self.text, node, message, hint) if self.text else FormulaError(message, hint)
        )

    def binding(self, value: Value, owns: bool = False) -> Binding:
        place: Draft = []
        self.writer.emit(place)
        return Binding(value, place, len(self.writer.conditions), owns)

    def bind(self, name: str, value: Value, owns: bool = False) -> None:
        self.names[name] = self.binding(value, owns and isinstance(value, Array))

    def assign(self, name: str, value: Value) -> None:
        """Binds a name as an assignment does. A return's value is cast to its dtype."""
        if self.return_dtypes.get(name) in DTYPES:
            value = converted(self.writer, self.numeric(value), partial(self.fitted, name))
        self.bind(name, value)
        self.mark_as_set(name)

    def mark_as_set(self, name: str) -> None:
        self.failed.discard(name)
        self.finished.discard(name)
        if flag_of(name) in self.names:
            self.bind(flag_of(name), self.graph.literal(True))

    def fitted(self, name: str, node: Node) -> Node:
        """An element for a return. One of 16 bits that is built up is rounded only at the end."""
        dtype = self.return_dtypes[name]
        waits = name in self.flow.built_up and is_half(dtype)
        result = rounded(self.graph, node, self.graph.real if waits else dtype)
        self.unrounded[name, result] = node
        return result

    @contextmanager
    def local_names(self) -> Iterator[None]:
        outer = dict(self.names), set(self.finished), self.outside
        self.outside = outer[0] if self.outside is None else self.outside
        try:
            yield
        finally:
            self.names, self.finished, self.outside = outer

    @contextmanager
    def as_seen_by(self, closure: Closure) -> Iterator[None]:
        """The names that a def of this frame sees, without those of a generator that calls it."""
        outer = self.names
        self.names = {**(outer if self.outside is None else self.outside), **closure.own_names}
        try:
            yield
        finally:
            self.names = outer

    @contextmanager
    def holding(self, bindings: Sequence[Binding]) -> Iterator[None]:
        outer, self.held = self.held, [*self.held, *bindings]
        try:
            yield
        finally:
            self.held = outer

    def bind_local(self, name: str, value: Value) -> None:
        self.bind(name, value)
        self.finished.discard(name)
        self.names.pop(flag_of(name), None)

    def home_of(self, name: str) -> Frame | None:
        """The frame in which a name has a value."""
        flag = self.names.get(flag_of(name))
        if name in self.names and not (
            flag and isinstance(flag.value, Node) and is_known(flag.value, False)
        ):
            return self
        is_own = name in self.flow.assigned and name not in self.flow.live_first
        return self.parent.home_of(name) if self.parent and not is_own else None

    def store_early(self, binding: Binding, name: str, only_if_stale: bool = False) -> None:
        """Computes a value back where it was assigned."""
        writer = self.writer

        def kept(value: Value) -> Value:
            if only_if_stale and not writer.is_stale(value):
                return value
            if isinstance(value, Items):
                return replace(value, values=tuple(map(kept, value.values)))
            return frozen(writer, numeric(writer, value), name)

        with writer.writing(binding.place), writer.bounds.assuming([], alone=True):
            binding.value = kept(binding.value)

    def current(self, binding: Binding, name: str = "t") -> Value:
        value = binding.value
        if binding.owns and isinstance(value, Array) and value.buffer:
            element = element_of(self.writer.contents(value.buffer, value.shape))
            return replace(value, element=self.writer.like(element, value.element))
        if self.writer.is_stale(value):
            self.store_early(binding, name, only_if_stale=True)
        return binding.value

    def lookup(self, name: str) -> Value:
        if name in self.failed or (self.parent and name in self.parent.failed):
            raise AlreadyReportedError
        if (home := self.home_of(name)) is None:
            return self.undefined(name)
        if home.return_dtypes.get(name, "bool") not in DTYPES and name in home.targets:
            message = f"'{name}' takes its dtype from an attribute, so it cannot be read back"
            raise FormulaError(message, "compute a temporary, and assign that to it")
        return home.if_set(name, home.current(home.names[name], name))

    def if_set(self, name: str, value: Value) -> Value:
        """The value of a name, which raises if the path that was taken did not assign it."""
        flag = self.current(self.names[flag_of(name)]) if flag_of(name) in self.names else None
        if not isinstance(flag, Node) or is_known(flag, True):
            return value
        writer, label = self.writer, f"'{name}'" if name.isidentifier() else name
        is_unset = writer.apply("logical_not", [flag])
        checks = writer.demand(is_unset, lambda: f"a value for {label}", f"{label} has no value")

        def guarded(value: Value) -> Value:
            if isinstance(value, Items):
                return replace(value, values=tuple(map(guarded, value.values)))
            if isinstance(value, Array):
                return replace(
                    value, element=writer.checked(value.element, checks), buffer=None, parts=None
                )
            return writer.checked(value, checks) if isinstance(value, Node) else value

        return guarded(value) if checks else value

    def undefined(self, name: str) -> Value:
        if name in CONSTANTS or name in DTYPE_NAMES:
            return self.graph.literal(CONSTANTS.get(name) or DTYPE_NAMES[name])
        known = [
            each
            for frame in (self, self.parent)
            if frame
            for each in frame.names
            if " " not in each
        ]
        hint = suggest(
            name,
            [*(each for each in known if each != name), *CONSTANTS],
            "assign it above, or add it to args",
        )
        if name in hints.NUMBERS:
            hint = f"assign it above, or write `{hints.NUMBERS[name]}` for the constant"
        elif name in BUILT_INS:
            hint = f"it is a function: write {name}(...)"
        raise FormulaError(f"unknown name '{name}'", hint)

    def others(self, name: str = "", of_callers: bool = True) -> Iterator[tuple[str, Value]]:
        """The values that may be read later, apart from that of `name`, each with its label."""
        for other in sorted(self.live - {name, RESULT}):  # once that is set, a def does no more
            if other in self.names:
                yield f"'{other}'", self.names[other].value
        frame: Frame | None = self
        while frame:
            yield from (
                ("a loop's array or a value on the right", binding.value) for binding in frame.held
            )
            if frame := frame.caller if of_callers else None:
                yield from ((f"'{other}'", binding.value) for other, binding in frame.names.items())

    def check_write(self, name: str, value: Value, only_views: bool = False) -> None:
        """Raises if in Python a write to this value would also change one that is read later."""
        memory, is_lent = memory_of(value), name in self.names and self.names[name].is_lent
        for argument, tokens in () if only_views else self.context.arguments.items():
            if not memory.isdisjoint(tokens):
                hint = f"write `{name} = {name}.copy()` first, or list '{argument}' under rw_write"
                raise FormulaError(f"this would write to the argument '{argument}'", hint)
        for label, other in self.others(name, not is_lent):
            is_spared = only_views and isinstance(other, Array) and not other.is_view
            if not is_spared and not memory.isdisjoint(memory_of(other)):
                message = f"in Python this would also change {label}, which is read later"
                raise FormulaError(
                    message, "write through one name, or to keep them apart use .copy()"
                )

    def can_lend(self, name: str) -> bool:
        """Not if a def also reads the array by this name, and so might not see the writes."""
        value = self.names[name].value if self.home_of(name) is self else None
        return isinstance(value, Array) and not value.is_list and name not in self.flow.enclosed

    def changes(self, statement: ast.stmt) -> tuple[list[str], list[str]]:
        """The names that a whole statement gives new values, and those that it writes into."""
        rebound, changed = self.flow.changes(statement)
        return rebound, [*changed, *filter(self.can_lend, self.flow.lent_in(statement))]

    def own(self, name: str) -> Array:
        """Gives a name's array a buffer that writes can go to."""
        binding = self.names[name]
        array = numeric(self.writer, self.current(binding, name))
        assert isinstance(array, Array)
        if not binding.owns:
            if not _is_temporary(array.buffer):
                array = stored(self.writer, array, name)
            self.bind(name, array, owns=True)
        return array


def _is_temporary(buffer: Buffer | None) -> bool:
    return buffer is not None and buffer.role is Role.TEMPORARY
