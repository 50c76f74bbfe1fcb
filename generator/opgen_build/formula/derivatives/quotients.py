"""Cotangents kept as a quotient and divided late, so that they stay in range.

In `1 / (1 + x * x)` the cotangent of the denominator underflows long before that of x does.
The slope of a denominator is therefore multiplied out first, and then divided by the denominator.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.graph import Graph, Node, Operation
from ..ir.kinds import Kind, Linearity
from ..ir.promotion import is_moderate
from .pullback import is_square, plus

# The lift: a factor by which a small divisor and its scale are both multiplied. Without it
# `slope / divisor` would overflow even where the scale brings the result back in range, as in
# `p * log(p / q + eps)`. A logarithm's scale has room for a larger lift, but a quotient's scale
# grows as its divisor shrinks. Square roots need no lift: no root is subnormal, and the slope of
# rsqrt overflows before its operand is subnormal.
_LIFT = "2.0**60 if abs(divisor) < tiny else 1.0"
_OWN_LIFTS: dict[Operation, str] = {
    fn.LOG: "1 / sqrt(tiny) if abs(divisor) < sqrt(tiny) else 1.0",
    fn.SQRT: "",
    fn.RSQRT: "",
}

_NEVER_LIFTED = 1e-18  # no lift applies to a divisor that is at least this


class Quotient(NamedTuple):
    """A cotangent not yet divided: `scale * (slope / divisor)`. A slope of None is 1."""

    scale: Node
    slope: Node | None
    divisor: Node
    lift: str  # see _LIFT


Cotangent = Node | Quotient


def can_defer(node: Node) -> bool:
    """Whether a Quotient can pass through `node` without being divided."""
    if node.is_wide or node.type_kind == "c":
        return False
    if node.op is fn.POWER:
        exponent = node.args[1].value
        return isinstance(exponent, float) and exponent > 1
    return node.op in (fn.MULTIPLY, fn.DIVIDE, fn.EXP, fn.EXPM1) or _is_sum(node)


def _is_sum(node: Node) -> bool:
    return node.op.linearity is Linearity.SUM


def deferred(graph: Graph, part: Node, node: Node, operand: Node) -> Cotangent:
    """`part`, the cotangent that `node` gives `operand`, as a Quotient if its division can wait."""
    if not can_defer(operand):
        return part
    if part.op is fn.DIVIDE and part.args[1] in (node, operand):
        return Quotient(part.args[0], None, part.args[1], _OWN_LIFTS.get(node.op, _LIFT))
    if part.op is Kind.WHERE and part.args[2] is graph.const(0, part.type):
        counts, inner = part.args[0], deferred(graph, part.args[1], node, operand)
        if isinstance(inner, Quotient):
            scale = evaluate(graph, "a if counts else 0", a=inner.scale, counts=counts)
            divisor = evaluate(graph, "a if counts else 1", a=inner.divisor, counts=counts)
            return Quotient(scale, None, divisor, inner.lift)
    return part


def passed_on(
    graph: Graph, g: Quotient, node: Node, position: int, times_slope: Callable[[Node], Node]
) -> Cotangent:
    """The cotangent that `node` gives its operand at `position`. `can_defer(node)` must hold."""
    other = node.args[-1 - position]
    is_divisor = g.divisor is node and g.slope is None
    if node.op in (fn.MULTIPLY, fn.DIVIDE) and is_divisor:  # the other operand cancels
        text = "-scale" if node.op is fn.DIVIDE and position else "scale"
        return g._replace(scale=evaluate(graph, text, scale=g.scale), divisor=node.args[position])
    if node.op is fn.DIVIDE and position:  # divide here; this denominator is the next divisor
        slope = evaluate(graph, "a * y", a=g.slope, y=node) if g.slope else node
        scale = divided(graph, g._replace(slope=slope))
        return evaluate(graph, "-scale / b", scale=scale, b=node.args[1])
    # Divide here: an exponential's product with another slope may be out of range.
    if node.op in (fn.EXP, fn.EXPM1):
        if not is_divisor:
            return times_slope(divided(graph, g))
        slope = times_slope(graph.const(1, node.type))
        return evaluate(graph, "scale * (slope / y)", scale=g.scale, slope=slope, y=node)
    if _is_sum(node) or (node.op is not fn.POWER and is_moderate(graph, other)):
        return g._replace(scale=times_slope(g.scale))
    if node.op is fn.MULTIPLY and g.slope is None:
        return g._replace(slope=other)
    return g._replace(slope=times_slope(g.slope or graph.const(1, node.type)))


def added(graph: Graph, a: Cotangent, b: Cotangent) -> Cotangent:
    if isinstance(a, Quotient) and isinstance(b, Quotient) and a.divisor is b.divisor:
        if a.slope is b.slope:
            return a._replace(scale=plus(graph, a.scale, b.scale))
        if a.scale is b.scale and a.slope and b.slope:
            return a._replace(slope=plus(graph, a.slope, b.slope))
    return plus(graph, divided(graph, a), divided(graph, b))


def _floor(node: Node, depth: int = 8) -> float:
    """A number that a value is known not to lie below, such as 1 for `1 + x * x`."""
    if node.op is Kind.CONST and isinstance(node.value, float):
        return node.value
    if is_square(node) or node.op in (fn.ABSOLUTE, fn.EXP, fn.SQRT):
        return 0
    if depth and node.op is fn.ADD:
        return sum(_floor(arg, depth - 1) for arg in node.args)
    is_total = depth and node.op is fn.SUM and _floor(node.args[0], depth - 1) >= 0
    return 0 if is_total else -math.inf


def divided(graph: Graph, g: Cotangent) -> Node:
    if isinstance(g, Node):
        return g
    if g.slope is None:
        return evaluate(graph, "scale / divisor", scale=g.scale, divisor=g.divisor)
    scale, divisor = g.scale, g.divisor
    if g.lift and not _floor(divisor) >= _NEVER_LIFTED:
        lift = evaluate(graph, g.lift, divisor=divisor)
        scale, divisor = (evaluate(graph, "a * lift", a=a, lift=lift) for a in (scale, divisor))
    text = "scale * (slope * (1 / divisor))"
    # The slope is a new product, which may overflow as the divisor does.
    if g.slope.id > g.divisor.id:
        text = "scale * (0 if (inverse := 1 / divisor) == 0 else slope * inverse)"
    return evaluate(graph, text, scale=scale, slope=g.slope, divisor=divisor)
