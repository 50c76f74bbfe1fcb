"""Replaces each complex number with its two parts, so that the later passes know only floats.

A temporary becomes two arrays, which suits vectors. A port keeps NumPy's layout, as a last axis
of two.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..derivatives.loops.versions import renamed, with_versions
from ..ir import builder
from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.expressions import evaluate
from ..ir.forms.complex_forms import FORMS
from ..ir.functions import Function
from ..ir.graph import Node, kind_of, part_type, reachable
from ..ir.kinds import Kind
from ..ir.promotion import cast
from ..ir.statements import (
    Allocate,
    Block,
    LoopProgram,
    Statement,
    Store,
    Swap,
    expanded_by,
    operands,
    rewritten,
    walk,
)


class _Place(NamedTuple):
    buffer: Buffer
    indices: tuple[Node, ...]
    shape: tuple[Node, ...]


def in_parts(program: LoopProgram) -> LoopProgram:
    nodes = reachable(node for each in walk(program.body) for node in operands(each))
    types = {node.type for node in nodes} | {port.type for port in program.ports}
    declared = {each.buffer.type for each in walk(program.body) if isinstance(each, Allocate)}
    if "c" not in map(kind_of, types | declared):
        return program
    graph, parts = program.graph, _Parts(program)
    body = rewritten(renamed(graph, program.body, {}), lambda roots: [*map(parts.of, roots)])
    body = with_versions(graph, expanded_by(body, parts.statement))
    return replace(program, body=body, ports=parts.ports)


class _Parts:
    def __init__(self, program: LoopProgram) -> None:
        self.graph, self.two = program.graph, program.graph.literal(2)
        self.done: dict[Node, Node] = {}  # a complex node becomes a call of `_complex`
        self.buffers: dict[Buffer, tuple[Buffer, Buffer]] = {}
        self.ports: dict[Buffer, tuple[Node, ...]] = {}
        for port, shape in program.ports.items():
            if kind_of(port.type) == "c":
                paired = replace(self.part_of(port, port.name), rank=port.rank + 1, is_paired=True)
                self.buffers[port] = paired, paired
                self.ports[paired] = *shape, self.two
            else:
                self.ports[port] = shape

    def part_of(self, buffer: Buffer, name: str) -> Buffer:
        number = self.graph.new_number()
        return replace(buffer, number=number, name=name, type=part_type(buffer.type))

    def pair_of(self, buffer: Buffer) -> tuple[Buffer, Buffer]:
        if buffer not in self.buffers:
            real, imag = (self.part_of(buffer, f"{buffer.name}_{n}") for n in ("real", "imag"))
            self.buffers[buffer] = real, imag
        return self.buffers[buffer]

    def places(
        self, buffer: Buffer, indices: tuple[Node, ...], shape: tuple[Node, ...]
    ) -> Iterator[_Place]:
        for at, part in enumerate(self.pair_of(buffer)):
            if part.is_paired:
                yield _Place(part, (*indices, self.graph.const(at, "int64")), (*shape, self.two))
            else:
                yield _Place(part, indices, shape)

    def of(self, root: Node) -> Node:
        for node in reachable([root], self.done.__contains__):
            if node not in self.done:
                new = self.split(self.graph.with_args(node, map(self.done.__getitem__, node.args)))
                self.done[node] = self.done[new] = new
        return self.done[root]

    def split(self, node: Node) -> Node:
        """The node, whose operands are in parts already."""
        graph, args = self.graph, node.args
        has_complex = any(each.type_kind == "c" for each in (node, *args))
        if not has_complex or node.op is fn.COMPLEX:
            return node
        if isinstance(node.op, Function):
            parts = (part for arg in args for part in arg.args)
            names = node.operands | dict(zip("xyuv", parts, strict=False))
            return self.of(
                cast(graph, evaluate(graph, f"({FORMS[node.op.name]})", **names), node.type)
            )
        if node.type == "bool":
            return self.of(evaluate(graph, "a != 0", a=args[0]))
        dtype = part_type(node.type)
        return graph.node(fn.COMPLEX, (cast(graph, n, dtype) for n in self.halves(node)), node.type)

    def halves(self, node: Node) -> Sequence[Node]:
        """The parts of a complex value that is not a function's."""
        graph, args = self.graph, node.args
        match node.op:
            case Kind.CONST if isinstance(node.value, float | complex):
                return graph.literal(node.value.real), graph.literal(node.value.imag)
            case Kind.READ:
                places = self.places(node.buffer, *node.place)
                return [graph.read((buffer, 0), *place) for buffer, *place in places]
            case Kind.CAST:
                return args[0].args if args[0].type_kind == "c" else (args[0], graph.literal(0))
            case Kind.WHERE:
                sides = zip(args[1].args, args[2].args, strict=True)
                return [a if a is b else builder.where(graph, args[0], a, b) for a, b in sides]
            case fn.SUM:
                return [graph.reduced_like(node, fn.SUM, part) for part in args[0].args]
        raise AssertionError(f"{node.op.name} has no complex form")

    def statement(self, statement: Statement) -> Block:
        match statement:
            case Allocate(buffer, shape) if kind_of(buffer.type) == "c":
                return [Allocate(part, shape) for part in self.pair_of(buffer)]
            case Swap(first, second) if kind_of(first.type) == "c":
                return [*map(Swap, self.pair_of(first), self.pair_of(second))]
            case Store(buffer) if kind_of(buffer.type) == "c":
                return self.stores(statement)
        return [statement]

    def stores(self, store: Store) -> Block:
        """What the second part needs is computed first, if storing the first would change it."""
        graph, found = self.graph, list[Statement]()
        real, imag = self.of(cast(graph, store.value, store.buffer.type)).args
        overwritten = self.pair_of(store.buffer)[0]

        def held(node: Node) -> Node:
            if all(buffer is not overwritten for buffer, _ in node.reads):
                return node
            variable = graph.buffer("t", node.type, 0)
            found.extend([Allocate(variable), Store(variable, node)])
            return graph.read((variable, 0), (), ())

        places = self.places(store.buffer, (*map(held, store.indices),), store.shape)
        for value, (buffer, indices, shape) in zip((real, held(imag)), places, strict=True):
            found.append(Store(buffer, value, indices, shape, store.adds))
        return found
