"""Sets apart the few steps at which a read lies past the end of an axis, as in `max(i - 1, 0)`.

The cotangent of all other steps can then be gathered, and the few take no pass over the array.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ....ir import builder
from ....ir import functions as fn
from ....ir.bounds import Polynomial, constant, plus, split, times
from ....ir.graph import Level, Node, names_in, reachable, replaced
from ....ir.indices import substituted
from ....ir.kinds import Kind
from ....ir.promotion import cast
from ....ir.sizes import is_known
from ..cotangents import Cotangent
from ..workspace import Workspace
from .clipped import summed_for

Part = tuple[Node, Cotangent]  # a read, and its cotangent
_MOST_CASES = 9  # of one read, as for the middle, the sides and the corners of an image


def by_clamps(space: Workspace, read: Node, cotangent: Cotangent) -> list[Part]:
    """The same cotangent in parts, none of which has a clamped index. Most steps take the first."""
    cases = [*islice(_cases(space, read, cotangent), _MOST_CASES + 1)]
    return cases if len(cases) <= _MOST_CASES else [(read, cotangent)]


def _cases(space: Workspace, read: Node, cotangent: Cotangent) -> Iterator[Part]:
    graph, sizes, bounds = space.graph, space.sizes, space.bounds
    (indices, shape), (value, counts, counters) = read.place, cotangent
    facts = bounds.implied(counts, depth=16)
    if any(bounds.holds(plus(constant(-1), fact, -1)) for fact in facts):
        return
    if not (clamp := next((n for n in reachable(indices) if _is_clamp(space, n)), None)):
        with bounds.assuming(facts):
            indices = tuple(_unwrapped(space, index) for index in indices)
        yield space.read(read.buffer, indices, shape), cotangent
        return
    free, end = sorted(clamp.args, key=lambda arg: not arg.indices)
    low, high = (free, end) if clamp.op is fn.MAXIMUM else (end, free)
    with bounds.assuming(facts):
        is_past = cast(graph, sizes.less(low, high), "bool")
    for side, truth in (free, False), (end, True):
        if not is_known(is_past, not truth):
            test = is_past if truth else builder.apply(graph, "logical_not", is_past)
            test = space.always if is_past.op is Kind.CONST else test
            own, *rest = replaced(graph, [read, value, counts], {clamp: side})
            part = Cotangent(space.masked(test, rest[0]), space.all_of([rest[1], test]), counters)
            yield from _cases(space, own, part)


def _is_clamp(space: Workspace, node: Node) -> bool:
    """Whether it is a `min` or a `max` of a size and a sum of counters."""
    if node.op not in (fn.MAXIMUM, fn.MINIMUM) or node.type != "int64":
        return False
    end, free = sorted(node.args, key=lambda arg: arg.level)
    atoms = [atom for term in space.bounds.polynomial(free) for atom in term]
    is_linear = all(atom.op is Kind.POSITION or atom.level == Level.HOST for atom in atoms)
    return end.level <= Level.UNIFORM and is_linear and bool(space.numbers_in(free))


def _unwrapped(space: Workspace, index: Node) -> Node:
    """An index that may count from the end, without that if it is known not to."""
    if index.op is Kind.WHERE and index.args[0].op is fn.LESS:
        test, _, own = index.args
        return own if space.bounds.at_most(test.args[1], test.args[0]) else index
    return index


def narrowed(space: Workspace, read: Node, cotangent: Cotangent) -> Part:
    """The same, over only the first or the last few steps of counters, where no others count.

    It is summed over the counters that the read does not vary with.
    """
    graph, sizes = space.graph, space.sizes
    value, counts, counters = cotangent
    facts, kept = space.bounds.implied(counts, depth=16), list[Node]()
    for old in counters:
        if not (few := next(filter(None, (_few_steps(space, old, f) for f in facts)), None)):
            kept.append(old)
            continue
        (size, are_last), extent = few, old.args[0]
        space.bounds.likely_few.add(size := sizes.smaller(sizes.larger(size, 0), extent))
        kept.append(new := space.counter(size, [*counters, *kept]))
        step = sizes.index(sizes.add(sizes.subtract(extent, size), new) if are_last else new)
        read, value = (substituted(graph, each, {old.number: step}) for each in (read, value))
    return read, summed_for(space, read, Cotangent(value, counts, (*kept,)))


def _few_steps(space: Workspace, counter: Node, fact: Polynomial) -> tuple[Node, bool] | None:
    """For how many steps a fact can hold, if that does not grow with the loop, and at which end."""
    bounds, extent = space.bounds, counter.args[0]
    factor, rest = split(fact, counter)
    if factor not in (constant(1), constant(-1)) or space.sizes.of(extent).level != Level.HOST:
        return None
    for other in dict.fromkeys(atom for term in rest for atom in term if atom.op is Kind.POSITION):
        slope, rest = split(rest, other)
        if slope.keys() != {()}:
            return None
        last = plus(bounds.polynomial(other.args[0]), constant(-1))
        rest = plus(rest, times(slope, last)) if slope[()] > 0 else rest
    are_last = factor == constant(1)
    size = plus(rest, bounds.polynomial(extent) if are_last else constant(1))
    atoms, large = [atom for term in size for atom in term], names_in([extent])
    if not large or large & names_in(atoms) or any(a.level != Level.HOST for a in atoms):
        return None
    return space.sizes.node_of(size), are_last
