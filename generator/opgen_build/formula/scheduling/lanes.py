"""Works out how values differ among the steps of a loop, when each runs in one lane of a vector."""

from __future__ import annotations

import math
from collections import Counter

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.graph import Node
from ..ir.kinds import Kind
from ..ir.statements import Allocate, Block, If, Let, Loop, Store, access_of, is_over_slices, walk

_MOST_ON_STACK = 128  # elements of a temporary array
LONGEST_SHORT = 64  # elements of a slice


def small_size(array: Allocate) -> int:
    """The elements of an array that is known to be small and stays in one place. Else 0."""
    if array.buffer.is_swapped or any(size.op is not Kind.CONST for size in array.shape):
        return 0
    size = math.prod(max(int(str(each.value)), 1) for each in array.shape)
    return size if size <= _MOST_ON_STACK else 0


def fits_in_lanes(array: Allocate) -> bool:
    return bool(small_size(array)) or (array.buffer.fits_lanes and not array.buffer.is_swapped)


class Lanes:
    """A value is the same in all lanes, or an integer that rises by a stride, or it varies freely.

    Lanes part ways at a branch or a loop that varies. All then run it, and a mask says whose work
    counts.
    """

    def __init__(self, loop: Loop | None = None, on_simd: bool = True) -> None:
        """With no loop, it describes code that has one lane. Steps that are not `on_simd` only
        run side by side."""
        self.strides: dict[Node, int | None] = {}  # None for one that is known only in a call
        self.varying: set[Node] = set()
        self.variables: set[Buffer] = set()  # those that vary
        self.arrays: set[Buffer] = set()  # those that the loop declares: each lane has its own
        self.is_over_slices = loop is not None and is_over_slices(loop)
        self.panels = {panel.read: panel for panel in loop.panels} if loop else {}
        self.short_ports = _short_ports(loop) if loop and on_simd and self.is_over_slices else {}
        self.arrays |= self.short_ports.keys()
        self._masks: dict[Buffer, int] = {}  # how many masks each variable was declared under
        found = -1
        while loop and found < (found := len(self.varying) + len(self.variables)):
            self.strides = {loop.counter: 1}
            self._visit(loop.body, 0)

    def differs(self, node: Node | None) -> bool:
        return node in self.varying or node in self.strides

    def parts_ways(self, loop: Loop) -> bool:
        return any(map(self.differs, [*(loop.window or [loop.extent]), loop.until]))

    def unknown_strides(self, loop: Loop) -> list[Node]:
        """The offsets at which lanes are apart by what only a call knows, and have no panel."""
        items = (each.node if isinstance(each, Let) else each for each in walk(loop.body))
        own = (
            access_of(each)
            for each in items
            if not (isinstance(each, Node) and each in self.panels)
        )
        return [each.offset for each in own if each and self.strides.get(each.offset, 0) is None]

    def is_local(self, variable: Buffer) -> bool:
        return variable in self._masks

    def has_own(self, buffer: Buffer) -> bool:
        """Whether each lane has its own slice of an array, and reaches it where it lies."""
        return self.is_over_slices and buffer.loops and buffer not in self.short_ports

    def _visit(self, block: Block, masks: int) -> None:
        for statement in block:
            match statement:
                case Let(node):
                    self._note(node)
                case Allocate(buffer, shape):
                    self._masks[buffer] = masks
                    self.arrays.update([buffer] if shape else [])
                case Store(buffer, value, ()) if self.is_local(buffer):
                    if self.differs(value) or masks > self._masks[buffer]:
                        self.variables.add(buffer)
                case If(condition, then, otherwise):
                    self._visit([*then, *otherwise], masks + self.differs(condition))
                case Loop(_, body, totals=totals):
                    self._visit(body, masks + self.parts_ways(statement))
                    for total in totals:
                        if self.differs(total.operand) or self.parts_ways(statement):
                            self.variables.add(total.variable)

    def _note(self, node: Node) -> None:
        is_own = node.op is Kind.READ and (
            node.buffer in self.variables or node.buffer in self.arrays or self.has_own(node.buffer)
        )
        if not (is_own or any(map(self.differs, node.args))):
            return
        strides = [self.strides.get(arg, 0) for arg in node.args]
        is_linear = node.op in (fn.ADD, fn.SUBTRACT, fn.NEGATIVE) or (
            node.op is fn.MULTIPLY and not all(map(self.differs, node.args))
        )
        if not is_linear or node.type != "int64" or not self.varying.isdisjoint(node.args):
            self.varying.add(node)
        elif node.op is fn.MULTIPLY:
            stride, factor = (
                (strides[0], node.args[1])
                if self.differs(node.args[0])
                else (strides[1], node.args[0])
            )
            is_known = (
                stride is not None and factor.op is Kind.CONST and isinstance(factor.value, int)
            )
            self.strides[node] = _small(stride * factor.value) if is_known else None  # type: ignore[operator]
        elif (a := strides[0]) is None or (b := strides[-1]) is None:
            self.strides[node] = None
        else:
            self.strides[node] = _small({fn.ADD: a + b, fn.SUBTRACT: a - b}.get(node.function, -a))


def _short_ports(slices: Loop) -> dict[Buffer, Node]:
    """The size of each port whose slices are known to be short. See slices.py."""

    def is_short(size: Node) -> bool:
        count = size.value if size.op is Kind.CONST else None
        is_known = isinstance(count, int) and 1 < count <= LONGEST_SHORT
        return is_known or (slices.has_short_slices and count is None)

    return {port: size for port, size in port_sizes(slices).items() if size and is_short(size)}


def port_sizes(slices: Loop) -> dict[Buffer, Node | None]:
    """The size of each port that has a slice for each step. None if its accesses disagree."""
    found = dict[Buffer, Node | None]()
    for each in walk(slices.body):
        access = access_of(each.node if isinstance(each, Let) else each)
        if (
            access
            and access.buffer.loops
            and (size := found.setdefault(access.buffer, access.size))
        ):
            found[access.buffer] = size if _factors(size) == _factors(access.size) else None
    return found


def _factors(size: Node) -> Counter[Node]:
    """Of a product, whether Python or the kernel multiplies them."""
    if size.op in (fn.MULTIPLY, Kind.UNIFORM):
        return sum(map(_factors, size.args), Counter())
    return Counter([size])


def _small(stride: int) -> int | None:
    return stride if abs(stride) < 2**31 else None
