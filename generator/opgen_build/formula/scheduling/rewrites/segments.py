"""Tests only the ends of a run of indices that starts where the data says, as `x[ptr[s] + j]` does.

Where those ends are in range, the loop needs no checks and no wrapping, and can run on SIMD.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

from .... import limits
from ...ir import builder
from ...ir import functions as fn
from ...ir.bounds import Polynomial, constant, plus, split, times
from ...ir.graph import Node, depends_on_data, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ...ir.sizes import Sizes, is_known
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    operands,
    rewritten,
    walk,
    with_blocks,
    written,
)
from .edges import with_values

_LARGEST = limits.LOOP_DIMENSION  # of a number from the data, so that no index made of them wraps
_MOST_NODES = 1000  # of a block that is written twice
_ARITHMETIC = fn.ADD, fn.SUBTRACT, fn.MULTIPLY, fn.NEGATIVE


def with_segments_tested(sizes: Sizes, block: Block, around: frozenset[int] = frozenset()) -> Block:
    def inside(statement: Statement) -> Statement:
        own = {statement.counter.number} if isinstance(statement, Loop) else set()
        return with_blocks(statement, partial(with_segments_tested, sizes, around=around | own))

    def alone(statement: Statement) -> Statement:
        is_rare = isinstance(statement, If) and statement.is_rare
        found = None if isinstance(statement, Allocate) else _Segments(sizes, [statement], around)
        choice = found and found.choice()
        return choice or (statement if is_rare else inside(statement))

    choice = _Segments(sizes, block, around).choice()
    return [choice] if choice else [*map(alone, block)]


def _nodes(block: Block) -> list[Node]:
    return reachable(node for each in walk(block) for node in operands(each))


def _unwrapped(index: Node) -> Node:
    """The `i` of `i + n if i < 0 else i`."""
    is_wrapped = index.op is Kind.WHERE and index.args[0].op is fn.LESS
    return index.args[2] if is_wrapped and index.args[0].args[0] is index.args[2] else index


def _is_given(node: Node) -> bool:
    """Whether it is a number that limits on its operands would not keep from wrapping."""
    if node.op is fn.MULTIPLY:
        return all(arg.op is not Kind.CONST for arg in node.args)
    return node.op not in (*_ARITHMETIC, fn.MAXIMUM, fn.MINIMUM, fn.LESS, Kind.WHERE)


class _Segments:
    def __init__(self, sizes: Sizes, block: Block, around: frozenset[int]) -> None:
        self.sizes, self.graph, self.bounds = sizes, sizes.graph, sizes.bounds
        self.block, self.around, self.changed = block, around, written(block)
        loops = (each for each in walk(block) if isinstance(each, Loop))
        self.endless = {each.counter for each in loops if each.until or each.window}

    def is_fixed(self, node: Node) -> bool:
        return node.indices <= self.around and not any(b in self.changed for b, _ in node.reads)

    def places(self, block: Block) -> Iterator[tuple[Node, Node]]:
        """Each index that varies within the block, with the size of its axis."""
        stores = ((each.indices, each.shape) for each in walk(block) if isinstance(each, Store))
        reads = (node.place for node in _nodes(block) if node.op is Kind.READ)
        for indices, shape in (*stores, *reads):
            for index, size in zip(indices, shape, strict=True):
                if not self.is_fixed(index) and self.is_fixed(size):
                    yield _unwrapped(index), size

    def terms_of(self, index: Node) -> list[Node]:
        """The fixed numbers that make an index of counters. Empty unless data gives its start."""

        def is_term(node: Node) -> bool:
            return self.is_fixed(node) or node.op not in _ARITHMETIC

        terms = [node for node in reachable([index], is_term) if is_term(node)]
        if self.endless.intersection(terms) or not depends_on_data(filter(self.is_fixed, terms)):
            return []
        counters = (node for node in terms if node.op is Kind.POSITION)
        extents = {each: each.args[0] for each in counters if not self.is_fixed(each)}
        terms = [extents.get(node, node) for node in terms]
        return terms if all(map(self.is_fixed, terms)) else []

    def choice(self) -> If | None:
        """The block with no checks of its segments, and as it is for those that need them."""
        sizes, graph = self.sizes, self.graph
        terms = [term for index, _ in self.places(self.block) for term in self.terms_of(index)]
        if not terms or len(_nodes(self.block)) > _MOST_NODES:
            return None
        large = filter(self.is_large, reachable(terms, _is_given))
        small = {t: sizes.smaller(sizes.larger(t, -_LARGEST), _LARGEST) for t in large}
        block = rewritten(self.block, partial(rewrite, rebuild=self.simplified, done=dict(small)))
        facts = self.needed(block)
        if not facts:
            return None
        tests = [builder.apply(graph, "equal", *pair) for pair in small.items()]
        tests += (sizes.less(-1, sizes.node_of(fact)) for fact in facts)
        test = reduce(partial(builder.apply, graph, "logical_and"), tests)
        block = rewritten(block, with_values(sizes, self.decided(block, facts)))
        return If(cast(graph, test, "bool"), block, self.block)

    def simplified(self, node: Node, args: list[Node]) -> Node:
        """The length of a range needs no care for overflow, once its ends are limited."""
        sizes, new = self.sizes, self.graph.with_args(node, args)
        if new is node or new.type != "int64" or not args:
            return new
        if new.op is Kind.WHERE and args[0].op is fn.LESS and args[0].args[0].type == "int64":
            low, high = args[0].args
            is_length = self.bounds.polynomial(args[1]) == self.bounds.difference(high, low)
            if is_length and is_known(args[2], 0):
                return sizes.index(sizes.larger(sizes.simplest(args[1]), 0))
            return args[2] if self.bounds.at_most(high, low) else new
        is_floored = new.op is fn.MAXIMUM and is_known(args[-1], 0)
        return sizes.index(sizes.larger(*args)) if is_floored else new

    def is_large(self, node: Node) -> bool:
        is_number = _is_given(node) and node.type == "int64" and depends_on_data([node])
        return is_number and max(map(abs, self.bounds.range_of(node))) > _LARGEST

    def needed(self, block: Block) -> list[Polynomial]:
        """What must hold before the block, for its segments to lie within their arrays."""
        bounds, found = self.bounds, list[Polynomial]()
        for index, size in self.places(block):
            above = plus(bounds.difference(size, index), constant(-1))
            for fact in (bounds.polynomial(index), above) if self.terms_of(index) else ():
                worst = self.at_worst(fact)
                with bounds.assuming(found):
                    found += [worst] if worst and not bounds.holds(worst) else []
        return found

    def at_worst(self, fact: Polynomial) -> Polynomial | None:
        """Its least value over all steps."""
        for atom in dict.fromkeys(atom for term in fact for atom in term):
            if not self.is_fixed(atom):
                slope, fact = split(fact, atom)
                if atom.op is not Kind.POSITION or slope.keys() != {()}:
                    return None
                count = self.bounds.if_positive(self.bounds.polynomial(atom.args[0]))
                last = plus(count, constant(-1))
                fact = plus(fact, times(slope, last)) if slope[()] < 0 else fact
        return fact

    def decided(self, block: Block, facts: Sequence[Polynomial]) -> Mapping[Node, Node]:
        """The tests of indices that these facts show to be false."""
        bounds, false = self.bounds, []
        for test in (n for n in _nodes(block) if n.op is fn.LESS and n.args[0].type == "int64"):
            worst = self.at_worst(bounds.difference(*test.args))
            if worst is not None and any(
                bounds.holds(plus(worst, each, -1)) for each in ({}, *facts)
            ):
                false.append(test)
        return dict.fromkeys(false, self.graph.const(False, "bool"))
