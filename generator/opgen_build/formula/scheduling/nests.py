"""Takes a formula's statements to the loop IR, one pass after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from ..ir import functions as fn
from ..ir.functions import FUNCTIONS, Reduction
from ..ir.graph import Graph, Level, Node, reachable, rewrite
from ..ir.indices import term_at
from ..ir.kinds import Kind
from ..ir.statements import Block, If, Loop, LoopProgram, Statement, Store, rewritten
from ..stability.expansion import expanded
from ..stability.spellings import Stabilizer
from .faults import with_faults_as_statements
from .parallel import in_parallel
from .placement import placed, short_extent
from .stages import in_basic_functions

_MOST_UNROLLED = 2000  # nodes, for one reduction


def schedule_loops(program: LoopProgram) -> LoopProgram:
    """The loop IR of a program. It changes the program's graph and ports, so call it once."""
    graph = program.graph
    body = with_faults_as_statements(replace(program, body=_for_all_slices(program)))
    body = rewritten(body, Stabilizer(graph))
    for step in expanded, in_basic_functions, _short_reductions_unrolled:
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
        if node.op in (Kind.SPREAD, Kind.RULE):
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

    def in_slice(statement: Statement) -> Statement:
        match statement:
            case Store(buffer, value, indices, shape) if buffer.loops:
                return Store(buffer, value, (counter, *indices), (slices, *shape))
            case If(_, then, otherwise):
                return replace(
                    statement, then=[*map(in_slice, then)], otherwise=[*map(in_slice, otherwise)]
                )
            case Loop(_, body):
                return replace(statement, body=[*map(in_slice, body)])
        return statement

    body = rewritten(program.body, lambda roots: rewrite(roots, rebuild))
    return [Loop(counter, [*map(in_slice, body)])]


def _short_reductions_unrolled(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    def rebuild(node: Node, args: list[Node]) -> Node:
        node = graph.with_args(node, args)
        is_scaled = node.op is fn.PROD and node.type_kind == "f"
        if not isinstance(node.op, Reduction) or is_scaled or not (count := short_extent(args[1])):
            return node
        if (
            count * len(reachable(args[:1], lambda each: node.number not in each.indices))
            > _MOST_UNROLLED
        ):
            return node
        step, terms = (
            FUNCTIONS[node.op.step],
            (term_at(graph, node, graph.const(i, "int64")) for i in range(count)),
        )
        return reduce(lambda a, b: graph.node(step, (a, b), node.type), terms)

    return rewrite(roots, rebuild)
