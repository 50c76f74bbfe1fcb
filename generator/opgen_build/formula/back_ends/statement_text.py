"""Statements written back in the formula language, for people to read."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import assert_never

from ...python_text import filled, suite
from ..ir import builder
from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.functions import Reduction
from ..ir.graph import Graph, Node, reachable, rewrite
from ..ir.indices import term_at
from ..ir.kinds import Kind
from ..ir.sizes import is_known
from ..ir.statements import (
    ENDLESS,
    Allocate,
    Block,
    Fail,
    If,
    Let,
    Loop,
    Statement,
    Store,
    Swap,
    rewritten,
    whole_store,
    written,
)
from .formula_text import FormulaWriter, readable

_LONGEST = 60  # characters; a longer operand gets a line of its own
_MOST_INLINE = 14  # nodes in the term of a generator; a longer one is written as a loop
_UNSEEN = (fn.WIDE, fn.ROUNDED, fn.STOP, fn.INSIDE)


def statements_text(
    graph: Graph, block: Block, names: Mapping[Buffer, str], taken: Collection[str]
) -> str:
    """`names` has those of the ports, and no temporary gets one that is `taken`."""
    block = rewritten(block, partial(rewrite, rebuild=partial(_plain, graph)))
    block = rewritten(block, partial(readable, graph, cotangents=()))
    return "\n".join(_Writer(graph, names, taken).block(block, {}))


def _plain(graph: Graph, node: Node, args: Sequence[Node]) -> Node:
    """The node without what only the compiler needs."""
    if node.op in _UNSEEN:
        return args[0]
    if node.op is fn.NONZERO:
        return graph.const(True, "bool")
    if node.op is fn.ADD and (amount := _negated(graph, args[1])):
        return graph.node(fn.SUBTRACT, (args[0], amount), node.type, node.level)
    public = {fn.WIDE_LOG: fn.LOG, fn.RATIO: fn.DIVIDE}.get(node.op, node.op)  # type: ignore[arg-type]
    return graph.node(public, args, node.type, node.level, node.value)


def _negated(graph: Graph, node: Node) -> Node | None:
    """What an integer is minus of, if it is written so."""
    node = node.args[0] if node.op is Kind.UNIFORM else node
    if node.op in (Kind.CONST, Kind.LITERAL) and type(node.value) is int and node.value < 0:
        return graph.literal(-node.value)
    return node.args[1] if node.op is fn.MULTIPLY and is_known(node.args[0], -1) else None


class _Writer(FormulaWriter):
    def __init__(self, graph: Graph, ports: Mapping[Buffer, str], taken: Collection[str]) -> None:
        super().__init__(graph, {}, taken)
        self.buffers, self.taken = dict(ports), {*taken, *ports.values(), "t"}
        self.indices: dict[int, str] = {}  # of the open loops and generators

    def unused(self, stem: str) -> str:
        names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(1)))
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name

    def name(self, buffer: Buffer) -> str:
        if buffer not in self.buffers:
            self.buffers[buffer] = self.unused(buffer.name.replace(" ", "_").replace(".", "_"))
        return self.buffers[buffer]

    def spelled(self, node: Node) -> ast.expr:
        is_cut = node.op is Kind.CAST and node.args[0].type_kind == "f" and node.type_kind in "iu"
        return filled("int(a)", self.values[node.args[0]]) if is_cut else super().spelled(node)

    def index_name(self, number: int) -> str:
        return self.indices[number]

    def open(self, counter: Node) -> str:
        busy, own = {*self.indices.values(), *self.taken}, self.graph.counter_names[counter.number]
        names = itertools.chain([own], "ijkpq", (f"i{number}" for number in itertools.count(1)))
        self.indices[counter.number] = next(n for n in names if n.isidentifier() and n not in busy)
        return self.indices[counter.number]

    def trees(
        self, roots: Sequence[Node], known: dict[Node, ast.expr], lines: list[str] | None
    ) -> list[ast.expr]:
        """The roots as expressions. Any `lines` get assignments of what is shared or long."""

        def is_leaf(node: Node) -> bool:
            return node in known or isinstance(node.op, Reduction) or node.op is Kind.POSITION

        order, values = reachable(roots, is_leaf), dict(known)
        uses = Counter([*roots, *(a for n in order if not is_leaf(n) for a in _shown_args(n))])
        for node in (node for node in order if node not in known):
            if isinstance(node.op, Reduction):
                value = self.reduction(node, known, lines)
                values |= known
            elif node.op is Kind.POSITION:
                value = ast.Name(self.index_name(node.number))
            else:
                self.values = values
                value = self.spelled(node)
            text, is_float = ast.unparse(value), node.is_inexact
            is_compound = "(" in text or (" " in text and node.op is not Kind.READ)
            is_shared = uses[node] > 1 and is_compound and (is_float or len(text) > 20)
            is_long = len(text) > _LONGEST and node not in roots and uses[node]
            if lines is not None and (is_shared or is_long):
                value = self.named(node, value, known, lines)
            values[node] = value
        return [values[root] for root in roots]

    def named(
        self, node: Node, value: ast.expr, known: dict[Node, ast.expr], lines: list[str]
    ) -> ast.expr:
        if node not in known:
            lines.append(f"{(name := self.unused('t'))} = {ast.unparse(value)}")
            known[node] = ast.Name(name)
        return known[node]

    def texts(
        self, roots: Sequence[Node], known: dict[Node, ast.expr], lines: list[str]
    ) -> list[str]:
        return [*map(ast.unparse, self.trees(roots, known, lines))]

    def reduction(
        self, node: Node, known: dict[Node, ast.expr], lines: list[str] | None
    ) -> ast.expr:
        graph, op, counter = self.graph, node.reduction, self.graph.counter(node.args[1])
        [extent], term = self.trees(node.args[1:], known, lines), term_at(graph, node, counter)
        if lines is not None:  # the reductions inside that all steps share come first
            inner = reachable([term], lambda each: each in known or isinstance(each.op, Reduction))
            for each in inner:
                if isinstance(each.op, Reduction) and counter.number not in each.indices:
                    self.named(each, self.trees([each], known, lines)[0], known, lines)
        head = f"for {self.open(counter)} in range({ast.unparse(extent)})"
        parts = reachable([term], lambda each: each in known or each.op is Kind.READ)
        is_nested = any(isinstance(each.op, Reduction) and each not in known for each in parts)
        if lines is None or (len(parts) <= _MOST_INLINE and not is_nested):
            [item] = self.trees([term], dict(known), None)
            total = ast.Name(f"{op.c}({ast.unparse(item)} {head})")
        else:
            total, body = ast.Name(self.unused("t")), list[str]()
            [item_text], start = (
                self.texts([term], dict(known), body),
                builder.identity(graph, op, node.type),
            )
            step = {"sum": "+= {1}", "prod": "*= {1}"}.get(op.c, f"= {op.c}({{0}}, {{1}})")
            body.append(f"{total.id} {step.format(total.id, item_text)}")
            lines += [f"{total.id} = {start.value}", *suite(f"{head}:", body)]
            known[node] = total
        del self.indices[counter.number]
        return total

    def block(self, block: Block, outer: Mapping[Node, ast.expr]) -> list[str]:
        lines, known = list[str](), dict(outer)
        for statement in block:
            changed = written([statement])
            if isinstance(statement, Loop):  # whose later steps see what the first has written
                known = _unchanged(known, changed)
            self.statement(statement, known, lines)
            known = _unchanged(known, changed)
        return lines

    def statement(
        self, statement: Statement, known: dict[Node, ast.expr], lines: list[str]
    ) -> None:
        match statement:
            case Allocate(buffer, shape) if shape:
                size = ", ".join(self.texts(shape, known, lines))
                dtype = f", {buffer.type}" * (buffer.type != self.graph.real)
                lines.append(
                    f"{self.name(buffer)} = zeros({f'({size})' if shape[1:] else size}{dtype})"
                )
            case Allocate() | Let() | Fail():
                pass
            case Store(buffer, value, indices, _, adds):
                tree, *place = self.trees([value, *indices], known, lines)
                target = ast.unparse(self.element(buffer, place))
                lines.append(f"{target} {'+' * adds}= {ast.unparse(tree)}")
            case Swap(first, second):
                a, b = self.name(first), self.name(second)
                lines.append(f"{a}, {b} = {b}, {a}")
            case If(condition, then, otherwise):
                if statement.is_rare:
                    return
                [test] = self.texts([condition], known, lines)
                inside = self.block(then, known)
                lines += inside if is_known(condition, True) else suite(f"if {test}:", inside)
                lines += suite("else:", self.block(otherwise, known)) if otherwise else []
            case Loop():
                self.loop(statement, known, lines)
            case _:
                assert_never(statement)

    def loop(self, loop: Loop, known: dict[Node, ast.expr], lines: list[str]) -> None:
        if line := self.whole_assignment(loop):
            return lines.append(line)
        steps = f"range({', '.join(self.texts(loop.window or [loop.extent], known, lines))})"
        steps = f"reversed({steps})" if loop.is_reversed else steps.replace(str(ENDLESS), "2**62")
        head, body = f"for {self.open(loop.counter)} in {steps}:", self.block(loop.body, known)
        if loop.until:
            [test] = self.texts([loop.until], {}, body)
            body += suite(f"if {test}:", ["break"])
        del self.indices[loop.counter.number]
        return lines.extend(suite(head, body))

    def whole_assignment(self, loop: Loop) -> str:
        """One line for loops that fill an array with a number, or copy or add another to it."""
        if not (store := whole_store(loop)):
            return ""
        value, start = store.value, f"{self.name(store.buffer)}[:] {'+' * store.adds}= "
        if value.op is Kind.READ and value.place == (store.indices, store.shape):
            return start + self.name(value.buffer)
        return start + repr(value.value) if value.op is Kind.CONST else ""


def _unchanged(known: Mapping[Node, ast.expr], changed: set[Buffer]) -> dict[Node, ast.expr]:
    return {n: v for n, v in known.items() if changed.isdisjoint(b for b, _ in n.reads)}


def _shown_args(node: Node) -> Sequence[Node]:
    return node.place[0] if node.op is Kind.READ else node.args
