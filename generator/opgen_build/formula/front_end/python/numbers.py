"""Arithmetic with Python's own numbers: among themselves, and where they meet NumPy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from ...arrays.writer import Writer
from ...ir import functions as fn
from ...ir.expressions import evaluate
from ...ir.functions import FUNCTIONS, Typing
from ...ir.graph import Level, Node, complex_type, compute_type, kind_of, part_type
from ...ir.kinds import Kind
from ...ir.promotion import MIXED, cast, integer_range, is_weak, marked, promote_types, unmarked

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_KEEP_BOOLS = "bitwise_and", "bitwise_or", "bitwise_xor", "logical_not"
_DIVISIONS = "divide", "floor_divide", "remainder"
# Each result that can outgrow an int64, in floats.
_ESTIMATES = {
    "add": "a + b", "subtract": "a - b", "multiply": "a * b", "power": "a ** b",
    "left_shift": "0 if a == 0 else a * exp2(b)",
}  # fmt: skip
_UNARY = {"negative": "-a", "invert": "-1 - a", "absolute": "abs(a)"}
_USUAL_SIZE = 2**30  # of a dimension. Products of two such counters need no check.
_SMALL_STEP = 2**31  # adding no more than this takes billions of steps to overflow


def meeting(
    writer: Writer, name: str, operands: Sequence[Node], strong: Sequence[str]
) -> list[Node]:
    """The operands, with each of Python's numbers in the dtype that NumPy gives it.

    `strong` has the types of the others.
    """
    dtype = promote_types(strong, "float64")
    by_value = name == "divide" or (name in FUNCTIONS and FUNCTIONS[name].typing is Typing.TEST)

    def met(node: Node) -> Node:
        own, other = _RANKS.get(node.type_kind), _RANKS[kind_of(dtype)]
        if (
            node.level == Level.HOST
            or not is_weak(node)
            or own is None
            or (own == other == 1 and by_value)
        ):
            return unmarked(node)
        if own == 3 and other == 2:
            return cast(writer.graph, node, complex_type(compute_type(part_type(dtype))))
        return writer.fitted(node, dtype) if own <= other else unmarked(node)

    return [*map(met, operands)]


def among_themselves(writer: Writer, name: str, operands: Sequence[Node], checks: bool) -> Node:
    """What Python computes. With `checks`, an overflow and a division by 0 raise."""
    assert all(map(is_weak, operands))
    graph, args = writer.graph, [*map(unmarked, operands)]
    if name not in _KEEP_BOOLS and FUNCTIONS[name].typing is not Typing.TEST:
        args = [cast(graph, arg, "int64") if arg.type == "bool" else arg for arg in args]
    if name == "power" and args[1].op is fn.NEGATIVE and not args[0].is_inexact:
        args[0] = cast(graph, args[0], graph.real)  # as in `2 ** -i`
    result = writer.apply(name, args)
    if not checks or result.level == Level.HOST:
        return writer.number(result)
    if name in _DIVISIONS and not _is_nonzero(writer, args[1]):
        is_zero = writer.apply("equal", [args[1], graph.literal(0)])
        result = writer.checked(result, writer.check(is_zero, "Python would divide by zero"))
    if name in _ESTIMATES and result.type == "int64" and _may_overflow(writer, result, args):
        a, b = (cast(graph, arg, graph.real) for arg in args)
        fails = evaluate(graph, f"abs({_ESTIMATES[name]}) >= 2.0**63", a=a, b=b)
        message = "a Python int outgrows 64 bits; to let it wrap, make it a np.uint64"
        result = writer.checked(result, writer.check(fails, message))
    return writer.number(result)


def unless_it_wraps(writer: Writer, name: str, operands: Sequence[Node], result: Node) -> Node:
    """For operands that may all be Python's ints. Those and NumPy's agree until a result wraps."""
    if result.type_kind not in "iu":
        return result
    if estimate := (_ESTIMATES | _UNARY).get(name):
        low, high = integer_range(result.type)
        floats = (cast(writer.graph, node, "float64") for node in operands)
        test = f"not {low}.0 <= ({estimate}) <= {high}.0"
        fails = evaluate(writer.graph, test, **dict(zip("ab", floats, strict=False)))
        message = (
            f"a {result.type} wraps, which on some paths is a Python int and would not; "
            f"make it an int(...) or a np.{result.type}(...) on all"
        )
        result = writer.checked(result, writer.check(fails, message))
    return marked(writer.graph, result, MIXED)


def _is_nonzero(writer: Writer, node: Node) -> bool:
    if node.op in (Kind.LITERAL, Kind.CONST):
        return bool(node.value)
    return node.type_kind == "i" and writer.bounds.at_most(writer.sizes.of(1), node)


def _may_overflow(writer: Writer, result: Node, args: Sequence[Node]) -> bool:
    @cache
    def size(node: Node) -> float:
        """A bound on the magnitude, for dimensions of usual sizes."""
        if node in writer.dimensions:
            return _USUAL_SIZE
        if node.type_kind not in "iu":
            return 1 if node.type_kind == "b" else math.inf
        known: float = max(map(abs, writer.bounds.range_of(node)))
        if node.op is fn.MULTIPLY:
            return min(known, math.prod(map(size, node.args)))
        if node.op in (fn.ADD, fn.SUBTRACT, fn.MAXIMUM, fn.MINIMUM, Kind.POSITION, Kind.UNIFORM):
            return min(known, sum(map(size, node.args)))
        return known

    is_step = result.op in (fn.ADD, fn.SUBTRACT) and min(map(size, args)) <= _SMALL_STEP
    return not is_step and size(result) >= 2**63 - 1
