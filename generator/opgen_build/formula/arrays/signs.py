"""Proves that a float is not negative."""

from __future__ import annotations

from ..ir.bounds import Bounds
from ..ir.graph import Node, reachable
from ..ir.kinds import Kind

_NEVER = {"absolute", "exp", "sqrt", "sigmoid"}
_AS_ALL_OPERANDS = {"minimum", "add", "multiply", "floor", "ceil", "rint", "trunc"}


def is_never_negative(bounds: Bounds, root: Node) -> bool:
    """Whether it is NaN or at least 0, as after `clip(x, 0, n - 1)`."""
    found: set[Node] = set()

    def follows(node: Node) -> bool:
        if node.type_kind != "f":
            return node.type_kind in "ib" and bounds.holds(bounds.polynomial(node))
        if node.op in (Kind.CONST, Kind.LITERAL):
            return isinstance(node.value, int | float) and node.value >= 0
        if node.op in (Kind.CAST, Kind.UNIFORM, Kind.SPREAD, Kind.CHECKED):
            return node.args[0] in found
        if node.op is Kind.WHERE:
            return found.issuperset(node.args[1:])
        if node.op.name == "maximum":
            return not found.isdisjoint(node.args)
        is_closed = node.op.name in _AS_ALL_OPERANDS
        return node.op.name in _NEVER or (is_closed and found.issuperset(node.args))

    for node in reachable([root], lambda node: node.type_kind != "f"):
        found.update([node] * follows(node))
    return root in found
