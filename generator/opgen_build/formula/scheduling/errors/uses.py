"""Finds the values that only branches use, since their errors count only if one is taken."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...ir import functions as fn
from ...ir.buffers import Buffer, Role
from ...ir.graph import Node, reachable
from ...ir.kinds import Fault, Kind
from ...ir.statements import Block, If, Loop, Statement, Store, operands

_Path = tuple[tuple[int, bool], ...]  # the `if` statements around a place, and the side of each


def branches(node: Node) -> tuple[Node | None, Node | None] | None:
    """What a choice uses where its first operand holds, and where it does not."""
    if node.op is Kind.WHERE:
        return node.args[1], node.args[2]
    if node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR):
        return (node.args[1], None) if node.op is fn.LOGICAL_AND else (None, node.args[1])
    return None


def values_for_branches(block: Block) -> dict[Buffer, list[Node]]:
    """The temporaries that only branches read, or other such temporaries, each with its values.

    One that is computed from itself, like a running total, is left out: it uses what it takes in.
    """
    statements, stores = [*_with_paths(block, ())], defaultdict[Buffer, list[Store]](list)
    paths = defaultdict[Buffer, set[_Path]](set)
    for statement, path in statements:
        if isinstance(statement, Store):
            stores[statement.buffer].append(statement)
            paths[statement.buffer].add(path)
    found = {buffer: own for buffer, own in stores.items() if all(map(_is_plain, own))}
    seen = defaultdict[_Path, set[Node]](set)

    def use(roots: Sequence[Node], path: _Path) -> None:
        for buffer in _certainly_read(roots, seen[path]):
            paths[buffer] = {each for each in paths[buffer] if each[: len(path)] != path}

    while True:
        for statement, path in statements:
            waits = isinstance(statement, Store) and statement.buffer in found
            use(operands(statement)[waits:], path)
        if all(paths[buffer] for buffer in found):
            return {buffer: [store.value for store in own] for buffer, own in found.items()}
        found = {buffer: own for buffer, own in found.items() if paths[buffer]}


def _is_plain(store: Store) -> bool:
    buffer = store.buffer
    is_running = store.adds or any(each is buffer for each, _ in store.value.reads)
    if buffer.role is not Role.TEMPORARY or is_running or buffer.is_swapped:
        return False
    # Where a store misses its array, there is no element to keep the error.
    checks = reachable([store.value], lambda node: node.op is not Kind.CHECKED)
    return not any(isinstance(node.value, Fault) and node.value.is_of_target for node in checks)


def _with_paths(block: Block, path: _Path) -> Iterator[tuple[Statement, _Path]]:
    for statement in block:
        yield statement, path
        if isinstance(statement, Loop):
            yield from _with_paths(statement.body, path)
        elif isinstance(statement, If):
            inside = path if statement.rule else (*path, (id(statement), True))
            yield from _with_paths(statement.then, inside)
            yield from _with_paths(statement.otherwise, (*path, (id(statement), False)))


def _certainly_read(roots: Sequence[Node], seen: set[Node]) -> Iterator[Buffer]:
    pending = [*roots]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += node.args[:1] if branches(node) else node.args
            if node.op is Kind.READ:
                yield node.buffer
