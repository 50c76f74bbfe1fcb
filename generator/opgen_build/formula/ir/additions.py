"""Marks the stores that only add to an element, since those may then run in any order."""

from __future__ import annotations

from dataclasses import replace

from . import builder
from . import functions as fn
from .graph import Graph, Node
from .kinds import Kind
from .statements import Statement, Store


def as_addition(graph: Graph, statement: Statement) -> Statement:
    if not isinstance(statement, Store) or statement.adds or statement.value.type_kind == "b":
        return statement
    store, value = statement, statement.value

    def is_old(node: Node) -> bool:
        is_own = node.op is Kind.READ and node.buffer is store.buffer
        return is_own and node.place == (store.indices, store.shape)

    if value.op is fn.ADD and any(map(is_old, value.args)):
        return replace(store, value=value.args[is_old(value.args[0])], adds=True)
    if value.op is fn.SUBTRACT and is_old(value.args[0]):
        return replace(store, value=builder.apply(graph, "negative", value.args[1]), adds=True)
    return store
