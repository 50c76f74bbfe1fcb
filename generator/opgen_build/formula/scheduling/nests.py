"""Takes a formula's statements to the loop IR, one pass after another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..ir import functions as fn
from ..ir.additions import as_addition
from ..ir.flattening import flattened
from ..ir.functions import Reduction
from ..ir.graph import Graph, Level, Node, compute_type, is_half, rewrite
from ..ir.kinds import Kind
from ..ir.promotion import cast
from ..ir.sizes import Sizes
from ..ir.statements import (
    Block,
    Loop,
    LoopProgram,
    Statement,
    Store,
    expanded_by,
    rewritten,
    written,
)
from ..ir.unrolling import with_reductions_unrolled
from ..stability.expansion import expanded
from ..stability.spellings import Stabilizer
from .across import in_parallel
from .complex_parts import in_parts
from .errors.faults import with_faults_as_statements
from .narrowing import with_narrow_indices
from .panels import with_panels
from .placement import placed
from .rewrites.edges import with_edges_apart
from .rewrites.fills import without_dead_fills
from .rewrites.gathering import with_additions_gathered
from .rewrites.overwriting import with_reads_before_writes
from .rewrites.padding import with_padded_rows
from .rewrites.recurrences import with_elements_carried
from .rewrites.segments import with_segments_tested
from .rewrites.spent import with_spent_cotangents_skipped
from .rewrites.strips import in_strips
from .rewrites.sums import with_additions_as_sums
from .rewrites.temporaries import without_passing_arrays
from .rewrites.terms import with_plain_terms
from .rewrites.turning import with_nests_turned
from .stages import in_basic_functions
from .tiles import tiled


def made_explicit(program: LoopProgram, for_derivatives: bool = False) -> LoopProgram:
    """A program from the front end, with no row form, errors as statements, and stable spellings.

    Derivatives are taken of this form. The program's graph has no row form afterwards.
    """
    graph = program.graph
    graph.size, graph.arguments = None, {}
    graph.substitutions.clear()
    inputs, size = {port.name: port for port in reversed([*program.ports])}, program.row_size

    def rebuild(node: Node, args: Sequence[Node]) -> Node:
        if for_derivatives and (node.op, node.value) == (Kind.RULE, 0) and node.is_inexact:
            return graph.node(fn.STOP, args, node.type)
        if node.op in (Kind.SPREAD, Kind.RULE) or (node.op is Kind.CAST and node.value):
            return args[0]
        if is_half(node.type) or (node.op is Kind.CAST and is_half(node.args[0].type)):
            return _without_halves(graph, node, args)
        if isinstance(node.op, Reduction) and not args[1:]:
            assert size is not None
            return graph.reduction(node.op, args[0], graph.position(0, size))
        if node.op is Kind.INPUT:
            place = ([graph.position(0, size)], [size]) if size and node.indices else ([], [])
            return graph.read((inputs[str(node.value)], 0), *place)
        return graph.with_args(node, args)

    for buffer in written(program.body):
        buffer.type = compute_type(buffer.type)
    body = rewritten(program.body, partial(rewrite, rebuild=rebuild))
    body = with_faults_as_statements(replace(program, body=body))
    sizes = Sizes(graph, program.bounds)
    body = with_elements_carried(sizes, with_reads_before_writes(sizes, body))
    return replace(program, body=rewritten(body, Stabilizer(graph)))


def _without_halves(graph: Graph, node: Node, args: Sequence[Node]) -> Node:
    """The front end has rounded each 16-bit float, so from here on a float32 holds it."""
    dtype = compute_type(node.type)
    if node.op is Kind.CAST:
        return cast(graph, args[0], dtype)
    return graph.node(node.op, args, dtype, node.level, node.value)


def in_floats(program: LoopProgram) -> LoopProgram:
    """An explicit program with its additions marked, and two floats for each complex number."""
    body = program.body
    if not program.is_derivative:
        body = expanded_by(body, lambda statement: [as_addition(program.graph, statement)])
    return in_parts(replace(program, body=body))


def schedule_loops(program: LoopProgram) -> LoopProgram:
    """The loop IR of a program that has been made explicit."""
    graph, program = program.graph, in_floats(program)
    sizes = Sizes(graph, program.bounds)
    body = program.body
    if not program.is_derivative:
        body = with_additions_as_sums(sizes, with_additions_gathered(program))
    body = without_dead_fills(sizes, without_passing_arrays(sizes, body))
    # Tuning takes much of a build's time, and these are the kernels that fewest wait for.
    is_tuned = not (program.is_tangent or program.is_spare)
    if program.is_derivative and is_tuned:  # only its edges are still found in strips
        body = in_strips(sizes, body)
    body = with_nests_turned(sizes, body) if is_tuned else body
    body = with_padded_rows(sizes, body)
    body = with_segments_tested(sizes, body) if is_tuned else body
    body = _for_all_slices(program, with_edges_apart(replace(program, body=body)))
    steps = expanded, in_basic_functions, with_reductions_unrolled
    for step in (*steps, *[with_plain_terms] * program.is_derivative):
        body = rewritten(body, partial(step, graph))
    if program.is_derivative and is_tuned:
        body = with_spent_cotangents_skipped(graph, body)
    program = replace(program, body=flattened(replace(program, body=body)))
    program = replace(program, body=placed(program))
    program = replace(program, body=with_panels(program.bounds, program.body))
    body = in_parallel(program)
    body = body if program.is_spare else with_narrow_indices(graph, program.bounds, body)
    return replace(program, body=tiled(graph, body) if is_tuned else body)


def _for_all_slices(program: LoopProgram, body: Block) -> Block:
    """Puts a loop over the slices around the body, and gives the ports its counter as an index."""
    graph = program.graph
    slices = graph.node(Kind.SLICES, (), "int64", Level.UNIFORM)
    counter = graph.counter(slices, "slice")

    def rebuild(node: Node, args: Sequence[Node]) -> Node:
        node = graph.with_args(node, args)
        if node.op is not Kind.READ or not node.buffer.loops:
            return node
        indices, shape = node.place
        return graph.read(node.contents, [counter, *indices], [slices, *shape])

    def in_slice(each: Statement) -> Block:
        if not (isinstance(each, Store) and each.buffer.loops):
            return [each]
        return [replace(each, indices=(counter, *each.indices), shape=(slices, *each.shape))]

    return [
        Loop(counter, expanded_by(rewritten(body, partial(rewrite, rebuild=rebuild)), in_slice))
    ]
