"""Pulls the cotangents of a region's values back to the elements that they read.

A node's cotangent varies with the node's own counters, and is summed over all others. The nodes
with the same counters, between two layers of reductions, are one formula for pullback.py.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...ir import bounds as polynomials
from ...ir import functions as fn
from ...ir.expressions import evaluate, evaluate_over
from ...ir.functions import Reduction
from ...ir.graph import (
    Node,
    depends_on_data,
    is_reduction,
    reachable,
    reduced_lengths,
    replaced,
    rewrite,
)
from ...ir.indices import reduced
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ...ir.statements import Block, Statement, Store, nested
from ...stability.exponentials import rounded
from ..in_range import InRange
from ..pullback import Seed, plus
from .activity import Activity, Sources, varying_operands
from .workspace import Counters, Workspace, extents_of, is_extreme, is_slow, only_if

_MANY = 8  # so many cheap operations take longer than to store their result and read it again
_MOST_SHARED = 6  # arrays that one layer may store


class Cotangent(NamedTuple):
    value: Node  # which is 0 wherever it does not count
    counts: Node
    counters: Counters


def _own(node: Node, counters: Counters) -> Counters:
    return tuple(counter for counter in counters if counter.number in node.indices)


def _varies(node: Node, counters: Counters) -> bool:
    return any(counter.number in node.indices for counter in counters)


class Cotangents:
    def __init__(
        self, space: Workspace, activity: Activity, wanted: Callable[[Sources], Node]
    ) -> None:
        self.space, self.graph, self.activity, self.wanted = space, space.graph, activity, wanted
        self.statements: list[Statement] = []  # they store what several sums need
        self.known: dict[Node, Node] = {}  # a cheaper form of some nodes, such as a stored one
        # The parts of each node's cotangent, by the counters that they are yet to be summed over.
        self.parts = defaultdict[Node, dict[Counters, Cotangent]](dict)
        self.depths: dict[Node, int] = {}
        self.visited: set[Node] = set()

    def add(self, node: Node, part: Cotangent) -> None:
        extra = tuple(counter for counter in part.counters if counter.number not in node.indices)
        earlier = self.parts[node].get(extra)
        self.parts[node][extra] = self.joined(earlier, part) if earlier else part

    def joined(self, a: Cotangent, b: Cotangent) -> Cotangent:
        counts = self.space.any_of([a.counts, b.counts])
        return Cotangent(plus(self.graph, a.value, b.value), counts, a.counters)

    def run(self) -> dict[Node, Cotangent]:
        """The cotangent of each READ. The users of a node come before it."""
        while pending := [node for node in self.parts if node.op is not Kind.READ]:
            first = max(pending, key=self.rank)
            if isinstance(first.op, Reduction):
                self.through_reduction(first)
            else:
                self.through_layer([node for node in pending if self.is_beside(node, first)])
        return {node: self.total(node, keeps=False) for node in [*self.parts]}

    def depth(self, root: Node) -> int:
        """How many layers of reductions lie below a node."""
        for node in reachable([root], self.depths.__contains__):
            if node not in self.depths:
                below = max((self.depths[arg] for _, arg in varying_operands(node)), default=0)
                self.depths[node] = below + isinstance(node.op, Reduction)
        return self.depths[root]

    def rank(self, node: Node) -> tuple[int, int, bool]:
        counters = next(iter(self.parts[node].values())).counters
        return self.depth(node), len(_own(node, counters)), not isinstance(node.op, Reduction)

    def is_beside(self, node: Node, first: Node) -> bool:
        if node.op is Kind.READ or isinstance(node.op, Reduction):
            return False
        own, others = (self.space.numbers_in(each) for each in (node, first))
        return own == others and self.depth(node) == self.depth(first)

    def total(self, node: Node, keeps: bool = True) -> Cotangent:
        """All the parts of a node's cotangent, summed. If it `keeps`, a sum is stored."""
        graph, found = self.graph, None
        for extra, (value, counts, counters) in self.parts.pop(node).items():
            own = _own(node, counters)
            if extra:
                is_uneven = _varies(counts, extra)
                if not is_uneven and value.op is Kind.WHERE and value.args[0] is counts:
                    value = value.args[1]
                value = self.summed(fn.SUM, value, extra)
                value = value if is_uneven else self.space.masked(counts, value)
                if keeps:
                    value = self.kept(value, own, self.activity.of(node))
                if is_uneven:
                    counts = (
                        self.summed(fn.ANY, counts, extra)
                        if value.is_wide
                        else evaluate(graph, "_nonzero(a)", a=value)
                    )
            part = Cotangent(value, counts, own)
            found = self.joined(found, part) if found else part
        assert found is not None
        return found

    def summed(self, op: Reduction, value: Node, counters: Counters) -> Node:
        for counter in reversed(counters):
            value = reduced(self.graph, op, value, counter)
        return value

    def store(self, values: Sequence[Node], counters: Counters, condition: Node) -> list[Node]:
        """Computes values into new arrays, and gives the nodes that read those."""
        if values[0].is_wide:
            [value], compute = values, partial(evaluate, self.graph)
            shift = compute("_stop(_rounded(_shift(a)))", a=value)
            rest = compute("_rounded(a * exp(_wide(-shift)))", a=value, shift=shift)
            rest, shift = self.store([rest, shift], counters, condition)
            return [compute("_mantissa(_wide(a)) * exp(_wide(shift))", a=rest, shift=shift)]
        shape = extents_of(counters)
        arrays = [self.space.temporary("t", value.type, shape) for value in values]
        stores: Block = [
            Store(array.buffer, value, counters, shape)
            for array, value in zip(arrays, values, strict=True)
        ]
        self.statements += [*arrays, *only_if(condition, nested(counters, stores))]
        return [self.space.read(array.buffer, counters, shape) for array in arrays]

    def can_keep(self, value: Node, counters: Counters) -> bool:
        """A wide number takes two arrays, which pays only if it spares a loop."""
        is_worth_it = not value.is_wide or (reduced_lengths(value) and not self.space.is_plain)
        return bool(is_worth_it) and self.space.can_store(counters)

    def kept(self, value: Node, counters: Counters, sources: Sources) -> Node:
        counters = _own(value, counters)
        if not self.can_keep(value, counters):
            return value
        return self.store([value], counters, self.wanted(sources))[0]

    def keep_values(self, root: Node, counters: Counters, condition: Node) -> None:
        """Stores the parts of a forward value that the sums of its derivative would repeat.

        Those are its reductions, and the costly values that are spread over further counters. What
        lies in a branch is left, since the branch may be there to skip it.
        """

        def is_leaf(node: Node) -> bool:
            return node in self.visited or isinstance(node.op, Reduction)

        order, certain, spread = reachable([root], is_leaf), {root}, set[Node]()
        for node in reversed(order):
            if node in certain and not is_leaf(node):
                certain.update(node.args[:1] if node.op is Kind.WHERE else node.args)
                spread.update(arg for arg in node.args if arg.indices < node.indices)
        for node in order:
            own = _own(node, counters)
            if node not in certain or (is_reduction(node) and node in self.visited):
                continue
            self.visited.add(node)
            if self.is_found_again(node, own):
                continue
            if is_reduction(node):
                inner, term = self.space.opened(node, own)
                while term.op is node.op is not fn.PROD:  # no derivative needs the partial results
                    more, term = self.space.opened(term, own + inner)
                    inner += more
                self.keep_values(term, own + inner, condition)
                value = self.summed(node.reduction, self.from_stored(term), inner)
                self.keep(node, value, own, condition)
            elif node in spread and own:
                value = self.from_stored(node)
                if _is_costly(value, own) or len(_work_in(value, own)) >= _MANY:
                    self.keep(node, value, own, condition)

    def is_found_again(self, node: Node, counters: Counters) -> bool:
        """Whether it is the extreme of a few elements, which its derivative reads once anyway."""
        if not is_extreme(node):
            return False
        inner, term = self.space.opened(node, counters)
        is_small = term.op is Kind.READ and self.space.is_few(extents_of(inner))
        return is_small and self.reads_each_once(term, counters + inner)

    def keep(self, node: Node, value: Node, counters: Counters, condition: Node) -> None:
        if node not in self.known and self.can_keep(node, counters):
            [self.known[node]] = self.store([value], counters, condition)

    def from_stored(self, value: Node) -> Node:
        return rewrite([value], self.graph.with_args, dict(self.known))[0]

    def through_reduction(self, node: Node) -> None:
        graph, (g, counts, own) = self.graph, self.total(node)
        if _is_costly(g, ()):
            g = self.kept(g, own, self.activity.of(node))
        inner, term = self.space.opened(node, own)
        if node.op is not fn.SUM:
            names = {"a": term, "y": node, "g": g}
            g, *takes = (
                self.from_stored(evaluate_over(graph, text, inner, **names))
                for text in (*node.op.slopes, *node.op.takes)
            )
            if not self.reads_each_once(term, own + inner):
                # Each element would repeat them, such as the count of a maximum's ties.
                spread, sources = _spread_reductions(g, inner), self.activity.of(node)
                [g] = replaced(graph, [g], {each: self.kept(each, own, sources) for each in spread})
            g = self.space.masked(counts := self.space.all_of([counts, *takes]), g)
        self.add(term, Cotangent(g, counts, own + inner))

    def reads_each_once(self, term: Node, counters: Counters) -> bool:
        """Whether no two steps share an element, as those of overlapping windows do."""
        bounds = self.space.bounds

        def is_apart(index: Node) -> bool:
            own, places = _own(index, counters), bounds.polynomial(index)
            if len(own) != 2:
                return len(own) < 2
            (stride, _), (step, _) = (polynomials.split(places, counter) for counter in own)
            gap = polynomials.plus(stride, bounds.polynomial(own[1].args[0]), -1)
            return step == polynomials.constant(1) and bounds.holds(gap)

        reads = (n for n in reachable([term]) if n.op is Kind.READ and self.activity.of(n))
        return all(_spans(each, counters) and all(map(is_apart, each.place[0])) for each in reads)

    def through_layer(self, roots: Sequence[Node]) -> None:
        graph, totals = self.graph, [self.total(node) for node in roots]
        counters, below = totals[0].counters, [*roots]
        seen, leaves = set(roots), list[Node]()
        for node in below:
            for _, arg in varying_operands(node):
                if arg not in seen and self.activity.of(arg):
                    seen.add(arg)
                    (below if self.is_beside(arg, roots[0]) else leaves).append(arg)
        seeds = [Seed(node, g.value, g.counts) for node, g in zip(roots, totals, strict=True)]
        pullback = InRange(graph, seeds, leaves)
        found = {}
        for leaf, value in zip(leaves, pullback.run(), strict=True):
            assert value is not None
            if leaf.op is Kind.READ:
                value = cast(graph, rounded(graph, value), graph.wider(leaf.type))
            found[leaf] = self.from_stored(value), self.from_stored(pullback.live.leaves[leaf])
        reads = self.shared({leaf: value for leaf, (value, _) in found.items()}, counters)
        for leaf, nodes in found.items():
            value, counts = rewrite(nodes, graph.with_args, reads)
            self.add(leaf, Cotangent(value, counts, counters))

    def shared(self, values: Mapping[Node, Node], counters: Counters) -> dict[Node, Node]:
        """Stores the costly nodes that several leaves' cotangents need, and gives their reads."""
        if not counters or not values or not self.space.can_store(counters):
            return {}
        order = reachable(values.values(), lambda node: not _spans(node, counters))
        users = defaultdict[Node, set[Node]](set)
        for leaf, value in values.items():
            users[value].add(leaf)
        for node in reversed(order):
            for arg in node.args:
                users[arg] |= users[node]
        ends = {*values.values()}.union(
            arg for node in order for arg in node.args if users[node] < users[arg]
        )
        chosen: dict[Node, None] = {}
        for node in (n for n in order if n in ends and len(users[n]) > 1 and not n.is_wide):
            if _spans(node, counters) and _is_costly(node, counters, chosen):
                chosen[node] = None
        if not 0 < len(chosen) <= _MOST_SHARED:
            return {}
        sources = frozenset().union(*map(self.activity.of, values))
        return dict(zip(chosen, self.store([*chosen], counters, self.wanted(sources)), strict=True))


def _spread_reductions(value: Node, inner: Counters) -> list[Node]:
    """The largest parts of a value that hold a reduction, and do not vary with some counters."""

    def has_reductions(node: Node) -> bool:
        extents = reduced_lengths(node)
        return bool(extents) and not depends_on_data(extents)

    nodes = reachable([value], lambda node: is_reduction(node) or not _varies(node, inner))
    return [node for node in nodes if not _varies(node, inner) and has_reductions(node)]


def _spans(node: Node, counters: Counters) -> bool:
    return all(counter.number in node.indices for counter in counters)


def _work_in(root: Node, counters: Counters, known: Iterable[Node] = ()) -> list[Node]:
    """The operations that a value takes for each value of the counters, beyond `known` nodes."""
    known = set(known)

    def is_free(node: Node) -> bool:
        return node in known or node.op is Kind.READ or not _spans(node, counters)

    return [node for node in reachable([root], is_free) if not is_free(node)]


def _is_costly(root: Node, counters: Counters, known: Iterable[Node] = ()) -> bool:
    nodes = _work_in(root, counters, known)
    return any(isinstance(n.op, Reduction) or is_slow(n) for n in nodes)
