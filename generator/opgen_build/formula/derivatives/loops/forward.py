"""Forward mode for statements: each store of a float also stores its tangent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce

from ...ir import builder
from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.expressions import evaluate, evaluate_over
from ...ir.functions import Reduction
from ...ir.graph import Node, reachable
from ...ir.indices import reduced, term_at
from ...ir.kinds import Kind, Linearity
from ...ir.promotion import as_derivative, cast
from ...ir.statements import (
    Allocate,
    Block,
    If,
    Loop,
    Statement,
    Store,
    Swap,
    WrittenRule,
    expanded_by,
    with_blocks,
    with_operands,
)
from ...stability.exponentials import rounded
from ..pullback import plus
from .activity import Activity, Sources, is_linear, varying_operands
from .adjoints import Target
from .reverse import Given, pulled_back
from .workspace import Workspace, is_extreme


class NonlinearError(Exception):
    """A written `grad` is not linear in its cotangents, and so gives no forward mode."""


def pushed_forward(
    space: Workspace, block: Block, seeds: Mapping[Buffer, Given], results: Mapping[Buffer, Buffer]
) -> Block:
    """The block, which also gives each of `results` its tangent. `seeds` has the inputs' ones."""
    return _Tangents(space, block, seeds, results).block(block)


def transposed(
    space: Workspace,
    grad: Block,
    tangents: Mapping[Buffer, Given],
    results: Mapping[Buffer, Buffer],
) -> Block:
    """Forward mode from a written `grad`, whose own pullback is its transpose.

    `tangents` is keyed by its gradients, and `results` by its cotangents.
    """
    activity = Activity(grad, results)

    def plain(statement: Statement) -> Block:
        """An op that is called on a cotangent counts as its formula."""
        match statement:
            case If(rule=WrittenRule(inputs)) if any(activity.buffers[each] for each in inputs):
                return [If(statement.condition, statement.then)]
        return [statement]

    if not is_linear(grad := expanded_by(grad, plain), results):
        raise NonlinearError
    never = space.graph.const(False, "bool")
    targets = {cotangent: Target(port, space.always, never) for cotangent, port in results.items()}
    zeros = (each for cotangent in results for each in space.cleared(cotangent))
    return [*zeros, *pulled_back(space, grad, tangents, targets, {})]


class _Tangents:
    def __init__(
        self,
        space: Workspace,
        block: Block,
        seeds: Mapping[Buffer, Given],
        results: Mapping[Buffer, Buffer],
    ) -> None:
        self.space, self.graph, self.seeds = space, space.graph, seeds
        self.activity, self.results = Activity(block, seeds), results
        self.buffers = {**{buffer: seed.buffer for buffer, seed in seeds.items()}, **results}
        self.values: dict[Node, Node] = {}  # each node, with `_nonzero` extended to the tangent
        self.tangents: dict[Node, Node | None] = {}

    def of(self, buffer: Buffer) -> Buffer | None:
        if buffer not in self.buffers and self.activity.buffers[buffer]:
            dtype = self.graph.wider(buffer.type)
            self.buffers[buffer] = self.space.twin(buffer, f"{buffer.name}_tangent", dtype)
        return self.buffers.get(buffer)

    def block(self, block: Block) -> Block:
        return [new for statement in block for new in self.statement(statement)]

    def statement(self, statement: Statement) -> Block:
        if isinstance(statement, If) and statement.rule:
            return [statement, *self.by_rule(statement, statement.rule)]
        if isinstance(statement, If):
            condition = self.value(statement.condition)
            return [with_blocks(replace(statement, condition=condition), self.block)]
        if isinstance(statement, Loop):
            return [with_blocks(statement, self.block)]
        own, found = with_operands(statement, self.value), list[Statement]()
        match own:
            case Allocate(buffer, shape) if twin := self.of(buffer):
                found.append(Allocate(twin, shape))
            case Swap(first, second) if (twin := self.of(first)) and (other := self.of(second)):
                found.append(Swap(twin, other))
            case Store(buffer) if (twin := self.of(buffer)) and isinstance(statement, Store):
                tangent = self.given(statement.value, self.activity.varied)
                if tangent or not own.adds:
                    tangent = cast(self.graph, tangent or self.graph.literal(0), twin.type)
                    found.append(replace(own, buffer=twin, value=tangent))
        return [*found, own]

    def by_rule(self, call: If, rule: WrittenRule) -> Block:
        space, pairs = self.space, zip(rule.gradients, map(self.of, rule.inputs), strict=True)
        tangents = {found: Given(given, space.always) for found, given in pairs if found and given}
        pairs = zip(rule.cotangents, map(self.of, rule.outputs), strict=True)
        results = {cotangent: twin for cotangent, twin in pairs if cotangent and twin}
        if not results:
            return []
        return [If(space.always, transposed(space, call.otherwise, tangents, results))]

    def value(self, root: Node) -> Node:
        for node in reachable([root], self.values.__contains__):
            if node not in self.values:
                self.values[node] = value = self.graph.with_args(
                    node, map(self.values.__getitem__, node.args)
                )
                self.tangents[node] = self.derived(node, value) if self.activity.of(node) else None
                if node.op is fn.NONZERO and (tangent := self.tangents[node.args[0]]):
                    self.values[node] = evaluate(self.graph, "a or _nonzero(b)", a=value, b=tangent)
        return self.values[root]

    def is_given(self, sources: Sources) -> Node:
        return self.space.any_of(g.is_there for each, g in self.seeds.items() if each in sources)

    def given(self, node: Node, among: Sources) -> Node | None:
        """A node's tangent, which is 0 and never NaN if only others `among` the inputs have one."""
        self.value(node)
        tangent, sources = self.tangents[node], self.activity.of(node)
        if not tangent or node.op is Kind.READ or sources == among:
            return tangent
        return self.space.masked(self.is_given(sources), tangent)

    def derived(self, node: Node, value: Node) -> Node | None:
        graph, space, sources = self.graph, self.space, self.activity.of(node)
        if node.op is Kind.READ:
            twin = self.of(node.buffer)
            return space.read(twin, *value.place) if twin else None
        if isinstance(node.op, Reduction):
            return self.of_reduction(node, value)
        if node.op is Kind.WHERE:
            zero = graph.const(0, graph.real)
            return builder.where(
                graph, value.args[0], *(self.given(a, sources) or zero for a in node.args[1:])
            )
        parts = []
        for position, arg in varying_operands(node):
            if g := self.tangents[arg]:
                names = {**value.operands, "y": value, "g": g}
                # The table's slope of `_rounded` is for cotangents, which go the other way.
                part = (
                    g if node.op is fn.ROUNDED else evaluate(graph, node.slopes[position], **names)
                )
                tests = [evaluate(graph, node.op.takes[position], **names)] if node.op.takes else []
                is_exact = arg.op is Kind.READ and node.op.linearity is Linearity.SUM
                if self.activity.of(arg) != sources and not is_exact:
                    tests.append(self.is_given(self.activity.of(arg)))
                parts.append(space.masked(space.all_of(tests), part))
        total = reduce(partial(plus, graph), parts)
        return total if node.is_wide else as_derivative(graph, rounded(graph, total), node.type)

    def of_reduction(self, node: Node, value: Node) -> Node | None:
        graph, counters, term = self.graph, list[Node](), node
        if node.op is fn.SUM:
            tangent = self.tangents[node.args[0]]
            return tangent and graph.reduction(
                fn.SUM, tangent, graph.position(node.number, value.args[1])
            )
        while not counters or (is_extreme(term) and term.reduction.c == node.reduction.c):
            counters.append(graph.counter(term.args[1]))
            term = term_at(graph, term, counters[-1])
        a, g = self.value(term), self.tangents[term]
        assert g is not None
        total, *takes = (
            evaluate_over(graph, text, counters, a=a, y=value, g=g)
            for text in (*node.op.slopes, *node.op.takes)
        )
        total = self.space.masked(self.space.all_of(takes), total)
        for counter in reversed(counters):
            total = reduced(graph, fn.SUM, total, counter)
        return total
