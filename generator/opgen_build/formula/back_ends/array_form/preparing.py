"""Readies a formula's statements for a framework, which runs a loop's steps all at once."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...derivatives.loops.pruning import without_dead
from ...ir.buffers import Role
from ...ir.dependence import shared_sums
from ...ir.graph import Level
from ...ir.sizes import Sizes
from ...ir.statements import (
    Block,
    Fail,
    If,
    Loop,
    LoopProgram,
    Statement,
    expanded_by,
    operands,
    rewritten,
)
from ...scheduling.nests import in_floats
from ...scheduling.rewrites.edges import with_long_windows
from ...scheduling.rewrites.terms import with_plain_terms
from ...stability.expansion import expanded


def prepared(program: LoopProgram) -> LoopProgram:
    """An explicit program in plain floats, with its independent loops marked."""
    program = in_floats(program)
    graph, results = program.graph, [p for p in program.ports if p.role is not Role.INPUT]
    body: Block = without_dead(_with_early_errors(program.body, True), results)
    body = with_long_windows(Sizes(graph, program.bounds), body)
    for step in (expanded, *[with_plain_terms] * program.is_derivative):
        body = rewritten(body, partial(step, graph))

    def marked(each: Statement) -> Block:
        if isinstance(each, Loop) and shared_sums(graph, program.bounds, each) is not None:
            return [replace(each, is_independent=True, is_reversed=False)]
        return [each]

    return replace(program, body=expanded_by(body, marked))


def _with_early_errors(block: Block, is_early: bool) -> Block:
    """Keeps only the errors that sizes and attributes decide. A device cannot raise the others."""
    found: list[Statement] = []
    for each in block:
        is_known = is_early and all(node.level <= Level.UNIFORM for node in operands(each))
        if isinstance(each, If):
            then, otherwise = (_with_early_errors(b, is_known) for b in (each.then, each.otherwise))
            each = If(each.condition, then, otherwise)
        elif isinstance(each, Loop):
            each = replace(each, body=_with_early_errors(each.body, is_early))
        found += [each] if is_known or not isinstance(each, Fail) else []
    return found
