"""Sets the versions of reads, which tell whether two equal reads give the same value."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ...ir.buffers import Buffer
from ...ir.graph import Graph, Node, reachable, rewrite
from ...ir.kinds import Kind
from ...ir.statements import (
    Block,
    If,
    Loop,
    Statement,
    Store,
    expanded_by,
    rewritten,
    with_operands,
    written,
)


def renamed(graph: Graph, block: Block, new: Mapping[Buffer, Buffer]) -> Block:
    """The block with `new` buffers, and no versions: each read is of what is there at the time."""

    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        if node.op is not Kind.READ:
            return node
        return graph.read((new.get(node.buffer, node.buffer), 0), *node.place)

    def redirected(each: Statement) -> Block:
        if isinstance(each, Store) and each.buffer in new:
            return [replace(each, buffer=new[each.buffer])]
        return [each]

    return expanded_by(rewritten(block, partial(rewrite, rebuild=rebuild)), redirected)


def with_versions(graph: Graph, block: Block) -> Block:
    return _Versions(graph).block(block)


class _Versions:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.numbers = graph, itertools.count(1)
        self.versions: dict[Buffer, int] = {}
        self.known: dict[Node, Node] = {}

    def touch(self, buffers: set[Buffer]) -> None:
        self.versions |= dict.fromkeys(buffers, next(self.numbers))
        self.known = {
            old: new
            for old, new in self.known.items()
            if buffers.isdisjoint(b for b, _ in old.reads)
        }

    def current(self, root: Node) -> Node:
        for node in reachable([root], lambda node: not node.reads or node in self.known):
            if node.reads and node not in self.known:
                new = self.graph.with_args(node, (self.known.get(arg, arg) for arg in node.args))
                if node.op is Kind.READ:
                    contents = node.buffer, self.versions.get(node.buffer, 0)
                    new = self.graph.read(contents, *new.place)
                self.known[node] = new
        return self.known.get(root, root)

    def block(self, block: Block) -> Block:
        return [*map(self.statement, block)]

    def statement(self, statement: Statement) -> Statement:
        changed = written([statement])
        if isinstance(statement, Loop):
            head = with_operands(replace(statement, body=(), until=None), self.current)
            self.touch(changed)
            body, until = self.block(statement.body), statement.until
            assert isinstance(head, Loop)
            statement = replace(head, body=body, until=until and self.current(until))
        elif isinstance(statement, If):
            statement = replace(statement, condition=self.current(statement.condition))
            statement = replace(statement, then=self.block(statement.then))
            statement = replace(statement, otherwise=self.block(statement.otherwise))
        else:
            statement = with_operands(statement, self.current)
        self.touch(changed)
        return statement
