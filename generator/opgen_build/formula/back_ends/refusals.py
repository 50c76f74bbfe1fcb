"""Lets an operation raise only where its branch is taken.

Kernels compute both branches of a tensor's condition, and Python computes with the attributes
before the kernel runs. So an operation that may raise gives a stand-in instead, and the kernel ends
the call with that error (a refusal) if some element takes that branch.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import builder
from ..ir import functions as fn
from ..ir.graph import Graph, Level, Node, reachable, rewrite
from ..ir.kinds import Kind
from ..ir.liveness import Liveness
from ..ir.raising import attempted, error_of, is_in_kernel


class _Branches(Liveness):
    """Liveness whose branches are those of `where` and the second operands of `and` and `or`."""

    def taken(self, node: Node, position: int) -> Node:
        # Arithmetic.defused handles the branches among host values.
        if not position or node.level == Level.HOST:
            return self.always
        if node.op in (fn.LOGICAL_AND, Kind.WHERE) and position == 1:
            return node.args[0]
        if node.op in (fn.LOGICAL_OR, Kind.WHERE):
            return builder.apply(self.graph, "logical_not", node.args[0])
        return self.always


def _in_branches(graph: Graph, roots: Sequence[Node]) -> dict[Node, Node]:
    """The nodes whose errors the kernel must raise, each with the condition where it counts."""
    order = reachable(roots)
    risky = [node for node in order if error_of(node)]
    if not risky:
        return {}
    always = dict.fromkeys(roots, graph.const(True, "bool"))
    live = _Branches(graph, always, order, lambda *_: True).nodes
    return {n: live[n] for n in risky if live[n].level > Level.UNIFORM or is_in_kernel(n)}


def with_refusals(
    graph: Graph, roots: Sequence[Node], forward: Sequence[Node], follows_forward: bool
) -> list[Node]:
    """The `roots`, rewritten so that errors are raised only where their branch is taken.

    They belong to the op whose results are `forward`. A kernel that `follows_forward` runs after
    that op, and so does not check that op's errors again.
    """
    known = set(reachable(forward))
    inherited = _in_branches(graph, forward)
    own = {} if known.issuperset(roots) else _in_branches(graph, roots)
    own = {node: counts for node, counts in own.items() if node not in known}
    raising = own if follows_forward else inherited | own
    if not inherited and not own:
        return list(roots)
    fails: dict[Node, Node] = {}

    def rebuild(node: Node, args: list[Node]) -> Node:
        rebuilt = graph.with_args(node, args)
        if node in inherited or node in own:
            rebuilt, fails[node] = attempted(graph, rebuilt)
        return rebuilt

    rebuilt = rewrite([*roots, *raising.values()], rebuild)
    results, conditions = rebuilt[: len(roots)], rebuilt[len(roots) :]
    last = max(range(len(results)), key=lambda index: results[index].level)
    for node, counts in zip(raising, conditions, strict=True):
        refused = builder.apply(graph, "logical_and", fails[node], counts)
        if refused.level == Level.ROW > results[last].level:
            refused = builder.reduce(graph, "_any", refused)
        args = results[last], refused
        results[last] = graph.node(Kind.REFUSAL, args, results[last].type, value=error_of(node))
    return results
