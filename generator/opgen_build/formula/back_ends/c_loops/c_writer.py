"""Writes the loop IR as a C kernel, with the macros of opgen_loops.h."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

from ...ir.buffers import Buffer, Role
from ...ir.graph import Node, reachable
from ...ir.kinds import Kind
from ...ir.statements import (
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
    has_short_version,
    is_over_slices,
    loops_in,
    walk,
    written,
)
from ...scheduling.costs import short_extent
from ...scheduling.lanes import Lanes, small_size
from ...scheduling.parallel import slice_work
from ..c_functions import Nest
from ..c_kernel import Slot
from ..c_values import c_text, c_type
from . import (
    c_fuel,
    c_halves,
    c_interleaved,
    c_masks,
    c_prefetch,
    c_rows,
    c_short,
    c_slices,
    c_streams,
    c_threads,
    c_totals,
)
from .c_copies import Axes, Code, Copies, Work, declared, dimensions, for_each, joined, one_by_one
from .c_lanes import number_type
from .c_panels import packed, panels_before
from .c_state import Writing
from .c_stores import mask_of_costly_addition, store_line
from .c_totals import Accumulator

STAGE, HALF_STAGE = "OG_OWN(run_slices)", "OG_OWN(run_halves)"
_FEW, _FEW_STATEMENTS = 8, 40  # a loop of so many steps and statements is unrolled
_MOST_UNROLLED = 250  # statements that a nest may become


@dataclass(frozen=True)
class CLoopKernel:
    slots: tuple[Slot, ...]
    functions: tuple[Nest, ...] = field(compare=False)  # the last one is called STAGE
    content: str
    flags: str
    math: tuple[str, ...]
    widest: int
    scalars: tuple[Node, ...] = field(compare=False)
    transposed: frozenset[str]  # the dtypes for which it calls the package's shared functions
    half_functions: tuple[Nest, ...] = field(compare=False)  # the last one is called HALF_STAGE
    cost: int = 1  # the first scalar says what a slice costs


def _write_stage(writer: Writer, program: LoopProgram, name: str, block: Block) -> None:
    streamed = c_streams.streamed_ports(block)
    writer.values.streams = {port: f"OG_IS_STREAMED({writer.slots[port]})" for port in streamed}
    with writer.function(f"static const char *{name}(const og_tile *tile) {{", "OG_FUEL") as body:
        if steps := [f"tile->step[{at}]" for port, at in writer.slots.items() if not port.loops]:
            one_by_one = f"return og_one_by_one(tile, {name}, {len(program.ports)});"
            body.append(f"if (tile->rows > 1 && ({' | '.join(steps)})) {one_by_one}")
        shared = (port for port in program.ports if not port.loops)
        body += joined((work for port in shared for work in writer.port(port, "0")), ())
        body += writer.block(block)


def _for_halves(program: LoopProgram, plain: Writer) -> Writer:
    """Writes the stage again, for the ports all of whose accesses can convert, if there are any."""
    block = c_halves.for_long_slices(program.body)
    ports = c_halves.half_candidates(program, block)
    while ports:
        writer = Writer(program)
        values, writer.numbers = writer.values, plain.numbers
        values.scalars, values.math = plain.values.scalars, plain.values.math
        values.halves = {port: writer.slots[port] for port in ports}
        _write_stage(writer, program, HALF_STAGE, block)
        if ports.isdisjoint(values.as_floats):
            return writer
        ports -= values.as_floats
    return Writer(program)


def emit_c_loops(program: LoopProgram, with_halves: bool = False) -> CLoopKernel:
    writer, (work, has_threads) = Writer(program), slice_work(program.graph, program.body)
    writer.values.scalar(work)
    _write_stage(writer, program, STAGE, program.body)
    halves = _for_halves(program, writer) if with_halves else Writer(program)
    loops = (each for each in walk(program.body) if isinstance(each, Loop))
    across = [each for each in loops if each.simd and is_over_slices(each)]
    flags = [
        "OG_WHOLE_SLICES",
        "OG_LOOPS",
        *["OG_OWN_THREADS"] * has_threads,
        *["OG_ACROSS"] * bool(across),
        *["OG_LONG_ACROSS"] * any(not each.has_short_slices for each in across),
        *["OG_HALVES * OG_WITH_HALVES"] * bool(halves.functions),
    ]
    unread = {port for port in program.ports if port.role is Role.INPUT} - writer.read
    slots = tuple(
        Slot(
            port.stored_type,
            "work" if port in unread else port.role.name.lower(),
            bool(shape),
            may_be_half=port in halves.values.halves,
        )
        for port, shape in program.ports.items()
    )
    values, functions = writer.values, tuple(writer.functions)
    content = repr((slots, functions, flags, *halves.functions))
    return CLoopKernel(
        slots,
        functions,
        content,
        " | ".join(flags),
        (*sorted(values.math),),
        values.widest,
        (*values.scalars,),
        frozenset(values.transposed),
        (*halves.functions,),
    )


def _parts_ways(lanes: Lanes, statement: Statement) -> bool:
    if isinstance(statement, If):
        return lanes.differs(statement.condition)
    return lanes.parts_ways(statement) if isinstance(statement, Loop) else True


def _unrolled_size(statement: Statement) -> int:
    if not isinstance(statement, Loop):
        return 1
    count = statement.extent.value if statement.extent.op is Kind.CONST else 1
    return int(str(count)) * sum(map(_unrolled_size, statement.body))


class Writer(Writing):
    def address(self, port: Buffer, position: str) -> tuple[str, str]:
        """Where a port's slice starts, and the elements from there to the next one."""
        kind, slot = c_type(port.type), self.slots[port]
        start = f"({kind} *)(tile->data[{slot}] + {position} * tile->step[{slot}])"
        return start, f"tile->step[{slot}] / (ptrdiff_t)sizeof({kind})"

    def port(self, port: Buffer, position: str) -> list[Work]:
        values, (start, step) = self.values, self.address(port, position)
        name = values.declare(port, values.copies)
        found = [declared(f"{c_type(port.type)} *", name, values.copies, start, False)]
        if values.lanes.has_own(port):
            found.append(declared("int64_t", f"{name}_step", (), step))
            if not port.rank:
                found.append(Work(values.copies, [f"OG_FETCH_LATER({values.name(port)});"]))
        return found

    def block(
        self, block: Block, first: Sequence[Work] = (), last: Callable[[], list[Work]] = list
    ) -> Code:
        """Its statements, between the work that comes `first` and `last`."""
        found, works = Code(), [*first]
        stores = Counter(each.buffer for each in block if isinstance(each, Store))
        groups = c_interleaved.groups_in(self, block)
        for at, statement in enumerate(block):
            if isinstance(statement, Allocate) and statement.shape and self.values.copies:
                found += joined(works, self.values.copies)  # it needs the sizes of all copies
                works = []
            if group := groups.get(at):
                works.append(Work(self.axes_of(group[0]), [c_interleaved.stored(self, group)]))
            elif at in groups:
                continue
            elif isinstance(statement, Let | Allocate | Store):
                works += self.work(statement, stores)
            elif self.follows_each_copy(statement):
                with self.side_by_side(()):
                    branch = self.control(statement)
                found += joined([*works, Work(self.values.copies, branch)], self.values.copies)
                works = []
            else:
                found += [*joined(works, self.values.copies), *self.control(statement)]
                works = []
        return found + joined([*works, *last()], self.values.copies)

    def follows_each_copy(self, statement: Statement) -> bool:
        """Whether it is a plain branch that each copy had better take before the next one starts.

        Only one copy's values are then live across it.
        """
        if not isinstance(statement, If) or statement.is_rare or len(self.values.copies) != 1:
            return False
        is_plain = not any(isinstance(each, Loop | Fail) for each in walk([statement]))
        return is_plain and self.values.copies[0].lanes.differs(statement.condition)

    def work(self, statement: Let | Allocate | Store, stores: Counter[Buffer]) -> list[Work]:
        values = self.values
        if isinstance(statement, Let):
            return values.let(statement.node)
        if isinstance(statement, Allocate):
            return [self.allocation(statement)]
        buffer = statement.buffer
        # A sum that waits in a register would miss a second store to its array.
        ways = c_rows.added_for_all_rows, c_rows.added_for_all_slices
        for way in ways if stores[buffer] == 1 else ():
            if works := way(self, statement):
                return works
        if works := c_short.held_in_row(self, statement):
            return works
        line = store_line(values, statement)
        if buffer in self.gradients and (mask := mask_of_costly_addition(values, statement)):
            line = f"if (og_any({mask})) {{ {line} }}"
        return [Work(self.axes_of(statement), [line])]

    def axes_of(self, store: Store) -> Axes:
        """The copies that each make a store of their own."""
        own = self.values.axes(store.buffer)
        return (*(c for c in self.values.copies if c in own or not c.lanes.is_local(store.buffer)),)

    def control(self, statement: Swap | Fail | If | Loop) -> Code:
        """A statement that copies run together, or one by one where they part ways."""
        values = self.values
        apart = tuple(each for each in values.copies if _parts_ways(each.lanes, statement))
        if isinstance(statement, Loop) and c_rows.runs_ragged(self, statement, apart):
            return [Nest("{", [*self.panels(statement), *c_rows.ragged(self, statement)])]
        with self.side_by_side(tuple(each for each in values.copies if each not in apart)):
            match statement:
                case Swap(first, second):
                    found: Code = [f"OG_SWAP({values.name(first)}, {values.name(second)});"]
                case Fail():
                    found = [self.failure(statement)]
                case If():
                    found = self.branch(statement)
                case Loop():
                    found = [*self.panels(statement), *c_short.with_short_rows(self, statement)]
                    found = [Nest("{", found)] if found[1:] else found
                case _:
                    assert_never(statement)
        # Vectors that copies hold in registers must be picked by a constant.
        is_long = not values.lanes.strides and any(isinstance(s, Loop) for s in walk([statement]))
        return (one_by_one if is_long else for_each)(apart, found)

    def failure(self, statement: Fail) -> str:
        values, fault = self.values, statement.fault
        lane = f"og_first_active({values.active})"
        given = [*(values.lane(each, lane) for each in statement.numbers), "0", "0", "0"][:3]
        args = ", ".join([f"{fault.is_index:d}", c_text(fault.text), *given])
        return f"OG_LEAVE(tile->fail({args}));"

    def allocation(self, statement: Allocate) -> Work:
        values, buffer, kind = self.values, statement.buffer, c_type(statement.buffer.type)
        if not statement.shape:
            is_vector = buffer in values.lanes.variables
            kind = values.vector_type(buffer.type) if is_vector else number_type(buffer.type)
            axes = tuple(each for each in values.copies if buffer in each.lanes.variables)
            return declared(kind, values.declare(buffer, axes), axes, f"({kind}){{0}}", False)
        name, is_own = values.declare(buffer, values.copies), buffer in values.lanes.arrays
        if size := small_size(statement):
            copies = dimensions(values.copies)
            lines = [f"OG_ALIGNED {kind} {name}{copies}[{size}{' * OG_LANES' * is_own}];"]
            return Work((), (), [*lines, *[f"const int64_t {name}_size = {size};"] * is_own])
        self.on_heap[name] = None
        sizes = [*(values.extreme(size, ">") for size in statement.shape), *["OG_LANES"] * is_own]
        room = f"const int64_t {name}_size = {name}_memory.bytes / sizeof({kind}) / OG_LANES;"
        if not values.copies:
            return Work((), [f"OG_ALLOCATE({kind}, {name}, {', '.join(sizes)});", *[room] * is_own])
        [(copy, count, _)] = values.copies
        largest = ", ".join(f"OG_AMONG({copy}, {size}, {count}, >)" for size in sizes)
        start = [f"OG_ALLOCATE_COPIES({kind}, {name}, {count}, {largest});"]
        start += [f"const int64_t {name}_size = {name}_part / OG_LANES;"] * is_own
        return Work((), (), start)

    def panels(self, home: Loop) -> Code:
        """Makes the panels that belong before a loop."""
        found, values = Code(), self.values
        for panel, needs in panels_before(home).items():
            values.panels.pop(panel, None)
            sources = [panel.read, home.extent, *panel.conditions]
            if values.axes(panel.read.buffer) or any(map(values.axes, reachable(sources))):
                continue  # each copy would need its own
            name = values.panels[panel] = f"panel{next(self.numbers)}"
            values.declared |= {name + end: () for end in ("", "_pitch", "_rows", "_is_made")}
            self.on_heap[name] = None
            found += packed(values, panel, needs, home, name)
        return found

    def branch(self, statement: If) -> Code:
        values, condition = self.values, self.values.name(statement.condition)
        test = "OG_UNLIKELY" * statement.is_rare
        if id(statement) in self.skipping:
            return c_rows.without_spare_rows(self, statement)
        if not values.lanes.differs(statement.condition):
            outer, extent = self.short_extents, short_extent(statement.condition)
            if extent and self.is_in_rows:  # rows run side by side only if it is not short
                return [self.side("{", statement.otherwise)]
            self.short_extents = [*outer, extent] if extent else outer
            condition = (values.raises if statement.is_rare else values.test)(statement.condition)
            if has_short_version(statement):
                condition = f"OG_IS_OLD || {condition}"
            then = self.side(f"if ({condition}) {{", statement.then)
            self.short_extents = outer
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

    def steps(
        self,
        loop: Loop,
        first: Sequence[Work] = (),
        last: Callable[[], list[Work]] = list,
        spends_fuel: bool = True,
    ) -> Code:
        """A loop's body. Its counter is known, or is declared `first`."""
        values, before, after = self.values, [*first], list[Work]()
        for port in (port for port in self.slots if port.loops and is_over_slices(loop)):
            if port in values.lanes.short_ports:
                place = self.address(port, values.name(loop.counter))
                start, end = c_slices.short_slices(values, port, *place, port in written(loop.body))
                before, after = before + start, after + end
            else:
                before += self.port(port, values.name(loop.counter))
        if loop.simd and is_over_slices(loop):
            start, end = c_slices.windows(values, loop)
            before, after = before + start, after + end
        ahead = partial(c_prefetch.prefetches, self, loop, [*self.around])
        with self.inside(loop):
            body = self.block(loop.body, before, lambda: [*last(), *after, *ahead()])
        is_free = c_fuel.needs_none(loop, self.around) or (self.is_unrolled(loop) and not loop.simd)
        return [*body, "OG_STEP"] if spends_fuel and not is_free else body

    def whole_loop(self, loop: Loop) -> Code:
        if loop.work and not self.is_in_rows:
            return c_threads.shared(self, loop)
        return self.loop(loop, *self.ends(loop))

    def loop(self, loop: Loop, first: str, last: str, parts: str = "") -> Code:
        """The steps from `first` up to `last`."""
        values = self.values
        if loop.simd:
            values.lanes = Lanes(loop)
            found = c_short.for_each_size(self, loop, first, last, parts)
            values.lanes, values.windows = Lanes(), {}
            return found
        counter = values.declare(loop.counter)
        if values.lanes.parts_ways(loop):
            is_free = loop.window or loop.is_reversed
            return c_masks.in_windows(self, loop) if is_free else c_masks.until_all_end(self, loop)
        is_unrolled = self.is_unrolled(loop) and (first, last) == self.ends(loop)
        head = "OG_UNROLLED " * is_unrolled + c_slices.loop_head(loop, counter, first, last)
        if totals := self.accumulators(loop, parts):
            body = self.steps(loop, last=lambda: [each.step() for each in totals])
            if is_unrolled:
                return c_totals.in_one_block(totals, head, body)
            return c_totals.in_turn(totals, counter, (first, last), body)
        if loop.together > 1 and not self.is_in_rows:
            return c_rows.in_bands(self, loop, first, last)
        if not is_unrolled and (found := c_slices.in_sweeps(self, loop, first, last)):
            return found
        is_cut = c_fuel.suits_stretches(loop, self.around) and not is_unrolled
        outer, self.is_in_recurrence = self.is_in_recurrence, not loop.is_independent
        body = self.steps(loop, spends_fuel=not (is_cut or loop.until))
        self.is_in_recurrence = outer
        if is_cut:
            head = c_slices.loop_head(loop, counter, "block", "end")
            return [c_fuel.in_stretches(Nest(head, body), first, last)]
        if loop.until:
            body += f"if ({values.name(loop.until)}) break;", "OG_STEP"
        return [Nest(head, body)]

    def is_unrolled(self, loop: Loop) -> bool:
        """Whether a loop is innermost or nearly so, and the C compiler knows it to be short."""
        count = loop.extent.value if loop.extent.op is Kind.CONST else None
        is_short = loop.extent is self.known_extent or (isinstance(count, int) and count <= _FEW)
        inner = (each for each in loop.body if isinstance(each, Loop))
        is_light = sum(1 for _ in walk(loop.body)) <= _FEW_STATEMENTS
        is_light = is_light and _unrolled_size(loop) <= _MOST_UNROLLED
        return is_short and is_light and not loop.window and all(map(self.is_unrolled, inner))

    def on_vectors(self, loop: Loop, first: str, last: str, totals: Sequence[Accumulator]) -> Code:
        values, lead = self.values, c_streams.steps_to_a_line(self.values, loop, first)
        is_cut = bool(lead) or c_fuel.suits_stretches(loop, self.around)
        ends = "block, end" if totals or is_cut else f"{first}, {last}"
        own = (Copies("u", "vectors", values.lanes),) * (loop.together > 1)
        count = f"OG_{'BESIDE_ROWS' if values.copies else 'TOGETHER'}({loop.together})"
        with self.side_by_side(values.copies + own):
            start = "i + u * OG_LANES" if own else "i"
            counter = declared("int64_t", values.declare(loop.counter, own), own, start)
            body = self.steps(
                loop,
                [counter],
                lambda: [t.step(is_in_lanes=True) for t in totals],
                not is_cut or bool(loops_in(loop)),
            )
        # A loop that is short, or seldom runs, needs no code of its own for whole vectors.
        is_minor = loop.is_short or loop.has_short_slices
        head = f"OG_EACH_VECTOR({ends},"
        if own or is_minor:
            head = f"OG_EACH_GROUP({ends}, {count}, {self.may_repeat(loop) if own else 0},"
        steps = Nest(head, body, ")")
        if is_cut:
            return [c_fuel.in_stretches(steps, first, last, "OG_LANES", lead)]
        return c_totals.on_vectors(totals, first, last, steps) if totals else [steps]
