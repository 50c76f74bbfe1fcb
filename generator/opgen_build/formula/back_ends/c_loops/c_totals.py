"""Writes the loops that reduce, with the accumulators of opgen_reduce.h."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.kinds import Kind
from ...ir.statements import Let, Loop, Total, operands, product_in, products_in, walk
from ..c_functions import Nest
from ..c_values import c_type, reduction_definition
from .c_copies import Axes, Code, Work, declared, dimensions, for_each, joined, subscripts
from .c_lanes import LaneValues

# Steps that are added plainly: as in a lane of a sweep, or many more for a sum of products.
_BLOCK, _LOOSE_BLOCK = 16, 256


def _is_float_sum(total: Total) -> bool:
    return total.reduction is fn.SUM and total.operand.type_kind == "f"


def block_of(totals: Sequence[Total]) -> int:
    """The steps after which a loop's sums are merged. 0 if it has none that round."""
    return min(
        (_LOOSE_BLOCK if t.is_loose else _BLOCK for t in totals if _is_float_sum(t)), default=0
    )


def unfolded_source(loop: Loop, total: Total) -> Buffer | None:
    """The inner sum that is a total's whole term, if it comes from a loop on SIMD.

    Its lanes can then be added as they are, and be joined once, after the outer loop.
    """
    term = total.operand
    if loop.simd or not _is_float_sum(total) or term.op is not Kind.READ:
        return None
    users = (s.node.args if isinstance(s, Let) else operands(s) for s in walk(loop.body))
    if any(term in each for each in users) or [t.operand for t in loop.totals].count(term) > 1:
        return None
    for inner in (each for each in loop.body if isinstance(each, Loop) and not each.work):
        for own in (t for t in inner.totals if t.variable is term.buffer and _is_float_sum(t)):
            return own.variable if inner.simd or unfolded_source(inner, own) else None
    return None


class Accumulator:
    """One total of a kernel. It goes to `result`, and `number` keeps its C names apart."""

    def __init__(self, values: LaneValues, total: Total, result: str, number: int) -> None:
        self.values, self.total, self.result = values, total, result
        self.dtype, self.axes = total.operand.type, values.axes(total.variable)
        self.kind, self.number = f"og_{total.reduction.c}_{self.dtype}", number
        self.part, self.whole = (f"{n}{number}{subscripts(self.axes)}" for n in ("part", "total"))
        self.merge = f"{self.kind}_merge(&{self.whole}, {self.part})"
        self.clear = f"{self.part} = {self.kind}_identity()"
        self.outer: Accumulator | None = None  # the total that takes this one's lanes unjoined
        self.takes_lanes = False  # whether it is such an outer total
        values.vector_type(self.dtype)
        values.math.add(reduction_definition(total.reduction, self.dtype))

    def start(self, clears_whole: bool) -> list[Work]:
        kind, number, axes = self.kind, self.number, self.axes
        part = declared(f"{kind}_part", f"part{number}", axes, f"{kind}_identity()", False)
        whole = declared(kind, f"total{number}", axes, f"{kind}_start()", False)
        return [part, whole._replace(code=()) if axes and not clears_whole else whole]

    def add(self, value: str, lanes: str = "OG_LANES") -> str:
        return f"{self.part} = {self.kind}_add({self.part}, {value}, {lanes});"

    def step(self, mask: str = "", is_in_lanes: bool = False) -> Work:
        """Takes in a step's term, for the lanes of a mask. A product is not rounded first."""
        values, term, dtype = self.values, self.total.operand, self.dtype
        axes = tuple(
            c for c in values.copies if c in self.axes or (is_in_lanes and c.lanes is values.lanes)
        )
        if self.takes_lanes:
            return Work((), ())
        if _is_float_sum(self.total) and (self.total.is_loose or product_in(term)):
            counts = mask or "og_active(lanes)" * is_in_lanes
            sums = (values.sum_with(self.part, each, counts) for each in products_in(term))
            return Work(axes, [f"{self.part} = {each};" for each in sums])
        value, nothing = values.vector(term), f"{self.kind}_value({self.kind}_identity())"
        value = f"og_where_{dtype}({mask}, {value}, {nothing})" if mask else value
        return Work(axes, [self.add(value, "lanes" if is_in_lanes else "OG_LANES")])

    def merged(self, copies: Axes, is_first: str, is_last: str, is_pair: str = "") -> Code:
        """What ends a block of a long loop, where each lane has a total of its own.

        For copies it is a call, since written out it would be most of a kernel's code. A loop that
        `is_pair` has two blocks, and so nothing to compensate.
        """
        kind, part, axes = self.kind, self.part, tuple(c for c in self.axes if c in copies)
        if not _is_float_sum(self.total):
            return []
        if not axes:
            after = f"{part} = {is_last} ? {kind}_lanes({self.whole}) : {kind}_identity();"
            return [f"if ({is_first}) {self.whole} = {kind}_start();", f"{self.merge}, {after}"]
        held, sizes = f"held{subscripts(axes)}", dimensions(axes)
        wholes = f"total{self.number}{subscripts(self.axes[: -len(axes)])}"
        call = f"OG_MERGE_EACH({self.dtype}, {wholes}, held, {is_first}, {is_last});"
        steps = [f"{kind}_part held{sizes};", *for_each(axes, [f"{held} = {part};"]), call]
        steps += for_each(axes, [f"{part} = {held};"])
        if not is_pair:
            return [Nest("{", steps)]
        first, second = f"{self.whole}.sum = {part}, {self.clear};", f"{part} += {self.whole}.sum;"
        return [
            Nest(f"if (OG_UNLIKELY(!({is_pair}))) {{", steps),
            Nest(f"else if ({is_first}) {{", for_each(axes, [first])),
            Nest("else {", for_each(axes, [second])),
        ]

    def finish(self) -> Work:
        if self.takes_lanes:
            return self.folded("0")
        lane = "" if self.total.variable in self.values.lanes.variables else "[0]"
        return Work(self.axes, [f"{self.result} = {self.kind}_value({self.part}){lane};"])

    def folded(self, is_long: str) -> Work:
        """Joins the lanes of a loop on SIMD."""
        kind, name = self.kind, f"folded{self.number}"
        lanes = f"{is_long} ? {kind}_lanes({self.whole}) : {self.part}"
        if self.outer:
            return Work(self.outer.axes, [self.outer.add(lanes)])
        result = f"{self.result} = {'-' * (self.dtype == 'bool')}{name};"
        lines = [f"{c_type(self.dtype)} {name};", f"{kind}_finish(tile, &{name}, {lanes});", result]
        return Work(self.axes, lines)


class Rest(NamedTuple):
    """The steps of a loop that only some of the rows side by side take."""

    last: str
    body: Code


def in_turn(
    totals: Sequence[Accumulator],
    counter: str,
    ends: tuple[str, str],
    body: Code,
    rest: Rest | None = None,
) -> Code:
    """A loop whose `body` takes in a term for each total."""
    first, last = ends
    copies, size = totals[0].values.copies, block_of([each.total for each in totals])

    def each(works: Callable[[Accumulator], Iterable[Work]]) -> Code:
        return joined((work for total in totals for work in works(total)), copies)

    def merged(is_first: str, is_last: str, is_pair: str = "") -> Code:
        return [line for each in totals for line in each.merged(copies, is_first, is_last, is_pair)]

    end, size = f"{counter}_end", size or _LOOSE_BLOCK
    is_first, is_last = f"{counter} - {first} == {size}", f"{counter} >= {last}"
    block: Code = [
        f"const int64_t {end} = {last} - {counter} > {size} ? {counter} + {size} : {last};",
        Nest(f"for (; {counter} < {end}; {counter}++) {{", body),
    ]
    if rest:
        block += [f"if (!OG_UNLIKELY({counter} < {last})) break;", *merged(is_first, "0")]
    else:
        is_pair = f"{last} - {first} <= {2 * size}" * (size == _BLOCK)
        block.append(f"if (!OG_UNLIKELY({last} - {first} > {size})) break;")
        block += [*merged(is_first, is_last, is_pair), f"if ({is_last}) break;"]
    found = each(lambda total: total.start(clears_whole=False))
    found.append(Nest(f"for (int64_t {counter} = {first};;) {{", [*block, "OG_STEP"]))
    ending = Code()
    if rest:
        copies, is_new = copies[1:], f"{counter} > {first} && ({counter} - {first}) % {size} == 0"
        head = f"for (int64_t {counter} = {last}; {counter} < {rest.last}; {counter}++) {{"
        new_block = Nest(f"if (OG_UNLIKELY({is_new})) {{", [*merged(is_first, "0"), "OG_STEP"])
        ending.append(Nest(head, [new_block, *rest.body]))
        ending.append(Nest(f"if ({rest.last} - {first} > {size}) {{", merged("0", "1")))
    ending += each(lambda total: [total.finish()])
    return found + for_each(totals[0].values.copies[:1] if rest else (), ending)


def in_one_block(totals: Sequence[Accumulator], head: str, body: Code) -> Code:
    copies = totals[0].values.copies
    starts = (each.start(clears_whole=False)[0] for each in totals)
    return [
        *joined(starts, copies),
        Nest(head, body),
        *joined((t.finish() for t in totals), copies),
    ]


def in_turn_masked(totals: Sequence[Accumulator], head: str, counter: str, body: Code) -> Code:
    """The same, for a loop from 0 that ends at another step in each lane."""
    copies, size = totals[0].values.copies, block_of([each.total for each in totals])
    merged, last = (
        [line for total in totals for line in total.merged(copies, "0", is_last)]
        for is_last in "01"
    )
    is_full = f"OG_UNLIKELY({counter} % {size} == {size - 1})"
    return [
        *joined((work for each in totals for work in each.start(clears_whole=True)), copies),
        Nest(head, [*body, *[Nest(f"if ({is_full}) {{", merged)] * bool(size)]),
        *last,
        *joined((each.finish() for each in totals), copies),
    ]


def on_vectors(totals: Sequence[Accumulator], first: str, last: str, steps: Nest) -> Code:
    """A loop with a step in each lane. `steps` runs those from `block` up to `end`."""
    copies, is_long = totals[0].values.copies, f"{last} - {first} > OG_BLOCK"
    merged = joined((Work(each.axes, [f"{each.merge}, {each.clear};"]) for each in totals), copies)
    block: Code = [
        f"const int64_t end = {last} - block > OG_BLOCK ? block + OG_BLOCK : {last};",
        steps,
        Nest(f"if ({is_long}) {{", [*merged, "OG_STEP"]),
    ]
    return [
        *joined((work for each in totals for work in each.start(clears_whole=True)), copies),
        Nest(f"for (int64_t block = {first}; block < {last}; block += OG_BLOCK) {{", block),
        *joined((each.folded(is_long) for each in totals), copies),
    ]


class SharedSums:
    """The buffers that all chunks of a threaded loop add to.

    The first chunk adds to an array itself, and each other one to a copy. For a variable, each has
    a copy.
    """

    def __init__(
        self,
        values: LaneValues,
        buffers: Sequence[Buffer],
        sizes: Mapping[Buffer, str],
        number: int,
    ) -> None:
        """`sizes` has those of the arrays, and `number` keeps the C names apart."""
        self.names, self.most = {buffer: values.name(buffer) for buffer in buffers}, f"most{number}"
        # A gradient that is not wanted has no memory.
        self.sizes = {each: f"({self.names[each]} ? {size} : 0)" for each, size in sizes.items()}
        self.copies = {buffer: f"{name}_copies{number}" for buffer, name in self.names.items()}
        self.members: dict[str, str] = {}  # what a chunk is given, each with its C type
        for buffer, copies in self.copies.items():
            self.members[copies] = pointer = f"{c_type(buffer.type)} *"
            if buffer in sizes:
                self.members |= {f"{copies}_first": pointer, f"{copies}_size": "int64_t "}

    def room(self, work: str) -> Code:
        """Chooses the most chunks, and allocates their copies."""
        sizes = (f"(double){size} * sizeof({c_type(b.type)})" for b, size in self.sizes.items())
        lines: Code = [f"const int {self.most} = og_most_copies({work}, {' + '.join(sizes) or 0});"]
        for buffer, copies in self.copies.items():
            kind, size = c_type(buffer.type), self.sizes.get(buffer)
            shape = f"{self.most} - 1, {size}" if size else self.most
            lines.append(f"OG_ALLOCATE({kind}, {copies}, {shape});")
            if size:
                lines.append(f"{kind} *const {copies}_first = {self.names[buffer]};")
                lines.append(f"const int64_t {copies}_size = {size};")
        return lines

    def around(self, steps: Code) -> Code:
        """A chunk's steps, with the buffers that they add to."""
        before, after = Code(), Code()
        for buffer, name in self.names.items():
            kind, copies = c_type(buffer.type), self.copies[buffer]
            if buffer in self.sizes:
                before.append(f"{kind} *const {name} = OG_OWN_COPY({copies});")
            else:
                before.append(f"{kind} {name} = 0;")
                after.append(f"{copies}[chunk] = {name};")
        return [*before, *steps, *after]

    def joined(self, chunks: str) -> Code:
        return [
            f"OG_JOIN_COPIES({c_type(buffer.type)}, {name}, {self.copies[buffer]}, {chunks} - 1, "
            f"{self.sizes[buffer]});"
            if buffer in self.sizes
            else f"for (int at = 0; at < {chunks}; at++) {name} += {self.copies[buffer]}[at];"
            for buffer, name in self.names.items()
        ]
