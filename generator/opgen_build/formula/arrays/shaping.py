"""Makes arrays from values, and arranges their elements anew."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ... import limits
from ..ir import functions as fn
from ..ir.graph import FIRST_COUNTER, PY_FLOAT, FormulaError, Graph, Node, reachable, replaced
from ..ir.indices import substituted
from ..ir.kinds import Kind
from ..ir.promotion import cast, promote_types
from ..ir.sizes import is_known
from ..ir.statements import Store
from .broadcasting import checked_shape, element_at, element_for, same_size
from .storing import compacted, light
from .values import (
    Array,
    Items,
    Numeric,
    Opaque,
    Selection,
    Value,
    element_of,
    memory_of,
    not_a_number,
    shape_of,
)
from .writer import Writer

_LONGEST_CHOICE = 16  # a longer list of scalars is stored, and not picked from by comparisons


def numeric(writer: Writer, value: Value) -> Numeric:
    """A value as np.asarray takes it."""
    match value:
        case Items(refusal=FormulaError() as error):
            raise error
        case Items(values):
            array = stacked(writer, items := [numeric(writer, each) for each in values])
            element = writer.like(array.element, *map(element_of, items))
            return replace(array, element=element, memory=memory_of(value), is_list=True)
        case Selection():
            return compacted(writer, value)
        case Opaque():
            raise not_a_number()
    return value


def at_full_width(graph: Graph, value: Value, dtype: str) -> Value:
    """A list that is to be float64, with no Python float in it rounded to float32 on the way."""
    if isinstance(value, Items):
        return replace(value, values=tuple(at_full_width(graph, v, dtype) for v in value.values))
    is_weak = isinstance(value, Node) and value.type == PY_FLOAT and dtype == "float64"
    return cast(graph, value, dtype) if isinstance(value, Node) and is_weak else value


def as_array(writer: Writer, value: Value, what: str) -> Array:
    found = numeric(writer, value)
    if not isinstance(found, Array):
        hint = "declare the tensor with a core dimension, as in `x: tensor[..., n]`"
        raise FormulaError(f"{what} needs an array, and gets a scalar", hint)
    return found


def check_rank(rank: int) -> None:
    if rank > limits.LOOP_DEPTH:
        raise FormulaError(f"an array has more than {limits.LOOP_DEPTH} axes", "merge some of them")


def elementwise(
    writer: Writer, function: Callable[[list[Node]], Node], values: Sequence[Value]
) -> Value:
    if all(isinstance(value, Node) for value in values):
        return function([value for value in values if isinstance(value, Node)])
    lead = next((value for value in values if isinstance(value, Selection)), None)
    items = [item_of(writer, value, lead) for value in values] if lead else []
    if lead and all(items):
        return Selection(lead.steps, writer.strong(function([item for item in items if item])))
    operands = [numeric(writer, value) for value in values]
    shape = checked_shape(writer, [*map(shape_of, operands)])
    element = function([element_for(writer, operand, shape) for operand in operands])
    return Array(shape, writer.strong(element))


def item_of(writer: Writer, value: Value, lead: Selection) -> Node | None:
    """A scalar, or the item of a selection with the same steps as `lead`. Else None."""
    if not isinstance(value, Selection):
        return value if isinstance(value, Node) else None
    if not isinstance(value.item, Node) or len(value.steps) != len(lead.steps):
        return None
    renamed: dict[int, Node] = {}
    for own, step in zip(value.steps, lead.steps, strict=True):
        if own.op is step.op is Kind.POSITION:
            renamed[own.number], own, step = step, own.args[0], step.args[0]
        if substituted(writer.graph, own, renamed) is not step:
            return None
    return substituted(writer.graph, value.item, renamed)


def converted(writer: Writer, value: Numeric, convert: Callable[[Node], Node]) -> Numeric:
    """The value with each element converted. It is the same array if that changes none."""
    if not isinstance(value, Array):
        return convert(value)
    if (element := convert(value.element)) is value.element:
        return value
    if not value.parts:
        return Array(value.shape, element)
    axis, parts = value.parts
    own = tuple(Array(part.shape, convert(part.element)) for part in parts)
    return Array(value.shape, element, parts=(axis, own))


def axis_number(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        hint = "count only the core dimensions; the axes under `...` are not the formula's"
        raise FormulaError(f"there is no axis {axis} in an array of rank {rank}", hint)
    return axis % rank


def transposed(writer: Writer, array: Array, order: Sequence[int]) -> Array:
    if [*order] == [*range(array.rank)]:
        return replace(array, is_view=True, is_list=False)
    shape = tuple(array.shape[axis] for axis in order)
    axes = dict(zip(order, writer.axes(shape), strict=True))
    element = element_at(writer, array, [axes[axis] for axis in range(array.rank)])
    return Array(shape, element, array.memory, is_view=True)


def moved(writer: Writer, array: Array, source: int, target: int) -> Array:
    order = [axis for axis in range(array.rank) if axis != source]
    return transposed(writer, array, [*order[:target], source, *order[target:]])


def reshaped(writer: Writer, value: Numeric, shape: Sequence[Node]) -> Numeric:
    """The elements in another shape of the same size. Equal axes at either end are kept."""
    sizes, axes, own = writer.sizes, writer.axes(shape), shape_of(value)
    check_rank(len(shape))
    indices = dict.fromkeys(range(len(own)), sizes.of(0))
    old = [axis for axis, size in enumerate(own) if not is_known(size, 1)]
    new = [axis for axis in axes if not is_known(axis.args[0], 1)]
    for end in 0, -1:
        while old and new and writer.bounds.equal(own[old[end]], new[end].args[0]):
            indices[old.pop(end)] = new.pop(end)
    if old and isinstance(value, Array):
        value = light(writer, value) if old[1:] else value
        if old[1:] and (flat := _flattened(writer, value)):
            return replace(
                value,
                shape=tuple(shape),
                buffer=None,
                parts=None,
                is_view=True,
                is_list=False,
                element=element_at(writer, flat, [sizes.offset(axes, shape)]),
            )
        place = sizes.offset(new, (axis.args[0] for axis in new))
        for axis in reversed(old[1:]):
            place, indices[axis] = sizes.divide(place, own[axis])
        indices[old[0]] = place
    element = writer.strong(element_at(writer, value, [*indices.values()]))
    return Array(tuple(shape), element, memory_of(value), is_view=True) if shape else element


def _flattened(writer: Writer, array: Array) -> Array | None:
    """The array as a vector that needs no division to index, if it only reads whole buffers."""
    graph, size = writer.graph, writer.sizes.product(array.shape)
    whole = (*writer.axes(array.shape), *array.shape)

    def is_whole(node: Node) -> bool:
        return node.op is Kind.READ and node.args == whole

    def is_leaf(node: Node) -> bool:
        return is_whole(node) or min(node.indices, default=FIRST_COUNTER) >= array.rank

    nodes = reachable([array.element], is_leaf)
    if any(
        not is_leaf(n)
        and (
            n.op in (Kind.POSITION, Kind.INPUT, Kind.SPREAD, Kind.RULE)
            or isinstance(n.op, fn.Reduction)
        )
        for n in nodes
    ):
        return None
    flat = {n: graph.read(n.contents, [writer.axis(0, size)], [size]) for n in nodes if is_whole(n)}
    return Array((size,), replaced(graph, [array.element], flat)[0])


def _common_type(writer: Writer, values: Sequence[Numeric]) -> str:
    types = [writer.strong(element_of(value)).type for value in values]
    return promote_types(types, writer.graph.real) if types else writer.graph.real


def _check_ranks(values: Sequence[Numeric]) -> None:
    if len(ranks := {len(shape_of(value)) for value in values}) > 1:
        hint = "give each the same axes: a[None] adds one, and [s] makes a vector of a scalar"
        raise FormulaError(f"arrays of rank {min(ranks)} and {max(ranks)} cannot be joined", hint)


def stacked(writer: Writer, values: Sequence[Numeric]) -> Array:
    _check_ranks(values)
    graph = writer.graph
    dtype = _common_type(writer, values)
    count = writer.size(writer.sizes.of(len(values)))
    if not values:
        return Array((count,), graph.const(0, dtype))
    inner = shape_of(values[0])
    check_rank(1 + len(inner))
    elements = [cast(graph, _exactly(writer, value, inner), dtype) for value in values]
    if not inner and len(values) > _LONGEST_CHOICE:
        buffer = writer.allocate("items", dtype, [count])
        writer.emit(
            *(
                Store(buffer, e, (writer.sizes.index(at),), (count,))
                for at, e in enumerate(elements)
            )
        )
        return Array((count,), element_of(writer.contents(buffer, [count])), buffer=buffer)
    index, element = writer.axis(len(inner), count), elements[-1]
    for at in reversed(range(len(values) - 1)):
        is_here = graph.node(fn.EQUAL, (index, writer.sizes.index(at)), "bool")
        element = writer.where(is_here, elements[at], element)
    rows = tuple(Array((writer.sizes.of(1), *inner), each) for each in elements)
    return Array((count, *inner), element, parts=(0, rows) if inner else None)


def _exactly(writer: Writer, value: Numeric, shape: Sequence[Node]) -> Node:
    """The element of a value that must have this shape, with no stretching."""
    pairs = [pair for pair in zip(shape_of(value), shape, strict=True) if pair[0] is not pair[1]]
    checks = [check for own, size in pairs for check in same_size(writer, own, size)]
    element = element_at(writer, value, writer.axes(shape)) if pairs else element_of(value)
    return writer.checked(element, checks)


def concatenated(writer: Writer, arrays: Sequence[Array], axis: int) -> Array:
    _check_ranks(arrays)
    sizes, dtype, first = writer.sizes, _common_type(writer, arrays), arrays[0].shape
    axis, starts, parts = axis_number(axis, len(first)), [sizes.of(0)], []
    for array in arrays:
        shape = (*first[:axis], array.shape[axis], *first[axis + 1 :])
        parts.append(Array(shape, cast(writer.graph, _exactly(writer, array, shape), dtype)))
        starts.append(sizes.add(starts[-1], shape[axis]))
    shape = (*first[:axis], writer.size(starts[-1]), *first[axis + 1 :])
    index, element = writer.axes(shape)[axis], None
    for part, start, end in reversed([*zip(parts, starts, starts[1:], strict=False)]):
        own = substituted(
            writer.graph, part.element, {index.number: sizes.index(sizes.subtract(index, start))}
        )
        element = writer.where(writer.apply("less", [index, end]), own, element) if element else own
    assert element is not None
    return Array(shape, element, parts=(axis, tuple(parts)))
