"""Writes statements as a Python function, the array form.

The function's first parameter, `f`, is the runtime's `Frame` (in _bridges/devices/array_form/). The
body of a loop or a branch is a function too, since JAX needs one for its loops.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import assert_never

from ....python_text import literal, suite
from ...ir import builder
from ...ir import functions as fn
from ...ir.buffers import Buffer
from ...ir.functions import Function, Reduction
from ...ir.graph import Node, Program, reachable
from ...ir.kinds import Kind
from ...ir.sizes import Sizes
from ...ir.statements import (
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
    declared,
    product_in,
    written,
)
from ..numpy_code import PythonFunction, dtype_text, emit_scalars
from .preparing import prepared

_LONGEST = 72  # characters; a longer value gets a line of its own
_LOCAL = re.compile(r"\bv\d+\b")


def emit_array_form(
    program: LoopProgram, parameters: Sequence[str]
) -> tuple[PythonFunction, PythonFunction]:
    """A function of the `parameters` for the scalars, and one of `f`, those and the ports."""
    program = prepared(program)
    writer = _Writer(program)
    ports = [*map(writer.name, program.ports)]
    lines = _compacted(writer.block(program.body, _Scope()) or ["pass"])
    on_host = Program(program.graph, {}, {}, program.checks)
    return (
        emit_scalars(on_host, [*writer.scalars], parameters),
        PythonFunction(("f", "scalars", *ports), lines, is_typed=False),
    )


@dataclass
class _Scope:
    """What has a name at one place in the text."""

    indices: dict[int, str] = field(default_factory=dict)
    # By the node and the names of its indices, since reductions share their numbers.
    values: dict[tuple[Node, tuple[str, ...]], str] = field(default_factory=dict)
    spans: dict[tuple[int, str], str] = field(default_factory=dict)  # by number and extent

    def key(self, node: Node) -> tuple[Node, tuple[str, ...]]:
        return node, tuple(self.indices.get(number, "") for number in sorted(node.indices))

    def inner(self) -> _Scope:
        return _Scope(dict(self.indices), dict(self.values), dict(self.spans))

    def forget(self, changed: set[Buffer]) -> None:
        for key in [key for key in self.values if any(b in changed for b, _ in key[0].reads)]:
            del self.values[key]


def _is_leaf(node: Node) -> bool:
    own = Kind.CONST, Kind.UNIFORM, Kind.POSITION, Kind.READ
    return node.op in own or isinstance(node.op, Reduction)


def _callable(function: Function) -> str:
    """NumPy's ufunc itself where there is one, since the frame knows what some do to integers."""
    names = ", ".join("abc"[: function.arity])
    if found := re.fullmatch(rf"([\w.]+)\({names}\)", function.numpy):
        return found[1]
    is_operator = re.fullmatch(r"\Wa|a \W+ b", function.numpy)
    return f"np.{function.name}" if is_operator else f"(lambda {names}: {function.numpy})"


class _Writer:
    def __init__(self, program: LoopProgram) -> None:
        self.program, self.sizes = program, Sizes(program.graph, program.bounds)
        self.buffers, self.scalars = dict[Buffer, str](), dict[Node, int]()
        self.shapes = dict(program.ports)  # as each buffer was declared
        self.numbers, self.lines = itertools.count(), list[str]()

    def name(self, buffer: Buffer) -> str:
        return self.buffers.setdefault(buffer, f"b{len(self.buffers)}")

    def assigned(self, text: str, stem: str = "v") -> str:
        self.lines.append(f"{(name := f'{stem}{next(self.numbers)}')} = {text}")
        return name

    def block(self, block: Block, scope: _Scope, result: Node | None = None) -> list[str]:
        outer, self.lines = self.lines, []
        for statement in block:
            self.statement(statement, scope)
            scope.forget(written([statement]))
        if result:
            self.lines.append(f"return {self.value(result, scope)}")
        lines, self.lines = self.lines, outer
        return lines

    def statement(self, statement: Statement, scope: _Scope) -> None:
        match statement:
            case Allocate(buffer, shape):
                self.shapes[buffer] = shape
                args = [dtype_text(buffer.type), *self.integers(shape, scope)]
                lines = [f"{self.name(buffer)} = f.new({', '.join(args)})"]
            case Store(buffer, value, indices, shape, adds):
                what = self.term(value, scope) if adds else self.value(value, scope)
                place = self.place(buffer, indices, shape, scope)
                lines = [f"f.{'add' if adds else 'store'}({place}, {what})"]
            case Swap(first, second):
                lines = [f"f.swap({self.name(first)}, {self.name(second)})"]
            case Fail(fault, numbers):
                args = ["IndexError" if fault.is_index else "ValueError", literal(fault.text)]
                args += [*self.integers(numbers, scope), *[str(fault.line)] * bool(fault.line)]
                lines = [f"f.fail({', '.join(args)})"]
            case If(condition, then, otherwise):
                test, lines = self.value(condition, scope), []
                for method, side in ("when", then), ("unless", otherwise):
                    if body := self.block(side, scope.inner()):
                        lines += [f"@f.{method}({test})", *suite("def _():", body)]
            case Loop():
                lines = self.loop(statement, scope)
            case Let():
                raise AssertionError("only the loop IR has Let")
            case _:
                assert_never(statement)
        self.lines += lines

    def loop(self, loop: Loop, scope: _Scope) -> list[str]:
        changed = written(loop.body) - declared(loop.body)
        args = self.integers([loop.extent, *loop.window], scope)
        carried = sorted(changed, key=lambda buffer: buffer.number)
        args.append(f"changes=[{', '.join(map(self.name, carried))}]")
        args += ["at_once=True"] * loop.is_independent + ["backward=True"] * loop.is_reversed
        args += ["may_stop=True"] * bool(loop.until)
        inner, counter = scope.inner(), f"i{next(self.numbers)}"
        inner.forget(changed)
        inner.indices[loop.counter.number] = counter
        body = self.block(loop.body, inner, loop.until)
        return [f"@f.loop({', '.join(args)})", *suite(f"def _({counter}):", body)]

    def place(
        self, buffer: Buffer, indices: Sequence[Node], shape: Sequence[Node], scope: _Scope
    ) -> str:
        """A buffer and indices. An access may see the buffer in a shape of its own."""
        name, declared = self.name(buffer), self.shapes[buffer]
        is_alike = len(shape) == len(declared) and all(map(self.is_same_size, shape, declared))
        if buffer.is_swapped or not is_alike:
            name = f"({name}, [{', '.join(self.integers(shape, scope))}])"
        return f"{name}, [{', '.join(self.integers(indices, scope))}]"

    def is_same_size(self, a: Node, b: Node) -> bool:
        return a is b or self.program.bounds.equal(a, b)

    def integers(self, nodes: Iterable[Node], scope: _Scope) -> list[str]:
        return [self.value(self.sizes.index(node), scope) for node in nodes]

    def value(self, root: Node, scope: _Scope) -> str:
        def is_known(node: Node) -> bool:
            return scope.key(node) in scope.values

        for node in reachable([root], lambda node: _is_leaf(node) or is_known(node)):
            if not is_known(node):
                scope.values[scope.key(node)] = self.made(node, scope)
        return scope.values[scope.key(root)]

    def made(self, node: Node, scope: _Scope) -> str:
        args = [] if _is_leaf(node) else [scope.values[scope.key(arg)] for arg in node.args]
        match node.op:
            case Kind.CONST:
                return f"{dtype_text(node.type)}({literal(node.value)})"
            case Kind.UNIFORM:
                place = self.scalars.setdefault(node, len(self.scalars))
                return f"{dtype_text(node.type)}(scalars[{place}])"
            case Kind.POSITION:
                return scope.indices[node.number]
            case Kind.READ:
                text = f"f.load({self.place(node.buffer, *node.place, scope)})"
            case Kind.WHERE:
                text = f"f.where({', '.join(args)})"
            case Kind.CAST:
                text = f"f.cast({args[0]}, {dtype_text(node.type)})"
            case Kind.NARROW:
                text = f'f.apply(lambda a: rt.narrow(a, "{node.value}"), {args[0]})'
            case Reduction():
                text = self.reduction(node, scope)
            case fn.INSIDE | Kind.RULE:
                return args[0]
            case _:
                text = f"f.apply({_callable(node.function)}, {', '.join(args)})"
        return self.assigned(text)

    def reduction(self, node: Node, scope: _Scope) -> str:
        [extent], op = self.integers(node.args[1:], scope), node.reduction
        if (node.number, extent) not in scope.spans:
            scope.spans[node.number, extent] = self.assigned(f"f.span({extent})", "s")
        span = scope.spans[node.number, extent]
        inner = _Scope({**scope.indices, node.number: f"{span}.index"}, scope.values, scope.spans)
        if op is fn.SUM and not self.program.keeps_order:
            return f"f.sum({span}, {self.term(node.args[0], inner)})"
        start = self.value(builder.identity(self.program.graph, op, node.type), scope)
        options = ", in_order=True" * (op.widens and self.program.keeps_order)
        return (
            f"f.reduce({span}, np.{op.step}, {start}, {self.value(node.args[0], inner)}{options})"
        )

    def term(self, node: Node, scope: _Scope) -> str:
        """What a sum takes in. A product comes as its factors, which may be two matrices."""
        if not (product := product_in(node)):
            return self.value(node, scope)
        factors = ", ".join(self.value(arg, scope) for arg in product.args)
        return factors if product is node else f"{factors}, where={self.value(node.args[0], scope)}"


def _compacted(lines: Sequence[str]) -> tuple[str, ...]:
    """Moves each short value into its only use, if no statement comes between.

    A value with no name is also freed at once.
    """
    uses = Counter(name for line in lines for name in _LOCAL.findall(line))
    found: list[str | None] = []
    movable: dict[str, tuple[int, str]] = {}

    def moved(name: re.Match[str]) -> str:
        if name[0] not in movable:
            return name[0]
        at, text = movable.pop(name[0])
        found[at] = None
        return text

    for line in lines:
        # The text of an error is the user's, and may look like a local.
        line = line if line.lstrip().startswith("f.fail(") else _LOCAL.sub(moved, line)
        name, _, text = line.strip().partition(" = ")
        if not re.fullmatch(r"[vs]\d+", name):
            movable.clear()
        elif uses[name] == 2 and len(text) <= _LONGEST:
            movable[name] = len(found), text
        found.append(line)
    return tuple(line for line in found if line is not None)
