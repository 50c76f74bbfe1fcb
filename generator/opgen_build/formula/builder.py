"""Makes typed nodes for calls of the formula language's functions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import limits
from .functions import FUNCTIONS, REDUCTIONS, Function, Typing
from .ir import PY_BOOL, PY_FLOAT, PY_INT, PY_OTHER, FormulaError, Graph, Level, Node, kind_of
from .promotion import cast, common_type, holds

_FOLDS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "power": operator.pow, "negative": operator.neg, "absolute": abs, "invert": operator.invert,
    "left_shift": operator.lshift, "right_shift": operator.rshift, "less": operator.lt,
    "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge,
    "equal": operator.eq, "not_equal": operator.ne, "logical_not": operator.not_,
}  # fmt: skip
_UNROLLED_POWERS = range(1, 5)  # each product adds at most half a unit in the last place


def call(graph: Graph, function: Function, args: Sequence[Node]) -> Node:
    """For any function but a macro."""
    if all(arg.level == Level.HOST for arg in args):
        return _on_host(graph, function, args)
    if function.typing is Typing.TEST and len(args) == 2:
        return _compare(graph, function, *args)
    dtype = common_type(graph, args)
    if function.typing is Typing.FLOAT:
        dtype = graph.real
    elif function.typing is Typing.LOGIC:
        dtype = "bool"
    elif function.typing is Typing.WHOLE and kind_of(dtype) == "f":
        raise _needs_integers(function)
    elif not function.serves(kind_of(dtype)):
        dtype = "int8"
    operands = [cast(graph, arg, dtype) for arg in args]
    if (simpler := _simplify(graph, function.name, operands)) is not None:
        return simpler
    return graph.node(function.name, operands, "bool" if function.typing is Typing.TEST else dtype)


def apply(graph: Graph, name: str, *args: Node) -> Node:
    return call(graph, FUNCTIONS[name], args)


def where(graph: Graph, condition: Node, yes: Node, no: Node) -> Node:
    if condition.level == yes.level == no.level == Level.HOST:
        return graph.node("where", (condition, yes, no), _host_type((yes, no)))
    dtype = common_type(graph, (yes, no))
    condition, yes, no = cast(graph, condition, "bool"), *(cast(graph, n, dtype) for n in (yes, no))
    if condition.op == "const" and yes.level == no.level:
        return yes if condition.value else no
    return graph.node("where", (condition, yes, no), dtype)


def reduce(graph: Graph, name: str, operand: Node) -> Node:
    if operand.level != Level.ROW:
        hint = "only values with a core dimension can be reduced, such as `x: tensor[..., n]`"
        raise FormulaError(f"{name}() has nothing to reduce here", hint)
    if name == "mean":
        assert graph.size is not None
        total = reduce(graph, "sum", cast(graph, operand, graph.real))
        return apply(graph, "divide", total, graph.size)
    if REDUCTIONS[name].widens and operand.kind != "f":
        operand = cast(graph, operand, "uint64" if operand.kind == "u" else "int64")
    return graph.node(name, (operand,), operand.type, Level.EACH)


def _needs_integers(function: Function) -> FormulaError:
    hint = "put comparisons in parentheses, or list only integer dtypes in dtype_formats"
    return FormulaError(f"{function.name} needs integers or bools, and gets floats", hint)


def _compare(graph: Graph, function: Function, a: Node, b: Node) -> Node:
    """Integers compare by value, whatever their types can hold."""
    strong = {node.kind for node in (a, b) if node.level > Level.HOST}
    if strong == {"i", "u"} and "uint64" in (a.type, b.type):
        signed, zero = a if a.kind == "i" else b, graph.literal(0)
        if_negative = _FOLDS[function.name](*((-1, 0) if signed is a else (0, -1)))
        exact = graph.node(function.name, (cast(graph, n, "uint64") for n in (a, b)), "bool")
        return where(graph, apply(graph, "less", signed, zero), graph.literal(if_negative), exact)
    dtype = common_type(graph, (a, b)).replace("bool", "int8")
    for node in a, b:
        if node.type == PY_INT and kind_of(dtype) != "f":
            if isinstance(node.value, int) and holds(dtype, node.value):
                continue
            if dtype == "uint64" and not isinstance(node.value, int):
                wide = [cast(graph, n, "int64") if n is node else n for n in (a, b)]
                return _compare(graph, function, *wide)
            dtype = "int64" if dtype != "uint64" else graph.real
    return graph.node(function.name, (cast(graph, node, dtype) for node in (a, b)), "bool")


def _simplify(graph: Graph, name: str, args: Sequence[Node]) -> Node | None:
    a, b = args[0], args[-1]
    if a.op == "negative" and name in ("negative", "absolute"):
        return a.args[0] if name == "negative" else apply(graph, name, a.args[0])
    if name == "logical_not" and a.op == "logical_not":
        return a.args[0]
    if name in ("logical_and", "logical_or"):
        absorbing = name == "logical_or"
        for one, other in (a, b), (b, a):
            if one.op == "const" and bool(one.value) != absorbing:
                return other
        return a if a is b else None
    if name != "power" or b.op != "const":
        return None
    assert isinstance(b.value, int | float)
    if a.kind == "i" and b.value < 0:
        hint = "write the exponent as a float, such as -1.0"
        raise FormulaError("an integer has a negative integer power", hint)
    if b.value in _UNROLLED_POWERS:
        square = apply(graph, "multiply", a, a)
        factors = {2: (a, a), 3: (square, a), 4: (square, square)}.get(int(b.value))
        return apply(graph, "multiply", *factors) if factors else a
    if b.value == 0.5:
        return apply(graph, "sqrt", a)
    return apply(graph, "divide", graph.literal(1), a) if b.value == -1 else None


def _host_type(args: Sequence[Node]) -> str:
    return max((arg.type for arg in args), key=(PY_BOOL, PY_INT, PY_FLOAT, PY_OTHER).index)


def _on_host(graph: Graph, function: Function, args: Sequence[Node]) -> Node:
    dtype = _host_type(args)
    takes_anything = function.typing is Typing.LOGIC or function.name in ("equal", "not_equal")
    if dtype == PY_OTHER and not takes_anything:
        hint = "text and tuples can be compared, indexed, or tested with `in`"
        raise FormulaError(f"{function.name} needs numbers", hint)
    if function.typing is Typing.WHOLE and dtype == PY_FLOAT:
        raise _needs_integers(function)
    if function.name in _FOLDS and all(arg.op == "literal" for arg in args):
        return graph.literal(_fold(function.name, [arg.value for arg in args]))
    exponent = args[-1].value if function.name == "power" else None
    if function.typing is Typing.FLOAT or (isinstance(exponent, int) and exponent < 0):
        dtype = PY_FLOAT
    elif function.typing is Typing.TEST or function.name in ("logical_not", "logical_xor"):
        dtype = PY_BOOL
    elif dtype == PY_BOOL and function.typing is Typing.SAME:
        dtype = PY_INT
    return graph.node(function.name, args, dtype)


def _fold(name: str, values: Sequence[Any]) -> object:
    too_large = FormulaError(
        f"the constant has more than {limits.CONSTANT_BITS} bits", "write it as a float"
    )
    if name in ("power", "left_shift") and all(isinstance(value, int) for value in values):
        growth = abs(values[0]).bit_length() - 1 if name == "power" else 1
        if growth * values[1] > limits.CONSTANT_BITS:
            raise too_large
    try:
        result = _FOLDS[name](*values)
    except (ArithmeticError, ValueError) as error:
        message = f"the constant cannot be computed: {error.args[-1]}"
        raise FormulaError(message, "write inf or nan if that is meant") from None
    if isinstance(result, complex):
        raise FormulaError("the constant is a complex number", "formulas have only real numbers")
    if isinstance(result, int) and result.bit_length() > limits.CONSTANT_BITS:
        raise too_large
    return result
