"""Finds where each value counts: the condition under which a result depends on it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from . import builder
from . import functions as fn
from .expressions import evaluate
from .graph import Graph, Level, Node, reachable, rewrite
from .kinds import Kind


class Liveness:
    """For each node, the condition under which it counts, i.e. lies in a branch that is taken.

    `edges[node, i]` is true where `node` counts and uses its operand i. `nodes[n]` is the union of
    the edges that lead to n. With `masks_only`, only choices are branches, and not `max`.
    An input, or one of the given `leaves`, counts everywhere; `leaves[n]` says where it is used.
    """

    def __init__(
        self,
        graph: Graph,
        roots: Mapping[Node, Node],
        order: Sequence[Node],
        follows: Callable[[Node, int], bool],
        masks_only: bool = False,
        leaves: Collection[Node] = (),
    ) -> None:
        self.graph, self.masks_only = graph, masks_only
        self.always = graph.const(True, "bool")
        self.nodes = dict(roots)
        self.edges: dict[tuple[Node, int], Node] = {}
        self.leaves: dict[Node, Node] = {}
        # The parts of each `a or b or ...`, and the one node for such parts in any order.
        self.alternatives: dict[Node, frozenset[Node]] = {}
        self.unions: dict[frozenset[Node], Node] = {}
        for node in reversed(order):
            if node.op is Kind.INPUT or node in leaves:
                self.leaves[node] = self.nodes.get(node, graph.const(False, "bool"))
                self.nodes[node] = self.always
                continue
            for position, operand in enumerate(node.args if node in self.nodes else ()):
                if follows(node, position):
                    edge = self.both(self.nodes[node], self.taken(node, position))
                    is_value = node.op is Kind.RULE and not position
                    if edge.level == Level.ROW and not is_value and mixes_row(graph, node):
                        edge = builder.reduce(graph, "_any", edge)
                    self.edges[node, position] = edge
                    is_spread = edge.level == Level.ROW and operand.level == Level.EACH
                    if graph.size and is_spread and operand.args:
                        edge = builder.reduce(graph, "_any", edge)
                    self.nodes[operand] = self.either(self.nodes.get(operand, edge), edge)

    def taken(self, node: Node, position: int) -> Node:
        if self.masks_only and node.op is not Kind.WHERE:
            return self.always
        takes = node.op.takes[position] if node.op.takes else ""
        return evaluate(self.graph, takes, **node.operands, y=node) if takes else self.always

    def both(self, a: Node, b: Node) -> Node:
        return builder.apply(self.graph, "logical_and", a, b)

    def either(self, a: Node, b: Node) -> Node:
        if self.always in (a, b) or _opposite(a, b):
            return self.always
        for wide, narrow in (a, b), (b, a):
            if narrow.op is fn.LOGICAL_AND and narrow.args[0] is wide:
                return wide
        both_branches = a.op is b.op is fn.LOGICAL_AND and a.args[0] is b.args[0]
        if both_branches and _opposite(a.args[1], b.args[1]):
            return a.args[0]
        parts = [self.alternatives.get(each, frozenset([each])) for each in (a, b)]
        if (both := parts[0] | parts[1]) in parts:
            return (a, b)[parts.index(both)]
        if both not in self.unions:
            self.unions[both] = builder.apply(self.graph, "logical_or", a, b)
            self.alternatives.setdefault(self.unions[both], both)
        return self.unions[both]

    def leaves_region(self, node: Node, position: int) -> bool:
        """True if the operand also counts somewhere that this use of it does not."""
        return self.edges[node, position] is not self.nodes[node.args[position]]


def mixes_row(graph: Graph, node: Node) -> bool:
    rule = graph.rule_of(node)
    return rule.mixes_row if rule else isinstance(node.op, fn.Function) and node.op.mixes_row


def _opposite(a: Node, b: Node) -> bool:
    return any(x.op is fn.LOGICAL_NOT and x.args[0] is y for x, y in ((a, b), (b, a)))


def varying(order: Sequence[Node], sources: Collection[Node]) -> set[Node]:
    """The floats among `order` that depend on `sources` through floats."""
    found = set(sources)
    for node in order:
        if node.is_inexact and any(arg in found for arg in node.args):
            found.add(node)
    return found


def without_rules(
    graph: Graph, roots: Sequence[Node], keeps: Callable[[Node], bool] = lambda _: False
) -> list[Node]:
    return rewrite(
        roots,
        lambda node, args: (
            args[0] if node.op is Kind.RULE and not keeps(node) else graph.with_args(node, args)
        ),
    )


def guard_branches(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """The same values, with harmless operands in the branches that are not taken.

    Tracing differentiates this form. Each branch then begins and ends with a choice, so a NaN
    in an untaken one reaches no derivative, of any order or mode.
    """

    def is_traced(node: Node) -> bool:
        """Whether a RULE node marks a constant or a written `grad`, which tracing must see.

        The other rules are shortcuts, which change no derivative.
        """
        rule = graph.rule_of(node)
        return len(node.args) == 1 or bool(rule and rule.result)

    roots = without_rules(graph, roots, is_traced)
    order = reachable(roots)
    inputs = [node for node in order if node.op is Kind.INPUT and node.is_inexact]
    floats = varying(order, inputs)
    always = graph.const(True, "bool")

    def follows(node: Node, position: int) -> bool:
        is_constant = node.op is Kind.RULE and len(node.args) == 1
        return node in floats and node.args[position] in floats and not is_constant

    live = Liveness(graph, dict.fromkeys(roots, always), order, follows, masks_only=True)
    guarded: dict[Node, Node] = {}
    for node in order:
        args = list(node.args)
        for position, operand in enumerate(node.args):
            if (node, position) in live.edges:
                args[position] = guarded[operand]
                # An op that mixes a row reads all of it, and gives meaningful values all along it.
                counts = live.edges[node, position] if mixes_row(graph, node) else live.nodes[node]
                is_border = live.leaves_region(node, position) or mixes_row(graph, operand)
                if is_border and counts.level != Level.UNIFORM:  # else Python picks the branch
                    args[position] = builder.where(graph, counts, args[position], graph.literal(1))
        if node.op is Kind.WHERE and node.level == Level.ROW and args[0].level == Level.UNIFORM:
            args[1:] = map(graph.spread, args[1:])  # so that Python can pick one whole branch
        guarded[node] = graph.with_args(node, args)
    return [guarded[root] for root in roots]
