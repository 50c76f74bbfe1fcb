"""What the passes over one program share: its arrays' shapes, and ways to write loops over them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from ...ir import builder
from ...ir import functions as fn
from ...ir.buffers import Buffer, Role
from ...ir.functions import Reduction
from ...ir.graph import Node
from ...ir.indices import term_at
from ...ir.kinds import Kind
from ...ir.promotion import cast
from ...ir.sizes import Sizes, is_known
from ...ir.statements import Allocate, Block, If, LoopProgram, Store, nested, walk

Counters = tuple[Node, ...]
_SLOW = 4
FEW = 16  # an axis, or an array, of at most so many elements costs next to nothing


class Workspace:
    def __init__(self, program: LoopProgram) -> None:
        self.graph, self.bounds = program.graph, program.bounds
        self.sizes = Sizes(program.graph, program.bounds)
        self.always = self.graph.const(True, "bool")
        arrays = {s.buffer: s.shape for s in walk(program.body) if isinstance(s, Allocate)}
        self.shapes: dict[Buffer, tuple[Node, ...]] = {**program.ports, **arrays}
        self.resizing: set[Buffer] = set()  # those whose shape is a variable that swaps change
        self.is_plain = False  # whether it is for reading, with no checkpoints or shortcuts
        # Whether a loop with a `break` gets a record for all the steps that it might take.
        self.records_whole_breaks = False
        self.counts_steps_first = False  # whether one has got a trial run instead
        self._existing = {*self.shapes.values()}
        self._counters = defaultdict[Node, list[Node]](list)
        self._numbers: set[int] = set()

    def counter(self, extent: Node, used: Iterable[Node] = ()) -> Node:
        """A counter that is not among `used`.

        Loops of equal extent get the same one, so that what they compute alike is one node.
        """
        own, used = self._counters[self.sizes.of(extent)], set(used)
        if used.issuperset(own):
            own.append(self.graph.counter(self.sizes.of(extent)))
            self._numbers.add(own[-1].number)
        return next(counter for counter in own if counter not in used)

    def counters(self, extents: Iterable[Node]) -> Counters:
        return reduce(lambda found, size: (*found, self.counter(size, found)), extents, Counters())

    def numbers_in(self, node: Node) -> frozenset[int]:
        """The numbers of the counters from `counter` that a node varies with."""
        return node.indices & self._numbers

    def is_ragged(self, counters: Counters) -> bool:
        """Whether the extent of one of these counters depends on another."""
        return any(self.numbers_in(counter.args[0]) for counter in counters)

    def opened(self, reduction: Node, around: Counters) -> tuple[Counters, Node]:
        """A reduction's counters, and its term. A `max` of several axes counts as one reduction."""
        own, term = Counters(), reduction
        while not own or (is_extreme(term) and term.reduction.c == reduction.reduction.c):
            own += (self.counter(term.args[1], around + own),)
            term = term_at(self.graph, term, own[-1])
            if not is_extreme(reduction):
                break
        return own, term

    def is_few(self, shape: Sequence[Node]) -> bool:
        """Whether a shape is known to have very few elements."""
        return math.prod(self.bounds.range_of(size)[1] for size in shape) <= FEW

    def fits(self, extents: Sequence[Node]) -> bool:
        """Whether an array of this shape is no larger than one that the formula has anyway."""
        large = [size for size in extents if self.bounds.range_of(size)[1] > FEW]
        if not self.is_few([size for size in extents if size not in large]):
            large = [*extents]  # as for a window of 5 x 5 around each pixel

        def is_within(shape: Sequence[Node]) -> bool:
            left = [*shape]
            for size in large:
                same = (each for each in left if each is size)
                wider = (each for each in left if self.bounds.at_most(size, each))
                if not (axis := next(same, None) or next(wider, None)):
                    return False
                left.remove(axis)
            return True

        return not large or any(is_within(s) for s in self._existing if len(s) >= len(large))

    def can_store(self, counters: Counters) -> bool:
        return not self.is_ragged(counters) and self.fits(extents_of(counters))

    def temporary(self, name: str, dtype: str, shape: Sequence[Node] = ()) -> Allocate:
        buffer = self.graph.buffer(name, dtype, len(shape))
        self.shapes[buffer] = tuple(shape)
        return Allocate(buffer, tuple(shape))

    def twin(self, buffer: Buffer, name: str, dtype: str = "") -> Buffer:
        """A temporary with the shape of `buffer`, such as the one for its derivative."""
        twin = replace(buffer, name=name, type=dtype or buffer.type, is_fixed=False, loops=False)
        twin.number, twin.role = self.graph.new_number(), Role.TEMPORARY
        twin.fits_lanes |= buffer.role is not Role.TEMPORARY
        self.shapes[twin] = self.shapes[buffer]
        self.resizing.update([twin] if buffer in self.resizing else [])
        return twin

    def read(
        self, buffer: Buffer, indices: Sequence[Node] = (), shape: Sequence[Node] = ()
    ) -> Node:
        return self.graph.read((buffer, 0), indices, shape)

    def variable(self, name: str, value: Node) -> tuple[Block, Node]:
        """The statements that store a scalar, and the node that reads it."""
        declaration = self.temporary(name, value.type)
        return [declaration, Store(declaration.buffer, value)], self.read(declaration.buffer)

    def whole(self, buffer: Buffer) -> tuple[Counters, tuple[Node, ...]]:
        """The indices of any element of a buffer, and its shape."""
        return self.counters(self.shapes[buffer]), self.shapes[buffer]

    def cleared(self, buffer: Buffer) -> Block:
        counters, shape = self.whole(buffer)
        return nested(counters, [Store(buffer, self.graph.const(0, buffer.type), counters, shape)])

    def copied(self, source: Buffer, target: Buffer) -> Block:
        counters, shape = self.whole(target)
        value = cast(self.graph, self.read(source, counters, shape), target.type)
        return nested(counters, [Store(target, value, counters, shape)])

    def all_of(self, conditions: Iterable[Node]) -> Node:
        return reduce(partial(builder.apply, self.graph, "logical_and"), conditions, self.always)

    def any_of(self, conditions: Iterable[Node]) -> Node:
        if self.always in (given := [*conditions]):
            return self.always
        never = self.graph.const(False, "bool")
        return reduce(partial(builder.apply, self.graph, "logical_or"), given, never)

    def masked(self, condition: Node, value: Node) -> Node:
        if condition is self.always:
            return value
        return builder.where(self.graph, condition, value, self.graph.const(0, value.type))

    def in_range(self, indices: Sequence[Node], shape: Sequence[Node]) -> Node:
        sizes, tests = self.sizes, list[Node]()
        for index, size in zip(indices, shape, strict=True):
            tests += sizes.less(-1, index), sizes.less(index, size)
        return self.all_of(cast(self.graph, test, "bool") for test in tests)


def extents_of(counters: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(counter.args[0] for counter in counters)


def only_if(condition: Node, block: Block) -> Block:
    if condition.op is Kind.CONST or not block:
        return [] if is_known(condition, False) else block
    return [If(condition, block)]


def is_slow(node: Node) -> bool:
    """Whether it takes longer than a few additions, as one does that is made of other functions."""
    is_made_up = bool(node.op.slopes and getattr(node.op, "means", None))
    return node.is_inexact and (is_made_up or node.cost >= _SLOW)


def is_extreme(node: Node) -> bool:
    """Whether a node is a `max` or a `min` with a derivative."""
    return isinstance(node.op, Reduction) and node.op in (fn.MAX, fn.MIN, fn.LARGEST, fn.SMALLEST)
