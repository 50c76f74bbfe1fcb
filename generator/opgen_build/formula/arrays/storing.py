"""Writes arrays to buffers, and gathers the items of loops into arrays."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..ir import functions as fn
from ..ir.buffers import Buffer
from ..ir.functions import Reduction
from ..ir.graph import FIRST_COUNTER, FormulaError, Node, reachable, rewrite
from ..ir.indices import reduced, substituted
from ..ir.kinds import Fault, Kind
from ..ir.promotion import cast
from ..ir.statements import If, Loop, Statement, Store, written
from .broadcasting import element_at, element_for
from .values import Array, Numeric, Selection, element_of, is_counter, shape_of
from .writer import Writer, finished

Locate = Callable[[Sequence[Node]], Sequence[Node]]  # from a value's indices to a buffer's
_Numeric = TypeVar("_Numeric", bound=Numeric)


class Step(NamedTuple):
    """A counter to run over or a condition to meet, and the statements that follow it."""

    head: Node
    body: Sequence[Statement] = ()


def nest(steps: Iterable[Step], inside: Sequence[Statement]) -> Sequence[Statement]:
    for head, body in reversed([*steps]):
        inside = [Loop(head, [*body, *inside]) if is_counter(head) else If(head, [*body, *inside])]
    return inside


def fill(
    writer: Writer, buffer: Buffer, shape: Sequence[Node], value: Numeric, at: Locate = list
) -> None:
    """Stores each element of a value. The caller notes the write, if the buffer has been read."""
    if isinstance(value, Array) and value.parts:
        axis, start = value.parts[0], writer.sizes.of(0)
        for part in value.parts[1]:

            def shifted(indices: Sequence[Node], start: Node = start) -> Sequence[Node]:
                moved = writer.sizes.add(indices[axis], start)
                return at([*indices[:axis], moved, *indices[axis + 1 :]])

            fill(writer, buffer, shape, part, shifted)
            start = writer.sizes.add(start, part.shape[axis])
        return
    counters = [*map(writer.graph.counter, shape_of(value))]
    element = cast(writer.graph, element_at(writer, value, counters), buffer.type)
    store = Store(buffer, element, (*map(writer.sizes.index, at(counters)),), tuple(shape))
    writer.emit(*nest(map(Step, counters), [store]))


def stored(writer: Writer, value: _Numeric, name: str = "t") -> _Numeric:
    """The value, computed here into a new buffer."""
    found = (
        _stored_array(writer, value, name)
        if isinstance(value, Array)
        else writer.variable(name, value)
    )
    return typing.cast(_Numeric, found)


def frozen(writer: Writer, value: Numeric, name: str) -> Numeric:
    """The value in a form that no later write changes. A range needs only its ends stored."""
    if not (isinstance(value, Array) and value.is_list and value.rank == 1):
        return stored(writer, value, name)
    varying, plain = _along_axes(value), (Kind.POSITION, fn.ADD, fn.SUBTRACT, fn.MULTIPLY)
    if not varying or any(node.op not in plain or node.type != "int64" for node in varying):
        return stored(writer, value, name)
    shape = (writer.lasting(value.shape[0]),)
    new = {node: writer.axis(0, *shape) for node in varying if node.op is Kind.POSITION}
    ends = (arg for node in varying if node not in new for arg in node.args if arg not in varying)
    new |= {end: writer.lasting(end) for end in dict.fromkeys(ends)}
    [element] = rewrite([value.element], writer.graph.with_args, new)
    return replace(value, shape=shape, element=element)


def _stored_array(writer: Writer, value: Array, name: str) -> Array:
    shape = (*map(writer.lasting, value.shape),)
    buffer = writer.allocate(name, value.element.type, shape)
    fill(writer, buffer, shape, value)
    element = writer.like(element_of(writer.contents(buffer, shape)), value.element)
    return replace(value, shape=shape, element=element, buffer=buffer, parts=None)


def _along_axes(array: Array) -> list[Node]:
    """The nodes that are computed for each element, apart from those inside reductions."""

    def varies(node: Node) -> bool:
        return min(node.indices, default=FIRST_COUNTER) < array.rank

    found = reachable([array.element], lambda n: isinstance(n.op, Reduction) or not varies(n))
    return [*filter(varies, found)]


def is_heavy(array: Array) -> bool:
    """Whether reading an element twice would repeat a reduction."""
    return any(isinstance(node.op, Reduction) for node in _along_axes(array))


def is_worth_storing(array: Array, is_repeated: bool) -> bool:
    """Whether to store an array that is read in several places, or else `is_repeated` in one.

    Exponentials are never stored, since the stable spellings need to see them. Nor is a plain read
    that may be out of range, since it must raise only where it is used.
    """
    nodes = _along_axes(array)
    if array.buffer or any(node.op in (fn.EXP, fn.EXPM1, fn.COSH, fn.SINH) for node in nodes):
        return False
    reads = sum(node.op in (Kind.READ, Kind.INPUT) for node in nodes)
    may_miss = any(isinstance(node.value, Fault) and node.value.is_index for node in nodes)
    return is_heavy(array) or (reads > 2 and not is_repeated and not may_miss)


def light(writer: Writer, array: Array) -> Array:
    """The array in a form whose elements can be read in any order, any number of times."""
    return stored(writer, array) if is_worth_storing(array, is_repeated=True) else array


def can_overwrite(
    buffer: Buffer, indices: Sequence[Node], counters: Sequence[Node], roots: Sequence[Node]
) -> bool:
    """Whether loops over `counters` can store at `indices` while `roots` read the same buffer.

    They can if each step reads only where no earlier step has written.
    """
    numbers = {counter.number for counter in counters}

    def is_apart(node: Node) -> bool:
        return all(each is not buffer for each, _ in node.reads)

    for node in reachable(roots, is_apart) if numbers else ():
        if node.op is Kind.INPUT and not is_apart(node):
            return False
        if node.op is Kind.READ and node.buffer is buffer:
            pairs = zip(indices, node.args, strict=False)
            is_alike = len(node.args) == 2 * len(indices)
            if not is_alike or any(
                a is not b and not numbers.isdisjoint(a.indices) for a, b in pairs
            ):
                return False
    return True


def is_pointwise(writer: Writer, buffer: Buffer, value: Numeric) -> bool:
    """Whether `value` can be stored over the whole of a buffer that it may read."""
    counters = [*map(writer.graph.counter, shape_of(value))]
    return can_overwrite(buffer, counters, counters, [element_at(writer, value, counters)])


def count_of(writer: Writer, steps: Sequence[Node]) -> Node:
    """How many items a selection has."""
    count = writer.sizes.of(1)
    for step in reversed(steps):
        if not is_counter(step):
            count = writer.sizes.where(step, count, 0)
        elif step.number in count.indices:
            count = reduced(writer.graph, fn.SUM, writer.sizes.index(count), step)
        else:
            count = writer.sizes.multiply(step.args[0], count)
    return count


def with_one_shape(writer: Writer, steps: Sequence[Step], item: Numeric) -> Numeric:
    """The item of some loops, with the shape that it has at their first step."""
    first = {step.head.number: writer.sizes.index(0) for step in steps if is_counter(step.head)}
    local = written([statement for step in steps for statement in step.body])
    if any(buffer in local for size in shape_of(item) for buffer, _ in size.reads):
        hint = "make the result with zeros(...), and fill it in a `for` loop"
        raise FormulaError("these items may differ in size", hint)
    shape = tuple(writer.size(substituted(writer.graph, size, first)) for size in shape_of(item))
    if shape == shape_of(item):
        return item if shape else writer.strong(element_of(item))
    with writer.only_if(steps[0].head, True):
        return Array(shape, element_for(writer, item, shape))


def tabulated(writer: Writer, steps: Sequence[Step], items: Sequence[Numeric]) -> list[Array]:
    """For each item, the array of its values. It has an axis for each step, which is a counter."""
    counters = [step.head for step in steps]
    outer = tuple(counter.args[0] for counter in counters)
    items = [with_one_shape(writer, steps, item) for item in items]
    arrays = []
    if not any(step.body for step in steps):
        for item in items:
            shape = outer + shape_of(item)
            axes = {c.number: a for c, a in zip(counters, writer.axes(shape), strict=False)}
            arrays.append(Array(shape, substituted(writer.graph, element_of(item), axes)))
        return arrays
    inside: list[Statement] = []
    for item in items:
        shape = (*map(writer.lasting, outer + shape_of(item)),)
        buffer = writer.allocate("items", element_of(item).type, shape)
        with writer.writing() as draft:
            fill(writer, buffer, shape, item, lambda indices: [*counters, *indices])
        inside += finished(draft)
        arrays.append(Array(shape, element_of(writer.contents(buffer, shape)), buffer=buffer))
    writer.emit(*nest(steps, inside))
    return arrays


def mapped(
    writer: Writer,
    shape: Sequence[Node],
    compute: Callable[[list[Node]], Sequence[Numeric]],
    names: Sequence[str] = (),
) -> Sequence[Numeric]:
    """Runs `compute` at each place in `shape`, and stacks each of its results."""
    if not shape:
        return compute([])
    counters = [*map(writer.graph.counter, shape, names or [""] * len(shape))]
    with ExitStack() as stack:
        for counter in counters:
            stack.enter_context(writer.assuming(counter))
        with writer.writing() as draft:
            items = compute(counters)
    return tabulated(
        writer, [*map(Step, counters[:-1]), Step(counters[-1], finished(draft))], items
    )


def gathered(writer: Writer, steps: Sequence[Step], item: Numeric) -> Array:
    """The items of a selection, as an array."""
    if len(steps) == 1:
        return tabulated(writer, steps, [item])[0]
    item = with_one_shape(writer, steps, item)
    count = writer.allocate("count", "int64")

    def counting(steps: Sequence[Step], each: Callable[[Node], object]) -> None:
        writer.emit(Store(count, writer.sizes.index(0)))
        writer.touch([count])
        with writer.writing() as draft:
            each(before := writer.element(count))
            writer.emit(Store(count, writer.sizes.add(before, 1)))
        writer.emit(*nest(steps, finished(draft)))
        writer.touch([count])

    counting([*steps[:-1], Step(steps[-1].head)], lambda _: None)
    shape = (*map(writer.lasting, (writer.element(count), *shape_of(item))),)
    buffer = writer.allocate("items", element_of(item).type, shape)
    counting(steps, lambda at: fill(writer, buffer, shape, item, lambda rest: [at, *rest]))
    return Array(shape, element_of(writer.contents(buffer, shape)), buffer=buffer)


def compacted(writer: Writer, selection: Selection) -> Array:
    return gathered(writer, [*map(Step, selection.steps)], selection.item)
