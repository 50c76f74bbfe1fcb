"""A formula's derived gradient, written back in the formula language."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ..diagnostics import Report
from ..formula.backward import Backward, differentiate
from ..formula.derived_ops import cotangent_name
from ..formula.expansion import expanded
from ..formula.functions import FUNCTIONS, REDUCTIONS
from ..formula.ir import Graph, Level, Node, kind_of, reachable, rewrite
from ..formula.lower import lower
from ..python_text import filled
from ..spec.library import Library
from ..spec.model import DtypeRow, OpSpec

_LONGEST = 50  # characters; a longer operand gets a line of its own
_PUBLIC_NAMES = {"_peak": "max", "_any": "max", "_ldexp": "ldexp"}
_OF_CONSTANT_ROW = {"sum": "b * a", "prod": "a ** b"}  # where b is its length


def derived_gradient(op: OpSpec, library: Library) -> str:
    """Text that could be the op's `grad`. It is for the dtype row with the most, widest floats."""
    for row in sorted(op.rows, key=_floatness, reverse=True):
        if backward := differentiate(op, row, lower(op, row, False, library.callees, Report())):
            return _text(op, backward)
    return ""


def _floatness(row: DtypeRow) -> tuple[int, int]:
    return [kind_of(dtype) for dtype in row.inputs].count("f"), row.inputs.count("float64")


def _text(op: OpSpec, backward: Backward) -> str:
    graph, outputs = backward.forward.graph, backward.forward.outputs
    roots = expanded(graph, [*backward.gradients.values(), *outputs.values()])
    roots = _plain(graph, roots, backward.cotangents)
    gradients = dict(zip(backward.gradients, roots, strict=False))
    names = {
        node: name
        for name, node in zip(outputs, roots[len(gradients) :], strict=True)
        if node.args and node.level >= Level.EACH and node.kind == "f" and not op.argument(name)
    }
    for ret in op.returns:
        names[backward.cotangents[cotangent_name(op, ret.name)]] = f"{ret.name}.grad"
    return _Writer(graph, names, {*op.parameters, *outputs}).assignments(gradients)


def _plain(graph: Graph, roots: Sequence[Node], cotangents: Collection[str]) -> list[Node]:
    """Without the marks that only the compiler needs, and with every cotangent given."""

    def rebuild(node: Node, args: list[Node]) -> Node:
        if node.op in ("rule", "narrow"):
            return args[0]
        if node.op == "uniform" and args[0].op == "given" and args[0].value in cotangents:
            return graph.const(True, "bool")
        if node.op == "where" and args[0].op == "const":
            return args[1] if args[0].value else args[2]
        if node.op in ("logical_and", "logical_or"):
            for known, other in args, args[::-1]:
                if known.op == "const":
                    return known if known.value == (node.op == "logical_or") else other
        return graph.with_args(node, args)

    return rewrite(roots, rebuild)


class _Writer:
    def __init__(self, graph: Graph, names: Mapping[Node, str], taken: Collection[str]) -> None:
        self.graph, self.names = graph, names
        self.fresh = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)
        self.values: dict[Node, ast.expr] = {}
        self.rows: set[Node] = set()  # those whose text varies along the core dimension

    def assignments(self, gradients: Mapping[str, Node]) -> str:
        roots = list(gradients.values())
        size = [self.graph.size] if self.graph.size else []
        order = reachable(size) + reachable(roots, self.names.__contains__)
        inner = (node for node in set(order) if node not in self.names)
        uses = Counter([*roots, *(arg for node in inner for arg in node.args)])
        lines = []
        for node in dict.fromkeys(order):
            is_source = node in self.names or node.op in ("input", "position")
            if node.level == Level.ROW and (is_source or not self.rows.isdisjoint(node.args)):
                self.rows.add(node)
            value = ast.Name(self.names[node]) if node in self.names else self.spelled(node)
            text = ast.unparse(value)
            is_compound = (not isinstance(value, ast.Name) and " " in text) or "(" in text
            is_shared = uses[node] > 1 and is_compound and node.op != "given"
            if is_shared or (len(text) > _LONGEST and is_compound and node not in roots):
                value = ast.Name(next(self.fresh))
                lines.append(f"{value.id} = {text}")
            self.values[node] = value
        lines += [f"{name}.grad = {ast.unparse(self.values[n])}" for name, n in gradients.items()]
        return "\n".join(lines)

    def spelled(self, node: Node) -> ast.expr:
        args = [self.values[arg] for arg in node.args]
        name = _PUBLIC_NAMES.get(node.op, node.op)
        if node.op in REDUCTIONS and node.args[0] not in self.rows:
            assert self.graph.size is not None
            return filled(_OF_CONSTANT_ROW.get(name, "a"), *args, self.values[self.graph.size])
        if node.op == "divide" and (row := self.summed_for_mean(*args)):
            return filled("mean(a)", row)
        if node.op in FUNCTIONS and node.op != "invert" and FUNCTIONS[node.op].python:
            return filled(FUNCTIONS[node.op].python, *args)
        if node.op in FUNCTIONS or node.op in REDUCTIONS:
            return ast.Call(ast.Name(name), args, [])
        match node.op:
            case "literal" | "const":
                return filled(repr(node.value))
            case "name" | "input":
                return ast.Name(str(node.value))
            case "given":
                return filled("a is not None", ast.Name(str(node.value)))
        return filled(_template(node), *args)

    def summed_for_mean(self, total: ast.expr, count: ast.expr) -> ast.expr | None:
        match total:
            case ast.Call(ast.Name("sum"), [row]) if self.graph.size:
                return row if count is self.values.get(self.graph.size) else None
        return None


def _template(node: Node) -> str:
    match node.op:
        case "where":
            return "b if a else c"
        case "position":
            return "arange(a)"
        case "python":
            text = str(node.value)
            return "a ** b" if text.endswith("a ** b") else text.removeprefix("bool")
        case "cast" if node.kind == "b":
            return "a != 0"
        case "cast" if node.args[0].kind == "b":
            return "1.0 if a else 0.0" if node.kind == "f" else "1 if a else 0"
        case "cast" if node.args[0].kind == "f" != node.kind:
            return "trunc(a)"
    return "a"  # a conversion that keeps the value, or its repetition along the row
