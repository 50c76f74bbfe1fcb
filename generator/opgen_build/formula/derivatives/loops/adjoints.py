"""The buffers that hold cotangents while a program runs backward."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ...ir import builder
from ...ir.buffers import Buffer
from ...ir.graph import Node, is_inexact
from ...ir.promotion import cast
from ...ir.statements import Block, If, Loop, Statement, Store, expanded_by
from .activity import Activity, Sources
from .reads.gathers import Addition, covering
from .workspace import Workspace, extents_of, only_if
from .writes import Write, writes_in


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
        return bool(self.activity.buffers[buffer]) and is_inexact(buffer.type)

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

    def add(
        self, adjoint: Buffer, found: Sequence[Addition], wanted: Callable[[Addition], Node]
    ) -> Block:
        first = covering(self.space, found) if adjoint in self.fresh else []
        self.fresh.difference_update([adjoint] if first else [])
        statements = [*self.settled([adjoint])]
        for addition in (*first, *(a for a in found if all(a is not each for each in first))):
            value = cast(self.space.graph, addition.value, adjoint.type)
            store = Store(adjoint, value, addition.indices, addition.shape, adds=True)
            inside = self.first(store) if any(addition is each for each in first) else [store]
            statements += only_if(wanted(addition), addition.around(inside))
        return statements

    def first(self, store: Store) -> Block:
        """The first addition to an element, which need not read it."""
        if not ((target := self.ports.get(store.buffer)) and target.is_summed.args):
            return [replace(store, adds=False)]
        held, value = self.space.variable("t", store.value)
        sides = ([replace(store, value=value, adds=adds)] for adds in (True, False))
        return [*held, If(target.is_summed, next(sides), next(sides))]

    def with_first_stores(self, loop: Loop, step: Block) -> Block:
        """A step of a loop's backward pass, which sets the gradients that it reaches once."""
        chosen = []
        for port in self.fresh.intersection(self.ports):
            own = [write for write in writes_in(step) if write.store.buffer is port]
            if len(own) == 1 and self.covers(own[0], loop):
                chosen.append(own[0].store)
                self.fresh.remove(port)

        def changed(each: Statement) -> Block:
            return self.first(each) if isinstance(each, Store) and each in chosen else [each]

        return expanded_by(step, changed)

    def covers(self, write: Write, outer: Loop) -> bool:
        store, around = write.store, [outer, *(each for each, _ in write.path)]
        loops = [each for each in around if isinstance(each, Loop)]
        wanted = self.ports[store.buffer].is_wanted
        return (
            all(each.condition is wanted for each in around if isinstance(each, If))
            and not any(loop.window or loop.until for loop in loops)
            and len(loops) == len(store.indices)
            and {*store.indices} == {loop.counter for loop in loops}
            and all(map(self.space.bounds.equal, extents_of(store.indices), store.shape))
        )
