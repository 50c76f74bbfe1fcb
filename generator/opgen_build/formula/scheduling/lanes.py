"""Works out how values differ among the steps of a loop, when each runs in one lane of a vector."""

from __future__ import annotations

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.graph import Node
from ..ir.kinds import Kind
from ..ir.statements import Allocate, Block, If, Let, Loop, Store, is_over_slices


class Lanes:
    """A value is the same in all lanes, or an integer that rises by a stride, or it varies freely.

    Lanes part ways at a branch or a loop that varies. All then run it, and a mask says whose work
    counts.
    """

    def __init__(self, loop: Loop | None = None) -> None:
        """With no loop, it describes code that has one lane."""
        self.strides: dict[Node, int | None] = {}  # None for one that is known only in a call
        self.varying: set[Node] = set()
        self.variables: set[Buffer] = set()  # those that vary
        self.is_over_slices = loop is not None and is_over_slices(loop)
        self._masks: dict[Buffer, int] = {}  # how many masks each variable was declared under
        found = -1
        while loop and found < (found := len(self.varying) + len(self.variables)):
            self.strides = {loop.counter: 1}
            self._visit(loop.body, 0)

    def differs(self, node: Node | None) -> bool:
        return node in self.varying or node in self.strides

    def parts_ways(self, loop: Loop) -> bool:
        return self.differs(loop.extent) or self.differs(loop.until)

    def has_own(self, buffer: Buffer) -> bool:
        """Whether each lane has its own slice of an array."""
        return self.is_over_slices and buffer.loops

    def _visit(self, block: Block, masks: int) -> None:
        for statement in block:
            match statement:
                case Let(node):
                    self._note(node)
                case Allocate(buffer):
                    self._masks[buffer] = masks
                case Store(buffer, value, ()):
                    if self.differs(value) or masks > self._masks[buffer]:
                        self.variables.add(buffer)
                case If(condition, then, otherwise):
                    self._visit([*then, *otherwise], masks + self.differs(condition))
                case Loop(_, body, total=total):
                    self._visit(body, masks + self.parts_ways(statement))
                    if total and (self.differs(total.operand) or self.parts_ways(statement)):
                        self.variables.add(total.variable)

    def _note(self, node: Node) -> None:
        is_own = node.op is Kind.READ and (
            node.buffer in self.variables or self.has_own(node.buffer)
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


def _small(stride: int) -> int | None:
    return stride if abs(stride) < 2**31 else None
