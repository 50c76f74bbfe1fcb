"""Parts in two a loop that reads only ahead of what it writes, as `v[j] += v[j + 1]` does.

One loop computes all the values, and another stores them. Both then have independent steps.
"""

from __future__ import annotations

from dataclasses import replace

from ...ir.bounds import constant, plus, split
from ...ir.dependence import conflicts
from ...ir.graph import Node, reachable
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import Allocate, Block, Loop, Statement, Store, expanded_by

_FEW_STEPS = 16  # a loop that is known to be this short is left as it is


def with_reads_before_writes(sizes: Sizes, block: Block) -> Block:
    graph = sizes.graph

    def parted(statement: Statement) -> Block:
        match statement:
            case Loop(counter, [Store(buffer, value) as store], None, window=()) if (
                sizes.bounds.range_of(statement.extent)[1] > _FEW_STEPS
                and _only_reads_ahead(sizes, counter, store)
                and conflicts(graph, sizes.bounds, statement)
            ):
                new, place = graph.buffer(f"{buffer.name}_new", value.type, 1), (counter,)
                shape = (sizes.larger(statement.extent, 0),)
                stored = replace(store, value=graph.read((new, 0), place, shape))
                computing = Loop(counter, [Store(new, value, place, shape)])
                return [Allocate(new, shape), computing, Loop(counter, [stored])]
        return [statement]

    return expanded_by(block, parted)


def _only_reads_ahead(sizes: Sizes, counter: Node, store: Store) -> bool:
    """Whether no step reads what an earlier one has written."""
    bounds, buffer = sizes.bounds, store.buffer
    axes = [at for at, index in enumerate(store.indices) if counter.number in index.indices]
    if len(axes) != 1 or any(b is buffer for n in (counter, *store.indices) for b, _ in n.reads):
        return False
    [axis], gaps = axes, []
    step, start = split(bounds.polynomial(store.indices[axis]), counter)
    if step not in (constant(1), constant(-1)) or any(
        counter.number in atom.indices for term in start for atom in term
    ):
        return False
    for read in reachable([store.value]):
        if read.op is Kind.READ and read.buffer is buffer:
            indices, shape = read.place
            if shape != store.shape:
                return False
            gaps.append(plus({}, bounds.difference(indices[axis], store.indices[axis]), step[()]))
    return any(gaps) and all(map(bounds.holds, gaps))
