"""Lets an operation raise only where its branch is taken.

Kernels compute both branches of a tensor's condition, and Python computes with the attributes
before the kernel runs. So an operation that may raise gives a stand-in instead, and the kernel ends
the call with that error (a refusal) if some element takes that branch.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import BY_ZERO, Function
from ..ir.graph import PY_BOOL, PY_FLOAT, PY_INT, Graph, Level, Node, reachable, rewrite
from ..ir.kinds import Kind
from ..ir.liveness import Liveness

_ON_ATTRIBUTES = "{}, computing with its attributes"


class _Branches(Liveness):
    """Liveness whose branches are those of `where` and the second operands of `and` and `or`."""

    def taken(self, node: Node, position: int) -> Node:
        # Evaluator.defused handles the branches among host values.
        if not position or node.level == Level.HOST:
            return self.always
        if node.op in (fn.LOGICAL_AND, Kind.WHERE) and position == 1:
            return node.args[0]
        if node.op in (fn.LOGICAL_OR, Kind.WHERE):
            return builder.apply(self.graph, "logical_not", node.args[0])
        return self.always


def _message(node: Node) -> str:
    """What goes wrong if the node raises. Empty if it cannot."""
    if node.op is Kind.REQUIRE:
        return f"requires {node.value}"
    if node.op is Kind.UNIFORM and node.type_kind in "iu" and node.args[0].type != PY_BOOL:
        return f"a number meets {node.type} values, and does not fit in that type"
    if _is_in_kernel(node):
        is_power = node.op is fn.POWER and node.type_kind == "i"
        is_open = is_power and node.args[1].op is not Kind.CONST
        return "an integer has a negative integer power" if is_open else ""
    if isinstance(node.op, Function) and (raises := node.op.raises):
        by_constant = node.args[1].op is Kind.LITERAL and node.args[1].value != 0
        if not (by_constant and raises == BY_ZERO):
            return _ON_ATTRIBUTES.format(raises)
    if node.type_kind == "f" and any(arg.type == PY_INT and arg.args for arg in node.args):
        return _ON_ATTRIBUTES.format("int too large to convert to float")
    return ""


def _in_branches(graph: Graph, roots: Sequence[Node]) -> dict[Node, Node]:
    """The nodes whose errors the kernel must raise, each with the condition where it counts."""
    order = reachable(roots)
    risky = [node for node in order if _message(node)]
    if not risky:
        return {}
    always = dict.fromkeys(roots, graph.const(True, "bool"))
    live = _Branches(graph, always, order, lambda *_: True).nodes
    return {n: live[n] for n in risky if live[n].level > Level.UNIFORM or _is_in_kernel(n)}


def _is_in_kernel(node: Node) -> bool:
    return node.level > Level.HOST and node.op is not Kind.UNIFORM


def _attempted(graph: Graph, node: Node) -> tuple[Node, Node]:
    """A form of `node` that gives a stand-in instead of raising, and the condition of failure."""

    def python(template: str, operand: Node, dtype: str) -> Node:
        return graph.node(Kind.PYTHON, (operand,), dtype, Level.HOST, template)

    if _is_in_kernel(node):
        names = dict(zip("ab", node.args, strict=True))
        return evaluate(graph, "a ** maximum(b, 0)", **names), evaluate(graph, "b < 0", **names)
    host = node
    if node.op is Kind.UNIFORM:
        whole = f"rt.whole(a, '{node.type}')", node.args[0], PY_INT
        host = (
            python("float(a)", node.args[0], PY_FLOAT) if node.type_kind == "f" else python(*whole)
        )
    attempt = graph.node(Kind.ATTEMPT, (host,), host.type)
    stand_in = "a is not None" if node.op is Kind.REQUIRE else "1 if a is None else a"
    value = python(stand_in, attempt, host.type)
    fails = python("a is None", attempt, PY_BOOL)
    return value if host is node else graph.with_args(node, (value,)), fails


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
            rebuilt, fails[node] = _attempted(graph, rebuilt)
        return rebuilt

    rebuilt = rewrite([*roots, *raising.values()], rebuild)
    results, conditions = rebuilt[: len(roots)], rebuilt[len(roots) :]
    last = max(range(len(results)), key=lambda index: results[index].level)
    for node, counts in zip(raising, conditions, strict=True):
        refused = builder.apply(graph, "logical_and", fails[node], counts)
        if refused.level == Level.ROW > results[last].level:
            refused = builder.reduce(graph, "_any", refused)
        args = results[last], refused
        results[last] = graph.node(Kind.REFUSAL, args, results[last].type, value=_message(node))
    return results
