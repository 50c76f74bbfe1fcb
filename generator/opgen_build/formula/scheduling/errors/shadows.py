"""Keeps the errors of a temporary beside it, so that they are raised only by a read.

Its first shadow holds, for each element, the code of its error or 0. The others hold the numbers
that the message quotes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.graph import Graph, Node, rewrite
from ...ir.kinds import Fault, Kind
from ...ir.statements import Allocate, Block, Fail, If, Statement, Store, rewritten, with_blocks


class Shadows:
    def __init__(
        self,
        graph: Graph,
        values: Mapping[Buffer, Sequence[Node]],
        errors_of: Callable[[Sequence[Node]], Sequence[Fail]],
    ) -> None:
        """Makes the shadows of each temporary whose stored `values` can have errors."""
        self.graph = graph
        # The errors that each may hold, and how many numbers they quote. A code is a place here.
        self.faults: dict[Buffer, dict[Fault, int]] = {
            buffer: {each.fault: len(each.numbers) for each in errors_of(own)}
            for buffer, own in values.items()
        }
        count = -1
        while count < (count := sum(map(len, self.faults.values()))):
            for buffer, own in values.items():
                for source, _ in (read for value in own for read in sorted(value.reads, key=str)):
                    self.faults[buffer] |= self.faults.get(source, {})
        self.buffers = {
            buffer: [graph.buffer("error", "int64", buffer.rank) for _ in range(1 + max(numbers))]
            for buffer, faults in self.faults.items()
            if (numbers := faults.values())
        }

    def __contains__(self, buffer: Buffer) -> bool:
        return buffer in self.buffers

    def with_checked_reads(self, block: Block) -> Block:
        graph = self.graph

        def rebuild(node: Node, args: list[Node]) -> Node:
            node = graph.with_args(node, args)
            if node.op is not Kind.READ or node.buffer not in self:
                return node
            buffer, version = node.contents
            code, *numbers = (graph.read((s, version), *node.place) for s in self.buffers[buffer])
            for number, (fault, count) in enumerate(self.faults[buffer].items(), 1):
                fails = graph.node(fn.EQUAL, (code, graph.const(number, "int64")), "bool")
                args = [node, fails, *numbers[:count]]
                node = graph.node(Kind.CHECKED, args, node.type, value=fault)
            return node

        return rewritten(block, partial(rewrite, rebuild=rebuild)) if self.buffers else block

    def allocated(self, temporary: Allocate) -> Block:
        return [replace(temporary, buffer=each) for each in self.buffers.get(temporary.buffer, ())]

    def recording(self, store: Store, raising: Sequence[If]) -> Block:
        """Statements that keep, beside what is stored, the error that `raising` would raise."""
        codes = {fault: code for code, fault in enumerate(self.faults[store.buffer], 1)}

        def kept(code: int, numbers: Sequence[Node] = ()) -> Block:
            values = self.graph.const(code, "int64"), *numbers
            pairs = zip(self.buffers[store.buffer], values, strict=False)
            return [replace(store, buffer=shadow, value=value) for shadow, value in pairs]

        def recorded(block: Block) -> Block:
            found: list[Statement] = []
            for step in reversed(block):  # so that the first error is the one that stays
                if isinstance(step, Fail) and step.fault in codes:
                    found += kept(codes[step.fault], step.numbers)
                else:
                    found.append(with_blocks(step, recorded))
            return found

        return [*kept(0), *recorded([replace(each, is_rare=False) for each in raising])]
