"""Writes the loops that reduce, with the accumulators of opgen_reduce.h."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.statements import Total
from .c_functions import Nest, Statement
from .c_lanes import LaneValues
from .c_values import c_type, reduction_definition

Code = list[Statement]
_BLOCK = 16  # steps that are added plainly, as in a lane of a sweep


class Accumulator:
    """One total of a kernel. It goes to `result`, and `number` keeps its C names apart."""

    def __init__(self, values: LaneValues, total: Total, result: str, number: int) -> None:
        self.values, self.total, self.result = values, total, result
        self.dtype = total.operand.type
        self.kind = f"og_{total.reduction.c}_{self.dtype}"
        self.part, self.whole, self.merged = (f"{n}{number}" for n in ("part", "total", "merged"))
        self.merge = f"{self.kind}_merge(&{self.whole}, {self.part})"
        self.start = [
            f"{self.kind} {self.whole} = {self.kind}_start();",
            f"{self.kind}_part {self.part} = {self.kind}_identity();",
        ]
        values.vector_type(self.dtype)
        values.math.add(reduction_definition(total.reduction, self.dtype))

    def in_turn(self, head: str, counter: str, body: Code, value: str) -> Code:
        """A loop that takes in the vector `value` at each step. Each lane has its own total."""
        kind, part, merged = self.kind, self.part, self.merged
        body = [*body, f"{part} = {kind}_add({part}, {value}, OG_LANES);"]
        lane = "" if self.total.variable in self.values.lanes.variables else "[0]"
        finish = f"{self.result} = {kind}_value({part}){lane};"
        if self.total.reduction is not fn.SUM or self.total.operand.type_kind != "f":
            return [self.start[1], Nest(head, body), finish]
        is_full = f"OG_UNLIKELY(({counter} & {_BLOCK - 1}) == {_BLOCK - 1})"
        body.append(f"if ({is_full}) {self.merge}, {part} = {kind}_identity(), {merged} = 1;")
        last = f"if ({merged}) {self.merge}, {part} = {kind}_lanes({self.whole});"
        return [*self.start, f"int {merged} = 0;", Nest(head, body), last, finish]

    def where(self, mask: str, value: str) -> str:
        """A value that leaves the totals of the lanes outside the mask as they are."""
        return f"og_where_{self.dtype}({mask}, {value}, {self.kind}_value({self.kind}_identity()))"

    def on_vectors(self, first: str, last: str, body: Code, value: str) -> Code:
        """A loop with a step in each lane, whose lanes are joined at the end."""
        kind, part, is_long = self.kind, self.part, f"{last} - {first} > OG_BLOCK"
        body = [*body, f"{part} = {kind}_add({part}, {value}, lanes);"]
        block: Code = [
            f"const int64_t end = {last} - block > OG_BLOCK ? block + OG_BLOCK : {last};",
            Nest("OG_EACH_VECTOR(block, end,", body, ")"),
            f"if ({is_long}) {self.merge}, {part} = {kind}_identity();",
        ]
        steps: Code = [
            *self.start,
            Nest(f"for (int64_t block = {first}; block < {last}; block += OG_BLOCK) {{", block),
            f"{c_type(self.dtype)} folded;",
            f"{kind}_finish(tile, &folded, {is_long} ? {kind}_lanes({self.whole}) : {part});",
            f"{self.result} = {'-' * (self.dtype == 'bool')}folded;",
        ]
        return [Nest("{", steps)]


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
            f"OG_JOIN_COPIES({name}, {self.copies[buffer]}, {chunks} - 1, {self.sizes[buffer]});"
            if buffer in self.sizes
            else f"for (int at = 0; at < {chunks}; at++) {name} += {self.copies[buffer]}[at];"
            for buffer, name in self.names.items()
        ]
