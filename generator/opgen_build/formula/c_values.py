"""A node as a C statement, in the vocabulary of opgen_vector.h."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence

from .functions import FUNCTIONS, REDUCTIONS
from .ir import Level, Node

_PLAIN = string.ascii_letters + string.digits + " ,._<>=![]+-"


def c_type(dtype: str) -> str:
    special = {"bool": "uint8_t", "float32": "float", "float64": "double"}
    return special.get(dtype, f"{dtype}_t")


def _constant(node: Node) -> str:
    value = node.value
    if isinstance(value, float):
        if math.isnan(value):
            return "NAN"
        return repr(value).replace("inf", "INFINITY")
    assert isinstance(value, int)
    return "INT64_MIN" if value == -(2**63) else f"{value:d}{'u' if value >= 2**63 else ''}"


def _text(value: object) -> str:
    """A string literal. The text may come from a spec, so few characters stand for themselves."""
    chars = (chr(b) if chr(b) in _PLAIN else f"\\{b:03o}" for b in str(value).encode()[:1000])
    return f'"{"".join(chars)}"'


def _conversion(operand: Node, dtype: str, name: str) -> str:
    if dtype == "bool":
        return f"OG_TEST({name} != 0)"
    if operand.kind == "b":
        return f"OG_CAST({dtype}, -{name})"
    if operand.kind == "f" and not dtype.startswith("float"):
        return f"OG_LANEWISE({dtype}, og_truncate({name}[j]))"
    return f"OG_CAST({dtype}, {name})"


def _suffix(dtype: str) -> str:
    return "f" if dtype == "float32" else ""


def definitions(nodes: Sequence[Node]) -> set[str]:
    """The lines that define the vector functions and reductions among `nodes`."""
    lines = set()
    for node in nodes:
        if node.op in REDUCTIONS:
            name = f"OG_{REDUCTIONS[node.op].c.upper()}_{node.kind.replace('u', 'i')}"
            lines.add(f"{name}({node.type}, {c_type(node.type)})")
        elif node.op in FUNCTIONS and node.kind == "f" and (libm := FUNCTIONS[node.op].libm):
            function = libm[0] + _suffix(node.type)
            lines.add(f"OG_MATH{len(node.args)}({node.type}, {function}, {libm[1]})")
    return lines


class Values:
    """Names the nodes of one kernel."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.names = {node: f"v{index}" for index, node in enumerate(nodes)}
        uniforms = (node for node in nodes if node.op == "uniform")
        self.scalars = {node: index for index, node in enumerate(uniforms)}

    def declared(self, node: Node, value: str) -> str:
        return f"const og_{node.type} {self.names[node]} = {value};"

    def computed(self, node: Node, across_rows: bool) -> list[str]:
        if node.op == "position" and across_rows:
            return [self.declared(node, "og_splat_int64(position)")]
        lines = [self.declared(node, self.expression(node))]
        if node.op == "refusal":
            lines.append(f"if (og_any({self.names[node.args[1]]})) return {_text(node.value)};")
        return lines

    def operands(self, node: Node) -> dict[str, str]:
        names = dict(zip("abc", (self.names[arg] for arg in node.args), strict=False))
        return {**names, "t": node.args[0].type, "f": _suffix(node.args[0].type)}

    def expression(self, node: Node) -> str:
        args = [self.names[arg] for arg in node.args if arg.level > Level.HOST]
        match node.op:
            case "const":
                return f"og_splat_{node.type}({_constant(node)})"
            case "uniform":
                member = "real" if node.kind == "f" else "whole"
                return f"og_splat_{node.type}(tile->scalars[{self.scalars[node]}].{member})"
            case "position":
                return "og_positions(tile->start + i, lanes)"
            case "spread" | "refusal":
                return args[0]
            case "cast":
                return _conversion(node.args[0], node.type, args[0])
            case "narrow":
                return f"OG_LANEWISE({node.type}, og_round_{node.value}({args[0]}[j]))"
            case "where":
                return f"og_where_{node.type}({', '.join(args)})"
        forms = FUNCTIONS[node.op].c.items()
        form = next(form for kinds, form in forms if node.args[0].kind in kinds)
        return form.format_map(self.operands(node))
