"""What the parts of the C writer share: where in a kernel it is, and the ways back into it."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.kinds import Kind
from ...ir.statements import Block, If, Let, Loop, LoopProgram, walk
from ...scheduling.tiles import repeats_unless
from ..c_functions import Nest
from .c_copies import Axes, Code, Work
from .c_lanes import LaneValues
from .c_totals import Accumulator, unfolded_source


class Writing(ABC):
    def __init__(self, program: LoopProgram) -> None:
        self.values = LaneValues(program.bounds, program.is_derivative)
        self.slots = {port: at for at, port in enumerate(program.ports)}
        statements = [*walk(program.body)]
        lets = [each.node for each in statements if isinstance(each, Let)]
        self.values.jumps = {each.condition for each in statements if isinstance(each, If)}
        # A `break` is a choice of the truth that ends its loop.
        self.values.jumps |= {n.args[0] for n in lets if (n.op, n.type) == (Kind.WHERE, "bool")}
        self.read = {node.buffer for node in lets if node.op is Kind.READ}
        # The ports that a call may have all slices add to.
        self.gradients = {p for p in self.slots if p.loops and program.is_derivative} - self.read
        self.functions: list[Nest] = []
        self.on_heap: dict[str, None] = {}  # the current function's temporary arrays
        self.short_extents: list[Node] = []  # those that a branch has found to be short
        self.known_extent: Node | None = None  # one of those, where it is a constant in C
        self.short_rows: dict[Buffer, tuple[str, str]] = {}  # each one's name, and its counter
        self.is_in_rows = False  # whether steps run side by side here, so that threads cannot
        self.skipping: dict[int, str] = {}  # by a branch's id: the test of a row that may take it
        self.is_in_recurrence = False  # whether the nearest loop around takes its steps in order
        self.in_band: Node | None = None  # the counter of a loop that runs in bands
        self.outer_totals: dict[Buffer, Accumulator] = {}  # by the sum whose lanes each takes
        self.around: list[Loop] = []  # the loops that are open, the outermost first
        self.graph, self.numbers = program.graph, itertools.count()

    @contextmanager
    def function(self, head: str, fuel: str, last: Sequence[str] = ()) -> Iterator[Code]:
        outer, self.on_heap, body = self.on_heap, {}, Code()
        yield body
        first = ["const char *outcome = OG_DONE;", f"int64_t fuel = {fuel};"]
        first.append("const ptrdiff_t distance __attribute__((unused)) = tile->distance;")
        first += ["OG_READ_HALVES;"] * bool(self.values.halves)
        first += (f"og_memory {name}_memory = {{0}};" for name in self.on_heap)
        freed = (f"og_free(tile, {name}_memory);" for name in self.on_heap)
        self.functions.append(
            Nest(head, [*first, Nest("{", body), "done:", *freed, *last, "return outcome;"])
        )
        self.on_heap = outer

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = dict(self.values.declared)
        yield
        self.values.declared = outer

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        self.around.append(loop)
        yield
        self.around.pop()

    @contextmanager
    def side_by_side(self, copies: Axes) -> Iterator[None]:
        outer, self.values.copies = self.values.copies, copies
        with self.scope():
            yield
        self.values.copies = outer

    @contextmanager
    def masked(self) -> Iterator[str]:
        outer, self.values.mask = self.values.mask, f"mask{next(self.numbers)}"
        yield self.values.mask
        self.values.mask = outer

    def accumulators(self, loop: Loop, parts: str = "") -> list[Accumulator]:
        """Each goes to its variable, or to its array among a chunk's `parts`."""
        values, found = self.values, []
        for at, total in enumerate(loop.totals):
            result = f"{parts}_{at}[chunk]" if parts else values.name(total.variable)
            found.append(own := Accumulator(values, total, result, next(self.numbers)))
            own.outer = self.outer_totals.get(total.variable)
            if total.operand.op is Kind.READ:
                self.outer_totals.pop(total.operand.buffer, None)  # of another version of the loop
            if source := unfolded_source(loop, total):
                own.takes_lanes, self.outer_totals[source] = True, own
        return found

    def may_repeat(self, loop: Loop) -> str:
        """In C, whether a step of an independent loop may run twice."""
        if (choices := repeats_unless(loop)) is None:
            return "0"
        tests = (f"!{self.values.name(each)}" for each in sorted(choices, key=lambda n: n.id))
        return " && ".join(tests) or "1"

    def ends(self, loop: Loop) -> tuple[str, str]:
        if loop.counter is self.in_band:
            return "band", "band_end"
        if loop.window:
            return self.values.name(loop.window[0]), self.values.name(loop.window[1])
        return "0", self.values.name(loop.extent)

    @abstractmethod
    def block(self, block: Block) -> Code: ...

    @abstractmethod
    def steps(
        self,
        loop: Loop,
        first: Sequence[Work] = (),
        last: Callable[[], list[Work]] = list,
        spends_fuel: bool = True,
    ) -> Code: ...

    @abstractmethod
    def whole_loop(self, loop: Loop) -> Code: ...

    @abstractmethod
    def loop(self, loop: Loop, first: str, last: str, parts: str = "") -> Code: ...

    @abstractmethod
    def on_vectors(
        self, loop: Loop, first: str, last: str, totals: Sequence[Accumulator]
    ) -> Code: ...
