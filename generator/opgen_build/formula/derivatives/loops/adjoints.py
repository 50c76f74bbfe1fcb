"""The buffers that hold cotangents while a program runs backward."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ...ir import builder
from ...ir.buffers import Buffer
from ...ir.graph import Node
from ...ir.promotion import cast
from ...ir.statements import Block, If, Statement, Store
from .activity import Activity, Sources
from .gathers import Addition
from .workspace import Workspace, only_if


class Target(NamedTuple):
    """Where the gradient of an argument goes."""

    port: Buffer
    is_wanted: Node
    is_summed: Node  # whether slices share the port, which the caller has then set to zeros


class Adjoints:
    """The adjoint of a buffer has the cotangent of each of its elements.

    One that is known to be 0 is *fresh*. Its zeros are not stored unless something needs them.
    """

    def __init__(
        self, space: Workspace, activity: Activity, targets: Mapping[Buffer, Target]
    ) -> None:
        self.space, self.activity, self.targets = space, activity, targets
        self.buffers = {source: target.port for source, target in targets.items()}
        self.ports = {target.port: target for target in targets.values()}
        self.fresh = set(self.ports)
        self.given: dict[Buffer, Node] = {}  # the caller's cotangents, and whether each is there

    def of(self, buffer: Buffer) -> Buffer:
        if buffer not in self.buffers:
            dtype = self.space.graph.wider(buffer.type)
            self.buffers[buffer] = self.space.twin(buffer, f"{buffer.name}_grad", dtype)
        return self.buffers[buffer]

    def is_active(self, buffer: Buffer) -> bool:
        return bool(self.activity.buffers[buffer]) and buffer.type[0] == "f"

    def counts(self, buffer: Buffer) -> bool:
        """Whether a buffer may have a cotangent that is not 0."""
        return self.is_active(buffer) and self.of(buffer) not in self.fresh

    def wanted(self, sources: Sources) -> Node:
        if sources.issuperset(self.targets):
            return self.space.always
        return self.space.any_of(t.is_wanted for each, t in self.targets.items() if each in sources)

    def cleared(self, adjoint: Buffer) -> Block:
        """Sets an adjoint to 0. That waits if it can."""
        if adjoint in self.space.resizing:
            return self.space.cleared(adjoint)
        self.fresh.add(adjoint)
        return []

    def settled(self, adjoints: Iterable[Buffer]) -> Block:
        """Stores the zeros of those that are fresh."""
        space, found = self.space, list[Statement]()
        for adjoint in sorted(self.fresh.intersection(adjoints), key=lambda each: each.number):
            condition = space.always
            if target := self.ports.get(adjoint):
                is_own = builder.apply(space.graph, "logical_not", target.is_summed)
                condition = space.all_of(
                    [target.is_wanted, *[is_own] * bool(target.is_summed.args)]
                )
            found += only_if(condition, space.cleared(adjoint))
            self.fresh.remove(adjoint)
        return found

    @contextmanager
    def unknown(self) -> Iterator[None]:
        """For a block that may run any number of times, in which nothing from outside is fresh."""
        outer, self.fresh = self.fresh, set()
        yield
        self.fresh = outer

    def add(self, adjoint: Buffer, addition: Addition, wanted: Node) -> Block:
        space, (_, value, indices, shape, _, is_whole) = self.space, addition
        value = cast(space.graph, value, adjoint.type)
        if not (is_whole and adjoint in self.fresh):
            store = Store(adjoint, value, indices, shape, adds=True)
            return [*self.settled([adjoint]), *only_if(wanted, addition.around([store]))]
        self.fresh.remove(adjoint)
        inside: Block = [Store(adjoint, value, indices, shape)]
        if (target := self.ports.get(adjoint)) and target.is_summed.args:
            held, value = space.variable("t", value)
            sides = ([Store(adjoint, value, indices, shape, adds)] for adds in (True, False))
            inside = [*held, If(target.is_summed, next(sides), next(sides))]
        return only_if(wanted, addition.around(inside))
