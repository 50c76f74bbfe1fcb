"""Writes a window that is clipped at the ends of an axis as a whole one, under a mask.

The cotangent of a read in `range(max(i - 2, 0), min(i + 3, n))` can then be gathered.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from ..... import limits
from ....ir import functions as fn
from ....ir.bounds import Polynomial, constant, plus, split, times
from ....ir.graph import Node, names_in
from ....ir.indices import reduced, substituted
from ....ir.promotion import cast
from ..cotangents import Cotangent
from ..workspace import Workspace, extents_of

Choices = Mapping[Node, Node]  # the argument that each `min` or `max` takes away from the ends
_MOST_TRIED = 64


def unclipped(space: Workspace, read: Node, cotangent: Cotangent) -> tuple[Node, Cotangent] | None:
    """The same read and cotangent, over counters whose extents depend on no other."""
    value, counts, counters = cotangent
    (indices, shape), whole = read.place, list[Node]()
    for old in counters:
        if not space.numbers_in(old.args[0]):
            whole.append(old)
            continue
        around = [each for each in counters if each.number in old.args[0].indices]
        if space.is_ragged((*around,)) or not (window := _window(space, old, around, indices)):
            return None
        size, length, shift = window
        whole.append(new := space.counter(size, [*counters, *whole]))
        step = plus({(new,): 1}, shift, -1)
        ends = step, plus(plus(length, step, -1), constant(-1))
        tests = [test for end in ends for test in _linear_tests(space, end)]
        if None in tests:
            return None
        steps = {old.number: space.sizes.index(space.sizes.node_of(step))}
        value = space.masked(
            space.all_of(filter(None, tests)), substituted(space.graph, value, steps)
        )
        moved = (substituted(space.graph, index, steps) for index in indices)
        indices = tuple(space.sizes.index(space.sizes.simplest(index)) for index in moved)
    read = space.read(read.buffer, indices, shape)
    return read, summed_for(space, read, Cotangent(value, counts, (*whole,)))


def summed_for(space: Workspace, read: Node, cotangent: Cotangent) -> Cotangent:
    """The cotangent, summed over the counters that the read does not vary with."""
    value, counts, counters = cotangent
    for counter in (each for each in reversed(counters) if each.number not in read.indices):
        value = reduced(space.graph, fn.SUM, value, counter)
    return Cotangent(value, counts, tuple(c for c in counters if c.number in read.indices))


def _window(
    space: Workspace, counter: Node, around: list[Node], indices: tuple[Node, ...]
) -> tuple[Node, Polynomial, Polynomial] | None:
    """The size of the whole window, and the length and the start of the part that is run."""
    bounds, sizes, large = space.bounds, space.sizes, names_in(extents_of(around))
    length = bounds.if_positive(bounds.polynomial(counter.args[0]))
    parts = (split(bounds.polynomial(index), counter) for index in indices)
    sign, start = next((part for part in parts if part[0]), (constant(1), {}))
    for choices in islice(_choices(space, length, {}), _MOST_TRIED):
        usual = _chosen(space, length, choices)
        atoms = [atom for term in usual for atom in term]
        if any(atom.indices or atom.reads for atom in atoms) or large & names_in(atoms):
            continue
        # An attribute may be `sys.maxsize`, for a window with no limit.
        size = sizes.smaller(sizes.larger(sizes.node_of(usual), 0), limits.LOOP_DIMENSION)
        shift = times(plus(start, _chosen(space, start, choices), -1), sign)
        room = plus(bounds.polynomial(size), plus(length, shift), -1)
        if bounds.holds(shift) and bounds.holds(room):
            return size, length, shift
    return None


def _clips(space: Workspace, size: Polynomial) -> Iterator[Node]:
    atoms = (atom for term in size for atom in term)
    return (a for a in atoms if a.op in (fn.MAXIMUM, fn.MINIMUM) and space.numbers_in(a))


def _chosen(space: Workspace, size: Polynomial, choices: Choices) -> Polynomial:
    while clip := next((each for each in _clips(space, size) if each in choices), None):
        size = _replaced(space, size, clip, choices[clip])
    return size


def _replaced(space: Workspace, size: Polynomial, clip: Node, side: Node) -> Polynomial:
    factor, rest = split(size, clip)
    return plus(rest, times(factor, space.bounds.polynomial(side)))


def _choices(space: Workspace, size: Polynomial, made: Choices) -> Iterator[Choices]:
    if not (clip := next(_clips(space, _chosen(space, size, made)), None)):
        yield made
        return
    for side in clip.args:
        yield from _choices(space, size, {**made, clip: side})


def _linear_tests(space: Workspace, size: Polynomial) -> Iterator[Node | None]:
    """Tests with no `min` or `max` that together say `size >= 0`. None where it takes an `or`."""
    if space.bounds.holds(size):
        return
    if not (clip := next(_clips(space, size), None)):
        sizes = space.sizes
        yield cast(space.graph, sizes.less(-1, sizes.node_of(size)), "bool")
    elif split(size, clip)[0] == constant(1 if clip.op is fn.MINIMUM else -1):
        for side in clip.args:
            yield from _linear_tests(space, _replaced(space, size, clip, side))
    else:
        yield None
