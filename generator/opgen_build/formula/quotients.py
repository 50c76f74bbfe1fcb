"""Cotangents whose division waits, so that they stay in range.

In `1 / (1 + x * x)` the cotangent of the denominator underflows long before that of x does.
The slope of a denominator is therefore multiplied out first, and then divided by the denominator.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .expressions import evaluate
from .ir import Graph, Node
from .promotion import is_moderate

_SUMS = ("add", "subtract", "negative", "sum", "spread")
# A small divisor and its scale are both multiplied by this, or `slope / divisor` would overflow
# where the scale brings it back, as in `p * log(p / q + eps)`. A logarithm's scale has room for
# more, but a quotient's grows as its divisor shrinks. Square roots need none: no root is
# subnormal, and the slope of a reciprocal one overflows before its operand is.
_LIFTS = {
    "log": "1 / sqrt(tiny) if abs(divisor) < sqrt(tiny) else 1.0",
    "sqrt": "",
    "rsqrt": "",
    "other": "2.0**60 if abs(divisor) < tiny else 1.0",
}


class Quotient(NamedTuple):
    """`scale * (slope / divisor)`, where a slope of None is 1."""

    scale: Node
    slope: Node | None
    divisor: Node
    lift: str  # one of _LIFTS


Cotangent = Node | Quotient


def can_defer(node: Node) -> bool:
    """A division can wait until after such a node."""
    if node.is_wide:
        return False
    if node.op == "power":
        exponent = node.args[1].value
        return isinstance(exponent, float) and exponent > 1
    return node.op in ("multiply", "divide", "exp", "expm1", *_SUMS)


def deferred(graph: Graph, part: Node, node: Node, operand: Node) -> Cotangent:
    """The part of its cotangent that `operand` gets from `node`."""
    if not can_defer(operand):
        return part
    if part.op == "divide" and part.args[1] in (node, operand):
        return Quotient(part.args[0], None, part.args[1], _LIFTS.get(node.op, _LIFTS["other"]))
    if part.op == "where" and part.args[2] is graph.const(0, part.type):
        counts, inner = part.args[0], deferred(graph, part.args[1], node, operand)
        if isinstance(inner, Quotient):
            scale = evaluate(graph, "a if counts else 0", a=inner.scale, counts=counts)
            divisor = evaluate(graph, "a if counts else 1", a=inner.divisor, counts=counts)
            return Quotient(scale, None, divisor, inner.lift)
    return part


def passed_on(
    graph: Graph, g: Quotient, node: Node, position: int, times_slope: Callable[[Node], Node]
) -> Cotangent:
    """Through a `node` that can defer, to an operand."""
    other = node.args[-1 - position]
    is_divisor = g.divisor is node and g.slope is None
    if node.op in ("multiply", "divide") and is_divisor:  # the other operand cancels
        text = "-scale" if node.op == "divide" and position else "scale"
        return g._replace(scale=evaluate(graph, text, scale=g.scale), divisor=node.args[position])
    if node.op == "divide" and position:  # this denominator takes over
        slope = evaluate(graph, "a * y", a=g.slope, y=node) if g.slope else node
        scale = divided(graph, g._replace(slope=slope))
        return evaluate(graph, "-scale / b", scale=scale, b=node.args[1])
    if node.op in ("exp", "expm1"):  # its product with another slope may be out of range
        if not is_divisor:
            return times_slope(divided(graph, g))
        slope = times_slope(graph.const(1, node.type))
        return evaluate(graph, "scale * (slope / y)", scale=g.scale, slope=slope, y=node)
    if node.op in _SUMS or (node.op != "power" and is_moderate(graph, other)):
        return g._replace(scale=times_slope(g.scale))
    if node.op == "multiply" and g.slope is None:
        return g._replace(slope=other)
    return g._replace(slope=times_slope(g.slope or graph.const(1, node.type)))


def added(graph: Graph, a: Cotangent, b: Cotangent) -> Cotangent:
    if isinstance(a, Quotient) and isinstance(b, Quotient) and a.divisor is b.divisor:
        if a.slope is b.slope:
            return a._replace(scale=_plus(graph, a.scale, b.scale))
        if a.scale is b.scale and a.slope and b.slope:
            return a._replace(slope=_plus(graph, a.slope, b.slope))
    return _plus(graph, divided(graph, a), divided(graph, b))


def _plus(graph: Graph, a: Node, b: Node) -> Node:
    if b.op == "negative":
        return evaluate(graph, "a - b", a=a, b=b.args[0])
    return evaluate(graph, "a + b", a=a, b=b)


def divided(graph: Graph, g: Cotangent) -> Node:
    if isinstance(g, Node):
        return g
    if g.slope is None:
        return evaluate(graph, "scale / divisor", scale=g.scale, divisor=g.divisor)
    scale, divisor = g.scale, g.divisor
    if g.lift:
        lift = evaluate(graph, g.lift, divisor=divisor)
        scale, divisor = (evaluate(graph, "a * lift", a=a, lift=lift) for a in (scale, divisor))
    text = "scale * (slope * (1 / divisor))"
    if g.slope.id > g.divisor.id:  # a new product, which may overflow along with the divisor
        text = "scale * (0 if (inverse := 1 / divisor) == 0 else slope * inverse)"
    return evaluate(graph, text, scale=scale, slope=g.slope, divisor=divisor)
