"""Takes a formula's statements to the loop IR, one pass after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..ir.functions import Reduction
from ..ir.graph import Level, Node, rewrite
from ..ir.kinds import Kind
from ..ir.statements import Block, Loop, LoopProgram, Store, rewritten, with_blocks
from ..stability.expansion import expanded
from ..stability.spellings import Stabilizer
from .faults import with_faults_as_statements
from .parallel import in_parallel
from .placement import placed
from .stages import in_basic_functions
from .unrolling import with_reductions_unrolled


def schedule_loops(program: LoopProgram) -> LoopProgram:
    """The loop IR of a program. It changes the program's graph and ports, so call it once."""
    graph = program.graph
    body = with_faults_as_statements(replace(program, body=_for_all_slices(program)))
    body = rewritten(body, Stabilizer(graph))
    for step in expanded, in_basic_functions, with_reductions_unrolled:
        body = rewritten(body, partial(step, graph))
    return replace(program, body=in_parallel(graph, placed(replace(program, body=body))))


def _for_all_slices(program: LoopProgram) -> Block:
    """Puts a loop over the slices around the body, and spells out what the row form leaves out."""
    graph, size, arguments = program.graph, program.graph.size, program.graph.arguments
    graph.size, graph.arguments = None, {}
    graph.substitutions.clear()
    slices = graph.node(Kind.SLICES, (), "int64", Level.UNIFORM)
    counter = graph.counter(slices, "slice")
    for port in program.ports:
        port.rank += port.loops

    def rebuild(node: Node, args: Sequence[Node]) -> Node:
        if node.op in (Kind.SPREAD, Kind.RULE) or (node.op is Kind.CAST and node.value):
            return args[0]
        if isinstance(node.op, Reduction) and not args[1:]:
            assert size is not None
            return graph.reduction(node.op, args[0], graph.position(0, size))
        if node.op is Kind.INPUT:
            contents = arguments[str(node.value)], 0
            args = [graph.position(0, size), size] if size and node.indices else []
        elif node.op is Kind.READ:
            contents = node.contents
        else:
            return graph.with_args(node, args)
        indices, shape, loops = args[: len(args) // 2], args[len(args) // 2 :], contents[0].loops
        return graph.read(contents, [*[counter] * loops, *indices], [*[slices] * loops, *shape])

    def in_slice(block: Block) -> Block:
        return [
            replace(each, indices=(counter, *each.indices), shape=(slices, *each.shape))
            if isinstance(each, Store) and each.buffer.loops
            else with_blocks(each, in_slice)
            for each in block
        ]

    body = rewritten(program.body, lambda roots: rewrite(roots, rebuild))
    return [Loop(counter, in_slice(body))]
