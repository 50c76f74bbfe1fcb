"""Cotangents whose division waits, so that they stay in range.

In `1 / (1 + x * x)` the cotangent of the denominator underflows long before that of x does.
There the slope of a denominator is multiplied out first, and then divided by the denominator.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .expressions import evaluate
from .ir import Graph, Level, Node, reachable, replaced, rewrite
from .promotion import is_moderate

_SUMS = ("add", "subtract", "negative", "sum", "spread")
# The division waits only where it must, since `slope / divisor` can be out of range as well.
# The margins are for the moderate factors that join the scale later.
_AT_ONCE = "_prefer(1e7 * tiny < abs(scale / divisor) < huge / 1e3 or abs(divisor) < tiny)"


class Quotient(NamedTuple):
    """`scale * (slope / divisor)`, where a slope of None is 1."""

    scale: Node
    slope: Node | None
    divisor: Node
    at_once: Node  # where it is computed as `scale / divisor * slope` after all


Cotangent = Node | Quotient


def can_defer(node: Node) -> bool:
    """A division can wait until after such a node."""
    if node.is_wide:
        return False
    if node.op == "power":
        exponent = node.args[1].value
        return isinstance(exponent, float) and exponent > 1
    return node.op in ("multiply", "divide", "exp", "expm1", *_SUMS)


def _quotient(graph: Graph, scale: Node, divisor: Node) -> Quotient:
    return Quotient(scale, None, divisor, evaluate(graph, _AT_ONCE, scale=scale, divisor=divisor))


def deferred(graph: Graph, part: Node, node: Node, operand: Node) -> Cotangent:
    """The part of its cotangent that `operand` gets from `node`."""
    if not can_defer(operand):
        return part
    if part.op == "divide" and part.args[1] in (node, operand):
        return _quotient(graph, part.args[0], part.args[1])
    if part.op == "where" and part.args[2] is graph.const(0, part.type):
        counts, inner = part.args[0], deferred(graph, part.args[1], node, operand)
        if isinstance(inner, Quotient):
            scale = evaluate(graph, "a if counts else 0", a=inner.scale, counts=counts)
            divisor = evaluate(graph, "a if counts else 1", a=inner.divisor, counts=counts)
            return _quotient(graph, scale, divisor)
    return part


def passed_on(
    graph: Graph, g: Quotient, node: Node, position: int, times_slope: Callable[[Node], Node]
) -> Cotangent:
    """Through a `node` that can defer, to an operand."""
    other = node.args[-1 - position]
    is_divisor = g.divisor is node and g.slope is None
    if node.op in ("multiply", "divide") and is_divisor:  # the other operand cancels
        is_below = node.op == "divide" and position
        scale = evaluate(graph, "-scale" if is_below else "scale", scale=g.scale)
        return _quotient(graph, scale, node.args[position])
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
            scale = _plus(graph, a.scale, b.scale)
            whole = a if a.at_once is b.at_once else _quotient(graph, scale, a.divisor)
            return whole._replace(scale=scale, slope=a.slope)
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
    names = g._asdict()
    names["inverse"] = evaluate(graph, "1 if at_once else 1 / divisor", **names)
    rest = "slope * inverse"
    if g.slope.id > g.divisor.id:  # a new product, which may overflow along with the divisor
        rest = "0 if inverse == 0 else slope * inverse"
    return evaluate(graph, f"(scale / divisor if at_once else scale) * ({rest})", **names)


def made_linear(graph: Graph, gradients: Sequence[Node], cotangents: Iterable[Node]) -> list[Node]:
    """The same gradients, with each order of dividing chosen as if the cotangents were 1."""
    choices = [node for node in reachable(gradients) if node.op == "_prefer"]
    one, sources = graph.const(1, graph.real), set(cotangents)

    def at_one(node: Node, args: list[Node]) -> Node:
        if node in sources:
            return graph.spread(one) if node.level == Level.ROW else one
        if node.op == "multiply" and one in args and node.level == args[args[0] is one].level:
            return args[args[0] is one]
        return graph.with_args(node, args)

    return replaced(graph, gradients, dict(zip(choices, rewrite(choices, at_one), strict=True)))
