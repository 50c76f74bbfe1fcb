"""Writes a node as a C statement, with the types and macros of opgen_vector.h."""

from __future__ import annotations

import math
import string
from collections.abc import Mapping, Sequence
from typing import assert_never

from ..ir.functions import Function, Reduction
from ..ir.graph import Level, Node, itemsize, kind_of
from ..ir.kinds import Kind

_PLAIN = string.ascii_letters + string.digits + " ,._<>=![]+-"
# What fills the placeholders of a function's C form.
_ON_VECTORS = {"test": "OG_TEST", "each": "OG_LANEWISE", "j": "[j]"}


def c_type(dtype: str) -> str:
    special = {"bool": "uint8_t", "float32": "float", "float64": "double"}
    return special.get(dtype, f"{dtype}_t")


def c_constant(node: Node) -> str:
    value = node.value
    if isinstance(value, float):
        if math.isnan(value):
            return "NAN"
        return repr(value).replace("inf", "INFINITY")
    assert isinstance(value, int)
    return "INT64_MIN" if value == -(2**63) else f"{value:d}{'u' if value >= 2**63 else ''}"


def c_text(value: object) -> str:
    """A C string literal.

    The text may come from a spec, so all but plain characters are escaped.
    """
    chars = (chr(b) if chr(b) in _PLAIN else f"\\{b:03o}" for b in str(value).encode())
    return f'"{"".join(chars)}"'


def _conversion(operand: Node, dtype: str, name: str) -> str:
    if dtype == "bool":
        return f"OG_TEST({name} != 0)"
    if operand.type_kind == "b":
        name = f"-{name}"
    elif operand.type_kind == "f" and not dtype.startswith("float"):
        return f"OG_TRUNCATED({dtype}, {operand.type}, {name})"
    if dtype.startswith("float") and itemsize(operand.type) < 4:
        name = f"OG_AS_INT32({name})"  # no instruction takes a narrower one to a float
    return f"OG_CONVERTED({dtype}, {name})"


def _suffix(dtype: str) -> str:
    return "f" if dtype == "float32" else ""


def reduction_definition(op: Reduction, dtype: str) -> str:
    return f"OG_{op.c.upper()}_{kind_of(dtype).replace('u', 'i')}({dtype}, {c_type(dtype)})"


def definitions(nodes: Sequence[Node]) -> set[str]:
    """The lines that define the vector functions and reductions among `nodes`."""
    lines = set()
    for node in nodes:
        if isinstance(node.op, Reduction):
            lines.add(reduction_definition(node.op, node.type))
        elif isinstance(node.op, Function) and node.op.family and node.type_kind == "f":
            lines.add(f"#define OG_WITH_{node.op.family.upper()} 1")
    return lines


def form_of(node: Node) -> str:
    if node.on_bits:
        operator, number = node.on_bits
        return f"{{a}} {operator} ({c_type(node.type)}){number}"
    forms = node.function.c
    return next(forms[kinds] for kinds in forms if node.args[0].type_kind in kinds)


def filled_form(node: Node, form: str, args: Sequence[str], mode: Mapping[str, str]) -> str:
    dtype = node.args[0].type
    return form.format(**dict(zip("abc", args, strict=False)), t=dtype, f=_suffix(dtype), **mode)


def on_vectors(node: Node, args: Sequence[str]) -> str:
    """A function, a choice or a conversion, for operands that are vectors."""
    match node.op:
        case Kind.CAST:
            return _conversion(node.args[0], node.type, args[0])
        case Kind.NARROW:
            return f"OG_LANEWISE({node.type}, og_round_{node.value}({args[0]}[j]))"
        case Kind.WHERE:
            return f"og_where_{node.type}({', '.join(args)})"
    return filled_form(node, form_of(node), args, _ON_VECTORS)


class Values:
    """The C variable name and the C expression of each node of one kernel."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.names = {node: f"v{index}" for index, node in enumerate(nodes)}
        uniforms = (node for node in nodes if node.op is Kind.UNIFORM)
        self.scalars = {node: index for index, node in enumerate(uniforms)}

    def declared(self, node: Node, value: str) -> str:
        return f"const og_{node.type} {self.names[node]} = {value};"

    def computed(self, node: Node, across_rows: bool) -> list[str]:
        if node.op is Kind.POSITION and across_rows:
            return [self.declared(node, "og_splat_int64(position)")]
        lines = [self.declared(node, self.expression(node))]
        if node.op is Kind.REFUSAL:
            lines.append(
                f"if (og_any({self.names[node.args[1]]})) return {c_text(str(node.value)[:1000])};"
            )
        return lines

    def expression(self, node: Node) -> str:
        args = [self.names[arg] for arg in node.args if arg.level > Level.HOST]
        match node.op:
            case Kind.CONST:
                return f"og_splat_{node.type}({c_constant(node)})"
            case Kind.UNIFORM:
                member = "real" if node.type_kind == "f" else "whole"
                return f"og_splat_{node.type}(tile->scalars[{self.scalars[node]}].{member})"
            case Kind.POSITION:
                return "og_positions(tile->start + i, lanes)"
            case Kind.SPREAD | Kind.REFUSAL:
                return args[0]
            case Kind.CAST | Kind.NARROW | Kind.WHERE | Function():
                return on_vectors(node, args)
            case Kind.INPUT | Kind.READ | Kind.SLICES | Kind.CHECKED | Kind.RULE | Reduction():
                raise AssertionError(f"a stage loads or leaves out {node.op.name}")
            case Kind.LITERAL | Kind.NAME | Kind.GIVEN | Kind.PYTHON | Kind.REQUIRE | Kind.ATTEMPT:
                raise AssertionError(f"Python computes {node.op.name}")
        assert_never(node.op)
