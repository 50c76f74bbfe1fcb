"""Python's built-in functions, where they differ from a formula's of the same names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from ...arrays.carrying import holding_type
from ...arrays.values import Array, Items, Numeric, Selection, Value, element_of, shape_of
from ...ir.expressions import evaluate
from ...ir.graph import FormulaError, Level, Node
from ...ir.promotion import cast, is_weak, unmarked
from ..arguments import as_scalar
from ..frame import Frame

# Each gets a frame with a formula's own rules, and one with Python's.
BuiltIn = Callable[..., Value]


def _number(name: str, plain: Frame, frame: Frame, *args: Value) -> Value:
    result = plain.call(name, args, {})
    if isinstance(result, Array):  # a range
        return replace(result, element=frame.writer.number(result.element))
    return frame.writer.number(as_scalar(plain, result, name))


def _inexact(name: str, plain: Frame, frame: Frame, *args: Value) -> Value:
    return _number(name, plain, frame, *(at_python_width(frame, arg, name) for arg in args))


def at_python_width(frame: Frame, value: Value, name: str) -> Node:
    """A scalar with the digits of Python's float."""
    node = as_scalar(frame, value, name)
    if node.level == Level.HOST or not node.is_inexact or is_weak(node):
        return unmarked(node)
    return cast(frame.graph, node, "complex128" if node.type_kind == "c" else "float64")


def _round(plain: Frame, frame: Frame, number: Value) -> Value:
    node = as_scalar(frame, number, "round")
    return _number("int", plain, frame, plain.call("rint", [node], {}) if node.is_inexact else node)


def _items(frame: Frame, iterable: Value, name: str) -> tuple[Selection | Array, Node, int]:
    """What a function runs over, an element of that, and the rank of its items."""
    items = iterable if isinstance(iterable, Selection) else frame.numeric(iterable)
    if isinstance(items, Selection):
        return items, element_of(items.item), len(shape_of(items.item))
    if isinstance(items, Node):
        raise FormulaError(f"{name}() cannot run over a scalar", "give it an array")
    if items.rank > 1 and name != "sum":
        raise FormulaError(f"Python's {name}() cannot take these rows", f"write np.{name}(...)")
    return items, items.element, items.rank - 1


def _sum(plain: Frame, frame: Frame, iterable: Value, start: Value | None = None) -> Value:
    """Unlike NumPy's, it runs over the first axis, and does not widen integers."""
    if isinstance(iterable, Items):
        first = start or frame.graph.literal(0)
        return reduce(lambda *pair: frame.operate("add", pair), iterable.values, first)
    items, element, rank = _items(frame, iterable, "sum")
    keywords = {"axis": frame.graph.literal(0)} if rank else {}
    # Each item is added to the total, whose dtype is that of the first addition.
    first = element_of(frame.numeric(frame.operate("add", [start, element]))) if start else element
    if start or element.type_kind in "iu":
        keywords["dtype"] = frame.graph.literal(first.type)
    total = plain.call("sum", [items], keywords)
    total = frame.writer.like(total, first) if isinstance(total, Node) else total
    return frame.operate("add", [start, total]) if start else total


def _extreme(name: str, plain: Frame, frame: Frame, *args: Value) -> Value:
    """Python keeps a NaN that comes first, and passes over any other."""
    writer = frame.writer
    if not args[1:] and isinstance(args[0], Items) and args[0].values:
        args = args[0].values
    elif not args[1:]:
        items, element, _ = _items(frame, args[0], name)
        found = unmarked(as_scalar(frame, plain.call(name, [items], {}), name))
        if found.type_kind == "f":
            message = f"Python's {name}() meets a NaN; write np.{name} or np.nan{name}"
            found = writer.checked(found, writer.check(writer.apply("isnan", [found]), message))
        return writer.like(found, element)
    if not all(isinstance(arg, Node) for arg in args):
        raise FormulaError(f"{name}(a, b) is for scalars", f"write np.{name}imum(a, b)")
    given = [as_scalar(frame, arg, name) for arg in args]
    if all(node.level == Level.HOST and node.type_kind != "f" for node in given):
        return reduce(lambda *pair: writer.apply(f"{name}imum", pair), given)
    first, *rest = nodes = given
    if any(node.level > Level.HOST for node in nodes):
        dtype = holding_type(writer, nodes)
        first, *rest = (writer.fitted(node, dtype) for node in nodes)
    for node in rest:
        if node.type_kind == "f" and not (
            isinstance(node.value, float) and node.value == node.value
        ):
            node = evaluate(frame.graph, f"{'-' * (name == 'max')}inf if isnan(a) else a", a=node)
        # Of 0.0 and -0.0 Python keeps the first, and `maximum` the second.
        first = writer.apply(f"{name}imum", [node, first] if node.is_inexact else [first, node])
    return writer.like(first, *given)


def _truths(name: str, plain: Frame, frame: Frame, iterable: Value) -> Value:
    items, _, _ = _items(frame, iterable, name)
    return _number(f"_{name}_in_turn", plain, frame, items)


def _operator(*names: str) -> BuiltIn:
    def apply(plain: Frame, frame: Frame, a: Value, b: Value | None = None) -> Value:
        operands: list[Numeric] = [frame.numeric(each) for each in (a, b) if each]
        if len(operands) != (1 if names == ("absolute",) else 2):
            raise FormulaError("this call has too many or too few arguments", "write the operator")
        results = [frame.operate(name, operands) for name in names]
        return Items(tuple(results)) if results[1:] else results[0]

    return apply


BUILT_INS_OF_PYTHON: dict[str, BuiltIn] = {
    **{name: partial(_number, name) for name in ("len", "range", "int", "bool")},
    **{name: partial(_inexact, name) for name in ("float", "complex")},
    **{name: partial(_extreme, name) for name in ("max", "min")},
    **{name: partial(_truths, name) for name in ("any", "all")},
    "abs": _operator("absolute"),
    "pow": _operator("power"),
    "divmod": _operator("floor_divide", "remainder"),
    "round": _round,
    "sum": _sum,
}
