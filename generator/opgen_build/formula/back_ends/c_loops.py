"""Writes the loop IR as a C kernel, with the macros of opgen_loops.h."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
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
    Panel,
    Statement,
    Store,
    Swap,
    access_of,
    computed_in,
    is_over_slices,
    walk,
    written,
)
from ..scheduling.costs import compared_extent
from ..scheduling.lanes import Lanes, small_size
from ..scheduling.parallel import copied_sizes, slice_work
from ..scheduling.slices import rows_stored
from ..scheduling.tiles import is_ragged, is_shared_by_rows
from . import c_slices, c_totals
from .c_copies import Axes, Code, Copies, Work, declared, for_each, joined, subscripts
from .c_functions import Nest
from .c_kernel import Slot
from .c_lanes import LaneValues, number_type
from .c_panels import packed
from .c_totals import Accumulator, Rest, SharedSums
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
        shared = (port for port in program.ports if not port.loops)
        body += joined((work for port in shared for work in writer.port(port, "0")), ())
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


def _parts_ways(lanes: Lanes, statement: Statement) -> bool:
    if isinstance(statement, If):
        return lanes.differs(statement.condition)
    return lanes.parts_ways(statement) if isinstance(statement, Loop) else True


def _panels_of(home: Loop) -> list[Panel]:
    loops = (each for each in walk(home.body) if isinstance(each, Loop) and each.simd)
    return [*{p.read: p for each in loops for p in each.panels if p.home is home.counter}.values()]


def _has_threads(block: Block) -> bool:
    return any(isinstance(each, Loop) and each.work for each in walk(block))


class _Writer:
    def __init__(self, program: LoopProgram) -> None:
        self.values, self.slots = LaneValues(), {port: at for at, port in enumerate(program.ports)}
        self.functions: list[Nest] = []
        self.on_heap: dict[str, None] = {}  # the current function's temporary arrays
        self.short_extents: list[Node | None] = []  # those that a branch has found to be short
        self.short_rows: dict[Buffer, tuple[str, str]] = {}  # each one's name, and its counter
        self.is_in_rows = False  # whether steps run side by side here, so that threads cannot
        self.in_strip: Node | None = None  # the counter of a loop that runs in strips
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

    def address(self, port: Buffer, position: str) -> tuple[str, str]:
        """Where a port's slice starts, and the elements from there to the next one."""
        kind, slot = c_type(port.type), self.slots[port]
        start = f"({kind} *)(tile->data[{slot}] + {position} * tile->step[{slot}])"
        return start, f"tile->step[{slot}] / (ptrdiff_t)sizeof({kind})"

    def port(self, port: Buffer, position: str) -> list[Work]:
        values, (start, step) = self.values, self.address(port, position)
        name = values.declare(port, values.copies)
        found = [declared(f"{c_type(port.type)} *", name, values.copies, start, False)]
        return found + [declared("int64_t", f"{name}_step", (), step)] * values.lanes.has_own(port)

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = dict(self.values.declared)
        yield
        self.values.declared = outer

    @contextmanager
    def side_by_side(self, copies: Axes) -> Iterator[None]:
        outer, self.values.copies = self.values.copies, copies
        with self.scope():
            yield
        self.values.copies = outer

    def block(
        self, block: Block, first: Sequence[Work] = (), last: Callable[[], list[Work]] = list
    ) -> Code:
        """Its statements, between the work that comes `first` and `last`."""
        found, works = Code(), [*first]
        for statement in block:
            if isinstance(statement, Allocate) and statement.shape and self.values.copies:
                found += joined(works, self.values.copies)  # it needs the sizes of all copies
                works = []
            if isinstance(statement, Let | Allocate | Store):
                works += self.work(statement)
            else:
                found += [*joined(works, self.values.copies), *self.control(statement)]
                works = []
        return found + joined([*works, *last()], self.values.copies)

    def work(self, statement: Let | Allocate | Store) -> list[Work]:
        values = self.values
        if isinstance(statement, Let):
            return values.let(statement.node)
        if isinstance(statement, Allocate):
            return [self.allocation(statement)]
        buffer = statement.buffer
        if works := self.added_for_all_rows(statement) or self.held_in_row(statement):
            return works
        axes = (
            c for c in values.copies if c in values.axes(buffer) or not c.lanes.is_local(buffer)
        )
        return [Work((*axes,), [values.store(statement)])]

    def added_for_all_rows(self, store: Store) -> list[Work]:
        """Rows side by side that add to one vector load it once, and store it once."""
        values, access = self.values, access_of(store)
        if not (access and values.copies and is_shared_by_rows(store, values.copies[0].lanes)):
            return []
        rows, *own = values.copies
        if (
            values.lanes is rows.lanes
            or values.mask
            or values.lanes.strides.get(access.offset) != 1
        ):
            return []
        name, (dtype, data, _) = f"sum{next(self.numbers)}", values.place(access)
        place, total = f"{data} + {values.name(access.offset)}", name + subscripts((*own,))
        return [
            declared(f"og_{dtype}", name, (*own,), f"og_load_{dtype}({place}, lanes)", False),
            Work(values.copies, [f"{total} = {values.sum_with(total, store.value)};"]),
            Work((*own,), [f"og_store_{dtype}({place}, {total}, lanes);"], is_last=True),
        ]

    def held_in_row(self, store: Store) -> list[Work]:
        """A store in a short loop along each lane's row, which goes to memory after that loop."""
        values, access = self.values, access_of(store)
        if not access or store.buffer not in self.short_rows or values.mask:
            return []
        row, counter = self.short_rows[store.buffer]
        place = f"{values.name(store.buffer)} + {values.name(access.offset)} - {counter}"
        given = f"{counter}, {place}, {values.stride(access.offset)}, {values.vector(store.value)}"
        line = f"OG_HOLD_IN_ROW({row}{subscripts(values.copies)}, {given}, {store.adds:d});"
        return [Work(values.copies, [line])]

    def with_short_rows(self, loop: Loop) -> Code:
        values, before, after = self.values, list[Work](), list[Work]()
        is_short = loop.extent in self.short_extents and not values.mask
        for buffer in rows_stored(loop, values.lanes) if is_short else ():
            name, own = f"row{next(self.numbers)}", subscripts(values.copies)
            self.short_rows[buffer] = name, values.stem(loop.counter)
            values.transposing(buffer.type)
            sizes = "".join(f"[{each.amount}]" for each in values.copies)
            start = f"og_row_{buffer.type} {name}{sizes};"
            before.append(Work(values.copies, [f"{name}{own}.held = 0;"], [start]))
            after.append(Work(values.copies, [f"OG_STORE_ROW({buffer.type}, {name}{own});"]))
        found = self.whole_loop(loop)
        self.short_rows = {} if before else self.short_rows
        return [*joined(before, values.copies), *found, *joined(after, values.copies)]

    def control(self, statement: Swap | Fail | If | Loop) -> Code:
        """A statement that copies run together, or one by one where they part ways."""
        values = self.values
        apart = tuple(each for each in values.copies if _parts_ways(each.lanes, statement))
        if (
            isinstance(loop := statement, Loop)
            and apart == values.copies[:1] != ()
            and self.is_in_rows
        ):
            if apart[0].name == "r" and is_ragged(loop, apart[0].lanes) and not values.mask:
                if not values.lanes.parts_ways(loop):
                    return [Nest("{", [*self.panels(loop), *self.ragged(loop)])]
        with self.side_by_side(tuple(each for each in values.copies if each not in apart)):
            match statement:
                case Swap(first, second):
                    found: Code = [f"OG_SWAP({values.name(first)}, {values.name(second)});"]
                case Fail():
                    found = [self.failure(statement)]
                case If():
                    found = self.branch(statement)
                case Loop():
                    found = [*self.panels(statement), *self.with_short_rows(statement)]
                    found = [Nest("{", found)] if found[1:] else found
                case _:
                    assert_never(statement)
        return for_each(apart, found)

    def failure(self, statement: Fail) -> str:
        values, fault = self.values, statement.fault
        lane = f"og_first_active({values.active})"
        given = [*(values.lane(each, lane) for each in statement.numbers), "0", "0", "0"][:3]
        return (
            f"OG_LEAVE(tile->fail({fault.is_index:d}, {c_text(fault.text)}, {', '.join(given)}));"
        )

    def allocation(self, statement: Allocate) -> Work:
        values, buffer, kind = self.values, statement.buffer, c_type(statement.buffer.type)
        if not statement.shape:
            is_vector = buffer in values.lanes.variables
            kind = values.vector_type(buffer.type) if is_vector else number_type(buffer.type)
            axes = tuple(each for each in values.copies if buffer in each.lanes.variables)
            return declared(kind, values.declare(buffer, axes), axes, f"({kind}){{0}}", False)
        name, is_own = values.declare(buffer, values.copies), buffer in values.lanes.arrays
        if size := small_size(statement):
            copies = "".join(f"[{each.amount}]" for each in values.copies)
            lines = [f"OG_ALIGNED {kind} {name}{copies}[{size}{' * OG_LANES' * is_own}];"]
            return Work((), (), [*lines, *[f"const int64_t {name}_size = {size};"] * is_own])
        self.on_heap[name] = None
        if values.copies:
            return self.allocation_for_rows(statement, name)
        sizes = [*(values.extreme(size, ">") for size in statement.shape), *["OG_LANES"] * is_own]
        room = f"const int64_t {name}_size = {name}_memory.bytes / sizeof({kind}) / OG_LANES;"
        return Work((), [f"OG_ALLOCATE({kind}, {name}, {', '.join(sizes)});", *[room] * is_own])

    def allocation_for_rows(self, statement: Allocate, name: str) -> Work:
        """One block, with a part for each row that is large enough for any."""
        values, kind = self.values, c_type(statement.buffer.type)
        [rows] = values.copies
        sizes = ", ".join(
            f"OG_AMONG_ROWS({values.name(s)}, {rows.amount}, >)" for s in statement.shape
        )
        return Work(
            values.copies,
            [f"OG_ALLOCATE_ROW({kind}, {name}, {rows.amount}, {sizes});"],
            [f"{kind} *{name}[{rows.amount}];"],
        )

    def panels(self, home: Loop) -> Code:
        """Makes the panels that belong before a loop."""
        found, values = Code(), self.values
        for panel in _panels_of(home):
            name = values.panels[panel.read] = f"panel{next(self.numbers)}"
            values.declared |= {name + end: () for end in ("", "_pitch", "_rows", "_is_made")}
            self.on_heap[name] = None
            found += packed(values, panel, home, name)
        return found

    @contextmanager
    def masked(self) -> Iterator[str]:
        outer, self.values.mask = self.values.mask, f"mask{next(self.numbers)}"
        yield self.values.mask
        self.values.mask = outer

    def branch(self, statement: If) -> Code:
        values, condition = self.values, self.values.name(statement.condition)
        test = "OG_UNLIKELY" * statement.is_rare
        if not values.lanes.differs(statement.condition):
            outer = self.short_extents
            self.short_extents = [*outer, compared_extent(statement.condition)]
            then = self.side(f"if ({test}({condition})) {{", statement.then)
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
        self, loop: Loop, first: Sequence[Work] = (), last: Callable[[], list[Work]] = list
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
        body = self.block(loop.body, before, lambda: [*last(), *after])
        count = loop.extent.value if loop.extent.op is Kind.CONST else None
        is_short = bool(loop.totals) or (isinstance(count, int) and count <= _SURELY_SHORT)
        is_plain = is_short and not any(isinstance(each, Loop) for each in walk(loop.body))
        return body if is_plain else [*body, "OG_STEP"]

    def accumulators(self, loop: Loop, parts: str = "") -> list[Accumulator]:
        """Each goes to its variable, or to its array among a chunk's `parts`."""
        values = self.values
        return [
            Accumulator(
                values,
                total,
                f"{parts}_{at}[chunk]" if parts else values.name(total.variable),
                next(self.numbers),
            )
            for at, total in enumerate(loop.totals)
        ]

    def ends(self, loop: Loop) -> tuple[str, str]:
        if loop.counter is self.in_strip:
            return "strip", "strip_end"
        if loop.window:
            return self.values.name(loop.window[0]), self.values.name(loop.window[1])
        return "0", self.values.name(loop.extent)

    def whole_loop(self, loop: Loop) -> Code:
        if loop.work and not self.is_in_rows:
            return self.shared(loop)
        return self.loop(loop, *self.ends(loop))

    def loop(self, loop: Loop, first: str, last: str, parts: str = "") -> Code:
        """The steps from `first` up to `last`."""
        values = self.values
        if loop.simd:
            values.lanes = Lanes(loop)
            found = self.on_vectors(loop, first, last, self.accumulators(loop, parts))
            values.lanes, values.windows = Lanes(), {}
            return found
        counter = values.declare(loop.counter)
        if values.lanes.parts_ways(loop):
            is_free = loop.window or loop.is_reversed
            return self.in_windows(loop) if is_free else self.until_all_end(loop)
        if totals := self.accumulators(loop, parts):
            body = self.steps(loop, last=lambda: [each.step() for each in totals])
            return c_totals.in_turn(totals, counter, (first, last), body)
        if loop.together > 1 and not self.is_in_rows:
            return self.in_strips(loop, first, last)
        head = f"for (int64_t {counter} = {first}; {counter} < {last}; {counter}++) {{"
        if loop.is_reversed:
            head = f"for (int64_t {counter} = {last}; {counter}-- > {first};) {{"
        body = self.steps(loop)
        if loop.until:
            body.append(f"if ({values.name(loop.until)}) break;")
        return [Nest(head, body)]

    def ragged(self, loop: Loop) -> Code:
        """Rows side by side run the steps that all of them take. Each then runs its own rest."""
        values, (first, last), common = self.values, self.ends(loop), f"common{next(self.numbers)}"
        rows, *others = values.copies
        unit = "OG_LANES" if loop.simd else "1"
        least = f"OG_AMONG_ROWS({last}, {rows.amount}, <)"
        found: Code = [f"const int64_t {common} = OG_ROUNDED_DOWN({first}, {least}, {unit});"]
        if loop.totals:
            totals, counter = self.accumulators(loop), values.declare(loop.counter)
            with self.scope():
                body = self.steps(loop, last=lambda: [each.step() for each in totals])
            with self.side_by_side((*others,)):
                own = self.steps(loop, last=lambda: [each.step() for each in totals])
            return found + c_totals.in_turn(totals, counter, (first, common), body, Rest(last, own))
        with self.scope():
            found.append(Nest("{", self.loop(loop, first, common)))
        with self.side_by_side((*others,)):
            return found + for_each((rows,), self.loop(loop, common, last))

    def in_strips(self, loop: Loop, first: str, last: str) -> Code:
        """Rows side by side. All of them use one strip of a panel before any uses the next."""
        inner, panels = [s for s in loop.body if not isinstance(s, Let)], _panels_of(loop)
        while len(inner) == 1 and isinstance(inner[0], If) and not inner[0].otherwise:
            inner = [each for each in inner[0].then if not isinstance(each, Let)]
        simd = inner[0]
        if inner[1:] or not (isinstance(simd, Loop) and panels) or simd.totals or simd.window:
            return self.in_rows(loop, first, last)
        if simd.extent in computed_in([loop]):
            return self.in_rows(loop, first, last)
        read, extent = panels[0].read, self.values.name(simd.extent)
        rows, is_made = (
            self.values.use(f"{self.values.panels[read]}_{each}", "int64_t ")
            for each in ("rows", "is_made")
        )
        self.in_strip = simd.counter
        end = f"const int64_t strip_end = {extent} - strip > width ? strip + width : {extent};"
        body = [end, *self.in_rows(loop, first, last)]
        self.in_strip = None
        width = (
            f"const int64_t width = {is_made} ? OG_STRIP({c_type(read.type)}, {rows}) : {extent};"
        )
        return [width, Nest(f"for (int64_t strip = 0; strip < {extent}; strip += width) {{", body)]

    def in_rows(self, loop: Loop, first: str, last: str) -> Code:
        """Runs steps side by side, unless they are so few that threads had better share each."""
        values, count = self.values, f"OG_TOGETHER({loop.together})"
        self.is_in_rows = True
        with self.side_by_side(axes := (Copies("r", count, Lanes(loop, on_simd=False)),)):
            counter = declared("int64_t", values.declare(loop.counter, axes), axes, "row + r")
            groups = self.steps(loop, [counter])
        self.is_in_rows = False
        rest = self.steps(loop, [declared("int64_t", values.declare(loop.counter), (), "row")])
        is_worth_it = f"{count} > 1"
        if _has_threads(loop.body) and not loop.shared_sums:
            is_worth_it += f" && {last} - {first} >= {count} * tile->threads"
        head = f"for (; {is_worth_it} && row <= {last} - {count}; row += {count}) {{"
        return [
            f"int64_t row = {first};",
            Nest(head, groups),
            Nest(f"for (; row < {last}; row++) {{", rest),
        ]

    def on_vectors(self, loop: Loop, first: str, last: str, totals: Sequence[Accumulator]) -> Code:
        values, ends = self.values, "block, end" if totals else f"{first}, {last}"
        own = (Copies("u", "vectors", values.lanes),) * (loop.together > 1)
        count = f"OG_{'BESIDE_ROWS' if values.copies else 'TOGETHER'}({loop.together})"
        with self.side_by_side(values.copies + own):
            start = "i + u * OG_LANES" if own else "i"
            counter = declared("int64_t", values.declare(loop.counter, own), own, start)
            body = self.steps(loop, [counter], lambda: [t.step(is_in_lanes=True) for t in totals])
        steps = Nest(
            f"OG_EACH_GROUP({ends}, {count}," if own else f"OG_EACH_VECTOR({ends},", body, ")"
        )
        return c_totals.on_vectors(totals, first, last, steps) if totals else [steps]

    def until_all_end(self, loop: Loop) -> Code:
        """A loop that ends at another step in each lane."""
        values, counter, active = self.values, self.values.name(loop.counter), self.values.active
        goes_on = f"og_splat_bool({counter} < {values.name(loop.extent)})"
        if values.lanes.differs(loop.extent):
            goes_on = f"OG_TEST({values.vector(loop.extent)} > {counter})"
        totals = self.accumulators(loop)
        with self.masked() as mask:
            start = f"og_bool {mask} = {active};"
            body = self.steps(loop, last=lambda: [each.step(mask) for each in totals])
        head = f"for (int64_t {counter} = 0; og_any({mask} &= {goes_on}); {counter}++) {{"
        if totals:
            return [start, *c_totals.in_turn_masked(totals, head, counter, [*body, "OG_STEP"])]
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
        values, number, totals = self.values, next(self.numbers), loop.totals
        sizes = {array: values.name(size) for array, size in copied_sizes(loop).items() if size}
        sums = SharedSums(values, loop.shared_sums, sizes, number)
        given, (first, last) = self.outlined(loop, number, sums), self.ends(loop)
        work, unit = values.scalar(loop.work), f"{loop.together} * OG_LANES"
        if not loop.simd:
            has_enough = f"{last} - {first} >= {loop.together} * tile->threads"
            unit = f"({has_enough} ? {loop.together} : 1)" if loop.together > 1 else "1"
            unit = str(loop.together) if loop.shared_sums else unit
        most = f"most{number}" if loop.shared_sums else "OG_MOST_CHUNKS" if totals else "0"
        call = f"OG_SHARE(run_chunk{number}, {given}, {first}, {last}, {work}, {unit}, {most});"
        if loop.shared_sums:
            self.on_heap |= dict.fromkeys(sums.copies.values())
            before, chunks = sums.room(f"({last} - {first}) * {work}"), f"chunks{number}"
            return [Nest("{", [*before, f"const int {chunks} = {call}", *sums.joined(chunks)])]
        if not totals:
            return [call]
        parts, joiners = (
            [f"parts{number}_{at}" for at in range(len(totals))],
            self.accumulators(loop),
        )
        pairs = [*zip(joiners, parts, strict=True)]
        body: Code = [each.add(values.splat(each.dtype, f"{part}[at]")) for each, part in pairs]
        return [
            *(f"{number_type(each.dtype)} {part}[OG_MOST_CHUNKS];" for each, part in pairs),
            f"const int chunks{number} = {call}",
            *c_totals.in_turn(joiners, "at", ("0", f"chunks{number}"), body),
        ]

    def outlined(self, loop: Loop, number: int, sums: SharedSums) -> str:
        """Writes a loop as a function. The result points to the outer values that it reads."""
        values, struct = self.values, f"given{number}"
        outer = values.used, values.declared
        values.used, values.declared = {}, dict.fromkeys(sums.names.values(), ())
        head = f"OG_OUTLINE OG_CHUNK(run_chunk{number}) {{"
        with self.function(head, "*fuel_left", ["*fuel_left = fuel;"]) as body:
            steps = self.loop(loop, "first", "last", f"parts{number}")
            read, own = values.used, values.used | sums.members
            for at, total in enumerate(loop.totals):
                own[f"parts{number}_{at}"] = f"{number_type(total.operand.type)} *"
            members = [f"{kind}{name};" for name, kind in own.items()] or ["int none;"]
            self.functions.append(Nest("typedef struct {", members, f"}} {struct};"))
            source = f"((const {struct} *)given)"
            body += (f"{kind}const {name} = {source}->{name};" for name, kind in own.items())
            body += sums.around(steps)
        values.used, values.declared = outer
        values.used |= {name: kind for name, kind in read.items() if name not in values.declared}
        return f"(&({struct}){{{', '.join(own) or '0'}}})"
