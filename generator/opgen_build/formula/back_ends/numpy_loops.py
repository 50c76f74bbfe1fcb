"""Writes the loop IR as a Python function. A SIMD loop runs on NumPy arrays of many steps."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import assert_never

from ...python_text import filled, literal, suite
from ..ir import builder
from ..ir.buffers import Buffer
from ..ir.functions import COMPARISONS, Function
from ..ir.graph import Node
from ..ir.kinds import Kind
from ..ir.statements import (
    Access,
    Allocate,
    Block,
    Fail,
    If,
    Let,
    Loop,
    LoopProgram,
    Statement,
    Store,
    Swap,
    access_of,
    is_over_slices,
)
from ..scheduling.lanes import Lanes
from .numpy_code import PythonFunction, dtype_text

# How many steps of a SIMD loop run at once: fewer if each has arrays of its own.
_MANY_TOGETHER, _FEW_TOGETHER = 16384, 128


def emit_numpy_loops(program: LoopProgram, scalars: Sequence[Node]) -> PythonFunction:
    """A function of the number of slices, the C kernel's `scalars`, and each port's rt.Memory."""
    writer = _Writer(program, {node: index for index, node in enumerate(scalars)})
    ports = [*map(writer.name, program.ports)]
    lines = _with_unread_marked(writer.block(program.body) or ["pass"])
    return PythonFunction(("slices", "scalars", *ports), lines, is_typed=False)


def _with_unread_marked(lines: Sequence[str]) -> tuple[str, ...]:
    """Puts `_` before the locals that are never read, as linters ask."""
    target = re.compile(r"^( *(?:for )?)([bv]\d+)(?= = | in )")
    read = {word for line in lines for word in re.findall(r"\w+", target.sub("", line))}
    return tuple(target.sub(lambda m: m[0] if m[2] in read else f"{m[1]}_{m[2]}", s) for s in lines)


class _Writer:
    def __init__(self, program: LoopProgram, scalars: Mapping[Node, int]) -> None:
        self.graph, self.scalars, self.lanes = program.graph, scalars, Lanes()
        self.names: dict[Node | Buffer, str] = {}
        self.mask, self.slice, self.masks = "True", "", itertools.count()

    def name(self, item: Node | Buffer) -> str:
        if isinstance(item, Node) and item.op is Kind.CONST:
            return f"{dtype_text(item.type)}({literal(item.value)})"
        return self.names.setdefault(
            item, f"{'v' if isinstance(item, Node) else 'b'}{len(self.names)}"
        )

    def block(self, block: Block) -> list[str]:
        return [line for statement in block for line in self.statement(statement)]

    @contextmanager
    def masked(self) -> Iterator[str]:
        outer, self.mask = self.mask, f"mask{next(self.masks)}"
        yield self.mask
        self.mask = outer

    def place(self, access: Access) -> str:
        own = "lanes" if access.buffer in self.lanes.arrays else 0
        return f"{self.slice if access.buffer.loops else own}, {self.name(access.offset)}"

    def statement(self, statement: Statement) -> list[str]:
        name = self.name
        match statement:
            case Let(node):
                return [f"{name(node)} = {self.expression(node)}"]
            case Allocate(buffer, ()):
                return [f"{name(buffer)} = {dtype_text(buffer.type)}(0)"]
            case Allocate(buffer, shape):
                sizes = ", ".join(map(name, shape)) + ", lanes=lanes" * bool(self.lanes.strides)
                return [f"{name(buffer)} = rt.Memory.new({dtype_text(buffer.type)}, {sizes})"]
            case Store(buffer, value, adds=adds):
                # Each lane adds, also where all have the same place and value.
                each = f"{self.mask} & (lanes >= 0)" if adds and self.lanes.strides else self.mask
                if access := access_of(statement):
                    args = f"{self.place(access)}, {name(value)}, {each}"
                    return [f"{name(buffer)}.{'add' if adds else 'store'}({args})"]
                if adds and self.lanes.strides and not self.lanes.is_local(buffer):
                    total = f"np.sum(np.where({each}, {name(value)}, 0))"
                    return [f"{name(buffer)} = {name(buffer)} + {total}"]
                return [self.assignment(buffer, f"{name(buffer)} + " * adds + name(value))]
            case Swap(first, second):
                return [f"{name(first)}, {name(second)} = {name(second)}, {name(first)}"]
            case Fail(fault, numbers):
                kind = "IndexError" if fault.is_index else "ValueError"
                args = ", ".join([kind, literal(fault.text), self.mask, *map(name, numbers)])
                return [f"rt.fail({args})"]
            case If():
                return self.branch(statement)
            case Loop():
                return self.loop(statement)
        assert_never(statement)

    def assignment(self, variable: Buffer, value: str) -> str:
        name = self.name(variable)
        is_masked = variable in self.lanes.variables and self.mask != "True"
        return (
            f"{name} = np.where({self.mask}, {value}, {name})" if is_masked else f"{name} = {value}"
        )

    def expression(self, node: Node) -> str:
        if access := access_of(node):
            return f"{self.name(node.buffer)}.load({self.place(access)})"
        match node.op:
            case Kind.READ:
                return self.name(node.buffer)
            case Kind.SLICES:
                return "np.int64(slices)"
            case Kind.UNIFORM:
                return f"{dtype_text(node.type)}(scalars[{self.scalars[node]}])"
            case Kind.WHERE:
                template = (
                    "np.where(a, b, c)" if self.lanes.differs(node.args[0]) else "b if a else c"
                )
            case Kind.CAST:
                template = f"a.astype({dtype_text(node.type)})"
            case Kind.NARROW:
                template = f'rt.narrow(a, "{node.value}")'
            case _:
                assert isinstance(node.op, Function)
                is_reflexive = node.op in COMPARISONS and node.args[0] is node.args[1]
                template = f"np.{node.op.name}(a, b)" if is_reflexive else node.op.numpy
        args = (ast.Name(self.name(arg)) for arg in node.args)
        return ast.unparse(filled(template, *args)).replace("'", '"')

    def sole_test(self, block: Block) -> If | None:
        """The `if` that is all of a block, if it can join the one around it."""
        match block:
            case [If(condition, _, []) as inner] if not self.lanes.differs(condition):
                return inner
        return None

    def branch(self, statement: If) -> list[str]:
        condition, active, found = self.name(statement.condition), self.mask, []
        if not self.lanes.differs(statement.condition):
            while not statement.otherwise and (inner := self.sole_test(statement.then)):
                condition, statement = f"{condition} and {self.name(inner.condition)}", inner
            found = suite(f"if {condition}:", self.block(statement.then))
            return found + (
                suite("else:", self.block(statement.otherwise)) if statement.otherwise else []
            )
        for sign, side in ("", statement.then), ("~", statement.otherwise):
            if side:
                with self.masked() as mask:
                    found.append(f"{mask} = {active} & {sign}{condition}")
                    found += suite(f"if {mask}.any():", self.block(side))
        return found

    def loop(self, loop: Loop) -> list[str]:
        counter, extent = self.name(loop.counter), self.name(loop.extent)
        self.slice = counter if is_over_slices(loop) else self.slice
        ends, order = (
            [*map(self.name, loop.window)] or [extent],
            ", is_reversed=True" * loop.is_reversed,
        )
        if loop.simd:
            self.lanes = Lanes(loop)
            body = self.steps(loop)
            if any(re.search(r"\blanes\b", line) for line in body):
                body.insert(0, f"lanes = np.arange(len({counter}))")
            together = (
                _FEW_TOGETHER if self.lanes.arrays - {*self.lanes.short_ports} else _MANY_TOGETHER
            )
            found = suite(
                f"for {counter} in rt.steps({', '.join(ends)}, together={together}):", body
            )
            self.lanes = Lanes()
        elif self.lanes.parts_ways(loop):
            found = self.until_all_end(loop, ends, order)
        else:
            body = self.steps(loop) + (
                suite(f"if {self.name(loop.until)}:", ["break"]) if loop.until else []
            )
            found = suite(f"for {counter} in rt.steps({', '.join(ends)}{order}):", body)
        if not re.search(rf"\b{counter}\b", "\n".join(found[1:])):
            found[0] = found[0].replace(counter, "_", 1)
        for total in loop.totals:
            variable, dtype = self.name(total.variable), total.operand.type
            start = builder.identity(self.graph, total.reduction, _total_type(total.operand))
            found.insert(0, f"{variable} = {self.name(start)}")
            found.append(f"{variable} = {variable}.astype({dtype_text(dtype)})")
        return found

    def until_all_end(self, loop: Loop, ends: Sequence[str], order: str) -> list[str]:
        """A loop whose steps differ from lane to lane."""
        counter, active = self.name(loop.counter), self.mask
        tests = [*(f"({first} <= {counter})" for first in ends[:-1]), f"({counter} < {ends[-1]})"]
        head = f"for {counter} in rt.steps({', '.join(ends)}, mask={active}{order}):"
        with self.masked() as mask:
            body = [
                f"{mask} = {' & '.join([mask if loop.until else active, *tests])}",
                *suite(f"if not {mask}.any():", ["break" if loop.until else "continue"]),
                *self.steps(loop),
            ]
        if not loop.until:
            return suite(head, body)
        return [
            f"{mask} = {active}",
            *suite(head, [*body, f"{mask} = {mask} & ~{self.name(loop.until)}"]),
        ]

    def steps(self, loop: Loop) -> list[str]:
        lines = self.block(loop.body)
        for total in loop.totals:
            step, value = f"np.{total.reduction.step}", self.name(total.operand)
            if loop.simd:
                values = f"np.broadcast_to({value}, {self.name(loop.counter)}.shape)"
                dtype = f", dtype={dtype_text(_total_type(total.operand))}" * total.reduction.widens
                value = f"{step}.reduce({values}{dtype})"
            lines.append(
                self.assignment(total.variable, f"{step}({self.name(total.variable)}, {value})")
            )
        return lines


def _total_type(operand: Node) -> str:
    return "float64" if operand.type_kind == "f" else operand.type
