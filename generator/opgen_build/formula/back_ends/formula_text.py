"""Nodes written back in the formula language, for people to read."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import assert_never

from ... import limits
from ...python_text import filled
from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.expressions import evaluate
from ..ir.functions import Function, Reduction
from ..ir.graph import Graph, Level, Node, reachable, rewrite
from ..ir.kinds import Kind

_LONGEST = 50  # characters; a longer operand gets a line of its own
_MOST_QUOTED = 20  # nodes
_PUBLIC_NAMES = {
    "_peak": "max",
    "_any": "max",
    "_some": "max",
    "_least": "min",
    "_ldexp": "ldexp",
    "_int": "int",
    "_complex": "complex",
}
_ON_HOST = {"1 if a is None else a": "a", "a is None": "raises(a)", "len(a) if b else 0": "len(a)"}
# For a reduction of a row whose elements are all `a`; `b` is its length.
_OF_CONSTANT_ROW = {fn.SUM: "b * a", fn.PROD: "a ** b"}


def readable(graph: Graph, roots: Sequence[Node], cotangents: Collection[str]) -> list[Node]:
    """The roots, simplified for display.

    Nodes that only the compiler needs are removed, and every cotangent counts as given.
    """

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.op in (Kind.RULE, Kind.NARROW):
            return args[0]
        if isinstance(node.op, Function) and node.op.shown:
            return evaluate(graph, node.op.shown, **dict(zip("ab", args, strict=False)))
        if node.op is Kind.UNIFORM and args[0].op is Kind.GIVEN and args[0].value in cotangents:
            return graph.const(True, "bool")
        if node.op is Kind.WHERE and args[0].op is Kind.CONST:
            return args[1] if args[0].value else args[2]
        if node.op in (fn.LOGICAL_AND, fn.LOGICAL_OR):
            for known, other in args, args[::-1]:
                if known.op is Kind.CONST:
                    return known if known.value == (node.op is fn.LOGICAL_OR) else other
        return graph.with_args(node, args)

    return rewrite(roots, rebuild)


class FormulaWriter:
    """Writes nodes as the assignments of a formula.

    `names` has the nodes that are written as a name. Temporaries avoid the names in `taken`.
    """

    def __init__(self, graph: Graph, names: Mapping[Node, str], taken: Collection[str]) -> None:
        self.graph, self.names = graph, names
        self.fresh = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)
        self.values: dict[Node, ast.expr] = {}
        self.rows: set[Node] = set()  # the nodes whose text varies along the core dimension

    def assignments(self, targets: Mapping[str, Node]) -> str:
        roots = list(targets.values())
        size = [self.graph.size] if self.graph.size else []
        order = reachable(size) + reachable(roots, self.names.__contains__)
        inner = (node for node in set(order) if node not in self.names)
        uses = Counter([*roots, *(arg for node in inner for arg in node.args)])
        lines = []
        for node in dict.fromkeys(order):
            is_source = node in self.names or node.op in (Kind.INPUT, Kind.POSITION)
            if node.level == Level.ROW and (is_source or not self.rows.isdisjoint(node.args)):
                self.rows.add(node)
            value = ast.Name(self.names[node]) if node in self.names else self.spelled(node)
            text = ast.unparse(value)
            is_compound = (not isinstance(value, ast.Name) and " " in text) or "(" in text
            is_shared = uses[node] > 1 and is_compound and node.op is not Kind.GIVEN
            if is_shared or (len(text) > _LONGEST and is_compound and node not in roots):
                value = ast.Name(next(self.fresh))
                lines.append(f"{value.id} = {text}")
            self.values[node] = value
        lines += [f"{name} = {ast.unparse(self.values[n])}" for name, n in targets.items()]
        return "\n".join(lines)

    def spelled(self, node: Node) -> ast.expr:
        args = [self.values[arg] for arg in node.args]
        match node.op:
            case Reduction(c=name) if args[1:]:
                index = ast.Name(self.index_name(node.number))
                over = ast.comprehension(index, filled("range(a)", args[1]), [], 0)
                return ast.Call(ast.Name(name), [ast.GeneratorExp(args[0], [over])], [])
            case Reduction() if node.args[0] not in self.rows:
                assert self.graph.size is not None
                template = _OF_CONSTANT_ROW.get(node.op, "a")
                args.append(self.values[self.graph.size])
            case Function() if node.op is fn.DIVIDE and (row := self.summed_for_mean(*args)):
                template, args = "mean(a)", [row]
            case Function(python=template) if template and node.op is not fn.INVERT:
                template = "a ** b" if node.op is fn.REAL_POWER else template
            case Function(name) | Reduction(name):
                return ast.Call(ast.Name(_PUBLIC_NAMES.get(name, name)), args, [])
            case Kind.LITERAL | Kind.CONST:
                template = repr(node.value)
            case Kind.NAME | Kind.INPUT:
                return ast.Name(str(node.value))
            case Kind.SLICES:
                template = "slices"
            case Kind.GIVEN:
                template, args = "a is not None", [ast.Name(str(node.value))]
            case Kind.WHERE:
                template = "b if a else c"
            case Kind.POSITION if node.number or node.args[0] is not self.graph.size:
                return ast.Name(self.index_name(node.number))
            case Kind.POSITION:
                template = "arange(a)"
            case Kind.READ:
                return self.element(node.buffer, args[: len(args) // 2])
            case Kind.PYTHON:
                template = _ON_HOST.get(str(node.value), str(node.value).removeprefix("bool"))
            case Kind.CAST:
                template = _conversion(node.args[0].type_kind, node.type_kind)
            case Kind.UNIFORM | Kind.SPREAD | Kind.NARROW | Kind.RULE:
                template = "a"  # implicit in the formula language
            case Kind.REQUIRE | Kind.ATTEMPT | Kind.REFUSAL | Kind.CHECKED:
                template = "a"  # errors are left out
            case _:
                assert_never(node.op)
        return filled(template, *args)

    def index_name(self, number: int) -> str:
        return self.graph.counter_names.get(number) or f"i{number}"

    def name(self, buffer: Buffer) -> str:
        return buffer.name

    def element(self, buffer: Buffer, indices: Sequence[ast.expr]) -> ast.expr:
        name = ast.Name(self.name(buffer))
        index = indices[0] if len(indices) == 1 else ast.Tuple([*indices])
        return ast.Subscript(name, index) if indices else name

    def summed_for_mean(self, total: ast.expr, count: ast.expr) -> ast.expr | None:
        match total:
            case ast.Call(ast.Name("sum"), [row]) if self.graph.size:
                return row if count is self.values.get(self.graph.size) else None
        return None


def size_text(graph: Graph, size: Node, in_full: bool = False) -> str:
    """A size in a few words, for a message. `in_full`, it may be as long as a spec allows."""
    writer, nodes = FormulaWriter(graph, {}, ()), reachable([size])
    if len(nodes) > (limits.EXPRESSION_DEPTH if in_full else _MOST_QUOTED):
        return "(a computed size)"
    for node in nodes:
        writer.rows.add(node)
        writer.values[node] = writer.spelled(node)
    return ast.unparse(writer.values[size]).replace("maximum(", "max(").replace("minimum(", "min(")


def _conversion(source: str, target: str) -> str:
    """The template for a cast between two dtype kinds, given as NumPy's letters."""
    if target == "b":
        return "a != 0"
    if source == "b":
        return "1.0 if a else 0.0" if target == "f" else "1 if a else 0"
    return "trunc(a)" if source == "f" and target in "iu" else "a"
