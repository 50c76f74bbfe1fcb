"""Runs Cython with NumPy's division. A script, so that its changes stay in one process.

Cython's checked division abandons a `nogil` loop at a zero divisor, and `cdivision` traps and
rounds toward zero. Here `/`, `//` and `%` on C numbers use opgen_scalar.h instead.
"""

from __future__ import annotations

import importlib
from typing import Any

expressions, main, nodes, fragments, visitor = (
    importlib.import_module(f"Cython.Compiler.{name}")
    for name in ("ExprNodes", "Main", "Nodes", "TreeFragment", "Visitor")
)


def _use_numpy_division(node_class: Any, operator: str, function: str) -> None:
    original = node_class.calculate_result_code

    def result_code(node: Any) -> Any:
        if node.operator != operator or not (node.type.is_int or node.type.is_float):
            return original(node)
        a, b = (node.type.cast_code(side.result()) for side in (node.operand1, node.operand2))
        return node.type.cast_code(f"{function}({a}, {b})")

    node_class.calculate_result_code = result_code


class _SpellOutUpdates(visitor.VisitorTransform):  # type: ignore[name-defined,misc]
    """Cython would hand `y[i] //= k` straight to C."""

    visit_Node = visitor.VisitorTransform.recurse_to_children

    def visit_InPlaceAssignmentNode(self, node: Any) -> Any:
        if node.operator not in ("/", "//", "%", "**") or not node.lhs.is_subscript:
            return node
        target = fragments.copy_code_tree(node.lhs)
        value = expressions.binop_node(node.pos, node.operator, target, node.rhs)
        if node.operator == "/":
            value.truedivision = True
        return nodes.SingleAssignmentNode(node.pos, lhs=node.lhs, rhs=value)


if __name__ == "__main__":
    _use_numpy_division(expressions.DivNode, "//", "og_floor_divide")
    _use_numpy_division(expressions.ModNode, "%", "og_remainder")
    expressions.DivNode.generate_div_warning_code = lambda node, code: None
    parse = main.Context.parse
    main.Context.parse = lambda *args, **options: _SpellOutUpdates()(parse(*args, **options))
    main.setuptools_main()
