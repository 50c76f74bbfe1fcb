"""Finds the denominators and the operands of logarithms that are made of exponentials.

Those overflow or underflow long before the quotient or the logarithm does. So they are computed as
wide numbers (see wide.py), from each exponential up to that result, and so are their cotangents.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.graph import Graph, Node
from ..ir.kinds import Kind

_MOST_STEPS = 32  # most operations in one wide computation, since wide arithmetic is slow
_GROWING = (fn.EXP, fn.EXPM1, fn.COSH, fn.SINH)
_ARITHMETIC = (fn.ADD, fn.SUBTRACT, fn.MULTIPLY, fn.DIVIDE, fn.NEGATIVE, fn.SUM, Kind.WHERE)
_LOGARITHMS = {
    fn.LOG: "_log(a)",
    fn.LOG2: f"_rounded(_log(a)) / {math.log(2)}",
    fn.LOG10: f"_rounded(_log(a)) / {math.log(10)}",
    fn.LOG1P: "log1p(a)",
}


class _Made(NamedTuple):
    steps: int
    may_overflow: bool  # or else it can only underflow, as a sigmoid can
    weights: frozenset[Node] = frozenset()  # the operands of its steps that are not exponentials
    masks: frozenset[Node] = frozenset()  # the weights within its denominators


def rounded(graph: Graph, node: Node) -> Node:
    return evaluate(graph, "_rounded(a)", a=node) if node.is_wide else node


class Exponentials:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.found: dict[Node, _Made] = {}

    def may_overflow(self, node: Node | None) -> bool:
        return node in self.found and self.found[node].may_overflow

    def note(self, node: Node, is_tame: bool) -> None:
        """Records `node` if it is made of exponentials. Its operands must be noted first.

        `is_tame` says that it is an exponential that cannot overflow.
        """
        source = node.args[0] if node.op is fn.ROUNDED else node
        if source.op is fn.SIGMOID or (source.op is fn.EXP and is_tame):
            self.found[node] = _Made(1, may_overflow=False)
        elif node.op in _GROWING and not is_tame:
            self.found[node] = _Made(1, may_overflow=True)
        elif node.op in _ARITHMETIC and (made := self.made_by(node)):
            self.found[node] = made

    def made_by(self, node: Node) -> _Made | None:
        parts = [self.found[arg] for arg in node.args if arg in self.found]
        weights = frozenset(
            arg for arg in node.args if arg not in self.found and arg.op is not Kind.CONST
        )
        below = self.found.get(node.args[1]) if node.op is fn.DIVIDE else None
        made = _Made(
            1 + sum(part.steps for part in parts),
            any(part.may_overflow for part in parts),
            weights.union(*(part.weights for part in parts)),
            frozenset(below.weights if below else ()).union(*(part.masks for part in parts)),
        )
        # A sum needs two such terms unless one may overflow: in `sigmoid(a) + eps` and
        # `sum(exp(a - max(a)))`, the author has already dealt with underflow.
        needed = 2 if node.op in (fn.ADD, fn.SUBTRACT, fn.SUM) and not made.may_overflow else 1
        return made if len(parts) >= needed and made.steps <= _MOST_STEPS else None

    def in_range(self, node: Node) -> Node:
        """The same value, computed from wide operands if it needs them."""
        graph = self.graph
        if (node.op is fn.DIVIDE and node.args[1] in self.found) or self.is_masking(node):
            result = rounded(graph, graph.with_args(node, map(self.wide, node.args)))
            if made := self.made_by(node):
                self.found[result] = made
            return result
        operand = node.args[0] if node.op in _LOGARITHMS else None
        if operand in self.found and (node.op is not fn.LOG1P or self.may_overflow(operand)):
            text = _LOGARITHMS[node.function]
            return rounded(graph, evaluate(graph, text, a=self.wide(node.args[0])))
        return node

    def is_masking(self, node: Node) -> bool:
        """Whether `node` multiplies a quotient by a weight from its own denominator.

        In `exp(a) / sum(w * exp(a)) * w`, the quotient may be infinite where w is 0, so the product
        must be wide too.
        """
        pairs = (node.args, node.args[::-1]) if node.op is fn.MULTIPLY else ()
        return any(a in self.found and b in self.found[a].masks for a, b in pairs)

    def wide(self, node: Node) -> Node:
        if node not in self.found:
            return node
        if node.op is fn.ROUNDED:
            return node.args[0]
        if node.op in _ARITHMETIC:
            return self.graph.with_args(node, map(self.wide, node.args))
        return evaluate(self.graph, f"{node.op.name}(_wide(a))", a=node.args[0])
