"""Writes the loop IR as a C kernel, with the macros of opgen_loops.h."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import assert_never

from ..ir.buffers import Buffer, Role
from ..ir.graph import Node
from ..ir.kinds import Kind
from ..ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    Store,
    Swap,
    Total,
    is_over_slices,
    walk,
)
from ..scheduling.lanes import Lanes, small_size
from ..scheduling.parallel import copied_sizes, slice_work
from .c_functions import Nest
from .c_kernel import Slot
from .c_lanes import LaneValues, number_type
from .c_totals import Accumulator, Code, SharedSums
from .c_values import c_text, c_type

STAGE = "run_slices"
_SURELY_SHORT = 64  # steps; an innermost loop of at most so many does not look for Ctrl-C


@dataclass(frozen=True)
class CLoopKernel:
    slots: tuple[Slot, ...]
    functions: tuple[Nest, ...] = field(compare=False)  # the last one is called STAGE
    content: str
    flags: str
    math: tuple[str, ...]
    widest: int
    scalars: tuple[Node, ...] = field(compare=False)
    cost: int = 1  # the first scalar says what a slice costs


def emit_c_loops(program: LoopProgram) -> CLoopKernel:
    writer, (work, has_threads) = _Writer(program), slice_work(program.graph, program.body)
    writer.values.scalar(work)
    with writer.function(f"static const char *{STAGE}(const og_tile *tile) {{", "OG_FUEL") as body:
        if steps := [f"tile->step[{at}]" for port, at in writer.slots.items() if not port.loops]:
            one_by_one = f"return og_one_by_one(tile, {STAGE}, {len(program.ports)});"
            body.append(f"if (tile->rows > 1 && ({' | '.join(steps)})) {one_by_one}")
        body += (writer.port(port, "0") for port in program.ports if not port.loops)
        body += writer.block(program.body)
    is_across = any(
        isinstance(s, Loop) and s.simd and is_over_slices(s) for s in walk(program.body)
    )
    flags = [
        "OG_WHOLE_SLICES",
        "OG_LOOPS",
        *["OG_OWN_THREADS"] * has_threads,
        *["OG_ACROSS"] * is_across,
    ]
    lets = (each.node for each in walk(program.body) if isinstance(each, Let))
    unread = {port for port in program.ports if port.role is Role.INPUT}
    unread -= {node.buffer for node in lets if node.op is Kind.READ}
    slots = tuple(
        Slot(port.type, "work" if port in unread else port.role.name.lower(), bool(shape))
        for port, shape in program.ports.items()
    )
    values, functions = writer.values, tuple(writer.functions)
    content = repr((slots, functions, flags))
    return CLoopKernel(
        slots,
        functions,
        content,
        " | ".join(flags),
        (*sorted(values.math),),
        values.widest,
        (*values.scalars,),
    )


class _Writer:
    def __init__(self, program: LoopProgram) -> None:
        self.values, self.slots = LaneValues(), {port: at for at, port in enumerate(program.ports)}
        self.functions: list[Nest] = []
        self.on_heap: dict[str, None] = {}  # the current function's temporary arrays
        self.graph, self.numbers = program.graph, itertools.count()

    @contextmanager
    def function(self, head: str, fuel: str, last: Sequence[str] = ()) -> Iterator[Code]:
        outer, self.on_heap, body = self.on_heap, {}, Code()
        yield body
        first = ["const char *outcome = OG_DONE;", f"int64_t fuel = {fuel};"]
        first += (f"og_memory {name}_memory = {{0}};" for name in self.on_heap)
        freed = (f"og_free(tile, {name}_memory);" for name in self.on_heap)
        self.functions.append(
            Nest(head, [*first, Nest("{", body), "done:", *freed, *last, "return outcome;"])
        )
        self.on_heap = outer

    def port(self, port: Buffer, position: str) -> str:
        kind = c_type(port.type)
        slot = self.slots[port]
        name = self.values.name(port, declares=True)
        address = f"tile->data[{slot}] + {position} * tile->step[{slot}]"
        line = f"{kind} *const {name} = ({kind} *)({address});"
        step = f" const int64_t {name}_step = tile->step[{slot}] / (ptrdiff_t)sizeof({kind});"
        return line + step * self.values.lanes.has_own(port)

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = set(self.values.declared)
        yield
        self.values.declared = outer

    def block(self, block: Block) -> Code:
        return [line for statement in block for line in self.statement(statement)]

    def statement(self, statement: Statement) -> Code:
        values = self.values
        match statement:
            case Let(node):
                return [*values.let(node)]
            case Allocate():
                return self.allocation(statement)
            case Store():
                return [values.store(statement)]
            case Swap(first, second):
                return [f"OG_SWAP({values.name(first)}, {values.name(second)});"]
            case Fail(fault, numbers):
                lane = f"og_first_active({values.active})"
                given = ", ".join(
                    [*(values.lane(each, lane) for each in numbers), "0", "0", "0"][:3]
                )
                return [f"OG_LEAVE(tile->fail({fault.is_index:d}, {c_text(fault.text)}, {given}));"]
            case If():
                return self.branch(statement)
            case Loop():
                with self.scope():
                    if statement.work:
                        return self.shared(statement)
                    return self.loop(statement, *self.ends(statement))
        assert_never(statement)

    def allocation(self, statement: Allocate) -> Code:
        values, buffer = self.values, statement.buffer
        name, kind = values.name(buffer, declares=True), c_type(buffer.type)
        if not statement.shape:
            is_vector = buffer in values.lanes.variables
            kind = values.vector_type(buffer.type) if is_vector else number_type(buffer.type)
            return [f"{kind} {name} = {{0}};"]
        is_own = buffer in values.lanes.arrays
        if size := small_size(statement):
            lines = [f"{kind} {name}[{size}{' * OG_LANES' * is_own}];"]
            return [*lines, *[f"const int64_t {name}_size = {size};"] * is_own]
        self.on_heap[name] = None
        sizes = [*(values.extreme(size, ">") for size in statement.shape), *["OG_LANES"] * is_own]
        room = f"const int64_t {name}_size = {name}_memory.bytes / sizeof({kind}) / OG_LANES;"
        return [f"OG_ALLOCATE({kind}, {name}, {', '.join(sizes)});", *[room] * is_own]

    @contextmanager
    def masked(self) -> Iterator[str]:
        outer, self.values.mask = self.values.mask, f"mask{next(self.numbers)}"
        yield self.values.mask
        self.values.mask = outer

    def branch(self, statement: If) -> Code:
        values, condition = self.values, self.values.name(statement.condition)
        test = "OG_UNLIKELY" * statement.is_rare
        if not values.lanes.differs(statement.condition):
            then = self.side(f"if ({test}({condition})) {{", statement.then)
            otherwise = [self.side("else {", statement.otherwise)] if statement.otherwise else []
            return [then, *otherwise]
        found, active = Code(), values.active
        for sign, side in ("", statement.then), ("~", statement.otherwise):
            if side:
                with self.masked() as mask:
                    found.append(f"const og_bool {mask} = {active} & {sign}{condition};")
                    found.append(self.side(f"if ({test}(og_any({mask}))) {{", side))
        return found

    def side(self, head: str, block: Block) -> Nest:
        with self.scope():
            return Nest(head, self.block(block))

    def steps(self, loop: Loop) -> Code:
        """A loop's body, which has its counter."""
        counter, count = self.values.name(loop.counter), loop.extent.value
        own = [port for port in self.slots if port.loops and is_over_slices(loop)]
        body = [*(self.port(port, counter) for port in own), *self.block(loop.body)]
        is_short = (
            loop.extent.op is Kind.CONST and isinstance(count, int) and count <= _SURELY_SHORT
        )
        if not is_short or any(isinstance(each, Loop) for each in walk(loop.body)):
            body.append("OG_STEP")
        return body

    def accumulator(self, total: Total, result: str = "") -> Accumulator:
        result = result or self.values.name(total.variable)
        return Accumulator(self.values, total, result, next(self.numbers))

    def ends(self, loop: Loop) -> tuple[str, str]:
        if loop.window:
            return self.values.name(loop.window[0]), self.values.name(loop.window[1])
        return "0", self.values.name(loop.extent)

    def loop(self, loop: Loop, first: str, last: str, result: str = "") -> Code:
        """The steps from `first` up to `last`. A total goes to `result`, or to its variable."""
        values, counter = self.values, self.values.name(loop.counter, declares=True)
        if loop.simd:
            values.lanes = Lanes(loop)
            found = self.on_vectors(loop, first, last, result)
            values.lanes = Lanes()
            return found
        if values.lanes.parts_ways(loop):
            return (
                self.in_windows(loop)
                if loop.window or loop.is_reversed
                else self.until_all_end(loop)
            )
        head = f"for (int64_t {counter} = {first}; {counter} < {last}; {counter}++) {{"
        if loop.is_reversed:
            head = f"for (int64_t {counter} = {last}; {counter}-- > {first};) {{"
        body = self.steps(loop)
        if total := loop.total:
            value = values.vector(total.operand)
            return self.accumulator(total, result).in_turn(head, counter, body, value)
        if loop.until:
            body.append(f"if ({values.name(loop.until)}) break;")
        return [Nest(head, body)]

    def on_vectors(self, loop: Loop, first: str, last: str, result: str) -> Code:
        body = [f"const int64_t {self.values.name(loop.counter)} = i;", *self.steps(loop)]
        if total := loop.total:
            value = self.values.vector(total.operand)
            return self.accumulator(total, result).on_vectors(first, last, body, value)
        return [Nest(f"OG_EACH_VECTOR({first}, {last},", body, ")")]

    def until_all_end(self, loop: Loop) -> Code:
        """A loop that ends at another step in each lane."""
        values, counter, active = self.values, self.values.name(loop.counter), self.values.active
        goes_on = f"og_splat_bool({counter} < {values.name(loop.extent)})"
        if values.lanes.differs(loop.extent):
            goes_on = f"OG_TEST({values.vector(loop.extent)} > {counter})"
        with self.masked() as mask:
            start, body = f"og_bool {mask} = {active};", self.steps(loop)
        head = f"for (int64_t {counter} = 0; og_any({mask} &= {goes_on}); {counter}++) {{"
        if total := loop.total:
            accumulator = self.accumulator(total)
            value = accumulator.where(mask, values.vector(total.operand))
            return [start, *accumulator.in_turn(head, counter, body, value)]
        if loop.until:
            body.append(f"{mask} &= ~{values.vector(loop.until)};")
        return [start, Nest(head, body)]

    def in_windows(self, loop: Loop) -> Code:
        """A loop over the steps that any lane takes, so that its counter is the same in each."""
        values, counter, active = self.values, self.values.name(loop.counter), self.values.active
        first, last = loop.window or (self.graph.const(0, "int64"), loop.extent)
        low, high = values.extreme(first, "<"), values.extreme(last, ">")
        here = values.splat(last.type, counter)
        tests = (
            f"OG_TEST({values.vector(end)} {comparison} {here})"
            for end, comparison in ((first, "<="), (last, ">"))
            if values.lanes.differs(end)
        )
        counts = " & ".join([active, *tests])
        with self.masked() as mask:
            body = [f"const og_bool {mask} = {counts};", f"if (!og_any({mask})) continue;"]
            steps: Code = [*body, *self.steps(loop)]
        end = f"{counter}_end"
        head = f"{counter} = {low}, {end} = {high}; {counter} < {end}; {counter}++"
        if loop.is_reversed:
            head = f"{counter} = {high}, {end} = {low}; {counter}-- > {end};"
        return [Nest(f"for (int64_t {head}) {{", steps)]

    def shared(self, loop: Loop) -> Code:
        """A loop that threads can run in chunks. Their totals and sums are then joined in order."""
        assert loop.work is not None
        values, number, total = self.values, next(self.numbers), loop.total
        sizes = {array: values.name(size) for array, size in copied_sizes(loop).items() if size}
        sums = SharedSums(values, loop.shared_sums, sizes, number)
        given, (first, last) = self.outlined(loop, number, sums), self.ends(loop)
        work, unit = values.scalar(loop.work), "OG_LANES" if loop.simd else "1"
        most = f"most{number}" if loop.shared_sums else "OG_MOST_CHUNKS" if total else "0"
        call = f"OG_SHARE(run_chunk{number}, {given}, {first}, {last}, {work}, {unit}, {most});"
        if loop.shared_sums:
            self.on_heap |= dict.fromkeys(sums.copies.values())
            before, chunks = sums.room(f"({last} - {first}) * {work}"), f"chunks{number}"
            return [Nest("{", [*before, f"const int {chunks} = {call}", *sums.joined(chunks)])]
        if not total:
            return [call]
        dtype, parts = total.operand.type, f"parts{number}"
        head = f"for (int at = 0; at < chunks{number}; at++) {{"
        joined = self.accumulator(total).in_turn(
            head, "at", [], values.splat(dtype, f"{parts}[at]")
        )
        room = f"{number_type(dtype)} {parts}[OG_MOST_CHUNKS];"
        return [Nest("{", [room, f"const int chunks{number} = {call}", *joined])]

    def outlined(self, loop: Loop, number: int, sums: SharedSums) -> str:
        """Writes a loop as a function. The result points to the outer values that it reads."""
        values, struct, total = self.values, f"given{number}", loop.total
        outer = values.used, values.declared
        values.used, values.declared = {}, set(sums.names.values())
        head = f"OG_OUTLINE OG_CHUNK(run_chunk{number}) {{"
        with self.function(head, "*fuel_left", ["*fuel_left = fuel;"]) as body:
            steps = self.loop(loop, "first", "last", f"parts{number}[chunk]")
            read, own = values.used, values.used | sums.members
            if total:
                own[f"parts{number}"] = f"{number_type(total.operand.type)} *"
            members = [f"{kind}{name};" for name, kind in own.items()] or ["int none;"]
            self.functions.append(Nest("typedef struct {", members, f"}} {struct};"))
            source = f"((const {struct} *)given)"
            body += (f"{kind}const {name} = {source}->{name};" for name, kind in own.items())
            body += sums.around(steps)
        values.used, values.declared = outer
        values.used |= {name: kind for name, kind in read.items() if name not in values.declared}
        return f"(&({struct}){{{', '.join(own) or '0'}}})"
