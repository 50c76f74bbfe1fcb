"""The built-in functions that cannot be written as formulas. array_functions.formula has the rest.

Those whose names start with `_` are methods, or serve that file.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TypeVar

from ..arrays import shaping
from ..arrays.broadcasting import broadcast_to, item_at, same_size
from ..arrays.reducing import contracted, over_axes, over_steps
from ..arrays.shaping import converted, elementwise
from ..arrays.signs import is_never_negative
from ..arrays.storing import count_of, is_heavy, mapped, stored
from ..arrays.subscripts import range_length, whole_number
from ..arrays.values import (
    Array,
    Items,
    Numeric,
    Selection,
    Value,
    element_of,
    is_literal,
    shape_of,
    shaped,
    unviewed,
)
from ..ir import builder
from ..ir import functions as fn
from ..ir.expressions import evaluate
from ..ir.functions import Reduction
from ..ir.graph import (
    PY_FLOAT,
    PY_INT,
    PY_OTHER,
    FormulaError,
    Level,
    Node,
    compute_type,
    is_half,
    kind_of,
)
from ..ir.kinds import Fault, as_fault_text
from ..ir.promotion import cast, float_type
from ..ir.sizes import is_known
from ..ir.statements import Fail
from .arguments import (
    as_array,
    as_axes,
    as_axis,
    as_dtype,
    as_items,
    as_scalar,
    as_sizes,
    constant,
    valid_size,
)
from .frame import Closure, Frame, typed
from .operators import applied
from .subscripting import tuple_length

_Primitive = TypeVar("_Primitive", bound=Callable[..., Value])
PRIMITIVES: dict[str, Callable[..., Value]] = {}


def _named(name: str) -> Callable[[_Primitive], _Primitive]:
    def register(function: _Primitive) -> _Primitive:
        PRIMITIVES[name] = function
        return function

    return register


def _dtype_of(frame: Frame, a: Value) -> str:
    if isinstance(a, Items):  # only the items of one dtype can be 16-bit floats together
        dtypes = {_dtype_of(frame, item) for item in a.values}
        return dtypes.pop() if len(dtypes) == 1 else ""
    return element_of(a.item if isinstance(a, Selection) else frame.numeric(a)).type


def _reduced(
    op: Reduction, frame: Frame, a: Value, axis: Value | None = None, *,
    dtype: Value | None = None, keepdims: Value | None = None,
) -> Value:  # fmt: skip
    writer, keeps = frame.writer, bool(constant(keepdims, "keepdims"))
    if dtype and as_dtype(dtype):
        a = _reduced(op, frame, _astype(frame, a, dtype), axis, keepdims=keepdims)
        return _astype(frame, a, dtype)
    if is_half(own := _dtype_of(frame, a)):
        wide = _reduced(op, frame, _floats(frame, a), axis, keepdims=keepdims)
        return _astype(frame, wide, frame.graph.literal(own))
    if op is fn.PROD and kind_of(own or element_of(frame.numeric(a)).type) == "c":
        if isinstance(a, Selection):
            return frame.call("_product_of_items", [a], {})
        return frame.call(
            "_product", [a, axis or frame.graph.literal(None), frame.graph.literal(keeps)], {}
        )
    if isinstance(a, Selection) and not keeps:
        rank = 1 + len(shape_of(a.item))
        if as_axes(axis, rank) == [0]:
            return over_steps(writer, op, a)
    if isinstance(a, Items) and a.values and not (axis or keeps):  # such as prod(x.shape)
        sizes = [v for v in a.values if isinstance(v, Node) and v.type == PY_INT]
        if len(sizes) == len(a.values) and op in (fn.SUM, fn.PROD, fn.MAX, fn.MIN):
            return reduce(partial(builder.apply, frame.graph, op.step), sizes)
    array = as_array(frame, a, op.name)
    return over_axes(writer, op, array, as_axes(axis, array.rank), keeps)


PRIMITIVES |= {
    op.name: partial(_reduced, op)
    for op in (fn.SUM, fn.PROD, fn.MAX, fn.MIN, fn.PEAK, fn.ANY, fn.SOME, fn.FIRST)
}


def extreme_of(frame: Frame, name: str, args: Sequence[Value]) -> Value:
    """`max(a, b, ...)`. Three or more floats are a reduction, so that ties split evenly."""
    nodes = [as_scalar(frame, arg, name) for arg in args]
    if nodes[2:] and any(node.type_kind == "f" and node.level > Level.HOST for node in nodes):
        return frame.call(name, [Items(tuple(nodes))], {})
    return reduce(partial(applied, frame, f"{name}imum"), args)


@_named("_count")
def _count(frame: Frame, a: Value, axis: Value) -> Value:
    """How many elements a reduction takes in."""
    if isinstance(a, Selection) and as_axes(axis, 1 + len(shape_of(a.item))) == [0]:
        return count_of(frame.writer, a.steps)
    shape = shape_of(frame.numeric(a))
    return frame.writer.sizes.product(shape[each] for each in as_axes(axis, len(shape)))


@_named("len")
def _len(frame: Frame, a: Value, /) -> Value:
    if isinstance(a, Node) and a in frame.context.items:
        return tuple_length(frame, a)
    if isinstance(a, Items):
        return frame.graph.literal(len(a.values))
    if isinstance(a, Selection):
        return count_of(frame.writer, a.steps)
    return as_array(frame, a, "len").shape[0]


@_named("int")
def _int(frame: Frame, a: Value, /) -> Value:
    writer, node = frame.writer, as_scalar(frame, a, "int")
    if is_literal(node) and isinstance(node.value, int | float) and abs(node.value) < math.inf:
        return frame.graph.literal(int(node.value))
    if node.level == Level.HOST:
        return node if node.type == PY_INT else writer.apply("_int", [node])
    tests = {"f": "not -2.0**63 <= a < 2.0**63", "u": "a >= 2**63"}
    whole = cast(frame.graph, node, "int64")
    if node.type_kind != "f" and node.type != "uint64":
        return whole
    fails = evaluate(frame.graph, tests[node.type_kind], a=node)
    if is_never_negative(writer.bounds, node):  # this spares an index its wrapping and a check
        whole = writer.sizes.larger(whole, 0)
    return writer.checked(whole, writer.check(fails, "int() gets NaN, or a value out of range"))


@_named("float")
def _float(frame: Frame, a: Value, /) -> Value:
    if isinstance(a, Node) and is_literal(a) and isinstance(a.value, str):
        try:
            return frame.graph.literal(float(a.value))
        except ValueError:
            raise FormulaError("this text is not a number", "write inf or nan") from None
    node = as_scalar(frame, a, "float")
    return (
        cast(frame.graph, node, frame.graph.real) if node.type_kind == "c" else _floats(frame, node)
    )


@_named("_floats")
def _floats(frame: Frame, a: Value) -> Value:
    def convert(nodes: list[Node]) -> Node:
        if (node := nodes[0]).level > Level.HOST:
            return cast(frame.graph, node, compute_type(float_type(frame.graph, nodes)))
        is_float = node.type == PY_FLOAT
        return (
            node if is_float else frame.writer.apply("multiply", [node, frame.graph.literal(1.0)])
        )

    return elementwise(frame.writer, convert, [a if isinstance(a, Selection) else frame.numeric(a)])


@_named("bool")
def _bool(frame: Frame, a: Value, /) -> Value:
    node = as_scalar(frame, a, "bool")
    if is_literal(node):
        return frame.graph.literal(bool(node.value))
    is_host = node.level == Level.HOST
    return builder.truth(frame.graph, node) if is_host else cast(frame.graph, node, "bool")


@_named("_astype")
def _astype(frame: Frame, a: Value, dtype: Value) -> Value:
    graph, name = frame.graph, as_dtype(dtype) or frame.graph.real

    def convert(nodes: list[Node]) -> Node:
        return cast(graph, typed(graph, nodes[0], name), name)

    frame.context.named_dtypes.add(name)
    value = a if isinstance(a, Selection) else frame.numeric(shaping.at_full_width(graph, a, name))
    return elementwise(frame.writer, convert, [value])


@_named("_copy")
def _copy(frame: Frame, a: Value) -> Value:
    if isinstance(a, Items):
        return Items(a.values, a.is_list)
    found = frame.numeric(a)
    if not isinstance(found, Array):
        return unviewed(found)
    return Array(found.shape, found.element, is_list=found.is_list, parts=found.parts)


@_named("array")
def _make_array(frame: Frame, a: Value, dtype: Value | None = None) -> Value:
    found = frame.numeric(_astype(frame, a, dtype) if dtype and as_dtype(dtype) else a)
    if not isinstance(found, Array):
        return frame.writer.strong(unviewed(found))
    return Array(found.shape, found.element, parts=found.parts)


@_named("full")
def _full(frame: Frame, shape: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    value = frame.numeric(_make_array(frame, fill_value, dtype))
    sizes = [valid_size(frame, size) for size in as_sizes(frame, shape)]
    return shaped(tuple(sizes), element_of(broadcast_to(frame.writer, value, sizes)))


def _ends(frame: Frame, name: str, *given: Value | None) -> tuple[Node, Node, Node]:
    start, stop, step = (as_scalar(frame, value, name) if value else None for value in given)
    assert start is not None
    zero, one = map(frame.graph.literal, (0, 1))
    return (start, stop, step or one) if stop else (zero, start, step or one)


@_named("range")
def _range(
    frame: Frame, start: Value, stop: Value | None = None, step: Value | None = None, /
) -> Array:
    writer, sizes, ends = frame.writer, frame.writer.sizes, _ends(frame, "range", start, stop, step)
    first, last, stride = (whole_number(writer, end, "the bound of a range") for end in ends)
    length = range_length(writer, first, last, stride)
    element = sizes.index(sizes.add(first, sizes.multiply(stride, writer.axis(0, length))))
    return Array((length,), element, is_list=True)


@_named("arange")
def _arange(
    frame: Frame, start: Value, stop: Value | None = None, step: Value | None = None,
    dtype: Value | None = None,
) -> Value:  # fmt: skip
    ends = _ends(frame, "arange", start, stop, step)
    is_whole = all(end.type_kind != "f" for end in ends)
    found = _make_array(frame, frame.call("range" if is_whole else "_float_range", ends, {}), dtype)
    rounds = element_of(frame.numeric(found)).type_kind in "iub"
    if rounds and "f" in (ends[0].type_kind, ends[2].type_kind):  # NumPy would round the step
        hint = "write arange(start, stop, step).astype(...), which rounds each element"
        raise FormulaError("a range of integers needs a whole start and step", hint)
    return found


@_named("stack")
def _stack(frame: Frame, arrays: Value, axis: Value | None = None) -> Value:
    array = as_array(frame, _make_array(frame, arrays), "stack")
    target = as_axis(constant(axis, "an axis") or 0, array.rank)
    return _copy(frame, shaping.moved(frame.writer, array, 0, target))


@_named("concatenate")
def _concatenate(frame: Frame, arrays: Value, axis: Value | None = None) -> Value:
    if not isinstance(arrays, Items) or not arrays.values:
        hint = "write concatenate([a, b]); to join the rows of an array, use reshape"
        raise FormulaError("concatenate() needs a list of arrays that is written out", hint)
    number = constant(axis, "an axis") if axis else 0
    flat = frame.graph.literal(-1)
    values = [
        _reshape(frame, a, flat) if number is None else frame.numeric(a) for a in arrays.values
    ]
    if not all(isinstance(value, Array) for value in values):
        raise FormulaError("concatenate() gets a scalar", "put it in brackets, as in [s]")
    parts = [as_array(frame, value, "concatenate") for value in values]
    return shaping.concatenated(frame.writer, parts, as_axis(number or 0, parts[0].rank))


@_named("reshape")
def _reshape(frame: Frame, a: Value, shape: Value) -> Numeric:
    writer, sizes, value = frame.writer, frame.writer.sizes, frame.numeric(a)
    wanted, total = as_sizes(frame, shape), sizes.product(shape_of(value))
    known = [valid_size(frame, size) for size in wanted if not is_known(size, -1)]
    if len(wanted) > len(known) + 1:
        raise FormulaError("only one size of a shape can be -1", "write the others out")
    if len(wanted) > len(known):
        old, new = Counter(shape_of(value)), Counter(known)
        rest, divisors = (old - new).elements(), (new - old).elements()
        left = writer.size(sizes.divide(sizes.product(rest), sizes.product(divisors))[0])
        known.insert(next(at for at, size in enumerate(wanted) if is_known(size, -1)), left)
    writer.raise_now(same_size(writer, total, sizes.product(known)))
    return shaping.reshaped(writer, value, known)


@_named("_reshape")
def _reshape_method(frame: Frame, a: Value, *shape: Value) -> Value:
    return _reshape(frame, a, shape[0] if len(shape) == 1 else Items(shape))


@_named("transpose")
def _transpose(frame: Frame, a: Value, axes: Value | None = None) -> Value:
    if not isinstance(array := frame.numeric(a), Array):
        return array
    is_reversed = constant(axes, "an axis") is None
    if len(order := as_axes(axes, array.rank)) != array.rank:
        raise FormulaError(f"transpose() needs all {array.rank} axes", "name each of them once")
    return shaping.transposed(frame.writer, array, order[::-1] if is_reversed else order)


@_named("_transpose")
def _transpose_method(frame: Frame, a: Value, *axes: Value) -> Value:
    return _transpose(frame, a, Items(axes) if axes[1:] else next(iter(axes), None))


@_named("einsum")
def _einsum(frame: Frame, subscripts: Value, /, *operands: Value) -> Value:
    if not isinstance(pattern := constant(subscripts, "the pattern"), str):
        raise FormulaError("einsum() takes its pattern first", 'write einsum("ij,j->i", a, b)')
    return contracted(frame.writer, pattern, [*map(frame.numeric, operands)])


@_named("fail")
def _fail(frame: Frame, message: Value, /) -> Value:
    if not (isinstance(message, Node) and is_literal(message) and isinstance(message.value, str)):
        raise FormulaError("fail() takes a text in quotes", 'write fail("what is wrong")')
    frame.writer.emit(Fail(Fault(as_fault_text(message.value))))
    return frame.graph.literal(None)


@_named("ord")
def _ord(frame: Frame, character: Value, /) -> Value:
    text = constant(character, "the character of ord()")
    if not (isinstance(text, str) and len(text) == 1):
        raise FormulaError("ord() takes one character in quotes", "write ord('a')")
    return frame.graph.literal(ord(text))


@_named("_refuse")
def _refuse(frame: Frame, message: Value, hint: Value) -> Value:
    raise FormulaError(constant(message, "a text"), constant(hint, "a text"))


@_named("_known")
def _known(frame: Frame, value: Value, what: Value) -> Value:
    constant(value, constant(what, "a text"))
    return value


@_named("_kind")
def _kind(frame: Frame, a: Value) -> Value:
    """NumPy's letter for the kind of an array's dtype."""
    node = element_of(a.item if isinstance(a, Selection) else frame.numeric(a))
    return frame.graph.literal("o" if node.type == PY_OTHER else node.type_kind)


@_named("_is_array")
def _is_array(frame: Frame, a: Value) -> Value:
    return frame.graph.literal(isinstance(a, Array) and not a.is_list)


@_named("_real")
def _real(frame: Frame, dtype: Value) -> Value:
    return frame.graph.literal(as_dtype(dtype) or frame.graph.real)


@_named("_axes")
def _axes_of(frame: Frame, a: Value, axis: Value) -> Value:
    return Items(tuple(map(frame.graph.literal, as_axes(axis, len(shape_of(frame.numeric(a)))))))


@_named("_spread")
def _spread(frame: Frame, value: Value, count: Value) -> Value:
    """A tuple of `count` items: those of the value, or its only one repeated."""
    items, wanted = as_items(frame, value), constant(count, "a count")
    if len(items) not in (1, wanted):
        raise FormulaError(
            f"there are {len(items)} values here for {wanted}", "give one, or one for each"
        )
    return Items(tuple(items) * (wanted if len(items) == 1 else 1))


@_named("_moved")
def _moved(frame: Frame, a: Value, source: Value, target: Value) -> Value:
    array = as_array(frame, a, "this function")
    return shaping.moved(
        frame.writer,
        array,
        *(as_axis(constant(v, "an axis"), array.rank) for v in (source, target)),
    )


@_named("_places")
def _places(frame: Frame, a: Value, axis: Value) -> Value:
    """Each element's index along an axis."""
    shape = as_array(frame, a, "this function").shape
    return Array(shape, frame.writer.axes(shape)[as_axis(constant(axis, "an axis"), len(shape))])


@_named("_constant")
def _constant(frame: Frame, a: Value) -> Value:
    """The value, with no derivative."""
    return converted(frame.writer, frame.numeric(a), frame.graph.constant)


@_named("_once")
def _once(frame: Frame, a: Value) -> Value:
    """The value, stored if reading an element again would repeat a reduction."""
    if isinstance(a, Selection) and isinstance(a.item, Node):
        return a
    found = frame.numeric(a)
    return stored(frame.writer, found) if isinstance(found, Array) and is_heavy(found) else found


@_named("_vectors")
def _vectors(frame: Frame, function: Closure, a: Value, rank: Value) -> Value:
    """The function of each part of `a` that has its last `rank` axes."""
    array, writer = frame.numeric(a), frame.writer
    outer = shape_of(array)[: len(shape_of(array)) - constant(rank, "a rank")]

    def compute(counters: list[Node]) -> list[Numeric]:
        part = item_at(writer, array, counters) if isinstance(array, Array) and outer else array
        return [converted(writer, frame.numeric(frame.call(function, [part], {})), writer.strong)]

    [result] = mapped(writer, outer, compute)
    return replace(result, is_view=False) if isinstance(result, Array) else result
