"""Finds the integers that rise evenly through a loop, as `k` does with `k += 1` in each step.

Written in terms of the loop's counter, such a number no longer ties each step to the one before.
"""

from __future__ import annotations

import ast
from typing import NamedTuple

from ..arrays.subscripts import range_length
from ..arrays.values import Array, Value
from ..arrays.writer import Writer
from ..ir import functions as fn
from ..ir.graph import PY_INT, Node
from ..ir.promotion import unmarked
from .frame import Frame
from .names import name_of, names_read
from .rewrites.jumps import Repeat

_LONGEST_CHAIN = 100  # additions in one step
_LONGEST_STRIDE = 1024  # with it, no loop gets through all of int64
_PLAIN_SYNTAX = (
    ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Subscript, ast.Tuple, ast.Attribute,
    ast.operator, ast.unaryop, ast.expr_context,
)  # fmt: skip


class Rising(NamedTuple):
    first: Node
    stride: Node

    def after(self, writer: Writer, steps: Node) -> Node:
        """It wraps as the additions would have."""
        graph, sizes = writer.graph, writer.sizes
        first, stride, steps = map(sizes.index, (self.first, self.stride, steps))
        gain = sizes.index(sizes.simplest(graph.node(fn.MULTIPLY, (stride, steps), "int64")))
        return sizes.index(sizes.simplest(graph.node(fn.ADD, (first, gain), "int64")))


def is_whole(value: Value) -> bool:
    return isinstance(value, Node) and value.type in (PY_INT, "int64")


def stride_of(writer: Writer, head: Node, last: Node) -> Node | None:
    """What a step adds to the variable that `head` reads, if it only adds."""
    head, node, graph = unmarked(head), unmarked(last), writer.graph
    stride = writer.sizes.index(0)
    for _ in range(_LONGEST_CHAIN):
        if node is head:
            return stride
        if node.op not in (fn.ADD, fn.SUBTRACT) or node.type != "int64":
            break
        own, other = map(unmarked, node.args)
        own, other = (
            (other, own) if node.op is fn.ADD and head.reads <= other.reads else (own, other)
        )
        node, stride = own, graph.node(node.op, (stride, other), "int64")
    return None


def counted_while(frame: Frame, loop: Repeat) -> tuple[str, Rising, Node] | None:
    """The variable of a loop such as `while i < n: ...; i += 1`, its values, and their count."""
    match loop.body[-1]:
        case ast.If(ast.BoolOp(values=[_, ast.Compare(variable, [op], [limit])])) if loop.stride:
            if not _stays_the_same(frame, loop, limit) or name_of(variable) not in frame.names:
                return None
            first, end = frame.value(variable), frame.value(limit)
            if (
                isinstance(first, Node)
                and isinstance(end, Node)
                and is_whole(first)
                and is_whole(end)
            ):
                writer, sizes = frame.writer, frame.writer.sizes
                first, end = (writer.lasting(sizes.of(unmarked(each))) for each in (first, end))
                includes_end = isinstance(op, ast.LtE | ast.GtE)
                passes_end = includes_end or abs(loop.stride) > 1
                may_wrap = passes_end and max(map(abs, writer.bounds.range_of(end))) >= 2**62
                if may_wrap or abs(loop.stride) > _LONGEST_STRIDE:
                    return None
                end = sizes.add(end, 1 if loop.stride > 0 else -1) if includes_end else end
                stride = sizes.of(loop.stride)
                count = range_length(writer, first, end, stride, saturates=True)
                return name_of(variable), Rising(first, stride), count
    return None


def _stays_the_same(frame: Frame, loop: Repeat, limit: ast.expr) -> bool:
    rebound, changed = frame.changes(loop)
    measured = set[ast.AST]()  # the arrays of which it takes only a size
    for node in ast.walk(limit):
        match node:
            case ast.Call(ast.Name("len"), [array], []) if not frame.home_of("len"):
                measured.add(array)
            case ast.Attribute(array, "shape" | "size"):
                measured.add(array)
            case ast.Name(name) if name in changed:
                value = frame.names[name].value if name in frame.names else None
                if node not in measured or not isinstance(value, Array) or value.is_list:
                    return False
            case _ if not isinstance(node, _PLAIN_SYNTAX):
                return False
    return {*rebound}.isdisjoint(names_read(limit))
