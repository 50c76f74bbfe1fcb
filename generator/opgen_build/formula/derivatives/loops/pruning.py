"""Removes the statements whose results are never read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.statements import (
    Allocate,
    Block,
    Fail,
    If,
    Loop,
    Statement,
    Store,
    Swap,
    operands,
    read_by,
    walk,
    whole_store,
    written,
)


def pruned(block: Block, live: set[Buffer]) -> list[Statement]:
    """What it takes to compute the `live` buffers. That set then holds those that are read first.

    The block's own declarations stay.
    """
    return _Pruning().block(block, live, keeps_declarations=True)


def without_dead(block: Block, live: Iterable[Buffer]) -> list[Statement]:
    return _Pruning().block(block, set(live))


def buffers_in(nodes: Iterable[Node]) -> set[Buffer]:
    return {buffer for node in nodes for buffer, _ in node.reads}


def _replacing_store(statement: Statement) -> Store | None:
    # A swapped buffer's size may come from a swap, which is then needed.
    store = whole_store(statement)
    return store if store and not (store.adds or store.buffer.is_swapped) else None


def _has_effect(statement: Statement, live: set[Buffer]) -> bool:
    return bool(written([statement]) & live) or any(isinstance(s, Fail) for s in walk([statement]))


class _Pruning:
    def __init__(self) -> None:
        self.used: set[Buffer] = set()  # by the statements that are kept
        self.heads: dict[int, set[Buffer]] = {}  # for each loop, what is live between its steps

    def block(
        self, block: Block, live: set[Buffer], keeps_declarations: bool = False
    ) -> list[Statement]:
        kept = []
        for statement in reversed(block):
            found: Statement | None = statement
            if isinstance(statement, Allocate):
                found = found if keeps_declarations or statement.buffer in self.used else None
                live.discard(statement.buffer)
                self.used.discard(statement.buffer)
            else:
                found = self.statement(statement, live) if _has_effect(statement, live) else None
            if found:
                is_ended = isinstance(found, Loop) and found.until
                read = buffers_in(node for node in operands(found) if node is not is_ended)
                live |= read
                self.used |= read
                kept.append(found)
        return kept[::-1]

    def statement(self, statement: Statement, live: set[Buffer]) -> Statement:
        if (store := _replacing_store(statement)) or (isinstance(statement, If) and statement.rule):
            live.difference_update([store.buffer] if store else [])
            read = read_by([statement])
            if isinstance(statement, If) and (rule := statement.rule):
                read |= {*rule.inputs, *rule.cotangents}
            live |= read
            self.used |= written([statement]) | read
            return statement
        match statement:
            case Store(buffer):
                self.used.add(buffer)
            case Swap(first, second):
                self.used |= {first, second}
                if (first in live) != (second in live):
                    live ^= {first, second}
            case If(_, then, otherwise):
                other = set(live)
                then, otherwise = self.block(then, live), self.block(otherwise, other)
                live |= other
                return replace(statement, then=then, otherwise=otherwise)
            case Loop(_, body, until):
                head, size = self.heads.setdefault(id(statement), set()), -1
                head |= live
                while size < (size := len(head)):
                    stops = buffers_in([until] if until else [])
                    self.used |= stops
                    kept = self.block(body, inside := head | stops)
                    head |= inside
                live |= head
                return replace(statement, body=kept)
        return statement
