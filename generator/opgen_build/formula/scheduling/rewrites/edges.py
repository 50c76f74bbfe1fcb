"""Splits a loop or a sum, so that only its edges pay for `%`, clamps and tests of its counter."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from ...ir import builder
from ...ir import functions as fn
from ...ir.bounds import Polynomial, constant, plus, split, times
from ...ir.buffers import Role
from ...ir.dependence import shared_sums
from ...ir.graph import Level, Node, is_reduction, names_in, reachable, replaced, rewrite
from ...ir.indices import reduced, substituted, term_at
from ...ir.kinds import Kind
from ...ir.sizes import Sizes, is_known
from ...ir.statements import (
    Block,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    Store,
    operands,
    rewritten,
    walk,
    with_blocks,
    written,
)

_FEW_STEPS = 32  # a loop that is known to be this short is not split
_LARGEST_TERM = 200  # nodes of a sum that is split, and so written three times
_FARTHEST = 2**62  # beyond the end of any loop


class _Usual(NamedTuple):
    """What a node is, wherever some polynomials are not negative."""

    value: Node
    facts: Sequence[Polynomial]


class _Middle(NamedTuple):
    """The steps of a loop at which some nodes have their usual values."""

    first: Node
    last: Node
    values: Mapping[Node, Node]


def with_edges_apart(program: LoopProgram) -> Block:
    edges = _Edges(program)
    if program.is_spare:
        block = with_long_windows(edges.sizes, program.body)
    else:
        block = edges.block(program.body, frozenset())
        block = block if program.keeps_order else edges.with_sums_in_parts(block)
    return rewritten(block, with_values(edges.sizes, {}, keeps_marks=False))


def with_long_windows(sizes: Sizes, block: Block) -> Block:
    """A derivative without its shortcut for short windows, which serves only SIMD."""
    tests = dict.fromkeys(_tests_of_windows(block), sizes.graph.const(False, "bool"))
    return rewritten(block, with_values(sizes, tests)) if tests else block


def with_values(
    sizes: Sizes, values: Mapping[Node, Node], keeps_marks: bool = True
) -> Callable[[list[Node]], Sequence[Node]]:
    """A pass that replaces some nodes, and drops the choices and the terms that this decides."""
    graph, done = sizes.graph, dict[Node, Node]()

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node in values:
            return done.get(values[node], values[node])
        known = [arg for arg in args if arg.op is Kind.CONST]
        if node.op is fn.INSIDE and not keeps_marks:
            return args[0]
        if node.op is Kind.WHERE and args[0].op is Kind.CONST:
            return args[1] if args[0].value else args[2]
        if node.op is fn.ANY and args[0].op is Kind.CONST and not args[0].value:
            return args[0]
        if node.op is fn.LOGICAL_NOT and known:
            return graph.const(not known[0].value, "bool")
        if node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR) and known:
            decides = bool(known[0].value) == (node.op is fn.LOGICAL_OR)
            return known[0] if decides else builder.call(graph, node.function, args)
        new = graph.with_args(node, args)
        if new is not node and new.op in (fn.ADD, fn.SUBTRACT) and new.type == "int64":
            simplest = sizes.index(sizes.simplest(new))  # the length of a window may now be fixed
            return simplest if simplest.indices < new.indices else new
        return new

    return partial(rewrite, rebuild=rebuild, done=done)


def _tests_that_raise(root: Node) -> list[Node]:
    """The parts of an error's condition that make it hold, and so are seldom true."""
    found = [root]
    for node in found:
        parts = node.args if node.op is fn.LOGICAL_OR else node.args[1:] * (node.op is Kind.WHERE)
        found += (each for each in parts if each not in found)
    return found


def _tests_of_windows(block: Block) -> list[Node]:
    """The marked tests of whether a window is short."""
    nodes = reachable(node for each in walk(block) for node in operands(each))
    return [node for node in nodes if node.op is fn.INSIDE and node.args[0].op is Kind.UNIFORM]


class _Edges:
    def __init__(self, program: LoopProgram) -> None:
        self.graph, self.bounds = program.graph, program.bounds
        self.sizes, self.is_derivative = Sizes(program.graph, program.bounds), program.is_derivative
        inputs = (shape for port, shape in program.ports.items() if port.role is not Role.OUTPUT)
        self.dimensions = names_in(size for shape in inputs for size in shape)
        self.tests_of_windows = _tests_of_windows(program.body)

    def block(self, block: Block, around: frozenset[int]) -> Block:
        return [part for statement in block for part in self.statement(statement, around)]

    def statement(self, statement: Statement, around: frozenset[int]) -> Block:
        if not isinstance(statement, Loop):
            return [with_blocks(statement, lambda inside: self.block(inside, around))]
        middle, edges = self.parts(statement, around)
        inside = self.block(middle.body, around | {middle.counter.number})
        return [replace(middle, body=inside), *edges]

    def middle(self, loop: Loop, around: frozenset[int], takes_worst: bool) -> _Middle | None:
        """If it `takes_worst`, a counter that is not `around` may have any extent."""
        sizes = self.sizes
        start, stop = loop.window or (sizes.of(0), loop.extent)
        starts, stops, values = [start], [stop], dict[Node, Node]()
        roots = (node for statement in walk(loop.body) for node in operands(statement))
        nodes = reachable(roots, lambda node: loop.counter.number not in node.indices)
        is_few = self.bounds.range_of(loop.extent)[1] <= _FEW_STEPS
        errors = (each for each in walk(loop.body) if isinstance(each, If) and each.is_rare)
        raising = {test for each in errors for test in _tests_that_raise(each.condition)}
        for node in (node for node in nodes if loop.counter.number in node.indices):
            is_marked = node.op is fn.INSIDE
            for value, facts in self.candidates(node, values) if not is_few or is_marked else ():
                if node in raising and is_known(value, True):
                    continue
                is_likely = is_marked or (node in raising and is_known(value, False))
                ends = [self.end(loop, fact, around, is_likely, takes_worst) for fact in facts]
                if all(ends):
                    values[node] = value
                    for is_start, place in filter(None, ends):
                        (starts if is_start else stops).append(self.in_range(sizes.node_of(place)))
                    break
        first = reduce(sizes.larger, dict.fromkeys(starts))
        last = reduce(sizes.smaller, dict.fromkeys(stops))
        return _Middle(first, last, values) if values else None

    def with_sums_in_parts(self, block: Block) -> Block:
        """For what splitting the loops around them has left, except at those loops' own edges."""

        def changed(each: Statement) -> Statement:
            if isinstance(each, Store):
                return rewritten([each], partial(rewrite, rebuild=self.sum_in_parts))[0]
            is_edge = isinstance(each, Loop) and each.is_short
            return each if is_edge else with_blocks(each, self.with_sums_in_parts)

        return [*map(changed, block)]

    def sum_in_parts(self, node: Node, args: list[Node]) -> Node:
        """A long innermost sum as that of its middle, and those of its ends."""
        graph, sizes, node = self.graph, self.sizes, self.graph.with_args(node, args)
        if node.op is not fn.SUM or node.is_wide or node.args[1].indices:
            return node
        varying = reachable(args[:1], lambda each: node.number not in each.indices)
        has_inner = any(is_reduction(each) and node.number in each.indices for each in varying)
        if has_inner or len(varying) > _LARGEST_TERM:
            return node
        counter = graph.counter(extent := node.args[1])
        term = term_at(graph, node, counter)
        if not (middle := self.middle(Loop(counter, [Let(term)]), frozenset(), takes_worst=True)):
            return node
        [usual] = with_values(sizes, middle.values)([term])
        first = sizes.smaller(middle.first, extent)
        last, parts = sizes.larger(middle.last, first), []
        for start, stop, own in (
            (sizes.of(0), first, term),
            (first, last, usual),
            (last, extent, term),
        ):
            if not self.bounds.at_most(stop, start):
                step = graph.counter(count := sizes.subtract(stop, start))
                self.bounds.likely_few.update([count] if own is term and count.args else [])
                moved = {counter.number: sizes.index(sizes.add(start, step))}
                parts.append(reduced(graph, fn.SUM, substituted(graph, own, moved), step))
        return reduce(lambda a, b: graph.node(fn.ADD, (a, b), node.type), parts) if parts else node

    def parts(self, loop: Loop, around: frozenset[int]) -> tuple[Loop, Block]:
        """The steps at which nodes have their usual values, and the rest, in any order."""
        graph, sizes = self.graph, self.sizes
        # A derivative turns loops inside out, so an inner counter may reach far.
        found = self.middle(loop, around, takes_worst=not self.is_derivative)
        if not found or shared_sums(graph, self.bounds, loop) is None:
            return loop, []
        (first, last, values), (start, stop) = found, loop.window or (sizes.of(0), loop.extent)
        side = graph.counter(sizes.of(2), "side")
        sides = (start, sizes.smaller(first, stop)), (sizes.larger(first, last), stop)
        is_low = builder.apply(graph, "equal", side, sizes.of(0))
        window = tuple(builder.where(graph, is_low, *ends) for ends in zip(*sides, strict=True))
        edge = replace(loop, window=window, is_short=True)
        middle = replace(
            loop, body=rewritten(loop.body, with_values(sizes, values)), window=(first, last)
        )
        edges = Loop(side, [edge], window=(sizes.of(0), sizes.of(2)), is_short=True)
        return middle, self.by_length_of_window(edges)

    def by_length_of_window(self, edges: Loop) -> Block:
        """A version for short windows and one for others, if a derivative has marked that test."""
        if not _tests_of_windows([edges]):
            return [edges]
        tests = self.tests_of_windows
        truths = dict.fromkeys(tests, self.graph.const(True, "bool"))
        short = rewritten([edges], with_values(self.sizes, truths))
        long = with_long_windows(self.sizes, [edges])
        few = {}
        for length, bound in (test.args[0].args[0].args for test in tests):
            self.bounds.likely_few.add(size := self.sizes.smaller(length, bound))
            few[self.sizes.index(length)] = self.sizes.index(size)
        short = rewritten(short, partial(replaced, self.graph, new=few))
        return [If(reduce(partial(builder.apply, self.graph, "logical_and"), tests), short, long)]

    def in_range(self, place: Node) -> Node:
        """A place that fits in int64, even if a parameter is `sys.maxsize` for "no limit"."""
        if place.level is not Level.HOST or names_in([place]) <= self.dimensions:
            return place
        low, high = self.sizes.of(-_FARTHEST), self.sizes.of(_FARTHEST)
        return self.sizes.smaller(self.sizes.larger(place, low), high)

    def candidates(self, node: Node, inner: Mapping[Node, Node]) -> Iterator[_Usual]:
        """Each simpler value that a node may have, where some `inner` nodes have theirs."""
        test = node.args[0] if node.op is fn.INSIDE else node
        if len(test.args) != 2 or any(arg.type != "int64" for arg in test.args):
            return
        if inner and (test.op in fn.COMPARISONS or test.op in (fn.MAXIMUM, fn.MINIMUM)):
            is_test = node is test  # as in `min(max(i, 0), n - 1)`
            test = self.graph.with_args(test, with_values(self.sizes, inner)([*test.args]))
            node = test if is_test else node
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
        self,
        loop: Loop,
        fact: Polynomial,
        around: Collection[int],
        is_marked: bool,
        takes_worst: bool,
    ) -> tuple[bool, Polynomial] | None:
        """From where a fact holds, or up to where, if that is likely to be near a loop's end."""
        factor, rest = split(fact, loop.counter)
        if factor not in (constant(1), constant(-1)):
            return None
        large = self.dimensions & names_in([loop.extent])
        for atom in dict.fromkeys(atom for term in rest for atom in term):
            if atom.op is Kind.POSITION and atom.number not in around:  # it takes its worst value
                slope, rest = split(rest, atom)
                is_few = self.bounds.range_of(atom.args[0])[1] <= _FEW_STEPS
                if slope.keys() != {()} or not (takes_worst or is_few):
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
        is_near = large.isdisjoint(names_in(a for term in self.roughly(gap, large) for a in term))
        return (is_start, place) if is_marked or (large and is_near) else None

    def roughly(self, size: Polynomial, large: Set[Node]) -> Polynomial:
        """A size without its small parts, and with `c % n` as 0, or as n if c < 0."""
        for atom in dict.fromkeys(atom for term in size for atom in term):
            guess = None
            if atom.op is fn.REMAINDER:
                lead = self.bounds.polynomial(atom.args[0])
                is_negative = bool(lead) and max(lead.values()) < 0
                guess = self.bounds.polynomial(atom.args[1]) if is_negative else {}
            elif atom.op is fn.FLOOR_DIVIDE and not names_in(atom.args[1:]):
                inner = self.roughly(self.bounds.polynomial(atom.args[0]), large)
                guess = (
                    {} if large.isdisjoint(names_in(a for term in inner for a in term)) else None
                )
            elif atom.op is fn.MINIMUM and any(large.isdisjoint(names_in([a])) for a in atom.args):
                guess = {}
            elif atom.op in (fn.MAXIMUM, fn.MINIMUM):
                sides = [*map(self.bounds.polynomial, atom.args)]
                if ordered := [side for side in sides if side.keys() - {()}][:2]:
                    guess = max(sides, key=len) if ordered[1:] else ordered[0]
            if guess is not None:
                factor, rest = split(size, atom)
                size = plus(rest, times(factor, self.roughly(guess, large)))
        return size
