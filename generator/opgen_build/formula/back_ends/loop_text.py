"""Prints the loop IR for people to read, in a notation close to Python."""

from __future__ import annotations

import ast
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import assert_never

from ...python_text import suite
from ..ir.buffers import Buffer
from ..ir.graph import Level, Node, Program
from ..ir.kinds import Kind
from ..ir.statements import (
    ENDLESS,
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
    operands,
    walk,
)
from ..scheduling.stages import schedule
from ..stability.expansion import expanded
from .formula_text import FormulaWriter, size_text

_LONGEST = 50  # characters; a longer value gets a line of its own


def loops_text(program: LoopProgram) -> str:
    return "\n".join(_Printer(program).block(program.body))


def sweeps_text(program: Program, row_outputs: set[str], taken: Collection[str]) -> str:
    """The loops of a formula in the row form. The engine shares long rows among threads too."""
    graph, names, taken = program.graph, dict[Node, str](), {*taken, *program.outputs}
    outputs = dict(zip(program.outputs, expanded(graph, [*program.outputs.values()]), strict=True))
    stages = schedule(replace(program, outputs=outputs), row_outputs)
    lines = [f"for slice in range(slices):{_how_it_runs(not graph.size, True)}"]
    for stage in stages:
        kept = {node: f"t_{len(names) + at}" for at, node in enumerate(stage.totals + stage.keeps)}
        targets = {name: node for node, name in kept.items()} | stage.outputs
        text = FormulaWriter(graph, names, taken).assignments(targets)
        if stage.sweeps and graph.size:
            lines.append(f"    along {size_text(graph, graph.size)}:{_how_it_runs(True, True)}")
        lines.append(textwrap.indent(text, "    " * (1 + stage.sweeps)))
        names = names | kept
    return "\n".join(lines)


def _how_it_runs(simd: bool, threads: bool, more: str = "") -> str:
    ways = " and ".join(["SIMD"] * simd + ["threads"] * threads)
    return f"  # {', '.join(filter(None, [ways, more]))}" if ways or more else ""


class _Printer:
    def __init__(self, program: LoopProgram) -> None:
        self.graph, self.writer = program.graph, FormulaWriter(program.graph, {}, ())
        self.names: dict[Buffer | int, str] = {}
        self.taken = {"slices", *(port.name for port in program.ports)}
        self.names |= {port: port.name for port in program.ports}
        self.uses = Counter[Node]()  # beyond the first
        for statement in walk(program.body):
            item = statement.node if isinstance(statement, Let) else statement
            used = item.args if isinstance(item, Node) else operands(item)
            self.uses.update(used[:-2] if access_of(item) else used)
            self.uses.subtract([item] if isinstance(item, Node) else [])

    def name(self, key: Buffer | int, wanted: str) -> str:
        if key not in self.names:
            stem = name = wanted.replace(" ", "_")
            while name in self.taken or name in ("t", "i_"):
                name = f"{stem.rstrip('_')}{len(self.taken)}" if name == stem else f"{name}_"
            self.taken.add(name)
            self.names[key] = name
        return self.names[key]

    def tree(self, node: Node) -> ast.expr:
        if node.op is Kind.POSITION:
            return ast.Name(
                self.name(node.number, self.graph.counter_names.get(node.number) or "i_")
            )
        return self.writer.spelled(node) if node.op is Kind.CONST else self.writer.values[node]

    def text(self, node: Node) -> str:
        return ast.unparse(self.tree(node))

    def element(self, item: Node | Store) -> str:
        name, access = self.name(item.buffer, item.buffer.name), access_of(item)
        if not access or not item.buffer.rank:
            return name
        return f"{name}[{self.text(access.offset)}{'' if access.is_proved else '?'}]"

    def block(self, block: Block) -> Iterator[str]:
        for statement in block:
            yield from self.statement(statement)

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case Let(node):
                return self.let(node)
            case Allocate(buffer, shape):
                sizes = " * ".join(f"({s})" if " " in s else s for s in map(self.text, shape))
                return (
                    [f"{self.name(buffer, buffer.name)} = empty({sizes}, {buffer.type})"]
                    if shape
                    else []
                )
            case Store(_, value):
                return [f"{self.element(statement)} {'+' * statement.adds}= {self.text(value)}"]
            case Swap(first, second):
                return [f"swap({self.name(first, first.name)}, {self.name(second, second.name)})"]
            case Fail(fault):
                return [f"raise {'IndexError' if fault.is_index else 'ValueError'}"]
            case If(condition, then, otherwise):
                if statement.is_rare:
                    return [f"check(not ({self.text(condition)}))"]
                other = suite("else:", self.block(otherwise)) if otherwise else []
                return suite(f"if {self.text(condition)}:", self.block(then)) + other
            case Loop():
                return self.loop(statement)
        assert_never(statement)

    def let(self, node: Node) -> list[str]:
        values = self.writer.values
        if node.op is Kind.UNIFORM:
            values[node] = ast.Name(
                f"({t})" if " " in (t := size_text(self.graph, node.args[0])) else t
            )
            return []
        if node.op is Kind.READ:
            value: ast.expr = ast.Name(self.element(node))
        else:
            values |= {arg: self.tree(arg) for arg in node.args if arg.level > Level.HOST}
            value = self.writer.spelled(node)
        text, values[node] = ast.unparse(value), value
        # What a statement can change is read where it stands.
        is_stable = node.op is not Kind.READ or not node.reads or node.buffer.name == "t"
        if is_stable and (text.isidentifier() or (self.uses[node] < 1 and len(text) < _LONGEST)):
            return []
        values[node] = ast.Name(self.name(-node.id, "t"))
        return [f"{self.text(node)} = {text}"]

    def loop(self, loop: Loop) -> list[str]:
        # Parsing them again drops the brackets around each.
        ends = (ast.unparse(ast.parse(self.text(end))) for end in loop.window or [loop.extent])
        steps = f"range({', '.join(ends)})"
        steps = f"reversed({steps})" if loop.is_reversed else steps
        is_endless = loop.extent.op is Kind.CONST and loop.extent.value == ENDLESS
        head = f"for {self.text(loop.counter)} in {steps}:"
        head = "while True:" if is_endless and not loop.window else head
        body = [*self.block(loop.body)]
        for total in loop.totals:
            name = self.name(total.variable, total.variable.name)
            body.append(f"{name} = {total.reduction.c} of {self.text(total.operand)}")
        if loop.until:
            body.append(f"if {self.text(loop.until)}: break")
        is_shared = bool(loop.work) or loop.extent.op is Kind.SLICES
        together = f"{loop.together} {'vectors' if loop.simd else 'steps'} at once"
        how = _how_it_runs(loop.simd, is_shared, together * (loop.together > 1))
        return suite(head + how, body)
