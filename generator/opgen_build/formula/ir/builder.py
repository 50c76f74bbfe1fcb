"""Makes typed nodes for calls of the formula language's functions."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from ... import limits
from . import functions as fn
from .functions import FUNCTIONS, REDUCTIONS, Function, Reduction, Typing
from .graph import (
    PY_BOOL,
    PY_FLOAT,
    PY_INT,
    PY_OTHER,
    FormulaError,
    Graph,
    Level,
    Node,
    complex_type,
    compute_type,
    kind_of,
    part_type,
    too_many_bits,
)
from .kinds import Kind, Linearity
from .promotion import cast, common_type, float_type, holds, integer_range

_FOLDS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "power": operator.pow, "negative": operator.neg, "absolute": abs, "invert": operator.invert,
    "left_shift": operator.lshift, "right_shift": operator.rshift, "less": operator.lt,
    "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge,
    "equal": operator.eq, "not_equal": operator.ne, "logical_not": operator.not_,
}  # fmt: skip
_MIRRORED = {
    "less": "greater", "less_equal": "greater_equal", "equal": "equal",
    "greater": "less", "greater_equal": "less_equal", "not_equal": "not_equal",
}  # fmt: skip
# Exponents that become repeated products. Each product adds at most half a unit in the last place.
_UNROLLED_POWERS = range(1, 5)
_MULTIPLIED_POWERS = 100  # NumPy multiplies out the whole powers of a complex number below this
# Python computes these of complex constants, such as `2j * pi`, with all of a float64's digits.
_EXACT_FOLDS = fn.ADD, fn.SUBTRACT, fn.MULTIPLY, fn.NEGATIVE


def call(graph: Graph, function: Function, args: Sequence[Node]) -> Node:
    """The node for `function(*args)`, with its operands promoted. `function` is not a macro."""
    if function.name in _MIRRORED and args[0].op is Kind.LITERAL is not args[1].op:
        function, args = FUNCTIONS[_MIRRORED[function.name]], args[::-1]  # 0 < x is x > 0
    if function is fn.COMPLEX:
        real = compute_type(part_type(float_type(graph, args)))
        return graph.node(function, (cast(graph, arg, real) for arg in args), complex_type(real))
    if all(arg.level == Level.HOST for arg in args):
        return _on_host(graph, function, args)
    if any(arg.type_kind == "c" for arg in args) and function.typing is not Typing.LOGIC:
        return _on_complex(graph, function, args)
    if function in (fn.REAL, fn.CONJUGATE, fn.IMAG):
        return graph.const(0, args[0].type) if function is fn.IMAG else args[0]
    if function.typing is Typing.TEST and len(args) == 2:
        return _compare(graph, function, *args)
    dtype = common_type(graph, args)
    if function.typing is Typing.FLOAT:
        dtype = float_type(graph, args)
    elif function.typing is Typing.LOGIC:
        dtype = "bool"
    elif function.typing is Typing.WHOLE and kind_of(dtype) == "f":
        raise _needs_integers(function, args)
    elif not function.serves(kind_of(dtype)):
        dtype = "int8"
    operands = [cast(graph, arg, dtype) for arg in args]
    if (simpler := _simplify(graph, function, operands)) is not None:
        return simpler
    return graph.node(function, operands, "bool" if function.typing is Typing.TEST else dtype)


def apply(graph: Graph, name: str, *args: Node) -> Node:
    return call(graph, FUNCTIONS[name], args)


def where(graph: Graph, condition: Node, yes: Node, no: Node) -> Node:
    if condition.level == yes.level == no.level == Level.HOST:
        return graph.node(Kind.WHERE, (condition, yes, no), _host_type((yes, no)))
    dtype = common_type(graph, (yes, no))
    condition, yes, no = cast(graph, condition, "bool"), *(cast(graph, n, dtype) for n in (yes, no))
    if condition.op is Kind.CONST:
        taken, other = (yes, no) if condition.value else (no, yes)
        if taken.level >= other.level:
            return taken
    return graph.node(Kind.WHERE, (condition, yes, no), dtype)


def truth(graph: Graph, node: Node) -> Node:
    """Converts a host value (one that Python computes) to a bool."""
    if node.type == PY_BOOL:
        return node
    return graph.node(Kind.PYTHON, (node,), PY_BOOL, value="bool(a)")


def widened(graph: Graph, op: Reduction, operand: Node) -> Node:
    """The operand of a reduction, in the type in which that accumulates."""
    if operand.type_kind == "c" and op is not fn.SUM:
        raise _unordered()
    if op.widens and not operand.is_inexact:
        return cast(graph, operand, "uint64" if operand.type_kind == "u" else "int64")
    return operand


def identity(graph: Graph, op: Reduction, dtype: str) -> Node:
    """The value that leaves a reduction as it is."""
    if op.c in ("sum", "prod"):
        return graph.const(op is fn.PROD, dtype)
    ends = {"f": (-math.inf, math.inf), "b": (False, True)}.get(kind_of(dtype))
    return graph.const((ends or integer_range(dtype))[op.c == "min"], dtype)


def reduce(graph: Graph, name: str, operand: Node) -> Node:
    """A reduction along the row, in the row form."""
    assert operand.level == Level.ROW
    operand = widened(graph, REDUCTIONS[name], operand)
    return graph.node(REDUCTIONS[name], (operand,), operand.type, Level.EACH)


def _unordered() -> FormulaError:
    return FormulaError(
        "this compares complex numbers, which have no order", "use abs(...) or real(...) of them"
    )


def _on_complex(graph: Graph, function: Function, args: Sequence[Node]) -> Node:
    if not function.serves("c"):
        if function.name in _MIRRORED or function.takes:
            raise _unordered()
        hint = "apply it to real(...), imag(...) or abs(...)"
        raise FormulaError(f"{function.name.lstrip('_')} takes no complex numbers", hint)
    dtype, last = common_type(graph, args), args[-1]
    a, *_ = args = [cast(graph, arg, dtype) for arg in args]
    if (
        function is fn.POWER
        and isinstance(power := args[1].value, float)
        and args[1].op is Kind.CONST
    ):
        if power == 0.5:
            return apply(graph, "sqrt", a)
        if abs(power) < _MULTIPLIED_POWERS and power.is_integer():
            return _whole_power(graph, a, int(power))
    elif function is fn.POWER and (last.level == Level.HOST or not last.is_inexact):
        general = graph.node(function, args, dtype)
        return _whole_power_or(graph, a, cast(graph, last, part_type(dtype)), general)
    if function in _EXACT_FOLDS and all(arg.op is Kind.CONST for arg in args):
        return graph.const(_FOLDS[function.name](*(complex(_number(n)) for n in args)), dtype)
    if function in (fn.ABSOLUTE, fn.REAL, fn.IMAG):
        dtype = part_type(dtype)
    return graph.node(function, args, "bool" if function.typing is Typing.TEST else dtype)


def _whole_power(graph: Graph, base: Node, power: int) -> Node:
    if power < 0:
        return apply(graph, "divide", graph.literal(1), _whole_power(graph, base, -power))
    if power < 2:
        return base if power else graph.const(1, base.type)
    half = _whole_power(graph, base, power // 2)
    square = apply(graph, "multiply", half, half)
    return apply(graph, "multiply", square, base) if power % 2 else square


def _whole_power_or(graph: Graph, base: Node, power: Node, general: Node) -> Node:
    """Multiplies out an exponent that turns out to be small and whole. It has no derivative."""
    zero, one, two, most = map(graph.literal, (0, 1, 2, _MULTIPLIED_POWERS))
    size = rest = apply(graph, "absolute", power)
    product = graph.const(1, base.type)
    for _ in range(_MULTIPLIED_POWERS.bit_length()):
        half = apply(graph, "floor", apply(graph, "divide", rest, two))
        is_odd = apply(graph, "less", apply(graph, "add", half, half), rest)
        product = where(graph, is_odd, apply(graph, "multiply", product, base), product)
        base, rest = apply(graph, "multiply", base, base), half
    inverse = apply(graph, "divide", one, product)
    product = where(graph, apply(graph, "less", power, zero), inverse, product)
    is_whole = apply(graph, "equal", apply(graph, "floor", size), size)
    counts = apply(graph, "logical_and", is_whole, apply(graph, "less", size, most))
    return where(graph, counts, product, general)


def _needs_integers(function: Function, args: Sequence[Node]) -> FormulaError:
    if all(arg.type_kind != "f" for arg in args):
        hint = "convert the signed one, which may be a loop's variable, with uint64(...)"
        return FormulaError(f"{function.name} gets a uint64 and a signed integer", hint)
    hint = "put comparisons in parentheses, or list only integer dtypes in dtype_formats"
    return FormulaError(f"{function.name} needs integers or bools, and gets floats", hint)


def _compare(graph: Graph, function: Function, a: Node, b: Node) -> Node:
    """A comparison node. Integers compare by value, even where no one type holds both."""
    strong = {node.type_kind for node in (a, b) if node.level > Level.HOST}
    if strong == {"i", "u"} and "uint64" in (a.type, b.type):
        signed, zero = a if a.type_kind == "i" else b, graph.literal(0)
        if_negative = _FOLDS[function.name](*((-1, 0) if signed is a else (0, -1)))
        exact = graph.node(function, (cast(graph, n, "uint64") for n in (a, b)), "bool")
        return where(graph, apply(graph, "less", signed, zero), graph.literal(if_negative), exact)
    dtype = common_type(graph, (a, b)).replace("bool", "int8")
    for node in a, b:
        if node.type != PY_INT or kind_of(dtype) == "f":
            continue
        if not (holds(dtype, _number(node)) if node.op is Kind.LITERAL else dtype == "int64"):
            return _compare_by_range(graph, function, (a, b), node, dtype)
    operands = [cast(graph, node, dtype) for node in (a, b)]
    if all(node.op is Kind.CONST for node in operands):
        return graph.const(_FOLDS[function.name](*map(_number, operands)), "bool")
    return graph.node(function, operands, "bool")


def _compare_by_range(
    graph: Graph, function: Function, pair: Sequence[Node], weak: Node, dtype: str
) -> Node:
    """Compares a tensor with `weak`, a Python integer that may not fit in `dtype`.

    If it does not fit, the result is the same for every value of that dtype.
    """
    low, high = map(graph.literal, integer_range(dtype))
    zero = graph.literal(0)
    outside = apply(graph, function.name, *(n if n is weak else zero for n in pair))
    if weak.op is Kind.LITERAL:  # compare the tensor with itself, to keep its level
        tensor = cast(graph, next(n for n in pair if n is not weak), dtype)
        return graph.node(fn.EQUAL if outside.value else fn.NOT_EQUAL, (tensor, tensor), "bool")
    bounds = (apply(graph, "less_equal", *ends) for ends in ((low, weak), (weak, high)))
    fits = apply(graph, "logical_and", *bounds)
    inside = where(graph, fits, weak, zero)
    operands = (cast(graph, inside if n is weak else n, dtype) for n in pair)
    return where(graph, fits, graph.node(function, operands, "bool"), outside)


def _number(node: Node) -> Any:
    """The value of a literal, or that of a constant as the kernel sees it."""
    if node.type != "float32":
        return node.value
    assert isinstance(node.value, float)
    try:
        return struct.unpack("<f", struct.pack("<f", node.value))[0]
    except OverflowError:
        return math.copysign(math.inf, node.value)


def _simplify(graph: Graph, function: Function, args: Sequence[Node]) -> Node | None:
    a, b = args[0], args[-1]
    if a.op is b.op is Kind.CONST and a.type_kind == "f" and function.linearity is Linearity.SUM:
        return graph.const(_FOLDS[function.name](*map(_number, args)), a.type)
    if function is a.op and function in (fn.NEGATIVE, fn.LOGICAL_NOT):
        return a.args[0]
    if function is fn.ABSOLUTE and a.op in (fn.NEGATIVE, fn.ABSOLUTE) and a.type_kind != "u":
        return call(graph, function, a.args)
    if function in (fn.LOGICAL_AND, fn.LOGICAL_OR):
        absorbing = function is fn.LOGICAL_OR
        for one, other in (a, b), (b, a):
            if one.op is Kind.CONST and bool(one.value) != absorbing:
                return other
        return a if a is b else None
    if function is not fn.POWER or b.op is not Kind.CONST:
        return None
    assert isinstance(b.value, int | float)
    if a.type_kind == "i" and b.value < 0:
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
    takes_anything = function.typing is Typing.LOGIC or function in (fn.EQUAL, fn.NOT_EQUAL)
    if dtype == PY_OTHER and not takes_anything:
        hint = "text and tuples can be compared, indexed, or tested with `in`"
        raise FormulaError(f"{function.name} needs numbers", hint)
    if function.typing is Typing.WHOLE and dtype == PY_FLOAT:
        raise _needs_integers(function, args)
    if function.name in _FOLDS and all(arg.op is Kind.LITERAL for arg in args):
        return graph.literal(_fold(function.name, [arg.value for arg in args]))
    if function is fn.WHOLE_PART:
        return graph.node(function, args, PY_INT)
    are_whole = dtype == PY_INT and all(arg.op is Kind.LITERAL for arg in args)
    if function in (fn.MAXIMUM, fn.MINIMUM) and are_whole:
        return graph.literal(int((max if function is fn.MAXIMUM else min)(map(_number, args))))
    if function is fn.SQRT and args[0].op is Kind.LITERAL and 0 <= _number(args[0]) < 1e308:
        return graph.literal(math.sqrt(_number(args[0])))  # every machine rounds sqrt alike
    is_power = function is fn.POWER
    may_be_complex = is_power and args[1].type == PY_FLOAT
    if may_be_complex and (args[0].op is not Kind.LITERAL or _number(args[0]) < 0):
        return graph.node(fn.REAL_POWER, args, PY_FLOAT)
    if function is fn.LOGICAL_NOT and args[0].op in (fn.EQUAL, fn.NOT_EQUAL):
        return apply(graph, "equal" if args[0].op is fn.NOT_EQUAL else "not_equal", *args[0].args)
    if function is fn.LOGICAL_NOT and args[0].op is fn.LOGICAL_NOT:
        return truth(graph, args[0].args[0])
    if function.typing is Typing.FLOAT or (is_power and _looks_negative(args[1])):
        dtype = PY_FLOAT
    elif function.typing is Typing.TEST or function in (fn.LOGICAL_NOT, fn.LOGICAL_XOR):
        dtype = PY_BOOL
    elif dtype == PY_BOOL and not function.name.startswith(("logical", "bitwise")):
        dtype = PY_INT
    return graph.node(function, args, dtype)


def _looks_negative(node: Node) -> bool:
    """Whether an exponent is written as negative, which makes the power a float.

    In Python the type of 2 ** k depends on k, but a kernel's types are fixed when it is built.
    """
    return node.op is fn.NEGATIVE or (node.op is Kind.LITERAL and _number(node) < 0)


def _fold(name: str, values: Sequence[Any]) -> object:
    if name in ("power", "left_shift") and all(isinstance(value, int) for value in values):
        growth = abs(values[0]).bit_length() - 1 if name == "power" else 1
        if growth * values[1] > limits.CONSTANT_BITS:
            raise too_many_bits()
    try:
        result = _FOLDS[name](*values)
    except (ArithmeticError, ValueError) as error:
        message = f"the constant cannot be computed: {error.args[-1]}"
        raise FormulaError(message, "write inf or nan if that is meant") from None
    if isinstance(result, complex):
        hint = "if that is meant, make the base complex, as in (-8 + 0j) ** (1 / 3)"
        raise FormulaError("the constant is a complex number", hint)
    if isinstance(result, int) and result.bit_length() > limits.CONSTANT_BITS:
        raise too_many_bits()
    return result
