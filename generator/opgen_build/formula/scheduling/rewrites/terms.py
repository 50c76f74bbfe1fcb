"""Tidies the arithmetic that the chain rule leaves, in ways that round no differently."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

from ...ir import functions as fn
from ...ir.graph import Graph, Node, joined_by, rewrite
from ...ir.kinds import Kind
from ...ir.sizes import is_known

_DEEPEST = 6  # levels of a value that are looked at


def with_plain_terms(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Takes the exact factors -1 and 2 out of sums, which often leaves a sum of products.

    It also drops a 2 that undoes a 0.5, and simplifies choices.
    """

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.op is Kind.WHERE and node.type_kind == "f":
            return _plain_choice(graph, graph.with_args(node, args))
        term = args[0] if node.op is fn.SUM and node.type_kind == "f" else None
        if term and (term.op is fn.NEGATIVE or _is_double(term)):
            total = rebuild(node, [term.args[0], args[1]])
            parts = [graph.const(0, node.type), total] if term.op is fn.NEGATIVE else [total, total]
            return graph.node(fn.SUBTRACT if term.op is fn.NEGATIVE else fn.ADD, parts, node.type)
        node = graph.with_args(node, args)
        if _is_double(node) and args[0].op is fn.MULTIPLY:
            factor, whole = args[0].args
            if factor.op is Kind.CONST and factor.value in (0.5, -0.5):
                return whole if factor.value == 0.5 else graph.node(fn.NEGATIVE, [whole], node.type)
        return node

    return rewrite(roots, rebuild)


def _plain_choice(graph: Graph, choice: Node) -> Node:
    """A mask without the tests that only give 0 for 0, as in `-g if g != 0 else 0`."""
    if choice.op is not Kind.WHERE:
        return choice
    test, value, otherwise = choice.args
    if value.op is fn.MULTIPLY and value.args[0].op is Kind.CONST and value.args[1] is otherwise:
        factors = test, value.args[0], graph.const(1, choice.type)  # as for a tie's half
        factor = graph.node(Kind.WHERE, factors, choice.type)
        return graph.node(fn.MULTIPLY, (factor, otherwise), choice.type)
    if not is_known(otherwise, 0):
        return choice
    tests = joined_by(test, fn.LOGICAL_AND)
    needed = [each for each in tests if not is_zero(value, set(joined_by(each, fn.LOGICAL_OR)))]
    if len(needed) in (0, len(tests)):
        return choice if needed else value
    test = reduce(lambda a, b: graph.node(fn.LOGICAL_AND, (a, b), "bool"), needed)
    return graph.with_args(choice, [test, value, otherwise])


def is_zero(value: Node, failed: set[Node], depth: int = _DEEPEST) -> bool:
    """Whether a value is 0 wherever all of some tests fail."""
    if is_known(value, 0) or any(t.op is fn.NONZERO and t.args[0] is value for t in failed):
        return True
    parts = value.args if value.op in (fn.ADD, fn.SUBTRACT, fn.NEGATIVE) else ()
    if value.op is Kind.WHERE:
        needed = joined_by(value.args[0], fn.LOGICAL_AND)
        fails = any(
            failed.issuperset(joined_by(t, fn.LOGICAL_OR)) for t in (value.args[0], *needed)
        )
        parts = value.args[1 + fails :]
    elif value.op is fn.MULTIPLY:
        parts = tuple(arg for arg in value.args if not _is_finite_constant(arg))
        parts = () if parts[1:] else parts
    return bool(depth and parts) and all(is_zero(each, failed, depth - 1) for each in parts)


def _is_finite_constant(node: Node) -> bool:
    if node.op is Kind.WHERE:
        return all(arg.op is Kind.CONST and _is_finite_constant(arg) for arg in node.args[1:])
    return node.op is Kind.CONST and isinstance(node.value, float) and math.isfinite(node.value)


def _is_double(node: Node) -> bool:
    return node.op is fn.ADD and node.args[0] is node.args[1]
