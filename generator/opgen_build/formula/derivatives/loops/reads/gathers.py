"""Adds the cotangents of reads to the elements that were read.

Where a read is shifted, as `x[i + 1]` and `x[i + j]` are, each element gathers its own part with
the opposite shift. Any other read scatters its cotangent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

from ....ir import builder
from ....ir import functions as fn
from ....ir.bounds import Polynomial, constant, plus, split, times
from ....ir.functions import Reduction
from ....ir.graph import Level, Node, names_in, reachable, rewrite
from ....ir.indices import reduced, substituted
from ....ir.kinds import Kind
from ....ir.promotion import cast
from ....ir.sizes import is_known
from ....ir.statements import Block, Loop
from ...pullback import plus as added
from ..cotangents import Cotangent
from ..workspace import FEW, Counters, Workspace, only_if
from .clipped import unclipped
from .ends import Part, by_clamps, narrowed


class Addition(NamedTuple):
    """Loops that add a value to some elements of an array."""

    loops: Sequence[Loop]  # with no bodies yet
    value: Node
    indices: tuple[Node, ...]
    shape: tuple[Node, ...]
    condition: Node
    is_whole: bool  # whether it reaches each element exactly once
    part: tuple[Node, ...] = ()  # if it is whole but along one axis: that counter, and its ends

    def around(self, inside: Block) -> Block:
        inside = only_if(self.condition, inside)
        for loop in reversed(self.loops):
            inside = [Loop(loop.counter, inside, window=loop.window)]
        return inside


class _Inverse(NamedTuple):
    """The steps that read one place along an axis."""

    span: tuple[Polynomial, ...]  # the first place that is read, and one past the last
    values: Mapping[int, Node]  # of the read's counters, by number
    summed: Counters = ()  # if several steps read it: the counter that runs over them
    mask: Node | None = None  # where that counter's steps count, unless all do


class _Gather(NamedTuple):
    value: Node
    spans: tuple[tuple[Polynomial, ...], ...]  # empty for an axis with a fixed index
    is_total: tuple[bool, ...]  # whether the value is 0 by itself outside the span


def with_rolls_as_reads(space: Workspace, value: Node, originals: dict[Node, Node]) -> Node:
    """The value with one read for each choice between two that are a whole axis apart.

    `originals` gets the choice for each, which is quicker to compute.
    """

    def rebuild(node: Node, args: list[Node]) -> Node:
        new = space.graph.with_args(node, args)
        if new.op is not Kind.WHERE or not (args[1].op is args[2].op is Kind.READ):
            return new
        (first, shape), (second, other) = args[1].place, args[2].place
        axes = [at for at, pair in enumerate(zip(first, second, strict=False)) if len({*pair}) > 1]
        if args[1].buffer is not args[2].buffer or shape != other or len(axes) != 1:
            return new
        [axis], indices = axes, [*first]
        if not space.bounds.equal(space.sizes.subtract(first[axis], second[axis]), shape[axis]):
            return new
        indices[axis] = builder.where(space.graph, args[0], first[axis], second[axis])
        originals[read := space.read(args[1].buffer, indices, shape)] = node
        return read

    return rewrite([value], rebuild)[0]


def additions(space: Workspace, reads: Mapping[Node, Cotangent]) -> list[Addition]:
    """For the reads of one buffer."""
    known: list[Polynomial] = []
    groups, found = defaultdict[tuple[Any, ...], list[_Gather]](list), []
    gathered = cache(partial(_gathered, space))
    for original in (part for pair in reads.items() for part in _parts(space, gathered, *pair)):
        is_ragged = space.is_ragged(original[1].counters)
        read, cotangent = (is_ragged and unclipped(space, *original)) or original
        shape, places = read.place[1], _places(space, read)
        if gather := gathered(read, cotangent):
            sizes = [*map(space.bounds.polynomial, shape)]
            spans = (tuple(_alike(space, e, sizes, known) for e in span) for span in gather.spans)
            gather = gather._replace(spans=tuple(spans))
            ends = (_without_constant(end) for span in gather.spans for end in span)
            groups[tuple(places), shape, *ends].append(gather)
        else:
            found.append(_scattered(space, *original))
    for key, gathers in groups.items():
        found += (_joined(space, key[0], key[1], near) for near in _overlapping(gathers))
    return found


def _places(space: Workspace, read: Node) -> list[Node]:
    """The indices of any element that a read may reach."""
    indices, shape = read.place
    every = space.counters(shape)
    return [p if space.numbers_in(i) else i for p, i in zip(every, indices, strict=True)]


def _parts(
    space: Workspace,
    gathered: Callable[[Node, Cotangent], object],
    read: Node,
    cotangent: Cotangent,
) -> list[Part]:
    """A read's cotangent in parts, if less of it must then be scattered."""
    if space.is_plain or space.is_ragged(cotangent.counters) or gathered(read, cotangent):
        return [(read, cotangent)]
    parts = [narrowed(space, *part) for part in by_clamps(space, read, cotangent)]
    is_better = not parts[1:] or gathered(*parts[0])
    return parts if is_better else [narrowed(space, read, cotangent)]


def _alike(
    space: Workspace, end: Polynomial, sizes: Sequence[Polynomial], known: list[Polynomial]
) -> Polynomial:
    """One spelling for the ends of spans that are known to be equal, as `d - d // 2` may be."""
    for other in (*sizes, *known[:FEW]):
        gap = plus(end, other, -1)
        if gap.keys() - {()} and all(space.bounds.holds(plus({}, gap, sign)) for sign in (1, -1)):
            return other
    known += [] if end in known else [end]
    return end


def covering(space: Workspace, found: Sequence[Addition]) -> list[Addition]:
    """Some of the additions that together reach each element exactly once, if there are such."""
    if whole := [addition for addition in found if addition.is_whole]:
        return whole[:1]
    chain, reached = list[Addition](), space.sizes.of(0)
    for _ in found:
        is_next = (
            each
            for each in found
            if each.part and all(each is not other for other in chain)
            if not chain or (each.indices, each.part[0]) == (chain[0].indices, chain[0].part[0])
            if space.bounds.equal(each.part[1], reached)
            and space.bounds.at_most(each.part[1], each.part[2])
        )
        if not (addition := next(is_next, None)):
            break
        chain, (place, _, reached) = [*chain, addition], addition.part
        if space.bounds.equal(reached, place.args[0]):
            return chain
    return []


def _without_constant(polynomial: Polynomial) -> frozenset[object]:
    return frozenset(item for item in polynomial.items() if item[0])


def _overlapping(gathers: Sequence[_Gather]) -> Iterator[Sequence[_Gather]]:
    """Gathers can share a loop, unless their spans are so short that they may not meet."""
    lengths = (plus(span[1], span[0], -1) for span in gathers[0].spans if span)
    is_short = any(length.keys() <= {()} and length.get((), 0) < 8 for length in lengths)
    groups = defaultdict[str, list[_Gather]](list)
    for gather in gathers:
        ends = [end.get((), 0) for span in gather.spans for end in span]
        groups[repr(ends) * is_short].append(gather)
    yield from groups.values()


def _in_order(space: Workspace, counters: Counters, value: Node) -> Counters:
    """Puts first the counters that a value's inner reductions vary with, so none is repeated."""
    inner = [node for node in reachable([value]) if isinstance(node.op, Reduction)]
    if space.is_ragged(counters):
        return counters
    return tuple(sorted(counters, key=lambda c: -sum(c.number in node.indices for node in inner)))


def _scattered(space: Workspace, read: Node, cotangent: Cotangent) -> Addition:
    (indices, shape), (value, counts, counters) = read.place, cotangent

    def first_axis(counter: Node) -> int:
        return next((at for at, i in enumerate(indices) if counter.number in i.indices), 0)

    ordered = _in_order(space, (*sorted(counters, key=first_axis),), value)
    numbers = [each.number for each in ordered]
    if all(each.args[0].indices.isdisjoint(numbers[at:]) for at, each in enumerate(ordered)):
        counters = ordered
    # In an untaken branch an index may be out of range, and so name another step's element.
    condition = space.always if counts is space.always else space.in_range(indices, shape)
    return Addition([Loop(c, ()) for c in counters], value, indices, shape, condition, False)


def _gathered(space: Workspace, read: Node, cotangent: Cotangent) -> _Gather | None:
    value, _, counters = cotangent
    values, summed, spans = dict[int, Node](), Counters(), []
    if space.is_ragged(counters):
        return None
    is_total, masks = [], list[Node]()
    for index, size, place in zip(*read.place, _places(space, read), strict=True):
        own = [counter for counter in counters if counter.number in index.indices]
        inverse = _inverse(space, index, size, own, place) if own else _Inverse((), {})
        if inverse is None or values.keys() & inverse.values.keys():
            return None
        values |= inverse.values
        summed += inverse.summed
        spans.append(inverse.span)
        is_total.append(bool(inverse.summed))
        masks += filter(None, [inverse.mask])
    if len(values) < len(counters):
        return None
    value = _with_simple_indices(space, substituted(space.graph, value, values))
    value = space.masked(space.all_of(masks), value)
    for counter in reversed(summed):
        value = reduced(space.graph, fn.SUM, value, counter)
    return _Gather(value, tuple(spans), tuple(is_total))


def _with_simple_indices(space: Workspace, value: Node) -> Node:
    """Cancels the terms of indices, and drops the tests that they are then known to pass."""
    graph, sizes = space.graph, space.sizes

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.level < Level.ROW:
            return node
        if node.op is Kind.WHERE:
            is_known = args[0].op is Kind.CONST
            return args[1 if args[0].value else 2] if is_known else graph.with_args(node, args)
        if node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR, fn.LOGICAL_NOT):
            is_folded = node.op is fn.LOGICAL_NOT and args[0].op is Kind.CONST
            return (
                graph.const(not args[0].value, "bool")
                if is_folded
                else builder.call(graph, node.function, args)
            )
        if node.op is fn.LESS and args[0].type == "int64":
            return cast(graph, sizes.less(*args), "bool")
        node = graph.with_args(node, args)
        is_sum = node.op in (fn.ADD, fn.SUBTRACT) and node.type == "int64"
        return sizes.index(sizes.simplest(node)) if is_sum else node

    marked = (node for node in reachable([value]) if node.op is fn.INSIDE)
    return rewrite([value], rebuild, {node: node for node in marked})[0]


def _inside(space: Workspace, low: Node, high: Node) -> Node:
    """The test `low < high`, which is expected to fail only near the ends of an axis."""
    if space.bounds.at_most(space.sizes.of(low), space.sizes.of(high), gap=1):
        return space.always
    test = space.graph.node(fn.LESS, map(space.sizes.index, (low, high)), "bool")
    return space.graph.node(fn.INSIDE, [test], "bool")


def _inverse(
    space: Workspace, index: Node, size: Node, counters: Sequence[Node], place: Node
) -> _Inverse | None:
    sizes, bounds = space.sizes, space.bounds
    for at, counter in enumerate(counters if len(counters) <= 2 else ()):
        window = (*counters[:at], *counters[at + 1 :])
        if wrapped := _unwrapped(space, index, size, counter, window, place):
            return wrapped
    rest, factors = bounds.polynomial(index), []
    if all(split(rest, counter)[0] in (constant(1), constant(-1)) for counter in counters):
        # An element sums over the last, which is best one that does not grow with the axis.
        counters = sorted(
            counters, key=lambda each: names_in([each.args[0]]).isdisjoint(names_in([size]))
        )
    for counter in counters:
        factor, rest = split(rest, counter)
        factors.append(factor)
    atoms = (atom for part in (rest, *factors) for term in part for atom in term)
    if (
        counters[2:]
        or factors[0] not in (constant(1), constant(-1))
        or any(map(space.numbers_in, atoms))
    ):
        return None
    # A counter that lowers the index is counted from its other end.
    lasts = [plus(bounds.polynomial(counter.args[0]), constant(-1)) for counter in counters]
    flips = [not bounds.holds(factor) for factor in factors]
    for at in (at for at, is_flipped in enumerate(flips) if is_flipped):
        rest, factors[at] = plus(rest, times(factors[at], lasts[at])), plus({}, factors[at], -1)
    reach = reduce(plus, map(times, factors, lasts), constant(1))
    steps, summed, mask = [sizes.subtract(place, sizes.node_of(rest))], Counters(), None
    if counters[1:]:
        is_apart = bounds.holds(plus(plus(factors[1], lasts[0], -1), constant(-1)))
        if is_apart or not bounds.holds(plus(factors[1], constant(-1))):
            return None
        is_window = names_in([counters[1].args[0]]).isdisjoint(names_in([size]))
        steps, summed, mask = _pairs(
            space, steps[0], sizes.node_of(factors[1]), counters, is_window
        )
    values = {
        counter.number: sizes.index(sizes.subtract(sizes.node_of(last), step) if flip else step)
        for counter, step, last, flip in zip(counters, steps, lasts, flips, strict=True)
    }
    return _Inverse((rest, plus(rest, reach)), values, summed, mask)


def _pairs(
    space: Workspace, total: Node, stride: Node, counters: Sequence[Node], is_window: bool
) -> tuple[list[Node], Counters, Node | None]:
    """The values of i and j for which `i + stride * j` is `total`, their counter, and its mask.

    Near the ends, j takes only some values. A short window takes all under a mask, to suit SIMD.
    """
    graph, sizes, (n, k) = space.graph, space.sizes, (counter.args[0] for counter in counters)
    before = sizes.subtract(sizes.multiply(stride, sizes.subtract(k, 1)), 1)
    has_all = space.all_of([_inside(space, before, total), _inside(space, total, n)])
    is_short = graph.const(False, "bool")
    if is_window and not space.is_plain and sizes.of(k).level == Level.HOST:
        is_short = cast(graph, sizes.less(k, FEW + 1), "bool")
        is_short = graph.node(fn.INSIDE, [is_short], "bool") if is_short.args else is_short
    first = sizes.steps(sizes.add(sizes.subtract(total, n), 1), stride)
    last = sizes.smaller(sizes.steps(sizes.add(total, 1), stride), k)
    first, count = (
        builder.where(
            graph, space.any_of([has_all, is_short]), sizes.index(whole), sizes.index(cut)
        )
        for whole, cut in ((sizes.of(0), first), (k, sizes.larger(sizes.subtract(last, first), 0)))
    )
    counter = graph.counter(count)
    j = sizes.add(first, counter)
    i = sizes.subtract(total, sizes.multiply(stride, j))
    if is_known(is_short, False):
        return [i, j], (counter,), None
    is_cut = [] if is_short is space.always else [builder.apply(graph, "logical_not", is_short)]
    return [i, j], (counter,), space.any_of([has_all, *is_cut, space.in_range([i], [n])])


def _unwrapped(
    space: Workspace, index: Node, size: Node, counter: Node, window: Counters, place: Node
) -> _Inverse | None:
    """The inverse of `(i + c) % n` along a whole axis, or of `i - c` counted from the end.

    `c` may rise or fall with the counter of a `window`, over which each place then sums.
    """
    graph, sizes, bounds = space.graph, space.sizes, space.bounds
    while index.op is Kind.WHERE and bounds.equal(sizes.subtract(*index.args[1:]), size):
        index = graph.node(fn.REMAINDER, (index.args[2], sizes.index(size)), "int64")
    with bounds.assuming(bounds.implied(sizes.less(0, size))):
        if index.op is not fn.REMAINDER or not bounds.equal(index.args[1], size):
            return None
    factor, shift = split(bounds.polynomial(index.args[0]), counter)
    slope, rest = split(shift, window[0]) if window else ({}, shift)
    atoms = (atom for part in (slope, rest) for term in part for atom in term)
    if (
        factor != constant(1)
        or any(map(space.numbers_in, atoms))
        or not bounds.equal(counter.args[0], size)
    ):
        return None
    first = sizes.subtract(place, sizes.node_of(_least_shift(space, rest, size)))
    step, ends, summed = first, [first], tuple(graph.counter(each.args[0]) for each in window)
    for each in summed:
        positions = each, sizes.subtract(each.args[0], 1)
        step, last = (
            sizes.subtract(first, sizes.multiply(sizes.node_of(slope), at)) for at in positions
        )
        ends.append(last)
    tests = (_inside(space, *pair) for end in ends for pair in ((sizes.of(-1), end), (end, size)))
    value = builder.where(
        graph, space.all_of(tests), sizes.index(step), sizes.divide(sizes.index(step), size)[1]
    )
    values = {
        old.number: new for old, new in zip((counter, *window), (value, *summed), strict=True)
    }
    return _Inverse(({}, bounds.polynomial(size)), values, summed)


def _least_shift(space: Workspace, shift: Polynomial, size: Node) -> Polynomial:
    """The same shift around an axis, with `c % size` as `c` and with no whole turns."""
    bounds, turn = space.bounds, space.bounds.polynomial(size)
    for term, count in shift.items():
        if len(term) == 1 and term[0].op is fn.REMAINDER:
            with bounds.assuming(bounds.implied(space.sizes.less(0, size))):
                if bounds.equal(term[0].args[1], size):
                    shift = plus(shift, plus(bounds.polynomial(term[0].args[0]), {term: -1}), count)
    return min((plus(shift, turn, turns) for turns in (0, 1, -1)), key=len)


def _joined(
    space: Workspace, places: tuple[Node, ...], shape: tuple[Node, ...], gathers: Sequence[_Gather]
) -> Addition:
    """One nest for gathers whose spans differ by constants."""
    sizes, bounds, tests = space.sizes, space.bounds, [list[Node]() for _ in gathers]
    windows: dict[Node, tuple[Node, ...]] = {}
    fixed = []
    for axis, (place, size) in enumerate(zip(places, shape, strict=True)):
        if not gathers[0].spans[axis]:
            fixed.append((place, size))
            continue
        low, high = (
            pick((gather.spans[axis][end] for gather in gathers), key=lambda p: p.get((), 0))
            for end, pick in enumerate((min, max))
        )
        first, last = sizes.node_of(low), sizes.node_of(high)
        # An axis that is read but for a few places is run whole, so that one pass sets all of it.
        is_whole = _is_few(space, low) and _is_few(space, plus(bounds.polynomial(size), high, -1))
        windows[place] = () if is_whole else (first, last)
        for own, gather in zip(tests, gathers, strict=True):
            start, stop = gather.spans[axis]
            if not gather.is_total[axis] and (is_whole or start != low):
                own.append(_inside(space, sizes.node_of(plus(start, constant(-1))), place))
            if not gather.is_total[axis] and (is_whole or stop != high):
                own.append(_inside(space, place, sizes.node_of(stop)))
    parts = (
        space.masked(space.all_of(own), g.value) for own, g in zip(tests, gathers, strict=True)
    )
    value = reduce(partial(added, space.graph), parts)
    loops = [Loop(c, (), window=windows[c]) for c in _in_order(space, (*windows,), value)]
    condition = space.in_range(*zip(*fixed, strict=True)) if fixed else space.always
    parts_of = [(place, *window) for place, window in windows.items() if window]
    part = parts_of[0] if len(parts_of) == 1 and not fixed else ()
    return Addition(loops, value, places, shape, condition, not (fixed or parts_of), part)


def _is_few(space: Workspace, missed: Polynomial) -> bool:
    """Whether a number of places is known to be small."""
    return space.bounds.holds(plus(constant(8), missed, -1))
