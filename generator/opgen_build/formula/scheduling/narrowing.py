"""Computes in 32 bits the indices of the loops on SIMD.

One vector of int64 would halve the lanes of a whole kernel of float32. A narrow value stands for a
wide one in either of two ways. It *wraps*: it has the same low 32 bits, which serves for sums and
products, and so for an offset that is known to be in range. Or it is *clamped* to `_EDGE`, which
serves for comparisons. A value that is known to lie inside the edge does both.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from ..ir import functions as fn
from ..ir.bounds import RING, Bounds, Range, range_from
from ..ir.buffers import Buffer
from ..ir.graph import Graph, Node, itemsize
from ..ir.kinds import Kind
from ..ir.promotion import integer_range
from ..ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Let,
    Loop,
    Statement,
    Store,
    access_of,
    computed_in,
    walk,
    with_blocks,
    with_operands,
)
from .lanes import Lanes

_LARGEST_SIZE = 2**28  # with a larger one, a loop takes its steps in turn
_EDGE = 2**30
_LIKE_A_SIZE = 2**42  # what a few dimensions can add up to
_EXTREMES = fn.MAXIMUM, fn.MINIMUM
_ANY: Range = integer_range("int64")
_MOST_ROUNDS = 3  # after which the range of each variable must have settled
_MOST_STATEMENTS = 2000


class _TooWideError(Exception):
    pass


def with_narrow_indices(graph: Graph, bounds: Bounds, block: Block) -> Block:
    """The loop IR with no vectors of int64, or as it is if some loop cannot do without."""
    if sum(1 for _ in walk(block)) > _MOST_STATEMENTS:
        return block

    def versions(loop: Loop, known: set[Node]) -> Block:
        lanes = Lanes(loop)
        if not (wide := {node.type for node in lanes.varying if itemsize(node.type) > 4}):
            return [loop]
        _require(wide == {"int64"})
        ranges = _Ranges(bounds, loop)
        narrowing = _Narrowing(graph, ranges, lanes)
        narrow = narrowing.block([loop], known)
        if not (tests := [*map(narrowing.is_large, ranges.assumed)]):
            return narrow
        test = reduce(lambda a, b: narrowing.make(fn.LOGICAL_OR, (a, b), "bool"), tests)
        return [*narrowing.lets(known), If(test, [replace(loop, simd=False)], narrow)]

    def changed(block: Block, known: set[Node]) -> Block:
        found, known = list[Statement](), set(known)
        for each in block:
            if isinstance(each, Loop) and each.simd:
                found += versions(each, known)
            elif not (isinstance(each, Let) and each.node in known):
                known.update([each.node] if isinstance(each, Let) else ())
                found.append(with_blocks(each, partial(changed, known=known)))
        return found

    try:
        return changed(block, set())
    except _TooWideError:
        return block


class _Ranges:
    """Those of the integers in a loop, wherever they are computed, if no size is large."""

    def __init__(self, bounds: Bounds, loop: Loop) -> None:
        self.bounds, self.inside = bounds, computed_in([loop])
        self.assumed: dict[Node, None] = {}
        self.known: dict[Node, Range] = {}
        statements = [*walk(loop.body)]
        own = (s.buffer for s in statements if isinstance(s, Allocate) and not s.shape)
        self.variables: dict[Buffer, Range] = {b: (0, 0) for b in own if b.type == "int64"}
        totals = {t.variable for s in statements if isinstance(s, Loop) for t in s.totals}
        stores = [s for s in statements if isinstance(s, Store) and s.buffer in self.variables]
        for each in totals.union(store.buffer for store in stores if store.adds):
            self.variables.pop(each, None)
        rounds = 0
        while grown := self.grown(stores):
            rounds += 1
            self.variables |= grown if rounds <= _MOST_ROUNDS else dict.fromkeys(grown, _ANY)
            self.known.clear()

    def grown(self, stores: Iterable[Store]) -> dict[Buffer, Range]:
        found = dict(self.variables)
        for store in (each for each in stores if each.buffer in found):
            ends = *found[store.buffer], *self.of(store.value)
            found[store.buffer] = min(ends), max(ends)
        return {each: ends for each, ends in found.items() if ends != self.variables[each]}

    def of(self, node: Node) -> Range:
        if node not in self.known:
            low, high = self.computed(node)
            self.known[node] = _ANY if low < _ANY[0] or high > _ANY[1] else (low, high)  # it wraps
        return self.known[node]

    def computed(self, node: Node) -> Range:
        if node.op is Kind.CAST and node.args[0].type != "int64":
            return self.bounds.range_of(node)
        if node not in self.inside:
            low, high = self.bounds.range_of(node)
            if node.op is Kind.CONST or not _LARGEST_SIZE < max(-low, high) <= _LIKE_A_SIZE:
                return low, high
            self.assumed[node] = None
            return max(low, -_LARGEST_SIZE), min(high, _LARGEST_SIZE)
        if node.op is Kind.READ:
            return self.variables.get(node.buffer, _ANY)
        if node.op in (*RING, *_EXTREMES, Kind.WHERE, Kind.POSITION):
            return range_from(node, self.of)
        return _ANY

    def is_small(self, node: Node) -> bool:
        return all(abs(end) < _EDGE for end in self.of(node))


class _Narrowing:
    def __init__(self, graph: Graph, ranges: _Ranges, lanes: Lanes) -> None:
        self.graph, self.ranges, self.lanes = graph, ranges, lanes
        self.new: dict[Node, Node] = {}
        self.clamped: set[Node] = set()  # the wide nodes that are not small, and do not wrap
        self.variables: dict[Buffer, Buffer] = {}
        self.pending: list[Node] = []  # what the current statement needs to be computed first

    def is_wide(self, node: Node) -> bool:
        return node.type == "int64" and node in self.lanes.varying

    def make(self, op: fn.Function | Kind, args: Iterable[Node], dtype: str) -> Node:
        self.pending.append(node := self.graph.node(op, args, dtype))
        return node

    def wrapped(self, node: Node) -> Node:
        _require(node not in self.clamped)
        if node.op is Kind.CONST:
            return self.graph.const((int(str(node.value)) + 2**31) % 2**32 - 2**31, "int32")
        return self.new[node] if self.is_wide(node) else self.make(Kind.CAST, [node], "int32")

    def exact(self, node: Node) -> Node:
        _require(self.ranges.is_small(node))
        return self.wrapped(node)

    def ordered(self, node: Node) -> Node:
        return self.new[node] if node in self.clamped else self.exact(node)

    def whole_part(self, value: Node) -> Node:
        """As an int64, NaN and what is too large are far below 0."""
        ends = -_EDGE, _EDGE, 2.0**63
        low, high, too_large = (self.graph.const(end, value.type) for end in ends)
        inside = self.make(fn.MAXIMUM, [value, low], value.type)
        inside = self.make(fn.MINIMUM, [inside, high], value.type)
        fits = self.make(fn.LESS, [value, too_large], "bool")
        return self.make(Kind.CAST, [self.make(Kind.WHERE, [fits, inside, low], low.type)], "int32")

    def narrow(self, node: Node) -> Node:
        """What stands for a wide node."""
        op, args = node.op, node.args
        if op is Kind.READ:
            _require(node.buffer in self.variables and self.ranges.is_small(node))
            return self.graph.read((self.variables[node.buffer], node.contents[1]), (), ())
        if op is Kind.CAST:
            source = self.new.get(args[0], args[0])
            if source.type_kind == "f":
                self.clamped.add(node)
                return self.whole_part(source)
            return source if source.type == "int32" else self.graph.node(op, [source], "int32")
        _require(op in (*RING, *_EXTREMES, Kind.WHERE))
        tests, values = (args[:1], args[1:]) if op is Kind.WHERE else ((), args)
        is_ordered = op in _EXTREMES or (op is Kind.WHERE and not self.clamped.isdisjoint(values))
        own = map(self.ordered if is_ordered else self.wrapped, values)
        self.clamped.update([node] * (is_ordered and not self.ranges.is_small(node)))
        return self.graph.node(op, [*map(self.changed, tests), *own], "int32")

    def changed(self, node: Node) -> Node:
        """For an operand that cannot be a narrow one."""
        _require(not self.is_wide(node))
        return self.new.get(node, node)

    def place(self, item: Node | Store) -> list[Node]:
        offset, size, proved = item.indices if isinstance(item, Store) else item.args
        if not self.is_wide(offset):
            return [offset, self.changed(size), proved]
        _require(item.buffer not in self.lanes.arrays and size not in self.ranges.inside)
        self.ranges.assumed[size] = None
        return [(self.wrapped if proved.value else self.exact)(offset), size, proved]

    def user(self, node: Node) -> Node:
        """A node of another type, on the narrow operands."""
        args: Iterable[Node] = node.args
        if access_of(node):
            args = self.place(node)
        elif not any(map(self.is_wide, node.args)):
            args = map(self.changed, node.args)
        elif node.op in fn.COMPARISONS:
            _require(any(map(self.ranges.is_small, node.args)))
            args = map(self.ordered, node.args)
        else:
            _require(node.op is Kind.CAST)
            args = [(self.wrapped if node.type_kind in "iu" else self.exact)(node.args[0])]
            if node.type == "int32":
                return args[0]
        return self.graph.with_args(node, args)

    def block(self, block: Block, known: set[Node]) -> Block:
        """`known` has the nodes that are computed already."""
        found, known = list[Statement](), set(known)
        for statement in block:
            if isinstance(statement, Let):
                own = (self.narrow if self.is_wide(statement.node) else self.user)(statement.node)
                self.new[statement.node], last = own, []
                self.pending += [own] * (own.op is not Kind.CONST)
            else:
                last = [self.head(statement)]
            found += [*self.lets(known), *(self.with_inside(each, known) for each in last)]
        return found

    def lets(self, known: set[Node]) -> Block:
        """For the pending nodes, which are `known` from then on."""
        fresh = [node for node in dict.fromkeys(self.pending) if node not in known]
        known.update(fresh)
        self.pending = []
        return [*map(Let, fresh)]

    def is_large(self, size: Node) -> Node:
        magnitude = self.make(fn.ABSOLUTE, [self.make(Kind.CAST, [size], "float32")], "float32")
        limit = self.graph.const(_LARGEST_SIZE, "float32")
        return self.make(fn.GREATER_EQUAL, (magnitude, limit), "bool")

    def head(self, statement: Statement) -> Statement:
        """The statement with its own operands changed."""
        match statement:
            case Allocate(buffer, ()) if buffer.type == "int64" and buffer in self.lanes.variables:
                self.variables[buffer] = self.graph.buffer(buffer.name, "int32", 0)
                return Allocate(self.variables[buffer])
            case Store(buffer, value) if buffer in self.variables:
                return replace(statement, buffer=self.variables[buffer], value=self.exact(value))
            case Store(value=value) if statement.indices:
                _require(itemsize(value.type) <= 4)
                indices = (*self.place(statement),)
                return replace(statement, value=self.changed(value), indices=indices)
            case Fail(fault, numbers):
                own = ((self.exact if self.is_wide(n) else self.changed)(n) for n in numbers)
                return Fail(fault, (*own,))
            case If() | Loop():
                return statement
        return with_operands(statement, self.changed)

    def with_inside(self, statement: Statement, known: set[Node]) -> Statement:
        if isinstance(statement, If):
            then, otherwise = (self.block(s, known) for s in (statement.then, statement.otherwise))
            test = self.changed(statement.condition)
            return replace(statement, condition=test, then=then, otherwise=otherwise)
        if not isinstance(loop := statement, Loop):
            return statement
        body, fixed = self.block(loop.body, known), [loop.extent, *loop.window]
        fixed += (node for panel in loop.panels for node in (panel.read, *panel.conditions))
        _require(all(self.changed(node) is node for node in fixed))
        _require(not any(total.variable in self.variables for total in loop.totals))
        totals = (replace(each, operand=self.changed(each.operand)) for each in loop.totals)
        until = loop.until and self.changed(loop.until)
        return replace(loop, body=body, until=until, totals=(*totals,))


def _require(is_narrow_enough: bool) -> None:
    if not is_narrow_enough:
        raise _TooWideError
