"""Gives every value its place among the statements, which makes them the loop IR.

A value is computed outside all loops that it does not vary with. A reduction becomes a loop, and a
choice that can skip one becomes a branch.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import assert_never

from ..ir import builder
from ..ir import functions as fn
from ..ir.bounds import constant, plus
from ..ir.buffers import Buffer, Role
from ..ir.dependence import shared_sums
from ..ir.functions import Function, Reduction
from ..ir.graph import Graph, Level, Node, is_reduction, reachable, reduced_lengths
from ..ir.indices import substituted, term_at
from ..ir.kinds import Kind
from ..ir.promotion import cast, holds
from ..ir.sizes import Sizes, is_known
from ..ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    Store,
    Swap,
    Total,
    nested,
    operands,
    product_in,
    products_in,
    written,
)
from ..ir.unrolling import unrolled
from . import siblings
from .scopes import Scope, Scopes
from .tables import Table, Tables

_DEEPEST_CHOICE = 48  # in open scopes; a deeper one computes both sides


def placed(program: LoopProgram) -> Block:
    tables, counters = Tables(program.graph, program.is_derivative), dict[object, Node]()
    while True:
        known, placement = len(tables.shared), _Placement(program, tables, counters)
        placement.block(program.body)
        if len(tables.shared) == known:
            return _without_unused(placement.scopes.open[0].block, set())


def _without_unused(block: Block, used: set[Node]) -> Block:
    found: list[Statement] = []
    for statement in reversed(block):
        if isinstance(statement, Let) and statement.node not in used:
            continue
        used.update(operands(statement))
        if isinstance(statement, Let):
            used.update(statement.node.args)
        elif isinstance(statement, If):
            then, otherwise = (
                _without_unused(side, used) for side in (statement.then, statement.otherwise)
            )
            statement = replace(statement, then=then, otherwise=otherwise)
        elif isinstance(statement, Loop):
            used.add(statement.extent)
            statement = replace(statement, body=_without_unused(statement.body, used))
        found.append(statement)
    return found[::-1]


def _arithmetic(graph: Graph, function: Function, a: Node, b: Node) -> Node:
    """A sum or a product for an offset. It is left to the kernel, where it cannot raise."""
    if isinstance(a.value, int) and isinstance(b.value, int) and a.op is b.op is Kind.CONST:
        value = a.value * b.value if function is fn.MULTIPLY else a.value + b.value
        if holds("int64", value):
            return graph.const(value, "int64")
    for one, other in (a, b), (b, a):
        if is_known(one, 0) or (is_known(one, 1) and function is fn.MULTIPLY):
            return one if is_known(one, 0) and function is fn.MULTIPLY else other
    return graph.node(function, (a, b), "int64")


def _squared_difference(node: Node) -> tuple[Node, ...]:
    is_square = node.op is fn.MULTIPLY and node.args[0] is node.args[1]
    return node.args[0].args if is_square and node.args[0].op is fn.SUBTRACT else ()


class _Placement:
    def __init__(self, program: LoopProgram, tables: Tables, counters: dict[object, Node]) -> None:
        """`counters` keeps those of reductions and tables the same from one run to the next."""
        self.graph, self.tables, self.counters = program.graph, tables, counters
        self.scopes = Scopes(program.bounds, program.is_derivative)
        self.sizes = Sizes(program.graph, program.bounds)
        self.is_derivative = program.is_derivative
        is_free = program.is_derivative and not program.keeps_order
        self.is_loose = is_free or not program.graph.has_exact_sums

    def block(self, block: Block) -> None:
        for at, statement in enumerate(block):
            if isinstance(statement, Store) and self.tables.has_reduction(statement.value):
                self.expect(siblings.upcoming(block[at:]))
            elif isinstance(statement, If) and self.is_derivative and not statement.is_rare:
                for node in siblings.needed_after(statement, block[at + 1 :]):
                    if node.level > Level.HOST and not self.tables.has_reduction(node):
                        self.value(node)
            self.statement(statement)
            self.scopes.open[-1].upcoming.clear()

    def expect(self, reductions: Iterable[Node]) -> None:
        """Notes each in the scope where it will be computed, unless an open one has its index."""
        scopes = self.scopes
        numbers = {scope.counter.number for scope in scopes.open if scope.counter}
        for node in (node for node in reductions if node.indices <= numbers):
            scopes.open[scopes.home(scopes.depth(node))].upcoming[node] = None

    def statement(self, statement: Statement) -> None:
        emit, size = self.scopes.emit, lambda node: self.value(self.sizes.index(node))
        match statement:
            case Allocate(buffer, shape):
                emit(Allocate(buffer, (*map(size, shape),)))
            case Store(buffer, value, indices, shape, adds):
                emit(
                    Store(buffer, self.value(value), self.access(buffer, indices, shape), (), adds)
                )
            case Fail(fault, numbers):
                line = [self.line(fault.line)] if fault.line else []
                emit(Fail(replace(fault, line=0), (*map(size, [*numbers, *line]),)))
            case Swap() | Let():
                emit(statement)
            case If(condition, then, otherwise):
                self.branch(condition, then, otherwise, statement.is_rare)
            case Loop():
                self.loop(statement)
            case _:
                assert_never(statement)

    def line(self, number: int) -> Node:
        """A line's number, as a value that Python passes, so that a moved op keeps its kernel."""
        return self.graph.node(Kind.UNIFORM, [self.graph.literal(number)], "int64", Level.UNIFORM)

    def branch(self, condition: Node, then: Block, otherwise: Block, is_rare: bool = False) -> None:
        scopes = self.scopes
        if condition.op is Kind.CONST:
            return self.block(then if condition.value else otherwise)
        test, sides = self.value(condition), []
        for truth, body in (True, then), (False, otherwise):
            known = condition if truth else builder.apply(self.graph, "logical_not", condition)
            facts = scopes.bounds.implied(condition, truth)
            scope = Scope(None, known, written(body), is_rare=is_rare and truth, facts=facts)
            with scopes.entered(scope) as block:
                self.block(body)
            sides.append(block)
        if then and isinstance(then[-1], Fail):
            scopes.open[-1].facts += scopes.bounds.implied(condition, False)
        return scopes.emit(If(test, sides[0], sides[1], is_rare))

    def loop(self, loop: Loop) -> None:
        if steps := unrolled(self.graph, loop):
            return self.block(steps)

        def inside() -> Loop:
            with self.scopes.proving() as bounds:
                sums = shared_sums(self.graph, bounds, loop, by_element=self.is_derivative)
            # Other loops run the rest of an independent loop's steps.
            scope.runs_all = not loop.until and (not window or (sums == () and not loop.is_short))
            scope.is_in_order = sums is None
            self.block(loop.body)
            stored = written(scope.block)  # a branch that is never taken has gone
            return replace(
                loop,
                until=loop.until and self.value(loop.until),
                window=window,
                is_short=loop.is_short
                or self.sizes.of(loop.extent) in self.scopes.bounds.likely_few,
                is_reversed=loop.is_reversed and sums is None,
                is_independent=sums is not None,
                shared_sums=(*filter(stored.__contains__, sums or ()),),
            )

        scope, window = Scope(loop.counter, None, written(loop.body)), tuple[Node, ...]()
        if loop.window:
            first, last = loop.window
            with self.scopes.proving() as bounds:
                window = self.sizes.within(first, last, loop.extent)
                above = plus(bounds.difference(last, loop.counter), constant(-1))
                less = self.sizes.less
                ends = (
                    less(self.sizes.subtract(window[0], 1), loop.counter),
                    less(loop.counter, window[1]),
                )
                scope.window = tuple(cast(self.graph, each, "bool") for each in ends)
                scope.facts = [bounds.difference(loop.counter, first), above]
            window = (*map(self.value, window),)
        return self.repeated(scope, inside)

    def repeated(self, scope: Scope, inside: Callable[[], Loop]) -> None:
        """Emits a loop. `inside` places its body, and gives its other fields."""
        assert scope.counter is not None
        number, extent = scope.counter.number, scope.counter.args[0]
        counter = self.graph.position(number, self.value(self.sizes.index(extent)))
        scope.facts += self.scopes.bounds.implied(self.sizes.less(0, extent))
        scope.known[scope.counter] = counter
        with self.scopes.entered(scope) as body:
            loop = inside()
        self.scopes.emit(replace(loop, counter=counter, body=body))

    def access(
        self, buffer: Buffer, indices: Sequence[Node], shape: Sequence[Node]
    ) -> tuple[Node, ...]:
        """The operands of a READ or a Store in the loop IR, which `access_of` reads."""
        if not indices and buffer.role is Role.TEMPORARY:
            return ()
        graph, zero, is_proved = self.graph, self.sizes.index(0), True
        add, multiply = (partial(_arithmetic, graph, each) for each in (fn.ADD, fn.MULTIPLY))
        offset, size = zero, self.sizes.index(1)
        with self.scopes.proving() as bounds:
            for pair in [*zip(indices, shape, strict=True)][buffer.loops :]:
                index, length = map(self.sizes.index, pair)
                is_proved &= bounds.at_most(zero, index) and bounds.at_most(index, length, gap=1)
                offset = add(multiply(offset, length), index)
                if not bounds.at_most(zero, length):
                    length = graph.node(fn.MAXIMUM, (length, zero), "int64")
                size = multiply(size, length)
        return self.value(offset), self.value(size), graph.const(is_proved, "bool")

    def value(self, root: Node) -> Node:
        """Computes a value, and gives the node of the loop IR that holds it."""
        scopes = self.scopes
        if found := root if root.op is Kind.CONST else scopes.find(root):
            return found
        elsewhere: dict[Node, Callable[[], Node]] = {}

        def is_leaf(node: Node) -> bool:
            is_given = node.level == Level.HOST or node.op in (Kind.CONST, Kind.POSITION)
            if is_given or scopes.find(node):
                return True
            if (home := scopes.home(scopes.depth(node))) < scopes.top:
                elsewhere[node] = partial(self.hoisted, node, home)
            elif table := self.tables.chosen(scopes, node):
                elsewhere[node] = partial(self.tabled, node, table)
            return node in elsewhere or node.op is Kind.UNIFORM or isinstance(node.op, Reduction)

        order = [node for node in reachable([root], is_leaf) if node.level > Level.HOST]
        new = [node for node in order if node.op is not Kind.CONST and not scopes.find(node)]
        later, branching = self.skippable(new, elsewhere)
        for node in (node for node in new if node not in later and not scopes.find(node)):
            here = partial(self.choice if node in branching else self.made, node)
            scopes.open[-1].known[node] = elsewhere.get(node, here)()
        return scopes.find(root) or scopes.open[-1].known[root]

    def skippable(
        self, order: Sequence[Node], leaves: Collection[Node]
    ) -> tuple[set[Node], set[Node]]:
        """The nodes that only one side of a choice needs, and the choices that deserve a branch."""
        scopes, sides, branching = self.scopes, dict[Node, tuple[Node, int] | None](), set()
        if not self.tables.has_reduction(order[-1]):
            return set(), set()
        for node in reversed(order):
            side = sides.get(node)
            if node not in leaves and not isinstance(node.op, Reduction):
                for position, arg in enumerate(node.args):
                    own = side or ((node, position) if node.op is Kind.WHERE and position else None)
                    sides[arg] = own if sides.get(arg, own) == own else None
            elif side and self.tables.has_reduction(node) and not self.only_masks(side[0], node):
                test, value = (scopes.home(scopes.depth(each)) for each in (side[0].args[0], node))
                branching |= {side[0]} if test <= value and scopes.top < _DEEPEST_CHOICE else set()
        return {node for node, side in sides.items() if side}, branching

    def only_masks(self, choice: Node, skipped: Node) -> bool:
        """Whether a derivative's test, as for `maximum(a @ b, 0)`, costs as much as it could skip.

        A branch would then only keep the products from running in tiles.
        """
        test, _, otherwise = choice.args
        if not (self.is_derivative and is_known(otherwise, 0) and skipped.indices):
            return False
        is_costly = skipped.indices <= (self.tables.costs(test)[1] or frozenset())
        return is_costly and all(size.level <= Level.UNIFORM for size in reduced_lengths(skipped))

    def let(self, node: Node) -> Node:
        if node not in (lets := self.scopes.open[-1].lets):
            lets.add(node)
            self.scopes.emit(Let(node))
        return node

    def read(
        self,
        buffer: Buffer,
        indices: Sequence[Node] = (),
        shape: Sequence[Node] = (),
        version: int = 0,
    ) -> Node:
        args = self.access(buffer, indices, shape)
        return self.let(
            self.graph.node(Kind.READ, args, buffer.type, Level.EACH, (buffer, version))
        )

    def made(self, node: Node) -> Node:
        if node.op is Kind.POSITION:
            counters = {s.counter.number: s.known[s.counter] for s in self.scopes.open if s.counter}
            return counters[node.number]
        if node.op is Kind.READ:
            return self.read(node.buffer, *node.place, node.contents[1])
        if isinstance(node.op, Reduction):
            return self.total(node)
        is_given = node.op in (Kind.UNIFORM, Kind.SLICES)
        made = node if is_given else self.graph.with_args(node, map(self.value, node.args))
        return self.let(self.as_known_square(made))

    def as_known_square(self, node: Node) -> Node:
        """The square of `a - b` as that of `b - a`, if that is here, as in a gradient of pairs."""
        if pair := _squared_difference(node):
            lets = self.scopes.open[-1].lets
            return next((each for each in lets if _squared_difference(each) == pair[::-1]), node)
        return node

    def choice(self, node: Node) -> Node:
        self.scopes.emit(Allocate(variable := self.graph.buffer("t", node.type, 0)))
        self.branch(node.args[0], [Store(variable, node.args[1])], [Store(variable, node.args[2])])
        return self.read(variable)

    def counter(self, key: object, extent: Node) -> Node:
        return self.counters.get(key) or self.counters.setdefault(key, self.graph.counter(extent))

    def total(self, node: Node) -> Node:
        if self.tables.is_newly_shared(self.scopes, node):
            return self.graph.const(0, node.type)  # this run is thrown away
        graph, scopes, counter = self.graph, self.scopes, self.counter(node, node.args[1])
        group = [node, *self.partners(node, counter)]
        variables = [graph.buffer("t", each.type, 0) for each in group]

        def inside() -> Loop:
            terms = [term_at(graph, each, counter) for each in group]
            for each, term in zip(group, terms, strict=True):
                self.tables.note_factors(each, term)
            self.expect(siblings.certain_reductions(terms))
            parts = zip(group, [*map(self.value, terms)], variables, strict=True)
            totals = tuple(
                Total(each.reduction, term, variable, self.is_loose and self.has_products(term))
                for each, term, variable in parts
            )
            is_short = self.sizes.of(node.args[1]) in scopes.bounds.likely_few
            return Loop(counter, (), totals=totals, is_short=is_short, is_independent=True)

        for variable in variables:
            scopes.emit(Allocate(variable))
        self.repeated(Scope(counter, runs_all=True), inside)
        scopes.open[-1].known |= zip(group, map(self.read, variables), strict=True)
        return scopes.open[-1].known[node]

    def has_products(self, term: Node) -> bool:
        """A derivative has no order of its own, so there a term may be several products."""
        return bool(products_in(term) if self.is_derivative else product_in(term))

    def partners(self, node: Node, counter: Node) -> list[Node]:
        """The reductions that are needed here too, and can be computed in the same loop."""
        graph, scopes, tables = self.graph, self.scopes, self.tables
        near = [
            other
            for other in scopes.open[-1].upcoming
            if other is not node and not scopes.find(other)
            if siblings.share_work(graph, node, other, counter)
        ]
        if not near or node in tables.fillers:
            return []

        def needed_first(reduction: Node) -> dict[Node, bool]:
            parts = siblings.needed_first(graph, reduction, counter).items()
            return {part: is_certain for part, is_certain in parts if tables.has_reduction(part)}

        def is_ready(part: Node) -> bool:
            below = reachable([part], lambda each: bool(scopes.find(each)) or is_reduction(each))
            return all(map(scopes.find, filter(is_reduction, below)))

        for first, is_certain in needed_first(node).items():
            if is_certain:
                self.value(first)
        ready = (
            other
            for other in near
            if not scopes.find(other) and not tables.chosen(scopes, other)
            if all(map(is_ready, needed_first(other)))
        )
        found = itertools.islice(ready, siblings.MOST_TOGETHER - 1)
        return [other for other in found if not tables.is_newly_shared(scopes, other)]

    def hoisted(self, node: Node, home: int) -> Node:
        """Computes a value in an outer scope. A reduction keeps the conditions that it can."""
        scopes = self.scopes
        if self.tables.has_reduction(node):
            conditions = (scope.condition for scope in scopes.open[home + 1 :])
            if kept := [each for each in conditions if each and scopes.depth(each) <= home]:
                guard = reduce(partial(builder.apply, self.graph, "logical_and"), kept)
                with scopes.back_in(home):
                    if not scopes.find(node):
                        node = self.graph.node(
                            Kind.WHERE, (guard, node, self.graph.const(0, node.type)), node.type
                        )
        with scopes.back_in(home):
            return self.value(node)

    def tabled(self, node: Node, table: Table) -> Node:
        graph, shape = self.graph, tuple(counter.args[0] for counter in table.counters)
        if not (buffer := self.scopes.open[table.home].tables.get(table.key)):
            buffer = self.scopes.open[table.home].tables[table.key] = graph.buffer(
                "table", node.type, len(shape)
            )
            own = [self.counter((table.key, at), size) for at, size in enumerate(shape)]
            renaming = {old.number: new for old, new in zip(table.counters, own, strict=True)}
            value, *tests = (substituted(graph, n, renaming) for n in (node, *table.conditions))
            self.tables.fillers.add(value)
            fill: Block = [Store(buffer, value, tuple(own), shape)]
            for test in reversed(tests):
                fill = [If(test, fill)]
            with self.scopes.back_in(table.home):
                self.block([Allocate(buffer, shape), *nested(own, fill)])
        return self.read(buffer, table.counters, shape)
