"""Checks that an optional argument is used only where it has been tested for None."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ....diagnostics import SpecError
from ...ir import functions as fn
from ...ir.graph import Node, reachable
from ...ir.kinds import Kind
from ...ir.statements import Block, If, Loop, operands
from ..frame import Context

Present = frozenset[object]  # the names of the arguments that are known to be given


def _implied(condition: Node, truth: bool) -> Present:
    """The optional arguments that must be present for `condition` to have this truth."""
    found, pending, seen = set(), [(condition, truth)], set()
    while pending:
        node, truth = entry = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        if node.op is Kind.GIVEN and truth:
            found.add(node.value)
        elif node.op is fn.LOGICAL_NOT:
            pending.append((node.args[0], not truth))
        elif node.op in (Kind.UNIFORM, fn.LOGICAL_AND if truth else fn.LOGICAL_OR):
            pending += [(arg, truth) for arg in node.args]
    return frozenset(found)


def statement_roots(body: Block) -> dict[Node, Present]:
    roots: dict[Node, Present] = {}

    def visit(block: Block, known: Present) -> None:
        for statement in block:
            for node in operands(statement):
                roots[node] = roots.get(node, known) & known
            if isinstance(statement, If):
                visit(statement.then, known | _implied(statement.condition, True))
                visit(statement.otherwise, known | _implied(statement.condition, False))
            elif isinstance(statement, Loop):
                visit(statement.body, known)

    visit(body, frozenset())
    return roots


def check_optional_uses(
    context: Context, roots: Mapping[Node, Present], names: Collection[str]
) -> None:
    optional, present = context.graph.optional.intersection(names), dict(roots)
    for node in reversed(reachable(roots)) if optional else ():
        if node not in present:  # only a rule's derivative reads it
            continue
        name = context.graph.optional_name(node)
        if name in optional and name not in present[node] and name in context.uses:
            hint = f"write `... if {name} is not None else ...`"
            raise SpecError(context.uses[name], f"'{name}' may be None here", hint)
        is_length = node.op is Kind.PYTHON and node.args[-1].op is Kind.GIVEN
        for position, arg in enumerate(node.args[:1] if node.op is Kind.RULE else node.args):
            known = present[node] | {node.args[-1].value} if is_length else present[node]
            if position and node.op in (Kind.WHERE, fn.LOGICAL_AND, fn.LOGICAL_OR):
                known |= _implied(node.args[0], node.op is not fn.LOGICAL_OR and position == 1)
            present[arg] = present.get(arg, known) & known
