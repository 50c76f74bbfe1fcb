"""The operations that can raise, and forms of them that give a stand-in instead."""

from __future__ import annotations

from . import functions as fn
from .expressions import evaluate
from .functions import BY_ZERO, Function
from .graph import PY_BOOL, PY_FLOAT, PY_INT, Graph, Level, Node
from .kinds import Kind

_ON_ATTRIBUTES = "{}, computing with its attributes"


def error_of(node: Node) -> str:
    """What goes wrong if the node raises. Empty if it cannot."""
    if node.op is Kind.REQUIRE:
        return f"requires {node.value}"
    if node.op is Kind.UNIFORM and node.type_kind in "iu" and node.args[0].type != PY_BOOL:
        return f"a number meets {node.type} values, and does not fit in that type"
    if is_in_kernel(node):
        is_power = node.op is fn.POWER and node.type_kind == "i"
        is_open = is_power and node.args[1].op is not Kind.CONST
        return "an integer has a negative integer power" if is_open else ""
    if isinstance(node.op, Function) and (raises := node.op.raises):
        by_constant = node.args[-1].op is Kind.LITERAL and node.args[-1].value != 0
        if not (by_constant and raises == BY_ZERO):
            return _ON_ATTRIBUTES.format(raises)
    if node.type_kind == "f" and any(arg.type == PY_INT and arg.args for arg in node.args):
        return _ON_ATTRIBUTES.format("int too large to convert to float")
    return ""


def is_in_kernel(node: Node) -> bool:
    return node.level > Level.HOST and node.op is not Kind.UNIFORM


def attempted(graph: Graph, node: Node) -> tuple[Node, Node]:
    """A form of `node` that gives a stand-in instead of raising, and the condition of failure."""

    def python(template: str, operand: Node, dtype: str) -> Node:
        return graph.node(Kind.PYTHON, (operand,), dtype, Level.HOST, template)

    if is_in_kernel(node):
        names = dict(zip("ab", node.args, strict=True))
        return evaluate(graph, "a ** maximum(b, 0)", **names), evaluate(graph, "b < 0", **names)
    host = node
    if node.op is Kind.UNIFORM:
        whole = f"rt.whole(a, '{node.type}')", node.args[0], PY_INT
        host = (
            python("float(a)", node.args[0], PY_FLOAT) if node.type_kind == "f" else python(*whole)
        )
    attempt = graph.node(Kind.ATTEMPT, (host,), host.type)
    stand_in = "a is not None" if node.op is Kind.REQUIRE else "1 if a is None else a"
    value = python(stand_in, attempt, host.type)
    fails = python("a is None", attempt, PY_BOOL)
    return value if host is node else graph.with_args(node, (value,)), fails
