"""Writes the loop IR as a C kernel, with the macros of opgen_loops.h."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import assert_never

from ..ir import functions as fn
from ..ir.buffers import Buffer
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
from ..scheduling.lanes import Lanes
from ..scheduling.parallel import slice_work
from . import c_functions
from .c_functions import Nest
from .c_kernel import Slot
from .c_lanes import LaneValues, number_type
from .c_values import c_text, c_type, reduction_definition

Code = list[c_functions.Statement]
STAGE = "run_slices"
_MOST_ON_STACK = 128  # elements of a temporary array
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
    slots = tuple(
        Slot(p.type, p.role.name.lower(), bool(shape)) for p, shape in program.ports.items()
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
        self.numbers = itertools.count()

    @contextmanager
    def function(self, head: str, fuel: str, last: Sequence[str] = ()) -> Iterator[Code]:
        outer, self.on_heap, body = self.on_heap, {}, Code()
        yield body
        first = ["const char *outcome = OG_DONE;", f"int64_t fuel = {fuel};"]
        first += (f"og_memory {name}_memory = {{0}};" for name in self.on_heap)
        freed = (f"free({name}_memory.data);" for name in self.on_heap)
        self.functions.append(
            Nest(head, [*first, Nest("{", body), "done:", *freed, *last, "return outcome;"])
        )
        self.on_heap = outer

    def port(self, port: Buffer, position: str) -> str:
        kind, slot, name = (
            c_type(port.type),
            self.slots[port],
            self.values.name(port, declares=True),
        )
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

    def statement(self, statement: Statement) -> Sequence[c_functions.Statement]:
        values = self.values
        match statement:
            case Let(node):
                return values.let(node)
            case Allocate(buffer, shape):
                return [self.allocation(buffer, shape)]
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
                    return (
                        self.shared(statement)
                        if statement.work
                        else self.loop(statement, "0", values.name(statement.extent))
                    )
        assert_never(statement)

    def allocation(self, buffer: Buffer, shape: Sequence[Node]) -> str:
        values, name = self.values, self.values.name(buffer, declares=True)
        if not shape:
            is_vector = buffer in values.lanes.variables
            kind = values.vector_type(buffer.type) if is_vector else number_type(buffer.type)
            return f"{kind} {name} = {{0}};"
        known = [
            max(size.value, 1)
            if size.op is Kind.CONST and isinstance(size.value, int)
            else math.inf
            for size in shape
        ]
        if math.prod(known) <= _MOST_ON_STACK and not buffer.is_swapped:
            return f"{c_type(buffer.type)} {name}[{math.prod(known)}];"
        self.on_heap[name] = None
        return f"OG_ALLOCATE({c_type(buffer.type)}, {name}, {', '.join(map(values.name, shape))});"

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
            return (
                [then, self.side("else {", statement.otherwise)] if statement.otherwise else [then]
            )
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
        counter, is_inner = (
            self.values.name(loop.counter),
            not any(isinstance(s, Loop) for s in walk(loop.body)),
        )
        is_short = (
            loop.extent.op is Kind.CONST
            and isinstance(loop.extent.value, int)
            and loop.extent.value <= _SURELY_SHORT
        )
        ports = (
            self.port(port, counter) for port in self.slots if port.loops and is_over_slices(loop)
        )
        return [*ports, *self.block(loop.body), *["OG_STEP"] * (not (is_inner and is_short))]

    def loop(self, loop: Loop, first: str, last: str, result: str = "") -> Code:
        """The steps from `first` up to `last`. A total goes to `result`, or to its variable."""
        values, counter = self.values, self.values.name(loop.counter, declares=True)
        if loop.total and not result:
            result = values.name(loop.total.variable)
        if loop.simd:
            values.lanes = Lanes(loop)
            found = self.on_vectors(loop, first, last, result)
            values.lanes = Lanes()
            return found
        if not values.lanes.parts_ways(loop):
            head = f"for (int64_t {counter} = {first}; {counter} < {last}; {counter}++) {{"
            if loop.total:
                operand = loop.total.operand
                return self.in_order(
                    loop.total,
                    head,
                    counter,
                    lambda: (self.steps(loop), values.vector(operand)),
                    result,
                )
            body = self.steps(loop)
            return [
                Nest(
                    head, [*body, f"if ({values.name(loop.until)}) break;"] if loop.until else body
                )
            ]
        active = values.active
        with self.masked() as mask:
            goes_on = (
                f"OG_TEST({values.vector(loop.extent)} > {counter})"
                if values.lanes.differs(loop.extent)
                else f"og_splat_bool({counter} < {last})"
            )
            head = f"for (int64_t {counter} = 0; og_any({mask} &= {goes_on}); {counter}++) {{"
            if loop.total:
                total, kind = loop.total, self.kind(loop.total)

                def step() -> tuple[Code, str]:
                    body, value = self.steps(loop), values.vector(total.operand)
                    nothing = f"{kind}_value({kind}_identity())"
                    return body, f"og_where_{total.operand.type}({mask}, {value}, {nothing})"

                return [
                    f"og_bool {mask} = {active};",
                    *self.in_order(total, head, counter, step, result),
                ]
            body = [
                *self.steps(loop),
                *([f"{mask} &= ~{values.vector(loop.until)};"] if loop.until else []),
            ]
            return [f"og_bool {mask} = {active};", Nest(head, body)]

    def kind(self, total: Total) -> str:
        """The prefix of a total's functions in opgen_reduce.h."""
        self.values.vector_type(dtype := total.operand.type)
        self.values.math.add(reduction_definition(total.reduction, dtype))
        return f"og_{total.reduction.c}_{dtype}"

    def in_order(
        self,
        total: Total,
        head: str,
        counter: str,
        step: Callable[[], tuple[Code, str]],
        result: str,
    ) -> Code:
        """A total that takes in one step after another. A sum is compensated between blocks."""
        kind, number, (body, value) = self.kind(total), next(self.numbers), step()
        part, whole = f"part{number}", f"total{number}"
        start, finish = [f"{kind}_part {part} = {kind}_identity();"], []
        body.append(f"{part} = {kind}_add({part}, {value}, OG_LANES);")
        if total.reduction is fn.SUM and total.operand.type_kind == "f":
            merge = f"{kind}_merge(&{whole}, {part}), {part}"
            start += [f"{kind} {whole} = {kind}_start();", f"int merges{number} = 0;"]
            restart = f"{merge} = {kind}_identity(), merges{number} = 1;"
            body.append(f"if (OG_UNLIKELY(({counter} & 15) == 15)) {restart}")
            finish.append(f"if (merges{number}) {merge} = {kind}_lanes({whole});")
        lane = "[0]" * (total.variable not in self.values.lanes.variables)
        return [*start, Nest(head, body), *finish, f"{result} = {kind}_value({part}){lane};"]

    def on_vectors(self, loop: Loop, first: str, last: str, result: str) -> Code:
        body = [f"const int64_t {self.values.name(loop.counter)} = i;", *self.steps(loop)]
        if not (total := loop.total):
            return [Nest(f"OG_EACH_VECTOR({first}, {last},", body, ")")]
        kind, dtype, is_long = self.kind(total), total.operand.type, f"{last} - {first} > OG_BLOCK"
        body.append(f"part = {kind}_add(part, {self.values.vector(total.operand)}, lanes);")
        block: Code = [
            f"const int64_t end = {last} - block > OG_BLOCK ? block + OG_BLOCK : {last};",
            Nest("OG_EACH_VECTOR(block, end,", body, ")"),
            f"if ({is_long}) {kind}_merge(&total, part), part = {kind}_identity();",
        ]
        return [Nest("{", [
            f"{kind} total = {kind}_start();",
            f"{kind}_part part = {kind}_identity();",
            Nest(f"for (int64_t block = {first}; block < {last}; block += OG_BLOCK) {{", block),
            f"{c_type(dtype)} folded;",
            f"{kind}_finish(tile, &folded, {is_long} ? {kind}_lanes(total) : part);",
            f"{result} = {'-' * (dtype == 'bool')}folded;",
        ])]  # fmt: skip

    def shared(self, loop: Loop) -> Code:
        """A loop as a function of its own, which threads can run in chunks."""
        assert loop.work is not None
        values, number, total = self.values, next(self.numbers), loop.total
        outer, (values.used, values.declared) = (values.used, values.declared), ({}, set())
        name, struct, parts = f"run_chunk{number}", f"given{number}", f"parts{number}"
        with self.function(
            f"OG_OUTLINE OG_CHUNK({name}) {{", "*fuel_left", ["*fuel_left = fuel;"]
        ) as body:
            steps = self.loop(loop, "first", "last", f"{parts}[chunk]" if total else "")
            own = values.used | ({parts: f"{number_type(total.operand.type)} *"} if total else {})
            self.functions.append(
                Nest(
                    "typedef struct {",
                    [f"{kind}{each};" for each, kind in own.items()] or ["int none;"],
                    f"}} {struct};",
                )
            )
            body += (
                f"{kind}const {each} = ((const {struct} *)given)->{each};"
                for each, kind in own.items()
            )
            body += steps
        inner, (values.used, values.declared) = values.used, outer
        values.used |= {each: kind for each, kind in inner.items() if each not in values.declared}
        given, count = f"(&({struct}){{{', '.join(own) or '0'}}})", values.name(loop.extent)
        unit = "OG_LANES" if loop.simd else "1"
        work = values.scalar(loop.work)
        call = f"OG_SHARE({name}, {given}, {count}, {work}, {unit}, {bool(total):d});"
        if not total:
            return [call]
        head, part = (
            f"for (int64_t at = 0; at < chunks{number}; at++) {{",
            values.splat(total.operand.type, f"{parts}[at]"),
        )
        joined = self.in_order(total, head, "at", lambda: ([], part), values.name(total.variable))
        return [
            Nest(
                "{",
                [
                    f"{number_type(total.operand.type)} {parts}[OG_MOST_CHUNKS];",
                    f"const int chunks{number} = {call}",
                    *joined,
                ],
            )
        ]
