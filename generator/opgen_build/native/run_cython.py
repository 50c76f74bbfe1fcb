"""Runs Cython with NumPy's arithmetic. A script, so that its changes stay in one process.

Cython's checked division abandons a `nogil` loop at a zero divisor, and `cdivision` traps and
rounds toward zero. Here `/`, `//` and `%` on C numbers use opgen_scalar.h instead.
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

expressions, main, nodes, types, fragments, visitor = (
    importlib.import_module(f"Cython.Compiler.{name}")
    for name in ("ExprNodes", "Main", "Nodes", "PyrexTypes", "TreeFragment", "Visitor")
)


def _use_numpy_division(node_class: Any, operator: str, function: str) -> None:
    original = node_class.calculate_result_code

    def result_code(node: Any) -> Any:
        if node.operator != operator or not (node.type.is_int or node.type.is_float):
            return original(node)
        a, b = (node.type.cast_code(side.result()) for side in (node.operand1, node.operand2))
        return node.type.cast_code(f"{function}({a}, {b})")

    node_class.calculate_result_code = result_code


def _widen_mixed_signs() -> None:
    """C would divide a uint32 and a negative int32 as unsigned numbers."""
    original = expressions.DivNode.compute_c_result_type

    def result_type(node: Any, a: Any, b: Any) -> Any:
        found = original(node, a, b)
        narrow = found and found.is_int and not found.signed and found.rank < types.c_long_type.rank
        return types.c_longlong_type if narrow and (a.signed or b.signed) else found

    expressions.DivNode.compute_c_result_type = result_type


def _let_floats_truncate() -> None:
    """One body serves float and integer rows, and has no name for a return's type to cast to."""
    original = expressions.ExprNode.fail_assignment

    def fail_assignment(node: Any, target: Any) -> None:
        if not (node.type.is_float and target.is_int):
            original(node, target)

    expressions.ExprNode.fail_assignment = fail_assignment


def _fold_only_small_constants(operator: str) -> None:
    """Cython would compute `9 ** 9 ** 9` with Python's integers. After this error, C does it."""
    original = expressions.compile_time_binary_operators[operator]

    def fold(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int) and a.bit_length() * b > 2**16:
            raise OverflowError("the constant is too large")
        return original(a, b)

    expressions.compile_time_binary_operators[operator] = fold


class _AbsNode(expressions.UnopNode):  # type: ignore[name-defined,misc]
    """Cython's `abs` needs the GIL for most of the integer types in stdint.h."""

    operator = "abs"

    def calculate_constant_result(self) -> None:
        pass

    def infer_unop_type(self, env: Any, given: Any) -> Any:
        if given.is_complex:
            return given.real_type
        return types.widest_numeric_type(given, types.c_int_type) if given.is_numeric else given

    def analyse_c_operation(self, env: Any) -> None:
        self.type = self.infer_unop_type(env, self.operand.type)
        if not self.type.is_numeric:
            self.type_error()

    def py_operation_function(self, code: Any) -> str:
        return "PyNumber_Absolute"

    def calculate_result_code(self) -> Any:
        given, value = self.operand.type, self.operand.result()
        if given.is_complex:
            return f"__Pyx_c_abs{given.funcsuffix}({value})"
        function = "fabs" if given.is_float else "_og_abs" if given.signed else ""
        return self.type.cast_code(f"{function}({value})")


class _Respell(visitor.VisitorTransform):  # type: ignore[name-defined,misc]
    visit_Node = visitor.VisitorTransform.recurse_to_children

    def visit_UnicodeNode(self, node: Any) -> Any:
        """Cython crashes when it turns text that is not ASCII into a C string."""
        if node.value.isascii():
            return node
        return expressions.BytesNode(node.pos, value=node.value.as_utf8_string())

    def visit_SimpleCallNode(self, node: Any) -> Any:
        self.visitchildren(node)
        match node.function.is_name and node.function.name, node.args:
            case "abs", [value]:
                return _AbsNode(node.pos, operand=value)
            case "divmod", [a, b]:  # Cython's traps on the lowest integer and -1
                quotient = expressions.binop_node(node.pos, "//", a, b)
                rest = expressions.binop_node(node.pos, "%", *map(fragments.copy_code_tree, (a, b)))
                return expressions.TupleNode(node.pos, args=[quotient, rest])
        return node

    def visit_InPlaceAssignmentNode(self, node: Any) -> Any:
        """Cython would hand `y[i] //= k` straight to C."""
        self.visitchildren(node)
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
    _widen_mixed_signs()
    _let_floats_truncate()
    _fold_only_small_constants("**")
    _fold_only_small_constants("<<")
    expressions.DivNode.generate_div_warning_code = lambda node, code: None
    parse = main.Context.parse
    main.Context.parse = lambda *args, **options: _Respell()(parse(*args, **options))
    try:
        main.setuptools_main()
    except OSError as error:  # a full disk
        sys.exit(str(error))
