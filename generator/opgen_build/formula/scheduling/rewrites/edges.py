"""Splits a loop so that only its edges pay for wrapped indices, clamps and tests of its counter."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from ...ir import builder
from ...ir import functions as fn
from ...ir.bounds import Polynomial, constant, plus, split, times
from ...ir.buffers import Role
from ...ir.dependence import shared_sums
from ...ir.graph import Graph, Level, Node, names_in, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
    Block,
    Loop,
    LoopProgram,
    Statement,
    operands,
    rewritten,
    walk,
    with_blocks,
    written,
)

_FEW_STEPS = 32  # a loop that is known to be this short is not split
_FARTHEST = 2**62  # beyond the end of any loop


class _Usual(NamedTuple):
    """What a node is, wherever some polynomials are not negative."""

    value: Node
    facts: Sequence[Polynomial]


def with_edges_apart(program: LoopProgram) -> Block:
    block = _Edges(program).block(program.body, frozenset())
    return _with_values(program.graph, block, {}, keeps_marks=False)


def _with_values(
    graph: Graph, block: Block, values: Mapping[Node, Node], keeps_marks: bool = True
) -> Block:
    """The block with some nodes replaced, and without the choices that this decides."""
    done: dict[Node, Node] = {}

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node in values:
            return done.get(values[node], values[node])
        known = [arg for arg in args if arg.op is Kind.CONST]
        if node.op is fn.INSIDE and not keeps_marks:
            return args[0]
        if node.op is Kind.WHERE and args[0].op is Kind.CONST:
            return args[1] if args[0].value else args[2]
        if node.op is fn.LOGICAL_NOT and known:
            return graph.const(not known[0].value, "bool")
        if node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR) and known:
            decides = bool(known[0].value) == (node.op is fn.LOGICAL_OR)
            return known[0] if decides else builder.call(graph, node.function, args)
        return graph.with_args(node, args)

    return rewritten(block, partial(rewrite, rebuild=rebuild, done=done))


class _Edges:
    def __init__(self, program: LoopProgram) -> None:
        self.graph, self.bounds = program.graph, program.bounds
        self.sizes, self.is_derivative = Sizes(program.graph, program.bounds), program.is_derivative
        inputs = (shape for port, shape in program.ports.items() if port.role is not Role.OUTPUT)
        self.dimensions = names_in(size for shape in inputs for size in shape)

    def block(self, block: Block, around: frozenset[int]) -> Block:
        return [part for statement in block for part in self.statement(statement, around)]

    def statement(self, statement: Statement, around: frozenset[int]) -> Block:
        if not isinstance(statement, Loop):
            return [with_blocks(statement, lambda inside: self.block(inside, around))]
        middle, *edges = self.parts(statement, around)
        inside = self.block(middle.body, around | {middle.counter.number})
        return [replace(middle, body=inside), *edges]

    def parts(self, loop: Loop, around: frozenset[int]) -> list[Loop]:
        """The steps at which nodes have their usual values, and the rest, in any order."""
        graph, sizes = self.graph, self.sizes
        start, stop = loop.window or (sizes.of(0), loop.extent)
        starts, stops, values = [start], [stop], {}
        roots = (node for statement in walk(loop.body) for node in operands(statement))
        nodes = reachable(roots, lambda node: loop.counter.number not in node.indices)
        is_few = self.bounds.range_of(loop.extent)[1] <= _FEW_STEPS
        for node in (node for node in nodes if loop.counter.number in node.indices):
            for value, facts in self.candidates(node) if not is_few or node.op is fn.INSIDE else ():
                ends = [self.end(loop, fact, around, node.op is fn.INSIDE) for fact in facts]
                if all(ends):
                    values[node] = value
                    for is_start, place in filter(None, ends):
                        (starts if is_start else stops).append(self.in_range(sizes.node_of(place)))
                    break
        if not values or shared_sums(graph, self.bounds, loop) is None:
            return [loop]
        first = reduce(sizes.larger, dict.fromkeys(starts))
        last = reduce(sizes.smaller, dict.fromkeys(stops))
        side = graph.counter(sizes.of(2), "side")
        sides = (start, sizes.smaller(first, stop)), (sizes.larger(first, last), stop)
        is_low = builder.apply(graph, "equal", side, sizes.of(0))
        window = tuple(builder.where(graph, is_low, *ends) for ends in zip(*sides, strict=True))
        edge = replace(loop, window=window, is_short=True)
        middle = replace(loop, body=_with_values(graph, loop.body, values), window=(first, last))
        return [middle, Loop(side, [edge], window=(sizes.of(0), sizes.of(2)), is_short=True)]

    def in_range(self, place: Node) -> Node:
        """A place that fits in int64, even if a parameter is `sys.maxsize` for "no limit"."""
        if place.level is not Level.HOST or names_in([place]) <= self.dimensions:
            return place
        low, high = self.sizes.of(-_FARTHEST), self.sizes.of(_FARTHEST)
        return self.sizes.smaller(self.sizes.larger(place, low), high)

    def candidates(self, node: Node) -> Iterator[_Usual]:
        """Each simpler value that a node may have."""
        test = node.args[0] if node.op is fn.INSIDE else node
        if len(test.args) != 2 or any(arg.type != "int64" for arg in test.args):
            return
        (a, b), bounds, one = test.args, self.bounds, constant(1)
        yes, no = (self.graph.const(truth, "bool") for truth in (True, False))
        if test.op in (fn.EQUAL, fn.NOT_EQUAL):
            for gap in bounds.difference(a, b), bounds.difference(b, a):
                yield _Usual(yes if test.op is fn.NOT_EQUAL else no, [plus(gap, one, -1)])
        elif test.op in fn.COMPARISONS:
            yield _Usual(yes, bounds.implied(test))
            yield from [_Usual(no, bounds.implied(test, False))] * (node is test)
        elif test.op in (fn.MAXIMUM, fn.MINIMUM):
            for own, other in (a, b), (b, a):
                high, low = (own, other) if test.op is fn.MAXIMUM else (other, own)
                yield _Usual(own, [bounds.difference(high, low)])
        elif test.op is fn.REMAINDER:  # as in `(i - 1) % n`, or `(i - 1 + n) % n`
            above = bounds.difference(a, b)
            yield _Usual(a, [bounds.polynomial(a), plus(constant(-1), above, -1)])
            below = plus(plus(bounds.polynomial(b), above, -1), one, -1)
            yield _Usual(self.sizes.index(self.sizes.node_of(above)), [above, below])

    def end(
        self, loop: Loop, fact: Polynomial, around: Collection[int], is_marked: bool
    ) -> tuple[bool, Polynomial] | None:
        """From where a fact holds, or up to where, if that is likely to be near a loop's end."""
        factor, rest = split(fact, loop.counter)
        if factor not in (constant(1), constant(-1)):
            return None
        large = self.dimensions & names_in([loop.extent])
        for atom in dict.fromkeys(atom for term in rest for atom in term):
            if atom.op is Kind.POSITION and atom.number not in around:  # it takes its worst value
                slope, rest = split(rest, atom)
                if slope.keys() != {()} or self.is_derivative:  # which turns loops inside out
                    return None
                last = plus(self.bounds.polynomial(atom.args[0]), constant(-1))
                rest = plus(rest, times(slope, last)) if slope[()] < 0 else rest
                large = large - names_in(atom.args) or large
        atoms, changed = [atom for term in rest for atom in term], written(loop.body)
        for atom in atoms:
            is_fixed = atom.indices.issubset(around if is_marked else ())
            if not is_fixed or any(buffer in changed for buffer, _ in atom.reads):
                return None
        is_start = factor == constant(1)
        place = plus({}, rest, -1) if is_start else plus(rest, constant(1))
        gap = place if is_start else plus(self.bounds.polynomial(loop.extent), place, -1)
        is_near = large.isdisjoint(names_in(a for term in self.roughly(gap) for a in term))
        return (is_start, place) if is_marked or (large and is_near) else None

    def roughly(self, size: Polynomial) -> Polynomial:
        """A size without its clamps to a constant, and with `c % n` as 0, or as n if c < 0."""
        for atom in dict.fromkeys(atom for term in size for atom in term):
            guess = None
            if atom.op is fn.REMAINDER:
                lead = self.bounds.polynomial(atom.args[0])
                is_negative = bool(lead) and max(lead.values()) < 0
                guess = self.bounds.polynomial(atom.args[1]) if is_negative else {}
            elif atom.op in (fn.MAXIMUM, fn.MINIMUM):
                sides = [*map(self.bounds.polynomial, atom.args)]
                if ordered := [side for side in sides if side.keys() - {()}][:2]:
                    guess = max(sides, key=len) if ordered[1:] else ordered[0]
                    guess = {} if atom.op is fn.MINIMUM and not ordered[1:] else guess
            if guess is not None:
                factor, rest = split(size, atom)
                size = plus(rest, times(factor, self.roughly(guess)))
        return size
