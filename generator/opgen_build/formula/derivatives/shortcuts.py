"""Shorter derivatives for softmax, and for shifted exponentials along a row.

The chain rule alone would differentiate the shift in `exp(x - max(x))`, ties and all, only to
arrive at zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.graph import Graph, Level, Node, Rule, reachable, rewrite

_MOST_SHIFTS = 16  # most shifts to test for cancelling; each costs a pass over the formula
_SOFTMAX = "y * (g - sum(g * y))"
# The same for a wide softmax. No y exceeds 1, so its sums are in range and need not be wide.
_WIDE_SOFTMAX = "(part := _rounded(g * y)) - _rounded(y * sum(part))"


class _Response(NamedTuple):
    """How a value changes when the shift grows by d.

    It grows by `times * d` or, if `scales`, is multiplied by `exp(times * d)`.
    """

    times: int
    scales: bool = False


_NONE = _Response(0)


def _response(node: Node, args: Sequence[_Response]) -> _Response | None:
    if not any(arg.times for arg in args):
        return _NONE
    a, b = args[0], args[-1]
    adds = not any(arg.times and arg.scales for arg in args)
    scales = all(arg.scales or not arg.times for arg in args)
    match node.op:
        case fn.ADD | fn.SUBTRACT if adds:
            return _Response(a.times + (b.times if node.op is fn.ADD else -b.times))
        case fn.MULTIPLY | fn.DIVIDE if scales:
            return _Response(a.times + (b.times if node.op is fn.MULTIPLY else -b.times), True)
        case fn.NEGATIVE:
            return a if scales else _Response(-a.times)
        case fn.EXP if adds:
            return _Response(a.times, True)
        case fn.WIDE | fn.ROUNDED:
            return a
        case fn.LOG | fn.WIDE_LOG if scales:
            return _Response(a.times)
        case fn.ADD | fn.SUBTRACT | fn.SUM if scales and a == b:
            return a
    return None


def _cancels(shift: Node, order: Sequence[Node], roots: Sequence[Node]) -> bool:
    found = {shift: _Response(1)}
    for node in order:
        if node.id > shift.id:
            if (response := _response(node, [found.get(a, _NONE) for a in node.args])) is None:
                return False
            found[node] = response
    return not any(found.get(root, _NONE).times for root in roots)


def _is_softmax(node: Node) -> bool:
    if node.op is not fn.DIVIDE:
        return False
    weight, total = node.args
    return weight.op is fn.EXP and total.op is fn.SUM and total.args[0] is weight


def _with_softmax_rule(graph: Graph, node: Node) -> Node:
    def pull_back(g: Node) -> list[Node]:
        return [evaluate(graph, _WIDE_SOFTMAX if node.is_wide else _SOFTMAX, y=result, g=g)]

    result = graph.ruled(node, node.args[0].args, Rule(pull_back, mixes_row=True))
    return result


def with_shortcuts(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """The same values, with rules that give the same derivatives in fewer steps."""
    order = reachable(roots)
    exponents = (node.args[0] for node in order if node.op is fn.EXP and node.level == Level.ROW)
    shifts = [a.args[1] for a in exponents if a.op is fn.SUBTRACT and a.args[1].level == Level.EACH]
    idle = {shift for shift in shifts[:_MOST_SHIFTS] if _cancels(shift, order, roots)}

    def rebuild(node: Node, args: list[Node]) -> Node:
        rebuilt = graph.with_args(node, args)
        if node in idle:
            return graph.constant(rebuilt)
        return _with_softmax_rule(graph, rebuilt) if _is_softmax(rebuilt) else rebuilt

    return rewrite(roots, rebuild)
