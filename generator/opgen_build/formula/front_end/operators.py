"""Python's operators, on scalars, arrays, and written-out lists."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from ..arrays.shaping import elementwise
from ..arrays.values import Array, Items, Value, check_item_count, element_of, is_literal
from ..ir.expressions import OPERATORS
from ..ir.graph import PY_INT, FormulaError, Level, Node
from .control import logic
from .frame import Frame


def _is_sequence(frame: Frame, value: Value) -> bool:
    """Whether Python has the value as a list or a tuple, whose operators are not elementwise."""
    if isinstance(value, Node):
        return value in frame.context.items
    return isinstance(value, Items) or (isinstance(value, Array) and value.is_list)


def operands(frame: Frame, values: Sequence[Value]) -> Sequence[Value]:
    """The values, with a tuple attribute as an array unless Python can do the whole operation."""
    if all(isinstance(value, Node) and value.level == Level.HOST for value in values):
        return values
    return [frame.numeric(value) if isinstance(value, Node) else value for value in values]


def applied(frame: Frame, name: str, *values: Value) -> Value:
    return elementwise(frame.writer, partial(frame.writer.apply, name), operands(frame, values))


def unary(frame: Frame, op: ast.unaryop, value: Value) -> Value:
    if isinstance(op, ast.Not) and not isinstance(value, Node) and _is_sequence(frame, value):
        raise FormulaError("`not` of a list tests whether it is empty", "write len(...) == 0")
    return frame.operate(OPERATORS[type(op)], [value])


def binary(frame: Frame, op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.MatMult):
        return frame.call("_matmul", [left, right], {})
    hint = "for arithmetic write array([...]); else use concatenate(...) or full(n, value)"
    if isinstance(op, ast.Add) and _is_sequence(frame, left) and _is_sequence(frame, right):
        if isinstance(left, Items) and isinstance(right, Items):
            return _written_out(left.values + right.values, 1, left.is_list)
        raise FormulaError("in Python, + joins these two lists", hint)
    for items, count in ((left, right), (right, left)) if isinstance(op, ast.Mult) else ():
        is_count = isinstance(count, Node) and count.type in (PY_INT, "int64")
        if is_count and _is_sequence(frame, items):
            if isinstance(items, Items) and isinstance(count, Node) and is_literal(count):
                return _written_out(items.values, int(str(count.value)), items.is_list)
            raise FormulaError("in Python, * repeats this list", hint)
    return frame.operate(OPERATORS[type(op)], [left, right])


def _written_out(values: tuple[Value, ...], count: int, is_list: bool) -> Items:
    check_item_count(max(1, len(values)) * abs(count))
    if count > 1 and not all(isinstance(value, Node) for value in values):
        raise FormulaError("in Python, these items would be one list", "write zeros((m, n))")
    return Items(values * count, is_list)


def comparison(frame: Frame, node: ast.Compare) -> Value:
    values: dict[ast.expr, Value] = {}  # `a < b < c` and `b in (a, c)` read b twice

    def value(side: ast.expr) -> Value:
        return values.get(side) or values.setdefault(side, frame.value(side))

    def link(left: ast.expr, op: ast.cmpop, right: ast.expr) -> Value:
        if isinstance(op, ast.Is | ast.IsNot):
            test = _is_given(frame, left, op, right)
        elif isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List) or not right.elts:
                raise FormulaError("`in` needs a list of values", "write mode in ('a', 'b')")
            test = link(left, ast.Eq(), right.elts[0])
            for item in right.elts[1:]:
                test = logic(frame, False, test, partial(link, left, ast.Eq(), item))
        else:
            return _compared(frame, op, value(left), value(right))
        return test if isinstance(op, ast.IsNot | ast.In) else applied(frame, "logical_not", test)

    first, *rest = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
    result = link(*first)
    for each in rest:
        result = logic(frame, True, result, partial(link, *each))
    return result


def _compared(frame: Frame, op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(left, Items) and isinstance(right, Items) and isinstance(op, ast.Eq | ast.NotEq):
        items = [*left.values, *right.values]
        if not (left.is_list or right.is_list) and all(isinstance(item, Node) for item in items):
            same: Value = frame.graph.literal(len(left.values) == len(right.values))
            for pair in zip(left.values, right.values, strict=False):
                same = logic(frame, True, same, partial(frame.operate, "equal", pair))
            return same if isinstance(op, ast.Eq) else frame.operate("logical_not", [same])
    are_attributes = isinstance(left, Node) and isinstance(right, Node)
    is_weak = (_is_sequence(frame, v) or isinstance(v, Node) for v in (left, right))
    if not are_attributes and all(is_weak):
        hint = "compare their items, or write array(...) to compare element by element"
        raise FormulaError("a formula does not compare whole lists or tuples", hint)
    return frame.operate(OPERATORS[type(op)], [left, right])


def _is_given(frame: Frame, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Value:
    if not (isinstance(right, ast.Constant) and right.value is None):
        hint = "write !=" if isinstance(op, ast.IsNot) else "write =="
        if isinstance(left, ast.Constant) and left.value is None:
            hint = "put None last"
        raise FormulaError("`is` only tests for None", hint)
    if not isinstance(left, ast.Name):
        raise FormulaError("only an argument can be None", "test the argument's name")
    value = frame.lookup(left.id)
    if not isinstance(value, Node | Array):
        return frame.graph.literal(True)
    return frame.graph.is_given(element_of(value))
