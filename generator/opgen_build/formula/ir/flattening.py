"""Makes one loop of a nest that only walks through whole arrays, as `sum(x)` or `y[:] = 0` do.

The one loop fills its vectors however short a row is, and needs no second version for short rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from . import functions as fn
from .graph import Level, Node, is_reduction, reachable, rewrite
from .indices import reduced
from .kinds import Kind
from .sizes import Sizes
from .statements import (
    Block,
    If,
    Loop,
    LoopProgram,
    Statement,
    Store,
    expanded_by,
    operands,
    rewritten,
    walk,
    with_operands,
)

_Place = tuple[Sequence[Node], Sequence[Node]]  # indices, and a shape


def flattened(program: LoopProgram) -> Block:
    graph, sizes = program.graph, Sizes(program.graph, program.bounds)

    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        rounds = node.op in (fn.SUM, fn.PROD) and node.is_inexact
        return node if rounds and program.keeps_order else _one_reduction(sizes, node)

    body = rewritten(program.body, lambda roots: rewrite(roots, rebuild))
    return expanded_by(body, lambda statement: [_one_loop(sizes, statement)])


def _one_reduction(sizes: Sizes, node: Node) -> Node:
    if not is_reduction(node) or (inner := node.args[0]).op is not node.op:
        return node
    graph = sizes.graph
    outer_index, inner_index = (graph.position(n.number, n.args[1]) for n in (node, inner))
    if node.number not in inner.indices or not (pair := _Pair.of(sizes, outer_index, inner_index)):
        return node
    term = pair.value(inner.args[0])
    return node if pair.is_in(term) else reduced(graph, node.reduction, term, pair.counter)


def _one_loop(sizes: Sizes, outer: Statement) -> Statement:
    match outer:
        case Loop(body=[Loop() as inner]) if _is_plain(outer) and _is_plain(inner):
            are_simple = all(isinstance(each, Store | If) for each in walk(inner.body))
            if are_simple and (pair := _Pair.of(sizes, outer.counter, inner.counter)):
                body = [with_operands(s, pair.value) for s in expanded_by(inner.body, pair.store)]
                if not any(pair.is_in(node) for each in walk(body) for node in operands(each)):
                    return Loop(pair.counter, body)
    return outer


def _is_plain(loop: Loop) -> bool:
    return loop == Loop(loop.counter, loop.body)


class _Pair:
    """Two indices, and the one `counter` that can stand for both."""

    def __init__(self, sizes: Sizes, indices: Sequence[Node]) -> None:
        self.sizes, self.numbers = sizes, [index.number for index in indices]
        self.extents = [index.args[0] for index in indices]
        self.counter = sizes.graph.counter(sizes.product(self.extents))

    @classmethod
    def of(cls, sizes: Sizes, *indices: Node) -> _Pair | None:
        """None unless Python knows both extents. Two constant ones are better unrolled."""
        extents = [sizes.of(index.args[0]) for index in indices]
        are_known = all(
            e.level == Level.HOST and sizes.bounds.at_most(sizes.of(0), e) for e in extents
        )
        is_fixed = all(each.op is Kind.LITERAL for each in extents)
        return cls(sizes, indices) if are_known and not is_fixed else None

    def is_in(self, node: Node) -> bool:
        return not node.indices.isdisjoint(self.numbers)

    def place(self, indices: Sequence[Node], shape: Sequence[Node]) -> _Place:
        """The same element, by the counter if the pair runs along the last two axes."""
        numbers = [index.number for index in indices[-2:] if index.op is Kind.POSITION]
        if numbers != self.numbers or not all(
            map(self.sizes.bounds.equal, shape[-2:], self.extents)
        ):
            return indices, shape
        return [*indices[:-2], self.counter], [*shape[:-2], self.counter.args[0]]

    def store(self, statement: Statement) -> Block:
        if not isinstance(statement, Store):
            return [statement]
        indices, shape = self.place(statement.indices, statement.shape)
        return [replace(statement, indices=(*indices,), shape=(*shape,))]

    def value(self, root: Node) -> Node:
        """The value with such reads. A reduction stays, since it may bind the pair's numbers."""
        graph = self.sizes.graph

        def stays(node: Node) -> bool:
            return is_reduction(node) or not self.is_in(node)

        def rebuild(node: Node, args: list[Node]) -> Node:
            node = graph.with_args(node, args)
            is_read = node.op is Kind.READ
            return graph.read(node.contents, *self.place(*node.place)) if is_read else node

        kept = {node: node for node in reachable([root], stays) if stays(node)}
        return rewrite([root], rebuild, kept)[0]
