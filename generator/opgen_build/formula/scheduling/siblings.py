"""Finds the work that neighbours can share: a loop, as the 3 parts of a force do, or a value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.graph import Graph, Node, is_reduction, reachable
from ..ir.indices import term_at
from ..ir.kinds import Kind
from ..ir.statements import Allocate, Block, If, Store, operands, walk, written

MOST_TOGETHER = 8
_FARTHEST = 16  # statements that are looked ahead


def certain_reductions(roots: Iterable[Node], inside: bool = True) -> list[Node]:
    """Those that are in no side of a choice, which may be there to skip them."""
    found, pending = set[Node](), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            if inside or not is_reduction(node):
                pending += node.args[:1] if node.op is Kind.WHERE else node.args
    return sorted(filter(is_reduction, found), key=lambda node: node.id)


def upcoming(block: Block) -> Iterator[Node]:
    """The reductions of a block's first stores that can be computed before any of those."""
    changed = set[Buffer]()
    for statement in block[:_FARTHEST]:
        if isinstance(statement, Store):
            for node in certain_reductions([statement.value]):
                yield from [node] * changed.isdisjoint(buffer for buffer, _ in node.reads)
            changed.add(statement.buffer)
        elif isinstance(statement, Allocate) and not statement.shape:
            changed.add(statement.buffer)
        elif not (isinstance(statement, If) and statement.is_rare):
            return


def needed_after(branch: If, later: Block) -> list[Node]:
    """The values of a branch that the stores after it need too, and that are the same before it."""
    changed, found = written([branch]), set[Node]()
    for statement in later[:_FARTHEST]:
        if isinstance(statement, If) and statement.is_rare:  # proofs after it may rest on its test
            break
        if isinstance(statement, Store):
            nodes = reachable(operands(statement), is_reduction)
            found.update(n for n in nodes if changed.isdisjoint(buffer for buffer, _ in n.reads))
        changed |= written([statement])
    roots = (node for each in walk([branch] if found else []) for node in operands(each))
    return [node for node in reachable(roots, is_reduction) if node in found]


def needed_first(graph: Graph, reduction: Node, counter: Node) -> dict[Node, bool]:
    """The parts of a term that are the same at each step, and so are computed before.

    Each says whether it is certain, that is in no side of a choice.
    """
    found, seen = dict[Node, bool](), set[tuple[Node, bool]]()
    pending = [(term_at(graph, reduction, counter), True)]
    while pending:
        node, is_certain = item = pending.pop()
        if node.indices <= reduction.indices:
            found[node] = is_certain or found.get(node, False)
        elif item not in seen:
            seen.add(item)
            is_choice = node.op is Kind.WHERE
            pending += (
                (a, is_certain and not (is_choice and at)) for at, a in enumerate(node.args)
            )
    return dict(sorted(found.items(), key=lambda pair: pair[0].id))


def share_work(graph: Graph, first: Node, second: Node, counter: Node) -> bool:
    """Whether two reductions run over one extent, and read or compute something alike."""
    if first.args[1] is not second.args[1] or fn.PROD in (first.op, second.op):
        return False
    a, b = (
        {
            node
            for node in reachable([term_at(graph, each, counter)])
            if counter.number in node.indices and (node.op is Kind.READ or node.type_kind == "f")
        }
        for each in (first, second)
    )
    return not a.isdisjoint(b)
