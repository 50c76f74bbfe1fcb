"""Decides whether the steps of a loop are independent: no step writes what another one touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from functools import reduce
from itertools import takewhile

from .bounds import Bounds, Polynomial, constant, plus, split, times
from .buffers import Buffer
from .graph import FIRST_COUNTER, Graph, Node, reachable
from .indices import substituted
from .kinds import Kind
from .statements import (
    Loop,
    Statement,
    Store,
    Swap,
    declared,
    is_over_slices,
    operands,
    read_by,
    walk,
    written,
)

_MOST_PAIRS = 2000  # of accesses to compare


def shared_sums(
    graph: Graph, bounds: Bounds, loop: Loop, by_element: bool = False
) -> tuple[Buffer, ...] | None:
    """The buffers in which several steps add to one place. None if the steps share more.

    `by_element`, they may use other elements of those too, as when a row adds to the one before.
    """
    if loop.until or is_over_slices(loop):
        return None if loop.until else ()
    shared = conflicts(graph, bounds, loop)
    if mixed := shared & used_otherwise(loop):
        added = written([*filter(is_addition, walk(loop.body))])
        if not (by_element and mixed <= added) or conflicts(graph, bounds, loop, but_sums=True):
            return None
    return tuple(sorted(shared, key=lambda buffer: buffer.number))


def used_otherwise(loop: Loop) -> set[Buffer]:
    """The buffers that a loop reads, or changes other than by adding."""
    others = [s for s in walk(loop.body) if isinstance(s, Store | Swap) and not is_addition(s)]
    return written(others) | read_by(loop.body)


def is_addition(statement: Statement) -> bool:
    return isinstance(statement, Store) and statement.adds


def conflicts(graph: Graph, bounds: Bounds, loop: Loop, but_sums: bool = False) -> set[Buffer]:
    """The buffers in which one step may write what another one touches."""
    statements, changed = [*walk(loop.body)], written(loop.body)
    shared = changed - declared(loop.body)
    stores = defaultdict[Buffer, set[tuple[Node, ...]]](set)
    accesses = defaultdict[Buffer, set[tuple[Node, ...]]](set)
    for statement in statements:
        if isinstance(statement, Store) and statement.buffer in shared:
            stores[statement.buffer].add(place := (*statement.indices, *statement.shape))
            accesses[statement.buffer].update([] if but_sums and statement.adds else [place])
    roots = (node for statement in statements for node in operands(statement))
    for node in reachable(roots, lambda node: not node.reads):
        if node.op is Kind.READ and node.buffer in shared:
            accesses[node.buffer].add(node.args)
    if sum(len(own) * len(accesses[buffer]) for buffer, own in stores.items()) > _MOST_PAIRS:
        return shared
    inner = {each.counter.number for each in statements if isinstance(each, Loop)}
    steps = _Steps(graph, bounds, loop.counter, inner, changed)
    return (shared & written([each for each in statements if isinstance(each, Swap)])) | {
        buffer
        for buffer, own in stores.items()
        if not all(steps.are_apart(a, b) for a in own for b in accesses[buffer])
    }


class _Steps:
    def __init__(
        self,
        graph: Graph,
        bounds: Bounds,
        counter: Node,
        inner: Collection[int],
        changed: Collection[Buffer],
    ) -> None:
        self.graph, self.bounds, self.counter = graph, bounds, counter
        self.inner, self.changed = inner, changed
        self.other = graph.counter(counter.args[0])  # the counter at another step

    def is_inside(self, node: Node) -> bool:
        """Whether a value can change within one step."""
        is_counted = any(number < FIRST_COUNTER or number in self.inner for number in node.indices)
        return is_counted or any(buffer in self.changed for buffer, _ in node.reads)

    def is_fixed(self, term: tuple[Node, ...]) -> bool:
        return not any(self.is_inside(atom) or self.counter.number in atom.indices for atom in term)

    def are_apart(self, a: tuple[Node, ...], b: tuple[Node, ...]) -> bool:
        """Whether two accesses, as indices and shape, differ at any two steps."""
        axes = self.common_axes(a[len(a) // 2 :], b[len(b) // 2 :])
        pairs = zip(a[:axes], b, strict=False)
        return any(self.own_their_places(*pair) or self.never_meet(*pair) for pair in pairs)

    def common_axes(self, a: tuple[Node, ...], b: tuple[Node, ...]) -> int:
        """How many of their first axes two shapes of one array have alike."""
        count = len([*takewhile(bool, map(self.bounds.equal, a, b))])
        rests = (reduce(times, map(self.bounds.polynomial, s[count:]), constant(1)) for s in (a, b))
        return count if next(rests) == next(rests) else 0

    def own_their_places(self, a: Node, b: Node) -> bool:
        """Whether both are `stride * counter + start + rest`, with both rests below the stride."""
        parts = [split(self.bounds.polynomial(index), self.counter) for index in (a, b)]
        stride = parts[0][0]
        if not stride or stride != parts[1][0] or not all(map(self.is_fixed, stride)):
            return False
        if stride.keys() == {()}:
            stride = constant(abs(stride[()]))
        starts = [{t: c for t, c in rest.items() if self.is_fixed(t)} for _, rest in parts]
        lowest = min(starts, key=lambda start: (len(start.keys() - {()}), start.get((), 0)))
        return all(self.is_below(plus(rest, lowest, -1), stride) for _, rest in parts)

    def is_below(self, rest: Polynomial, stride: Polynomial) -> bool:
        return self.bounds.holds(rest) and self.bounds.holds(
            plus(plus(stride, rest, -1), constant(-1))
        )

    def never_meet(self, a: Node, b: Node) -> bool:
        if self.is_inside(a) or self.is_inside(b):
            return False
        b = substituted(self.graph, b, {self.counter.number: self.other})
        return self.bounds.at_most(a, b, gap=1) or self.bounds.at_most(b, a, gap=1)
