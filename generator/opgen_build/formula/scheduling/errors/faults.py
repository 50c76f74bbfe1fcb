"""Turns the errors that values can raise into statements, so that every value is safe to compute.

An error counts only where its value is used. Each statement first tests whether any of its errors
does, and only then finds out which. A temporary that only branches read keeps its errors in
*shadows* instead, and a read of it raises them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

from ...ir import builder
from ...ir import functions as fn
from ...ir.expressions import evaluate
from ...ir.functions import BY_ZERO, Function, Reduction
from ...ir.graph import PY_INT, Node, reachable
from ...ir.indices import reduced, term_at
from ...ir.kinds import Fault, Kind, as_fault_text
from ...ir.promotion import cast
from ...ir.raising import attempted, error_of
from ...ir.sizes import Sizes, is_known
from ...ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Loop,
    LoopProgram,
    Statement,
    Store,
    operands,
    with_operands,
)
from .shadows import Shadows
from .uses import branches, values_for_branches

# Past these, an error is explained by its first possible cause.
_MOST_EXPLAINED = 400
_DEEPEST_EXPLAINED = 16


def with_faults_as_statements(program: LoopProgram) -> Block:
    faults = _Faults(program)
    return faults.block(faults.shadows.with_checked_reads(program.body))


class _Faults:
    def __init__(self, program: LoopProgram) -> None:
        self.program, self.graph = program, program.graph
        self.sizes = Sizes(program.graph, program.bounds)
        self.plain: dict[Node, Node] = {}  # each node, in a form that cannot raise
        self.fails: dict[Node, Node] = {}  # where using a node raises, if it can
        self.own: dict[Node, tuple[Node, Fail]] = {}  # the error of a node itself
        self.joins: set[Node] = set()  # the nodes that `any_of` has made
        self.explained = 0
        self.shadows = Shadows(self.graph, values_for_branches(program.body), self.errors_of)

    def errors_of(self, roots: Sequence[Node]) -> list[Fail]:
        self.study(roots)
        return [self.own[node][1] for node in reachable(roots) if node in self.own]

    def raising(self, roots: Sequence[Node]) -> list[If]:
        """The statement that raises the first error of some values, if they can have one."""
        if not (fails := self.any_of(map(self.fails.get, roots))):
            return []
        self.explained, done = 0, set[Node]()
        steps = [step for root in roots for step in self.explanation(root, done, 0)]
        return [If(cast(self.graph, fails, "bool"), _certain(steps), is_rare=True)]

    def block(self, block: Block) -> list[Statement]:
        found: list[Statement] = []
        for statement in block:
            roots = operands(statement)
            self.study(roots)
            if isinstance(statement, Loop):
                roots = [statement.extent]  # `until` is a variable
            waits = isinstance(statement, Store) and statement.buffer in self.shadows
            found += self.raising(roots[waits:])
            if isinstance(statement, If):
                inside = self.block(statement.then), self.block(statement.otherwise)
                condition = self.plain[statement.condition]
                found.append(If(condition, *inside, statement.is_rare, statement.rule))
            elif isinstance(statement, Loop):
                head = with_operands(replace(statement, body=()), self.plain.__getitem__)
                assert isinstance(head, Loop)
                found.append(replace(head, body=self.block(statement.body)))
            else:
                plain = with_operands(statement, self.plain.__getitem__)
                if isinstance(plain, Store) and waits:
                    found += self.shadows.recording(plain, self.raising(roots[:1]))
                elif isinstance(plain, Allocate):
                    found += self.shadows.allocated(plain)
                found.append(plain)
        return found

    def any_of(self, conditions: Iterable[Node | None]) -> Node | None:
        roots = [each for each in conditions if each and not is_known(each, False)]
        given = [*dict.fromkeys(roots)]
        if given[1:]:  # the same few tests come up through many operands
            parts = reachable(given, lambda node: node not in self.joins)
            given = [node for node in parts if node not in self.joins]
            given = [node for node in given if not self.adds_nothing(node, given)]
        return reduce(self.joined, given) if given else None

    def adds_nothing(self, node: Node, others: Sequence[Node]) -> bool:
        """Whether it is a choice among tests that the `others` have, whichever way it goes."""
        if node.op is not Kind.WHERE:
            return False
        parts = reachable(node.args[1:], lambda each: each not in self.joins)
        tests = (each for each in parts if each not in self.joins and not is_known(each, False))
        return all(each in others for each in tests)

    def joined(self, a: Node, b: Node) -> Node:
        found = builder.apply(self.graph, "logical_or", a, b)
        self.joins.update([found] if found.args == (a, b) else [])
        return found

    def study(self, roots: Iterable[Node]) -> None:
        graph = self.graph
        for node in reachable(roots, self.plain.__contains__):
            if node in self.plain:
                continue
            args = [self.plain[arg] for arg in node.args]
            plain = args[0] if node.op is Kind.CHECKED else graph.with_args(node, args)
            if isinstance(node.value, Fault):
                self.own[node] = args[1], Fail(node.value, (*args[2:],))
            elif isinstance(node.op, Reduction) and node.op.needs_elements:
                if not is_known(is_empty := self.sizes.less(args[1], 1), False):
                    self.own[node] = (
                        is_empty,
                        Fail(Fault(f"{node.op.needs_elements}() has no elements")),
                    )
            elif self.may_raise(node):
                plain, fails = attempted(graph, plain)
                self.own[node] = fails, Fail(Fault(as_fault_text(error_of(node))))
            self.plain[node] = plain
            if found := self.any_of([*self.inherited(node), self.own.get(node, (None,))[0]]):
                self.fails[node] = found

    def may_raise(self, node: Node) -> bool:
        """Whether the kernel must raise the node's error. Python raises those in no branch."""
        if (
            node in self.program.certain
            or (node.op, node.type) == (Kind.UNIFORM, "int64")
            or not error_of(node)
        ):
            return False
        ranges = [self.program.bounds.range_of(arg) for arg in node.args]
        is_moderate = all(
            arg.type != PY_INT or not arg.args or max(map(abs, ends)) < math.inf
            for arg, ends in zip(node.args, ranges, strict=True)
        )
        raises = node.op.raises if isinstance(node.op, Function) else ""
        if (raises == BY_ZERO and ranges[1][0] >= 1) or (not raises and node.type_kind == "f"):
            return node.type_kind == "f" and not is_moderate
        return True

    def inherited(self, node: Node) -> Iterator[Node | None]:
        """Where the node raises because an operand does."""
        graph, fails = self.graph, self.fails.get
        if sides := branches(node):
            yield fails(node.args[0])
            yes, no = ((side and fails(side)) or graph.literal(False) for side in sides)
            yield yes if yes is no else builder.where(graph, self.plain[node.args[0]], yes, no)
        elif isinstance(node.op, Reduction):
            yield fails(node.args[1])
            if each := fails(node.args[0]):
                extent, each = self.plain[node.args[1]], cast(graph, each, "bool")
                if node.op is fn.SOME:
                    yield self.fails_before_it_holds(node, each)
                elif node.number in each.indices:
                    yield reduced(graph, fn.ANY, each, graph.position(node.number, extent))
                else:
                    yield builder.where(
                        graph, self.sizes.less(0, extent), each, graph.literal(False)
                    )
        elif node.op is not Kind.POSITION:
            yield from map(fails, node.args)

    def fails_before_it_holds(self, node: Node, fails: Node) -> Node:
        graph, index = self.graph, self.graph.position(node.number, self.plain[node.args[1]])
        never = builder.identity(graph, fn.SMALLEST, "int64")
        failure, success = (
            reduced(graph, fn.SMALLEST, builder.where(graph, each, index, never), index)
            for each in (fails, self.plain[node.args[0]])
        )
        return evaluate(graph, "a <= b and a < never", a=failure, b=success, never=never)

    def explanation(self, root: Node | None, done: set[Node], depth: int) -> list[Statement]:
        """Statements that raise the first error of `root`, if it has one."""
        if root not in self.fails or root in done:
            return []

        def is_leaf(node: Node) -> bool:
            is_plain = node not in self.fails or node in done
            return is_plain or isinstance(node.op, Reduction) or bool(branches(node))

        found: list[Statement] = []
        for node in reachable([root], is_leaf):
            if node in self.fails and node not in done:
                self.explained += 1
                found += self.inner_steps(node, done, depth) if is_leaf(node) else []
                if node in self.own:
                    fails, statement = self.own[node]
                    found.append(If(cast(self.graph, fails, "bool"), [statement]))
                done.add(node)
        return found

    def inner_steps(self, node: Node, done: set[Node], depth: int) -> list[Statement]:
        graph = self.graph
        if self.explained > _MOST_EXPLAINED or depth > _DEEPEST_EXPLAINED:
            cause = next(self.own[each][1] for each in reachable([node]) if each in self.own)
            is_closed = all(number.indices <= node.indices for number in cause.numbers)
            vague = replace(
                cause.fault, text=cause.fault.text.replace(" {}", " ?", len(cause.numbers))
            )
            return [
                If(cast(graph, self.fails[node], "bool"), [cause if is_closed else Fail(vague)])
            ]
        if sides := branches(node):
            first = self.explanation(node.args[0], done, depth + 1)
            yes, no = (self.explanation(side, {*done}, depth + 1) for side in sides)
            condition = cast(graph, self.plain[node.args[0]], "bool")
            return [*first, If(condition, yes, no)] if yes or no else first
        first = self.explanation(node.args[1], done, depth + 1)
        if node.args[0] not in self.fails:
            return first
        self.study([term := term_at(graph, node, counter := graph.counter(node.args[1])), counter])
        return [*first, Loop(self.plain[counter], self.explanation(term, {*done}, depth + 1))]


def _certain(steps: Block) -> Block:
    """Steps that are known to raise, without the test of the last one."""
    match steps:
        case [*first, If(_, then, []) | If(_, [], then)]:
            return [*first, *_certain(then)]
    return steps
