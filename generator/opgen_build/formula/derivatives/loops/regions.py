"""The backward pass of a region (see writes.py)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...ir import functions as fn
from ...ir.buffers import Buffer, Role
from ...ir.expressions import evaluate
from ...ir.graph import Node, is_reduction, reachable
from ...ir.kinds import Kind, Linearity
from ...ir.statements import Allocate, Block, Statement, Store, nested
from .adjoints import Adjoints
from .cotangents import Cotangent, Cotangents
from .reads.gathers import Addition, additions, with_rolls_as_reads
from .workspace import Workspace, extents_of, is_extreme, only_if
from .writes import Placed, Write, placed

_SLOWER_THAN_MEMORY = 64  # a cheaper function is computed again sooner than its result is kept


def pulled_back(
    adjoints: Adjoints, region: Sequence[Write], saved: Mapping[Buffer, Buffer]
) -> Block:
    """It needs the values from before the region. `saved` has the results that a caller passes."""
    space, activity = adjoints.space, adjoints.activity
    writes = [placed(space, write) for write in region if adjoints.counts(write.store.buffer)]
    rolled: dict[Node, Node] = {}
    for at, write in enumerate(writes):
        value = with_rolls_as_reads(space, write.store.value, rolled)
        writes[at] = write._replace(store=replace(write.store, value=value))
    active = [write for write in writes if activity.of(write.store.value)]
    read = {buffer for write in active for buffer in activity.read_for(write.store.value)}
    cotangents = Cotangents(space, activity, adjoints.wanted)
    before, after = list[Statement](), list[Statement]()
    cotangents.known |= rolled | _saved_values(cotangents, active, saved)
    for write in active:
        store, adjoint = write.store, adjoints.of(write.store.buffer)
        g = space.read(adjoint, store.indices, store.shape)
        if store.buffer in read:  # its adjoint is about to change
            held, g = _held(adjoints, write, g)
            before += held
        is_used = _counts(adjoints, store, g)
        counts = space.all_of([write.condition, is_used])
        g = space.masked(write.condition if is_used.op is fn.NONZERO else counts, g)
        if write.condition is space.always or not write.condition.indices:
            cotangents.keep_values(store.value, write.counters, space.always)
        cotangents.add(store.value, Cotangent(g, counts, write.counters))
    by_buffer = defaultdict[Buffer, dict[Node, Cotangent]](dict)
    for node, cotangent in cotangents.run().items():
        by_buffer[node.buffer][node] = cotangent
    for write in writes:
        before += _cleared(adjoints, write) if write.store.buffer in read else []
    found = [*before, *cotangents.statements]
    for buffer, reads in by_buffer.items():
        adjoint, wanted = adjoints.of(buffer), adjoints.wanted(activity.buffers[buffer])
        found += adjoints.add(
            adjoint, additions(space, reads), partial(_when, space, adjoint, wanted)
        )
    for write in writes:
        after += _cleared(adjoints, write) if write.store.buffer not in read else []
    return [*found, *after]


def _when(space: Workspace, adjoint: Buffer, wanted: Node, addition: Addition) -> Node:
    """When to make an addition. Testing would cost more than one to a temporary, with no loop."""
    is_cheap = not addition.loops and adjoint.role is Role.TEMPORARY
    is_cheap = is_cheap and not any(map(is_reduction, reachable([addition.value])))
    return space.always if is_cheap else wanted


def _counts(adjoints: Adjoints, store: Store, g: Node) -> Node:
    """Where a stored value is used. One that only untaken branches read must not spread a NaN."""
    if (given := adjoints.given.get(adjoints.of(store.buffer))) is not None:
        return given
    nodes = reachable(
        [store.value], lambda node: node.op is Kind.READ or not adjoints.activity.of(node)
    )
    inner = (node for node in nodes if node.op is not Kind.READ and adjoints.activity.of(node))
    if all(_has_constant_slopes(node) for node in inner):
        return adjoints.space.always
    return evaluate(adjoints.space.graph, "_nonzero(a)", a=g)


def _has_constant_slopes(node: Node) -> bool:
    if node.op.linearity is Linearity.PRODUCT:
        return any(
            arg.op is Kind.CONST and abs(complex(str(arg.value))) < 1e30 for arg in node.args
        )
    return node.op.linearity in (Linearity.SUM, Linearity.CHOICE, Linearity.CONVERSION)


def _held(adjoints: Adjoints, write: Placed, g: Node) -> tuple[Block, Node]:
    """A copy of a write's cotangents."""
    space, (store, counters, condition) = adjoints.space, write
    own = tuple(counter for counter in counters if counter.number in g.indices)
    indices, shape = (
        (store.indices, store.shape) if space.is_ragged(own) else (own, extents_of(own))
    )
    copy: Allocate = space.temporary("t", g.type, shape)
    inside: Block = [Store(copy.buffer, g, indices, shape)]
    if space.is_ragged(own):
        own, inside = counters, only_if(condition, inside)
    return [copy, *nested(own, inside)], space.read(copy.buffer, indices, shape)


def _cleared(adjoints: Adjoints, write: Placed) -> list[Statement]:
    """What a store replaced has no part in the results."""
    space, (store, counters, condition) = adjoints.space, write
    if store.adds or (adjoint := adjoints.of(store.buffer)) in adjoints.given:
        return []
    is_whole = len(counters) == len(store.indices) and {*store.indices} == {*counters}
    if is_whole and condition is space.always:
        sizes = zip(extents_of(store.indices), store.shape, strict=True)
        if all(space.bounds.equal(*pair) for pair in sizes):
            return [*adjoints.cleared(adjoint)]
    zero = replace(store, buffer=adjoint, value=space.graph.const(0, adjoint.type))
    return [*nested(counters, only_if(condition, [zero]))]


def _saved_values(
    cotangents: Cotangents, writes: Sequence[Placed], saved: Mapping[Buffer, Buffer]
) -> dict[Node, Node]:
    """The reads of those values that the caller passes as results, and that cost more to find."""
    space, found = cotangents.space, {}
    for store, counters, condition in writes:
        term = store.value
        if is_extreme(term):  # its ties are found with `==`, so rounding must not tell it apart
            term = space.opened(term, counters)[1]
            is_worth_it = term.op is Kind.READ and term.buffer.role is Role.INPUT
            is_worth_it &= not cotangents.is_found_again(store.value, counters)
        else:
            parts = (node for node in reachable([term]) if node.is_inexact)
            is_worth_it = any(
                is_reduction(node) or node.cost >= _SLOWER_THAN_MEMORY for node in parts
            )
        is_final = store.buffer in saved and condition is space.always
        if is_final and is_worth_it and all(c.number in store.value.indices for c in counters):
            found[store.value] = space.read(saved[store.buffer], store.indices, store.shape)
    return found
