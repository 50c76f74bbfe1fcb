"""Turns a branch whose sides store to the same places into stores of choices.

`if c: y[i] = a` with `else: y[i] = b` then runs as `y[i] = a if c else b` does: with no jump to
guess, no masked store, and no zeros stored first.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...ir.buffers import Buffer
from ...ir.graph import Graph, depends_on_data, is_reduction, reachable
from ...ir.kinds import Kind
from ...ir.statements import Block, If, Statement, Store, operands, read_by

_MOST_COST = 48  # of both sides, in additions; a branch may be there to skip more


def as_choices(graph: Graph, branch: Statement) -> Block:
    """The statement itself, if it is no such branch."""
    if not isinstance(branch, If) or branch.rule or not depends_on_data([branch.condition]):
        return [branch]
    then, otherwise = _by_buffer(branch.then), _by_buffer(branch.otherwise)
    if then.keys() != otherwise.keys() or not any(store.indices for store in then.values()):
        return [branch]
    pairs = [(then[buffer], otherwise[buffer]) for buffer in then]
    if not all(_are_alike(*pair) for pair in pairs) or _is_costly(branch):
        return [branch]
    found = [
        replace(a, value=graph.node(Kind.WHERE, (branch.condition, a.value, b.value), a.value.type))
        for a, b in pairs
    ]
    read = read_by(found)
    found.sort(key=lambda store: store.buffer in read)
    return found if _read_only_old_contents(found) else [branch]


def _by_buffer(side: Block) -> dict[Buffer, Store]:
    """Empty unless it has only stores, each to a buffer of its own, that may come in any order."""
    stores = {each.buffer: each for each in side if isinstance(each, Store)}
    return stores if len(stores) == len(side) and _read_only_old_contents(stores.values()) else {}


def _read_only_old_contents(stores: Iterable[Store]) -> bool:
    changed = set[Buffer]()
    for store in stores:
        if changed & read_by([store]):
            return False
        changed.add(store.buffer)
    return True


def _are_alike(a: Store, b: Store) -> bool:
    """An addition to an element must stay one, since those may run in any order."""
    reads = (node for node in reachable([a.value, b.value]) if node.op is Kind.READ)
    is_update = any(node.buffer is a.buffer and node.place[0] == a.indices for node in reads)
    return replace(b, value=a.value) == a and a.value.type == b.value.type and not is_update


def _is_costly(branch: If) -> bool:
    known = set(reachable([branch.condition]))
    roots = (node for each in (*branch.then, *branch.otherwise) for node in operands(each))
    nodes = [node for node in reachable(roots, known.__contains__) if node not in known]
    work = sum(node.cost for node in nodes if node.args and node.type != "int64")
    return work > _MOST_COST or any(is_reduction(node) or node.is_wide for node in nodes)
