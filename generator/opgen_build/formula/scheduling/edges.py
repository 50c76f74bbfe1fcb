"""Splits a loop so that only its edges pay for the tests that `_inside` marks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from ..ir import builder
from ..ir import functions as fn
from ..ir.bounds import constant, plus, split
from ..ir.dependence import shared_sums
from ..ir.graph import Graph, Node, reachable, rewrite
from ..ir.kinds import Kind
from ..ir.sizes import Sizes
from ..ir.statements import Block, Loop, LoopProgram, operands, rewritten, walk, with_blocks


def with_edges_apart(program: LoopProgram) -> Block:
    if not _marked(program.body):
        return program.body
    return _unmarked(program.graph, _split(Sizes(program.graph, program.bounds), program.body), ())


def _marked(block: Block) -> list[Node]:
    nodes = reachable(node for statement in walk(block) for node in operands(statement))
    return [node for node in nodes if node.op is fn.INSIDE]


def _unmarked(graph: Graph, block: Block, holding: Sequence[Node]) -> Block:
    """The block where the tests in `holding` are true, or if there are none, with no marks."""

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node in holding:
            return graph.const(True, "bool")
        if node.op is fn.INSIDE and not holding:
            return args[0]
        if node.op is Kind.WHERE and args[0].op is Kind.CONST:
            return args[1] if args[0].value else args[2]
        if node.op is fn.LOGICAL_AND and any(arg.op is Kind.CONST for arg in args):
            return builder.call(graph, fn.LOGICAL_AND, args)
        return graph.with_args(node, args)

    return rewritten(block, partial(rewrite, rebuild=rebuild))


def _split(sizes: Sizes, block: Block) -> Block:
    return [
        with_blocks(part, partial(_split, sizes))
        for statement in block
        for part in (_parts(sizes, statement) if isinstance(statement, Loop) else [statement])
    ]


def _parts(sizes: Sizes, loop: Loop) -> Block:
    """The steps at which all tests hold, and the rest. Their order does not matter."""
    graph, counter = sizes.graph, loop.counter
    start, stop = loop.window or (sizes.of(0), loop.extent)
    starts, stops, tests = [start], [stop], []
    inner = {each.counter.number for each in walk([loop]) if isinstance(each, Loop)}
    for test in _marked(loop.body):
        low, high = test.args[0].args  # it is `low < high`
        factor, rest = split(plus(sizes.bounds.difference(high, low), constant(-1)), counter)
        is_outside = all(inner.isdisjoint(atom.indices) for term in rest for atom in term)
        if is_outside and factor in (constant(1), constant(-1)):
            tests.append(test)
            if factor == constant(1):
                starts.append(sizes.node_of(plus({}, rest, -1)))
            else:
                stops.append(sizes.node_of(plus(rest, constant(1))))
    if not tests or shared_sums(graph, sizes.bounds, loop) is None:
        return [loop]
    first, last = reduce(sizes.larger, starts), reduce(sizes.smaller, stops)
    side = graph.counter(sizes.of(2), "side")
    sides = (start, sizes.smaller(first, stop)), (sizes.larger(first, last), stop)
    is_low = builder.apply(graph, "equal", side, sizes.of(0))
    window = tuple(builder.where(graph, is_low, *ends) for ends in zip(*sides, strict=True))
    edge = replace(loop, body=_unmarked(graph, loop.body, ()), window=window, is_short=True)
    middle = replace(loop, body=_unmarked(graph, loop.body, tests), window=(first, last))
    return [middle, Loop(side, [edge], window=(sizes.of(0), sizes.of(2)), is_short=True)]
