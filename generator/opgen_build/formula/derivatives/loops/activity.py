"""Finds the values that have a derivative, and the arguments that each depends on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...ir.buffers import Buffer
from ...ir.functions import Reduction
from ...ir.graph import Node, is_inexact, reachable
from ...ir.kinds import Kind
from ...ir.statements import Block, If, Store, Swap, operands, walk
from ..pullback import has_slope

Sources = frozenset[Buffer]


def varying_operands(node: Node) -> Iterator[tuple[int, Node]]:
    """The operands that a float's derivative comes from, with their positions."""
    if node.is_inexact:
        args = node.args[:1] if isinstance(node.op, Reduction) else node.args
        yield from ((at, a) for at, a in enumerate(args) if a.is_inexact and has_slope(node, at))


class Activity:
    """For each buffer, the `varied` buffers that its floats depend on at any time."""

    def __init__(self, block: Block, varied: Iterable[Buffer]) -> None:
        self.varied = frozenset(varied)
        self.buffers = defaultdict[Buffer, Sources](
            frozenset, {b: frozenset([b]) for b in self.varied}
        )
        self._read: dict[Node, Sources] = {}
        self._sources: dict[Node, Sources] = {}
        flows = [*self._flows(block)]
        size = -1
        while size < (size := sum(map(len, self.buffers.values()))):
            for target, sources in flows:
                self.buffers[target] = self.buffers[target].union(
                    *(self.buffers[s] for s in sources)
                )

    def _flows(self, block: Block) -> Iterator[tuple[Buffer, Iterable[Buffer]]]:
        for statement in block:
            match statement:
                case Store(buffer, value):
                    yield buffer, self.read_for(value)
                case Swap(first, second):
                    yield from ((first, [second]), (second, [first]))
                case If(_, then, otherwise, _, None):
                    yield from self._flows([*then, *otherwise])
                case If(rule=rule) if rule:
                    yield from ((out, rule.inputs) for out in rule.outputs if is_inexact(out.type))
                case _:
                    yield from self._flows(getattr(statement, "body", ()))

    def read_for(self, root: Node) -> Sources:
        """The buffers whose elements a value has a derivative in."""
        for node in () if root in self._read else reachable([root], self._read.__contains__):
            if node not in self._read:
                own = [node.buffer] if node.op is Kind.READ and node.is_inexact else []
                parts = (self._read[arg] for _, arg in varying_operands(node))
                self._read[node] = frozenset(own).union(*parts)
        return self._read[root]

    def of(self, node: Node) -> Sources:
        if node not in self._sources:
            self._sources[node] = frozenset().union(*(self.buffers[b] for b in self.read_for(node)))
        return self._sources[node]

    def without_gradient(self, block: Block) -> Sources:
        """The varied buffers that reach an input which a written `grad` leaves out."""
        rules = (each.rule for each in walk(block) if isinstance(each, If) and each.rule)
        pairs = (pair for rule in rules for pair in zip(rule.inputs, rule.gradients, strict=True))
        return frozenset().union(*(self.buffers[given] for given, found in pairs if not found))


def is_linear(block: Block, varied: Iterable[Buffer]) -> bool:
    """Whether all that a block computes from some buffers is linear in them."""
    activity = Activity(block, varied)
    roots = [(each, node) for each in walk(block) for node in operands(each)]
    for node in reachable(node for _, node in roots):
        uses = [bool(activity.of(arg)) for arg in node.args]
        if any(uses) and not (node.is_inexact and node.op.linearity.holds(uses)):
            return False
    return True
